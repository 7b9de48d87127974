"""The shape rules of a pair of point clouds. None is a length that is not known yet."""

from typing import Any

from .. import _shapes
from .._signature import Shape


def match(first: Shape, second: Shape, names: tuple[str, str]) -> tuple[Shape, Any]:
    """The batch shape and the number of features that the two share."""
    for shape, name in zip((first, second), names, strict=True):
        if len(shape) < 2 or shape[-1] == 0:
            raise ValueError(f"{name} has shape {shape}, but must be (..., points, D) with D at least 1")
    both = f"{names[0]} has shape {first} and {names[1]} has shape {second}"
    if _shapes.differ(first[-1], second[-1]):
        raise ValueError(f"{both}, but their points must have the same number of features")
    width = second[-1] if first[-1] is None else first[-1]
    if width is None:
        raise ValueError(f"{both}, but the number of features must be known")
    try:
        extent = _shapes.broadcast(first[:-2] + _shapes.POINT, second[:-2] + _shapes.POINT)
    except ValueError as error:
        raise ValueError(f"{both}: {error}") from None
    return extent[:-2], width
