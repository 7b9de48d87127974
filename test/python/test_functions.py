"""Every row of the function table against its NumPy twin."""

import functools
import itertools
import json

import numpy as np
import pytest

import kred
import twins
from kred import _native
from random_formulas import as_array, as_lazy_tensor, names_in
from support import assert_close, assert_same

LANGUAGE = json.loads(_native.language())
NAMES = [row["name"] for row in LANGUAGE["functions"]]
# These are called only within the rules of WithDerivative and WithCotangent.
RULE_TERMS = {"Tangent", "Cotangent"}
CALLABLE = [name for name in NAMES if name not in RULE_TERMS]
DIFFERENTIABLE = [name for name in CALLABLE if name != "GradSoftDTW_SqDist"]

# Arguments to try: an int or a list is a literal, and a letter is a variable of the width below.
WIDTHS = {"s": 1, "t": 1, "u": 2, "x": 3, "y": 3, "z": 3, "A": 6, "B": 6, "S": 9}
KNOTS = "Add", ("Iota", 6), ("Mult", 0.25, ("Sin", "A"))
SQUARE, LINEAR = ("Square", "x"), ("Minus", "x")
CALLS = {
    "IntCst": [(7,), (-3,), (2**24 + 1,)],
    "IntInv": [(3,), (-7,)],
    "RatCst": [(2, 3), (-1, 7)],
    "Zero": [(1,), (4,)],
    "Iota": [(1,), (4,)],
    "Pow": [("x", n) for n in (0, 1, 2, 3, 7, -1, -2)],
    "Round": [("x",), ("x", 0), ("x", 1), ("x", -1)],
    "Mod": [("x", "y"), ("x", "s", "z")],
    "Clamp": [("x", "y", "z"), ("x", "s", "t"), ("s", "x", "t")],
    "IfElse": [("x", "y", "z"), ("s", "x", "t"), ("x", "s", "t")],
    "Where": [("x", "y", "z"), ("s", "x", "t"), ("x", "s", "t")],
    "ClampInt": [("x", -1, 2)],
    "DiffClampInt": [("x", -1, 2)],
    "SumT": [("s", 4)],
    "Elem": [("x", 0), ("x", 2)],
    "ElemT": [("s", 4, 0), ("s", 4, 3), ("s", 1, 0)],
    "Extract": [("A", 0, 6), ("A", 1, 3), ("A", 5, 1)],
    "ExtractT": [("x", 0, 3), ("x", 1, 5), ("x", 2, 5)],
    "Concat": [("x", "u"), ("s", "t")],
    "OneHot": [("s", 1), ("s", 4)],
    "WeightedSqNorm": [("s", "x"), ("y", "x"), ("S", "x")],
    "WeightedSqDist": [("s", "x", "y"), ("z", "x", "y"), ("S", "x", "y")],
    "SqNormIso": [("s", "x")],
    "SqNormDiag": [("y", "x")],
    "SymSqNorm": [("S", "x")],
    "MatVecMult": [("A", "x"), ("A", "u"), ("x", "y"), ("x", "s")],
    "VecMatMult": [("x", "A"), ("u", "A"), ("x", "y"), ("s", "x")],
    "TensorProd": [("x", "u"), ("s", "x"), ("x", "s")],
    "Permute": [("A", [2, 3], [1, 0]), ("A", [3, 1, 2], [-1, 0, 1])],
    "TensorDot": [("A", "B", [2, 3], [2, 3], [1], [1], [1, 0]), ("A", "x", [3, 2], [3], [0], [0])],
    "Kron": [("x", "u", [3, 1], [1, 2]), ("u", "A", [1, 2], [3, 2])],
    "BSpline": [(KNOTS, ("Add", 2.5, "s"), degree) for degree in (3, 1)],
    **dict.fromkeys(["SoftDTW_SqDist", "GradSoftDTW_SqDist"], (("x", "u", ("Add", ("Square", "s"), 4.0)),)),
    **dict.fromkeys(["ComplexReal", "ComplexImag", "ComplexAbs", "ComplexSquareAbs"], (("A",), ("u",))),
    **dict.fromkeys(["ComplexAngle", "Conj", "ComplexExp", "ComplexSum"], (("A",), ("u",))),
    **dict.fromkeys(["ComplexAdd", "ComplexSubtract", "ComplexMult"], (("A", "u"), ("A", "B"), ("u", "A"))),
    "ComplexDivide": [(z, ("Add", ("Square", w), 0.5)) for z, w in ("Au", "AB", "uA")],
    "ComplexRealScal": [("s", "A"), ("A", "s"), ("x", "u"), ("x", "A")],
    "ComplexSumT": [("u", 6), ("u", 2)],
    **dict.fromkeys(["Grad", "Diff"], ((SQUARE, "x", "y"), (SQUARE, "x", "s"))),
    **dict.fromkeys(["GradMatrix", "Divergence"], ((SQUARE, "x"),)),
    "Laplacian": [(("Sum", SQUARE), "x")],
    "TraceOperator": [(LINEAR, "x", "y"), (LINEAR, "x")],
    "AdjointOperator": [(LINEAR, "x", "y")],
    "SumLinOperator": [(LINEAR, "x", "y", "z"), (LINEAR, "x")],
    "WithDerivative": [("x", ("Tangent", "x"))],
    "WithCotangent": [("x", ("Cotangent", "x"))],
}
CALLS_BY_ARITY = {1: [("x",), ("s",)], 2: [("x", "y"), ("x", "s"), ("s", "x")]}

