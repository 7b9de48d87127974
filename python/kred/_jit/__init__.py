"""Traces functions that are written in NumPy, fuses their pairwise arrays, and differentiates them."""

from ._transforms import grad, jit, jvp, value_and_grad, vjp

__all__ = ["grad", "jit", "jvp", "value_and_grad", "vjp"]
