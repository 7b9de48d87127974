"""Builds programs as a user would, outside the source tree."""

import importlib.util
import os
import shutil
import subprocess
import sysconfig

from support import ROOT, child_environment

# The one compiler that kred's own build needs.
CC = os.environ.get("CC", "clang-22")
STRICT_C = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
PYTHON_HEADERS = ["-isystem", sysconfig.get_path("include")]


def attempt(*command, cwd=None, **variables):
    environment = child_environment(CC=CC, **variables)
    words = list(map(str, command))
    return subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)


def run(*command, cwd=None, **variables):
    """The output of a command that succeeds."""
    result = attempt(*command, cwd=cwd, **variables)
    assert result.returncode == 0, f"exit status {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def copy_example(name, folder):
    return shutil.copytree(
        ROOT / "examples" / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
    )


def import_file(path):
    spec = importlib.util.spec_from_file_location(path.name.partition(".")[0], path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
