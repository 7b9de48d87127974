"""Pruned calls against dense ones."""

import pickle

import numpy as np
import pytest

import kred
from kred import Vi, Vj, _native
from pruning_support import ALIASES, KINDS, arguments, both, formula, points, share
from support import DTYPES, TARGETS, assert_same, dense_sqdist, run_python


@pytest.mark.parametrize(
    ("text", "reduction", "options"),
    [
        ("SqDist(x, y)", "KMin_ArgKMin", {"k": 10}),
        ("Sum(Abs(x - y))", "ArgKMin", {"k": 3, "axis": 0, "skip_nan": True}),
        ("Exp(-g * SqDist(x, y)) * Elem(b, 0)", "KMax_ArgKMax", {"k": 40}),
        ("Norm2(x - y) - Elem(b, 1) / 50", "Min_ArgMin", {}),
        ("Max(Abs(x - y))", "ArgMax", {"skip_nan": True}),
        ("Where(SqDist(x, y) > 0, SqDist(x, y), inf)", "Min", {}),
        ("x | y", "Max_ArgMax", {}),
    ],
)
def test_comparisons_are_exact(text, reduction, options, dtype):
    kernel = kred.compile(text, ALIASES, reduction, **options)
    for kind in KINDS:
        for dense, pruned in both(lambda kind=kind: kernel(*arguments(kind, dtype))):
            assert_same(pruned, dense)


SEEDS = [pytest.param(n, marks=[pytest.mark.full] * (n > 5)) for n in range(40)]


@pytest.mark.parametrize("seed", SEEDS)
def test_comparisons_are_exact_on_random_formulas(seed):
    rng = np.random.default_rng(seed)
    text = f"{rng.choice([0.01, 1, 30])} * SqDist(x, y) + {formula(rng, rng.integers(1, 4))}"
    reduction, options = [("Min_ArgMin", {}), ("KMin_ArgKMin", {"k": 4}), ("KMax_ArgKMax", {"k": 3})][
        seed % 3
    ]
    kernel = kred.compile(text, ALIASES, reduction, skip_nan=bool(rng.integers(2)), **options)
    for kind in KINDS:
        given = arguments(kind, DTYPES[seed % 2])
        for dense, pruned in both(lambda given=given: kernel(*given)):
            assert_same(pruned, dense)
    assert "was pruned" in kernel.explain()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_tolerance_holds_on_random_formulas(seed):
    rng = np.random.default_rng(seed)
    text = f"Exp(-g * SqDist(x, y)) * {formula(rng, rng.integers(1, 4))} * b"
    kernel, sizes = kred.compile(text, ALIASES), kred.compile(f"Abs({text})", ALIASES)
    tol = rng.choice([0.3, 1e-3, 1e-8])
    for kind in KINDS:
        given = arguments(kind, float)
        ((dense, pruned),) = both(lambda given=given: kernel(*given, tol=tol))
        finite = np.isfinite(dense)
        assert_same(pruned[~finite], dense[~finite])
        assert (abs(pruned[finite] - dense[finite]) <= (tol + 1e-12) * sizes(*given)[finite]).all(), text
    assert "was pruned" in kernel.explain(tol=tol)


@pytest.mark.parametrize("cpu", TARGETS)
def test_every_target_and_odd_sizes(cpu):
    kernel = kred.compile("SqDist(x, y)", ALIASES, "KMin_ArgKMin", k=2)
    for m, n in (1, 2), (33, 31), (65, 2049), (700, 33):
        given = arguments("lattice", np.float32, m, n)
        for dense, pruned in both(lambda given=given: kernel(*given), cpu):
            assert_same(pruned, dense)


def test_batches_and_threads():
    x, y = np.stack([points(kind, 1200, float, 0) for kind in KINDS[:2]]), points("uniform", 900, float, 1)
    for threads in 1, 3:
        kred.set_num_threads(threads)
        for dense, pruned in both(lambda: Vi(x).sqdist(Vj(y)).Kmin_argKmin(4, -2)):
            assert_same(pruned, dense)


@pytest.mark.parametrize("kind", ["uniform", "duplicates"])
def test_a_large_call_prunes_by_itself(kind):
    x = points(kind, 40_000, np.float32, 0)
    kernel = kred.compile("SqDist(x, y)", ALIASES[:2], "ArgKMin", k=5)
    found = kernel(x, x)
    assert share(kernel) < 0.1
    assert_same(found[::400], kernel(x[::400], x))


