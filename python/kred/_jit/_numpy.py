"""NumPy's functions on nodes, with NumPy's arguments and the array API's: arithmetic and reductions."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from . import _build, _indexing, _products, _reduce
from ._build import astype, restore
from ._functions import FORMULAS
from ._node import Node, refusal
from ._tracer import FUNCTIONS, as_node

F = TypeVar("F", bound=Callable[..., Any])


def offer(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


def op(name: str, *args: Any) -> Node:
    return _reduce.arithmetic(name, *map(as_node, args))


def axis_of(axis: Any, rank: int) -> int:
    if not -rank <= operator.index(axis) < rank:
        raise refusal(f"axis {axis} is out of bounds", f"the array has {rank} axes", kind=ValueError)
    return operator.index(axis) % rank


def axes_of(axis: Any, rank: int) -> list[int]:
    given = range(rank) if axis is None else axis if isinstance(axis, (list, tuple)) else [axis]
    axes = [axis_of(own, rank) for own in given]
    if len(set(axes)) < len(axes):
        raise refusal(f"axis is {axis}", "no axis may come twice", kind=ValueError)
    return axes


def as_float(x: Any) -> Node:
    node = as_node(x)
    return node if node.dtype.kind in "fc" else astype(node, _build.FLOAT64)


# Elementwise functions


def _ufunc(name: str) -> Callable[..., Node]:
    def function(*args: Any, dtype: Any = None) -> Node:
        return op(name, *[arg if dtype is None else astype(as_node(arg), dtype) for arg in args])

    return function


def _on_masks(name: str) -> Callable[..., Node]:
    def function(*args: Any) -> Node:
        if any(as_node(arg).dtype != bool for arg in args):
            raise refusal("bitwise operations can be traced only on booleans", "use % and //")
        return op(name, *args)

    return function


def _real_only(x: Any) -> Node:
    if as_node(x).dtype.kind == "c":
        raise refusal("the parts of a complex array cannot be traced", "pass them as two real arrays")
    return as_node(x)


FUNCTIONS.update({name: _ufunc(name) for name in FORMULAS})
FUNCTIONS.update({f"bitwise_{name}": _on_masks(f"logical_{name}") for name in ("and", "or", "xor")})
FUNCTIONS.update(dict.fromkeys(("invert", "bitwise_invert"), _on_masks("logical_not")))
FUNCTIONS.update(dict.fromkeys(("real", "conj", "conjugate"), _real_only))
FUNCTIONS.update(
    {
        alias: FUNCTIONS[name]
        for alias, name in {
            **{
                "abs": "absolute",
                "pow": "power",
                "mod": "remainder",
                "true_divide": "divide",
            },
            **{f"a{name}": f"arc{name}" for name in ("cos", "sin", "tan", "tan2", "tanh", "cosh")},
        }.items()
    },
    positive=as_node,
    imag=lambda x: _build.full(_real_only(x).shape, 0, x.dtype),
    fabs=lambda x: op("absolute", as_float(x)),
    reciprocal=lambda x: astype(op("divide", 1, x), x.dtype),
    exp2=lambda x: op("exp", op("multiply", x, math.log(2))),
    expit=lambda x: op("exp", op("negative", op("logaddexp", 0, op("negative", x)))),
    deg2rad=lambda x: op("multiply", x, math.pi / 180),
    radians=lambda x: op("multiply", x, math.pi / 180),
    rad2deg=lambda x: op("multiply", x, 180 / math.pi),
    degrees=lambda x: op("multiply", x, 180 / math.pi),
    xlogy=lambda x, y: op(
        "multiply",
        x,
        op("log", op("where", op("logical_and", op("equal", x, 0), op("less_equal", y, 0)), 1, y)),
    ),
)


@offer("where")
def _where(condition: Any, *branches: Any) -> Node:
    if len(branches) != 2:
        raise refusal("np.where(mask) has a shape that depends on values", "give it the two branches")
    return op("where", condition, *branches)


@offer("clip")
def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Node:
    for name, bounds in ("maximum", (a_min, min)), ("minimum", (a_max, max)):
        for bound in bounds:
            x = x if bound is None else op(name, x, bound)
    return as_node(x)


@offer("round", "around")
def _round(x: Any, decimals: int = 0) -> Node:
    if decimals == 0:
        return op("rint", x) if as_node(x).dtype.kind == "f" else as_node(x)
    return astype(op("divide", op("rint", op("multiply", x, 10.0**decimals)), 10.0**decimals), x.dtype)


@offer("sinc")
def _sinc(x: Any) -> Node:
    angle = op("multiply", op("where", op("equal", x, 0), 1e-20, x), math.pi)
    return op("divide", op("sin", angle), angle)


@offer("nan_to_num")
def _nan_to_num(x: Any, copy: bool = True, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Node:
    if not copy:
        raise refusal("nan_to_num cannot be traced with copy=False", "use its result")
    most = float(np.finfo(as_float(x).dtype).max)
    for infinity, number in (
        (math.inf, most if posinf is None else posinf),
        (-math.inf, -most if neginf is None else neginf),
    ):
        x = op("where", op("equal", x, infinity), number, x)
    return op("where", op("isnan", x), nan, x)


# Reductions


def reduce(name: str, x: Any, axis: Any = None, keepdims: bool = False) -> Node:
    axes = axes_of(axis, as_node(x).ndim)
    result = _reduce.reduce(name, as_node(x), axes)
    return restore(result, axes) if keepdims else result


def _total(name: str, neutral: int) -> Callable[..., Node]:
    def function(
        x: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = None
    ) -> Node:
        x = x if dtype is None else astype(as_node(x), dtype)
        result = reduce(name, x if where is None else op("where", where, x, neutral), axis, keepdims)
        return result if dtype is None else astype(result, dtype)

    return function


def _flat_index(name: str, x: Node) -> Node:
    if not x.pair or x.ndim != 2:
        return reduce(name, _build.reshape(x, (x.size,)), 0)
    row = reduce(name, reduce(name[3:], x, 1), 0)
    column = _indexing.select(reduce(name, x, 1), {0: restore(row, [0])})
    return op("add", op("multiply", row, x.shape[1]), _build.reshape(column, ()))


def _ignoring_nan(name: str, neutral: float) -> Callable[..., Node]:
    def function(x: Any, *args: Any, **options: Any) -> Node:
        result = FUNCTIONS[name](op("where", op("isnan", x), neutral, x), *args, **options)
        return op("where", FUNCTIONS["all"](op("isnan", x), *args, **options), math.nan, result)

    return function


@offer("isclose")
def _isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Node:
    limit = op("add", atol, op("multiply", rtol, op("absolute", b)))
    is_near = op(
        "logical_and", op("less_equal", op("absolute", op("subtract", a, b)), limit), op("isfinite", b)
    )
    return op("logical_or", is_near, op("equal", a, b))


def _extremum(name: str) -> Callable[..., Node]:
    def function(x: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
        node = as_node(x)
        if node.dtype == bool:
            result = function(astype(node, "int32"), axis, keepdims=keepdims)
            return result if name.startswith("arg") else astype(result, bool)
        if name.startswith("arg") and axis is None:
            result = _flat_index(name, node)
            return restore(result, range(node.ndim)) if keepdims else result
        return reduce(name, node, axis, keepdims)

    return function


def _count(x: Node, axis: Any) -> int:
    return math.prod(x.shape[own] for own in axes_of(axis, x.ndim))


@offer("mean")
def mean(x: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Node:
    node = as_node(x) if dtype is None else astype(as_node(x), dtype)
    wide = (
        astype(node, "float32")
        if node.dtype == np.float16
        else node
        if node.dtype == bool
        else as_float(node)
    )
    result = op("divide", reduce("sum", wide, axis, keepdims), float(_count(node, axis)))
    return astype(result, node.dtype) if dtype is not None or node.dtype.kind == "f" else result


@offer("var")
def _var(x: Any, axis: Any = None, *, ddof: float = 0, correction: float = 0, keepdims: bool = False) -> Node:
    steps = op("subtract", x, mean(x, axis, keepdims=True))
    squares = op("square", op("absolute", steps) if steps.dtype.kind == "c" else steps)
    return op(
        "divide",
        reduce("sum", squares, axis, keepdims),
        float(max(_count(squares, axis) - ddof - correction, 0)),
    )


@offer("average")
def _average(x: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Node:
    if weights is None:
        return mean(x, axis, keepdims=keepdims)
    x, w = as_node(x), as_node(weights)
    if w.shape != x.shape:
        w = restore(w, [other for other in range(x.ndim) if other != axis_of(axis, x.ndim)])
    return op("divide", reduce("sum", op("multiply", x, w), axis, keepdims), reduce("sum", w, axis, keepdims))


@offer("count_nonzero")
def _count_nonzero(x: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
    return reduce("sum", astype(as_node(x), bool), axis, keepdims)


@offer("linalg.norm")
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Node:
    if len(axes_of(axis, as_node(x).ndim)) > 1 and ord not in (None, "fro"):
        raise refusal(f"the matrix norm {ord} cannot be traced", "give one axis for a vector norm")
    return vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if ord in (None, "fro") else ord)


@offer("linalg.vector_norm")
def vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: float = 2) -> Node:
    x = as_float(x)
    size = x if ord == 2 and x.dtype.kind == "f" else op("absolute", x)
    if ord in (math.inf, -math.inf):
        return reduce("max" if ord > 0 else "min", size, axis, keepdims)
    if ord in (0, 1):
        return reduce("sum", size if ord else astype(astype(size, bool), size.dtype), axis, keepdims)
    total = reduce("sum", op("power", size, ord), axis, keepdims)
    return op("sqrt", total) if ord == 2 else op("power", total, 1 / ord)


@offer("logsumexp")
def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> Node:
    if b is None:
        return reduce("logsumexp", as_float(a), axis, keepdims)
    logits = _build.broadcast(as_float(a), np.broadcast_shapes(as_node(a).shape, as_node(b).shape))
    logits = op("where", op("equal", b, 0), -math.inf, logits)
    weighted = op("multiply", _reduce.softmax(logits, axes_of(axis, logits.ndim)), b)
    return op(
        "add", reduce("logsumexp", logits, axis, keepdims), op("log", reduce("sum", weighted, axis, keepdims))
    )


def _ufunc_reduction(name: str) -> Callable[..., Node]:
    return lambda x, axis=0, **options: FUNCTIONS[name](x, axis, **options)


FUNCTIONS.update(
    {name: _extremum(name.replace("am", "m")) for name in ("min", "max", "amin", "amax", "argmin", "argmax")}
)
FUNCTIONS.update(
    {
        f"{ufunc}.reduce": _ufunc_reduction(name)
        for ufunc, name in [
            ("add", "sum"),
            ("multiply", "prod"),
            ("minimum", "min"),
            ("maximum", "max"),
            ("logaddexp", "logsumexp"),
        ]
    },
    sum=_total("sum", 0),
    prod=_total("prod", 1),
    nansum=lambda x, *args, **options: FUNCTIONS["sum"](op("where", op("isnan", x), 0, x), *args, **options),
    nanmin=_ignoring_nan("min", math.inf),
    nanmax=_ignoring_nan("max", -math.inf),
    std=lambda *args, **options: op("sqrt", _var(*args, **options)),
    any=lambda *args, **options: op("greater", _count_nonzero(*args, **options), 0),
    all=lambda x, *args, **options: op("equal", _count_nonzero(op("logical_not", x), *args, **options), 0),
    softmax=lambda x, axis=None: _reduce.softmax(as_float(x), axes_of(axis, as_node(x).ndim)),
    log_softmax=lambda x, axis=None: op("subtract", x, logsumexp(x, axis, keepdims=True)),
)


@offer("cumsum")
def _cumsum(x: Any, axis: Any = None) -> Node:
    x = _build.reshape(as_node(x), (x.size,)) if axis is None else as_node(x)
    x = astype(x, np.ones(0, x.dtype).cumsum().dtype)
    return _build.stored("cumsum", (x,), axis_of(axis or 0, x.ndim), x.shape)


def _sorting(gives_indices: bool) -> Callable[..., Node]:
    """Always stable. A sort is also a partition."""

    def function(
        x: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None, descending: bool = False
    ) -> Node:
        x = _build.reshape(as_node(x), (x.size,)) if axis is None else as_node(x)
        result = _indexing.sort(
            op("negative", x) if descending else x, axis_of(axis or 0, x.ndim), gives_indices
        )
        return op("negative", result) if descending and not gives_indices else result

    return function


FUNCTIONS.update(
    sort=_sorting(False),
    argsort=_sorting(True),
    partition=lambda x, kth, axis=-1: _sorting(False)(x, axis),
    argpartition=lambda x, kth, axis=-1: _sorting(True)(x, axis),
)

# Products


@offer("dot")
def _dot(a: Any, b: Any) -> Node:
    a, b = as_node(a), as_node(b)
    return _products.tensordot(a, b, [-1], [-min(2, b.ndim)]) if a.ndim and b.ndim else op("multiply", a, b)


@offer("tensordot", "linalg.tensordot")
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Node:
    a, b = as_node(a), as_node(b)
    first, second = (list(range(-axes, 0)), list(range(axes))) if isinstance(axes, int) else axes
    return _products.tensordot(a, b, axes_of(first, a.ndim), axes_of(second, b.ndim))


@offer("einsum")
def _einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Node:
    if not isinstance(subscripts, str):
        raise refusal("einsum with lists of axes cannot be traced", "give the subscripts as a string")
    return _products.einsum(subscripts, [as_node(operand) for operand in operands])


def _outer(name: str, a: Any, b: Any) -> Node:
    a, b = as_node(a), as_node(b)
    return op(name, restore(a, range(a.ndim, a.ndim + b.ndim)), b)


def _flat(x: Any) -> Node:
    return _build.reshape(as_node(x), (as_node(x).size,))


@offer("cdist")
def _cdist(xa: Any, xb: Any, metric: Any = "euclidean", *, p: float = 2) -> Node:
    orders = {"euclidean": 2, "sqeuclidean": 2, "cityblock": 1, "chebyshev": math.inf, "minkowski": p}
    x, y = (astype(as_node(own), _build.FLOAT64) for own in (xa, xb))
    if metric == "cosine":
        x, y = (op("divide", own, vector_norm(own, axis=1, keepdims=True)) for own in (x, y))
        return op("subtract", 1, _products.tensordot(x, y, [1], [1]))
    if not isinstance(metric, str) or metric not in orders:
        raise refusal(f"the metric {metric!r} cannot be traced", "write it out, with broadcasting")
    steps = op("subtract", restore(x, [1]), y)
    return (
        reduce("sum", op("power", steps, 2), 2)
        if metric == "sqeuclidean"
        else vector_norm(steps, axis=2, ord=orders[metric])
    )


def _linear_algebra(name: str, *args: Any) -> Node:
    nodes: Sequence[Node] = [as_float(arg) for arg in args]
    nodes = [astype(node, _build.common_dtype(nodes)) for node in nodes]
    first, last = nodes[0].shape, nodes[-1].shape
    if len(first) < 2 or first[-1] != first[-2] or last[-min(2, len(last)) :][:1] != first[-1:]:
        raise refusal(
            f"{name} got the shapes {first} and {last}", "it needs square matrices", kind=ValueError
        )
    own = min(2, len(last))
    shape = (*np.broadcast_shapes(first[:-2], last[:-own]), *(() if name == "linalg.det" else last[-own:]))
    return _build.stored(name, nodes, None, shape)


FUNCTIONS.update({f"{name}.outer": functools.partial(_outer, name) for name in FORMULAS})
FUNCTIONS.update(
    {
        f"linalg.{n}": functools.partial(_linear_algebra, f"linalg.{n}")
        for n in ("solve", "inv", "cholesky", "det")
    }
)
FUNCTIONS.update(
    matmul=lambda a, b: _products.matmul(as_node(a), as_node(b)),
    inner=lambda a, b: _products.tensordot(as_node(a), as_node(b), [-1], [-1]),
    outer=lambda a, b: _outer("multiply", _flat(a), _flat(b)),
    vdot=lambda a, b: _dot(_flat(_real_only(a)), _flat(b)),
    vecdot=lambda a, b, axis=-1: reduce("sum", op("multiply", _real_only(a), b), axis),
)
FUNCTIONS.update({f"linalg.{name}": FUNCTIONS[name] for name in ("matmul", "outer", "vecdot")})
