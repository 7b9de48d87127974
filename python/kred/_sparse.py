"""The adapter for sparse arrays. They are made dense one tile at a time, and the results are NumPy's."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _arrays, _blocks, _protocols
from ._blocks import Chunks, Place
from ._routine import Routine
from ._system import System

# For what SciPy's arrays have no method for. They have two axes, so only a single row is ever squeezed.
namespace = SimpleNamespace(
    squeeze=lambda array, axis: to_numpy(array, "").squeeze(axis),
    swapaxes=lambda array, first, second: array.T,
    sum=lambda array, **options: to_numpy(array, "").sum(**options),
)

check_target, fill = _arrays.check_target, _arrays.fill


def call(routine: Routine, arguments: Sequence[Any], device: str | None = None) -> Sequence[Any]:
    operands = [adopt(*pair) for pair in zip(arguments, routine.signature.labels, strict=True)]
    return _blocks.call(routine, operands, device, "sparse arrays", lambda *_: _AtOnce())


def solve(system: System, alpha: Any, arguments: Sequence[Any]) -> Any:
    signature = system.kernel._signature
    # The solution is as large as b.
    arguments = system.with_unknown(arguments, _blocks.densify(arguments[system.unknown]))
    models = _arrays.normalise([_blocks.model(value) for value in arguments], signature)
    operands = [
        adopt(value, label) if _protocols.is_sparse(value) else own
        for value, own, label in zip(arguments, models, signature.labels, strict=True)
    ]
    return system.solve_plainly(np, _arrays.operand(_blocks.densify(alpha), "alpha"), operands)


def adopt(value: Any, name: str) -> Any:
    """A sparse array in a format whose rows are cheap to slice. Anything else stays as it is."""
    if not _protocols.is_sparse(value):
        return value
    _arrays.array(_blocks.model(value), name)
    if len(value.shape) < 2:
        return to_numpy(value, name)
    if hasattr(value, "toarray") and len(value.shape) == 2:
        return value.tocsr()
    return value.asformat("coo") if hasattr(value, "asformat") else value


operand = adopt


def to_numpy(value: Any, name: str) -> Any:
    return np.asarray(value.todense())


def read_ranges(ranges: Any, convert: Callable[[Any], Any]) -> Any:
    return convert(ranges)


def common_dtype(values: Iterable[Any]) -> Any:
    return _arrays.common_dtype(map(_blocks.model, values))


class _AtOnce:
    """Runs each task as it is given. A handle is the task's result."""

    def cut(self, array: Any, chunks: Chunks) -> Callable[[Place], Any]:
        if all(len(lengths) == 1 for lengths in chunks):
            whole = _blocks.densify(array)
            return lambda place: whole
        pieces = _slices(chunks)
        return lambda place: array[tuple([own[at] for own, at in zip(pieces, place, strict=True)])]

    def run(self, kernel: Callable[..., Any], *handles: Any) -> Any:
        return kernel(0, *handles)

    def apply(self, name: str, function: Callable[..., Any], *handles: Any) -> Any:
        return function(*handles)

    def join(self, handles: Mapping[Place, Any], chunks: Chunks, dtype: np.dtype[Any]) -> Any:
        array, pieces = np.empty([sum(lengths) for lengths in chunks], dtype), _slices(chunks)
        for place, block in handles.items():
            array[tuple([own[at] for own, at in zip(pieces, place, strict=True)])] = block
        return array


def _slices(chunks: Chunks) -> list[list[slice]]:
    return [
        [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(lengths, initial=0))]
        for lengths in chunks
    ]
