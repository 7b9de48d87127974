"""The Dask adapter. It writes a graph of tasks, and leaves their scheduling to Dask."""

import itertools
import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from . import _arrays, _blocks, _native, _progress, _protocols, _sparse
from ._blocks import Chunks, Place, Step
from ._routine import Routine
from ._system import System

namespace = da


def call(routine: Routine, arguments: Sequence[Any], device: str | None = None) -> Sequence[Any]:
    operands = [
        operand(value, label) if _protocols.is_dask(value) else _sparse.adopt(value, label)
        for value, label in zip(arguments, routine.signature.labels, strict=True)
    ]
    return _blocks.call(routine, operands, device, "Dask arrays", partial(_Graph, device))


def solve(system: System, alpha: Any, arguments: Sequence[Any]) -> NoReturn:
    raise TypeError(
        "solve does not work with Dask arrays, since its number of iterations depends on their values; "
        "compute them first, or iterate over K @ v with persist()"
    )


def adopt(value: Any, name: str) -> Any:
    if any(length != length for length in value.shape):
        raise ValueError(
            f"{name} is a Dask array of shape {value.shape}, whose chunk sizes are unknown; "
            "call its compute_chunk_sizes() first"
        )
    return value


def operand(value: Any, name: str) -> Any:
    chunk = adopt(value, name)._meta
    _arrays.array(_blocks.model(chunk), f"a chunk of {name}" if type(chunk) is not np.ndarray else name)
    return value


def to_numpy(value: Any, name: str) -> Any:
    return _blocks.densify(value.compute())


def read_ranges(ranges: Any, convert: Callable[[Any], Any]) -> Any:
    return convert(ranges)


def common_dtype(values: Iterable[Any]) -> Any:
    return _arrays.common_dtype(map(_blocks.model, values))


def join_complex(real: Any, imaginary: Any) -> Any:
    return da.map_blocks(_join_complex, real, imaginary, dtype=np.result_type(real.dtype, np.complex64))


def check_target(target: Any, result: Any, name: str) -> NoReturn:
    raise TypeError(f"{name} cannot be filled from Dask arrays; use the result, or its store()")


def fill(target: Any, result: Any) -> NoReturn:
    check_target(target, result, "out")


class _Graph:
    """The tasks of one step. A handle is a task's key."""

    def __init__(self, device: str | None, step: Step, operands: Sequence[Any], dtype: np.dtype[Any]) -> None:
        # The operands' names and chunks decide the cuts, and so every task.
        self._token = tokenize(repr(step), device, dtype.name, *[_identify(array) for array in operands])
        self._tasks: dict[Any, Any] = {}
        self._sources: list[Any] = []
        self._numbers = itertools.count()

    def cut(self, array: Any, chunks: Chunks) -> Callable[[Place], Any]:
        if not _protocols.is_dask(array):
            meta = np.empty((0,) * len(chunks), array.dtype)
            array = da.from_array(array, chunks, asarray=False, meta=meta)
        elif array.size == 0:
            # Dask leaves the chunks of an empty array as they are.
            array = da.empty(array.shape, dtype=array.dtype, chunks=chunks)
        elif array.chunks != chunks:
            # A shuffle between the workers would have to start over when one of them dies.
            array = array.rechunk(chunks, method="tasks")
        self._sources.append(array)
        return lambda place: (array.name, *place)

    def run(self, kernel: Callable[..., Any], *handles: Any) -> Any:
        return self.apply("block", partial(_run_quietly, kernel), *handles)

    def apply(self, name: str, function: Callable[..., Any], *handles: Any) -> Any:
        key = f"kred-{name}-{self._token}", next(self._numbers)
        self._tasks[key] = function, *handles
        return key

    def join(self, handles: Mapping[Place, Any], chunks: Chunks, dtype: np.dtype[Any]) -> Any:
        name = f"kred-{tokenize(self._token, next(self._numbers))}"
        own = {(name, *place): self._tasks.pop(key) for place, key in handles.items()}
        # All the results of the step share this layer, so computing them together sweeps once.
        shared = f"kred-states-{self._token}"
        graph = HighLevelGraph.from_collections(shared, self._tasks, self._sources)
        graph = HighLevelGraph({**graph.layers, name: own}, {**graph.dependencies, name: {shared}})
        return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def _identify(array: Any) -> Any:
    return (array.name, array.chunks) if _protocols.is_dask(array) else array


def _run_quietly(kernel: Callable[..., Any], *blocks: Any) -> Any:
    with _progress.hidden():
        return kernel(_count_threads(), *blocks)


def _count_threads() -> int:
    """A task's share of kred's threads. The scheduler already runs tasks side by side."""
    if distributed := sys.modules.get("distributed"):
        try:
            return max(_native.get_num_threads() // int(distributed.get_worker().state.nthreads), 1)
        except ValueError:
            pass
    is_alone = threading.current_thread() is threading.main_thread() and not multiprocessing.parent_process()
    return _native.get_num_threads() if is_alone else 1


def _join_complex(real: Any, imaginary: Any) -> Any:
    pairs = np.stack([real, imaginary], -1)
    return pairs.view(np.result_type(real.dtype, np.complex64))[..., 0]
