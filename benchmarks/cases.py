"""The jobs that are timed, and their inputs.

A case states its kernel twice: as a formula for kred and KeOps, and as array code for the float64
reference, JAX and torch.compile. The array code takes one array per coordinate, because that is the layout
those compilers vectorise best.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# A case with gradients gives a tuple: its values, a k-min's indices, then the gradients.
Result = Array | tuple[Array, ...]
Coordinates = Sequence[Any]
# (array module, x, y, g) -> one array for each component of the kernel
Kernel = Callable[[Any, Coordinates, Coordinates, Any], list[Any]]
Reduction = Literal["Sum", "LogSumExp", "SumSoftMaxWeight", "ArgMin", "ArgKMin", "KMin_ArgKMin"]

NEIGHBOURS = 10
# Below this many rows, the peers also try blocks of j.
FEW_ROWS = 100


class Inputs(NamedTuple):
    """The arguments of every formula: two point clouds, weights on the second, and a scalar."""

    x: Array
    y: Array
    b: Array
    g: Array


@dataclass(frozen=True)
class Case:
    """A reduction over j of the kernel k.

    It is Σ k·b, log Σ exp(k + b), Σ softmax(k)·b, or the smallest k or their indices.
    With `gradients`, the job goes on to differentiate the result in x, y and, if it has any, the weights.
    """

    name: str
    title: str
    formula: str
    kernel: Kernel
    dim: int
    g: float = 1.0
    m: int = 4_000
    n: int = 4_000
    columns: int = 1
    dtype: str = "float32"
    reduction: Reduction = "Sum"
    gradients: bool = False
    neighbours: int = NEIGHBOURS
    normal_points: bool = False

    @property
    def aliases(self) -> list[str]:
        return [f"x=Vi({self.dim})", f"y=Vj({self.dim})", f"b=Vj({self.columns})", "g=Pm(1)"]

    @property
    def k(self) -> int | None:
        """How many least terms are kept."""
        if self.reduction == "ArgMin":
            return 1
        return self.neighbours if "KMin" in self.reduction else None

    @property
    def width(self) -> int:
        """The result's number of columns."""
        point = [0.0] * self.dim
        return self.k or self.columns * len(self.kernel(np, point, point, self.g))

    def inputs(self) -> Inputs:
        """Points normal or uniform in the unit cube, and normal weights, the same in every process."""
        rng = np.random.default_rng(0)
        draw = rng.standard_normal if self.normal_points else rng.random
        x, y = draw((self.m, self.dim)), draw((self.n, self.dim))
        b = rng.standard_normal((self.n, self.columns))
        return Inputs(*(array.astype(self.dtype) for array in (x, y, b, np.array([self.g]))))

    def cotangent(self) -> Array:
        return np.random.default_rng(1).standard_normal((self.m, self.width)).astype(self.dtype)

    def arguments(self) -> list[Array]:
        """The inputs, and for gradients the cotangent."""
        return [*self.inputs(), self.cotangent()] if self.gradients else list(self.inputs())

    def resized(self, side: int) -> "Case":
        return replace(self, m=side, n=side)


def _add_up(terms: Sequence[Any]) -> Any:
    return sum(terms[1:], terms[0])


def _sqdist(x: Coordinates, y: Coordinates) -> Any:
    return _add_up([(p - q) ** 2 for p, q in zip(x, y, strict=True)])


def _dot(x: Coordinates, y: Coordinates) -> Any:
    return _add_up([p * q for p, q in zip(x, y, strict=True)])


