"""The values of a formula over a grid: a number or an integer for each point. Nothing is computed yet."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NoReturn, Self, TypeVar

import numpy as np

from .. import _checks, _frameworks, _shapes
from .._graph import Node
from .._lazy import _operands
from . import _evaluate
from ._evaluate import Formula, Shape

T = TypeVar("T", bound="GridTerm")

# Literals pass through a float64, and run-time integers through a float32.
_MOST_LITERAL, _MOST_OPERAND = 2**53, 2**24


def join(kind: type[T], template: str, *terms: GridTerm, features: int | None = None) -> T:
    """The term whose formula is `template`, filled with those of `terms`."""
    result = kind((template, tuple([term._node for term in terms]), None))
    for term in terms:
        if result._grid is None:
            result._grid = term._grid
        elif term._grid is not None and not same_lengths(result._grid, term._grid):
            raise ValueError(f"terms over the grids {result._grid} and {term._grid} cannot be combined")
        if result._planes and term._planes not in (0, result._planes):
            raise ValueError(f"stacks of {result._planes} and of {term._planes} terms cannot be combined")
        result._planes = result._planes or term._planes
        if term._features and features is None:
            result._features = _shapes.broadcast_widths(result._features or 1, term._features, "an operation")
    if features is not None:
        result._features = features
    return result


def same_lengths(left: Shape, right: Shape) -> bool:
    """A graph's scalars are the same only if they are one object."""
    return len(left) == len(right) and all(
        a is b or (type(a) is int and type(b) is int and a == b) for a, b in zip(left, right, strict=True)
    )


def is_integer(value: Any) -> bool:
    return isinstance(value, (GridIndex, int, np.integer))


def as_index(value: Any, name: str) -> GridIndex:
    if isinstance(value, GridIndex):
        return value
    if isinstance(value, GridValue):
        raise TypeError(f"{name} is a float term, but must be an index; use its floor_index()")
    number = _checks.integer(value, name, -_MOST_LITERAL, _MOST_LITERAL)
    return GridIndex((f"GridInteger({number})", (), None))


def as_value(value: Any, name: str) -> GridValue:
    """An int is part of the formula. A float, or an array with no axes, is an operand."""
    if isinstance(value, GridValue):
        return value
    if isinstance(value, GridIndex):
        return join(GridValue, "GridFloat({})", value)
    if isinstance(value, (int, np.integer)) and abs(int(value)) <= _MOST_LITERAL:
        return GridValue((str(int(value)), (), None))
    if isinstance(value, (int, float)):
        return GridValue(_evaluate.leaf(float(value), "number"))
    array, is_complex = _operands.array(value, name)
    if is_complex:
        raise TypeError(f"{name} is complex, but a formula over a grid is real")
    if len(array.shape):
        raise ValueError(f"{name} is an array of shape {tuple(array.shape)}; read it with kred.gather")
    return GridValue(_evaluate.leaf(array, "number"))


def _binary(floats: str, integers: str = "", gives_index: bool = True) -> tuple[Callable[..., Any], ...]:
    """An operator and its reflection. The templates are for floats, and for two indices."""

    def apply(left: Any, right: Any) -> GridTerm:
        if floats.startswith(("GridBoth", "GridEither")) and (is_integer(left) and is_integer(right)):
            raise TypeError(
                "& and | join conditions, not the bits of indices; use % and //, or compare first"
            )
        if integers and is_integer(left) and is_integer(right):
            operands = as_index(left, "an operand"), as_index(right, "an operand")
            return join(GridIndex if gives_index else GridValue, integers, *operands)
        return join(GridValue, floats, as_value(left, "an operand"), as_value(right, "an operand"))

    return apply, lambda right, left: apply(left, right)


def _unary(function: str) -> Callable[[GridTerm], GridValue]:
    return lambda self: join(GridValue, f"{function}({{}})", as_value(self, function))


