"""How `pykeops` and `keopscore` come to mean kred: the launcher, `install`, child processes and wheels."""

import os
import subprocess
import sys
import textwrap
import venv
from pathlib import Path

import numpy as np
import pytest

import kred
from support import run_python

REPORTER = """
import atexit, sys
print(sys.argv, sys.path[0], __name__, globals().get("__file__"), __spec__ and __spec__.name, __package__)
atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals()))
if "fail" in sys.argv:
    raise KeyError("failed")
sys.exit(7)
"""


def run_program(folder, code, *launcher, **variables):
    (folder / "program.py").write_text(textwrap.dedent(code))
    result = run_python(*launcher, "program.py", cwd=folder, **variables)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "command",
    [
        ["folder/__main__.py", "-m", "--help"],
        ["folder/__main__.py", "fail"],
        ["folder", "a"],
        ["-m", "folder", "a b"],
        ["-mabsent"],
        ["-c", REPORTER, "a"],
        ["broken.py"],
    ],
    ids=["script", "exception", "folder", "module", "absent-module", "command", "syntax-error"],
)
def test_the_launcher_runs_a_program_as_python_does(command, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/__main__.py").write_text(REPORTER)
    (tmp_path / "broken.py").write_text("def (")
    own, ours = (run_python(*start, *command, cwd=tmp_path) for start in ([], ["-m", "kred.keops"]))
    assert own.returncode
    assert (ours.returncode, ours.stdout, ours.stderr) == (own.returncode, own.stdout, own.stderr)


@pytest.mark.parametrize(("command", "words"), [([], "usage"), (["-m"], "usage"), (["no.py"], "no.py")])
def test_the_launcher_refuses(command, words):
    result = run_python("-m", "kred.keops", *command)
    assert result.returncode == 2 and words in result.stderr


def test_install_is_idempotent_and_light(tmp_path):
    code = """
        import importlib.metadata, os, sys
        import kred.keops

        first = sys.path[0]
        kred.keops.install()
        import pykeops.numpy, pykeops.numpy.utils, pykeops.numpy.cluster, pykeops.config, keopscore
        state = lambda: (*sys.path, *sys.meta_path, os.environ["PYTHONPATH"], sys.modules["pykeops"])
        before = state()
        kred.keops.install()
        assert state() == before and sys.path[0] == first

        pykeops.test_numpy_bindings()
        assert not {"torch", "scipy"} & set(sys.modules)
        assert "libcuda" not in open("/proc/self/maps").read()
        for name in "pykeops", "keopscore":
            found = importlib.metadata.distribution(name)
            assert found.version == sys.modules[name].__version__ == "2.3" and "kred" in found.requires
    """
    assert "bindings is working" in run_program(tmp_path, code)


def test_install_after_the_real_package_is_refused(tmp_path):
    (tmp_path / "keopscore.py").touch()
    result = run_python("-c", "import keopscore, kred.keops; kred.keops.install()", cwd=tmp_path)
    assert "RuntimeError: the real keopscore is already imported" in result.stderr


def test_child_processes_get_kred(tmp_path):
    code = """
        import multiprocessing, subprocess, sys
        import joblib, numpy as np
        from pykeops.numpy import Genred

        def work(routine):
            import pykeops
            assert "kred" in pykeops.__file__
            return routine(np.ones((2, 1)), np.ones((3, 1))).sum()

        if __name__ == "__main__":
            routine = Genred("x + y", ["x=Vi(1)", "y=Vj(1)"])
            for method in "spawn", "forkserver":
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply(work, [routine]))
            print(*joblib.Parallel(2)([joblib.delayed(work)(routine)]), flush=True)
            subprocess.run([sys.executable, "-c", "import pykeops.numpy as k; print(k.Genred.__module__)"])
    """
    lines = run_program(tmp_path, code, "-m", "kred.keops").split()
    assert lines == ["12.0", "12.0", "12.0", "kred.keops._numpy"]


def test_settings_and_the_cache(tmp_path):
    code = """
        import os, pathlib
        os.environ.update(KEOPS_CACHE_FOLDER="first", PYKEOPS_VERBOSE="0")
        import numpy as np, keopscore, pykeops
        from pykeops.numpy import Genred

        def entries(folder):
            return sum(f.stat().st_size > 500 for f in pathlib.Path(folder).rglob("*") if f.is_file())

        assert not pykeops.verbose and not keopscore.verbose
        pykeops.test_numpy_bindings()
        assert entries("first") == 1
        pykeops.set_build_folder("second")
        assert pykeops.get_build_folder() == pykeops.config.get_build_folder() == os.path.abspath("second")
        Genred("x", ["x=Vi(1)"])(np.ones((1, 1)))
        pathlib.Path("second/notes").write_text("mine")
        assert entries("second") == 1
        pykeops.clean_pykeops()
        assert (entries("first"), entries("second")) == (1, 0) and os.path.exists("second/notes")
        keopscore.set_build_folder()
        assert pykeops.get_build_folder() == os.path.abspath("first/kred")

        pykeops.set_verbose(True)
        assert pykeops.verbose and keopscore.verbose
        pykeops.test_numpy_bindings()
        pykeops.check_health()
    """
    output = run_program(tmp_path, code, "-m", "kred.keops", KRED_CACHE_DIR="")
    assert output.count("is working") == 1 and kred.__version__ in output


@pytest.mark.full
def test_the_wheels_satisfy_pip_and_need_no_install(tmp_path):
    assert run_python("-m", "kred.keops", "--wheels", tmp_path / "wheels").returncode == 0
    venv.create(tmp_path / "venv")
    python, [site] = tmp_path / "venv/bin/python", tmp_path.glob("venv/lib/*/site-packages")
    # This venv has kred and NumPy, and no KeOps.
    for package in Path(kred.__file__).parent, *Path(np.__file__).parents[1].glob("numpy*"):
        (site / package.name).symlink_to(package)
    (site / "kred-0.dist-info").mkdir()
    (site / "kred-0.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: kred\nVersion: 0\n")

    def run(*command):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)

    program = "import keopscore, pykeops; pykeops.test_numpy_bindings()"
    assert "No module named 'keopscore'" in run(python, "-c", program).stderr
    assert "is working" in run(python, "-m", "kred.keops", "-c", program).stdout
    pip = sys.executable, "-m", "pip", "--isolated", "--python", python, "install", "--no-index"
    installed = run(*pip, "--find-links", "wheels", "pykeops>=2.2", "keopscore==2.3")
    assert installed.returncode == 0, installed.stderr
    assert "is working" in run(python, "-c", program).stdout
    assert "is working" in run(python, "-m", "kred.keops", "-c", program).stdout
