"""The Sinkhorn divergence between point clouds, as a loss."""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from .. import _checks, _kernel
from . import _clouds, _tensors

_NAMES = ("y_true", "y_pred")
# The temperature, blur², and its inverse must both be normal numbers in float32.
_LEAST_BLUR, _GREATEST_BLUR = 1e-18, 1e18
# Its bounds, over the squared size of the scene. Colder, the exponents overflow. Hotter, rounding changes the
# loss more than the temperature still does.
_COLDEST, _HOTTEST = 1e-30, {"float32": 64.0, "float64": 1e7}


class SinkhornLoss(keras.losses.Loss):  # type: ignore[misc]
    """The debiased entropic cost of moving one cloud onto another, where a move costs |x − y|² / 2.

    The clouds have shapes (batch..., N, D) and (batch..., M, D), and each spreads a unit mass evenly over
    its points. `blur` is the distance below which detail is smoothed away. Each of the `iterations` makes
    four sweeps over pairs of points. The gradient is that of the converged problem, and costs no iteration.
    """

    def __init__(self, blur: float = 0.05, iterations: int = 40, **options: Any) -> None:
        if isinstance(blur, bool) or not isinstance(blur, (int, float, np.integer, np.floating)):
            raise TypeError(f"blur must be a number, not {_checks.type_name(blur)}")
        if not _LEAST_BLUR <= blur <= _GREATEST_BLUR:
            raise ValueError(f"blur must be a distance from {_LEAST_BLUR} to {_GREATEST_BLUR}, not {blur}")
        super().__init__(**options)
        self.blur: float = float(blur)
        self.iterations: int = _checks.integer(iterations, "iterations", 1, 2**31 - 1)

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        # Keras would apply a mask of points to the losses of whole clouds.
        if _tensors.has_mask(y_pred):
            raise ValueError(
                "y_pred has a mask, but the Sinkhorn loss gives every point of a cloud one weight"
            )
        is_one_pair = all(len(getattr(cloud, "shape", ())) == 2 for cloud in (y_true, y_pred))
        if is_one_pair and any(length != 1 for length in getattr(sample_weight, "shape", ())):
            raise ValueError(
                "sample_weight weighs whole clouds, not points, and there is only one pair of them"
            )
        return super().__call__(y_true, y_pred, sample_weight)

    def call(self, y_true: Any, y_pred: Any) -> Any:
        clouds = []
        for given, name in zip((y_true, y_pred), _NAMES, strict=True):
            if not hasattr(given, "shape"):
                raise TypeError(f"{name} must be one tensor, not {_checks.type_name(given)}")
            clouds.append(_tensors.operand(given, name, self.dtype))
        x, y = clouds
        width = _clouds.match(tuple(x.shape), tuple(y.shape), _NAMES)[1]
        for cloud, name in zip(clouds, _NAMES, strict=True):
            if cloud.shape[-2] == 0:
                raise ValueError(f"{name} has shape {tuple(cloud.shape)}, but must have at least one point")
        return ops.cast(_divergence(x, y, width, self.blur**2, self.iterations), self.dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dtype": self.dtype, "blur": self.blur, "iterations": self.iterations}


def _divergence(x: Any, y: Any, width: int, temperature: float, iterations: int) -> Any:
    kernel = _kernel.compile(
        "(potential - SqDist(x, y) / 2) / t",
        [f"x=Vi({width})", f"y=Vj({width})", "potential=Vj(1)", "t=Pm(1)"],
        "LogSumExp",
    )
    dtype = keras.backend.standardize_dtype(x.dtype)
    fixed_x, fixed_y = ops.stop_gradient(x), ops.stop_gradient(y)
    count_x, count_y = (ops.cast(ops.shape(cloud)[-2], dtype) for cloud in (x, y))
    # Many of Keras's functions narrow float64. The debiasing cancels what that does to these two.
    log_x, log_y = (ops.cast(ops.log(count), dtype) for count in (count_x, count_y))

    def update(potentials: tuple[Any, ...], t: Any, x: Any, y: Any) -> tuple[Any, ...]:
        """Each potential as the best reply to its partner: x and y to each other, then each to itself."""
        of_x, of_y, own_x, own_y = potentials
        return (
            t[..., None] * (log_y - kernel(x, fixed_y, of_y, t)),
            t[..., None] * (log_x - kernel(y, fixed_x, of_x, t)),
            t[..., None] * (log_x - kernel(x, fixed_x, own_x, t)),
            t[..., None] * (log_y - kernel(y, fixed_y, own_y, t)),
        )

    # These are logarithms of multiples of the temperature. The first half of the iterations cool
    # geometrically, from where every pair is near.
    scene = ops.log(ops.maximum(_squared_extent(fixed_x, fixed_y), _LEAST_BLUR**2)) - math.log(temperature)
    coldest, hottest = math.log(_COLDEST), math.log(_HOTTEST[dtype])
    last = ops.minimum(ops.maximum(scene + coldest, 0.0), scene + hottest)
    fall = ops.maximum(scene - last, 0.0)
    cooling = (iterations + 1) // 2

    def temperature_at(step: Any) -> Any:
        left = ops.cast(ops.maximum(cooling - step, 0), "float32") / cooling
        # The multiple itself could overflow.
        root = ops.cast(ops.exp(ops.add(last, ops.multiply(left, fall)) / 2), dtype)
        return temperature * root * root

    def iterate(step: Any, potentials: tuple[Any, ...]) -> tuple[Any, ...]:
        # Averaging treats the clouds alike, so that equal ones give 0 after any number of iterations.
        replies = update(potentials, temperature_at(step), fixed_x, fixed_y)
        return tuple([(old + new) / 2 for old, new in zip(potentials, replies, strict=True)])

    zeros = tuple([ops.zeros_like(cloud[..., :1]) for cloud in (fixed_x, fixed_y, fixed_x, fixed_y)])
    potentials = ops.fori_loop(1, iterations + 1, iterate, update(zeros, temperature_at(0), fixed_x, fixed_y))
    # The envelope theorem: at optimal potentials, only the cost's own dependence on the points counts.
    of_x, of_y, own_x, own_y = update(
        tuple(map(ops.stop_gradient, potentials)), temperature_at(cooling), x, y
    )
    return ops.sum(of_x - own_x, axis=(-2, -1)) / count_x + ops.sum(of_y - own_y, axis=(-2, -1)) / count_y


def _squared_extent(x: Any, y: Any) -> Any:
    """The squared diagonal of the box around both clouds, of shape (batch..., 1)."""
    high = ops.maximum(ops.max(x, axis=-2), ops.max(y, axis=-2))
    low = ops.minimum(ops.min(x, axis=-2), ops.min(y, axis=-2))
    return ops.sum(ops.square(high - low), axis=-1, keepdims=True)