def test_a_call_that_cannot_gain_runs_dense():
    kernel = kred.compile("Exp(-g * SqDist(x, y)) * b", ALIASES)
    assert "every call is dense" in kernel.explain()
    kernel(*arguments("uniform", np.float32, 17_000, 17_000, g=1.0), tol=1e-6)
    assert "ran dense" in kernel.explain(tol=1e-6)


def test_loose_bounds_run_dense():
    x = points("uniform", 17_000, np.float32, 0)
    kernel = kred.compile("SqNorm2(x) + SqNorm2(y) - 2 * (x | y)", ALIASES[:2], "ArgMin")
    assert_same(kernel(x, x)[::400], kernel(x[::400], x))
    assert "ran dense" in kernel.explain()


def test_the_environment_turns_pruning_off():
    script = """
import numpy as np, kred
x = np.random.default_rng(0).random((17_000, 3), np.float32)
kernel = kred.compile("SqDist(x, y)", ["x=Vi(3)", "y=Vj(3)"], "Min")
kernel(x, x)
print("was pruned" in kernel.explain())
"""
    assert [run_python("-c", script, KRED_PRUNE=value).stdout for value in "01"] == ["False\n", "True\n"]
    assert "KRED_PRUNE is 'off', but must be" in run_python("-c", script, KRED_PRUNE="off").stderr


@pytest.mark.parametrize("text", ["ReLU(1 - g * SqDist(x, y)) ** 2 * b", "(g * SqDist(x, y) < 1) * b"])
def test_terms_that_are_exactly_zero_are_skipped(text, dtype):
    kernel = kred.compile(text, ALIASES)
    for kind in KINDS[::-1]:
        for dense, pruned in both(lambda kind=kind: kernel(*arguments(kind, dtype))):
            np.testing.assert_allclose(pruned, dense, rtol=0, atol=1e-3 if dtype is np.float32 else 1e-11)
    assert share(kernel) < 0.7


@pytest.mark.parametrize("tol", [1e-1, 1e-6])
@pytest.mark.parametrize("kind", KINDS[:4])
def test_a_tolerance_holds_on_every_row_with_gradients(kind, tol):
    x, y, b, g = given = arguments(kind, float)
    kernel, weights = kred.compile("Exp(-g * SqDist(x, y)) * b", ALIASES), np.exp(-g * dense_sqdist(x, y))
    _native.set_schedule("pruned")
    assert (abs(kernel(*given, tol=tol) - weights @ b) <= (tol + 1e-12) * (weights @ abs(b))).all()
    assert share(kernel, tol=tol) < 0.99

    cotangent = np.random.default_rng(3).standard_normal((len(x), 2))
    terms = (weights * (cotangent @ b.T))[..., None] * -2 * g * (x[:, None] - y)
    of_x, of_y = kernel.vjp(["x", "y"])(*given, cotangent, tol=tol)
    for got, own, axis in (of_x, terms, 1), (of_y, -terms, 0):
        assert (abs(got - own.sum(axis)) <= (tol + 1e-9) * abs(own).sum(axis) + 1e-300).all()


def test_a_tolerance_for_exponentials():
    x, y, b, g = arguments("uniform", float)
    logits, tol = -g * Vi(x).sqdist(Vj(y)) + 1000 * Vi(x[:, :1]), 1e-3
    weights = np.exp(-g * dense_sqdist(x, y))
    totals = weights.sum(1, keepdims=True)
    _native.set_schedule("pruned")
    assert (abs(logits.logsumexp(1, tol=tol) - 1000 * x[:, :1] - np.log(totals)) <= 1.01 * tol).all()
    error = abs(logits.sumsoftmaxweight(Vj(b), 1, tol=tol) - weights @ b / totals)
    assert (error <= 2.01 * tol * (weights @ abs(b)) / totals).all()


def test_rows_whose_terms_all_underflow_are_pruned(dtype):
    x, y, b, g = arguments("uniform", dtype)
    kernel = kred.compile("Exp(-g * SqDist(x, y)) * b", ALIASES)
    _native.set_schedule("pruned")
    assert not kernel(x + 3, y, b, g, tol=1e-6).any()
    assert share(kernel, tol=1e-6) < 0.01


@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp"])
def test_a_tolerance_holds_where_bounds_are_tight(reduction):
    """Each leaf is one point many times, so all that the budget allows is really lost."""
    y = np.repeat(np.linspace(0, 1, 600), 32)[:, None]
    term = "-12 * Abs(x - y)"
    kernel = kred.compile(f"Exp({term})" if reduction == "Sum" else term, ["x=Vi(1)", "y=Vj(1)"], reduction)
    for tol in 0.5, 0.1, 1e-2, 1e-3:
        ((dense, pruned),) = both(lambda tol=tol: kernel(np.zeros((1, 1)), y, tol=tol))
        lost = 1 - (pruned / dense if reduction == "Sum" else np.exp(pruned - dense)).item()
        assert tol / 30 < lost <= tol


