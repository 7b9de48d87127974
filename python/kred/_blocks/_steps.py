"""A routine as steps of one op each, and what a task does for one of them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _arrays, _devices, _frameworks, _protocols, _routine
from .._arrays import INT64, Array
from .._signature import Signature
from ._states import Reducer, State

# The states of some reducers, by their positions in the step.
States = dict[int, State]


@dataclass(frozen=True)
class Step:
    """It holds its kernel as text, so it can travel to another process."""

    text: str
    inputs: tuple[int, ...]
    reducers: tuple[Reducer, ...]
    needs_positions: bool

    @property
    def signature(self) -> Signature:
        return _routine.from_text(self.text).signature

    def run(
        self, dtype: np.dtype[Any], device: str | None, starts: Mapping[int, int], threads: int, *blocks: Any
    ) -> States:
        """The states for one block of the pairs, which has these `starts` along the axes that are cut."""
        routine = _routine.from_text(self.text)
        operands = [
            _arrays.cast(_arrays.array(densify(block), "a block"), INT64 if is_index else dtype)
            for block, is_index in zip(blocks, routine.signature.is_index, strict=True)
        ]
        if device is None or device == "cpu":
            fields = routine.runner.run_with(operands, threads)
        else:
            fields = routine.runner.offload(operands, _devices.ordinal(device))
        with np.errstate(all="ignore"):
            return {
                number: reducer.begin(
                    [fields[position] for position in reducer.fields],
                    sum(start for axis, start in starts.items() if axis not in reducer.axes),
                )
                for number, reducer in enumerate(self.reducers)
            }


def pick(numbers: tuple[int, ...], states: States) -> States:
    return {number: states[number] for number in numbers}


def merge(reducers: tuple[Reducer, ...], *parts: States) -> States:
    with np.errstate(all="ignore"):
        return {number: reducers[number].combine([part[number] for part in parts]) for number in parts[0]}


def finish(reducer: Reducer, number: int, position: int, dtype: np.dtype[Any], states: States) -> Array:
    with np.errstate(all="ignore"):
        return reducer.finish(states[number], position, dtype)


def densify(block: Any) -> Any:
    return block.todense() if _protocols.is_sparse(block) else block


class Plan(NamedTuple):
    steps: tuple[Step, ...]
    # The number of the array behind each result.
    results: tuple[int, ...]


@_frameworks.cached
def plan_of(text: str) -> Plan:
    described = json.loads(_routine.from_text(text).program.split())
    return Plan(tuple(map(_read_step, described["steps"])), tuple(described["results"]))


def _read_step(step: dict[str, Any]) -> Step:
    results = _routine.from_text(step["source"]).signature.results
    reducers, first = [], 0
    for item in step["reducers"]:
        fields, slot = range(first, first + item["fields"]), results[first]
        gives = tuple([(position, number) for position, number in item["gives"]])
        reducers.append(Reducer(item["merge"], item["greatest"], fields, gives, slot.axes, slot.shape))
        first = fields.stop
    return Step(step["source"], tuple(step["inputs"]), tuple(reducers), step["needs_positions"])
