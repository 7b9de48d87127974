"""Checks the options of the torch modules and the Keras layers, and gives them back as plain Python values.

A bad option is then refused where the layer is made, and not on its first call.
"""

import inspect
from typing import Any

import numpy as np

from . import _checks, ops
from .ops._activation import _BASES


def _rehearse(operator: Any, shape: tuple[int, ...], *arguments: Any) -> None:
    """Build the operator's formula, which runs its own checks and compiles nothing."""
    inspect.unwrap(operator)(np.zeros(shape), *arguments)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {_checks.type_name(value)}")
    return bool(value)


def nabla(dim: Any, spacing: Any) -> tuple[int, tuple[float, ...] | None]:
    own = _checks.integer(dim, "dim", 2, 4)
    if spacing is None:
        return own, None
    _rehearse(ops.nabla, (1,) * own, own, spacing)
    return own, tuple(np.broadcast_to(np.asarray(spacing, float), own).tolist())


def pad(padding: Any, mode: Any) -> tuple[tuple[int, ...], str]:
    _rehearse(ops.pad, (1, 1, 1), padding, mode)
    return tuple(map(int, padding)), mode


def bayer(pattern: Any) -> str:
    _rehearse(ops.bayer, (1, 1, 3), pattern)
    return str(pattern)


def angles(values: Any) -> tuple[float, ...]:
    _rehearse(ops.rotate, (1, 1, 1), values)
    own = np.asarray(values, float)
    if not own.size or not np.isfinite(own).all():
        raise ValueError(f"angles must be one or more finite numbers, not {own.tolist()}")
    return tuple(own.tolist())


def activation(
    vmin: Any, vmax: Any, num_weights: Any, base_type: Any, init: Any, init_scale: Any, group: Any
) -> tuple[float, float, int, str, str, float, int]:
    if _checks.text(base_type, "base_type") not in _BASES:
        raise ValueError(f"base_type must be one of {', '.join(map(repr, _BASES))}, not {base_type!r}")
    ops.activation_weights(1, vmin, vmax, num_weights, init, init_scale)
    own = _checks.integer(group, "group", 1, _checks.MAX_WIDTH)
    return float(vmin), float(vmax), int(num_weights), base_type, init, float(init_scale), own
