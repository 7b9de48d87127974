"""What `x * 0` and `0 / x` give."""

import operator
from collections.abc import Callable
from typing import Any, Self


def _with_numbers(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """An operator and its reflection. A lazy tensor or an array on the other side sees the integer."""

    def method(self: "Zero", other: Any) -> Any:
        return function(self._tensor, other) if isinstance(other, (int, float, complex)) else NotImplemented

    def reflected(self: "Zero", other: Any) -> Any:
        return function(other, self._tensor) if isinstance(other, (int, float, complex)) else NotImplemented

    return method, reflected


class Zero(int):
    """The integer 0, as in KeOps. Where that would fail, as in `(0 * K).sum(1)`, it acts as a lazy tensor."""

    _tensor: Any

    def __new__(cls, tensor: Any = None) -> Self:
        zero = super().__new__(cls, 0)
        zero._tensor = tensor
        return zero

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._tensor, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_tensor":
            super().__setattr__(name, value)
        else:
            setattr(self._tensor, name, value)

    def __matmul__(self, v: Any) -> Any:
        return self._tensor @ v

    def __neg__(self) -> Self:
        return self

    __add__, __radd__ = _with_numbers(operator.add)
    __sub__, __rsub__ = _with_numbers(operator.sub)
    __mul__, __rmul__ = _with_numbers(operator.mul)
    __truediv__, __rtruediv__ = _with_numbers(operator.truediv)
    __pow__, __rpow__ = _with_numbers(operator.pow)
