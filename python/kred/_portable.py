"""The few operations on arrays that NumPy, torch and CuPy spell differently."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_on_gpu(value: Any) -> bool:
    if is_tensor(value):
        return bool(value.is_cuda)
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def is_complex(array: Any) -> bool:
    dtype = array.dtype
    return dtype.kind == "c" if isinstance(dtype, np.dtype) else bool(dtype.is_complex)


def as_pairs(array: Any) -> Any:
    """A complex array of shape (..., D) as a real one of shape (..., 2 * D): a view, where strides allow."""
    shape = (*array.shape[:-1], 2 * array.shape[-1]) if array.ndim else (2,)
    if is_tensor(array):
        return sys.modules["torch"].view_as_real(array.resolve_conj()).reshape(shape)
    if not isinstance(array, np.ndarray) and not array.flags.c_contiguous:
        array = array.copy()
    return array[..., None].view(np.empty(0, array.dtype).real.dtype).reshape(shape)


def from_pairs(array: Any) -> Any:
    """The inverse of `as_pairs`, for an array whose last axis is contiguous."""
    if not is_tensor(array):
        wide = array if array.dtype.itemsize > 2 else array.astype(np.float32)
        return wide.view(complex_dtype(wide.dtype))
    pairs = array.unflatten(-1, (array.shape[-1] // 2, 2))
    return sys.modules["torch"].view_as_complex(pairs if pairs.itemsize > 2 else pairs.float())


def complex_dtype(dtype: Any) -> Any:
    """The dtype of `from_pairs` for an array of `dtype`."""
    if isinstance(dtype, np.dtype):
        return np.result_type(dtype, np.complex64)
    torch = sys.modules["torch"]
    return torch.complex128 if dtype is torch.float64 else torch.complex64


def concatenate(arrays: Sequence[Any]) -> Any:
    """The arrays, joined along their last axis."""
    return sys.modules["torch"].cat(arrays, -1) if is_tensor(arrays[0]) else np.concatenate(arrays, -1)
