"""Reads an array or a number as an operand: a leaf of the graph, with its shape."""

import operator
from typing import Any

import numpy as np

from .. import _arrays, _frameworks, _graph, _portable
from .._arrays import FLOAT32, FLOAT64
from .._checks import MAX_WIDTH
from .._graph import Node
from .._shapes import FEATURE_AXIS, I_AXIS, POINT, Extent

# A node, its extent, its width and whether it is complex. A complex feature is two in the node.
Reading = tuple[Node, Extent, int, bool]

SCALAR = ("Pm", 1)


def read(value: Any, axis: int | None, name: str) -> Reading:
    kind = type(value)
    if kind is np.ndarray and value.ndim and (value.dtype is FLOAT32 or value.dtype is FLOAT64):
        return place(value, value.shape, axis, name)
    if kind is list or kind is tuple:
        # A plain vector belongs to no framework, until a reduction joins it to the other operands.
        if all(_is_plain(x) for x in value):
            return place(tuple(value), (len(value),), axis, name)
        if all(_is_plain(x) or type(x) is complex for x in value):
            pairs = tuple([part for x in value for part in (x.real, x.imag)])
            return _place_pairs(pairs, (len(value),), axis, name)
    elif issubclass(kind, (int, float, complex)) and not issubclass(kind, np.generic):
        if not issubclass(kind, complex):
            return place(_arrays.operand(value, name), (), axis, name)
        return _place_parts(value, axis, name)
    value, is_complex = array(value, name)
    if is_complex and not len(value.shape):
        return _place_parts(value, axis, name)
    if len(value.shape) and value.shape[-1] is None:
        raise ValueError(
            f"{name} has shape {tuple(value.shape)}, but its number of features is part of the formula, "
            "so the graph must know it; use tf.ensure_shape"
        )
    if is_complex:
        return _place_pairs(_graph.reshaped(_portable.as_pairs, value), tuple(value.shape), axis, name)
    return place(value, tuple(value.shape), axis, name)


def array(value: Any, name: str) -> tuple[Any, bool]:
    """`value` as an array of its own framework, or else of NumPy's; and whether it is complex."""
    value = _frameworks.unwrap((value,))[0]
    adapter = _frameworks.adapter_of((value,))
    if adapter is not None:
        if hasattr(adapter, "adopt"):
            value = adapter.adopt(value, name)
        if hasattr(value, "dtype") and _portable.is_complex(value):
            if _portable.is_tensor(value):
                adapter.operand(value.real, name)
            return value, True
        return adapter.operand(value, name), False
    # torch.compile shows a NumPy scalar as an array whose dtype cannot be asked for.
    if type(value) is np.ndarray and _frameworks.is_traced():
        return value, False
    if type(value) is not np.ndarray:
        value = _arrays.convert(value, name)
    is_complex = _portable.is_complex(value)
    _arrays.array(value.real if is_complex else value, name)
    return value, is_complex


def place(value: Any, shape: tuple[int, ...], axis: int | None, name: str, parts: int = 1) -> Reading:
    """`read`, for a value that has been checked. It holds `parts` real numbers for each feature."""
    rank = len(shape)
    # A width is part of the formula, so a tracer must not keep it symbolic.
    width = operator.index(shape[-1]) if shape else 1
    stored = width * parts
    if not 0 < stored <= MAX_WIDTH:
        raise ValueError(
            f"{name} has shape {shape}, but its last axis must have 1 to {MAX_WIDTH // parts} features"
        )

    if axis is None and rank > 2:
        extent = shape[:-1]
        if shape[-2] == 1:
            rows = _graph.reshaped(_portable.squeeze, value, -2)
            return _graph.points("Vi", rows, shape[-3], stored), extent, width, False
        if shape[-3] == 1:
            return (("Vj", stored), (), _graph.reshaped(_portable.squeeze, value, -3)), extent, width, False
        raise ValueError(
            f"{name} has shape {shape}, but must be (..., M, 1, D) to be indexed by i "
            "or (..., 1, N, D) to be indexed by j"
        )
    if axis is None and rank == 2:
        raise ValueError(
            f"{name} has shape {shape}, and its rows could be indexed by i or by j; use kred.Vi or kred.Vj, "
            "or .ravel() for a matrix that is a parameter"
        )
    if axis is None or axis == FEATURE_AXIS:
        return (("Pm", stored), (), value), shape[:-1] + POINT, width, False
    if rank < 2:
        raise ValueError(f"{name} has shape {shape}, but must be (..., points, D); for D = 1 add [:, None]")
    if axis == I_AXIS:
        return _graph.points("Vi", value, shape[-2], stored), (*shape[:-1], 1), width, False
    return _graph.points("Vj", value, shape[-2], stored), (*shape[:-2], 1, shape[-2]), width, False


def _place_pairs(pairs: Any, shape: tuple[int, ...], axis: int | None, name: str) -> Reading:
    node, extent, width, _ = place(pairs, shape, axis, name, parts=2)
    return node, extent, width, True


def _place_parts(number: Any, axis: int | None, name: str) -> Reading:
    """Two scalars, unlike a vector, are promoted as a real scalar is, and join any framework's arrays."""
    parts = tuple([place(_graph.reshaped(_part, number, which), (), axis, name)[0] for which in (0, 1)])
    return ("Concat({}, {})", parts, None), POINT, 1, True


def _part(number: Any, which: int) -> Any:
    return _portable.parts(number)[which]


def _is_plain(value: Any) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < 2**63)
