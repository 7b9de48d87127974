"""From the graph of a formula over a grid to its kernel, its operands and its result."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _arrays, _frameworks, _graph, _portable
from .._kernel import Kernel
from .._native import Program
from .._routine import Routine

Shape = tuple[Any, ...]


class Formula(NamedTuple):
    node: _graph.Node
    # The lengths of the grid, and the number of stacked terms or 0.
    grid: Shape
    planes: int
    # 0 if the result has no axis of features.
    features: int


class Call(NamedTuple):
    kernel: Kernel
    arguments: list[Any]
    features: int
    # The result is summed along these batch axes, and the first so many of them are dropped.
    summed: tuple[int, ...] = ()
    dropped: int = 0


class Unknown:
    """Stands for the input of a linear operator: while its adjoint is derived, or for an `array` whose
    lengths are a graph's scalars."""

    def __init__(self, shape: Shape, array: Any = None) -> None:
        self.array = array
        self.shape = shape
        self.ndim = len(shape)

    def __getitem__(self, key: Any) -> Any:
        raise TypeError("a linear operator may read its input only by kred.gather, .shape and .ndim")


def leaf(value: Any, name: str, rank: int = 0, features: int = 0, is_own: bool = False) -> _graph.Node:
    """One reading of an operand. It `is_own` if each point of the grid reads its own row."""
    return (name, rank, features, is_own), (), value


def bind(formula: Formula, y: Any = None) -> tuple[Kernel, list[Any], tuple[Any, ...] | None]:
    """The kernel, its arguments, and the reading of the `Unknown`. If there is one, it is the adjoint."""
    structure, values = _graph.flatten((formula.node,))
    readings = [head for head in structure if type(head) is tuple]
    firsts: list[int] = []
    numbers = []
    for position, value in enumerate(values):
        same = [
            number
            for number, first in enumerate(firsts)
            if type(value) is not float
            and values[first] is value
            and readings[first][1:3] == readings[position][1:3]
        ]
        numbers.append(same[0] if same else len(firsts))
        if not same:
            firsts.append(position)
    unknowns = [number for number, first in enumerate(firsts) if type(values[first]) is Unknown]
    if len(unknowns) > 1:
        raise ValueError("a linear operator must always gather its input by the same number of indices")
    unknown = unknowns[0] if unknowns else -1
    kernel = _compile(structure, tuple(numbers), len(formula.grid), formula.planes, unknown)

    beside = (*values, y)
    arguments = [_argument(values[first], readings[first], beside) for first in firsts]
    arguments.append(_portable.empty_indices((formula.planes,) * bool(formula.planes) + formula.grid, beside))
    return kernel, arguments, readings[firsts[unknown]] if unknowns else None


def compute(formula: Formula, out: Any, device: Any) -> Any:
    return run(prepare(formula), out, device)


def prepare(formula: Formula) -> Call:
    kernel, arguments, unknown = bind(formula)
    if unknown is not None:
        raise ValueError("a linear operator must return its formula, and not compute it")
    return Call(kernel, arguments, formula.features)


def prepare_adjoint(formula: Formula, y: Any, shape: Shape) -> Call:
    """`shape` is that of the operator's input."""
    kernel, arguments, reading = bind(formula, y)
    if reading is None:
        raise ValueError("the operator does not gather its input, so it has no adjoint")
    _, rank, features, _ = reading
    batch = shape[: len(shape) - rank - bool(features)]
    own = (
        (formula.planes,) * bool(formula.planes) + formula.grid + (formula.features,) * bool(formula.features)
    )
    given, wanted = tuple(y.shape), (*batch, *own)
    if len(given) < len(wanted) or any(
        type(a) is int and type(b) is int and a != b and (b != 1 or place < len(own))
        for place, (a, b) in enumerate(zip(given[::-1], wanted[::-1], strict=False))
    ):
        raise ValueError(
            f"y has shape {given}, but the operator gives (..., {', '.join(map(str, wanted))}); "
            "if an operator of your own changes the shape, give kred.ops.linear an input_shape"
        )
    # The input was broadcast along these axes.
    extra = len(given) - len(wanted)
    ones = [extra + axis for axis, n in enumerate(batch) if type(n) is int and n == 1 != given[extra + axis]]
    arguments = [*arguments, y if formula.features else y[..., None]]
    return Call(kernel, arguments, features, (*range(extra), *ones), extra)


def deliver(result: Any, out: Any) -> Any:
    """`result`, or `out` filled with it."""
    if out is None:
        return result
    framework = _frameworks.adapter_of((result,)) or _arrays
    framework.check_target(out, result, "out")
    if out.shape != result.shape:
        raise ValueError(f"out has shape {tuple(out.shape)}, but the result has shape {tuple(result.shape)}")
    framework.fill(out, result)
    return out


def run(call: Call, out: Any, device: Any) -> Any:
    kernel, arguments, features, summed, dropped = call
    if not summed and type(out) is np.ndarray and device is None and _is_apart(out, arguments):
        target = out if features else out[..., None]
        results = kernel._routine.runner.run_into(arguments, target)
        if results is not NotImplemented:
            return (
                out if results[0] is target else deliver(results[0] if features else results[0][..., 0], out)
            )
    result = kernel(*arguments, device=device)
    if summed:
        result = _portable.namespace(result).sum(result, axis=summed, keepdims=True)[(0,) * dropped]
    return deliver(result if features else _portable.squeeze(result, -1), out)


def _is_apart(out: Any, arguments: Sequence[Any]) -> bool:
    return not _frameworks.is_traced() and all(
        type(value) is float or (type(value) is np.ndarray and not np.may_share_memory(out, value))
        for value in arguments
    )


def _argument(value: Any, reading: tuple[Any, ...], beside: Sequence[Any]) -> Any:
    _, rank, features, _ = reading
    if type(value) is Unknown:
        return _portable.empty_indices(value.shape[:-1] if features else value.shape, beside)
    if isinstance(value, (list, tuple)):
        # A list belongs to no framework.
        array = np.asarray(value, float)
        return (array if features else array[..., None]).tolist()
    return value if features or not rank else value[..., None]


@_frameworks.cached
def _compile(
    structure: _graph.Structure, numbers: tuple[int, ...], rank: int, planes: int, unknown: int
) -> Kernel:
    heads, children = _graph.decode(structure)
    leaves = [number for number, head in enumerate(heads) if type(head) is tuple]
    operand_of = dict(zip(leaves, numbers, strict=True))
    operands: dict[int, tuple[str, int, int, bool]] = {}
    for number, operand in operand_of.items():
        name, axes, features, is_own = heads[number]
        is_whole = axes > 0 and (planes > 0 or not is_own or (operand in operands and operands[operand][3]))
        operands[operand] = f"{name} {operand + 1}", axes, features or 1, is_whole

    names = {number: f"a{operand}" for number, operand in operand_of.items()}
    bindings = [f"lead = {int(planes > 0)}; "]
    for number in _graph.children_first(children):
        below = children[number]
        if number == 0 or number in names:
            continue
        if heads[number].startswith("GridGather") and not operands[operand_of[below[0]]][3]:
            names[number] = names[below[0]]
            continue
        names[number] = f"t{number}"
        bindings.append(f"t{number} = {heads[number].format(*map(names.get, below))}; ")
    text = "".join(bindings) + names[children[0][0]]
    routine = Routine(Program.from_grid(text, rank, planes, list(operands.values())))
    return Kernel(routine if unknown < 0 else routine.derive("adjoint", (unknown,)))
