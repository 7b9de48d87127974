"""Spellings of distances and dot products, weights, the loose mode, and what the compiler says of them."""

import itertools
import time

import numpy as np
import pytest

import kred
from support import DTYPES, assert_close, dense_sqdist
from wide_support import (
    DATA,
    FEW,
    WHOLE,
    cases,
    check,
    check_ranks,
    draw,
    f32,
    inf,
    kernel_for,
    nan,
    run,
    spoilt,
)

WIDTH = 27
DISTANCES = ["Sum((x - y) ** 2)", "(y - x) | (y - x)", "SqNorm2(x - y)", "Sum(Square(y - x))", "SqDist(y, x)"]
DISTANCES += ["Sum((x - y) * (x - y))", "SqDist(Extract(x, 2, 21), Extract(y, 5, 21))"]
WEIGHTED = ["WeightedSqDist(w, x, y)", "Sum((x - y) ** 2 / w)", "SqNorm2((x - y) * w)"]
WEIGHTED += ["SqNorm2((x - y) / w)", "(w * (x - y)) | (x - y)", "Sum(s * w * (x - y) ** 2 * 0.5)"]
WEIGHTED += ["WeightedSqDist(s, x, y)"]
OTHERS = [
    "SqDist(x / w, y / w)",
    "Sum(b * (x - y) ** 2) * b",
    "SqDist(x, y) + Sum(Abs(x - y))",
    "Norm2(x - y) ** 2",
    "-((x - y) | (y - x))",
    "Sum(x * (x - y))",
]
PRODUCTS = ["Sum(x * w * y)", "Sum(-b * x * y * s)", "Extract(x, 1, 19) | Extract(y, 8, 19)", "Sum(y * x)"]
PRODUCTS += ["(x * s) | (y / w)", "Normalize(x) | Normalize(y)", "Sum(x * y * y)", "(x * (x | y) * g) | y"]
PRODUCTS += ["Sum(Minimum(x, y))", "Sum(x * b)"]


def with_weights(name, dtype, m=35, n=125):
    weights = np.random.default_rng(0).uniform(0.5, 2, WIDTH)
    return draw(name, m, n, WIDTH, dtype) | {"w": weights.astype(dtype), "s": np.array([0.75], dtype)}


def gaussian_of(distance):
    return f"Exp(-g * ({distance})) * b"


@pytest.mark.parametrize(
    ("distance", "dtype"),
    cases(
        [(distance, f32) for distance in [DISTANCES[-1], *WEIGHTED[:3], *OTHERS[1:3]]],
        itertools.product(DISTANCES + WEIGHTED + OTHERS[:-1], DTYPES),
    ),
)
def test_spellings_of_a_distance(distance, dtype):
    for name in [*FEW, "touching clusters", "offset"]:
        check(gaussian_of(distance), with_weights(name, dtype), label=name)


@pytest.mark.parametrize(
    ("product", "dtype"),
    cases([(product, f32) for product in PRODUCTS[:3]], itertools.product(PRODUCTS + OTHERS[-1:], DTYPES)),
)
def test_spellings_of_a_dot_product(product, dtype):
    for name in "normal", "duplicates", "bits":
        check(gaussian_of(product), with_weights(name, dtype), label=name)


@pytest.mark.parametrize(
    "term",
    cases(
        ["b * y * (x | y) - Exp(-g * SqDist(x, y)) * x"],
        ["-(x | y) * w * y * s", "(x | y) * x * y", "(x - y) / (1 + SqDist(x, y))", "Concat(y, b) * (x | y)"],
    ),
)
@pytest.mark.parametrize("axis", [0, 1])
def test_spellings_of_a_wide_term(term, axis):
    for name in FEW:
        check(term, with_weights(name, f32), axis=axis, label=name)


@pytest.mark.parametrize("formula", ["Sum((x | y) * x * y)", "Sum(x * y * b)"])
def test_an_infinite_factor_stays_inside_its_sum(formula):
    for arrays, label in spoilt(draw("normal", 19, 63, WIDTH, f32), "xyb"):
        check(formula, arrays, label=label)


def test_features_are_scaled_before_they_are_added():
    arrays = {"a": [[1e-10]], "b": [[1]], "x": np.ones((1, WIDTH)), "y": np.full((1, WIDTH), 1e38)}
    (got,) = run("Sum((a * b) * y)", {name: np.array(value, f32) for name, value in arrays.items()})
    np.testing.assert_allclose(got, WIDTH * 1e28, rtol=1e-5)


def hostile_weights(dtype):
    ordinary = with_weights("normal", dtype)["w"]
    large = 1e30 if dtype is f32 else 1e250
    for value in 0, -0.0, -0.25, 1e-9, 1e4, large, 1 / large, inf, nan:
        for place in np.s_[:1], np.s_[-1:], np.s_[:]:
            weights = ordinary.copy()
            weights[place] = value
            yield weights, f"{value} in w[{place}]"


@pytest.mark.parametrize(
    ("distance", "dtype"),
    cases([(WEIGHTED[0], f32), (WEIGHTED[1], f32)], itertools.product(WEIGHTED[:-1], DTYPES)),
)
def test_hostile_weights(distance, dtype):
    for name in "normal", "one large feature":
        for weights, label in hostile_weights(dtype):
            arrays = with_weights(name, dtype, 19, 63) | {"w": weights}
            # Where a negative weight makes a term infinite, its sign would hang on the signal's.
            arrays["b"] = abs(arrays["b"])
            check(gaussian_of(distance), arrays, label=f"{name}, {label}")


