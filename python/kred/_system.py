"""A linear system around a kernel: what an adapter solves, and differentiates."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _frameworks, _portable
from ._arrays import is_foreign
from ._checks import type_name
from ._conjugate_gradients import Operator, Stopping, iterate

if TYPE_CHECKING:
    from ._kernel import Kernel

WHOLE = (slice(None),)


@dataclass(frozen=True, eq=False)
class System:
    """`alpha * a + kernel(.., a, ..) = b`, but for its operands. Those hold b at the position `unknown`."""

    kernel: Kernel
    unknown: int
    stopping: Stopping
    preconditioner: Any
    # For each call of the kernel and of its derivatives.
    options: dict[str, Any]
    # Indices of the last axis, each of which takes a real array of the shape that the caller knows.
    parts: tuple[int | slice, ...] = WHOLE

    def for_derivatives(self) -> System:
        """The size of a tangent is arbitrary, so a small one must not pass for a solved system."""
        return replace(self, stopping=self.stopping._replace(small=1.0))

    def with_unknown(self, operands: Sequence[Any], value: Any) -> list[Any]:
        return [*operands[: self.unknown], value, *operands[self.unknown + 1 :]]

    def solution_shape(self, alpha: Any, operands: Sequence[Any]) -> tuple[int, ...]:
        signature = self.kernel._signature
        shapes = [tuple(getattr(value, "shape", ())) for value in operands]
        (product,), given = signature.result_shapes(shapes), shapes[self.unknown]
        if product[-2:] != given[-2:]:
            raise ValueError(
                f"the matrix must be square, but it turns {signature.labels[self.unknown]} of shape {given} "
                f"into a result of shape {product}"
            )
        blocks = tuple(getattr(self.options.get("ranges"), "shape", ()))
        diagonal = tuple(getattr(alpha, "shape", ()))
        for name, own, shape in ("ranges", blocks, (*blocks[:-2], 1, 1)), ("alpha", diagonal, diagonal):
            try:
                product = np.broadcast_shapes(product, shape)
            except ValueError:
                product = ()
            if product[-2:] != given[-2:]:
                raise ValueError(f"{name} has shape {own}, which does not fit a solution of shape {given}")
        return product

    def solve(self, xp: Any, alpha: Any, operands: Sequence[Any]) -> Any:
        """For operands of one dtype from the library `xp`, where b has the solution's shape."""

        def apply(a: Any) -> Any:
            return self.kernel(*self.with_unknown(operands, a), **self.options) + alpha * a

        axes = (-1, -2) if _mixes_columns(self.kernel._routine.text, self.unknown) else (-2,)
        inverse = None if self.preconditioner is None else self._inverse(xp, operands[self.unknown])
        # A system that is finished goes on dividing 0 by 0, into values that are dropped.
        with np.errstate(all="ignore"):
            return iterate(xp, apply, inverse, operands[self.unknown], axes, self.stopping)

    def _inverse(self, xp: Any, b: Any) -> Operator:
        """The preconditioner, as a function of arrays like `b`."""
        if hasattr(self.preconditioner, "__matmul__"):
            matrix = _fit_matrix(self.preconditioner, b)
            return lambda residual: _fit_result(xp, matrix @ residual, residual)

        def precondition(residual: Any) -> Any:
            result = xp.empty_like(residual)
            for part in self.parts:
                # The function gets a copy, which it may overwrite.
                given = residual[..., part]
                result[..., part] = _fit_result(xp, self.preconditioner(given + 0), given)
            return result

        return precondition


def _fit_matrix(matrix: Any, b: Any) -> Any:
    rows = b.shape[-2]
    shape = tuple(getattr(matrix, "shape", (rows, rows)))
    if shape[-2:] != (rows, rows):
        raise ValueError(f"the preconditioner has shape {shape}, but must be (..., {rows}, {rows})")
    if is_foreign(matrix) and _frameworks.adapter_of((matrix,)) is not _frameworks.adapter_of((b,)):
        raise TypeError(f"the preconditioner is a {type_name(matrix)}, but the solution is a {type_name(b)}")
    # torch's product does not promote.
    return matrix.to(b.dtype) if _portable.is_tensor(matrix) and not matrix.is_complex() else _real(matrix)


def _fit_result(xp: Any, result: Any, residual: Any) -> Any:
    if getattr(result, "shape", None) != residual.shape:
        given = f"shape {tuple(result.shape)}" if hasattr(result, "shape") else type_name(result)
        raise ValueError(
            f"the preconditioner must keep its argument's shape {tuple(residual.shape)}, but gave {given}"
        )
    return xp.asarray(_real(result), dtype=residual.dtype)


def _real(value: Any) -> Any:
    if is_foreign(value) and _portable.is_complex(value):
        raise TypeError(f"the preconditioner must be real, not {value.dtype}")
    return value


@_frameworks.cached
def _mixes_columns(source: str, unknown: int) -> bool:
    """Whether a column of the result may depend on another of the unknown, as in a matrix-valued kernel.

    The columns are then one system. They are surely apart if only elementwise ops touch the unknown.
    """
    if source.count("kred.reduce ") != 1:
        return True
    reached = set(re.findall(rf"(%[\w$.-]+) = %arg{unknown} :", source))
    for result, op, rest in re.findall(r"^ *(%\S+) = \"?(\w+\.\w+)(.*)$", source, re.MULTILINE):
        if reached.intersection(re.findall(r"%[\w$.-]+", rest)):
            if not op.startswith(("arith.", "math.")):
                return True
            reached.add(result)
    return not reached
