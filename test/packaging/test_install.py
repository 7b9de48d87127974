"""Install kred as a user would, into new venvs outside the checkout. Each install builds the C++."""

import os
import re
import subprocess
import sys
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
C_LIBRARY = re.compile(r"(lib(c|m|dl|rt|pthread)|ld-linux-x86-64)\.so\.\d+")


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}\n{result.stderr}"
    return result.stdout


def install(requirement, folder, environment):
    """Return the Python of a new venv that holds the requirement."""
    python = folder / "venv/bin/python"
    run(sys.executable, "-m", "venv", folder / "venv")
    run(python, "-m", "pip", "install", requirement, cwd=folder, env=environment)
    return python


def run_without_tools(python, folder, *arguments):
    """Run with an empty cache, and with a PATH on which there is no compiler or any other program."""
    (folder / "empty").mkdir(exist_ok=True)
    environment = {
        "PATH": str(folder / "empty"),
        "HOME": str(folder),
        "KRED_CACHE_DIR": str(folder / "cache"),
    }
    return run(python, *arguments, cwd=folder, env=environment)


def run_readme_example(python, folder):
    example = re.search(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"), re.M | re.S)[1]
    (folder / "example.py").write_text(example, "utf-8")
    assert run_without_tools(python, folder, "example.py")
    location = run_without_tools(python, folder, "-c", "import kred; print(kred.__file__)")
    assert Path(location.strip()).is_relative_to(python.parents[1])


def needed_libraries(path):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--dynamic", path))


@pytest.fixture(scope="module")
def build_environment():
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory, build_environment):
    """`build` makes the wheel from the source archive, which shows that to be complete too."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder, env=build_environment)
    [path] = folder.glob("*.whl")
    return path


@pytest.fixture(scope="module")
def contents(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("contents")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def wheel_python(wheel, tmp_path_factory, build_environment):
    return install(wheel, tmp_path_factory.mktemp("wheel"), build_environment)


def test_wheel_runs_the_readme_example_without_a_compiler(wheel_python, tmp_path):
    run_readme_example(wheel_python, tmp_path)


def test_wheel_passes_its_self_check(wheel_python, tmp_path):
    run_without_tools(wheel_python, tmp_path, "-m", "kred", "check")


def test_wheel_stands_in_for_keops(wheel_python, tmp_path):
    script = """
import importlib.metadata, keopscore, pykeops
pykeops.test_numpy_bindings()
print(importlib.metadata.version("pykeops"))
"""
    assert run_without_tools(wheel_python, tmp_path, "-m", "kred.keops", "-c", script).split()[-1] == "2.3"
    assert run_without_tools(wheel_python, tmp_path, "-m", "kred.keops", "--wheels", "out").count(".whl") == 2


def test_wheel_package_and_library_agree_on_the_version(wheel_python, tmp_path):
    script = """
import importlib.metadata, json, kred
print(importlib.metadata.version("kred"), kred.__version__, json.loads(kred._native.info())["version"])
"""
    assert len(set(run_without_tools(wheel_python, tmp_path, "-c", script).split())) == 1


def test_wheel_holds_the_typed_package_and_its_licences_only(contents):
    [metadata] = contents.glob("kred-*.dist-info")
    assert {path.name for path in contents.iterdir()} == {"kred", metadata.name}
    assert {path.name for path in (metadata / "licenses").iterdir()} == {"LICENSE", "THIRD_PARTY_NOTICES"}
    assert (contents / "kred/py.typed").exists()
    assert (contents / "kred/_native.pyi").exists()


def test_numpy_is_the_only_dependency(contents):
    [metadata] = contents.glob("kred-*.dist-info")
    required = [need for need in PathDistribution(metadata).requires if "extra ==" not in need]
    assert [re.match(r"\w+", need)[0] for need in required] == ["numpy"]


def test_libkred_needs_only_the_c_library(contents):
    needed = needed_libraries(contents / "kred/libkred.so")
    assert needed
    assert [name for name in needed if not C_LIBRARY.fullmatch(name)] == []


def test_libkred_exports_only_its_c_api(contents):
    symbols = run("nm", "--dynamic", "--defined-only", "--just-symbols", contents / "kred/libkred.so").split()
    assert symbols
    assert [symbol for symbol in symbols if not symbol.startswith("kred_")] == []


def test_the_module_looks_for_libkred_beside_itself_only(contents):
    [module] = (contents / "kred").glob("_native*.so")
    assert not [name for name in needed_libraries(module) if re.search("LLVM|MLIR", name)]
    assert re.findall(r"\((?:RUNPATH|RPATH)\).*\[(.*)\]", run("readelf", "--dynamic", module)) == ["$ORIGIN"]


def test_install_from_a_git_url_runs_the_readme_example(tmp_path, build_environment):
    """pip clones the repository, so this tests the last commit, not the working tree."""
    run_readme_example(install(f"git+{ROOT.as_uri()}", tmp_path, build_environment), tmp_path)
