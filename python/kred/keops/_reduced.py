"""A reduction or a solve of a lazy tensor: run at once, or later, when its symbolic variables get arrays."""

from collections.abc import Sequence
from typing import Any, NoReturn

from .. import _frameworks, _graph, _portable, _solve
from .._lazy import _kernels
from . import _arguments, _options
from ._genred import lacks
from ._reduction import Reduction

BUILD_OPTIONS = (
    "dtype_acc",
    "use_double_acc",
    "sum_scheme",
    "enable_chunks",
    "rec_multVar_highdim",
    "use_fast_math",
    "dtype",
    "cuda_type",
    "optional_flags",
)
_CALL_OPTIONS = ("backend", "device_id", "ranges", "out")
_SOLVE_OPTIONS = ("backend", "device_id", "ranges", "alpha", "eps", "max_iterations", "preconditioner")
# eps is absolute, so without this, 0 would pass for the solution of any system in small units.
_SMALL_RIGHT_HAND_SIDE = 0.01


# The graph, the reduction's name, its axis, K, whether the result is complex, and for a solve the place
# of the right-hand side among the values. A plain tuple, since every call makes one.
Job = tuple[_graph.Structure, str, int, int | None, bool, int | None]


@_frameworks.cached
def _reduction_of(
    structure: _graph.Structure, name: str, axis: int, k: int | None, accumulate: str
) -> Reduction:
    formula, aliases, weight = _kernels.source_of(structure)
    return Reduction(formula, aliases, name, axis, k, weight, accumulate)


def run(job: Job, values: Sequence[Any], options: dict[str, Any]) -> Any:
    structure, name, axis, k, gives_pairs, unknown = job
    accumulate = "block"
    if options:
        accumulate, options = _separate(options, name, unknown)
    reduction = _reduction_of(structure, name, axis, k, accumulate)
    if unknown is not None:
        solution = solve_for(reduction, values, unknown, **options)
        return _portable.from_pairs(solution) if gives_pairs else solution
    if not gives_pairs:
        return reduction.run(values, **options)
    out = options.get("out")
    if out is None or not (hasattr(out, "dtype") and _portable.is_complex(out)):
        return _portable.from_pairs(reduction.run(values, **options))
    out = options.pop("out")
    return _arguments.deliver(_portable.from_pairs(reduction.run(values, **options)), out)


def _separate(options: dict[str, Any], name: str, unknown: int | None) -> tuple[str, dict[str, Any]]:
    """kred's `accumulate`, and the options of the call."""
    known = _CALL_OPTIONS if unknown is None else _SOLVE_OPTIONS
    for option in options:
        if option not in known and option not in BUILD_OPTIONS:
            listed = ", ".join(known + BUILD_OPTIONS[:-1])
            raise TypeError(f"unexpected keyword argument '{option}'; the options are {listed}")
    if options.get("dtype") is not None or options.get("cuda_type") is not None:
        _options.warn_of_ignored(options.get("dtype"), options.get("cuda_type"))
    accumulate = _options.accumulation(
        name,
        options.get("dtype_acc", "auto"),
        options.get("use_double_acc", False),
        options.get("sum_scheme", "auto"),
    )
    return accumulate, {option: value for option, value in options.items() if option in known}


def solve_for(
    reduction: Reduction,
    values: Sequence[Any],
    unknown: int | str,
    backend: str = "auto",
    device_id: int = -1,
    ranges: Any = None,
    alpha: Any = 1e-10,
    eps: float = 1e-6,
    max_iterations: int | None = None,
    preconditioner: Any = None,
) -> Any:
    values, is_half = _arguments.weaken(values, reduction.signature.labels)
    solution = _solve.run(
        reduction.kernel,
        values,
        unknown,
        alpha=alpha,
        tol=0,
        atol=_solve.tolerance(eps, "eps"),
        ranges=_arguments.ranges(ranges),
        device=reduction.placement.device(backend, device_id, values),
        max_iterations=max_iterations,
        preconditioner=preconditioner,
        small=_SMALL_RIGHT_HAND_SIDE,
    )
    return _arguments.halved(solution) if is_half else solution


class Reduced:
    """Call it with an array for each symbolic variable, in the order of their positions."""

    def __init__(self, job: Job, values: list[Any], options: dict[str, Any], tensor: Any) -> None:
        _, name, self.axis, self.opt_arg, _, unknown = job
        _separate(options, name, unknown)
        positions = [value.position for value in values if isinstance(value, _graph.Symbol)]
        if positions and min(positions) < 0:
            raise ValueError(f"a symbolic variable has position {min(positions)}, which no argument can have")
        self.reduction_op = name if unknown is None else "Solve"
        self.kwargs = options
        self.ranges = tensor.ranges
        self.backend = tensor.backend
        self._job = job
        self._values = values
        self._count = max(positions, default=-1) + 1
        self._tensor = tensor

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) != self._count:
            raise ValueError(
                f"wrong number of arguments: the reduction takes {self._count}, but got {len(args)}"
            )
        options = {**self.kwargs, **kwargs}
        if self.ranges is not None:
            options.setdefault("ranges", self.ranges)
        if self.backend is not None:
            options.setdefault("backend", self.backend)
        return run(self._job, self._bind(args) if args else self._values, options)

    def __repr__(self) -> str:
        return f"{self._tensor!r}\n    reduction: {self.reduction_op} (axis={self.axis})"

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "_shape", "ndim", "dtype", "formula", "variables", "symbolic_variables"):
            return getattr(self._tensor, name)
        if not name.startswith("_") and hasattr(type(self._tensor), name):
            raise AttributeError(f"a reduced LazyTensor has no {name}; call it first, to get an array")
        lacks(self, name)

    def _bind(self, args: Sequence[Any]) -> list[Any]:
        values, parameters, batch_rank = list(self._values), [], None
        clouds: dict[str, tuple[str, int]] = {}
        for place, (role, width) in enumerate(_graph.operands(self._job[0])):
            value, label = values[place], "an array of the tensor"
            if isinstance(value, _graph.Symbol):
                label = f"argument {value.position}"
                values[place] = _argument(args[value.position], label, role, width)
                if role == "Pm":
                    parameters.append((place, width, label))
            if role != "Pm":
                batch_rank, rows = max(batch_rank or 0, values[place].ndim - 2), values[place].shape[-2]
                first, length = clouds.setdefault(role, (label, rows))
                if rows != length:
                    raise ValueError(
                        f"{label} has {rows} rows, but {first} has {length}; both are indexed by {role[1]}"
                    )
        for place, width, label in parameters:
            values[place] = _arguments.parameter(values[place], width, batch_rank, label)
        return values


def _argument(value: Any, label: str, role: str, width: int) -> Any:
    """The kernel would check this too, but knows the arguments by other names."""
    if hasattr(value, "dtype") and _portable.is_complex(value):
        value = _portable.as_pairs(value)
    rank = getattr(value, "ndim", 0)
    if role != "Pm" and (rank < 2 or value.shape[-1] != width):
        _refuse(value, label, f"(..., points, {width})")
    # A parameter of a higher rank may be a matrix.
    if role == "Pm" and rank == 1 and value.shape[0] != width:
        _refuse(value, label, f"(..., {width})")
    return value


def _refuse(value: Any, label: str, shape: str) -> NoReturn:
    given = f"has shape {tuple(value.shape)}" if hasattr(value, "shape") else "is no array"
    raise ValueError(f"{label} {given}, but must have shape {shape}")
