"""Reductions, and the arithmetic around them that spells a softmax or a log-sum-exp.

Written out, a softmax-weighted sum is three sweeps: a maximum, a total and a product. Here it becomes one.
"""

from collections.abc import Hashable, Iterator, Sequence

from . import _build
from ._build import elementwise, is_along_pair, restore
from ._labels import Labels, insert, label, peel, place
from ._node import Node, make, refusal, trace

Factor = tuple[Node, Labels]

# The label of the axis that a sweep reduces.
_J = "j"


def reduce(op: str, x: Node, axes: Sequence[int]) -> Node:
    """`op` is sum, prod, min, max or logsumexp; or for one axis, argmin or argmax."""
    if op in ("min", "max", "argmin", "argmax") and any(x.shape[axis] == 0 for axis in axes):
        raise refusal(f"{op} runs along an empty axis of {x.shape}", "it needs a term", kind=ValueError)
    if op in ("sum", "prod") and x.dtype.kind in "biu":
        x = _build.astype(x, "uint64" if x.dtype.kind == "u" else "int64")
    left = sorted(axes)
    while left:
        axis = _next_axis(x, left)
        if x.shape[axis] == 1 and not op.startswith("arg"):
            x = _build.reshape(x, _build.without(x.shape, [axis]))
        elif op == "logsumexp" and not is_along_pair(x, axis):
            x = shifted_logsumexp(x, axis)
        elif x.pair is None and op != "prod":
            return _build.reduce_axes(op, x, tuple(left))
        else:
            x = (op == "sum" and _weighted_by_softmax(x, axis)) or _build.reduce_axes(op, x, (axis,))
        left = [other - (other > axis) for other in left if other != axis]
    return x


def _next_axis(x: Node, axes: list[int]) -> int:
    """Features go first, within the formula; then the pair; and batch axes last, from the stored result."""
    if x.pair is None:
        return axes[-1]
    first = x.pair[0] + x.ndim
    return max(axes, key=lambda axis: (axis >= first, not is_along_pair(x, axis), axis))


def shifted_logsumexp(x: Node, axis: int) -> Node:
    if x.shape[axis] == 0:
        return _build.full(_build.without(x.shape, [axis]), float("-inf"), x.dtype)
    top = reduce("max", x, [axis])
    top = elementwise("where", elementwise("isfinite", top), top, _build.literal(0))
    total = reduce("sum", elementwise("exp", elementwise("subtract", x, restore(top, [axis]))), [axis])
    return elementwise("add", top, elementwise("log", total))


def softmax(x: Node, axes: Sequence[int]) -> Node:
    return elementwise("exp", elementwise("subtract", x, restore(reduce("logsumexp", x, axes), axes)))


def arithmetic(name: str, *args: Node) -> Node:
    """`elementwise`, or an equal node that takes fewer sweeps."""
    if name in _build.TESTS and any(arg.pair for arg in args):
        args = tuple(map(_as_swept, args))
    node = elementwise(name, *args)
    rule = {"divide": _normalised, "log": _logarithm, "add": _unshifted}.get(node.op)
    better = rule and rule(node)
    return better if better and (better.shape, better.dtype) == (node.shape, node.dtype) else node


def _as_swept(x: Node) -> Node:
    """So that in `d > np.diag(d)[:, None]`, no entry exceeds itself."""
    base, labels = peel(x, range(x.ndim))
    by_sweep = trace().entries.get(base)
    x = place(by_sweep(), labels, range(x.ndim)) if by_sweep else x
    base = x
    while base.op in ("view", "slice"):
        base = base.args[0]
    trace().compared.add(base)
    return x


def _summand(total: Node, names: Sequence[Hashable], j: Hashable) -> Factor | None:
    """The terms, if `total` is a sweep's sum."""
    total, labels = peel(total, names)
    if total.op != "sum" or not is_along_pair(total.args[0], total.param[0]):
        return None
    return total.args[0], insert(labels, total.param[0], j)


def _exponential(total: Node, names: Sequence[Hashable], j: Hashable) -> Factor | None:
    summand = _summand(total, names, j)
    factor = summand and peel(*summand)
    return factor if factor and factor[0].op == "exp" else None


