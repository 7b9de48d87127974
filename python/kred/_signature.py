"""What a program takes and gives, and the shapes that follow from it.

Lengths may be a tracer's symbols, so they are only compared and passed on. None is a length that a graph
does not know yet.
"""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _shapes

Shape = tuple[Any, ...]


class Slot(NamedTuple):
    """An argument or a result. `Program.signature` defines the fields."""

    name: str
    is_index: bool
    axes: tuple[int, ...]
    shape: tuple[int, ...]
    role: str = ""
    like: int = -1
    saved: bool = False

    @property
    def rank(self) -> int:
        """The number of axes after the batch axes."""
        return len(self.shape) + len(self.axes)


class Signature:
    def __init__(self, text: str) -> None:
        fields = json.loads(text)
        self.axes: list[int] = fields["axes"]
        self.arguments = [_slot(item) for item in fields["arguments"]]
        self.results = [_slot(item) for item in fields["results"]]
        self.names = [slot.name for slot in self.arguments]
        # An argument declared by Var(...) alone has no name, and goes by its position in messages.
        self.labels = [
            f"argument '{name}'" if name else f"argument {position}"
            for position, name in enumerate(self.names)
        ]
        self.is_index = [slot.is_index for slot in self.arguments]
        # The positions of arguments that stay in host memory, wherever the others are.
        self.ranges = tuple([place for place, slot in enumerate(self.arguments) if slot.role == "ranges"])
        first = self.results[0]
        keeps_j = first.like < 0 and any(s.role == "j" and s.axes == first.axes for s in self.arguments)
        self.reduced_axis = 0 if keeps_j else 1
        self.float_results = tuple([place for place, slot in enumerate(self.results) if not slot.is_index])
        self.saved_results = tuple([place for place, slot in enumerate(self.results) if slot.saved])

    def result_shapes(self, shapes: Sequence[Shape]) -> list[Shape]:
        """The results' shapes for arguments of these shapes, which are checked as a run would."""
        rows: dict[int, Any] = {axis: size for axis, size in enumerate(self.axes) if size >= 0}
        extent = _shapes.POINT
        for slot, label, given in zip(self.arguments, self.labels, shapes, strict=True):
            shape = given or (1,)
            start = len(shape) - slot.rank
            for axis, length in zip(slot.axes, shape[start:] if start >= 0 else (), strict=False):
                if rows.get(axis) is None:
                    rows[axis] = length
            wanted = (*[rows[axis] if start >= 0 else "rows" for axis in slot.axes], *slot.shape)
            if start < 0 or any(map(_shapes.differ, shape[start:], wanted)):
                raise ValueError(
                    f"{label} has shape {given}, but must be (..., {', '.join(map(str, wanted))})"
                )
            try:
                extent = _shapes.broadcast(extent, shape[:start] + _shapes.POINT)
            except ValueError as error:
                raise ValueError(f"{label} has shape {given}: {error}") from None
        return [
            shapes[slot.like]
            if slot.like >= 0
            else (*extent[:-2], *[rows[axis] for axis in slot.axes], *slot.shape)
            for slot in self.results
        ]

    def map_over(
        self, size: Any, shapes: Sequence[Shape], mapped: Sequence[bool]
    ) -> tuple[list[Shape | None], list[Shape | None]]:
        """Plans one call for `size` samples of these `shapes`, by way of a new first batch axis.

        Returns two lists. Each argument's samples must be reshaped to its entry in the first, and
        stacked, or repeated if it is not `mapped`. Each result must be reshaped to its entry in the
        second. None means that there is nothing to do.
        """
        self.result_shapes(shapes)
        batch_rank = max(len(shape) - slot.rank for slot, shape in zip(self.arguments, shapes, strict=True))
        # A gradient is summed over the axes that its argument lacks, but must stay apart by sample.
        apart = {slot.like for slot in self.results}
        arguments = [
            (1,) * (max(batch_rank, 0) + slot.rank - len(shape)) + shape
            if mapped[position] or position in apart
            else None
            for position, (slot, shape) in enumerate(zip(self.arguments, shapes, strict=True))
        ]
        return arguments, [(size, *shapes[slot.like]) if slot.like >= 0 else None for slot in self.results]


def _slot(fields: dict[str, Any]) -> Slot:
    known = {name: fields[name] for name in Slot._fields if name in fields}
    return Slot(**{**known, "axes": tuple(fields["axes"]), "shape": tuple(fields["shape"])})