class GridTerm:
    __slots__ = ("_features", "_grid", "_node", "_planes")
    # So that an array on the left leaves the operator to this class.
    __array_ufunc__ = None
    __array_priority__ = 1000

    def __init__(self, node: Node, grid: Shape | None = None) -> None:
        self._node = node
        self._grid = grid
        self._planes = 0
        self._features = 0

    __add__, __radd__ = _binary("{} + {}", "GridAdd({}, {})")
    __sub__, __rsub__ = _binary("{} - {}", "GridSubtract({}, {})")
    __mul__, __rmul__ = _binary("{} * {}", "GridMultiply({}, {})")
    __truediv__, __rtruediv__ = _binary("{} / {}")
    __pow__, __rpow__ = _binary("{} ** {}")
    __lt__, __gt__ = _binary("{} < {}", "GridLess({}, {})", False)
    __le__, __ge__ = _binary("{} <= {}", "GridAtMost({}, {})", False)
    __eq__ = _binary("{} == {}", "GridEqual({}, {})", False)[0]
    __ne__ = _binary("{} != {}", "GridUnequal({}, {})", False)[0]
    __and__, __rand__ = _binary("GridBoth({}, {})")
    __or__, __ror__ = _binary("GridEither({}, {})")
    minimum = _binary("Minimum({}, {})", "GridMinimum({}, {})")[0]
    maximum = _binary("Maximum({}, {})", "GridMaximum({}, {})")[0]
    atan2 = _binary("Atan2({}, {})")[0]

    abs = __abs__ = _unary("Abs")
    acos, asin, atan, cos, sin, tanh = map(_unary, ("Acos", "Asin", "Atan", "Cos", "Sin", "Tanh"))
    exp, expm1, log, log1p, erf = map(_unary, ("Exp", "Expm1", "Log", "Log1p", "Erf"))
    sqrt, rsqrt, square, sign, floor = map(_unary, ("Sqrt", "Rsqrt", "Square", "Sign", "Floor"))
    relu, sigmoid, softplus = map(_unary, ("ReLU", "Sigmoid", "Softplus"))

    def __invert__(self) -> GridValue:
        return join(GridValue, "{} == 0", as_value(self, "~"))

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        import kred.torch as adapter

        return adapter.apply_operator(GridTerm, function, args, kwargs)

    def __pos__(self) -> Self:
        return self

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a term has a value at each point of its grid, so it is no bool; use kred.where, & and |"
        )

    def __repr__(self) -> str:
        return f"<kred.{type(self).__name__} over the grid {self._grid}>"

    def clamp(self, low: Any, high: Any) -> Any:
        """The term limited to [low, high]."""
        return self.maximum(low).minimum(high)

    def compute(self, *, out: Any = None, device: Any = None) -> Any:
        """The array of shape (batch..., grid...), in the operands' framework.

        `out` is an array to fill and return. `device` is as for a `Kernel`.
        """
        return _evaluate.compute(self._formula(), out, device)

    def explain(self) -> str:
        """How the formula will run, in words."""
        return _evaluate.bind(self._formula())[0].explain()

    def ir(self, stage: str = "kred", **options: Any) -> str:
        """The formula as text, as `Kernel.ir` gives it."""
        return _evaluate.bind(self._formula())[0].ir(stage, **options)

    def _formula(self) -> Formula:
        if self._grid is None:
            raise ValueError("the term uses no result of kred.index, so it has no grid")
        return Formula(as_value(self, "the term")._node, self._grid, self._planes, self._features)


class GridValue(GridTerm):
    """A float at each point, or a few of them: its features."""

    __slots__ = ()

    def __neg__(self) -> GridValue:
        return join(GridValue, "-{}", self)

    def __getitem__(self, feature: int) -> GridValue:
        if not self._features:
            raise TypeError("the term has no features; gather it with features=True")
        if not -self._features <= operator.index(feature) < self._features:
            raise IndexError(f"feature {feature} is past the term's {self._features}")
        return join(GridValue, f"Elem({{}}, {feature % self._features})", self, features=0)

    def sum(self) -> GridValue:
        """The sum of the features."""
        return join(GridValue, "Sum({})", self, features=0)

    def floor_index(self) -> GridIndex:
        """The floor, as an index. It is limited to ±2**30, and is -2**30 for NaN."""
        if self._features:
            raise ValueError("an index has no features; take one first, as in term[0]")
        return join(GridIndex, "GridFloor({})", self)


class GridIndex(GridTerm):
    """An integer of 64 bits at each point."""

    __slots__ = ("_axis",)

    def __init__(self, node: Node, grid: Shape | None = None, axis: int | None = None) -> None:
        super().__init__(node, grid)
        self._axis = axis

    def __neg__(self) -> GridIndex:
        return join(GridIndex, "GridSubtract(GridInteger(0), {})", self)

    def __mod__(self, divisor: int) -> GridIndex:
        return join(GridIndex, "GridWrap({}, {})", self, self._divisor(divisor))

    def __floordiv__(self, divisor: int) -> GridIndex:
        return join(GridIndex, "GridDivide({}, {})", self - self % divisor, self._divisor(divisor))

    @property
    def size(self) -> GridIndex:
        """The length of the axis, for a result of `kred.index`."""
        if self._axis is None:
            raise ValueError("only a result of kred.index has a size")
        return GridIndex((f"GridSize(grid, {self._axis} + lead)", (), None), self._grid)

    def shift(self, offset: int) -> GridIndex:
        """The index plus `offset`. Unlike with `+`, another offset compiles nothing."""
        offset = _checks.integer(offset, "offset", -_MOST_LITERAL, _MOST_LITERAL)
        step = as_value(float(offset), "offset").floor_index() if abs(offset) <= _MOST_OPERAND else offset
        return join(GridIndex, "GridAdd({}, {})", self, as_index(step, "offset"))

    @staticmethod
    def _divisor(divisor: int) -> GridIndex:
        return as_index(_checks.integer(divisor, "the divisor", 1, _MOST_LITERAL), "the divisor")


_frameworks.hide_from_autograph(GridValue, GridIndex)
