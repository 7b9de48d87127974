"""Derivatives of wide formulas, against dense autograd."""

import itertools

import numpy as np
import pytest
import torch

import kred
from calculus import Derivative, compile_both, uniform
from sparse_support import mask_of, patterns
from support import DTYPES, assert_close, dense_sqdist
from twins import as_tuple
from wide_support import FEW, aliases_of, assert_all_same, cases, draw, f32, f64, inf, nan, terms_of

# A formula, and the other arguments of `kred.compile`.
KERNELS = {
    "gaussian": ("Exp(-g * SqDist(x, y)) * b", {}),
    "attention": ("g * (x | y)", {"reduction": "SumSoftMaxWeight", "weight": "b"}),
    "sinkhorn": ("Elem(b, 0) - 8 * g * SqDist(x, y)", {"reduction": "LogSumExp"}),
    "matern": ("r = Sqrt(5 * g * SqDist(x, y)); (1 + r + r * r / 3) * Exp(-r) * b", {}),
    "weighted": ("Exp(-g * WeightedSqNorm(w, x - y)) * b", {}),
    "neighbours": ("g * SqDist(x, y)", {"reduction": "KMin", "k": 3}),
    "mean shift": ("-g * SqDist(x, y)", {"reduction": "SumSoftMaxWeight", "weight": "y"}),
    "fast": ("Exp(-g * FastSqDist(x, y)) * b", {}),
}
MAIN = ["gaussian", "attention", "sinkhorn", "matern"]
SIDES = [
    ("gaussian", 0),
    ("gaussian", 1),
    ("attention", 1),
    ("sinkhorn", 0),
    ("sinkhorn", 1),
    ("mean shift", 1),
]


def arguments(kernel, name, m, n, width, signal, **options):
    """In float64, but with the values of float32."""
    arrays = draw(name, m, n, width, f32, signal, **options)
    if kernel == "weighted":
        arrays["w"] = np.random.default_rng(0).uniform(0.5, 2, width).astype(f32)
    return {name: array.astype(f64) for name, array in arrays.items()}


def both(kernel, arrays, axis=1):
    formula, options = KERNELS[kernel]
    return compile_both(formula, aliases_of(arrays), axis=axis, **options)


def large(rng, *shape):
    """Scales below 1 count as 1, which would hide errors in the small gradients of many features."""
    return 1024 * uniform(rng, *shape)


def check(kernel, modes, dtype, name="normal", m=35, n=67, width=21, signal=9, axis=1, wrt=None, **options):
    arrays = arguments(kernel, name, m, n, width, signal, **options)
    compiled, dense = both(kernel, arrays, axis)
    derivative = Derivative(dense, list(arrays.values()), modes, wrt, draw=large)
    return derivative.check_kernel(compiled, dtype, name)


def test_every_target(target):
    for name in FEW:
        check("gaussian", "r", f32, name, wrt=["x", "y", "b"])


@pytest.mark.full
@pytest.mark.parametrize("kernel", MAIN[:3])
def test_every_target_and_schedule(kernel, dtype, target, schedule):
    check(kernel, "r", dtype, width=37, signal=19)


@pytest.mark.parametrize(
    ("kernel", "width", "signal", "dtype"),
    cases(
        [
            *[("attention", 67, 33, f32), ("sinkhorn", 131, 1, f32), ("matern", 23, 1, f64)],
            *[("weighted", 35, 1, f32), ("neighbours", 20, 1, f32), ("gaussian", 9, 17, f64)],
        ],
        [(kernel, *pair, dtype) for kernel in KERNELS for pair in [(17, 8), (100, 35)] for dtype in DTYPES]
        + [(kernel, width, 1, f32) for kernel in MAIN[:3] for width in (8, 16, 64, 513, 1101)],
    ),
)
def test_gradients(kernel, width, signal, dtype):
    names = ["normal", "touching clusters"]
    if kernel in ("gaussian", "sinkhorn", "matern", "weighted"):
        names += ["far clusters", "duplicates", "offset", "curve"]
    for name in names:
        check(kernel, "r", dtype, name, width=width, signal=signal)


@pytest.mark.parametrize(
    ("kernel", "wrt", "axis"),
    cases(
        [("gaussian", "y", 1)],
        [(kernel, wrt, axis) for kernel, axis in SIDES for wrt in ["x", "y", "b", "xy"]],
    ),
)
def test_some_of_the_gradients(kernel, wrt, axis):
    check(kernel, "r", f32, "touching clusters", axis=axis, wrt=list(wrt))