@dataclass(frozen=True)
class ProductKernel:
    """A function of the squared distance or of the dot product, which a matrix product gives for many pairs.

    `profile` takes the array module, those values and g.
    """

    product: Literal["sqdist", "dot"]
    profile: Callable[[Any, Any, Any], Any]

    def __call__(self, xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
        return [self.profile(xp, (_sqdist if self.product == "sqdist" else _dot)(x, y), g)]


def _distance2(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    return [_sqdist(x, y)]


def _log_gaussian(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    return [-g * _sqdist(x, y)]


def _gaussian(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    return [xp.exp(-g * _sqdist(x, y))]


def _periodic(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    return [xp.exp(-2 * xp.sin(g * (x[0] - y[0])) ** 2)]


def _cauchy(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    return [1 / (1 + g * _sqdist(x, y))]


def _log_potential(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    return [xp.log(g + _sqdist(x, y))]


def _fourier(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    return [xp.cos(g * _dot(x, y))]


def _gravity(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    inverse_cube = (1 / xp.sqrt(g + _sqdist(x, y))) ** 3
    return [(q - p) * inverse_cube for p, q in zip(x, y, strict=True)]


def _wendland(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    r = g * xp.sqrt(_sqdist(x, y))
    return [xp.maximum(1 - r, 0) ** 4 * (4 * r + 1)]


def matern_profile(xp: Any, d2: Any, g: Any) -> Any:
    r2 = g * d2
    r = xp.sqrt(r2)
    return (1 + r + r2 / 3) * xp.exp(-r)


def _matern(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    return [matern_profile(xp, _sqdist(x, y), g)]


def _power(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    # The base is positive, and XLA vectorises exp and log but not pow.
    return [xp.exp(-g * xp.log(1 + _sqdist(x, y)))]


def _laplace_l1(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    return [xp.exp(-g * _add_up([xp.abs(p - q) for p, q in zip(x, y, strict=True)]))]


def _multiquadric(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    return [xp.sqrt(g + _sqdist(x, y))]


def _tanh(xp: Any, x: Coordinates, y: Coordinates, g: Any) -> list[Any]:
    return [xp.tanh(g * _dot(x, y) - 1)]


_GAUSSIAN = "Exp(-g*SqDist(x,y))*b"
MATERN_FORMULA = "(1+Sqrt(g*SqDist(x,y))+g*SqDist(x,y)/3)*Exp(-Sqrt(g*SqDist(x,y)))*b"
_SIDE = 10_000

GAUSSIAN = Case("W1", "Gaussian sum", _GAUSSIAN, _gaussian, 3, 8, _SIDE, _SIDE)
_LOG_SUM_EXP = Case(
    "W4", "Log-sum-exp", "b-g*SqDist(x,y)", _log_gaussian, 3, 200, _SIDE, _SIDE, reduction="LogSumExp"
)
_NEAREST = Case(
    "W5", "10 nearest neighbours", "SqDist(x,y)", _distance2, 3, 1, _SIDE, _SIDE, reduction="ArgKMin"
)
GAUSSIAN_GRADIENTS = replace(GAUSSIAN, name="W2", title="Gaussian sum + gradients", gradients=True)

WORKLOADS = (
    GAUSSIAN,
    Case("W1t", "Narrow Gaussian sum", _GAUSSIAN, _gaussian, 3, 0.5 / 0.03**2, _SIDE, _SIDE),
    Case("W3", "Gaussian sum, float64", _GAUSSIAN, _gaussian, 3, 8, _SIDE, _SIDE, dtype="float64"),
    _LOG_SUM_EXP,
    _NEAREST,
    Case("W10", "Gaussian sum, 8 rows", _GAUSSIAN, _gaussian, 3, 8, 8, 2_000_000),
    GAUSSIAN_GRADIENTS,
    replace(_LOG_SUM_EXP, name="W4g", title="Log-sum-exp + gradients", gradients=True),
    replace(
        _NEAREST, name="W5g", title="10 least distances + gradients", reduction="KMin_ArgKMin", gradients=True
    ),
)

FORMULAS = (
    Case("periodic", "Periodic", "Exp(-2*Square(Sin(g*(x-y))))*b", _periodic, 1, 6),
    Case("cauchy", "Cauchy", "Inv(1+g*SqDist(x,y))*b", _cauchy, 2, 10),
    Case("log", "Log potential", "Log(g+SqDist(x,y))*b", _log_potential, 2, 0.01),
    Case("fourier", "Fourier sum", "Cos(g*(x|y))*b", _fourier, 3, 10),
    Case("gravity", "Gravity, 3 components", "(y-x)*Pow(Rsqrt(g+SqDist(x,y)),3)*b", _gravity, 3, 0.01),
    Case("wendland", "Wendland", "Pow(ReLU(1-g*Norm2(x-y)),4)*(4*g*Norm2(x-y)+1)*b", _wendland, 3, 2),
    Case("matern", "Matérn 5/2", MATERN_FORMULA, _matern, 4, 5),
    Case("power", "Rational quadratic", "Powf(1+SqDist(x,y),-g)*b", _power, 4, 1.7),
    Case("l1", "L1 Laplace", "Exp(-g*Sum(Abs(x-y)))*b", _laplace_l1, 5, 2),
    Case("columns", "Gaussian, 4 columns", _GAUSSIAN, _gaussian, 6, 2, columns=4),
    Case("multiquadric", "Multiquadric", "Sqrt(g+SqDist(x,y))*b", _multiquadric, 7, 0.1),
    Case("tanh", "Tanh", "Tanh(g*(x|y)-1)*b", _tanh, 8, 0.5),
)

GRADIENT_FORMULAS = tuple(
    replace(case, name=f"{case.name}-g", gradients=True)
    for case in FORMULAS
    if case.name in ("cauchy", "gravity", "wendland", "matern", "columns", "tanh")
)


def gaussian_by_lazy_tensors(lazy_tensor: Callable[[Any], Any], x: Any, y: Any, b: Any, g: float) -> Any:
    """The Gaussian sum in the lazy API that kred and KeOps share."""
    d2 = ((lazy_tensor(x[:, None]) - lazy_tensor(y[None])) ** 2).sum(-1)
    return (-g * d2).exp() @ b
