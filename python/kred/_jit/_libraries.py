"""The caller's array library, behind NumPy's names. It is found by protocol, but for torch and TensorFlow."""

import re
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _frameworks, _protocols
from .._checks import type_name
from .._kernel import Kernel
from .._routine import Routine
from . import _arrays
from ._node import Node, Shape

_STANDARD = {
    **{
        "absolute": "abs",
        "power": "pow",
        "rint": "round",
        "transpose": "permute_dims",
        "concatenate": "concat",
    },
    **{f"arc{name}": f"a{name}" for name in ("cos", "sin", "tan", "tan2", "tanh", "cosh")},
    "cumsum": "cumulative_sum",
}


def _on_host(x: Any) -> Any:
    return _protocols.read(x.todense() if _protocols.is_sparse(x) else x)


def _scatter_on_dask(terms: Any, rows: Any, count: int) -> Any:
    da = sys.modules["dask.array"]
    terms, axes = da.asarray(terms), tuple(range(terms.ndim))

    def block(own: Any, places: Any) -> Any:
        return Library().scatter(own, places, count)[:, None]

    meta = np.empty((0,) * (terms.ndim + 1), terms.dtype)
    options = {"new_axes": {-1: count}, "adjust_chunks": {0: 1}, "meta": meta}
    return da.blockwise(block, (-1, *axes), terms, axes, da.asarray(rows), (0,), **options).sum(axis=1)


class Library:
    """NumPy, and through `__array_function__` and `__array_ufunc__` any array that has them."""

    takes_numbers = True

    def __init__(self, xp: Any = np, model: Any = None, narrows: bool = False) -> None:
        """`model` is one of the caller's arrays. With `narrows`, nothing is computed in float64."""
        self.xp, self.model, self.narrows = xp, model, narrows

    def function(self, name: str) -> Any:
        package, _, name = name.rpartition(".")
        module = getattr(self.xp, package) if package else self.xp
        found = getattr(module, name, None) or getattr(module, _STANDARD.get(name, name), None)
        if found is None:
            raise TypeError(f"the library of {type_name(self.model)} lacks the function '{name}'")
        return found

    def call(self, name: str, *args: Any, **options: Any) -> Any:
        return self.function(name)(*args, **options)

    def index(self, x: Any, key: tuple[Any, ...]) -> Any:
        if hasattr(x, "__getitem__"):
            return x[key]
        axis = len(key) - 2
        return self.call("take", x, np.arange(x.shape[axis])[key[axis]], axis=axis)

    def view(self, x: Any, before: Shape, shape: Shape) -> Any:
        """Adds and drops axes of length 1."""
        return self.call("reshape", x, shape)

    def read(self, node: Node) -> Any:
        value = node.value
        if isinstance(value, np.ndarray):
            return self.constant(value.astype(node.dtype, copy=False))
        return self.cast(value, node.dtype) if _arrays.is_in_framework(value) else value

    def result(self, results: Any, node: Node) -> Any:
        return results[node.param]

    def sort(self, name: str, x: Any, axis: int) -> Any:
        return self.call(name, x, axis=axis, kind="stable")

    def dtype(self, dtype: np.dtype[Any]) -> Any:
        return (
            np.dtype({"float64": "float32", "complex128": "complex64"}.get(dtype.name, dtype))
            if self.narrows
            else dtype
        )

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        wanted = self.dtype(dtype)
        if x.dtype == wanted:
            return x
        return x.astype(wanted) if hasattr(x, "astype") else np.positive(x, dtype=wanted, casting="unsafe")

    def constant(self, value: Any) -> Any:
        return value

    def iota(self, length: int) -> Any:
        return self.constant(np.arange(length))

    def take(self, x: Any, rows: Any) -> Any:
        # NumPy dispatches only on the first argument.
        if type(x) is np.ndarray and type(rows) is not np.ndarray:
            x = self.own(x)
        return self.call("take", x, _on_host(rows) if _protocols.is_sparse(rows) else rows, axis=0)

    def scatter(self, terms: Any, rows: Any, count: int) -> Any:
        if _protocols.is_dask(terms) or _protocols.is_dask(rows):
            return _scatter_on_dask(terms, rows, count)
        terms = _on_host(terms)
        totals = np.zeros((count, *terms.shape[1:]), terms.dtype)
        np.add.at(totals, _on_host(rows), terms)
        return self.constant(totals)

    def kernel(self, routine: Routine, device: str | None, args: Sequence[Any]) -> Sequence[Any]:
        return [
            self.constant(x) if type(x) is np.ndarray else x
            for x in Kernel(routine)._results(tuple(args), device)
        ]

    def solve(self, operation: Any, args: Sequence[Any]) -> Sequence[Any]:
        return operation.run(*args)  # type: ignore[no-any-return]

    def copy(self, x: Any) -> Any:
        return x.clone() if hasattr(x, "clone") else x.copy() if hasattr(x, "copy") else x

    def own(self, x: Any) -> Any:
        """A result, as the caller's kind of array."""
        if not isinstance(x, (np.ndarray, np.generic)):
            return x
        if self.model is not None:
            return _protocols.like(self.model, np.asarray(x))
        return (
            x if isinstance(x, np.generic) else x[()] if not x.ndim else x if x.flags.writeable else x.copy()
        )


