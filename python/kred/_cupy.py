"""The CuPy adapter. The first CuPy array that kred meets imports it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import cupy
import numpy as np

from . import _arrays, _devices
from ._checks import type_name
from ._routine import Routine
from ._system import System

namespace = cupy

_DTYPES = {_arrays.FLOAT32: "float32", _arrays.FLOAT64: "float64", _arrays.INT64: "int64"}


def call(routine: Routine, arguments: Sequence[Any], device: str | None = None) -> Any:
    labelled = list(zip(routine.signature.labels, arguments, strict=True))
    places = [(label, value) for label, value in labelled if isinstance(value, cupy.ndarray)]
    first, actual = _devices.common(
        [(label, _place(value)) for label, value in places], "copy it with cupy.array on that device"
    )
    if device is not None:
        _devices.require(device, first, actual)
    for position in routine.signature.ranges:
        label, value = labelled[position]
        labelled[position] = label, value.get() if isinstance(value, cupy.ndarray) else value
    models = _arrays.normalise(
        [
            value if position in routine.signature.ranges else _model(value, label)
            for position, (label, value) in enumerate(labelled)
        ],
        routine.signature,
    )
    gpu = _devices.ordinal(actual)
    # CuPy's stream, allocator and kernels are those of its current device.
    with cupy.cuda.Device(gpu):
        operands = [_convert(value, model) for (_, value), model in zip(labelled, models, strict=True)]
        stream = cupy.cuda.get_current_stream().ptr
        results = routine.runner.enqueue([_describe(value) for value in operands], gpu, stream, _allocate)
    if results is NotImplemented:
        # A copy is no remedy, since CuPy's own kernels would fault on such an array.
        raise ValueError("a CuPy array is not aligned to the size of its elements")
    return results


def solve(system: System, alpha: Any, arguments: Sequence[Any]) -> Any:
    signature, b = system.kernel._signature, arguments[system.unknown]
    if not isinstance(b, cupy.ndarray):
        label = signature.labels[system.unknown]
        raise TypeError(f"{label} is a {type_name(b)}, among CuPy arrays; convert it with cupy.asarray")
    floats = [value for value, index in zip(arguments, signature.is_index, strict=True) if not index]
    with b.device:
        operands = system.with_unknown(arguments, cupy.asarray(b, dtype=common_dtype(floats)))
        return system.solve_plainly(cupy, operand(alpha, "alpha"), operands)


def operand(value: Any, name: str) -> Any:
    _arrays.array(_model(value, name), name)
    return value


def to_numpy(value: Any, name: str) -> Any:
    return value.get()


def read_ranges(ranges: Any, convert: Callable[[Any], Any]) -> Any:
    return convert(ranges)


def common_dtype(values: Iterable[Any]) -> Any:
    return _arrays.common_dtype([_model(value, "an operand") for value in values])


def check_target(target: Any, result: Any, name: str) -> None:
    if not isinstance(target, cupy.ndarray):
        raise TypeError(f"{name} must be a CuPy array, as the arguments are, not {type_name(target)}")
    if target.dtype != result.dtype:
        raise TypeError(f"{name} has dtype {target.dtype}, but the result has dtype {result.dtype}")
    if _place(target) != _place(result):
        raise ValueError(f"{name} is on device {_place(target)}, but the result is on {_place(result)}")


def fill(target: Any, result: Any) -> None:
    with cupy.cuda.Device(result.device.id):
        target[...] = result


def _place(array: Any) -> str:
    return f"cuda:{array.device.id}"


def _model(value: Any, name: str) -> Any:
    """What stands for `value` in NumPy's checks and promotion. Numbers and lists stand for themselves."""
    if isinstance(value, cupy.ndarray):
        return np.empty(0, value.dtype)
    if _arrays.is_foreign(value):
        raise TypeError(
            f"{name} is a {type_name(value)} of shape {tuple(value.shape)}, among CuPy arrays; "
            "convert it with cupy.asarray"
        )
    return value


def _convert(value: Any, model: Any) -> Any:
    if not isinstance(value, cupy.ndarray):
        return model
    return value if value.dtype == model.dtype else _arrays.astype(value, model.dtype, cupy)


def _describe(value: Any) -> Any:
    if not isinstance(value, cupy.ndarray):
        return value
    return value.data.ptr, _DTYPES[value.dtype], value.shape, value.strides, 1


def _allocate(shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
    array = cupy.empty(shape, dtype)
    return array, array.data.ptr
