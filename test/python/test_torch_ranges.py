"""Ranges under torch's autograd, transforms and compiler."""

import numpy as np
import pytest

import kred
from sparse_support import as_keops, mask_of, patterns
from support import clouds, gaussian

torch = pytest.importorskip("torch")

BLOCKS = np.array([[0, 2, 0, 3], [1, 4, 4, 7], [2, 3, 0, 1]])
SIX = as_keops(
    np.array([[0, 2], [2, 5]]), np.array([[0, 3], [3, 7]]), np.array([[True, False], [True, True]])
)


def tensors(m=5, n=7):
    return [torch.tensor(array, requires_grad=True) for array in clouds(m, n)]


def blur(x, y, b, ranges):
    return gaussian()(x, y, b, 2.0, ranges=ranges)


def dense_blur(x, y, b, blocks):
    mask = torch.as_tensor(mask_of(blocks, len(x), len(y)))
    return (-2 * (x[:, None] - y).square().sum(-1)).exp() * mask @ b


@pytest.mark.parametrize(
    ("reduction", "axis", "options"),
    [("Mean", 0, {}), ("LogSumExp", 1, {}), ("Min", 0, {}), ("KMax", 1, {"k": 4}), ("Prod", 1, {})],
)
def test_two_orders_in_both_modes(reduction, axis, options):
    kernel = kred.compile(
        "Log(SqDist(x, y) + b)", ["x=Vi(3)", "y=Vj(3)", "b=Vj(1)"], reduction, axis, **options
    )

    def finite_part(*arguments):
        result = kernel(*arguments, ranges=BLOCKS)
        return result[result.isfinite()]

    assert torch.autograd.gradcheck(finite_part, tensors(), check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(finite_part, tensors(), fast_mode=True)


def test_ranges_and_arguments_may_be_of_different_frameworks():
    x, y, b = tensors()
    blocks = kred.ranges.from_keops(SIX)
    want = dense_blur(x, y, b, blocks)
    for ranges in blocks, SIX, torch.tensor(blocks), torch.tensor(blocks).int(), [*map(torch.tensor, SIX)]:
        torch.testing.assert_close(blur(x, y, b, ranges), want)
        np.testing.assert_allclose(blur(*clouds(), ranges), want.detach())
    with pytest.raises(TypeError, match="'ranges' holds indices"):
        blur(x, y, b, torch.tensor(blocks).float())


def test_the_backward_pass_sees_the_ranges_of_the_forward_one():
    x, y, b = tensors()
    blocks = BLOCKS.copy()
    result = blur(x, y, b, blocks)
    blocks[:] = 0
    torch.testing.assert_close(
        *[torch.autograd.grad(r.sum(), y) for r in (result, dense_blur(x, y, b, BLOCKS))]
    )


def test_transforms():
    x, y, b = (tensor.detach() for tensor in tensors())
    six, blocks = [*map(torch.tensor, SIX)], kred.ranges.from_keops(SIX)
    torch.testing.assert_close(
        torch.func.hessian(lambda y: blur(x, y, b, six).sum())(y),
        torch.func.hessian(lambda y: dense_blur(x, y, b, blocks).sum())(y),
    )
    stack = torch.tensor(np.stack([BLOCKS, np.minimum(BLOCKS, 3)]))
    want = torch.stack([dense_blur(x, y, b, own) for own in stack])
    torch.testing.assert_close(torch.vmap(lambda own: blur(x, y, b, own))(stack), want)


@pytest.mark.full
def test_compile():
    x, y, b = tensors(30, 40)
    whole = torch.compile(blur, backend="aot_eager", fullgraph=True)
    for blocks in patterns(30, 40)[:3]:
        got, want = whole(x, y, b, torch.tensor(blocks)), dense_blur(x, y, b, blocks)
        torch.testing.assert_close(got, want)
        torch.testing.assert_close(*[torch.autograd.grad(r.sum(), (x, y)) for r in (got, want)])
    broken = torch.compile(blur, backend="aot_eager")
    torch.testing.assert_close(broken(x, y, b, SIX), dense_blur(x, y, b, kred.ranges.from_keops(SIX)))
