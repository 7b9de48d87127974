"""Cluster the points of a spiral galaxy with Lloyd's algorithm, whose assignment step is one reduction.

The centres and the labels are checked against SciPy's k-means from the same start.
"""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from reporting import confirm, parse_options, timed
from scipy.cluster.vq import kmeans2

import kred

Array = NDArray[Any]

STEPS = 20


def k_means(x: Array, centres: Array) -> tuple[Array, Array, list[float]]:
    """The centres, each point's label, and the mean squared distance at each step."""
    costs = []
    for _ in range(STEPS):
        distances, labels = (part[:, 0] for part in kred.Vi(x).sqdist(kred.Vj(centres)).min_argmin(1))
        costs.append(distances.mean())
        counts = np.bincount(labels, minlength=len(centres))[:, None]
        sums = np.stack([np.bincount(labels, column, len(centres)) for column in x.T], 1)
        # A centre that has lost all its points stays where it is.
        centres = np.where(counts > 0, sums / np.maximum(counts, 1), centres)
    return centres, labels, costs


def galaxy(count: int) -> Array:
    rng = np.random.default_rng(0)
    radius = rng.random(count) ** 0.8
    angle = 5 * radius + 2 * np.pi / 3 * rng.integers(3, size=count)
    arms = radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], 1)
    return np.asarray(arms + 0.05 * rng.standard_normal((count, 2)))


def draw(x: Array, centres: Array, labels: Array, costs: list[float], path: Path) -> None:
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    cloud, curve = figure.subplots(1, 2)
    shown = slice(50_000)
    cloud.scatter(*x[shown].T, c=labels[shown] % 20, cmap="tab20", s=1.5, linewidths=0)
    cloud.scatter(*centres.T, c="black", s=5, linewidths=0)
    cloud.set(title=f"{len(x):,} points in {len(centres)} clusters", aspect=1, xticks=[], yticks=[])
    curve.plot(costs, ".-", color="0.2")
    curve.set(title="Mean squared distance to the centre", xlabel="Step", xticks=range(0, STEPS + 1, 5))
    figure.savefig(path, dpi=90)


def main() -> None:
    options = parse_options(__doc__, "k_means.png")
    count, clusters = (10_000, 50) if options.quick else (500_000, 200)
    x = galaxy(count)
    print(f"k-means with {count:,} points and {clusters} centres")
    pairs = STEPS * count * clusters
    with timed(f"kred, {STEPS} steps, with compilation", pairs):
        centres, labels, costs = k_means(x, x[:clusters])
    with timed("SciPy's kmeans2", pairs):
        their_centres, their_labels = kmeans2(x, x[:clusters], iter=STEPS, minit="matrix")

    confirm("no step raises the cost", (np.diff(costs) <= 0).all())
    confirm("the labels are SciPy's", (labels == their_labels).all())
    gap = abs(centres - their_centres).max()
    confirm(f"so are the centres, to {gap:.0e}", gap < 1e-10)
    draw(x, centres, labels, costs, options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
