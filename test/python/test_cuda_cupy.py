"""CuPy arrays: a stand-in's on the test double, and CuPy's own on hardware."""

import numpy as np
import pytest

import kred
from cuda_support import import_cupy, require_two_gpus
from sparse_support import mask_of, patterns
from support import assert_close, assert_same, clouds, dense_gaussian, dense_sqdist, gaussian

pytestmark = pytest.mark.gpu


@pytest.fixture(
    params=[
        pytest.param("stand-in", marks=pytest.mark.double),
        pytest.param("real", marks=pytest.mark.hardware),
    ]
)
def cp(request, monkeypatch):
    return import_cupy(monkeypatch, request.param == "real")


def test_values_and_gradients(cp, dtype):
    host = clouds(70, 90, dtype=dtype)
    arrays = [cp.asarray(array) for array in host]
    result = gaussian()(*arrays, 2)
    assert type(result) is cp.ndarray
    assert_close(result.get(), dense_gaussian(*host, 2), dtype=dtype)
    gradient = gaussian().vjp(["x", "y", "b", "g"])
    for got, want in zip(gradient(*arrays, 2, result), gradient(*host, 2, result.get()), strict=True):
        assert_close(got.get(), want, scale=abs(want).max(), dtype=dtype)


@pytest.mark.parametrize(
    "view",
    [
        lambda a, _: a[::2],
        lambda a, _: a[::-1, ::-1],
        lambda a, _: a[3:],
        lambda a, _: a[:3].swapaxes(0, 1),
        lambda a, _: a[:0],
        lambda a, library: library.broadcast_to(a[:1], (9, 3)),
        lambda a, library: library.broadcast_to(a[:, :1], (2, 40, 3)),
    ],
    ids=["step", "reversed", "offset", "transposed", "empty", "broadcast rows", "broadcast batch"],
)
def test_views(cp, view, dtype):
    x = clouds(40, dtype=dtype)[0]
    on_gpu = cp.asarray(x)
    kernel = kred.compile("Exp(-SqDist(x, y)) * y", ["x=Vi(3)", "y=Vj(3)"])
    assert_close(kernel(view(on_gpu, cp), on_gpu).get(), kernel(view(x, np), x))
    assert_close(kernel(on_gpu, view(on_gpu, cp)).get(), kernel(x, view(x, np)))


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64, np.int16, np.int32, np.bool_])
@pytest.mark.parametrize("g", [2, [2.0], np.float32(2), np.float64(2)], ids=["int", "list", "f32", "f64"])
def test_dtypes_are_promoted_as_in_numpy(cp, kind, g):
    x, y, _ = clouds(dtype=np.float32)
    b = np.ones((1, 1), kind)
    want = gaussian()(x, y, np.broadcast_to(b, (7, 1)), g)
    got = gaussian()(cp.asarray(x), cp.asarray(y), cp.broadcast_to(cp.asarray(b), (7, 1)), g)
    assert_close(got.get(), want, dtype=want.dtype)


def test_lists(cp):
    x, y, b = clouds(5, 2000)
    assert_close(gaussian()(cp.asarray(x), y.tolist(), b.tolist(), 2).get(), dense_gaussian(x, y, b, 2))


def test_lazy_tensors(cp):
    x, y, b = clouds(dtype=np.float32)
    x_i, y_j = kred.LazyTensor(cp.asarray(x)[:, None, :]), kred.Vj(cp.asarray(y))
    distances = x_i.sqdist(y_j)
    assert distances.dtype == np.float32
    assert_close(((-2 * distances).exp() @ cp.asarray(b)).get(), dense_gaussian(x, y, b, 2))
    assert_same(distances.argKmin(2, 1).get(), dense_sqdist(x, y).argsort(1)[:, :2])
    assert_close(distances.T[::-2, 1:].sum(1).get()[:, 0], dense_sqdist(x, y).T[::-2, 1:].sum(1))
    assert_close(distances[:, 7:].sum(1).get(), np.zeros((5, 1)))
    assert_close((x_i * [1, 2, 3] + y_j).sum(1).get(), 7 * x.astype(float) * [1, 2, 3] + y.sum(0, float))
    assert_close((y_j * cp.asarray(x[0])).sum(1).get()[0], y.sum(0) * x[0])


def test_out(cp):
    host = clouds(7, 7)
    x, y, b = map(cp.asarray, host)
    assert gaussian()(x, y, b, 2, out=b) is b
    assert_close(b.get(), dense_gaussian(*host, 2))
    with pytest.raises(TypeError, match="out must be a CuPy array"):
        gaussian()(x, y, b, 2, out=host[2])
    with pytest.raises(TypeError, match="out has dtype float32"):
        gaussian()(x, y, b, 2, out=b.astype(np.float32))
    with pytest.raises(TypeError, match="out must be a NumPy array"):
        gaussian()(*host, 2, out=b, device="cuda")


