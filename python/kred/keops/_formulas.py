"""The methods of the layer's lazy tensors that build formulas. Each hands the work to one of kred's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np

from .. import _checks, _graph, _shapes
from .._lazy import LazyTensor, Pm
from .._lazy._term import make
from ._arguments import transpose
from ._state import State, operand
from ._zero import Zero

F = TypeVar("F", bound="Formulas")


def _unary(function: Callable[[LazyTensor], LazyTensor]) -> Callable[[F], F]:
    def method(self: F) -> F:
        return self._like(function(self._lazy))

    method.__doc__ = function.__doc__
    return method


def _operator(function: Any) -> Callable[[F, Any], F]:
    def method(self: F, other: Any) -> F:
        if isinstance(other, State):
            return self._like(function(self._lazy, other._lazy))._inherit(other)
        lazy = function(self._lazy, other if type(other) is float else operand(other))
        return lazy if lazy is NotImplemented else self._like(lazy)

    return method


def _method(function: Callable[..., LazyTensor], **keywords: str) -> Callable[..., Any]:
    """`keywords` gives kred's name for each parameter that KeOps names otherwise."""

    def method(self: F, *args: Any, **kwargs: Any) -> F:
        named = {keywords.get(name, name): operand(value) for name, value in kwargs.items()}
        tensor = self._like(function(self._lazy, *[operand(value) for value in args], **named))
        for value in (*args, *kwargs.values()):
            tensor._inherit(value)
        return tensor

    method.__doc__ = function.__doc__
    return method


def _reversible(function: Any, reflection: Any) -> Callable[..., Any]:
    forward, backward = _operator(function), _operator(reflection)

    def method(self: F, other: Any, rversion: bool = False) -> F:
        return backward(self, other) if rversion else forward(self, other)

    return method


def _is_zero(value: Any) -> bool:
    kind = type(value)
    return (kind is float or kind is int or kind is Zero or kind is complex) and value == 0


