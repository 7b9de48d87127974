"""Binds kred to an array framework that it does not know. An adapter needs no calculus."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from . import _checks, _frameworks
from ._bridge import Bridge
from ._operation import Operation

__all__ = ["Adapter", "Operation", "register"]

Operation.__module__ = __name__


class Adapter(ABC):
    """Connects a framework whose arrays have `shape`, a NumPy `dtype`, slices and arithmetic."""

    #: A module with the framework's `imag`, `real`, `reshape`, `squeeze`, `stack`, `sum`, `swapaxes` and
    #: `zeros`, which take the arguments of NumPy's.
    namespace: Any

    @abstractmethod
    def owns(self, value: Any) -> bool:
        """Whether `value` is one of the framework's arrays."""

    @abstractmethod
    def to_numpy(self, value: Any) -> Any:
        """The values of one of those arrays. kred asks this only of ranges, which have no derivative."""

    @abstractmethod
    def apply(self, operation: Operation, arguments: Sequence[Any]) -> Sequence[Any]:
        """All the results of `operation.run`, as the framework's arrays, recorded for its derivatives.

        Some of `arguments` may be numbers, tuples of numbers or NumPy arrays.
        """


def register(adapter: Adapter) -> None:
    """Send each later call that has one of the framework's arrays to `adapter`."""
    if not isinstance(adapter, Adapter):
        raise TypeError(f"adapter must be a kred.adapters.Adapter, not {_checks.type_name(adapter)}")
    if not hasattr(adapter, "namespace"):
        raise TypeError(f"{_checks.type_name(adapter)} must have the attribute 'namespace'")
    _frameworks.registered.insert(0, (adapter.owns, Bridge(adapter)))
