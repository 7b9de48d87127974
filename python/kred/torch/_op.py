"""The operator `kred::run`, and its rules for autograd, vmap and tracing.

Each rule is one more call, of a routine that the compiler derives. The operator takes the routine's
whole text, so that a saved graph stands alone.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function, forward_ad

from .._routine import Routine, from_text
from . import _cpu, _cuda, _operands

_library = torch.library.Library("kred", "DEF")
_library.define("run(str program, Tensor[] operands) -> Tensor[]", tags=torch.Tag.pt2_compliant_tag)
_run = torch.ops.kred.run.default


def call(routine: Routine, arguments: Sequence[Any], device: str | None = None) -> Sequence[Any]:
    """The routine's results. Plain eager calls bypass the dispatcher, which costs more than a small run."""
    if device is not None and _operands.must_travel(routine.signature, arguments, device):
        moved = [
            value.to(device) if isinstance(value, Tensor) and place not in routine.signature.ranges else value
            for place, value in enumerate(arguments)
        ]
        return [result.to("cpu") for result in call(routine, moved)]
    if not torch.compiler.is_compiling() and _is_plain(routine, arguments):
        records = _requires_grad(arguments) or forward_ad._current_level >= 0
        forward = routine.with_residuals() if records else routine
        results = _cpu.run(forward, arguments)
        if results is NotImplemented:
            results = _cuda.run(forward, arguments)
        if results is not NotImplemented:
            if records:
                results = _record((forward, results), *arguments)[: len(routine.signature.results)]
            return results  # type: ignore[no-any-return]
    operands, dtype = _operands.normalise(routine.signature, arguments)
    results = _run(routine.text, operands)
    if dtype.itemsize == 2:
        return [result.to(dtype) if result.is_floating_point() else result for result in results]
    return results  # type: ignore[no-any-return]


def _is_plain(routine: Routine, arguments: Sequence[Any]) -> bool:
    """Whether no transform or tracer is watching, and the tensors' memory holds their values."""
    if (
        torch._C._are_functorch_transforms_active()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._is_tracing()
    ):
        return False
    has_floats = False
    for value, is_index in zip(arguments, routine.signature.is_index, strict=True):
        if type(value) is not float and isinstance(value, Tensor):
            if value.is_neg():
                return False
            has_floats |= not is_index
    return has_floats


def _requires_grad(operands: Sequence[Any]) -> bool:
    if torch.is_grad_enabled():
        for value in operands:
            if getattr(value, "requires_grad", False):
                return True
    return False


class _Differentiable(Function):  # type: ignore[misc]
    """The derivatives of `apply(routine, *operands)`, where `routine` is a "forward" one."""

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> tuple[Any, ...]:
        needed = ctx.needs_input_grad[1:]
        given = [cotangent is not None for cotangent in cotangents]
        gradients: list[Any] = [None] * (1 + len(needed))
        if True in given:
            wrt = _positions(needed)
            backward = ctx.routine.derive("backward", wrt, _positions(given))
            results = call(backward, [*_restore(ctx), *compress(cotangents, given)])
            for number, position in enumerate(wrt):
                gradients[1 + position] = results[number]
        return tuple(gradients)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
        signature = ctx.routine.signature
        given = [tangent is not None for tangent in tangents]
        wrt, operands = _positions(given), [*_restore(ctx), *compress(tangents, given)]
        # An outer forward mode would not see any torch op applied here, so the results stay untouched.
        results = iter(call(ctx.routine.derive("tangent", wrt), operands) if signature.float_results else ())
        return tuple([None if slot.is_index else next(results) for slot in signature.results])


def _positions(flags: Sequence[bool]) -> tuple[int, ...]:
    return tuple(compress(range(len(flags)), flags))


def _save(ctx: Any, routine: Routine, operands: Sequence[Any], results: Sequence[Any]) -> None:
    saved = list(operands)
    ctx.routine = routine
    ctx.numbers = [(position, value) for position, value in enumerate(saved) if type(value) in (float, int)]
    for position, _ in ctx.numbers:
        saved[position] = None
    for position in routine.signature.saved_results:
        saved.append(results[position])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*saved)
    ctx.save_for_forward(*saved)


def _restore(ctx: Any) -> list[Any]:
    saved = list(ctx.saved_tensors)
    for position, value in ctx.numbers:
        saved[position] = value
    return saved


