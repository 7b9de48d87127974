"""Turns what users pass beside JAX arrays into the primitive's operands, or refuses it by name."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from .. import _arrays, _devices
from .._checks import type_name
from .._signature import Signature


def operand(value: Any, name: str) -> Any:
    if jnp.issubdtype(value.dtype, jnp.complexfloating):
        raise TypeError(f"{name} is complex ({value.dtype}); kred computes with real numbers")
    is_float = jnp.issubdtype(value.dtype, jnp.floating) and value.dtype.itemsize > 1
    if not (is_float or jnp.issubdtype(value.dtype, jnp.integer) or value.dtype == bool):
        raise TypeError(f"{name} has dtype {value.dtype}, which kred cannot read; convert it to float32")
    return value


def to_numpy(value: Any, name: str) -> Any:
    if isinstance(value, jax.core.Tracer):
        raise TypeError(
            f"{name} is traced, but its values are needed; "
            "make the blocks outside jit, and pass them in with operands that are JAX arrays"
        )
    return np.asarray(value)


def read_ranges(ranges: Any, convert: Callable[[Any], Any]) -> Any:
    """An array of blocks stays one, so that it can be traced."""
    return ranges if isinstance(ranges, jax.Array) else convert(ranges).copy()


def index_dtype() -> Any:
    return jax.dtypes.canonicalize_dtype(np.int64)


def common_dtype(values: Iterable[Any]) -> Any:
    """JAX's promotion, where numbers and lists yield to arrays, and integers become floats."""
    arrays = [value for value in values if hasattr(value, "dtype")]
    dtype = jnp.result_type(*arrays, float)
    return np.dtype(dtype)


def normalise(signature: Signature, arguments: Sequence[Any]) -> tuple[list[Any], Any]:
    """The arguments as arrays of the working dtype, or of JAX's for indices; and the results' dtype."""
    values = [read(value, label) for value, label in zip(arguments, signature.labels, strict=True)]
    floats = [
        value
        for value, given, is_index in zip(values, arguments, signature.is_index, strict=True)
        if not is_index and hasattr(given, "dtype")
    ]
    dtype = common_dtype(floats)
    working = dtype if dtype.itemsize > 2 else np.dtype(np.float32)
    operands = [
        _indices(value, label) if is_index else convert(value, working)
        for value, label, is_index in zip(values, signature.labels, signature.is_index, strict=True)
    ]
    return operands, dtype


def read(value: Any, name: str) -> Any:
    """A JAX array, a NumPy array or a float."""
    if isinstance(value, jax.Array):
        return operand(value, name)
    if _arrays.is_foreign(value) and not isinstance(value, np.ndarray):
        raise TypeError(
            f"{name} is a {type_name(value)}, among JAX arrays; convert it with jax.numpy.asarray"
        )
    if isinstance(value, (list, tuple)) and any(isinstance(item, jax.Array) for item in value):
        return operand(jnp.asarray(value), name)
    return _arrays.operand(value, name)


def convert(value: Any, dtype: Any) -> Any:
    if not isinstance(value, jax.Array):
        array = np.asarray(value, dtype)
        # Without x64, JAX would narrow NumPy's float64, and may still allow its own.
        return array if jax.dtypes.canonicalize_dtype(dtype) == dtype else jnp.asarray(array, dtype)
    return (
        value if value.dtype == dtype and not value.weak_type else jax.lax.convert_element_type(value, dtype)
    )


def check_device(device: str | None, operands: Sequence[Any], labels: Sequence[str]) -> None:
    """JAX decides where a computation runs, so `device=` can only agree with it."""
    for value, label in zip(operands, labels, strict=True):
        if device is not None and isinstance(value, jax.Array):
            places = jax.devices()[:1] if isinstance(value, jax.core.Tracer) else value.devices()
            for place in places:
                _devices.require(device, label, "cpu" if place.platform == "cpu" else f"cuda:{place.id}")


def join_complex(real: Any, imaginary: Any) -> Any:
    wide = jnp.promote_types(real.dtype, np.float32)
    return jax.lax.complex(real.astype(wide), imaginary.astype(wide))


def check_target(target: Any, result: Any, name: str) -> NoReturn:
    _arrays.refuse_target(name, "JAX")


def fill(target: Any, result: Any) -> NoReturn:
    _arrays.refuse_target("out", "JAX")


def _indices(value: Any, name: str) -> Any:
    dtype = index_dtype()
    if not jnp.issubdtype(getattr(value, "dtype", float), jnp.integer):
        given = getattr(value, "dtype", "a number")
        raise TypeError(f"{name} holds indices, so it must be an array of integers, not {given}")
    if not isinstance(value, jax.Array) and (value.astype(dtype) != value).any():
        raise ValueError(f"{name} holds an index that is out of bounds for {dtype}")
    return convert(value, dtype)
