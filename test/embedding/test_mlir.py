"""The installed MLIR libraries and plugin, from outside the source tree."""

from pathlib import Path

import pytest

from building import copy_example, run
from support import ROOT, gaussian

LLVM = Path(run("llvm-config-22", "--prefix").strip())
PIPELINE = "--pass-pipeline=builtin.module(func.func(kred-differentiate{wrt=0}),convert-kred-to-linalg)"


@pytest.fixture(scope="module")
def installed(prefix):
    run("cmake", "--install", ROOT / "build", "--prefix", prefix, "--component", "mlir")
    return prefix


@pytest.fixture
def kernel(tmp_path):
    (tmp_path / "kernel.mlir").write_text(gaussian().ir())
    return tmp_path / "kernel.mlir"


def with_plugin(installed, *words):
    plugin = installed / "lib/KredPlugin.so"
    return run(
        LLVM / "bin/mlir-opt", f"--load-dialect-plugin={plugin}", f"--load-pass-plugin={plugin}", *words
    )


@pytest.mark.parametrize("pipeline", [PIPELINE, "--pass-pipeline=builtin.module(kred-to-llvm)"])
def test_the_plugin_gives_what_kred_opt_does(installed, kernel, pipeline):
    lowered = with_plugin(installed, pipeline, kernel)
    assert "kred.reduce" not in lowered
    assert lowered == run(installed / "bin/kred-opt", pipeline, kernel)


def test_the_example(installed, kernel, tmp_path):
    """test_to_linalg.py checks the values of what kred-opt gives."""
    source, folder = copy_example("mlir", tmp_path), tmp_path / "build"
    settings = [f"-DCMAKE_PREFIX_PATH={installed};{LLVM}", f"-DCMAKE_CXX_COMPILER={LLVM}/bin/clang++"]
    run("cmake", "-G", "Ninja", "-S", source, "-B", folder, *settings)
    run("cmake", "--build", folder)
    gradient = run(folder / "gradient", kernel)
    assert gradient.strip() == run(installed / "bin/kred-opt", PIPELINE, kernel).strip()
    (tmp_path / "gradient.mlir").write_text(gradient)
    assert "math.exp" in run(LLVM / "bin/mlir-opt", tmp_path / "gradient.mlir")
