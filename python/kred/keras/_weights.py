"""Reads which of a kernel's arguments are weights, with their shapes and how they start."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from .. import _arrays, _checks
from .._signature import Shape, Signature, Slot


@dataclass(frozen=True, eq=False)
class Weight:
    name: str
    shape: Shape
    # An initializer, or an array that broadcasts to the shape.
    start: Any

    def initializer(self) -> Any:
        if not isinstance(self.start, np.ndarray):
            return self.start
        return lambda shape, dtype: keras.ops.convert_to_tensor(
            np.broadcast_to(self.start, shape).copy(), dtype
        )

    def config(self) -> Any:
        if isinstance(self.start, np.ndarray):
            return self.start.tolist() if self.start.size else 0.0
        return keras.initializers.serialize(self.start)


def read(signature: Signature, starts: Any, shapes: Any) -> list[Weight]:
    """The weights, in the order of the kernel's arguments."""
    starts, shapes = _mapping(starts, "weights"), _mapping(shapes, "shapes")
    for name in starts:
        if not name or name not in signature.names:
            known = ", ".join(filter(None, signature.names))
            raise ValueError(f"unknown argument {name!r} in weights: the kernel's are {known}")
    for name in shapes:
        if name not in starts:
            raise ValueError(f"{name!r} is in shapes, but not in weights")
    if len(starts) == len(signature.names):
        raise ValueError("weights names every argument of the kernel; leave one to be the layer's input")
    weights = {
        slot.name: _weight(slot, starts[slot.name], shapes.get(slot.name))
        for slot in signature.arguments
        if slot.name in starts
    }
    # The weights must suit the kernel and each other, whatever the inputs will be.
    signature.result_shapes(
        [
            weights[slot.name].shape if slot.name in weights else (None,) * slot.rank
            for slot in signature.arguments
        ]
    )
    return list(weights.values())


def _mapping(value: Any, name: str) -> Mapping[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise TypeError(f"{name} must be a dict whose keys name arguments, not {_checks.type_name(value)}")
    return value or {}


def _weight(slot: Slot, start: Any, shape: Any) -> Weight:
    name = slot.name
    if slot.is_index:
        raise ValueError(f"argument '{name}' holds indices, so it cannot be a weight")
    start = _start(start, f"weights['{name}']")
    own = start.shape if isinstance(start, np.ndarray) else ()
    if shape is not None:
        shape = _shape(shape, f"shapes['{name}']")
        if len(own) > len(shape) or any(
            a not in (1, b) for a, b in zip(own[::-1], shape[::-1], strict=False)
        ):
            raise ValueError(f"weights['{name}'] has shape {own}, which does not broadcast to {shape}")
    elif not own and slot.axes:
        example = ", ".join(map(str, ("rows", *slot.shape)))
        raise ValueError(f"weights['{name}'] has no shape of its own; add shapes={{'{name}': ({example})}}")
    return Weight(name, (own or slot.shape) if shape is None else shape, start)


def _start(value: Any, label: str) -> Any:
    if isinstance(value, (str, Mapping)) or callable(value):
        try:
            return keras.initializers.get(value)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{label} is not an initializer: {error}") from error
    if keras.ops.is_tensor(value) or isinstance(value, keras.Variable):
        value = keras.ops.convert_to_numpy(value)
    # A copy, since the layer is built later.
    return _arrays.array(value, label).astype(np.float64)


def _shape(value: Any, label: str) -> Shape:
    if isinstance(value, (str, Mapping)) or not isinstance(value, Iterable):
        raise TypeError(f"{label} must be a tuple of lengths, not {_checks.type_name(value)}")
    return tuple([_checks.integer(length, f"each length in {label}", 0, 2**63 - 1) for length in value])
