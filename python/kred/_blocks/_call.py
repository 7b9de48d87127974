"""A whole call: its checks, each step in turn, and the batch axes of its results."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _arrays, _protocols
from .._arrays import FLOAT64
from .._routine import Routine
from ._steps import Step, plan_of
from ._sweep import Tasks, sweep


def model(value: Any) -> Any:
    """What stands for `value` in NumPy's checks and promotion."""
    return np.empty(0, value.dtype) if _is_blocked(value) else value


def call(
    routine: Routine,
    arguments: Sequence[Any],
    device: str | None,
    kind: str,
    tasks_for: Callable[[Step, Sequence[Any], np.dtype[Any]], Tasks],
) -> list[Any]:
    """The routine's results. `kind` names the arrays in errors."""
    signature, plan = routine.signature, plan_of(routine.text)
    if signature.ranges:
        raise TypeError(f"ranges= does not work with {kind}; pass NumPy arrays, or mask the formula")
    if any(step.needs_positions for step in plan.steps):
        raise TypeError(
            f"a formula over a grid, or one that reads its indices, does not work with {kind}; "
            "pass NumPy arrays"
        )
    models = _arrays.normalise([model(value) for value in arguments], signature)
    dtype = _arrays.common_dtype(
        [m for m, index in zip(models, signature.is_index, strict=True) if not index]
    )
    with np.errstate(over="ignore"):
        operands: list[Any] = [
            value if _is_blocked(value) else np.array(own, dtype) if type(own) is float else own
            for value, own in zip(arguments, models, strict=True)
        ]
    shapes = routine.result_shapes([tuple(map(int, operand.shape)) for operand in operands])

    arrays = {number: array if array.shape else array.reshape(1) for number, array in enumerate(operands)}
    for step in plan.steps:
        inputs = [arrays[number] for number in step.inputs]
        arrays |= sweep(step, inputs, dtype, device, tasks_for(step, inputs, dtype))

    batch = np.broadcast_shapes(
        *[arrays[number].shape[: -slot.rank] for number, slot in enumerate(signature.arguments)]
    )
    return [
        _fit(arrays[number], (*batch, *arrays[number].shape[-slot.rank :]), shape)
        for number, slot, shape in zip(plan.results, signature.results, shapes, strict=True)
    ]


def _is_blocked(value: Any) -> bool:
    return _protocols.is_dask(value) or _protocols.is_sparse(value)


def _fit(array: Any, full: tuple[int, ...], wanted: tuple[int, ...]) -> Any:
    """A step has only its operands' batch axes. A result has all, or is summed to its argument's shape."""
    if array.shape != full:
        array = np.broadcast_to(array, full).copy()
    if full == wanted:
        return array
    padded = (1,) * (len(full) - len(wanted)) + wanted
    axes = tuple([axis for axis, length in enumerate(full) if length != padded[axis]])
    with np.errstate(all="ignore"):
        return array.sum(axes, dtype=FLOAT64, keepdims=True).astype(array.dtype).reshape(wanted)
