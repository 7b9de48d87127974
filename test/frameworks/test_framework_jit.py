"""Traced functions on each framework's arrays, under its autodiff. JAX is also the reference."""

import types

import jax
import jax.numpy as jnp
import jax.scipy.special
import numpy as np
import pytest
import tensorflow as tf
import torch

import kred
from drivers import jax_in_64_bits
from jit_support import BINARY, CASES, EXPRESSIONS, UNARY, assert_like, clouds, dist, function_of

FEW = ["Attention", "Chamfer distance", "k-means step"]


def on_jax(function):
    """The same code, with jax.numpy for NumPy."""
    names = function.__globals__ | {
        "np": jnp,
        "logsumexp": jax.scipy.special.logsumexp,
        "softmax": jax.nn.softmax,
    }
    return types.FunctionType(function.__code__, names, argdefs=function.__defaults__)


def loss_of(function, xp=np):
    return lambda *arguments: xp.sum(xp.sin(function(*arguments)))


def some_quick(names):
    return [pytest.param(name, marks=[] if name in FEW else pytest.mark.full) for name in names]


@pytest.mark.parametrize("name", CASES)
def test_gradients_are_jaxs(name):
    case = CASES[name]
    arguments, wrt = case.inputs(31, 37, float), tuple(range(case.arrays))
    with jax_in_64_bits():
        want = jax.jit(jax.grad(loss_of(on_jax(case.function), jnp), wrt))(*arguments)
        through_jax = jax.jit(jax.grad(loss_of(kred.jit(case.function), jnp), wrt))(*arguments)
    assert_like(kred.grad(loss_of(case.function), wrt)(*arguments), [*map(np.asarray, want)], 1e-9)
    assert_like([*map(np.asarray, through_jax)], [*map(np.asarray, want)], 1e-9)


def by_torch(loss, arguments):
    leaves = [torch.tensor(argument, requires_grad=True) for argument in arguments]
    return torch.autograd.grad(loss(*leaves), leaves, materialize_grads=True)


def by_tensorflow(loss, arguments):
    @tf.function
    def gradients(*leaves):
        with tf.GradientTape() as tape:
            tape.watch(leaves)
            value = loss(*leaves)
        return [tf.convert_to_tensor(g) for g in tape.gradient(value, leaves, unconnected_gradients="zero")]

    return gradients(*map(tf.constant, arguments))


@pytest.mark.parametrize("differentiate", [by_torch, by_tensorflow])
@pytest.mark.parametrize("name", some_quick(CASES))
def test_a_frameworks_own_autodiff(name, differentiate):
    case = CASES[name]
    arguments, loss = case.inputs(31, 37, float), loss_of(case.function)
    want = kred.grad(loss, tuple(range(case.arrays)))(*arguments)
    assert_like([*map(np.asarray, differentiate(kred.jit(loss), arguments))], want, 1e-9)


MAKERS = {"torch": torch.tensor, "jax": jnp.asarray, "tensorflow": tf.constant}


def flat(tree):
    return [leaf for item in tree for leaf in flat(item)] if isinstance(tree, (list, tuple)) else [tree]


@pytest.mark.parametrize("framework", ["torch", "tensorflow", pytest.param("jax", marks=pytest.mark.full)])
def test_every_operation_runs_in_the_framework(framework):
    calls = " , ".join(f"np.{name}(x)" for name in UNARY.split())
    pairs = " , ".join(f"np.{name}(x, 0.3), np.{name}(0.6, x)" for name in BINARY.split())
    for text in *EXPRESSIONS, calls, pairs, "erf(x), np.linalg.inv(b[:3]), np.linalg.det(b[:3]), x.prod()":
        function = function_of(text)
        with jax_in_64_bits():
            arguments = [*map(MAKERS[framework], clouds())]
            got = flat(kred.jit(function)(*arguments))
        assert all(isinstance(own, (torch.Tensor, jax.Array, tf.Tensor)) for own in got), text
        assert_like([*map(np.asarray, got)], [*map(np.asarray, flat(function(*clouds())))], 1e-9)


@pytest.mark.parametrize("framework", MAKERS)
def test_float32_stays_float32_and_other_arrays_may_be_enclosed(framework):
    x, y, b = (own.astype(np.float32) for own in clouds())
    points = MAKERS[framework](y)

    def function(x):
        lazy = (-kred.Vj(points).sqdist(kred.Vi(x))).exp().sum(1)
        return (
            np.exp(-dist(x, y)) @ np.ones(len(y)) * (dist(x, points) < 0.3).mean(1) + lazy[:, 0] * b[0, 0]
        ).sum()

    got = kred.value_and_grad(function)(MAKERS[framework](x))
    points = y
    want = kred.value_and_grad(function)(x)
    assert_like([*map(np.asarray, got)], [own.astype(np.float32) for own in want], 1e-4)


def test_transforms_go_around_a_traced_function():
    function = kred.jit(lambda x, y: np.exp(-dist(x, y)).sum())
    x, y, _ = clouds()
    want = kred.jvp(kred.grad(function), (x, y), (x, 0 * y))[1]
    with jax_in_64_bits():
        assert_like(np.asarray(jax.jvp(jax.grad(function), (x, y), (x, 0 * y))[1]), want)
        assert_like(
            np.asarray(jax.vmap(function, (0, None))(np.stack([x, x]), y)), np.full(2, function(x, y))
        )
    tensors = torch.tensor(x), torch.tensor(y)
    assert_like(
        torch.func.jvp(torch.func.grad(function), tensors, (tensors[0], 0 * tensors[1]))[1].numpy(), want
    )
    compiled = torch.compile(lambda x, y: 2 * function(x + 0, y), backend="aot_eager")
    assert_like(compiled(*tensors).numpy(), 2 * function(x, y))


def test_lengths_must_be_known():
    with pytest.raises(
        ValueError, match=r"argument 0 has shape .*, but a traced function needs known lengths"
    ):
        tf.function(kred.jit(np.sum)).get_concrete_function(tf.TensorSpec([None, 3]))
