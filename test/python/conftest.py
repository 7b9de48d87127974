"""Fixtures that choose targets and schedules."""

import itertools

import pytest

import isolation  # noqa: F401

# isort: split
import cuda_double
import kred
from support import (
    CPU_SETTINGS,
    DTYPES,
    GPU_SCHEDULES,
    GPU_SETTINGS,
    ON_HARDWARE,
    ORDERS,
    SCHEDULES,
    TARGETS,
    Setting,
)

if not ON_HARDWARE:
    cuda_double.install()


def pytest_collection_modifyitems(config, items):
    unfit = "double" if ON_HARDWARE else "hardware"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(unfit)])
    items[:] = [item for item in items if not item.get_closest_marker(unfit)]


def pytest_generate_tests(metafunc):
    """A test that asks for `target` or `schedule` runs with each. With `setting`, it runs on the GPU too."""
    if "setting" not in metafunc.fixturenames:
        return
    by_target, by_schedule = "target" in metafunc.fixturenames, "schedule" in metafunc.fixturenames
    on_cpu = itertools.product(TARGETS if by_target else [""], SCHEDULES if by_schedule else [""])
    # The orders of threads take turns, unless the test asks for every target and schedule.
    on_gpu = [Setting("cuda", *names) for names in zip(GPU_SCHEDULES, itertools.cycle(ORDERS))]
    marks = [pytest.mark.gpu]
    if metafunc.definition.get_closest_marker("slow_to_emulate") and not ON_HARDWARE:
        # A warp for each of a million rows would take many minutes, so the shapes choose.
        on_gpu, marks = [on_gpu[0], Setting("cuda", "", ORDERS[-1])], [*marks, pytest.mark.full]
    if not by_schedule:
        # Only a split call folds constant factors.
        on_gpu = on_gpu[:2] if by_target else on_gpu[1:2]
    elif by_target:
        on_gpu = GPU_SETTINGS
    settings = [Setting(*names) for names in on_cpu] + [pytest.param(s, marks=marks) for s in on_gpu]
    metafunc.parametrize("setting", settings, ids=str, indirect=True)


@pytest.fixture(autouse=True)
def default_settings():
    threads = kred.get_num_threads()
    yield
    kred.set_num_threads(threads)
    Setting().apply()
    if not ON_HARDWARE:
        cuda_double.reset()


@pytest.fixture
def setting(request):
    request.param.apply()
    return request.param


@pytest.fixture
def target(setting):
    return setting.target


@pytest.fixture
def schedule(setting):
    return setting.schedule


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def settings(request):
    """Every setting of the CPU, or of the GPU, for a test to go through."""
    return GPU_SETTINGS if request.param == "gpu" else CPU_SETTINGS


@pytest.fixture
def schedules(settings):
    """Those of the default target."""
    return [setting for setting in settings if setting.target in (TARGETS[0], "cuda")]


@pytest.fixture(params=DTYPES, ids=lambda dtype: dtype.__name__)
def dtype(request):
    return request.param
