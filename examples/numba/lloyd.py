"""k-means as one compiled function: kred finds each point's nearest centre, and numba's loops move them."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

import kred

nearest = kred.compile("SqDist(x, c)", ["x=Vi(2)", "c=Vj(2)"], "Min_ArgMin")


@numba.njit(nogil=True, cache=True)  # type: ignore[untyped-decorator]
def k_means(points: NDArray[Any], centres: NDArray[Any], steps: int) -> tuple[NDArray[Any], float]:
    """The centres after Lloyd's steps, and the mean squared distance to them."""
    for _ in range(steps):
        labels = nearest(points, centres)[1]
        sums, counts = np.zeros_like(centres), np.zeros((len(centres), 1))
        for i in range(len(points)):
            label = labels[i, 0]
            counts[label, 0] += 1
            for axis in range(points.shape[1]):
                sums[label, axis] += points[i, axis]
        centres = sums / np.maximum(counts, 1)
    return centres, nearest(points, centres)[0].mean()


def main() -> None:
    rng = np.random.default_rng(0)
    corners = np.array([[0.0, 0.0], [4.0, 0.0], [0.0, 4.0]])
    points = np.repeat(corners, 10_000, axis=0) + rng.normal(0, 0.5, (30_000, 2))
    centres, error = k_means(points, points[::10_000].copy(), 20)
    for x, y in centres:
        print(f"centre {x:.3f} {y:.3f}")
    print(f"mean squared distance {error:.3f}")


if __name__ == "__main__":
    main()
