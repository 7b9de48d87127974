"""A kernel in numba.njit gives what it gives in Python."""

import gc
import re
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError
from numba.core.runtime import _nrt_python, rtsys

import kred
from building import copy_example, run
from support import gaussian

GAUSSIAN = gaussian()
RNG = np.random.default_rng(0)
X, Y, B = RNG.random((7, 3)), RNG.random((9, 3)), RNG.random((9, 1))


@numba.njit(nogil=True)
def call(kernel, *arguments):
    return kernel(*arguments)


def assert_same(got, want):
    assert type(got) is type(want)
    for ours, theirs in zip(got, want, strict=True) if isinstance(want, tuple) else [(got, want)]:
        np.testing.assert_array_equal(ours, theirs, strict=True)


CALLS = {
    "float64": (GAUSSIAN, X, Y, B, 2.0),
    "empty": (GAUSSIAN, X[:0], Y, B, 2.0),
    "float32": (GAUSSIAN, *(array.astype(np.float32) for array in (X, Y, B)), 2),
    "strides": (GAUSSIAN, X[::-2], np.asfortranarray(Y), np.broadcast_to(B[0], (9, 1)), np.array(2.0)),
    "promotion": (GAUSSIAN, X.astype(np.float32)[::2], np.asfortranarray(9 * Y, np.int32), B > 0.5, True),
    "batches": (GAUSSIAN, np.stack([X, 2 * X]), Y, B, RNG.random((3, 1, 1))),
    "gradients": (GAUSSIAN.vjp(["x", "g"]), X, Y, B, 2.0, np.ones((2, 7, 1))),
    "one gradient": (GAUSSIAN.vjp("b"), X, Y, B, 2.0, np.ones((7, 1))),
    "high order": (GAUSSIAN.jvp("g").vjp("x").vjp("g").vjp("g"), X, Y, B, 2.0, 1.0, np.ones((7, 1)), X, 1.0),
    "indices": (kred.compile("x - y", ["x=Vi(3)", "y=Vj(3)"], "KMin_ArgKMin", k=2), X, Y),
    "index argument": (
        kred._kernel._restricted(GAUSSIAN._routine.text),
        X,
        Y,
        B,
        2,
        np.int32([[1, 3, 2, 8]]),
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_kernel_as_an_argument(name):
    kernel, *arguments = CALLS[name]
    assert_same(call(kernel, *arguments), kernel(*arguments))


def test_kernels_of_one_layout_share_compiled_code():
    other = kred.compile("(x | y) * b + g", ["x=Vi(3)", "y=Vj(3)", "b=Vj(1)", "g=Pm(1)"], "Max")
    call(GAUSSIAN, X, Y, B, 2.0)
    count = len(call.signatures)
    assert_same(call(other, X, Y, B, 2.0), other(X, Y, B, 2.0))
    assert len(call.signatures) == count


def test_a_global_a_closure_and_names():
    # Python cannot spell the first name.
    own = kred.compile("lambda * (x | y)", ["lambda=Pm(1)", "x=Vi(3)", "y=Vj(3)"])

    @numba.njit
    def both(x):
        return GAUSSIAN(x, Y, g=2, b=B), own(3, y=Y, x=x)

    assert_same(both(X), (GAUSSIAN(X, Y, B, 2), own(3, X, Y)))


def test_compiled_code_owns_the_kernels_that_it_holds():
    kernel = kred.Kernel(GAUSSIAN._routine)
    alive = weakref.ref(kernel)
    held = numba.typed.List([kernel])
    del kernel
    assert held[0] is alive()
    assert_same(call(held[0], X, Y, B, 2.0), GAUSSIAN(X, Y, B, 2.0))
    del held
    gc.collect()
    assert alive() is None


def test_prange():
    @numba.njit(parallel=True)
    def sweep(kernel, scales):
        totals = np.empty(len(scales))
        for n in numba.prange(len(scales)):
            totals[n] = kernel(X, Y, B, scales[n])[0, 0] + GAUSSIAN(X, Y, B, scales[n])[1, 0]
        return totals

    scales = np.linspace(0, 3, 200)
    np.testing.assert_allclose(sweep(GAUSSIAN, scales), [GAUSSIAN(X, Y, B, g)[:2].sum() for g in scales])
    assert "do_scheduling" in sweep.inspect_llvm(sweep.signatures[0])


def test_threads_without_the_gil_race_for_a_global():
    @numba.njit("float64[:, ::1](float64)", nogil=True)
    def at_scale(g):
        return GAUSSIAN(X, Y, B, g)

    with ThreadPoolExecutor(4) as pool:
        assert_same(tuple(pool.map(at_scale, range(40))), tuple(GAUSSIAN(X, Y, B, g) for g in range(40)))


def test_bad_shapes_raise_kreds_message():
    for arguments in [(X, Y, B[:5], 2.0), (X[:, :2].copy(), Y, B, 2.0)]:
        with pytest.raises(ValueError, match=r"'[bx]' has") as in_python:
            GAUSSIAN(*arguments)
        with pytest.raises(ValueError, match=re.escape(str(in_python.value))):
            call(GAUSSIAN, *arguments)


def test_a_result_that_cannot_fit_is_a_memory_error():
    _, x, *others = CALLS["strides"]
    with pytest.raises(MemoryError):
        call(GAUSSIAN, np.broadcast_to(x[0], (2**44, 3)), *others)


def test_a_failure_can_be_caught_and_leaks_nothing():
    restricted, *_ = CALLS["index argument"]

    @numba.njit
    def is_refused(x, blocks):
        try:
            restricted(x, Y, B, 2, blocks)
        except Exception:
            return True
        return False

    def live():
        statistics = rtsys.get_allocation_stats()
        return statistics.mi_alloc - statistics.mi_free

    # Both are converted, and the blocks are checked only once the result has been allocated.
    x, good, bad = X.astype(np.float32), np.int32([[0, 1, 0, 1]]), np.int32([[0, 99, 0, 1]])
    assert not is_refused(x, good)
    _nrt_python.memsys_enable_stats()
    before = live()
    assert not is_refused(x, good)
    assert live() == before
    assert is_refused(x, bad)
    # numba never frees an exception that compiled code catches: its two records, and the message.
    assert live() <= before + 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((GAUSSIAN, X, Y, B), "missing a required argument: 'g'"),
        ((GAUSSIAN, X, Y, B, 1, 1), r"takes just \(x, y, b, g\)"),
        ((GAUSSIAN, X + 1j, Y, B, 1), "argument 'x' must be a real number or an array"),
        ((GAUSSIAN, X, Y, B, "g"), "argument 'g' must be a real number"),
        ((GAUSSIAN, X.reshape(*[1] * 7, 7, 3), Y, B, 1), "argument 'x' has 9 axes"),
        ((*CALLS["index argument"][:-1], X), "holds indices"),
    ],
)
def test_wrong_types_are_refused_as_the_function_compiles(arguments, words):
    with pytest.raises(TypingError, match=words):
        call(*arguments)


