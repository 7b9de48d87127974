"""Runs a fused graph, in which every node is stored, with the functions of a library."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _scipy
from ._functions import FORMULAS
from ._indexing import FOLDS
from ._libraries import Library, library_of
from ._node import Node, in_order


def evaluate(
    roots: Sequence[Node], arguments: Sequence[Node], kept: dict[Node, Any] | None = None
) -> list[Any]:
    """The `arguments` have a say in the library, even if no root reads them."""
    leaves = [node for node in (*arguments, *in_order(roots)) if node.op == "array"]
    library = library_of([node.value for node in leaves])
    results, taken = [], {*leaves}
    for root, value in zip(roots, run(roots, library, kept), strict=True):
        # A result is the caller's to change, so it shares memory with nothing.
        owner, repeats = root, False
        while owner.op in ("view", "slice", "reshape", "broadcast", "mark", "stored"):
            owner, repeats = owner.args[0], repeats or owner.op == "broadcast"
        is_shared = owner in taken or kept is not None or repeats
        results.append(library.own(library.copy(value) if is_shared else value))
        taken.add(owner)
    return results


def run(roots: Sequence[Node], library: Library, kept: dict[Node, Any] | None = None) -> list[Any]:
    """With `kept`, every value goes there, and those that are there are used again."""
    order = in_order(roots)
    uses = collections.Counter([*roots, *[arg for node in order for arg in node.args]])
    values = {} if kept is None else kept

    def array(node: Node) -> Any:
        if node.op == "literal":
            return library.constant(np.array(node.value, node.dtype))
        return _scipy.dense(values[node], node)

    for node in order:
        if node in values or node.op == "literal":
            continue
        if (kept_sparse := _scipy.step(node, [values.get(arg) for arg in node.args])) is not None:
            values[node] = kept_sparse
            continue
        if node.op in ("kernel", "solve"):
            args = [
                arg.value
                if arg.op == "literal" and arg.is_weak
                else values[arg]
                if arg in values
                else array(arg)
                for arg in node.args
            ]
        else:
            others = node.args[node.op == "where" :]
            as_numbers = (
                library.takes_numbers and node.op in FORMULAS and any(arg.op != "literal" for arg in others)
            )
            args = [arg.value if as_numbers and arg.op == "literal" else array(arg) for arg in node.args]
        values[node] = _step(node, args, library)
        del args
        uses.subtract(node.args)
        for arg in node.args if kept is None else ():
            if not uses[arg]:
                values.pop(arg, None)
    return [array(root) for root in roots]


def _step(node: Node, args: list[Any], library: Library) -> Any:
    op, x = node.op, args[0] if args else None
    match op:
        case "array":
            return library.read(node)
        case "iota":
            return library.iota(node.size)
        case "mark" | "stored":
            return x
        case "astype":
            return library.cast(x, node.dtype)
        case "broadcast" | "reshape":
            return library.call("reshape" if op == "reshape" else "broadcast_to", x, node.shape)
        case "view":
            return _view(node, x, library)
        case "slice":
            axis, taken = node.param
            forward = taken if taken.step > 0 else taken[::-1]
            key = (
                slice(forward[0], forward[-1] + 1, forward.step if forward.step > 1 else None)
                if taken
                else slice(0)
            )
            sliced = (
                x
                if len(taken) == node.args[0].shape[axis]
                else library.index(x, (*[slice(None)] * axis, key, ...))
            )
            return sliced if taken.step > 0 else library.call("flip", sliced, axis=axis)
        case "concatenate":
            return library.call(op, args, axis=node.param)
        case "cumsum":
            return library.call(op, x, axis=node.param)
        case "sort" | "argsort":
            return library.sort(op, x, node.param)
        case "take":
            return library.take(*args)
        case "scatter":
            return library.scatter(x, args[1], node.shape[0])
        case "kernel":
            return library.kernel(node.param[0], node.param[1], args)
        case "solve":
            return library.solve(node.param, args)
        case "result":
            return library.result(x, node)
    if op in FOLDS:
        return library.call(op, x, axis=node.param[0] if len(node.param) == 1 else node.param)
    value = library.call(op, *args)
    # NumPy 1 widens a scalar that meets a Python number.
    return library.cast(value, node.dtype) if isinstance(value, np.generic) else value


def _view(node: Node, x: Any, library: Library) -> Any:
    shape, moved = node.args[0].shape, [axis for axis in node.param if axis is not None]
    if moved != sorted(moved):
        order = iter(moved)
        axes = tuple([axis if shape[axis] == 1 else next(order) for axis in range(len(shape))])
        x, shape = library.call("transpose", x, axes), tuple([shape[axis] for axis in axes])
    return x if shape == node.shape else library.view(x, shape, node.shape)
