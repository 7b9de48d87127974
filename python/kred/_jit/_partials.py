"""The derivatives of elementwise functions. The compiler derives each, and prints it as a formula."""

import ast
import functools
import math
from collections.abc import Callable

from .._kernel import compile
from ._build import astype, elementwise, literal
from ._functions import FORMULAS, formula_of
from ._node import Node

_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power"},
    **{ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater", ast.GtE: "greater_equal"},
    **{ast.Eq: "equal", ast.NotEq: "not_equal"},
}
_NAMES = {
    formula.partition("(")[0]: name
    for name, formula in FORMULAS.items()
    if formula.endswith(("(a)", "(a, b)")) and formula.count("(") == 1
}
_NAMES["Where"] = "where"


@functools.lru_cache(maxsize=256)
def _derived(formula: str, variable: str) -> list[ast.stmt]:
    aliases = [f"{name}=Pm(1)" for name in ("a", "b", "c", "tangent")]
    text = compile(f"Diff({formula}, {variable}, tangent)", aliases).formula()
    return ast.parse(text.partition("\n")[2]).body


def apply_partial(node: Node, position: int, tangent: Node) -> Node | None:
    """`tangent` times the derivative in one argument, or None for 0. That is its own transpose."""
    exponent = node.args[-1].value if node.args[-1].op == "literal" else None
    formula = "Sqrt(a**2 + b**2)" if node.op == "hypot" else formula_of(node.op, exponent)
    names = {**dict(zip("abc", node.args, strict=False)), "tangent": tangent, "inf": literal(math.inf)}

    def value(tree: ast.AST) -> Node:
        match tree:
            case ast.Name(id=name):
                return names[name]
            case ast.Constant(value=int(number) | float(number)):
                return literal(float(number))
            case ast.UnaryOp(operand=operand):
                return _apply("negative", value(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                result = _apply(_OPERATORS[type(op)], value(left), value(right))
                return astype(result, node.dtype) if isinstance(tree, ast.Compare) else result
            case ast.Call(func=ast.Name(id=name), args=args):
                return _function(name)(*map(value, args))
        raise AssertionError(ast.dump(tree))

    for statement in _derived(formula, "abc"[position]):
        assert isinstance(statement, ast.Assign)
        names[ast.unparse(statement.targets[0])] = value(statement.value)
    return None if _number(names["out"]) == 0 else names["out"]


def _function(name: str) -> Callable[..., Node]:
    special = {"Sum_j": lambda x: x, "Rsqrt": _rsqrt}
    return special.get(name) or functools.partial(_apply, _NAMES[name])


def _rsqrt(x: Node) -> Node:
    """0 at 0, with no division by it."""
    is_zero = _apply("equal", x, literal(0))
    root = _apply("sqrt", _apply("where", is_zero, literal(1.0), x))
    return _apply("where", is_zero, literal(0.0), _apply("divide", literal(1.0), root))


def _number(node: Node) -> object:
    node = node.args[0] if node.op == "broadcast" else node
    return node.value if node.op == "literal" else None


def _apply(name: str, *args: Node) -> Node:
    """Numbers are folded, and factors of 1 dropped. The caller broadcasts the result."""
    args = tuple([arg if _number(arg) is None else arg.args[0] if arg.args else arg for arg in args])
    numbers = [_number(arg) for arg in args]
    if name == "multiply" and 1 in numbers:
        return args[1 - numbers.index(1)]
    if name in ("multiply", "negative") and None not in numbers:
        return literal(float(math.prod(numbers)) * (-1 if name == "negative" else 1))  # type: ignore[arg-type]
    return elementwise(name, *args)
