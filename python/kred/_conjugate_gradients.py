"""Conjugate gradients on many systems at once, for any array library that is spelled like NumPy."""

import math
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

Operator = Callable[[Any], Any]

MAX_ITERATIONS = 5000
# Nothing is promised for an indefinite or asymmetric matrix, but a small or mild one often converges.
_GRACE = 200


class ConvergenceWarning(RuntimeWarning):
    """A solve returned without reaching its tolerance."""


# Filters and pickles name the class.
ConvergenceWarning.__module__ = "kred"


class Stopping(NamedTuple):
    """When a system is solved. `atol` shrinks with a right-hand side whose entries are all below `small`."""

    tol: float | None
    atol: float
    max_iterations: int
    small: float = 0.0


def iterate(
    xp: Any, apply: Operator, precondition: Operator | None, b: Any, axes: tuple[int, ...], stopping: Stopping
) -> Any:
    """Solves `apply(a) = b`. A system spans `axes`, and has its own step sizes and its own end."""
    if 0 in b.shape:
        return xp.zeros_like(apply(b))

    def dot(u: Any, v: Any) -> Any:
        return (u * v).sum(axis=axes, keepdims=True)

    # With the largest entry at 1, no square overflows or vanishes.
    largest = xp.amax(abs(b), axis=axes, keepdims=True)
    scale = xp.where(largest == 0, xp.ones_like(largest), largest)
    r = b = b / scale
    squares = dot(b, b)
    size = xp.sqrt(squares)
    eps = float(xp.finfo(b.dtype).eps)
    tol = (1e-5 if eps > 1e-10 else 1e-10) if stopping.tol is None else stopping.tol
    unit = xp.maximum(scale, stopping.small * xp.ones_like(scale))
    # Steps past a residual of eps change no bit that matters.
    goal = xp.maximum(max(tol, eps) * size, xp.ones_like(size) * (stopping.atol * b.shape[-2] ** 0.5) / unit)

    a = p = xp.zeros_like(b)
    active = size > goal
    broken = ~xp.isfinite(size)
    strikes = rho = xp.zeros_like(size)
    first_p = first_q = first_curvature = rho
    count = 0
    while count < stopping.max_iterations and bool(active.any()):
        z = r if precondition is None else precondition(r)
        previous, rho = rho, squares if precondition is None else dot(r, z)
        p = xp.where(active, z + (rho / previous) * p if count else z, 0)
        q = apply(p)
        curvature = dot(p, q)
        if count == 0:
            first_p, first_q, first_curvature = p, q, curvature
        is_odd = (curvature > 0) != (first_curvature > 0)
        if count == 1:
            bound = eps**0.25 * xp.sqrt(abs(curvature)) * xp.sqrt(abs(first_curvature))
            is_odd = is_odd | (abs(dot(p, first_q) - dot(first_p, q)) > bound)
        strikes = strikes + (active & (is_odd | (strikes > 0)))
        step = rho / curvature
        broken = broken | (active & ~xp.isfinite(curvature))
        active = active & ~broken & xp.isfinite(step)
        a = xp.where(active, a + step * p, a)
        r = xp.where(active, r - step * q, r)
        squares = dot(r, r)
        active = active & (squares > goal * goal) & (strikes < _GRACE)
        count += 1

    # The recurrence drifts from the true residual, and cannot see that an operator is not linear.
    error = b - apply(a)
    residual = xp.sqrt(dot(error, error))
    is_close = residual <= xp.maximum(2 * goal, math.sqrt(eps) * size)
    is_solved = (residual <= goal) | ((squares <= goal * goal) & is_close)
    broken = broken | ~xp.isfinite(residual)
    if bool(broken.any()):
        _warn("its residual is nan, since an argument or the matrix has values that are not finite")
    elif not bool(is_solved.all()):
        worst = int(xp.where(is_solved, 0, residual / size).argmax())
        left, wanted, norm, factor, strike = (
            float(value.reshape(-1)[worst])
            for value in (residual, goal, size, scale + xp.zeros_like(size), strikes)
        )
        if strike:
            cause = "The matrix is not symmetric positive definite in this precision: try a larger alpha"
        elif count == stopping.max_iterations:
            cause = "Try a larger alpha, a preconditioner or a larger max_iterations"
        else:
            cause = "The matrix is too ill-conditioned for this precision, or the kernel is not linear"
        if precondition is not None:
            cause += ". The preconditioner must be symmetric and definite"
        _warn(
            f"after {count} iterations the residual is {left * factor:.3g}, or {left / norm:.3g} of the "
            f"right-hand side, and should be at most {wanted * factor:.3g}. {cause}"
        )
    return xp.where(broken, math.nan, a * scale)


def _warn(detail: str) -> None:
    """Warns in the name of the first caller outside kred and the frameworks."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("kred", "torch"):
        level, frame = level + 1, frame.f_back
    warnings.warn(f"the solve did not converge: {detail}", ConvergenceWarning, stacklevel=level)
