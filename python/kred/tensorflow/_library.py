"""Registers kred's native entry points with the TensorFlow that is loaded."""

import ctypes

import tensorflow as tf
from tensorflow.python import _pywrap_tfe

from .. import _native

# The handle of one of its extension modules reaches every library that the module depends on.
_HANDLE = ctypes.CDLL(_pywrap_tfe.__file__)._handle

if _failure := _native.register_tensorflow_op(_HANDLE):
    raise ImportError(f"kred cannot add its op to TensorFlow {tf.__version__}: {_failure}")

# Why kred cannot run under `jit_compile=True`, or "".
XLA_FAILURE = _native.register_with_tensorflow_xla(_HANDLE)
