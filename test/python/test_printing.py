"""A printed derivative computes what the kernel does, as a formula and as dense Python."""

import re

import array_api_strict
import numpy as np
import pytest
import torch

import kred
from calculus import POINTS, REDUCERS, first_few, points, reducer, uniform
from random_formulas import names_in
from test_derivatives_random import arrays_of, seeds
from test_functions import DIFFERENTIABLE, WIDTHS, calls_of, formula_of
from test_random_formulas import Problem
from twins import as_tuple

GAUSSIAN = "K = Exp(-g * SqDist(x, y)); K * b"


def dense(kernel):
    namespace = {}
    exec(kernel.source(), namespace)
    return namespace["kernel"]


def assert_equal(got, want, context=""):
    for a, b in zip(as_tuple(got), as_tuple(want), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype), context
        scale = np.abs(b[np.isfinite(b)]).max(initial=1)
        np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-9 * scale, err_msg=context)


def with_derivatives(kernel, arrays, modes):
    """The kernel, then its derivative in each mode in turn, with their arguments."""
    rng, wrt = np.random.default_rng(0), list(range(len(arrays)))
    yield kernel, arrays
    for mode in modes:
        floats = [result for result in as_tuple(kernel(*arrays)) if result.dtype.kind == "f"]
        shapes = [array.shape for array in (floats if mode == "r" else arrays[: len(wrt)])]
        kernel = kernel.vjp(wrt) if mode == "r" else kernel.jvp(wrt)
        arrays = [*arrays, *[uniform(rng, *shape) for shape in shapes]]
        yield kernel, arrays


def check_source(kernel, arrays, modes):
    for derivative, arguments in with_derivatives(kernel, arrays, modes):
        with np.errstate(all="ignore"):
            assert_equal(dense(derivative)(*arguments), derivative(*arguments), derivative.source())


def check_formula(kernel, arguments):
    """For a kernel of one sweep: its lines are bindings, and sums of formulas over them."""
    aliases, *lines = filter(None, kernel.formula().splitlines())
    bindings = "".join(line for line in lines if line.endswith(";"))
    sums = [re.fullmatch(r"\w+ = (?:Sum_([ij]))?(.*)", line) for line in lines if not line.endswith(";")]
    results = dict(zip(re.findall(r'kred.name = "(grad_\w+)"', kernel.ir()), kernel(*arguments), strict=True))
    assert len(sums) == len(results)
    for line in sums:
        want = results[line[0].split()[0]]
        got = kred.compile(bindings + line[2], aliases.split(", "), axis=int(line[1] == "j"))(*arguments)
        assert_equal(got if line[1] else np.broadcast_to(got[0], want.shape), want, kernel.formula())


def test_a_gradient_reads_as_one_would_write_it():
    assert kred.compile(GAUSSIAN, POINTS).vjp(["x", "y", "b"]).formula() == (
        "x=Vi(3), y=Vj(3), b=Vj(1), g=Pm(1), cotangent=Vi(1)\n"
        "\n"
        "K = Exp(-g * SqDist(x, y));\n"
        "t0 = -2 * cotangent * b * K * g * (x - y);\n"
        "grad_x = Sum_j(t0)\n"
        "grad_y = Sum_i(-t0)\n"
        "grad_b = Sum_i(cotangent * K)\n"
    )


def test_the_gradient_of_a_min_shows_its_winners():
    text = kred.compile("SqDist(x, y)", POINTS[:2], "Min", axis=0).vjp("x").formula()
    assert "value, winner = Min_ArgMin_i(SqDist(x, y))" in text
    assert "grad_x[winner[k]] += " in text


@pytest.mark.parametrize(
    "names", [DIFFERENTIABLE[start : start + 12] for start in range(0, len(DIFFERENTIABLE), 12)], ids=" ".join
)
def test_every_function(names):
    calls, bindings, width = [calls_of(name)[-1] for name in names], "", 0
    for variable in sorted(set().union(*map(names_in, calls))):
        bindings += f"{variable} = Extract(left + right, {width}, {WIDTHS[variable]}); "
        width += WIDTHS[variable]
    kernel = kred.compile(bindings + formula_of(calls), [f"left=Vi({width})", f"right=Vj({width})"])
    rng = np.random.default_rng(0)
    arrays = [0.5 + uniform(rng, 2, width) / 4, uniform(rng, 3, width) / 8]
    check_source(kernel, arrays, "r")
    check_formula(*list(with_derivatives(kernel, arrays, "r"))[-1])


@pytest.mark.parametrize(("axis", "modes"), first_few(1, [(1, "r"), (0, "fr"), (1, "rf")]))
@pytest.mark.parametrize("name", REDUCERS)
def test_every_reducer(name, axis, modes):
    check_source(reducer(name, axis)[0], points(5, 7, [(2, 1), (3,), (), (1, 1)]), modes)


@pytest.mark.parametrize("seed", seeds(5000, 4, 40))
def test_random_formulas(seed):
    problem = Problem(seed)
    check_source(problem.kernel(), arrays_of(problem, 4, (problem.k or 1) + 3), "rf")


@pytest.mark.parametrize("name", ["sum", "k-min", "softmax"])
@pytest.mark.parametrize("convert", [array_api_strict.asarray, torch.asarray], ids=["strict", "torch"])
def test_the_source_runs_on_other_arrays(name, convert):
    *_, (kernel, arguments) = with_derivatives(reducer(name)[0], points(5, 7), "r")
    arguments[3] = 1.5
    got = dense(kernel)(*[a if isinstance(a, float) else convert(a) for a in arguments])
    assert {type(array) for array in got} == {type(convert(0.0))}
    assert_equal(tuple(map(np.from_dlpack, got)), kernel(*arguments))


@pytest.mark.parametrize("name", ["lambda", "xp", "t0", "_prepare", "inf", "y", "a b", "x=print(1)\\0A", "é"])
def test_any_name_stays_a_name(name):
    kernel = kred.compile(GAUSSIAN, ["x=Vi(3)", "y=Vj(3)", "b=Vj(1)", "g=Pm(1)"])
    renamed = kernel.ir(dtype=np.float64).replace('"K"' if name == "y" else '"x"', f'"{name}"')
    check_source(kred.compile_mlir(renamed), points(3, 4), "r")


def test_a_long_formula_prints_in_short_lines():
    formula = "t0 = x * y; " + "".join(f"t{n + 1} = Sin(t{n}) * t{n}; " for n in range(300)) + "t300"
    derivative = kred.compile(formula + " + x * y" * 300, POINTS[:2]).vjp(["x", "y"])
    assert max(map(len, derivative.formula().splitlines())) < 200
    assert len(derivative.source()) < 100_000
