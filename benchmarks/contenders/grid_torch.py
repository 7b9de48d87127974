"""Eager PyTorch on an image. With blocks, autograd runs both passes on each while it is in the cache.

A run gives tensors, and the factor that turns the last into the gradient that was asked for.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch.nn.functional import grid_sample, pad

from ..cases import Result
from ..grid_cases import KNOTS, SCALE, VMAX, VMIN, Job, polynomials
from ..search import Form

Function = Callable[[Any, Any], Any]
Run = Callable[[], Any]

POINT_BLOCKS = (65_536, 262_144)
MATRIX_BLOCKS = (4_096, 16_384)


def fetch(result: tuple[tuple[Any, ...], float]) -> Result:
    (*others, last), factor = result
    return tuple([tensor.detach().numpy() for tensor in (*others, factor * last)])


def _tensors(job: Job) -> list[Any]:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    return [torch.from_numpy(array) for array in (*job.inputs(), job.cotangent())]


def _passes(job: Job, function: Function, x: Any, other: Any, cotangent: Any) -> tuple[Any, ...]:
    if not job.gradients:
        return (function(x, other),)
    leaves = x.detach().requires_grad_(), other.detach().requires_grad_()
    result = function(*leaves)
    return result.detach(), *torch.autograd.grad(result, leaves, cotangent)


def _warp_by_grid_sample(job: Job) -> Run:
    x, flow, cotangent = _tensors(job)
    steps, unit = torch.arange(job.side, dtype=torch.float64), 2 / (job.side - 1)
    grid = ((torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1) + flow) * unit - 1).float()

    def warp(x: Any, grid: Any) -> Any:
        return grid_sample(x.view(1, 1, *x.shape), grid.unsqueeze(0), align_corners=True).view(x.shape)

    return lambda: (_passes(job, warp, x, grid, cotangent), unit if job.gradients else 1.0)


def _warp_by_taps(job: Job) -> Run:
    tensors, side, steps = _tensors(job), job.side, torch.arange(job.side, dtype=torch.int32)

    def warp(x: Any, flow: Any) -> Any:
        # With two zeros on each side, a clamped index reads 0 outside the image.
        padded, whole = pad(x, [2] * 4).view(-1), flow.detach().floor()
        u, v = (flow - whole).view(-1, 2).unbind(1)
        left, top = whole.int().unbind(-1)
        left, top = (left + steps).clamp_(-2, side), (top + steps[:, None]).clamp_(-2, side)
        place = (top * (side + 4) + left).view(-1) + 2 * (side + 5)
        a, b, c, d = (padded.index_select(0, place + step) for step in (0, 1, side + 4, side + 5))
        return a.lerp(b, u).lerp(c.lerp(d, u), v).view(x.shape)

    return lambda: (_passes(job, warp, *tensors), 1.0)


def _table(base: str) -> Function:
    offset, array = polynomials(base)
    matrix, start = torch.from_numpy(array), torch.tensor(offset - VMIN * SCALE)

    def activation(x: Any, weights: Any) -> Any:
        s = torch.add(start, x, alpha=SCALE).clamp(0, matrix.shape[1] - 1)
        piece, fraction = s.detach().long(), s.frac()
        *lower, result = (row.gather(0, piece) for row in matrix @ weights)
        for coefficient in reversed(lower):
            result = coefficient.addcmul(result, fraction)
        return result

    return activation


def _linear_by_grid_sample(x: Any, weights: Any) -> Any:
    """The weights are an image of one row, and both coordinates of the grid are the same."""
    grid = (x / VMAX).view(1, 1, -1, 1).expand(-1, -1, -1, 2).contiguous()
    return grid_sample(weights.view(1, 1, 1, -1), grid, padding_mode="border", align_corners=True).view(-1)


def _rbf(power: str) -> Function:
    """The exponents come from one product, by expanding the square about the middle knot."""
    unit = math.log(2) if power == "exp2" else 1.0
    knots = torch.arange(KNOTS) - (KNOTS - 1) / 2
    columns = [torch.full_like(knots, -(SCALE**2) / 2), SCALE * knots, math.log(0.4) - knots**2 / 2]
    matrix = torch.stack(columns, 1) / unit

    def activation(x: Any, weights: Any) -> Any:
        exponents = matrix @ torch.stack([x * x, x, torch.ones_like(x)])
        # Underflow is slow. A clamped term and its slope are negligible, so autograd is not told.
        exponents.detach().clamp_(min=-60)
        return weights @ getattr(exponents, f"{power}_")()

    return activation


def _in_blocks(job: Job, function: Function, block: int) -> Run:
    x, weights, cotangent = _tensors(job)
    blocks = list(zip(x.view(-1).split(block), cotangent.view(-1).split(block), strict=True))

    def run() -> Any:
        parts = list(zip(*(_passes(job, function, own, weights, back) for own, back in blocks), strict=True))
        images = [torch.cat(part).view(x.shape) for part in parts[:2]]
        return (*images, *(torch.stack(part).sum(0) for part in parts[2:])), 1.0

    return run


def forms(job: Job) -> Iterator[Form]:
    if job.name == "warp":
        yield Form("grid_sample", None, partial(_warp_by_grid_sample, job))
        yield Form("taps", None, partial(_warp_by_taps, job))
        return
    families = (
        {power: _rbf(power) for power in ("exp2", "exp")}
        if job.name == "rbf"
        else {"table": _table(job.name)}
    )
    if job.name == "linear":
        families["grid_sample"] = _linear_by_grid_sample
    for family, function in families.items():
        for block in MATRIX_BLOCKS if job.name == "rbf" else POINT_BLOCKS:
            yield Form(family, block, partial(_in_blocks, job, function, block))
