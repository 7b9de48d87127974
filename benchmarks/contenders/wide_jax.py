"""jax.jit on the wide cases: blocks of i, each with one matrix product for its distances or scores.

The backward passes are worked out by hand. They follow the whole forward pass, and compute each block again.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import lax

from ..cases import Case, ProductKernel
from ..search import Form
from ..wide_cases import MATERN, group_size, row_blocks
from .with_jax import Program, jitted_run, unrolled

# Up to this width, a sum is tried coordinate by coordinate too.
UNROLLED_WIDTH = 16


def _blocks(block: int, *arrays: Any) -> list[Any]:
    return [array.reshape(-1, block, array.shape[1]) for array in arrays]


def _join(blocks: Any) -> Any:
    return blocks.reshape(-1, blocks.shape[-1])


def _squares(points: Any) -> Any:
    return jnp.square(points).sum(1)


def _top_k(scores: Any, k: int) -> Any:
    return scores.argmax(1, keepdims=True) if k == 1 else lax.top_k(scores, k)[1]


def _top_k_of_groups(size: int, scores: Any, k: int) -> Any:
    """The k greatest scores lie in the k groups with the greatest maxima."""
    groups = scores.reshape(len(scores), size, -1)
    best = lax.top_k(groups.max(1), k)[1]
    candidates = (best[:, None] + groups.shape[2] * jnp.arange(size)[:, None]).reshape(len(scores), -1)
    take = partial(jnp.take_along_axis, axis=1, mode="promise_in_bounds")
    return take(candidates, lax.top_k(take(scores, candidates), k)[1])


def _match_maximum(scores: Any, k: int) -> Any:
    """An argmax from plain reductions, which XLA vectorises."""
    positions = jnp.arange(scores.shape[1], dtype=scores.dtype)
    return jnp.where(scores == scores.max(1, keepdims=True), positions, 0).max(1, keepdims=True).astype(int)


def _neighbours(case: Case, select: Callable[[Any, int], Any], block: int, x: Any, y: Any, *_: Any) -> Any:
    # |x|² does not change the ranking.
    y_t, halves = y.T, _squares(y) / 2
    return _join(lax.map(lambda rows: select(rows @ y_t - halves, case.width), *_blocks(block, x)))


def _backward(step: Callable[..., Any], block: int, y: Any, b: Any, *at_i: Any) -> tuple[Any, Any, Any]:
    """`step` takes a block of each of `at_i`, and gives its gradients in x, and transposed in y and b."""

    def advance(totals: Any, rows: Any) -> Any:
        of_x, of_y, of_b = step(*rows)
        return (totals[0] + of_y, totals[1] + of_b), of_x

    (of_y, of_b), of_x = lax.scan(advance, (jnp.zeros_like(y.T), jnp.zeros_like(b.T)), _blocks(block, *at_i))
    return _join(of_x), of_y.T, of_b.T


def _pull_distances(shares: Any, x: Any, y: Any) -> tuple[Any, Any]:
    """The gradients in x and, transposed, in y, from half the cotangent of d²."""
    return shares.sum(1)[:, None] * x - shares @ y, shares.sum(0) * y.T - x.T @ shares


def _total(case: Case, block: int, x: Any, y: Any, b: Any, g: Any, e: Any = None) -> Any:
    """A sum of a function of the distance. Only the Matérn kernel has a backward pass."""
    assert isinstance(case.kernel, ProductKernel)
    profile, y_t, squares = case.kernel.profile, y.T, _squares(y)

    def distances(rows: Any) -> Any:
        d2 = _squares(rows)[:, None] + squares - 2 * rows @ y_t
        return jnp.maximum(d2, 0) if case.kernel == MATERN else d2

    out = _join(lax.map(lambda rows: profile(jnp, distances(rows), g[0]) @ b, *_blocks(block, x)))
    if e is None:
        return out

    def step(rows: Any, cotangent: Any) -> Any:
        d2 = distances(rows)
        r = jnp.sqrt(g[0] * d2)
        shares = (cotangent @ b.T) * (-g[0] / 3) * (1 + r) * jnp.exp(-r)
        return *_pull_distances(shares, rows, y), cotangent.T @ profile(jnp, d2, g[0])

    return out, *_backward(step, block, y, b, x, e)


def _exponentiate(exponents: Any) -> tuple[Any, Any, Any]:
    """The exponentials under each row's maximum, their sums, and the logarithms of the true sums."""
    top = exponents.max(1, keepdims=True)
    weights = jnp.exp(exponents - top)
    sums = weights.sum(1, keepdims=True)
    return weights, sums, top + jnp.log(sums)


def _log_sum_exp(case: Case, block: int, x: Any, y: Any, b: Any, g: Any, e: Any = None) -> Any:
    # |x|² is the same along a row, so it is added to the result.
    y_t, offsets = 2 * g * y.T, b[:, 0] - g * _squares(y)
    logs = _join(lax.map(lambda rows: _exponentiate(rows @ y_t + offsets)[2], *_blocks(block, x)))
    out = logs - g * _squares(x)[:, None]
    if e is None:
        return out

    def step(rows: Any, cotangent: Any, log: Any) -> Any:
        shares = cotangent * jnp.exp(rows @ y_t + offsets - log)
        return *_pull_distances(shares, rows, y), shares.sum(0)[None]

    of_x, of_y, of_b = _backward(step, block, y, b, x, e, logs)
    return out, -2 * g * of_x, -2 * g * of_y, of_b


def _attention(case: Case, block: int, x: Any, y: Any, b: Any, g: Any, e: Any = None) -> Any:
    y_t = g * y.T

    def attend(rows: Any) -> Any:
        weights, sums, log = _exponentiate(rows @ y_t)
        return weights @ b / sums, log

    out, logs = map(_join, lax.map(attend, *_blocks(block, x)))
    if e is None:
        return out

    def step(rows: Any, cotangent: Any, log: Any, mean: Any) -> Any:
        weights = jnp.exp(rows @ y_t - log)
        shares = weights * (cotangent @ b.T - mean)
        return shares @ y, rows.T @ shares, cotangent.T @ weights

    of_x, of_y, of_b = _backward(step, block, y, b, x, e, logs, (e * out).sum(1, keepdims=True))
    return out, g * of_x, g * of_y, of_b


def forms(case: Case) -> Iterator[Form]:
    arrays = [jnp.asarray(array) for array in case.arguments()]

    def family(name: str, program: Program, blocks: list[int]) -> Iterator[Form]:
        return (Form(name, block, partial(jitted_run, partial(program, block), arrays)) for block in blocks)

    if case.k:
        selections: dict[str, Callable[[Any, int], Any]] = {"argmax" if case.k == 1 else "top_k": _top_k}
        if case.k == 1:
            selections["max, match"] = _match_maximum
        elif size := group_size(case):
            selections["groups, top_k"] = partial(_top_k_of_groups, size)
        for name, select in selections.items():
            yield from family(name, partial(_neighbours, case, select), row_blocks(case))
        return

    program = {"Sum": _total, "LogSumExp": _log_sum_exp, "SumSoftMaxWeight": _attention}[case.reduction]
    yield from family("rows", partial(program, case), row_blocks(case))
    if case.reduction == "Sum" and case.columns == 1 and case.dim <= UNROLLED_WIDTH:
        yield from family("unrolled", partial(unrolled, case), [8, 4])
