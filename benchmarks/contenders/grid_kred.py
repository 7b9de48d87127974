"""kred's operators on an image, with no tuning option. Gradients go through PyTorch."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from kred import ops

from ..cases import Array, Result
from ..grid_cases import MARGIN, MOVES, VMAX, VMIN, Job, denoising_example
from ..search import Form, Run


def _move(job: Job) -> Run:
    name, _, adjoint = job.name.partition(".")
    operator = getattr(ops, name).adjoint if adjoint else getattr(ops, name)
    arguments = (*job.inputs(), *(([MARGIN] * 4, "reflect") if name == "pad" else ()))
    return partial(operator, *arguments, out=np.zeros_like(operator(*arguments)))


def _copy(job: Job) -> Run:
    """Reads and writes as many bytes in all as the operator. Its result is the count from 0."""
    source = np.arange(job.points_moved // 2, dtype=np.float32)
    target = np.zeros_like(source)

    def run() -> Result:
        np.copyto(target, source)
        return target

    return run


def _interpolation(job: Job) -> Run:
    def function(x: Any, other: Any) -> Any:
        if job.name == "warp":
            return ops.warp(x, other)
        return ops.activation(x.reshape(1, -1), other.reshape(1, -1), VMIN, VMAX, job.name).reshape(x.shape)

    if not job.gradients:
        return partial(function, *job.inputs())
    # Imported here, so that the other jobs run without torch.
    import torch

    torch.set_num_threads(1)
    leaves = [torch.from_numpy(array).requires_grad_() for array in job.inputs()]
    cotangent = torch.from_numpy(job.cotangent())

    def run() -> Result:
        result = function(*leaves)
        gradients = torch.autograd.grad(result, leaves, cotangent)
        return tuple([tensor.detach().numpy() for tensor in (result, *gradients)])

    return run


def forms(job: Job) -> Iterator[Form]:
    if job.name in MOVES:
        yield Form("defaults", None, partial(_move, job))
        yield Form("copy", None, partial(_copy, job))
    else:
        yield Form("defaults", None, partial(_interpolation, job))


def denoising(noisy: Array, steps: int) -> Run:
    denoise = denoising_example().denoise
    return lambda: denoise(noisy, steps)[0]