def test_a_device_that_is_not_the_current_one(cp):
    require_two_gpus()
    host = clouds()
    with cp.cuda.Device(1):
        x, y, b = cp.asarray(host[0]), cp.asarray(host[1]), cp.asarray(np.ones((7, 1), np.int8))
        out = cp.empty((5, 1), np.float64)
    result = gaussian()(x, y, b, 2)
    gaussian()(x, y, b, 2, out=out, device="cuda:1")
    assert (result.device.id, cp.cuda.Device().id) == (1, 0)
    for array in result, out:
        assert_close(array.get(), dense_gaussian(*host[:2], np.ones((7, 1)), 2))
    with pytest.raises(ValueError, match=r"'y' is on device cuda:0, but argument 'x' is on cuda:1; copy it"):
        gaussian()(x, cp.asarray(host[1]), b, 2)
    with pytest.raises(ValueError, match="out is on device cuda:0, but the result is on cuda:1"):
        gaussian()(x, y, b, 2, out=cp.empty((5, 1), np.float64))


@pytest.mark.parametrize(("m", "n"), [(70, 90), (2, 5000)])
@pytest.mark.parametrize("g", [2, [2.0]])
def test_capture_and_replay(cp, m, n, g):
    with cp.cuda.Stream(non_blocking=True) as stream:
        arrays = [cp.asarray(array) for array in clouds(m, n)]
        gaussian()(*arrays, 1)
        stream.begin_capture()
        result = gaussian()(*arrays, g)
        graph = stream.end_capture()
        for seed in 1, 2:
            changed = clouds(m, n, seed=seed)
            for array, values in zip(arrays, changed, strict=True):
                array[...] = cp.asarray(values)
            graph.launch()
            assert_close(result.get(), dense_gaussian(*changed, 2))


@pytest.mark.parametrize("points", [20, 400])
def test_ranges_on_either_side_and_in_a_capture(cp, points):
    x, y, b = clouds(points, points)
    blocks = patterns(points, points)[3]
    want = np.exp(-2 * dense_sqdist(x, y)) * mask_of(blocks, points, points) @ b
    with cp.cuda.Stream(non_blocking=True) as stream:
        arrays = [*map(cp.asarray, (x, y, b))]
        assert_close(gaussian()(*arrays, 2, ranges=cp.asarray(blocks)).get(), want)
        stream.begin_capture()
        result = gaussian()(*arrays, 2, ranges=blocks)
        graph = stream.end_capture()
        blocks[:] = 0
        graph.launch()
        assert_close(result.get(), want)


def test_a_first_call_cannot_be_captured(cp):
    kernel = kred.compile("x * y + 0.8125", ["x=Vi(1)", "y=Vj(1)"])
    with cp.cuda.Stream(non_blocking=True) as stream:
        x = cp.asarray(np.ones((2, 1)))
        stream.begin_capture()
        try:
            with pytest.raises(RuntimeError, match="warm"):
                kernel(x, x)
        finally:
            stream.end_capture()
        assert_same(kernel(x, x).get(), np.full((2, 1), 3.625))


def test_device_arrays_never_fall_back(cp):
    arrays = [cp.asarray(array) for array in clouds()]
    assert type(gaussian()(*arrays, 2, device="cuda")) is cp.ndarray
    for device in "cpu", "cuda:1":
        with pytest.raises(ValueError, match=f"'x' is on device cuda:0, but the call has device='{device}'"):
            gaussian()(*arrays, 2, device=device)


def test_complex_lazy_tensors(cp):
    x, y, _ = clouds()
    u, v = x * (1 + 2j), y * (3 - 1j)
    result = (kred.Vi(cp.asarray(u)) * kred.Vj(cp.asarray(v))).sum(1)
    assert type(result) is cp.ndarray
    np.testing.assert_allclose(result.get(), u * v.sum(0), rtol=1e-5)


def test_refusals(cp):
    host = clouds()
    x, y, b = map(cp.asarray, host)
    with pytest.raises(
        TypeError, match=r"'x' is a numpy.ndarray of shape \(5, 3\), among CuPy.*cupy.asarray"
    ):
        gaussian()(host[0], y, b, 2)
    with pytest.raises(TypeError, match="argument 'b' is complex"):
        gaussian()(x, y, b.astype(complex), 2)
    with pytest.raises(ValueError, match="'b'"):
        gaussian()(x, y, b[:3], 2)


def test_cupy_arrays_among_tensors(cp):
    torch = pytest.importorskip("torch")
    x, y, b = clouds()
    with pytest.raises(TypeError, match=r"'x' is a cupy.ndarray .* among torch tensors.*torch.as_tensor"):
        gaussian()(cp.asarray(x), torch.as_tensor(y), torch.as_tensor(b), 2)
