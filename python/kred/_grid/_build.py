"""The functions that start and join formulas over a grid."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import _checks
from .._lazy import _operands
from . import _evaluate
from ._terms import GridIndex, GridTerm, GridValue, as_index, as_value, is_integer, join

MAX_AXES = 8
MAX_FEATURES = 16

_RULES = {"zero": "", "clamp": "Clamp", "symmetric": "Symmetric", "reflect": "Reflect", "wrap": "Wrap"}


def index(shape: Sequence[Any]) -> tuple[GridIndex, ...]:
    """The coordinates of the points of a grid, one for each length in `shape`."""
    if isinstance(shape, (str, bytes)) or not isinstance(shape, Iterable):
        raise TypeError(f"shape must be a tuple of lengths, not {_checks.type_name(shape)}")
    grid = tuple([_length(length) for length in shape])
    if not 1 <= len(grid) <= MAX_AXES:
        raise ValueError(f"shape must have 1 to {MAX_AXES} lengths, not {len(grid)}")
    return tuple(
        [GridIndex((f"GridIndex({axis} + lead)", (), None), grid, axis) for axis in range(len(grid))]
    )


def gather(
    array: Any, indices: Sequence[Any], boundary: str = "zero", *, features: bool = False
) -> GridValue:
    """`array[..., *indices]` at each point. The axes before those are batch axes.

    `boundary` says what lies outside the array: "zero", "clamp", "symmetric", "reflect" or "wrap". With
    `features`, the array has one more axis at its end, which the term keeps.
    """
    if _checks.text(boundary, "boundary") not in _RULES:
        raise ValueError(f"boundary must be one of {', '.join(map(repr, _RULES))}, not {boundary!r}")
    if not isinstance(indices, (list, tuple)):
        raise TypeError(f"indices must be a tuple of indices, not {_checks.type_name(indices)}")
    coordinates = [as_index(item, f"indices[{axis}]") for axis, item in enumerate(indices)]
    rank = len(coordinates)
    if not 1 <= rank <= MAX_AXES:
        raise ValueError(f"indices must have 1 to {MAX_AXES} entries, not {rank}")
    source, shape = _read(array)
    if len(shape) < rank + features:
        wanted = f"{rank} indices" + " and its features" * bool(features)
        raise ValueError(f"array has shape {shape}, which has too few axes for {wanted}")
    width = _width(shape) if features else 0

    grid = coordinates[0]._grid or ()
    lengths = shape[len(shape) - rank - bool(features) :]
    is_own = len(grid) == rank and all(
        item._axis == axis and type(grid[axis]) is int and lengths[axis] == grid[axis]
        for axis, item in enumerate(coordinates)
    )
    leaf = GridValue(_evaluate.leaf(source, "array", rank, width, is_own))
    if _RULES[boundary] and not is_own:
        coordinates = [
            join(GridIndex, f"Grid{_RULES[boundary]}({{}}, GridSize({{}}, {axis}))", item, leaf)
            for axis, item in enumerate(coordinates)
        ]
    place = coordinates[0]
    for item in coordinates[1:]:
        place = join(GridIndex, "GridJoin({}, {})", place, item)
    return join(GridValue, "GridGather({}, {})", leaf, place, features=width)


def where(condition: Any, then: Any, otherwise: Any) -> Any:
    """`then` at the points where `condition` is not 0, and `otherwise` at the rest.

    The result is an index if one branch is an index and the other an index or an int.
    """
    test = as_value(condition, "condition")
    if (
        is_integer(then)
        and is_integer(otherwise)
        and not test._features
        and (isinstance(then, GridIndex) or isinstance(otherwise, GridIndex))
    ):
        branches = as_index(then, "then"), as_index(otherwise, "otherwise")
        return join(GridIndex, "GridWhere({}, {}, {})", test, *branches)
    return join(
        GridValue, "GridWhere({}, {}, {})", test, as_value(then, "then"), as_value(otherwise, "otherwise")
    )


def stack(terms: Sequence[Any], *, features: bool = False) -> GridValue:
    """The terms along a new axis: before the grid's axes, or with `features` after them."""
    if isinstance(terms, (GridTerm, str, bytes)) or not isinstance(terms, Iterable):
        raise TypeError(f"terms must be a list of terms, not {_checks.type_name(terms)}")
    values = [as_value(term, f"terms[{position}]") for position, term in enumerate(terms)]
    if not values:
        raise ValueError("terms is empty")
    if any(value._features if features else value._planes for value in values):
        raise ValueError("terms already have that axis, and cannot be stacked again")
    result = values[-1]
    if features:
        _width((len(values),))
        for value in values[-2::-1]:
            result = join(GridValue, "Concat({}, {})", value, result, features=0)
        return join(GridValue, "{}", result, features=len(values))
    for plane in reversed(range(len(values) - 1)):
        template = f"GridWhere(GridEqual(GridIndex(0), GridInteger({plane})), {{}}, {{}})"
        result = join(GridValue, template, values[plane], result)
    result = join(GridValue, "{}", result)
    result._planes = len(values)
    return result


def _length(length: Any) -> Any:
    if length is None:
        raise ValueError("shape has a length that the graph does not know; take it from tf.shape")
    if isinstance(length, (bool, int, float, str, np.generic, list, tuple)):
        return _checks.integer(length, "each length in shape", 0, 2**62)
    return length


def _read(array: Any) -> tuple[Any, tuple[Any, ...]]:
    if type(array) is _evaluate.Unknown:
        source = array if array.array is None else array.array
        return source, tuple([length if type(length) is int else None for length in array.shape])
    if isinstance(array, GridTerm):
        raise TypeError("array is a term, which has no values yet; compute() it first")
    converted, is_complex = _operands.array(array, "array")
    if is_complex:
        raise TypeError("array is complex, but a formula over a grid is real; gather its two parts")
    is_list = isinstance(array, (list, tuple))
    return array if is_list else converted, tuple(converted.shape)


def _width(shape: tuple[Any, ...]) -> int:
    if shape[-1] is None or not 1 <= shape[-1] <= MAX_FEATURES:
        raise ValueError(
            f"a term has 1 to {MAX_FEATURES} features, not {shape[-1]}; make more an axis of the grid"
        )
    return operator.index(shape[-1])
