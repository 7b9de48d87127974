"""The adapter for arrays that kred knows only by their protocols. It computes no derivative for them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from . import _arrays, _devices, _gpu_guests, _protocols
from ._checks import type_name
from ._gpu_guests import GpuGuest
from ._protocols import Guest
from ._routine import Routine
from ._system import System


class _Namespace:
    """NumPy's functions, for a library that may have none of its own."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def function(first: Any, *arguments: Any, **options: Any) -> Any:
            if _protocols.is_on_cuda(first) and hasattr(first, "__array_namespace__"):
                return getattr(first.__array_namespace__(), name)(first, *arguments, **options)
            is_list = isinstance(first, (list, tuple))
            arrays = [_arrays.convert(array, "an array") for array in (first if is_list else [first])]
            result = getattr(np, name)(arrays if is_list else arrays[0], *arguments, **options)
            # NumPy 1 reads DLPack's arrays as read-only.
            result = result if result.flags.writeable else result.copy()
            return _protocols.like(_origin(first if is_list else [first]), result)

        return function


namespace = _Namespace()


def call(routine: Routine, arguments: Sequence[Any], device: str | None = None) -> Sequence[Any]:
    values = [adopt(*pair) for pair in zip(arguments, routine.signature.labels, strict=True)]
    if any(isinstance(value, GpuGuest) for value in values):
        results = _gpu_guests.run(routine, values, device)
    elif device is None or device == "cpu":
        results = routine.runner.run_with(_arrays.normalise(values, routine.signature), 0)
    else:
        operands = _arrays.normalise(values, routine.signature)
        results = routine.runner.offload(operands, _devices.ordinal(device))
    origin = _origin(values)
    return [_protocols.like(origin, result) for result in results]


def solve(system: System, alpha: Any, arguments: Sequence[Any]) -> Any:
    signature = system.kernel._signature
    for value, label in zip([alpha, *arguments], ["alpha", *signature.labels], strict=True):
        if isinstance(adopt(value, label), GpuGuest):
            raise TypeError(f"{label} is on a GPU, where solve needs the arrays of CuPy or of a framework")
    solution = system.solve_plainly(
        np, _arrays.operand(alpha, "alpha"), _arrays.normalise(arguments, signature)
    )
    return _protocols.like(_origin([*arguments, alpha]), solution)


def adopt(value: Any, name: str) -> Any:
    """A view of the array with NumPy's methods, which lazy tensors need. Anything else stays as it is."""
    if isinstance(value, (np.ndarray, GpuGuest)):
        return value
    if _protocols.is_on_cuda(value):
        return _gpu_guests.adopt(value, name)
    if not _protocols.has_own_kind(value):
        return value
    guest = _arrays.convert(value, name).view(Guest)
    guest.origin = value
    return guest


def operand(value: Any, name: str) -> Any:
    value = adopt(value, name)
    _arrays.array(_gpu_guests.model(value), name)
    return value


def to_numpy(value: Any, name: str) -> Any:
    return _arrays.convert(value.origin if isinstance(value, GpuGuest) else value, name)


def read_ranges(ranges: Any, convert: Callable[[Any], Any]) -> Any:
    return convert(ranges)


def common_dtype(values: Iterable[Any]) -> Any:
    return _arrays.common_dtype([_gpu_guests.model(adopt(value, "an operand")) for value in values])


def join_complex(real: Any, imaginary: Any) -> Any:
    pairs = np.stack([to_numpy(part, "the result") for part in (real, imaginary)], -1)
    return _protocols.like(real, pairs.view(np.result_type(pairs.dtype, np.complex64))[..., 0])


def check_target(target: Any, result: Any, name: str) -> None:
    if isinstance(target, np.ndarray) and not _protocols.is_on_cuda(result):
        _arrays.check_target(target, to_numpy(result, "the result"), name)
    elif type(target) is not type(result) or not hasattr(target, "__setitem__"):
        raise TypeError(f"{name} must be a {type_name(result)} that can be written, not {type_name(target)}")
    elif target.dtype != result.dtype:
        raise TypeError(f"{name} has dtype {target.dtype}, but the result has dtype {result.dtype}")


def fill(target: Any, result: Any) -> None:
    target[...] = to_numpy(result, "the result") if isinstance(target, np.ndarray) else result


def _origin(values: Iterable[Any]) -> Any:
    """The first array of another library, whose kind the results take."""
    origins = [value.origin if isinstance(value, (Guest, GpuGuest)) else value for value in values]
    return next(filter(_protocols.has_own_kind, origins), None)
