"""Tells kinds of arrays apart by what they can do, and reads those in host memory."""

import contextlib
import sys
from typing import Any

import numpy as np

# DLPack's numbers for CUDA's device memory and managed memory.
_CUDA_MEMORY = (2, 13)


class Guest(np.ndarray[Any, Any]):
    """NumPy's view of another library's array. It and its own views remember that array."""

    origin: Any = None

    def __array_finalize__(self, source: Any) -> None:
        self.origin = source.origin if isinstance(source, Guest) else None


def is_dask(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("dask.array"), "Array", ()))


def is_sparse(value: Any) -> bool:
    return hasattr(type(value), "todense") and hasattr(value, "nnz")


def is_on_cuda(value: Any) -> bool:
    return dlpack_gpu(value) is not None or hasattr(value, "__cuda_array_interface__")


def dlpack_gpu(value: Any) -> int | None:
    """The number of the GPU that DLPack says holds `value`, if one does."""
    if not hasattr(type(value), "__dlpack_device__"):
        return None
    memory, number = value.__dlpack_device__()
    return int(number) if memory in _CUDA_MEMORY else None


def has_own_kind(value: Any) -> bool:
    """Whether a protocol may make more arrays like `value`, which are not NumPy's."""
    if isinstance(value, (np.ndarray, np.generic)):
        return isinstance(value, Guest)
    return hasattr(type(value), "__array_namespace__") or hasattr(type(value), "__array_function__")


def read(value: Any) -> Any:
    """An array in host memory as NumPy's, which shares the memory if it can."""
    kind = type(value)
    if isinstance(value, (np.ndarray, np.generic)):
        return np.asanyarray(value)
    is_readable = hasattr(kind, "__array__") or hasattr(value, "__array_interface__")
    if hasattr(kind, "__dlpack__"):
        try:
            return np.from_dlpack(value)
        except (BufferError, RuntimeError, TypeError) as error:
            # DLPack has fewer dtypes than NumPy, and before version 1 no read-only arrays.
            if not is_readable:
                raise TypeError(error) from error
    elif not is_readable and hasattr(kind, "__array_function__") and hasattr(value, "shape"):
        copy = np.empty(value.shape, np.result_type(getattr(value, "dtype", value)))
        np.copyto(copy, value)
        return copy
    return np.asanyarray(value)


def like(origin: Any, result: Any) -> Any:
    """NumPy's `result` as an array of the kind of `origin`, on its device; or else as it is."""
    if hasattr(type(origin), "__array_namespace__"):
        library = origin.__array_namespace__()
        make = getattr(library, "asarray", None) or getattr(library, "from_dlpack", None)
        if make is not None:
            return make(result, device=origin.device) if hasattr(origin, "device") else make(result)
    if hasattr(type(origin), "__array_function__"):
        # A library may implement only some of NumPy's functions.
        for make in np.asarray, np.array:
            with contextlib.suppress(TypeError, NotImplementedError, KeyError):
                return make(result, like=origin)
    return result
