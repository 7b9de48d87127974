"""How the runtime uses the driver: its streams, contexts and memory, as the test double records them."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cuda_double
import kred
from cuda_support import blocking_calls, double_settings, import_cupy
from kred import _native
from support import assert_close, clouds, dense_gaussian, finished, gaussian, started

pytestmark = pytest.mark.double

# Many rows; and so few that j is split, which takes a workspace.
SHAPES = [(300, 90), (2, 5000)]


@pytest.fixture
def cp(monkeypatch):
    return import_cupy(monkeypatch, is_real=False)


def live_allocations():
    for device in 0, 1:
        cuda_double.synchronize(None, device)
    return set(cuda_double.allocations())


def test_arguments_are_read_in_place_and_in_stream_order(cp):
    x, y, b = clouds(300, 90)
    arrays = [cp.asarray(array) for array in (x, y, 0 * b)]
    cuda_double.clear_records()
    result = gaussian()(*arrays, 2)
    assert not cuda_double.calls("cuMemcpyHtoDAsync")
    # Nothing has run yet, so only a kernel that reads this very memory sees the change.
    cuda_double.write(arrays[2].data.ptr, b)
    assert_close(result.get(), dense_gaussian(x, y, b, 2))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("reduction", ["Sum", "LogSumExp", "KMin"])
def test_a_device_call_only_queues_work_on_the_callers_stream(cp, shape, reduction):
    aliases = ["x=Vi(3)", "y=Vj(3)", "g=Pm(1)"]
    kernel = kred.compile("g * SqDist(x, y)", aliases, reduction, k=3 if reduction == "KMin" else None)
    gradient, host = kernel.vjp(["x", "y", "g"]), clouds(*shape)[:2]
    with cp.cuda.Stream(non_blocking=True) as stream:
        x, y = map(cp.asarray, host)
        cuda_double.clear_records()
        result = kernel(x[::-1], y, 2)
        gradients = gradient(x[::-1], y, 2, result)
        assert not blocking_calls()
        assert {launch.stream for launch in cuda_double.launches()} == {stream.ptr}
        assert cuda_double.instructions() == 0
        stream.synchronize()
        assert cuda_double.pending() == 0
        wanted = gradient(host[0][::-1], host[1], 2, kernel(host[0][::-1], host[1], 2))
        for got, want in zip(gradients, wanted, strict=True):
            assert_close(got.get(), want, scale=abs(want).max())


def test_a_module_is_loaded_once_for_each_device():
    kernel, x = kred.compile("x * y + 0.4375", ["x=Vi(1)", "y=Vj(1)"]), np.ones((2, 1))
    counts = []
    for device in 0, 0, 1, 1, 0:
        cuda_double.clear_records()
        kernel(x, x, device=f"cuda:{device}")
        assert {launch.device for launch in cuda_double.launches()} == {device}
        counts.append(cuda_double.calls("cuModuleLoadDataEx"))
    assert counts == [counts[0], 0, counts[0], 0, 0]
    assert counts[0] > 0


def test_host_arrays_stay_on_the_cpu_unless_sent():
    gaussian()(*clouds(), 2)
    gaussian()(*clouds(), 2, device="cpu")
    assert not cuda_double.launches()
    _native.set_target("cuda")
    gaussian()(*clouds(), 2)
    assert {launch.device for launch in cuda_double.launches()} == {0}


def test_the_context_stack_is_left_as_found(cp):
    host = clouds()
    arrays = [cp.asarray(array) for array in host]

    def call_in_every_way():
        before = cuda_double.current_context()
        for arguments in host, arrays:
            gaussian()(*arguments, 2, device="cuda")
            cuda_double.inject_error("cuLaunchKernel", 701)
            with pytest.raises(RuntimeError, match="CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"):
                gaussian()(*arguments, 2, device="cuda")
            assert cuda_double.current_context() == before

    call_in_every_way()
    with cuda_double.context(1):
        call_in_every_way()
    assert cuda_double.current_context() is None


def test_threads_with_their_own_streams_and_devices(cp):
    kernel = kred.compile("Exp(-SqDist(x, y)) * b * 1.0625", ["x=Vi(3)", "y=Vj(3)", "b=Vj(1)"])

    def work(number):
        with cp.cuda.Device(number % 2), cp.cuda.Stream(non_blocking=True):
            for shape in SHAPES * 2:
                host = clouds(*shape, seed=number)
                want = 1.0625 * dense_gaussian(*host, 1)
                assert_close(kernel(*map(cp.asarray, host)).get(), want)
                assert_close(kernel(*host, device=f"cuda:{number % 2}"), want)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


@pytest.mark.parametrize("shape", SHAPES)
def test_nothing_leaks(cp, shape):
    host = clouds(*shape)
    arrays = [cp.asarray(array) for array in host]
    before = live_allocations()
    gaussian()(*arrays, 2)
    gaussian()(*host, 2, device="cuda")
    assert live_allocations() == before


@pytest.mark.parametrize("function", ["cuMemcpyHtoDAsync", "cuLaunchKernel", "cuMemcpyDtoHAsync"])
def test_nothing_leaks_from_a_failed_call(function):
    host, before = clouds(), live_allocations()
    cuda_double.inject_error(function, 1)
    with pytest.raises(RuntimeError, match="CUDA_ERROR_INVALID_VALUE"):
        gaussian()(*host, 2, device="cuda")
    assert live_allocations() == before
    assert_close(gaussian()(*host, 2, device="cuda"), dense_gaussian(*host, 2))


@pytest.mark.parametrize("refused", ["float64", "uint8"], ids=["result", "workspace"])
def test_an_allocators_own_error_is_raised(cp, monkeypatch, refused):
    host, empty = clouds(2, 5000), cp.empty
    arrays = [cp.asarray(array) for array in host]

    def scarce(shape, dtype):
        return empty(2**50 if dtype == refused else shape, dtype)

    before = live_allocations()
    with monkeypatch.context() as patch:
        patch.setattr(cp, "empty", scarce)
        with pytest.raises(cp.cuda.memory.OutOfMemoryError):
            gaussian()(*arrays, 2)
    assert not cuda_double.launches()
    assert live_allocations() == before
    assert_close(gaussian()(*arrays, 2).get(), dense_gaussian(*host, 2))


def test_a_misaligned_array_is_refused(cp):
    x, y, b = map(cp.asarray, clouds())
    b.data.ptr += 4
    with pytest.raises(ValueError, match="not aligned"):
        gaussian()(x, y, b, 2)


def test_ctrl_c_stops_a_call_on_host_arrays():
    code = """
        import cuda_double
        # A shell's background job inherits a SIGINT that is ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        small, large = clouds(dtype=np.float32), clouds(4_000_000, 2000, dtype=np.float32)
        gaussian()(*small, 2, device="cuda")
        try:
            print("running", flush=True)
            gaussian()(*large, 2, device="cuda")
        except KeyboardInterrupt:
            assert not cuda_double.allocations()
            assert_close(gaussian()(*small, 2, device="cuda"), dense_gaussian(*small, 2))
            print("stopped")
    """
    # A call stops between launches, and these are short only with few columns and few multiprocessors.
    with started(code, **double_settings(multiprocessors=1)) as child:
        assert child.stdout.readline() == "running\n"
        time.sleep(1)
        child.send_signal(signal.SIGINT)
        assert finished(child) == "stopped"
