"""Remembers how recent graphs were fused, so that a repeated call pays only for its tracing.

A plan is found by all that `fuse` can read of a graph, and holds none of its arrays.
"""

import functools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ._fuse import fuse
from ._node import Node, in_order, trace

# Their parameters are new in each call, or may hold a user's arrays.
_OPAQUE = frozenset(("mark", "kernel", "solve"))
_MOST_NODES = 4096


class _Plan(NamedTuple):
    """Places count the graph's arrays, and then the steps. A step is a node with its arguments' places."""

    steps: list[tuple[Node, tuple[int, ...]]]
    roots: list[int]


def fuse_by_plan(roots: Sequence[Node]) -> list[Node]:
    """`fuse`, for nodes that will only be evaluated: the trace may not know those that it gives."""
    nodes = in_order(roots)
    if len(nodes) > _MOST_NODES or any(node.op in _OPAQUE for node in nodes):
        return fuse(roots)
    arrays = [node for node in nodes if node.op == "array"]
    plans = _plans_for(_structure(nodes, roots))
    if plans:
        return _follow(plans[0], arrays)
    fused = fuse(roots)
    if plan := _record(fused, arrays):
        plans.append(plan)
    return fused


@functools.lru_cache(maxsize=64)
def _plans_for(structure: Hashable) -> list[_Plan]:
    return []


def _structure(nodes: Sequence[Node], roots: Sequence[Node]) -> Hashable:
    place, compared = {node: number for number, node in enumerate(nodes)}.__getitem__, trace().compared
    facts = [
        (
            *(node.op, tuple(map(place, node.args)), node.param, node.shape, node.dtype),
            *(node.pair, node.spans, node.bound, node.is_constant, node.is_weak, node.line),
            *(node.plain is None, node in compared),
        )
        for node in nodes
    ]
    return *facts, *map(place, roots)


def _record(roots: Sequence[Node], arrays: Sequence[Node]) -> _Plan | None:
    places = {node: number for number, node in enumerate(arrays)}
    steps = []
    for node in in_order(roots):
        if node in places:
            continue
        if node.op == "array":
            return None
        steps.append((node.with_args(()), tuple([places[arg] for arg in node.args])))
        places[node] = len(places)
    return _Plan(steps, [places[root] for root in roots])


def _follow(plan: _Plan, arrays: Sequence[Node]) -> list[Node]:
    nodes = list(arrays)
    for model, places in plan.steps:
        nodes.append(model.with_args(tuple([nodes[place] for place in places])))
    return [nodes[place] for place in plan.roots]
