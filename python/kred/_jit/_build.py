"""Makes the primitive nodes, with NumPy's shapes and dtypes, and decides which are pairwise."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._node import Node, Shape, Spans, make, refusal, trace

BOOL, INT64, FLOAT32, FLOAT64 = map(np.dtype, (bool, np.int64, np.float32, np.float64))

# An axis up to this long may be taken for features, and one past it is always points.
MOST_FEATURES = 1024

TESTS = (
    "less",
    "less_equal",
    "greater",
    "greater_equal",
    "equal",
    "not_equal",
    "isnan",
    "isinf",
    "isfinite",
)
_BOUNDS: dict[str, Any] = {
    **dict.fromkeys(("add", "subtract"), sum),
    **dict.fromkeys(("where", "minimum", "maximum", "absolute", "negative"), max),
    "multiply": math.prod,
}


def literal(value: Any, dtype: Any = None) -> Node:
    """A number. Without a `dtype`, it takes that of the arrays beside it."""
    if dtype is None:
        own = np.dtype(type(value))
    else:
        own = np.dtype(dtype)
        value = {"b": bool, "f": float, "c": complex}.get(own.kind, int)(value)
    is_weak = dtype is None
    return make(
        "literal", (), (repr(value), is_weak), (), own, value=value, is_weak=is_weak, bound=abs(value)
    )


def constant(value: Any) -> Node:
    """A NumPy array that is no argument. It is copied, since the function may yet change it."""
    known = trace().nodes.get(id(value))
    if known and known.dtype == value.dtype and np.array_equal(known.value, value, value.dtype.kind == "f"):
        return known
    node = trace().nodes[id(value)] = Node("array", (), None, value.shape, value.dtype)
    node.value = np.array(value) if value.flags.writeable and type(value) is np.ndarray else value
    if value.dtype.kind in "iu" and value.size:
        node.bound = max(int(value.max()), -int(value.min()))
    return node


def iota(length: int) -> Node:
    return make("iota", (), None, (length,), INT64, bound=length)


def full(shape: Shape, value: Any, dtype: Any) -> Node:
    return broadcast(literal(value, dtype), shape)


def _outer(shape: Shape, spans: Spans, earlier: Sequence[Node], keeps: bool = False) -> dict[str, Any]:
    """The pair of a result: the largest two axes along which no stored operand varies at once."""
    live = [axis for axis in range(-len(shape), 0) if shape[axis] != 1]
    pairs = [pair for pair in itertools.combinations(live, 2) if not any(s.issuperset(pair) for s in spans)]
    if not pairs or trace().stores:
        return {}

    def area(pair: tuple[int, int]) -> int:
        return (shape[pair[0]] or 2) * (shape[pair[1]] or 2)

    best = max(pairs, key=area)
    inherited = [node.pair for node in earlier if node.pair in pairs and node.pair]
    if inherited and (keeps or 4 * area(max(inherited, key=area)) >= area(best)):
        best = max(inherited, key=area)
    # Many small outer products, one for each point, take linear memory.
    lengths = sorted([shape[best[0]], shape[best[1]]])
    if (
        not inherited
        and (lengths[0] <= 16 or lengths[1] <= 64)
        and math.prod(shape[: best[0]]) > max(lengths[1], 16)
    ):
        return {}
    return {"pair": best, "spans": spans}


def common_dtype(nodes: Sequence[Node]) -> np.dtype[Any]:
    """NumPy 2's promotion."""
    strong = [node.dtype for node in nodes if not node.is_weak]
    dtype = np.result_type(*strong) if strong else BOOL
    for node in nodes:
        kinds = node.dtype.kind.replace("u", "i"), dtype.kind.replace("u", "i")
        if node.is_weak and "bifc".index(kinds[0]) > "bifc".index(kinds[1]):
            dtype = np.result_type(dtype, np.complex64) if kinds == ("c", "f") else node.dtype
    return dtype


@functools.cache
def _loop(name: str, common: np.dtype[Any], count: int) -> np.dtype[Any]:
    """The dtype that NumPy computes in."""
    if name in TESTS or name == "where" or (name == "absolute" and common.kind == "c"):
        return common
    with np.errstate(all="ignore"):
        result = getattr(np, "exp" if name == "erf" else name)(*[np.ones(1, common)] * count)
    return result.dtype  # type: ignore[no-any-return]


def elementwise(name: str, *args: Node, keeps_pair: bool = False) -> Node:
    try:
        shape = np.broadcast_shapes(*[arg.shape for arg in args])
    except ValueError:
        shapes = " and ".join(str(arg.shape) for arg in args)
        raise refusal(f"{name} got the shapes {shapes}", "they must broadcast", kind=ValueError) from None
    test, values = (args[:1], args[1:]) if name == "where" else ((), args)
    dtype = _loop(name, common_dtype(values), len(values))
    if dtype.kind == "b":
        name = {"add": "logical_or", "multiply": "logical_and"}.get(name, name)
    is_weak = all(arg.is_weak for arg in args)
    operands = [*[astype(arg, BOOL) for arg in test], *[astype(arg, dtype) for arg in values]]
    for place, operand in enumerate(operands):
        if operand.op == "broadcast":
            trial = [*operands[:place], operand.args[0], *operands[place + 1 :]]
            operands = trial if np.broadcast_shapes(*[arg.shape for arg in trial]) == shape else operands

    facts = _outer(shape, frozenset().union(*[arg.spans for arg in operands]), operands, keeps_pair)
    if name in TESTS:
        dtype = BOOL
    elif name == "absolute":
        dtype = np.empty(0, dtype).real.dtype
    if dtype.kind in "iu" and name in _BOUNDS:
        facts["bound"] = _BOUNDS[name]([arg.bound for arg in operands])
    return make(name, operands, is_weak, shape, dtype, is_weak=is_weak, **facts)