@pytest.mark.parametrize("kind", ["outliers", "spoilt"])
def test_a_tolerance_hides_no_inf_or_nan(kind, dtype):
    kernel, given = kred.compile("Exp(-g * SqDist(x, y)) * b", ALIASES), arguments(kind, dtype)
    given[2][11, 0] = np.inf
    for dense, pruned in both(lambda: kernel(*given, tol=1e-7)):
        np.testing.assert_allclose(pruned, dense, rtol=0, atol=1e-5)


def test_a_tolerance_hides_no_overflow():
    x, y, b, g = arguments("uniform", np.float32, g=30.0)
    for text, scale in ("Exp(88.5 - g * SqDist(x, y))", 1), ("Exp(-g * SqDist(x, y)) * b", 1e37):
        kernel, signs = kred.compile(text, ALIASES), np.sign(b) * np.float32(scale)
        for dense, pruned in both(lambda kernel=kernel, signs=signs: kernel(x, y, signs, g, tol=1e-6)):
            np.testing.assert_allclose(pruned, dense, rtol=1e-5, atol=1e-4 * scale)


def test_a_power_of_minus_zero():
    x, y, b, _ = arguments("uniform", np.float32)
    b = np.where(np.arange(len(b))[:, None] == 2000, -abs(b), abs(b))
    kernel = kred.compile("Powf(ReLU(SqDist(x, y) - 0.1) * 0 * Elem(b, 0), g)", ALIASES, "Min_ArgMin")
    for dense, pruned in both(lambda: kernel(x, y, b, -1.0)):
        assert_same(pruned, dense)


def test_a_tolerance_may_change_under_torch_compile():
    torch = pytest.importorskip("torch")
    x, y, b, g = arguments("uniform", float)
    kernel, tensors = (
        kred.compile("Exp(-g * SqDist(x, y)) * b", ALIASES),
        [torch.tensor(own.tolist(), dtype=torch.float64) for own in (x, y, b)],
    )
    job = torch.compile(lambda tol: kernel(*tensors, g, tol=tol), fullgraph=True, backend="aot_eager")
    _native.set_schedule("pruned")
    for tol in 0.1, 1e-2, 1e-4:
        assert job(tol).tolist() == kernel(x, y, b, g, tol=tol).tolist()


def test_an_argument_named_tol_goes_by_position():
    kernel = kred.compile("x * y * tol", ["x=Vi(1)", "y=Vj(1)", "tol=Pm(1)"])
    assert kernel([[1.0]], [[2.0]], 3, tol=0.5).item() == 6
    with pytest.raises(TypeError, match="pass it by position"):
        kernel([[1.0]], [[2.0]], tol=0.5)


def test_a_tolerance_travels_with_the_kernel():
    torch = pytest.importorskip("torch")
    x, y, b, g = arguments("uniform", float)
    kernel = pickle.loads(pickle.dumps(kred.compile("Exp(-g * SqDist(x, y)) * b", ALIASES)))

    def gradient():
        leaves = [torch.tensor(own.tolist(), dtype=torch.float64, requires_grad=True) for own in (x, y, b)]
        return np.array(torch.autograd.grad(kernel(*leaves, g, tol=0.1).sum(), leaves[0])[0].tolist())

    for dense, pruned in both(gradient):
        assert 1e-12 < abs(pruned - dense).max() < 0.1 * abs(dense).max()


def test_keops_programs_take_a_tolerance_from_the_environment():
    script = """
import numpy as np, kred.keops
kred.keops.install()
from pykeops.numpy import Vi, Vj
x = np.random.default_rng(0).random((20_000, 2))
print((-2000 * Vi(x).sqdist(Vj(x))).exp().sum(1).sum())
"""
    exact, near, refused = (run_python("-c", script, KRED_KEOPS_TOL=value) for value in ("", "0.1", "-1"))
    assert 1e-12 < 1 - float(near.stdout) / float(exact.stdout) < 0.1
    assert "KRED_KEOPS_TOL must be" in refused.stderr


@pytest.mark.parametrize(
    ("tol", "error"), [(-1e-3, ValueError), (np.nan, ValueError), (1, ValueError), ("0", TypeError)]
)
def test_a_bad_tolerance_is_refused(tol, error):
    with pytest.raises(error, match="tol must be"):
        Vi(np.ones((2, 1))).sqdist(Vj(np.ones((2, 1)))).sum(1, tol=tol)
