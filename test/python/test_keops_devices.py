"""Where the layer's calls run: `backend` and `device_id`."""

import numpy as np
import pytest

import cuda_double
from cuda_support import double_settings, import_cupy, without_driver
from kred.keops import _options
from kred.keops._numpy import Genred, Vi, Vj
from support import GAUSSIAN, assert_close, clouds, dense_gaussian, dense_sqdist, run_child

pytestmark = [pytest.mark.gpu, pytest.mark.double]


def ran_on_gpu(m=5, n=7, **options):
    x, y, b = clouds(m, n)
    cuda_double.clear_records()
    assert_close(Genred(*GAUSSIAN, axis=1)(x, y, b, 2, **options), dense_gaussian(x, y, b, 2))
    return bool(cuda_double.launches())


def test_backends():
    for backend in "GPU", "GPU_1D", "GPU_2D_host", "GPU_1D_device":
        assert ran_on_gpu(backend=backend)
    assert ran_on_gpu(device_id=0)
    assert not ran_on_gpu(backend="CPU", device_id=0)
    with pytest.raises(ValueError, match="there is no device cuda:99"):
        ran_on_gpu(backend="GPU", device_id=99)


def test_auto_sends_only_large_calls(monkeypatch):
    monkeypatch.setattr(_options, "GPU_POINTS", 10)
    monkeypatch.setattr(_options, "GPU_PAIRS", 400)
    assert [ran_on_gpu(m, n) for m, n in [(20, 20), (19, 20), (9, 100), (100, 9)]] == [
        True,
        False,
        False,
        False,
    ]


def test_a_tensor_keeps_its_backend():
    x, y, _ = clouds()
    x_i = Vi(x)
    x_i.backend = "GPU"
    cuda_double.clear_records()
    assert_close(x_i.sqdist(Vj(y)).sum(1)[:, 0], dense_sqdist(x, y).sum(1))
    assert cuda_double.launches()


def test_arrays_on_a_gpu_stay_there(monkeypatch):
    cp = import_cupy(monkeypatch, False)
    host, routine = clouds(), Genred(*GAUSSIAN, axis=1)
    arrays = [cp.asarray(array) for array in host]
    for options in {}, {"backend": "CPU"}, {"backend": "GPU_1D", "device_id": 0}:
        assert_close(routine(*arrays, [2.0], **options).get(), dense_gaussian(*host, 2))
    with pytest.raises(ValueError, match="is on device cuda:0"):
        routine(*arrays, np.float64(2), device_id=1)


CHILD = """
    import warnings
    from kred.keops import _options
    from kred.keops._numpy import Genred

    def run(**options):
        x, y, b = clouds()
        assert_close(Genred(*GAUSSIAN, axis=1)(x, y, b, 2, **options), dense_gaussian(x, y, b, 2))

    run()
    assert "libcuda" not in open("/proc/self/maps").read()
    _options.GPU_POINTS = _options.GPU_PAIRS = 1
    run()
    if (child := os.fork()) == 0:
        run()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    with warnings.catch_warnings(record=True) as caught:
        run(backend="GPU")
        run(backend="GPU")
    print([str(warning.message) for warning in caught])
"""


def test_a_forked_child_falls_back_to_the_cpu():
    assert run_child(CHILD, **double_settings(), PYTHONWARNINGS="ignore::DeprecationWarning") == "[]"


def test_without_a_gpu_the_cpu_does_the_work(tmp_path):
    output = run_child(CHILD, **without_driver(tmp_path), PYTHONWARNINGS="ignore::DeprecationWarning")
    assert output.count("none can be used") == 1
