"""The op `Kred`, and its rules for tapes, accumulators and `vectorized_map`.

The op holds a routine's whole text, so that a saved graph stands alone. TensorFlow generates no wrapper for
an op that its C API registers, so this module uses the private functions that such a wrapper would.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context, execute, forwardprop
from tensorflow.python.framework import op_def_library
from tensorflow.python.ops.parallel_for import pfor

from .._operation import Reduction
from .._routine import Routine, from_text
from . import _library, _namespace  # noqa: F401

_NAME = "Kred"
ON_CPU = -1


def run(routine: Routine, operands: Sequence[Any], gpu: int) -> list[Any]:
    """The results for tensors of the working dtype. Only a routine with its residuals has derivatives."""
    signature = routine.signature
    shapes = routine.result_shapes([tuple(value.shape) for value in operands])
    working = operands[signature.is_index.index(False)].dtype
    types = [tf.int64 if slot.is_index else working for slot in signature.results]
    inputs = list(operands)
    attributes = (
        *("program", routine.text, "gpu", gpu),
        *("Tin", [value.dtype.as_datatype_enum for value in inputs]),
        *("Tout", [dtype.as_datatype_enum for dtype in types]),
    )
    if tf.executing_eagerly():
        results = execute.execute(_NAME.encode(), len(types), inputs, attributes, context.context())
    else:
        *_, op, _ = op_def_library._apply_op_helper(
            _NAME, arguments=inputs, program=routine.text, gpu=gpu, Tout=types
        )
        inputs, results = op.inputs, op.outputs
        for result, shape in zip(results, shapes, strict=True):
            result.set_shape(shape)
    if execute.must_record_gradient():
        execute.record_gradient(_NAME, inputs, attributes, list(results))
    return list(results)


def is_watched() -> bool:
    """Whether a derivative may follow."""
    return not tf.executing_eagerly() or bool(execute.must_record_gradient())


def _routine_of(text: str | bytes) -> Routine:
    return from_text(text if isinstance(text, str) else text.decode())


def _operation_of(text: str | bytes, gpu: int) -> Reduction:
    return Reduction(_routine_of(text), "cpu" if gpu == ON_CPU else f"cuda:{gpu}")


def _dense(values: Sequence[Any]) -> list[Any]:
    """The gradient of a gather comes as slices."""
    return [tf.convert_to_tensor(value) if isinstance(value, tf.IndexedSlices) else value for value in values]


def _gradient(op: Any, *cotangents: Any) -> list[Any]:
    inputs, skipped = list(op.inputs), getattr(op, "skip_input_indices", None) or ()
    wrt = [k for k, value in enumerate(inputs) if value.dtype.is_floating and k not in skipped]
    operation = _operation_of(op.get_attr("program"), op.get_attr("gpu"))
    found = dict(zip(wrt, operation.pull_back(wrt, inputs, op.outputs, _dense(cotangents)), strict=True))
    return [found.get(position) for position in range(len(inputs))]


def _tangent(
    attributes: Sequence[Any], inputs: Sequence[Any], outputs: Sequence[Any], tangents: Any
) -> list[Any]:
    """By default, an accumulator would differentiate the backward pass."""
    named = dict(zip(attributes[::2], attributes[1::2], strict=True))
    wrt = [k for k, value in enumerate(inputs) if value.dtype.is_floating and tangents[k] is not None]
    given = _dense([tangents[position] for position in wrt])
    found = _operation_of(named["program"], named["gpu"]).push_forward(wrt, inputs, outputs, given)
    return [
        tf.zeros_like(output) if tangent is None else tangent
        for tangent, output in zip(found, outputs, strict=True)
    ]


def _map(node: Any) -> list[Any]:
    """The samples become a first batch axis, of one call."""
    routine, size = _routine_of(node.get_attr("program")), node.pfor.loop_len_vector[0]
    signature = routine.signature
    stacks = [item.t if item.is_stacked else item.t[None] for item in node.inputs]
    shapes = [tuple(stack.shape[1:]) for stack in stacks]
    samples = signature.map_over(None, shapes, [item.is_stacked for item in node.inputs])[0]
    operands = []
    for item, stack, shape, sample in zip(node.inputs, stacks, shapes, samples, strict=True):
        if sample is not None:
            stack = stack[(slice(None), *[None] * (len(sample) - len(shape)))]
            if not item.is_stacked:
                stack = tf.broadcast_to(stack, (size, *_namespace.shape(stack)[1:]))
        operands.append(item.t if sample is None else stack)
    results = run(routine, operands, node.get_attr("gpu"))
    return [
        pfor.wrap(
            result if slot.like < 0 else tf.reshape(result, (size, *_namespace.shape(stacks[slot.like])[1:])),
            True,
        )
        for result, slot in zip(results, signature.results, strict=True)
    ]


tf.RegisterGradient(_NAME)(_gradient)
forwardprop._SPECIAL_CASES[_NAME] = _tangent
pfor.RegisterPFor(_NAME)(_map)
