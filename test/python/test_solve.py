"""kred.solve on NumPy arrays, against dense solves."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kred
from support import dense_sqdist

pytestmark = pytest.mark.filterwarnings("error")

ALIASES = ["x=Vi(3)", "y=Vj(3)", "b=Vj(3)", "g=Pm(1)"]


def gaussian():
    return kred.compile("Exp(-g * SqDist(x, y)) * b", ALIASES)


def problem(n=40, batch=(), dtype=np.float64):
    rng = np.random.default_rng(0)
    return rng.random((*batch, n, 3)).astype(dtype), rng.standard_normal((n, 3)).astype(dtype)


def matrix(x, alpha=0.5, g=2.0):
    return np.exp(-g * dense_sqdist(x, x)) + alpha * np.eye(x.shape[-2])


def solve(x, b, g=2.0, **options):
    return kred.solve(gaussian(), [x, x, b, g], "b", **{"alpha": 0.5, **options})


def count_iterations(x, b, inverse=lambda residual: residual, **options):
    calls = []
    result = solve(x, b, preconditioner=lambda residual: calls.append(1) or inverse(residual), **options)
    return result, len(calls)


def test_a_solve_is_the_dense_one(dtype):
    x, b = problem(dtype=dtype)
    got = solve(x, b)
    assert got.dtype == dtype
    assert_allclose(got, np.linalg.solve(matrix(x), b), atol=2e-4 if dtype is np.float32 else 2e-9)


def test_arguments_by_name_lists_and_the_other_axis():
    x, b = problem()
    kernel = kred.compile("Exp(-g * SqDist(x, y)) * b", ["x=Vi(3)", "y=Vj(3)", "b=Vi(3)", "g=Pm(1)"], axis=0)
    got = kred.solve(kernel, {"g": 2, "b": b.tolist(), "x": x, "y": x}, 2, alpha=np.float32(0.5))
    assert_allclose(got, np.linalg.solve(matrix(x), b), atol=1e-8)


def test_each_column_has_its_own_steps_and_its_own_end():
    x, b = problem()
    b[:, 1] = np.linalg.eigh(matrix(x))[1][:, -1]
    b[:, 2] = 0
    with pytest.warns(kred.ConvergenceWarning):
        first = solve(x, b, max_iterations=1)
    # An eigenvector takes one step, whatever its neighbours need, and then stays as it is.
    assert_allclose(matrix(x) @ first[:, 1], b[:, 1], atol=1e-13)
    last = solve(x, b)
    assert (last[:, 1] == first[:, 1]).all() and not last[:, 2].any()
    assert_allclose(matrix(x) @ last, b, atol=1e-8)


def test_columns_of_any_scale(dtype):
    x, b = problem(dtype=dtype)
    scales = np.array([np.finfo(dtype).max / 100, 1, np.finfo(dtype).tiny * 1e4], dtype)
    assert_allclose(solve(x, b * scales) / scales, np.linalg.solve(matrix(x), b), atol=2e-4)


def test_a_kernel_that_mixes_columns_is_one_system():
    x, b = problem(15)
    # The Hessian of a Gaussian: a curl-free, matrix-valued kernel.
    kernel = kred.compile("d = x - y; Exp(-g * SqNorm2(d)) * (b - 2 * g * (d | b) * d)", ALIASES)
    d = x[:, None] - x
    blocks = np.exp(-2 * dense_sqdist(x, x))[..., None, None] * (
        np.eye(3) - 4 * d[..., None] * d[..., None, :]
    )
    want = np.linalg.solve(blocks.transpose(0, 2, 1, 3).reshape(45, 45) + 0.1 * np.eye(45), b.ravel())
    got = kred.solve(kernel, [x, x, b, 2.0], "b", alpha=0.1, max_iterations=60)
    assert_allclose(got.ravel(), want, atol=1e-7)


def test_batches_broadcast_and_alpha_may_be_an_array():
    x, b = problem(batch=(2, 1))
    g, alpha = np.array([[1.0], [3.0], [9.0]]), np.linspace(0.2, 2, 40)[:, None]
    want = np.linalg.solve(matrix(x, alpha, g[..., None]), np.broadcast_to(b, (2, 3, 40, 3)))
    assert_allclose(solve(x, b, g, alpha=alpha), want, atol=1e-8)
    alphas = np.array([0.3, 3.0])[:, None, None]
    assert_allclose(
        solve(x[0, 0], b, alpha=alphas), np.linalg.solve(matrix(x[0, 0], alphas), b[None]), atol=1e-8
    )


def test_ranges_give_a_block_diagonal_matrix():
    x, b = problem()
    masks = [np.equal.outer(*[np.arange(40) < cut] * 2) for cut in (15, 30)]
    blocks = np.array([[[0, cut, 0, cut], [cut, 40, cut, 40]] for cut in (15, 30)])
    want = np.linalg.solve(matrix(x) * masks, b[None])
    assert_allclose(solve(x, b, ranges=blocks[0]), want[0], atol=1e-8)
    assert_allclose(solve(x, b, ranges=blocks), want, atol=1e-8)


def test_the_tolerances_set_the_residual():
    x, b = problem(100)
    b *= [1, 10, 100]
    counts = []
    for options, bound in [
        ({"tol": 1e-2}, 1e-2 * np.linalg.norm(b, axis=0)),
        ({"tol": 0, "atol": 1e-5}, 1e-4),
        ({"tol": 0}, 1e-13 * np.linalg.norm(b, axis=0)),
    ]:
        got, count = count_iterations(x, b, **options)
        assert (np.linalg.norm(matrix(x) @ got - b, axis=0) <= bound).all()
        counts.append(count)
    assert counts[0] < counts[1] < counts[2] < 100


def test_preconditioners():
    # The GPU bundle imports this file on machines that may lack SciPy.
    from scipy.sparse.linalg import aslinearoperator

    x, b = problem()
    inverse = np.linalg.inv(matrix(x, 0.011))
    plain, fast = (count_iterations(x, b, f, alpha=0.01)[1] for f in (lambda r: r, lambda r: inverse @ r))
    assert 3 * fast < plain
    for preconditioner in inverse, aslinearoperator(inverse), lambda r: np.matmul(1e20 * inverse, r, r):
        got = solve(x, b, alpha=0.01, preconditioner=preconditioner, max_iterations=fast + 1)
        assert_allclose(got, np.linalg.solve(matrix(x, 0.01), b), atol=1e-6)


def test_the_warning_gives_the_true_residual_and_the_callers_line():
    x, b = problem()
    with pytest.warns(kred.ConvergenceWarning, match="after 3 iterations") as caught:
        got = solve(x, b, max_iterations=3)
    residuals = np.linalg.norm(matrix(x) @ got - b, axis=0)
    worst = (residuals / np.linalg.norm(b, axis=0)).argmax()
    assert f"the residual is {residuals[worst]:.3g}," in str(caught[0].message)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_spoils_only_its_system(bad):
    x, b = problem(batch=(2,))
    want = np.linalg.solve(matrix(x), b[None])
    b[3, 1], x[1, 5, 0] = bad, bad
    with pytest.warns(kred.ConvergenceWarning, match="nan"):
        got, count = count_iterations(x, b)
    assert np.isnan(got[1]).all() and np.isnan(got[0, :, 1]).all() and count < 40
    assert_allclose(got[0, :, ::2], want[0, :, ::2], atol=1e-8)


def test_matrices_that_conjugate_gradients_cannot_solve_end_quickly():
    x, b = problem(300)
    start = time.process_time()
    for arguments, alpha in ([x, x[::-1], b, 2.0], 0.0), ([x, x, b, 50.0], -1.0):
        with pytest.warns(kred.ConvergenceWarning, match=r"after 2\d\d iterations.*not symmetric positive"):
            kred.solve(gaussian(), arguments, "b", alpha=alpha, tol=1e-14)
    assert time.process_time() - start < 10
    with pytest.warns(kred.ConvergenceWarning, match="residual"):
        # Every point is the same, so the matrix is singular.
        solve(0 * x, b, alpha=0.0)


def test_a_negative_definite_matrix_is_solved():
    x, b = problem()
    assert_allclose(solve(x, b, alpha=-50.0), np.linalg.solve(matrix(x, -50.0), b), atol=1e-9)


def test_a_kernel_that_is_not_linear_never_passes_for_solved():
    x, b = problem()
    with pytest.warns(kred.ConvergenceWarning):
        kred.solve(kred.compile("Exp(-g * SqDist(x, y)) * b + 1e-3", ALIASES), [x, x, b, 2.0], "b", alpha=0.5)


def test_nothing_to_solve():
    x, b = problem()
    assert solve(x[:0], b[:0]).shape == (0, 3)
    assert solve(x[None][:0], b).shape == (0, 40, 3)
    assert_allclose(solve(x, np.zeros((40, 3), int)), 0 * b)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"kernel": "Exp(x)"}, TypeError, "kernel must be a kred.Kernel"),
        ({"arguments": 3}, TypeError, "arguments must be a list"),
        ({"arguments": [np.ones((4, 3))] * 3}, TypeError, "'g' is missing"),
        ({"arguments": [np.ones((5, 3)), np.ones((4, 3)), np.ones((4, 3)), 1]}, ValueError, "must be square"),
        ({"arguments": [np.ones((4, 3)), np.ones((4, 3)), np.ones(4), 1]}, ValueError, "'b' has shape"),
        ({"unknown": "c"}, ValueError, "unknown 'c' is no argument"),
        ({"unknown": "g"}, ValueError, "Vi or Vj"),
        ({"unknown": 4}, ValueError, "unknown must be 0 to 3"),
        ({"alpha": np.ones(7)}, ValueError, r"alpha has shape \(7,\)"),
        ({"alpha": "1"}, TypeError, "alpha holds strings"),
        ({"alpha": 1j}, TypeError, "alpha is complex"),
        ({"tol": -1}, ValueError, "tol must be finite"),
        ({"atol": np.nan}, ValueError, "atol must be finite"),
        ({"tol": "1e-3"}, TypeError, "tol must be a number"),
        ({"max_iterations": 2.5}, TypeError, "max_iterations must be an integer"),
        ({"preconditioner": 2}, TypeError, "function or a matrix"),
        ({"preconditioner": lambda r: r[:, 0]}, ValueError, "preconditioner must keep"),
        ({"preconditioner": np.ones(40)}, ValueError, r"preconditioner has shape \(40,\)"),
        ({"preconditioner": 1j * np.eye(40)}, TypeError, "preconditioner must be real"),
        ({"preconditioner": lambda r: 1j * r}, TypeError, "preconditioner must be real"),
        ({"device": "tpu"}, ValueError, "device must be"),
    ],
)
def test_bad_arguments(change, error, words):
    x, b = problem()
    with pytest.raises(error, match=words):
        kred.solve(**{"kernel": gaussian(), "arguments": [x, x, b, 2.0], "unknown": "b", **change})


def test_a_reduction_that_is_no_matrix_is_refused():
    x, b = problem()
    with pytest.raises(ValueError, match="must be a sum"):
        kred.solve(kred.compile("g * (x - y) * b", ALIASES, "ArgMin"), [x, x, b, 2.0], "b")
