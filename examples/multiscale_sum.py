"""Sum the gravitational potential of a cloud on two scales: near cells by points, far cells by centroids.

Both halves are block-sparse sums. They are checked against dense NumPy, and against the sum over all pairs.
"""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from reporting import confirm, parse_options, timed

import kred
import kred.ranges

Array = NDArray[Any]

SOFTENING = 1e-4
# Cells whose centroids are closer than this many sides are near.
REACH = 2.5

potential = kred.compile("m * Rsqrt(SqDist(x, y) + e)", ["x=Vi(2)", "y=Vj(2)", "m=Vj(1)", "e=Pm(1)"])


def sort_into_cells(x: Array, side: float) -> tuple[Array, Array]:
    """The points in the order of their cells, and the first row and the end of each cell."""
    cells = np.floor((x - x.min(0)) / side).astype(int)
    keys = np.ravel_multi_index(cells.T, cells.max(0) + 1)
    counts = np.unique(keys, return_counts=True)[1]
    return x[np.argsort(keys)], np.stack([counts.cumsum() - counts, counts.cumsum()], 1)


def clumps(count: int) -> Array:
    rng = np.random.default_rng(3)
    centres, widths = rng.uniform(0.15, 0.85, (9, 2)), rng.uniform(0.04, 0.11, (9, 1))
    owners = rng.integers(9, size=count)
    return np.asarray(centres[owners] + widths[owners] * rng.standard_normal((count, 2)), np.float32)


def draw(x: Array, ranges: Array, centroids: Array, near: Array, values: Array, path: Path) -> None:
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    view, pattern, field = figure.subplots(1, 3)
    sizes = ranges[:, 1] - ranges[:, 0]
    cell = np.square(centroids - x.mean(0)).sum(1).argmin()
    dot = min(2, 40_000 / len(x))
    view.scatter(*centroids[~near[cell]].T, s=25 * sizes[~near[cell]] / sizes.max(), c="0.35", linewidths=0)
    view.scatter(*x[np.repeat(near[cell], sizes)].T, s=dot, c="#0072B2", linewidths=0)
    view.scatter(*x[slice(*ranges[cell])].T, s=dot, c="#D55E00", linewidths=0)
    edges = np.append(0, ranges[:, 1])
    pattern.pcolormesh(edges, edges, near, cmap="Blues", vmax=1.2)
    pattern.set(title="Pairs summed exactly", aspect=1, xlabel="j", ylabel="i", xticks=[], yticks=[])
    pattern.invert_yaxis()
    figure.colorbar(field.scatter(*x.T, c=values[:, 0], s=dot, cmap="magma", linewidths=0))
    for axes, title in (view, "What one cell sees"), (field, "Potential"):
        axes.set(title=title, aspect=1, xlim=(0, 1), ylim=(0, 1), xticks=[], yticks=[])
    figure.savefig(path, dpi=90)


def main() -> None:
    options = parse_options(__doc__, "multiscale_sum.png")
    count, side = (10_000, 0.04) if options.quick else (200_000, 0.025)
    x, ranges = sort_into_cells(clumps(count), side)
    masses = np.full((count, 1), 1 / count, np.float32)
    cell_masses = np.add.reduceat(masses, ranges[:, 0])
    centroids = np.add.reduceat(masses * x, ranges[:, 0]) / cell_masses
    near = np.square(centroids[:, None] - centroids).sum(-1) < (REACH * side) ** 2
    sizes = ranges[:, 1] - ranges[:, 0]
    print(f"The potential of {count:,} points in {len(ranges):,} cells")
    print(f"  {sizes @ near @ sizes / count**2:.1%} of the pairs are near")

    # On the coarse scale, a cell is one row of the centroids.
    singles = np.arange(len(ranges))[:, None] + np.arange(2)
    fine, coarse = kred.ranges.from_mask(ranges, ranges, near), kred.ranges.from_mask(ranges, singles, ~near)
    with timed("kred on two scales, with compilation", count**2):
        close = potential(x, x, masses, SOFTENING, ranges=fine)
        far = potential(x, centroids, cell_masses, SOFTENING, ranges=coarse)
    with timed("kred on all pairs", count**2):
        exact = potential(x, x, masses, SOFTENING)

    rows = np.linspace(0, count - 1, 40).astype(int)
    is_near = near[np.searchsorted(ranges[:, 1], rows, side="right")]
    for name, got, sources, weights, mask in (
        ("near", close, x, masses, np.repeat(is_near, sizes, axis=1)),
        ("far", far, centroids, cell_masses, ~is_near),
    ):
        dense = mask / np.sqrt(np.square(x[rows, None].astype(float) - sources).sum(-1) + SOFTENING)
        gap = abs(got[rows] / (dense @ weights) - 1).max()
        confirm(f"the {name} half is a masked dense sum, to {gap:.0e}", gap < 1e-5)
    gap = abs((close + far) / exact - 1).max()
    confirm(f"together they are the sum over all pairs, to {gap:.0e}", gap < 5e-3)
    draw(x, ranges, centroids, near, close + far, options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
