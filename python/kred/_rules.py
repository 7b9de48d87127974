"""Derivative rules that users write on lazy tensors."""

import functools
from collections.abc import Callable
from typing import Any

from . import _checks
from ._lazy import LazyTensor
from ._lazy._term import Operand

Rule = Callable[[LazyTensor, tuple[LazyTensor, ...], tuple[LazyTensor, ...]], LazyTensor]


def stop_gradient(x: LazyTensor) -> LazyTensor:
    """`x`, which every derivative takes for a constant."""
    _require_lazy(x, "the argument of stop_gradient must be")
    return _like(x, "StopGradient({})")


def custom_derivative(function: Callable[..., LazyTensor], jvp: Rule) -> Callable[..., LazyTensor]:
    """`function` of lazy tensors, differentiated by `jvp` in both modes and to any order.

    `jvp(value, arguments, tangents)` returns the tangent of `value`, which is `function(*arguments)`,
    and is linear in `tangents`. What `function` reads other than its arguments counts as constant.
    """
    _require_callable(function, "function")
    _require_callable(jvp, "jvp")

    @functools.wraps(function)
    def with_rule(*operands: Operand) -> LazyTensor:
        arguments = tuple(
            [LazyTensor._wrap(value, f"argument {place}") for place, value in enumerate(operands)]
        )
        value = function(*arguments)
        _require_lazy(value, "a function with a custom derivative must return")
        if any(value is argument for argument in arguments):
            # The rule must be able to tell the value from the argument.
            value = stop_gradient(value)
        tangents = tuple([_like(argument, "Tangent({})") for argument in arguments])
        tangent = jvp(value, arguments, tangents)
        _require_like(tangent, value, "the jvp of custom_derivative")
        return _like(value, "WithDerivative({}, {})", tangent)

    return with_rule


def transform_cotangent(x: LazyTensor, function: Callable[[LazyTensor], LazyTensor]) -> LazyTensor:
    """`x`, whose cotangent `g` becomes `function(g)` for each pair. Forward mode is not affected."""
    _require_lazy(x, "the first argument of transform_cotangent must be")
    _require_callable(function, "function")
    cotangent = function(_like(x, "Cotangent({})"))
    _require_like(cotangent, x, "the function of transform_cotangent")
    return _like(x, "WithCotangent({}, {})", cotangent)


def _like(x: LazyTensor, template: str, *others: LazyTensor) -> LazyTensor:
    return x._join(template, x._width, x, *others, is_complex=x._is_complex)


def _require_lazy(value: Any, demand: str) -> None:
    if not isinstance(value, LazyTensor):
        raise TypeError(f"{demand} a lazy tensor, not {_checks.type_name(value)}")


def _require_callable(value: Any, name: str) -> None:
    if not callable(value):
        raise TypeError(f"{name} must be callable, not {_checks.type_name(value)}")


def _require_like(derivative: Any, value: LazyTensor, rule: str) -> None:
    _require_lazy(derivative, f"{rule} must return")
    if derivative._is_complex != value._is_complex:
        raise TypeError(f"{rule} must return a {'complex' if value._is_complex else 'real'} tensor")
    if derivative._width != value._width and (derivative._width != 1 or value._is_complex):
        raise ValueError(
            f"{rule} returned a tensor of width {derivative._width}, for a value of width {value._width}"
        )
