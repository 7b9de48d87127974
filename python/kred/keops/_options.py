"""KeOps's options, for building a routine and for calling it, as kred's."""

import contextlib
import functools
import math
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from .. import _checks, _frameworks, _portable
from .._signature import Signature
from . import _config

SUMS = (
    *("Sum", "Mean", "LogSumExp", "SumSoftMaxWeight", "SoftMax"),
    *("LogSumExpWeight", "Max_SumShiftExp", "Max_SumShiftExpWeight"),
)
_DTYPES = ("auto", "float16", "float32", "float64")
_SCHEMES = ("auto", "direct_sum", "block_sum", "kahan_scheme")
_BACKENDS = (
    *("auto", "CPU", "GPU"),
    *(f"GPU_{grid}{memory}" for grid in ("1D", "2D") for memory in ("", "_device", "_host")),
)

# With fewer pairs, or fewer points on a side, copying host arrays to a GPU costs more than it saves.
GPU_PAIRS = 2**25
GPU_POINTS = 256

# A forked child cannot use its parent's driver, so it must find that out for itself.
os.register_at_fork(after_in_child=_config.get_gpu_number.cache_clear)


def warn_of_ignored(dtype: Any, cuda_type: Any) -> None:
    if _config.is_verbose():
        name = "dtype" if dtype else "cuda_type"
        warnings.warn(f"{name}= is ignored: the arrays decide the dtype", stacklevel=3)


def accumulation(
    reduction_op: str, dtype_acc: str = "auto", use_double_acc: bool = False, sum_scheme: str = "auto"
) -> str:
    """The value of kred's `accumulate`."""
    if dtype_acc == "auto" and sum_scheme == "auto" and not use_double_acc:
        return "block"
    _require_among(dtype_acc, _DTYPES, "dtype_acc")
    _require_among(sum_scheme, _SCHEMES, "sum_scheme")
    if use_double_acc and dtype_acc != "auto":
        raise ValueError("give use_double_acc or dtype_acc, not both")
    if reduction_op not in SUMS and (use_double_acc or dtype_acc != "auto" or sum_scheme != "direct_sum"):
        option = "use_double_acc" if use_double_acc else "sum_scheme" if dtype_acc == "auto" else "dtype_acc"
        raise ValueError(f"{option} is for the reductions that sum, and {reduction_op} does not")
    if use_double_acc or dtype_acc == "float64":
        return "float64"
    return "kahan" if sum_scheme == "kahan_scheme" else "block"


class Placement:
    """Chooses where the calls of one kernel run."""

    def __init__(self, signature: Signature) -> None:
        roles = [slot.role for slot in signature.arguments]
        self._sides = (roles.index("i"), roles.index("j")) if "i" in roles and "j" in roles else None

    def device(self, backend: str, device_id: int, arguments: Sequence[Any]) -> str | None:
        """The value of kred's `device`. Arrays that are on a GPU stay there, whatever the backend."""
        if device_id != -1:
            device_id = -1 if device_id is None else _checks.integer(device_id, "device_id", -1, 2**16)
        if backend == "auto":
            if device_id < 0 and not self._gains_from_a_gpu(arguments):
                return None
        else:
            _require_among(backend, _BACKENDS, "backend")
            if backend == "CPU":
                return None
        if any(_portable.is_on_gpu(argument) for argument in arguments):
            return None if device_id < 0 else f"cuda:{device_id}"
        if _has_gpu(any(_portable.is_tensor(argument) for argument in arguments), backend != "auto"):
            return f"cuda:{max(device_id, 0)}"
        return None

    def _gains_from_a_gpu(self, arguments: Sequence[Any]) -> bool:
        if self._sides is None:
            return False
        try:
            x = arguments[self._sides[0]].shape
            if x[-2] < GPU_POINTS:
                return False
            y = arguments[self._sides[1]].shape
            pairs = x[-2] * y[-2] * max(math.prod(x[:-2]), math.prod(y[:-2]))
            return bool(y[-2] >= GPU_POINTS and pairs >= GPU_PAIRS)
        except (AttributeError, IndexError):
            # The kernel will say what is wrong with them.
            return False


@_frameworks.constant
def _has_gpu(for_torch: bool, is_demanded: bool) -> bool:
    usable = not for_torch or sys.modules["torch"].cuda.device_count() > 0
    if usable and _config.gpu_available() and _config.get_gpu_number() > 0:
        return True
    if is_demanded and _config.is_verbose():
        _warn_of_no_gpu()
    return False


@functools.cache
def _warn_of_no_gpu() -> None:
    warnings.warn("the backend asks for a GPU, but none can be used, so the CPU does the work", stacklevel=1)


def _require_among(value: Any, choices: tuple[str, ...], name: str) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


@_frameworks.constant
@functools.cache
def tolerance() -> float | None:
    """KRED_KEOPS_TOL, as it is at the first reduction."""
    text = os.environ.get("KRED_KEOPS_TOL", "")
    with contextlib.suppress(ValueError):
        if not text or 0 <= float(text) < 1:
            return float(text) if text else None
    raise ValueError(f"KRED_KEOPS_TOL must be a number from 0 up to 1, not {text!r}")
