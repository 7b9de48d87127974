"""The custom call `kred`: its handlers, and the lowering to it. It holds a routine's whole text."""

import re
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo

from .. import _native
from .._routine import Routine

_NAME = "kred"


def register() -> None:
    version = _ffi_version()
    if version[0] != 0:
        raise ImportError(
            f"JAX {jax.__version__} has version {version[0]} of XLA's foreign function interface, "
            "which kred does not know; upgrade kred"
        )
    for platform in "cpu", "CUDA":
        jax.ffi.register_ffi_target(
            _NAME, _native.xla_handler(platform != "cpu", *version), platform=platform
        )


def lower(ctx: Any, *operands: Any, routine: Routine, **_: Any) -> list[Any]:
    """The handler's indices have 64 bits, even where JAX's have 32."""
    signature = routine.signature
    wide = ir.IntegerType.get_signless(64)
    operands = tuple(
        _convert(value, wide) if is_index else value
        for value, is_index in zip(operands, signature.is_index, strict=True)
    )
    elements = [_element(aval.dtype) for aval in ctx.avals_out]
    dynamic = ir.ShapedType.get_dynamic_size()
    types = [
        ir.RankedTensorType.get(
            [length if type(length) is int else dynamic for length in aval.shape],
            wide if slot.is_index else element,
        )
        for aval, slot, element in zip(ctx.avals_out, signature.results, elements, strict=True)
    ]
    results = jax.ffi.ffi_lowering(_NAME, result_types=types)(ctx, *operands, program=routine.sealed)
    return [_convert(result, element) for result, element in zip(results, elements, strict=True)]


def _element(dtype: Any) -> Any:
    if dtype.kind == "i":
        return ir.IntegerType.get_signless(8 * dtype.itemsize)
    return ir.F64Type.get() if dtype == np.float64 else ir.F32Type.get()


def _convert(value: Any, element: Any) -> Any:
    kind = ir.RankedTensorType(value.type)
    if kind.element_type == element:
        return value
    return stablehlo.convert(ir.RankedTensorType.get(kind.shape, element), value)


def _ffi_version() -> tuple[int, int]:
    """XLA rejects a handler that is newer than itself or much older, and its CPU back end then fails."""
    header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h")
    text = header.read_text() if header.exists() else ""
    found = re.search(r"define XLA_FFI_API_MAJOR (\d+).*define XLA_FFI_API_MINOR (\d+)", text, re.DOTALL)
    if found is None:
        raise ImportError(f"kred cannot find the version of XLA's foreign function interface in {header}")
    return int(found[1]), int(found[2])
