"""Derivatives of a formula, for each pair, with respect to one of its operands."""

from __future__ import annotations

from typing import Self

from .. import _checks, _graph
from .._checks import MAX_WIDTH
from ._features import Features
from ._term import Operand, Term, make, refuse_complex


class Calculus(Features):
    __slots__ = ()

    def grad(self, v: Term, e: Operand) -> Self:
        """The gradient of `self | e` with respect to the operand `v`, with `e` held constant."""
        f = self._as_function_of(v, "grad")
        e = self._of_width(e, "argument 'e' of grad", self._width, "the tensor")
        return self._apply("grad", "Grad({}, {}, {})", v._width, f, v, e)

    def diff(self, v: Term, u: Operand) -> Self:
        """The derivative with respect to the operand `v`, in the direction `u`."""
        f = self._as_function_of(v, "diff")
        u = self._of_width(u, "argument 'u' of diff", v._width, "v")
        return self._apply("diff", "Diff({}, {}, {})", self._width, f, v, u)

    def grad_matrix(self, v: Term) -> Self:
        """The Jacobian with respect to the operand `v`, row-major: row k is the gradient of feature k."""
        f = self._as_function_of(v, "grad_matrix")
        width = _checks.integer(self._width * v._width, "the width of a Jacobian", 1, MAX_WIDTH)
        return self._apply("grad_matrix", "GradMatrix({}, {})", width, f, v)

    def divergence(self, v: Term) -> Self:
        """The trace of the Jacobian with respect to the operand `v`."""
        return self._trace("divergence", "Divergence({}, {})", v)

    def trace_operator(self, v: Term) -> Self:
        """The trace of this formula, as a linear map of the operand `v`, whose values play no part."""
        return self._trace("trace_operator", "TraceOperator({}, {})", v)

    def laplacian(self, v: Term) -> Self:
        """The sum of the second derivatives along each feature of the operand `v`."""
        return self._apply("laplacian", "Laplacian({}, {})", 1, self._as_function_of(v, "laplacian"), v)

    def _trace(self, method: str, template: str, v: Term) -> Self:
        f = self._as_function_of(v, method)
        self._of_width(v, f"argument 'v' of {method}", self._width, "the tensor")
        return self._apply(method, template, 1, f, v)

    def _as_function_of(self, v: Term, method: str) -> Self:
        if not isinstance(v, Term):
            raise TypeError(f"argument 'v' of {method} must be a lazy tensor, not {_checks.type_name(v)}")
        if self._is_complex or v._is_complex:
            refuse_complex(method)
        if v._node[1]:
            raise ValueError(
                f"argument 'v' of {method} must be an operand, as LazyTensor, Vi, Vj and Pm make, "
                "not the result of an operation"
            )
        if _graph.is_displaced(self._node, v._node):
            raise ValueError(
                f"the tensor reads argument 'v' of {method} through a transpose or a slice of its points; "
                "differentiate first, then slice or transpose"
            )
        return make(type(self), _graph.substitute(self._node, v._node, v._node), self._extent, self._width)

    def _of_width(self, value: Operand, name: str, width: int, owner: str) -> Self:
        tensor = self._wrap(value, name)
        if tensor._width != width:
            raise ValueError(f"{name} has width {tensor._width}, but must have that of {owner}, {width}")
        return tensor
