"""The few operations on arrays that the frameworks spell differently."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _frameworks


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_on_gpu(value: Any) -> bool:
    if is_tensor(value):
        return bool(value.is_cuda)
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def namespace(array: Any) -> Any:
    adapter = _frameworks.adapter_of((array,))
    return np if adapter is None else adapter.namespace


def lengths(array: Any) -> tuple[Any, ...]:
    """The shape, for `reshape`. A length that a graph does not know yet is one of its scalars."""
    shape = tuple(array.shape)
    return tuple(namespace(array).shape(array)) if any(length is None for length in shape) else shape


def empty_indices(shape: tuple[Any, ...], beside: Sequence[Any]) -> Any:
    """Integers of this shape and the width 0, which can be passed with the values `beside`."""
    shape = (*shape, 0)
    for value in beside:
        if is_tensor(value):
            return sys.modules["torch"].empty(shape, dtype=sys.modules["torch"].int64, device=value.device)
        if is_on_gpu(value):
            return sys.modules["cupy"].empty(shape, np.int64)
    for length in shape:
        if type(length) is int:
            continue
        if type(length).__module__.startswith("jax"):
            return sys.modules["jax"].numpy.zeros(shape, int)
        if not _frameworks.is_for_graphs(length):
            raise TypeError(f"each length in shape must be an integer, not {type(length).__name__}")
        return sys.modules["tensorflow"].zeros(shape, "int64")
    return np.empty(shape, np.int64)


def squeeze(array: Any, axis: int) -> Any:
    return array.squeeze(axis) if hasattr(array, "squeeze") else namespace(array).squeeze(array, axis)


def only_column(array: Any) -> Any:
    """An array of shape (..., 1) without that axis. No protocol promises that it can be indexed."""
    return array[..., 0] if hasattr(array, "__getitem__") else squeeze(array, -1)


def reshape(array: Any, shape: tuple[Any, ...]) -> Any:
    return array.reshape(shape) if hasattr(array, "reshape") else namespace(array).reshape(array, shape)


def swapaxes(array: Any, first: int, second: int) -> Any:
    if hasattr(array, "swapaxes"):
        return array.swapaxes(first, second)
    return namespace(array).swapaxes(array, first, second)


def concatenate(arrays: Sequence[Any]) -> Any:
    """The arrays, joined along their last axis."""
    return sys.modules["torch"].cat(arrays, -1) if is_tensor(arrays[0]) else np.concatenate(arrays, -1)


def interleave(arrays: Sequence[Any]) -> Any:
    """Arrays of one shape as one, whose last axis takes an entry from each in turn."""
    *leading, width = lengths(arrays[0])
    return reshape(namespace(arrays[0]).stack(arrays, -1), (*leading, len(arrays) * width))


def is_complex(array: Any) -> bool:
    dtype = array.dtype
    return dtype.kind == "c" if isinstance(dtype, np.dtype) else bool(getattr(dtype, "is_complex", False))


def parts(array: Any) -> tuple[Any, Any]:
    """The real and the imaginary part."""
    if hasattr(array, "real"):
        return array.real, array.imag
    return namespace(array).real(array), namespace(array).imag(array)


def as_pairs(array: Any) -> Any:
    """A complex array of shape (..., D) as a real one of shape (..., 2 * D): a view, where strides allow."""
    shape = tuple(array.shape)
    shape = (*shape[:-1], 2 * shape[-1]) if shape else (2,)
    if is_tensor(array):
        return sys.modules["torch"].view_as_real(array.resolve_conj()).reshape(shape)
    if not _has_views(array):
        return interleave(parts(array if len(array.shape) else array[None]))
    if not isinstance(array, np.ndarray) and not array.flags.c_contiguous:
        array = array.copy()
    return array[..., None].view(np.empty(0, array.dtype).real.dtype).reshape(shape)


def from_pairs(array: Any) -> Any:
    """The inverse of `as_pairs`, for an array whose last axis is contiguous."""
    if is_tensor(array):
        pairs = array.unflatten(-1, (array.shape[-1] // 2, 2))
        return sys.modules["torch"].view_as_complex(pairs if pairs.itemsize > 2 else pairs.float())
    if _has_views(array):
        wide = array if array.dtype.itemsize > 2 else array.astype(np.float32)
        return wide.view(complex_dtype(wide.dtype))
    real, imaginary = array[..., ::2], array[..., 1::2]
    # The product with 1j would turn an infinite part into NaN.
    join = getattr(_frameworks.adapter_of((array,)), "join_complex", None)
    return real + 1j * imaginary if join is None else join(real, imaginary)


def complex_dtype(dtype: Any) -> Any:
    """The dtype of `from_pairs` for an array of `dtype`."""
    if isinstance(dtype, np.dtype):
        return np.dtype(np.complex128 if dtype.itemsize == 8 else np.complex64)
    framework = sys.modules["tensorflow" if hasattr(dtype, "as_numpy_dtype") else "torch"]
    return framework.complex128 if dtype == framework.float64 else framework.complex64


def item_bytes(dtype: Any) -> int:
    return int(dtype.itemsize if hasattr(dtype, "itemsize") else dtype.size)


def _has_views(array: Any) -> bool:
    return isinstance(array, (np.ndarray, np.generic)) or is_on_gpu(array)
