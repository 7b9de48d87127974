"""The shape rules of lazy tensors. An extent is a shape without its feature axis: (batch..., M, N).

A length is None where a graph does not know it yet. The run checks those.
"""

from collections.abc import Sequence
from typing import Any

from . import _checks

Extent = tuple[int, ...]

POINT: Extent = (1, 1)

I_AXIS, J_AXIS, FEATURE_AXIS = 0, 1, 2


def broadcast(left: Extent, right: Extent) -> Extent:
    if right in (left, POINT):
        return left
    if left == POINT:
        return right
    if len(left) == 2 == len(right):
        (m, n), (other_m, other_n) = left, right
        if (m == 1 or other_m == 1 or m == other_m) and (n == 1 or other_n == 1 or n == other_n):
            return other_m if m == 1 else m, other_n if n == 1 else n

    rank = max(len(left), len(right))
    pairs = list(zip((1,) * (rank - len(left)) + left, (1,) * (rank - len(right)) + right, strict=True))
    for axis, (a, b) in enumerate(pairs, -rank):
        if differ(a, b) and a != 1 and b != 1:
            if axis < -2:
                raise ValueError(f"batch shapes {left[:-2]} and {right[:-2]} do not broadcast")
            raise ValueError(f"one operand has {a} points indexed by {'ij'[axis]}, and another has {b}")
    return tuple([b if a == 1 or (a is None and b != 1) else a for a, b in pairs])


def differ(left: Any, right: Any) -> bool:
    """Whether two lengths are known to differ."""
    return left is not None and right is not None and left != right


def require_known(lengths: Sequence[Any], operation: str) -> None:
    if any(length is None for length in lengths):
        raise ValueError(f"{operation} needs lengths that the graph knows, not {tuple(lengths)}")


def broadcast_widths(left: int, right: int, operation: str) -> int:
    if left == right or right == 1:
        return left
    if left == 1:
        return right
    raise ValueError(f"'{operation}' got widths {left} and {right}; they must be equal, or one must be 1")


def axis_of(extent: Extent, axis: Any, dim: Any) -> int:
    """Which of I_AXIS, J_AXIS and FEATURE_AXIS is meant by `axis`, or by its synonym `dim`."""
    rank = len(extent) + 1
    if dim is not None:
        if axis is not None:
            raise TypeError("give axis or dim, not both; any argument after the axis goes by name")
        axis = dim
    elif axis is None:
        raise TypeError(f"axis is missing: {_point_axes(rank)}")
    chosen = _checks.integer(axis, "axis", -rank, rank - 1) % rank - (rank - 3)
    if chosen < 0:
        raise ValueError(f"axis {axis} is a batch axis, which cannot be reduced; {_point_axes(rank)}")
    return chosen


def _point_axes(rank: int) -> str:
    return f"i is axis {rank - 3} or -3, and j is axis {rank - 2} or -2"


def taken_by(key: slice, length: int) -> range | None:
    """The positions that `key` takes, or None for all of them. `:` leaves a traced length symbolic."""
    if key.start is None and key.stop is None and key.step is None:
        return None
    require_known((length,), "a slice of rows or columns")
    taken = range(length)[key]
    return None if taken == range(length) else taken


def split_index(key: Any, rank: int) -> tuple[slice, slice, Any]:
    """What `tensor[key]` takes from the rows, the columns and the features of a tensor of `rank` axes."""
    whole = slice(None)
    if key is Ellipsis:
        return whole, whole, whole
    if not isinstance(key, tuple):
        return whole, whole, key
    if key and key[0] is Ellipsis:
        key = (whole,) * (rank + 1 - len(key)) + key[1:]
    if len(key) == 2:
        key = (*key, whole)
    elif len(key) != rank or not all(isinstance(part, slice) and part == whole for part in key[:-3]):
        raise ValueError(
            "index a lazy tensor with [features], [..., features], [rows, columns] "
            "or [rows, columns, features], the last after '...' or one ':' for each batch axis"
        )
    rows, columns, features = key[-3:]
    for part in rows, columns:
        if not isinstance(part, slice):
            raise TypeError(f"rows and columns are taken by slices, not by {_checks.type_name(part)}")
    return rows, columns, features