def test_a_weight_of_zero_does_not_hide_inf():
    clean = with_weights("normal", f32, 19, 63)
    clean["w"][[0, -1]] = 0
    for arrays, label in spoilt(clean, "xy"):
        check(gaussian_of(WEIGHTED[0]), arrays, label=label)


@pytest.mark.parametrize(
    ("distance", "dtype"), cases([(WEIGHTED[0], f32)], itertools.product(WEIGHTED[:4], DTYPES))
)
def test_neighbours_by_a_weighted_distance(distance, dtype):
    rng = np.random.default_rng(0)
    for name in DATA:
        if "scale" not in name:
            check_ranks(distance, with_weights(name, dtype, n=200), "KMin_ArgKMin", k=3, label=name)
    for name, values in itertools.product(WHOLE, [[0.5, 1, 2], [0, 1, 2], [-1, 1, 2], [2**-22], [2**22]]):
        arrays = with_weights(name, dtype, n=200) | {"w": rng.choice(values, WIDTH).astype(dtype)}
        check_ranks(distance, arrays, "KMin_ArgKMin", k=3, exact=True, label=f"{name}, {values}")


def test_each_item_of_a_batch_has_its_own_weights():
    arrays = with_weights("touching clusters", f32)
    arrays["x"] = np.stack([arrays["x"]] * 3)
    arrays["w"] = arrays["w"] * np.array([[1], [-0.125], [3]], f32)
    check(gaussian_of(WEIGHTED[0]), arrays)


@pytest.mark.parametrize(("width", "dtype"), cases([(37, f32)], itertools.product([8, 20, 129], DTYPES)))
def test_the_error_of_fastsqdist_is_relative_to_the_spread(width, dtype):
    for name in DATA:
        arrays = draw(name, 35, 70, width, dtype)
        # Each column has its own feature of the result, which is then the matrix of distances.
        arrays["b"] = np.eye(70, dtype=dtype)
        (got,) = run("FastSqDist(x, y) * b", arrays)
        want = dense_sqdist(arrays["x"], arrays["y"])
        assert (got >= 0).all(), name
        assert_close(got, want, scale=want.max())


def test_fastsqdist_holds_the_contract_for_one_cloud(setting):
    formula = gaussian_of("FastSqDist(x, y)")
    for name in "normal", "offset", "scale 2^-45", "scale 2^60":
        check(formula, draw(name, 35, 125, 33, f32), label=name)
    for arrays, label in spoilt(draw("normal", 19, 63, 33, f32), "xy"):
        check(formula, arrays, label=label)


def test_the_lazy_method():
    arrays = draw("normal", 35, 125, 33, f32)
    x, y = kred.Vi(arrays["x"]), kred.Vj(arrays["y"])
    assert "FastSqDist" in x.fastsqdist(y).formula
    assert_close(x.fastsqdist(y).min(1), dense_sqdist(arrays["x"], arrays["y"]).min(1, keepdims=True))
    with pytest.raises(ValueError, match="fastsqdist"):
        x.fastsqdist(y.extract(0, 2))


def test_fastsqdist_survives_printing():
    kernel = kernel_for("FastSqDist(x, y)", draw("normal", 1, 1, 33, f32))
    assert "FastSqDist" in kred.compile_mlir(kernel.ir()).formula()


def explanation(formula, reduction="Sum", **options):
    return kernel_for(formula, with_weights("normal", f32), reduction, **options).explain()


@pytest.mark.parametrize("distance", DISTANCES + WEIGHTED)
def test_every_spelling_is_expanded(distance):
    assert "expanded into a matrix product" in explanation(gaussian_of(distance))


@pytest.mark.parametrize(
    ("formula", "reduction", "phrases"),
    [
        ("Exp(-SqDist(x, y))", "Sum", ["squared distance of 27 features: expanded", "squared norms"]),
        ("Sqrt(SqDist(x, y))", "ArgMin", ["expanded", "only ranks it"]),
        ("Exp(-FastSqDist(x, y))", "Sum", ["expanded", "asks for it with FastSqDist"]),
        ("LessThan(SqDist(x, y), 4)", "Sum", ["computed directly", "reaches a comparison"]),
        ("Exp(Sum(x * w * y))", "Sum", ["dot product of 27 features", "register tiles"]),
        ("Exp(x | y) * y", "Sum", ["sum of 27 features for each row"]),
        ("SqDist(Extract(x, 0, 8), Extract(y, 0, 8))", "Sum", ["8 features: unrolled, since it is narrow"]),
    ],
)
def test_explain_names_the_choice(formula, reduction, phrases):
    text = explanation(formula, reduction)
    for phrase in phrases:
        assert phrase in text


def test_explain_covers_the_backward_pass():
    kernel = kernel_for(gaussian_of("SqDist(x, y)"), with_weights("normal", f32))
    assert "features in the lanes" in kernel.vjp(["x", "y"]).explain()


@pytest.mark.parametrize(
    ("formula", "reduction"),
    cases([("Exp(-g * SqDist(x, y)) * b", "Sum")], [("g * (x | y)", "LogSumExp"), ("SqDist(x, y)", "Min")]),
)
def test_a_width_of_millions(formula, reduction):
    rng = np.random.default_rng(0)
    width = 2_000_003
    arrays = draw("normal", 2, 3, 1, f32) | {"g": np.array([1 / width], f32)}
    arrays |= {name: rng.random((count, width), f32) for name, count in [("x", 2), ("y", 3)]}
    start = time.process_time()
    run(formula, arrays, reduction)
    assert time.process_time() - start < 10
    check(formula, arrays, reduction)
    assert "very wide" in kernel_for(formula, arrays, reduction).explain()
