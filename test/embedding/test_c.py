"""The C programs of test/capi, and the C example, against the installed library."""

import re

import numpy as np
import pytest

from building import CC, STRICT_C, copy_example, run
from support import ROOT

SOURCES = ROOT / "test" / "capi"


def build(prefix, folder, sources):
    libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lkred", "-lm", "-pthread"]
    run(CC, *STRICT_C, "-O1", f"-I{prefix}/include", *sources, *libraries, "-o", folder / "program")
    return folder / "program"


@pytest.fixture(scope="module")
def program(prefix, tmp_path_factory):
    sources = sorted(set(SOURCES.glob("*.c")) - {SOURCES / "Allocations.c"})
    return build(prefix, tmp_path_factory.mktemp("capi"), sources)


@pytest.mark.parametrize("group", re.findall(r'\{"(\w+)", test', (SOURCES / "Main.c").read_text()))
def test_the_c_api(program, group):
    assert run(program, group, KRED_NUM_THREADS=4) == f"{group}: passed\n"


def test_a_warm_call_with_a_workspace_allocates_nothing(prefix, tmp_path):
    program = build(prefix, tmp_path, [SOURCES / name for name in ("Allocations.c", "Calls.c", "Support.c")])
    assert run(program, KRED_NUM_THREADS=4) == "allocations: passed\n"


def test_the_example(prefix, tmp_path):
    source, folder = copy_example("c", tmp_path), tmp_path / "build"
    flags = f"-DCMAKE_C_FLAGS={' '.join(STRICT_C)}"
    run("cmake", "-G", "Ninja", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}", flags)
    run("cmake", "--build", folder)
    printed = np.array(re.findall(r"-?\d+\.\d+", run(folder / "density")), float).reshape(2, 3)

    modes, steps = np.array([[-1.0, 0.0], [1.0, 2.0]]), (np.arange(20) + 0.5) / 20 - 0.5
    grid = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    samples = np.concatenate([mode + grid for mode in modes])
    heights = np.log(np.exp(-2 * ((modes[:, None] - samples) ** 2).sum(-1)).sum(1))
    np.testing.assert_allclose(printed, np.column_stack([modes, heights]), atol=1e-4)
