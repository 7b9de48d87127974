"""Forward differences."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _checks
from .._grid import gather, index, stack, where
from .._grid._evaluate import Shape
from ._linear import describe, differs, lengths, mismatches, pure


def _dimension(shape: Shape, name: str, dim: Any, leading: int) -> int:
    """The number of axes of the grid, before which the array has at least `leading` more."""
    if dim is None:
        if not 2 <= len(shape) - leading <= 4:
            raise ValueError(
                f"{name} has shape {describe(shape)}, but must have {2 + leading} to {4 + leading} axes; "
                "give dim if some are batch axes"
            )
        return len(shape) - leading
    own = _checks.integer(dim, "dim", 2, 4)
    if len(shape) < own + leading:
        raise ValueError(f"{name} has shape {describe(shape)}, but dim={own} needs {own + leading} axes")
    return own


def _components(shape: Shape, name: str, dim: Any, power: int) -> int:
    """The same, for an array with dim ** power components."""
    own = _dimension(shape, name, dim, 1)
    if mismatches(shape[-own - 1], own**power, f"{name} must have {own**power} components"):
        raise ValueError(
            f"{name} has shape {describe(shape)}, but must have {own**power} components before its {own} axes"
        )
    return own


def _inverses(spacing: Any, dim: int) -> list[Any]:
    if spacing is None:
        return [1] * dim
    is_single = isinstance(spacing, (int, float)) or not (
        isinstance(spacing, (list, tuple)) or len(getattr(spacing, "shape", ()))
    )
    if is_single:
        return [_inverse(spacing)] * dim
    count = len(spacing) if isinstance(spacing, (list, tuple)) else spacing.shape[0]
    if differs(count, dim):
        raise ValueError(f"spacing has {count} entries, but the grid has {dim} axes")
    return [_inverse(spacing[axis]) for axis in range(dim)]


def _inverse(step: Any) -> Any:
    if isinstance(step, (int, float, np.integer, np.floating)) or (
        type(step) is np.ndarray and not step.ndim
    ):
        if not 0 < step < math.inf:
            raise ValueError(f"spacing must be positive and finite, not {step}")
        return 1 / float(step)
    if not hasattr(step, "shape") or len(step.shape):
        raise TypeError(f"spacing must hold numbers, not {_checks.type_name(step)}")
    return 1 / step


def _differences(x: Any, dim: int, spacing: Any, components: Sequence[tuple[int, ...]]) -> Any:
    point = index(lengths(x)[-dim:])
    terms = []
    for axis, inverse in zip(reversed(range(dim)), _inverses(spacing, dim), strict=True):
        ahead = [i + 1 if own == axis else i for own, i in enumerate(point)]
        for component in components:
            step = gather(x, (*component, *ahead)) - gather(x, (*component, *point))
            terms.append(where(ahead[axis] < point[axis].size, step * inverse, 0))
    return stack(terms)


def _scalar_shape(shape: Shape, dim: Any = None, spacing: Any = None) -> Shape:
    own = _components(shape, "y", dim, 1)
    return (*shape[: -own - 1], *shape[-own:])


def _vector_shape(shape: Shape, dim: Any = None, spacing: Any = None) -> Shape:
    own = _components(shape, "y", dim, 2)
    return (*shape[: -own - 1], own, *shape[-own:])


@pure(_scalar_shape)
def nabla(x: Any, dim: int | None = None, spacing: Any = None) -> Any:
    """The forward differences along the last `dim` axes: (batch..., grid) to (batch..., dim, grid).

    Component 0 is along the last axis, and `spacing` is in that order. Each is 0 on its far face. The
    adjoint is minus the divergence.
    """
    return _differences(x, _dimension(lengths(x), "x", dim, 0), spacing, [()])


@pure(_vector_shape)
def nabla2(x: Any, dim: int | None = None, spacing: Any = None) -> Any:
    """The Jacobian of a vector field: (batch..., dim, grid) to (batch..., dim * dim, grid).

    Component k * dim + c is component k of `nabla` of x[c].
    """
    own = _components(lengths(x), "x", dim, 1)
    return _differences(x, own, spacing, [(c,) for c in range(own)])