ORDINARY = np.array([*np.arange(-24, 25) / 8, 0.0625, 5.5, -7.0, 15.0])
SPECIAL = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0, 0.5, -2.5, 3.0])

# What these give for inf depends on the order of the sums, which is the compiler's to choose.
FINITE_ONLY = {"WeightedSqNorm", "WeightedSqDist", "SqNormIso", "SqNormDiag", "SymSqNorm", "Scalprod"}
# For these it depends on how the twin is written, too.
FINITE_ONLY |= {*twins.COMPLEX, *twins.CALCULUS, *twins.ARRAYS}


def calls_of(name):
    parameters = LANGUAGE["functions"][NAMES.index(name)]["parameters"]
    return [(name, *arguments) for arguments in CALLS.get(name) or CALLS_BY_ARITY[parameters.count(",") + 1]]


def formula_of(calls):
    """The calls, side by side, and by name even where an operator would do."""

    def spelt(term):
        return f"{term[0]}({', '.join(map(spelt, term[1:]))})" if isinstance(term, tuple) else str(term)

    return functools.reduce("Concat({}, {})".format, map(spelt, calls))


def inputs_of(name, dtype):
    """Each variable as 4000 points, the second half of them drawn from the special values."""
    rng = np.random.default_rng(0)
    pools = [ORDINARY, ORDINARY if name in FINITE_ONLY else SPECIAL]
    used = sorted(set().union(*map(names_in, calls_of(name))) | {"s"})
    return {
        variable: np.concatenate([rng.choice(pool, (2000, WIDTHS[variable])) for pool in pools]).astype(dtype)
        for variable in used
    }


def expected(name, inputs):
    values = [as_array(call, inputs, np.float64) for call in calls_of(name)]
    return np.concatenate([np.broadcast_to(value, (4000, value.shape[-1])) for value in values], -1)


def test_the_table_and_the_twins_have_the_same_rows():
    assert sorted(NAMES) == sorted(twins.FUNCTIONS) == sorted(twins.METHODS)
    assert {row["name"] for row in LANGUAGE["reductions"]} | {"SoftMax"} == set(twins.REDUCTIONS)


def test_every_row_is_documented():
    for row in LANGUAGE["functions"] + LANGUAGE["reductions"]:
        assert row["doc"] or row["definition"], row["name"]


