"""Linalg, as torch-mlir emits it, raised to kernels. scripts/export_linalg.py writes the data."""

import functools
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import kred
from support import ROOT, assert_close, dense_sqdist, run_child

KRED_OPT = ROOT / "build/bin/kred-opt"
DATA = Path(__file__).parent / "data/linalg"


def run_passes(text, *passes):
    done = subprocess.run([KRED_OPT, *passes], input=text, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


@functools.cache
def raised(name):
    return run_passes((DATA / f"{name}.mlir").read_text(), "--convert-linalg-to-kred")


def kernel_text(name):
    return run_passes(raised(name), "--kred-make-kernel")


def single(number):
    """The exported programs round their constants to float32."""
    return float(np.float32(number))


def softmax(scores):
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def gaussian(x, y, b, gamma=2.0):
    return np.exp(-gamma * dense_sqdist(x, y)) @ b


def attention(q, k, v):
    return softmax(q @ k.swapaxes(-1, -2) / single(q.shape[-1] ** 0.5)) @ v


def block(x, wq, wk, wv, wo, heads=1):
    def split(w):
        return (x @ w.reshape(12, 8)).reshape(*x.shape[:-1], heads, -1).swapaxes(-2, -3)

    joined = attention(split(wq), split(wk), split(wv)).swapaxes(-2, -3).reshape(*x.shape[:-1], 8)
    return x + joined @ wo.reshape(8, 12)


def softmin(x, y, g):
    return -single(0.1) * np.log(np.exp((g.T - dense_sqdist(x, y)) / single(0.1)).sum(1, keepdims=True))


def nearest(x, y):
    distances = np.sqrt(dense_sqdist(x, y))
    return distances.min(1)[:, None], distances.min(0)[:, None]


def density(x, y):
    return np.exp(-abs(x[:, None] - y).sum(-1)).sum(1, keepdims=True)


def qkv(*batch, m=70, n=90):
    return [(*batch, m, 16), (*batch, n, 16), (*batch, n, 8)]


# The dense function, the shapes that the kernel takes, and the reducers that raising must give.
PROGRAMS = {
    "gaussian": (gaussian, [(37, 3), (51, 3), (51, 2)], ["sum"]),
    "gaussian_by_norms": (gaussian, [(37, 3), (51, 3), (51, 2), (1,)], ["sum"]),
    "attention": (attention, qkv(m=33, n=150), ["softmax_sum"]),
    "attention_heads": (attention, qkv(2, 3), ["softmax_sum"]),
    "attention_batched": (attention, qkv(4, 3, m=5, n=21), ["softmax_sum"]),
    "attention_block": (block, [(45, 12), *[(96,)] * 4], ["softmax_sum"]),
    "multihead_block": (functools.partial(block, heads=2), [(3, 70, 12), *[(96,)] * 4], ["softmax_sum"]),
    "softmin": (softmin, [(37, 3), (51, 3), (51, 1)], ["logsumexp"]),
    "nearest": (nearest, [(37, 3), (51, 3)], ["min", "min"]),
    "density": (density, [(70, 3), (90, 3)], ["sum"]),
}


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def check_values_and_gradients(kernel, dense, shapes):
    rng = np.random.default_rng(0)
    arrays = [rng.uniform(-1, 1, shape) for shape in shapes]
    wanted = as_tuple(dense(*arrays))
    for dtype in np.float64, np.float32:
        for got, want in zip(as_tuple(kernel(*(a.astype(dtype) for a in arrays))), wanted, strict=True):
            assert_close(got, want, scale=10 * max(1, abs(want).max()), dtype=dtype)

    cotangents = [rng.normal(size=want.shape) for want in wanted]
    gradients = kernel.vjp(range(len(arrays)))(*arrays, *cotangents)
    for position, (array, gradient) in enumerate(zip(arrays, gradients, strict=True)):
        step = 1e-7 * rng.normal(size=array.shape)
        ahead, behind = (
            as_tuple(dense(*arrays[:position], moved, *arrays[position + 1 :]))
            for moved in (array + step, array - step)
        )
        slope = sum((c * (a - b)).sum() / 2 for c, a, b in zip(cotangents, ahead, behind, strict=True))
        assert gradient.shape == array.shape
        assert abs((gradient * step).sum() - slope) <= 1e-6 * abs(gradient * step).sum()


@pytest.mark.parametrize("name", PROGRAMS)
def test_exported_programs_are_raised_and_differentiated(name):
    dense, shapes, reducers = PROGRAMS[name]
    assert re.findall(r"#kred.reducer<(\w+)", raised(name)) == reducers
    assert "math.exp %in" not in raised(name)
    check_values_and_gradients(kred.compile_mlir(kernel_text(name)), dense, shapes)


def test_a_raised_log_sum_exp_keeps_its_infinities():
    kernel, x, y = kred.compile_mlir(kernel_text("softmin")), np.zeros((2, 3)), np.zeros((3, 3))
    assert (kernel(x, y, np.full((3, 1), -np.inf)) == np.inf).all()
    assert (kernel(x, y, np.array([[0], [np.inf], [np.inf]])) == -np.inf).all()


def test_a_kernel_checks_the_sizes_that_the_program_asserted():
    with pytest.raises(ValueError, match="rows"):
        kred.compile_mlir(kernel_text("gaussian"))(np.zeros((4, 3)), np.zeros((5, 3)), np.zeros((6, 2)))


class Program:
    """Writes a function of linalg.generic ops on float64, with a letter for each axis, as in einsum."""

    def __init__(self, sizes, *arguments):
        self.sizes, self.arguments, self.lines = sizes, arguments, []
        self.axes = {f"%a{number}": axes for number, axes in enumerate(arguments)}

    def type(self, axes):
        return f"tensor<{''.join(f'{self.sizes[axis]}x' for axis in axes)}f64>"

    def add(self, axes, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        self.axes[name] = axes
        return name

    def generic(self, axes, body, *inputs, start="0.0"):
        """`body` takes %x0, %x1, ... and the running total %t, and yields %y."""
        spaces = [*(self.axes[name] for name in inputs), axes]
        loops = list(dict.fromkeys("".join(spaces)))
        maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(space)})>" for space in spaces)
        kinds = ", ".join('"parallel"' if loop in axes else '"reduction"' for loop in loops)
        if start not in self.axes:
            start = self.add(axes, f"arith.constant dense<{start}> : {self.type(axes)}")
        return self.add(
            axes,
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
            f" ins({', '.join(inputs)} : {', '.join(map(self.type, spaces[:-1]))})"
            f" outs({start} : {self.type(axes)}) {{"
            f" ^bb0({''.join(f'%x{k}: f64, ' for k in range(len(inputs)))}%t: f64):"
            f" {body.replace(';', ' : f64 ')} : f64 linalg.yield %y : f64 }} -> {self.type(axes)}",
        )

    def product(self, axes, lhs, rhs, start="0.0"):
        return self.generic(axes, "%p = arith.mulf %x0, %x1; %y = arith.addf %t, %p", lhs, rhs, start=start)

    def softmax(self, scores, axis):
        axes, kind = self.axes[scores], self.type(self.axes[scores])
        operands = f"ins({scores} : {kind}) outs({self.add(axes, f'tensor.empty() : {kind}')} : {kind})"
        return self.add(axes, f"linalg.softmax dimension({axes.index(axis)}) {operands} -> {kind}")

    def check(self, result, dense, reducers, shapes=None):
        arguments = ", ".join(f"%a{k}: {self.type(axes)}" for k, axes in enumerate(self.arguments))
        kind = self.type(self.axes[result])
        body = "\n".join([*self.lines, f"return {result} : {kind}"])
        text = run_passes(f"func.func @f({arguments}) -> {kind} {{\n{body}\n}}", "--convert-linalg-to-kred")
        assert re.findall(r"#kred.reducer<(\w+)", text) == reducers
        shapes = shapes or [[self.sizes[axis] for axis in axes] for axes in self.arguments]
        check_values_and_gradients(kred.compile_mlir(run_passes(text, "--kred-make-kernel")), dense, shapes)


