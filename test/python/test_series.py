"""B-splines and soft dynamic time warping."""

import numpy as np
import pytest

import kred
import twins
from calculus import full, uniform
from support import assert_close

WARP, WARP_GRADIENT = twins.FUNCTIONS["SoftDTW_SqDist"], twins.FUNCTIONS["GradSoftDTW_SqDist"]


@pytest.mark.parametrize(("spans", "degree"), [(4, 0), full(4, 3), (30, 2)])
def test_splines_with_repeated_knots(spans, degree, setting):
    knots = np.array([0] * degree + list(range(spans + 1)) + [spans] * degree, float)
    x = np.append(np.arange(-1, spans + 1, 0.25), np.inf)[:, None]
    kernel = kred.compile(f"BSpline(t, x, {degree})", ["x=Vi(1)", f"t=Vj({len(knots)})"])
    got = kernel(x, knots[None])
    with np.errstate(all="ignore"):
        assert_close(got[:-1], twins.FUNCTIONS["BSpline"](knots, x[:-1], degree))
    assert_close(got.sum(1, keepdims=True), (x >= 0) & (x < spans))
    # They sum to 1, so their slopes sum to 0.
    for slope in kernel.vjp(["x", "t"])(x[:-1], knots[None], np.ones_like(got[:-1])):
        assert_close(slope, np.zeros_like(slope), scale=100)


def warping(n, m, **options):
    return kred.compile("SoftDTW_SqDist(x, y, g)", [f"x=Vi({n})", f"y=Vj({m})", "g=Pm(1)"], **options)


def series(n, m):
    rng = np.random.default_rng(0)
    return uniform(rng, 3, n), uniform(rng, 5, m), np.array([0.3])


@pytest.mark.parametrize(("n", "m"), [full(1, 1), full(1, 4), full(4, 1), (19, 7)])
def test_warping_and_its_derivatives(n, m, schedule):
    (x, y, g), kernel = series(n, m), warping(n, m)
    assert_close(kernel(x, y, g), WARP(x[:, None], y[None], g).sum(1))
    cotangent = np.array([[1.0], [-2.0], [0.5]])
    slopes = np.split(cotangent[:, None] * WARP_GRADIENT(x[:, None], y[None], g), [n, -1], -1)
    for got, terms, axis in zip(
        kernel.vjp(["x", "y", "g"])(x, y, g, cotangent), slopes, [1, 0, (0, 1)], strict=True
    ):
        assert_close(got, terms.sum(axis), scale=100)


def test_the_nearest_series_and_its_tangent(setting):
    (x, y, g), kernel = series(4, 6), warping(4, 6, reduction="Min")
    nearest = y[WARP(x[:, None], y[None], g).argmin(1)[:, 0]]
    want = (WARP_GRADIENT(x, nearest, g)[:, :4] * x).sum(1, keepdims=True)
    assert_close(twins.as_tuple(kernel.jvp("x")(x, y, g, x))[0], want)


def test_warping_at_the_edges():
    kernel, x, y = warping(3, 2), np.array([[0.0, 1.0, 3.0]]), np.array([[0.0, 4.0]])
    assert_close(kernel(x, y, 0.0), [[2]])
    assert_close(kernel.vjp("x")(x, y, 0.0, np.ones((1, 1)))[0], [[0, 2, -2]])
    assert_close(kernel(x, y, -1.0), [[np.nan]])
    for position in range(3):
        for special in np.nan, np.inf:
            assert_close(kernel(np.where(np.arange(3) == position, special, x), y, 1.0), [[special]])
    with pytest.raises(ValueError, match="no second derivative"):
        kernel.vjp("x").vjp("x")


def test_long_series_make_no_more_code():
    short, long = (warping(n, n).vjp("x").ir("affine").count("\n") for n in (100, 2000))
    assert long <= 1.5 * short