@pytest.mark.parametrize("name", CALLABLE)
def test_function_in_the_pair_loop(name, dtype, setting):
    inputs = inputs_of(name, dtype)
    # Adding the j operand, -0.0, changes no value but keeps the function from being hoisted.
    bindings = "".join(f"{v} = {v}_i + zero; " for v in inputs)
    kernel = kred.compile(
        bindings + formula_of(calls_of(name)), [*(f"{v}_i=Vi({WIDTHS[v]})" for v in inputs), "zero=Vj(1)"]
    )
    assert_close(kernel(*inputs.values(), np.array([[-0.0]], dtype)), expected(name, inputs), dtype=dtype)


@pytest.mark.parametrize("name", [name for name in CALLABLE if twins.METHODS.get(name, True)])
def test_method_of_a_lazy_tensor(name):
    inputs = inputs_of(name, np.float64)
    tensors = {variable: kred.Vi(array) for variable, array in inputs.items()}
    tensor = kred.LazyTensor.concatenate([as_lazy_tensor(call, tensors) for call in calls_of(name)])
    want = expected(name, inputs)
    assert tensor.ndim == want.shape[-1]
    assert_close(tensor.sum(1), want)


def evaluate(formula, x):
    x = np.array(x, float)
    return kred.compile(formula, [f"x=Vi({x.shape[-1]})"])(x)


def test_conventions_at_singular_points(setting):
    values = evaluate("Concat(Concat(Rsqrt(x), XLogX(x)), Concat(SinXDivX(x), Step(x)))", [[0.0]])
    assert_same(values, np.array([[0.0, 0.0, 1.0, 1.0]]))
    assert_same(evaluate("Normalize(x)", [[0.0, 0.0]]), np.zeros((1, 2)))


def test_round_takes_halves_away_from_zero_and_leaves_large_values(setting):
    x = [0.5, -0.5, 1.5, 2.5, 0.49999999999999994, 2.0**52 + 1, -1e300]
    assert_same(evaluate("Round(x)", [x]), np.array([[1, -1, 2, 3, 0, 2.0**52 + 1, -1e300]]))


@pytest.mark.parametrize("exponent", [0, 1, 2, 5, 64, -1, -3, 0.5, -0.5, 1.5, -2.5, 0.3, 2.0, 101])
def test_a_literal_exponent_gives_a_true_power(exponent):
    x = np.array([[0.0, 0.5, 1.0, 3.0, -2.0, np.inf, np.nan]])
    with np.errstate(all="ignore"):
        want = np.power(x, np.full_like(x, exponent))
    assert_close(evaluate(f"x ** {exponent}", x), want, scale=abs(want))
    assert_close((kred.Vi(x) ** exponent).sum(1), want, scale=abs(want))


def test_an_untaken_branch_leaves_no_nan(setting):
    assert_same(evaluate("IfElse(x, Sqrt(x), Log(-x))", [[4.0, -1.0]]), np.array([[2.0, 0.0]]))


@pytest.mark.parametrize("formula", ["x * 0", "x - x", "x / x", "Exp(x) * 0", "Sum(x * Zero(3))"])
def test_simplification_keeps_nan(formula):
    assert np.isnan(evaluate(formula, [[np.inf, np.nan, np.inf]])).all()


@pytest.mark.parametrize("width", [2, 17, 130])
def test_extrema_of_features_with_ties_and_nan(width, schedule):
    rows = []
    for first, second in itertools.product([0, width // 2, width - 1], repeat=2):
        for a, b in (-1, -1), (1, 1), (np.nan, np.nan), (np.nan, -np.inf), (np.inf, np.nan):
            rows.append(np.zeros(width))
            rows[-1][[first, second]] = a, b
    x = np.array(rows)
    formula = "v = x + y; Concat(Concat(Min(v), Max(v)), Concat(ArgMin(v), ArgMax(v)))"
    got = kred.compile(formula, [f"x=Vi({width})", "y=Vj(1)"])(x, np.zeros((1, 1)))
    assert_same(got, np.stack([x.min(1), x.max(1), x.argmin(1), x.argmax(1)], 1))
