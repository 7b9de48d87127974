"""Dense NumPy twins of the operators in kred.ops, and a sample call of each."""

import functools
from typing import Any, NamedTuple

import numpy as np

from kred import ops

NUMPY_MODES = {
    "symmetric": "symmetric",
    "reflect": "reflect",
    "replicate": "edge",
    "wrap": "wrap",
    "zero": "constant",
}
PATTERNS = ["BGGR", "RGGB", "GBRG", "GRBG"]
BASES = ["rbf", "linear", "spline"]


def noise(shape, dtype=np.float64, seed=0):
    real, imaginary = np.random.default_rng(seed).uniform(-1, 1, (2, *shape))
    return np.asarray(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real, dtype)


def off_kinks(shape, reach=3, seed=1):
    """Numbers that are not near a multiple of 0.5, and that float32 holds exactly."""
    rng = np.random.default_rng(seed)
    return (rng.integers(-2 * reach, 2 * reach, shape) + rng.integers(16, 48, shape) / 64) / 2


def dense_nabla(x, dim=None, spacing=None):
    dim = dim or x.ndim
    steps = np.broadcast_to(1 if spacing is None else spacing, dim)
    planes = [np.diff(x, axis=-1 - k, append=x.take([-1], -1 - k)) / steps[k] for k in range(dim)]
    return np.stack(planes, -dim - 1)


def dense_nabla2(x, dim=None, spacing=None):
    dim = dim or x.ndim - 1
    jacobian = dense_nabla(x, dim, spacing).swapaxes(-dim - 2, -dim - 1)
    return jacobian.reshape(*x.shape[: -dim - 1], dim * dim, *x.shape[-dim:])


def dense_pad(x, padding, mode):
    margins = np.reshape(padding, (-1, 2))[::-1].tolist()
    return np.pad(x, [[0, 0]] * (x.ndim - len(margins)) + margins, NUMPY_MODES[mode])


def hats(places, length):
    """The weight of each point of an axis, for samples at `places`."""
    return np.maximum(0, 1 - abs(places[..., None] - np.arange(length)))


def dense_warp(x, flow):
    height, width = x.shape[-2:]
    row, column = np.indices((height, width))
    down, right = hats(row + flow[..., 1], height), hats(column + flow[..., 0], width)
    return np.einsum("...hwi,...hwj,...cij->...chw", down, right, x)


def dense_rotate(filters, angles):
    height, width = filters.shape[-2:]
    row, column = np.indices((height, width))
    a, b = column - width // 2, height // 2 - row
    cos, sin = np.cos(angles)[:, None, None], np.sin(angles)[:, None, None]
    down, right = hats(height // 2 + a * sin - b * cos, height), hats(width // 2 + a * cos + b * sin, width)
    return np.einsum("ahwi,ahwj,...fij->...afhw", down, right, filters)


def dense_bayer(x, pattern):
    result = np.empty_like(x[..., :1])
    for place, colour in enumerate(pattern):
        row, column = divmod(place, 2)
        result[..., row::2, column::2, 0] = x[..., row::2, column::2, "RGB".index(colour)]
    return result


def dense_activation(x, weights, vmin, vmax, base_type, axis=0):
    count = weights.shape[1]
    t = (np.moveaxis(x, axis, -1).astype(float) - vmin) / (vmax - vmin) * (count - 1)
    d = abs(t[..., None] - np.arange(count))
    bases = {
        "rbf": 0.4 * np.exp(-d * d / 2),
        "linear": hats(t.clip(0, count - 1), count),
        "spline": np.where(d < 0.5, 0.75 - d * d, np.maximum(0, 1.5 - d) ** 2 / 2),
    }
    shared = weights.repeat(x.shape[axis] // len(weights), 0)
    return np.moveaxis((bases[base_type] * shared).sum(-1), -1, axis)


class Call(NamedTuple):
    operator: Any
    dense: Any
    shape: tuple
    options: dict
    arrays: tuple = ()

    def further(self, dtype):
        """The arrays after the first, in the precision of `dtype`."""
        return [array.astype(np.finfo(dtype).dtype) for array in self.arrays]

    def forward(self, x, **more):
        return self.operator(x, *self.further(x.dtype), **self.options, **more)

    def adjoint(self, y, **more):
        return self.operator.adjoint(y, *self.further(y.dtype), **self.options, **more)

    def dense_forward(self, x):
        return self.dense(x.astype(np.result_type(x, float)), *self.arrays, **self.options)


def dense_adjoint(forward, shape, y):
    """The transpose of a real linear map, from its value at each unit vector."""
    units = np.eye(int(np.prod(shape))).reshape(-1, *shape)
    return np.reshape([np.vdot(forward(unit), y) for unit in units], shape)


def _pads():
    for mode in NUMPY_MODES:
        call = functools.partial(Call, ops.pad, dense_pad)
        yield f"pad2d-{mode}", call((2, 1, 3, 75), {"padding": [2, 3, 4, 1], "mode": mode})
        yield f"pad3d-{mode}", call((1, 3, 3, 37), {"padding": [1, 2, 0, 3, 7, 1], "mode": mode})


# The lengths are odd, and the last is enough for vectors and a remainder.
LINEAR = {
    "nabla-2d": Call(ops.nabla, dense_nabla, (5, 75), {}),
    "nabla-3d": Call(ops.nabla, dense_nabla, (3, 5, 37), {"spacing": (0.5, 2, 3)}),
    "nabla-4d": Call(ops.nabla, dense_nabla, (3, 3, 3, 19), {}),
    "nabla-batches": Call(ops.nabla, dense_nabla, (3, 1, 5, 37), {"dim": 2, "spacing": 0.25}),
    "nabla2-2d": Call(ops.nabla2, dense_nabla2, (3, 2, 3, 37), {"dim": 2}),
    "nabla2-3d": Call(ops.nabla2, dense_nabla2, (3, 3, 3, 19), {}),
    "nabla2-4d": Call(ops.nabla2, dense_nabla2, (4, 3, 3, 3, 5), {"spacing": [1, 2, 0.5, 4]}),
    **dict(_pads()),
    "warp": Call(ops.warp, dense_warp, (2, 2, 3, 19), {}, (off_kinks((2, 3, 19, 2), 2),)),
    "rotate": Call(ops.rotate, dense_rotate, (2, 1, 5, 19), {}, (np.array([0, 0.375, -2.25]),)),
    **{f"bayer-{name}": Call(ops.bayer, dense_bayer, (2, 3, 37, 3), {"pattern": name}) for name in PATTERNS},
}
ONE_OF_EACH = ["nabla-2d", "nabla2-2d", "pad2d-reflect", "warp", "rotate", "bayer-GRBG"]


def assert_near(got, want, dtype=None, slack=1):
    """As `support.assert_close`, for complex arrays too, with the largest entry as the scale."""
    assert (got.shape, got.dtype) == (want.shape, dtype or want.dtype)
    tolerance = 1e-5 if np.finfo(got.dtype).bits == 32 else 1e-12
    scale = abs(want[np.isfinite(want)]).max(initial=1)
    np.testing.assert_allclose(got, want, rtol=0, atol=slack * tolerance * scale)
