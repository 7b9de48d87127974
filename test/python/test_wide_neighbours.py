"""In many dimensions, the neighbours are those of the direct formula."""

import itertools

import numpy as np
import pytest

import kred
from sparse_support import patterns
from support import DTYPES, assert_same
from wide_support import (
    DATA,
    FEW,
    WHOLE,
    assert_all_same,
    cases,
    check,
    check_ranks,
    draw,
    f32,
    f64,
    kernel_for,
    run,
    spoilt,
    terms_of,
)

DISTANCE = "SqDist(x, y)"
REDUCTIONS = [("Min_ArgMin", 0), ("Max_ArgMax", 0), ("KMin_ArgKMin", 1), ("KMin_ArgKMin", 10)]
REDUCTIONS += [("KMax_ArgKMax", 3)]
# A k-min screens only once it has seen about 16 k columns.
M, N = 35, 331


def with_k(k):
    return {"k": k} if k else {}


def check_data(names, reduction, k, width, dtype, m=M, n=N, batches=((), ()), **options):
    for name in names:
        arrays = draw(name, m, n, width, dtype, batches=batches)
        exact = name in WHOLE
        _, indices = check_ranks(DISTANCE, arrays, reduction, exact=exact, label=name, **with_k(k), **options)
        if name == "duplicates" and batches == ((), ()) and not options:
            assert_first_copies(arrays["y"], indices)


def assert_first_copies(y, indices):
    """Copies of a point are equally far, so none is picked before an earlier one."""
    earlier = np.tril((y[:, None] == y).all(-1), -1)
    for row in indices:
        assert set(np.flatnonzero(earlier[row].any(0))) <= set(row)


def test_every_target(target):
    check_data([*FEW, "bits", "whole clusters"], "KMin_ArgKMin", 5, 37, f32)


def test_every_schedule(schedule):
    check_data([*FEW, "bits", "whole clusters"], "Min_ArgMin", 0, 21, f64, n=125)


@pytest.mark.full
@pytest.mark.parametrize(("reduction", "k"), [("Max_ArgMax", 0), ("KMin_ArgKMin", 4)])
def test_every_target_and_schedule(reduction, k, dtype, target, schedule):
    check_data(DATA, reduction, k, 45, dtype, n=190)


@pytest.mark.parametrize(
    ("reduction", "k", "width", "dtype"),
    cases(
        [
            *[("Min_ArgMin", 0, 20, f32), ("Max_ArgMax", 0, 33, f32), ("KMin_ArgKMin", 10, 65, f32)],
            *[("KMax_ArgKMax", 3, 23, f64), ("KMin_ArgKMin", 1, 17, f32)],
        ],
        [(*pair, *rest) for pair in REDUCTIONS for rest in itertools.product([29, 128], DTYPES)],
    ),
)
def test_hostile_data(reduction, k, width, dtype):
    check_data(DATA, reduction, k, width, dtype)


@pytest.mark.parametrize(
    ("width", "dtype"),
    cases([(1101, f32)], itertools.product([8, 16, 19, 20, 31, 63, 64, 127, 129, 257, 513, 1101], DTYPES)),
)
def test_widths(width, dtype):
    check_data(["normal", "far clusters", "sphere", "bits"], "KMin_ArgKMin", 3, width, dtype, m=19, n=127)


@pytest.mark.parametrize(("k", "n"), cases([(40, 1300), (1000, 1500)], [(N, N), (200, 7000), (3000, 9001)]))
def test_large_k(k, n):
    check_data(["normal", "curve", "bits"], "KMin_ArgKMin", k, 20, f32, m=19, n=n)


def test_sizes():
    for m, n in itertools.product([1, 2, 15, 17, 64, 65, 131], [1, 5, 59, 60, 61, 121]):
        check_data(["near clusters", "bits"], "Min_ArgMin", 0, 20, f32, m=m, n=n)


