"""The layer's Genred on NumPy arrays: every reduction, KeOps's conventions, and bad input."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kred.keops._numpy import Genred, generic_argkmin, generic_argmin, generic_logsumexp, generic_sum
from sparse_support import as_keops, mask_of
from support import GAUSSIAN, assert_close, assert_same, clouds, dense_gaussian, dense_sqdist

ALIASES = ["x=Vi(3)", "y=Vj(3)", "b=Vj(1)"]
X, Y, B = clouds()
D = dense_sqdist(X, Y)
G = np.array([0.5])
RANGES = as_keops(np.array([[1, 4]]), np.array([[0, 2], [4, 7]]), np.ones((1, 2), bool))
MASK = mask_of([[1, 4, 0, 2], [1, 4, 4, 7]], 5, 7)


def gaussian(**options):
    return Genred(*GAUSSIAN, axis=1, **options)


def of_distances(name, **options):
    return Genred("SqDist(x, y)", ALIASES, name, 1, **options)


def test_the_default_axis_is_i():
    assert_close(Genred("SqDist(x, y)", ALIASES)(X, Y, B), D.sum(0)[:, None])


def test_every_spelling_of_a_variable():
    aliases = ("y = V j (1, 3)", "x=Vx(0,3)", "Pm(1)")
    routine = Genred("Exp(-Var(2,1,2) * SqDist(x, y)) * Var(3,1,1)", aliases, axis=1)
    assert_close(routine(X, Y, G, B), dense_gaussian(X, Y, B, 0.5))
    assert (routine.nargs, routine.aliases) == (4, [*aliases, "Var(3,1,1)"])


def test_attributes():
    routine = of_distances("KMin", opt_arg=2)
    assert (routine.axis, routine.opt_arg, routine.reduction_op) == (1, 2, "KMin")
    assert routine.formula == "KMin_Reduction(SqDist(x, y),2,0)"
    with pytest.raises(AttributeError, match=r"kred's layer for KeOps has no Genred\.myconv"):
        routine.myconv  # noqa: B018


def test_exponential_reductions():
    top = D.max(1, keepdims=True)
    shifted = np.exp(D - top)
    assert_close(of_distances("LogSumExp", formula2="y")(X, Y, B), top + np.log(shifted @ Y))
    for name in "SumSoftMaxWeight", "SoftMax":
        assert_close(of_distances(name, formula2="y")(X, Y, B), shifted @ Y / shifted.sum(1, keepdims=True))
    assert_close(of_distances("Max_SumShiftExp")(X, Y, B), np.c_[top, shifted.sum(1)])
    for name in "Max_SumShiftExpWeight", "LogSumExpWeight":
        assert_close(of_distances(name, formula2="Var(3,3,1)")(X, Y, B, Y), np.c_[top, shifted @ Y])


def test_terms_of_minus_infinity():
    b = np.array([[-np.inf], [1], [-np.inf]])
    assert_close(Genred("b", ["b=Vj(1)"], "LogSumExp", 1)(b), [[1]])
    assert_close(Genred("b", ["b=Vj(1)"], "Max_SumShiftExp", 1)(b[::2]), [[-np.inf, 0]])


def test_extrema_skip_nan_and_ties_go_to_the_first():
    b = np.array([[np.nan, np.nan], [2, np.nan], [1, np.nan], [1, np.nan], [2, np.nan]])

    def run(name, **options):
        return Genred("b", ["b=Vj(2)"], name, 1, **options)(b)

    for name, values, indices in ("Min", [1, np.inf], [2, 0]), ("Max", [2, -np.inf], [1, 0]):
        both = run(f"{name}_Arg{name}")
        for got in run(name), both[0]:
            assert_same(got, np.array([values]))
        for got in run(f"Arg{name}"), both[1]:
            assert_same(got, np.array([indices]))
    values, indices = run("KMin_ArgKMin", opt_arg=5)
    assert_same(values[0].T, np.array([[1, 1, 2, 2, np.inf], [np.inf] * 5]))
    assert_same(indices[0].T, np.array([[2, 3, 1, 4, 0], [0] * 5]))


def test_helpers():
    assert_close(generic_sum("SqDist(x, y)", "a = Vj(1)", *ALIASES)(X, Y, B), D.sum(0)[:, None])
    lse = generic_logsumexp("SqDist(x, y)", "a=Vi(1)", *ALIASES, formula2="y")
    assert_close(lse(X, Y, B), np.log(np.exp(D) @ Y))
    assert_same(generic_argmin("SqDist(x, y)", "Vi(1)", *ALIASES)(X, Y, B), D.argmin(1)[:, None])
    assert_same(generic_argkmin("SqDist(x, y)", "a = Vi(0, 2)", *ALIASES)(X, Y, B), D.argsort(1)[:, :2])


def test_batches_broadcast_and_parameters_may_be_matrices():
    x, want = np.stack([X, 2 * X]), dense_gaussian(np.stack([X, 2 * X]), Y, B, 0.5)
    for g in 0.5, G, G[None], G[None, None], np.full((2, 1), 0.5):
        assert_close(gaussian()(x, Y[None], B[None], g), want)
    assert_close(gaussian()(X, Y, B, G[None]), want[0])
    assert_close(Genred("MatVecMult(A, x)", ["x=Vi(3)", "A=Pm(6)"], axis=1)(X, Y[:2]), X @ Y[:2].T)


def test_sizes_and_layouts():
    assert_close(gaussian()(X[:0], Y, B, G), np.zeros((0, 1)))
    x, y = np.asfortranarray(X), np.broadcast_to(Y[:1, ::-1], Y.shape)
    assert_close(gaussian()(x, y, np.arange(7)[:, None], G), dense_gaussian(x, y, np.arange(7)[:, None], 0.5))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_the_arrays_decide_the_dtype(dtype):
    x, y, b = clouds(dtype=dtype)
    for g in G.astype(dtype), [0.5], np.float64(0.5):
        got = gaussian()(x, y, b, g)
        assert got.dtype == dtype
        np.testing.assert_allclose(got, dense_gaussian(x, y, b, 0.5), rtol=4 * np.finfo(dtype).eps)


def test_float16_has_wide_sums_and_indices():
    b = np.ones((5000, 1), np.float16)
    b[4321] = -7
    assert_same(Genred("b", ["b=Vj(1)"], axis=1)(b), np.float16([[4992]]))
    value, index = Genred("b", ["b=Vj(1)"], "Min_ArgMin", 1)(b)
    assert_same(value, np.float16([[-7]]))
    assert_same(index, np.array([[4321]]))


@pytest.mark.parametrize(
    "options", [{"sum_scheme": "kahan_scheme"}, {"dtype_acc": "float64"}, {"use_double_acc": True}], ids=str
)
def test_accuracy_options_take_effect(options):
    x, b = np.ones((64, 1), np.float32), np.tile(np.float32([2**25, 1, 1, -(2**25), 1]), 100)[:, None]
    assert_same(Genred("x * b", ["x=Vi(1)", "b=Vj(1)"], axis=1, **options)(x, b), 300 * x)


def test_hints_are_accepted():
    hints = {"enable_chunks": False, "rec_multVar_highdim": 1, "use_fast_math": False, "dtype_acc": "float32"}
    with pytest.warns(UserWarning, match="dtype= is ignored"):
        routine = gaussian(dtype="float32", sum_scheme="direct_sum", **hints)
    assert_close(routine(X, Y, B, G, backend="CPU", ranges=()), dense_gaussian(X, Y, B, 0.5))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8])
def test_ranges(dtype):
    ranges = [part.astype(dtype) for part in RANGES]
    assert_close(gaussian()(X, Y, B, G, ranges=ranges), np.exp(-0.5 * D) * MASK @ B)
    nearest = of_distances("ArgMin")(X, Y, B, ranges=ranges)
    assert_same(nearest[:, 0], np.where(MASK, D, np.inf).argmin(1))


def test_out():
    out = np.empty((5, 1))
    assert gaussian()(X, Y, B, G, out=out) is out
    assert_close(out, dense_gaussian(X, Y, B, 0.5))
    assert_same(of_distances("ArgMin")(X, Y, B, out=out), D.argmin(1)[:, None])
    assert_same(out[:, 0], D.argmin(1).astype(float))


def test_out_in_the_layout_of_keops():
    x, y, b = np.stack([X, X]), Y[None], B[None]
    terms, top = X[:, None] * Y, D.max(1, keepdims=True)
    shifted, order = np.exp(D - top), terms.argsort(1)[:, :2]
    for routine, want in (
        (of_distances("LogSumExp"), np.c_[top, shifted.sum(1)]),
        (of_distances("SoftMax", formula2="y"), np.c_[top, shifted.sum(1), shifted @ Y]),
        (of_distances("KMin_ArgKMin", opt_arg=2), np.stack([np.sort(D), D.argsort(1)], -1)[:, :2]),
        (Genred("x * y", ALIASES, "Min_ArgMin", 1), np.c_[terms.min(1), terms.argmin(1)]),
        (Genred("x * y", ALIASES, "ArgKMin", 1, opt_arg=2), order),
        (Genred("x * y", ALIASES, "KMin_ArgKMin", 1, opt_arg=2), np.c_[np.sort(terms, 1)[:, :2], order]),
    ):
        out = np.empty((2, 5, want[0].size))
        np.testing.assert_array_equal(routine(x, y, b, out=out), routine(x, y, b), strict=True)
        assert_close(out[1], want.reshape(5, -1).astype(float))


def test_pickles_and_threads():
    routine = gaussian()
    routine(X, Y, B, G)
    routine = pickle.loads(pickle.dumps(routine))
    sets = [clouds(seed=seed) for seed in range(4)] * 100
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda arrays: routine(*arrays, G), sets))
    assert_close(np.stack(results), [dense_gaussian(*arrays, 0.5) for arrays in sets])


def test_a_formula_is_never_run_as_python(tmp_path):
    mark = tmp_path / "ran"
    code = f"open({str(mark)!r}, 'w')"
    for routine in (
        Genred(code, ALIASES),
        Genred("x", [f"x=Vi({code})"]),
        of_distances("SoftMax", formula2=code),
    ):
        with pytest.raises(ValueError, match=r"column \d+"):
            routine(X, Y, B)
    assert not mark.exists()


MISTAKES = [
    (lambda: gaussian()(X, Y, B), ValueError, r"takes 4 arguments \(x, y, b, g\), but got 3"),
    (lambda: gaussian()(X, Y[:, :2], B, G), ValueError, "'y'"),
    (lambda: gaussian()(X, Y, B[:, 0], G), ValueError, "'b'"),
    (lambda: gaussian()(X, Y, B[1:], G), ValueError, "'b' has"),
    (lambda: gaussian()(X[None], Y, B, G), ValueError, "their ranks must be equal"),
    (lambda: gaussian()(X, Y, B, np.ones((2, 1))), ValueError, "must have rank 1"),
    (lambda: gaussian()(np.stack([X] * 2), np.stack([Y] * 3), B[None], G), ValueError, "batch"),
    (lambda: gaussian()(X, None, B, G), TypeError, "argument 'y'"),
    (lambda: gaussian()(X, Y[:5], B[:5], G, ranges=RANGES), ValueError, "block|range"),
    (lambda: gaussian()(X, Y, B, G, ranges=RANGES[:4]), (TypeError, ValueError), "ranges"),
    (lambda: gaussian()(X, Y, B, G, out=np.empty((5, 2))), ValueError, r"out has shape \(5, 2\)"),
    (lambda: gaussian()(X, Y, B, G, out=np.empty((5, 1), "f")), TypeError, "out has dtype float32"),
    (lambda: gaussian()(X, Y, B, G, backend="TPU"), ValueError, "backend must be one of auto"),
    (lambda: gaussian()(X, Y, B, G, device_id="0"), TypeError, "device_id must be an integer"),
    (lambda: gaussian(sum_scheme="exact"), ValueError, "sum_scheme must be one of"),
    (lambda: gaussian(dtype_acc="int8"), ValueError, "dtype_acc must be one of"),
    (lambda: gaussian(dtype_acc="float64", use_double_acc=True), ValueError, "not both"),
    (lambda: of_distances("Min", sum_scheme="block_sum"), ValueError, "sum_scheme is for the reductions"),
    (lambda: of_distances("Min", dtype_acc="float64"), ValueError, "dtype_acc is for the reductions"),
    (lambda: of_distances("Median")(X, Y, B), ValueError, "Median"),
    (lambda: of_distances("ArgKMin", opt_arg=9)(X, Y, B), ValueError, "9"),
    (lambda: of_distances("LogSumExpWeight")(X, Y, B), ValueError, "needs a weight"),
    (lambda: of_distances("LogSumExpWeight", formula2="b) + (b")(X, Y, B), ValueError, "weight, line 1"),
    (lambda: Genred("Expp(x)", ALIASES)(X, Y, B), ValueError, "Expp"),
    (lambda: Genred("x", [["x=Vi(3)"]])(X), TypeError, r"aliases\[0\] must be a string"),
    (lambda: Genred("x", "x=Vi(3)"), TypeError, "aliases must be a list"),
    (lambda: Genred("x", ALIASES, axis=2), ValueError, "axis must be 0 or 1"),
    (lambda: generic_sum("x", "a=Pm(3)", *ALIASES), ValueError, "output must be like"),
]


@pytest.mark.parametrize(("mistake", "error", "words"), MISTAKES, ids=[case[2] for case in MISTAKES])
def test_mistakes(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
