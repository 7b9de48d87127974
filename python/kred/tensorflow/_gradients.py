"""Gives an operation's derivatives to TensorFlow, where the op `Kred` does not carry them."""

import contextvars
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record as tapes

from .._operation import Operation

# The backward pass of a compiled function is compiled too, but is traced outside XLA's context.
_follows_xla = contextvars.ContextVar("follows_xla", default=False)


def is_for_xla() -> bool:
    if tf.executing_eagerly():
        return False
    return _follows_xla.get() or tf.__internal__.get_enclosing_xla_context() is not None


def record(
    operation: Operation,
    compute: Callable[[list[Any]], list[Any]],
    arguments: Sequence[Any],
    wrt: Sequence[int],
) -> list[Any]:
    """`compute(arguments)`, which TensorFlow differentiates by the operation's rules and never by its ops."""
    for_xla, inputs = is_for_xla(), [arguments[position] for position in wrt]

    def apply(rule: Callable[..., list[Any]], values: Sequence[Any]) -> list[Any]:
        token = _follows_xla.set(for_xla)
        try:
            dense = [None if value is None else tf.convert_to_tensor(value) for value in values]
            return rule(wrt, arguments, results, dense)
        finally:
            _follows_xla.reset(token)

    def backward(*cotangents: Any, variables: Any = None) -> Any:
        gradients = apply(operation.pull_back, cotangents)
        # A preconditioner may read variables, but the solution does not depend on them.
        return gradients if variables is None else (gradients, [None] * len(variables))

    def function(*tensors: Any) -> tuple[list[Any], Any]:
        stopped = dict(zip(wrt, map(tf.stop_gradient, tensors), strict=True))
        return compute([stopped.get(position, value) for position, value in enumerate(arguments)]), backward

    # A custom gradient serves the derivatives of a whole graph. In a graph, it would give an accumulator zeros.
    with tapes.stop_recording():
        results = compute(list(arguments)) if tf.executing_eagerly() else tf.custom_gradient(function)(*inputs)
    tapes.record_operation(
        "KredOperation", results, inputs, backward, lambda *tangents: apply(operation.push_forward, tangents)
    )
    return list(results)