@pytest.mark.parametrize(
    ("kernel", "modes", "dtype"),
    cases(
        [("gaussian", "rr", f32), ("attention", "f", f32), ("sinkhorn", "rf", f64)],
        itertools.product(MAIN, ["f", "rr", "rf"], DTYPES),
    ),
)
def test_tangents_and_second_derivatives(kernel, modes, dtype):
    for name in "normal", "touching clusters":
        check(kernel, modes, dtype, name, wrt=["x", "y"])


@pytest.mark.parametrize("kernel", cases(["gaussian"], MAIN[:3]))
def test_sizes_batches_and_threads(kernel):
    wrt = ["x", "y", "b"]
    for m, n in (1, 1), (2, 700), (700, 2), (17, 59), (64, 60), (65, 61), (131, 121):
        check(kernel, "r", f32, m=m, n=n, wrt=wrt)
    for batches in ((3,), (3,)), ((3,), ()), ((), (3,)):
        check(kernel, "r", f32, batches=batches, wrt=wrt)
    kred.set_num_threads(3)
    assert_all_same(*[check(kernel, "r", f32, m=301, n=259, wrt=wrt) for _ in range(2)])


def test_ranges():
    arrays = draw("touching clusters", 90, 140, 21, f32, signal=9)
    x, y, b, g = (array.astype(f64) for array in arrays.values())
    e = uniform(np.random.default_rng(0), 90, 9)
    backward = both("gaussian", arrays)[0].vjp(["x", "y", "b"])
    for blocks in [*patterns(90, 140), kred.ranges.from_offsets([0, 1, 1, 70, 90], [0, 65, 70, 71, 140])]:
        weights = (np.exp(-g * dense_sqdist(x, y)) * mask_of(blocks, 90, 140))[..., None]
        forces = -2 * g * weights * (e @ b.T)[..., None] * (x[:, None] - y)
        results = backward(*arrays.values(), e.astype(f32), ranges=blocks)
        for got, terms, axis in zip(results, [forces, -forces, weights * e[:, None]], [1, 0, 0], strict=True):
            assert_close(got, terms.sum(axis), abs(terms).sum(axis) + 1e-2)


SCORES = ["-g * SqDist(x, y)", "g * (x | y)", "-g * FastSqDist(x, y)", "-Sum(g * (x - y) ** 2)"]
# The derivatives of these compare the distance, or have a singular point.
KINKED = ["-g * Minimum(SqDist(x, y), 1e6)", "-g * Sqrt(SqDist(x, y))", "-g * ReLU(SqDist(x, y) - 1)"]
KINKED += ["-g * Sqrt(Maximum(SqDist(x, y), 1e-8))"]
KINKED += ["-g * Abs(SqDist(x, y) - 1)", "-g * Powf(SqDist(x, y), 0.75)", "-g * Log(SqDist(x, y))"]


def check_dominant(score, arrays, wrt="xyb", reduction="LogSumExp", ranges=None):
    """One rounding of such exponents is far above 1, so both passes must compute the same bits."""
    dtype, (m, n) = arrays["x"].dtype.type, (arrays[name].shape[-2] for name in "xy")
    arrays = arrays | {"g": arrays["g"] * dtype(1e10 if dtype is f32 else 1e19)}
    formula, weight = (f"{score} + b", None) if reduction == "LogSumExp" else (score, "b")
    kernel = kred.compile(formula, aliases_of(arrays), reduction, weight=weight)
    scores = terms_of(score, arrays, f64)[..., 0]
    if ranges is not None:
        scores = np.where(mask_of(ranges, m, n), scores, -inf)
    wins = (scores == scores.max(-1, keepdims=True)) & (scores > -inf)
    cotangent = np.ones((*scores.shape[:-1], 1), dtype)
    *_, got = kernel.vjp(list(wrt))(*arrays.values(), cotangent, ranges=ranges)
    assert_close(got, wins.sum(-2 if got.ndim == wins.ndim else (0, 1))[..., None])