def _factors(x: Node, names: Sequence[Hashable]) -> Iterator[Factor]:
    pending = [peel(x, names)]
    for _ in range(64):
        found = next((k for k, (node, _) in enumerate(pending) if node.op == "multiply" and node.pair), None)
        if found is None:
            break
        node, labels = pending[found]
        pending[found : found + 1] = [peel(arg, labels) for arg in node.args]
    yield from pending


def _strip(x: Node, axis: int, depth: int = 4) -> tuple[Node, Node | None]:
    """x as logits less a shift, which is an extremum, perhaps scaled, and is the same along `axis`."""

    def is_level(node: Node) -> bool:
        return axis not in label(node, range(x.ndim))

    if x.op == "subtract" and is_level(x.args[1]) and x.args[0].shape == x.shape:
        is_extremum = peel(x.args[1], range(x.ndim))[0].op in ("max", "min")
        return (x.args[0], x.args[1]) if is_extremum else (x, None)
    if depth and x.op in ("negative", "multiply", "divide"):
        inner = int(x.op == "multiply" and is_level(x.args[0]))
        others = x.args[:inner] + x.args[inner + 1 :]
        if x.args[inner].shape == x.shape and all(map(is_level, others)):
            logits, shift = _strip(x.args[inner], axis, depth - 1)
            if shift:
                return elementwise(x.op, logits, *others), elementwise(x.op, shift, *others)
    return x, None


def _softmax_sum(x: Node, names: Labels, j: Hashable, logits: Factor, others: list[Factor]) -> Node:
    """The sum along j of x, which is `others` times the softmax of `logits`."""
    weight = place(*others[0], names)
    for other in others[1:]:
        weight = elementwise("multiply", weight, place(*other, names))
    axis = names.index(j)
    arguments = place(*logits, names), weight
    return make("softmax_sum", arguments, (axis, x.pair), _build.without(x.shape, [axis]), x.dtype)


def _weighted_by_softmax(x: Node, axis: int) -> Node | None:
    if not is_along_pair(x, axis):
        return None
    names = label(x, range(x.ndim))
    factors = list(_factors(x, names))
    for number, (node, labels) in enumerate(factors):
        if node.op != "exp" or node.args[0].op != "subtract" or axis not in labels or len(factors) == 1:
            continue
        logits, (total, of_total) = peel(node.args[0].args[0], labels), peel(node.args[0].args[1], labels)
        if total.op == "logsumexp" and peel(total.args[0], insert(of_total, total.param[0], axis)) == logits:
            return _softmax_sum(x, names, axis, logits, factors[:number] + factors[number + 1 :])
    return None


def _normalised(node: Node) -> Node | None:
    """exp(s), or a sum that has it as a factor, over the sum of exp(s)."""
    top, total = node.args
    names = range(node.ndim)
    for j in [axis + node.ndim for axis in top.pair or ()]:
        if (found := _exponential(total, names, j)) and found == peel(top, names):
            axis = found[1].index(j)
            return place(softmax(_strip(found[0].args[0], axis)[0], [axis]), found[1], names)
    found, summand = _exponential(total, names, _J), _summand(top, names, _J)
    factors = list(_factors(*summand)) if summand else []
    if not found or not summand or found not in factors or len(factors) == 1:
        return None
    factors.remove(found)
    logits = _strip(found[0].args[0], found[1].index(_J))[0], found[1]
    result = _softmax_sum(*summand, _J, logits, factors)
    return place(result, tuple([name for name in summand[1] if name != _J]), names)


def _logarithm(node: Node) -> Node | None:
    names = range(node.ndim)
    if not (found := _exponential(node.args[0], names, _J)):
        return None
    axis = found[1].index(_J)
    logits, shift = _strip(found[0].args[0], axis)
    result = place(restore(reduce("logsumexp", logits, [axis]), [axis]), found[1], names)
    return elementwise("subtract", result, place(shift, label(shift, found[1]), names)) if shift else result


def _unshifted(node: Node) -> Node | None:
    """shift + (logsumexp - shift), which then needs no sweep for the shift."""
    names = range(node.ndim)
    for shift, rest in node.args, node.args[::-1]:
        difference, labels = peel(rest, names)
        if difference.op == "subtract" and peel(difference.args[1], labels) == peel(shift, names):
            total, of_total = peel(difference.args[0], labels)
            if total.op == "logsumexp" and peel(shift, names)[0].op in (
                "max",
                "multiply",
                "divide",
                "negative",
            ):
                return place(total, of_total, names)
    return None
