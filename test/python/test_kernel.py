"""Calling, inspecting and pickling a Kernel."""

import copy
import gc
import pickle
import re
import weakref

import numpy as np
import pytest

import kred
from kred import _frameworks
from support import (
    GAUSSIAN,
    TARGETS,
    assert_close,
    assert_same,
    clouds,
    dense_gaussian,
    gaussian,
    run_child,
    run_python,
)

XY = ["x=Vi(3)", "y=Vj(3)"]


def nearest():
    return kred.compile("SqDist(x, y)", XY, "Min_ArgMin")


def test_the_public_names_are_few():
    # These submodules are there once they have been used.
    on_demand = {"jax", "keops", "keras", "tensorflow", "torch"}
    assert {name for name in vars(kred) if not name.startswith("_")} - on_demand == set(kred.__all__)
    methods = [name for name in dir(kred.Kernel) if not name.startswith("_")]
    assert methods == ["autograph_info__", "explain", "formula", "ir", "jvp", "ptx", "source", "vjp"]


def test_importing_kred_imports_only_numpy():
    code = "import sys, kred; print(*{name.partition('.')[0] for name in sys.modules})"
    modules = set(run_python("-c", code).stdout.split())
    assert "numpy" in modules
    assert not modules & {"torch", "jax", "scipy", "tqdm", "IPython", "tensorflow", "numba"}


def test_arguments_by_position_and_by_name():
    x, y, b = clouds()
    want = dense_gaussian(x, y, b, 0.5)
    assert_close(gaussian()(x, y, b, 0.5), want)
    assert_close(gaussian()(x, g=0.5, b=b, y=y), want)
    assert_close(gaussian()(x, y, b, np.array([0.5])), want)
    assert_close(gaussian()(x, y, b, np.array(0.5)), want)


def test_arguments_named_self_and_out():
    kernel = kred.compile("out - self", ["out=Pm(1)", "self=Pm(1)"])
    assert kernel(5, self=2) == 3
    with pytest.raises(TypeError, match=r"'out' is missing.*pass it by position"):
        kernel(out=np.ones((1, 1)), self=2)


def test_unnamed_arguments_go_by_position_in_messages():
    kernel = kred.compile("Var(0,3,0) * Var(1,3,1)", [])
    x, y, _ = clouds()
    assert repr(kernel).startswith("<kred.Kernel(Vi(3), Vj(3))")
    with pytest.raises(TypeError, match="argument 1 is complex"):
        kernel(x, y + 0j)
    with pytest.raises(TypeError, match=r"argument 1 is missing: .* \(unnamed, unnamed\)"):
        kernel(x.tolist())
    with pytest.raises(TypeError, match="unknown argument ''"):
        kernel(**{"": x})


def test_aliases_are_no_dict():
    with pytest.raises(TypeError, match=r"a list of strings such as 'x=Vi\(3\)', not dict"):
        kred.compile("x", {"x": "Vi(3)"})


@pytest.mark.parametrize(
    ("count", "names", "words"),
    [
        (3, [], "4 arguments"),
        (5, [], "4 arguments"),
        (2, ["g"], "argument 'b' is missing"),
        (4, ["g"], "argument 'g' is given both by position and by name"),
        (3, ["gamma"], r"unknown argument 'gamma': the kernel takes 4 arguments \(x, y, b, g\)"),
    ],
)
@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist])
def test_a_wrong_argument_count(count, names, words, convert):
    arguments = [*map(convert, clouds()), 1.0, 1.0]
    with pytest.raises(TypeError, match=words):
        gaussian()(*arguments[:count], **dict.fromkeys(names, 1.0))


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ({"y": (7, 2)}, ["'y'", "2", "3"]),
        ({"x": (3,)}, ["'x'"]),
        ({"x": ()}, ["'x'"]),
        ({"b": (7,)}, ["'b'"]),
        ({"b": (6, 1)}, ["'y'", "'b'", "6", "7"]),
        ({"b": (1, 1)}, ["'y'", "'b'", "7"]),
        ({"g": (2,)}, ["'g'", "2"]),
        ({"g": (0,)}, ["'g'"]),
        ({"x": (2, 5, 3), "y": (4, 7, 3)}, ["batch", "'y'", "2", "4"]),
    ],
)
def test_a_wrong_shape_names_the_argument(shapes, words):
    shapes = {"x": (5, 3), "y": (7, 3), "b": (7, 1), "g": (1,), **shapes}
    with pytest.raises(ValueError) as caught:
        gaussian()(**{name: np.zeros(shape) for name, shape in shapes.items()})
    assert [word for word in words if word not in str(caught.value)] == [], caught.value


