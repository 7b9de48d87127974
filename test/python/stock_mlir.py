"""Runs functions on tensors with the stock mlir-opt and mlir-runner."""

import functools
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from support import ROOT

KRED_OPT = ROOT / "build" / "bin" / "kred-opt"
BUFFERIZE = (
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops"
    " function-boundary-type-conversion=identity-layout-map"
)
TO_LLVM = [
    "--buffer-deallocation-pipeline",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
    "--convert-scf-to-cf",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-math-to-libm",
    "--finalize-memref-to-llvm=use-generic-functions",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]
ELEMENTS = {"f32": np.float32, "f64": np.float64, "i64": np.int64}

# Every buffer comes from here, so a run knows how many bytes it took and how many buffers it leaked.
ALLOCATOR = """
llvm.mlir.global internal @bytes(0 : i64) : i64
llvm.mlir.global internal @live(0 : i64) : i64
llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.func @printI64(i64)
llvm.func @printNewline()
llvm.func @add(%to: !llvm.ptr, %amount: i64) {
  %old = llvm.load %to : !llvm.ptr -> i64
  %new = llvm.add %old, %amount : i64
  llvm.store %new, %to : i64, !llvm.ptr
  llvm.return
}
llvm.func @_mlir_memref_to_llvm_alloc(%size: i64) -> !llvm.ptr {
  %bytes = llvm.mlir.addressof @bytes : !llvm.ptr
  %live = llvm.mlir.addressof @live : !llvm.ptr
  %one = llvm.mlir.constant(1 : i64) : i64
  llvm.call @add(%bytes, %size) : (!llvm.ptr, i64) -> ()
  llvm.call @add(%live, %one) : (!llvm.ptr, i64) -> ()
  %memory = llvm.call @malloc(%size) : (i64) -> !llvm.ptr
  llvm.return %memory : !llvm.ptr
}
llvm.func @_mlir_memref_to_llvm_free(%memory: !llvm.ptr) {
  %live = llvm.mlir.addressof @live : !llvm.ptr
  %less = llvm.mlir.constant(-1 : i64) : i64
  llvm.call @add(%live, %less) : (!llvm.ptr, i64) -> ()
  llvm.call @free(%memory) : (!llvm.ptr) -> ()
  llvm.return
}
llvm.func @report(%counter: !llvm.ptr) {
  %count = llvm.load %counter : !llvm.ptr -> i64
  llvm.call @printI64(%count) : (i64) -> ()
  llvm.call @printNewline() : () -> ()
  llvm.return
}
func.func private @printMemrefI64(tensor<*xi64> {bufferization.access = "read"})
    attributes {llvm.emit_c_interface}
func.func @main() {
  call @calls() : () -> ()
  %bytes = llvm.mlir.addressof @bytes : !llvm.ptr
  %live = llvm.mlir.addressof @live : !llvm.ptr
  llvm.call @report(%bytes) : (!llvm.ptr) -> ()
  llvm.call @report(%live) : (!llvm.ptr) -> ()
  return
}
"""


@functools.cache
def llvm_folder(name):
    return Path(tool("llvm-config-22", f"--{name}dir").strip())


def tool(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False, timeout=120)
    assert done.returncode == 0, done.stderr[:3000]
    return done.stdout


def kred_opt(text, *options):
    return tool(KRED_OPT, *options, text=text)


def mlir_opt(text, *options):
    return tool(llvm_folder("bin") / "mlir-opt", *options, text=text)


def dtype_of(tensor):
    return ELEMENTS[tensor[-4:-1]]


def tensor_type(shape, element):
    return f"tensor<{'x'.join([*map(str, shape), element])}>"


def emit_constant(name, array, tensor):
    array = np.ascontiguousarray(array, dtype_of(tensor))
    exact = tensor_type(array.shape, tensor[-4:-1])
    data = f'"0x{array.tobytes().hex()}"' if array.size else ""
    return f"""{name}_data = arith.constant dense<{data}> : {exact}
        {name} = tensor.cast {name}_data : {exact} to {tensor}"""


