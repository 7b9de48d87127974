"""The numerical contract, where a careless rewrite or summation order would break it."""

import ctypes
import ctypes.util
import itertools

import numpy as np
import pytest

import kred
import twins
from kred import Vi, Vj, _native
from support import assert_close, assert_same, clouds, compilations, dense_gaussian, dense_sqdist, gaussian

SCALARS = ["x=Vi(1)", "y=Vj(1)", "g=Pm(1)", "h=Pm(1)"]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.slow_to_emulate
def test_long_float32_sum(schedule, threads):
    kred.set_num_threads(threads)
    y = np.broadcast_to(np.float32(0.7), (2**25 + 3, 1))
    got = (Vi(np.zeros((2, 1), np.float32)) + Vj(y)).sum(1)
    assert_close(got, np.full((2, 1), len(y) * float(y[0, 0])), dtype=np.float32)


@pytest.mark.slow_to_emulate
def test_small_terms_after_a_large_one_are_not_lost(schedule):
    y = np.full((2**23, 1), 1e-8, np.float32)
    y[0] = 1
    got = (Vi(np.zeros((2, 1), np.float32)) + Vj(y)).sum(1)
    assert_close(got, np.full((2, 1), y.sum(dtype=float)))


@pytest.mark.slow_to_emulate
def test_long_float32_logsumexp_and_softmax(schedule):
    # A maximum that keeps rising rescales the total again and again.
    y = np.linspace(0, 3, 2**23, dtype=np.float32)[:, None]
    f, exact = Vi(np.zeros((2, 1), np.float32)) + Vj(y), y.astype(float)
    assert_close(f.logsumexp(1)[0], twins.reduce("LogSumExp", exact)[0])
    assert_close(f.sumsoftmaxweight(Vj(y), 1)[0], twins.reduce("SoftMax", exact, weight=exact)[0])


def test_long_float32_product(schedule):
    y = np.tile(np.array([[1.25], [0.8]], np.float32), (2**10, 1))
    got = (Vi(np.zeros((2, 1), np.float32)) + Vj(y)).prod(1)
    want = y.prod(dtype=float)
    assert abs(got - want).max() <= max(1e-5, 4 * abs(y.prod() - want))


@pytest.mark.parametrize("width", [3, 33, 130])
def test_points_far_from_the_origin(width, target, schedule):
    x, y, b = clouds(50, 70, width, np.float32)
    x, y = x + np.float32(1e5), y + np.float32(1e5)
    want = dense_gaussian(x, y, b, 2 / width)
    assert_close((-2 / width * ((Vi(x) - Vj(y)) ** 2).sum(-1)).exp() @ b, want, want, np.float32)


def test_a_gaussian_whose_terms_mostly_underflow(dtype, target, schedule):
    x, _, b = clouds(200, 200, dtype=dtype)
    want = dense_gaussian(x, x, b, 4096)
    assert_close(gaussian()(x, x, b, 4096), want, want)


EXTREME = [3e38, -3e38, 1e30, 1e-30, -1e-30, 1.5e-38, 0.0, np.inf, -np.inf, np.nan, 1.0, -2.0]

FOLDABLE = {
    "Exp(-g * Square(x - y))": lambda d, g, h: np.exp(-g * d**2),
    "Exp(-Square(x - y) / g)": lambda d, g, h: np.exp(-(d**2) / g),
    "Exp(-Square(x - y) * g * h)": lambda d, g, h: np.exp(-(d**2) * g * h),
    "Exp(-Square(x - y) / g) * h": lambda d, g, h: np.exp(-(d**2) / g) * h,
    "(x - y) * g * h": lambda d, g, h: d * g * h,
    "(x - y) / g / h": lambda d, g, h: d / g / h,
    "(x - y) * g / h": lambda d, g, h: d * g / h,
    "Sqrt(g * Square(x - y)) * h": lambda d, g, h: np.sqrt(g * d**2) * h,
}


