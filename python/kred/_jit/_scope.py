"""Lets a trace follow what no protocol reaches: `np.eye`, SciPy's `softmax`, a large global array.

A function that names any of those runs as a copy, whose global and enclosed names give stand-ins. No module
changes.
"""

import dis
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import _build
from ._node import Node, current
from ._tracer import Tracer, call, tracers_in

# These are traced whatever they are given, since their results may be as large as all the pairs.
_MAKERS = ("zeros", "ones", "empty", "full", "eye", "identity", "tri", "arange", "linspace")
_TRACED = {
    "numpy": (*_MAKERS, "array", "asarray", "asanyarray", "ascontiguousarray"),
    "scipy.special": ("softmax", "log_softmax", "logsumexp"),
    "scipy.spatial.distance": ("cdist",),
}
_NAMES = frozenset(name for names in _TRACED.values() for name in names)
_LIBRARIES = ("numpy", "scipy", "kred", "array_api_compat")


class _StandIn:
    """It is called in the place of a function, and is otherwise that function."""

    def __init__(self, original: Any, run: Callable[..., Any]) -> None:
        self.__dict__.update(__wrapped__=original, _run=run)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._run(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)

    def __eq__(self, other: object) -> bool:
        return bool(self.__wrapped__ == (other.__wrapped__ if isinstance(other, _StandIn) else other))

    def __hash__(self) -> int:
        return hash(self.__wrapped__)


class _Module(_StandIn):
    def __getattr__(self, name: str) -> Any:
        return substitute(super().__getattr__(name))


class _Globals(dict[str, Any]):
    def __init__(self, names: dict[str, Any]) -> None:
        super().__init__(names)
        self.names = names

    def __getitem__(self, name: str) -> Any:
        return substitute(self.names[name])


def substitute(value: Any) -> Any:
    if isinstance(value, types.ModuleType):
        return _Module(value, dir) if value.__name__.partition(".")[0] in ("numpy", "scipy") else value
    if _is_large(value) and (trace := current.get()):
        node = trace.nodes.setdefault(
            ("enclosed", id(value)), Node("array", (), "enclosed", value.shape, value.dtype)
        )
        node.value = value
        return Tracer(node)
    if name := _traced_name(value):
        return _StandIn(value, functools.partial(_call, name, value))
    if not _needs_copy(value, set()):
        return value
    if type(value) is types.MethodType:
        return _StandIn(value, functools.partial(_call_copy, value.__func__, value.__self__))
    if type(value) is functools.partial:
        return _StandIn(value, functools.partial(substitute(value.func), *value.args, **value.keywords))
    return _StandIn(value, functools.partial(_call_copy, value))


def _is_large(value: Any) -> bool:
    return (
        type(value) is np.ndarray
        and value.dtype.kind == "f"
        and max(value.shape, default=0) > _build.MOST_FEATURES
    )


def _traced_name(value: Any) -> str:
    name = getattr(value, "__name__", "") if callable(value) else ""
    owners = [module for module, names in _TRACED.items() if name in names]
    return name if owners and getattr(sys.modules.get(owners[0]), name, None) is value else ""


def _call(name: str, original: Any, *args: Any, **kwargs: Any) -> Any:
    values = (*args, *kwargs.values())
    makes_numbers = name in _MAKERS and not any(value is object or value is str for value in values)
    if current.get() is None or not (makes_numbers or tracers_in(*values)):
        return original(*args, **kwargs)
    return call(name, original, args, {key: value for key, value in kwargs.items() if key != "order"})


def _needs_copy(value: Any, seen: set[int]) -> bool:
    """Whether a function, or one that it names, has anything to substitute."""
    if type(value) in (types.MethodType, functools.partial):
        return _needs_copy(value.__func__ if type(value) is types.MethodType else value.func, seen)
    if type(value) is not types.FunctionType or type(value.__globals__) is _Globals or id(value) in seen:
        return False
    seen.add(id(value))
    if str(value.__globals__.get("__name__")).partition(".")[0] in _LIBRARIES:
        return False
    names, assigned = _read_code(value.__code__)
    # A copy would lose what it assigns to a global.
    if None in assigned:
        return False
    named = [*map(value.__globals__.get, names), *map(_contents, value.__closure__ or ())]
    return bool(names & _NAMES) or any(
        _is_large(own) or _traced_name(own) or _needs_copy(own, seen) for own in named
    )


def _call_copy(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    code = function.__code__

    def cells() -> Iterator[types.CellType]:
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            other = substitute(_contents(cell))
            yield cell if other is _contents(cell) or name in _read_code(code)[1] else types.CellType(other)

    scope = _Globals(function.__globals__)
    copy = types.FunctionType(code, scope, function.__name__, function.__defaults__, tuple(cells()))
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy(*args, **kwargs)


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return None


@functools.lru_cache(maxsize=1024)
def _read_code(code: types.CodeType) -> tuple[frozenset[str], frozenset[str | None]]:
    """The names that it reads, and the enclosed ones that it assigns to. None stands for any global."""
    names, assigned = set(code.co_names), set[str | None]()
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_DEREF"):
            assigned.add(instruction.argval if instruction.opname == "STORE_DEREF" else None)
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            names |= _read_code(inner)[0]
            assigned |= _read_code(inner)[1]
    return frozenset(names), frozenset(assigned)
