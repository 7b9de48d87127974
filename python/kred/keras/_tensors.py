"""Reads Keras's tensors in the same way on every back end."""

import sys
from typing import Any

import keras

# The dtype of Keras's own indices. JAX has no wider one by default.
INDEX = "int32"


def operand(value: Any, name: str, dtype: str) -> Any:
    """`value` in the dtype that kred computes in, when the results are to have `dtype`."""
    given = keras.backend.standardize_dtype(value.dtype)
    if not given.startswith(("float", "bfloat", "int", "uint", "bool")):
        raise TypeError(f"{name} has dtype {given}, but kred computes with real numbers")
    return keras.ops.cast(value, "float64" if dtype == "float64" else "float32")


def has_mask(value: Any) -> bool:
    # JAX's tracers take no attributes, so Keras keeps their masks aside. Its reader is private, and may move.
    masking = sys.modules.get("keras.src.backend.common.masking")
    read = getattr(masking, "get_keras_mask", lambda value: getattr(value, "_keras_mask", None))
    return read(value) is not None
