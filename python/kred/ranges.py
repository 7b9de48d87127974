"""Ways to make the `ranges=` of a call, which then takes only some blocks of the pairs.

*Blocks* are an integer array of shape (batch..., B, 4). Each row is the first i of a block, the end of its
i, its first j and the end of its j. These functions take arrays of any framework, and give NumPy's.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _arrays, _checks, _frameworks
from ._arrays import Array

__all__ = ["from_batch", "from_keops", "from_mask", "from_offsets", "transpose"]

_KEOPS_NAMES = [("ranges_j", "slices_j", "redranges_i"), ("ranges_i", "slices_i", "redranges_j")]


def from_offsets(offsets_i: Any, offsets_j: Any = None) -> Array:
    """The blocks of a ragged batch, whose cloud k has the points from `offsets[k]` to `offsets[k + 1]`.

    Cloud k on the i side meets only cloud k on the j side, whose offsets are by default the same.
    """
    rows = _between(offsets_i, "offsets_i")
    columns = rows if offsets_j is None else _between(offsets_j, "offsets_j")
    if rows.shape != columns.shape:
        raise ValueError(
            "offsets_i and offsets_j must list as many clouds, "
            f"not {rows.shape[:-1]} and {columns.shape[:-1]}"
        )
    return np.concatenate([rows, columns], axis=-1)


def from_batch(batch_i: Any, batch_j: Any = None) -> Array:
    """The blocks of a ragged batch, given the number of each point's cloud, in rising order."""
    rows = _rising(batch_i, "batch_i", "sort the points by cloud")
    columns = rows if batch_j is None else _rising(batch_j, "batch_j", "sort the points by cloud")
    for name, labels in ("batch_i", rows), ("batch_j", columns):
        if labels.ndim != 1:
            raise ValueError(f"{name} has shape {labels.shape}, but must have one number for each point")
    clouds = rows[np.flatnonzero(np.diff(rows, prepend=rows[:1] - 1))]
    sides: Any = ("left", "right")
    return np.stack([labels.searchsorted(clouds, side) for labels in (rows, columns) for side in sides], -1)


def from_mask(ranges_i: Any, ranges_j: Any, keep: Any) -> Array:
    """The blocks in which cluster a meets cluster b wherever `keep[..., a, b]` is true.

    `ranges_i`, of shape (A, 2), has the first point of each cluster and its end; so has `ranges_j`.
    """
    rows, columns = _intervals(ranges_i, "ranges_i"), _intervals(ranges_j, "ranges_j")
    mask = _on_host(keep, "keep")
    if mask.dtype != bool:
        raise TypeError(f"keep must hold booleans, not {mask.dtype}")
    if mask.shape[-2:] != (len(rows), len(columns)):
        raise ValueError(f"keep has shape {mask.shape}, but must be (..., {len(rows)}, {len(columns)})")

    def of_item(kept: Array) -> Array:
        cluster, other = np.divmod(np.flatnonzero(kept), max(len(columns), 1))
        return _join(rows, cluster, columns[other])

    if mask.ndim == 2:
        return of_item(mask)
    items = {item: of_item(mask[item]) for item in np.ndindex(mask.shape[:-2])}
    # Empty blocks pad the shorter lists.
    blocks = np.zeros((*mask.shape[:-2], max(map(len, items.values()), default=0), 4), np.int64)
    for item, own in items.items():
        blocks[item][: len(own)] = own
    return blocks


def from_keops(ranges: Sequence[Any], axis: int = 1) -> Array:
    """The blocks of KeOps's six arrays: of the first three for `axis=1`, and of the last three for 0."""
    axis = _checks.integer(axis, "axis", 0, 1)
    if not isinstance(ranges, (tuple, list)) or len(ranges) != 6:
        given = f"{len(ranges)} items" if isinstance(ranges, (tuple, list)) else _checks.type_name(ranges)
        names = ", ".join(_KEOPS_NAMES[1] + _KEOPS_NAMES[0])
        raise ValueError(f"ranges must be KeOps's six arrays ({names}), not {given}")
    names_of = [f"{name} in ranges" for name in _KEOPS_NAMES[axis]]
    given_kept, given_ends, given_reduced = ranges[:3] if axis else ranges[3:]
    kept, reduced = _intervals(given_kept, names_of[0]), _intervals(given_reduced, names_of[2])
    ends = _rising(given_ends, names_of[1], "it holds cumulative counts")
    if ends.shape != (len(kept),):
        raise ValueError(f"{names_of[1]} has shape {ends.shape}, but {names_of[0]} has {len(kept)} rows")
    used = ends[-1] if len(ends) else 0
    if used > len(reduced) or (ends[:1] < 0).any():
        raise ValueError(f"{names_of[1]} must count from 0 to the {len(reduced)} rows of {names_of[2]}")
    blocks = _join(kept, np.repeat(np.arange(len(kept)), np.diff(ends, prepend=0)), reduced[:used])
    return blocks if axis else transpose(blocks)


