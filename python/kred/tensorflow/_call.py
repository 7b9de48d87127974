"""A call on tensors: the op, or under XLA a custom call."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from .. import _devices
from .._operation import Reduction
from .._routine import Routine
from . import _gradients, _op, _operands, _xla


def call(routine: Routine, arguments: Sequence[Any], device: str | None = None) -> Sequence[Any]:
    operands, dtype = _operands.normalise(routine.signature, arguments)
    forward = routine.with_residuals() if _op.is_watched() else routine
    if not _gradients.is_for_xla():
        results = _op.run(forward, operands, _choose_gpu(device, operands))
    else:
        wrt = [
            k for k, value in enumerate(arguments) if tf.is_tensor(value) and operands[k].dtype.is_floating
        ]
        if wrt and routine.signature.float_results:
            results = _gradients.record(
                Reduction(forward, None), lambda own: _xla.run(forward, own), operands, wrt
            )
        else:
            results = _xla.run(routine, [tf.stop_gradient(value) for value in operands])
    results = results[: len(routine.signature.results)]
    if dtype.size > 2:
        return results
    return [tf.cast(result, dtype) if result.dtype.is_floating else result for result in results]


def _choose_gpu(device: str | None, operands: Sequence[Any]) -> int:
    """The one that the caller names, else one that an operand is known to be on."""
    if device is not None:
        return _op.ON_CPU if device == "cpu" else _devices.ordinal(device)
    for value in operands:
        _, found, number = value.device.rpartition("GPU:")
        if found and number.isdigit():
            return int(number)
    return _op.ON_CPU
