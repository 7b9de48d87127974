"""Sums, products and softmaxes of wide formulas hold the numerical contract."""

import itertools

import numpy as np
import pytest

import kred
from sparse_support import patterns
from support import DTYPES, assert_same
from wide_support import DATA, FEW, cases, check, draw, f32, f64, inf, nan, run, spoilt, terms_of

GAUSSIAN = "Exp(-g * SqDist(x, y)) * b"
# The formula, the reduction and the weight.
KERNELS = {
    "gaussian": (GAUSSIAN, "Sum", None),
    "attention": ("g * (x | y)", "SumSoftMaxWeight", "b"),
    "sinkhorn": ("Elem(b, 0) - 20 * g * SqDist(x, y)", "LogSumExp", None),
    "laplacian": ("Exp(-Sqrt(g * SqDist(x, y))) * b", "Sum", None),
    # The nearest pairs dominate these two, so they show the relative error of small distances.
    "inverse": ("Rsqrt(g * SqDist(x, y)) * b", "Sum", None),
    "sharp": ("Exp(-25 * g * SqDist(x, y)) * b", "Mean", None),
    "product": ("1 + Exp(-g * SqDist(x, y)) * Elem(b, 0) / 16", "Prod", None),
    "mean shift": ("-g * SqDist(x, y)", "SumSoftMaxWeight", "y"),
    "weighted": ("-g * SqDist(x, y)", "LogSumExp", "Abs(b)"),
    "force": ("Exp(-g * SqDist(x, y)) * (x - y)", "Sum", None),
    "manhattan": ("Exp(-Sqrt(g) * Sum(Abs(x - y)) / 8) * b", "Sum", None),
}
# Around the edges of unrolling, of expansion, of vectors and of blocks of features.
WIDTHS = [8, 15, 16, 17, 19, 20, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257, 513, 1101]


def check_kernel(name, arrays, **options):
    formula, reduction, weight = KERNELS[name]
    if name == "attention":
        # Were a rounding of the logits above 1, any evaluation would pick its winners by chance.
        largest = abs(terms_of(formula, arrays, f64)).max(initial=1000)
        arrays = arrays | {"g": (arrays["g"] * (1000 / largest)).astype(arrays["g"].dtype)}
        weight = weight if options.get("axis", 1) else "x"
    return check(formula, arrays, reduction, weight=weight, **options)


def test_every_target(target):
    for name in FEW:
        check_kernel("gaussian", draw(name, 67, 125, 37, f32, signal=17), label=name)
    for arrays, label in spoilt(draw("normal", 19, 63, 37, f32, signal=17), "yb"):
        check_kernel("gaussian", arrays, label=label)


def test_every_schedule(schedule):
    for name in FEW:
        check_kernel("attention", draw(name, 35, 125, 21, f64, signal=9), label=name)


@pytest.mark.full
@pytest.mark.parametrize("kernel", ["gaussian", "attention", "sinkhorn"])
def test_every_target_and_schedule(kernel, dtype, target, schedule):
    for name in DATA:
        check_kernel(kernel, draw(name, 35, 65, 45, dtype, signal=19), label=name)


@pytest.mark.parametrize(
    ("kernel", "width", "dtype"),
    cases(
        [
            *[("gaussian", 20, f32), ("sinkhorn", 65, f32), ("inverse", 33, f32), ("sharp", 129, f32)],
            *[("laplacian", 23, f64), ("product", 31, f32), ("mean shift", 27, f32), ("weighted", 21, f64)],
            *[("attention", 67, f32), ("force", 35, f32), ("manhattan", 17, f32)],
        ],
        itertools.product(KERNELS, [29, 100], DTYPES),
    ),
)
def test_hostile_data(kernel, width, dtype):
    for name in DATA:
        check_kernel(kernel, draw(name, 35, 125, width, dtype, signal=3), label=name)


