"""A solve in JAX, whose `custom_linear_solve` derives the implicit derivatives."""

import contextlib
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from .._system import System
from . import _operands
from ._primitive import vary_alike


def solve(system: System, alpha: Any, arguments: Sequence[Any]) -> Any:
    operands, dtype = _operands.normalise(system.kernel._signature, arguments)
    b = operands[system.unknown]
    alpha = _operands.convert(_operands.read(alpha, "alpha"), b.dtype)
    b = jnp.broadcast_to(b, system.solution_shape(alpha, operands))
    values = [alpha, *system.with_unknown(operands, b)]
    watched = [*values, system.options.get("ranges"), system.preconditioner]
    if not any(isinstance(value, jax.core.Tracer) for value in watched):
        # Under jit even these give tracers, and so may a preconditioner.
        with contextlib.suppress(jax.errors.TracerBoolConversionError):
            return system.solve(jnp, alpha, values[1:]).astype(dtype)
    alpha, *operands = vary_alike([*values, *[v for v in watched[-2:] if isinstance(v, jax.core.Tracer)]])
    del operands[len(values) - 1 :]

    def multiply(a: Any) -> Any:
        return system.kernel(*system.with_unknown(operands, a), **system.options) + alpha * a

    def invert(_: Any, b: Any) -> Any:
        # JAX solves for tangents with this function too.
        return system.for_derivatives().solve(
            jnp, alpha, system.with_unknown(operands, b), jax.lax.while_loop
        )

    return jax.lax.custom_linear_solve(multiply, operands[system.unknown], invert, symmetric=True).astype(
        dtype
    )
