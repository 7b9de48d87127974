"""Lets a trace follow the functions that no protocol reaches, such as `np.eye` and SciPy's `softmax`.

The traced function runs as a copy whose global and enclosed names give stand-ins for them. No module changes.
"""

import dis
import functools
import sys
import types
from collections.abc import Callable
from typing import Any

from ._node import current
from ._tracer import call, tracers_in

# These are traced whatever they are given, since their results may be as large as all the pairs.
_MAKERS = ("zeros", "ones", "empty", "full", "eye", "identity", "tri", "arange")
_TRACED = {
    "numpy": (*_MAKERS, "array", "asarray", "asanyarray", "ascontiguousarray"),
    "scipy.special": ("softmax", "log_softmax", "logsumexp"),
    "scipy.spatial.distance": ("cdist",),
}
_LIBRARIES = ("numpy", "scipy", "kred", "array_api_compat")


def _stand_in(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        if current.get() is None or not (name in _MAKERS or tracers_in(*args, *kwargs.values())):
            return original(*args, **kwargs)
        if not tracers_in(*args, *kwargs.values()) and not _is_numeric(args, kwargs):
            return original(*args, **kwargs)
        is_same = (
            name.startswith("as")
            and len(args) == 1
            and not kwargs
            and tracers_in(args[0])[:1]
            and not isinstance(args[0], (list, tuple))
        )
        return args[0] if is_same else call(name, original, args, kwargs)

    return function


def _is_numeric(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether a maker gives plain numbers."""
    values = (*args, *kwargs.values())
    return "order" not in kwargs and not any(value is object or value is str for value in values)


class _Module:
    def __init__(self, module: types.ModuleType) -> None:
        self.__module = module

    def __getattr__(self, name: str) -> Any:
        return substitute(getattr(self.__module, name))


class _Globals(dict[str, Any]):
    def __init__(self, names: dict[str, Any]) -> None:
        super().__init__(names)
        self.names = names

    def __getitem__(self, name: str) -> Any:
        return substitute(self.names[name])


def substitute(value: Any) -> Any:
    if isinstance(value, types.ModuleType):
        return _Module(value) if value.__name__.partition(".")[0] in ("numpy", "scipy") else value
    if isinstance(value, type) or not callable(value):
        return value
    for module, names in _TRACED.items():
        name = getattr(value, "__name__", "")
        if name in names and getattr(sys.modules.get(module), name, None) is value:
            return _stand_in(name, getattr(sys.modules[module], name))
    if type(value) is types.MethodType:
        return types.MethodType(substitute(value.__func__), value.__self__)
    if type(value) is functools.partial:
        return functools.partial(substitute(value.func), *value.args, **value.keywords)
    if type(value) is not types.FunctionType or type(value.__globals__) is _Globals:
        return value
    is_library = str(value.__globals__.get("__name__")).partition(".")[0] in _LIBRARIES
    return value if is_library or _assigns_outside(value.__code__) else _copy(value)


def _copy(function: types.FunctionType) -> Callable[..., Any]:
    """The copy is made when it is called, since functions may enclose each other."""

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        cells = tuple(map(_cell, function.__closure__ or ()))
        scope = _Globals(function.__globals__)
        copy = types.FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy(*args, **kwargs)

    run.__dict__ = function.__dict__
    return run


def _cell(cell: types.CellType) -> types.CellType:
    try:
        value = cell.cell_contents
    except ValueError:
        return cell
    return cell if (other := substitute(value)) is value else types.CellType(other)


@functools.lru_cache(maxsize=1024)
def _assigns_outside(code: types.CodeType) -> bool:
    """A copy would lose what it assigns to a global."""
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    names = {instruction.opname for instruction in dis.get_instructions(code)}
    return bool(names & {"STORE_GLOBAL", "DELETE_GLOBAL"}) or any(map(_assigns_outside, inner))
