"""The part of CuPy that kred and its tests use, over the test double's memory and streams.

As in CuPy, a new array and a new stream belong to the current device, and each device has a current stream
for each thread. Unlike CuPy's, the operations that compute wait for that stream.
"""

import threading
from types import SimpleNamespace

import numpy as np

import cuda_double


class _State(threading.local):
    def __init__(self):
        self.devices, self.streams = [0], {}


_state = _State()


class OutOfMemoryError(MemoryError):
    pass


class Device:
    def __init__(self, device=None):
        self.id = _state.devices[-1] if device is None else device

    def __enter__(self):
        _state.devices.append(self.id)
        return self

    def __exit__(self, *_):
        _state.devices.pop()


class Stream:
    def __init__(self, null=False, non_blocking=False):
        self.device_id = Device().id
        self.ptr = 0 if null else cuda_double.create_stream(self.device_id, blocking=not non_blocking)

    def __enter__(self):
        _state.streams.setdefault(self.device_id, []).append(self)
        return self

    def __exit__(self, *_):
        _state.streams[self.device_id].pop()

    def synchronize(self):
        cuda_double.synchronize(self.ptr, self.device_id)

    def begin_capture(self):
        self._capture = cuda_double.capture(self.ptr, self.device_id)
        self._graph = self._capture.__enter__()

    def end_capture(self):
        self._capture.__exit__(None, None, None)
        graph = self._graph
        return SimpleNamespace(launch=lambda: graph.replay(get_current_stream().ptr))


def get_current_stream():
    entered = _state.streams.get(Device().id)
    return entered[-1] if entered else Stream(null=True)


cuda = SimpleNamespace(
    Device=Device,
    Stream=Stream,
    get_current_stream=get_current_stream,
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
)


class _Block:
    """An allocation, and host memory of its size, whose views give the arrays their layouts."""

    address = 0

    def __init__(self, size):
        self.device = Device()
        try:
            self.address = size and cuda_double.allocate_from_pool(size, self.device.id)
        except cuda_double.DriverError:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes") from None
        self.mirror = np.empty(size, np.uint8)

    def __del__(self):
        if self.address:
            cuda_double.free_to_pool(self.address)

    def pull(self):
        with self.device:
            get_current_stream().synchronize()
        if self.address:
            self.mirror[...] = cuda_double.read(self.address, self.mirror.shape, np.uint8)

    def push(self):
        if self.address:
            cuda_double.write(self.address, self.mirror)


class ndarray:
    def __init__(self, block, view):
        self._block, self._view = block, view
        self.device, self.dtype, self.shape, self.strides = block.device, view.dtype, view.shape, view.strides
        self.ndim, self.flags = view.ndim, view.flags
        offset = view.ctypes.data - block.mirror.ctypes.data
        self.data = SimpleNamespace(ptr=block.address and block.address + offset)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __dlpack__(self, **_):
        raise NotImplementedError

    def __getitem__(self, key):
        view = self._view[key]
        assert view.base is not None and not view.flags.owndata, "only views are supported"
        return ndarray(self._block, view)

    def __setitem__(self, key, value):
        self._require_current_device()
        value = value.get()
        self._block.pull()
        self._view[key] = value
        self._block.push()

    def squeeze(self, axis):
        return ndarray(self._block, self._view.squeeze(axis))

    def swapaxes(self, first, second):
        return ndarray(self._block, self._view.swapaxes(first, second))

    def view(self, dtype):
        return ndarray(self._block, self._view.view(dtype))

    def reshape(self, *shape):
        view = self._view.reshape(*shape)
        if view.size and not np.shares_memory(view, self._view):
            return self.copy().reshape(*shape)
        return ndarray(self._block, view)

    def copy(self):
        return self.astype(self.dtype)

    def astype(self, dtype):
        self._require_current_device()
        return asarray(self.get().astype(dtype))

    def get(self):
        self._block.pull()
        return self._view.copy()

    def _require_current_device(self):
        if self.device.id != Device().id:
            raise ValueError("The device where the array resides is different from the current device")


ndarray.__module__ = "cupy"


def empty(shape, dtype):
    block = _Block(int(np.prod(shape)) * np.dtype(dtype).itemsize)
    return ndarray(block, block.mirror.view(dtype).reshape(shape))


def asarray(value):
    value = np.asarray(value)
    array = empty(value.shape, value.dtype)
    array._view[...] = value
    array._block.push()
    return array


def broadcast_to(array, shape):
    return ndarray(array._block, np.broadcast_to(array._view, shape))
