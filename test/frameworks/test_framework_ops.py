"""kred.ops on each framework's arrays. References are dense float64 NumPy and finite differences."""

import functools
from typing import Any, NamedTuple

import numpy as np
import pytest

import drivers
import kred
from kred import _frameworks, _portable, ops
from ops_support import (
    BASES,
    assert_near,
    dense_activation,
    dense_adjoint,
    dense_bayer,
    dense_nabla,
    dense_nabla2,
    dense_pad,
    dense_rotate,
    dense_warp,
    noise,
    off_kinks,
)
from test_conformance import random_like, run, slope

full = pytest.mark.full


class Job(NamedTuple):
    forward: Any
    adjoint: Any
    dense: Any
    arrays: list


def linear(operator, dense, shape, *arrays, **options):
    functions = [functools.partial(own, **options) for own in (operator, operator.adjoint, dense)]
    return Job(*functions, [noise(shape), *arrays])


def activation(base):
    """The weights come flat, since a graph must know both of their lengths."""

    def bound(function):
        return lambda x, weights: function(
            x, _portable.reshape(*_frameworks.unwrap([weights]), (2, 5)), -2, 2, base, axis=1
        )

    return Job(bound(ops.activation), None, bound(dense_activation), [off_kinks((2, 4, 5)), noise((10,))])


JOBS = {
    "nabla": linear(ops.nabla, dense_nabla, (2, 3, 5), dim=2, spacing=(0.5, 2)),
    "nabla2": linear(ops.nabla2, dense_nabla2, (2, 3, 5)),
    "pad": linear(ops.pad, dense_pad, (2, 3, 5), padding=[1, 6, 2, 0], mode="symmetric"),
    "warp": linear(ops.warp, dense_warp, (2, 2, 3, 5), off_kinks((2, 3, 5, 2), 1)),
    "rotate": linear(ops.rotate, dense_rotate, (2, 1, 3, 5), np.array([0.4, 2.2])),
    "bayer": linear(ops.bayer, dense_bayer, (2, 3, 5, 3), pattern="GBRG"),
    **{f"activation-{base}": activation(base) for base in BASES},
}
LINEAR = [name for name, job in JOBS.items() if job.adjoint]
FRAMEWORKS = ["torch", "jax", "jax.jit", "tensorflow", "tf.function", "tf.xla"]


@pytest.fixture
def framework(request):
    """As `driver`, but the test chooses it."""
    own = type("Driver", (drivers.SHIPPED[request.param], drivers.Defaults), {})()
    with own.settings():
        yield own


def pairs(names, thorough=()):
    """Each job in each framework. All but one are marked full, unless the framework is `thorough`."""
    rows = [
        pytest.param(
            own,
            JOBS[name],
            id=f"{own}-{name}",
            marks=[] if own in thorough or k == turn % len(names) else full,
        )
        for turn, own in enumerate(FRAMEWORKS)
        for k, name in enumerate(names)
    ]
    return pytest.mark.parametrize(("framework", "job"), rows, indirect=["framework"])


def jobs(*quick, names=JOBS):
    rows = [pytest.param(JOBS[name], id=name, marks=[] if name in quick else full) for name in names]
    return pytest.mark.parametrize("job", rows)


def transposed(job, y, *further):
    return dense_adjoint(lambda x: job.dense(x, *further), job.arrays[0].shape, y)


def adjoint_job(job):
    """The adjoint, as a function to differentiate."""
    y = noise(job.dense(*job.arrays).shape, seed=2)
    return Job(job.adjoint, None, functools.partial(transposed, job), [y, *job.arrays[1:]])


def check_values(driver, job, kind):
    x, *further = job.arrays
    x, want = noise(x.shape, kind) if job.adjoint else x.astype(kind), job.dense(*job.arrays)
    narrow = [array.astype(np.finfo(kind).dtype) for array in further]
    if not job.adjoint:
        assert_near(run(driver, job.forward, x, *narrow), want, kind)
        return
    y = noise(want.shape, kind, seed=1)
    got = run(driver, lambda x, y, *rest: (job.forward(x, *rest), job.adjoint(y, *rest)), x, y, *narrow)
    assert_near(got[0], job.dense(x, *further), kind)
    assert_near(got[1], transposed(job, y, *further), kind)


# Values


@jobs(*JOBS)
def test_values_and_adjoints(driver, job):
    check_values(driver, job, "float64")


@pairs(LINEAR)
def test_complex_values_in_single_precision(framework, job):
    check_values(framework, job, "complex64")


@ops.linear
def laplacian(x):
    i, j = kred.index(x.shape[-2:])
    around = [(i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)]
    return sum(kred.gather(x, place, "wrap") for place in around) - 4 * kred.gather(x, (i, j))


def test_an_operator_of_ones_own(driver):
    x = noise((3, 5))
    want = sum(np.roll(x, step, axis) for step in (-1, 1) for axis in (0, 1)) - 4 * x
    for got in run(driver, lambda x: (laplacian(x), laplacian.adjoint(x)), x):
        assert_near(got, want)


