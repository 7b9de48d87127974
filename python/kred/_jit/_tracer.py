"""The array that a traced function sees. It follows NumPy's protocols and the array API's."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _arrays, _build, _keys
from ._functions import FORMULAS
from ._node import Node, refusal

# By NumPy's names, the functions on nodes. `_numpy` fills it.
FUNCTIONS: dict[str, Callable[..., Any]] = {}

_CONTROL_FLOW = "use np.where, a fixed number of steps, or decide outside the traced function"
_GIVES_VIEWS = (
    *("reshape", "ravel", "transpose", "permute_dims", "matrix_transpose", "swapaxes", "moveaxis"),
    *("squeeze", "expand_dims", "flip", "broadcast_to", "atleast_1d", "atleast_2d"),
)


class Link(NamedTuple):
    """How a view follows from its base, and for an index or a slice, the key to write it back by."""

    read: Callable[[Node], Node]
    key: tuple[Any, ...] | None


def constant_value(node: Node) -> Any:
    # The compiler's side of this package builds on tracers, so it comes later.
    from ._evaluate import evaluate
    from ._fuse import fuse

    return np.asarray(evaluate(fuse([node]), [])[0])


def as_node(value: Any) -> Node:
    if isinstance(value, (Tracer, Node)):
        return value if isinstance(value, Node) else value._node
    if isinstance(value, np.generic) and not isinstance(value, (float, complex)):
        return _build.literal(value.item(), value.dtype)
    kind: Any
    for kind in bool, int, float, complex:
        if isinstance(value, kind):
            return _build.literal(kind(value))
    if isinstance(value, (list, tuple)) and any(type(leaf) is Tracer for leaf in _leaves(value)):
        return FUNCTIONS["stack"](value)  # type: ignore[no-any-return]
    return _arrays.read(value, "an operand", is_argument=False)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def tracers_in(*values: Any) -> list[Tracer]:
    return [leaf for leaf in _leaves(values) if type(leaf) is Tracer]


def call(name: str, original: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A function on tracers. `original` is NumPy's own, which serves for constants."""
    tracers = tracers_in(*args, *kwargs.values())
    options = {key: value for key, value in kwargs.items() if key not in ("out", "device")}
    function = FUNCTIONS.get(name)
    if _gives_itself(name, args, options):
        return args[0]
    if name in FORMULAS and "where" in options and "out" in kwargs:
        mask = options.pop("where")
        args, options = (mask, call(name, None, args, options), *_leaves(kwargs["out"])), {}
        function = FUNCTIONS["where"]
    try:
        if function is None:
            raise refusal(
                f"{name} cannot be traced", "call it outside, or use the operations that kred.jit lists"
            )
        result = function(*args, **options)
    except TypeError as error:
        if original is not None and tracers and all(tracer._node.is_constant for tracer in tracers):
            return _on_constants(original, tracers, args, kwargs)
        if error.__traceback__ and error.__traceback__.tb_next is None and function is not None:
            raise refusal(
                f"{name} cannot be traced with these arguments", str(error).partition("() ")[2]
            ) from None
        raise

    if (out := kwargs.get("out")) is not None:
        target = out[0] if isinstance(out, tuple) else out
        if type(target) is not Tracer:
            raise refusal(
                "a traced value cannot be written into a plain array", "write x = x + y, not x += y"
            )
        if not np.can_cast(result.dtype, target.dtype, "same_kind"):
            raise refusal(
                f"a result of {result.dtype} cannot be written into {target.dtype}", "write x = x + y"
            )
        target._assign(result)
        return target
    if name == "einsum" and len(args) == 2 and len(set(args[0]) - set(",->. ")) == result.ndim:
        return Tracer(result, args[1], Link(lambda x: function(args[0], x), None))
    # Reshaping a view that has gaps copies it.
    if (
        name in _GIVES_VIEWS
        and args
        and type(args[0]) is Tracer
        and not (
            result.op == "reshape" and args[0]._base is not None and args[0]._node.op in ("view", "slice")
        )
    ):
        return Tracer(result, args[0], Link(lambda x: function(x, *args[1:], **options), None))
    if isinstance(result, (list, tuple)):
        return type(result)([Tracer(item) if isinstance(item, Node) else item for item in result])
    return Tracer(result) if isinstance(result, Node) else result