@pytest.mark.parametrize(
    ("score", "width", "dtype"),
    cases(
        [(SCORES[0], 37, f32), (SCORES[1], 67, f32)],
        [(score, *pair) for score in SCORES for pair in [(20, f32), (131, f32), (45, f64)]],
    ),
)
@pytest.mark.parametrize("wrt", ["b", "xyb"])
@pytest.mark.parametrize("reduction", cases(["LogSumExp"], ["SumSoftMaxWeight"]))
def test_the_weight_of_a_dominant_term_stays_one(reduction, wrt, score, width, dtype):
    for name, (m, n) in itertools.product(["normal", "touching clusters"], [(70, 131), (2, 300), (300, 2)]):
        check_dominant(score, draw(name, m, n, width, dtype), wrt, reduction)


@pytest.mark.parametrize("score", cases(KINKED[:2], KINKED))
def test_a_dominant_term_with_a_kink(score):
    check_dominant(score, draw("normal", 70, 131, 37, f32))


@pytest.mark.parametrize("reductions", [["LogSumExp"], ["LogSumExp", "ArgMax"]], ids=" ".join)
@pytest.mark.parametrize("score", cases(["SqDist(x, y)"], ["-SqDist(x, y)", "x | y"]))
def test_a_dominant_term_when_the_forward_pass_is_a_call_of_its_own(score, reductions):
    """Autograd hands the backward pass what the forward kernel gave."""
    for m, n in (70, 131), (2, 300):
        arrays = draw("normal", m, n, 37, f32)
        arrays = {"x": arrays["x"] * f32(1e4), "y": arrays["y"] * f32(1e4), "b": np.ones((n, 1), f32)}
        kernel = kred.compile(score, aliases_of(arrays), reductions, weight="b")
        x, y, b = (torch.tensor(array, requires_grad=True) for array in arrays.values())
        as_tuple(kernel(x, y, b))[0].sum().backward()
        winners = terms_of(score, arrays, f64)[..., 0].argmax(1)
        assert_close(b.grad.numpy(), np.bincount(winners, minlength=n)[:, None])


@pytest.mark.parametrize("wrt", cases(["xyb"], ["b"]))
def test_dominant_terms_in_batches_blocks_and_threads(wrt):
    for batches in ((3,), (3,)), ((3,), ()), ((), (3,)):
        check_dominant(SCORES[0], draw("normal", 35, 67, 37, f32, batches=batches), wrt)
    for blocks in [*patterns(90, 140), kred.ranges.from_offsets([0, 1, 1, 70, 90], [0, 65, 70, 71, 140])]:
        check_dominant(SCORES[0], draw("normal", 90, 140, 37, f32), wrt, ranges=blocks)
    kred.set_num_threads(3)
    for m, n in (301, 259), (17, 4001), (4001, 17):
        check_dominant(SCORES[0], draw("normal", m, n, 37, f32), wrt)


@pytest.mark.parametrize(
    ("kernel", "dtype"), cases([("sinkhorn", f32), ("attention", f32)], itertools.product(MAIN[1:3], DTYPES))
)
def test_minus_inf_terms_add_nothing_to_gradients(kernel, dtype):
    formula, options = KERNELS[kernel]
    clean = arguments(kernel, "normal", 35, 125, 21, 9) | {"v": np.zeros((125, 1))}
    compiled, dense = compile_both(f"{formula} + v", aliases_of(clean), **options)
    for hidden in np.s_[:1], np.s_[-1:], np.s_[:70], np.s_[5::7]:
        arrays = {name: array.copy() for name, array in clean.items()}
        arrays["v"][hidden] = -inf
        derivative = Derivative(dense, list(arrays.values()), "r", ["x", "y", "b"], draw=large)
        arrays = {name: array.copy() for name, array in arrays.items()}
        if kernel == "sinkhorn":
            arrays["y"][hidden, -1] = inf
        else:
            arrays["b"][hidden, 0], arrays["b"][hidden, -1] = inf, nan
        derivative.check_kernel(compiled, dtype, hidden, list(arrays.values()))


@pytest.mark.parametrize("name", ["x", "y", "b"])
def test_nan_reaches_the_gradients_that_depend_on_it(name):
    arrays = arguments("gaussian", "normal", 35, 67, 21, 9)
    arrays[name][-1, -1] = nan
    compiled, dense = both("gaussian", arrays)
    derivative = Derivative(dense, list(arrays.values()), "r", ["x", "y", "b"])
    for got, want in zip(derivative.run(derivative.kernel(compiled), f32), derivative.want, strict=True):
        assert_close(got, want)