def test_looking_at_a_kernel_does_not_import_numba():
    code = (
        "import inspect, sys, support; inspect.getmembers(support.gaussian()); print('numba' in sys.modules)"
    )
    assert run(sys.executable, "-c", code) == "False\n"


def test_the_example_and_its_cache(tmp_path):
    folder = copy_example("numba", tmp_path)
    first, second = (run(sys.executable, "lloyd.py", cwd=folder, NUMBA_DEBUG_CACHE=1) for _ in range(2))
    assert "data saved" in first
    assert "data loaded" in second
    assert "data saved" not in second
    for printed in (first, second):
        numbers = re.findall(r"-?\d+\.\d+", " ".join(printed.splitlines()[-4:]))
        np.testing.assert_allclose(np.array(numbers, float), [0, 0, 4, 0, 0, 4, 0.5], atol=0.02)


def test_a_cached_function_takes_kernels_and_raises(tmp_path):
    (tmp_path / "cached.py").write_text("""
import numba, numpy as np, kred
product = kred.compile("x * y", ["x=Vi(1)", "y=Vj(1)"])

@numba.njit(cache=True)
def fixed(x):
    return product(x, x).sum()

@numba.njit(cache=True, parallel=True)
def given(kernel, x):
    total = 0.0
    for _ in numba.prange(4):
        total += kernel(x, x).sum() + product(x, x).sum()
    return total

try:
    fixed(np.ones((2, 5)))
except ValueError as error:
    print(error)
print(fixed(np.ones((2, 1))), given(product, np.ones((2, 1))))
print(len(fixed.stats.cache_hits), len(given.stats.cache_hits))
""")
    for hits in ("0 0", "1 1"):
        message, *numbers = run(sys.executable, "cached.py", cwd=tmp_path).splitlines()
        assert message.startswith("'x' has shape (2, 5)")
        assert numbers == ["4.0 32.0", hits]
