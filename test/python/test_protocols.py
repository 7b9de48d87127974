"""Arrays that kred knows only by their protocols."""

import ctypes
import pickle
import tracemalloc
from types import SimpleNamespace

import array_api_strict as strict
import numpy as np
import pandas
import pytest
import scipy.sparse
import sparse
import torch
import xarray

import cuda_double
import kred
from blocks_support import REDUCERS, as_tuple, kernel_for
from kred import LazyTensor, Vi, Vj
from kred._blocks import _cuts
from support import assert_alike, assert_close, assert_same, clouds, dense_gaussian, gaussian


class Box:
    def __init__(self, values):
        self.values = values


class WithArray(Box):
    def __array__(self, dtype=None, copy=None):
        return self.values


class WithDLPack(Box):
    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.values.__dlpack_device__()


class WithNamespace(WithDLPack):
    def __array_namespace__(self, api_version=None):
        return SimpleNamespace(asarray=type(self))


class WithFunction(Box):
    shape = property(lambda self: self.values.shape)
    dtype = property(lambda self: self.values.dtype)

    def __array_function__(self, function, types, arguments, options):
        result = function(*[a.values if isinstance(a, Box) else a for a in arguments], **options)
        return WithFunction(result) if isinstance(result, np.ndarray) else result


class WithFewFunctions(WithArray):
    def __array_function__(self, function, types, arguments, options):
        return NotImplemented


def values_of(array):
    return array.values if isinstance(array, Box) else np.from_dlpack(array)


# How to make an array, and the type of the results.
KINDS = {
    "__array__": (WithArray, np.ndarray),
    "DLPack": (WithDLPack, np.ndarray),
    "__array_namespace__": (WithNamespace, WithNamespace),
    "__array_function__": (WithFunction, WithFunction),
    "few functions": (WithFewFunctions, np.ndarray),
    "array_api_strict": (strict.asarray, type(strict.asarray(0))),
    "pandas": (lambda a: pandas.DataFrame(a) if a.ndim == 2 else pandas.Series(a), np.ndarray),
    "xarray": (xarray.DataArray, np.ndarray),
    "sparse": (sparse.COO.from_numpy, np.ndarray),
    "SciPy's array": (scipy.sparse.coo_array, np.ndarray),
    "SciPy's matrix": (lambda a: scipy.sparse.csc_matrix(a) if a.ndim == 2 else a, np.ndarray),
}


def matrix(x, y):
    return (-Vi(x).sqdist(Vj(y))).exp()


