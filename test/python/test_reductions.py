"""Ties, NaN, inf and emptiness in every reduction."""

import functools

import numpy as np
import pytest

import kred
import twins
from support import assert_close, assert_same, clouds, dense_sqdist

ORDERING = ["Min", "Max", "ArgMin", "ArgMax", "Min_ArgMin", "Max_ArgMax", "KMin", "ArgKMin", "KMin_ArgKMin"]
ORDERING += ["KMax_ArgKMax"]
K = 3
inf, nan = np.inf, np.nan


def kernel_of(reduction, weight=None, weight_width=1, **options):
    """Reduces the terms f[batch, j], once for each row of x, which is zero."""
    aliases = ["x=Vi(1)", "f=Vj(1)", *[f"g=Vj({weight_width})"] * bool(weight)]
    return kred.compile("x + f", aliases, reduction, k=k_of(reduction), weight=weight, **options)


def k_of(reduction):
    return K if "KM" in reduction else None


def run(kernel, f, *weights, rows=2):
    results = twins.as_tuple(kernel(np.zeros((rows, 1), f.dtype), f, *weights))
    for result in results:
        assert_same(result, np.repeat(result[:, :1], rows, 1))
    return tuple(result[:, 0] for result in results)


def awkward_terms(count, dtype):
    """Shape (cases, count, 1): backgrounds full of ties, with special values at the ends and inside."""
    rng = np.random.default_rng(count)
    cases = [np.full(count, value) for value in (1.0, inf, -inf, nan)]
    cases += [np.linspace(-1, 1, count), np.linspace(1, -1, count)]
    for background in [-1.0, 1.0], [nan], [inf], [-inf], [inf, nan]:
        for specials in [0.5], [-2, -2, 2, 2], [nan, nan], [inf, inf], [-inf, -inf], [inf, -inf], [-inf, nan]:
            for place in 0, count - 1, None:
                case = rng.choice(background, count)
                case[rng.integers(count, size=len(specials))] = specials
                if place is not None:
                    case[place] = specials[0]
                cases.append(case)
    return np.array(cases, dtype)[..., None]


@functools.cache
def each_input(dtype):
    """Terms, and thread counts. A single case of many terms makes threads share a row."""
    short = [(awkward_terms(count, dtype), 1) for count in (3, 9, 70, 1100)]
    return short + [(case[None].copy(), 3) for case in awkward_terms(100_000, dtype)[::8]]


@pytest.mark.parametrize("reduction", ORDERING)
def test_ordering_of_ties_nan_and_inf(reduction, dtype, target, schedule):
    kernel = kernel_of(reduction)
    for f, threads, wants in ordered_inputs(reduction, dtype):
        kred.set_num_threads(threads)
        for got, want in zip(run(kernel, f), wants, strict=True):
            assert_same(got, want)


@functools.cache
def ordered_inputs(reduction, dtype):
    return [(f, threads, twins.reduce(reduction, f, k=k_of(reduction))) for f, threads in each_input(dtype)]


@pytest.mark.parametrize("reduction", ["Sum", "Prod", "LogSumExp"])
def test_arithmetic_of_nan_and_inf(reduction, dtype, target, schedule):
    for f, threads in each_input(dtype):
        kred.set_num_threads(threads)
        (want,) = twins.reduce(reduction, f.astype(float))
        scale = abs(f).sum(1) if reduction == "Sum" else None
        assert_close(run(kernel_of(reduction), f)[0], want, scale)


@pytest.mark.parametrize("reduction", ["LogSumExp", "SumSoftMaxWeight"])
@pytest.mark.parametrize("width", [1, 3])
def test_weighted_with_nan_and_minus_inf(reduction, width, dtype, target, schedule):
    for count in 3, 70, 1100:
        f = awkward_terms(count, dtype)
        f = f[~(f == inf).any(axis=(1, 2))]
        g = np.random.default_rng(0).uniform(0.5, 2, (count, width)).astype(dtype)
        (want,) = twins.reduce(reduction, f.astype(float), weight=g)
        assert_close(run(kernel_of(reduction, "g", width), f, g)[0], want)


def one_row(values, dtype):
    return np.array(values, dtype)[None, :, None]


def test_logsumexp_of_huge_terms_neither_overflows_nor_underflows(dtype, schedule):
    for level in 1e4, -1e4, 3e38, -3e38:
        f = one_row([level] * 40, dtype)
        assert_close(run(kernel_of("LogSumExp"), f)[0], [[float(f[0, 0, 0]) + np.log(40)]])


def test_logsumexp_ignores_terms_of_weight_zero(dtype, schedule):
    f, g = one_row([5000, 1, inf, 2], dtype), one_row([0, 1, 0, 3], dtype)
    kernel = kernel_of("LogSumExp", "g")
    assert_close(run(kernel, f, g)[0], [[np.log(np.exp(1) + 3 * np.exp(2))]])
    assert_close(run(kernel, f, 0 * g)[0], [[-inf]])


def test_logsumexp_with_negative_weights(dtype, schedule):
    kernel, f = kernel_of("LogSumExp", "g"), one_row([0, 0], dtype)
    assert_close(run(kernel, f, one_row([3, -1], dtype))[0], [[np.log(2)]])
    assert_close(run(kernel, f, one_row([-3, 1], dtype))[0], [[nan]])


@pytest.mark.parametrize(("reduction", "want"), [("LogSumExp", np.log(2)), ("SumSoftMaxWeight", 2)])
def test_a_minus_inf_term_hides_its_weight(reduction, want, dtype, schedule):
    f, g = one_row([-inf, 0, -inf], dtype), one_row([nan, 2, inf], dtype)
    assert_close(run(kernel_of(reduction, "g"), f, g)[0], [[want]])


