"""Turns one reduction of a pairwise array into a call of a kernel, by way of a lazy tensor."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._lazy import LazyTensor, Pm, Vi, Vj
from . import _build
from ._functions import formula_of
from ._indexing import FOLDS, POINTWISE
from ._labels import Labels, insert, label, peel, place
from ._node import Node, Steps, each, recurse, refusal
from ._tracer import Tracer

RANKINGS = ("Kmin", "argKmin", "Kmax", "argKmax")

_EXACT_IN_FLOAT32 = 2**24
# Veltkamp's splitting rounds to 24 bits.
_TO_FLOAT32 = "WithDerivative(Where(Abs(a) < 1e38, a * 536870913 - (a * 536870913 - a), a), Tangent(a))"


class NoFormula(Exception):
    """The terms hold something that only an array can give."""


class Axis(NamedTuple):
    number: int
    length: int


class Term(NamedTuple):
    """Its features are these axes, flattened."""

    tensor: LazyTensor
    features: tuple[Axis, ...]


def is_sweep(node: Node) -> bool:
    if node.op in FOLDS or node.op == "logsumexp":
        return node.pair is None and _build.is_along_pair(node.args[0], node.param[0])
    return node.op in RANKINGS or node.op == "softmax_sum"


def partner(node: Node) -> tuple[Any, ...]:
    """What one sweep would give along with an extremum: its index, or the reverse."""
    return node.op[3:] if node.op.startswith("arg") else f"arg{node.op}", node.args, node.param


def sweep(node: Node, is_paired: bool = False) -> Node:
    """An equal node that calls a kernel. The kernel's arguments may hold further sweeps."""
    axis = node.param[0]
    shape = np.broadcast_shapes(*[arg.shape for arg in node.args])
    names = tuple([Axis(*item) for item in enumerate(shape)])
    pair: Any = node.param[1] if node.op == "softmax_sum" else node.args[0].pair
    i, j = names[sum(pair) + 2 * len(shape) - axis], names[axis]
    # The exponent of a softmax has one feature, so its other axes must be batch axes.
    forced = label(node.args[0], names) if node.op in ("softmax_sum", "logsumexp") else ()
    others = [name for name in names if name not in (i, j) and name.length != 1]
    batch = [name for name in others if name < min(i, j) or name in forced]

    lowering = _Lowering(batch, i, j, _working_dtype(node))
    terms = [lowering.lower(arg, names) for arg in node.args]
    tensor, features = lowering.spanning(terms[0].tensor), terms[-1].features
    k = [Axis(axis, node.param[1])] if node.op in RANKINGS else []
    method, gives_index = node.op.removeprefix("arg"), node.op.startswith("arg")
    if node.op == "softmax_sum":
        result = tensor.sumsoftmaxweight(terms[1].tensor, -2)
    else:
        reduction = getattr(tensor, f"{method}_arg{method}" if is_paired else node.op)
        result = reduction(*[own.length for own in k], -2)
        result = result[gives_index] if is_paired else result

    found = result._node
    rank = found.ndim - 1 - len(k) - (1 if not k or tensor.ndim > 1 else 0)
    own = (*batch[len(batch) - rank :], i, *k, *features)
    found = _build.reshape(found, (*found.shape[:rank], *[name.length for name in own[rank:]]))
    order = [*names[:axis], *k, *names[axis + 1 :]]
    return _build.broadcast(_build.astype(place(found, label(found, own), order), node.dtype), node.shape)


def as_entries(node: Node) -> Node:
    """An equal node that stores a pairwise array's entries, but none of the terms behind them."""
    assert node.pair
    names = tuple([Axis(*item) for item in enumerate(node.shape)])
    i, j = (names[axis] for axis in node.pair)
    batch = [name for name in names if name not in (i, j) and name.length != 1]
    lowering = _Lowering(batch, i, j, _working_dtype(node))
    found = lowering.spanning(lowering.lower(node, names).tensor).dense()._node
    found = place(found, label(found, (*batch, i, j)), names)
    return _build.broadcast(_build.astype(found, node.dtype), node.shape)


def by_kernel(node: Node) -> Node:
    """An elementwise function that array libraries lack."""
    x = node.args[0]
    column = Vi(Tracer(_build.reshape(x, (x.size, 1))))
    found = _apply(formula_of(node.op), [column], 1).sum(-2)._node
    return _build.astype(_build.reshape(found, x.shape), node.dtype)


def _working_dtype(root: Node) -> np.dtype[Any]:
    """Integers and masks are floats in a kernel, so one may need float64."""
    dtype, pending, seen = _build.FLOAT32, [root], set()
    while pending:
        node = pending.pop()
        if node in seen or node.is_weak:
            continue
        seen.add(node)
        kind = node.dtype.kind
        if kind == "c":
            remedy = "work with its real and imaginary parts, or use kred.LazyTensor"
            raise refusal("a pairwise array is complex", remedy, node.line)
        wraps = kind == "u" or (kind == "i" and node.dtype.itemsize < 4)
        if wraps and node.pair and node.op in ("add", "subtract", "multiply", "square", "power", "negative"):
            cause = f"pairwise arithmetic in {node.dtype} would wrap around in NumPy, but not here"
            raise refusal(cause, "convert with .astype(np.float32) first", node.line)
        is_index = node is root and node.op.startswith("arg")
        if node.dtype == _build.FLOAT64 or (kind in "iu" and node.bound > _EXACT_IN_FLOAT32 and not is_index):
            dtype = _build.FLOAT64
        if node.pair or node is root:
            pending += node.args
    return dtype


