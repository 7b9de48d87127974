"""KeOps's `cluster` modules. Each function follows the conventions of the binding whose arrays it gets."""

import sys
from typing import Any

import numpy as np

from .._checks import type_name

_KEY_LIMIT = 2**62


def grid_cluster(x: Any, size: Any) -> Any:
    """Labels the points (M, D) by their cells in a grid, counting the occupied cells in lexicographic order.

    `size` is the side of a cell, or one side for each axis.
    """
    xp = _library(x, "x")
    if x.ndim != 2:
        raise ValueError(f"x must have shape (M, D), not {tuple(x.shape)}")
    if xp is not np and isinstance(size, (list, tuple, np.ndarray)):
        size = xp.tensor(size, dtype=xp.result_type(x, 1.0), device=x.device)
    if not bool((xp.as_tensor(size) > 0).all() if xp is not np else np.all(np.asarray(size) > 0)):
        raise ValueError(f"size must be positive, not {size}")
    if len(x) == 0:
        return _cast(x.sum(1), "int64" if xp is np else "int32")
    if xp is not np:
        x = x.detach() - x.detach().amin(0)
    cells = xp.floor(x / size)
    if not bool(xp.isfinite(cells).all()):
        raise ValueError("x / size has values that are not finite, which lie in no cell")

    key: Any = 0
    bound = 1
    for column in cells.T:
        low, high = float(column.min()), float(column.max())
        # Beyond this range the subtraction might round, so the cells are ranked instead.
        digits = _cast(column, "int64") - int(low) if max(-low, high) < 2**30 else _rank(xp, column)
        base = int(digits.max()) + 1
        if bound * base >= _KEY_LIMIT:
            key, bound = _rank(xp, key), len(x)
        key, bound = key * base + digits, bound * base
    labels = ((xp.bincount(key) > 0).cumsum(0) - 1)[key] if bound <= 8 * len(x) else _rank(xp, key)
    return _cast(labels, "int64" if xp is np else "int32")


def sort_clusters(x: Any, lab: Any) -> tuple[Any, Any]:
    """The points, or a tuple or list of arrays, and their labels, in the order of the labels."""
    xp, lab = _library(lab, "lab"), lab.reshape(-1)
    is_many = isinstance(x, (tuple, list))
    for array in x if is_many else [x]:
        _check_rows(array, lab, "x")
    order = np.argsort(lab, kind="stable") if xp is np else lab.argsort(stable=True)
    if not is_many:
        return x[order], lab[order]
    arrays = [array[order] for array in x]
    return tuple(arrays) if isinstance(x, tuple) else arrays, lab[order]


def cluster_ranges(lab: Any, Nlab: Any = None) -> Any:
    """The first row and the end of each cluster, once the points are sorted. `Nlab` holds their sizes."""
    counts = _count(lab) if Nlab is None else _cast(Nlab, "int64")
    ends = counts.cumsum(0)
    return _library(counts, "Nlab").stack([ends - counts, ends], 1)


def cluster_centroids(x: Any, lab: Any, Nlab: Any = None, weights: Any = None, weights_c: Any = None) -> Any:
    """The mean of each cluster. `Nlab` and `weights_c` are the clusters' sizes and weights, if known."""
    counts, lab = _count(lab) if Nlab is None else Nlab, lab.reshape(-1)
    _check_rows(x, lab, "x")
    if x.ndim != 2:
        raise ValueError(f"x must have shape (M, D), not {tuple(x.shape)}")
    if Nlab is not None and len(Nlab) < len(_count(lab)):
        raise ValueError(f"Nlab has {len(Nlab)} sizes, but lab has the label {int(lab.max())}")
    terms, totals = x, counts
    if weights is not None:
        _check_rows(weights.reshape(-1), lab, "weights")
        terms = x * weights.reshape(-1, 1)
        totals = _sum_by(lab, weights.reshape(-1, 1), len(counts)) if weights_c is None else weights_c
    with np.errstate(invalid="ignore"):
        means = _sum_by(lab, terms, len(counts)) / totals.reshape(-1, 1)
    name = str(x.dtype).removeprefix("torch.")
    return _cast(means, name if "float" in name else "float64" if isinstance(x, np.ndarray) else "float32")


