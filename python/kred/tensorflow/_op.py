"""Runs a routine on tensors: as the op `Kred`, or under XLA as a custom call.

The op holds a routine's whole text, so that a saved graph stands alone. TensorFlow generates no wrapper for
an op that its C API registers, so this module uses the private functions that such a wrapper would.
"""

import contextlib
import contextvars
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_def_library

from .._routine import Routine
from . import _library, _xla  # noqa: F401

NAME = "Kred"
# A place is one of these, or a GPU's number.
ON_CPU, IN_XLA = -1, -2

_follows_xla = contextvars.ContextVar("follows_xla", default=False)


def run(routine: Routine, operands: Sequence[Any], place: int) -> list[Any]:
    """The results for tensors of the working dtype. Only a routine with its residuals has derivatives."""
    signature = routine.signature
    shapes = routine.result_shapes([tuple(value.shape) for value in operands])
    working = operands[signature.is_index.index(False)].dtype
    types = [tf.int64 if slot.is_index else working for slot in signature.results]
    inputs = list(operands)
    attributes = (
        *("program", routine.sealed, "gpu", place),
        *("Tin", [value.dtype.as_datatype_enum for value in inputs]),
        *("Tout", [dtype.as_datatype_enum for dtype in types]),
    )
    if tf.executing_eagerly():
        results = execute.execute(NAME.encode(), len(types), inputs, attributes, context.context())
    else:
        if place == IN_XLA:
            op = _xla.make_op(routine, inputs, shapes, types)
        else:
            *_, op, _ = op_def_library._apply_op_helper(
                NAME, arguments=inputs, program=routine.sealed, gpu=place, Tout=types
            )
            # TensorFlow reads loops and branches back from their definitions, which keep no other shapes.
            op._set_shape_list_attr("_output_shapes", list(map(tf.TensorShape, shapes)))
        inputs, results = op.inputs[: len(inputs)], op.outputs
        for result, shape in zip(results, shapes, strict=True):
            result.set_shape(shape)
    if execute.must_record_gradient():
        execute.record_gradient(NAME, inputs, attributes, list(results))
    return list(results)


def is_watched() -> bool:
    """Whether a derivative may follow."""
    return not tf.executing_eagerly() or bool(execute.must_record_gradient())


def is_for_xla() -> bool:
    if tf.executing_eagerly():
        return False
    return _follows_xla.get() or tf.__internal__.get_enclosing_xla_context() is not None


@contextlib.contextmanager
def following(for_xla: bool) -> Iterator[None]:
    """The derivatives of a compiled function are compiled too, but are traced outside XLA's context."""
    token = _follows_xla.set(for_xla)
    try:
        yield
    finally:
        _follows_xla.reset(token)
