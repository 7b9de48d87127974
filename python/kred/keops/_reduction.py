"""A reduction under KeOps's name for it, and with its conventions, made of kred's kernels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _checks, _frameworks, _kernel, _portable
from .._signature import Slot
from . import _arguments, _options

# These give the maximum m of the formula f, then the sum of exp(f - m) times the weight.
_RAW = ("Max_SumShiftExp", "Max_SumShiftExpWeight", "LogSumExpWeight")
_CATEGORIES = {"i": 0, "j": 1, "param": 2}


class Reduction:
    def __init__(
        self,
        formula: str,
        aliases: Sequence[str],
        name: str,
        axis: int,
        k: int | None,
        weight: str | None,
        accumulate: str,
    ) -> None:
        aliases = [alias.replace(" ", "") if isinstance(alias, str) else alias for alias in aliases]
        self._source = formula, tuple(aliases), name, axis, k, weight, accumulate
        self._shifted_sum = None
        if _checks.text(name, "reduction_op") in _RAW:
            if weight is None and name != "Max_SumShiftExp":
                raise ValueError(f"{name} needs a weight, given as formula2")
            self.kernel, self._shifted_sum = _raw_kernels(formula, aliases, axis, weight, accumulate)
        else:
            self.kernel = _kernel.compile(
                formula,
                aliases,
                name,
                axis,
                k=k,
                weight=weight,
                skip_nan=name not in _options.SUMS,
                accumulate=accumulate,
            )
        self.signature = self.kernel._signature
        self.ranks = [slot.rank for slot in self.signature.arguments]
        self.placement = _options.Placement(self.signature)
        self._has_indices = self.signature.results[-1].is_index

    def run(
        self,
        arguments: Sequence[Any],
        backend: str = "auto",
        device_id: int = -1,
        ranges: Any = None,
        out: Any = None,
    ) -> Any:
        is_half = False
        if _arguments.needs_weakening(arguments):
            arguments, is_half = _arguments.weaken(arguments, self.signature.labels)
        device = self.placement.device(backend, device_id, arguments)
        tol = _options.tolerance()
        if ranges is None and device is None and tol is None:
            result = self.kernel(*arguments)
        else:
            ranges = _arguments.ranges(ranges)
            result = self.kernel(*arguments, device=device, ranges=ranges, tol=tol)
        if self._has_indices:
            result = (result[0], _filled(result[1])) if type(result) is tuple else _filled(result)
        elif self._shifted_sum is not None:
            shift = result.detach() if _portable.is_tensor(result) else result
            sums = self._shifted_sum(*arguments, shift, device=device, ranges=ranges, tol=tol)
            result = _portable.concatenate([shift, sums])
        if is_half:
            halved = _arguments.halved
            result = (halved(result[0]), result[1]) if type(result) is tuple else halved(result)
        if out is None:
            return result
        if hasattr(out, "shape") and (type(result) is tuple or out.shape != result.shape):
            buffer = self._buffer(result, arguments, backend, device_id, ranges)
            if buffer.shape == out.shape:
                _arguments.deliver(buffer.detach() if _portable.is_tensor(buffer) else buffer, out)
                return result
        return _arguments.deliver(result, out)

    def _buffer(self, result: Any, *call: Any) -> Any:
        """What KeOps writes to `out`: one row of floats for each point, from which it derives the result."""
        formula, aliases, name, axis, k, weight, accumulate = self._source
        if name in ("SumSoftMaxWeight", "SoftMax"):
            name, weight = "LogSumExp", f"Concat(1, {weight})"
        if name == "LogSumExp":
            return reduction_of(formula, aliases, _RAW[0], axis, None, weight, accumulate).run(*call)
        first, *indices = result if type(result) is tuple else (result,)
        leading = first.ndim - self.signature.results[0].rank + 1
        rows, width = first.shape[:leading], math.prod(first.shape[leading:])
        parts = [first, *[_arguments.as_dtype_of(first, part) for part in indices]]
        slots = [part.reshape(*rows, k or 1, width // (k or 1)) for part in parts]
        return _portable.concatenate(slots).reshape(*rows, len(parts) * width)


reduction_of = _frameworks.cached(Reduction)


def _raw_kernels(
    formula: str, aliases: Sequence[str], axis: int, weight: str | None, accumulate: str
) -> tuple[_kernel.Kernel, _kernel.Kernel]:
    """The maximum, and the sum that takes it as one more argument."""
    # This checks each text alone, and finds the variables that only the weight declares.
    slots = _kernel.compile(formula, aliases, "LogSumExp", axis, weight=weight)._signature.arguments
    aliases = [*aliases, *declarations(slots)]
    bindings, semicolon, term = formula.rpartition(";")
    shift = f"Var({len(slots)}, 1, {1 - axis})"
    term = f"Exp(({term}) - Where({shift} == -1 / 0, 0, {shift}))"
    text = f"{bindings}{semicolon}{term}" + ("" if weight is None else f" * ({weight})")
    return (
        _kernel.compile(formula, aliases, "Max", axis, skip_nan=True),
        _kernel.compile(text, aliases, "Sum", axis, accumulate=accumulate),
    )


def declarations(slots: Sequence[Slot]) -> list[str]:
    """Each argument as `Var(position, width, category)`."""
    return [f"Var({place},{slot.shape[0]},{_CATEGORIES[slot.role]})" for place, slot in enumerate(slots)]


def _filled(indices: Any) -> Any:
    """KeOps gives 0 for a slot that no term filled, where kred gives -1."""
    return indices.clamp(min=0) if _portable.is_tensor(indices) else np.maximum(indices, 0, out=indices)