USES = {
    "kernel": lambda make, x, y, b: gaussian()(make(x), make(y), make(b), 2),
    "among NumPy's": lambda make, x, y, b: gaussian()(x, make(y), b, 2),
    "gradient": lambda make, x, y, b: gaussian().vjp("y")(make(x), make(y), b, 2, x[:, :1])[0],
    "product": lambda make, x, y, b: matrix(make(x), y) @ make(b),
    "vector": lambda make, x, y, b: matrix(make(x), y) @ make(b[:, 0]),
    "on the left": lambda make, x, y, b: x.T @ matrix(make(x), y),
    "operand": lambda make, x, y, b: (Vi(make(x)) * make(y[0]) - Vj(y)).sum(1),
    "indices": lambda make, x, y, b: matrix(make(x), make(y))[1:, ::2].argKmin(2, axis=1),
    "one row": lambda make, x, y, b: matrix(make(x[:1]), make(y)).sum(1),
    "dense": lambda make, x, y, b: matrix(make(x), make(y)).dense(),
    "solve": lambda make, x, y, b: matrix(make(y), make(y)).solve(make(b), alpha=1, tol=1e-7),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("kind", KINDS)
def test_results_come_back_in_the_callers_kind(kind, use):
    (make, result_type), arrays = KINDS[kind], clouds(6, 9, dtype=np.float32)
    got = USES[use](make, *arrays)
    assert type(got) is result_type
    assert_alike(values_of(got), USES[use](np.asarray, *arrays), rtol=1e-5, atol=1e-6)


def test_the_device_of_the_array_api_is_kept():
    x, y, b = clouds()
    device = strict.Device("device1")
    got = gaussian()(strict.asarray(x, device=device), y, b, 2)
    assert got.device == device
    assert_close(np.from_dlpack(got), dense_gaussian(x, y, b, 2))


def test_complex_arrays_and_grids_of_the_array_api():
    x, y, _ = clouds()
    got = (LazyTensor(strict.asarray(1j * x[:, None])) * Vj(y)).sum(1)
    assert_alike(np.from_dlpack(got), 1j * x * y.sum(0))
    image = strict.asarray(x)
    got = kred.gather(image, kred.index((3, 5))[::-1]).compute()
    assert type(got) is type(image)
    assert_same(np.from_dlpack(got), x.T)


def test_a_lazy_tensor_reads_a_guest_when_it_is_reduced():
    x, y, b = clouds()
    K = matrix(WithNamespace(x), y)
    x *= 2
    assert_close((K @ b).values, dense_gaussian(x, y, b, 1))
    assert_close(pickle.loads(pickle.dumps(K)) @ b, dense_gaussian(x, y, b, 1))


def test_out():
    x, y, b = clouds()
    for out in strict.zeros((5, 1), dtype=strict.float64), np.zeros((5, 1)):
        assert gaussian()(strict.asarray(x), y, b, 2, out=out) is out
        assert_close(np.from_dlpack(out), dense_gaussian(x, y, b, 2))
    with pytest.raises(TypeError, match="out has dtype"):
        gaussian()(strict.asarray(x), y, b, 2, out=strict.zeros((5, 1), dtype=strict.float32))
    with pytest.raises(TypeError, match=r"out must be a .*WithNamespace that can be written"):
        gaussian()(WithNamespace(x), y, b, 2, out=WithNamespace(x))


def test_a_mapped_file_is_read_in_place(tmp_path):
    x, y, b = clouds(3, 200_000)
    np.save(tmp_path / "y.npy", y)
    mapped = np.load(tmp_path / "y.npy", mmap_mode="r")
    want = gaussian()(x, y, b, 2)
    got, peak = traced(lambda: gaussian()(x, mapped, b, 2))
    assert_same(got, want)
    assert type(got) is np.ndarray
    assert peak < y.nbytes / 10


def traced(function):
    """The function's result, and the most memory that Python and NumPy held for it."""
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", REDUCERS)
def test_every_reducer_on_tiles(name, monkeypatch):
    monkeypatch.setattr(_cuts, "TILE_ENTRIES", 12)
    x, y, b = clouds(11, 37)
    x, y = x * (x > 0.7), y * (y > 0.7)
    kernel = kernel_for(name)
    got = kernel(sparse.COO.from_numpy(x), scipy.sparse.csr_array(y), b, 2)
    for own, want in zip(as_tuple(got), as_tuple(kernel(x, y, b, 2)), strict=True):
        assert_alike(own, want, rtol=1e-12)


def test_gradients_on_tiles_of_a_batch(monkeypatch):
    monkeypatch.setattr(_cuts, "TILE_ENTRIES", 12)
    x, y, b = clouds(5, 9)
    x = np.stack([x, x * (x > 0.7)])
    gradient = kernel_for("LogSumExp").vjp(["x", "y", "g"])
    got = gradient(sparse.COO.from_numpy(x), sparse.GCXS.from_numpy(y), b, 2, x[..., :1])
    for own, want in zip(got, gradient(x, y, b, 2, x[..., :1]), strict=True):
        assert type(own) is np.ndarray
        assert_alike(own, want, rtol=1e-10)


def test_a_sparse_array_is_never_dense_at_once():
    rng, rows, width = np.random.default_rng(0), 50_000, 1000
    entries = rng.random(rows), (np.arange(rows), rng.integers(0, width, rows))
    y, x = scipy.sparse.csr_array(entries, (rows, width)), rng.random((2, width))
    got, peak = traced(lambda: (Vi(x) | Vj(y)).argmax(1))
    assert_same(got[:, 0], (y @ x.T).argmax(0))
    assert peak < 8 * rows * width / 5


def test_errors():
    x, y, b = clouds()
    with pytest.raises(TypeError, match="ranges= does not work with sparse"):
        gaussian()(sparse.COO.from_numpy(x), y, b, 2, ranges=[[0, 2, 0, 2]])
    with pytest.raises(TypeError, match="the argument of Vi is complex"):
        Vi(scipy.sparse.csr_array(1j * x))
    for make in strict.asarray, sparse.COO.from_numpy:
        with pytest.raises(TypeError, match="argument 'y' is a"):
            gaussian()(torch.from_numpy(x), make(y), torch.from_numpy(b), 2)


class OnGpu:
    """An array in the memory of the test double, whose `view` may have any strides."""

    def __init__(self, values, view=lambda array: array, gpu=0, stream=None):
        self.layout, self.gpu, self.stream = view(values), gpu, stream
        self.address = cuda_double.upload(values, gpu) + self.layout.ctypes.data - values.ctypes.data


class WithCudaInterface(OnGpu):
    @property
    def __cuda_array_interface__(self):
        return {**self.layout.__array_interface__, "data": (self.address, False), "stream": self.stream}


class WithCudaDLPack(OnGpu):
    def __dlpack_device__(self):
        return 2, self.gpu

    def __dlpack__(self, *, stream):
        """NumPy's capsule, with the address and the device replaced."""
        self.stream, capsule = stream, self.layout.__dlpack__()
        pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )(capsule, b"dltensor")
        (ctypes.c_uint64 * 2).from_address(pointer)[:] = self.address, 2 + (self.gpu << 32)
        return capsule


