"""The complex forms of operators and functions, over the formula language's interleaved pairs."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from .. import _shapes
from ._term import refuse_complex

if TYPE_CHECKING:
    from ._elementwise import Elementwise

E = TypeVar("E", bound="Elementwise")

_OPERATORS = {"+": "ComplexAdd", "-": "ComplexSubtract", "*": "ComplexMult", "/": "ComplexDivide"}


def promote(z: E) -> E:
    return z if z._is_complex else z.real2complex()


def operate(symbol: str, left: E, right: E) -> E:
    """`left symbol right`, where one at least is complex."""
    width = _shapes.broadcast_widths(left._width, right._width, symbol)
    if symbol == "**":
        return _power(promote(left), right)
    if symbol == "|":
        return left._join("ComplexSum({})", 1, left * right, is_complex=True)
    if symbol not in _OPERATORS:
        refuse_complex(f"'{symbol}'")
    if (symbol in "*/" and _is_real_scalar(right)) or (symbol == "*" and _is_real_scalar(left)):
        return left._join(f"{{}} {symbol} {{}}", width, left, right, is_complex=True)
    template = f"{_OPERATORS[symbol]}({{}}, {{}})"
    return left._join(template, width, promote(left), promote(right), is_complex=True)


def evaluate(function: str, z: E) -> E:
    """The formula language's `function` of a complex tensor."""
    if function == "-":
        return z._join("-{}", z._width, z, is_complex=True)
    if function == "Exp":
        return z._join("ComplexExp({})", z._width, z, is_complex=True)
    if function == "Abs":
        return z._join("ComplexAbs({})", z._width, z)
    if function == "Square":
        return z * z
    if function == "Sqrt":
        return abs(z).sqrt() * (0.5 * z.angle()).exp1j()
    if function == "Log":
        return abs(z).log() + z.angle().imag2complex()
    if function in ("SqNorm2", "Norm2"):
        return z._join(f"{function}({{}})", 1, z)
    if function == "Normalize":
        return z._join("Normalize({})", z._width, z, is_complex=True)
    refuse_complex(function.lower())


def integer_power(z: E, exponent: int) -> E:
    """By products, which keep the value and the slope right at 0."""
    if exponent < 0:
        return integer_power(1.0 / z, -exponent)
    if exponent == 0:
        return promote(z.real**0)
    if exponent == 1:
        return z
    root = integer_power(z, exponent // 2)
    return root * root * z if exponent % 2 else root * root


def _power(z: E, exponent: E) -> E:
    """The principal value."""
    modulus, angle, a = abs(z), z.angle(), exponent.real
    if not exponent._is_complex:
        return modulus**a * (a * angle).exp1j()
    # The phase of 0 ** exponent does not matter, but must be finite.
    log = z._join("Where({0}, {0}, 1)", z._width, modulus).log()
    b = exponent.imag
    return modulus**a * (-b * angle).exp() * (a * angle + b * log).exp1j()


def _is_real_scalar(x: Elementwise) -> bool:
    return not x._is_complex and x._width == 1
