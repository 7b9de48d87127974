"""Turns what users pass beside TensorFlow's tensors into the op's inputs, or refuses it by name."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf

from .. import _arrays
from .._checks import type_name
from .._signature import Signature
from . import _namespace

_DENSE = (tf.Tensor, tf.Variable)
_FLOATS = (tf.float16, tf.bfloat16, tf.float32, tf.float64)


def operand(value: Any, name: str) -> Any:
    """A variable stays one, so that a lazy tensor reads it only when it is reduced."""
    if not isinstance(value, _DENSE):
        raise TypeError(f"{name} is a {type_name(value)}, but kred reads dense tensors; convert it first")
    if value.dtype.is_complex:
        raise TypeError(f"{name} is complex ({value.dtype.name}); kred computes with real numbers")
    if value.dtype not in _FLOATS and not (value.dtype.is_integer or value.dtype.is_bool):
        raise TypeError(f"{name} has dtype {value.dtype.name}, which kred cannot read; convert it to float32")
    if value.shape.rank is None:
        raise ValueError(f"{name} has an unknown number of axes; give it a shape with tf.ensure_shape")
    return value


def to_numpy(value: Any, name: str) -> Any:
    known = tf.get_static_value(tf.convert_to_tensor(operand(value, name)))
    if known is None:
        raise TypeError(
            f"{name} is traced, but its values are needed; "
            "make the blocks outside tf.function, and pass them in"
        )
    return known


def read_ranges(ranges: Any, convert: Callable[[Any], Any]) -> Any:
    """A tensor of blocks stays one, so that it can be traced."""
    return ranges if isinstance(ranges, _DENSE) else convert(ranges).copy()


def common_dtype(values: Iterable[Any]) -> Any:
    """The widest among the tensors of floats, else among NumPy's arrays. Anything else takes that dtype."""
    values = list(values)
    dtypes = {value.dtype for value in values if isinstance(value, _DENSE) and value.dtype in _FLOATS} or {
        tf.as_dtype(value.dtype.name)
        for value in values
        if isinstance(value, np.ndarray) and value.dtype.char in "efd"
    }
    return dtypes.pop() if len(dtypes) == 1 else tf.float64 if tf.float64 in dtypes else tf.float32


def normalise(signature: Signature, arguments: Sequence[Any]) -> tuple[list[Any], Any]:
    """The arguments as tensors of the working dtype, or of int64 for indices; and the results' dtype."""
    values = [read(value, label) for value, label in zip(arguments, signature.labels, strict=True)]
    dtype = common_dtype(
        value for value, given in zip(values, arguments, strict=True) if tf.is_tensor(value) or value is given
    )
    working = tf.float64 if dtype == tf.float64 else tf.float32
    operands = []
    for value, label, is_index in zip(values, signature.labels, signature.is_index, strict=True):
        if is_index and (type(value) is float or not tf.as_dtype(value.dtype).is_integer):
            given = "a number" if type(value) is float else value.dtype.name
            raise TypeError(f"{label} holds indices, so it must be a tensor of integers, not {given}")
        operands.append(convert(value, tf.int64 if is_index else working))
    return operands, dtype


def read(value: Any, name: str) -> Any:
    """A tensor, a variable, a NumPy array or a float."""
    if isinstance(value, (*_DENSE, tf.SparseTensor, tf.RaggedTensor, tf.IndexedSlices)):
        return operand(value, name)
    if _arrays.is_foreign(value) and not isinstance(value, np.ndarray):
        raise TypeError(f"{name} is a {type_name(value)}, among TensorFlow's tensors; convert it to one")
    if isinstance(value, (list, tuple)) and any(isinstance(item, _DENSE) for item in value):
        return operand(tf.stack(value), name)
    return _arrays.operand(value, name)


def convert(value: Any, dtype: Any) -> Any:
    if not isinstance(value, _DENSE):
        return tf.constant(np.asarray(value, dtype.as_numpy_dtype))
    return (
        value if isinstance(value, tf.Tensor) and value.dtype is dtype else _namespace.asarray(value, dtype)
    )


def result_shapes(signature: Signature, operands: Sequence[Any]) -> list[Any]:
    """Each result's shape, as a tensor."""
    batch = tf.zeros([0], tf.int32)
    rows = {axis: length for axis, length in enumerate(signature.axes) if length >= 0}
    for slot, value in zip(signature.arguments, operands, strict=True):
        shape = _namespace.shape(value)
        if len(shape) > slot.rank:
            batch = tf.broadcast_dynamic_shape(batch, tf.stack(shape[: -slot.rank]))
        for position, axis in enumerate(slot.axes):
            rows.setdefault(axis, shape[position - slot.rank])
    return [
        tf.shape(operands[slot.like], out_type=tf.int32)
        if slot.like >= 0
        else tf.concat([batch, tf.stack([*[rows[axis] for axis in slot.axes], *slot.shape])], 0)
        for slot in signature.results
    ]


def join_complex(real: Any, imaginary: Any) -> Any:
    wide = tf.float64 if real.dtype == tf.float64 else tf.float32
    return tf.complex(tf.cast(real, wide), tf.cast(imaginary, wide))


def check_target(target: Any, result: Any, name: str) -> NoReturn:
    _arrays.refuse_target(name, "TensorFlow")


def fill(target: Any, result: Any) -> NoReturn:
    _arrays.refuse_target("out", "TensorFlow")
