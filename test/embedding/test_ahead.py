"""kred-compile, as it is installed, and what it writes."""

import ctypes
import re

import numpy as np
import pytest

import cuda_double
from building import CC, STRICT_C, attempt, copy_example, run
from support import TARGETS, assert_close, clouds, dense_gaussian, dense_sqdist, gaussian

GAUSSIAN = ["Exp(-g * SqDist(x, y)) * b", "x=Vi(3)", "y=Vj(3)", "b=Vj(1)", "g=Pm(1)"]
DISTANCE = ["SqDist(x, y)", "x=Vi(3)", "y=Vj(3)"]
BAD_CALL, UNSUPPORTED, CUDA = 2, 8, 1


class Compiled:
    """A library from kred-compile, with each NAME_call of its header made a symbol."""

    def __init__(self, prefix, folder, *words, names=("f",)):
        # The loader knows a library by its name alone.
        self.path = folder / f"lib {folder.name}.so"
        outputs = ["--name", "f", "--header", "f.h", "-o", self.path]
        run(prefix / "bin/kred-compile", *words, *outputs, cwd=folder)
        self.header = (folder / "f.h").read_text()
        source = '#include "f.h"\n' + "".join(
            f"void (*at_{name})(void) = (void (*)(void)){name}_call;\n" for name in names
        )
        source += "kred_options on[2] = {{.size = sizeof *on}, {.size = sizeof *on, .device = KRED_CUDA}};\n"
        source += "const kred_options *options[] = {on, on + 1};\n"
        (folder / "calls.c").write_text(source)
        flags = [*STRICT_C, "-shared", "-fPIC", f"-I{prefix}/include", f"-Wl,-rpath,{folder}"]
        run(CC, *flags, "calls.c", self.path, "-o", "calls.so", cwd=folder)
        self.library = ctypes.CDLL(str(folder / "calls.so"))
        self.library.f_error.restype = ctypes.c_char_p

    def attempt(self, name, rows, *arrays, device=0):
        function = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.c_void_p.in_dll(self.library, f"at_{name}").value)
        function.argtypes = [ctypes.c_int64] * len(rows) + [ctypes.c_void_p] * (len(arrays) + 1)
        options = (ctypes.c_void_p * 2).in_dll(self.library, "options")[device]
        return function(*rows, *[array.ctypes.data for array in arrays], options)

    def __call__(self, *arguments, **options):
        assert self.attempt(*arguments, **options) == 0, self.library.f_error()


def empty(*shape, dtype=np.float32):
    return np.full(shape, -7, dtype)


