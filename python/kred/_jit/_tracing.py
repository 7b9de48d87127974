"""Runs a function on tracers, and then computes or prints what it returned."""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _frameworks
from . import _arrays, _kernels, _numpy_shapes, _source  # noqa: F401
from ._evaluate import evaluate
from ._fuse import fuse
from ._node import Node, Trace, current
from ._plans import fuse_by_plan
from ._tracer import Tracer
from ._trees import leaves, map_leaves, refill

# For a call's number of positional arguments and its named ones, the places of those to differentiate in.
Varied = Callable[[int, dict[str, Any]], Sequence[int | str]]


def _is_tracer(value: Any) -> bool:
    return type(value) is Tracer


def _traced(tree: Any, path: str = "an argument") -> Any:
    def wrap(leaf: Any, own: str) -> Any:
        return Tracer(_arrays.read(leaf, own)) if not _is_tracer(leaf) and _arrays.is_array(leaf) else leaf

    return map_leaves(wrap, tree, path)


def _arguments(args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    positional = [_traced(value, f"argument {number}") for number, value in enumerate(args)]
    return positional, {name: _traced(value, f"argument '{name}'") for name, value in kwargs.items()}


def nodes_in(tree: Any) -> list[Node]:
    return [leaf._node for leaf in leaves(tree) if _is_tracer(leaf)]


def run(
    body: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    trace: Trace | None = None,
    kept: dict[Node, Any] | None = None,
) -> Any:
    """Calls `body` on tracers, and computes those that it returns."""
    if _frameworks.is_traced():
        return sys.modules["torch"].compiler.disable(run)(body, args, kwargs, trace, kept)
    if current.get() is not None:
        args, kwargs = _arguments(args, kwargs)
        return body(*args, **kwargs)
    _kernels.register()
    with (trace or Trace()).entered():
        args, kwargs = _arguments(args, kwargs)
        arguments = nodes_in([args, kwargs])
        result = body(*args, **kwargs)
        roots = (fuse_by_plan if trace is None else fuse)(nodes_in(result))
    return refill(result, evaluate(roots, arguments, kept), _is_tracer)


def transformed(
    body: Callable[..., Any], function: Callable[..., Any], prefix: str = "", varied: Varied | None = None
) -> Callable[..., Any]:
    """What users call in the place of `function`."""
    name = prefix + _source.identifier(str(getattr(function, "__name__", "")), "function")

    def call(*args: Any, **kwargs: Any) -> Any:
        return run(body, args, kwargs)

    def source(*args: Any, **kwargs: Any) -> str:
        """The text of a NumPy function that gives the same, for arguments of these shapes and dtypes."""
        given = dict(enumerate(args)) | kwargs
        own = dict(enumerate(parameters_of(function)))
        names = {
            place: _source.identifier(
                own.get(place, "") if isinstance(place, int) else place, f"argument_{number}"
            )
            for number, place in enumerate(given)
        }
        return _print(body, name, given, names, varied(len(args), kwargs) if varied else ())

    functools.update_wrapper(call, function, updated=())
    if prefix:
        call.__name__ = call.__qualname__ = name
    call.source = source  # type: ignore[attr-defined]
    _frameworks.hide_from_autograph(call)
    return call


def _print(
    body: Callable[..., Any],
    name: str,
    given: dict[Any, Any],
    parameters: dict[Any, str],
    varied: Sequence[Any],
) -> str:
    paths: dict[Node, str] = {}

    def wrap(leaf: Any, path: str, takes_numbers: bool) -> Any:
        is_number = isinstance(leaf, (int, float, np.number))
        if not (takes_numbers if is_number else _arrays.is_array(leaf)):
            return leaf
        # A node of its own, even if another argument is the same array.
        model = _arrays.read(np.asarray(leaf, float) if is_number else leaf, path)
        node = Node("array", (), None, model.shape, model.dtype)
        node.is_constant, node.is_weak, paths[node] = False, is_number, path
        return Tracer(node)

    _kernels.register()
    with Trace().entered():
        values = {
            place: map_leaves(
                functools.partial(wrap, takes_numbers=place in varied), value, parameters[place]
            )
            for place, value in given.items()
        }
        args = [values.pop(place) for place in given if isinstance(place, int)]
        result = body(*args, **values)
        roots = fuse(nodes_in(result))
    return _source.write(
        name, [*parameters.values()], paths, roots, lambda texts: refill(result, texts, _is_tracer)
    )


def parameters_of(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [own.name for own in parameters if own.kind in (own.POSITIONAL_ONLY, own.POSITIONAL_OR_KEYWORD)]
