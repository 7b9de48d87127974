"""Tensors in eager mode: what is accepted, what is saved, and what is refused."""

import copy
import gc
import pickle
import re
import weakref

import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

import kred
from kred.torch import _cpu
from support import compilations, gaussian
from torch_twins import (
    both_apis,
    by_kernel,
    by_lazy,
    close,
    dense,
    dense_distances,
    dense_softmin,
    lazy_distances,
    loss,
    softmin,
    tensors,
    twins,
    with_gradients,
)


@pytest.fixture
def runs(monkeypatch):
    """The operands and the results of each native run."""
    seen, run = [], _cpu.run

    def recording(routine, operands):
        seen.append((operands, run(routine, operands)))
        return seen[-1][1]

    monkeypatch.setattr(_cpu, "run", recording)
    return seen


@twins
@pytest.mark.parametrize("batch", [(), (2, 1)])
def test_values_and_gradients(function, twin, batch):
    arguments = tensors(grad=True, batch=batch)
    close(with_gradients(function, *arguments), with_gradients(twin, *arguments))


@both_apis
@pytest.mark.parametrize(
    "g", [2, 0.5, True, np.float32(0.5), np.float64(0.5), np.array(0.5), [0.5], (0.5,)], ids=repr
)
def test_numbers_belong_to_no_framework(function, g):
    x, y, b, _ = tensors(grad=True)
    if function is by_lazy:
        function = lambda x, y, b, g: (-lazy_distances(x, y) * g).exp() @ b  # noqa: E731
    close(with_gradients(function, x, y, b, g), with_gradients(dense, x, y, b, float(np.ravel(g)[0])))


@both_apis
def test_parameters_are_read_in_place(function, runs):
    x, y, b, g = map(torch.nn.Parameter, tensors())
    result = function(x, y, b, g)
    assert type(result) is torch.Tensor
    assert {value.data_ptr() for value in runs[0][0]} >= {x.data_ptr(), y.data_ptr(), b.data_ptr()}
    assert x.untyped_storage().resizable()


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.T.contiguous().T,
        lambda x: x[:1].expand(5, 3),
        lambda x: x.repeat(2, 2)[::2, ::2],
        lambda x: torch.complex(x, x).conj().imag,
        lambda x: torch._efficientzerotensor(x.shape, dtype=x.dtype),
        lambda x: torch.frombuffer(bytearray(1) + x.numpy().tobytes(), dtype=x.dtype, offset=1).view(5, 3),
        lambda x: x[:0],
    ],
    ids=["transposed", "expanded", "strided", "lazy sign", "no memory", "unaligned", "empty"],
)
@both_apis
def test_layouts(function, change):
    x, y, b, g = tensors()
    x = change(x)
    y.requires_grad_()
    close(with_gradients(function, x, y, b, g), with_gradients(dense, x.clone(), y, b, g))


def test_subclasses_survive():
    class Tagged(torch.Tensor):
        pass

    x, y, b, g = tensors()
    result = by_kernel(x.as_subclass(Tagged), y, b, g)
    assert type(result) is Tagged
    close(result.as_subclass(torch.Tensor), dense(x, y, b, g))


def test_lazy_operators_with_a_tensor_on_either_side():
    x, y, b, _ = tensors(7, 7)
    p = torch.tensor([1.5], dtype=torch.float64)
    formulas = [
        lambda k: p + k * p - p / k + (p - k) / p + p**k * k**p,
        lambda k: (p < k) * k + 2 * (p >= k) + 4 * (k <= p) + (p != k) * k,
    ]
    for formula in formulas:
        close(formula(lazy_distances(x, y)) @ b, formula(dense_distances(x, y)) @ b)
    lazy, matrix = lazy_distances(x, y), dense_distances(x, y)
    close((b.T @ lazy, b[:, 0] @ lazy, lazy @ b[:, :0]), (b.T @ matrix, b[:, 0] @ matrix, matrix @ b[:, :0]))
    close((y[0] | kred.Vi(x) * kred.Vj(b)).sum(1), x @ y[:1].T * b.sum())
    with pytest.raises(TypeError):
        torch.exp(lazy)


def test_lazy_slices():
    x, y, _, _ = tensors(grad=True)
    got = with_gradients(lambda x, y: lazy_distances(x, y).T[1:4, ::-2].sum(0)[:, 0], x, y)
    close(got, with_gradients(lambda x, y: dense_distances(x, y).T[1:4].flip(1)[:, ::2].sum(0), x, y))
    close((kred.Vi(x)[::-1] * kred.Vj(y)[0]).sum(1), x.flip(1) * y[:, 0].sum())
    assert kred.Vi(x)[:, 1:].sum(0).shape == (0, 3)


