"""KeOps's conventions for the arrays of a call, as kred's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _arrays, _checks, _frameworks, _portable
from .._signature import Signature
from ..ranges import transpose as transpose_blocks

_WEAK = (tuple, list, np.generic)


def conform(signature: Signature, arguments: Sequence[Any]) -> list[Any]:
    """A routine's arguments, whose points must agree on the number of batch axes."""
    first, batch_rank = None, 0
    for slot, label, value in zip(signature.arguments, signature.labels, arguments, strict=True):
        if slot.role != "param" and getattr(value, "ndim", 0) >= 2:
            if first is None:
                first, batch_rank = f"{label} has shape {tuple(value.shape)}", value.ndim - 2
            elif value.ndim - 2 != batch_rank:
                raise ValueError(
                    f"{label} has shape {tuple(value.shape)} and {first}, but their ranks must be equal; "
                    "a batch dimension of length 1 broadcasts"
                )
    return [
        parameter(value, slot.shape[0], None if first is None else batch_rank, label)
        if slot.role == "param"
        else value
        for slot, label, value in zip(signature.arguments, signature.labels, arguments, strict=True)
    ]


def parameter(value: Any, width: int, batch_rank: int | None, label: str) -> Any:
    """KeOps reads a parameter's memory alone, so it may be a matrix, where kred would see a batch."""
    if batch_rank is None or getattr(value, "ndim", 0) <= batch_rank + 1:
        return value
    shape = tuple(value.shape)
    if len(shape) == batch_rank + 2 and shape[-2] * shape[-1] == width:
        return value.reshape(*shape[:-2], width)
    raise ValueError(
        f"{label} has shape {shape}, but a parameter of width {width} must have rank {batch_rank + 1} "
        f"when the points have {batch_rank} batch dimension{'s' * (batch_rank != 1)}"
    )


def needs_weakening(arguments: Sequence[Any]) -> bool:
    """Whether any argument is a list, a NumPy scalar, or a NumPy array of 16 bits."""
    for value in arguments:
        kind = type(value)
        if kind is np.ndarray:
            if value.ndim and value.itemsize == 2:
                return True
        elif kind is not float and isinstance(value, _WEAK):
            return True
    return False


def weaken(arguments: Sequence[Any], labels: Sequence[str]) -> tuple[list[Any], bool]:
    """The arguments, where only arrays decide the dtype; and whether that is NumPy's float16."""
    values = [value.item() if isinstance(value, np.generic) else value for value in arguments]
    arrays = [value for value in values if hasattr(value, "dtype")]
    if not arrays or any(_portable.is_tensor(array) for array in arrays):
        return values, False
    dtypes = [array.dtype for array in arrays if isinstance(array.dtype, np.dtype)]
    floats = [dtype for dtype in dtypes if dtype.kind == "f"]
    dtype = np.result_type(*floats) if floats else _arrays.FLOAT64
    for position, value in enumerate(values):
        if isinstance(value, (list, tuple)):
            vector = _arrays.array(value, labels[position]).astype(np.promote_types(dtype, np.float32))
            # CuPy's arrays admit a list beside them, but not one of NumPy's.
            values[position] = vector if isinstance(arrays[0], np.ndarray) else list(vector)
    return values, dtype == np.float16


def halved(result: Any) -> Any:
    """A result of NumPy's in float16, unless it holds indices."""
    if result.dtype.kind != "f":
        return result
    with np.errstate(over="ignore"):
        return result.astype(np.float16)


def ranges(given: Any) -> Any:
    if isinstance(given, (tuple, list)):
        return tuple(given) or None
    return given


def transpose(given: Any) -> Any:
    """The ranges of the transposed matrix."""
    if given is None or isinstance(given, (tuple, list)):
        return given and (*given[3:], *given[:3])
    return transpose_blocks(given)


def as_dtype_of(model: Any, array: Any) -> Any:
    return array.to(model.dtype) if _portable.is_tensor(array) else array.astype(model.dtype)


def deliver(result: Any, out: Any) -> Any:
    """Write `result` to `out`, and return what KeOps would."""
    if isinstance(result, tuple):
        if not isinstance(out, tuple) or len(out) != len(result):
            raise TypeError(f"out must be a tuple of values and indices, not {_checks.type_name(out)}")
        return tuple([deliver(*pair) for pair in zip(result, out, strict=True)])

    framework = _frameworks.adapter_of((result,)) or _arrays
    stored = result
    # KeOps's buffer for indices holds floats.
    if type(out) is type(result) and "int" in str(result.dtype) and "float" in str(out.dtype):
        stored = as_dtype_of(out, result)
    is_complex = _portable.is_complex(result)
    framework.check_target(*((out.real, stored.real) if is_complex else (out, stored)), "out")
    if out.shape != result.shape:
        raise ValueError(f"out has shape {tuple(out.shape)}, but the result has shape {tuple(result.shape)}")
    if _portable.is_tensor(out) and (out.requires_grad or result.requires_grad):
        # A buffer that is used again must not lead back into the graph of its last use.
        if out._base is not None:
            out.detach().copy_(stored.detach())
            return result
        out.detach_()
    framework.fill(out, stored)
    return out if stored is result else result