@pytest.mark.parametrize("formula", FOLDABLE)
@pytest.mark.parametrize("reduction", ["Sum", "Max"])
def test_extreme_scalars_do_not_overflow_through_folded_factors(formula, reduction, schedule):
    x = np.array([0, 1e-18, 1e-15, 0.5, 1, 1e15], np.float32)[:, None]
    kernel, tiny = kred.compile(formula, SCALARS, reduction), np.finfo(np.float32).tiny
    for g, h in itertools.product(np.array(EXTREME, np.float32), repeat=2):
        with np.errstate(all="ignore"):
            dense = FOLDABLE[formula](x, g, h)
            exact = FOLDABLE[formula](x.astype(float), float(g), float(h))
            # Only where plain float32 is right, without the help of denormals, must kred be right too.
            partials = np.array([x * g, x / g, x * x * g, x * x / g])
            judged = np.isclose(dense, exact, 1e-6, 0, True) & ~(
                (partials != 0) & (abs(partials) < tiny)
            ).any(0)
        got = kernel(x, np.zeros((1, 1), np.float32), float(g), float(h))
        np.testing.assert_allclose(got[judged], exact[judged], 1e-5, 1e-37, err_msg=f"g={g}, h={h}")


def test_a_factor_moved_out_of_a_sum_does_not_overflow_it(schedule):
    x, y = np.zeros((2, 1), np.float32), np.full((100, 1), 1e38, np.float32)
    got = kred.compile("(x + y) * g", SCALARS[:3])(x, y, 1e-30)
    assert_close(got, np.full((2, 1), 1e10))


def test_a_row_factor_of_inf_meets_every_term(schedule):
    kernel = kred.compile("x * y", SCALARS[:2])
    x = np.array([[np.inf]])
    assert np.isnan(kernel(x, np.array([[2.0], [-1.0]])))
    assert np.isnan(kernel(x, np.array([[2.0], [0.0]])))
    assert kernel(x, np.zeros((0, 1))) == 0


@pytest.mark.parametrize("g", [3e38, -3e38, 1e-30, 0.0])
def test_extreme_scalars_in_logsumexp(g, schedule):
    x, y = np.array([[0], [0.5]], np.float32), np.array([[0], [1], [0.25]], np.float32)
    got = (g * (Vi(x) - Vj(y)) ** 2).logsumexp(1)
    assert_close(got, twins.reduce("LogSumExp", float(np.float32(g)) * dense_sqdist(x, y)[..., None])[0])


@pytest.mark.parametrize("count", [2, 64, 1000])
@pytest.mark.parametrize("order", ["alternating", "large first", "small first"])
def test_product_whose_partial_results_overflow(count, order, dtype, schedule):
    large = 2.0 ** (np.finfo(dtype).maxexp - 28)
    factors = np.tile([large, 1 / large], count)
    factors = {"alternating": factors, "small first": np.sort(factors), "large first": -np.sort(-factors)}[
        order
    ]
    y = np.append(factors, -3).astype(dtype)[:, None]
    assert_same((Vi(np.zeros((2, 1), dtype)) + Vj(y)).prod(1), np.full((2, 1), -3, dtype))


def test_product_that_overflows_or_underflows_in_the_end(dtype, schedule):
    x = Vi(np.zeros((2, 1), dtype))
    assert_same((x + Vj(np.full((2001, 1), -1e10, dtype))).prod(1), np.full((2, 1), -np.inf, dtype))
    assert_same((x + Vj(np.full((2001, 1), 1e-10, dtype))).prod(1), np.zeros((2, 1), dtype))


