"""Lazy tensors: arrays of shape (batch..., M, N, width) that are written down but never stored."""

from __future__ import annotations

import types
from typing import Any, NoReturn

from numpy.typing import ArrayLike

from .. import _checks, _graph, _kernel
from .._shapes import FEATURE_AXIS, I_AXIS, J_AXIS, Extent
from ._matrix import Matrix
from ._operands import read
from ._term import make


class LazyTensor(Matrix):
    """A formula for the entries of an array of shape (batch..., M, N, width), real or complex.

    `LazyTensor(x)` is indexed by i if `x` has shape (..., M, 1, D), and by j if it has shape
    (..., 1, N, D). A number or a vector is a parameter. `axis` 0, 1 or 2 reads `x` as `Vi`, `Vj` or `Pm`
    does. Arrays are held by reference, and read when a reduction over i or j runs.

    Axis -1 is the feature axis, -2 is j and -3 is i. Every axis broadcasts as in NumPy.
    """

    __slots__ = ()

    # Make `array * tensor` reach our operators. Masked arrays look only at the priority.
    __array_ufunc__ = None
    __array_priority__ = 1000.0
    __iter__ = None

    def __init__(self, x: ArrayLike, axis: int | None = None) -> None:
        if axis is not None:
            axis = _checks.integer(axis, "axis", 0, 2)
        self._node, self._extent, self._width, self._is_complex = read(x, axis, "the argument of LazyTensor")

    def __repr__(self) -> str:
        return f"<kred.LazyTensor of shape {self.shape}, {self.dtype}: {_kernel.shorten(self.formula)}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a lazy tensor has no truth value; to choose between values, use ifelse")

    def __array__(self, *args: object, **options: object) -> NoReturn:
        raise TypeError(
            "a lazy tensor is not stored as an array; use its methods, reduce it over i or j, or call "
            "dense(). Wrap an array on the left of an operator in kred.Pm, kred.Vi or kred.Vj"
        )

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        import kred.torch as adapter

        return adapter.apply_operator(LazyTensor, function, args, kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        # pickle and copy would recurse through the nodes.
        return _restore, (*_graph.flatten((self._node,)), self._extent, self._width, self._is_complex)


def _restore(
    structure: _graph.Structure, values: list[Any], extent: Extent, width: int, is_complex: bool = False
) -> LazyTensor:
    return make(LazyTensor, _graph.unflatten(structure, values)[0], extent, width, is_complex)


def name_methods(cls: type) -> None:
    """Give inherited and factory-made methods the names that tracebacks, `help` and pickle look for."""
    for base in cls.__mro__:
        for name, member in vars(base).items():
            if isinstance(member, types.FunctionType):
                if "<locals>" in member.__qualname__:
                    member.__name__ = name
                member.__module__, member.__qualname__ = cls.__module__, f"{cls.__name__}.{member.__name__}"


name_methods(LazyTensor)


def Vi(x: ArrayLike) -> LazyTensor:
    """Points of shape (batch..., M, D), indexed by i."""
    return make(LazyTensor, *read(x, I_AXIS, "the argument of Vi"))


def Vj(x: ArrayLike) -> LazyTensor:
    """Points of shape (batch..., N, D), indexed by j."""
    return make(LazyTensor, *read(x, J_AXIS, "the argument of Vj"))


def Pm(x: ArrayLike) -> LazyTensor:
    """A parameter: a number, or an array of shape (batch..., D)."""
    return make(LazyTensor, *read(x, FEATURE_AXIS, "the argument of Pm"))
