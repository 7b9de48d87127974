"""Trainable activation functions: weighted sums of evenly spaced basis functions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _checks, _frameworks, _portable
from .._grid import _evaluate, gather, index
from .._kernel import compile
from .._lazy import _operands
from ._linear import by_parts, describe

_INITS: dict[str, Callable[[NDArray[np.float64]], NDArray[np.float64]]] = {
    "constant": np.ones_like,
    "linear": lambda x: x,
    "quadratic": np.square,
    "abs": np.abs,
    "student-t": lambda x: 10 * x / (1 + 50 * x * x),
    "invert": lambda x: 1 / x,
}


def _rbf(x: Any, weights: Any, vmin: float, scale: float, device: Any) -> Any:
    kernel = compile(
        "Exp(-Square((x - low) * scale - knot) / 2) * (0.4 * weight)",
        ["x=Vi(1)", "knot=Vj(1)", "weight=Vj(1)", "low=Pm(1)", "scale=Pm(1)"],
    )
    knots: Any = [[float(knot)] for knot in range(weights.shape[-1])]
    if _frameworks.framework_of((x, weights)) is None:
        knots = np.array(knots, np.float32)
    return _portable.squeeze(kernel(x[..., None], knots, weights[..., None], vmin, scale, device=device), -1)


def _position(x: Any, vmin: float, scale: float) -> Any:
    return (gather(x, index(_portable.lengths(x)[-1:])) - vmin) * scale


def _linear(x: Any, weights: Any, vmin: float, scale: float, device: Any) -> Any:
    last = float(weights.shape[-1] - 1)
    t = _position(x, vmin, scale).clamp(0, last)
    below = t.floor().minimum(last - 1)
    knot, d = below.floor_index(), t - below
    return ((1 - d) * gather(weights, (knot,)) + d * gather(weights, (knot + 1,))).compute(device=device)


def _spline(x: Any, weights: Any, vmin: float, scale: float, device: Any) -> Any:
    # Past these limits every basis function is 0, and an infinite x would make it NaN.
    t = _position(x, vmin, scale).clamp(-3, weights.shape[-1] + 2.0)
    nearest = (t + 0.5).floor()
    knot, d = nearest.floor_index(), t - nearest
    before, own, after = (gather(weights, (knot + step,)) for step in (-1, 0, 1))
    outer = (0.5 - d).square() * before + (0.5 + d).square() * after
    return (0.5 * outer + (0.75 - d.square()) * own).compute(device=device)


_BASES = {"rbf": _rbf, "linear": _linear, "spline": _spline}


def _interval(vmin: Any, vmax: Any) -> tuple[float, float]:
    for name, value in ("vmin", vmin), ("vmax", vmax):
        if not isinstance(value, (int, float, np.integer, np.floating)):
            raise TypeError(f"{name} must be a number, not {_checks.type_name(value)}")
    if not -math.inf < vmin < vmax < math.inf:
        raise ValueError(f"vmin and vmax must be finite, with vmin below vmax, not {vmin} and {vmax}")
    return float(vmin), float(vmax)


def _product(lengths: tuple[Any, ...]) -> Any:
    product = 1
    for length in lengths:
        product = product * length
    return product


def activation(
    x: Any,
    weights: Any,
    vmin: float,
    vmax: float,
    base_type: str = "rbf",
    *,
    axis: int = 0,
    out: Any = None,
    device: Any = None,
) -> Any:
    """The sum over k of weights[c, k] * phi(t - k), where t runs from 0 at `vmin` to K - 1 at `vmax`.

    `weights` has shape (C, K), and `axis` holds the channels of x. If x has a multiple of C channels,
    consecutive ones share their weights. `base_type` is "rbf", "linear" or "spline".
    """
    if _checks.text(base_type, "base_type") not in _BASES:
        raise ValueError(f"base_type must be one of {', '.join(map(repr, _BASES))}, not {base_type!r}")
    low, high = _interval(vmin, vmax)
    weights, is_complex = _operands.array(weights, "weights")
    if is_complex:
        raise TypeError("weights is complex, but must be real")
    if len(weights.shape) != 2 or None in tuple(weights.shape) or weights.shape[1] < 2:
        raise ValueError(f"weights has shape {tuple(weights.shape)}, but must be (channels, K), with K >= 2")
    groups, count = weights.shape

    def apply(real: Any, target: Any) -> Any:
        shape = _portable.lengths(real)
        if not shape:
            raise ValueError("x has no axes, but needs one for its channels")
        own = _checks.integer(axis, "axis", -len(shape), len(shape) - 1) % len(shape)
        if type(shape[own]) is int and (shape[own] % groups if groups else shape[own]):
            raise ValueError(
                f"x has shape {describe(shape)}, but its {shape[own]} channels along axis {axis} are no "
                f"multiple of the {groups} that weights has"
            )
        inner = shape[own] // max(groups, 1) * _product(shape[own + 1 :])
        lines = _portable.reshape(real, (_product(shape[:own]), groups, inner))
        # A channel's points must lie along the last axis.
        is_last = own == len(shape) - 1
        lines = _portable.swapaxes(lines, 0, 2) if is_last else lines
        result = _BASES[base_type](lines, weights, low, (count - 1) / (high - low), device)
        result = _portable.swapaxes(result, 0, 2) if is_last else result
        return _evaluate.deliver(_portable.reshape(result, shape), target)

    return by_parts(apply, x, "x", out)


def activation_weights(
    num_channels: int,
    vmin: float,
    vmax: float,
    num_weights: int,
    init: str = "linear",
    init_scale: float = 1.0,
) -> NDArray[np.float32]:
    """Starting weights for `activation`: `init_scale` times the function `init` at each knot.

    `init` is "constant", "linear", "quadratic", "abs", "student-t" or "invert".
    """
    if _checks.text(init, "init") not in _INITS:
        raise ValueError(f"init must be one of {', '.join(map(repr, _INITS))}, not {init!r}")
    channels = _checks.integer(num_channels, "num_channels", 1, _checks.MAX_WIDTH)
    knots = np.linspace(
        *_interval(vmin, vmax), _checks.integer(num_weights, "num_weights", 2, _checks.MAX_WIDTH)
    )
    if not isinstance(init_scale, (int, float, np.integer, np.floating)):
        raise TypeError(f"init_scale must be a number, not {_checks.type_name(init_scale)}")
    with np.errstate(all="ignore"):
        weights = (init_scale * _INITS[init](knots)).astype(np.float32)
    if not np.isfinite(weights).all():
        raise ValueError(f"init {init!r} with init_scale {init_scale} is not finite at every knot")
    return np.tile(weights, (channels, 1))
