"""The graph that a traced function leaves.

A node is *stored* if it becomes an array, and *pairwise* if it is an outer product along two axes, its
`pair`, and stays a formula. Axes in `pair` and `spans` count from the end, as broadcasting does.
"""

from __future__ import annotations

import contextlib
import contextvars
import functools
import linecache
import math
import sys
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

Shape = tuple[int, ...]
Spans = frozenset[frozenset[int]]
Line = tuple[str, int]


class Node:
    __slots__ = (
        *("args", "bound", "dtype", "is_constant", "is_weak", "line"),
        *("op", "pair", "param", "plain", "shape", "spans", "value"),
    )

    def __init__(self, op: str, args: Sequence[Node], param: Any, shape: Shape, dtype: Any) -> None:
        self.op, self.args, self.param, self.shape = op, tuple(args), param, shape
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        # Of an "array" or a "literal".
        self.value: Any = None
        self.pair: tuple[int, int] | None = None
        # The sets of axes along which one stored operand varies.
        self.spans: Spans = _whole_span(shape)
        # Whether it reads no argument, and whether it yields to other dtypes as a Python number does.
        self.is_constant: bool = all(arg.is_constant for arg in args)
        self.is_weak: bool = bool(args) and not shape and all(arg.is_weak for arg in args)
        # The greatest magnitude of an integer.
        self.bound = 1.0 if self.dtype.kind == "b" else math.inf
        # Makes an equal node that suits stored operands better.
        self.plain: Callable[[], Node] | None = None
        self.line = users_line()

    def with_args(self, args: tuple[Node, ...]) -> Node:
        """A copy with these arguments. It drops `plain`, which would keep the old ones alive."""
        copy = Node.__new__(Node)
        copy.op, copy.args, copy.param, copy.value, copy.plain = self.op, args, self.param, self.value, None
        copy.shape, copy.dtype, copy.pair, copy.spans = self.shape, self.dtype, self.pair, self.spans
        copy.bound, copy.line = self.bound, self.line
        copy.is_constant, copy.is_weak = self.is_constant, self.is_weak
        return copy

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@functools.lru_cache(maxsize=256)
def _whole_span(shape: Shape) -> Spans:
    return frozenset([frozenset(axis for axis in range(-len(shape), 0) if shape[axis] != 1)])


class Trace:
    def __init__(self) -> None:
        # Equal expressions are one node.
        self.nodes: dict[Hashable, Node] = {}
        # For entries of a pairwise array, the way to an equal node that has a kernel's roundings.
        self.entries: dict[Node, Callable[[], Node]] = {}
        # What is compared with a pairwise array. A kernel that gives indices keeps its roundings as written.
        self.compared: set[Node] = set()
        # While set, no new node is pairwise.
        self.stores = False

    @contextlib.contextmanager
    def entered(self) -> Iterator[Trace]:
        token = current.set(self)
        try:
            yield self
        finally:
            current.reset(token)


current: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("trace", default=None)


def trace() -> Trace:
    if (found := current.get()) is None:
        raise refusal(
            "a traced array is used after its function has returned, or on another thread",
            "return it from the function",
        )
    return found


@contextlib.contextmanager
def storing() -> Iterator[None]:
    own = trace()
    before, own.stores = own.stores, True
    try:
        yield
    finally:
        own.stores = before


def make(op: str, args: Sequence[Node], param: Any, shape: Shape, dtype: Any, **facts: Any) -> Node:
    nodes, key = trace().nodes, (op, tuple(args), param, shape, np.dtype(dtype), facts.get("pair"))
    if (node := nodes.get(key)) is None:
        nodes[key] = node = Node(op, args, param, shape, dtype)
        for name, fact in facts.items():
            setattr(node, name, fact)
    return node


def in_order(roots: Iterable[Node]) -> list[Node]:
    """Each node once, after its arguments."""
    order: list[Node] = []
    seen: set[Node] = set()
    path: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(roots))]
    while path:
        node, remaining = path[-1]
        for arg in remaining:
            if arg not in seen:
                seen.add(arg)
                path.append((arg, iter(arg.args)))
                break
        else:
            path.pop()
            if node is not None:
                order.append(node)
    return order


Steps = Generator[tuple[Any, ...], Any, Any]


def recurse(function: Callable[..., Steps], *arguments: Any, known: dict[Any, Any] | None = None) -> Any:
    """Runs a generator that yields its recursive calls, each once. A long loop is too deep for Python."""
    known = {} if known is None else known
    stack, result = [(arguments, function(*arguments))], None
    while stack:
        key, steps = stack[-1]
        try:
            call = steps.send(result)
        except StopIteration as stop:
            known[key] = result = stop.value
            stack.pop()
            continue
        result = known.get(call)
        if result is None:
            stack.append((call, function(*call)))
    return result


def each(calls: Iterable[tuple[Any, ...]]) -> Generator[tuple[Any, ...], Any, list[Any]]:
    """The results of several recursive calls."""
    results = []
    for call in calls:
        results.append((yield call))
    return results


def users_line() -> Line:
    frame = sys._getframe(1)
    while frame.f_back and _is_library(str(frame.f_globals.get("__name__"))):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


@functools.lru_cache(maxsize=256)
def _is_library(module: str) -> bool:
    return module.partition(".")[0] in ("kred", "numpy", "scipy", "contextlib", "array_api_compat")


def refusal(
    cause: str, remedy: str, line: Line | None = None, kind: type[Exception] = TypeError
) -> Exception:
    path, number = line or users_line()
    text = linecache.getline(path, number).strip()
    return kind(f'{cause}; {remedy}\n  File "{path}", line {number}' + (f"\n    {text}" if text else ""))