def _gives_itself(name: str, args: Sequence[Any], options: dict[str, Any]) -> bool:
    if not args or type(args[0]) is not Tracer or len(args) > 2:
        return False
    dtype = args[1] if len(args) > 1 else options.get("dtype")
    may_share = name in ("asarray", "asanyarray", "real") or (
        name == "ascontiguousarray" and args[0]._base is None
    )
    if name in ("array", "astype", "asarray") and "copy" in options:
        may_share = not options["copy"]
    return may_share and args[0].dtype.kind != "c" and (dtype is None or args[0].dtype == dtype)


def _on_constants(function: Any, tracers: list[Tracer], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    arrays = {id(tracer): np.array(tracer) for tracer in tracers}

    def plain(value: Any) -> Any:
        return (
            type(value)(map(plain, value)) if type(value) in (list, tuple) else arrays.get(id(value), value)
        )

    result = function(*plain(tuple(args)), **{key: plain(value) for key, value in kwargs.items()})
    for tracer in tracers:
        # The function may have written into it.
        if not np.array_equal(arrays[id(tracer)], np.asarray(tracer), tracer.dtype.kind == "f"):
            tracer._assign(_build.constant(arrays[id(tracer)]))
    return result


def _method(name: str, is_reflected: bool = False, is_in_place: bool = False) -> Callable[..., Any]:
    def method(self: Tracer, *args: Any, **kwargs: Any) -> Any:
        if args and getattr(args[0], "__array_ufunc__", True) is None:
            return NotImplemented
        # A scalar is immutable.
        kwargs = {"out": self} if is_in_place and self.ndim else kwargs
        return call(name, getattr(np, name, None), (*args, self) if is_reflected else (self, *args), kwargs)

    return method


class Tracer:
    __slots__ = ("_base", "_link", "_own", "_seen")
    __array_priority__ = 2000.0
    __hash__ = None  # type: ignore[assignment]
    device = None

    def __init__(self, node: Node, base: Tracer | None = None, link: Link | None = None) -> None:
        """A view, which in NumPy would share memory with `base`, has a `link` to it."""
        self._own, self._base = node, base
        if base is not None and link is not None:
            self._link, self._seen = link, base._node

    @property
    def _node(self) -> Node:
        if self._base is not None and self._base._node is not self._seen:
            self._seen = self._base._node
            self._own = self._link.read(self._seen)
        return self._own

    shape = property(lambda self: self._node.shape)
    dtype = property(lambda self: self._node.dtype)
    ndim = property(lambda self: self._node.ndim)
    size = property(lambda self: self._node.size)
    T = property(_method("transpose"))
    mT = property(_method("matrix_transpose"))
    real, imag = property(_method("real")), property(_method("imag"))

    def __repr__(self) -> str:
        return f"<traced {'pairwise ' * bool(self._node.pair)}array of shape {self.shape}, {self.dtype}>"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        if self._node.is_constant and self.ndim == 1:
            return iter(np.asarray(self))
        return iter([self[row] for row in range(len(self))])

    def __getitem__(self, key: Any) -> Tracer:
        items = _key(key)
        node = _keys.get(self._node, items)
        is_view = node.shape and not any(isinstance(item, Node) for item in items)
        return Tracer(node, self, Link(lambda x: _keys.get(x, items), items)) if is_view else Tracer(node)

    def __setitem__(self, key: Any, value: Any) -> None:
        if all(tracer._node.is_constant for tracer in tracers_in(self, key, value)) and self.size <= 2**20:
            _on_constants(np.ndarray.__setitem__, tracers_in(self, key, value), (self, key, value), {})
            return
        if isinstance(key, (np.ndarray, Tracer)) and key.dtype == bool:
            items: tuple[Any, ...] = (as_node(key),)
        else:
            items = _key(key)
        node = _keys.put(self._node, items, as_node(value))
        self._assign(node)

    def _assign(self, node: Node) -> None:
        """Writes in place, and through a view into its base. Other views then read the base again."""
        node = _build.broadcast(_build.astype(node, self.dtype), self.shape)
        if self._own.op == "array" and self._own.param == "enclosed":
            raise refusal(
                "an array from outside the function is written to", "write to a copy, and return it"
            )
        if self._base is None:
            self._own = node
        elif self._link.key is None:
            raise refusal("a reshaped or transposed view is written to", "write x = x + y, or copy it first")
        else:
            self._base._assign(_keys.put(self._base._node, self._link.key, node))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"a traced array has no attribute '{name}'")
        if name in ("reshape", "transpose"):
            return lambda *given, **named: _method(name)(self, *[given] if len(given) > 1 else given, **named)
        if name in ("item", "tolist"):
            return getattr(self._values("a Python number is needed"), name)
        original = getattr(np.ndarray, name)
        if name in ("flat", "data"):
            raise refusal(f".{name} cannot be traced", "use indices, or np.fill_diagonal")
        if not callable(original):
            return getattr(self._values(f".{name} is needed"), name)
        known = f"ndarray.{name}" if name in ("sort", "partition") else name
        return lambda *args, **kwargs: call(known, original, (self, *args), kwargs)

    def _values(self, need: str, remedy: str = _CONTROL_FLOW) -> Any:
        if not self._node.is_constant:
            raise refusal(f"{need}, but a traced array has no values yet", remedy)
        return constant_value(self._node)

    def __bool__(self) -> bool:
        return bool(self._values("control flow depends on an array's values"))

    def __float__(self) -> float:
        return float(self._values("a Python number is needed", "return the array, and convert it outside"))

    def __int__(self) -> int:
        return int(self._values("a Python number is needed", "return the array, and convert it outside"))

    def __index__(self) -> int:
        return int(
            self._values("a Python integer is needed", "pass it as an int, not as an array").__index__()
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        remedy = "use NumPy's functions or the array API's, or call this outside the traced function"
        return np.array(self._values("an operation that cannot be traced wants a plain array", remedy), dtype)

    def __array_namespace__(self, *, api_version: Any = None) -> Any:
        return Namespace("")

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return call(name, getattr(ufunc, method), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        package = function.__module__.partition(".")[2].partition(".")[0]
        prefix = f"{package}." if package in ("linalg", "fft") else ""
        return call(prefix + function.__name__, function, args, kwargs)


def _key(key: Any) -> tuple[Any, ...]:
    items: list[Any] = []
    for item in key if isinstance(key, tuple) else (key,):
        if isinstance(item, bool):
            raise refusal("an index is a bool", "use None for a new axis")
        if item is None or item is Ellipsis or isinstance(item, (slice, int, np.integer)):
            items.append(item)
            continue
        node = as_node(np.zeros(0, int) if isinstance(item, (list, tuple)) and not item else item)
        if node.dtype == bool and node.is_constant and (not node.pair or node.size <= 256):
            items += map(_build.constant, np.nonzero(constant_value(node)))
        else:
            items.append(node)
    return tuple(items)


class Namespace:
    """What `__array_namespace__` gives."""

    __name__ = "kred"

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def __getattr__(self, name: str) -> Any:
        if name in ("linalg", "bool"):
            return Namespace("linalg.") if name == "linalg" else np.bool_
        original = getattr(np.linalg if self._prefix else np, name, None)
        if self._prefix + name in FUNCTIONS:
            return lambda *args, **kwargs: call(self._prefix + name, original, args, kwargs)
        if original is None:
            raise AttributeError(f"kred.jit cannot trace '{name}'")
        return original


_OPERATORS = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "floordiv": "floor_divide"},
    **{"mod": "remainder", "pow": "power", "matmul": "matmul"},
    **{"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"},
}
_ONE_WAY = {
    **{"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal", "eq": "equal"},
    **{"ne": "not_equal", "neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"},
}
for _own, _name in (_OPERATORS | _ONE_WAY).items():
    setattr(Tracer, f"__{_own}__", _method(_name))
for _own, _name in _OPERATORS.items():
    setattr(Tracer, f"__r{_own}__", _method(_name, is_reflected=True))
    setattr(Tracer, f"__i{_own}__", _method(_name, is_in_place=True))
