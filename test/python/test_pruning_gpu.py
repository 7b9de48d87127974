"""Pruned calls on a GPU, against its dense ones."""

import numpy as np
import pytest

import cuda_double
import kred
from cuda_support import blocking_calls, double_settings, import_cupy
from pruning_support import ALIASES, KINDS, arguments, both, points, share
from support import ON_HARDWARE, Setting, assert_same, dense_sqdist, run_python

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    ("formula", "reduction", "options", "dtype"),
    [
        ("SqDist(x, y)", "KMin_ArgKMin", {"k": 10}, np.float32),
        ("Sum(Abs(x - y))", "ArgKMin", {"k": 3, "axis": 0, "skip_nan": True}, np.float64),
        ("-Norm2(x - y)", "KMax_ArgKMax", {"k": 20, "skip_nan": True}, np.float32),
        ("Norm2(x - y) - Elem(b, 1) / 50", "Min_ArgMin", {}, np.float64),
        ("Max(Abs(x - y))", "Max", {}, np.float32),
    ],
)
def test_comparisons_are_exact(formula, reduction, options, dtype):
    kernel = kred.compile(formula, ALIASES, reduction, **options)
    sizes = (1100, 70) if options.get("axis") == 0 else (70, 1100)
    for kind in KINDS:
        for dense, pruned in both(lambda kind=kind: kernel(*arguments(kind, dtype, *sizes)), "cuda"):
            assert_same(pruned, dense)


@pytest.mark.parametrize("kind", ["uniform", "duplicates"])
def test_most_pairs_are_skipped(kind):
    kernel, x = kred.compile("SqDist(x, y)", ALIASES[:2], "ArgKMin", k=3), points(kind, 6000, np.float32, 0)
    want = kernel(x, x)
    Setting("cuda", "pruned").apply()
    assert_same(kernel(x, x), want)
    assert share(kernel) < 0.4


def test_a_tolerance_holds_with_gradients_and_batches():
    x = np.stack([points(kind, 300, float, 0) for kind in ("uniform", "line")])
    _, y, b, g = arguments("uniform", float, n=1000, g=900.0)
    kernel, tol = kred.compile("Exp(-g * SqDist(x, y)) * b", ALIASES), 1e-3
    weights = np.exp(-g * dense_sqdist(x, y))
    Setting("cuda", "pruned").apply()
    assert (abs(kernel(x, y, b, g, tol=tol) - weights @ b) <= tol * (weights @ abs(b))).all()

    cotangent = np.random.default_rng(3).standard_normal((300, 2))
    terms = (weights[0] * (cotangent @ b.T))[..., None] * -2 * g * (x[0, :, None] - y)
    gradient = kernel.vjp(["x", "y"])
    for got, own, axis in zip(
        gradient(x[0], y, b, g, cotangent, tol=tol), (terms, -terms), (1, 0), strict=True
    ):
        assert (abs(got - own.sum(axis)) <= tol * abs(own).sum(axis) + 1e-300).all()
    assert "was pruned" in gradient.explain(tol=tol)


@pytest.mark.parametrize(
    ("formula", "reduction", "options", "tol"),
    [
        ("ReLU(1 - g * SqDist(x, y)) * b", "Sum", {}, None),
        ("-g * SqDist(x, y)", "LogSumExp", {}, 1e-9),
        ("-g * SqDist(x, y)", "SumSoftMaxWeight", {"weight": "b"}, 1e-9),
    ],
)
def test_other_sums(formula, reduction, options, tol):
    kernel = kred.compile(formula, ALIASES, reduction, **options)
    for kind in "spoilt", "uniform":
        given = arguments(kind, float, 300, 900)
        for dense, pruned in both(lambda given=given: kernel(*given, tol=tol), "cuda"):
            np.testing.assert_allclose(pruned, dense, rtol=0, atol=1e-8)
    assert "was pruned" in kernel.explain(tol=tol)


@pytest.mark.double
def test_device_arrays_wait_but_a_capture_runs_dense(monkeypatch):
    cp = import_cupy(monkeypatch, is_real=False)
    kernel, x = kred.compile("SqDist(x, y)", ALIASES[:2], "ArgKMin", k=2), points("uniform", 200, float, 0)
    want = kernel(x, x)
    Setting("", "pruned").apply()
    with cp.cuda.Stream(non_blocking=True) as stream:
        own = cp.asarray(x)
        cuda_double.reset()
        found = kernel(own, own)
        assert "cuStreamSynchronize" in blocking_calls()
        assert_same(found.get(), want)
        stream.begin_capture()
        found = kernel(own, own)
        stream.end_capture().launch()
        assert_same(found.get(), want)
    assert "ran dense" in kernel.explain()


@pytest.mark.full
def test_the_environment_requests_it():
    script = """
import numpy as np, kred
x = np.random.default_rng(0).random((140_000, 1), np.float32)
kernel = kred.compile("Abs(x - y)", ["x=Vi(1)", "y=Vj(1)"], "ArgKMin", k=2)
found = kernel(x, x, device="cuda")
print("was pruned" in kernel.explain(), (found == kernel(x, x)).all())
"""
    settings = {} if ON_HARDWARE else double_settings()
    assert run_python("-c", script, KRED_PRUNE="gpu", **settings).stdout == "True True\n"