class _Standard(Library):
    """One that has a namespace."""

    def dtype(self, dtype: np.dtype[Any]) -> Any:
        return getattr(self.xp, "bool" if dtype.kind == "b" else super().dtype(dtype).name)

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        wanted = self.dtype(dtype)
        return (
            x
            if x.dtype == wanted
            else x.astype(wanted)
            if hasattr(x, "astype")
            else self.xp.astype(x, wanted)
        )

    def constant(self, value: Any) -> Any:
        device = getattr(self.model, "device", None)
        return self.xp.asarray(
            value.astype(Library.dtype(self, value.dtype)), **{} if device is None else {"device": device}
        )

    def sort(self, name: str, x: Any, axis: int) -> Any:
        return self.call(name, x, axis=axis)

    def copy(self, x: Any) -> Any:
        has_own = hasattr(x, "clone") or hasattr(x, "copy")
        return super().copy(x) if has_own else self.xp.asarray(x, copy=True)

    def own(self, x: Any) -> Any:
        return x


class _Sparse(_Standard):
    """Its arrays have a fill value, which products and joins are particular about."""

    def call(self, name: str, *args: Any, **options: Any) -> Any:
        if name == "concatenate" and len({float(part.fill_value) for part in args[0]}) > 1:
            return self.constant(np.concatenate([*map(_on_host, args[0])], **options))
        if name == "matmul":
            left, right = (_on_host(x) if x.fill_value else x for x in args)
            product = left @ right
            return self.constant(product) if isinstance(product, np.ndarray) else product
        return super().call(name, *args, **options)


class _Registered(Library):
    """A framework that has an adapter, and functions like NumPy's."""

    def own(self, x: Any) -> Any:
        return x


class _Cupy(_Registered):
    def constant(self, value: Any) -> Any:
        return self.xp.asarray(value)

    def scatter(self, terms: Any, rows: Any, count: int) -> Any:
        totals = self.xp.zeros((count, *terms.shape[1:]), terms.dtype)
        self.xp.add.at(totals, rows, terms)
        return totals


class _Jax(_Standard):
    def dtype(self, dtype: np.dtype[Any]) -> Any:
        return sys.modules["jax"].dtypes.canonicalize_dtype(Library.dtype(self, dtype))

    def constant(self, value: Any) -> Any:
        return self.xp.asarray(value, self.dtype(value.dtype))

    def scatter(self, terms: Any, rows: Any, count: int) -> Any:
        return self.xp.zeros((count, *terms.shape[1:]), terms.dtype).at[rows].add(terms)


