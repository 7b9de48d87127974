"""Data, comparisons and child processes that the tests share."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cuda_double
import kred
from kred import _native

ROOT = Path(__file__).resolve().parents[2]
TARGETS = json.loads(_native.info())["targets"]
SCHEDULES = ["rows", "columns"]
DTYPES = [np.float32, np.float64]
TOLERANCE = {np.float32: 1e-5, np.float64: 1e-12}
ON_HARDWARE = os.environ.get("KRED_TEST_GPU") == "1"


class Setting(NamedTuple):
    """Where and how kernels run. `order` is that of the emulator's threads."""

    target: str = ""
    schedule: str = ""
    order: str = ""

    def apply(self):
        _native.set_target(self.target)
        _native.set_schedule(self.schedule)
        if self.order:
            cuda_double.set_order(self.order)

    def __str__(self):
        return "-".join(filter(None, self))


ORDERS = [""] if ON_HARDWARE else ["forward", "reverse"]
GPU_SCHEDULES = ["rows", "columns+split", "columns", "rows+split"]
CPU_SETTINGS = [Setting(target, schedule) for target in TARGETS for schedule in SCHEDULES]
GPU_SETTINGS = [Setting("cuda", schedule, order) for schedule in GPU_SCHEDULES for order in ORDERS]


def thread_counts(setting, counts):
    """They make no difference on a GPU."""
    return counts[:1] if setting.target == "cuda" else counts


GAUSSIAN = ("Exp(-g * SqDist(x, y)) * b", ["x=Vi(3)", "y=Vj(3)", "b=Vj(1)", "g=Pm(1)"])


def gaussian():
    return kred.compile(*GAUSSIAN)


def clouds(m=5, n=7, width=3, dtype=np.float64, seed=0):
    """Points x and y, and positive weights b."""
    rng = np.random.default_rng(seed)
    return [(rng.random(shape) + 0.25).astype(dtype) for shape in [(m, width), (n, width), (n, 1)]]


def dense_sqdist(x, y):
    x, y = np.asarray(x, float), np.asarray(y, float)
    return np.square(x[..., :, None, :] - y[..., None, :, :]).sum(-1)


def dense_gaussian(x, y, b, g):
    return np.exp(-float(g) * dense_sqdist(x, y)) @ np.asarray(b, float)


def assert_close(got, want, scale=None, dtype=None):
    """Equal shapes and non-finite entries; the rest within the contract's tolerance of `scale`."""
    want = np.asarray(want, float)
    assert type(got) is np.ndarray
    assert got.shape == want.shape
    if dtype is not None:
        assert got.dtype == dtype
    finite = np.isfinite(want)
    np.testing.assert_array_equal(got[~finite], want[~finite])
    scale = np.broadcast_to(np.maximum(1, abs(want)) if scale is None else scale, want.shape)
    got, want, allowed = got[finite], want[finite], TOLERANCE[got.dtype.type] * scale[finite]
    wrong = ~(abs(got - want) <= allowed)
    assert not wrong.any(), f"{wrong.sum()} of {wrong.size} wrong: got {got[wrong]}, want {want[wrong]}"


def assert_same(got, want):
    """Equal dtypes, shapes and values, NaN included."""
    np.testing.assert_array_equal(got, want, strict=True)


def assert_alike(got, want, **tolerances):
    """Equal dtypes and shapes, and close values. `assert_allclose` has `strict` only from NumPy 2."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_allclose(got, want, **tolerances)


def compilations():
    """How many variants this process has compiled or loaded."""
    return sum(_native.statistics())


_PRELUDE = """\
import json, os, signal, sys, time
import numpy as np
import kred
from kred import _native
from support import *

def check():
    x, y, b = clouds(300, 400)
    assert_close(gaussian()(x, y, b, 2.0), dense_gaussian(x, y, b, 2.0))
"""


def child_environment(**variables):
    path = os.pathsep.join([str(Path(kred.__file__).parents[1]), str(Path(__file__).parent)])
    changes = {name: str(value) for name, value in variables.items()}
    return {**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1", **changes}


@contextlib.contextmanager
def started(code, stderr=subprocess.PIPE, **variables):
    """A new interpreter that runs `code` with this module's names, and `check()`, at hand."""
    command = [sys.executable, "-c", _PRELUDE + textwrap.dedent(code)]
    environment = child_environment(**variables)
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def finished(child):
    """The output of a child that succeeds and writes nothing to stderr."""
    output, errors = child.communicate(timeout=120)
    assert child.returncode == 0, f"exit status {child.returncode}\n{output}\n{errors}"
    assert not errors
    return output.strip()


def run_child(code, **variables):
    with started(code, **variables) as child:
        return finished(child)


def run_python(*arguments, cwd=None, timeout=120, **variables):
    command = [sys.executable, *map(str, arguments)]
    environment = child_environment(**variables)
    return subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True, timeout=timeout)
