"""`jit`, `grad`, `value_and_grad`, `vjp` and `jvp`. Inside another trace, each only adds to its graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _checks
from . import _arrays, _build
from ._derivatives import Linearised
from ._fuse import fuse
from ._node import Node, Trace, current, make, refusal
from ._scope import substitute
from ._tracer import Tracer, as_node
from ._tracing import nodes_in, parameters_of, run, transformed
from ._trees import leaves, map_leaves, refill

Wrt = int | str | Sequence[int | str]


def _require_function(function: Any) -> None:
    if not callable(function):
        raise TypeError(f"function must be callable, not {_checks.type_name(function)}")


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, written in NumPy or the array API, for the arrays of any library.

    Its pairwise arrays become kernels, and are never stored. The rest runs in the arguments' own library.
    """
    _require_function(function)
    return transformed(lambda *args, **kwargs: substitute(function)(*args, **kwargs), function)


def _linearise(function: Callable[..., Any], primals: Sequence[Any]) -> tuple[Any, Any, Linearised]:
    """The arguments as marks, the function's result, and what lies between them."""

    def mark(leaf: Any, path: str) -> Tracer:
        if not isinstance(leaf, (Tracer, int, float, np.number)) or as_node(leaf).dtype.kind == "c":
            what = "complex" if isinstance(leaf, (Tracer, complex)) else f"a {_checks.type_name(leaf)}"
            raise refusal(
                f"a derivative is asked for in an argument that is {what}", "it must hold real numbers"
            )
        node = as_node(leaf)
        (value,) = fuse([node if node.dtype.kind == "f" else _build.astype(node, "float64")])
        # Each mark is new, so that a derivative inside another never takes the outer variable for its own.
        return Tracer(
            make("mark", (value,), object(), node.shape, value.dtype, is_constant=False, is_weak=node.is_weak)
        )

    marked = map_leaves(mark, list(primals))
    inputs = nodes_in(marked)
    result = function(*marked)
    for leaf in leaves(result):
        if not isinstance(leaf, (Tracer, int, float, np.generic)) and not _arrays.is_array(leaf):
            raise refusal(f"the function returns a {_checks.type_name(leaf)}", "it must return arrays")
    return marked, result, Linearised(inputs, fuse([as_node(leaf) for leaf in leaves(result)]))


def _matching(given: Any, models: Sequence[Node], name: str) -> list[Node]:
    nodes = [as_node(leaf) for leaf in leaves(given)]
    if [node.shape for node in nodes] != [model.shape for model in models]:
        shapes = [", ".join(str(node.shape) for node in own) for own in (nodes, models)]
        raise ValueError(f"{name} have the shapes {shapes[0]}, but must have {shapes[1]}")
    return fuse([_build.astype(node, model.dtype) for node, model in zip(nodes, models, strict=True)])


def _gradient(function: Callable[..., Any], wrt: Wrt, gives_value: bool) -> Callable[..., Any]:
    _require_function(function)
    asked = list(wrt) if isinstance(wrt, (list, tuple)) else [wrt]
    if not asked or not all(isinstance(item, (int, str)) and not isinstance(item, bool) for item in asked):
        raise TypeError(f"wrt must be a position, a name, or a tuple of them, not {wrt!r}")

    def positions(count: int, kwargs: dict[str, Any]) -> list[int | str]:
        names = parameters_of(function)
        places: dict[Any, int | str] = {name: name for name in kwargs}
        places |= {number: name for number, name in enumerate(names) if name in kwargs}
        places |= {name: number for number, name in enumerate(names[:count])}
        places |= {number: number % count for number in range(-count, count)}
        for item in asked:
            if item not in places:
                raise ValueError(f"wrt names the argument {item!r}, which the call does not have")
        if len({places[item] for item in asked}) < len(asked):
            raise ValueError(f"wrt is {wrt!r}, which names an argument twice")
        return [places[item] for item in asked]

    def body(*args: Any, **kwargs: Any) -> Any:
        chosen = positions(len(args), kwargs)
        given: dict[Any, Any] = {**dict(enumerate(args)), **kwargs}

        def of_chosen(*values: Any) -> Any:
            own = given | dict(zip(chosen, values, strict=True))
            return substitute(function)(*[own[k] for k in range(len(args))], **{k: own[k] for k in kwargs})

        marked, result, graph = _linearise(of_chosen, [given[place] for place in chosen])
        is_nested = isinstance(result, (list, tuple, dict))
        if is_nested or graph.outputs[0].shape:
            what = f"a {_checks.type_name(result)}" if is_nested else f"an array of shape {result.shape}"
            raise ValueError(
                f"grad needs a function that returns a scalar, not {what}; sum it, or use kred.vjp"
            )
        gradients = refill(marked, map(Tracer, graph.pull_back([_build.literal(1.0)])))
        gradient = tuple(gradients) if isinstance(wrt, (list, tuple)) else gradients[0]
        return (Tracer(graph.outputs[0]), gradient) if gives_value else gradient

    return transformed(body, function, "value_and_grad_" if gives_value else "grad_", positions)


def grad(function: Callable[..., Any], wrt: Wrt = 0) -> Callable[..., Any]:
    """The gradient of a `function` that returns a scalar, traced as by `kred.jit`.

    `wrt` is an argument's position or name, or a tuple of them, which gives a tuple. The result has
    `.source(*args)`, which gives the gradient as the text of a NumPy function.
    """
    return _gradient(function, wrt, gives_value=False)


def value_and_grad(function: Callable[..., Any], wrt: Wrt = 0) -> Callable[..., Any]:
    """As `grad`, but it gives the function's value and then the gradient, from one forward pass."""
    return _gradient(function, wrt, gives_value=True)


def jvp(function: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`function(*primals)`, and its derivative as they move along `tangents`."""
    _require_function(function)
    if not isinstance(primals, (list, tuple)) or not isinstance(tangents, (list, tuple)):
        raise TypeError("primals and tangents must be tuples, with an entry for each argument")

    def body(primals: Any, tangents: Any) -> Any:
        _, result, graph = _linearise(substitute(function), primals)
        found = graph.push_forward(_matching(tangents, graph.inputs, "tangents"))
        return refill(result, map(Tracer, graph.outputs)), refill(result, map(Tracer, found))

    return run(body, (primals, tangents), {})  # type: ignore[no-any-return]


def vjp(function: Callable[..., Any], *primals: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`function(*primals)`, and the function that takes a cotangent of it to a tuple of gradients."""
    _require_function(function)
    trace = current.get() or Trace()
    kept: dict[Node, Any] = {}

    def body(*primals: Any) -> Any:
        marked, result, graph = _linearise(substitute(function), primals)

        def backward(cotangents: Any, *_: Any) -> Any:
            found = graph.pull_back(_matching(cotangents, graph.outputs, "the cotangents"))
            return tuple(refill(marked, map(Tracer, found)))

        def pull_back(cotangents: Any) -> Any:
            # Each call has a copy of what the forward pass left, and so leaves nothing itself.
            own = Trace()
            own.nodes = dict(trace.nodes)
            return run(backward, (cotangents, primals), {}, own, dict(kept))

        return refill(result, map(Tracer, graph.outputs)), pull_back

    return run(body, primals, {}, trace, kept)  # type: ignore[no-any-return]
