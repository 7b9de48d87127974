"""How the states of a reducer, one for each block of columns, become its results.

A state is a list of arrays, as `Program.split` describes. Totals are merged in float64.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._arrays import FLOAT64, Array

State = list[Array]

_LARGEST = np.finfo(FLOAT64).max
# Past this, a power of two is 0 or infinite in any dtype.
_MOST_EXPONENT = 1 << 12


@dataclass(frozen=True)
class Reducer:
    merge: str
    greatest: bool
    # The positions of its state among the step's results.
    fields: range
    # Pairs of a position in the state and the number of the array that it gives.
    gives: tuple[tuple[int, int], ...]
    # The step's axes that index its results, and the shape after them.
    axes: tuple[int, ...]
    shape: tuple[int, ...]

    @property
    def least_columns(self) -> int:
        return self.shape[0] if self.merge == "ranking" else 1

    def begin(self, fields: State, first_column: int) -> State:
        """The state of a block, from what its kernel gave."""
        if self.merge == "prod":
            return _as_mantissa_and_exponent(*fields)
        if self.merge in ("extremum", "ranking") and len(fields) > 1:
            return [fields[0], np.where(fields[1] < 0, -1, fields[1] + first_column)]
        return fields

    def combine(self, states: Sequence[State]) -> State:
        fields = list(zip(*states, strict=True))
        if self.merge == "sum":
            return [sum(fields[0][1:], fields[0][0].astype(FLOAT64))]
        if self.merge == "ranking":
            axis = -len(self.shape)
            return self._best([np.concatenate(field, axis) for field in fields], axis, self.shape[0])
        stacks = [np.stack(field) for field in fields]
        if self.merge == "extremum":
            return [field[0] for field in self._best(stacks, 0, 1)]
        if self.merge == "prod":
            mantissa, carry = np.frexp(stacks[0].prod(0))
            return [mantissa, stacks[1].sum(0) + carry]
        return self._rescale(*stacks)

    def finish(self, state: State, position: int, dtype: np.dtype[Any]) -> Array:
        result = state[position]
        if self.merge == "prod":
            result = np.ldexp(result, state[1].clip(-_MOST_EXPONENT, _MOST_EXPONENT).astype(np.intc))
        return result.astype(dtype, copy=False)

    def _best(self, candidates: State, axis: int, count: int) -> State:
        values = candidates[0]
        is_nan = np.isnan(values)
        # The last key counts most. NaN wins an extremum, and sorts last in a ranking.
        keys = [-values if self.greatest else values, is_nan if self.merge == "ranking" else ~is_nan]
        if len(candidates) > 1:
            keys = [candidates[1], *keys, candidates[1] < 0]
        order = np.lexsort(keys, axis).take(range(count), axis)
        return [np.take_along_axis(field, order, axis) for field in candidates]

    def _rescale(self, values: Array, shifts: Array, totals: Array) -> State:
        shift = shifts.max(0)
        # An infinite shift would give inf - inf.
        finite = shifts.astype(FLOAT64).clip(-_LARGEST, _LARGEST)
        shares = totals * np.exp(finite - finite.max(0))
        total = shares.sum(0)
        if self.merge == "logsumexp":
            return [shift + np.log(total), shift, total]
        # A block whose terms are all absent has the value NaN. One that dominates keeps its value exactly.
        return [(shares / total * np.where(totals == 0, 0, values)).sum(0), shift, total]


def _as_mantissa_and_exponent(product: Array, logarithm: Array) -> State:
    mantissa, exponent = np.frexp(product.astype(FLOAT64))
    # A product that has left the range of floats still has its sign, and the logarithm has its size.
    size = abs(product)
    is_lost = np.isfinite(logarithm) & ((size < np.finfo(product.dtype).tiny) | (size == np.inf))
    whole, fraction = np.divmod(np.where(is_lost, logarithm, 0).astype(FLOAT64) / np.log(2), 1)
    return [
        np.where(is_lost, np.copysign(np.exp2(fraction), product), mantissa),
        np.where(is_lost, whole, exponent),
    ]
