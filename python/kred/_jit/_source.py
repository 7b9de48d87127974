"""Prints a fused graph as a NumPy function, by running it with a library whose arrays are text."""

import ast
import collections
import keyword
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._kernel import Kernel
from .._routine import Routine
from ._evaluate import run
from ._libraries import Library
from ._node import Node, Shape

_OPERATORS = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**", "matmul": "@"},
    **{
        "less": "<",
        "less_equal": "<=",
        "greater": ">",
        "greater_equal": ">=",
        "equal": "==",
        "not_equal": "!=",
    },
}
_MOST_ENTRIES, _LONGEST_TERM = 100_000, 48

_SCATTER = """def scatter(terms, rows, count):
    totals = np.zeros((count, *terms.shape[1:]), terms.dtype)
    np.add.at(totals, rows, terms)
    return totals"""


class Term:
    """An expression, with a `{}` for each of the terms that it reads."""

    def __init__(self, template: str, *parts: "Term") -> None:
        self.template, self.parts = template, parts


def _term(value: Any) -> Term:
    if isinstance(value, Term):
        return value
    if isinstance(value, list):
        return Term(f"[{', '.join(['{}'] * len(value))}]", *map(_term, value))
    return Term(_literal(value))


def _literal(value: Any) -> str:
    return re.sub(r"\b(inf|nan)\b", r"np.\1", repr(value))


class _Printer(Library):
    def __init__(self, names: dict[Node, str]) -> None:
        super().__init__()
        self.names = names
        self.terms: list[Term] = []
        self.helpers: dict[str, str] = {}
        self.kernels: dict[str, str] = {}

    def emit(self, template: str, *parts: Any) -> Term:
        self.terms.append(Term(template, *map(_term, parts)))
        return self.terms[-1]

    def call(self, name: str, *args: Any, **options: Any) -> Term:
        if name in _OPERATORS or name == "negative":
            return self.emit("-{}" if name == "negative" else f"{{}} {_OPERATORS[name]} {{}}", *args)
        if name == "transpose" and args[1] == (1, 0):
            return self.emit("{}.T", args[0])
        texts = ["{}"] * len(args) + [f"{key}={value!r}" for key, value in options.items()]
        return self.emit(f"np.{name}({', '.join(texts)})", *args)

    def index(self, x: Any, key: tuple[Any, ...]) -> Term:
        def text(item: slice) -> str:
            return ":".join(
                "" if n is None else str(n) for n in (item.start, item.stop, item.step)
            ).removesuffix(":")

        return self.emit(f"{{}}[{', '.join(map(text, key[:-1]))}]", x)

    def view(self, x: Any, before: Shape, shape: Shape) -> Term:
        if 1 in before:
            return self.call("reshape", x, shape)
        items = ["None" if length == 1 else ":" for length in shape]
        return self.emit(f"{{}}[{re.sub('(, :)+$', '', ', '.join(items))}]", x)

    def read(self, node: Node) -> Any:
        return Term(self.names[node]) if node in self.names else self.constant(np.asarray(node.value))

    def result(self, results: Any, node: Node) -> Term:
        is_tuple = Kernel(node.args[0].param[0])._gives_tuple
        return self.emit(f"{{}}[{node.param}]", results) if is_tuple else results

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Term:
        return self.emit(f"np.asarray({{}}, {dtype.name!r})", x)

    def constant(self, value: Any) -> Term:
        if math.prod(value.shape) > _MOST_ENTRIES:
            raise ValueError(f"the function reads a constant of shape {value.shape}; make it an argument")
        if not value.size:
            return self.emit(f"np.zeros({value.shape}, {value.dtype.name!r})")
        return self.emit(f"np.array({_literal(value.tolist())}, {value.dtype.name!r})")

    def iota(self, length: int) -> Term:
        return self.call("arange", length)

    def take(self, x: Any, rows: Any) -> Term:
        return self.call("take", x, rows, axis=0)

    def scatter(self, terms: Any, rows: Any, count: int) -> Term:
        self.helpers["scatter"] = _SCATTER
        return self.emit("scatter({}, {}, {})", terms, rows, count)

    def kernel(self, routine: Routine, device: str | None, args: Sequence[Any]) -> Any:
        name = self.kernels.setdefault(routine.text, f"sweep_{len(self.kernels)}")
        text = Kernel(routine).source().replace("def kernel(", f"def {name}(", 1)
        for statement in ast.parse(text).body:
            own = ast.get_source_segment(text, statement) or ""
            self.helpers[getattr(statement, "name", own)] = own
        return self.emit(f"{name}({', '.join(['{}'] * len(args))})", *args)

    def solve(self, operation: Any, args: Sequence[Any]) -> Sequence[Any]:
        raise TypeError("a function that calls a solve has no source")


def identifier(text: str, fallback: str) -> str:
    """Users' names may be anything, such as `<lambda>`."""
    is_taken = re.fullmatch(r"np|scatter|t\d+|sweep_\d+|_.*", text) or keyword.iskeyword(text)
    return text if text.isidentifier() and not is_taken else fallback


def write(
    name: str,
    parameters: Sequence[str],
    names: dict[Node, str],
    roots: Sequence[Node],
    arrange: Callable[[list[Any]], Any],
) -> str:
    """`names` has an expression for each argument, and `arrange` nests the results."""
    printer = _Printer(names)
    results = run(roots, printer)
    uses = collections.Counter([*results, *[part for term in printer.terms for part in term.parts]])
    texts: dict[Term, str] = {}
    lines: list[str] = []

    def text_of(term: Term) -> str:
        if term not in texts:
            # Python's own printer drops the parentheses that are not needed.
            texts[term] = ast.unparse(
                ast.parse(term.template.format(*[f"({text_of(part)})" for part in term.parts]))
            )
        return texts[term]

    for term in printer.terms:
        if uses[term] > 1 or (len(text_of(term)) > _LONGEST_TERM and term not in results):
            lines.append(f"    t{len(lines)} = {text_of(term)}")
            texts[term] = f"t{len(lines) - 1}"
    lines.append(f"    return {arrange([_Verbatim(text_of(term)) for term in results])!r}")
    function = "\n".join([f"def {name}({', '.join(parameters)}):", *lines])
    return "\n\n\n".join(["import numpy as np", *printer.helpers.values(), function]) + "\n"


class _Verbatim(str):
    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)
