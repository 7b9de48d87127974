"""What a lazy tensor of the layer holds: one of kred's, and the attributes that its results inherit."""

from __future__ import annotations

from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from .. import _checks, _graph, _portable, _shapes
from .._lazy import LazyTensor
from .._lazy._operands import read
from .._lazy._term import common_dtype, make
from . import _utils
from ._genred import lacks

ROLES = ("Vi", "Vj", "Pm")

_new = object.__new__


def _leaf(x: Any, axis: int | None, name: str) -> LazyTensor:
    if axis is not None:
        axis = _checks.integer(axis, "axis", 0, 2)
    if isinstance(x, tuple) and not hasattr(x, "_fields"):
        return _symbol(x, axis)
    if axis is not None:
        rank = getattr(x, "ndim", 0)
        if rank > 2:
            raise ValueError(f"{name} has shape {tuple(x.shape)}, which tells its axis; leave axis= out")
        if rank == 2 and axis == 2 and x.shape[0] == 1:
            # KeOps does not count this as a batch.
            x = x[0]
    return make(LazyTensor, *read(_plain(x), axis, name))


def _plain(value: Any) -> Any:
    """A number, or a list of them, in Python's types: these suit either binding and decide no dtype."""
    if type(value) is list:
        return [_entry(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _entry(item: Any) -> Any:
    if getattr(item, "requires_grad", False):
        raise TypeError("a list would lose the gradients of its tensors; join them with torch.stack")
    if getattr(item, "ndim", None) == 0:
        item = item.item()
    return int(item) if type(item) is bool else item


def _symbol(triple: tuple[Any, ...], axis: int | None) -> LazyTensor:
    if len(triple) != 3 or not all(isinstance(item, (int, np.integer)) for item in triple):
        raise ValueError(f"a tuple must be the three integers (position, width, category), not {triple!r}")
    if axis is not None:
        raise ValueError("a symbolic variable tells its axis by its category; leave axis= out")
    position = _checks.integer(triple[0], "a symbolic variable's position", -(2**31), _checks.MAX_ARGUMENTS)
    width = _checks.integer(triple[1], "a symbolic variable's width", 1, _checks.MAX_WIDTH)
    role = ROLES[_checks.integer(triple[2], "a symbolic variable's category", 0, 2)]
    return make(LazyTensor, ((role, width), (), _graph.Symbol(position)), _shapes.POINT, width)


def operand(value: Any) -> Any:
    """An argument of a method as kred's takes it."""
    if isinstance(value, State):
        return value._lazy
    return _symbol(value, None) if type(value) is tuple else _plain(value)


def _are_equal(left: Any, right: Any) -> bool:
    if isinstance(left, (tuple, list)) and isinstance(right, (tuple, list)):
        return len(left) == len(right) and all(map(_are_equal, left, right))
    if hasattr(left, "shape") and hasattr(right, "shape"):
        return left is right or (left.shape == right.shape and bool((left == right).all()))
    return type(left) is type(right) and bool(left == right)


def _inherited(name: str, ours: Any, theirs: Any) -> Any:
    if ours is None or theirs is None or ours is theirs or _are_equal(ours, theirs):
        return theirs if ours is None else ours
    raise ValueError(f"the operands have different values of the attribute '{name}'")


class State:
    # The binding's name, and its classes for real and for complex tensors.
    _binding: ClassVar[str]
    _kinds: ClassVar[tuple[Any, Any]]

    _lazy: LazyTensor
    ranges: Any = None
    backend: str | None = None
    is_complex = False
    # KeOps tells its tensors by this.
    __GenericLazyTensor__ = True

    def __new__(cls, x: Any = None, axis: int | None = None, is_complex: bool = False) -> Self:
        if x is None:
            return _new(cls._kinds[1] if is_complex else cls)
        lazy = _leaf(x, axis, "the argument of LazyTensor")
        if (is_complex or cls.is_complex) and not lazy._is_complex:
            if not isinstance(x, tuple):
                lazy = lazy.real2complex()
            elif lazy._width % 2:
                raise ValueError(f"a complex variable holds pairs, so its width cannot be {lazy._width}")
            else:
                lazy = lazy._from_pairs()
        tensor: Self = _new(cls if lazy._is_complex == cls.is_complex else cls._kinds[1])
        tensor._lazy = lazy
        return tensor

    def __init__(self, x: Any = None, axis: int | None = None, is_complex: bool = False) -> None:
        """`__new__` has done the work, since the value decides the class."""

    def __getattr__(self, name: str) -> NoReturn:
        if "_lazy" not in self.__dict__ and (name == "_lazy" or hasattr(type(self), name)):
            raise AttributeError("the LazyTensor is empty: make it from an array, a number or a variable")
        lacks(self, name)

    def _like(self, lazy: LazyTensor) -> Self:
        """`lazy`, with this tensor's attributes."""
        tensor: Self = _new(self._kinds[lazy._is_complex])
        tensor._lazy = lazy
        tensor.ranges = self.ranges
        tensor.backend = self.backend
        return tensor

    def _inherit(self, other: Any) -> Self:
        if isinstance(other, State) and (other.ranges is not None or other.backend is not None):
            self.ranges = _inherited("ranges", self.ranges, other.ranges)
            self.backend = _inherited("backend", self.backend, other.backend)
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        """(batch..., M, N, width), without the width if it is 1."""
        return self._lazy.shape

    @property
    def _shape(self) -> tuple[int, ...]:
        return self._lazy._as_pairs()._shape

    @property
    def ndim(self) -> int:
        """The width, in real numbers."""
        return self._lazy._as_pairs()._width

    def dim(self) -> int:
        return self._lazy.dim()

    @property
    def batchdims(self) -> tuple[int, ...] | None:
        return self._lazy.batchdims or None

    @batchdims.setter
    def batchdims(self, lengths: Any) -> None:
        batch = [_checks.integer(n, "an entry of batchdims", 0, 2**63) for n in lengths or ()]
        lazy = self._lazy
        self._lazy = make(type(lazy), lazy._node, (*batch, lazy.ni, lazy.nj), lazy._width, lazy._is_complex)

    @property
    def nbatchdims(self) -> int:
        return self._lazy.nbatchdims

    @property
    def ni(self) -> int | None:
        """M, or None if the tensor does not vary with i."""
        return None if self._lazy.ni == 1 else self._lazy.ni

    @property
    def nj(self) -> int | None:
        """N, or None if the tensor does not vary with j."""
        return None if self._lazy.nj == 1 else self._lazy.nj

    @property
    def axis(self) -> int | None:
        """The category of a variable: 0 for i, 1 for j and 2 for a parameter. None for any other tensor."""
        head = self._flatten()[0][2]
        return ROLES.index(head[0]) if isinstance(head, tuple) else None

    @property
    def ind(self) -> int:
        """The position of a symbolic variable."""
        symbol = self._lazy._node[2]
        if not isinstance(symbol, _graph.Symbol):
            raise AttributeError("ind")
        return symbol.position

    @property
    def dtype(self) -> str | None:
        """The name of the arrays' dtype, or None if the tensor holds none."""
        arrays = [value for value in self.variables if hasattr(value, "dtype")]
        if not arrays:
            return None
        names = {str(array.dtype).removeprefix("torch.") for array in arrays}
        if len(names) == 1 and "float" in min(names) and not self.is_complex:
            return min(names)
        dtype = common_dtype(arrays)
        return str(_portable.complex_dtype(dtype) if self.is_complex else dtype).removeprefix("torch.")

    @property
    def formula(self) -> str:
        """The formula, in kred's notation."""
        return self._lazy.formula

    @property
    def variables(self) -> tuple[Any, ...]:
        """The arrays that the formula reads, and its numbers as lists."""
        values = [value for value in self._flatten()[1] if not isinstance(value, _graph.Symbol)]
        return tuple([[x] if type(x) is float else list(x) if type(x) is tuple else x for x in values])

    @property
    def symbolic_variables(self) -> tuple[tuple[int, int, int], ...]:
        """The position, width and category of each symbolic variable."""
        structure, values = self._flatten()
        return tuple(
            dict.fromkeys(
                (value.position, width, ROLES.index(role))
                for (role, width), value in zip(_graph.operands(structure), values, strict=True)
                if isinstance(value, _graph.Symbol)
            )
        )

    @property
    def tools(self) -> Any:
        return _utils.get_tools(self._binding)

    def __repr__(self) -> str:
        if "_lazy" not in self.__dict__:
            return "KeOps LazyTensor, empty"
        lines = ["KeOps LazyTensor", f"formula: {self.formula}"]
        if symbols := self.symbolic_variables:
            lines.append(f"symbolic variables: {', '.join(f'Var{symbol}' for symbol in symbols)}")
        return "\n    ".join([*lines, f"shape: {self.shape}"])

    def _flatten(self) -> tuple[_graph.Structure, list[Any]]:
        return _graph.flatten((self._lazy._node,))
