"""The tasks of one step: a kernel for each block, and a tree of merges for each block of a result."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from .._arrays import INT64
from . import _cuts, _steps
from ._cuts import Cuts, Labels
from ._steps import Step

FAN_IN = 8

# As Dask's: the lengths of the pieces along each axis.
Chunks = tuple[tuple[int, ...], ...]
# The number of a piece along each axis.
Place = tuple[int, ...]


class Tasks(Protocol):
    """Runs the tasks of a step, or writes them down. A handle stands for what a task gives."""

    def cut(self, array: Any, chunks: Chunks) -> Callable[[Place], Any]:
        """The function that gives the handle of each block."""

    def run(self, kernel: Callable[..., Any], *handles: Any) -> Any:
        """As `apply`, for a function that takes a number of threads first."""

    def apply(self, name: str, function: Callable[..., Any], *handles: Any) -> Any:
        """The handle of the function's result."""

    def join(self, handles: Mapping[Place, Any], chunks: Chunks, dtype: np.dtype[Any]) -> Any:
        """The array of these blocks."""


class _Tree:
    """Merges states as they come, in order, so only a few wait at each level."""

    def __init__(self, merge: Callable[..., Any]) -> None:
        self._merge = merge
        self._waiting: list[tuple[int, Any]] = []

    def add(self, handle: Any) -> None:
        waiting = self._waiting
        waiting.append((0, handle))
        while len(waiting) >= FAN_IN and waiting[-FAN_IN][0] == (level := waiting[-1][0]):
            waiting[-FAN_IN:] = [(level + 1, self._merge(*[part for _, part in waiting[-FAN_IN:]]))]

    def close(self) -> Any:
        parts = [part for _, part in self._waiting]
        while len(parts) > 1:
            parts[-FAN_IN:] = [self._merge(*parts[-FAN_IN:])]
        return parts[0]


def sweep(
    step: Step, operands: Sequence[Any], dtype: np.dtype[Any], device: str | None, tasks: Tasks
) -> dict[int, Any]:
    """The arrays that the step gives, by their numbers."""
    signature, axes = step.signature, _cuts.axes_to_cut(step)
    shapes = [tuple(operand.shape) for operand in operands]
    result_shapes = signature.result_shapes(shapes)
    labels = [_cuts.label(*pair, axes) for pair in zip(signature.arguments, shapes, strict=True)]
    result_labels = [_cuts.label(*pair, axes) for pair in zip(signature.results, result_shapes, strict=True)]
    cuts = _cuts.choose(step, operands, labels)
    blocks = [
        tasks.cut(operand, _chunks(shape, own, cuts))
        for operand, shape, own in zip(operands, shapes, labels, strict=True)
    ]
    starts = {axis: list(itertools.accumulate(cuts[axis], initial=0)) for axis in axes}

    # Reducers that keep the same axes share their merges.
    groups: dict[tuple[int, ...], tuple[int, ...]] = defaultdict(tuple)
    for number, reducer in enumerate(step.reducers):
        groups[tuple([axis for axis in cuts if axis < 0 or axis in reducer.axes])] += (number,)
    merge = partial(tasks.apply, "merge", partial(_steps.merge, step.reducers))
    trees: dict[tuple[int, ...], dict[Place, _Tree]] = {
        kept: defaultdict(lambda: _Tree(merge)) for kept in groups
    }
    for place in itertools.product(*[range(len(lengths)) for lengths in cuts.values()]):
        pieces = dict(zip(cuts, place, strict=True))
        states = tasks.run(
            partial(step.run, dtype, device, {axis: starts[axis][pieces[axis]] for axis in axes}),
            *[block(_place(own, pieces)) for block, own in zip(blocks, labels, strict=True)],
        )
        for kept, numbers in groups.items():
            share = states if len(groups) == 1 else tasks.apply("pick", partial(_steps.pick, numbers), states)
            trees[kept][_place(kept, pieces)].add(share)

    arrays = {}
    for kept, numbers in groups.items():
        merged = [(dict(zip(kept, at, strict=True)), tree.close()) for at, tree in trees.pop(kept).items()]
        for number in numbers:
            reducer = step.reducers[number]
            for position, array in reducer.gives:
                field = reducer.fields[position]
                own, kind = result_labels[field], INT64 if signature.results[field].is_index else dtype
                finish = partial(_steps.finish, reducer, number, position, kind)
                handles = {_place(own, at): tasks.apply("finish", finish, states) for at, states in merged}
                arrays[array] = tasks.join(handles, _chunks(result_shapes[field], own, cuts), kind)
    return arrays


def _chunks(shape: tuple[int, ...], labels: Labels, cuts: Cuts) -> Chunks:
    return tuple([(n,) if axis is None else cuts[axis] for n, axis in zip(shape, labels, strict=True)])


def _place(labels: Labels, pieces: Mapping[int, int]) -> Place:
    return tuple([0 if axis is None else pieces[axis] for axis in labels])
