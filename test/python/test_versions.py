"""Files of each released version of the IR still read, and those of a newer one are refused."""

import ctypes
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import kred
import stock_mlir
from kred import _native
from stock_mlir import kred_opt
from support import ROOT

TEXT = Path(__file__).parent / "data" / "version-1.mlir"
BYTECODE = TEXT.with_suffix(".mlirbc")
GRID = TEXT.with_name("version-1-grid.mlir")
NEWER = "this kred reads format version 1, not 2; a newer kred may read it"
# The section of the dialect's version: its id, then its length and the version as MLIR's varints.
VERSION_SECTION = b"\x07\x03\x03"


def run_on_bytes(data, *options):
    return subprocess.run([stock_mlir.KRED_OPT, *options], input=data, capture_output=True, check=False)


def test_the_newest_files_have_every_op_and_reducer():
    folder = ROOT / "include/kred/Dialect/Kred/IR"
    ops = set(re.findall(r'^def \w+Op : \w+<"(\w+)"', (folder / "KredOps.td").read_text(), re.MULTILINE))
    kinds = re.findall(r'\d, "(\w+)">', (folder / "KredBase.td").read_text().split("def Kred_ReducerKind")[1])
    text = TEXT.read_text() + GRID.read_text()
    assert set(re.findall(r"[= ] kred\.(\w+)\s", text)) == ops - {"assume_normal"}
    assert set(re.findall(r"#kred\.reducer<(\w+)", text)) == set(kinds)


@pytest.mark.parametrize("path", [TEXT, GRID], ids=["pairs", "grid"])
def test_bytecode_of_version_1_reads_as_its_text(path):
    assert kred_opt("", path.with_suffix(".mlirbc")) == kred_opt("", path)


def test_a_grid_of_version_1_keeps_its_meaning():
    x, (i, j) = np.random.default_rng(1).random((3, 4)), np.indices((5, 6))
    modes = "constant", "edge", "symmetric", "reflect", "wrap"
    want = [np.pad(x, 9, mode)[i + 8, j + 11] for mode in modes]
    want.append(np.where(i < j, (i * j // 2).clip(1, 7), np.floor(9 * want[1])) + 6)
    got = kred.compile_mlir(GRID.read_text())(x[..., None], np.empty((6, 5, 6, 0), int))
    np.testing.assert_array_equal(got[..., 0], want)


def test_version_1_keeps_its_meaning():
    rng = np.random.default_rng(1)
    x, y = rng.uniform(0.1, 1, (3, 4)), rng.uniform(0.1, 1, (5, 4))
    arrays = [x, y, np.array([0.5]), np.array([[0, 2, 0, 5]])]
    results = kred.compile_mlir(TEXT.read_text())(*arrays)

    d, dot = ((x[:, None] - y) ** 2).sum(2), x @ y.T
    order = d.argsort(1)
    least, most = [d.min(1), order[:, 0]], [d.max(1), order[:, -1]]
    lists = [[np.take_along_axis(d, at, 1), at] for at in (order[:, :2], order[:, :-3:-1])]
    total, weighted = np.exp(d).sum(1), (np.exp(d) * dot).sum(1)
    expected = [d.sum(1), d.prod(1), least[0], most[0], least[1], most[1], *least, *most]
    expected += [*lists[0] * 2, *lists[1] * 2, np.log(total), np.log(weighted), weighted / total]
    for found, wanted in zip(results[:21], expected, strict=True):
        np.testing.assert_allclose(found, wanted.reshape(3, -1), rtol=1e-12)
    for at, value, unshifted in zip((21, 24, 27), expected[-3:], (total, weighted, total), strict=True):
        np.testing.assert_allclose(results[at][:, 0], value, rtol=1e-12)
        np.testing.assert_allclose((np.exp(results[at + 1]) * results[at + 2])[:, 0], unshifted, rtol=1e-12)

    features, scattered, slots, sparse = results[30:]
    moved = [x.sum(1), x.min(1), x.max(1), *x.T[[1, 2, 1, 3, 0, 2, 1, 3]]]
    np.testing.assert_allclose(features[:, :11].T, moved)
    np.testing.assert_allclose(features[:, 19:].T, [*x.T**-0.5, *[x.sum(1)] * 3])
    np.testing.assert_allclose(scattered, y * np.bincount(order[:, :2].ravel(), minlength=5)[:, None])
    assert slots.tolist() == [[0, 1]] * 3
    np.testing.assert_allclose(sparse, x[:2].sum(0) - 2 * y)

    [converted] = stock_mlir.run([(kred_opt("", BYTECODE), arrays)]).results
    np.testing.assert_allclose(converted[30], features, rtol=1e-11)


def test_a_tolerance_of_version_1_keeps_its_meaning():
    kernel = kred.compile_mlir(TEXT.with_name("version-1-tolerance.mlir").read_text())
    x, y = np.zeros((1, 1)), np.linspace(0, 6, 500)[:, None]
    _native.set_schedule("pruned")
    assert 1e-9 < 1 - kernel(x, y).item() / np.exp(-y * y).sum() <= 1e-3


def test_newer_bytecode_is_refused():
    written = run_on_bytes(TEXT.read_bytes(), "--strip-debuginfo", "--emit-bytecode").stdout
    assert written[:64].count(VERSION_SECTION) == 1
    done = run_on_bytes(written.replace(VERSION_SECTION, b"\x07\x03\x05", 1))
    assert done.returncode == 1
    assert NEWER in done.stderr.decode()


def test_newer_text_is_refused_even_if_it_does_not_parse():
    newer = TEXT.read_text().replace("kred.version = 1", "kred.version = 2")
    for text in (newer, newer.replace("kred.dot", "kred.cross")):
        with pytest.raises(ValueError, match=NEWER):
            kred.compile_mlir(text)


def test_a_version_in_a_comment_or_a_name_does_not_count():
    text = '// kred.version = 2\n#place = loc("kred.version = 2")\n' + TEXT.read_text()
    assert kred.compile_mlir(text).ir() == kred.compile_mlir(TEXT.read_text()).ir()


def test_the_library_refuses_bytecode_whole_or_damaged():
    library = ctypes.CDLL(str(ROOT / "build" / "lib" / "libkred.so"))
    library.kred_last_error.restype = ctypes.c_char_p
    whole = BYTECODE.read_bytes()
    for data in (whole, whole[:100], whole[:200] + bytes(len(whole) - 200)):
        kernel = ctypes.c_void_p()
        assert library.kred_compile_ir(data, ctypes.c_size_t(len(data)), ctypes.byref(kernel)) != 0
        assert not kernel
        assert b"convert it with 'kred-opt kernel.mlirbc -o kernel.mlir'" in library.kred_last_error()
