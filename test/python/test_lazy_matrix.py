"""A lazy tensor as a matrix: its stored form, its diagonal, linear systems and SciPy."""

import numpy as np
import pytest
import torch
from scipy.sparse.linalg import aslinearoperator, cg, eigsh

from cuda_support import import_cupy
from kred import LazyTensor, Pm, Vi, Vj
from sparse_support import mask_of
from support import ON_HARDWARE, assert_alike, assert_close, assert_same, clouds, dense_sqdist
from torch_twins import close, dense_distances, lazy_distances, tensors


def gaussian_matrix(n=30):
    x = clouds(n)[0]
    return (-4 * Vi(x).sqdist(Vj(x))).exp(), np.exp(-4 * dense_sqdist(x, x))


@pytest.mark.parametrize(("m", "n"), [(5, 7), (40, 3), (1, 7), (20, 1), (1, 1), (0, 7), (20, 0)])
def test_dense_form_and_diagonal(m, n):
    x, y, _ = clouds(m, n)
    tensor, array = Vi(x) - 2 * Vj(y), x[:, None] - 2 * y
    assert_close(tensor.dense(), array)
    assert_close(tensor.diagonal(), np.diagonal(array).T)


@pytest.mark.parametrize("m", [4, 20])
def test_dense_form_with_batches_and_views(m):
    rng = np.random.default_rng(0)
    x, y, p = rng.random((2, 1, m, 2)), rng.random((3, 5, 2)), rng.random((2, 3, 1))
    tensor = (Vi(x) | Vj(y) * [1, 2]) + Pm(p) * Pm(x[0, 0, 0, :1])
    array = x @ (y * [1, 2]).swapaxes(-1, -2) + p[..., None] * x[0, 0, 0, 0]
    assert_close(tensor.dense(), array)
    assert_close(tensor[1:, ::-2].T.dense(), array[..., 1:, ::-2].swapaxes(-1, -2))
    assert_close(tensor[:, 1:].diagonal(), np.diagonal(array, 1, -2, -1))


def test_dense_form_of_numbers():
    assert_same((Pm(2.0) * [1, 2]).dense(), np.array([[[2.0, 4.0]]]))


def test_a_dense_form_that_cannot_fit_is_refused():
    x = np.broadcast_to(1.0, (10**7, 1))
    with pytest.raises(MemoryError, match=r"shape \(10000000, 10000000\) takes 745,058.1 GiB"):
        (Vi(x) * Vj(x)).dense()


def test_gradients_of_entries():
    x, y, _, g = tensors(grad=True)
    lazy, stored = (-g * lazy_distances(x, y)).exp(), (-g * dense_distances(x, y)).exp()
    for got, want in (lazy.dense(), stored), (lazy.diagonal(), stored.diagonal()):
        close(got, want)
        gradients = [torch.autograd.grad(r.sin().sum(), [x, y, g], retain_graph=True) for r in (got, want)]
        close(*gradients)


@pytest.mark.gpu
def test_entries_on_a_gpu(monkeypatch):
    cp = import_cupy(monkeypatch, ON_HARDWARE)
    x, y, _ = clouds()
    want = dense_sqdist(x, y)
    on_gpu = Vi(cp.asarray(x)).sqdist(Vj(cp.asarray(y)))
    assert_close(on_gpu.dense().get(), want)
    assert_close(on_gpu.diagonal().get(), want.diagonal())
    assert_close(Vi(x).sqdist(Vj(y)).dense(device="cuda"), want)


def test_solving():
    lazy, matrix = gaussian_matrix()
    system, b = matrix + 0.5 * np.eye(30), np.random.default_rng(0).random((2, 30, 2))
    for right in b[0, :, 0], b[0], b, b[0, :, 0] + 1j * b[1, :, 0], b[0, :, :0]:
        got = lazy.solve(right, alpha=0.5)
        assert_alike(got, np.linalg.solve(system, right), atol=1e-8)
    exact = lazy.solve(b[0], alpha=0.5, preconditioner=np.linalg.inv(system), max_iterations=1)
    np.testing.assert_allclose(exact, np.linalg.solve(system, b[0]), atol=1e-8)


@pytest.mark.parametrize("wrap", [np.asarray, torch.tensor])
@pytest.mark.parametrize("shape", [(9,), (9, 2)])
@pytest.mark.parametrize("unit", [1, 1 + 2j])
def test_alpha_and_the_preconditioner_have_the_shape_of_b(wrap, shape, unit):
    rng = np.random.default_rng(0)
    x, b, alpha = wrap(rng.random((9, 3))), wrap(unit * rng.random(shape)), wrap(1 + rng.random(shape))
    lazy = (-Vi(x).sqdist(Vj(x))).exp()
    for given in alpha, alpha.tolist():
        a = lazy.solve(b, alpha=given, preconditioner=lambda residual: residual / (1 + alpha))
        assert_alike(alpha * a + lazy @ a, b, atol=1e-8)


def test_solving_views_and_ranges():
    lazy, matrix = gaussian_matrix()
    b, blocks = np.arange(30.0), np.array([[0, 10, 0, 10], [10, 30, 10, 30]])
    want = np.linalg.solve(matrix * mask_of(blocks, 30, 30) + np.eye(30), b)
    np.testing.assert_allclose(lazy.solve(b, alpha=1, ranges=blocks), want, atol=1e-7)
    want = np.linalg.solve(matrix[5:, 5:] + np.eye(25), b[5:])
    np.testing.assert_allclose(lazy.T[5:, 5:].solve(b[5:], alpha=1), want, atol=1e-7)
    np.testing.assert_allclose(lazy[:1, :1].solve([3.0], alpha=1), [1.5])


def test_the_right_hand_side_may_be_an_operand_too():
    x = clouds(9, width=1)[0]
    np.testing.assert_allclose(
        (Vi(x) * Vj(x)).solve(x, alpha=1), np.linalg.solve(x @ x.T + np.eye(9), x), atol=1e-9
    )


def test_scipy_takes_it_for_an_operator():
    lazy, matrix = gaussian_matrix()
    b = np.arange(30.0)
    np.testing.assert_allclose(eigsh(lazy, 3)[0], np.linalg.eigvalsh(matrix)[-3:])
    operator = aslinearoperator(lazy)
    assert_close(operator.T @ np.c_[b, b], matrix.T @ np.c_[b, b])
    solution, status = cg(operator + aslinearoperator(np.eye(30)), b, atol=1e-9)
    assert status == 0
    np.testing.assert_allclose(solution, np.linalg.solve(matrix + np.eye(30), b), atol=1e-3)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda K: K[1:, :].solve(np.ones(30)), ValueError, r"square matrix, not one of shape \(29, 30\)"),
        (lambda K: K.solve(np.ones(29)), ValueError, r"argument 'b' of solve has shape \(29,\)"),
        (lambda K: K.solve(LazyTensor(1.0)), TypeError, "argument 'b' of solve"),
        (lambda K: K.solve(np.ones(30), alpha=np.ones(2)), ValueError, r"alpha has shape \(2,\).*\(30,\)"),
        (lambda K: K.solve(np.ones((30, 1), complex), alpha=[1, 2]), ValueError, r"alpha has shape \(2,\)"),
        (lambda K: K.solve(np.ones(30), alpha=[torch.ones(())]), TypeError, "alpha is a list of tensors"),
        (lambda K: K.concat(K).solve(np.ones(30)), ValueError, "width 1"),
        (lambda K: (1j * K).solve(np.ones(30)), TypeError, "solve needs real tensors"),
    ],
)
def test_systems_that_are_refused(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(gaussian_matrix()[0])
