"""The functions that kred needs, under NumPy's names. `tf.experimental.numpy` needs a global switch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

amax, any, argmax, sum = tf.reduce_max, tf.reduce_any, tf.argmax, tf.reduce_sum
imag, isfinite, maximum, real, sqrt = tf.math.imag, tf.math.is_finite, tf.maximum, tf.math.real, tf.sqrt
ones_like, reshape, squeeze, stack, zeros_like = tf.ones_like, tf.reshape, tf.squeeze, tf.stack, tf.zeros_like


def asarray(value: Any, dtype: Any) -> Any:
    return tf.cast(tf.convert_to_tensor(value, dtype_hint=dtype), dtype)


def finfo(dtype: Any) -> Any:
    return np.finfo(dtype.as_numpy_dtype)


def shape(tensor: Any) -> Sequence[Any]:
    """Integers where the graph knows a length, and scalar tensors where it does not."""
    known = tensor.shape.as_list()
    if None not in known:
        return tuple(known)
    unknown = tf.shape(tensor, out_type=tf.int32)
    return tuple(unknown[axis] if length is None else length for axis, length in enumerate(known))


def swapaxes(tensor: Any, first: int, second: int) -> Any:
    order = list(range(len(tensor.shape)))
    order[first], order[second] = order[second], order[first]
    return tf.transpose(tensor, order)


def where(condition: Any, yes: Any, no: Any) -> Any:
    dtype = (yes if tf.is_tensor(yes) else no).dtype
    return tf.where(condition, tf.convert_to_tensor(yes, dtype), tf.convert_to_tensor(no, dtype))
