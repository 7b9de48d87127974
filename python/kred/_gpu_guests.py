"""Reads arrays on a GPU in place, through DLPack or `__cuda_array_interface__`."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from . import _arrays, _devices, _native, _protocols
from ._arrays import Array
from ._routine import Routine

# Both protocols, and the driver, give CUDA's legacy default stream this number.
_DEFAULT_STREAM = 1
_POINTER_DEVICE_ORDINAL = 9
_DLPACK_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
# What precedes the tensor in each kind of capsule.
_DLPACK_HEADERS = {b"dltensor": 0, b"dltensor_versioned": 32}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64),
    )


class _Export(NamedTuple):
    address: int
    layout: Array
    # It keeps the memory alive.
    owner: Any


@dataclass(frozen=True, eq=False, repr=False)
class GpuGuest:
    """A view of `origin`. `layout` has its shape and strides, but no memory that may be read."""

    origin: Any
    layout: Array
    offset: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.layout.dtype

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        address = _export(self.origin, "an array", _DEFAULT_STREAM).address + self.offset
        layout = {"shape": self.shape, "strides": self.layout.strides, "typestr": self.dtype.str}
        return {**layout, "data": (address, True), "version": 2}

    def __getitem__(self, key: tuple[slice | Any, ...]) -> "GpuGuest":
        return self._view(self.layout[key])

    def __reduce__(self) -> Any:
        raise TypeError("a lazy tensor cannot be pickled while it holds an unknown library's array on a GPU")

    def squeeze(self, axis: int) -> "GpuGuest":
        return self._view(self.layout.squeeze(axis))

    def swapaxes(self, first: int, second: int) -> "GpuGuest":
        return self._view(self.layout.swapaxes(first, second))

    def _view(self, layout: Array) -> "GpuGuest":
        return replace(self, layout=layout, offset=self.offset + layout.ctypes.data - self.layout.ctypes.data)


def adopt(value: Any, name: str) -> GpuGuest:
    guest = GpuGuest(value, _export(value, name, _DEFAULT_STREAM).layout)
    _arrays.array(model(guest), name)
    return guest


def model(value: Any) -> Any:
    """What stands for `value` in NumPy's checks and promotion."""
    return np.empty(0, value.dtype) if isinstance(value, GpuGuest) else value


def run(routine: Routine, values: Sequence[Any], device: str | None) -> Any:
    """The results, as NumPy arrays. No protocol allocates on a GPU."""
    labels = routine.signature.labels
    operands: list[Any] = _arrays.normalise([model(value) for value in values], routine.signature)
    guests = {at: value for at, value in enumerate(values) if isinstance(value, GpuGuest)}
    stream = _choose_stream({labels[at]: guest.origin for at, guest in guests.items()})
    # A lazy tensor may have held its arrays for a while, so their library must order its work again.
    exports = {at: _export(guest.origin, labels[at], stream) for at, guest in guests.items()}
    places = []
    for at, guest in guests.items():
        if guest.dtype != operands[at].dtype:
            raise TypeError(
                f"{labels[at]} has dtype {guest.dtype}, but the call needs {operands[at].dtype}; "
                "kred cannot convert an unknown library's array on a GPU, so convert it first"
            )
        address = exports[at].address + guest.offset
        operands[at] = address, guest.dtype.name, guest.shape, guest.layout.strides, 1
        if guest.layout.size:
            places.append((labels[at], f"cuda:{_find_gpu(guest.origin, address, labels[at])}"))
    first, actual = _devices.common(places, "copy it to that device")
    if actual is not None and device is not None:
        _devices.require(device, first, actual)
    results = routine.runner.fetch(operands, _devices.ordinal(actual or "cuda"), stream)
    if results is NotImplemented:
        raise ValueError("an array on a GPU is not aligned to the size of its elements")
    return results


def _choose_stream(arrays: dict[str, Any]) -> int:
    """DLPack's producer waits for any stream. The other protocol names one on which to read."""
    streams = [
        (label, array.__cuda_array_interface__.get("stream"))
        for label, array in arrays.items()
        if _protocols.dlpack_gpu(array) is None
    ]
    named = [(label, stream) for label, stream in streams if stream]
    for label, stream in named:
        if stream != named[0][1]:
            raise ValueError(f"{label} and {named[0][0]} are on different CUDA streams; move them to one")
    return int(named[0][1]) if named else _DEFAULT_STREAM


def _find_gpu(array: Any, address: int, name: str) -> int:
    if (number := _protocols.dlpack_gpu(array)) is not None:
        return number
    # This starts the driver, or says why it cannot.
    _native.devices()
    found = ctypes.c_int()
    ask = ctypes.CDLL("libcuda.so.1").cuPointerGetAttribute
    if ask(ctypes.byref(found), _POINTER_DEVICE_ORDINAL, ctypes.c_uint64(address)) != 0:
        raise ValueError(f"{name} has an address that belongs to no GPU")
    return found.value


def _export(value: Any, name: str, stream: int) -> _Export:
    if _protocols.dlpack_gpu(value) is not None:
        return _export_dlpack(value, name, stream)
    interface = value.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise TypeError(f"{name} is a masked array, and kred would ignore the mask")
    layout = _layout(interface["shape"], interface.get("strides"), np.dtype(interface["typestr"]))
    return _Export(interface["data"][0], layout, value)


def _export_dlpack(value: Any, name: str, stream: int) -> _Export:
    try:
        capsule = value.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        capsule = value.__dlpack__(stream=stream)
    # The capsule keeps its name, so its own destructor releases the tensor.
    title = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    kind = title(capsule)
    if kind not in _DLPACK_HEADERS:
        raise TypeError(f"{name} gave a capsule that is not DLPack's")
    tensor = _Tensor.from_address(pointer(capsule, kind) + _DLPACK_HEADERS[kind])
    if tensor.code not in _DLPACK_KINDS or tensor.lanes != 1 or tensor.bits % 8:
        raise TypeError(f"{name} has a dtype that kred cannot read; convert it to float32")
    dtype = np.dtype(f"{_DLPACK_KINDS[tensor.code]}{tensor.bits // 8}")
    strides = [step * dtype.itemsize for step in tensor.strides[: tensor.rank]] if tensor.strides else None
    shape = tensor.shape[: tensor.rank] if tensor.rank else ()
    return _Export(tensor.data + tensor.offset, _layout(shape, strides, dtype), capsule)


def _layout(shape: Sequence[int], strides: Sequence[int] | None, dtype: np.dtype[Any]) -> Array:
    if strides is None:
        strides = [dtype.itemsize * int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
    return as_strided(np.empty(1, dtype), tuple(shape), tuple(strides), writeable=False)