def cluster_ranges_centroids(
    x: Any, lab: Any, weights: Any = None, min_weight: float = 1e-9
) -> tuple[Any, Any, Any]:
    """The clusters' ranges, centroids and total weights. A tensor's weights are floored."""
    counts, is_numpy = _count(lab), isinstance(lab, np.ndarray)
    if weights is None:
        totals = _cast(counts, "float64" if is_numpy else "float32")
    else:
        weights = (weights if is_numpy else weights.clamp(min=min_weight)).reshape(-1, 1)
        _check_rows(weights, lab.reshape(-1), "weights")
        totals = _sum_by(lab.reshape(-1), weights, len(counts))[:, 0]
    centroids = cluster_centroids(x, lab, counts, weights, totals)
    if weights is not None and not is_numpy:
        totals = totals.to(weights.dtype)
    return cluster_ranges(lab, counts), centroids, totals


def from_matrix(ranges_i: Any, ranges_j: Any, keep: Any) -> tuple[Any, ...]:
    """KeOps's six arrays for the pairs of clusters where the boolean matrix `keep` is true."""
    xp = _library(keep, "keep")
    for name, ranges in ("ranges_i", ranges_i), ("ranges_j", ranges_j):
        if _library(ranges, name) is not xp:
            raise TypeError(f"{name} is a {type_name(ranges)}, but keep is a {type_name(keep)}")
        if ranges.ndim != 2 or ranges.shape[1] != 2:
            raise ValueError(f"{name} must have shape (clusters, 2), not {tuple(ranges.shape)}")
    if tuple(keep.shape) != (len(ranges_i), len(ranges_j)):
        raise ValueError(
            f"keep has shape {tuple(keep.shape)}, but there are {len(ranges_i)} ranges_i "
            f"and {len(ranges_j)} ranges_j"
        )
    if xp is np:
        ranges_i, ranges_j = ranges_i.astype(np.int64), ranges_j.astype(np.int64)
    elif keep.device.type == "cpu":
        # NumPy finds the true entries several times faster.
        six = from_matrix(ranges_i.cpu().numpy(), ranges_j.cpu().numpy(), keep.detach().numpy())
        models = ranges_i, None, ranges_j, ranges_j, None, ranges_i
        return tuple(
            xp.from_numpy(array) if model is None else xp.from_numpy(array).to(model)
            for array, model in zip(six, models, strict=True)
        )
    return (*_half(xp, ranges_i, ranges_j, keep), *_half(xp, ranges_j, ranges_i, keep.T))


def swap_axes(ranges: Any) -> Any:
    """The ranges of the transposed matrix."""
    if ranges is None:
        return None
    if len(ranges) != 6:
        raise ValueError(f"ranges must be a tuple of 6 arrays, not of {len(ranges)}")
    return (*ranges[3:], *ranges[:3])


def _half(xp: Any, kept: Any, reduced: Any, keep: Any) -> tuple[Any, Any, Any]:
    if xp is not np:
        return kept, (keep != 0).sum(1).cumsum(0), reduced[keep.nonzero()[:, 1].to(reduced.device)]
    places, width = np.flatnonzero(keep), max(1, keep.shape[1])
    return kept, places.searchsorted(width * np.arange(1, len(kept) + 1)), reduced.take(places % width, 0)


def _library(value: Any, name: str) -> Any:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        return torch
    if isinstance(value, np.ndarray):
        return np
    raise TypeError(f"{name} must be a NumPy array or a torch tensor, not {type_name(value)}")


def _cast(value: Any, dtype: str) -> Any:
    xp = _library(value, "an argument")
    return value.astype(dtype, copy=False) if xp is np else value.to(getattr(xp, dtype))


def _rank(xp: Any, values: Any) -> Any:
    return xp.unique(values, return_inverse=True)[1]


def _count(lab: Any) -> Any:
    xp = _library(lab, "lab")
    if "int" not in str(lab.dtype):
        raise TypeError(f"lab must hold integers, not {lab.dtype}")
    lab = _cast(lab.reshape(-1), "int64")
    if len(lab) and int(lab.min()) < 0:
        raise ValueError(f"lab has the negative label {int(lab.min())}")
    return xp.bincount(lab)


def _sum_by(lab: Any, terms: Any, clusters: int) -> Any:
    """In float64, since each sum runs through its terms in order."""
    lab = _cast(lab, "int64")
    if isinstance(terms, np.ndarray):
        return np.stack([np.bincount(lab, column, clusters) for column in terms.T], 1)
    terms = terms.double()
    return terms.new_zeros(clusters, terms.shape[1]).index_add(0, lab, terms)


def _check_rows(array: Any, lab: Any, name: str) -> None:
    if len(array) != len(lab):
        raise ValueError(f"{name} has {len(array)} rows, but lab has {len(lab)} labels")