def test_constants_have_the_precision_of_the_kernel():
    x, y = np.array([[1.0], [7.0]]), np.zeros((1, 1))
    for formula, want in ("(x + y) / 3", x / 3), ("(x + y) * 0.1", x * 0.1), ("(x + y) * IntInv(7)", x / 7):
        np.testing.assert_allclose(kred.compile(formula, SCALARS[:2])(x, y), want, rtol=5e-16)
    np.testing.assert_allclose(((Vi(x) + Vj(y)) / 1000).sum(1), x / 1000, rtol=5e-16)


@pytest.mark.parametrize("width", [1000, 1_200_000])
def test_wide_points(width, dtype, schedule):
    x, y, _ = clouds(3, 4, width, dtype)
    distances = Vi(x).sqdist(Vj(y))
    assert_close(distances.sum(1), dense_sqdist(x, y).sum(1, keepdims=True), dtype=dtype)


@pytest.mark.parametrize("width", [1000, 1_200_000])
def test_wide_results(width, schedule):
    x, y, _ = clouds(2, 3, width, np.float32)
    terms = x[:, None].astype(float) * y
    assert_close((Vi(x) * Vj(y)).sum(1), terms.sum(1))
    assert_same((Vi(x) - Vj(y)).argmin(0), (x[:, None] - y).argmin(0))


def test_code_does_not_grow_with_the_width():
    def lines(width):
        kernel = kred.compile("Exp(-SqDist(x, y)) * y", [f"x=Vi({width})", f"y=Vj({width})"])
        return kernel.ir("llvm").count("\n")

    assert lines(1_200_000) < 2 * lines(1000) < 10 * lines(16)


@pytest.mark.slow_to_emulate
def test_indices_past_the_integers_of_float32(schedule):
    y = np.zeros((2**24 + 40, 1), np.float32)
    y[2**24 + 1], y[2**24 + 35] = -2, -1
    terms = Vi(np.zeros((2, 1), np.float32)) + Vj(y)
    assert terms.argmin(1).tolist() == [[2**24 + 1]] * 2
    assert terms.argKmin(3, 1).tolist() == [[2**24 + 1, 2**24 + 35, 0]] * 2


@pytest.mark.full
@pytest.mark.parametrize("reduction", ["ArgMin", "ArgKMin"])
def test_indices_past_the_integers_of_32_bits(reduction):
    # Pages of zeros that are only read take no memory.
    y = np.zeros((2**31 + 100, 1), np.float32)
    y[2**31 + 7] = -1
    kernel = kred.compile("x + y", SCALARS[:2], reduction, k=2 if reduction == "ArgKMin" else None)
    assert kernel(np.zeros((1, 1), np.float32), y)[0, 0] == 2**31 + 7


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize(("m", "n"), [(1500, 1700), (3, 500_000)])
def test_the_same_bits_on_every_run(m, n, threads):
    kred.set_num_threads(threads)
    x, y, b = clouds(m, n, dtype=np.float32)
    first = gaussian()(x, y, b, 2.0)
    assert_close(first, dense_gaussian(x, y, b, 2.0))
    for _ in range(10):
        assert gaussian()(x, y, b, 2.0).tobytes() == first.tobytes()


def test_new_sizes_and_scalars_compile_nothing():
    def run(m, n, batch, g):
        x, y, b = clouds(m, n)
        x = np.broadcast_to(x, (*batch, m, 3))
        want = dense_gaussian(x, y, b, g)
        assert_close(gaussian()(x, y, b, g), want)
        assert_close((-g * Vi(x).sqdist(Vj(y)) * 1).exp() @ b, want)

    for schedule in "rows", "columns":
        _native.set_schedule(schedule)
        run(5, 7, (), 2.5)
    _native.set_schedule("")
    before = compilations()
    for m, n, batch, g in (2, 9000, (), 1), (700, 3, (), 1.0), (64, 65, (3,), -1), (9, 9, (2, 1, 2), 0.37):
        run(m, n, batch, g)
    assert compilations() == before