SIZES = {"i": 70, "j": 66, "d": 3, "e": 4, "f": 2, "u": 9, "v": 8}


@pytest.mark.parametrize(("axis", "reducers"), [("j", ["softmax_sum"]), ("i", ["max", "sum", "sum"])])
def test_a_named_softmax_along_either_axis(axis, reducers):
    program = Program(SIZES, "id", "jd", "je")
    weights = program.softmax(program.product("ij", "%a0", "%a1"), axis)

    def dense(q, k, v):
        return (softmax(q @ k.T) if axis == "j" else softmax(k @ q.T).T) @ v

    program.check(program.product("ie", weights, "%a2"), dense, reducers)


@pytest.mark.parametrize(
    ("step", "start", "total_of", "reducers"),
    [
        ("maximumf", "0xFFF0000000000000", 0, ["softmax_sum"]),
        ("maximumf", "0xFFEFFFFFFFFFFFFF", 0, ["softmax_sum"]),
        ("maxnumf", "0xFFF8000000000000", 0, ["softmax_sum"]),
        ("maximumf", "0xFFF0000000000000", 1, ["max", "sum", "sum"]),
    ],
)
def test_attention_that_divides_last_is_fused_only_with_its_own_total(step, start, total_of, reducers):
    program = Program(SIZES, "id", "jd", "je")
    scores = program.product("ij", "%a0", "%a1")
    top = program.generic("i", f"%y = arith.{step} %x0, %t", scores, start=start)
    powers = [
        program.generic("ij", f"%d = arith.subf %x0, %x1; %y = math.{function} %d", scores, top)
        for function in ("exp", "exp2")
    ]
    total = program.generic("i", "%y = arith.addf %x0, %t", powers[total_of])
    result = program.generic("ie", "%y = arith.divf %x0, %x1", program.product("ie", powers[0], "%a2"), total)

    def dense(q, k, v):
        shifted = q @ k.T - (q @ k.T).max(1, keepdims=True)
        return np.exp(shifted) @ v / (np.exp, np.exp2)[total_of](shifted).sum(1, keepdims=True)

    program.check(result, dense, reducers)


