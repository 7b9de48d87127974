"""The options of a lazy tensor's reductions, and several reductions at once."""

import numpy as np
import pytest

from kred import Vi, Vj
from sparse_support import as_keops, mask_of
from support import assert_close, assert_same, clouds, dense_sqdist

BLOCKS = np.array([[0, 2, 1, 4], [3, 4, 0, 2], [3, 4, 3, 5]])


def distances(m=5, n=7):
    x, y, _ = clouds(m, n)
    return Vi(x).sqdist(Vj(y)), dense_sqdist(x, y)


def test_means():
    x, y, _ = clouds()
    tensor, array = Vi(np.stack([x, 2 * x])) * Vj(y), np.stack([x, 2 * x])[:, :, None] * y
    assert_close(tensor.mean(-2), array.mean(-2))
    assert_close(tensor.mean_reduction(dim=1), array.mean(1))
    assert_close(tensor.mean().sum(-2), array.mean(-1, keepdims=True).sum(-2))


def test_k_max():
    tensor, array = distances()
    order = (-array).argsort(1)[:, :3]
    values, indices = tensor.Kmax_argKmax(3, -2)
    assert_close(values, np.take_along_axis(array, order, 1))
    assert_same(indices, order)
    assert_same(tensor.argKmax(3, dim=1), order)
    assert_close(tensor.T.Kmax(3, -3), values)


def test_several_reductions_give_what_their_methods_do():
    tensor, array = distances()
    b = clouds()[2]
    total, (least, where), largest, softmax = tensor.reduce(
        ["sum", "min_argmin", "Kmax", "sumsoftmaxweight"], -2, K=2, weight=Vj(b)
    )
    assert_close(total[:, 0], array.sum(1))
    assert_close(least[:, 0], array.min(1))
    assert_same(where[:, 0], array.argmin(1))
    assert_close(largest, np.sort(array)[:, :-3:-1])
    assert_close(softmax, np.exp(array) @ b / np.exp(array).sum(1, keepdims=True))
    (alone,) = tensor.reduce(["sum"], dim=0)
    assert_close(alone[:, 0], array.sum(0))


def test_skipping_nan():
    x, y, _ = clouds()
    y[[0, 4]] = np.nan
    tensor, array = Vi(x).sqdist(Vj(y)), dense_sqdist(x, y)
    assert np.isnan(tensor.min(1)).all()
    assert_close(tensor.min(1, skip_nan=True)[:, 0], np.nanmin(array, 1))
    assert_same(tensor.argKmin(6, 1, skip_nan=True), np.c_[array.argsort(1)[:, :5], [-1] * 5])


@pytest.mark.parametrize("accumulate", ["kahan", "float64"])
def test_accumulation(accumulate):
    b = np.tile(np.float32([2**25, 1, 1, -(2**25), 1]), 100)
    ones = Vi(np.ones((64, 1), np.float32)) * Vj(np.ones((500, 1), np.float32))
    assert_same(ones.matvec(b, accumulate=accumulate), np.full(64, 300, np.float32))


def test_ranges_follow_the_tensor_as_it_is_shaped():
    tensor, array = distances(6, 7)
    for view in (lambda t: t), (lambda t: t.T), (lambda t: t[1:, ::-1]), (lambda t: t.T[2:, 1:]):
        kept = view(array) * mask_of(BLOCKS, *view(array).shape)
        v = np.arange(7.0)
        assert_close(view(tensor).sum(1, ranges=BLOCKS)[:, 0], kept.sum(1))
        assert_close(view(tensor).sum(-3, ranges=BLOCKS)[:, 0], kept.sum(0))
        assert_close(view(tensor).matvec(v[: kept.shape[1]], ranges=BLOCKS), kept @ v[: kept.shape[1]])
        assert_close(view(tensor).rmatvec(v[: len(kept)], ranges=BLOCKS), v[: len(kept)] @ kept)


def test_ranges_of_one_point_clouds():
    tensor, array = distances()
    row, columns = tensor[2:3, :], np.array([[0, 1, 1, 4]])
    assert_close(row.sum(1, ranges=columns), array[2:3, 1:4].sum(1, keepdims=True))
    assert_close(row.sum(0, ranges=columns).T, array[2:3] * mask_of(columns, 1, 7))
    with pytest.raises(ValueError, match="block"):
        row.sum(1, ranges=BLOCKS)


def test_ranges_in_the_form_of_keops():
    tensor, array = distances()
    ranges = as_keops(np.array([[0, 2], [2, 5]]), np.array([[0, 3], [3, 7]]), np.eye(2, dtype=bool))
    kept = np.where(mask_of([[0, 2, 0, 3], [2, 5, 3, 7]], 5, 7), array, -np.inf)
    assert_close(tensor.logsumexp(0, ranges=ranges)[:, 0], np.logaddexp.reduce(kept, 0))


K = distances()[0]

MISTAKES = [
    (lambda: K.reduce("sum", 1), TypeError, "names must be a list"),
    (lambda: K.reduce([], 1), ValueError, "at least one reduction"),
    (lambda: K.reduce(["sum", "median"], 1), ValueError, "unknown reduction 'median'; the names are sum"),
    (lambda: K.reduce(["sum"], -1), ValueError, "reduce reduces over i"),
    (lambda: K.reduce(["sum", "Kmin"], 1), ValueError, "KMin needs"),
    (lambda: K.concat(K).reduce(["logsumexp"], 1), ValueError, "needs a tensor of width 1"),
    (lambda: K.min(1, skip_nan="yes"), TypeError, "skip_nan must be True or False"),
    (lambda: K.sum(1, accumulate=[]), TypeError, "accumulate must be a string"),
    (lambda: K.sum(1, accumulate="exact"), ValueError, "accumulate"),
    (lambda: K.sum(-1, ranges=BLOCKS), ValueError, "ranges= is for a reduction over i or j"),
    (
        lambda: K.matvec(np.ones(7), out=None),
        TypeError,
        r"matvec\(\) got an unexpected keyword argument 'out'",
    ),
]


@pytest.mark.parametrize(("mistake", "error", "words"), MISTAKES, ids=[case[2] for case in MISTAKES])
def test_mistakes(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