def test_a_number_is_no_point_cloud_and_no_vector():
    _, y, b = clouds()
    with pytest.raises((TypeError, ValueError), match="'x'"):
        gaussian()(1.0, y, b, 1.0)
    with pytest.raises((TypeError, ValueError), match="'p'"):
        kred.compile("p", ["p=Pm(3)"])(1.0)


def test_batch_axes_broadcast():
    rng = np.random.default_rng(0)
    x, y, b, g = rng.random((2, 1, 5, 3)), rng.random((4, 7, 3)), rng.random((7, 1)), rng.random((3, 1, 1, 1))
    want = np.stack([dense_gaussian(x, y, b, value) for value in g.ravel()])
    assert_close(gaussian()(x, y, b, g), want)
    assert gaussian()(np.zeros((0, 1, 5, 3)), y, b, 1.0).shape == (0, 4, 5, 1)


def test_results_are_new_writable_arrays_and_inputs_are_untouched():
    x, _, _ = clouds()
    before = x.copy()
    result = kred.compile("x", XY[:1])(x)
    result += 1
    assert result.flags.c_contiguous
    assert_same(x, before)


def test_out_is_filled_and_returned():
    x, y, b = clouds()
    out = np.zeros((5, 2))[::-1, :1]
    assert gaussian()(x, y, b, 0.5, out=out) is out
    assert_close(out, dense_gaussian(x, y, b, 0.5))

    pair = np.empty((5, 1)), np.empty((5, 1), np.int64)
    for got, given, want in zip(nearest()(x, y, out=pair), pair, nearest()(x, y), strict=True):
        assert got is given
        assert_same(got, want)


def test_out_may_overlap_an_input():
    x, y, b = clouds(900, 900)
    want = dense_gaussian(x, y, b, 0.5)
    gaussian()(x, y, b, 0.5, out=b)
    assert_close(b, want)


@pytest.mark.parametrize(
    ("out", "error", "words"),
    [
        (np.zeros(5), ValueError, r"out has shape \(5,\), but the result has shape \(5, 1\)"),
        (np.zeros((2, 5, 1)), ValueError, "out has shape"),
        (np.zeros((5, 1), np.float32), TypeError, "out has dtype float32, but the result has dtype float64"),
        (np.broadcast_to(0.0, (5, 1)), ValueError, "out is read-only"),
        (np.ma.zeros((5, 1)), TypeError, "out is a masked array"),
        ([[0.0]] * 5, TypeError, "out must be a NumPy array, not list"),
        ((np.zeros((5, 1)),) * 2, TypeError, "out must be one array"),
    ],
)
def test_a_bad_out_is_refused(out, error, words):
    with pytest.raises(error, match=words):
        gaussian()(*clouds(), 0.5, out=out)


def test_a_bad_second_out_leaves_the_first_untouched():
    values = np.zeros((5, 1))
    with pytest.raises(TypeError, match=r"out\[1\] has dtype int32"):
        nearest()(*clouds()[:2], out=(values, np.zeros((5, 1), np.int32)))
    assert not values.any()
    with pytest.raises(TypeError, match="a tuple of 2 arrays"):
        nearest()(*clouds()[:2], out=values)


def test_compiling_again_gives_the_same_kernel():
    assert kred.compile(*GAUSSIAN) is kred.compile(GAUSSIAN[0], iter(GAUSSIAN[1]), "Sum", np.int8(1))
    assert kred.compile(*GAUSSIAN) is not kred.compile(*GAUSSIAN, axis=0)


def test_the_memory_cache_is_bounded():
    kept, dropped = kred.compile("x + 0.25", XY), weakref.ref(kred.compile("x + 0.5", XY))
    for number in range(_frameworks.CACHED_KERNELS):
        kred.compile(f"x * {number}", XY)
    gc.collect()
    assert dropped() is None
    assert_close(kept(np.zeros((1, 3)), np.zeros((1, 3))), [[0.25] * 3])


def test_repr():
    assert repr(nearest()) == "<kred.Kernel(x=Vi(3), y=Vj(3)): Min_ArgMin over j of SqDist(x, y)>"
    assert repr(kred.compile_mlir(nearest().ir())) == "<kred.Kernel(x=Vi(3), y=Vj(3))>"
    assert len(repr(kred.compile("x" + " + y" * 5000, XY))) < 500


