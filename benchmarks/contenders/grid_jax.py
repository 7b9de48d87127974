"""jax.jit on an image. With blocks, `jax.vjp` runs both passes on each while it is in the cache."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.ndimage import map_coordinates

from ..cases import Result
from ..grid_cases import KNOTS, SCALE, VMIN, Job, polynomials
from ..search import Form, Run, divisors_near

Function = Callable[[Any, Any], Any]

BLOCK = 16_384


def fetch(result: tuple[Any, ...]) -> Result:
    return tuple(map(np.asarray, result))


def _take(values: Any, places: Any) -> Any:
    return values.at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _warp_by_map_coordinates(x: Any, flow: Any) -> Any:
    steps = jnp.arange(len(x))
    return map_coordinates(x, [steps[:, None] + flow[..., 1], steps + flow[..., 0]], order=1)


def _warp_by_taps(x: Any, flow: Any) -> Any:
    side, steps, whole = len(x), jnp.arange(len(x)), jnp.floor(flow)
    u, v = (flow[..., k] - whole[..., k] for k in (0, 1))
    # With two zeros on each side, a clamped index reads 0 outside the image.
    left = jnp.clip(steps + whole[..., 0].astype(int), -2, side) + 2
    top = jnp.clip(steps[:, None] + whole[..., 1].astype(int), -2, side) + 2
    padded = jnp.pad(x, 2).ravel()
    a, b, c, d = (_take(padded, top * (side + 4) + left + step) for step in (0, 1, side + 4, side + 5))
    return (1 - v) * (a + u * (b - a)) + v * (c + u * (d - c))


def _table(base: str, x: Any, weights: Any) -> Any:
    offset, matrix = polynomials(base)
    s = jnp.clip((x - VMIN) * SCALE + offset, 0, matrix.shape[1] - 1)
    *lower, result = (_take(row, s.astype(int)) for row in matrix @ weights)
    for coefficient in reversed(lower):
        result = coefficient + result * (s - jnp.floor(s))
    return result


def _basis(base: str, x: Any, knot: Any) -> Any:
    t = (x - VMIN) * SCALE
    if base == "rbf":
        return 0.4 * jnp.exp(-jnp.square(t - knot) / 2)
    if base == "linear":
        return jax.nn.relu(1 - abs(jnp.clip(t, 0, KNOTS - 1) - knot))
    d = abs(t - knot)
    return jnp.where(d < 0.5, 0.75 - d * d, jnp.square(jax.nn.relu(1.5 - d)) / 2)


def _unrolled(base: str, x: Any, weights: Any) -> Any:
    return sum(weights[knot] * _basis(base, x, knot) for knot in range(KNOTS))


def _matrix(base: str, x: Any, weights: Any) -> Any:
    return weights @ _basis(base, x, jnp.arange(KNOTS)[:, None])


def _build(job: Job, function: Function, block: int | None) -> Run:
    def passes(x: Any, other: Any, cotangent: Any) -> tuple[Any, ...]:
        if not job.gradients:
            return (function(x, other),)
        result, pull = jax.vjp(function, x, other)
        return result, *pull(cotangent)

    def in_blocks(x: Any, weights: Any, cotangent: Any) -> tuple[Any, ...]:
        blocks = x.reshape(-1, block), cotangent.reshape(-1, block)
        parts = lax.map(lambda own: passes(own[0], weights, own[1]), blocks)
        return *(part.reshape(x.shape) for part in parts[:2]), *(part.sum(0) for part in parts[2:])

    compiled = jax.jit(passes if block is None else in_blocks)
    arrays = [jnp.asarray(array) for array in (*job.inputs(), job.cotangent())]
    return lambda: jax.block_until_ready(compiled(*arrays))


def forms(job: Job) -> Iterator[Form]:
    [block] = divisors_near(job.side**2, BLOCK)
    choices: list[tuple[str, Function, int | None]]
    if job.name == "warp":
        choices = [("taps", _warp_by_taps, None), ("map_coordinates", _warp_by_map_coordinates, None)]
    else:
        # On the whole image, the backward pass of a sum over every knot would store 31 images.
        choices = [("unrolled", partial(_unrolled, job.name), block if job.gradients else None)]
        if job.name == "rbf":
            choices.append(("matrix", partial(_matrix, job.name), block))
        else:
            choices += [("table", partial(_table, job.name), size) for size in (None, block)]
    for family, function, size in choices:
        yield Form(family, size, partial(_build, job, function, size))
