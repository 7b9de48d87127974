"""Makes kred's inner kind of adapter from a user's, which is smaller."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from . import _arrays
from ._operation import Reduction, Solve
from ._routine import Routine
from ._system import System

if TYPE_CHECKING:
    from .adapters import Adapter


class Bridge:
    def __init__(self, adapter: "Adapter") -> None:
        self._adapter = adapter
        self.namespace = adapter.namespace

    def call(self, routine: Routine, arguments: Sequence[Any], device: str | None = None) -> Sequence[Any]:
        # A framework that traces may not run the operation until much later.
        routine.result_shapes(
            [_shape(value) for value in self._operands(arguments, routine.signature.labels)]
        )
        results = self._adapter.apply(Reduction(routine.with_residuals(), device), arguments)
        return [results[position] for position in range(len(routine.signature.results))]

    def solve(self, system: System, alpha: Any, arguments: Sequence[Any]) -> Any:
        signature = system.kernel._signature
        alpha, *operands = self._operands([alpha, *arguments], ["alpha", *signature.labels])
        floats = [value for value, index in zip(operands, signature.is_index, strict=True) if not index]
        # The framework's own derivative of a sum undoes the broadcast.
        zeros = self.namespace.zeros(system.solution_shape(alpha, operands), dtype=self.common_dtype(floats))
        operands = system.with_unknown(operands, operands[system.unknown] + zeros)
        return self._adapter.apply(
            Solve(system), [alpha if type(alpha) is float else alpha + zeros, *operands]
        )[0]

    def operand(self, value: Any, name: str) -> Any:
        _arrays.array(self._model(value), name)
        return value

    def to_numpy(self, value: Any, name: str) -> Any:
        return self._adapter.to_numpy(value)

    def read_ranges(self, ranges: Any, convert: Callable[[Any], Any]) -> Any:
        # The backward pass must not see later changes to the caller's array.
        return convert(ranges).copy()

    def common_dtype(self, values: Iterable[Any]) -> Any:
        return _arrays.common_dtype([self._model(value) for value in values])

    def check_target(self, target: Any, result: Any, name: str) -> NoReturn:
        _arrays.refuse_target(name, "this framework")

    def fill(self, target: Any, result: Any) -> NoReturn:
        _arrays.refuse_target("out", "this framework")

    def _model(self, value: Any) -> Any:
        return np.empty(0, value.dtype) if self._adapter.owns(value) else value

    def _operands(self, values: Sequence[Any], labels: Sequence[str]) -> list[Any]:
        return [
            self.operand(value, label) if self._adapter.owns(value) else _arrays.operand(value, label)
            for value, label in zip(values, labels, strict=True)
        ]


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(getattr(value, "shape", ()))