def test_a_kernel_has_no_public_constructor():
    with pytest.raises(TypeError, match=r"kred\.compile"):
        kred.Kernel("x - y", XY)


@pytest.mark.parametrize(
    ("stage", "words"),
    [("kred", "kred.reduce"), ("optimized", "kred.reduce"), ("affine", "vector<"), ("llvm", "llvm|define")],
)
def test_ir_at_each_stage(stage, words):
    assert re.search(words, gaussian().ir(stage))


def test_ir_for_each_dtype_and_target():
    assert "f64" not in gaussian().ir()
    assert "f32" not in gaussian().ir(dtype="float64")
    assert "zmm" in gaussian().ir("asm", target="avx512")
    assert "zmm" not in gaussian().ir("asm", target="avx2")
    assert "ymm" not in gaussian().ir("asm", target="portable")
    assert "portable" in TARGETS


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"stage": "machine"}, ValueError, "machine"),
        ({"stage": 1}, TypeError, "stage must be a string"),
        ({"target": "z80"}, ValueError, "z80"),
        ({"dtype": int}, TypeError, "dtype must be float32 or float64, not int64"),
        ({"dtype": "real"}, TypeError, "dtype must be float32 or float64, not 'real'"),
        ({"dtype": None}, TypeError, "dtype must be float32 or float64, not None"),
    ],
)
def test_ir_refuses_a_bad_option(options, error, words):
    with pytest.raises(error, match=words):
        gaussian().ir(**options)


def test_explain_describes_both_schedules():
    assert "rows" in gaussian().explain()
    assert "columns" in gaussian().explain(dtype=np.float64)


def test_ir_compiles_back_with_its_names(dtype):
    x, y, b = clouds(dtype=dtype)
    kernel = kred.compile_mlir(gaussian().ir())
    assert_same(kernel(x, y, g=0.5, b=b), gaussian()(x, y, b, 0.5))
    assert kernel.ir() == gaussian().ir()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda ir: "", "kred.version|func"),
        (lambda ir: "not IR", r"line 1|1:1"),
        (lambda ir: ir[: len(ir) // 2], r"line \d|\d:\d"),
        (lambda ir: ir.replace("kred.sqdist", "kred.distance"), "kred.distance"),
        (lambda ir: ir.replace("reducer<sum", "reducer<mean"), "mean|sum"),
        (lambda ir: ir.replace("tensor<3xf32>", "tensor<4xf32>"), r"line \d|\d:\d"),
        (lambda ir: re.sub(r"kred.version = \d+", "kred.version = 99", ir), "version"),
        (lambda ir: ir.replace("math.exp", "math.cosh"), "math.cosh"),
        (lambda ir: ir + "\0", "NUL"),
        (lambda ir: "module attributes {a = " + "[" * 200_000, "nest"),
    ],
)
def test_bad_ir_is_refused_with_the_cause(change, words):
    with pytest.raises(ValueError, match=words):
        kred.compile_mlir(change(gaussian().ir()))


def test_ir_must_be_text():
    with pytest.raises(TypeError, match="the IR must be a string, not bytes"):
        kred.compile_mlir(gaussian().ir().encode())


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda k: pickle.loads(pickle.dumps(k))])
def test_a_copy_keeps_names_and_float64_constants(clone):
    x, y, _ = clouds()
    kernel = kred.compile("0.1 * (x - y) / 3", XY, "KMin", 0, k=2)
    assert_same(clone(kernel)(y=y, x=x), kernel(x, y))


def test_a_pickle_names_nothing_private_and_loads_in_another_process():
    data = pickle.dumps(gaussian(), protocol=0)
    assert data.startswith(b"ckred\ncompile_mlir\n")
    run_child(f"""
        import pickle
        assert_close(pickle.loads({data!r})(*clouds(), g=2), dense_gaussian(*clouds(), 2))
    """)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda ir: "#map = affine_map<(d) -> (d)>\n" + ir, "affine map"),
        (lambda ir: "".join(f"#a{n} = [#a{n - 1}]\n" for n in range(3000)) + ir, "limit of 2000 aliases"),
        (lambda ir: ir.replace("kred.version", "llvm.data_layout = 1, kred.version"), "llvm.data_layout"),
        (lambda ir: gaussian().ir("affine"), "only the stage 'kred'"),
    ],
)
def test_ir_that_is_not_source_ir_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        kred.compile_mlir(change(gaussian().ir()))