class WithCudaNamespace(WithCudaDLPack):
    def __array_namespace__(self, api_version=None):
        def squeeze(array, axis):
            return WithCudaNamespace(array.layout.squeeze(axis))

        return SimpleNamespace(asarray=WithCudaNamespace, squeeze=squeeze)


def on_the_double(test):
    return pytest.mark.gpu(pytest.mark.double(test))


@on_the_double
@pytest.mark.parametrize("kind", [WithCudaInterface, WithCudaDLPack])
def test_arrays_on_a_gpu_are_read_there(kind, dtype):
    cuda_double.set_device_count(2)
    x, y, b = clouds(20, 30, dtype=dtype)
    got = gaussian()(kind(x, lambda array: array[::-2], gpu=1), kind(y, gpu=1), b, 2)
    assert_close(got, dense_gaussian(x[::-2], y, b, 2), dtype=dtype)
    assert {launch.device for launch in cuda_double.launches()} == {1}
    K = (-LazyTensor(kind(x[:, None])).sqdist(Vj(kind(y)))).exp()
    assert K.dtype == dtype
    assert_close(K[3:, 1::2] @ kind(b[1::2, 0].copy()), dense_gaussian(x[3:], y[1::2], b[1::2, 0], 1))


@on_the_double
def test_results_go_back_to_the_gpu_through_a_namespace():
    x, y, b = clouds()
    got = gaussian()(WithCudaNamespace(x), y, b, 2)
    assert_close(cuda_double.read(got.address, (5, 1), np.float64), dense_gaussian(x, y, b, 2))
    got = matrix(WithCudaNamespace(x), y) @ b[:, 0]
    assert_close(cuda_double.read(got.address, (5,), np.float64), dense_gaussian(x, y, b[:, 0], 1))


@on_the_double
def test_a_call_runs_on_the_producers_stream():
    x, y, b = clouds()
    stream = cuda_double.create_stream()
    ordered = WithCudaDLPack(y)
    got = gaussian()(WithCudaInterface(x, stream=stream), ordered, b, 2)
    assert_close(got, dense_gaussian(x, y, b, 2))
    assert {ordered.stream} == {launch.stream for launch in cuda_double.launches()} == {stream}


@on_the_double
def test_errors_on_a_gpu():
    cuda_double.set_device_count(2)
    x, y, b = clouds()
    kind = WithCudaInterface
    with pytest.raises(TypeError, match="argument 'x' has dtype float32, but the call needs float64"):
        gaussian()(kind(x.astype(np.float32)), y, b, 2)
    with pytest.raises(ValueError, match="argument 'y' is on device cuda:1, but argument 'x' is on cuda:0"):
        gaussian()(kind(x), kind(y, gpu=1), b, 2)
    with pytest.raises(ValueError, match="argument 'x' is on device cuda:0, but the call has device='cpu'"):
        gaussian()(kind(x), y, b, 2, device="cpu")
    with pytest.raises(ValueError, match="different CUDA streams"):
        gaussian()(kind(x, stream=1), kind(y, stream=2), b, 2)
    with pytest.raises(TypeError, match="is on a GPU, where solve needs"):
        matrix(kind(y), y).solve(b)
    with pytest.raises(TypeError, match=r"argument 'x' is a .*on a GPU"):
        gaussian()(kind(x), sparse.COO.from_numpy(y), b, 2)
