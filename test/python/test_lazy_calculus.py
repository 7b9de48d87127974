"""The calculus methods of lazy tensors, and their functions of small arrays and series."""

import numpy as np
import pytest
from scipy.interpolate import BSpline

from kred import LazyTensor, Pm, Vi, Vj
from support import assert_close, clouds

X, Y, _ = clouds()
DIFFERENCE = X[:, None] - Y
SQUARES = np.square(DIFFERENCE).sum(-1, keepdims=True)
GAUSS = np.exp(-SQUARES)
# Of the field (x - y) exp(-|x - y|^2), with respect to x.
JACOBIAN = GAUSS[..., None] * (np.eye(3) - 2 * DIFFERENCE[..., None] * DIFFERENCE[..., None, :])


def assert_entries(*pairs):
    """One kernel checks them all."""
    for tensor, want in pairs:
        assert tensor._shape == want.shape
    joined = LazyTensor.concatenate([tensor for tensor, _ in pairs])
    got = joined.dense().reshape(joined._shape)
    assert_close(got, np.concatenate([want for _, want in pairs], -1))


def test_derivatives_of_a_field():
    x, y = Vi(X), Vj(Y)
    gauss = (-x.sqdist(y)).exp()
    field = (x - y) * gauss
    assert_entries(
        (field.grad(x, y), np.einsum("ijab,ja->ijb", JACOBIAN, Y)),
        (field.diff(y, x), -np.einsum("ijab,ib->ija", JACOBIAN, X)),
        (field[:2].grad_matrix(x), JACOBIAN[:, :, :2].reshape(5, 7, 6)),
        (field.divergence(x), np.einsum("ijaa->ij", JACOBIAN)[..., None]),
        (gauss.laplacian(y), (4 * SQUARES - 6) * GAUSS),
        (gauss.grad(x, 1).divergence(x), (4 * SQUARES - 6) * GAUSS),
    )


def test_trace_of_a_linear_map():
    u = Pm([5.0, 6.0, 7.0])
    assert_entries(((Vi(X) * (Vj(Y) | u) + 2 * u).trace_operator(u), (X @ Y.T + 6)[..., None]))


def test_a_variable_is_found_wherever_its_array_is_read():
    x, y = Vi(X), Vj(Y)
    ones = np.ones((5, 7, 1))
    assert_entries(
        ((Vi(X) | y).grad(x, 1), ones * Y),
        ((x[::2].sum() * y[0] + x[1]).grad(x, 1), ones * (Y[:, :1] * [1, 0, 1] + [0, 1, 0])),
        ((x | y)[:, ::-1].grad(x, 1), ones * Y[::-1]),
        ((x | y).T.T.grad(x, 1), ones * Y),
    )


def test_a_single_point_is_found_as_a_cloud_is():
    point = X[:1]
    f = Vi(point).sqnorm2() + 5 * Vj(point).sum()
    assert_close(f.grad(Vi(point), 1).sum(1), 2 * point)
    assert_close(f.grad(Vj(point), 1).sum(1), np.full((1, 3), 5.0))


def test_equal_numbers_are_different_variables():
    two = 2.0
    p = Pm(two)
    assert (p * two).grad(p, 1).dense().item() == 2


def test_derivatives_can_be_sliced_and_transposed():
    x = Vi(X)
    gradient = (x | Vj(Y)).square().grad(x, 1)
    want = 2 * (X @ Y.T)[..., None] * Y
    assert_close(gradient[2:3, 1:].T.dense(), want[2:3, 1:].swapaxes(0, 1))


def test_products_of_small_arrays():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 2, 3)), rng.random((4, 3, 4))
    left, right = Vi(a.reshape(2, 6)), Vj(b.reshape(4, 12))
    assert_entries(
        (left.tensordot(right, (2, 3), (3, 4), [-1], 0), np.einsum("iab,jbc->ijac", a, b).reshape(2, 4, 8)),
        (
            left.tensordot(right, (2, 3), (3, 2, 2), [1], [0], (2, 0, 1)),
            np.einsum("iab,jbcd->ijcda", a, b.reshape(4, 3, 2, 2)).reshape(2, 4, 8),
        ),
        (left.kron(right, (2, 3), (3, 4)), np.array([[np.kron(u, v).ravel() for v in b] for u in a])),
    )


def soft_dtw(x, y, gamma):
    table = np.full((len(x) + 1, len(y) + 1), np.inf)
    table[0, 0] = 0
    for a, b in np.ndindex(len(x), len(y)):
        before = np.array([table[a, b], table[a + 1, b], table[a, b + 1]])
        table[a + 1, b + 1] = (x[a] - y[b]) ** 2 - gamma * np.logaddexp.reduce(-before / gamma)
    return table[-1, -1]


def test_splines():
    knots, at = np.linspace(0, 2, 6), X[:, :1]
    basis = [np.nan_to_num(BSpline.basis_element(knots[k : k + 4], False)(at)) for k in range(3)]
    assert_entries((Pm(knots).bspline(Vi(at), 2), np.stack(basis, -1)))


def test_time_warping():
    want = np.array([[soft_dtw(x, y[:2], 0.3) for y in Y] for x in X])
    assert_close(Vi(X).softdtw_sqdist(Vj(Y[:, :2]), 0.3).dense(), want)


x, y = Vi(X), Vj(Y)

MISTAKES = [
    (lambda: (x * y).grad(2 * x, y), ValueError, "argument 'v' of grad must be an operand"),
    (lambda: (x * y).laplacian(X), TypeError, "argument 'v' of laplacian must be a lazy tensor"),
    (lambda: (x * y).grad(x, 1), ValueError, "'e' of grad has width 1, but must have that of the tensor, 3"),
    (lambda: (x | y).diff(x, 1), ValueError, "'u' of diff has width 1, but must have that of v, 3"),
    (lambda: (x | y).divergence(x), ValueError, "'v' of divergence has width 3"),
    (lambda: (x | y).T.laplacian(x), ValueError, "'v' of laplacian through a transpose"),
    (lambda: (x | y)[::-1, :].grad(x, 1), ValueError, "'v' of grad through a transpose or a slice"),
    (lambda: (y + y[:, :1]).divergence(y), ValueError, "differentiate first"),
    (lambda: (1j * x).grad_matrix(x), TypeError, "grad_matrix needs real tensors"),
    (lambda: x.tensordot(y, [2], [3], [], []), ValueError, r"shape is \[2\], but its tensor has width 3"),
    (lambda: x.tensordot(y, [3, 1], [3], [1], [0]), ValueError, r"axes of lengths \[1\] with \[3\]"),
    (lambda: x.tensordot(y, [3], [3], [0, 0], [0, 0]), ValueError, "names an axis twice"),
    (lambda: x.tensordot(y, [3], [3], [], [], [0]), ValueError, "permutation has 1 entries"),
    (lambda: x.tensordot(y, "3", [3], [], []), TypeError, "shape must be a sequence of integers"),
    (lambda: x.kron(y, [3], [3, 1]), ValueError, "equal rank"),
    (lambda: x.bspline(y[0], 2), ValueError, "the degree k, for 3 knots, must be 0 or 1"),
    (lambda: x.bspline(y), ValueError, "argument 'x' of bspline must have width 1"),
    (lambda: x.softdtw_sqdist(y, y), ValueError, "'gamma' of softdtw_sqdist must have width 1"),
]


@pytest.mark.parametrize(("mistake", "error", "words"), MISTAKES, ids=[case[2] for case in MISTAKES])
def test_mistakes(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
