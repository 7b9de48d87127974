"""Turns a function that builds a linear formula into an operator with an adjoint."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, overload

import numpy as np

from .. import _checks, _frameworks, _portable
from .._grid import _evaluate
from .._grid._evaluate import Call, Formula, Shape, Unknown
from .._grid._terms import GridTerm
from .._lazy import _operands


class Linear:
    """A linear operator. `kred.ops.linear` makes one."""

    def __init__(self, function: Callable[..., Any], input_shape: Callable[..., Shape] | None = None) -> None:
        self._signature = inspect.signature(function)
        parameters = list(self._signature.parameters)
        if not parameters:
            raise TypeError("a linear operator must take its input as a first argument")
        self._function = function
        self._input_shape = input_shape
        self._input = parameters[0]
        functools.update_wrapper(self, function)

    def __call__(self, *arguments: Any, out: Any = None, device: Any = None, **named: Any) -> Any:
        """The operator's result. `out` is an array to fill and return; `device` is as for a `Kernel`."""
        if not arguments and self._input not in named:
            raise TypeError(f"argument '{self._input}' is missing")
        x, *rest = arguments or (named.pop(self._input),)

        def apply(real: Any, target: Any) -> Any:
            return _evaluate.run(self._prepare(False, real, rest, named), target, device)

        return by_parts(apply, x, self._input, out)

    def adjoint(self, y: Any, *arguments: Any, out: Any = None, device: Any = None, **named: Any) -> Any:
        """The transposed operator applied to `y`. The other arguments are the operator's own."""
        if not _frameworks.is_traced():
            self._signature.bind(y, *arguments, **named)

        def apply(real: Any, target: Any) -> Any:
            return _evaluate.run(self._prepare(True, real, arguments, named), target, device)

        return by_parts(apply, y, "y", out)

    def __repr__(self) -> str:
        return f"<kred.ops.Linear {self._function.__name__}>"

    def __reduce__(self) -> str:
        return self._function.__qualname__

    def _prepare(self, is_adjoint: bool, x: Any, arguments: Any, named: dict[str, Any]) -> Call:
        shape = _portable.lengths(x)
        if not is_adjoint:
            given = Unknown(shape, x) if any(length is None for length in x.shape) else x
            return _evaluate.prepare(self._build(given, arguments, named))
        if self._input_shape is not None:
            shape = tuple(
                [
                    int(n) if isinstance(n, np.integer) else n
                    for n in self._input_shape(shape, *arguments, **named)
                ]
            )
        return _evaluate.prepare_adjoint(self._build(Unknown(shape), arguments, named), x, shape)

    def _build(self, x: Any, arguments: Any, named: dict[str, Any]) -> Formula:
        term = self._function(x, *arguments, **named)
        if not isinstance(term, GridTerm):
            raise TypeError(
                f"a linear operator must return a term over a grid, not {_checks.type_name(term)}"
            )
        return term._formula()


class Pure(Linear):
    """One whose formula follows from its arguments alone. It keeps its latest calls on NumPy's arrays."""

    def __init__(self, function: Callable[..., Any], input_shape: Callable[..., Shape]) -> None:
        super().__init__(function, input_shape)
        # Each has the shape of its input in the place of the input.
        self._calls: dict[str, Call] = {}

    def _prepare(self, is_adjoint: bool, x: Any, arguments: Any, named: dict[str, Any]) -> Call:
        if (
            _frameworks.is_traced()
            or type(x) is not np.ndarray
            or not _is_plain((*arguments, *named.values()))
        ):
            return super()._prepare(is_adjoint, x, arguments, named)
        key = repr((is_adjoint, x.shape, arguments, named))
        call = self._calls.get(key)
        if call is None:
            call = super()._prepare(is_adjoint, x, arguments, named)
            kept = [a.shape if type(a) is np.ndarray and a.shape[-1] else a for a in call.arguments]
            if len(self._calls) >= _frameworks.CACHED_KERNELS:
                self._calls.clear()
            self._calls[key] = call._replace(arguments=kept)
            return call
        return call._replace(arguments=[x.reshape(a) if type(a) is tuple else a for a in call.arguments])


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (int, float, str)


def pure(input_shape: Callable[..., Shape]) -> Callable[[Callable[..., Any]], Linear]:
    """`linear`, for an operator that reads no array but its input."""
    return functools.partial(Pure, input_shape=input_shape)


@overload
def linear(function: Callable[..., Any], *, input_shape: Callable[..., Shape] | None = None) -> Linear: ...
@overload
def linear(*, input_shape: Callable[..., Shape] | None = None) -> Callable[[Callable[..., Any]], Linear]: ...
def linear(function: Any = None, *, input_shape: Callable[..., Shape] | None = None) -> Any:
    """Decorates a function that returns a term which is linear in its first argument.

    It may read that argument only by `kred.gather`, `.shape` and `.ndim`. If the result has another shape,
    `input_shape` takes that shape and the further arguments, and returns the input's.
    """
    return (
        functools.partial(Linear, input_shape=input_shape)
        if function is None
        else Linear(function, input_shape)
    )


def by_parts(apply: Callable[[Any, Any], Any], value: Any, name: str, out: Any) -> Any:
    """`apply(array, out)`, or for a complex array the same for each of its parts."""
    array, is_complex = _operands.array(value, name)
    if not is_complex:
        return apply(array, out)
    parts = [apply(part, None) for part in _portable.parts(array)]
    return _evaluate.deliver(_portable.from_pairs(_portable.interleave(parts)), out)


def lengths(array: Any) -> Shape:
    """The shape. A length that a graph does not know yet is one of its scalars."""
    return array.shape if type(array) is Unknown else _portable.lengths(array)


def describe(shape: Shape) -> str:
    return str(tuple([length if type(length) is int else None for length in shape]))


def differs(length: Any, wanted: Any) -> bool:
    """Whether two lengths are known to differ."""
    return type(length) is int and type(wanted) is int and length != wanted


def mismatches(length: Any, wanted: Any, message: str) -> bool:
    """`differs`. Lengths that a graph does not know yet are compared when it runs."""
    is_known = isinstance(length, int) and isinstance(wanted, int)
    if not is_known and not isinstance(wanted, str) and "tensorflow" in sys.modules:
        tf = sys.modules["tensorflow"]
        if tf.is_tensor(length) or tf.is_tensor(wanted):
            tf.debugging.assert_equal(length, wanted, message)
    return differs(length, wanted)
