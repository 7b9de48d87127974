"""The option `accumulate`, on sums that cancel beyond what the default promises."""

import functools
import math
import pickle

import numpy as np
import pytest

import kred
from support import assert_close, assert_same

EXACT = [("kahan", np.float32), ("float64", np.float32), ("kahan", np.float64)]


@functools.cache
def cancelling(dtype, count=3000):
    """Small terms among pairs of huge ones that cancel, and their sum."""
    rng = np.random.default_rng(0)
    huge = rng.uniform(1, 2, count // 3) / np.finfo(dtype).eps
    terms = rng.permutation(np.concatenate([huge, -huge, rng.uniform(0, 1, count // 3)])).astype(dtype)
    return terms[:, None], math.fsum(terms.tolist())


def summing(accumulate):
    return kred.compile("x * f", ["x=Vi(1)", "f=Vj(1)"], accumulate=accumulate)


@pytest.mark.parametrize(("accumulate", "kind"), EXACT)
def test_sums_survive_cancellation(accumulate, kind, schedule):
    (f, total), x = cancelling(kind), np.ones((3, 1), kind)
    assert abs(summing("block")(x, f) / total - 1).min() > 1e-4
    got = summing(accumulate)(x, f)
    assert got.dtype == kind
    np.testing.assert_allclose(got, total, rtol=2e-6 if kind is np.float32 else 1e-12)
    # Kahan's own step gives 0 here.
    big = 4 / np.finfo(kind).eps
    assert_same(summing(accumulate)(x, np.array([[1], [big], [1], [-big]], kind)), 2 * x)


@pytest.mark.parametrize(("accumulate", "kind"), EXACT)
def test_inf_and_nan_stay_as_they_are(accumulate, kind, schedule):
    f = np.ones((4, 300, 1), kind)
    f[0, 7], f[1, 299], f[2, [5, 200], 0], f[3, 0] = np.inf, -np.inf, (np.inf, -np.inf), np.nan
    got = summing(accumulate)(np.ones((1, 1), kind), f)
    assert_same(got.ravel(), np.array([np.inf, -np.inf, np.nan, np.nan], kind))


@pytest.mark.parametrize("accumulate", ["kahan", "float64"])
def test_softmax_weights(accumulate, setting):
    g, total = cancelling(np.float32)
    kernel = kred.compile("x", ["x=Vi(1)", "g=Vj(2)"], "SoftMax", weight="g", accumulate=accumulate)
    got = kernel(np.full((2, 1), 30, np.float32), np.hstack([g, -2 * g]))
    np.testing.assert_allclose(got, np.array([[1, -2]] * 2) * total / len(g), rtol=2e-6)


@pytest.mark.parametrize("accumulate", ["kahan", "float64"])
def test_gradients_and_pickles_inherit_it(accumulate, setting):
    terms, total = cancelling(np.float32, 300)
    kernel = pickle.loads(pickle.dumps(summing(accumulate)))
    for gradient in kernel.vjp(["x", "f"])(terms, terms, np.ones_like(terms)):
        np.testing.assert_allclose(gradient, total, rtol=2e-6)


def test_long_sums_of_equal_terms():
    f = np.full((2**25, 1), 0.3, np.float32)
    got = summing("kahan")(np.ones((1, 1), np.float32), f)
    assert_same(got, np.float32(2**25) * f[:1])


@pytest.mark.parametrize("accumulate", ["kahan", "float64"])
def test_wide_results_and_log_sum_exp(accumulate, setting):
    rng = np.random.default_rng(0)
    x, g = rng.random((40, 1), np.float32), rng.random((200, 19), np.float32)
    names = ["Sum", "LogSumExp"]
    kernel = kred.compile(
        "9 * x * g0", ["x=Vi(1)", "g=Vj(19)", "g0=Vj(1)"], names, weight="g", accumulate=accumulate
    )
    f = 9 * x.astype(float) * g[:, 0]
    for got, want in zip(
        kernel(x, g, g[:, :1]), [f.sum(1, keepdims=True), np.log(np.exp(f) @ g)], strict=True
    ):
        assert_close(got, want)
