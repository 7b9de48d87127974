"""Finds the adapter for a framework's arrays. A framework that nobody has imported has no arrays."""

import functools
import importlib
import re
import sys
import types
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar

import numpy as np

from . import _protocols

if TYPE_CHECKING:
    from ._routine import Routine
    from ._system import System

CACHED_KERNELS = 256

# By framework, the adapter and the classes of the arrays. torch stands apart, for its tracer's sake.
_SHIPPED = {
    "cupy": ("kred._cupy", ("ndarray",)),
    "jax": ("kred.jax", ("Array",)),
    "tensorflow": (
        "kred.tensorflow",
        ("Tensor", "Variable", "SparseTensor", "RaggedTensor", "IndexedSlices"),
    ),
}

# What is left once the frameworks have had their turn. Each of these adapters takes the later ones' arrays.
_BY_PROTOCOL = (
    (_protocols.is_dask, "kred._dask"),
    (_protocols.is_sparse, "kred._sparse"),
    (_protocols.has_own_kind, "kred._guests"),
    (_protocols.is_on_cuda, "kred._guests"),
)
_PLAIN = frozenset([np.ndarray, np.float32, np.float64, float, int, tuple, list])

_P = ParamSpec("_P")
_R = TypeVar("_R")

# torch.compile can use an object only if its guards can find it again, by a path from a global.
_pinned = types.ModuleType("pinned")


class Adapter(Protocol):
    """A module that connects one framework."""

    @property
    def namespace(self) -> Any:
        """The framework's functions, under NumPy's names."""

    def call(self, routine: "Routine", arguments: Sequence[Any], device: str | None = None) -> Sequence[Any]:
        """The routine's results, as the framework's arrays. `device` is from `_devices.parse`."""

    def solve(self, system: "System", alpha: Any, arguments: Sequence[Any]) -> Any:
        """The system's solution, with the derivatives that the framework has."""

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


# The users' own adapters, each with the test for its arrays.
registered: list[tuple[Callable[[Any], bool], Adapter]] = []
# The adapter of kred.jit, by the class of its arrays. It comes first, since it takes any other's.
tracers: dict[type, Adapter] = {}


def adapter_of(values: Sequence[Any]) -> Adapter | None:
    """The adapter for these values, if NumPy alone will not do."""
    adapter = framework_of(values)
    if adapter is not None or is_traced():
        return adapter
    others = [value for value in values if type(value) not in _PLAIN]
    for test, module in _BY_PROTOCOL if others else ():
        if any(map(test, others)):
            return importlib.import_module(module)
    return None


def framework_of(values: Sequence[Any]) -> Adapter | None:
    """The adapter of a framework that one of `values` belongs to. It refuses any other's arrays."""
    if tracers and not is_traced():
        for kind, own in tracers.items():
            if kind in map(type, values):
                return own
    torch = sys.modules.get("torch")
    if torch is not None:
        for value in values:
            if isinstance(value, (torch.Tensor, torch.SymInt, torch.SymFloat)):
                import kred.torch as adapter

                return adapter
        if is_traced():
            return None
    for value in values:
        if type(value) is float or type(value) is int:
            continue
        for owns, own in registered:
            if owns(value):
                return own
        if type(value) is not np.ndarray:
            for framework, (module, kinds) in _SHIPPED.items():
                if _is_one_of(value, framework, kinds):
                    return importlib.import_module(module)
    return None


def unwrap(values: Sequence[Any]) -> Sequence[Any]:
    """Each of Keras's variables and xarray's arrays as the array inside.

    NumPy would read them too, but would lose a gradient, or compute a Dask array.
    """
    xarray = sys.modules.get("xarray")
    if xarray is not None:
        labelled = getattr(xarray, "DataArray", ()), getattr(xarray, "Variable", ())
        values = [value.data if isinstance(value, labelled) else value for value in values]
    variable = getattr(sys.modules.get("keras"), "Variable", None)
    if variable is None:
        return values
    return [value.value if isinstance(value, variable) else value for value in values]


def is_for_graphs(value: Any) -> bool:
    """Whether `value` is JAX's or TensorFlow's, and so may have no values yet."""
    return any(_is_one_of(value, framework, _SHIPPED[framework][1]) for framework in ("jax", "tensorflow"))


def require_version(framework: str, version: str, oldest: tuple[int, ...]) -> None:
    if tuple(map(int, re.findall(r"\d+", version))) < oldest:
        needed = ".".join(map(str, oldest))
        raise ImportError(f"kred needs {framework} {needed} or later, but this is {version}; upgrade it")


def _is_one_of(value: Any, framework: str, kinds: tuple[str, ...]) -> bool:
    module = sys.modules.get(framework)
    # Another thread may be halfway through the import.
    return module is not None and any(isinstance(value, getattr(module, kind, ())) for kind in kinds)


def is_traced() -> bool:
    """Whether torch.compile is reading the caller's bytecode, rather than Python running it."""
    compiler = sys.modules.get("torch.compiler")
    return compiler is not None and compiler.is_dynamo_compiling()


def constant(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Have a tracer call `function` and keep its result: `assume_constant_result`, without the import."""
    function.__dict__["_dynamo_marked_constant"] = True
    return function


def hide_from_autograph(*objects: Any) -> None:
    """Have `tf.function` call functions and methods as they are. It takes seconds to rewrite kred's code."""
    for item in objects:
        for member in [item] if not isinstance(item, type) else [getattr(item, name) for name in dir(item)]:
            if isinstance(member, types.FunctionType):
                member.__dict__["autograph_info__"] = None
        if isinstance(item, type) and "__call__" in vars(item):
            item.autograph_info__ = None  # type: ignore[attr-defined]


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
