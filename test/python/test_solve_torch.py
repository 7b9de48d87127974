"""The implicit derivatives of kred.solve, against those of torch's dense solve."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.autograd import forward_ad
from torch.func import grad, hessian, jacfwd, jacrev, vmap
from torch.testing import assert_close

import kred

pytestmark = pytest.mark.filterwarnings("error::kred.ConvergenceWarning")


def lazy(x, b, g, alpha, **options):
    kernel = kred.compile("Exp(-g * SqDist(x, y)) * b", ["x=Vi(2)", "y=Vj(2)", "b=Vj(2)", "g=Pm(1)"])
    return kred.solve(kernel, [x, x, b, g], "b", alpha=alpha, **{"tol": 1e-13, **options})


def dense(x, b, g, alpha, mask=1):
    squares = (x[..., None, :] - x[..., None, :, :]).square().sum(-1)
    return torch.linalg.inv((-g[..., None] * squares).exp() * mask + alpha * torch.eye(x.shape[-2])) @ b


def inputs(x=(), b=(), g=(), alpha=()):
    generator = torch.Generator().manual_seed(0)
    shapes = (*x, 6, 2), (*b, 6, 2), (*g, 1), alpha
    return [0.5 + torch.rand(shape, dtype=torch.float64, generator=generator) for shape in shapes]


def assert_same_gradients(ours, theirs, arguments, order=1):
    found = []
    for function in ours, theirs:
        leaves = [value.clone().requires_grad_() for value in arguments]
        results = [function(*leaves)]
        for _ in range(order):
            results = torch.autograd.grad(
                sum(part.sin().sum() for part in results), leaves, create_graph=True
            )
        found.append(results)
    assert_close(*found)


@pytest.mark.parametrize("order", [1, 2, pytest.param(3, marks=pytest.mark.full)])
def test_gradients_in_every_argument(order):
    assert_same_gradients(lazy, dense, inputs(), order)


def test_gradients_sum_over_broadcast_axes():
    assert_same_gradients(lazy, dense, inputs(x=(2, 1), g=(3,), alpha=(6, 1)))
    assert_same_gradients(lazy, dense, inputs(b=(2,), alpha=(3, 1, 1, 1)))


def test_gradients_with_ranges():
    blocks, mask = (
        torch.tensor([[0, 2, 0, 2], [2, 6, 2, 6]]),
        torch.block_diag(*map(torch.ones, [(2, 2), (4, 4)])),
    )
    assert_same_gradients(lambda *a: lazy(*a, ranges=blocks), lambda *a: dense(*a, mask), inputs())


@pytest.mark.parametrize("wrap", [np.array, torch.tensor])
def test_gradients_do_not_see_later_changes_to_the_ranges(wrap):
    x, *others = inputs()
    x.requires_grad_()
    blocks = wrap([[0, 6, 0, 6]])
    solution = lazy(x, *others, ranges=blocks)
    blocks[0, 1::2] = 2
    assert_close(torch.autograd.grad(solution.sum(), x), torch.autograd.grad(dense(x, *others).sum(), x))


def test_vmap_keeps_apart_the_batch_axes_of_ranges_in_a_list():
    x, *others = inputs(x=(2,))
    blocks = [[[0, 6, 0, 6]], [[0, 3, 0, 3]]]

    def solve(points, ranges=blocks):
        return lazy(points, *others, ranges=ranges)

    assert_close(vmap(solve)(x), torch.stack([solve(points) for points in x]))
    with pytest.raises(ValueError, match="ranges is mapped by vmap"):
        vmap(solve)(x, torch.tensor(blocks))


def test_a_preconditioning_matrix_has_any_dtype_but_the_same_framework():
    arguments = inputs()
    assert_close(lazy(*arguments, preconditioner=torch.eye(6, dtype=torch.bfloat16)), dense(*arguments))
    with pytest.raises(TypeError, match=r"preconditioner is a numpy\.ndarray"):
        lazy(*arguments, preconditioner=np.eye(6))


def test_a_tiny_cotangent_does_not_pass_the_absolute_tolerance():
    x, b, g, alpha = inputs()
    got, want = (
        grad(lambda b, f=f: 1e-12 * f(x, b, g, alpha).square().sum())(b)
        for f in (lambda *a: lazy(*a, tol=0, atol=1e-9), dense)
    )
    assert_close(1e12 * got, 1e12 * want)


def test_forward_mode():
    arguments = inputs()
    with forward_ad.dual_level():
        duals = [forward_ad.make_dual(value, value.cos()) for value in arguments]
        assert_close(*(forward_ad.unpack_dual(function(*duals)).tangent for function in (lazy, dense)))


@pytest.mark.parametrize(
    "transform",
    [jacrev, jacfwd, hessian, lambda f: jacfwd(jacfwd(f)), lambda f: jacrev(jacfwd(f))],
    ids=["jacrev", "jacfwd", "hessian", "forward-forward", "reverse-forward"],
)
def test_function_transforms(transform):
    x, b, g, alpha = inputs()

    def through(function):
        return transform(lambda t: function(x * t[0], b + t[1], g * t[2], alpha * t[3]).sin().sum(0))

    point = torch.tensor([1.0, 0.2, 0.7, 1.5], dtype=torch.float64)
    assert_close(through(lazy)(point), through(dense)(point))


@pytest.mark.parametrize("strategy", ["reverse-mode", "forward-mode"])
def test_vectorised_jacobians(strategy):
    jacobian = partial(torch.autograd.functional.jacobian, vectorize=True, strategy=strategy)
    assert_close(jacobian(lazy, tuple(inputs())), jacobian(dense, tuple(inputs())))


@pytest.mark.parametrize("position", range(4))
def test_vmap_over_each_argument_of_a_batched_solve(position):
    arguments = inputs(b=(2,))
    samples = [arguments[position] * scale for scale in (1, 2, 3)]
    dims = tuple(-1 if place == position else None for place in range(4))
    before, after = arguments[:position], arguments[position + 1 :]
    got = vmap(lazy, dims)(*before, torch.stack(samples, -1), *after)
    assert_close(got, torch.stack([dense(*before, sample, *after) for sample in samples]))


def test_dtypes_numbers_and_preconditioners():
    x, b, g, alpha = inputs()
    want = dense(x, b, g, alpha)
    inverse = dense(x, torch.eye(6).double(), g, alpha).float().requires_grad_()
    got = lazy(
        x.float(), b.float(), float(g), float(alpha), tol=None, preconditioner=inverse, max_iterations=2
    )
    assert_close(got, want.float())
    half = lazy(x.half(), b.half(), float(g), alpha, tol=None)
    assert_close(half, want.half(), atol=5e-3, rtol=0)


def test_the_solution_may_be_changed_in_place_without_gradients():
    arguments = inputs()
    kept = [value.clone() for value in arguments]
    lazy(*arguments).zero_()
    assert_close(arguments, kept, atol=0, rtol=0)


@pytest.mark.full
def test_torch_compile_runs_the_solve_between_graphs():
    assert_same_gradients(
        torch.compile(lambda *a: 2 * lazy(*a), backend="eager"), lambda *a: 2 * dense(*a), inputs()
    )