@pytest.mark.parametrize(("m", "n"), [(1, 20_011), (3, 9001), (19, 5003), (301, 499)])
def test_threads(m, n):
    for threads in 1, 3:
        kred.set_num_threads(threads)
        check_data(["near clusters", "bits"], "Min_ArgMin", 0, 20, f32, m=m, n=n)


@pytest.mark.parametrize("batches", [((3,), (3,)), ((3,), ()), ((), (3,)), ((2, 1), (1, 3))], ids=str)
def test_batches(batches):
    check_data(["far clusters", "bits"], "Min_ArgMin", 0, 20, f32, n=125, batches=batches)


@pytest.mark.parametrize(
    ("reduction", "k", "axis"),
    cases([("KMin_ArgKMin", 3, 1)], [(*pair, axis) for pair in REDUCTIONS for axis in (0, 1)]),
)
def test_ranges(reduction, k, axis):
    ragged = kred.ranges.from_offsets([0, 1, 1, 70, 90], [0, 65, 70, 200, 202])
    for blocks in [*patterns(90, 202), ragged]:
        check_data(["near clusters", "bits"], reduction, k, 21, f32, 90, 202, ranges=blocks, axis=axis)


@pytest.mark.parametrize(
    ("reduction", "k", "skip_nan", "dtype"),
    cases(
        [("Min_ArgMin", 0, False, f32), ("Min_ArgMin", 0, True, f32), ("KMax_ArgKMax", 3, False, f64)],
        [(*pair, *rest) for pair in REDUCTIONS for rest in itertools.product([False, True], DTYPES)],
    ),
)
def test_inf_and_nan(reduction, k, skip_nan, dtype):
    for arrays, label in spoilt(draw("bits", 19, 250, 20, dtype), "y" if skip_nan else "xy"):
        check_ranks(DISTANCE, arrays, reduction, exact=True, label=label, skip_nan=skip_nan, **with_k(k))


@pytest.mark.parametrize(("reduction", "k"), cases([("Min_ArgMin", 0)], REDUCTIONS))
def test_distances_that_overflow_or_vanish(reduction, k, dtype):
    info = np.finfo(dtype)
    for power in info.maxexp // 2 - 2, info.maxexp // 2, info.minexp // 2 + 1, info.minexp:
        arrays = draw("bits", M, N, 20, dtype)
        arrays["x"], arrays["y"] = np.ldexp(arrays["x"], power), np.ldexp(arrays["y"], power)
        check_ranks(DISTANCE, arrays, reduction, exact=True, label=f"2^{power}", **with_k(k))


# Each is exact, or rounded once, on whole numbers. Some rise with the distance, some fall, some do either.
TERMS = [
    "Sqrt(SqDist(x, y))",
    "b * SqDist(x, y)",
    "Minimum(SqDist(x, y), 3) - b",
    "b - SqDist(x, y)",
    "SqDist(x, y) + 16777216.0",
    "SqDist(x, y) / b",
    "Sqrt(SqDist(x, y) - 2)",
    "Abs(SqDist(x, y) - 4)",
    "SqDist(x, y) + SqDist(Extract(x, 1, 20), Extract(y, 2, 20))",
    "Floor(SqDist(x, y) / 2)",
    "x | y",
    "Sum(Abs(x - y))",
]


@pytest.mark.parametrize(
    ("formula", "reduction", "k"),
    cases(
        [(formula, *REDUCTIONS[k % 2 * 4]) for k, formula in enumerate(TERMS[:-1])],
        [(formula, *pair) for formula in TERMS for pair in REDUCTIONS[:2] + REDUCTIONS[4:]],
    ),
)
def test_ties_between_functions_of_the_distance(formula, reduction, k):
    for name in WHOLE if "|" not in formula else ["bits"]:
        arrays = draw(name, M, N, 23, f32)
        arrays["b"] = np.random.default_rng(0).choice([-2, -1, 0.5, 1, 2], (N, 1)).astype(f32)
        check_ranks(formula, arrays, reduction, exact=True, label=name, **with_k(k))
        if "b" in formula.replace("Abs", ""):
            for other, label in spoilt(arrays, "b"):
                check_ranks(formula, other, reduction, exact=True, label=f"{name}, {label}", **with_k(k))


