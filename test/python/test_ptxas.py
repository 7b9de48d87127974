"""NVIDIA's assembler accepts kred's PTX, and keeps the benchmark's workloads in registers.

Each workload is assembled for every architecture. Each other sample takes them in turns, and its other
combinations are marked `full`.
"""

import functools
import itertools
import re
import runpy
import subprocess
from typing import NamedTuple

import pytest

import kred
from random_formulas import names_in
from support import GAUSSIAN, ROOT, SCHEDULES
from test_functions import DIFFERENTIABLE, LANGUAGE, WIDTHS, calls_of, formula_of

ARCHITECTURES = ["sm_75", "sm_80", "sm_90", "newest"]
FLOATS = ["float32", "float64"]
FUNCTIONS_IN_A_KERNEL = 8


class Usage(NamedTuple):
    """A function's bytes of local memory."""

    stack: int
    spill_stores: int
    spill_loads: int


@functools.cache
def ptxas():
    return runpy.run_path(ROOT / "scripts/find_cuda.py")["find"]("ptxas")


@functools.cache
def resolve(architecture):
    if architecture != "newest":
        return architecture
    listed = subprocess.run([ptxas(), "--help"], capture_output=True, text=True, check=True).stdout
    return "sm_" + max(re.findall(r"'sm_(\d+)'", listed), key=int)