@pytest.fixture(scope="module")
def blur(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("blur")
    words = [*GAUSSIAN, "--vjp", "x,2", "--jvp=b", "--target", f"{TARGETS[0]},cuda"]
    return Compiled(prefix, folder, *words, names=("f", "f_vjp", "f_jvp"))


# The second shape takes the columns schedule and a transposed gradient. The last factor is not folded.
@pytest.mark.parametrize(("m", "n", "g"), [(70, 90, 1.5), (3, 9000, 1.5), (70, 90, 0.0), (0, 4, 1.0)])
def test_values_and_derivatives_have_the_bits_of_the_jit(blur, m, n, g):
    arguments = [*clouds(m, n, dtype=np.float32), np.float32([g])]
    x, y, b, _ = arguments
    out, of_x, of_b, tangent = empty(m, 1), empty(m, 3), empty(n, 1), empty(m, 1)
    blur("f", (m, n), *arguments, out)
    assert_close(out, dense_gaussian(x, y, b, g), dense_gaussian(x, y, abs(b), g))
    blur("f_vjp", (m, n), *arguments, out, of_x, of_b)
    blur("f_jvp", (m, n), *arguments, b, tangent)
    want = gaussian()(*arguments), *gaussian().vjp(["x", "b"])(*arguments, out)
    for got, own in zip((out, of_x, of_b, tangent), (*want, gaussian().jvp("b")(*arguments, b)), strict=True):
        np.testing.assert_array_equal(got, own)


def test_the_library_runs_its_ptx_on_a_gpu(blur):
    x, y, b = clouds(40, 50, dtype=np.float32)
    out = empty(40, 1)
    cuda_double.clear_records()
    blur("f", (40, 50), x, y, b, np.float32([2]), out, device=CUDA)
    assert cuda_double.launches()
    assert_close(out, dense_gaussian(x, y, b, 2), dense_gaussian(x, y, abs(b), 2))


def test_the_library_needs_only_the_c_library_and_exports_only_its_own_names(blur):
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--dynamic", blur.path))
    assert needed and all(re.match(r"(lib(c|m|dl|pthread)\.|ld-linux)", name) for name in needed)
    symbols = run("nm", "--dynamic", "--defined-only", "--just-symbols", blur.path).split()
    actions = "infer", "workspace_size", "run", "error"
    assert sorted(symbols) == sorted(f"{name}_{a}" for name in ("f", "f_vjp", "f_jvp") for a in actions)
    assert blur.path.stat().st_size < 2 << 20


def test_neighbours_with_ranges_in_float64(prefix, tmp_path):
    words = [*DISTANCE, "--reduction", "KMin_ArgKMin", "--k", "2", "--ranges", "--dtype", "float64"]
    nearest, (x, y, _) = Compiled(prefix, tmp_path, *words), clouds(5, 9)
    arrays = x, y, np.array([[0, 5, 3, 9]]), empty(5, 2, dtype=float), empty(5, 2, dtype=np.int64)
    nearest("f", (5, 9, 1), *arrays)
    squares = dense_sqdist(x, y[3:])
    assert_close(arrays[3], np.sort(squares)[:, :2])
    np.testing.assert_array_equal(arrays[4], 3 + squares.argsort()[:, :2])
    assert nearest.attempt("f", (5, 9, 1), *arrays, device=CUDA) == UNSUPPORTED
    assert b"needs the target 'cuda'" in nearest.library.f_error()


def test_names_cannot_break_the_header(prefix, tmp_path):
    names = {"x": r"*/ #error \22\0A", "y": "int", "b": r"\C3\A9", "g": "options"}
    ir = re.sub(r'kred.name = "(\w)"', lambda found: f'kred.name = "{names[found[1]]}"', gaussian().ir())
    (tmp_path / "k.mlir").write_text(ir)
    compiled, (x, y, b) = Compiled(prefix, tmp_path, "--ir", "k.mlir"), clouds(dtype=np.float32)
    assert "#error" not in compiled.header
    out = empty(5, 1)
    compiled("f", (5, 7), x, y, b, np.float32([2]), out)
    assert_close(out, dense_gaussian(x, y, b, 2), dense_gaussian(x, y, abs(b), 2))


def test_a_processor_without_the_instructions_and_another_dtype_are_refused(prefix, tmp_path):
    run(prefix / "bin/kred-compile", *DISTANCE, "--target", "avx2", "-o", "d.o", cwd=tmp_path)
    (tmp_path / "main.c").write_text(r"""
#include "d.h"
#include <stdio.h>
int main(void) {
  const float x[3] = {1, 2, 2}, y[3] = {0};
  float out = 0;
  double wide[4] = {0};
  kred_array in[2], result = kred_matrix(wide + 3, KRED_FLOAT64, 1, 1);
  kred_status status = d_call(1, 1, x, y, &out, NULL);
  printf("%d %g %s\n", status, out, d_error());
  in[0] = in[1] = kred_matrix(wide, KRED_FLOAT64, 1, 3);
  status = d_run(in, 2, &result, 1, NULL);
  printf("%d %s\n", status, d_error());
  return 0;
}""")
    libraries = [f"-L{prefix}/lib", "-lkred_rt", "-lstdc++", "-lm"]
    run(CC, *STRICT_C, f"-I{prefix}/include", "main.c", "d.o", *libraries, "-o", "main", cwd=tmp_path)
    assert run(tmp_path / "main").splitlines() == [
        "0 9 ",
        f"{BAD_CALL} the arguments are float64, but the kernel was compiled for float32",
    ]
    refused = run(tmp_path / "main", KRED_TARGET="portable")
    assert refused.startswith(f"{UNSUPPORTED} 0 the kernel was compiled for avx2, but this processor")


def test_ptx_is_that_of_the_kernel_or_of_its_gradient(prefix, tmp_path):
    for flags, kernel in ([], gaussian()), (["--vjp", "x"], gaussian().vjp("x")):
        run(prefix / "bin/kred-compile", *GAUSSIAN, *flags, "--target", "sm_90", "-o", "k.ptx", cwd=tmp_path)
        assert (tmp_path / "k.ptx").read_text() == kernel.ptx("sm_90")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give either a formula"),
        (["-SqDist(x, z)", *DISTANCE[1:]], "formula, line 1"),
        ([*DISTANCE, "--nope"], "unknown option '--nope'"),
        ([*DISTANCE, "--k"], "--k needs a value"),
        ([*DISTANCE, "--k", "2x"], "--k is a positive number"),
        ([*DISTANCE, "--axis", "2"], "--axis is 0 or 1"),
        ([*DISTANCE, "--dtype", "half"], "--dtype is float32 or float64"),
        ([*DISTANCE, "--target", "arm"], "not 'arm'"),
        ([*DISTANCE, "--target", "avx2,avx2"], "given twice"),
        ([*DISTANCE, "--target", "avx2,"], "--target has an empty item"),
        ([*DISTANCE, "--target", "sm_80,sm_90"], "give one GPU"),
        ([*DISTANCE, "--header", ""], "--header needs a value"),
        ([*DISTANCE, "--name", "a; b"], "cannot start the name"),
        ([*DISTANCE, "--name", "kred"], "cannot start the name"),
        ([*DISTANCE, "--vjp", "z"], "no argument 'z'"),
        ([*DISTANCE, "--vjp", "5"], "no argument 5"),
        ([*DISTANCE, "--header", "old.o"], "would be overwritten"),
        ([*DISTANCE, "--header", "no/folder.h"], "cannot write 'no/folder.h'"),
        (["--ir", "missing"], "cannot read 'missing'"),
        (["--ir", "old.h", "--header", "new.h"], "IR, line 1"),
    ],
)
def test_bad_input_is_named_and_leaves_the_outputs_as_they_were(prefix, tmp_path, words, message):
    for name in "old.o", "old.h":
        (tmp_path / name).write_text("kept")
    result = attempt(prefix / "bin/kred-compile", "-o", "old.o", *words, cwd=tmp_path)
    assert result.returncode == 1 and message in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.o": "kept", "old.h": "kept"}


def test_a_library_needs_a_linker(prefix, tmp_path):
    result = attempt(prefix / "bin/kred-compile", *DISTANCE, "-o", "a.so", cwd=tmp_path, CXX="missing")
    assert result.returncode == 1 and "'missing' cannot be run" in result.stderr
    assert not list(tmp_path.iterdir())
    run(prefix / "bin/kred-compile", "IntCst(1)", "-o", "a.so", cwd=tmp_path, CXX="env clang++-22")
    run(CC, *STRICT_C, "-Wno-unused-function", f"-I{prefix}/include", "-fsyntax-only", tmp_path / "a.h")


def test_the_example(prefix, tmp_path):
    source = copy_example("ahead", tmp_path)
    run("cmake", "-G", "Ninja", "-S", source, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    for target in "", "portable":
        printed = run(tmp_path / "build/mode", KRED_TARGET=target)
        assert printed == f"mode (3.000000, -1.000000), density {np.exp(-1 / 8):.6f}\n"