@pytest.mark.parametrize("threads", [1, 2])
def test_the_callers_floating_point_state_is_restored(threads):
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    invalid_zero_overflow, upward, nearest = 0x01 | 0x04 | 0x08, 0x800, 0
    kred.set_num_threads(threads)
    x, y, b = clouds(600, 600, dtype=np.float32)
    x[0], b[0] = np.inf, 3e38
    kernel = gaussian()
    want = kernel(x, y, b, -50.0)

    libm.feclearexcept(invalid_zero_overflow)
    libm.fesetround(upward)
    try:
        got = kernel(x, y, b, -50.0)
        rounding, raised = libm.fegetround(), libm.fetestexcept(invalid_zero_overflow)
        rounded_up = float(threads) + 1e-300 > threads
    finally:
        libm.fesetround(nearest)
    assert (rounding, raised, rounded_up) == (upward, 0, True)
    assert_same(got, want)
    denormal = np.finfo(np.float32).tiny / np.float32(4)
    assert denormal * np.float32(4) == np.finfo(np.float32).tiny


def one(number, dtype=np.float32):
    return np.full((1, 1), number, dtype)


@pytest.mark.parametrize(("size", "first"), [(1e15, 1e20), (1e-15, 1e-20)])
def test_divisors_of_both_indices_keep_their_order(size, first):
    kernel = kred.compile("x * y / b / a", ["x=Vi(1)", "y=Vj(1)", "b=Vj(1)", "a=Vi(1)"])
    got = kernel(one(size), one(size), one(first), one(1 / first))
    assert_close(got, [[size**2]], scale=size**2)


def test_a_root_of_a_clamped_difference_is_zero_on_its_edge(target):
    kernel = kred.compile("Sqrt(ReLU(1 - SqDist(x, y) / g))", ["x=Vi(1)", "y=Vj(1)", "g=Pm(1)"])
    assert [kernel(one(r), one(0), r * r).item() for r in range(1, 60)] == [0] * 59


def test_equal_quotients_tie(target, schedule):
    divisors = np.arange(1, 200, dtype=np.float32)[:, None]
    quotient = (Vi(np.zeros((2, 1), np.float32)) + Vj(3 * divisors)) / Vj(divisors)
    assert quotient.argmin(1).tolist() == quotient.argmax(1).tolist() == [[0], [0]]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_vector_over_an_extreme_number(target, dtype):
    info = np.finfo(dtype)
    kernel = kred.compile("(x + 0 * y) / (a + y)", ["x=Vi(4)", "a=Vi(1)", "y=Vj(1)"])
    a = np.array([info.max, -info.max / 3, info.tiny * 8, 0, np.inf, np.nan, 7], dtype)[:, None]
    x = np.where(np.isfinite(a) & (a != 0), a, 1).astype(dtype) * np.array([1, -0.5, 0.25, 0], dtype)
    with np.errstate(all="ignore"):
        assert_close(kernel(x, a, one(0, dtype)), x / a)


def test_rounding_to_many_digits_does_not_overflow():
    assert Vi(one(1e20)).round(30).sum(1).item() == np.float32(1e20)


@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp", "Min_ArgMin", "KMin_ArgKMin"])
def test_a_call_of_one_block_has_the_bits_of_a_work_list(reduction, dtype):
    """A batch axis makes the same call take a work list."""
    aliases = ["x=Vi(3)", "y=Vj(3)", "b=Vj(1)", "g=Pm(1)"]
    options = {"k": 2} if reduction.startswith("K") else {}
    kernel = kred.compile("Exp(-SqDist(x, y) / g) * Sin(b) + Sum(x)", aliases, reduction, **options)
    for m, n, g in (1, 2, 2.0), (8, 8, 2.0), (8, 8, np.inf), (65, 128, 0.5), (256, 31, 0.5):
        x, y, b = clouds(m, n, dtype=dtype)
        got, want = (np.array(kernel(own, y, b, g), float) for own in (x, x[None]))
        np.testing.assert_array_equal(got.ravel(), want.ravel())
