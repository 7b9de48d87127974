"""On random formulas, sampled values lie inside the bounds that kred-derive-bounds gives."""

import numpy as np
import pytest

import kred
from pruning_support import formula
from stock_mlir import kred_opt


def bounds_of(kernel):
    return kred.compile_mlir(kred_opt(kernel.ir(dtype=np.float64), "--kred-derive-bounds"))


@pytest.mark.parametrize("seed", [pytest.param(n, marks=[pytest.mark.full] * (n > 5)) for n in range(40)])
def test_values_lie_inside(seed, dtype):
    rng = np.random.default_rng(seed)
    text = formula(rng, 1)
    for _ in range(7):
        text = f"Concat({text}, {formula(rng, rng.integers(1, 4))})"
    kernel = kred.compile(text, ["x=Vi(2)", "y=Vj(2)"], "Min")
    # Each item of the batch has some boxes of i and one of j. Some are points, and some are huge.
    ends = []
    for rows in 32, 1:
        low = rng.standard_normal((200, rows, 2)) * rng.choice([0, 0.3, 1, 30, 1e30], (200, 1, 1))
        ends.append(
            [
                low.astype(dtype),
                (low + rng.random(low.shape) * rng.choice([0, 1e-6, 0.1, 3], (200, 1, 1))).astype(dtype),
            ]
        )
    low, high = bounds_of(kernel)(ends[0][0], ends[1][0], ends[0][1], ends[1][1])
    assert np.isfinite(low).mean() > 0.1
    for _ in range(8):
        inside = [(a + (b - a) * rng.uniform(-0.5, 1.5, a.shape)).astype(dtype).clip(a, b) for a, b in ends]
        values = kernel(*inside)
        assert (((low <= values) & (values <= high)) | (np.isnan(low) & np.isnan(high))).all(), text


def test_a_distance_is_bounded_tightly():
    bounds = bounds_of(kred.compile("SqDist(x, y)", ["x=Vi(2)", "y=Vj(2)"]))
    np.testing.assert_allclose(bounds([[0, 0]], [[3, 0.5]], [[1, 1]], [[4, 2]]), [[[4]], [[20]]], rtol=1e-5)
