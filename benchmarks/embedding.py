"""kred without Python: a warm call through the C API, and a kernel that was compiled ahead of time."""

import ctypes
import os
import subprocess
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .cases import GAUSSIAN, Case
from .reference import KRED_TOLERANCE, Reference, WrongResultError
from .report import ROOT, Findings, Verdict, number, table, times
from .worker import CPUS, best_in_turns

SMALL = GAUSSIAN.resized(8)
SMALL_CALLS = 5_000
# A call through C takes at most this share of one through `Kernel`, or else less than these seconds.
SHARE, ENOUGH = 0.1, 1e-6
# The most that ahead-of-time code may take, over the JIT's.
ALLOWED = 1.05


def _build(folder: Path, package: Path) -> tuple[ctypes.CDLL, ctypes.CDLL]:
    """The timing loop, which also reaches libkred, and W1 from kred-compile."""
    loop, ahead = folder / "loop.so", folder / "libgauss.so"
    flags = ["-O2", "-shared", "-fPIC", f"-I{package}/include", f"-L{package}", f"-Wl,-rpath,{package}"]
    source = Path(__file__).with_suffix(".c")
    subprocess.run([os.environ.get("CC", "clang-22"), *flags, source, "-lkred", "-o", loop], check=True)
    compiler = ROOT / "build/bin/kred-compile"
    subprocess.run(
        [compiler, GAUSSIAN.formula, *GAUSSIAN.aliases, "--name", "gauss", "-o", ahead], check=True
    )
    return ctypes.CDLL(str(loop)), ctypes.CDLL(str(ahead))


def _timer(loop: ctypes.CDLL, handle: Any, ahead: Any, case: Case, calls: int) -> Callable[[], float]:
    arrays = [*case.inputs(), np.zeros((case.m, 1), np.float32)]
    who = "kred ahead of time" if ahead else "kred through C"

    def seconds() -> float:
        data = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
        elapsed: float = loop.timeCalls(handle, ahead, data, ctypes.c_int64(case.m), calls)
        if elapsed < 0:
            raise WrongResultError(f"{who} fails on {case.name}")
        return elapsed

    loop.timeCalls.restype = ctypes.c_double
    seconds()
    Reference(case).check(arrays[-1], KRED_TOLERANCE[case.dtype], who)
    return seconds


def _measure() -> list[float]:
    """Seconds of the small call through C and through `Kernel`; then of W1 ahead of time and by the JIT."""
    import kred

    os.sched_setaffinity(0, CPUS[:1])
    kred.set_num_threads(1)
    kernel, handle = kred.compile(GAUSSIAN.formula, GAUSSIAN.aliases), ctypes.c_void_p()
    with TemporaryDirectory() as folder:
        loop, ahead = _build(Path(folder), Path(kred.__file__).parent)
    text = kernel.ir(dtype=np.float64).encode()
    # If this fails, so does the first call.
    loop.kred_compile_ir(text, ctypes.c_size_t(len(text)), ctypes.byref(handle))

    in_python = timeit.Timer(partial(kernel, *SMALL.inputs()))
    small = [
        _timer(loop, handle, None, SMALL, SMALL_CALLS),
        lambda: in_python.timeit(SMALL_CALLS) / SMALL_CALLS,
    ]
    large = [_timer(loop, handle, function, GAUSSIAN, 1) for function in (ahead.gauss_run, None)]
    return [*best_in_turns(small, rounds=20, seconds=2), *best_in_turns(large, rounds=15, seconds=5)]


def measure_embedding() -> Findings:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        in_c, in_python, ahead, jit = process.submit(_measure).result()
    small, large = (number(1e6 * in_c), number(1e6 * in_python)), (number(1e3 * ahead), number(1e3 * jit))
    rows = [
        ["Warm 8 × 8 call", "`kred_run`", "`Kernel`", *(f"{t} µs" for t in small), times(in_c / in_python)],
        ["W1", "`kred-compile`", "`kred_run`", *(f"{t} ms" for t in large), times(ahead / jit)],
    ]
    verdicts = [
        Verdict(
            "Warm 8 × 8 call through C: a tenth of `Kernel`'s time, or under 1 µs",
            "{} µs against {} µs".format(*small),
            in_c <= SHARE * in_python or in_c < ENOUGH,
        ),
        Verdict(
            "W1 ahead of time: within 5% of the JIT", f"{times(ahead / jit)} its time", ahead <= ALLOWED * jit
        ),
    ]
    header = ["Job", "Through", "Against", "Time", "Other's time", "Ratio"]
    return Findings({"embedding": table(header, rows, text_columns=3)}, verdicts)
