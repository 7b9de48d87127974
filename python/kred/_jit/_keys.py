"""`x[key]` and `x[key] = value`. The arrays in a key are nodes, and a constant mask is already indices."""

import operator
from typing import Any

import numpy as np

from . import _build
from ._build import elementwise
from ._indexing import select, take_slice
from ._labels import place
from ._node import Node, refusal


def _expand(x: Node, key: tuple[Any, ...]) -> list[Any]:
    """The key with an entry for each axis, or None. Integers are from 0, and slices are ranges."""
    count = sum(item is not None and item is not Ellipsis for item in key)
    dots = [number for number, item in enumerate(key) if item is Ellipsis]
    if count > x.ndim or len(dots) > 1:
        raise refusal(f"there are too many indices for the shape {x.shape}", "drop some", kind=IndexError)
    at = dots[0] if dots else len(key)
    items: list[Any] = []
    lengths = iter(x.shape)
    for item in (*key[:at], *[slice(None)] * (x.ndim - count), *key[at + 1 :]):
        length = 0 if item is None else next(lengths)
        if isinstance(item, Node) and item.dtype.kind == "b":
            raise refusal(
                "a boolean mask gives an array whose shape depends on values",
                "keep the shape with np.where(mask, x, 0), and divide a sum by mask.sum() for a mean",
            )
        if isinstance(item, Node) and item.dtype.kind not in "iu":
            raise refusal(f"an index has dtype {item.dtype}", "it must hold integers", kind=IndexError)
        if item is None or isinstance(item, Node):
            items.append(item)
        elif isinstance(item, slice):
            items.append(range(length)[item])
        elif -length <= operator.index(item) < length:
            items.append(operator.index(item) % length)
        else:
            raise refusal(f"index {item} is past an axis of {length}", "keep it inside", kind=IndexError)
    return items


def get(x: Node, key: tuple[Any, ...]) -> Node:
    items = _expand(x, key)
    arrays = [item for item in items if isinstance(item, Node)]
    if (
        x.pair
        and len(arrays) == len(items) == 2
        and arrays[0].op == "iota"
        and arrays[0].shape == arrays[1].shape == x.shape[:1]
    ):
        return _build.view(select(x, {1: _build.restore(arrays[1], [1])}), [0])
    x = _build.restore(x, [axis for axis, item in enumerate(items) if item is None])
    for axis, item in enumerate(items):
        if isinstance(item, (int, range)):
            x = take_slice(x, axis, range(item, item + 1) if isinstance(item, int) else item)
    picked = [axis for axis, item in enumerate(items) if isinstance(item, (int, Node))]
    kept = [axis for axis in range(x.ndim) if axis not in picked]
    if not arrays:
        return _build.view(x, kept)

    # The indices' own axes go last here. NumPy puts them in the place of adjacent indices, or else first.
    rank = max(array.ndim for array in arrays)
    own = list(range(x.ndim, x.ndim + rank))
    indices = {
        axis: _build.restore(item, range(x.ndim + rank - item.ndim))
        for axis, item in enumerate(items)
        if isinstance(item, Node)
    }
    at = picked[0] if picked == list(range(picked[0], picked[-1] + 1)) else 0
    return _build.view(select(_build.restore(x, own), indices), [*kept[:at], *own, *kept[at:]])


def put(x: Node, key: tuple[Any, ...], value: Node) -> Node:
    value, axes = _build.astype(value, x.dtype), range(x.ndim)
    if len(key) == 1 and isinstance(mask := key[0], Node) and mask.dtype.kind == "b" and value.size == 1:
        if mask.shape != x.shape[: mask.ndim]:
            raise refusal(f"a mask has the shape {mask.shape}", f"the array's is {x.shape}", kind=IndexError)
        return elementwise("where", _build.restore(mask, axes[mask.ndim :]), _build.reshape(value, ()), x)
    items = _expand(x, key)
    if any(item is None or isinstance(item, Node) for item in items):
        return _put_in_rows(x, items, value)

    region = tuple([len(item) for item in items if isinstance(item, range)])
    value = _build.reshape(value, value.shape[max(0, value.ndim - len(region)) :])
    _build.broadcast(value, region)
    value = _build.restore(value, range(len(region) - value.ndim))
    value = _build.restore(value, [axis for axis in axes if isinstance(items[axis], int)])
    mask = _build.literal(True)
    for axis, item in enumerate(items):
        if item == range(x.shape[axis]):
            continue
        places = np.full(x.shape[axis], -1)
        places[np.asarray(item, int)] = np.arange(len(item)) if isinstance(item, range) else 0
        if not (places >= 0).any():
            return x
        mask = elementwise("logical_and", mask, place(_build.constant(places >= 0), (axis,), axes))
        if value.shape[axis] != 1:
            value = select(value, {axis: place(_build.constant(places.clip(0)), (axis,), axes)})
    return _build.broadcast(value, x.shape) if mask.op == "literal" else elementwise("where", mask, value, x)


def _put_in_rows(x: Node, items: list[Any], value: Node) -> Node:
    """`x[np.arange(M), columns] = value`, which sets a diagonal or makes rows one-hot."""
    rows, columns = items if len(items) == 2 else (None, None)
    if not (
        isinstance(rows, Node)
        and isinstance(columns, Node)
        and rows.shape == columns.shape == x.shape[:1]
        and (
            rows.op == "iota"
            or (rows.op == "array" and rows.is_constant and (rows.value == np.arange(rows.size)).all())
        )
    ):
        raise refusal("an assignment by arrays of indices cannot be traced", "use np.where, or np.add.at")
    count = _build.literal(x.shape[1])
    columns = elementwise(
        "where", elementwise("less", columns, _build.literal(0)), elementwise("add", columns, count), columns
    )
    mask = elementwise("equal", _build.restore(columns, [1]), _build.iota(x.shape[1]))
    return elementwise("where", mask, _build.restore(_build.broadcast(value, rows.shape), [1]), x)
