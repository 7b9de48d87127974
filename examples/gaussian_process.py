"""Map a terrain from noisy heights by Gaussian process regression, with no covariance matrix in memory.

A small problem is checked against a dense solve, and the large one against the terrain itself.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from reporting import confirm, parse_options, timed

import kred

Array = NDArray[Any]

LENGTH = 0.08
NOISE = 0.3
RATE = 0.5 / LENGTH**2
LANDMARKS = 400

covariance = kred.compile("Exp(-g * SqDist(x, y)) * a", ["x=Vi(2)", "y=Vj(2)", "a=Vj(1)", "g=Pm(1)"])


def dense_covariance(x: Array, y: Array) -> Array:
    return np.asarray(np.exp(-RATE * sum((x[:, None, k] - y[:, k]) ** 2 for k in range(2))))


def nystrom(x: Array) -> Callable[[Array], Array]:
    """The inverse of the noise plus a low-rank sketch of the covariance, which a few of the points give."""
    landmarks = x[:LANDMARKS]
    cross = dense_covariance(x, landmarks)
    inner = NOISE**2 * (dense_covariance(landmarks, landmarks) + 1e-6 * np.eye(len(landmarks)))
    basis = cross @ np.linalg.inv(np.linalg.cholesky(inner + cross.T @ cross)).T
    return lambda residual: (residual - basis @ (basis.T @ residual)) / NOISE**2


def predict(x: Array, heights: Array, targets: Array) -> tuple[Array, int]:
    """The posterior mean at the targets, and the number of iterations that it took."""
    inverse, iterations = nystrom(x), 0

    def precondition(residual: Array) -> Array:
        nonlocal iterations
        iterations += 1
        return inverse(residual)

    weights = kred.solve(
        covariance, [x, x, heights, RATE], "a", alpha=NOISE**2, tol=1e-8, preconditioner=precondition
    )
    return covariance(targets, x, weights, RATE), iterations


def terrain(points: Array) -> Array:
    u, v = points.T
    ridge = np.exp(-40 * (v - 0.5 - 0.25 * np.sin(6 * u)) ** 2)
    return np.asarray(1.5 * ridge + 0.5 * np.sin(14 * u) * np.cos(11 * v) - 0.5)[:, None]


def draw(x: Array, heights: Array, mean: Array, error: Array, path: Path) -> None:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    panels = figure.subplots(1, 3)
    scale: dict[str, Any] = {"cmap": "viridis", "vmin": -1.2, "vmax": 1.6}
    frame: dict[str, Any] = {"origin": "lower", "extent": (0, 1, 0, 1)}
    panels[0].scatter(*x.T, c=heights[:, 0], s=40_000 / len(x), linewidths=0, **scale)
    figure.colorbar(panels[1].imshow(mean, **frame, **scale), ax=panels[1])
    figure.colorbar(panels[2].imshow(error, **frame, cmap="RdBu_r", vmin=-NOISE, vmax=NOISE), ax=panels[2])
    for axes, title in zip(panels, [f"{len(x):,} noisy heights", "Posterior mean", "Its error"], strict=True):
        axes.set(title=title, aspect=1, xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[])
    figure.savefig(path, dpi=90)


def main() -> None:
    options = parse_options(__doc__, "gaussian_process.png")
    count, side = (4000, 60) if options.quick else (20_000, 150)
    rng = np.random.default_rng(0)
    x = rng.random((count, 2))
    heights = terrain(x) + NOISE * rng.standard_normal((count, 1))
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, side)] * 2), -1).reshape(-1, 2)
    print(f"Gaussian process regression on {count:,} points")

    few, their_heights = x[:800], heights[:800]
    weights = np.linalg.solve(dense_covariance(few, few) + NOISE**2 * np.eye(len(few)), their_heights)
    gap = abs(predict(few, their_heights, grid[::7])[0] - dense_covariance(grid[::7], few) @ weights).max()
    confirm(f"on {len(few)} points the mean is a dense solve's, to {gap:.0e}", gap < 1e-6)

    with timed("kred: one product with the covariance", count**2):
        covariance(x, x, heights, RATE)
    mean, iterations = predict(x, heights, grid)
    confirm(f"the preconditioned solve takes {iterations} iterations", iterations < 30)
    error = mean - terrain(grid)
    spread = np.sqrt(np.mean(error**2))
    confirm(f"the mean is within {spread:.3f} of the terrain, with noise of {NOISE}", spread < NOISE / 4)
    draw(x, heights, mean.reshape(side, side), error.reshape(side, side), options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
