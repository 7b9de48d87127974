"""Slices, integer indices and sorts. On a pairwise array they act on its operands instead."""

import functools
import math
from collections.abc import Callable, Mapping

import numpy as np

from . import _build, _reduce
from ._build import elementwise, literal
from ._functions import FORMULAS
from ._labels import Labels, insert, label, peel, place
from ._node import Node, Steps, each, make, recurse, trace

POINTWISE = (*FORMULAS, "astype", "broadcast")
FOLDS = ("sum", "prod", "min", "max", "argmin", "argmax")


def _push(root: Node, axes: set[int], change: Callable[[Node], Node]) -> Node:
    """`root`, with `change` applied to each operand that varies along `axes`.

    An operand has the root's axes, and after them one for each reduction over features that it is under.
    """

    def visit(node: Node, names: Labels, rank: int) -> Steps:
        node, labels = peel(node, names)
        placed = place(node, labels, range(rank)) if node.op != "literal" else node
        if not axes.intersection(labels):
            return placed
        if node.pair and node.op in FOLDS:
            terms = yield node.args[0], insert(labels, node.param[0], rank), rank + 1
            return _reduce.reduce(node.op, terms, [rank])
        if not node.pair or node.op not in POINTWISE:
            return change(placed)
        args = yield from each((arg, label(arg, labels), rank) for arg in node.args)
        if node.op == "broadcast":
            lengths = [(a, n) for a, n in enumerate(placed.shape) if n != 1]
            lines = [place(_build.iota(n), (axis,), range(rank)) for axis, n in lengths]
            shapes = [
                (change(line) if a in axes else line).shape
                for (a, _), line in zip(lengths, lines, strict=True)
            ]
            return _build.broadcast(args[0], np.broadcast_shapes(*shapes))
        return _build.astype(args[0], node.dtype) if node.op == "astype" else elementwise(node.op, *args)

    return recurse(visit, root, tuple(range(root.ndim)), root.ndim)  # type: ignore[no-any-return]


def sort(x: Node, axis: int, gives_indices: bool) -> Node:
    """Of a pairwise array, only a slice at one end can be had."""
    facts = {"pair": x.pair, "spans": x.spans} if x.pair else {}
    if gives_indices:
        return make("argsort", (x,), axis, x.shape, _build.INT64, bound=x.shape[axis], **facts)
    return make("sort", (x,), axis, x.shape, x.dtype, **facts)


def take_slice(x: Node, axis: int, taken: range) -> Node:
    if taken == range(x.shape[axis]):
        return x
    if x.pair and x.shape[axis] != 1:
        entries = _push(x, {axis}, functools.partial(_slice_operand, axis=axis, taken=taken))
        return _noting(entries, x, axis, literal(taken[0])) if len(taken) == 1 else entries
    return _slice_operand(x, axis, taken)


def _slice_operand(x: Node, axis: int, taken: range) -> Node:
    source, labels = peel(x, range(x.ndim))
    if axis in labels and source is not x:
        sliced = _slice_operand(source, labels.index(axis), taken)
        return place(sliced, labels, range(x.ndim))
    if x.op == "slice" and x.param[0] == axis:
        earlier, x = x.param[1], x.args[0]
        start = earlier[taken[0]] if taken else 0
        taken = range(start, start + len(taken) * earlier.step * taken.step, earlier.step * taken.step)
    if x.pair and x.op in ("sort", "argsort"):
        if x.param != axis:
            return sort(take_slice(x.args[0], axis, taken), x.param, x.op == "argsort")
        if 0 < len(taken) < x.shape[axis] and _build.is_along_pair(x, axis):
            return _extremes(x, taken)
    shape = (*x.shape[:axis], len(taken), *x.shape[axis + 1 :])
    facts = {"pair": x.pair, "spans": x.spans} if x.pair and shape == x.shape else {}
    return _build.stored("slice", (x,), (axis, taken), shape, bound=x.bound, **facts)


