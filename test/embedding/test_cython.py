"""The Cython example, and a probe of the whole .pxd, built against the package with nothing to link."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import cuda_double
import kred
from building import CC, PYTHON_HEADERS, copy_example, import_file, run
from support import gaussian

BAD_CALL = 2


@pytest.fixture(scope="module")
def mixture(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cython")
    install = ["install", "--no-build-isolation", "--no-index", "--no-cache-dir", "--target", folder / "site"]
    run(sys.executable, "-m", "pip", *install, copy_example("cython", folder), CFLAGS="-O0 -g0")
    [path] = (folder / "site").glob("mixture*.so")
    return import_file(path)


def model(width):
    rng = np.random.default_rng(0)
    return rng.dirichlet(np.ones(5)), rng.normal(size=(5, width)), rng.uniform(0.5, 2, (5, width))


def log_likelihoods(points, weights, means, deviations):
    densities = np.exp(-(((points[:, None] - means) / deviations) ** 2) / 2) / (
        deviations * np.sqrt(2 * np.pi)
    )
    return np.log(densities.prod(-1) @ weights)


@pytest.mark.parametrize("gpu", [False, True])
@pytest.mark.parametrize(("count", "width"), [(70, 3), (1, 1), (0, 3)])
def test_one_argument_switches_between_cpu_and_gpu(mixture, count, width, gpu):
    points = np.random.default_rng(1).normal(size=(count, width))
    got = mixture.Mixture(*model(width)).score(points, gpu=gpu)
    np.testing.assert_allclose(got, log_likelihoods(points, *model(width)), rtol=1e-12)
    assert bool(cuda_double.launches()) == (gpu and count > 0)


def test_the_example_takes_device_pointers(mixture):
    points = np.random.default_rng(1).normal(size=(70, 3))
    out = cuda_double.allocate(70 * 8)
    mixture.Mixture(*model(3)).score_on_gpu(cuda_double.upload(points), 70, out)
    cuda_double.synchronize()
    np.testing.assert_allclose(
        cuda_double.read(out, 70, float), log_likelihoods(points, *model(3)), rtol=1e-12
    )


def test_threads_share_a_mixture(mixture):
    batches = np.random.default_rng(1).normal(size=(16, 2000, 3))
    with ThreadPoolExecutor(4) as pool:
        got = np.concatenate(list(pool.map(mixture.Mixture(*model(3)).score, batches)))
    np.testing.assert_allclose(got, log_likelihoods(batches.reshape(-1, 3), *model(3)), rtol=1e-12)


def test_the_example_raises_kreds_message(mixture):
    with pytest.raises(RuntimeError, match="the data of argument 'x' is null"):
        mixture.Mixture(*model(3)).score_on_gpu(0, 1, cuda_double.allocate(8))


def test_the_example_links_nothing_of_kreds(mixture):
    assert "kred" not in run("readelf", "--dynamic", mixture.__file__)
    assert "kred" not in run("nm", "--dynamic", "--just-symbols", mixture.__file__)


def build_probe(source, headers, folder):
    other = folder / "other.c"
    other.write_text(
        "#include <kred_python.h>\nconst char *version_from_another_file(void) { return kred_version(); }\n"
    )
    flags = ["-shared", "-fPIC", "-Werror=incompatible-pointer-types", f"-I{headers}", *PYTHON_HEADERS]
    run(CC, *flags, source, other, "-o", folder / "probe.so")
    return folder / "probe.so"


@pytest.fixture(scope="module")
def probe_source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    shutil.copy(Path(__file__).with_name("probe.pyx"), folder)
    run(sys.executable, "-m", "cython", "-Werror", "probe.pyx", cwd=folder)
    return folder / "probe.c"


@pytest.fixture(scope="module")
def probe_path(probe_source):
    return build_probe(probe_source, kred.get_include(), probe_source.parent)


@pytest.fixture(scope="module")
def probe(probe_path):
    module = import_file(probe_path)
    module.start()
    return module


def test_calls_before_the_import_give_a_status(probe_path, tmp_path):
    # A copy is another library, with a table of its own.
    early = import_file(Path(shutil.copy(probe_path, tmp_path)))
    assert early.call_with_nothing() == (
        [BAD_CALL] * 13,
        False,
        "this extension has not called kred_import()",
    )
    assert early.versions() == ("", "")
    with pytest.raises(RuntimeError, match="kred_import"):
        early.ir_of(gaussian())


def test_one_import_serves_every_file_of_an_extension(probe):
    assert probe.versions() == (kred.__version__, kred.__version__)


def test_the_import_loads_kred(probe_path):
    code = "import probe; probe.start(); print(probe.versions()[0])"
    assert run(sys.executable, "-c", code, cwd=probe_path.parent).strip() == kred.__version__


def test_every_function_is_reached(probe):
    assert probe.tour() == ["y", 1, 99, 99, 33, 33, 90]
    assert probe.call_with_nothing() == ([0] + [BAD_CALL] * 12, False, "the kernel is null")


def test_borrowing(probe):
    for kernel in (gaussian(), gaussian().vjp("x")):
        assert kred.compile_mlir(probe.ir_of(kernel)).formula() == kernel.formula()
    for other in (None, "x * y", gaussian()._routine.program):
        with pytest.raises(TypeError, match=r"kred_borrow takes a kred\.Kernel, not"):
            probe.ir_of(other)


def test_an_extension_for_a_newer_abi_is_refused(probe_source, tmp_path):
    header = shutil.copytree(kred.get_include(), tmp_path / "include") / "kred.h"
    header.write_text(header.read_text().replace("#define KRED_ABI_VERSION ", "#define KRED_ABI_VERSION 9"))
    newer = import_file(build_probe(probe_source, header.parent, tmp_path))
    with pytest.raises(ImportError, match=r"built for version 9\d+ of kred's ABI.*upgrade kred"):
        newer.start()
    assert newer.call_with_nothing()[0] == [BAD_CALL] * 13