def test_empty_axes_and_lists(driver):
    def job(empty, filters):
        return ops.nabla.adjoint(ops.nabla(empty)), ops.rotate(filters, [0.4, 2.2])

    filters = noise((1, 3, 5))
    empty, turned = run(driver, job, np.ones((0, 5)), filters)
    assert empty.shape == (0, 5)
    assert_near(turned, dense_rotate(filters, np.array([0.4, 2.2])))


def test_a_wrong_rank_is_named(driver):
    with pytest.raises(ValueError, match="but must have 2 to 4 axes"):
        run(driver, ops.nabla, np.ones(5))


# Derivatives


def curvature(function, arrays, first, second):
    return slope(lambda *moved: slope(function, moved, first, 1e-4), arrays, second, 1e-4)


def only(position, directions):
    return [direction if k == position else 0 for k, direction in enumerate(directions)]


def check_reverse(driver, job):
    """The gradients, and their own gradients in the arrays and in the cotangent."""
    count, (u,) = len(job.arrays), random_like(job.dense(*job.arrays), seed=3)
    v, w = random_like(*job.arrays), random_like(*job.arrays, seed=2)

    def gradients(*own):
        return tuple(driver.vjp(job.forward, own[:-1], own[-1]))

    def both(*own):
        inputs, cotangents = own[: count + 1], own[count + 1 :]
        return (*gradients(*inputs), *driver.vjp(gradients, inputs, cotangents))

    *found, tangent = run(driver, both, *job.arrays, u, *v)
    np.testing.assert_allclose(tangent, slope(job.dense, job.arrays, v), atol=1e-7)
    for k, (first, second) in enumerate(zip(found[:count], found[count:], strict=True)):
        assert first.shape == second.shape == w[k].shape
        want = np.vdot(u, slope(job.dense, job.arrays, only(k, w)))
        assert np.vdot(first, w[k]) == pytest.approx(want, rel=1e-6, abs=1e-7), k
        want = np.vdot(u, curvature(job.dense, job.arrays, v, only(k, w)))
        assert np.vdot(second, w[k]) == pytest.approx(want, rel=1e-5, abs=1e-5), k


@pairs(list(JOBS)[::-1], thorough=["torch", "jax.jit", "tensorflow"])
def test_first_and_second_derivatives(framework, job):
    check_reverse(framework, job)


@pairs(LINEAR[::-1])
def test_first_and_second_derivatives_of_the_adjoint(framework, job):
    check_reverse(framework, adjoint_job(job))


@pairs(
    [
        "warp",
        "nabla",
        "pad",
        "activation-linear",
        "bayer",
        "nabla2",
        "rotate",
        "activation-spline",
        "activation-rbf",
    ]
)
def test_forward_mode_alone_and_over_reverse(framework, job):
    count, (u,) = len(job.arrays), random_like(job.dense(*job.arrays), seed=3)
    v, w = random_like(*job.arrays), random_like(*job.arrays, seed=2)

    def both(u, *own):
        arrays, tangents = own[:count], own[count:]
        second = framework.jvp(lambda *moved: tuple(framework.vjp(job.forward, moved, u)), arrays, tangents)
        return framework.jvp(job.forward, arrays, tangents), *second

    tangent, *second = run(framework, both, u, *job.arrays, *v)
    np.testing.assert_allclose(tangent, slope(job.dense, job.arrays, v), atol=1e-7)
    want = np.vdot(u, curvature(job.dense, job.arrays, v, w))
    assert sum(map(np.vdot, second, w)) == pytest.approx(want, rel=1e-5, abs=1e-5)


@pytest.mark.needs("vjp")
def test_derivatives_in_the_spacing(driver):
    x, u, step = noise((3, 5)), noise((2, 3, 5), seed=1), np.array(0.5)

    def job(x, u, step):
        return tuple(driver.vjp(lambda x, step: ops.nabla(x, spacing=step), [x, step], u))

    by_x, by_step = run(driver, job, x, u, step)
    assert_near(by_x, dense_adjoint(dense_nabla, x.shape, u) / step)
    assert by_step == pytest.approx(-np.vdot(u, dense_nabla(x)) / step**2, rel=1e-12)


@pytest.mark.parametrize("framework", ["torch", "jax.jit", "tensorflow"], indirect=True)
def test_the_gradient_of_complex_values_is_the_adjoint(framework):
    job = JOBS["nabla"]
    x, u = noise((2, 3, 5), complex), noise((2, 2, 3, 5), complex, seed=1)
    (got,) = run(framework, lambda x, u: tuple(framework.vjp(job.forward, [x], u)), x, u)
    assert_near(got, transposed(job, u))


# Transforms


