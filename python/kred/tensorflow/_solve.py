"""A solve in TensorFlow: a Python loop on eager tensors, and a `tf.while_loop` in a graph."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record as tapes

from .._operation import Solve
from .._system import System
from . import _namespace, _op, _operands


def solve(system: System, alpha: Any, arguments: Sequence[Any]) -> Any:
    signature = system.kernel._signature
    operands, dtype = _operands.normalise(signature, arguments)
    b, alpha = operands[system.unknown], _operands.read(alpha, "alpha")
    shape = system.solution_shape(alpha, operands)
    lengths = _operands.result_shapes(signature, operands)[0]
    if None in (shape[-2], b.shape[-2]):
        message = f"the matrix must be square, with as many rows as {signature.labels[system.unknown]}"
        with tf.control_dependencies([tf.debugging.assert_equal(lengths[-2], tf.shape(b)[-2], message)]):
            lengths = tf.identity(lengths)
    for value, cut in (alpha, 0), (system.options.get("ranges"), 2):
        if len(getattr(value, "shape", ())) > 2:
            own = tf.shape(value, out_type=tf.int32)
            lengths = tf.broadcast_dynamic_shape(lengths, tf.concat([own[:-2], [1, 1]], 0) if cut else own)

    def spread(value: Any) -> Any:
        result = tf.broadcast_to(_operands.convert(value, b.dtype), lengths)
        # An accumulator cannot follow tf.ensure_shape.
        result.set_shape(shape)
        return result

    def compute(values: list[Any]) -> list[Any]:
        return [system.solve(_namespace, values[0], values[1:], None if tf.executing_eagerly() else _loop)]

    shift: Any = alpha if type(alpha) is float else spread(alpha)
    values = [shift, *system.with_unknown(operands, spread(b))]
    wrt = [
        k
        for k, value in enumerate((alpha, *arguments))
        if tf.is_tensor(value) and values[k].dtype.is_floating
    ]
    solution = _record(Solve(system), compute, values, wrt) if wrt else compute(values)
    return tf.cast(solution[0], dtype)


def _record(
    operation: Solve, compute: Callable[[list[Any]], list[Any]], values: Sequence[Any], wrt: Sequence[int]
) -> list[Any]:
    """`compute(values)`, which TensorFlow differentiates by the operation's rules and never by its ops."""
    # The rules may run in the graph of this one's gradient, which can read only this one's own tensors.
    arguments = [tf.identity(value) if tf.is_tensor(value) else value for value in values]
    for_xla, inputs = _op.is_for_xla(), [arguments[position] for position in wrt]

    def apply(rule: Callable[..., list[Any]], given: Sequence[Any]) -> list[Any]:
        with _op.following(for_xla):
            dense = [None if value is None else tf.convert_to_tensor(value) for value in given]
            return rule(wrt, arguments, results, dense)

    def backward(*cotangents: Any, variables: Any = None) -> Any:
        gradients = apply(operation.pull_back, cotangents)
        # A preconditioner may read variables, but the solution does not depend on them.
        return gradients if variables is None else (gradients, [None] * len(variables))

    def in_graph(*_: Any) -> tuple[list[Any], Any]:
        # vectorized_map drops a custom gradient, and the one that is left would be wrong.
        message = "kred's solve has no gradient from outside a vectorized_map; give it batch axes instead"
        return [tf.raw_ops.PreventGradient(input=compute(arguments)[0], message=message)], backward

    # A custom gradient serves the derivatives of a whole graph, but would give an accumulator zeros.
    with tapes.stop_recording():
        results = compute(arguments) if tf.executing_eagerly() else tf.custom_gradient(in_graph)(*inputs)
    tapes.record_operation(
        "KredSolve", results, inputs, backward, lambda *tangents: apply(operation.push_forward, tangents)
    )
    return list(results)


def _loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], state: Any) -> Any:
    state = tf.nest.map_structure(tf.convert_to_tensor, state)

    def step(old: Any) -> list[Any]:
        return [tf.nest.map_structure(lambda new, first: tf.ensure_shape(new, first.shape), body(old), state)]

    return tf.nest.map_structure(tf.stop_gradient, tf.while_loop(condition, step, [state])[0])
