"""Matrix products and `einsum`. One is pairwise if it pairs the points of two arrays."""

import math
import re
from collections.abc import Hashable, Sequence

from . import _build, _indexing
from ._build import MOST_FEATURES
from ._labels import Labels, label, peel, place
from ._node import Node, refusal
from ._reduce import reduce

Factor = tuple[Node, Labels]


def contract(
    operands: Sequence[Node], names: Sequence[Sequence[Hashable]], result: Sequence[Hashable]
) -> Node:
    """The product of the operands, summed along the axes whose names the result lacks."""
    dtype = _build.common_dtype(operands)
    if dtype.kind == "b":
        counts = contract([_build.astype(operand, "int64") for operand in operands], names, result)
        return _build.astype(counts, bool)
    factors = [_distinct(_build.astype(x, dtype), own) for x, own in zip(operands, names, strict=True)]
    lengths: dict[Hashable, int] = {}
    for node, labels in factors:
        for name, length in zip(labels, node.shape, strict=True):
            if name is not None and lengths.setdefault(name, length) != length:
                shapes = " and ".join(str(operand.shape) for operand in operands)
                raise refusal(
                    f"a product got the shapes {shapes}", "their lengths must match", kind=ValueError
                )

    def needed(after: int) -> set[Hashable]:
        return {*result, *[name for _, labels in factors[after:] for name in labels]}

    product = _sum(factors[0], needed(1))
    for number in range(1, len(factors)):
        keep = needed(number + 1)
        product = _multiply(product, _sum(factors[number], keep | {*product[1]}), keep, lengths)
    return _build.astype(place(*product, result), dtype)


def _distinct(x: Node, names: Sequence[Hashable]) -> Factor:
    """x with the diagonal of each repeated name."""
    labels = list(label(x, names))
    for axis, name in enumerate(labels):
        if name is not None and (first := labels.index(name)) != axis:
            if x.shape[first] != x.shape[axis]:
                raise refusal(f"a diagonal is taken of {x.shape}", "its lengths must match", kind=ValueError)
            x = _indexing.select(x, {axis: place(_build.iota(x.shape[first]), (first,), range(x.ndim))})
            labels[axis] = None
    return x, tuple(labels)


def _sum(factor: Factor, keep: set[Hashable]) -> Factor:
    x, labels = factor
    axes = [axis for axis, name in enumerate(labels) if name is not None and name not in keep]
    total = _build.astype(reduce("sum", x, axes), x.dtype) if axes else x
    return total, tuple([name for axis, name in enumerate(labels) if axis not in axes])


def _holds_features(x: Node, labels: Labels, name: Hashable) -> bool:
    """Whether the axis was the last one of its array. That tells `x @ weights` from `x @ y.T`."""
    while True:
        x, labels = peel(x, labels)
        if x.op not in _indexing.POINTWISE:
            return x.ndim > 1 and labels[-1] == name
        x = max((arg for arg in x.args if name in label(arg, labels)), key=lambda arg: arg.size, default=x)
        if x.op == "broadcast":
            return False


def _multiply(left: Factor, right: Factor, keep: set[Hashable], lengths: dict[Hashable, int]) -> Factor:
    if right[0].pair and not left[0].pair:
        left, right = right, left
    (a, of_a), (b, of_b) = left, right
    shared = [name for name in of_a if name is not None and name in of_b]
    batch, summed = [name for name in shared if name in keep], [name for name in shared if name not in keep]
    rows, columns = ([n for n in own if n is not None and n not in shared] for own in (of_a, of_b))
    result = (*batch, *rows, *columns)

    def count(names: Sequence[Hashable]) -> int:
        return math.prod(lengths[name] for name in names)

    def by_matmul() -> Node:
        leading = tuple([lengths[name] for name in batch])
        first = _build.reshape(place(a, of_a, batch + rows + summed), (*leading, count(rows), count(summed)))
        then = _build.reshape(
            place(b, of_b, batch + summed + columns), (*leading, count(summed), count(columns))
        )
        return _build.reshape(_build.matmul(first, then), tuple([lengths[name] for name in result]))

    is_narrow = count(columns) <= MOST_FEATURES and (not columns or _holds_features(b, of_b, columns[-1]))
    is_deep = count(summed) > max(MOST_FEATURES, min(count(rows), count(columns)))
    if summed and not a.pair and (is_narrow or is_deep or not rows):
        return by_matmul(), result
    # A pairwise operand keeps the order of its axes, which tells its batch axes from its features.
    order = [name for name in of_a if name is not None] + columns if a.pair else [*result, *summed]
    terms = _build.elementwise("multiply", place(a, of_a, order), place(b, of_b, order), keeps_pair=is_narrow)
    total, labels = _sum((terms, tuple(order)), keep)
    if summed:
        total.plain = total.plain or (lambda: place(by_matmul(), result, labels))
    return total, labels


def matmul(a: Node, b: Node) -> Node:
    if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(2, b.ndim)]:
        raise refusal(f"'@' got the shapes {a.shape} and {b.shape}", "they must match", kind=ValueError)
    of_a = [*range(2 - a.ndim, 0), "row", "inner"][-a.ndim :]
    of_b = [*range(2 - b.ndim, 0), "inner", "column"] if b.ndim > 1 else ["inner"]
    result = [*range(2 - max(a.ndim, b.ndim), 0), *["row"] * (a.ndim > 1), *["column"] * (b.ndim > 1)]
    return contract([a, b], [of_a, of_b], result)


def tensordot(a: Node, b: Node, of_a: Sequence[int], of_b: Sequence[int]) -> Node:
    if [a.shape[axis] for axis in of_a] != [b.shape[axis] for axis in of_b]:
        raise refusal(f"a product got the shapes {a.shape} and {b.shape}", "they must match", kind=ValueError)
    twins = {axis % b.ndim: own % a.ndim for own, axis in zip(of_a, of_b, strict=True)}
    names = [twins.get(axis, a.ndim + axis) for axis in range(b.ndim)]
    result = [name for name in (*range(a.ndim), *names) if name not in twins.values()]
    return contract([a, b], [range(a.ndim), names], result)


def einsum(subscripts: str, operands: Sequence[Node]) -> Node:
    def refuse(remedy: str) -> Exception:
        shapes = ", ".join(str(operand.shape) for operand in operands)
        return refusal(f"einsum got {subscripts!r} for the shapes {shapes}", remedy, kind=ValueError)

    def read(term: str, rank: int) -> list[Hashable]:
        before, dots, after = term.partition("...")
        if not re.fullmatch("[A-Za-z]*", before + after) or (
            len(term) - 3 > rank if dots else len(term) != rank
        ):
            raise refuse("give each axis one letter")
        return [*before, *range(len(before + after) - rank, 0), *after]

    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    if given.count(",") + 1 != len(operands):
        raise refuse("give each operand one term")
    names = [read(term, x.ndim) for term, x in zip(given.split(","), operands, strict=True)]
    dots = max(sum(isinstance(name, int) for name in own) for own in names)
    if not arrow:
        wanted = "..." + "".join(sorted(c for c in given if c.isalpha() and given.count(c) == 1))
    letters = wanted.replace("...", "")
    if len(set(letters)) < len(letters) or not set(letters) <= set(given):
        raise refuse("the result's letters must be distinct, and be among the operands'")
    return contract(operands, names, read(wanted, len(letters) + dots))
