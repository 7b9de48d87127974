"""NumPy's functions on nodes: those that make arrays, and those that move their entries."""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _build, _indexing, _keys
from ._build import astype, broadcast, iota, restore, view
from ._node import Node, Shape, refusal
from ._numpy import axes_of, axis_of, offer, op, reduce
from ._tracer import FUNCTIONS, as_node


def _shape(shape: Any) -> Shape:
    return tuple(map(operator.index, shape)) if isinstance(shape, (list, tuple)) else (operator.index(shape),)


# Making arrays


@offer("asarray", "array", "asanyarray", "ascontiguousarray", "astype", "copy")
def _asarray(x: Any, dtype: Any = None, *, copy: Any = None) -> Node:
    node = as_node(x)
    return astype(node, node.dtype if dtype is None else dtype)


@offer("full")
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Node:
    return broadcast(_asarray(fill_value, dtype), _shape(shape))


@offer("full_like")
def _full_like(x: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Node:
    return _full(x.shape if shape is None else shape, fill_value, x.dtype if dtype is None else dtype)


def _filled(name: str, value: int) -> None:
    FUNCTIONS[name] = lambda shape, dtype=None: _full(shape, float(value), dtype)
    FUNCTIONS[f"{name}_like"] = lambda x, dtype=None, *, shape=None: _full_like(x, value, dtype, shape=shape)


_filled("zeros", 0)
_filled("empty", 0)
_filled("ones", 1)


@offer("arange")
def _arange(*limits: Any, dtype: Any = None, **named: Any) -> Node:
    if len(limits) == 1 and isinstance(limits[0], (int, np.integer)) and not named:
        return _asarray(iota(max(int(limits[0]), 0)), dtype)
    return _build.constant(np.arange(*limits, dtype=dtype, **named))


@offer("linspace")
def _linspace(*args: Any, **options: Any) -> Any:
    line = np.linspace(*args, **options)
    return _build.constant(line) if isinstance(line, np.ndarray) else line


def _band(test: str, rows: int, columns: int, k: int) -> Node:
    """Compares each entry's column, less k, with its row."""
    return op(test, op("subtract", iota(columns), k) if k else iota(columns), restore(iota(rows), [1]))


def _pattern(test: str) -> Callable[..., Node]:
    def function(N: int, M: Any = None, k: int = 0, dtype: Any = None) -> Node:
        return astype(_band(test, N, N if M is None else M, k), float if dtype is None else dtype)

    return function


def _triangle(test: str) -> Callable[..., Node]:
    return lambda x, k=0: op(
        "where", _band(test, x.shape[-min(2, x.ndim)], x.shape[-1], k), x, _build.literal(0, x.dtype)
    )


FUNCTIONS.update(eye=_pattern("equal"), tri=_pattern("less_equal"))
FUNCTIONS.update(tril=_triangle("less_equal"), triu=_triangle("greater_equal"))
FUNCTIONS.update(identity=lambda n, dtype=None: FUNCTIONS["eye"](n, dtype=dtype))


@offer("fill_diagonal")
def _fill_diagonal(x: Any, value: Any) -> None:
    if x.ndim != 2 or as_node(value).size != 1:
        raise refusal("fill_diagonal can be traced for a matrix and a number", "use np.where with np.eye")
    x._assign(op("where", _band("equal", x.shape[0], x.shape[1], 0), astype(as_node(value), x.dtype), x))


@offer("meshgrid")
def _meshgrid(*lines: Any, indexing: str = "xy") -> list[Node]:
    axes = list(range(len(lines)))
    axes[:2] = axes[:2][::-1] if indexing == "xy" else axes[:2]
    placed = [
        view(_ravel(line), [0 if a == axis else None for a in range(len(lines))])
        for line, axis in zip(lines, axes, strict=True)
    ]
    return _broadcast_arrays(*placed)


# Shapes


@offer("reshape")
def _reshape(x: Any, shape: Any) -> Node:
    node, lengths = as_node(x), _shape(shape)
    known = -math.prod(lengths)
    return _build.reshape(node, tuple([node.size // known if n == -1 and known > 0 else n for n in lengths]))


@offer("ravel", "flatten")
def _ravel(x: Any) -> Node:
    return _build.reshape(as_node(x), (as_node(x).size,))


@offer("transpose", "permute_dims")
def _transpose(x: Any, axes: Any = None) -> Node:
    order = axes_of(axes, x.ndim)
    if len(order) != x.ndim:
        raise refusal(f"axes is {axes}", f"the array has {x.ndim} axes", kind=ValueError)
    return view(as_node(x), order[::-1] if axes is None else order)


@offer("swapaxes")
def _swapaxes(x: Any, axis1: int, axis2: int) -> Node:
    a, b = axis_of(axis1, x.ndim), axis_of(axis2, x.ndim)
    return view(as_node(x), [{a: b, b: a}.get(axis, axis) for axis in range(x.ndim)])


@offer("moveaxis")
def _moveaxis(x: Any, source: Any, destination: Any) -> Node:
    moved = dict(zip(axes_of(destination, x.ndim), axes_of(source, x.ndim), strict=True))
    rest = [axis for axis in range(x.ndim) if axis not in moved.values()]
    return view(as_node(x), [moved[axis] if axis in moved else rest.pop(0) for axis in range(x.ndim)])


@offer("expand_dims")
def _expand_dims(x: Any, axis: Any = 0) -> Node:
    return restore(as_node(x), axes_of(axis, x.ndim + (len(axis) if isinstance(axis, (list, tuple)) else 1)))


@offer("squeeze")
def _squeeze(x: Any, axis: Any = None) -> Node:
    axes = [own for own in range(x.ndim) if x.shape[own] == 1] if axis is None else axes_of(axis, x.ndim)
    return _build.reshape(as_node(x), _build.without(x.shape, axes))


@offer("broadcast_arrays")
def _broadcast_arrays(*arrays: Any) -> list[Node]:
    nodes = [as_node(array) for array in arrays]
    return [broadcast(node, np.broadcast_shapes(*[own.shape for own in nodes])) for node in nodes]


def _at_least(x: Any, rank: int) -> Node:
    return restore(as_node(x), range(max(0, rank - as_node(x).ndim)))


def _spread(x: Node, lengths: Sequence[Shape], spread: Sequence[Shape]) -> Node:
    """x with each axis as two, one of which is then broadcast, and with those joined again."""
    flat = [tuple(itertools.chain(*own)) for own in (lengths, spread)]
    return _build.reshape(broadcast(_build.reshape(x, flat[0]), flat[1]), tuple(map(math.prod, spread)))


@offer("tile")
def _tile(x: Any, reps: Any) -> Node:
    node = _at_least(x, len(_shape(reps)))
    counts = (1,) * (node.ndim - len(_shape(reps))) + _shape(reps)
    return _spread(node, [(1, n) for n in node.shape], list(zip(counts, node.shape, strict=True)))


@offer("repeat")
def _repeat(x: Any, repeats: int, axis: Any = None) -> Node:
    node = _ravel(x) if axis is None else as_node(x)
    counts = [
        operator.index(repeats) if own == axis_of(axis or 0, node.ndim) else 1 for own in range(node.ndim)
    ]
    return _spread(node, [(n, 1) for n in node.shape], list(zip(node.shape, counts, strict=True)))


FUNCTIONS.update(
    matrix_transpose=lambda x: _swapaxes(x, -1, -2),
    broadcast_to=lambda x, shape: broadcast(as_node(x), _shape(shape)),
    atleast_1d=lambda x: _at_least(x, 1),
    atleast_2d=lambda x: _at_least(x, 2),
    shape=lambda x: x.shape,
    ndim=lambda x: x.ndim,
    size=lambda x, axis=None: x.size if axis is None else x.shape[axis],
    result_type=lambda *values: np.result_type(*[v.dtype if hasattr(v, "_node") else v for v in values]),
)

# Joining and picking


@offer("concatenate", "concat")
def _concatenate(arrays: Any, axis: Any = 0) -> Node:
    parts = [_ravel(array) if axis is None else as_node(array) for array in arrays]
    return _build.concatenate(parts, axis_of(axis or 0, parts[0].ndim))


@offer("stack")
def _stack(arrays: Any, axis: int = 0) -> Node:
    parts = [as_node(array) for array in arrays]
    own = axis_of(axis, parts[0].ndim + 1)
    parts = [restore(part, [own]) for part in parts]
    if not any(part.pair for part in parts) or len({part.shape for part in parts}) > 1:
        return _build.concatenate(parts, own)
    result, places = parts[0], restore(iota(len(parts)), range(1, parts[0].ndim - own))
    for number, part in enumerate(parts[1:], 1):
        result = op("where", op("equal", places, number), part, result)
    return result


def _along(x: Node, axis: int, item: Any) -> Node:
    return _keys.get(x, (*[slice(None)] * axis_of(axis, x.ndim), item))


@offer("take")
def _take(x: Any, indices: Any, axis: Any = None) -> Node:
    return _along(_ravel(x) if axis is None else as_node(x), axis or 0, as_node(indices))


@offer("take_along_axis")
def _take_along_axis(x: Any, indices: Any, axis: int = -1) -> Node:
    if x.ndim != indices.ndim or indices.dtype.kind not in "iu":
        raise refusal(
            "take_along_axis got unfit indices",
            "they must be integers, with the array's axes",
            kind=ValueError,
        )
    return _indexing.select(as_node(x), {axis_of(axis, x.ndim): as_node(indices)})


@offer("diagonal")
def _diagonal(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Node:
    node = _keys.get(
        _moveaxis(x, [axis1, axis2], [-2, -1]),
        (..., slice(max(-offset, 0), None), slice(max(offset, 0), None)),
    )
    count = min(node.shape[-2:])
    rows = restore(iota(count), [*range(node.ndim - 2), node.ndim - 1])
    return _squeeze(_indexing.select(_along(node, -2, slice(count)), {node.ndim - 1: rows}), -1)


@offer("diag")
def _diag(x: Any) -> Node:
    return (
        _diagonal(x)
        if x.ndim == 2
        else op("where", _band("equal", len(x), len(x), 0), x, _build.literal(0, x.dtype))
    )


@offer("flip")
def _flip(x: Any, axis: Any = None) -> Node:
    axes = axes_of(axis, x.ndim)
    return _keys.get(
        as_node(x), tuple([slice(None, None, -1 if own in axes else 1) for own in range(x.ndim)])
    )


@offer("diff")
def _diff(x: Any, n: int = 1, axis: int = -1) -> Node:
    node = as_node(x)
    for _ in range(n):
        ends = _along(node, axis, slice(1, None)), _along(node, axis, slice(-1))
        node = op("not_equal" if node.dtype == bool else "subtract", *ends)
    return node


@offer("roll")
def _roll(x: Any, shift: int, axis: Any = None) -> Node:
    if isinstance(axis, (list, tuple)):
        raise refusal("roll can be traced along one axis", "call it once for each")
    node = _ravel(x) if axis is None else as_node(x)
    places = np.roll(np.arange(node.shape[axis_of(axis or 0, node.ndim)]), shift)
    return _build.reshape(_along(node, axis or 0, _build.constant(places)), x.shape)


@offer("cross", "linalg.cross")
def _cross(a: Any, b: Any) -> Node:
    if as_node(a).shape[-1:] != (3,) or as_node(b).shape[-1:] != (3,):
        raise refusal("cross can be traced for vectors of 3 numbers", "put them on the last axis")
    first, second = (op("multiply", _roll(as_node(a), k, -1), _roll(as_node(b), -k, -1)) for k in (-1, 1))
    return op("subtract", first, second)


@offer("bincount")
def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Node:
    rows = as_node(x)
    if not rows.op.startswith("arg") or rows.ndim != 1 or rows.bound > minlength:
        remedy = (
            "count the result of an argmin, with minlength at least its number of choices; or use np.add.at"
        )
        raise refusal("bincount has a shape that depends on values", remedy)
    terms = _full(rows.shape, 1) if weights is None else astype(as_node(weights), float)
    return _build.scatter(broadcast(terms, rows.shape), rows, minlength)


@offer("add.at")
def _add_at(x: Any, indices: Any, values: Any) -> None:
    if not hasattr(x, "_assign") or isinstance(indices, tuple) or as_node(indices).ndim != 1:
        raise refusal(
            "np.add.at can be traced for a vector of indices", "add into np.zeros made in the function"
        )
    rows = astype(as_node(indices), "int64")
    terms = broadcast(astype(as_node(values), x.dtype), (*rows.shape, *x.shape[1:]))
    x._assign(
        op(
            "add",
            x,
            _build.scatter(terms, op("where", op("less", rows, 0), op("add", rows, len(x)), rows), len(x)),
        )
    )


FUNCTIONS.update(
    trace=lambda x, *args, **options: reduce("sum", _diagonal(x, *args, **options), -1),
    diag_indices_from=lambda x: (iota(len(x)),) * x.ndim,
    vstack=lambda arrays: _concatenate([_at_least(array, 2) for array in arrays]),
    hstack=lambda arrays: _concatenate([_at_least(a, 1) for a in arrays], int(as_node(arrays[0]).ndim > 1)),
    column_stack=lambda arrays: _concatenate(
        [a if a.ndim > 1 else restore(a, [1]) for a in map(as_node, arrays)], 1
    ),
)
