"""Reductions. Over j they give an array of shape (batch..., M, width), and over i (batch..., N, width)."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict, Unpack, cast, overload

from .. import _checks, _graph, _portable, _shapes
from .._checks import MAX_WIDTH
from .._graph import Node
from .._shapes import FEATURE_AXIS
from . import _kernels
from ._term import Operand, Term, make, refuse_complex
from ._views import Views

if TYPE_CHECKING:
    from . import LazyTensor

# The compiler's reductions, under the names of the methods.
_REDUCTIONS = {
    "sum": "Sum",
    "mean": "Mean",
    "prod": "Prod",
    "min": "Min",
    "max": "Max",
    "argmin": "ArgMin",
    "argmax": "ArgMax",
    "min_argmin": "Min_ArgMin",
    "max_argmax": "Max_ArgMax",
    "Kmin": "KMin",
    "Kmax": "KMax",
    "argKmin": "ArgKMin",
    "argKmax": "ArgKMax",
    "Kmin_argKmin": "KMin_ArgKMin",
    "Kmax_argKmax": "KMax_ArgKMax",
    "logsumexp": "LogSumExp",
    "sumsoftmaxweight": "SumSoftMaxWeight",
}
_EXPONENTIAL = ("LogSumExp", "SumSoftMaxWeight")
_LINEAR = ("Sum", "Mean")


class Options(TypedDict, total=False):
    """What every reduction over i or j takes."""

    device: Any
    ranges: Any
    tol: float | None
    skip_nan: bool
    accumulate: str


def run(
    method: str,
    roots: tuple[Node, ...],
    reduction: str | tuple[str, ...],
    axis: int,
    k: int | None,
    options: Options,
) -> Any:
    structure, values = _graph.flatten(roots)
    if not options:
        return _kernels.kernel_of(structure, reduction, axis, k)(*values)
    _check_names(method, options)
    skip_nan, accumulate = options.get("skip_nan", False), options.get("accumulate", "block")
    kernel = _kernels.kernel_of(structure, reduction, axis, k, skip_nan, accumulate)
    return kernel(*values, device=options.get("device"), ranges=options.get("ranges"), tol=options.get("tol"))


def _check_names(method: str, options: Options) -> None:
    for name in options:
        if name not in ("device", "ranges", "tol", "skip_nan", "accumulate"):
            raise TypeError(f"LazyTensor.{method}() got an unexpected keyword argument '{name}'")


class _AnyAxisMethod(Protocol):
    @overload
    def __call__(self, axis: Literal[-1] = ...) -> LazyTensor: ...
    @overload
    def __call__(self, axis: int | None = ..., dim: int | None = ..., **options: Unpack[Options]) -> Any: ...


class _PointAxisMethod(Protocol):
    def __call__(self, axis: int | None = ..., dim: int | None = ..., **options: Unpack[Options]) -> Any: ...


class _RankingMethod(Protocol):
    def __call__(
        self, K: int, axis: int | None = ..., dim: int | None = ..., **options: Unpack[Options]
    ) -> Any: ...


def _over_any_axis(name: str, doc: str) -> _AnyAxisMethod:
    reduction = _REDUCTIONS[name]
    template = None if name in ("mean", "prod") else f"{reduction}({{}})"

    def method(
        self: Reductions, axis: int | None = None, dim: int | None = None, **options: Unpack[Options]
    ) -> Any:
        if dim is not None or not (axis is None or (type(axis) is int and axis == -1)):
            chosen = _shapes.axis_of(self._extent, axis, dim)
            if chosen != FEATURE_AXIS:
                return self._reduce(name, reduction, chosen, options)
        if options:
            _check_names(name, options)
            for option, value in options.items():
                if value is not None:
                    raise ValueError(
                        f"{option}= is for a reduction over i or j; one over the features stays lazy"
                    )
        if template is None or self._is_complex:
            return self._fold(reduction)
        return make(type(self), (template, (self._node,), None), self._extent, 1)

    method.__doc__ = f"{doc}: lazy over the features (the default), an array over i or j."
    return cast(_AnyAxisMethod, method)


def _over_points(name: str, doc: str) -> _PointAxisMethod:
    def method(
        self: Reductions, axis: int | None = None, dim: int | None = None, **options: Unpack[Options]
    ) -> Any:
        return self._reduce(name, _REDUCTIONS[name], self._point_axis(name, axis, dim), options)

    method.__doc__ = f"{doc} over i or j."
    return cast(_PointAxisMethod, method)


def _ranking(name: str, doc: str) -> _RankingMethod:
    def method(
        self: Reductions, K: int, axis: int | None = None, dim: int | None = None, **options: Unpack[Options]
    ) -> Any:
        k = _checks.integer(K, "K", 1, MAX_WIDTH)
        return self._reduce(name, _REDUCTIONS[name], self._point_axis(name, axis, dim), options, k)

    method.__doc__ = f"{doc} over i or j, in order: (..., rows, K), or (..., rows, K, width) if width > 1."
    return cast(_RankingMethod, method)


class Reductions(Views):
    __slots__ = ()

    sum = _over_any_axis("sum", "The sum")
    mean = _over_any_axis("mean", "The mean")
    prod = _over_any_axis("prod", "The product")
    min = _over_any_axis("min", "The minimum")
    max = _over_any_axis("max", "The maximum")
    argmin = _over_any_axis("argmin", "The first index of the minimum")
    argmax = _over_any_axis("argmax", "The first index of the maximum")

    sum_reduction = _over_points("sum", "The sum")
    mean_reduction = _over_points("mean", "The mean")
    prod_reduction = _over_points("prod", "The product")
    min_reduction = _over_points("min", "The minimum")
    max_reduction = _over_points("max", "The maximum")
    argmin_reduction = _over_points("argmin", "The first index of the minimum")
    argmax_reduction = _over_points("argmax", "The first index of the maximum")
    min_argmin = min_argmin_reduction = _over_points("min_argmin", "The minimum and its first index")
    max_argmax = max_argmax_reduction = _over_points("max_argmax", "The maximum and its first index")
    Kmin = Kmin_reduction = _ranking("Kmin", "The K smallest values")
    Kmax = Kmax_reduction = _ranking("Kmax", "The K largest values")
    argKmin = argKmin_reduction = _ranking("argKmin", "The indices of the K smallest values")
    argKmax = argKmax_reduction = _ranking("argKmax", "The indices of the K largest values")
    Kmin_argKmin = Kmin_argKmin_reduction = _ranking("Kmin_argKmin", "The K smallest values and indices")
    Kmax_argKmax = Kmax_argKmax_reduction = _ranking("Kmax_argKmax", "The K largest values and indices")

    def logsumexp(
        self,
        axis: int | None = None,
        dim: int | None = None,
        weight: Operand | None = None,
        **options: Unpack[Options],
    ) -> Any:
        """log(sum(exp(x) * weight)) over i or j, without overflow."""
        chosen = self._point_axis("logsumexp", axis, dim)
        return self._reduce("logsumexp", "LogSumExp", chosen, options, weight=weight)

    def sumsoftmaxweight(
        self, weight: Operand, axis: int | None = None, dim: int | None = None, **options: Unpack[Options]
    ) -> Any:
        """sum(exp(x) * weight) / sum(exp(x)) over i or j, without overflow."""
        weight = self._wrap(weight, "argument 'weight' of sumsoftmaxweight")
        chosen = self._point_axis("sumsoftmaxweight", axis, dim)
        return self._reduce("sumsoftmaxweight", "SumSoftMaxWeight", chosen, options, weight=weight)

    logsumexp_reduction = logsumexp
    sumsoftmaxweight_reduction = sumsoftmaxweight

    def reduce(
        self,
        names: Iterable[str],
        axis: int | None = None,
        dim: int | None = None,
        *,
        K: int | None = None,
        weight: Operand | None = None,
        **options: Unpack[Options],
    ) -> tuple[Any, ...]:
        """Several reductions over i or j in one sweep: what the method of each of the `names` returns.

        `K` and `weight` go to the reductions that take them.
        """
        reductions = _reductions_named(names)
        chosen = self._point_axis("reduce", axis, dim)
        k = None if K is None else _checks.integer(K, "K", 1, MAX_WIDTH)
        weight = None if weight is None else self._wrap(weight, "argument 'weight' of reduce")
        roots = self._roots(reductions, weight)
        flat = run("reduce", roots, reductions, chosen, k, options)
        flat = list(flat) if isinstance(flat, tuple) else [flat]
        results = []
        for reduction in reductions:
            result = flat.pop(0)
            if "_" in reduction:
                result = result, flat.pop(0)
            results.append(_portable.from_pairs(result) if self._gives_pairs(reduction, weight) else result)
        return tuple(results)

    def _point_axis(self, method: str, axis: int | None, dim: int | None) -> int:
        chosen = _shapes.axis_of(self._extent, axis, dim)
        if chosen == FEATURE_AXIS:
            raise ValueError(f"{method} reduces over i (axis -3) or j (axis -2), not the feature axis")
        return chosen

    def _reduce(
        self,
        method: str,
        reduction: str,
        axis: int,
        options: Options,
        k: int | None = None,
        weight: Operand | None = None,
    ) -> Any:
        if weight is None and not self._is_complex and (self._width == 1 or reduction not in _EXPONENTIAL):
            return run(method, (self._node,), reduction, axis, k, options)
        weight = None if weight is None else self._wrap(weight, f"argument 'weight' of {method}")
        result = run(method, self._roots((reduction,), weight), reduction, axis, k, options)
        return _portable.from_pairs(result) if self._gives_pairs(reduction, weight) else result

    def _roots(self, reductions: tuple[str, ...], weight: Term | None) -> tuple[Node, ...]:
        """The formula and its weight, if they suit the reductions."""
        for reduction in reductions:
            if self._is_complex and reduction not in _LINEAR:
                refuse_complex(reduction.lower())
            if reduction == "LogSumExp" and weight is not None and weight._is_complex:
                refuse_complex("logsumexp")
            if reduction in _EXPONENTIAL and self._width != 1:
                raise ValueError(
                    f"{reduction.lower()} needs a tensor of width 1, not one of shape {self.shape}; "
                    "only the weight may be wider"
                )
        if weight is None:
            return (self._node,)
        _shapes.broadcast(self._extent, weight._extent)
        return self._node, weight._node

    def _gives_pairs(self, reduction: str, weight: Term | None) -> bool:
        return self._is_complex or (reduction in _EXPONENTIAL and weight is not None and weight._is_complex)


def _reductions_named(names: Iterable[str]) -> tuple[str, ...]:
    if isinstance(names, (str, set, frozenset, Mapping)) or not isinstance(names, Iterable):
        raise TypeError(f"names must be a list such as ['sum', 'argmin'], not {_checks.type_name(names)}")
    reductions = []
    for name in names:
        if _checks.text(name, "each of names") not in _REDUCTIONS:
            raise ValueError(f"unknown reduction '{name}'; the names are {', '.join(_REDUCTIONS)}")
        reductions.append(_REDUCTIONS[name])
    if not reductions:
        raise ValueError("reduce needs the name of at least one reduction")
    return tuple(reductions)