def assemble(ptx, architecture, folder):
    """The usage of each function."""
    (folder / "kernel.ptx").write_text(ptx)
    command = [ptxas(), "--verbose", "--warning-as-error", f"-arch={resolve(architecture)}", "kernel.ptx"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    pattern = r"properties for (\S+)\s+(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill"
    usage = {name: Usage(*map(int, sizes)) for name, *sizes in re.findall(pattern, result.stderr)}
    assert set(re.findall(r"\.entry\s+(\w+)", ptx)) <= set(usage) != set()
    return usage


def ptx_of(kernel, dtype, architecture, schedule, stage="asm"):
    return kernel._routine.program.ir(stage, dtype, resolve(architecture), schedule)


def job(formula, dim=3, columns=1, reduction="Sum", wrt=None, mode="vjp", **options):
    """A function that makes the kernel, so that collecting the tests compiles nothing."""

    def make():
        aliases = [f"x=Vi({dim})", f"y=Vj({dim})", f"b=Vj({columns})", "g=Pm(1)"]
        kernel = kred.compile(formula, aliases, reduction, **options)
        return getattr(kernel, mode)(list(wrt)) if wrt else kernel

    return make


def functions_side_by_side(names, gradients):
    def make():
        calls = [calls_of(name)[-1] for name in names]
        used = sorted(set().union(*map(names_in, calls)) | {"s"})
        # A term of both indices cannot be hoisted out of the pair loop.
        bindings = "".join(f"{name} = {name}_i + shift; " for name in used)
        aliases = [*(f"{name}_i=Vi({WIDTHS[name]})" for name in used), "shift=Vj(1)"]
        kernel = kred.compile(bindings + formula_of(calls), aliases)
        return kernel.vjp(range(len(aliases))) if gradients else kernel

    return make


def reducer_samples():
    for row in LANGUAGE["reductions"]:
        name = row["name"]
        options = {"k": 5} if row["takes_k"] else {"weight": "b"} if name == "SumSoftMaxWeight" else {}
        make = functools.partial(job, "g * SqDist(x, y)", columns=2, reduction=name, **options)
        yield name, make()
        if not name.startswith("Arg"):
            yield f"{name}-vjp", make(wrt="xyg")


def function_samples():
    for start in range(0, len(DIFFERENTIABLE), FUNCTIONS_IN_A_KERNEL):
        names = DIFFERENTIABLE[start : start + FUNCTIONS_IN_A_KERNEL]
        yield f"{names[0]}-to-{names[-1]}", functions_side_by_side(names, gradients=False)
        yield f"{names[0]}-to-{names[-1]}-vjp", functions_side_by_side(names, gradients=True)


_MATERN = "r = Sqrt(5 * SqDist(x, y)) / g; (1 + r + r**2 / 3) * Exp(-r) * b"
# W1t is W1 with another parameter, and W10 is W1 in the schedule for few rows.
WORKLOADS = {
    "W1": (job(GAUSSIAN[0]), "float32", "rows"),
    "W2": (job(GAUSSIAN[0], wrt="xyb"), "float32", "rows"),
    "W3": (job(GAUSSIAN[0]), "float64", "rows"),
    "W4": (job("b - g * SqDist(x, y)", reduction="LogSumExp"), "float32", "rows"),
    "W5": (job("SqDist(x, y)", reduction="ArgKMin", k=10), "float32", "rows"),
    "W6": (job("SqDist(x, y)", 128, reduction="ArgKMin", k=10), "float32", "rows"),
    "W7": (job(_MATERN, 10, 16), "float32", "rows"),
    "W8": (job("g * (x | y)", 64, 64, "SumSoftMaxWeight", weight="b"), "float32", "rows"),
    "W9": (job("SqDist(x, y)", 32, reduction="ArgMin"), "float32", "rows"),
    "W10": (job(GAUSSIAN[0]), "float32", "columns"),
}

SAMPLES = {
    **dict(reducer_samples()),
    **dict(function_samples()),
    "weighted-LogSumExp": job("-SqDist(x, y)", columns=2, reduction="LogSumExp", weight="b"),
    "over-i": job(GAUSSIAN[0], axis=0),
    "jvp": job(GAUSSIAN[0], wrt="xybg", mode="jvp"),
    "second-derivative": lambda: job(GAUSSIAN[0], wrt="x")().vjp(["x", "y"]),
    "wide-points": job(GAUSSIAN[0], 1000),
    "wide-points-vjp": job(GAUSSIAN[0], 100, wrt="xyb"),
    "wide-result": job(GAUSSIAN[0], 3, 500),
    "wide-minimum": job("x - y", 70, reduction="Min_ArgMin"),
    "attention-vjp": job("g * (x | y)", 64, 64, "SumSoftMaxWeight", weight="b", wrt="xyb"),
    "k-33": job("SqDist(x, y)", reduction="KMin_ArgKMin", k=33),
    "k-1000": job("SqDist(x, y)", reduction="KMin_ArgKMin", k=1000),
    "wide-k-min": job("x - y", 20, reduction="KMin_ArgKMin", k=20),
}


def sample_cases():
    for position, name in enumerate(SAMPLES):
        for (f, dtype), (s, schedule), (a, architecture) in itertools.product(
            *map(enumerate, (FLOATS, SCHEDULES, ARCHITECTURES))
        ):
            # Each sample meets both types and both schedules.
            is_quick = s == (position // 2 + f) % 2 and a == (position // 4 + position + 2 * f) % 4
            yield pytest.param(
                name, dtype, schedule, architecture, marks=[] if is_quick else pytest.mark.full
            )


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_does_not_spill(name, architecture, tmp_path):
    make, dtype, schedule = WORKLOADS[name]
    usage = assemble(ptx_of(make(), dtype, architecture, schedule), architecture, tmp_path)
    # A frame is no fault, since an array with a variable subscript needs one. `pytest -rP` shows them.
    frames = {function: sizes.stack for function, sizes in usage.items()}
    print(f"bytes of stack: {frames}")
    assert not {
        function: sizes for function, sizes in usage.items() if sizes.spill_stores or sizes.spill_loads
    }


@pytest.mark.parametrize(("name", "dtype", "schedule", "architecture"), list(sample_cases()))
def test_a_sample_assembles(name, dtype, schedule, architecture, tmp_path):
    assemble(ptx_of(SAMPLES[name](), dtype, architecture, schedule), architecture, tmp_path)


@pytest.mark.parametrize(
    ("name", "architecture"), list(zip(["W2", "W4", "W5", "k-33"], ARCHITECTURES, strict=True))
)
def test_pruning_adds_no_spills(name, architecture, tmp_path):
    kernel = (SAMPLES.get(name) or WORKLOADS[name][0])()._with_tolerance(1e-6)
    dense, pruned = (
        assemble(ptx_of(kernel, "float32", architecture, schedule), architecture, tmp_path)
        for schedule in ("rows", "pruned")
    )
    assert len(pruned) >= len(dense) + 2
    assert sum(own.spill_stores for own in pruned.values()) == sum(own.spill_stores for own in dense.values())


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("dtype", FLOATS)
def test_the_runtimes_helpers_assemble(dtype, architecture, tmp_path):
    ptx = ptx_of(job(GAUSSIAN[0])(), dtype, architecture, "rows", stage="helpers")
    assert not any(sizes.spill_stores for sizes in assemble(ptx, architecture, tmp_path).values())