def test_several_feature_axes_and_an_initial_value():
    program = Program(SIZES, "ide", "jfd", "je", "ife")
    pairs = program.generic("ijfe", "%y = math.tanh %x0", program.product("ijfe", "%a0", "%a1"))

    def dense(x, y, b, start):
        pairs = np.tanh(np.einsum("ide,jfd->ijfe", x.reshape(-1, 3, 4), y.reshape(-1, 2, 3)))
        return start + np.einsum("ijfe,je->ife", pairs, b).reshape(-1, 8)

    result = program.product("ife", pairs, "%a2", start="%a3")
    program.check(result, dense, ["sum"], [(70, 12), (66, 6), (66, 4), (70, 8)])


def test_columns_of_two_axes_and_a_maximum_that_skips_nan():
    program = Program(SIZES, "id", "uvd")
    roots = program.generic("iuv", "%y = math.sqrt %x0", program.product("iuv", "%a0", "%a1"))
    result = program.generic("i", "%y = arith.maxnumf %x0, %t", roots, start="0.75")

    def dense(x, y):
        return np.sqrt(np.maximum(0.75**2, (x @ y.T).max(1, keepdims=True)))

    program.check(result, dense, ["max"], [(70, 3), (72, 3)])


def check_at_50k(name, text):
    """Runs in a child, whose peak of memory is its own. Returns the megabytes that the calls add."""
    dense, shapes, _ = PROGRAMS[name]
    rng = np.random.default_rng(0)
    x, y, b = (rng.uniform(-1, 1, (50_000, shape[-1])).astype(np.float32) for shape in shapes)
    cotangent = rng.uniform(0, 1, b.shape).astype(np.float32)

    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) >> 10

    before = peak()
    kernel = kred.compile_mlir(text)
    result, gradients = kernel(x, y, b), kernel.vjp([0, 1, 2])(x, y, b, cotangent)
    growth = peak() - before

    x, y, b, cotangent, dx, dy, db = (array.astype(float) for array in (x, y, b, cotangent, *gradients))
    rows = rng.choice(50_000, 8)
    assert_close(result[rows], dense(x[rows], y, b), scale=dense(x[rows], y, abs(b)))
    step = 1e-6 * rng.normal(size=x[rows].shape)
    slopes = (cotangent[rows] * (dense(x[rows] + step, y, b) - dense(x[rows] - step, y, b))).sum(1) / 2
    assert (abs((dx[rows] * step).sum(1) - slopes) <= 1e-3 * abs(dx[rows] * step).sum(1)).all()
    # The result is linear in b. It stays the same if both clouds move, or if q grows as k shrinks.
    assert abs((db * b).sum() - (cotangent * result).sum()) <= 1e-6 * abs(db * b).sum()
    of_x, of_y = (dx, -dy) if name == "gaussian" else (dx * x, dy * y)
    assert (abs(of_x.sum(0) - of_y.sum(0)) <= 1e-5 * abs(of_y).sum(0)).all()
    return growth


@pytest.mark.parametrize("name", ["gaussian", pytest.param("attention", marks=pytest.mark.full)])
def test_50k_by_50k_runs_in_linear_memory(name):
    growth = run_child(f"""
        from test_from_linalg import check_at_50k
        print(check_at_50k({name!r}, {kernel_text(f"{name}_50k")!r}))
    """)
    # One tensor of pairs would take 10,000 MB.
    assert int(growth) < 200