def _apply(formula: str, operands: Sequence[LazyTensor], width: int) -> LazyTensor:
    letters = re.findall(r"\b[abc]\b", formula)
    template = "(" + re.sub(r"\b[abc]\b", "{}", formula) + ")"
    return LazyTensor._join(template, width, *[operands["abc".index(letter)] for letter in letters])


def _width(features: Sequence[Axis]) -> int:
    return math.prod(name.length for name in features)


def _arranged(term: Term, wanted: Sequence[Axis]) -> LazyTensor:
    """The term with these features, in this order."""
    tensor, features = term
    if missing := [name for name in wanted if name not in features]:
        spread = f"TensorProd(a, SumT(1, {_width(missing)}))" if features else f"SumT(a, {_width(missing)})"
        tensor, features = _apply(spread, [tensor], _width(wanted)), (*features, *missing)
    if features == tuple(wanted):
        return tensor
    lengths, order = [name.length for name in features], [features.index(name) for name in wanted]
    return _apply(f"Permute(a, {lengths}, {order})", [tensor], _width(wanted))


class _Lowering:
    def __init__(self, batch: Sequence[Axis], i: Axis, j: Axis, dtype: np.dtype[Any]) -> None:
        self.batch, self.i, self.j, self.dtype = batch, i, j, dtype
        self.known: dict[Any, Any] = {}

    def lower(self, node: Node, names: Labels) -> Term:
        self.first_inner = len(names)
        return recurse(self._visit, *peel(node, names), known=self.known)  # type: ignore[no-any-return]

    def spanning(self, tensor: LazyTensor) -> LazyTensor:
        """The tensor with all its points, even if it is the same for those of one side."""
        for name, length in (self.i, tensor.ni), (self.j, tensor.nj):
            if length != name.length:
                zeros = _build.full((name.length,), 0, self.dtype)
                tensor = _apply("a + b", [tensor, self._operand(zeros, (name,)).tensor], tensor.ndim)
        return tensor

    def _visit(self, node: Node, labels: tuple[Any, ...]) -> Steps:
        if self.i not in labels or self.j not in labels:
            return self._operand(node, labels)
        if node.pair and node.op in FOLDS:
            number = max(self.first_inner, *[name.number + 1 for name in labels if name])
            inner = Axis(number, node.args[0].shape[node.param[0]])
            return _fold(node.op, (yield peel(node.args[0], insert(labels, node.param[0], inner))), inner)
        if not node.pair or node.op not in POINTWISE:
            raise NoFormula
        # Each use of a number is an operand of its own, so that its value never changes the kernel.
        arrays = iter((yield from each(peel(arg, labels) for arg in node.args if arg.op != "literal")))
        terms = [Term(Pm(float(arg.value)), ()) if arg.op == "literal" else next(arrays) for arg in node.args]
        truncates = node.op == "astype" and node.dtype.kind in "iu" and node.args[0].dtype.kind == "f"
        if node.op == "astype" and (node.args[0].dtype, node.dtype) == (_build.FLOAT64, _build.FLOAT32):
            return Term(_apply(_TO_FLOAT32, [terms[0].tensor], terms[0].tensor.ndim), terms[0].features)
        if node.op in ("astype", "broadcast") and not truncates:
            return terms[0]
        features = tuple(sorted({name for term in terms for name in term.features}))
        tensors = [_arranged(term, features) if term.features else term.tensor for term in terms]
        exponent = node.args[-1].value if node.args[-1].op == "literal" else None
        formula = formula_of("trunc" if truncates else node.op, exponent)
        return Term(_apply(formula, tensors, _width(features)), features)

    def _operand(self, node: Node, labels: tuple[Any, ...]) -> Term:
        if node.op == "literal":
            return Term(Pm(float(node.value)), ())
        features = tuple(sorted({*labels} - {None, self.i, self.j, *self.batch}))
        if not _width(features) > 0:
            raise NoFormula
        batch = self.batch if any(name in labels for name in self.batch) else []
        points = [name for name in (self.i, self.j) if name in labels]
        placed = place(_build.astype(node, self.dtype), labels, [*batch, *points, *features])
        rank = len(batch) + len(points)
        array: Any = Tracer(_build.reshape(placed, (*placed.shape[:rank], _width(features))))
        return Term((Pm if not points else Vi if points[0] == self.i else Vj)(array), features)


def _fold(op: str, term: Term, inner: Axis) -> Term:
    if inner.length == 0:
        raise NoFormula
    rest = tuple([name for name in term.features if name != inner])
    tensor, width = _arranged(term, (*rest, inner)), _width(rest)
    if not rest:
        return Term(getattr(tensor, op)(-1), ())
    if op == "sum":
        return Term(_apply(f"MatVecMult(a, SumT(1, {inner.length}))", [tensor], width), rest)
    parts = [getattr(tensor.extract(k * inner.length, inner.length), op)(-1) for k in range(width)]
    return Term(LazyTensor.concatenate(parts), rest)
