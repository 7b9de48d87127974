"""The layer's `cluster` functions, against loops."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from kred.keops import _cluster as cluster


@pytest.fixture(params=[np.asarray, torch.as_tensor], ids=["numpy", "torch"])
def array(request):
    return lambda values: request.param(np.asarray(values))


def points(width=3, count=200):
    return np.random.default_rng(0).standard_normal((count, width))


@pytest.mark.parametrize(
    ("width", "size"), [(1, 0.5), (2, [0.5, 2.0]), (3, 1.0), (3, 1e-4), (7, 1e-4), (2, 1e-15), (3, 100.0)]
)
def test_grid_labels_count_the_cells_in_order(array, width, size):
    x = np.tile(points(width), (2, 1))
    labels = cluster.grid_cluster(array(x), size if width == 2 else array(size))
    is_numpy = isinstance(labels, np.ndarray)
    cells = [tuple(row) for row in np.floor((x if is_numpy else x - x.min(0)) / size)]
    order = sorted(set(cells))
    assert_array_equal(labels, [order.index(cell) for cell in cells])
    assert labels.dtype == (np.int64 if is_numpy else torch.int32)


def test_cells_1024_apart_do_not_collide(array):
    assert_array_equal(cluster.grid_cluster(array([[0, 1024.5], [1.5, 0], [0, 0]]), 1), [1, 2, 0])


def test_the_centroid_of_many_float32_points(array):
    x, labels = array(np.full((10**5, 1), 1000.1, np.float32)), array(np.zeros(10**5, np.int32))
    for weights in None, x[:, 0]:
        assert_allclose(cluster.cluster_ranges_centroids(x, labels, weights)[1], [[1000.1]], rtol=1e-6)
    with pytest.raises(ValueError, match="Nlab has 1 sizes, but lab has the label 1"):
        cluster.cluster_centroids(x, labels + 1, array([10**5]))


def test_sorting_is_stable_and_keeps_the_container(array):
    x, labels = array(np.arange(5.0)), array([2, 0, 2, 1, 0])
    got, ordered = cluster.sort_clusters(x, labels)
    assert_array_equal(got, [1, 4, 3, 0, 2])
    assert_array_equal(ordered, [0, 0, 1, 2, 2])
    for kind in tuple, list:
        both = cluster.sort_clusters(kind([x, -x]), labels[:, None])[0]
        assert type(both) is kind and (both[1] == -got).all()


@pytest.mark.parametrize("weighted", [False, True])
def test_ranges_centroids_and_weights(array, weighted):
    x, labels = points().astype(np.float32), np.arange(200, dtype=np.int32) ** 2 % 7
    weights = np.linspace(1, 2, 200, dtype=np.float32) if weighted else np.ones(200)
    given = array(weights) if weighted else None
    ranges, centroids, totals = cluster.cluster_ranges_centroids(array(x), array(labels), given)
    assert str(ranges.dtype).endswith("int64") and str(centroids.dtype).endswith("float32")
    for label in range(5):
        inside = labels == label
        assert_array_equal(ranges[label], [(labels < label).sum(), (labels <= label).sum()])
        assert_allclose(totals[label], weights[inside].sum(), rtol=1e-6)
        # No point has the label 3.
        want = np.average(x[inside], 0, weights[inside]) if label != 3 else np.full(3, np.nan)
        assert_allclose(centroids[label], want, atol=1e-6)
    assert_array_equal(cluster.cluster_centroids(array(x), array(labels), weights=given), centroids)
    assert_array_equal(cluster.cluster_ranges(array(labels)), ranges)


def test_ranges_stay_exact_past_the_integers_of_float32(array):
    got = cluster.cluster_ranges(None, array(np.array([2**24, 1, 1], np.float32)))
    assert_array_equal(got[:, 1], 2**24 + np.arange(3))


def test_a_tensors_weights_have_a_floor():
    x, weights = torch.tensor([[1.0], [3.0]]), torch.zeros(2)
    _, centroids, totals = cluster.cluster_ranges_centroids(x, torch.zeros(2, dtype=int), weights)
    assert_allclose([centroids.item(), totals.item()], [2, 2e-9], rtol=1e-6)
    assert not weights.any()


def test_from_matrix_and_swap_axes(array):
    rows, columns = array([[0, 2], [2, 3], [5, 9]]), array([[0, 4], [4, 6]])
    keep = array([[True, True], [False, False], [False, True]])
    six = cluster.from_matrix(rows, columns, keep)
    want = rows, [2, 2, 3], [[0, 4], [4, 6], [4, 6]], columns, [1, 3], [[0, 2], [0, 2], [5, 9]]
    swapped = cluster.swap_axes(cluster.from_matrix(columns, rows, keep.T))
    for got, mirrored, wanted in zip(six, swapped, want, strict=True):
        assert type(got) is type(rows)
        assert got.tolist() == mirrored.tolist() == np.asarray(wanted).tolist()
    assert cluster.swap_axes(None) is None


def test_no_points(array):
    x = array(points(count=0))
    labels = cluster.grid_cluster(x, 1.0)
    ranges, centroids, _ = cluster.cluster_ranges_centroids(x, labels)
    assert (labels.shape, ranges.shape, centroids.shape) == ((0,), (0, 2), (0, 3))
    six = cluster.from_matrix(array([[0, 2]]), ranges, array(np.zeros((1, 0), bool)))
    assert six[1].tolist() == [0] and six[2].shape == (0, 2)


def test_bad_input(array):
    x, labels, ranges = array(points(count=4)), array([0, 1, 1, 0]), array([[0, 2], [2, 4]])
    for call, error, words in [
        (lambda: cluster.grid_cluster(x[0], 1), ValueError, "x must have shape"),
        (lambda: cluster.grid_cluster(x, 0), ValueError, "size must be positive"),
        (lambda: cluster.grid_cluster(x * np.nan, 1), ValueError, "not finite"),
        (lambda: cluster.grid_cluster([[1.0]], 1), TypeError, "x must be a NumPy array or"),
        (lambda: cluster.sort_clusters(x, labels[:3]), ValueError, "x has 4 rows, but lab has 3"),
        (lambda: cluster.cluster_ranges(labels - 1), ValueError, "negative label"),
        (lambda: cluster.cluster_ranges(x[:, 0]), TypeError, "lab must hold integers"),
        (lambda: cluster.cluster_centroids(x, labels, weights=x[0]), ValueError, "weights has 3 rows"),
        (lambda: cluster.from_matrix(ranges, ranges, x > 0), ValueError, "keep has shape"),
        (lambda: cluster.from_matrix(x, ranges, x > 0), ValueError, "ranges_i must have shape"),
        (lambda: cluster.swap_axes([ranges] * 3), ValueError, "6 arrays"),
    ]:
        with pytest.raises(error, match=words):
            call()
