"""Checks for your own operators. They work on NumPy arrays in float64, and raise AssertionError."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _checks, _frameworks
from ._grid import _evaluate
from ._grid._terms import GridTerm
from ._kernel import Kernel
from .ops import Linear

__all__ = ["check_adjoint", "check_gradients"]


def check_adjoint(operator: Any, x: Any, *arguments: Any, rtol: float = 1e-12, **named: Any) -> None:
    """Check that <A x, y> = <x, A* y> for a random y, to `rtol` times |A x| |y| + |x| |A* y|.

    `operator` is any callable with an `adjoint`. Both get the further arguments.
    """
    x = _widened(np.asarray(x))
    arguments = tuple(map(_widened, arguments))
    image = np.asarray(operator(x, *arguments, **named))
    rng = np.random.default_rng(0)
    y = rng.standard_normal(image.shape)
    if image.dtype.kind == "c":
        y = y + 1j * rng.standard_normal(image.shape)
    back = np.asarray(operator.adjoint(y, *arguments, **named))
    if back.shape != x.shape:
        raise AssertionError(f"the adjoint gives the shape {back.shape}, but x has the shape {x.shape}")
    left, right = np.vdot(y, image), np.vdot(back, x)
    scale = sum(np.linalg.norm(a.ravel()) * np.linalg.norm(b.ravel()) for a, b in [(image, y), (x, back)])
    if not abs(left - right) <= rtol * scale:
        raise AssertionError(f"<A x, y> is {left}, but <x, A* y> is {right}")


def check_gradients(
    subject: Any, *arguments: Any, order: int = 2, step: float = 1e-6, rtol: float = 1e-6, **named: Any
) -> None:
    """Check derivatives in both modes, up to `order`, against central differences along random directions.

    `subject` is a `Kernel`, a linear operator, or a function that returns a term over a grid. Every array
    of floats that it reads is varied, so none should lie within `step` of a kink.
    """
    _checks.integer(order, "order", 1, 8)
    arguments = tuple(map(_widened, arguments))
    named = {name: _widened(value) for name, value in named.items()}
    if isinstance(subject, Kernel):
        kernel, values = subject, list(subject._bind(arguments, named))
    else:
        term = (subject._function if isinstance(subject, Linear) else subject)(*arguments, **named)
        if not isinstance(term, GridTerm):
            raise TypeError(f"subject must return a term over a grid, not {_checks.type_name(term)}")
        kernel, values, _ = _evaluate.bind(term._formula())
    values = [np.array(value, float) if isinstance(value, list) else value for value in values]
    rng = np.random.default_rng(0)
    for level in range(1, order + 1):
        signature = kernel._signature
        wrt = [k for k, value in enumerate(values) if not signature.is_index[k] and np.ndim(value)]
        if not wrt:
            raise ValueError("subject reads no array of floats")
        cotangents = [rng.standard_normal(result.shape) for result in _floats(kernel, values)]
        for position in wrt:
            what = f"the derivative of order {level} in {signature.labels[position]}"
            _check_along(kernel, values, position, cotangents, rng, (step, rtol), what)
        kernel, values = kernel.vjp(wrt), [*values, *cotangents]


def _check_along(
    kernel: Kernel,
    values: list[Any],
    position: int,
    cotangents: list[NDArray[Any]],
    rng: np.random.Generator,
    limits: tuple[float, float],
    what: str,
) -> None:
    step, rtol = limits
    direction = rng.standard_normal(np.shape(values[position]))

    def moved(by: float) -> list[NDArray[Any]]:
        return _floats(
            kernel, [*values[:position], values[position] + by * direction, *values[position + 1 :]]
        )

    ahead, behind = moved(step), moved(-step)
    slopes = [(a - b) / (2 * step) for a, b in zip(ahead, behind, strict=True)]
    tangents = _floats(kernel.jvp(position), [*values, direction])
    for slope, tangent, value in zip(slopes, tangents, ahead, strict=True):
        # A difference loses digits in proportion to the value.
        limit = rtol * _size(slope) + 64 * np.finfo(float).eps / step * _size(value)
        if not (error := _size(tangent - slope)) <= limit:
            raise AssertionError(
                f"{what} is off by {error:.3g} in forward mode, where its size is {_size(slope):.3g}"
            )
    (gradient,) = kernel.vjp(position)(*values, *cotangents)
    products = [tangent * cotangent for tangent, cotangent in zip(tangents, cotangents, strict=True)]
    forward, reverse = sum(product.sum() for product in products), np.vdot(gradient, direction)
    if not abs(forward - reverse) <= rtol * sum(abs(product).sum() for product in products) + 1e-12:
        raise AssertionError(f"{what} gives {reverse} in reverse mode, but {forward} in forward mode")


def _size(array: NDArray[Any]) -> float:
    return float(abs(array).max(initial=0))


def _floats(kernel: Kernel, values: list[Any]) -> list[NDArray[Any]]:
    results = kernel(*values)
    return [r for r in (results if isinstance(results, tuple) else (results,)) if r.dtype.kind == "f"]


def _widened(value: Any) -> Any:
    if _frameworks.adapter_of((value,)) is not None:
        raise TypeError(f"the checks take NumPy arrays, not a {_checks.type_name(value)}")
    is_inexact = isinstance(value, np.ndarray) and value.dtype.kind in "fc"
    return value.astype(np.result_type(value, np.float64)) if is_inexact else value
