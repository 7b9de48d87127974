"""Runs a routine under `jit_compile=True`, which refuses the op: as StableHLO with one custom call."""

import re
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.python.eager import record as tapes

from .._routine import Routine
from . import _library, _operands

OP = "XlaCallModule"
# Of the op's calling convention.
_VERSION = 9
_ELEMENTS = {tf.float32: "f32", tf.float64: "f64", tf.int64: "i64"}


def make_op(routine: Routine, operands: Sequence[Any], shapes: Sequence[Any], dtypes: Sequence[Any]) -> Any:
    """An op whose first inputs are the operands, and whose results have these shapes and dtypes."""
    if _library.XLA_FAILURE:
        raise RuntimeError(
            f"kred cannot run under jit_compile=True in TensorFlow {tf.__version__}: {_library.XLA_FAILURE}"
        )
    # XLA knows every length by the time it compiles. These tensors, which nothing reads, carry the results'.
    models = []
    if any(None in shape for shape in shapes):
        lengths = _operands.result_shapes(routine.signature, operands)
        for own, dtype, shape in zip(lengths, dtypes, shapes, strict=True):
            models.append(tf.zeros(own, dtype))
            models[-1].set_shape(shape)
    # The caller records it, as kred's own op.
    with tapes.stop_recording():
        results = gen_xla_ops.xla_call_module(
            args=[*operands, *models],
            version=_VERSION,
            module=_write_module(routine.sealed, operands, models, list(zip(shapes, dtypes, strict=True))),
            Sout=[tf.TensorShape(shape) for shape in shapes],
            Tout=dtypes,
            platforms=["CPU"],
            disabled_checks=["platform"],
        )
    return results[0].op


def program_of(module: bytes) -> str | None:
    """The routine's sealed text, if `make_op` wrote this module."""
    found = module.startswith(b"module @kred ") and re.search(rb'\{program = "([^"]*)"', module)
    if not found:
        return None
    return re.sub(rb"\\([0-9A-F]{2})", lambda code: bytes([int(code[1], 16)]), found[1]).decode()


def _write_module(
    program: str, operands: Sequence[Any], models: Sequence[Any], results: Sequence[Any]
) -> str:
    inputs = [_type(value.shape, value.dtype) for value in (*operands, *models)]
    outputs = [_type(shape, dtype) for shape, dtype in results]
    names, types = [f"%a{k}" for k in range(len(operands))], inputs[: len(operands)]
    ranks, lines = [len(value.shape) for value in operands], []
    for k, model in enumerate(models, len(operands)):
        lines += _write_shape(f"%s{k}", f"%a{k}", inputs[k], len(model.shape))
        names.append(f"%s{k}")
        types.append(f"tensor<{len(model.shape)}xi32>")
        ranks.append(1)
    attributes = [
        "api_version = 4 : i32",
        f'backend_config = {{program = "{_escape(program)}"}}',
        f"operand_layouts = [{', '.join(map(_row_major, ranks))}]",
        f"result_layouts = [{', '.join(_row_major(len(shape)) for shape, _ in results)}]",
    ]
    if models:
        positions = list(range(len(operands), len(names)))
        attributes.append(f"indices_of_shape_operands = dense<{positions}> : tensor<{len(models)}xi64>")
    parameters = ", ".join(f"%a{k}: {kind}" for k, kind in enumerate(inputs))
    returned, kinds = ", ".join(f"%r{k}" for k in range(len(outputs))), ", ".join(outputs)
    is_polymorphic = str(any("?" in kind for kind in inputs)).lower()
    return "\n".join(
        [
            f"module @kred attributes {{jax.uses_shape_polymorphism = {is_polymorphic}}} {{",
            f"func.func public @main({parameters}) -> ({kinds}) {{",
            *lines,
            f"{returned} = stablehlo.custom_call @kred({', '.join(names)}) {{{', '.join(attributes)}}}",
            f"  : ({', '.join(types)}) -> ({kinds})",
            f"return {returned} : {kinds}",
            "}}",
        ]
    )


def _write_shape(name: str, tensor: str, kind: str, rank: int) -> list[str]:
    if rank == 0:
        return [f"{name} = stablehlo.constant dense<> : tensor<0xi32>"]
    lines = []
    for axis in range(rank):
        lines += [
            f"{name}_{axis} = stablehlo.get_dimension_size {tensor}, dim = {axis} : ({kind}) -> tensor<i32>",
            f"{name}_v{axis} = stablehlo.reshape {name}_{axis} : (tensor<i32>) -> tensor<1xi32>",
        ]
    parts, kinds = ", ".join(f"{name}_v{axis}" for axis in range(rank)), ", ".join(["tensor<1xi32>"] * rank)
    return [*lines, f"{name} = stablehlo.concatenate {parts}, dim = 0 : ({kinds}) -> tensor<{rank}xi32>"]


def _type(shape: Sequence[int | None], dtype: Any) -> str:
    lengths = "".join("?x" if length is None else f"{length}x" for length in shape)
    return f"tensor<{lengths}{_ELEMENTS[dtype]}>"


def _row_major(rank: int) -> str:
    return f"dense<{list(range(rank))[::-1] or ''}> : tensor<{rank}xindex>"


def _escape(text: str) -> str:
    """The text holds the user's names."""
    return "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in text.encode()
    )
