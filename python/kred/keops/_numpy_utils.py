"""`pykeops.numpy.utils`: dense references, and the array functions that programs use for either binding."""

from typing import Any

import numpy as np

from . import _cluster, _kernel_solve, _numpy
from ._utils import PROFILES, choose
from ._utils import WarmUpGpu as WarmUpGpu
from ._utils import squared_distances as squared_distances

_LOGARITHMS = {
    "gaussian": lambda u: -u,
    "laplacian": lambda u: -np.sqrt(u),
    "cauchy": lambda u: -np.log1p(u),
    "inverse_multiquadric": lambda u: -np.log1p(u) / 2,
}
_SLOPES = {
    "gaussian": lambda u: -np.exp(-u),
    "laplacian": lambda u: -np.exp(-np.sqrt(u)) / (2 * np.sqrt(u)),
    "cauchy": lambda u: -((1 + u) ** -2),
    "inverse_multiquadric": lambda u: -((1 + u) ** -1.5) / 2,
}
_OF_COSINES = {
    "binet": lambda c, s: c**2,
    "linear": lambda c, s: c,
    "gaussian_unoriented": lambda c, s: np.exp(2 * (c**2 - 1) / s**2),
    "gaussian_oriented": lambda c, s: np.exp(2 * (c - 1) / s**2),
}


def differences(x: Any, y: Any) -> Any:
    """x_i - y_j, with the features first."""
    return np.moveaxis(x[:, None] - y, 2, 0)


def np_kernel(x: Any, y: Any, s: Any, kernel: str) -> Any:
    return choose(PROFILES, kernel, "kernel")(np, squared_distances(x, y) / s**2)


def log_np_kernel(x: Any, y: Any, s: Any, kernel: str) -> Any:
    return choose(_LOGARITHMS, kernel, "kernel")(squared_distances(x, y) / s**2)


def grad_np_kernel(x: Any, y: Any, s: Any, kernel: str) -> Any:
    """The kernel's derivative in the squared distance."""
    return choose(_SLOPES, kernel, "kernel")(squared_distances(x, y) / s**2) / s**2


def np_kernel_sphere(nalpha: Any, nbeta: Any, s: Any, kernel: str) -> Any:
    return choose(_OF_COSINES, kernel, "kernel")(nalpha @ nbeta.T, s)


def chain_rules(q: Any, ax: Any, by: Any, Aa: Any, p: Any) -> Any:
    """The gradient in `ax` of <q, K p>, where `Aa` is the derivative of K in the squared distance."""
    return (2 * differences(ax, by) * (Aa * (q @ p.T))).sum(2).T.astype(np.float32)


def log_sum_exp(mat: Any, axis: int = 0) -> Any:
    return np.logaddexp.reduce(mat, axis=axis)


def _drawn(draw: Any) -> Any:
    return staticmethod(lambda m, n, dtype="float64", device=None: draw(m, n).astype(dtype))


def _filled(make: Any) -> Any:
    return staticmethod(
        lambda shape, dtype="float64", device=None, requires_grad=None: make(shape, dtype=dtype)
    )


class numpytools:
    Genred, KernelSolve, arraytype = _numpy.Genred, _kernel_solve.NumpyKernelSolve, np.ndarray
    float_types = (float, np.float16, np.float32, np.float64)
    exp, log, eq = np.exp, np.log, np.equal
    rand, randn = _drawn(np.random.rand), _drawn(np.random.randn)
    zeros, empty, eye, array = _filled(np.zeros), _filled(np.empty), _filled(np.eye), _filled(np.array)
    swap_axes = staticmethod(_cluster.swap_axes)
    norm = staticmethod(np.linalg.norm)
    solve = staticmethod(np.linalg.solve)
    arraysum = staticmethod(np.sum)
    copy = staticmethod(np.copy)
    tile = staticmethod(np.tile)
    size = staticmethod(np.size)
    view = staticmethod(np.reshape)
    numpy = staticmethod(np.asarray)
    transpose = staticmethod(np.transpose)
    contiguous = staticmethod(np.ascontiguousarray)
    detect_complex = staticmethod(np.iscomplexobj)
    permute = staticmethod(lambda x, *axes: x.transpose(*axes))
    long = staticmethod(lambda x: x.astype(np.int64))
    is_tensor = staticmethod(lambda x: isinstance(x, np.ndarray))
    dtype = staticmethod(lambda x: x.dtype)
    dtypename = staticmethod(lambda dtype: np.dtype(dtype).name)
    view_as_complex = staticmethod(lambda x: x.view(np.result_type(x.dtype, np.complex64)))
    view_as_real = staticmethod(lambda x: x.view(x.real.dtype))
    get_pointer = staticmethod(lambda x: x.ctypes.data)
    device = staticmethod(lambda x: "cpu")
    device_type_index = staticmethod(lambda x: ("cpu", None))
    device_dict = staticmethod(lambda x: {"cat": "cpu"})