def transpose(blocks: Any) -> Array:
    """The blocks of the transposed matrix."""
    return _blocks(blocks).take([2, 3, 0, 1], axis=-1)


def _is_keops(ranges: Any) -> bool:
    """Blocks may be nested lists, or lists of arrays, and then the last axis of each item has length 4."""
    if not isinstance(ranges, (tuple, list)):
        return False
    if all(isinstance(item, (tuple, list)) for item in ranges):
        return len(ranges) == 6 and len({len(_leading_shape(item)) for item in ranges}) > 1
    shapes = {_leading_shape(item)[-1:] for item in ranges}
    return shapes != {(4,)} and (len(ranges) == 6 or shapes != {()})


def _leading_shape(value: Any) -> tuple[int, ...]:
    """The shape, going by the first item of a list, which may be ragged. Ranges have few axes."""
    shape: tuple[int, ...] = ()
    while isinstance(value, (tuple, list)) and len(shape) < 64:
        shape, value = (*shape, len(value)), value[0] if value else None
    return (*shape, *getattr(value, "shape", ()))


def _for_call(ranges: Any, axis: int) -> Array:
    return from_keops(ranges, axis) if _is_keops(ranges) else _blocks(ranges)


def _blocks(value: Any) -> Array:
    return _table(value, "ranges", 4, "(..., blocks, 4), or KeOps's six arrays", has_batch=True)


def _intervals(value: Any, name: str) -> Array:
    intervals = _table(value, name, 2, "(intervals, 2)", has_batch=False)
    backwards = intervals[:, 0] > intervals[:, 1]
    if backwards.any():
        raise ValueError(
            f"{name} holds {intervals[backwards.argmax()].tolist()}, which ends before it starts"
        )
    return intervals


def _table(value: Any, name: str, width: int, wanted: str, *, has_batch: bool) -> Array:
    table = _integers(value, name)
    if table.shape == (0,):
        return table.reshape(0, width)
    if table.ndim < 2 or table.shape[-1] != width or (table.ndim > 2 and not has_batch):
        raise ValueError(f"{name} has shape {table.shape}, but must be {wanted}")
    return table


def _between(value: Any, name: str) -> Array:
    offsets = _rising(value, name, "it holds cumulative sizes")
    if not offsets.shape[-1]:
        raise ValueError(f"{name} is empty, but must start with the first cloud's offset")
    return np.stack([offsets[..., :-1], offsets[..., 1:]], axis=-1)


def _rising(value: Any, name: str, reason: str) -> Array:
    numbers = _integers(value, name)
    if not numbers.ndim:
        raise ValueError(f"{name} must be an array, not one number")
    if (numbers[..., 1:] < numbers[..., :-1]).any():
        raise ValueError(f"{name} must never fall: {reason}")
    return numbers


def _integers(value: Any, name: str) -> Array:
    numbers = _on_host(value, name)
    # An empty list has no dtype to go by.
    if numbers.size and numbers.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {numbers.dtype}")
    if numbers.dtype == np.uint64 and (numbers >> np.uint64(63)).any():
        raise ValueError(f"{name} holds {numbers.max()}, which is out of bounds")
    return numbers.astype(np.int64, copy=False)


def _on_host(value: Any, name: str) -> Array:
    adapter = _frameworks.adapter_of((value,))
    return _arrays.array(value if adapter is None else adapter.to_numpy(value, name), name)


def _join(rows: Array, owners: Array, columns: Array) -> Array:
    """The blocks of `rows[owners]` and `columns`. Neighbours that touch become one, which is cheaper."""
    is_first = np.ones(len(owners) + 1, bool)
    is_first[1:-1] = (owners[1:] != owners[:-1]) | (columns[1:, 0] != columns[:-1, 1])
    bounds = np.flatnonzero(is_first)
    blocks = np.empty((len(bounds) - 1, 4), np.int64)
    blocks[:, :2] = rows.take(owners[bounds[:-1]], axis=0)
    blocks[:, 2], blocks[:, 3] = columns[:, 0][bounds[:-1]], columns[:, 1][bounds[1:] - 1]
    return blocks