def mapped(name):
    if name == "tensorflow":
        import tensorflow as tf

        return lambda function: lambda x: tf.vectorized_map(function, x, fallback_to_while_loop=False)
    return __import__(name).vmap


@pytest.mark.parametrize(
    ("framework", "library"),
    [("torch", "torch"), ("jax.jit", "jax"), pytest.param("tensorflow", "tensorflow", marks=full)],
    indirect=["framework"],
)
@jobs("pad", "warp")
def test_mapping_over_each_array(framework, library, job):
    for own in [job, adjoint_job(job)] if job.adjoint else [job]:
        for position, array in enumerate(own.arrays):
            samples = np.stack([array, array[::-1], array / 2])

            def at(function, arrays, sample, position=position):
                return function(*arrays[:position], sample, *arrays[position + 1 :])

            def over(samples, *arrays, own=own, at=at):
                return mapped(library)(functools.partial(at, own.forward, arrays))(samples)

            want = np.stack([at(own.dense, own.arrays, sample) for sample in samples])
            assert_near(run(framework, over, samples, *own.arrays), want)


@jobs("nabla", names=LINEAR)
def test_jax_transposes_an_operator_and_maps_its_gradient(job):
    import jax

    x, *further = job.arrays
    ys = noise((2, *job.dense(*job.arrays).shape))
    with drivers.jax_in_64_bits():
        transpose = jax.linear_transpose(lambda x: job.forward(x, *further), x)
        (got,) = jax.jit(jax.vmap(transpose))(ys)
    assert_near(np.asarray(got), np.stack([transposed(job, y, *further) for y in ys]))


@jobs("nabla", "pad", "warp", "activation-spline")
def test_one_tensorflow_graph_serves_every_size(job):
    import tensorflow as tf

    def both(x, *further):
        y = job.forward(x, *further)
        return y, job.adjoint(y, *further) if job.adjoint else y, tf.gradients(y, x, y)[0]

    # Axes of features are part of the formula.
    shapes = [[None] * array.ndim for array in job.arrays]
    if job is JOBS["bayer"] or job is JOBS["warp"]:
        shapes[-1][-1] = job.arrays[-1].shape[-1]
    graph = tf.function(both, autograph=False).get_concrete_function(
        *[tf.TensorSpec(s, tf.float64) for s in shapes]
    )
    for cut in False, True:
        arrays = [
            array.take(range(4), array.shape.index(5)) if cut and 5 in array.shape else array
            for array in job.arrays
        ]
        y, back, gradient = (value.numpy() for value in graph(*map(tf.constant, arrays)))
        assert_near(y, job.dense(*arrays))
        (direction,) = random_like(arrays[0])
        want = np.vdot(y, slope(job.dense, arrays, only(0, [direction] * len(arrays))))
        assert np.vdot(gradient, direction) == pytest.approx(want, rel=1e-6)
        assert_near(back, gradient if job.adjoint else y)


@pytest.mark.filterwarnings("ignore:.*torch.jit:DeprecationWarning")
@pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=full)], ids=["static", "dynamic"])
@jobs("warp")
def test_torch_compiles_one_graph(job, dynamic):
    import torch

    def both(x, *further):
        y = job.forward(x, *further)
        return job.adjoint(y * y, *further) if job.adjoint else y * y

    torch.compiler.reset()
    tensors = [torch.tensor(array, requires_grad=True) for array in job.arrays]
    compiled = torch.compile(both, fullgraph=True, backend="aot_eager", dynamic=dynamic)
    got, want = (
        [y, *torch.autograd.grad(y.square().sum(), tensors)] for y in (compiled(*tensors), both(*tensors))
    )
    torch.testing.assert_close(got, want, rtol=1e-12, atol=1e-12)


def test_torch_fills_out():
    import torch

    x, out = noise((3, 5)), torch.empty((2, 3, 5), dtype=torch.float64)
    assert ops.nabla(torch.tensor(x), out=out) is out
    assert_near(out.numpy(), dense_nabla(x))


def test_lengths_that_a_graph_does_not_know_are_checked_when_it_runs():
    import tensorflow as tf

    specs = [tf.TensorSpec([None, None], "float64"), tf.TensorSpec([None, None, 2], "float64")]
    warp = tf.function(lambda x, flow: ops.warp(x, flow), input_signature=specs)
    assert warp(noise((4, 5)), noise((4, 5, 2))).shape == (4, 5)
    with pytest.raises(tf.errors.InvalidArgumentError, match="flow has the wrong shape"):
        warp(noise((4, 5)), noise((3, 3, 2)))


def test_a_spacing_may_change_under_torch_compile():
    import torch

    x = noise((4, 5))
    nabla = torch.compile(lambda x, step: ops.nabla(x, spacing=step), fullgraph=True, backend="aot_eager")
    for step in 0.5, 0.25, 3.0, torch.tensor(2.0):
        assert_near(nabla(torch.tensor(x), step).numpy(), ops.nabla(x, spacing=float(step)))
