"""A Gaussian product in linalg, raised to kred, against upstream MLIR's own lowering of the same text."""

import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from .cases import Array
from .reference import WrongResultError
from .report import ROOT, Findings, Verdict, number, table, times
from .search import seconds_per_call

KRED_OPT = ROOT / "build/bin/kred-opt"
SOURCE = ROOT / "test/python/data/linalg/gaussian_4k.mlir"
SIDE = 4000
CALLS = 5
WANTED = 10

_FUSE = ("--linalg-fold-unit-extent-dims", "--canonicalize", "--linalg-fuse-elementwise-ops")
# With the matmul as a generic op, the exponential fuses into it. Upstream gets the faster of the two.
FUSIONS = {"fused": _FUSE, "generalized and fused": ("--linalg-generalize-named-ops", *_FUSE)}
LOWERING = (
    "--canonicalize",
    "--cse",
    "--one-shot-bufferize=bufferize-function-boundaries"
    " function-boundary-type-conversion=identity-layout-map",
    "--buffer-deallocation-pipeline",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-affine-loops",
    "--affine-scalrep",
    "--affine-loop-invariant-code-motion",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
)


def _output(*command: str | Path, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def _with_driver(module: str, arrays: Sequence[Array]) -> str:
    """Adds a function that prints the seconds of each of several calls, and then the result."""
    types = [f"tensor<{SIDE}x{array.shape[1]}xf32>" for array in arrays]
    constants = "\n".join(
        f'%in{k} = arith.constant dense<"0x{array.tobytes().hex()}"> : {types[k]}'
        for k, array in enumerate(arrays)
    )
    call = f"func.call @main(%in0, %in1, %in2) : ({', '.join(types)}) -> {types[2]}"
    return f"""{module.rstrip().removesuffix("}")}
      func.func private @rtclock() -> f64
      func.func private @printF64(f64)
      func.func private @printNewline()
      func.func @print(%number: f64) {{
        func.call @printF64(%number) : (f64) -> ()
        func.call @printNewline() : () -> ()
        return
      }}
      func.func @drive() {{
        {constants}
        affine.for %call = 0 to {CALLS} {{
          %start = func.call @rtclock() : () -> f64
          %result = {call}
          %end = func.call @rtclock() : () -> f64
          %seconds = arith.subf %end, %start : f64
          func.call @print(%seconds) : (f64) -> ()
          affine.for %row = 0 to {SIDE} {{
            affine.for %feature = 0 to {arrays[2].shape[1]} {{
              %element = tensor.extract %result[%row, %feature] : {types[2]}
              %wide = arith.extf %element : f32 to f64
              func.call @print(%wide) : (f64) -> ()
            }}
          }}
        }}
        return
      }}
    }}"""


def _time_upstream(fusion: Sequence[str], arrays: Sequence[Array]) -> tuple[float, Array]:
    tools, libraries = (Path(_output("llvm-config-22", flag).strip()) for flag in ("--bindir", "--libdir"))
    lowered = _output(tools / "mlir-opt", *fusion, *LOWERING, text=_with_driver(SOURCE.read_text(), arrays))
    flags = "-O3", "-e=drive", "--entry-point-result=void"
    support = f"--shared-libs={libraries / 'libmlir_c_runner_utils.so'}"
    printed = _output(tools / "mlir-runner", *flags, support, text=lowered)
    calls = np.array(printed.split(), float).reshape(CALLS, -1)
    return float(calls[:, 0].min()), calls[0, 1:].reshape(SIDE, -1)


def _time_raised(arrays: Sequence[Array]) -> tuple[float, Array]:
    # Imported here, so that the peers can be timed without a build of kred.
    import kred

    kernel = kred.compile_mlir(_output(KRED_OPT, SOURCE, "--convert-linalg-to-kred", "--kred-make-kernel"))
    # Upstream's loops have one thread.
    threads = kred.get_num_threads()
    kred.set_num_threads(1)
    try:
        result = kernel(*arrays)
        return min(seconds_per_call(partial(kernel, *arrays)) for _ in range(CALLS)), result
    finally:
        kred.set_num_threads(threads)


def measure_raising() -> Findings:
    rng = np.random.default_rng(0)
    arrays = [rng.random((SIDE, width), np.float32) for width in (3, 3, 2)]
    x, y, b = (array.astype(np.float64) for array in arrays)
    want = np.stack([np.exp(-2 * np.square(point - y).sum(1)) @ b for point in x])

    timed = {f"Upstream, {name}": _time_upstream(fusion, arrays) for name, fusion in FUSIONS.items()}
    upstream = min(seconds for seconds, _ in timed.values())
    raised, _ = timed["Raised to kred"] = _time_raised(arrays)
    rows = []
    for name, (seconds, result) in timed.items():
        if not (abs(result - want) <= 1e-4 * want).all():
            raise WrongResultError(f"the Gaussian product in linalg is wrong: {name}")
        rows.append([name, number(1e3 * seconds), times(seconds / raised)])

    target = f"A Gaussian product raised from linalg: {times(WANTED)} faster than upstream's lowering"
    return Findings(
        {"raising": table([f"{SIDE:,} × {SIDE:,}, one thread", "ms", "Over kred's"], rows)},
        [Verdict(target, times(upstream / raised), upstream >= WANTED * raised)],
    )
