"""Slices and the transpose."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from .. import _shapes
from ._calculus import Calculus
from ._term import make


class Views(Calculus):
    __slots__ = ()

    def __getitem__(self, key: Any) -> Self:
        """`K[k]` and `K[a:b]` take features; `K[a:b, c:d]` takes rows and columns."""
        rows, columns, features = _shapes.split_index(key, self.dim())
        return self._take_points(rows, columns)._take_features(features)

    def t(self) -> Self:
        """The transpose, which swaps i and j."""
        *batch, m, n = self._extent
        return self._view((True, None, None), (*batch, n, m))

    @property
    def T(self) -> Self:
        """The transpose, which swaps i and j."""
        return self.t()

    def _view(self, view: Any, extent: _shapes.Extent) -> Self:
        return make(type(self), (None, (self._node,), view), extent, self._width, self._is_complex)

    def _take_features(self, key: Any) -> Self:
        if not isinstance(key, slice):
            return self.elem(key)
        taken = range(self._width)[key]
        if not taken:
            raise ValueError(f"the slice takes none of the tensor's {self._width} features")
        if taken == range(self._width):
            return self
        if taken.step == 1:
            return self.extract(taken.start, len(taken))
        if self._is_complex:
            return self.concatenate([self.elem(position) for position in taken])
        return make(type(self), (None, (self._node,), taken), self._extent, len(taken))

    def _take_points(self, row_slice: slice, column_slice: slice) -> Self:
        *batch, m, n = self._extent
        rows, columns = _shapes.taken_by(row_slice, m), _shapes.taken_by(column_slice, n)
        view = False, None if m == 1 else rows, None if n == 1 else columns
        taken = self
        if view[1] is not None or view[2] is not None:
            extent = (*batch, m if view[1] is None else len(view[1]), n if view[2] is None else len(view[2]))
            taken = self._view(view, extent)
        # No operand spans an axis of length 1, so emptying it takes a new one. bool changes no dtype.
        if m == 1 and rows is not None:
            taken = taken + np.zeros((0, 1, 1), bool)
        if n == 1 and columns is not None:
            taken = taken + np.zeros((1, 0, 1), bool)
        return taken
