"""The C API on the test double of the CUDA driver: device pointers, streams and workspaces."""

import sys
from pathlib import Path

import numpy as np
import pytest

import c_api
import cuda_double
import kred
from building import run
from c_api import CUDA, StatusError, describe
from cuda_support import blocking_calls, without_driver
from support import gaussian


class Job:
    """A call's arrays on the GPU, but for those at the positions `on_host`."""

    def __init__(self, kernel, arrays, on_host=(), device=0):
        self.kernel, self.arrays = c_api.Kernel(kernel), arrays
        want = kernel(*arrays)
        self.want = want if isinstance(want, tuple) else (want,)
        self.arguments = [
            describe(array, None if position in on_host else cuda_double.upload(array.ravel("K"), device))
            for position, array in enumerate(arrays)
        ]
        self.results = [describe(w, cuda_double.upload(np.full_like(w, -7), device)) for w in self.want]

    def run(self, device=CUDA, **options):
        self.kernel.run(self.arguments, self.results, device=device, **options)

    def workspace_size(self):
        return self.kernel.workspace_size(self.arguments, self.results, device=CUDA)

    def check(self):
        for result, want in zip(self.results, self.want, strict=True):
            np.testing.assert_allclose(
                cuda_double.read(result.data, want.shape, want.dtype), want, rtol=1e-10
            )


def points(rows=9, columns=40):
    rng = np.random.default_rng(0)
    return [rng.random((rows, 3)), rng.random((columns, 3)), rng.random((columns, 1)), np.array([2.0])]


def gradients():
    """The gradient of g is a sum over all pairs, which takes a workspace."""
    return Job(gaussian().vjp(["x", "y", "g"]), [*points(), np.ones((9, 1))])


def strided():
    x, y, b, g = points()
    return Job(gaussian(), [np.asfortranarray(x), np.asfortranarray(y), b, g], on_host=[3])


def neighbours():
    kernel = kred.compile("SqDist(x, y)", ["x=Vi(3)", "y=Vj(3)"], "KMin_ArgKMin", k=2)
    return Job(kernel, points(2, 3000)[:2])


def ranges():
    blocks = np.array([[0, 4, 0, 30], [5, 9, 10, 40]])
    return Job(kred._kernel._restricted(gaussian()._routine.text), [*points(), blocks], on_host=[4])


JOBS = [gradients, strided, neighbours, ranges]


def test_a_gpu_computes_on_host_pointers():
    arrays, out = points(), np.zeros((9, 1))
    c_api.Kernel(gaussian()).run(list(map(describe, arrays)), [describe(out)], device=CUDA)
    assert cuda_double.launches()
    np.testing.assert_allclose(out, gaussian()(*arrays), rtol=1e-12)


@pytest.mark.parametrize("make", JOBS)
@pytest.mark.parametrize("offset", [0, 1])
def test_a_call_with_a_workspace_only_queues_work_on_its_stream(make, offset):
    job, stream = make(), cuda_double.create_stream()
    cuda_double.clear_records()
    size = job.workspace_size()
    assert not cuda_double.launches()
    # The double faults at any access past the end of an allocation.
    workspace = cuda_double.upload(np.full(size + offset, 255, np.uint8)) + offset
    cuda_double.clear_records()
    job.run(stream=stream, workspace=workspace, workspace_bytes=size)
    assert blocking_calls() == []
    assert cuda_double.pending() > 0
    assert {launch.stream for launch in cuda_double.launches()} == {stream}
    cuda_double.synchronize(stream)
    job.check()


@pytest.mark.parametrize("make", JOBS)
def test_a_call_without_a_workspace_leaves_no_memory_behind(make):
    job, stream = make(), cuda_double.create_stream()
    before = cuda_double.allocations()
    job.run(stream=stream)
    cuda_double.synchronize(stream)
    job.check()
    assert cuda_double.allocations() == before


def test_a_graph_captures_a_warm_call():
    job, stream = gradients(), cuda_double.create_stream()
    size = job.workspace_size()
    options = {"stream": stream, "workspace": cuda_double.allocate(size), "workspace_bytes": size}
    job.run(**options)
    cuda_double.synchronize(stream)
    for result, want in zip(job.results, job.want, strict=True):
        cuda_double.write(result.data, np.zeros_like(want))
    with cuda_double.capture(stream) as graph:
        job.run(**options)
    graph.replay()
    cuda_double.synchronize(stream)
    job.check()


def test_a_short_workspace_launches_nothing():
    job = gradients()
    size = job.workspace_size()
    with pytest.raises(StatusError, match=f"has 8 bytes.* {size}") as raised:
        job.run(workspace=cuda_double.allocate(8), workspace_bytes=8)
    assert raised.value.status == c_api.SHORT_WORKSPACE
    assert not cuda_double.launches()


def test_the_second_gpu():
    job = Job(gaussian(), points(), device=1)
    job.run(device=CUDA + 1)
    cuda_double.synchronize(device=1)
    job.check()
    assert {launch.device for launch in cuda_double.launches()} == {1}


@pytest.mark.parametrize(("device", "words"), [(0, "KRED_CPU"), (CUDA + 99, "99")])
def test_a_wrong_device_is_refused(device, words):
    with pytest.raises(StatusError, match=words) as raised:
        strided().run(device=device)
    assert raised.value.status == c_api.BAD_VALUE


def test_results_on_both_sides_are_refused():
    job = gradients()
    job.results[1] = describe(job.want[1])
    with pytest.raises(StatusError, match="result 1") as raised:
        job.run()
    assert raised.value.status == c_api.BAD_VALUE


def test_a_full_gpu_gives_a_status():
    job = gradients()
    cuda_double.inject_error("cuMemAlloc", 2)
    with pytest.raises(StatusError, match="memory") as raised:
        job.run()
    assert raised.value.status == c_api.NO_MEMORY
    job.run()
    cuda_double.synchronize()
    job.check()


def test_a_missing_driver_gives_a_status(tmp_path):
    code = """
import numpy as np, c_api, kred
x, out = np.ones((2, 1)), np.ones((2, 1))
kernel = c_api.Kernel(kred.compile("x * y", ["x=Vi(1)", "y=Vj(1)"]))
try:
    kernel.run([c_api.describe(x)] * 2, [c_api.describe(out)], device=c_api.CUDA)
except c_api.StatusError as error:
    print(error.status, error)
"""
    printed = run(sys.executable, "-c", code, cwd=Path(__file__).parent, **without_driver(tmp_path))
    assert printed.startswith(f"{c_api.NO_DEVICE} ")
    assert "driver" in printed
