"""From a flattened graph to its kernel."""

from typing import Any

from .. import _frameworks, _graph, _kernel, _printer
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
    if type(skip_nan) is not bool or type(accumulate) is not str:
        # These may not be fit for the cache's key, and the compiler's checks have the better error.
        return _compile_afresh(structure, reduction, axis, k, skip_nan, accumulate)
    return _compile(structure, reduction, axis, k, skip_nan, accumulate)


def _compile_afresh(
    structure: _graph.Structure, reduction: Any, axis: int, k: int | None, skip_nan: bool, accumulate: str
) -> _kernel.Kernel:
    formula, aliases, weight = source_of(structure)
    return _kernel.compile(
        formula, aliases, reduction, axis, k=k, weight=weight, skip_nan=skip_nan, accumulate=accumulate
    )


_compile = _frameworks.cached(_compile_afresh)
