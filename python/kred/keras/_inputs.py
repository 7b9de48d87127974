"""Matches a layer's inputs, or their shapes, to their names."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras

from .._checks import type_name
from .._signature import Shape


def tensors(inputs: Any, names: Sequence[str]) -> list[Any]:
    """One tensor for each name, from a tensor, a list or a dict."""
    values = _in_order(inputs, names)
    for position, (value, name) in enumerate(zip(values, names, strict=True)):
        if not (keras.ops.is_tensor(value) or isinstance(value, (keras.KerasTensor, keras.Variable))):
            raise TypeError(
                f"input {repr(name) if name else position} must be a tensor, not {type_name(value)}"
            )
    return values


def shapes(input_shape: Any, names: Sequence[str]) -> list[Shape]:
    """The same for shapes."""
    return [
        tuple(shape) for shape in _in_order([input_shape] if is_shape(input_shape) else input_shape, names)
    ]


def is_shape(value: Any) -> bool:
    """Whether `value` is one shape, rather than a list or a dict of them."""
    return not isinstance(value, Mapping) and not any(hasattr(item, "__len__") for item in value)


def _in_order(inputs: Any, names: Sequence[str]) -> list[Any]:
    if isinstance(inputs, Mapping):
        for name in inputs:
            if name not in names:
                raise ValueError(f"unknown input {name!r}: {_expected(names)}")
        for name in names:
            if name not in inputs:
                raise ValueError(f"input {name!r} is missing: {_expected(names)}")
        return [inputs[name] for name in names]
    values = list(inputs) if isinstance(inputs, (list, tuple)) else [inputs]
    if len(values) != len(names):
        raise ValueError(f"{_expected(names)}, but got {len(values)}")
    return values


def _expected(names: Sequence[str]) -> str:
    listed = ", ".join(name or "unnamed" for name in names)
    return f"the layer takes {len(names)} input{'s' * (len(names) != 1)} ({listed})"
