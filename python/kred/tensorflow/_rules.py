"""The op's rules for tapes, accumulators and `vectorized_map`. They read nothing but the op."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import forwardprop
from tensorflow.python.ops.parallel_for import pfor

from .._operation import Reduction
from .._routine import Routine, from_text, unseal
from . import _namespace, _op, _xla


def register() -> None:
    tf.RegisterGradient(_op.NAME)(lambda op, *cotangents: _gradient(*_read(op.get_attr), op, cotangents))
    pfor.RegisterPFor(_op.NAME)(lambda node: _map(*_read(node.get_attr), node))
    forwardprop._SPECIAL_CASES[_op.NAME] = _tangent
    # Without this, a solve would be mapped by a loop.
    if "PreventGradient" not in pfor._pfor_converter_registry:
        pfor.RegisterPFor("PreventGradient")(_map_barrier)
    # TensorFlow has no rules for this op. Others' modules must fail, or fall back, as they did.
    tf.RegisterGradient(_xla.OP)(
        lambda op, *cotangents: _gradient(_read_module(op, LookupError), _op.IN_XLA, op, cotangents)
    )
    pfor.RegisterPFor(_xla.OP)(
        lambda node: _map(_read_module(node, pfor.ConversionNotImplementedError), _op.IN_XLA, node)
    )


def _read(attribute: Callable[[str], Any]) -> tuple[Routine, int]:
    text = attribute("program")
    return from_text(unseal(text if isinstance(text, str) else text.decode())), attribute("gpu")


def _read_module(op: Any, error: type[Exception]) -> Routine:
    text = _xla.program_of(op.get_attr("module"))
    if text is None:
        raise error(f"No rule is defined for an {_xla.OP} that is not kred's")
    return from_text(unseal(text))


def _operation(routine: Routine, place: int) -> Reduction:
    return Reduction(routine, "cpu" if place < 0 else f"cuda:{place}")


def _dense(values: Sequence[Any]) -> list[Any]:
    """The gradient of a gather comes as slices."""
    return [tf.convert_to_tensor(value) if isinstance(value, tf.IndexedSlices) else value for value in values]


def _gradient(routine: Routine, place: int, op: Any, cotangents: Sequence[Any]) -> list[Any]:
    inputs = list(op.inputs)[: len(routine.signature.arguments)]
    skipped = getattr(op, "skip_input_indices", None) or ()
    wrt = [position for position in range(len(inputs)) if position not in skipped]
    with _op.following(place == _op.IN_XLA):
        gradients = _operation(routine, place).pull_back(wrt, inputs, op.outputs, _dense(cotangents))
    found = dict(zip(wrt, gradients, strict=True))
    return [found.get(position) for position in range(len(op.inputs))]


def _tangent(
    attributes: Sequence[Any], inputs: Sequence[Any], outputs: Sequence[Any], tangents: Any
) -> list[Any]:
    """By default, an accumulator would differentiate the backward pass."""
    routine, place = _read(dict(zip(attributes[::2], attributes[1::2], strict=True)).__getitem__)
    wrt = [position for position, tangent in enumerate(tangents) if tangent is not None]
    with _op.following(place == _op.IN_XLA):
        found = _operation(routine, place).push_forward(
            wrt, inputs, outputs, _dense([tangents[k] for k in wrt])
        )
    return [
        tf.zeros_like(output) if tangent is None else tangent
        for tangent, output in zip(found, outputs, strict=True)
    ]


def _map(routine: Routine, place: int, node: Any) -> list[Any]:
    """The samples become a first batch axis, of one call."""
    signature, size = routine.signature, node.pfor.loop_len_vector[0]
    inputs = node.inputs[: len(signature.arguments)]
    if not any(item.is_stacked for item in inputs):
        return [pfor.wrap(result, False) for result in _op.run(routine, [item.t for item in inputs], place)]
    stacks = [item.t if item.is_stacked else item.t[None] for item in inputs]
    shapes = [tuple(stack.shape[1:]) for stack in stacks]
    samples = signature.map_over(None, shapes, [item.is_stacked for item in inputs])[0]
    operands = []
    for item, stack, shape, sample in zip(inputs, stacks, shapes, samples, strict=True):
        if sample is not None:
            stack = stack[(slice(None), *[None] * (len(sample) - len(shape)))]
            if not item.is_stacked:
                stack = tf.broadcast_to(stack, (size, *_namespace.shape(stack)[1:]))
        operands.append(item.t if sample is None else stack)
    return [
        pfor.wrap(
            result if slot.like < 0 else tf.reshape(result, (size, *_namespace.shape(stacks[slot.like])[1:])),
            True,
        )
        for result, slot in zip(_op.run(routine, operands, place), signature.results, strict=True)
    ]


def _map_barrier(node: Any) -> Any:
    value = tf.raw_ops.PreventGradient(input=node.inputs[0].t, message=node.get_attr("message"))
    return pfor.wrap(value, node.inputs[0].is_stacked)
