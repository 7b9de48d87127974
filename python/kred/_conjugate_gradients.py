"""Conjugate gradients on many systems at once, for any array library that is spelled like NumPy."""

import math
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

Operator = Callable[[Any], Any]
# A graph's `while_loop(condition, body, state)`.
Loop = Callable[[Callable[[Any], Any], Callable[[Any], Any], Any], Any]

MAX_ITERATIONS = 5000
# Nothing is promised for an indefinite or asymmetric matrix, but a small or mild one often converges.
_GRACE = 200
_LIBRARIES = ("kred", "torch", "jax", "tensorflow")


class ConvergenceWarning(RuntimeWarning):
    """A solve returned without reaching its tolerance."""


# Filters and pickles name the class.
ConvergenceWarning.__module__ = "kred"


class Stopping(NamedTuple):
    """When a system is solved. `atol` shrinks with a right-hand side whose entries are all below `small`."""

    tol: float | None
    atol: float
    max_iterations: int | None
    small: float = 0.0


class _State(NamedTuple):
    steps: Any
    a: Any
    r: Any
    p: Any
    rho: Any
    squares: Any
    active: Any
    broken: Any
    strikes: Any
    # The first direction, its product and their dot product, which show an unfit matrix.
    first: tuple[Any, Any, Any]


def iterate(
    xp: Any,
    apply: Operator,
    precondition: Operator | None,
    b: Any,
    axes: tuple[int, ...],
    stopping: Stopping,
    loop: Loop | None = None,
) -> Any:
    """Solves `apply(a) = b`. A system spans `axes`, and has its own step sizes and its own end.

    A graph's `loop` cannot warn. A system that misses its tolerance is then NaN, unless the caller has set
    `max_iterations`.
    """
    if 0 in tuple(b.shape):
        return xp.zeros_like(apply(b))

    def dot(u: Any, v: Any) -> Any:
        return xp.sum(u * v, axis=axes, keepdims=True)

    def pick(condition: Any, yes: Any, no: Any) -> Any:
        return (yes if condition else no) if loop is None else xp.where(condition, yes, no)

    # With the largest entry at 1, no square overflows or vanishes.
    largest = xp.amax(abs(b), axis=axes, keepdims=True)
    scale = xp.where(largest == 0, xp.ones_like(largest), largest)
    b = b / scale
    squares = dot(b, b)
    size = xp.sqrt(squares)
    eps = float(xp.finfo(b.dtype).eps)
    tol = (1e-5 if eps > 1e-10 else 1e-10) if stopping.tol is None else stopping.tol
    unit = xp.maximum(scale, stopping.small * xp.ones_like(scale))
    # Steps past a residual of eps change no bit that matters.
    rows = xp.sum(xp.ones_like(b[..., :1]), axis=-2, keepdims=True)
    goal = xp.maximum(max(tol, eps) * size, stopping.atol * xp.sqrt(rows) / unit)
    limit = MAX_ITERATIONS if stopping.max_iterations is None else min(stopping.max_iterations, 2**31 - 1)

    def advance(state: _State) -> _State:
        count, a, r, p, previous, squares, active, broken, strikes, first = state
        z = r if precondition is None else precondition(r)
        rho = squares if precondition is None else dot(r, z)
        p = xp.where(active, pick(count == 0, z, z + (rho / previous) * p), 0)
        q = apply(p)
        curvature = dot(p, q)
        first_p, first_q, first_curvature = (
            pick(count == 0, *pair) for pair in zip((p, q, curvature), first, strict=True)
        )
        is_odd = (curvature > 0) != (first_curvature > 0)
        if loop is not None or count == 1:
            bound = eps**0.25 * xp.sqrt(abs(curvature)) * xp.sqrt(abs(first_curvature))
            is_odd = pick(count == 1, is_odd | (abs(dot(p, first_q) - dot(first_p, q)) > bound), is_odd)
        strikes = xp.where(active & (is_odd | (strikes > 0)), strikes + 1, strikes)
        step = rho / curvature
        broken = broken | (active & ~xp.isfinite(curvature))
        active = active & ~broken & xp.isfinite(step)
        a = xp.where(active, a + step * p, a)
        r = xp.where(active, r - step * q, r)
        squares = dot(r, r)
        active = active & (squares > goal * goal) & (strikes < _GRACE)
        first = first_p, first_q, first_curvature
        return _State(count + 1, a, r, p, rho, squares, active, broken, strikes, first)

    none, zeros = xp.zeros_like(size), xp.zeros_like(b)
    state = _State(
        0, zeros, b, zeros, none + 1, squares, size > goal, ~xp.isfinite(size), none, (zeros, zeros, none)
    )
    if loop is not None:
        state = loop(lambda state: (state.steps < limit) & xp.any(state.active), advance, state)
    while loop is None and state.steps < limit and bool(xp.any(state.active)):
        state = advance(state)
    count, a, squares, broken, strikes = state.steps, state.a, state.squares, state.broken, state.strikes

    # The recurrence drifts from the true residual, and cannot see that an operator is not linear.
    error = b - apply(a)
    residual = xp.sqrt(dot(error, error))
    is_close = residual <= xp.maximum(2 * goal, math.sqrt(eps) * size)
    is_solved = (residual <= goal) | ((squares <= goal * goal) & is_close)
    broken = broken | ~xp.isfinite(residual)
    if loop is not None:
        if stopping.max_iterations is None:
            broken = broken | ~is_solved
    elif bool(xp.any(broken)):
        _warn("its residual is nan, since an argument or the matrix has values that are not finite")
    elif bool(xp.any(~is_solved)):
        worst = int(xp.argmax(xp.reshape(xp.where(is_solved, 0, residual / size), (-1,))))
        left, wanted, norm, factor, strike = (
            float(xp.reshape(value, (-1,))[worst])
            for value in (residual, goal, size, scale + xp.zeros_like(size), strikes)
        )
        if strike:
            cause = "The matrix is not symmetric positive definite in this precision: try a larger alpha"
        elif count == limit:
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
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        level, frame = level + 1, frame.f_back
    warnings.warn(f"the solve did not converge: {detail}", ConvergenceWarning, stacklevel=level)
