"""A call on tensors, and the choice of where it runs."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from .. import _devices
from .._routine import Routine
from . import _op, _operands


def call(routine: Routine, arguments: Sequence[Any], device: str | None = None) -> Sequence[Any]:
    operands, dtype = _operands.normalise(routine.signature, arguments)
    forward = routine.with_residuals() if _op.is_watched() else routine
    results = _op.run(forward, operands, _choose_place(device, operands))
    results = results[: len(routine.signature.results)]
    if dtype.size > 2:
        return results
    return [tf.cast(result, dtype) if result.dtype.is_floating else result for result in results]


def _choose_place(device: str | None, operands: Sequence[Any]) -> int:
    """XLA decides for itself. Otherwise the device that the caller names, else that of an operand."""
    if _op.is_for_xla():
        return _op.IN_XLA
    if device is not None:
        return _op.ON_CPU if device == "cpu" else _devices.ordinal(device)
    for value in operands:
        _, found, number = value.device.rpartition("GPU:")
        if found and number.isdigit():
            return int(number)
    return _op.ON_CPU
