"""A linear system around a kernel: what an adapter solves, and differentiates."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _frameworks, _portable, _shapes
from ._arrays import is_foreign
from ._checks import type_name
from ._conjugate_gradients import Loop, Operator, Stopping, iterate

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
        if _differ(product[-2:], given[-2:]):
            raise ValueError(
                f"the matrix must be square, but it turns {signature.labels[self.unknown]} of shape {given} "
                f"into a result of shape {product}"
            )
        blocks = tuple(getattr(self.options.get("ranges"), "shape", ()))
        diagonal = tuple(getattr(alpha, "shape", ()))
        for name, own, shape in ("ranges", blocks, (*blocks[:-2], 1, 1)), ("alpha", diagonal, diagonal):
            try:
                product = _shapes.broadcast(product, (1,) * (2 - len(shape)) + shape)
            except ValueError:
                product = ()
            if _differ(product[-2:], given[-2:]):
                raise ValueError(f"{name} has shape {own}, which does not fit a solution of shape {given}")
        return product

    def solve_plainly(self, xp: Any, alpha: Any, operands: Sequence[Any]) -> Any:
        """For a library that has no derivatives."""
        b = xp.broadcast_to(operands[self.unknown], self.solution_shape(alpha, operands))
        if type(alpha) is not float:
            alpha = xp.asarray(alpha, dtype=b.dtype)
        return self.solve(xp, alpha, self.with_unknown(operands, b))

    def solve(self, xp: Any, alpha: Any, operands: Sequence[Any], loop: Loop | None = None) -> Any:
        """For operands of one dtype from the library `xp`, where b has the solution's shape."""

        def apply(a: Any) -> Any:
            return self.kernel(*self.with_unknown(operands, a), **self.options) + alpha * a

        axes = (-1, -2) if _mixes_columns(self.kernel._routine.text, self.unknown) else (-2,)
        inverse = None if self.preconditioner is None else self._inverse(xp, operands[self.unknown])
        # A system that is finished goes on dividing 0 by 0, into values that are dropped.
        with np.errstate(all="ignore"):
            return iterate(xp, apply, inverse, operands[self.unknown], axes, self.stopping, loop)

    def _inverse(self, xp: Any, b: Any) -> Operator:
        """The preconditioner, as a function of arrays like `b`."""
        if hasattr(self.preconditioner, "__matmul__"):
            matrix = _fit_matrix(xp, self.preconditioner, b)
            return lambda residual: _fit_result(xp, matrix @ residual, residual)

        def precondition(residual: Any) -> Any:
            # The function gets a copy, which it may overwrite.
            given = [residual[..., part] for part in self.parts]
            results = [_fit_result(xp, self.preconditioner(part + 0), part) for part in given]
            if self.parts == WHOLE:
                return results[0]
            return _portable.reshape(xp.stack(results, -1), _portable.lengths(residual))

        return precondition


def _differ(left: tuple[Any, ...], right: tuple[Any, ...]) -> bool:
    return len(left) != len(right) or any(map(_shapes.differ, left, right))


def _fit_matrix(xp: Any, matrix: Any, b: Any) -> Any:
    rows = b.shape[-2]
    shape = tuple(getattr(matrix, "shape", (rows, rows)))
    if _differ(shape[-2:], (rows, rows)):
        raise ValueError(f"the preconditioner has shape {shape}, but must be (..., {rows}, {rows})")
    if _frameworks.is_for_graphs(b) and (isinstance(matrix, np.ndarray) or _frameworks.is_for_graphs(matrix)):
        return xp.asarray(_real(matrix), dtype=b.dtype)
    if is_foreign(matrix) and _frameworks.adapter_of((matrix,)) is not _frameworks.adapter_of((b,)):
        raise TypeError(f"the preconditioner is a {type_name(matrix)}, but the solution is a {type_name(b)}")
    # torch's product does not promote.
    return matrix.to(b.dtype) if _portable.is_tensor(matrix) and not matrix.is_complex() else _real(matrix)


def _fit_result(xp: Any, result: Any, residual: Any) -> Any:
    if not hasattr(result, "shape") or _differ(tuple(result.shape), tuple(residual.shape)):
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