def emit_print(value, name, tensor):
    """Prints the bits of each element, since the runner's own formats round."""
    *shape, element = tensor[len("tensor<") : -1].split("x")
    bits, axes = tensor_type(shape, "i64"), ", ".join(f"d{axis}" for axis in range(len(shape)))
    dynamic = [axis for axis, size in enumerate(shape) if size == "?"]
    convert = {
        "i64": "%bits = arith.bitcast %x : i64 to i64",
        "f64": "%bits = arith.bitcast %x : f64 to i64",
        "f32": "%wide = arith.extf %x : f32 to f64\n%bits = arith.bitcast %wide : f64 to i64",
    }[element]
    sizes = "".join(
        f"""{name}_axis{axis} = arith.constant {axis} : index
        {name}_size{axis} = tensor.dim {value}, {name}_axis{axis} : {tensor}\n"""
        for axis in dynamic
    )
    return f"""{sizes}
        {name}_empty = tensor.empty({", ".join(f"{name}_size{axis}" for axis in dynamic)}) : {bits}
        {name}_bits = linalg.generic {{
            indexing_maps = [affine_map<({axes}) -> ({axes})>, affine_map<({axes}) -> ({axes})>],
            iterator_types = [{", ".join(['"parallel"'] * len(shape))}]}}
            ins({value} : {tensor}) outs({name}_empty : {bits}) {{
        ^body(%x: {element}, %unused: i64):
          {convert}
          linalg.yield %bits : i64
        }} -> {bits}
        {name}_any = tensor.cast {name}_bits : {bits} to tensor<*xi64>
        call @printMemrefI64({name}_any) : (tensor<*xi64>) -> ()"""


def link(calls):
    """One module that makes each call and prints its results, with the types of those."""
    functions, body, results = {}, [], []
    for number, (text, arrays) in enumerate(calls):
        function = re.search(r"func\.func.*\}(?=\s*\}\s*$)", text, re.DOTALL)[0]
        name = functions.setdefault(function, f"@kernel{len(functions)}")
        header = function[: function.index("{\n")]
        inputs, outputs = (re.findall(r"tensor<[^>]*>", side) for side in header.split("->"))
        names = [f"%in{number}_{position}" for position in range(len(inputs))]
        body += [emit_constant(*argument) for argument in zip(names, arrays, inputs, strict=True)]
        body.append(
            f"%out{number}:{len(outputs)} = call {name}({', '.join(names)})"
            f" : ({', '.join(inputs)}) -> ({', '.join(outputs)})"
        )
        body += [emit_print(f"%out{number}#{n}", f"%show{number}_{n}", t) for n, t in enumerate(outputs)]
        results.append(outputs)
    renamed = [re.sub(r"@\w+", name, function, count=1) for function, name in functions.items()]
    return "\n".join([*renamed, ALLOCATOR, "func.func @calls() {", *body, "return", "}"]), results


def read_array(printed, tensor):
    shape = [int(size) for size in re.search(r"sizes = \[(.*?)\]", printed)[1].split(",")]
    # The runner prints stray elements for an empty array.
    words = re.findall(r"-?\d+", printed.split("data =")[1]) if all(shape) else []
    bits = np.array([int(word) for word in words], np.int64)
    return (
        (bits if tensor.endswith("i64>") else bits.view(np.float64)).astype(dtype_of(tensor)).reshape(shape)
    )


@dataclass
class Run:
    results: list
    """A list of arrays for each call."""
    allocated: int
    """The bytes of all buffers together."""


def through_linalg(text):
    return mlir_opt(kred_opt(text, "--convert-kred-to-linalg"), BUFFERIZE)


def run(calls, bufferize=through_linalg):
    """Each call is a module with one function, and arrays for it. No buffer may leak."""
    text, types = link(calls)
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as lowered:
        lowered.write(mlir_opt(bufferize(text), *TO_LLVM))
        lowered.flush()
        libraries = [str(llvm_folder("lib") / f"libmlir_{name}_utils.so") for name in ("runner", "c_runner")]
        output = tool(
            llvm_folder("bin") / "mlir-runner",
            lowered.name,
            "--entry-point-result=void",
            f"--shared-libs={','.join(libraries)}",
        )
    output, allocated, leaked = output.rsplit(maxsplit=2)
    assert int(leaked) == 0
    printed = iter(output.split("Unranked Memref")[1:])
    return Run([[read_array(next(printed), tensor) for tensor in row] for row in types], int(allocated))
