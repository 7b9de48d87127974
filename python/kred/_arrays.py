"""Turns what users pass into what compiled code reads, or refuses it by name."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _frameworks, _protocols
from ._checks import type_name
from ._signature import Signature

Array = NDArray[Any]

FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)
INT64 = np.dtype(np.int64)


def operand(value: Any, name: str) -> Array | float:
    """A Python number as a float, which takes the dtype of the arrays; anything else as an array."""
    if isinstance(value, (int, float)) and not isinstance(value, np.generic):
        try:
            return float(value)
        except OverflowError:
            raise ValueError(f"{name} is an integer too large for a float") from None
    return array(value, name)


def array(value: Any, name: str) -> Array:
    """`value` as a plain ndarray of real numbers. An array is viewed, not copied."""
    if type(value) is not np.ndarray:
        value = convert(value, name)
    kind = value.dtype.kind
    if kind not in "biuf":
        raise TypeError(f"{name} {_why_not_real(value)}")
    if value.dtype.itemsize > 8:
        with np.errstate(all="ignore"):
            exact = np.array_equal(value.astype(FLOAT64), value, equal_nan=True)
        if not exact:
            raise TypeError(
                f"{name} has longdouble values that float64 cannot hold; round them with .astype(float)"
            )
    return value  # type: ignore[no-any-return]


def common_dtype(operands: Iterable[Any]) -> np.dtype[Any]:
    """The dtype to compute in: NumPy 2's promotion, widened to float32 or float64."""
    # Promoting dtypes rather than arrays keeps NumPy 1 from looking at the values of 0-d arrays.
    dtypes = {np.asarray(value).dtype for value in operands if type(value) is not float}
    promoted = np.result_type(*dtypes) if dtypes else FLOAT64
    return FLOAT32 if promoted.kind == "f" and promoted.itemsize <= 4 else FLOAT64


def normalise(arguments: Sequence[Any], signature: Signature) -> list[Array | float]:
    """The arguments as floats and as aligned, native arrays: of int64 for indices, else of one dtype."""
    operands = [
        (_indices(value, label) if is_index else operand(value, label), is_index)
        for value, label, is_index in zip(arguments, signature.labels, signature.is_index, strict=True)
    ]
    dtype = common_dtype([value for value, is_index in operands if not is_index])
    return [
        cast(value, INT64 if is_index else dtype) if isinstance(value, np.ndarray) else value
        for value, is_index in operands
    ]


def check_target(target: Any, result: Array, name: str) -> None:
    """Refuse an `out` that cannot hold `result`. The shape is checked elsewhere."""
    if not isinstance(target, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array, not {type_name(target)}")
    if type(target) is not np.ndarray and isinstance(target, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, and kred would ignore the mask")
    if not target.flags.writeable:
        raise ValueError(f"{name} is read-only")
    if not np.can_cast(result.dtype, target.dtype, "equiv"):
        raise TypeError(f"{name} has dtype {target.dtype}, but the result has dtype {result.dtype}")


def refuse_target(name: str, framework: str) -> NoReturn:
    raise TypeError(f"{name} cannot be filled in {framework}; use the result that the call returns")


def fill(target: Array, result: Array) -> None:
    target[...] = result


def is_foreign(value: Any) -> bool:
    """Whether `value` is an array that must be converted before it joins another framework's."""
    if isinstance(value, np.ndarray):
        return value.ndim > 0 and value.size > 0
    # TensorFlow 2.19's tensors lack `__dlpack__`.
    is_array = hasattr(value, "__dlpack__") or hasattr(value, "__tf_tensor__")
    return (is_array and not isinstance(value, np.generic)) or _protocols.is_dask(value)


def astype(value: Any, dtype: np.dtype[Any], library: Any = np) -> Any:
    """A copy in `dtype` of an array of NumPy's, or of a `library` that is like it."""
    if 0 not in value.strides:
        return value.astype(dtype)
    # A broadcast array may be far larger than memory: convert only what is stored.
    stored = value[tuple(slice(None) if stride else slice(1) for stride in value.strides)]
    return library.broadcast_to(stored.astype(dtype), value.shape)


def _indices(value: Any, name: str) -> Array:
    indices = array(value, name)
    if indices.dtype.kind not in "iu":
        raise TypeError(f"{name} holds indices, so it must be an array of integers, not {indices.dtype}")
    return indices


def cast(value: Array, dtype: np.dtype[Any]) -> Array:
    return value.view(dtype) if value.dtype == dtype and value.flags.aligned else astype(value, dtype)


def convert(value: Any, name: str) -> Array:
    """`value` as a plain ndarray of any dtype."""
    if not isinstance(value, (np.ndarray, np.generic, list, tuple)):
        _require_on_host(value, name)
    for kind in _kinds_within(value) if _is_nested(type(value)) else ():
        if issubclass(kind, np.ndarray) and issubclass(kind, np.ma.MaskedArray):
            raise TypeError(
                f"{name} holds a masked array, and kred would ignore the mask; use .filled() first"
            )
        # NumPy would read these, and their gradients would be lost.
        if kind.__module__.startswith(("tensorflow.", "keras.")) and hasattr(kind, "dtype"):
            raise TypeError(f"{name} is a {type_name(value)} of tensors; stack them into one")
    try:
        converted = _protocols.read(value)
    except (ValueError, TypeError) as error:
        if "inhomogeneous" in str(error):
            raise ValueError(f"{name} is ragged: its rows are not all of one length") from None
        raise TypeError(f"{name} cannot be read as an array: {error}") from error
    if type(converted) is not np.ndarray and isinstance(converted, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, and kred would ignore the mask; use .filled() first")
    return np.asarray(converted)


def _require_on_host(value: Any, name: str) -> None:
    """Refuse what NumPy must not read quietly: it would lose a gradient, or fill the memory."""
    if hasattr(value, "__dlpack__") and _frameworks.framework_of((value,)) is not None:
        problem = "not a NumPy array; convert it with numpy.asarray"
    elif _protocols.is_dask(value):
        problem = "which is lazy; call its compute() first"
    elif _protocols.is_sparse(value):
        problem = "which is sparse; call its todense() first"
    elif _protocols.is_on_cuda(value):
        problem = "which is on a GPU; copy it to the host first"
    else:
        return
    raise TypeError(f"{name} is a {type_name(value)}, {problem}")


def _is_nested(kind: type) -> bool:
    return issubclass(kind, Sequence) and not issubclass(kind, (str, bytes, memoryview, range))


def _kinds_within(outer: Sequence[Any]) -> Iterator[type]:
    """The types of the items at any depth, but for numbers and plain arrays."""
    pending: list[Any] = [outer]
    seen = {id(outer)}
    while pending:
        items = pending.pop()
        for kind in set(map(type, items)) - {float, int, np.ndarray}:
            yield kind
            if _is_nested(kind):
                fresh = {id(item): item for item in items if type(item) is kind and id(item) not in seen}
                seen.update(fresh)
                pending.extend(fresh.values())


def _why_not_real(value: Array) -> str:
    kind = value.dtype.kind
    if kind == "c":
        return f"is complex ({value.dtype}); kred computes with real numbers"
    if kind in "SUT":
        return "holds strings, not numbers"
    if kind != "O":
        return f"has dtype {value.dtype}, which is not a real number type"
    for item in value.flat:
        if not isinstance(item, (int, float, np.integer, np.floating)):
            return f"must be real numbers, not objects of type {type_name(item)}"
        if isinstance(item, int) and item.bit_length() > 63:
            return "holds an integer too large for 64 bits; convert it to float"
    return "has dtype object; convert it with .astype(float)"
