"""The primitive `kred`. Each of its rules binds it again, with a routine that the compiler derives."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, xla

from .._routine import Routine
from . import _custom_call, _operands

_primitive = Primitive("kred")
_primitive.multiple_results = True


class Origin(NamedTuple):
    """What a tangent routine was derived from. Its transpose is then that routine's own backward pass."""

    forward: Routine
    wrt: tuple[int, ...]
    outputs: tuple[int, ...]


def call(routine: Routine, arguments: Sequence[Any], device: str | None = None) -> Sequence[Any]:
    operands, dtype = _operands.normalise(routine.signature, arguments)
    _operands.check_device(device, operands, routine.signature.labels)
    results = _bind(routine, operands)
    if dtype.itemsize > 2:
        return results
    return [
        result if slot.is_index else result.astype(dtype)
        for result, slot in zip(results, routine.signature.results, strict=True)
    ]


def vary_alike(values: Sequence[Any]) -> list[Any]:
    """In `shard_map`, all must vary over the same mesh axes. The cast's transpose then sums gradients."""
    own = [_varying(value) for value in values]
    axes = frozenset().union(*own)
    return [_vary(value, axes - varying) for value, varying in zip(values, own, strict=True)]


def _bind(routine: Routine, operands: Sequence[Any], origin: Origin | None = None) -> list[Any]:
    return list(_primitive.bind(*vary_alike(operands), routine=routine, origin=origin))


def _varying(value: Any) -> frozenset[Any]:
    if not isinstance(value, jax.core.Tracer):
        return frozenset()
    aval = jax.typeof(value)
    return frozenset(aval.mat.varying if hasattr(aval, "mat") else aval.vma)


def _vary(value: Any, axes: frozenset[Any]) -> Any:
    if not axes:
        return value
    names = tuple(sorted(axes, key=str))
    return (
        jax.lax.pcast(value, names, to="varying")
        if hasattr(jax.lax, "pcast")
        else jax.lax.pvary(value, names)
    )


def _evaluate_shapes(*avals: Any, routine: Routine, origin: Origin | None) -> list[Any]:
    signature = routine.signature
    shapes = routine.result_shapes([tuple(aval.shape) for aval in avals])
    model, indices = avals[signature.is_index.index(False)], _operands.index_dtype()
    for aval, slot, label in zip(avals, signature.arguments, signature.labels, strict=True):
        if any(axis is not None for axis in aval.sharding.spec):
            raise ValueError(
                f"{label} is sharded over an explicit mesh axis; call kred inside jax.shard_map, "
                "or under jax.sharding.auto_axes"
            )
        rows = aval.shape[-slot.rank] if slot.axes else 0
        if type(rows) is int and rows > np.iinfo(indices).max and any(s.is_index for s in signature.results):
            raise ValueError(f"{label} has {rows} rows, too many for {indices} indices; set jax_enable_x64")
    # The model's type says over which mesh axes it varies.
    sharding = model.sharding.update(spec=jax.sharding.PartitionSpec())
    return [
        model.update(
            shape=shape, dtype=indices if slot.is_index else model.dtype, weak_type=False, sharding=sharding
        )
        for shape, slot in zip(shapes, signature.results, strict=True)
    ]


def _jvp(
    primals: Sequence[Any], tangents: Sequence[Any], *, routine: Routine, origin: Origin | None
) -> tuple[list[Any], list[Any]]:
    """Two calls, since reverse mode must be able to keep the first and transpose the second."""
    signature = routine.signature
    wrt = tuple(
        k for k, tangent in enumerate(tangents) if type(tangent) is not ad.Zero and not signature.is_index[k]
    )
    found = {}
    if wrt and signature.float_results:
        forward = routine.with_residuals()
        # With no residuals it is the same routine, and may still be transposed.
        results = _bind(forward, primals, origin if forward.text == routine.text else None)
        saved = [results[position] for position in forward.signature.saved_results]
        operands = [*primals, *saved, *[tangents[position] for position in wrt]]
        own = Origin(forward, wrt, signature.float_results)
        found = dict(
            zip(own.outputs, _bind(forward.derive("tangent", wrt, own.outputs), operands, own), strict=True)
        )
    else:
        results = _bind(routine, primals, origin)
    results = results[: len(signature.results)]
    return results, [
        found[k] if k in found else ad.Zero(jax.typeof(result).to_tangent_aval())
        for k, result in enumerate(results)
    ]


