"""A lazy tensor as a matrix: products, linear systems, and its stored entries."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import _arrays, _graph, _memory, _portable, _shapes, _solve
from .._arrays import FLOAT32, FLOAT64
from .._shapes import I_AXIS, J_AXIS
from . import _kernels, _operands
from ._reductions import Options, Reductions, run
from ._term import Term, make, refuse_complex

# Fewer points than this leave a kernel's lanes empty.
_FEW_POINTS = 16


class Matrix(Reductions):
    __slots__ = ()

    def __matmul__(self, v: ArrayLike) -> Any:
        return self._multiply("matvec", v, J_AXIS, "the right operand of '@'", {})

    def __rmatmul__(self, v: Any) -> Any:
        name = "the left operand of '@'"
        v = _operands.array(v, name)[0]
        if len(v.shape) < 2:
            return self._multiply("rmatvec", v, I_AXIS, name, {})
        v = _portable.swapaxes(v, -1, -2)
        return _portable.swapaxes(
            self._multiply("rmatvec", v, I_AXIS, f"the transpose of {name}", {}), -1, -2
        )

    def matvec(self, v: ArrayLike, **options: Unpack[Options]) -> Any:
        """K @ v, for `v` of shape (N,) or (..., N, E)."""
        return self._multiply("matvec", v, J_AXIS, "argument 'v' of matvec", options)

    def rmatvec(self, v: ArrayLike, **options: Unpack[Options]) -> Any:
        """K.conj().T @ v, for `v` of shape (M,) or (..., M, E). `ranges` are those of K."""
        return self.conj()._multiply("rmatvec", v, I_AXIS, "argument 'v' of rmatvec", options)

    def solve(
        self,
        b: ArrayLike,
        *,
        alpha: Any = 0.0,
        tol: float | None = None,
        atol: float = 0.0,
        max_iterations: int | None = None,
        preconditioner: Callable[[Any], Any] | None = None,
        ranges: Any = None,
        accumulate: str = "block",
        device: Any = None,
    ) -> Any:
        """The `a` with alpha * a + K @ a = b, for `b` of shape (N,) or (..., N, E). See `kred.solve`.

        K + alpha * I must be real, symmetric and positive definite.
        """
        name = "argument 'b' of solve"
        if self._is_complex:
            refuse_complex("solve")
        if _shapes.differ(self.ni, self.nj):
            raise ValueError(f"solve needs a square matrix, not one of shape {self.shape}")
        columns, is_vector, is_complex = self._columns(b, J_AXIS, name)
        if columns.shape[-1] == 0:
            return self @ columns
        alpha = _as_columns(alpha, columns, is_vector, is_complex)
        count = 2 if is_complex else 1
        if is_complex:
            columns = _portable.as_pairs(columns)
        width = _operands.place(columns, tuple(columns.shape), J_AXIS, name)[2]
        unknown = _graph.Symbol(0)
        structure, values = _graph.flatten((("{} * {}", (self._node, (("Vj", width), (), unknown)), None),))
        position = [value is unknown for value in values].index(True)
        values[position] = columns
        a = _solve.run(
            _kernels.kernel_of(structure, "Sum", J_AXIS, accumulate=accumulate),
            values,
            position,
            alpha=alpha,
            tol=tol,
            atol=atol,
            max_iterations=max_iterations,
            preconditioner=preconditioner,
            ranges=ranges,
            device=device,
            parts=tuple([part if is_vector else slice(part, None, count) for part in range(count)]),
        )
        if is_complex:
            a = _portable.from_pairs(a)
        return _portable.only_column(a) if is_vector else a

    def dense(self, *, device: Any = None) -> Any:
        """Every entry, as an array of shape `shape`. Unlike a reduction, it takes M * N memory."""
        _shapes.require_known(self._extent, "dense")
        structure, values = _graph.flatten((self._node,))
        _memory.require_room(math.prod(self._shape), lambda: self.dtype, values, self.shape)
        # Each point of one side becomes a sample of a batch, where it is a parameter.
        by_columns = self.nj < _FEW_POINTS <= self.ni
        batched = "Vj" if by_columns else "Vi"
        for position, (role, _) in enumerate(_graph.operands(structure)):
            value = values[position]
            if role != batched and len(getattr(value, "shape", ())) > (1 if role == "Pm" else 2):
                values[position] = value[..., None, :] if role == "Pm" else value[..., None, :, :]
        structure = _graph.with_role(structure, batched, "Pm")
        kernel = _kernels.kernel_of(structure, "Sum", J_AXIS if by_columns else I_AXIS)
        entries = self._as_entries(kernel(*values, device=device))
        *batch, m, n = self._extent
        if by_columns:
            entries = _portable.swapaxes(_portable.reshape(entries, (*batch, n, m, self._width)), -2, -3)
        return _portable.reshape(entries, self.shape)

    def diagonal(self, *, device: Any = None) -> Any:
        """The entries where i = j: (batch..., min(M, N), width), without the width if it is 1."""
        m, n = self._extent[-2:]
        square = self if not _shapes.differ(m, n) else self[:n, :] if n < m else self[:, :m]
        structure, values = _graph.flatten((square._node,))
        kernel = _kernels.kernel_of(_graph.with_role(structure, "Vj", "Vi"), "Sum", J_AXIS)
        entries = self._as_entries(kernel(*values, device=device))
        return _portable.only_column(entries) if self._width == 1 else entries

    def _as_entries(self, result: Any) -> Any:
        return _portable.from_pairs(result) if self._is_complex else result

    def _columns(self, v: Any, axis: int, name: str) -> tuple[Any, bool, bool]:
        """`v` with shape (..., length of `axis`, E); whether it was a vector; and whether it is complex."""
        if self._width != 1:
            raise ValueError(f"a matrix product needs a tensor of width 1, not one of shape {self.shape}")
        is_complex = False
        if type(v) is not np.ndarray or (v.dtype is not FLOAT32 and v.dtype is not FLOAT64):
            v, is_complex = _operands.array(v, name)
        shape, length = tuple(v.shape), self._extent[axis - 2]
        is_vector = len(shape) == 1
        if not shape or _shapes.differ(shape[-1 if is_vector else -2], length):
            raise ValueError(
                f"{name} has shape {shape}, but a tensor of shape {self.shape} "
                f"needs ({length},) or (..., {length}, E)"
            )
        if not is_vector:
            _shapes.require_known(shape[-1:], f"the number of columns of {name}")
        if len(shape) > 2:
            _shapes.broadcast(self._extent, shape[:-2] + _shapes.POINT)
        return v[:, None] if is_vector else v, is_vector, is_complex

    def _multiply(self, method: str, v: Any, axis: int, name: str, options: Options) -> Any:
        v, is_vector, is_complex = self._columns(v, axis, name)
        if v.shape[-1] == 0:
            # No formula has width 0, so a column of zeros finds the result's shape and dtype.
            zeros = _portable.namespace(v).sum(v, axis=-1, keepdims=True)
            return self._multiply(method, zeros, axis, name, options)[..., :0]
        product = run(method, (self._times(v, axis, name, is_complex),), "Sum", axis, None, options)
        if is_complex or self._is_complex:
            product = _portable.from_pairs(product)
        return _portable.only_column(product) if is_vector else product

    def _times(self, columns: Any, axis: int, name: str, is_complex: bool) -> _graph.Node:
        """The terms of a product with what `_columns` gives."""
        if is_complex or self._is_complex:
            return (self * make(type(self), *_operands.read(columns, axis, name)))._node
        return "{} * {}", (self._node, _operands.place(columns, tuple(columns.shape), axis, name)[0]), None


def _as_columns(alpha: Any, columns: Any, is_vector: bool, is_complex: bool) -> Any:
    """`alpha`, which broadcasts with b, for the real columns that stand for b."""
    if isinstance(alpha, (list, tuple)):
        if any(_portable.is_tensor(item) for item in alpha):
            raise TypeError(f"alpha is a {type(alpha).__name__} of tensors; join them with torch.stack")
        nested = _arrays.array(alpha, "alpha")
        # A list belongs to no framework, and must stay so.
        return _as_columns(nested, columns, is_vector, is_complex).tolist()
    shape = tuple(getattr(alpha, "shape", ()))
    if not shape or isinstance(alpha, Term):
        return alpha
    rows, width = columns.shape[-2:]
    as_columns = (*shape, 1) if is_vector and len(shape) == 1 else shape
    if as_columns[-1] not in (1, width) or (
        len(as_columns) > 1 and as_columns[-2] != 1 and _shapes.differ(as_columns[-2], rows)
    ):
        wanted = f"({rows},) or (..., {rows}, 1)" if is_vector else f"(..., {rows}, {width})"
        raise ValueError(f"alpha has shape {shape}, but must broadcast to {wanted}")
    alpha = alpha[:, None] if len(as_columns) > len(shape) else alpha
    return _portable.interleave([alpha, alpha]) if is_complex and as_columns[-1] > 1 else alpha
