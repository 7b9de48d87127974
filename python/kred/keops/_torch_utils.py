"""`pykeops.torch.utils`: dense references, and the array functions that programs use for either binding."""

from typing import Any

import numpy as np
import torch

from . import _cluster, _kernel_solve, _torch
from ._utils import PROFILES, choose
from ._utils import squared_distances as squared_distances

torchsolve = torch.linalg.solve


def torch_kernel(x: Any, y: Any, s: Any, kernel: str) -> Any:
    return choose(PROFILES, kernel, "kernel")(torch, squared_distances(x, y) / s**2)


def is_on_device(x: Any) -> bool:
    return bool(x.is_cuda)


def _maker(make: Any, sizes: int = 1) -> Any:
    """`make` with the dtype, which may be a name, the device and requires_grad by position too."""

    def made(*arguments: Any, **options: Any) -> Any:
        options |= zip(("dtype", "device", "requires_grad"), arguments[sizes:], strict=False)
        if isinstance(options.get("dtype"), str):
            options["dtype"] = getattr(torch, options["dtype"])
        return make(*arguments[:sizes], **options)

    return staticmethod(made)


class torchtools:
    Genred, KernelSolve, arraytype = _torch.Genred, _kernel_solve.TorchKernelSolve, torch.Tensor
    float_types = (float,)
    exp, log, eq, copy, size = torch.exp, torch.log, torch.eq, torch.clone, torch.numel
    rand, randn = _maker(torch.rand, 2), _maker(torch.randn, 2)
    zeros, empty, eye, array = map(_maker, (torch.zeros, torch.empty, torch.eye, torch.tensor))
    swap_axes = staticmethod(_cluster.swap_axes)
    norm = staticmethod(torch.norm)
    tile = staticmethod(torch.Tensor.repeat)
    view = staticmethod(torch.Tensor.view)
    long = staticmethod(torch.Tensor.long)
    transpose = staticmethod(torch.Tensor.t)
    permute = staticmethod(torch.Tensor.permute)
    contiguous = staticmethod(torch.Tensor.contiguous)
    is_tensor = staticmethod(torch.is_tensor)
    pointer = get_pointer = staticmethod(torch.Tensor.data_ptr)
    solve = staticmethod(lambda A, b: torchsolve(A, b).contiguous())
    arraysum = staticmethod(lambda x, axis=None: x.sum(axis))
    numpy = staticmethod(lambda x: x.numpy(force=True))
    detect_complex = staticmethod(lambda x: x.is_complex() if torch.is_tensor(x) else np.iscomplexobj(x))
    dtype = staticmethod(lambda x: getattr(x, "dtype", type(x)))
    dtypename = staticmethod(lambda dtype: str(dtype).removeprefix("torch."))
    view_as_complex = staticmethod(lambda x: torch.view_as_complex(x.unflatten(-1, (-1, 2))))
    view_as_real = staticmethod(lambda x: torch.view_as_real(x).flatten(-2))
    device = staticmethod(lambda x: x.device if torch.is_tensor(x) else None)
    device_type_index = staticmethod(
        lambda x: (x.device.type, x.device.index) if torch.is_tensor(x) else (None, None)
    )
