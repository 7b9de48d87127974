"""A kernel or a solve with its derivative rules, in a form that suits any framework with a tape."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ._kernel import Kernel
from ._routine import Routine
from ._solve import solve_system
from ._system import System


class Operation(ABC):
    """A reduction or a solve. kred makes these, and gives them to an adapter.

    The two rules take and give the framework's arrays, and compute by way of its adapter. So they can be
    differentiated in turn. `wrt` lists positions of arguments, and `results` is all that `run` gave.
    """

    @abstractmethod
    def run(self, *arguments: Any) -> tuple[Any, ...]:
        """The results for NumPy arrays and numbers. Some may serve only the derivatives."""

    @abstractmethod
    def pull_back(
        self, wrt: Sequence[int], arguments: Sequence[Any], results: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        """A gradient for each of `wrt`, given a cotangent or None for each result. None is a zero."""

    @abstractmethod
    def push_forward(
        self, wrt: Sequence[int], arguments: Sequence[Any], results: Sequence[Any], tangents: Sequence[Any]
    ) -> list[Any]:
        """A tangent for each result, or None for indices, given a tangent for each of `wrt`."""


class Reduction(Operation):
    def __init__(self, forward: Routine, device: str | None) -> None:
        self._forward = forward
        self._device = device

    def run(self, *arguments: Any) -> tuple[Any, ...]:
        return tuple(self._call(self._forward, arguments))

    def pull_back(
        self, wrt: Sequence[int], arguments: Sequence[Any], results: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        outputs = tuple([k for k in self._forward.signature.float_results if cotangents[k] is not None])
        floats = self._floats(wrt)
        if not outputs or not floats:
            return [None] * len(wrt)
        backward = self._forward.derive("backward", floats, outputs)
        found = self._call(backward, [*arguments, *self._saved(results), *[cotangents[k] for k in outputs]])
        return [found[floats.index(position)] if position in floats else None for position in wrt]

    def push_forward(
        self, wrt: Sequence[int], arguments: Sequence[Any], results: Sequence[Any], tangents: Sequence[Any]
    ) -> list[Any]:
        signature, floats = self._forward.signature, self._floats(wrt)
        if not signature.float_results or not floats:
            return [None] * len(signature.results)
        given = [tangent for position, tangent in zip(wrt, tangents, strict=True) if position in floats]
        tangent = self._forward.derive("tangent", floats)
        found = iter(self._call(tangent, [*arguments, *self._saved(results), *given]))
        return [None if slot.is_index else next(found) for slot in signature.results]

    def _floats(self, wrt: Sequence[int]) -> tuple[int, ...]:
        """A framework may follow indices too, if they came from an operation that it differentiates."""
        return tuple([position for position in wrt if not self._forward.signature.is_index[position]])

    def _saved(self, results: Sequence[Any]) -> list[Any]:
        return [results[position] for position in self._forward.signature.saved_results]

    def _call(self, routine: Routine, arguments: Sequence[Any]) -> list[Any]:
        return list(Kernel(routine)._results(tuple(arguments), self._device))


class Solve(Operation):
    """Its arguments are alpha, then the kernel's. Both b and an array alpha have the solution's shape."""

    def __init__(self, system: System) -> None:
        self._system = system

    def run(self, *arguments: Any) -> tuple[Any, ...]:
        return (solve_system(self._system, arguments[0], arguments[1:]),)

    def pull_back(
        self, wrt: Sequence[int], arguments: Sequence[Any], results: Sequence[Any], cotangents: Sequence[Any]
    ) -> list[Any]:
        if cotangents[0] is None:
            return [None] * len(wrt)
        system = self._system
        # The matrix is its own transpose.
        adjoint = self._solve_for(cotangents[0], arguments)
        gradients = {0: -adjoint * results[0], 1 + system.unknown: adjoint}
        if others := [position for position in wrt if position not in gradients]:
            vjp = system.kernel.vjp([position - 1 for position in others])
            found = vjp(*system.with_unknown(arguments[1:], results[0]), -adjoint, **system.options)
            gradients.update(zip(others, found, strict=True))
        return [gradients[position] for position in wrt]

    def push_forward(
        self, wrt: Sequence[int], arguments: Sequence[Any], results: Sequence[Any], tangents: Sequence[Any]
    ) -> list[Any]:
        system, given = self._system, dict(zip(wrt, tangents, strict=True))
        change = given.pop(1 + system.unknown, 0.0) - given.pop(0, 0.0) * results[0]
        if given:
            jvp = system.kernel.jvp([position - 1 for position in given])
            operands = system.with_unknown(arguments[1:], results[0])
            change = change - jvp(*operands, *given.values(), **system.options)
        return [self._solve_for(change, arguments)]

    def _solve_for(self, b: Any, arguments: Sequence[Any]) -> Any:
        system = self._system.for_derivatives()
        return solve_system(system, arguments[0], system.with_unknown(arguments[1:], b))