@pytest.mark.parametrize(
    ("points", "weights", "scale", "want"),
    [
        (torch.float32, torch.float32, torch.float64, torch.float32),
        (torch.float32, torch.float64, torch.float32, torch.float64),
        (torch.int64, torch.float32, torch.float32, torch.float32),
        (torch.int32, torch.bool, torch.float64, torch.float64),
        (torch.int64, torch.uint8, torch.int64, torch.float32),
        (torch.float16, torch.float16, torch.float32, torch.float16),
        (torch.bfloat16, torch.int64, torch.bfloat16, torch.bfloat16),
        (torch.bfloat16, torch.float16, torch.float16, torch.float32),
    ],
)
def test_promotion(points, weights, scale, want):
    x, y, b, g = tensors()
    arguments = x.to(points), y.to(points), b.to(weights), g.to(scale)
    torch.testing.assert_close(by_kernel(*arguments), dense(*[a.double() for a in arguments]).to(want))
    x, y, b, g = arguments
    assert (kred.Vi(x).sqdist(kred.Vj(y)) * kred.Vj(b) * g).dtype == want


def test_half_precision_accumulates_in_float32():
    x = torch.zeros(1, 3, dtype=torch.bfloat16)
    b = torch.ones(4096, 1, dtype=torch.bfloat16, requires_grad=True)
    result = by_kernel(x, x.expand(4096, 3), b, 1.0)
    result.backward()
    assert result.item() == 4096
    assert b.grad.dtype == torch.bfloat16 and b.grad.eq(1).all()
    assert lazy_distances(x.expand(2, 3), x.expand(2, 3)).min_argmin(1)[1].dtype == torch.int64


@both_apis
def test_autocast(function):
    x, y, b, g = tensors(dtype=torch.float32)
    layer = torch.nn.Linear(3, 3)
    with torch.autocast("cpu", torch.bfloat16):
        x, y, b = layer(x), layer(y), b.bfloat16()
        result = function(x, y, b, g)
    assert x.dtype == torch.bfloat16
    torch.testing.assert_close(result, dense(x.float(), y.float(), b.float(), g))
    result.sum().backward()
    assert layer.weight.grad.abs().sum() > 0


@twins
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoints(function, twin, reentrant):
    arguments = tensors(grad=True)
    checkpoint(loss(function), *arguments, use_reentrant=reentrant).backward()
    close(tuple(value.grad for value in arguments), with_gradients(twin, *arguments)[1])


@twins
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_modes_without_gradients(function, twin, mode):
    arguments = tensors(grad=True)
    with mode():
        result = function(*arguments)
        close(function(arguments[0].float(), *arguments[1:]), result, rtol=1e-5, atol=1e-5)
    assert not result.requires_grad
    assert result.is_inference() == (mode is torch.inference_mode)
    close(result, twin(*arguments))


def test_inference_tensors_outside_inference_mode():
    with torch.inference_mode():
        x = tensors(dtype=torch.float32)[0]
    close(by_kernel(x, *tensors()[1:]), dense(x.double(), *tensors()[1:]))


def test_residuals_are_computed_only_for_a_backward_pass(runs):
    x, y, _, _ = tensors()
    lazy_distances(x, y).min(1)
    lazy_distances(x.requires_grad_(), y).min(1)
    assert [len(results) for _, results in runs] == [1, 2]


def test_backward_is_one_run_for_the_gradients_needed(runs):
    x, y, b, g = tensors()
    by_kernel(x.requires_grad_(), y, b.requires_grad_(), g).sum().backward()
    assert [[tuple(result.shape) for result in results] for _, results in runs] == [
        [(5, 1)],
        [(5, 3), (7, 1)],
    ]


def test_absent_cotangents_are_not_materialised(runs):
    x, y, b, g = tensors(grad=True)
    cotangent = torch.ones(5, 1, dtype=torch.float64)
    grad_x, _ = gaussian().vjp(["x", "y"])(x, y, b, g, cotangent)
    grad_x.sum().backward()
    assert [tuple(value.shape) for value in runs[-1][0][5:]] == [(5, 3)]


def test_new_numbers_compile_nothing():
    x, y, b, _ = tensors(grad=True)
    with_gradients(by_lazy, x, y, b, 0.5)
    before = compilations()
    close(with_gradients(by_lazy, x, y, b, 0.7), with_gradients(dense, x, y, b, 0.7))
    assert compilations() == before


