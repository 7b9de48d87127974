"""Forward and reverse mode over a fused graph.

The calculus is the compiler's: that of kernels and of elementwise functions. The rest only moves entries, or
is a matrix product, and needs just a transpose.
"""

from collections.abc import Sequence

import numpy as np

from .._operation import Operation, Reduction
from . import _build, _indexing, _kernels
from ._build import astype, broadcast, elementwise, restore
from ._functions import FORMULAS
from ._node import Node, in_order, make, refusal, storing
from ._partials import apply_partial
from ._tracer import Tracer, as_node

_LINEAR = (
    "mark",
    "stored",
    "astype",
    "view",
    "reshape",
    "broadcast",
    "slice",
    "sum",
    "take",
    "scatter",
    "cumsum",
)


class Linearised:
    """The part of a graph that varies with `inputs`, with kernels that keep their residuals."""

    def __init__(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> None:
        self.inputs = inputs
        self.varying = set(inputs)
        self.order: list[Node] = []
        self.results: dict[Node, list[Node]] = {}
        copies: dict[Node, Node] = {}
        for node in in_order(outputs):
            args = [copies.get(arg, arg) for arg in node.args]
            if node in self.varying or (args == list(node.args) and not self.varying.intersection(args)):
                continue
            copies[node] = copy = self._copy(node, args)
            if copy.dtype.kind in "fc" and self.varying.intersection(args) and copy not in self.varying:
                self.varying.add(copy)
                self.order.append(copy)
        self.outputs = [copies.get(node, node) for node in outputs]

    def _copy(self, node: Node, args: list[Node]) -> Node:
        if node.op == "kernel" and self.varying.intersection(args):
            results = _kernels.call_kernel(node.param[0].with_residuals(), node.param[1], args, node.dtype)
            call = results[0].args[0]
            self.results[call] = results
            return call
        # The mark of an enclosing derivative keeps its identity, since nothing under it varies here.
        copy = (
            node
            if args == list(node.args)
            else make(
                node.op, args, node.param, node.shape, node.dtype, is_weak=node.is_weak, bound=node.bound
            )
        )
        if node.op == "result" and args[0].op == "solve":
            self.results[args[0]] = [copy]
        return copy

    def _operation(self, call: Node) -> tuple[Operation, list[int], list[object], list[Tracer]]:
        operation = call.param if call.op == "solve" else Reduction(*call.param)
        wrt = [position for position, arg in enumerate(call.args) if arg in self.varying]
        args = [arg.value if arg.op == "literal" and arg.is_weak else Tracer(arg) for arg in call.args]
        return operation, wrt, args, [Tracer(result) for result in self.results[call]]

    def push_forward(self, given: Sequence[Node]) -> list[Node]:
        tangents = dict(zip(self.inputs, given, strict=True))
        of_calls: dict[Node, list[Tracer | None]] = {}
        with storing():
            for node in self.order:
                if not any(arg in tangents or arg in of_calls for arg in node.args):
                    continue
                if node.op in ("kernel", "solve"):
                    operation, wrt, args, results = self._operation(node)
                    wrt = [position for position in wrt if node.args[position] in tangents]
                    of_calls[node] = operation.push_forward(
                        wrt, args, results, [Tracer(tangents[node.args[k]]) for k in wrt]
                    )
                    continue
                own = (
                    of_calls[node.args[0]][node.param]
                    if node.op == "result"
                    else _tangent(node, [tangents.get(arg) for arg in node.args])
                )
                if own is not None:
                    tangents[node] = _like(as_node(own), node)
            return [tangents.get(node) or _zeros(node) for node in self.outputs]

    def pull_back(self, given: Sequence[Node]) -> list[Node]:
        cotangents: dict[Node, Node] = {}

        def add(node: Node, cotangent: Node | None) -> None:
            if cotangent is not None and node in self.varying:
                own = _like(cotangent, node)
                cotangents[node] = elementwise("add", cotangents[node], own) if node in cotangents else own

        with storing():
            for node, cotangent in zip(self.outputs, given, strict=True):
                add(node, cotangent)
            for node in reversed(self.order):
                if node.op in ("kernel", "solve"):
                    operation, wrt, args, results = self._operation(node)
                    own = [Tracer(cotangents[r]) if r in cotangents else None for r in self.results[node]]
                    for position, found in zip(
                        wrt, operation.pull_back(wrt, args, results, own), strict=True
                    ):
                        add(
                            node.args[position],
                            None if found is None else _summed(as_node(found), node.args[position]),
                        )
                elif node in cotangents and node.op != "result":
                    for position, arg in enumerate(node.args):
                        if arg in self.varying:
                            add(arg, _cotangent(node, position, cotangents[node]))
            return [cotangents.get(node) or _zeros(node) for node in self.inputs]


def _zeros(node: Node) -> Node:
    return _build.full(node.shape, 0, node.dtype)


def _like(x: Node, model: Node) -> Node:
    return broadcast(astype(x, model.dtype), model.shape)


def _summed(x: Node, model: Node) -> Node:
    """The transpose of a broadcast from `model`."""
    if x.size == model.size:
        return _build.reshape(x, model.shape)
    shape = (1,) * (x.ndim - model.ndim) + model.shape
    axes = tuple([axis for axis in range(x.ndim) if shape[axis] != x.shape[axis]])
    return _build.reshape(_build.reduce_axes("sum", x, axes), model.shape)


def _refuse(node: Node) -> Exception:
    cause = "complex arithmetic" if node.dtype.kind == "c" else node.op
    return refusal(
        f"kred has no derivative of {cause}", "compute it outside, or use a framework's autodiff", node.line
    )


def _winners(node: Node) -> Node:
    """The entries that a min or a max picks. The lowest index wins a tie, as in a kernel."""
    x, mask = node.args[0], None
    for axis in reversed(node.param):
        index = restore(_build.reduce_axes(f"arg{node.op}", x, (axis,)), [axis])
        own = elementwise("equal", index, restore(_build.iota(x.shape[axis]), range(1, x.ndim - axis)))
        mask = own if mask is None else elementwise("logical_and", mask, own)
        x = restore(_build.reduce_axes(node.op, x, (axis,)), [axis])
    assert mask
    return mask


def _tangent(node: Node, tangents: list[Node | None]) -> Node | None:
    if any(own.dtype.kind == "c" for own in (node, *node.args)):
        raise _refuse(node)
    given = [(position, tangent) for position, tangent in enumerate(tangents) if tangent]
    first = given[0][1]
    if node.op in ("mark", "stored", "astype", "broadcast"):
        return first
    if node.op in _LINEAR or node.op == "concatenate":
        args = [
            own or (arg if arg.dtype.kind in "iu" else _zeros(arg))
            for own, arg in zip(tangents, node.args, strict=True)
        ]
        return (
            _build.view(first, node.param)
            if node.op == "view"
            else make(node.op, args, node.param, node.shape, node.dtype)
        )
    if node.op in ("min", "max"):
        return _build.reduce_axes(
            "sum", elementwise("where", _winners(node), first, _build.literal(0)), node.param
        )
    if node.op == "matmul":
        terms = [
            _build.matmul(*[own if k == position else node.args[k] for k in (0, 1)])
            for position, own in given
        ]
    elif node.op in FORMULAS:
        terms = [term for position, own in given if (term := apply_partial(node, position, own))]
    else:
        raise _refuse(node)
    return None if not terms else terms[0] if len(terms) == 1 else elementwise("add", *terms)


def _flipped(x: Node, axis: int) -> Node:
    return _indexing.take_slice(x, axis, range(x.shape[axis])[::-1])


def _cotangent(node: Node, position: int, cotangent: Node) -> Node | None:
    x = node.args[position]
    if "c" in (x.dtype.kind, node.dtype.kind):
        raise _refuse(node)
    match node.op:
        case "mark" | "stored" | "astype":
            return cotangent
        case "view" | "reshape" if cotangent.op == "broadcast" and not cotangent.args[0].shape:
            return cotangent.args[0]
        case "view":
            return _build.view(
                cotangent, [node.param.index(a) if a in node.param else None for a in range(x.ndim)]
            )
        case "reshape":
            return _build.reshape(cotangent, x.shape)
        case "broadcast":
            return _summed(cotangent, x)
        case "sum":
            is_uniform = cotangent.op == "broadcast" and not cotangent.args[0].shape
            return (
                cotangent.args[0]
                if is_uniform
                else restore(cotangent, node.param)
                if node.shape
                else cotangent
            )
        case "min" | "max":
            return elementwise("where", _winners(node), restore(cotangent, node.param), _build.literal(0))
        case "cumsum":
            return _flipped(
                make("cumsum", (_flipped(cotangent, node.param),), node.param, x.shape, x.dtype), node.param
            )
        case "slice":
            return _embedded(cotangent, x, *node.param)
        case "concatenate":
            start = sum(arg.shape[node.param] for arg in node.args[:position])
            return _indexing.take_slice(cotangent, node.param, range(start, start + x.shape[node.param]))
        case "take":
            return _build.scatter(cotangent, node.args[1], x.shape[0])
        case "scatter":
            return _build.take(cotangent, node.args[1])
        case "matmul":
            other = _build.view(node.args[1 - position], [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2])
            return _build.matmul(other, cotangent) if position else _build.matmul(cotangent, other)
    if node.op not in FORMULAS:
        raise _refuse(node)
    term = apply_partial(node, position, cotangent)
    return term and _summed(_like(term, node), x)


def _embedded(part: Node, whole: Node, axis: int, taken: range) -> Node:
    """The transpose of a slice."""

    def zeros(length: int) -> Node:
        return _build.full((*whole.shape[:axis], length, *whole.shape[axis + 1 :]), 0, whole.dtype)

    if not taken:
        return _zeros(whole)
    if taken.step == 1:
        parts = zeros(taken.start), part, zeros(whole.shape[axis] - taken.stop)
        return _build.concatenate([own for own in parts if own.shape[axis]], axis)
    places = np.full(whole.shape[axis], len(taken))
    places[np.asarray(taken)] = np.arange(len(taken))
    indices = restore(_build.constant(places), [other for other in range(whole.ndim) if other != axis])
    return _indexing.select(_build.concatenate([part, zeros(1)], axis), {axis: indices})
