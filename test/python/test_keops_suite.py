"""The tests that ship inside pykeops pass on kred, from where pip put them."""

import importlib.metadata
import json
import sysconfig
from pathlib import Path

import kred
from support import run_python


def test_keops_own_tests_pass_and_keops_does_not_run(tmp_path):
    # Another test may have installed the layer in this process, so the search is confined.
    [real] = importlib.metadata.distributions(name="pykeops", path=[sysconfig.get_path("purelib")])
    tests = Path(real.locate_file("pykeops/test"))
    assert real.version == "2.3"
    (tmp_path / "pytest.ini").touch()
    (tmp_path / "empty").mkdir()
    result = run_python(
        *("-m", "kred.keops", "-m", "pytest", "-c", "pytest.ini", "-q", "--tb=short"),
        *("-p", "keops_probe", "-p", "no:cacheprovider", "--rootdir", tests, tests),
        cwd=tmp_path,
        timeout=600,
        # With no PATH and no compiler, KeOps could not build a kernel.
        PATH=tmp_path / "empty",
        CXX="no-compiler",
        KRED_CACHE_DIR=tmp_path / "cache",
        KEOPS_CACHE_FOLDER=tmp_path / "keops",
        KRED_PROBE_REPORT=tmp_path / "report.json",
        KRED_VERIFY_PASSES="",
    )
    assert result.returncode == 0, result.stdout + result.stderr

    report = json.loads((tmp_path / "report.json").read_text())
    assert report["outcomes"] == {"passed": 72, "skipped": 3}
    assert report["compiled"] > 50
    assert report["programs"] == []
    assert not (tmp_path / "keops").exists()
    assert {"pykeops.torch", "pykeops.numpy", "keopscore", "pykeops.test.test_torch"} <= set(report["files"])
    for name, file in report["files"].items():
        home = tests if name.startswith("pykeops.test") else Path(kred.__file__).parent
        assert file == "kred.keops" or Path(file).is_relative_to(home), name
