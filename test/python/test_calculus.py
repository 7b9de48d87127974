"""The calculus operators of the formula language, against the derivatives that PyTorch takes densely."""

import numpy as np
import pytest
import torch
from torch.func import hessian, jacrev, vmap

import kred
from calculus import full, uniform
from support import assert_close, clouds

XY = ["x=Vi(3)", "y=Vj(3)"]
SCALAR = "Exp(-SqDist(x, y)) * Sin(x | y)", lambda x, y: (-((x - y) ** 2).sum()).exp() * (x @ y).sin()
FIELD = "Tanh(x * y) * Norm2(x) + Sigmoid(x)", lambda x, y: (x * y).tanh() * x.norm() + x.sigmoid()
# Its features mix by more than sums.
ROTATED = "x * Sin(Concat(Extract(x, 1, 2), Elem(x, 0)) * y)", lambda x, y: x * (x.roll(-1) * y).sin()
LINEAR = "x * y + Sum(x / y) * Cos(y)", lambda x, y: x * y + (x / y).sum() * y.cos()


def laplacian(f):
    return lambda x, y: hessian(f)(x, y).trace()


def of_jacobian(use):
    return lambda f: lambda x, y: use(jacrev(f)(x, y), x, y)


trace = of_jacobian(lambda jacobian, *_: jacobian.trace())
CASES = [
    ("Grad({}, x, x * y)", ROTATED, of_jacobian(lambda jacobian, x, y: (x * y) @ jacobian)),
    ("Diff({}, x, x * y)", ROTATED, of_jacobian(lambda jacobian, x, y: jacobian @ (x * y))),
    ("GradMatrix({}, y)", FIELD, lambda f: jacrev(f, 1)),
    ("Divergence({}, x)", FIELD, trace),
    ("Divergence({}, x)", ROTATED, trace),
    ("Laplacian({}, x)", SCALAR, laplacian),
    full("Laplacian(Laplacian({}, x), x)", SCALAR, lambda f: laplacian(laplacian(f))),
    full("GradMatrix(Grad({}, x, 1), y)", SCALAR, lambda f: jacrev(jacrev(f), 1)),
    ("TraceOperator({}, x, y)", LINEAR, of_jacobian(lambda jacobian, _, y: jacobian.diag() @ y)),
    full("AdjointOperator({}, x, Exp(x))", LINEAR, of_jacobian(lambda jacobian, x, _: x.exp() @ jacobian)),
    full(
        "SumLinOperator({}, x, y, Exp(y))", LINEAR, of_jacobian(lambda jacobian, _, y: y @ jacobian @ y.exp())
    ),
]


def check(formula, of_pair, width=3):
    """The sum over j, and its own gradients."""
    x, y, _ = clouds(width=width)
    x, y = x / width**0.5, y / width**0.5
    kernel = kred.compile(formula, [f"x=Vi({width})", f"y=Vj({width})"])

    def dense(x, y):
        return vmap(vmap(of_pair, (None, 0)), (0, None))(x, y).sum(1).reshape(len(x), -1)

    want, pull_back = torch.func.vjp(dense, torch.from_numpy(x), torch.from_numpy(y))
    cotangent = uniform(np.random.default_rng(0), *want.shape)
    results = kernel(x, y), *kernel.vjp(["x", "y"])(x, y, cotangent)
    for got, tensor in zip(results, [want, *pull_back(torch.from_numpy(cotangent))], strict=True):
        assert_close(got, tensor.numpy(), scale=100 * max(1, tensor.abs().max().item()))


@pytest.mark.parametrize(("pattern", "term", "operator"), CASES)
def test_operator(pattern, term, operator):
    check(pattern.format(term[0]), operator(term[1]))


def test_a_wide_laplacian(setting):
    check(f"Laplacian({SCALAR[0]}, x)", laplacian(SCALAR[1]), width=20)


def test_the_code_of_a_laplacian_does_not_grow_with_the_width():
    kernels = [kred.compile(f"Laplacian({SCALAR[0]}, x)", [f"x=Vi({n})", f"y=Vj({n})"]) for n in (20, 10**6)]
    assert len({kernel.ir().count("\n") for kernel in kernels}) == 1


@pytest.mark.parametrize(
    ("formula", "twin"),
    [
        # Folding would read the element from x itself, and so miss d.
        (
            "d = Extract(x, 1, 2); Grad(Elem(d, 1) * Sum(x), d, 1)",
            lambda x, y: [0, 1] * x.sum(-1, keepdims=True),
        ),
        ("z = x; Diff(x * z * y, z, 1)", lambda x, y: x * y),
        ("TraceOperator(x * y * Var(-1, 3, 0), Var(-1, 3, 0))", lambda x, y: (x * y).sum(-1, keepdims=True)),
        ("Grad(Grad(x + y, x, y), x, y) + GradMatrix(Sum(y), x) + Laplacian(x | y, x)", lambda x, y: 0 * x),
        ("Grad(WithDerivative(x, Tangent(x) * y) + StopGradient(x), x, x)", lambda x, y: x * y),
        ("Grad(WithCotangent(x, Minimum(Cotangent(x), 1)), x, x * y)", lambda x, y: np.minimum(x * y, 1)),
        ("Grad(Diff(WithCotangent(x, -Cotangent(x)), x, y * y), y, x)", lambda x, y: -2 * x * y),
        ("Diff(WithDerivative(x, Diff(Exp(x), x, Tangent(x))), x, y)", lambda x, y: np.exp(x) * y),
    ],
)
def test_names_zeros_and_rules(formula, twin):
    x, y, _ = clouds()
    terms = twin(x[:, None], y[None])
    assert_close(kred.compile(formula, XY)(x, y), np.broadcast_to(terms, (5, 7, terms.shape[-1])).sum(1))


def test_an_infinite_slope_stays_in_its_own_entry():
    kernel = kred.compile("GradMatrix(Log(x), x)", ["x=Vi(2)"])
    assert_close(kernel(np.array([[0.0, 2.0]])), [[np.inf, 0, 0, 0.5]])


def test_a_weight_may_take_a_derivative_in_a_name_of_the_formula():
    x, y, _ = clouds()
    kernel = kred.compile("d = x - y; f = SqNorm2(d); 0 * f", XY, "SoftMax", weight="Grad(f, d, 1)")
    assert_close(kernel(x, y), 2 * (x - y.mean(0)))


def test_an_omitted_cotangent_is_an_argument_on_the_other_side():
    x, y, b = clouds()
    want = np.tile((y * b).sum(0), (len(x), 1))
    assert_close(kred.compile("Grad(x | y, x)", XY)(x, y, b), want)
    assert_close(kred.compile("Grad(x | y, x)", [*XY, "e=Vj(1)"])(x, y, b), want)
    assert_close(kred.compile("Grad(x | y, x) * p", [*XY, "p=Pm(1)"])(x, y, 2.0, b), 2 * want)
    assert_close(kred.compile("Grad(Grad(x * x, x), x)", XY[:1])(x, y, y), 0 * x + 2 * (y * y).sum(0))
    assert_close(kred.compile("Grad(y * y, y)", XY[1:])(y, x), 2 * x * y.sum(0))
