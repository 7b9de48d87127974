"""torch's CUDA tensors: on hardware, or under the plugin `torch_standin`, as test_cuda_standin.py runs it."""

import sys

import pytest

import cuda_double
import kred
from cuda_support import blocking_calls, require_two_gpus
from support import clouds, gaussian

torch = pytest.importorskip("torch")

STANDS_IN = "torch_standin" in sys.modules
pytestmark = [pytest.mark.gpu, pytest.mark.double if STANDS_IN else pytest.mark.hardware]


@pytest.fixture(autouse=True)
def require_cuda_build():
    if not torch.cuda.device_count():
        pytest.skip("torch sees no GPU")


def tensors(device="cuda:0", m=40, n=50, dtype=torch.float64, requires_grad=False, seed=0):
    host = [*map(torch.as_tensor, clouds(m, n, seed=seed)), torch.tensor([2.0])]
    return [tensor.to(device, dtype).requires_grad_(requires_grad) for tensor in host]


def by_kernel(x, y, b, g, device=None):
    return gaussian()(x, y, b, g, device=device)


def by_lazy(x, y, b, g, device=None):
    return (-g * kred.Vi(x).sqdist(kred.Vj(y))).exp().matvec(b, device=device)


def assert_as_on_cpu(function, device="cuda:0", **options):
    """`function` gives a sequence of tensors, from `tensors(**options)`."""
    for got, want in zip(
        function(*tensors(device, **options)), function(*tensors("cpu", **options)), strict=True
    ):
        assert got.device == torch.device(device)
        # Gradients cancel, so their errors scale with the largest entry.
        slack = {"rtol": 0, "atol": 2e-5 * want.abs().max().item()} if want.dtype is torch.float32 else {}
        torch.testing.assert_close(got.cpu(), want, **slack)


def with_gradients(function):
    def run(*arguments):
        result = function(*arguments)
        return result, *torch.autograd.grad(result.square().sum(), arguments)

    return run


@pytest.mark.parametrize("function", [by_kernel, by_lazy])
@pytest.mark.parametrize("kind", [torch.float32, torch.float64], ids=str)
def test_values_and_gradients(function, kind):
    assert_as_on_cpu(with_gradients(function), dtype=kind, requires_grad=True)


def test_indices():
    def nearest(x, y, *_):
        values, indices = kred.Vi(x).sqdist(kred.Vj(y)).Kmin_argKmin(3, 1)
        return values, indices, *torch.autograd.grad(values.sum(), (x, y))

    assert_as_on_cpu(nearest, requires_grad=True)


def test_ranges_on_the_host_or_the_device():
    def sparse(x, y, b, g):
        blocks = torch.tensor([[0, 30, 5, 20], [25, 40, 20, 50]])
        return sum(
            gaussian()(x, y, b, g, ranges=own) for own in (blocks, blocks.to(x.device), blocks.numpy())
        )

    assert_as_on_cpu(with_gradients(sparse), requires_grad=True)


def test_second_order():
    def twice(x, y, b, g):
        (gradient,) = torch.autograd.grad(by_kernel(x, y, b, g).sum(), x, create_graph=True)
        return torch.autograd.grad(gradient.square().sum(), (x, b))

    assert_as_on_cpu(twice, requires_grad=True)


def test_transforms():
    def transformed(x, y, b, g):
        def blur(points):
            return by_kernel(points, y, b, 2.0)

        gradient = torch.func.grad(lambda points: blur(points).sum())
        return torch.vmap(gradient)(x.view(4, 10, 3)), *torch.func.jvp(blur, (x,), (x,))

    assert_as_on_cpu(transformed)


def test_views_and_conversions():
    def variously(x, y, b, g):
        yield by_kernel(x[1::2], y[:3].T, b[:1].expand(3, 1), g[0])
        yield by_kernel(x[:0], y, b, g)
        yield by_kernel(x, y[:0], b[:0], g)
        yield by_kernel(x, y, torch._neg_view(b), g)
        yield by_kernel(x, torch.nn.Parameter(y, requires_grad=False), b.to(torch.int32), [2])
        yield by_kernel(x.half(), y.half(), b.half(), 2)
        yield gaussian()(x, y, b, g, out=torch.empty_like(x[:, :1]))

    assert_as_on_cpu(variously)


def test_autocast_keeps_float32():
    half = tensors(dtype=torch.float16)
    with torch.autocast("cuda"):
        assert by_kernel(*half).dtype is torch.float32
        assert torch.ops.kred.run(gaussian()._routine.text, half)[0].dtype is torch.float32
    with torch.autocast("cpu"):
        assert by_kernel(*half).dtype is torch.float16


def test_a_device_that_is_not_the_current_one():
    require_two_gpus()
    assert_as_on_cpu(with_gradients(by_kernel), "cuda:1", m=2, n=3000, requires_grad=True)
    x, y, b, g = tensors("cuda:1")
    with pytest.raises(ValueError, match="'b' is on device cuda:0, but argument 'x' is on cuda:1; move one"):
        by_kernel(x, y, b.to("cuda:0"), g)


