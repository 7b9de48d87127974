"""The density around each of a million points, from all the others, with a bound on what is skipped."""

import time

import numpy as np
from matplotlib.figure import Figure
from reporting import confirm, parse_options

import kred

SIGMA, TOL = 0.004, 1e-4


def main() -> None:
    options = parse_options(__doc__, "kernel_density.png")
    count, rng = 40_000 if options.quick else 1_000_000, np.random.default_rng(0)
    # Three spiral arms.
    radius = rng.exponential(0.25, count)
    angle = 9 * np.sqrt(radius) + 2 * np.pi / 3 * rng.integers(3, size=count) + rng.normal(0, 0.3, count)
    x = (radius * np.stack([np.cos(angle), np.sin(angle)])).T.astype(np.float32)
    print(f"Kernel density of {count:,} points, with tol={TOL}")

    kernel = kred.compile("Exp(-g * SqDist(x, y))", ["x=Vi(2)", "y=Vj(2)", "g=Pm(1)"])
    start = time.perf_counter()
    density = kernel(x, x, 0.5 / SIGMA**2, tol=TOL)[:, 0]
    print(f"  {time.perf_counter() - start:.2f} s, with compilation")
    report = kernel.explain(tol=TOL).splitlines()[-1].removeprefix("pruning: ")
    confirm(report, "was pruned" in report)
    confirm("each point counts itself", bool((density >= 1 - TOL).all()))

    rows = rng.choice(count, 50, replace=False)
    exact = np.array(
        [np.exp(-np.square(x - x[row], dtype=float).sum(1) / 2 / SIGMA**2).sum() for row in rows]
    )
    error = abs(density[rows] / exact - 1).max()
    confirm(f"{len(rows)} rows are within {error:.0e} of dense sums in float64", error <= TOL)

    figure = Figure(figsize=(5.5, 4.5), layout="constrained")
    axes = figure.subplots()
    dots = axes.scatter(*x.T, c=density, s=0.2, linewidths=0, norm="log", cmap="magma_r")
    axes.set(xlim=(-1, 1), ylim=(-1, 1), aspect="equal", xticks=[], yticks=[])
    figure.colorbar(dots, label="Weighted number of neighbours")
    figure.savefig(options.output, dpi=90)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