@pytest.mark.parametrize(
    ("kernel", "width", "dtype"),
    cases(
        [("gaussian", 1101, f32), ("gaussian", 257, f64), ("attention", 8, f32), ("attention", 513, f32)],
        itertools.product(["gaussian", "attention"], WIDTHS, DTYPES),
    ),
)
def test_widths(kernel, width, dtype):
    for name in [*FEW, "touching clusters"]:
        check_kernel(kernel, draw(name, 19, 67, width, dtype, signal=width // 3), label=name)


@pytest.mark.parametrize("width", cases([], [4097, 8192, 8193]))
def test_the_widest_products(width, dtype):
    for name in [*FEW, "touching clusters"]:
        check_kernel("sharp", draw(name, 17, 13, width, dtype), label=name)


@pytest.mark.parametrize(
    ("kernel", "axis", "dtype"),
    cases([("gaussian", 1, f32)], itertools.product(["gaussian", "attention"], [0, 1], DTYPES)),
)
def test_sizes(kernel, axis, dtype):
    for m, n in itertools.product([0, 1, 2, 15, 17, 64, 65, 131], [1, 5, 59, 60, 61, 121]):
        m, n = (m, n) if axis else (n, m)
        check_kernel(kernel, draw("near clusters", m, n, 20, dtype, signal=3), axis=axis, label=f"{m} x {n}")


def test_no_columns():
    arrays = draw("normal", 40, 0, 20, f32, signal=3)
    assert_same(run(GAUSSIAN, arrays)[0], np.zeros((40, 3), f32))


@pytest.mark.parametrize(("m", "n"), [(1, 20_011), (3, 9001), (301, 499)])
def test_threads(m, n):
    arrays = draw("touching clusters", m, n, 20, f32, signal=3)
    for threads in 1, 3:
        kred.set_num_threads(threads)
        assert_same(check_kernel("gaussian", arrays), run(GAUSSIAN, arrays)[0])


@pytest.mark.parametrize("batches", [((3,), (3,)), ((3,), ()), ((), (3,)), ((2, 1), (1, 3))], ids=str)
def test_batches(batches):
    for name, m in itertools.product(FEW, [2, 35]):
        arrays = draw(name, m, 67, 20, f32, signal=3, batches=batches)
        check_kernel("gaussian", arrays, label=name)
        arrays["g"] = arrays["g"] * np.array([[0.5], [1], [2]], f32)
        check_kernel("gaussian", arrays, label=name)


@pytest.mark.parametrize(
    ("kernel", "axis", "dtype"),
    cases(
        [("gaussian", 1, f32), ("attention", 0, f32)],
        itertools.product(["gaussian", "attention", "sinkhorn"], [0, 1], DTYPES),
    ),
)
def test_ranges(kernel, axis, dtype):
    ragged = kred.ranges.from_offsets([0, 1, 1, 70, 90], [0, 65, 70, 71, 140])
    for name, blocks in itertools.product(["normal", "near clusters"], [*patterns(90, 140), ragged]):
        arrays = draw(name, 90, 140, 21, dtype, signal=9)
        check_kernel(kernel, arrays, axis=axis, ranges=blocks, label=name)


def test_points_outside_the_blocks_do_not_leak():
    arrays = draw("normal", 90, 140, 21, f32, signal=9)
    for value in nan, inf, 1e30, 1e10:
        arrays["x"][:3] = arrays["y"][:5] = arrays["y"][71:75] = arrays["b"][71:75] = value
        got = check_kernel("gaussian", arrays, ranges=np.array([[3, 50, 5, 71], [40, 90, 75, 140]]))
        assert np.isfinite(got).all()


@pytest.mark.parametrize(
    ("kernel", "width", "dtype"),
    cases(
        [("gaussian", 20, f32), ("sinkhorn", 65, f32), ("mean shift", 27, f32), ("weighted", 21, f64)],
        itertools.product(["gaussian", "sinkhorn", "mean shift", "weighted", "force"], [29, 100], DTYPES),
    ),
)
def test_inf_and_nan(kernel, width, dtype):
    for arrays, label in spoilt(draw("normal", 19, 63, width, dtype, signal=3), "xyb"):
        check_kernel(kernel, arrays, label=label)


def test_distances_that_overflow(dtype):
    arrays = draw("normal", 35, 67, 20, dtype, signal=3)
    for size in np.sqrt(np.finfo(dtype).max) / 5, np.finfo(dtype).max / 8:
        for name in "xy":
            arrays[name][::3] = size * np.sign(arrays[name][::3])
        arrays["y"][3] = arrays["x"][3]
        assert np.isfinite(check_kernel("gaussian", arrays)).all()


@pytest.mark.parametrize(
    ("reduction", "signal", "dtype"),
    cases(
        [("SumSoftMaxWeight", 33, f32), ("LogSumExp", 9, f64)],
        itertools.product(["SumSoftMaxWeight", "LogSumExp"], [8, 70], DTYPES),
    ),
)
def test_minus_inf_terms_hide_their_weights(reduction, signal, dtype):
    for hidden in np.s_[:1], np.s_[-1:], np.s_[:70], np.s_[5::7]:
        arrays = draw("normal", 35, 125, 24, dtype, signal) | {"v": np.zeros((125, 1), dtype)}
        arrays["b"] = abs(arrays["b"])
        arrays["v"][hidden] = -inf
        arrays["b"][hidden, 0], arrays["b"][hidden, -1] = inf, nan
        assert np.isfinite(check("g * (x | y) + v", arrays, reduction, weight="b")).all()
        # This one is not hidden.
        arrays["b"][100, 1] = inf
        assert (check("g * (x | y) + v", arrays, reduction, weight="b")[:, 1] == inf).all()


@pytest.mark.parametrize("axis", [0, 1])
def test_an_untaken_branch_does_not_leak(axis):
    formula = "Where(v, Exp(-g * SqDist(x, y)) * b, 0)"
    clean = draw("normal", 35, 125, 24, f32, signal=19) | {"v": np.ones((125, 1), f32)}
    clean["v"][[0, 62]] = 0
    for arrays, label in spoilt(clean, "yb"):
        check(formula, arrays, axis=axis, label=label)


@pytest.mark.parametrize("accumulate", cases([], ["kahan", "float64"]))
def test_other_accumulators(accumulate):
    for name in FEW:
        check_kernel("gaussian", draw(name, 35, 125, 33, f32, signal=19), accumulate=accumulate, label=name)
