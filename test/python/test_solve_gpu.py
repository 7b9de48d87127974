"""kred.solve on arrays that live on a GPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cupy_standin
import kred
from cuda_support import import_cupy
from support import clouds, dense_sqdist, gaussian

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("error::kred.ConvergenceWarning")]

OPERATORS = "add radd sub mul rmul truediv rtruediv abs invert and or eq ne gt lt le"
FUNCTIONS = "amax any finfo isfinite maximum ones_like sqrt sum where zeros_like"


def on_the_host(function):
    def forwarded(*arguments, **options):
        assert not any(type(value) is np.ndarray for value in arguments), "CuPy refuses NumPy's arrays"
        hosts = [value.get() if isinstance(value, cupy_standin.ndarray) else value for value in arguments]
        result = function(*hosts, **options)
        return cupy_standin.asarray(result) if isinstance(result, np.ndarray | np.generic) else result

    return forwarded


def add_arithmetic(monkeypatch):
    """The stand-in has only what a kernel call needs."""
    for name in [f"__{name}__" for name in f"{OPERATORS} bool".split()]:
        monkeypatch.setattr(cupy_standin.ndarray, name, on_the_host(getattr(np.ndarray, name)), raising=False)
    for name in FUNCTIONS.split():
        monkeypatch.setattr(cupy_standin, name, on_the_host(getattr(np, name)), raising=False)
    upload = cupy_standin.asarray

    def asarray(value, dtype=None):
        return value.astype(dtype) if isinstance(value, cupy_standin.ndarray) else upload(value)

    monkeypatch.setattr(cupy_standin, "asarray", asarray)


def problem():
    x, _, b = clouds(8, 8)
    return x, b, np.linalg.solve(np.exp(-2 * dense_sqdist(x, x)) + 0.5 * np.eye(8), b)


@pytest.mark.parametrize(
    "is_real", [pytest.param(False, marks=pytest.mark.double), pytest.param(True, marks=pytest.mark.hardware)]
)
def test_cupy_arrays(is_real, monkeypatch):
    cp = import_cupy(monkeypatch, is_real)
    if not is_real:
        add_arithmetic(monkeypatch)
    x, b, want = problem()
    points = cp.asarray(x)
    got = kred.solve(gaussian(), [points, points, cp.asarray(b), 2.0], "b", alpha=0.5)
    assert type(got) is cp.ndarray
    assert_allclose(got.get(), want, atol=1e-8)
    with pytest.raises(TypeError, match="among CuPy arrays"):
        kred.solve(gaussian(), [points, points, b, 2.0], "b")


def test_host_arrays_are_sent_to_the_gpu():
    x, b, want = problem()
    assert_allclose(kred.solve(gaussian(), [x, x, b, 2.0], "b", alpha=0.5, device="cuda"), want, atol=1e-8)


@pytest.mark.hardware
def test_cuda_tensors_and_their_gradients():
    torch = pytest.importorskip("torch")
    if not torch.cuda.device_count():
        pytest.skip("torch sees no GPU")
    x, b, want = problem()
    found = []
    for device in "cuda", "cpu":
        points, values, alpha = (
            torch.tensor(value, dtype=torch.float64, device=device, requires_grad=True)
            for value in (x, b, 0.5)
        )
        got = kred.solve(gaussian(), [points, points, values, 2.0], "b", alpha=alpha)
        assert got.device == points.device
        assert_allclose(got.detach().cpu(), want, atol=1e-8)
        found.append(torch.autograd.grad(got.square().sum(), [points, values, alpha]))
    torch.testing.assert_close(*found, check_device=False)
