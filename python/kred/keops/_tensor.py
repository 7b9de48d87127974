"""KeOps's lazy tensors: their reductions, and the classes that each binding derives from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn, Self

from .. import _checks, _graph, _shapes
from .._lazy import LazyTensor, name_methods
from .._lazy._operands import read
from .._lazy._term import make, refuse_complex
from .._shapes import FEATURE_AXIS, I_AXIS, J_AXIS
from . import _reduced
from ._extension import Extension
from ._reduced import Job, Reduced
from ._state import ROLES, State, operand

_PRODUCT = "{} * {}"


def _over_any_axis(name: str, fold: Any) -> Callable[..., Any]:
    def method(self: GenericLazyTensor, axis: int = -1, dim: int | None = None, **kwargs: Any) -> Any:
        axis = axis if dim is None else dim
        if axis != -1 and (chosen := _shapes.axis_of(self._lazy._extent, axis, None)) != FEATURE_AXIS:
            return self._reduce(name, chosen, kwargs)
        return self._like(fold(self._lazy))

    method.__doc__ = fold.__doc__
    return method


def _over_points(name: str) -> Callable[..., Any]:
    def method(
        self: GenericLazyTensor, axis: int | None = None, dim: int | None = None, **kwargs: Any
    ) -> Any:
        return self.reduction(name, axis=axis, dim=dim, **kwargs)

    method.__doc__ = f"The reduction {name}, over i or j."
    return method


def _ranking(name: str) -> Callable[..., Any]:
    def method(
        self: GenericLazyTensor, K: int, axis: int | None = None, dim: int | None = None, **kwargs: Any
    ) -> Any:
        return self.reduction(
            name, opt_arg=_checks.integer(K, "K", 1, _checks.MAX_WIDTH), axis=axis, dim=dim, **kwargs
        )

    method.__doc__ = f"The reduction {name}, over i or j."
    return method


class GenericLazyTensor(Extension):
    """A formula for the entries of an array of shape (batch..., M, N, width).

    `x` is an array, a number, a list of numbers, or a symbolic variable's (position, width, category).
    """

    __array_ufunc__ = None
    __array_priority__ = 1000.0
    __iter__ = None

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: tuple[Any, ...] = (), kwargs: Any = None) -> Any:
        import kred.torch as adapter

        return adapter.apply_operator(State, function, args, kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError("only the result of a reduction or a solve can be called")

    sum = _over_any_axis("Sum", LazyTensor.sum)
    min = __min__ = _over_any_axis("Min", LazyTensor.min)
    max = __max__ = _over_any_axis("Max", LazyTensor.max)
    argmin = _over_any_axis("ArgMin", LazyTensor.argmin)
    argmax = _over_any_axis("ArgMax", LazyTensor.argmax)

    sum_reduction = _over_points("Sum")
    min_reduction, max_reduction = _over_points("Min"), _over_points("Max")
    argmin_reduction, argmax_reduction = _over_points("ArgMin"), _over_points("ArgMax")
    min_argmin = min_argmin_reduction = _over_points("Min_ArgMin")
    max_argmax = max_argmax_reduction = _over_points("Max_ArgMax")
    Kmin = Kmin_reduction = _ranking("KMin")
    argKmin = argKmin_reduction = _ranking("ArgKMin")
    Kmin_argKmin = Kmin_argKmin_reduction = _ranking("KMin_ArgKMin")

    def logsumexp(
        self, axis: int | None = None, dim: int | None = None, weight: Any = None, **kwargs: Any
    ) -> Any:
        """log(sum(exp(x) * weight)) over i or j."""
        if weight is not None:
            kwargs["other"] = weight
        return self.reduction("LogSumExp", axis=axis, dim=dim, **kwargs)

    def sumsoftmaxweight(
        self, weight: Any, axis: int | None = None, dim: int | None = None, **kwargs: Any
    ) -> Any:
        """sum(exp(x) * weight) / sum(exp(x)) over i or j."""
        return self.reduction("SumSoftMaxWeight", weight, axis=axis, dim=dim, **kwargs)

    logsumexp_reduction = logsumexp
    sumsoftmaxweight_reduction = sumsoftmaxweight

    def reduction(
        self,
        reduction_op: str,
        other: Any = None,
        opt_arg: int | None = None,
        axis: int | None = None,
        dim: int | None = None,
        call: bool = True,
        is_complex: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        """Any of `Genred`'s reductions, with `other` for its `formula2`."""
        name = _checks.text(reduction_op, "reduction_op")
        chosen = self._lazy._point_axis(name, dim if axis is None else axis, None)
        k = None if opt_arg is None else _checks.integer(opt_arg, "opt_arg", 1, _checks.MAX_WIDTH)
        tensor, weight = self, None
        if other is not None:
            tensor = self._like(self._lazy)._inherit(other)
            weight = LazyTensor._wrap(operand(other), f"the weight of {name}")
        if is_complex is not None and weight is None and is_complex != self.is_complex:
            tensor = self._like(self._lazy._from_pairs() if is_complex else self._lazy._as_pairs())
        if not call:
            kwargs["call"] = False
        return tensor._reduce("SumSoftMaxWeight" if name == "SoftMax" else name, chosen, kwargs, k, weight)

    def _reduce(
        self, name: str, axis: int, options: dict[str, Any], k: int | None = None, weight: Any = None
    ) -> Any:
        lazy = self._lazy
        structure, values = _graph.flatten(lazy._roots((name,), weight))
        return self._start((structure, name, axis, k, lazy._gives_pairs(name, weight), None), values, options)

    def _start(self, job: Job, values: list[Any], options: dict[str, Any]) -> Any:
        waits = "call" in options and not options.pop("call")
        for value in values:
            waits = waits or type(value) is _graph.Symbol
        if waits:
            return Reduced(job, values, options, self)
        if self.ranges is not None:
            options.setdefault("ranges", self.ranges)
        if self.backend is not None:
            options.setdefault("backend", self.backend)
        return _reduced.run(job, values, options)

    # As a matrix

    def __matmul__(self, v: Any, **kwargs: Any) -> Any:
        lazy, name = self._lazy, "the right operand of '@'"
        if isinstance(v, State):
            raise TypeError(f"{name} must be an array, not a LazyTensor")
        if lazy.nj == 1 and getattr(v, "ndim", 0) > 0:
            # With no variable indexed by j, any number of columns will do.
            extent = (*lazy._extent[:-1], v.shape[0 if v.ndim == 1 else -2])
            lazy = make(LazyTensor, lazy._node, extent, lazy._width, lazy._is_complex)
        columns, is_vector, is_complex = lazy._columns(v, J_AXIS, name)
        if columns.shape[-1] == 0 and not self.symbolic_variables:
            return lazy @ columns
        if is_vector and getattr(kwargs.get("out"), "ndim", 0) == 1:
            kwargs["out"] = kwargs["out"][:, None]
        structure, values = _graph.flatten((lazy._times(columns, J_AXIS, name, is_complex),))
        job = structure, "Sum", J_AXIS, None, is_complex or lazy._is_complex, None
        product = self._start(job, values, kwargs)
        return product.reshape(-1) if is_vector and not isinstance(product, Reduced) else product

    def matvec(self, v: Any) -> Any:
        """K @ v."""
        return self @ v

    def rmatvec(self, v: Any) -> Any:
        """The product of the adjoint and `v`."""
        return self._like(self._lazy.conj()).t() @ v

    def solve(self, other: Any, var: Any = None, call: bool = True, **kwargs: Any) -> Any:
        """The `a` with alpha * a + K @ a = other. With `var`, this formula is K times that variable."""
        name = "the right-hand side of solve"
        b = operand(other)
        is_vector = not isinstance(b, LazyTensor) and getattr(b, "ndim", 0) == 1
        if not isinstance(b, LazyTensor):
            b = make(LazyTensor, *read(b[:, None] if is_vector else b, I_AXIS, name))
        if self.is_complex and var is None:
            refuse_complex("solve")
        structure, (value, *more) = _graph.flatten((b._node,))
        if more or not isinstance(structure[2], tuple):
            raise ValueError(f"{name} must be an array or a variable, not the result of an operation")
        role, width = structure[2]
        if role == "Pm":
            if getattr(value, "ndim", 0) == 0 or self._lazy._extent[-2:] != _shapes.POINT:
                raise ValueError(f"{name} must be indexed by i or by j, and have a row for each point")
            value = value[..., None, :]
        axis = I_AXIS if role == "Vj" else J_AXIS
        rows = b._extent[-1 if role == "Vj" else -2]
        if not isinstance(value, _graph.Symbol) and not {*self._lazy._extent[-2:]} <= {1, rows}:
            raise ValueError(
                f"{name} has {rows} rows, so the matrix must be {rows} by {rows}, not {self.shape}"
            )

        unknown: Any = (ROLES[axis], width), (), _graph.Symbol(0)
        positions = [position for position, _, _ in self.symbolic_variables]
        if var is None:
            if self._lazy._width not in (1, width):
                raise ValueError(f"the tensor has width {self._lazy._width}, but {name} has {width} columns")
            root: Any = _PRODUCT, (self._lazy._node, unknown), None
            position = max(positions, default=-1) + 1
            if isinstance(value, _graph.Symbol) and value.position not in positions:
                position = min(position, value.position)
        else:
            variable = operand(var)._node if isinstance(var, (State, tuple)) else (None, (), None)
            if not isinstance(variable[2], _graph.Symbol) or variable[0] != unknown[0]:
                raise ValueError(f"var must be a symbolic {ROLES[axis]} of width {width}, to match {name}")
            position = variable[2].position
            if position not in positions:
                raise ValueError("the formula does not depend on var")
            root = _graph.substitute(self._lazy._node, variable, unknown)

        structure, values = _graph.flatten((root,))
        place = [item is unknown[2] for item in values].index(True)
        values[place] = _graph.Symbol(position) if isinstance(value, _graph.Symbol) else value
        job = structure, "Sum", axis, None, b._is_complex, place
        solution = self._start(job, values, {**kwargs, "call": call})
        return solution[..., 0] if is_vector and not isinstance(solution, Reduced) else solution

    # KeOps's plumbing, for the subclasses and helpers that reach for it

    def lt_constructor(self, x: Any = None, axis: int | None = None, is_complex: bool = False) -> Any:
        return self._kinds[0](x, axis, is_complex)

    def get_tools(self) -> None:
        """Does nothing, since `tools` is always there."""

    def fixvariables(self) -> None:
        """Does nothing, since variables are numbered when a reduction runs."""

    def new_variable_index(self) -> int:
        return max([position for position, _, _ in self.symbolic_variables], default=-1) + 1

    def separate_kwargs(self, kwargs: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The options that build a routine, and the others."""
        build = {name: value for name, value in kwargs.items() if name in _reduced.BUILD_OPTIONS}
        return build, {name: value for name, value in kwargs.items() if name not in build}

    def init(self, is_complex: bool = False) -> Self:
        """A copy, formula included."""
        return self._like(self._lazy.real2complex() if is_complex and not self.is_complex else self._lazy)

    def join(self, other: GenericLazyTensor, is_complex: bool = False) -> Self:
        """A copy that has the attributes of both tensors, and their broadcast shape."""
        lazy = self.init(is_complex)._lazy
        extent = _shapes.broadcast(lazy._extent, other._lazy._extent)
        return self._like(make(LazyTensor, lazy._node, extent, lazy._width, lazy._is_complex))._inherit(other)

    def promote(self, other: GenericLazyTensor, props: Any, is_complex: bool = False) -> Self:
        """`join`, which merges every attribute."""
        return self.join(other, is_complex)


class ComplexGenericLazyTensor(GenericLazyTensor):
    """A lazy tensor of complex numbers. `ndim` and `_shape` count their real and imaginary parts."""

    is_complex = True

    @property
    def real(self) -> GenericLazyTensor:
        return self._like(self._lazy.real)

    @property
    def imag(self) -> GenericLazyTensor:
        return self._like(self._lazy.imag)

    def angle(self) -> GenericLazyTensor:
        return self._like(self._lazy.angle())

    def conj(self) -> Self:
        return self._like(self._lazy.conj())


name_methods(GenericLazyTensor)
GenericLazyTensor._binding = "numpy"
GenericLazyTensor._kinds = GenericLazyTensor, ComplexGenericLazyTensor


def bind(binding: str, real: type[State], complex_: type[State]) -> tuple[Callable[..., Any], ...]:
    """Pair a binding's two classes, and make its Var, Vi, Vj and Pm."""
    for kind in real, complex_:
        kind._binding, kind._kinds = binding, (real, complex_)

    def Var(x_or_ind: Any, dim: int | None = None, cat: int | None = None) -> Any:
        """The variable of an array, or the symbolic one at a position, with a width."""
        return real(x_or_ind, cat) if dim is None else real((x_or_ind, dim, cat))

    def Vi(x_or_ind: Any, dim: int | None = None) -> Any:
        """A variable indexed by i."""
        return Var(x_or_ind, dim, 0)

    def Vj(x_or_ind: Any, dim: int | None = None) -> Any:
        """A variable indexed by j."""
        return Var(x_or_ind, dim, 1)

    def Pm(x_or_ind: Any, dim: int | None = None) -> Any:
        """A parameter."""
        return Var(x_or_ind, dim, 2)

    for function in Var, Vi, Vj, Pm:
        function.__module__, function.__qualname__ = real.__module__, function.__name__
    return Var, Vi, Vj, Pm