def _transpose(
    cotangents: Sequence[Any], *operands: Any, routine: Routine, origin: Origin | None
) -> list[Any]:
    linear = [position for position, value in enumerate(operands) if ad.is_undefined_primal(value)]
    given = [k for k in routine.signature.float_results if type(cotangents[k]) is not ad.Zero]
    gradients: list[Any] = [None] * len(operands)
    if not given:
        return gradients
    if any(position in routine.takes_saved for position in linear):
        # JAX takes all that the forward call gave to be linear, a softmax's total too.
        raise NotImplementedError(
            "kred cannot transpose a derivative of this reduction in an operand; use jax.vjp"
        )
    pulled = [cotangents[k] for k in given]
    start = len(operands) - (len(origin.wrt) if origin else 0)
    if origin is not None and linear[0] >= start:
        wrt = tuple(origin.wrt[position - start] for position in linear)
        known = list(operands[:start])
        # A gradient has its argument's shape, and vmap may have given a tangent more axes than that.
        for argument, position in zip(wrt, linear, strict=True):
            known[argument] = _broadcast(known[argument], operands[position].aval.shape)
        backward = origin.forward.derive("backward", wrt, tuple(origin.outputs[k] for k in given))
        found = _bind(backward, [*known, *pulled])
    else:
        known = [
            jnp.zeros(value.aval.shape, value.aval.dtype) if position in linear else value
            for position, value in enumerate(operands)
        ]
        found = _bind(routine.derive("vjp", tuple(linear), tuple(given)), [*known, *pulled])
    for position, gradient in zip(linear, found, strict=True):
        gradients[position] = _sum_to(gradient, operands[position].aval.shape)
    return gradients


def _broadcast(value: Any, shape: tuple[Any, ...]) -> Any:
    return (
        value
        if jnp.shape(value) == shape
        else jnp.broadcast_to(value, jnp.broadcast_shapes(jnp.shape(value), shape))
    )


def _sum_to(value: Any, shape: tuple[Any, ...]) -> Any:
    if value.shape == shape:
        return value
    padded = (1,) * (value.ndim - len(shape)) + shape
    return value.sum([axis for axis, length in enumerate(padded) if length == 1]).reshape(shape)


def _map(
    operands: Sequence[Any], dims: Sequence[int | None], *, routine: Routine, origin: Origin | None
) -> tuple[list[Any], list[int]]:
    """The samples become a first batch axis, of one call."""
    size = next(value.shape[dim] for value, dim in zip(operands, dims, strict=True) if dim is not None)
    stacks = [
        jnp.expand_dims(value, 0) if dim is None else jnp.moveaxis(value, dim, 0)
        for value, dim in zip(operands, dims, strict=True)
    ]
    samples, shapes = routine.signature.map_over(
        size, [tuple(stack.shape[1:]) for stack in stacks], [dim is not None for dim in dims]
    )
    batched = [
        value if sample is None else jnp.broadcast_to(stack.reshape(stack.shape[0], *sample), (size, *sample))
        for value, stack, sample in zip(operands, stacks, samples, strict=True)
    ]
    results = _bind(routine, batched, origin)
    return [
        result if shape is None else result.reshape(shape)
        for result, shape in zip(results, shapes, strict=True)
    ], [0] * len(results)


_custom_call.register()
_primitive.def_impl(partial(xla.apply_primitive, _primitive))
_primitive.def_abstract_eval(_evaluate_shapes)
for _platform in "cpu", "cuda":
    mlir.register_lowering(_primitive, _custom_call.lower, platform=_platform)
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _map