@both_apis
def test_an_operand_changed_before_backward(function):
    x, y, b, g = tensors()
    result = function(x.requires_grad_(), y, b, g)
    y += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_a_result_may_change_unless_backward_reads_it():
    arguments = tensors(grad=True)
    got = with_gradients(lambda *a: by_kernel(*a).mul_(2), *arguments)
    close(got, with_gradients(lambda *a: 2 * dense(*a), *arguments))
    got = with_gradients(lambda *a: softmin(*a).mul_(2), *arguments)
    close(got, with_gradients(lambda *a: 2 * dense_softmin(*a), *arguments))
    x, y, b, g = arguments
    attention = (-g * lazy_distances(x, y)).sumsoftmaxweight(kred.Vj(b), 1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        attention.mul_(2).sum().backward()


def test_nothing_waits_for_the_cycle_collector():
    gc.disable()
    try:
        for dtype in torch.float64, torch.int64:
            x, y, b, g = tensors(grad=True)
            result = softmin(x, y.to(dtype), b, g)
            references = [weakref.ref(x), weakref.ref(result)]
            del x, result
            assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def test_indices_have_no_gradient():
    x, y, _, _ = tensors(grad=True)
    values, indices = lazy_distances(x, y).min_argmin(1)
    close(indices[:, 0], dense_distances(x, y).argmin(1))
    assert values.requires_grad and not indices.requires_grad
    with pytest.raises(RuntimeError, match="does not require grad"):
        lazy_distances(x, y).argmin(1).sum().backward()


def test_out():
    arguments = tensors(grad=True)
    out = torch.empty(5, 1, dtype=torch.float64)
    assert gaussian()(*arguments, out=out) is out
    close(with_gradients(lambda *_: out, *arguments), with_gradients(dense, *arguments))
    for bad, error, message in [
        (np.empty((5, 1)), TypeError, "out must be a torch.Tensor"),
        (torch.empty(5, 1), TypeError, "out has dtype torch.float32"),
        (out.new_empty(5), ValueError, "out has shape (5,)"),
        (out.new_empty(5, 1, device="meta"), ValueError, "out is on device meta"),
    ]:
        with pytest.raises(error, match=re.escape(message)):
            gaussian()(*arguments, out=bad)
    with pytest.raises(TypeError, match="out must be a NumPy array"):
        gaussian()(*[value.detach().numpy() for value in arguments], out=out)


def test_modules_that_hold_kernels_can_be_copied():
    module = torch.nn.Module()
    module.kernel, module.lazy = gaussian(), kred.Vj(tensors()[1])
    for twin in copy.deepcopy(module), pickle.loads(pickle.dumps(module)):
        close(twin.kernel(*tensors()), dense(*tensors()))
        close(twin.lazy.sum(1), tensors()[1].sum(0, keepdim=True))


@twins
def test_meta_tensors_give_shapes(function, twin):
    arguments = [value.detach().to("meta").requires_grad_() for value in tensors(batch=(2,))]
    result, gradients = with_gradients(function, *arguments)
    assert result.is_meta and result.shape == twin(*arguments).shape and result.dtype == torch.float64
    assert [value.shape for value in gradients] == [value.shape for value in arguments]


@pytest.mark.filterwarnings("ignore:.*(prototype|beta state|deprecated):UserWarning")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y: y.to_sparse(), "has layout torch.sparse_coo"),
        (lambda y: y.to_sparse_csr(), "has layout torch.sparse_csr"),
        (lambda y: torch.nested.nested_tensor([y, y[:2]]), "is a nested tensor"),
        (lambda y: y.to(torch.complex128), "is complex"),
        (lambda y: y.to(torch.float8_e5m2), "has dtype torch.float8_e5m2"),
    ],
)
def test_kinds_of_tensor_that_are_refused(change, message):
    x, y, b, g = tensors()
    with pytest.raises(TypeError, match=f"argument 'y' {message}"):
        by_kernel(x, change(y), b, g)
    if "complex" not in message:
        with pytest.raises(TypeError, match=f"the argument of Vj {message}"):
            kred.Vj(change(y))


def test_mixtures_are_refused():
    x, y, b, g = tensors()
    with pytest.raises(TypeError, match=r"argument 'y' is a numpy.ndarray of shape \(7, 3\), among torch"):
        by_kernel(x, y.numpy(), b, g)
    with pytest.raises(TypeError, match=r"argument 'x' is a numpy\.ndarray"):
        by_kernel(x.numpy(), y, b, g)
    with pytest.raises(TypeError, match=r"is a numpy.ndarray of shape \(7, 1\), among torch"):
        lazy_distances(x, y) @ b.numpy()
    with pytest.raises(ValueError, match="argument 'b' is on device meta, but argument 'x' is on cpu"):
        by_kernel(x, y, b.to("meta"), g)
    with pytest.raises(TypeError, match="argument 'g' is a list of tensors"):
        by_kernel(x, y, b, [g])
    with pytest.raises(TypeError, match="argument 'g' holds strings"):
        by_kernel(x, y, b, "1")
    with pytest.raises(TypeError, match="argument 'g' is missing"):
        gaussian()(x, y, b)
    with pytest.raises(ValueError, match="argument 'g' is an integer too large"):
        by_kernel(x, y, b, 10**400)


def test_tensors_on_other_accelerators_are_refused():
    with torch._subclasses.FakeTensorMode():
        x, y, b = (torch.empty(7, width, device="xla") for width in (3, 3, 1))
        with pytest.raises(
            ValueError, match="argument 'x' is on device xla, but kred runs on CPUs and NVIDIA"
        ):
            by_kernel(x, y, b, 1.0)


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_wrong_shapes_are_named(device):
    x, y, b, g = (value.to(device) for value in tensors())
    with pytest.raises(ValueError, match="'b'"):
        by_kernel(x, y, b[:3], g)
    with pytest.raises(ValueError, match="'x'"):
        by_kernel(x[:, :2], y, b, g)
    with pytest.raises(ValueError, match="'x'"):
        by_kernel(x[0], y, b, g)
    with pytest.raises(ValueError, match="batch"):
        by_kernel(x.expand(2, 5, 3), y.expand(3, 7, 3), b, g)
