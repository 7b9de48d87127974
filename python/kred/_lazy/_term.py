"""What a lazy tensor is: a node of the graph and a shape. The other modules each add a group of methods."""

from __future__ import annotations

from typing import Any, NoReturn, Self, TypeVar, Union

from numpy.typing import ArrayLike

from .. import _arrays, _checks, _frameworks, _graph, _portable, _printer, _shapes
from .._graph import Node
from .._shapes import POINT, Extent
from . import _operands

Operand = Union["Term", ArrayLike]
T = TypeVar("T", bound="Term")

_new = object.__new__


def make(kind: type[T], node: Node, extent: Extent, width: int, is_complex: bool = False) -> T:
    tensor = _new(kind)
    tensor._node = node
    tensor._extent = extent
    tensor._width = width
    tensor._is_complex = is_complex
    return tensor


def common_dtype(values: list[Any]) -> Any:
    return (_frameworks.adapter_of(values) or _arrays).common_dtype(values)


def refuse_complex(operation: str) -> NoReturn:
    raise TypeError(f"{operation} needs real tensors, not complex ones; take .real, .imag or abs() first")


class Term:
    __slots__ = ("__weakref__", "_extent", "_is_complex", "_node", "_width")

    _node: Node
    _extent: Extent
    _width: int
    _is_complex: bool

    @property
    def shape(self) -> tuple[int, ...]:
        """(batch..., M, N, width), without the width if it is 1."""
        return self._extent if self._width == 1 else self._shape

    @property
    def _shape(self) -> tuple[int, ...]:
        return (*self._extent, self._width)

    @property
    def ndim(self) -> int:
        """The width, as in KeOps. For the number of axes, see `dim`."""
        return self._width

    def dim(self) -> int:
        """The number of axes, always counting the feature axis."""
        return len(self._extent) + 1

    @property
    def batchdims(self) -> tuple[int, ...]:
        """The lengths of the batch axes."""
        return self._extent[:-2]

    @property
    def nbatchdims(self) -> int:
        """The number of batch axes."""
        return len(self._extent) - 2

    @property
    def ni(self) -> int:
        """M, the length of the i axis."""
        return self._extent[-2]

    @property
    def nj(self) -> int:
        """N, the length of the j axis."""
        return self._extent[-1]

    @property
    def dtype(self) -> Any:
        """The dtype of a reduction's values, in the operands' framework."""
        dtype = common_dtype(_graph.flatten((self._node,))[1])
        return _portable.complex_dtype(dtype) if self._is_complex else dtype

    @property
    def formula(self) -> str:
        """The formula, over operands named x0, x1... (by i), y0, y1... (by j) and p0, p1... (parameters)."""
        return _printer.write(_graph.flatten((self._node,))[0]).formula

    @classmethod
    def _wrap(cls, value: Operand, name: str) -> Self:
        if isinstance(value, Term):
            return value  # type: ignore[return-value]
        return make(cls, *_operands.read(value, None, name))

    @classmethod
    def _join(cls, template: str, width: int, *operands: Term, is_complex: bool = False) -> Self:
        """The tensor whose formula is `template`, filled with the operands' formulas."""
        extent = POINT
        for operand in operands:
            extent = _shapes.broadcast(extent, operand._extent)
        node = template, tuple([operand._node for operand in operands]), None
        return make(cls, node, extent, width, is_complex)

    @classmethod
    def _apply(cls, method: str, template: str, width: int, *operands: Term) -> Self:
        """`_join`, for a function of real tensors."""
        for operand in operands:
            if operand._is_complex:
                refuse_complex(method)
        return cls._join(template, width, *operands)

    def _as_pairs(self) -> Self:
        """The real tensor that stores this one: a complex feature is its real part, then its imaginary."""
        return make(type(self), self._node, self._extent, 2 * self._width) if self._is_complex else self

    def _from_pairs(self) -> Self:
        return make(type(self), self._node, self._extent, self._width // 2, True)

    def _require_feature_axis(self, axis: int, method: str) -> None:
        if _checks.integer(axis, "axis", -self.dim(), self.dim() - 1) not in (-1, self.dim() - 1):
            raise ValueError(f"{method} works on the feature axis, -1 or {self.dim() - 1}, not axis {axis}")