@pytest.mark.parametrize(
    ("formula", "reduction"),
    cases(
        [("Sqrt(4 - SqDist(x, y))", "Min_ArgMin")],
        itertools.product(["Sqrt(4 - SqDist(x, y))", "Sqrt(SqDist(x, y) - 4)"], ["Min_ArgMin", "Max_ArgMax"]),
    ),
)
def test_skip_nan_at_the_edge_of_a_domain(formula, reduction):
    for name in WHOLE:
        check_ranks(formula, draw(name, M, N, 20, f32), reduction, exact=True, label=name, skip_nan=True)


def test_a_distance_of_zero_times_inf_is_nan_under_a_clamp():
    arrays = draw("bits", M, N, 20, f32) | {"b": np.ones((N, 1), f32), "v": np.zeros((N, 1), f32)}
    arrays["y"][200], arrays["b"][200], arrays["v"][200] = arrays["x"][7], np.inf, 100
    values, _ = check_ranks("Maximum(b * SqDist(x, y), 1) + v", arrays, "Min_ArgMin", exact=True)
    assert np.isnan(values[7])


def test_each_feature_of_a_term_has_its_own_winner():
    for name in WHOLE:
        arrays = draw(name, M, N, 20, f32, signal=3)
        arrays["b"] = np.round(arrays["b"])
        terms = terms_of("SqDist(x, y) + b", arrays, f32)
        assert_all_same(run("SqDist(x, y) + b", arrays, "Min_ArgMin"), (terms.min(1), terms.argmin(1)))


@pytest.mark.parametrize(
    ("formula", "width", "dtype"),
    cases([(DISTANCE, 65, f32)], itertools.product([DISTANCE, TERMS[0], TERMS[1]], [20, 300], DTYPES)),
)
def test_screening_changes_no_bit(formula, width, dtype):
    """A second reducer needs other distances too, so then they are all computed directly."""
    for name in DATA:
        arrays = draw(name, M, N, width, dtype)
        direct = run(formula, arrays, ["KMin_ArgKMin", "ArgMax"], k=10)
        assert_all_same(run(formula, arrays, "KMin_ArgKMin", k=10), direct[:2])


@pytest.mark.parametrize("reduction", cases(["Min", "ArgKMin"], ["Max", "ArgMin", "ArgMax", "KMin", "KMax"]))
def test_values_or_indices_alone(reduction):
    k, sign = 4 if "K" in reduction else None, -1 if "Max" in reduction else 1
    for name in WHOLE:
        arrays = draw(name, M, N, 20, f32)
        keys = sign * np.square(arrays["x"][:, None] - arrays["y"]).sum(-1)
        order = np.argsort(keys, kind="stable")[:, : k or 1]
        want = order if "Arg" in reduction else sign * np.take_along_axis(keys, order, 1)
        assert_same(run(DISTANCE, arrays, reduction, k=k)[0], want)


@pytest.mark.parametrize(
    "formula",
    cases(
        ["LessOrEqual(SqDist(x, y), 4)", "Step(2 - Sqrt(SqDist(x, y)))", "Sqrt(ReLU(4 - SqDist(x, y)))"],
        ["Equal(SqDist(x, y), 0)", "Floor(SqDist(x, y))", "Sign(SqDist(x, y) - 4)", "Mod(SqDist(x, y), 2)"],
    ),
)
def test_counts_within_a_radius_are_exact_for_whole_numbers(formula):
    for name in WHOLE:
        check(formula, draw(name, M, 125, 20, f32), label=name)


def test_a_point_is_its_own_nearest_neighbour():
    for name in "normal", "offset", "far clusters", "outliers":
        arrays = draw(name, 200, 200, 20, f32)
        values, indices = kernel_for(DISTANCE, arrays, "Min_ArgMin")(**arrays | {"y": arrays["x"]})
        assert_same(values, np.zeros((200, 1), f32))
        assert_same(indices, np.arange(200)[:, None])