class Formulas(State):
    addop = _reversible(LazyTensor.__add__, LazyTensor.__radd__)
    subop = _reversible(LazyTensor.__sub__, LazyTensor.__rsub__)
    mulop = _reversible(LazyTensor.__mul__, LazyTensor.__rmul__)
    divop = _reversible(LazyTensor.__truediv__, LazyTensor.__rtruediv__)
    _mul, _rmul = _operator(LazyTensor.__mul__), _operator(LazyTensor.__rmul__)
    _radd = _operator(LazyTensor.__radd__)
    _rdiv, _pow = _operator(LazyTensor.__rtruediv__), _operator(LazyTensor.__pow__)

    __sub__, __rsub__ = _operator(LazyTensor.__sub__), _operator(LazyTensor.__rsub__)
    __add__, __truediv__ = _operator(LazyTensor.__add__), _operator(LazyTensor.__truediv__)
    __or__, __ror__ = _operator(LazyTensor.__or__), _operator(LazyTensor.__ror__)
    __lt__, __le__ = _operator(LazyTensor.__lt__), _operator(LazyTensor.__le__)
    __gt__, __ge__ = _operator(LazyTensor.__gt__), _operator(LazyTensor.__ge__)
    __eq__ = _operator(LazyTensor.__eq__)  # type: ignore[assignment]
    __ne__ = _operator(LazyTensor.__ne__)  # type: ignore[assignment]
    __rpow__ = _operator(LazyTensor.__rpow__)
    __neg__, __pos__ = _unary(LazyTensor.__neg__), _unary(LazyTensor.__pos__)

    def __radd__(self, other: Any) -> Self:
        # Python's sum() starts from this 0, which would make a linear formula affine.
        return self._like(self._lazy) if isinstance(other, int) and other == 0 else self._radd(other)

    def __mul__(self, other: Any) -> Any:
        return self._zero(other) if _is_zero(other) else self._mul(other)

    def __rmul__(self, other: Any) -> Any:
        return self._zero(other) if _is_zero(other) else self._rmul(other)

    def __rtruediv__(self, other: Any) -> Any:
        return self._zero(other) if _is_zero(other) else self._rdiv(other)

    def __pow__(self, other: Any) -> Any:
        if isinstance(other, (float, np.floating)) and not self.is_complex:
            if other == 0.5:
                return self.sqrt()
            if other == -0.5:
                return self.rsqrt()
        return self._pow(other)

    def power(self, other: Any) -> Any:
        return self**other

    def _zero(self, factor: Any) -> Zero:
        """The product with a `factor` of 0, which may have a shape and ranges of its own."""
        tensor = self._mul(factor._tensor) if type(factor) is Zero else self
        lazy = tensor._lazy
        zeros = lazy._join("Where({}, 0, 0)", lazy._width, lazy, is_complex=lazy._is_complex)
        return Zero(tensor._like(zeros))

    abs = __abs__ = _unary(LazyTensor.abs)
    exp, log, xlogx = _unary(LazyTensor.exp), _unary(LazyTensor.log), _unary(LazyTensor.xlogx)
    sin, cos = _unary(LazyTensor.sin), _unary(LazyTensor.cos)
    asin, acos, atan = _unary(LazyTensor.asin), _unary(LazyTensor.acos), _unary(LazyTensor.atan)
    sinxdivx, sinc = _unary(LazyTensor.sinxdivx), _unary(LazyTensor.sinc)
    sqrt, rsqrt, square = _unary(LazyTensor.sqrt), _unary(LazyTensor.rsqrt), _unary(LazyTensor.square)
    sign, step, relu = _unary(LazyTensor.sign), _unary(LazyTensor.step), _unary(LazyTensor.relu)
    atan2 = _method(LazyTensor.atan2)
    clamp = _method(LazyTensor.clamp, other1="a", other2="b")
    ifelse = _method(LazyTensor.ifelse, other1="a", other2="b")
    mod = _method(LazyTensor.mod)
    round = _method(LazyTensor.round, other="d")

    real2complex, imag2complex = _unary(LazyTensor.real2complex), _unary(LazyTensor.imag2complex)
    exp1j = _unary(LazyTensor.exp1j)

    sqnorm2, norm2 = _unary(LazyTensor.sqnorm2), _unary(LazyTensor.norm2)
    normalize = _unary(LazyTensor.normalize)
    norm = _method(LazyTensor.norm)
    sqdist = _operator(LazyTensor.sqdist)
    weightedsqnorm = _method(LazyTensor.weightedsqnorm, other="S")
    weightedsqdist = _method(LazyTensor.weightedsqdist, g="other", s="S")
    elem, extract = _method(LazyTensor.elem), _method(LazyTensor.extract)
    one_hot, concat = _method(LazyTensor.one_hot), _method(LazyTensor.concat)
    matvecmult, vecmatmult = _method(LazyTensor.matvecmult), _method(LazyTensor.vecmatmult)
    tensorprod = _method(LazyTensor.tensorprod)
    bspline = _method(LazyTensor.bspline)
    softdtw_sqdist = _method(LazyTensor.softdtw_sqdist, y="other")

    grad = _method(LazyTensor.grad, other="v", gradin="e")
    diff = _method(LazyTensor.diff, other="v", diffin="u")
    grad_matrix = _method(LazyTensor.grad_matrix, other="v")
    divergence = _method(LazyTensor.divergence, var="v")
    laplacian = _method(LazyTensor.laplacian, var="v")

    def trace_operator(self, var: Any) -> Self:
        """The trace of this formula, as a linear map of `var`. If that is symbolic, it takes no argument."""
        v = operand(var)
        trace = self._lazy.trace_operator(v)
        if isinstance(v._node[2], _graph.Symbol):
            node = _graph.substitute(trace._node, v._node, Pm([0.0] * v._width)._node)
            trace = make(LazyTensor, node, trace._extent, 1)
        return self._like(trace)._inherit(var)

    def factorize(self, other: Any) -> Self:
        """This tensor. kred finds shared terms by itself."""
        return self._like(self._lazy)._inherit(other)

    def auto_factorize(self) -> Self:
        """This tensor. kred finds shared terms by itself."""
        return self._like(self._lazy)

    def difference_matrix(self, other: Any) -> Self:
        """The differences between each of these features and each of `other`'s, row-major."""
        left = self._lazy
        right = left._wrap(operand(other), "argument 'other' of difference_matrix")
        lazy = left.tensorprod([1.0] * right._width) - Pm([1.0] * left._width).tensorprod(right)
        return self._like(lazy)._inherit(other)

    def keops_tensordot(
        self, other: Any, dimfa: Any, dimfb: Any, contfa: Any, contfb: Any, *args: Any
    ) -> Self:
        """numpy.tensordot of two row-major arrays, then an optional permutation of the axes."""
        return self._like(self._lazy.tensordot(operand(other), dimfa, dimfb, contfa, contfb, *args))._inherit(
            other
        )

    def keops_kron(self, other: Any, dimfself: Any, dimfother: Any) -> Self:
        """numpy.kron of two row-major arrays of equal rank."""
        return self._like(self._lazy.kron(operand(other), dimfself, dimfother))._inherit(other)

    @staticmethod
    def concatenate(tuple_of_lt: Any, axis: int = -1) -> Any:
        """The features of all the tensors, in order. `axis` must be the last."""
        if not isinstance(tuple_of_lt, (tuple, list)):
            raise ValueError(
                f"concatenate takes a tuple of LazyTensors, not {_checks.type_name(tuple_of_lt)}"
            )
        tensors = [part for part in tuple_of_lt if isinstance(part, State)]
        if not tensors:
            raise ValueError("concatenate needs at least one LazyTensor")
        tensors[0]._lazy._require_feature_axis(axis, "concatenate")
        joined = tensors[0]._like(LazyTensor.concatenate([operand(part) for part in tuple_of_lt]))
        for tensor in tensors:
            joined._inherit(tensor)
        return joined

    @staticmethod
    def cat(tuple_of_lt: Any, dim: int = -1) -> Any:
        """`concatenate`, under PyTorch's name."""
        return Formulas.concatenate(tuple_of_lt, dim)

    def __getitem__(self, key: Any) -> Self:
        rows, columns, _ = _shapes.split_index(key, self.dim())
        if (rows, columns) != (slice(None), slice(None)) and (
            self.ranges is not None or self.symbolic_variables
        ):
            raise ValueError(
                "a tensor with ranges or symbolic variables can be indexed on its last axis only"
            )
        return self._like(self._lazy[key])

    def t(self) -> Self:
        """The transpose, which swaps i and j, in the ranges too."""
        tensor = self._like(self._lazy.t())
        tensor.ranges = transpose(self.ranges)
        return tensor

    @property
    def T(self) -> Self:
        return self.t()