def _like(x: Node) -> dict[str, Any]:
    return {"pair": x.pair, "spans": x.spans} if x.pair and not trace().stores else {}


def astype(x: Node, dtype: Any) -> Node:
    dtype = np.dtype(dtype)
    if x.op == "literal":
        return literal(x.value, dtype)
    if x.dtype == dtype:
        return x
    if x.op == "broadcast":
        return broadcast(astype(x.args[0], dtype), x.shape)
    if dtype.kind == "b":
        is_mask = x.op == "astype" and x.args[0].dtype.kind == "b"
        return x.args[0] if is_mask else elementwise("not_equal", x, literal(0))
    return make("astype", (x,), None, x.shape, dtype, bound=x.bound, is_weak=False, **_like(x))


def broadcast(x: Node, shape: Shape) -> Node:
    if x.shape == shape:
        return x
    if len(shape) < x.ndim or any(a not in (1, b) for a, b in zip(x.shape[::-1], shape[::-1], strict=False)):
        raise refusal(f"the shape {x.shape} does not broadcast", f"the target is {shape}", kind=ValueError)
    x = x.args[0] if x.op == "broadcast" else x
    return make("broadcast", (x,), None, shape, x.dtype, bound=x.bound, **_outer(shape, x.spans, (x,)))


def view(x: Node, sources: Sequence[int | None]) -> Node:
    """Axis k of the result is axis `sources[k]` of x, or is new. Those left out have length 1."""
    if x.op == "view":
        sources, x = [None if axis is None else x.param[axis] for axis in sources], x.args[0]
    own = tuple([None if axis is None or x.shape[axis] == 1 else axis for axis in sources])
    shape = tuple([1 if axis is None else x.shape[axis] for axis in own])
    if shape == x.shape and all(axis in (None, place) for place, axis in enumerate(own)):
        return x
    facts = {}
    if x.pair and not trace().stores:
        moved = {axis - x.ndim: place - len(own) for place, axis in enumerate(own) if axis is not None}
        spans = frozenset(frozenset(moved[axis] for axis in span) for span in x.spans)
        facts = {"pair": tuple(sorted(moved[axis] for axis in x.pair)), "spans": spans}
    return make("view", (x,), own, shape, x.dtype, bound=x.bound, **facts)


def reshape(x: Node, shape: Shape) -> Node:
    if math.prod(shape) != x.size:
        raise refusal(f"the shape {x.shape} cannot become {shape}", "keep the size", kind=ValueError)
    live = [axis for axis in range(x.ndim) if x.shape[axis] != 1]
    if [x.shape[axis] for axis in live] == [length for length in shape if length != 1]:
        return view(x, [None if length == 1 else live.pop(0) for length in shape])
    return stored("reshape", (x,), None, shape, bound=x.bound)


def stored(op: str, args: Sequence[Node], param: Any, shape: Shape, dtype: Any = None, **facts: Any) -> Node:
    """A node that needs its arguments as arrays."""
    return make(op, args, param, shape, args[0].dtype if dtype is None else dtype, **facts)


def without(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple([length for axis, length in enumerate(shape) if axis not in axes])


def restore(x: Node, axes: Sequence[int]) -> Node:
    """x with new axes at these places of the result: `keepdims`."""
    sources = iter(range(x.ndim))
    return view(x, [None if axis in axes else next(sources) for axis in range(x.ndim + len(axes))])


def is_along_pair(x: Node, axis: int) -> bool:
    return x.pair is not None and axis - x.ndim in x.pair


def reduce_axes(op: str, x: Node, axes: tuple[int, ...]) -> Node:
    """One reduction. For a pairwise x there is one axis, and only a sweep along the pair is stored."""
    facts: dict[str, Any] = {"bound": x.bound}
    dtype = x.dtype
    if op in ("argmin", "argmax"):
        dtype, facts = INT64, {"bound": x.shape[axes[0]]}
    elif op in ("sum", "prod"):
        facts["bound"] = x.bound * math.prod(x.shape[axis] for axis in axes) if op == "sum" else math.inf
    if x.pair and not trace().stores and not is_along_pair(x, axes[0]):
        gone = axes[0] - x.ndim
        facts["pair"] = tuple([axis + (axis < gone) for axis in x.pair])
        facts["spans"] = frozenset(frozenset(a + (a < gone) for a in span if a != gone) for span in x.spans)
    return make(op, (x,), axes, without(x.shape, axes), dtype, **facts)


def concatenate(parts: Sequence[Node], axis: int) -> Node:
    dtype, first = common_dtype(parts), parts[0].shape
    if any(
        without(part.shape, [axis]) != without(first, [axis]) or part.ndim != len(first) for part in parts
    ):
        shapes = ", ".join(str(part.shape) for part in parts)
        raise refusal(
            f"the shapes {shapes} cannot be joined", f"only axis {axis} may differ", kind=ValueError
        )
    shape = (*first[:axis], sum(part.shape[axis] for part in parts), *first[axis + 1 :])
    return (
        parts[0] if len(parts) == 1 else stored("concatenate", [astype(p, dtype) for p in parts], axis, shape)
    )


def matmul(a: Node, b: Node) -> Node:
    """Of matrices of one dtype, with the same batch axes."""
    return stored("matmul", (a, b), None, (*a.shape[:-1], b.shape[-1]))


def take(x: Node, rows: Node) -> Node:
    """Along the first axis, by a vector."""
    return stored("take", (x, rows), None, (*rows.shape, *x.shape[1:]), bound=x.bound)


def scatter(terms: Node, rows: Node, count: int) -> Node:
    """The transpose of `take`."""
    return stored("scatter", (terms, rows), None, (count, *terms.shape[1:]))