def test_softmax_is_another_name_for_sumsoftmaxweight():
    f, g = one_row([1, 2], float), one_row([3, 4], float)
    assert_same(run(kernel_of("SoftMax", "g"), f, g), run(kernel_of("SumSoftMaxWeight", "g"), f, g))


@pytest.mark.parametrize(
    ("reduction", "identity"),
    [
        ("Sum", 0),
        ("Prod", 1),
        ("Min", inf),
        ("Max", -inf),
        ("LogSumExp", -inf),
        ("SumSoftMaxWeight", nan),
        ("Mean", nan),
    ],
)
def test_no_terms_give_the_identity(reduction, identity, dtype):
    empty = np.zeros((1, 0, 1), dtype)
    weights = [empty] if reduction == "SumSoftMaxWeight" else []
    (got,) = run(kernel_of(reduction, "g" if weights else None), empty, *weights)
    assert_same(got, np.full((1, 1), identity, dtype))


@pytest.mark.parametrize("reduction", [name for name in ORDERING if "Arg" in name or k_of(name)])
def test_no_terms_have_no_index(reduction):
    with pytest.raises(ValueError, match=r"\b0\b|empty|no (points|terms|rows)"):
        kernel_of(reduction)(np.zeros((2, 1)), np.zeros((0, 1)))


@pytest.mark.parametrize("reduction", ["KMin", "ArgKMin", "KMin_ArgKMin"])
def test_more_neighbours_than_points_is_refused(reduction):
    with pytest.raises(ValueError, match=r"(?s)\b3\b.*\b2\b|\b2\b.*\b3\b"):
        kernel_of(reduction)(np.zeros((5, 1)), np.zeros((2, 1)))


@pytest.mark.parametrize("k", [1, 64, 700])
def test_large_k_up_to_a_full_sort(k, schedule):
    x, y, _ = (np.round(16 * a) for a in clouds(37, 700))
    values, indices = kred.Vi(x).sqdist(kred.Vj(y)).Kmin_argKmin(k, 1)
    assert_same(indices, np.argsort(dense_sqdist(x, y), kind="stable")[:, :k])
    assert_same(values, np.sort(dense_sqdist(x, y))[:, :k])


@pytest.mark.parametrize("reduction", ["Min_ArgMin", "Max_ArgMax", "KMin_ArgKMin", "KMax_ArgKMax"])
def test_skip_nan(reduction, dtype, schedule):
    kernel = kernel_of(reduction, skip_nan=True)
    sign, slots = -1 if "Max" in reduction else 1, k_of(reduction) or 1
    for count in 3, 70, 1100:
        f = awkward_terms(count, dtype)
        f = f[~(f == sign * inf).any(axis=(1, 2))]
        order = np.argsort(sign * f[..., 0], kind="stable")[:, :slots]
        best = np.take_along_axis(f[..., 0], order, 1)
        values, indices = run(kernel, f)
        assert_same(values, np.where(np.isnan(best), dtype(sign * inf), best))
        assert_same(indices, np.where(np.isnan(best), -1, order))


@pytest.mark.parametrize("axis", [0, 1])
def test_several_reductions_share_one_sweep(axis, setting):
    names = ["Mean", "Max_ArgMax", "KMin", "SumSoftMaxWeight", "Sum"]
    kernel = kred.compile("-SqDist(x, y)", ["x=Vi(3)", "y=Vj(3)"], names, axis, k=2, weight="x * y")
    assert kernel.ir("optimized").count("kred.sqdist") == 1
    x, y, _ = clouds(70, 90)
    f, weight = (a.swapaxes(0, 1 - axis) for a in (-dense_sqdist(x, y)[..., None], x[:, None] * y))
    options = {"KMin": {"k": 2}, "SumSoftMaxWeight": {"weight": weight}}
    wants = [want for name in names for want in twins.reduce(name, f, **options.get(name, {}))]
    for got, want in zip(kernel(x, y), wants, strict=True):
        assert_close(got, want) if got.dtype == float else assert_same(got, want)


def test_several_reductions_have_the_sum_of_their_gradients():
    x, y, _ = clouds(20, 30)
    names, cotangents = ["Mean", "Min", "LogSumExp"], clouds(20, 20, width=1)

    def gradients(reduction, *given):
        return kred.compile("SqDist(x, y)", ["x=Vi(3)", "y=Vj(3)"], reduction).vjp(["x", "y"])(x, y, *given)

    apart = [gradients(name, cotangent) for name, cotangent in zip(names, cotangents, strict=True)]
    for got, *parts in zip(gradients(names, *cotangents), *apart, strict=True):
        assert_close(got, sum(parts))


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"reduction": []}, ValueError, "reduction: give from 1"),
        ({"reduction": ["Sum", "Median"]}, ValueError, "unknown name 'Median'"),
        ({"reduction": ["Sum", 3]}, TypeError, "reduction must be a string"),
        ({"reduction": ["Sum", "KMax"]}, ValueError, "k: the reduction KMax needs"),
        ({"reduction": ["Sum", "Mean"], "k": 2}, ValueError, "k: the reduction Sum takes none"),
        ({"reduction": ["Mean", "SoftMax"]}, ValueError, "weight: .* needs one"),
        ({"skip_nan": "no"}, TypeError, "skip_nan must be True or False"),
        ({"accumulate": "double"}, ValueError, "accumulate: must be 'block', 'kahan' or 'float64'"),
    ],
)
def test_bad_options_are_refused(options, error, words):
    with pytest.raises(error, match=words):
        kred.compile("x * y", ["x=Vi(1)", "y=Vj(1)"], **options)
