"""Chooses where a step's pairs and batch are cut into blocks."""

import math
from collections.abc import Sequence
from typing import Any

from .. import _protocols
from .._signature import Shape, Slot
from ._steps import Step

# An array that has no chunks of its own is cut into tiles of about this many entries.
TILE_ENTRIES = 1 << 21

# For each axis of an array: its axis in the step's signature, a negative number for a batch axis, or None
# if it stays whole.
Labels = tuple[int | None, ...]
# The lengths of the pieces, by label.
Cuts = dict[int, tuple[int, ...]]


def axes_to_cut(step: Step) -> set[int]:
    """A gather may read any row, so its operand stays whole."""
    signature = step.signature
    swept = {axis for slot in signature.arguments if slot.role != "whole" for axis in slot.axes}
    return {axis for axis in swept if signature.axes[axis] < 0}


def label(slot: Slot, shape: Shape, axes: set[int]) -> Labels:
    batch = shape[: len(shape) - slot.rank]
    return (
        *[None if length == 1 else axis for axis, length in enumerate(batch, -len(batch))],
        *[axis if axis in axes else None for axis in slot.axes],
        *[None] * len(slot.shape),
    )


def choose(step: Step, operands: Sequence[Any], labels: Sequence[Labels]) -> Cuts:
    """Where operands disagree, the one with the shortest chunks decides, so no block outgrows any's."""
    chunked: Cuts = {}
    tiled: Cuts = {}
    for operand, own in zip(operands, labels, strict=True):
        is_chunked = _protocols.is_dask(operand)
        cuts = chunked if is_chunked else tiled
        for axis, lengths in zip(own, operand.chunks if is_chunked else _tiles(operand, own), strict=True):
            if axis is not None and (axis not in cuts or max(lengths) < max(cuts[axis])):
                cuts[axis] = lengths
    return {
        axis: _at_least(lengths, _least_length(step, axis))
        for axis, lengths in sorted((tiled | chunked).items())
    }


def _tiles(operand: Any, labels: Labels) -> list[tuple[int, ...]]:
    shape = tuple(operand.shape)
    entries = math.prod(length for length, axis in zip(shape, labels, strict=True) if axis is None)
    tiles: list[tuple[int, ...]] = []
    for length, axis in zip(shape[::-1], labels[::-1], strict=True):
        if axis is None or length == 0:
            tiles.append((length,))
            continue
        count = -(-length // max(TILE_ENTRIES // max(entries, 1), 1))
        tiles.append(tuple([(length + piece) // count for piece in range(count)]))
        entries *= tiles[-1][-1]
    return tiles[::-1]


def _least_length(step: Step, axis: int) -> int:
    """A k-min needs k columns."""
    return max([r.least_columns for r in step.reducers if axis >= 0 and axis not in r.axes], default=1)


def _at_least(lengths: tuple[int, ...], least: int) -> tuple[int, ...]:
    """Joins each piece that is too short to a neighbour."""
    joined = [0]
    for length in lengths:
        if joined[-1] >= least:
            joined.append(0)
        joined[-1] += length
    if len(joined) > 1 and joined[-1] < least:
        joined[-2:] = [sum(joined[-2:])]
    return tuple(joined)