@pytest.mark.parametrize("function", [by_kernel, by_lazy])
@pytest.mark.parametrize(
    "device", ["cuda:0" if STANDS_IN else "cuda", torch.device("cuda", 0), torch.device("cpu")], ids=repr
)
def test_cpu_tensors_go_there_and_back(function, device):
    arguments = tensors("cpu", requires_grad=True)
    got = with_gradients(lambda *values: function(*values, device=device))(*arguments)
    torch.testing.assert_close(got, with_gradients(function)(*arguments))


def test_refusals():
    x, y, b, g = tensors()
    assert by_kernel(x, y, b, g, device=x.device).is_cuda
    for device in "cpu", "cuda:1":
        with pytest.raises(ValueError, match=f"'x' is on device cuda:0, but the call has device='{device}'"):
            by_kernel(x, y, b, g, device=device)
    with pytest.raises(ValueError, match="'g' is on device cpu, but argument 'x' is on cuda:0; move one"):
        by_kernel(x, y, b, g.cpu())
    with pytest.raises(TypeError, match=r"'b' is a numpy\.ndarray"):
        by_kernel(x, y, b.cpu().numpy(), g)
    with pytest.raises(ValueError, match="out is on device cpu"):
        gaussian()(x, y, b, g, out=x[:, :1].cpu())
    with pytest.raises(ValueError, match="there is no device cuda:99"):
        by_kernel(*tensors("cpu"), device="cuda:99")


@pytest.mark.parametrize("refused", [torch.float64, torch.uint8], ids=["result", "workspace"])
def test_out_of_memory_is_torchs_own_error(monkeypatch, refused):
    arguments, empty = tensors(m=2, n=100_000), torch.empty

    def scarce(shape, **options):
        is_refused = options.get("dtype") is refused
        return empty((2**42,) if is_refused else shape, **options)

    monkeypatch.setattr(torch, "empty", scarce)
    with pytest.raises(torch.OutOfMemoryError):
        by_kernel(*arguments)


@pytest.mark.parametrize("function", [by_kernel, by_lazy])
def test_compile(function):
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager" if STANDS_IN else "inductor")
    run = with_gradients(lambda *values: (compiled if values[0].is_cuda else function)(*values))
    assert_as_on_cpu(run, requires_grad=True)
    arguments = tensors("cpu")
    for device in "cuda:0", torch.device("cuda:0"), "cpu":
        torch.testing.assert_close(compiled(*arguments, device=device), function(*arguments))


if STANDS_IN:

    @pytest.mark.parametrize("through", ["the shortcut", "the dispatcher"])
    def test_a_call_only_queues_work_on_the_current_stream(through):
        arguments, stream = tensors(m=2, n=5000, requires_grad=True), torch.cuda.Stream()
        cotangent = torch.ones(2, 1, dtype=torch.float64).to("cuda:0")
        cuda_double.clear_records()
        with torch.cuda.stream(stream):
            if through == "the shortcut":
                result = by_kernel(*arguments[:3], 2.0)
            else:
                (result,) = torch.ops.kred.run(gaussian()._routine.text, arguments)
            (gradient,) = torch.autograd.grad(result, arguments[0], cotangent)
            assert not blocking_calls()
            assert not cuda_double.calls("cuMemcpyHtoDAsync")
            assert {launch.stream for launch in cuda_double.launches()} == {stream.cuda_stream}
            host = tensors("cpu", m=2, n=5000, requires_grad=True)
            torch.testing.assert_close(
                gradient.cpu(), torch.autograd.grad(by_kernel(*host).sum(), host[0])[0]
            )

else:

    def test_a_call_only_queues_work_on_the_current_stream():
        x, y, b, g = tensors(m=2, n=5000)
        want, late = by_kernel(x, y, b, g), torch.zeros_like(b)
        torch.cuda.synchronize()
        with torch.cuda.stream(stream := torch.cuda.Stream()):
            # Fills the allocator's pool for this stream, since cudaMalloc may wait.
            by_kernel(x, y, late.copy_(late), 2.0)
            torch.cuda._sleep(2_000_000_000)
            got = by_kernel(x, y, late.copy_(b), 2.0)
            assert not stream.query()
            torch.testing.assert_close(got, want)

    def test_cuda_graphs():
        def step(x, y, b, _):
            result = by_kernel(x, y, b, 2.0)
            return result.detach(), *torch.autograd.grad(result.square().sum(), (x, y, b))

        arguments, graph = tensors(m=2, n=5000, requires_grad=True), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            step(*arguments)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            results = step(*arguments)
        for seed in 1, 2:
            changed = tensors(m=2, n=5000, requires_grad=True, seed=seed)
            for argument, values in zip(arguments, changed, strict=True):
                argument.detach().copy_(values.detach())
            graph.replay()
            torch.testing.assert_close(results, step(*changed))

    def test_compile_with_cuda_graphs():
        torch.compiler.reset()
        compiled = torch.compile(by_lazy, fullgraph=True, mode="reduce-overhead")
        for seed in range(4):
            arguments = tensors(seed=seed)
            torch.testing.assert_close(compiled(*arguments), by_lazy(*arguments))
