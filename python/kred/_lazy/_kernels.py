"""From a flattened graph to its kernel, and to a call."""

from collections.abc import Sequence
from typing import Any

from .. import _checks, _frameworks, _graph, _kernel, _printer
from .._checks import MAX_ARGUMENTS


def source_of(structure: _graph.Structure) -> _printer.Source:
    source = _printer.write(structure)
    if len(source.aliases) > MAX_ARGUMENTS:
        raise ValueError(
            f"the tensor holds {len(source.aliases)} arrays and numbers, past the limit of {MAX_ARGUMENTS}"
        )
    return source


def kernel_of(
    structure: _graph.Structure,
    reduction: str | tuple[str, ...],
    axis: int,
    k: int | None = None,
    skip_nan: bool = False,
    accumulate: str = "block",
) -> _kernel.Kernel:
    if type(skip_nan) is not bool:
        raise TypeError(f"skip_nan must be True or False, not {_checks.type_name(skip_nan)}")
    if type(accumulate) is not str:
        _checks.text(accumulate, "accumulate")
    return _compile(structure, reduction, axis, k, skip_nan, accumulate)


def call(kernel: _kernel.Kernel, values: Sequence[Any], device: Any, ranges: Any = None) -> Any:
    if ranges is not None:
        return kernel(*values, device=device, ranges=ranges)
    return kernel(*values) if device is None else kernel(*values, device=device)


@_frameworks.cached
def _compile(
    structure: _graph.Structure, reduction: Any, axis: int, k: int | None, skip_nan: bool, accumulate: str
) -> _kernel.Kernel:
    formula, aliases, weight = source_of(structure)
    names = reduction if isinstance(reduction, str) else list(reduction)
    options: Any = (
        {} if not skip_nan and accumulate == "block" else dict(skip_nan=skip_nan, accumulate=accumulate)
    )  # PENDING
    return _kernel.compile(formula, aliases, names, axis, k=k, weight=weight, **options)
