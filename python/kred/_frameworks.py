"""Finds the adapter for a framework's arrays. A framework that nobody has imported has no arrays."""

import functools
import sys
import types
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar

if TYPE_CHECKING:
    from ._routine import Routine

CACHED_KERNELS = 256

_P = ParamSpec("_P")
_R = TypeVar("_R")

# torch.compile can use an object only if its guards can find it again, by a path from a global.
_pinned = types.ModuleType("pinned")


class Adapter(Protocol):
    """A module that connects one framework."""

    def call(self, routine: "Routine", arguments: Sequence[Any], device: str | None = None) -> Sequence[Any]:
        """The routine's results, as the framework's arrays. `device` is from `_devices.parse`."""

    def operand(self, value: Any, name: str) -> Any:
        """One of the framework's values as an array that kred can read, or an error that names it."""

    def to_numpy(self, value: Any, name: str) -> Any:
        """One of the framework's arrays in host memory, as NumPy's. No derivative follows it."""

    def read_ranges(self, ranges: Any, convert: Callable[[Any], Any]) -> Any:
        """The argument of `call` for these ranges. `convert` makes NumPy's blocks of any."""

    def common_dtype(self, values: Iterable[Any]) -> Any:
        """The dtype of the results for these operands."""

    def check_target(self, target: Any, result: Any, name: str) -> None:
        """Refuse an `out` that cannot hold `result`. The shape is checked elsewhere."""

    def fill(self, target: Any, result: Any) -> None:
        """Copy `result` into an `out` that has been checked."""


def adapter_of(values: Sequence[Any]) -> Adapter | None:
    """The adapter of a framework that one of `values` belongs to. It refuses any other's arrays."""
    torch = sys.modules.get("torch")
    if torch is not None:
        for value in values:
            if isinstance(value, (torch.Tensor, torch.SymInt, torch.SymFloat)):
                import kred.torch as adapter

                return adapter
    cupy = sys.modules.get("cupy")
    if cupy is not None:
        for value in values:
            # Another thread may be halfway through the import.
            if isinstance(value, getattr(cupy, "ndarray", ())):
                from . import _cupy

                return _cupy
    return None


def is_traced() -> bool:
    """Whether torch.compile is reading the caller's bytecode, rather than Python running it."""
    compiler = sys.modules.get("torch.compiler")
    return compiler is not None and compiler.is_dynamo_compiling()


def constant(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Have a tracer call `function` and keep its result: `assume_constant_result`, without the import."""
    function.__dict__["_dynamo_marked_constant"] = True
    return function


def cached(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Keep the latest results of a pure function, which a tracer need not be able to follow."""
    remembered: Any = functools.lru_cache(maxsize=CACHED_KERNELS)(function)

    @constant
    def pin(*arguments: Any) -> str:
        result = remembered(*arguments)
        setattr(_pinned, f"at{id(result)}", result)
        return f"at{id(result)}"

    def lookup(*arguments: Any) -> Any:
        if is_traced():
            return getattr(_pinned, pin(*arguments))
        return remembered(*arguments)

    return lookup  # type: ignore[return-value]
