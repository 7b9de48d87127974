"""The jobs on an image, their inputs, and their results in float64 by plain NumPy."""

import importlib
import sys
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .cases import Array
from .report import ROOT

SIDE = 2048
MARGIN = 8
KNOTS, VMIN, VMAX = 31, -3.0, 3.0
SCALE = (KNOTS - 1) / (VMAX - VMIN)
BASES = ("rbf", "linear", "spline")
MOVES = ("nabla", "nabla.adjoint", "pad", "pad.adjoint")


@dataclass(frozen=True)
class Job:
    """One of `MOVES`, "warp" or one of `BASES`. With `gradients`, the result is followed by each input's."""

    name: str
    side: int
    gradients: bool = False

    @property
    def title(self) -> str:
        name = f"{self.name} activation" if self.name in BASES else self.name
        return f"{name} + gradients" if self.gradients else name

    @property
    def points_moved(self) -> int:
        """What one of `MOVES` reads and writes."""
        other = 2 * self.side**2 if self.name.startswith("nabla") else (self.side + 2 * MARGIN) ** 2
        return self.side**2 + other

    def inputs(self) -> tuple[Array, ...]:
        rng, side = np.random.default_rng(0), self.side
        shape = {"nabla.adjoint": (2, side, side), "pad.adjoint": (side + 2 * MARGIN,) * 2}
        x = rng.standard_normal(shape.get(self.name, (side, side)), np.float32)
        if self.name in MOVES:
            return (x,)
        if self.name == "warp":
            row, column = np.ogrid[:side, :side]
            flow = np.stack([4 * np.sin(row / 70 + column / 110), 3 * np.cos(row / 90 - column / 60)], -1)
            return x, _off_integers(flow).astype(np.float32)
        x = (_off_integers((x - VMIN) * SCALE) / SCALE + VMIN).astype(np.float32)
        return x, rng.standard_normal(KNOTS, np.float32)

    def cotangent(self) -> Array:
        return np.random.default_rng(1).standard_normal((self.side, self.side), np.float32)

    def reference(self) -> tuple[Array, ...]:
        return _reference(self.name, self.side)[: 3 if self.gradients else 1]


def _off_integers(values: Array) -> Array:
    """Interpolation has a kink at each integer, where rounding would choose between two slopes."""
    whole = np.floor(values)
    return np.asarray(whole + np.clip(values - whole, 0.002, 0.998))


def polynomials(base: str) -> tuple[float, Array]:
    """The linear or spline activation as one polynomial on each unit interval, for the peers' tables.

    With s = t + offset, clamped to the table, the coefficients of the powers of s − floor(s) are
    `(matrix @ weights)[:, floor(s)]`. The result is the offset and the matrix.
    """
    if base == "linear":
        own, after = np.eye(KNOTS, dtype=np.float32), np.eye(KNOTS, k=1, dtype=np.float32)
        after[-1, -1] = 1
        return 0.0, np.stack([own, after - own])
    before, own, after = (np.eye(KNOTS + 5, KNOTS, k, np.float32) for k in (-3, -2, -1))
    return 2.5, np.stack([(before + own) / 2, own - before, (before + after) / 2 - own])


def denoising_example() -> Any:
    """The module examples/tv_denoising.py, so that what is timed is what users read."""
    if str(ROOT / "examples") not in sys.path:
        sys.path.append(str(ROOT / "examples"))
    return importlib.import_module("tv_denoising")


@lru_cache(maxsize=1)
def _reference(name: str, side: int) -> tuple[Array, ...]:
    job = Job(name, side)
    x, *others = (array.astype(np.float64) for array in job.inputs())
    if name in MOVES:
        return (_move(name, x, side),)
    if name == "warp":
        return _warp(x, others[0], job.cotangent())
    return _activation(name, x, others[0], job.cotangent())


def _move(name: str, x: Array, side: int) -> Array:
    if name == "nabla":
        return np.stack([np.diff(x, axis=1, append=x[:, -1:]), np.diff(x, axis=0, append=x[-1:])])
    if name == "nabla.adjoint":
        across = np.diff(x[0, :, :-1], axis=1, prepend=0, append=0)
        return np.asarray(-across - np.diff(x[1, :-1], axis=0, prepend=0, append=0))
    if name == "pad":
        return np.pad(x, MARGIN, "reflect")
    sources = np.pad(np.arange(side * side).reshape(side, side), MARGIN, "reflect")
    return np.bincount(sources.ravel(), x.ravel()).reshape(side, side)


def _warp(x: Array, flow: Array, cotangent: Array) -> tuple[Array, ...]:
    side = len(x)
    whole = np.floor(flow).astype(np.int64)
    u, v = np.moveaxis(flow - whole, -1, 0)
    left, top = np.arange(side) + whole[..., 0], np.arange(side)[:, None] + whole[..., 1]
    result, of_x, of_flow = np.zeros_like(x), np.zeros(x.size), np.zeros_like(flow)
    for row, high, row_sign in (top, 1 - v, -1), (top + 1, v, 1):
        for column, wide, column_sign in (left, 1 - u, -1), (left + 1, u, 1):
            is_inside = (row >= 0) & (row < side) & (column >= 0) & (column < side)
            place = (row * side + column) * is_inside
            tap = x.take(place) * is_inside
            result += high * wide * tap
            of_x += np.bincount(place.ravel(), (high * wide * is_inside * cotangent).ravel(), x.size)
            of_flow[..., 0] += column_sign * high * tap
            of_flow[..., 1] += row_sign * wide * tap
    return result, of_x.reshape(x.shape), of_flow * cotangent[..., None]


def _basis(base: str, d: Array) -> tuple[Array, Array]:
    """The basis function and its slope."""
    if base == "rbf":
        value = 0.4 * np.exp(-d * d / 2)
        return value, -d * value
    if base == "linear":
        return np.maximum(1 - abs(d), 0), -np.sign(d) * (abs(d) < 1)
    outer, inner = np.maximum(1.5 - abs(d), 0), np.maximum(0.5 - abs(d), 0)
    return (outer * outer - 3 * inner * inner) / 2, np.sign(d) * (3 * inner - outer)


def _activation(base: str, x: Array, weights: Array, cotangent: Array) -> tuple[Array, ...]:
    result, of_x, of_weights = np.empty_like(x), np.empty_like(x), np.zeros(KNOTS)
    for row, t in enumerate((x - VMIN) * SCALE):
        limited = t.clip(0, KNOTS - 1) if base == "linear" else t
        values, slopes = _basis(base, limited - np.arange(KNOTS)[:, None])
        result[row] = weights @ values
        of_x[row] = SCALE * (weights @ slopes) * (limited == t) * cotangent[row]
        of_weights += values @ cotangent[row]
    return result, of_x, of_weights