def _extremes(order: Node, taken: range) -> Node:
    """A slice of a sort, from the k least or the k greatest."""
    axis, last = order.param, order.shape[order.param] - 1
    is_greatest = last - min(taken[0], taken[-1]) < max(taken[0], taken[-1])
    if is_greatest:
        taken = range(last - taken.start, last - taken.stop, -taken.step)
    k = max(taken[0], taken[-1]) + 1
    op = ("argK" if order.op == "argsort" else "K") + ("max" if is_greatest else "min")
    shape = (*order.shape[:axis], k, *order.shape[axis + 1 :])
    return take_slice(make(op, order.args, (axis, k), shape, order.dtype, bound=order.bound), axis, taken)


def select(x: Node, indices: Mapping[int, Node]) -> Node:
    """`take_along_axis`, along several axes at once. Each index has as many axes as x."""
    shape = np.broadcast_shapes(
        tuple([1 if axis in indices else length for axis, length in enumerate(x.shape)]),
        *[index.shape for index in indices.values()],
    )
    lengths = x.shape

    def change(operand: Node) -> Node:
        trailing = range(len(shape), operand.ndim)
        own = {axis: index for axis, index in indices.items() if operand.shape[axis] == lengths[axis] != 1}
        return _select(operand, {axis: _build.restore(index, trailing) for axis, index in own.items()})

    entries = _build.broadcast(_push(x, set(indices), change), shape)
    return _noting(entries, x, *next(iter(indices.items()))) if len(indices) == 1 else entries


def _noting(entries: Node, x: Node, axis: int, index: Node) -> Node:
    """Notes how a sweep would give these entries of x. A library may round them otherwise."""

    def by_sweep() -> Node:
        places = place(_build.iota(x.shape[axis]), (axis,), range(x.ndim))
        is_own = elementwise("equal", places, elementwise("remainder", index, literal(x.shape[axis])))
        found = _reduce.reduce("max", elementwise("where", is_own, x, literal(-math.inf)), [axis])
        return place(_build.restore(found, [axis]), label(entries, range(x.ndim)), labels)

    base, labels = peel(entries, range(x.ndim))
    is_one_each = entries.shape == (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    if is_one_each and _build.is_along_pair(x, axis) and x.dtype.kind == "f" and x.op != "sort":
        trace().entries.setdefault(base, by_sweep)
    return entries


def _select(x: Node, given: dict[int, Node]) -> Node:
    axes = range(x.ndim)
    indices = {axis: _build.astype(index, _build.INT64) for axis, index in given.items()}
    for axis in axes:
        if axis not in given and x.shape[axis] != 1 and any(i.shape[axis] != 1 for i in given.values()):
            indices[axis] = place(_build.iota(x.shape[axis]), (axis,), axes)
    count = math.prod(x.shape[axis] for axis in indices)
    rows = literal(0)
    for number, (axis, index) in enumerate(indices.items()):
        length = literal(x.shape[axis])
        if axis in given and not _is_natural(index, x.shape[axis]):
            index = elementwise(
                "where", elementwise("less", index, literal(0)), elementwise("add", index, length), index
            )
            # An index past its own axis must not land in another row.
            is_inside = elementwise(
                "logical_and",
                elementwise("greater_equal", index, literal(0)),
                elementwise("less", index, length),
            )
            index = elementwise("where", is_inside, index, literal(count))
        rows = elementwise("add", elementwise("multiply", rows, length), index) if number else index
    rest = [axis for axis in axes if axis not in indices and x.shape[axis] != 1]
    features = [x.shape[axis] for axis in rest]
    table = _build.reshape(_build.view(x, [*indices, *rest]), (count, *features))
    live = [axis for axis in axes if rows.shape[axis] != 1]
    taken = _build.take(table, _build.reshape(rows, (rows.size,)))
    return place(
        _build.reshape(taken, (*[rows.shape[axis] for axis in live], *features)), (*live, *rest), axes
    )


def _is_natural(index: Node, length: int) -> bool:
    """Whether it is known to lie from 0 up to `length`."""
    while index.op in ("view", "slice", "reshape"):
        index = index.args[0]
    return (index.op == "iota" or index.op.startswith("arg")) and index.bound <= length
