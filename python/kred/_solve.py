"""`kred.solve`: the checks of its arguments, and the choice of an array library."""

import math
import numbers
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from . import _arrays, _checks, _frameworks
from ._conjugate_gradients import Stopping
from ._kernel import Kernel
from ._system import WHOLE, System
from .ranges import _for_call


def solve(
    kernel: Kernel,
    arguments: Sequence[Any] | Mapping[str, Any],
    unknown: str | int,
    *,
    alpha: Any = 0.0,
    tol: float | None = None,
    atol: float = 0.0,
    max_iterations: int | None = None,
    preconditioner: Any = None,
    ranges: Any = None,
    device: Any = None,
) -> Any:
    """The array a for which `alpha * a + kernel(.., a, ..) = b`, by conjugate gradients.

    `kernel` is a sum that is linear and symmetric in the argument `unknown`, a name or a position. That
    argument's place in `arguments` holds b. Each column of each batch item stops when the norm of its
    residual is at most `tol * |b|` or `atol * sqrt(rows)`; otherwise there is a `ConvergenceWarning`.
    `preconditioner` approximates the inverse matrix, as a function or by its `@`.
    """
    return run(kernel, arguments, unknown, alpha, tol, atol, max_iterations, preconditioner, ranges, device)


def run(*arguments: Any, **options: Any) -> Any:
    """`_run`, out of a tracer's sight: the number of iterations depends on the values."""
    function = sys.modules["torch"].compiler.disable(_run) if _frameworks.is_traced() else _run
    return function(*arguments, **options)


def _run(
    kernel: Kernel,
    arguments: Sequence[Any] | Mapping[str, Any],
    unknown: str | int,
    alpha: Any,
    tol: float | None,
    atol: float,
    max_iterations: int | None = None,
    preconditioner: Any = None,
    ranges: Any = None,
    device: Any = None,
    small: float = 0.0,
    parts: tuple[int | slice, ...] = WHOLE,
) -> Any:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"kernel must be a kred.Kernel, not {_checks.type_name(kernel)}")
    if isinstance(arguments, Mapping):
        arguments = kernel._bind((), dict(arguments))
    elif isinstance(arguments, (list, tuple)):
        arguments = kernel._bind(tuple(arguments), {})
    else:
        raise TypeError(f"arguments must be a list, a tuple or a dict, not {_checks.type_name(arguments)}")
    alpha, preconditioner, ranges, *arguments = _frameworks.unwrap(
        (alpha, preconditioner, ranges, *arguments)
    )
    if not (preconditioner is None or callable(preconditioner) or hasattr(preconditioner, "__matmul__")):
        raise TypeError(
            f"preconditioner must be a function or a matrix, not {_checks.type_name(preconditioner)}"
        )
    stopping = Stopping(
        None if tol is None else tolerance(tol, "tol"),
        tolerance(atol, "atol"),
        None if max_iterations is None else _checks.integer(max_iterations, "max_iterations", 0, sys.maxsize),
        small,
    )
    if ranges is not None and not _frameworks.is_for_graphs(ranges):
        # Read once, and copied: the backward pass must not see later changes to the caller's array.
        ranges = _for_call(ranges, kernel._signature.reduced_axis).copy()
    options = {name: value for name, value in (("ranges", ranges), ("device", device)) if value is not None}
    system = System(kernel, _position(kernel, unknown), stopping, preconditioner, options, parts)
    if isinstance(alpha, numbers.Real):
        alpha = float(alpha)
    return solve_system(system, alpha, arguments)


def solve_system(system: System, alpha: Any, arguments: Sequence[Any]) -> Any:
    adapter = _frameworks.adapter_of([*arguments, alpha])
    if adapter is not None:
        return adapter.solve(system, alpha, arguments)
    operands = _arrays.normalise(arguments, system.kernel._signature)
    return system.solve_plainly(np, _arrays.operand(alpha, "alpha"), operands)


def tolerance(value: Any, name: str) -> float:
    try:
        if isinstance(value, (str, bytes)):
            raise TypeError
        number = float(value)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a number, not {_checks.type_name(value)}") from None
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} must be finite and at least 0, not {number}")
    return number


def _position(kernel: Kernel, unknown: str | int) -> int:
    signature = kernel._signature
    if len(signature.results) != 1 or signature.results[0].is_index or signature.results[0].rank != 2:
        raise ValueError("the kernel must be a sum with one result, to act as a matrix")
    if not isinstance(unknown, str):
        position = _checks.integer(unknown, "unknown", 0, len(signature.names) - 1)
    elif unknown and unknown in signature.names:
        position = signature.names.index(unknown)
    else:
        raise ValueError(f"the unknown '{unknown}' is no argument: {kernel._expected()}")
    slot = signature.arguments[position]
    if slot.is_index or slot.role not in ("i", "j"):
        raise ValueError(f"the unknown must be a Vi or Vj variable, and {signature.labels[position]} is not")
    return position
