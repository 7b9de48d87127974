"""Makes tracers a framework, so that kernels, lazy tensors, solves and grids can be traced."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _arrays, _frameworks
from .._bridge import Bridge
from .._operation import Operation
from .._routine import Routine
from ..adapters import Adapter
from . import _build
from ._node import Node, Shape, make
from ._tracer import Namespace, Tracer, as_node


def results_of(
    call: Node, shapes: Sequence[Shape], dtypes: Sequence[Any], bound: float = np.inf
) -> list[Node]:
    slots = enumerate(zip(shapes, dtypes, strict=True))
    return [make("result", (call,), number, shape, dtype, bound=bound) for number, (shape, dtype) in slots]


def call_kernel(routine: Routine, device: str | None, args: Sequence[Node], dtype: Any) -> list[Node]:
    shapes = routine.result_shapes([arg.shape for arg in args])
    dtypes = [_build.INT64 if slot.is_index else dtype for slot in routine.signature.results]
    return results_of(make("kernel", args, (routine, device), (), dtype), shapes, dtypes)


def _working_dtype(nodes: Sequence[Node]) -> np.dtype[Any]:
    return _arrays.common_dtype([np.empty(0, node.dtype) for node in nodes if not node.is_weak])


def _operand(node: Node, dtype: Any) -> Node:
    return (
        _build.literal(float(node.value))
        if node.op == "literal" and node.is_weak
        else _build.astype(node, dtype)
    )


class _Solves(Adapter):
    namespace = Namespace("")

    def owns(self, value: Any) -> bool:
        return type(value) is Tracer

    def to_numpy(self, value: Any) -> Any:
        return np.asarray(value)

    def apply(self, operation: Operation, arguments: Sequence[Any]) -> Sequence[Any]:
        nodes = [as_node(value) for value in arguments]
        solution = nodes[1 + operation._system.unknown]  # type: ignore[attr-defined]
        call = make("solve", nodes, operation, (), solution.dtype)
        return [Tracer(node) for node in results_of(call, [solution.shape], [solution.dtype])]


class _Tracers(Bridge):
    def call(self, routine: Routine, arguments: Sequence[Any], device: str | None = None) -> Sequence[Any]:
        pairs = list(zip(map(as_node, arguments), routine.signature.is_index, strict=True))
        for (node, is_index), label in zip(pairs, routine.signature.labels, strict=True):
            if node.dtype.kind == "c" or (is_index and node.dtype.kind not in "iu"):
                raise TypeError(
                    f"{label} has dtype {node.dtype}, but must hold {'integers' if is_index else 'reals'}"
                )
        dtype = _working_dtype([node for node, is_index in pairs if not is_index])
        args = [node if is_index else _operand(node, dtype) for node, is_index in pairs]
        return [Tracer(node) for node in call_kernel(routine, device, args, dtype)]


@functools.cache
def register() -> None:
    """Not on import, since each framework costs the others' calls a test."""
    _frameworks.tracers[Tracer] = _Tracers(_Solves())
