"""Reads any array, by its protocols, as a leaf of the graph."""

from typing import Any

import numpy as np

from .. import _arrays, _frameworks, _protocols
from . import _build
from ._node import Node, refusal, trace


def is_array(value: Any) -> bool:
    """A lazy tensor is not: it opts out of NumPy's ufuncs."""
    if is_in_framework(value):
        return True
    if isinstance(value, (np.generic, type)) or getattr(type(value), "__array_ufunc__", True) is None:
        return computes(value) and not isinstance(value, np.generic)
    protocols = ("__array__", "__array_interface__", "__dlpack__", "__cuda_array_interface__")
    return computes(value) or _protocols.is_sparse(value) or any(hasattr(value, name) for name in protocols)


def computes(value: Any) -> bool:
    """Whether the array has functions of its own."""
    return _protocols.has_own_kind(value) or is_in_framework(value)


def is_in_framework(value: Any) -> bool:
    return _frameworks.framework_of(_frameworks.unwrap((value,))) is not None


def _unwrapped(value: Any, name: str) -> Any:
    value = _frameworks.unwrap((value,))[0]
    if not isinstance(value, np.ndarray) and (computes(value) or _protocols.is_sparse(value)):
        return value
    return _arrays.convert(value, name)


def _dtype(value: Any, name: str) -> np.dtype[Any]:
    dtype = value.dtype if hasattr(value, "dtype") else np.result_type(value)
    if not isinstance(dtype, np.dtype):
        # Other libraries' dtypes print as NumPy's names do.
        text = str(getattr(dtype, "name", dtype)).rpartition(".")[2]
        dtype = np.dtype(text) if text in np.sctypeDict else text
    if str(dtype) == "bfloat16":
        return _build.FLOAT32
    if isinstance(dtype, str) or dtype.kind not in "biufc":
        raise refusal(f"{name} has dtype {dtype}", "it must hold numbers")
    return dtype.newbyteorder("=")


def read(value: Any, name: str, is_argument: bool = True) -> Node:
    value = _unwrapped(value, name)
    dtype, shape = _dtype(value, name), tuple(value.shape)
    if any(isinstance(length, float) for length in shape):
        raise ValueError(f"{name} has unknown chunk sizes; call .compute_chunk_sizes() on it first")
    if not all(isinstance(length, (int, np.integer)) for length in shape):
        raise ValueError(f"{name} has shape {shape}, but a traced function needs known lengths")
    if isinstance(value, np.ndarray) and not is_argument:
        return _build.constant(value.astype(dtype, copy=False))
    key = "argument", id(value)
    if key not in trace().nodes:
        node = trace().nodes[key] = Node("array", (), None, tuple(map(int, shape)), dtype)
        node.value, node.is_constant = value, False
    return trace().nodes[key]
