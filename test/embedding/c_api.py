"""kred.h through ctypes, on the library that the package has loaded."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np

import kred

LIBRARY = Path(kred.__file__).with_name("libkred.so")
library = ctypes.CDLL(str(LIBRARY))
library.kred_last_error.restype = c_char_p

BAD_VALUE, NO_MEMORY, NO_DEVICE, SHORT_WORKSPACE = 1, 3, 6, 7
CUDA = 1
DTYPES = {np.dtype(np.float32): 1, np.dtype(np.float64): 2, np.dtype(np.int64): 3}


class Array(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int),
        ("rank", c_int),
        ("shape", c_int64 * 8),
        ("strides", POINTER(c_int64)),
        ("on_device", c_int),
    )


class Options(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_int),
        ("threads", c_int),
        ("parallel_for", c_void_p),
        ("pool", c_void_p),
        ("workspace", c_void_p),
        ("workspace_bytes", c_size_t),
        ("stream", c_void_p),
    )


class StatusError(Exception):
    def __init__(self, status):
        super().__init__(library.kred_last_error().decode())
        self.status = status


def check(status):
    if status:
        raise StatusError(status)


def describe(array, address=None):
    """An array in host memory, or one with its layout at `address` on a GPU."""
    strides = (c_int64 * array.ndim)(*array.strides)
    data = array.ctypes.data if address is None else address
    return Array(data, DTYPES[array.dtype], array.ndim, array.shape, strides, address is not None)


class Kernel:
    def __init__(self, kernel):
        text = kernel.ir(dtype=np.float64).encode()
        self.handle = c_void_p()
        check(library.kred_compile_ir(text, c_size_t(len(text)), byref(self.handle)))

    def __del__(self, release=library.kred_release):
        release(self.handle)

    def run(self, arguments, results, **options):
        check(library.kred_run(*self._common(arguments, results, options)))

    def workspace_size(self, arguments, results, **options):
        size = c_size_t()
        check(library.kred_workspace_size(*self._common(arguments, results, options), byref(size)))
        return size.value

    def _common(self, arguments, results, options):
        lists = [((Array * len(arrays))(*arrays), c_size_t(len(arrays))) for arrays in (arguments, results)]
        return self.handle, *lists[0], *lists[1], byref(Options(ctypes.sizeof(Options), **options))
