"""Operators, and the functions that act on each feature."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any, Self, TypeVar

import numpy as np

from .. import _checks, _frameworks, _shapes
from .._graph import Node
from . import _complex
from ._operands import SCALAR
from ._term import Operand, Term, make

E = TypeVar("E", bound="Elementwise")

# Exponents that compile to products and a square root. Any other is an operand, so varying it is free.
_POWERS = {halves: f"{{}} ** {halves / 2:g}" for halves in range(-128, 129)}


# Each factory makes a family of methods, so that a new function is one line in a class.


def unary(function: str, doc: str, width: int = 0) -> Callable[[E], E]:
    template = "-{}" if function == "-" else f"{function}({{}})"

    def method(self: E) -> E:
        if self._is_complex:
            return _complex.evaluate(function, self)
        return make(type(self), (template, (self._node,), None), self._extent, width or self._width)

    method.__doc__ = doc
    return method


def is_operand(value: Any) -> bool:
    if type(value) is int or _frameworks.adapter_of((value,)) is not None:
        return True
    is_array = hasattr(value, "__array__") or hasattr(value, "__dlpack__")
    return is_array or isinstance(value, Iterable) or np.isscalar(value)


def _operator(symbol: str, reflected: bool = False) -> Callable[[E, Operand], E]:
    template = "Powf({}, {})" if symbol == "**" else f"{{}} {symbol} {{}}"
    name = f"the {'left' if reflected else 'right'} operand of '{symbol}'"
    contracts = symbol == "|"

    def method(self: E, other: Any) -> E:
        extent, width = self._extent, self._width
        node: Node
        if type(other) is float and not self._is_complex:
            node = SCALAR, (), other
        else:
            if not isinstance(other, Term):
                if not is_operand(other):
                    return NotImplemented  # type: ignore[no-any-return]
                other = self._wrap(other, name)
            if self._is_complex or other._is_complex:
                left, right = (other, self) if reflected else (self, other)
                return _complex.operate(symbol, left, right)
            node = other._node
            extent = _shapes.broadcast(extent, other._extent)
            if other._width != width:
                width = _shapes.broadcast_widths(width, other._width, symbol)
        children = (node, self._node) if reflected else (self._node, node)
        return make(type(self), (template, children, None), extent, 1 if contracts else width)

    return method


class Elementwise(Term):
    __slots__ = ()

    # Operators. `|` is the dot product; comparisons give 0 or 1.

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __or__, __ror__ = _operator("|"), _operator("|", reflected=True)
    _general_power, __rpow__ = _operator("**"), _operator("**", reflected=True)
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")
    __eq__ = _operator("==")  # type: ignore[assignment]
    __ne__ = _operator("!=")  # type: ignore[assignment]
    __neg__ = unary("-", "-x.")

    def __pos__(self) -> Self:
        return self

    def __pow__(self, exponent: Operand) -> Self:
        if type(exponent) is not int and isinstance(exponent, (np.integer, np.floating)):
            # Otherwise the dtype of the result would depend on the exponent's value.
            exponent = float(exponent)
        # Arithmetic, unlike a lookup, lets a tracer keep the other exponents symbolic.
        if isinstance(exponent, (int, float)) and -64 <= exponent <= 64:
            halves = math.floor(2 * exponent)
            if halves == 2 * exponent:
                halves = operator.index(halves)
                if not self._is_complex:
                    return make(type(self), (_POWERS[halves], (self._node,), None), self._extent, self._width)
                if halves % 2 == 0:
                    return _complex.integer_power(self, halves // 2)
        return self._general_power(exponent)

    def power(self, other: Operand) -> Self:
        """x ** other."""
        return self**other

    # Elementwise functions

    abs = __abs__ = unary("Abs", "The absolute value.")
    acos = unary("Acos", "The arc cosine.")
    asin = unary("Asin", "The arc sine.")
    atan = unary("Atan", "The arc tangent.")
    cos = unary("Cos", "The cosine.")
    erf = unary("Erf", "The error function.")
    exp = unary("Exp", "The exponential.")
    expm1 = unary("Expm1", "exp(x) - 1, accurate near 0.")
    floor = unary("Floor", "The largest integer not above x.")
    log = unary("Log", "The natural logarithm.")
    log1p = unary("Log1p", "log(1 + x), accurate near 0.")
    relu = unary("ReLU", "max(x, 0).")
    rsqrt = unary("Rsqrt", "1 / sqrt(x), but 0 at 0.")
    sigmoid = unary("Sigmoid", "1 / (1 + exp(-x)).")
    sign = unary("Sign", "-1, 0 or 1.")
    sin = unary("Sin", "The sine.")
    sinxdivx = unary("SinXDivX", "sin(x) / x, and 1 at 0.")
    softplus = unary("Softplus", "log(1 + exp(x)), without overflow.")
    sqrt = unary("Sqrt", "The square root.")
    square = unary("Square", "x * x.")
    step = unary("Step", "1 where x >= 0, else 0.")
    tanh = unary("Tanh", "The hyperbolic tangent.")
    xlogx = unary("XLogX", "x * log(x), and 0 at 0.")

    def sinc(self) -> Self:
        """sin(pi x) / (pi x), and 1 at 0."""
        return (self * math.pi).sinxdivx()

    def atan2(self, other: Operand) -> Self:
        """The angle of the point whose ordinate is this tensor and whose abscissa is `other`."""
        return self._elementwise("Atan2({}, {})", "atan2", other=other)

    def minimum(self, other: Operand) -> Self:
        """The smaller of x and `other`; NaN if either is."""
        return self._elementwise("Minimum({}, {})", "minimum", other=other)

    def maximum(self, other: Operand) -> Self:
        """The larger of x and `other`; NaN if either is."""
        return self._elementwise("Maximum({}, {})", "maximum", other=other)

    def clamp(self, a: Operand, b: Operand) -> Self:
        """x limited to [a, b], as by numpy.clip."""
        return self._elementwise("Clamp({}, {}, {})", "clamp", a=a, b=b)

    def ifelse(self, a: Operand, b: Operand) -> Self:
        """`a` where x >= 0, else `b`. A comparison is never negative: subtract 0.5 from it first."""
        # A derivative rule stays linear with a literal 0 in a branch, but not with an operand.
        if type(b) is int and b == 0:
            return self._elementwise("IfElse({}, {}, 0)", "ifelse", a=a)
        if type(a) is int and a == 0:
            return self._elementwise("IfElse({}, 0, {})", "ifelse", b=b)
        return self._elementwise("IfElse({}, {}, {})", "ifelse", a=a, b=b)

    def mod(self, modulus: Operand, offset: Operand = 0) -> Self:
        """x - modulus * floor((x - offset) / modulus)."""
        return self._elementwise("Mod({}, {}, {})", "mod", modulus=modulus, offset=offset)

    def round(self, d: int = 0) -> Self:
        """x rounded to `d` decimal places, with halves going away from zero."""
        return self._apply("round", f"Round({{}}, {_checks.integer(d, 'd', -30, 30)})", self._width, self)

    def _elementwise(self, template: str, method: str, **others: Operand) -> Self:
        operands = [self._wrap(value, f"argument '{name}' of {method}") for name, value in others.items()]
        width = self._width
        for operand in operands:
            width = _shapes.broadcast_widths(width, operand._width, method)
        return self._apply(method, template, width, self, *operands)

    # Complex numbers

    @property
    def real(self) -> Self:
        """The real part."""
        return self._join("ComplexReal({})", self._width, self) if self._is_complex else self

    @property
    def imag(self) -> Self:
        """The imaginary part."""
        return self._join("ComplexImag({})", self._width, _complex.promote(self))

    def angle(self) -> Self:
        """The argument of a complex number, from -pi to pi."""
        return self._join("ComplexAngle({})", self._width, _complex.promote(self))

    def conj(self) -> Self:
        """The complex conjugate."""
        return self._join("Conj({})", self._width, self, is_complex=True) if self._is_complex else self

    def real2complex(self) -> Self:
        """x + 0j."""
        return self._apply("real2complex", "Real2Complex({})", 2 * self._width, self)._from_pairs()

    def imag2complex(self) -> Self:
        """1j * x."""
        return self._apply("imag2complex", "Imag2Complex({})", 2 * self._width, self)._from_pairs()

    def exp1j(self) -> Self:
        """exp(1j * x)."""
        return self._apply("exp1j", "ComplexExp1j({})", 2 * self._width, self)._from_pairs()