class _Torch(_Standard):
    takes_numbers = False

    def call(self, name: str, *args: Any, **options: Any) -> Any:
        if name == "flip":
            return self.xp.flip(args[0], [options["axis"]])
        own = {"min": "amin", "max": "amax", "transpose": "permute", "equal": "eq"}.get(name, name)
        return super().call(own, *args, **options)

    def sort(self, name: str, x: Any, axis: int) -> Any:
        return self.xp.sort(x, dim=axis, stable=True)[name == "argsort"]

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        return x.to(self.dtype(dtype))

    def constant(self, value: Any) -> Any:
        return self.xp.tensor(value.copy(), dtype=self.dtype(value.dtype), device=self.model.device)

    def take(self, x: Any, rows: Any) -> Any:
        return x[rows]

    def scatter(self, terms: Any, rows: Any, count: int) -> Any:
        return terms.new_zeros((count, *terms.shape[1:])).index_add(0, rows, terms)


class _TensorFlow(_Standard):
    takes_numbers = False

    def function(self, name: str) -> Any:
        tf = self.xp
        own = {
            **{n: getattr(tf, f"reduce_{n}") for n in ("sum", "prod", "min", "max")},
            **{f"is{n}": getattr(tf.math, f"is_{n}") for n in ("nan", "inf", "finite")},
            **{"floor_divide": tf.math.floordiv, "remainder": tf.math.floormod, "matmul": tf.matmul},
            **{"transpose": tf.transpose, "flip": lambda x, axis: tf.reverse(x, [axis])},
            "log2": lambda x: tf.math.log(x) / np.log(2).item(),
            "log10": lambda x: tf.math.log(x) / np.log(10).item(),
            "trunc": lambda x: tf.where(x < 0, tf.math.ceil(x), tf.floor(x)),
            **{n: getattr(tf.experimental.numpy, n) for n in ("hypot", "logaddexp")},
            "linalg.solve": lambda a, b: (
                tf.linalg.solve(a, b) if len(b.shape) > 1 else tf.linalg.solve(a, b[:, None])[..., 0]
            ),
        }
        return own.get(name) or getattr(tf.math, _STANDARD.get(name, name), None) or super().function(name)

    def sort(self, name: str, x: Any, axis: int) -> Any:
        return (
            self.xp.cast(self.xp.argsort(x, axis, stable=True), "int64")
            if name == "argsort"
            else self.xp.sort(x, axis)
        )

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        return self.xp.cast(self.xp.convert_to_tensor(x), self.dtype(dtype))

    def copy(self, x: Any) -> Any:
        return x

    def constant(self, value: Any) -> Any:
        return self.xp.constant(value, self.dtype(value.dtype))

    def take(self, x: Any, rows: Any) -> Any:
        return self.xp.gather(x, rows)

    def scatter(self, terms: Any, rows: Any, count: int) -> Any:
        return self.xp.math.unsorted_segment_sum(terms, rows, count)


def library_of(arrays: Sequence[Any]) -> Library:
    """NumPy's arrays join any other's."""
    foreign = [array for array in arrays if not isinstance(array, np.ndarray) and _arrays.computes(array)]
    found = [_library(array, foreign) for array in foreign]
    for library in found:
        if type(library) is not type(found[0]) or library.xp is not found[0].xp:
            kinds = f"{type_name(found[0].model)} and {type_name(library.model)}"
            raise TypeError(f"the function reads arrays of two libraries, {kinds}; convert one")
    return found[0] if found else Library()


def _library(array: Any, foreign: Sequence[Any]) -> Library:
    # A framework's float32 is not widened by NumPy's constants, or by a quotient of counts.
    narrows = not any(re.search("float64|complex128", str(other.dtype)) for other in foreign)
    if isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ())):
        return _Torch(sys.modules["torch"], array, narrows)
    if isinstance(array, getattr(sys.modules.get("jax"), "Array", ())):
        return _Jax(
            sys.modules["jax"].numpy, array, narrows and any("float" in str(a.dtype) for a in foreign)
        )
    if _frameworks.is_for_graphs(array):
        return _TensorFlow(sys.modules["tensorflow"], array, narrows)
    if isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return _Cupy(sys.modules["cupy"], array)
    for owns, adapter in _frameworks.registered:
        if owns(array):
            return _Registered(adapter.namespace, array)
    if hasattr(array, "__array_namespace__"):
        return (_Sparse if hasattr(array, "fill_value") else _Standard)(array.__array_namespace__(), array)
    return Library(np, array)
