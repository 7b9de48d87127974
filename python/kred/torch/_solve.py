"""A solve as a torch function. Each derivative is one more solve, beside a derivative of the kernel."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.autograd import Function, forward_ad

from .._system import System
from . import _operands


def solve(system: System, alpha: Any, arguments: Sequence[Any]) -> Any:
    operands, dtype = _operands.normalise(system.kernel._signature, arguments)
    b = operands[system.unknown]
    if isinstance(alpha, torch.Tensor):
        alpha = _operands.operand(alpha, "alpha").to(b.device, b.dtype)
    else:
        alpha = _operands._constant(alpha, "alpha", b.dtype, b.device)
    b = b.expand(system.solution_shape(alpha, operands))
    return _solve_for(b, system, alpha, operands).to(dtype)


def _solve_for(b: Any, system: System, alpha: Any, operands: Sequence[Any]) -> Any:
    if not torch._C._functorch.is_legacy_batchedtensor(b):
        return KredSolve.apply(system, alpha, *system.with_unknown(operands, b))
    # The older vmap, which is behind `is_grads_batched`, never asks a function for its rule.
    level = torch._C._vmapmode_decrement_nesting() + 1
    try:
        solutions = _solve_for(torch._remove_batch_dim(b, level, 1, 0), system, alpha, operands)
    finally:
        torch._C._vmapmode_increment_nesting()
    return torch._add_batch_dim(solutions, 0, level)


class KredSolve(Function):  # type: ignore[misc]
    """`apply(system, alpha, *operands)`, where the right-hand side has the solution's shape."""

    @staticmethod
    def forward(system: System, alpha: Any, *operands: Any) -> Any:
        return system.solve(torch, alpha, operands)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        system, alpha, *operands = inputs
        ctx.system = system.for_derivatives()
        saved = alpha, *system.with_unknown(operands, output)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)

    @staticmethod
    def backward(ctx: Any, cotangent: Any) -> tuple[Any, ...]:
        system, (alpha, *operands) = ctx.system, ctx.saved_tensors
        _, for_alpha, *needed = ctx.needs_input_grad
        gradients: list[Any] = [None] * len(operands)
        if cotangent is None:
            return None, None, *gradients
        # The matrix is its own transpose.
        adjoint = _solve_for(cotangent, system, alpha, operands)
        gradients[system.unknown] = adjoint
        if wrt := [place for place, is_needed in enumerate(needed) if is_needed and place != system.unknown]:
            results = system.kernel.vjp(wrt)(*operands, -adjoint, **system.options)
            for place, gradient in zip(wrt, results, strict=True):
                gradients[place] = gradient
        in_alpha = -(adjoint * operands[system.unknown]).sum_to_size(alpha.shape) if for_alpha else None
        return None, in_alpha, *gradients

    @staticmethod
    def jvp(ctx: Any, _: None, alpha_dot: Any, *tangents: Any) -> Any:
        system = ctx.system
        # torch turns forward mode off here, which would hide these ops from an outer `jvp` as well.
        with forward_ad._set_fwd_grad_enabled(True):
            alpha, *operands = [forward_ad.unpack_dual(value, level=0).primal for value in ctx.saved_tensors]
            solution, change = operands[system.unknown], tangents[system.unknown]
            if change is None:
                change = torch.zeros_like(solution)
            if alpha_dot is not None:
                change = change - alpha_dot * solution
            if wrt := [
                k for k, tangent in enumerate(tangents) if tangent is not None and k != system.unknown
            ]:
                given = [tangents[place] for place in wrt]
                change = change - system.kernel.jvp(wrt)(*operands, *given, **system.options)
            return _solve_for(change, system, alpha, operands)

    @staticmethod
    def vmap(info: Any, dims: tuple[Any, ...], system: System, *inputs: Any) -> tuple[Any, int]:
        """The samples become a first batch axis."""
        unknown = 1 + system.unknown
        rank = inputs[unknown].dim() - (dims[1 + unknown] is not None)
        own_ranks = [2, *[slot.rank for slot in system.kernel._signature.arguments]]
        stacks = []
        for value, dim, own_rank in zip(inputs, dims[1:], own_ranks, strict=True):
            if dim is not None:
                value = value.movedim(dim, 0)
                value = value[(slice(None), *[None] * (rank - 2 + own_rank - value.dim() + 1))]
            stacks.append(value)
        stacks[unknown] = stacks[unknown].expand(info.batch_size, *[-1] * rank)
        return KredSolve.apply(system, *stacks), 0
