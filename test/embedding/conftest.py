"""The tests of kred inside other programs, which build against an installed copy."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
import isolation  # noqa: F401

# isort: split
import cuda_double
from building import run
from support import ROOT

cuda_double.install()


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Where the component `sdk` is installed."""
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", ROOT / "build", "--prefix", folder, "--component", "sdk")
    return folder


@pytest.fixture(autouse=True)
def fresh_double():
    yield
    cuda_double.reset()
