"""Complex lazy tensors, against NumPy's and torch's complex arrays."""

import pickle

import numpy as np
import pytest
import torch
from scipy.sparse.linalg import aslinearoperator

import kred
from cuda_support import import_cupy
from kred import LazyTensor, Pm, Vi, Vj
from support import ON_HARDWARE, assert_alike
from torch_twins import close


def points(*shape, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


Z, W, R = points(4, 2), points(5, 2, seed=1), np.linspace(0.5, 2, 10).reshape(5, 2)


def assert_like(got, want):
    assert_alike(got, want, rtol=1e-11, atol=1e-13)


def check(expressions):
    """`expressions` gives a list from z (by i), w and the real r (by j). One kernel computes them all."""
    got = expressions(Vi(Z), Vj(W), Vj(R))
    want = expressions(Z[:, None], W[None], R[None])
    for tensor, array in zip(got, want, strict=True):
        assert (tensor.dtype, tensor._shape) == (array.dtype, array.shape)
    want = [np.broadcast_to(array, (4, 5, array.shape[-1])) for array in want]
    assert_like(LazyTensor.concatenate(got).dense(), np.concatenate(want, -1))


def test_arithmetic_with_every_kind_of_operand():
    def expressions(z, w, r):
        others = [w, w[..., :1], r, r[..., :1], 2, 0.5, 1 - 2j, np.complex128(3j), np.array([1j, 2])]
        return [(z + v) * (v - z) / v + v / z - (v + z * v) * (z - v) for v in others] + [r * 1j + 1j / r]

    check(expressions)


def test_powers():
    check(lambda z, w, r: [z**2, z**-3, z**0, z**1, z**0.5, z**1.3, z**w, z**r, r**z, 2**z, 1j**r])


def test_powers_of_zero():
    zero = Vi(np.zeros((2, 1), complex))
    powers = LazyTensor.concatenate([zero**0, zero**2, zero**0.3, zero ** (1 + 1j), zero.sqrt()])
    assert_like(powers.sum(1), np.array([[1, 0, 0, 0, 0]] * 2, complex))


def test_parts_and_features():
    check(
        lambda z, w, r: [z.real, z.imag, z.conj(), abs(z), -z, r.real, r.imag, r.conj(), (z * w)[..., ::-1]]
    )


def test_functions():
    z, w, r, product = Vi(Z), Vj(W), Vj(R), Z[:, None] * W
    p = z * w
    pairs = [
        (p.exp(), np.exp(product)),
        (p.log(), np.log(product)),
        (p.sqrt(), np.sqrt(product)),
        (p.square(), product**2),
        (p.angle(), np.angle(product)),
        (p.normalize(), product / np.linalg.norm(product, axis=-1, keepdims=True)),
        (z * r.exp1j() + r.imag2complex(), Z[:, None] * np.exp(1j * R) + 1j * R),
        (p.sum() + p.mean() + p.prod(), (1.5 * product.sum(-1) + product.prod(-1))[..., None]),
        (p[-1] * (z | w), product[..., 1:] * product.sum(-1, keepdims=True)),
        (z.sqdist(r), np.square(abs(Z[:, None] - R)).sum(-1, keepdims=True)),
        (p.norm2(), np.linalg.norm(product, axis=-1, keepdims=True)),
    ]
    got = LazyTensor.concatenate([tensor for tensor, _ in pairs]).dense()
    assert_like(got, np.concatenate([want for _, want in pairs], -1))


def test_reductions_and_products():
    lazy, matrix = (Vi(Z) | Vj(W)), Z @ W.T
    assert_like(lazy.sum(0), matrix.sum(0)[:, None])
    assert_like(lazy.T[1:, :].mean(1), matrix.mean(0)[1:, None])
    assert_like(pickle.loads(pickle.dumps(lazy)).diagonal(), matrix.diagonal())
    assert_like(lazy @ W, matrix @ W)
    assert_like(lazy @ R[:, 0], matrix @ R[:, 0])
    assert_like(lazy.real @ W, matrix.real @ W)
    assert_like(Z.T @ lazy, Z.T @ matrix)
    assert_like(aslinearoperator(lazy).H @ Z[:, 0], matrix.conj().T @ Z[:, 0])
    weights = np.exp(matrix.real)
    assert_like(lazy.real.sumsoftmaxweight(Vj(W), 1), weights @ W / weights.sum(1, keepdims=True))


def test_layouts_and_dtypes():
    for form in np.asfortranarray(Z), Z[::-1, ::-1], Z.astype(">c16"), Z.tolist():
        assert_like(Vi(form).sum(1), np.array(form, complex))
    assert_like((Vi(Z) * [1j, 2]).sum(1), Z * [1j, 2])
    single = Vi(Z.astype(np.complex64)) * 2j + Vi(R[:4].astype(np.float32))
    assert single.dtype == single.sum(1).dtype == np.complex64
    assert abs(single).dtype == np.float32
    assert Pm(1j).dense().tolist() == [[1j]]


def test_complex_scalars_are_promoted_as_real_ones_are():
    x = torch.ones(2, 1)
    for number in np.complex128(2j), np.array(2j), torch.tensor(2j, dtype=torch.complex128):
        torch.testing.assert_close((Vi(x) * number).sum(0), torch.tensor([[4j]]))
    assert (Vi(x.numpy()) * np.complex128(2j)).sum(0).dtype == np.complex128
    assert (Vi(x.numpy()) * np.complex64(2j)).sum(0).dtype == np.complex64


def test_arrays_are_held_by_reference():
    z = Z.copy()
    tensor = Vi(z)
    z *= 2
    assert_like(tensor.sum(1), 2 * Z)


def test_gradients():
    z, w, r = [torch.tensor(array, requires_grad=True) for array in (Z, W, R)]
    g = torch.tensor(0.3 - 1j, dtype=torch.complex128, requires_grad=True)

    def results(z_i, w_j, r_j):
        product = ((g * z_i * r_j).exp() / w_j**2 + 1j).sum(-1) @ w
        return product, torch.autograd.grad((product.conj() * 1j).sin().abs().sum(), [z, w, r, g])

    close(results(Vi(z.conj()), Vj(w), Vj(r)), results(z.conj()[:, None], w[None], r[None]))


def test_rules_of_derivatives():
    z = torch.tensor(Z, requires_grad=True)
    total = (Vi(z) * kred.stop_gradient(Vi(z))).sum(1)
    close(*[torch.autograd.grad(result.real.sum(), z) for result in (total, z * z.detach())])


@pytest.mark.gpu
def test_cupy_arrays(monkeypatch):
    cp = import_cupy(monkeypatch, ON_HARDWARE)
    product = (Vi(cp.asarray(Z)[:, ::-1]) | Vj(cp.asarray(R)) * 2j) @ cp.asarray(W)
    assert type(product) is cp.ndarray
    assert_like(product.get(), Z[:, ::-1] @ R.T * 2j @ W)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda z: z.relu(),
        lambda z: z.min(),
        lambda z: z.argmax(1),
        lambda z: z.prod(0),
        lambda z: z[0].logsumexp(1),
        lambda z: z[0].real.logsumexp(1, weight=z),
        lambda z: z.real.clamp(0, z),
        lambda z: z.real.tensorprod(z),
        lambda z: z.exp1j(),
        lambda z: z.real >= z,
    ],
)
def test_what_needs_real_numbers_refuses_others(mistake):
    with pytest.raises(TypeError, match="needs real tensors, not complex ones"):
        mistake(Vi(Z))
