"""The layer's routines and lazy tensors on torch's tensors."""

import numpy as np
import pytest
import torch

from kred.keops._torch import Genred, LazyTensor, Pm, Vi, Vj
from support import GAUSSIAN
from torch_twins import close, dense, dense_distances, tensors, with_gradients

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit:DeprecationWarning")


def distances(x, y):
    return ((LazyTensor(x[..., :, None, :]) - LazyTensor(y[..., None, :, :])) ** 2).sum(-1)


def by_genred(x, y, b, g, **options):
    return Genred(*GAUSSIAN, axis=1)(x, y, b, g, **options)


def by_lazy(x, y, b, g):
    return (-g * distances(x, y)).exp() @ b


def by_symbols(x, y, b, g):
    return ((-Pm(3, 1) * Vi(0, 3).sqdist(Vj(1, 3))).exp() * Vj(2, 1)).sum(1)(x, y, b, g)


every_api = pytest.mark.parametrize("function", [by_genred, by_lazy, by_symbols])


@every_api
def test_gradients_of_crossed_batches(function):
    x, y, b, g = tensors(grad=True, batch=(2, 1))
    arguments = x, torch.stack([y, 2 * y, 3 * y])[None], b[None, None], g
    close(with_gradients(function, *arguments), with_gradients(dense, *arguments))


def test_transforms():
    x, y, b, g = tensors()
    for transform in (
        lambda f: torch.func.hessian(lambda x: f(x).sum()),
        lambda f: lambda x: torch.vmap(f)(x[None]),
    ):
        close(transform(lambda x: by_genred(x, y, b, g))(x), transform(lambda x: dense(x, y, b, g))(x))


def test_parameters_and_numpy_scalars_are_operands():
    x, y, b, g = [torch.nn.Parameter(tensor) for tensor in tensors()]

    def function(x, y, b, g):
        return (Vi(x).sqdist(Vj(y)) * g * np.float32(-1) * [1.0]).exp() @ b

    close(with_gradients(function, x, y, b, g), with_gradients(dense, x, y, b, g))


def test_a_list_may_hold_scalars_of_any_library():
    x = tensors()[0]
    close((Vi(x) * [np.float32(2), np.int64(2), torch.tensor(2.0)]).sum(1), 2 * x)
    with pytest.raises(TypeError, match="would lose the gradients"):
        Pm([torch.tensor(2.0, requires_grad=True)])


def test_gradients_of_distances_and_minima():
    x, y, _, _ = tensors(grad=True)
    difference = (x[:, None] - x).detach()
    want = (difference / (difference.norm(dim=-1) + torch.eye(5))[..., None]).sum(1)
    close(torch.autograd.grad((distances(x, x.detach()) ** 0.5).sum(1).sum(), x)[0], want)
    least, index = distances(x, y).min_argmin(1)
    close(torch.autograd.grad(least.sum(), x)[0], 2 * (x - y[index[:, 0]]))


def test_the_raw_maximum_is_held_constant():
    def raw(x, y, b, g):
        return Genred("-g * SqDist(x, y)", GAUSSIAN[1], "LogSumExpWeight", 1, formula2="b")(x, y, b, g)

    def twin(x, y, b, g):
        terms = -g * dense_distances(x, y)
        top = terms.detach().amax(1, keepdim=True)
        return torch.cat([top, (terms - top).exp() @ b], 1)

    close(with_gradients(raw, *tensors(grad=True)), with_gradients(twin, *tensors(grad=True)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_half_precision(dtype):
    x, y, b, g = tensors(dtype=dtype)
    for function in by_genred, by_lazy:
        torch.testing.assert_close(function(x, y, b, g), dense(*[t.float() for t in (x, y, b, g)]).to(dtype))
    assert distances(x, y).dtype == str(dtype).removeprefix("torch.")


def test_an_out_that_is_used_again_under_autograd():
    whole = torch.empty(10, 1, dtype=torch.float64)
    for out in torch.empty(5, 1, dtype=torch.float64), whole[5:]:
        for scale in 1, 2:
            x, y, b, g = tensors(grad=True)
            got = with_gradients(
                lambda *arguments, out=out: by_genred(*arguments, out=out), x, y, b, scale * g
            )
            close(got, with_gradients(dense, x, y, b, scale * g))
            close(out, got[0])


def test_an_out_in_the_layout_of_keops_leaves_the_gradient():
    x, y, _, _ = tensors(grad=True)
    out = torch.empty(5, 2, dtype=torch.float64)
    least, index = distances(x, y).min_argmin(1, out=out)
    close(out, torch.cat([least, index], 1))
    close(torch.autograd.grad(least.sum(), x)[0], 2 * (x - y[index[:, 0]]))


def test_gradients_of_a_solve():
    _, y, b, g = tensors(grad=True)

    def solve(y, b, g):
        return (-distances(y, y)).exp().solve(b, alpha=g, eps=1e-13)

    def twin(y, b, g):
        return torch.linalg.solve((-dense_distances(y, y)).exp() + g * torch.eye(7).double(), b)

    close(with_gradients(solve, y, b, g), with_gradients(twin, y, b, g))


def test_a_cauchy_kernel_of_complex_tensors():
    torch.manual_seed(0)
    v, z, w = [torch.randn(n, dtype=torch.complex128, requires_grad=True) for n in [(2, 4), (1, 6), (2, 4)]]

    def lazy(v, z, w):
        v_j, w_j = LazyTensor(v[:, None, :, None]), LazyTensor(w[:, None, :, None])
        return abs((v_j / (1j * LazyTensor(z[:, :, None, None]) - w_j)).sum(dim=2)[..., 0])

    def twin(v, z, w):
        return abs((v[:, None] / (1j * z[..., None] - w[:, None])).sum(-1))

    close(with_gradients(lazy, v, z, w), with_gradients(twin, v, z, w))


@pytest.mark.parametrize("function", [by_lazy, pytest.param(by_genred, marks=pytest.mark.full)])
def test_torch_compile_needs_no_break(function):
    torch.compiler.reset()
    close(torch.compile(function, fullgraph=True, backend="eager")(*tensors()), dense(*tensors()))