class Kred(_Differentiable):
    """Records a plain eager call. A `forward` that takes `ctx` is cheaper, but torch.func refuses it."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Routine, tuple[Any, ...]], *operands: Any) -> tuple[Any, ...]:
        routine, results = call
        _save(ctx, routine, operands, results)
        return results


# Function.apply first looks for transforms and their leftovers, which a plain call has ruled out.
_record = super(Function, Kred).apply


class KredOp(_Differentiable):
    """For calls that come through the dispatcher."""

    @staticmethod
    def forward(routine: Routine, *operands: Any) -> tuple[Any, ...]:
        with torch._C._AutoDispatchBelowAutograd():
            return tuple(_run(routine.text, operands))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
        _save(ctx, inputs[0], inputs[1:], output)

    @staticmethod
    def vmap(info: Any, dims: tuple[Any, ...], routine: Routine, *operands: Any) -> tuple[Any, int]:
        return tuple(_map(routine, operands, dims[1:], info.batch_size)), 0


def _map(routine: Routine, operands: Sequence[Any], dims: Sequence[int | None], size: int) -> list[Any]:
    """The results for `size` samples, which each operand holds along its entry in `dims`, if any."""
    stacks = [
        value.unsqueeze(0) if dim is None else value.movedim(dim, 0)
        for value, dim in zip(operands, dims, strict=True)
    ]
    samples, shapes = routine.signature.map_over(
        size, [tuple(stack.shape[1:]) for stack in stacks], [dim is not None for dim in dims]
    )
    batched = [
        value if sample is None else stack.reshape(stack.shape[0], *sample).expand(size, *sample)
        for value, stack, sample in zip(operands, stacks, samples, strict=True)
    ]
    results = _run(routine.text, batched)
    return [
        result if shape is None else result.reshape(shape)
        for result, shape in zip(results, shapes, strict=True)
    ]


def _is_differentiating() -> bool:
    if not torch._C._is_fwd_grad_enabled():
        # This is inside a `jvp`, where a torch op would lose the outer tangents.
        return False
    levels = torch._C._functorch.get_interpreter_stack() or ()
    return any(level.key() != torch._C._functorch.TransformType.Vmap for level in levels)


def _run_with_rules(text: str, operands: list[Any]) -> list[Any]:
    routine = from_text(text)
    if not torch.is_grad_enabled() and _is_differentiating():
        # torch.func turns grad mode back on around a Function. A copy made now keeps only its tangents.
        operands = [value.clone() for value in operands]
    return list(KredOp.apply(routine.with_residuals(), *operands)[: len(routine.signature.results)])


def _has_tangent(value: Any) -> bool:
    # Compiled graphs open a dual level without telling `forward_ad`, so only the tensor knows.
    return not value.is_inference() and forward_ad.unpack_dual(value, level=0).tangent is not None


def _run_with_autograd(text: str, operands: list[Any]) -> list[Any]:
    if _requires_grad(operands) or any(map(_has_tangent, operands)):
        return _run_with_rules(text, operands)
    with torch._C._AutoDispatchBelowAutograd():
        return _run(text, operands)  # type: ignore[no-any-return]


def _run_on_batches(text: str, operands: list[Any]) -> list[Any]:
    """The older vmap, which is behind `is_grads_batched` and `jacobian(vectorize=True)`."""
    level = torch._C._vmapmode_decrement_nesting() + 1
    try:
        # An operand that is not mapped gets an axis of length 1.
        stacks = [torch._remove_batch_dim(value, level, 1, 0) for value in operands]
        size = next((len(stack) for stack in stacks if len(stack) != 1), 1)
        results = _map(from_text(text), stacks, [0] * len(stacks), size)
    finally:
        torch._C._vmapmode_increment_nesting()
    return [torch._add_batch_dim(result, 0, level) for result in results]


def _run_on_memory(run: Callable[[Routine, Sequence[Any]], Any], text: str, operands: list[Any]) -> list[Any]:
    routine = from_text(text)
    results = run(routine, operands)
    if results is NotImplemented:
        # Copies are aligned, and of the plain type.
        operands = _operands.normalise(routine.signature, operands)[0]
        results = run(routine, [value.as_subclass(Tensor).clone() for value in operands])
    return list(results)


def _run_on_shapes(text: str, operands: list[Any]) -> list[Any]:
    signature = from_text(text).signature
    shapes = signature.result_shapes([tuple(value.shape) for value in operands])
    dtype = torch.float64 if any(value.dtype is torch.float64 for value in operands) else torch.float32
    return [
        operands[0].new_empty(shape, dtype=torch.int64 if slot.is_index else dtype)
        for slot, shape in zip(signature.results, shapes, strict=True)
    ]


_library.impl("run", partial(_run_on_memory, _cpu.run), "CPU")
_library.impl("run", partial(_run_on_memory, _cuda.run), "CUDA")
_library.impl("run", _run_with_autograd, "Autograd")
# torch.func comes here before any of its transforms. Left to "Autograd", forward mode would give zeros.
_library.impl("run", _run_with_rules, "FuncTorchDynamicLayerFrontMode")
_library.impl("run", _run_on_batches, "Batched")
# Fake tensors come here too. register_fake would add a search of every module to the first call.
_library.impl("run", _run_on_shapes, "Meta")
# For saved graphs, which hold no cast for an operand that was float32 when they were traced.
torch.library.register_autocast("kred::run", "cpu", torch.float32, lib=_library)
torch.library.register_autocast("kred::run", "cuda", torch.float32, lib=_library)
