"""The tests that need JAX, TensorFlow or Keras, and the choice of drivers for the conformance suite."""

import os
import runpy
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))
import isolation  # noqa: F401

os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "2"
# For shard_map.
os.environ["JAX_NUM_CPU_DEVICES"] = "4"

import cuda_double
import drivers


def pytest_addoption(parser):
    parser.addoption("--driver", help="a Python file whose class `Driver` runs the conformance suite")


def pytest_generate_tests(metafunc):
    if "driver" not in metafunc.fixturenames:
        return
    path = metafunc.config.getoption("driver")
    kinds = {Path(path).stem: load(path)} if path else drivers.SHIPPED
    needed = [mark.args[0] for mark in metafunc.definition.iter_markers("needs")]
    chosen = [
        pytest.param(kind, id=name, marks=[pytest.mark.keras] if name == "keras" else [])
        for name, kind in kinds.items()
        if all(getattr(kind, member, getattr(drivers.Defaults, member)) for member in needed)
    ]
    metafunc.parametrize("driver", chosen, indirect=True)


def load(path, loaded={}):  # noqa: B006
    if path not in loaded:
        loaded[path] = runpy.run_path(path)["Driver"]
    return loaded[path]


@pytest.fixture
def driver(request):
    own = type("Driver", (request.param, drivers.Defaults), {})()
    with own.settings():
        yield own


@pytest.fixture
def double():
    """The test double of the CUDA driver."""
    cuda_double.install()
    yield cuda_double
    cuda_double.reset()
