"""TensorFlow's graphs, tapes and saved models, against the same use of a dense twin."""

import shutil

import numpy as np
import pytest
import tensorflow as tf

import kred
from kred import Vi, Vj
from support import assert_alike, assert_close, clouds, dense_gaussian, dense_sqdist, gaussian, run_python


@pytest.fixture
def arrays():
    return [*map(tf.constant, clouds()), tf.constant(1.5, tf.float64)]


def squares(x, y):
    # The third derivative of `** 2` is NaN at 0.
    return tf.reduce_sum(tf.square(x[..., :, None, :] - y[..., None, :, :]), -1)


def lazy_solve(x, y, b, g):
    return (-g * Vi(x).sqdist(Vj(y))).exp() @ (-g * Vi(y).sqdist(Vj(y))).exp().solve(b, alpha=g, tol=1e-13)


def dense_solve(x, y, b, g):
    matrix = tf.exp(-g * squares(y, y)) + g * tf.eye(7, dtype=g.dtype)
    return tf.exp(-g * squares(x, y)) @ tf.linalg.solve(matrix, b)


TWINS = {
    "sum": (gaussian(), lambda x, y, b, g: tf.exp(-g * squares(x, y)) @ b),
    "softmax": (
        lambda x, y, b, g: (-g * Vi(x).sqdist(Vj(y))).sumsoftmaxweight(Vj(b), axis=-2),
        lambda x, y, b, g: tf.nn.softmax(-g * squares(x, y)) @ b,
    ),
    "min": (
        lambda x, y, b, g: (g * Vi(x).sqdist(Vj(y)) * Vj(b)).min(axis=-2),
        lambda x, y, b, g: tf.reduce_min(g * squares(x, y) * b[:, 0], -1, keepdims=True),
    ),
    "solve": (lazy_solve, dense_solve),
}


def grad(f):
    def gradients(*arrays):
        with tf.GradientTape() as tape:
            tape.watch(arrays)
            energy = tf.add_n([tf.reduce_sum(tf.sin(part)) for part in tf.nest.flatten(f(*arrays))])
        return tape.gradient(energy, arrays)

    return gradients


def forward(f):
    def tangents(*arrays):
        with tf.autodiff.ForwardAccumulator(arrays, tuple(map(tf.cos, arrays))) as accumulator:
            results = f(*arrays)
        return accumulator.jvp(results)

    return tangents


def jacobian(f):
    def rows(*arrays):
        with tf.GradientTape() as tape:
            tape.watch(arrays)
            results = f(*arrays)
        return tape.jacobian(results, arrays)

    return rows


def mapped(f, position):
    def call(*arrays):
        def sample(own):
            return f(*arrays[:position], own, *arrays[position + 1 :])

        stack = tf.stack([arrays[position], 1.1 * arrays[position]])
        return tf.vectorized_map(sample, stack, fallback_to_while_loop=False)

    return call


def looped(f):
    def flow(x, *rest):
        return tf.while_loop(lambda _: True, lambda x: [x + f(x, *rest) / 9], [x], maximum_iterations=2)[0]

    return flow


def xla(f):
    return tf.function(f, jit_compile=True)


TRANSFORMS = {
    "third order": lambda f: grad(grad(grad(f))),
    "tapes around a function": lambda f: grad(grad(tf.function(f))),
    "tapes in a function": lambda f: tf.function(grad(grad(f))),
    "forward over reverse": lambda f: forward(grad(f)),
    "reverse over forward": lambda f: grad(forward(f)),
    "forward around a function": lambda f: forward(tf.function(f)),
    "jacobian": jacobian,
    "vectorized_map": lambda f: mapped(f, 3),
    "vectorized_map of a gradient": lambda f: mapped(grad(f), 0),
    "gradient of a vectorized_map": lambda f: grad(mapped(f, 1)),
    "gradient of a loop": lambda f: tf.function(grad(looped(f))),
    "tapes in XLA": lambda f: xla(grad(grad(f))),
    "tapes around XLA": lambda f: grad(grad(xla(f))),
    "gradient of a loop in XLA": lambda f: xla(grad(looped(f))),
    "vectorized_map in XLA": lambda f: xla(mapped(f, 0)),
    "jacobian in XLA": lambda f: xla(jacobian(f)),
    "forward over reverse in XLA": lambda f: xla(forward(grad(f))),
}
NOT_FOR_SOLVES = ("gradient of a vectorized_map", "jacobian in XLA")


def transform_cases():
    """In `make test`, each transform meets the sum and one other job."""
    for place, transform in enumerate(TRANSFORMS):
        for turn, job in enumerate(TWINS):
            is_quick = job == "sum" or turn == 1 + place % 3
            if job != "solve" or transform not in NOT_FOR_SOLVES:
                yield pytest.param(transform, job, marks=[] if is_quick else [pytest.mark.full])


@pytest.mark.parametrize(("transform", "job"), list(transform_cases()))
def test_transforms(arrays, transform, job):
    got, want = (tf.nest.flatten(TRANSFORMS[transform](f)(*arrays)) for f in TWINS[job])
    for own, twin in zip(got, want, strict=True):
        assert_alike(own, twin, rtol=1e-7, atol=1e-8)


def test_a_mapped_solve_refuses_a_gradient_from_outside(arrays):
    with pytest.raises(LookupError, match="give it batch axes"):
        grad(mapped(lazy_solve, 1))(*arrays)


def spec(*shape):
    return tf.TensorSpec(shape, tf.float64)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_unknown_sizes_are_traced_once(jit_compile):
    @tf.function(input_signature=[spec(None, None, 3), spec(None, 3), spec(None, 1)], jit_compile=jit_compile)
    def job(x, y, b):
        with tf.GradientTape() as tape:
            tape.watch(b)
            blurred = gaussian()(x, y, b, 2.0)
        assert blurred.shape.as_list() == [None, None, 1]
        return blurred, tape.gradient(blurred, b)

    for m, n in (5, 7), (9, 2):
        x, y, b = clouds(m, n)
        blurred, gradient = job(x[None], y, b)
        assert_close(blurred.numpy()[0], dense_gaussian(x, y, b, 2))
        assert_close(gradient.numpy(), dense_gaussian(y, x, np.ones((m, 1)), 2))
    assert job.experimental_get_tracing_count() == 1


@pytest.mark.parametrize("jit_compile", [False, True])
def test_sizes_that_turn_out_not_to_fit(jit_compile):
    signature = [spec(None, 3), spec(None, 3), spec(None, 1)]
    job = tf.function(lambda x, y, b: gaussian()(x, y, b, 2.0), signature, jit_compile=jit_compile)
    x, y, b = clouds()
    with pytest.raises(tf.errors.InvalidArgumentError, match="'b'"):
        job(x, y, b[:6])


def test_a_graph_has_the_op_and_no_python(arrays):
    graph = tf.function(grad(gaussian())).get_concrete_function(*arrays).graph
    types = [op.type for op in graph.get_operations()]
    assert types.count("Kred") == 2
    assert not [name for name in types if "PyFunc" in name]


def test_variables_are_read_by_each_reduction():
    x, y, b = clouds()
    weights, g = tf.Variable(b), tf.Variable(2.0, dtype=tf.float64)
    terms = (-(g * Vi(x).sqdist(Vj(y)))).exp() * Vj(weights)
    weights.assign(2 * b)
    with tf.GradientTape() as tape:
        blurred = terms.sum(1)
    assert_close(blurred.numpy(), dense_gaussian(x, y, 2 * b, 2))
    assert_close(tape.gradient(blurred, weights).numpy(), dense_gaussian(y, x, np.ones((5, 1)), 2))


@pytest.mark.parametrize(
    ("wrap", "shape", "dtype"),
    [
        (Vi, (1, 2), tf.float64),
        (kred.LazyTensor, (4, 1, 2), tf.float64),
        (kred.LazyTensor, (1, 1, 2), tf.float64),
        (kred.LazyTensor, (1, 3, 2), tf.float64),
        (Vj, (3, 2), tf.complex128),
        (kred.Pm, (), tf.complex128),
    ],
)
def test_a_variable_that_must_be_reshaped_is_read_late_too(wrap, shape, dtype):
    v, ones = tf.Variable(tf.ones(shape, dtype)), np.ones((4, 1))
    terms = wrap(v) * Vi(ones) * Vj(ones[:3])
    v.assign(tf.fill(shape, tf.cast(2, dtype)))
    with tf.GradientTape() as tape:
        sums = [terms.sum(-2), terms[1:, :].sum(-2)]
    assert all((own.numpy() == 6).all() for own in sums)
    assert tf.reduce_sum(tape.gradient(sums[0], v)).numpy() == sums[0].numpy().sum() / 2


def test_a_list_of_tensors_never_loses_its_gradient(arrays):
    x, y, b, g = arrays
    for job in (
        lambda: kred.Pm([g, g]),
        lambda: gaussian()(x, y, b, [[tf.Variable(g)]]),
        lambda: Vi(y).sqdist(Vj(y)).solve(b, alpha=[g]),
    ):
        with pytest.raises(TypeError, match="list of tensors; stack them"):
            job()


@pytest.mark.parametrize("job", ["sum", "softmax"])
def test_an_accumulator_follows_a_loop_or_a_branch(arrays, job):
    def branched(f):
        return lambda x, *rest: tf.cond(x[0, 0] < 9, lambda: f(x, *rest), lambda: 2 * f(x, *rest))

    for flow in looped, branched:
        assert_alike(*(tf.function(forward(flow(f)))(*arrays) for f in TWINS[job]), rtol=1e-7, atol=1e-8)


def test_the_gradient_of_a_gather(arrays):
    got, want = (grad(lambda *own, f=f: tf.gather(f(*own), [3, 0, 3]))(*arrays) for f in TWINS["sum"])
    for own, twin in zip(got, want, strict=True):
        assert_alike(own, twin, rtol=1e-10)


def test_a_dataset_maps_clouds_of_any_size():
    x, y, _ = clouds(21)
    batches = tf.data.Dataset.from_tensor_slices(x).batch(4)
    nearest = batches.map(lambda own: Vi(own).sqdist(Vj(y)).argmin(1)[:, 0], num_parallel_calls=3)
    assert np.concatenate(list(nearest)).tolist() == dense_sqdist(x, y).argmin(1).tolist()


class Blur(tf.Module):
    def __init__(self):
        self.b = tf.Variable(clouds()[2])
        signature = [spec(None, 3), spec(7, 3)]
        self.plain = tf.function(self.job, signature)
        self.compiled = tf.function(self.job, signature, jit_compile=True)
        self.solve = tf.function(
            lambda y: kred.solve(gaussian(), [y, y, self.b, 2.0], "b", alpha=1), signature[1:]
        )

    def job(self, x, y):
        return gaussian()(x, y, self.b, 2.0)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    tf.saved_model.save(Blur(), str(folder))
    return folder


def test_a_saved_model_runs_and_trains_in_a_new_process(saved):
    code = """
import numpy as np, tensorflow as tf, kred.tensorflow
from support import *
model = tf.saved_model.load(".")
x, y, b = clouds()
for job in model.plain, model.compiled:
    with tf.GradientTape() as tape:
        blurred = job(x[:4], y)
    assert_close(blurred.numpy(), dense_gaussian(x[:4], y, b, 2))
    assert_close(tape.gradient(blurred, model.b).numpy(), dense_gaussian(y, x[:4], np.ones((4, 1)), 2))
with tf.GradientTape() as tape:
    a = model.solve(y)
inverse = np.linalg.inv(dense_gaussian(y, y, np.eye(7), 2) + np.eye(7))
assert np.allclose(a, inverse @ b)
assert np.allclose(tape.gradient(a, model.b), inverse.sum(1, keepdims=True))
"""
    result = run_python("-c", code, cwd=saved)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("job", ["plain", "compiled"])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"kred.reduce", b"kred.reduc?", "kernel cannot be read"),
        (b"math.exp", b"math.erf", "checksum"),
        (b"x3x", b"x4x", "kernel cannot be read|has shape|refining argument shapes"),
    ],
)
def test_a_corrupt_kernel_in_a_saved_model_is_refused(saved, tmp_path, job, old, new, message):
    shutil.copytree(saved, tmp_path, dirs_exist_ok=True)
    graph = (saved / "saved_model.pb").read_bytes()
    assert old in graph
    (tmp_path / "saved_model.pb").write_bytes(graph.replace(old, new))
    model = tf.saved_model.load(str(tmp_path))
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        getattr(model, job)(*clouds()[:2])


def test_names_stay_text_in_xla():
    kernel = kred.compile_mlir(gaussian().ir().replace('"g"', r'"\22}\\ é"'))
    assert '"}\\ é' in repr(kernel)
    x, y, b = clouds(dtype=np.float32)
    assert_close(xla(lambda x: kernel(x, y, b, 2.0))(x).numpy(), dense_gaussian(x, y, b, 2))


def test_a_gpu_is_reached_through_host_memory(arrays, double):
    got = tf.function(grad(lambda *own: gaussian()(*own, device="cuda")))(*arrays)
    assert len(double.launches()) >= 3
    for own, twin in zip(got, grad(TWINS["sum"][1])(*arrays), strict=True):
        assert_alike(own, twin, rtol=1e-10)
    with pytest.raises(tf.errors.InvalidArgumentError, match="cuda:9"):
        gaussian()(*arrays, device="cuda:9")


def test_a_result_too_large_for_memory():
    x = tf.zeros((10**6, 1, 1, 1))
    with pytest.raises(tf.errors.ResourceExhaustedError):
        (Vi(x) * Vj(tf.zeros((10**6, 1, 100)))).sum(-2)


def test_what_is_refused(arrays):
    x, y, b, g = arrays
    with pytest.raises(TypeError, match="out cannot be filled in TensorFlow"):
        gaussian()(x, y, b, g, out=x[:, :1])
    with pytest.raises(TypeError, match=r"argument 'b' is a .*SparseTensor"):
        gaussian()(x, y, tf.sparse.from_dense(b), g)
    with pytest.raises(TypeError, match="argument 'g' has dtype string"):
        gaussian()(x, y, b, tf.constant("2"))
    for shape, job, message in [
        (None, lambda x: gaussian()(x, y, b, g), "argument 'x' has an unknown number of axes"),
        ((None, None), lambda x: Vi(x), "number of features"),
        ((None, 3), lambda x: Vi(x).sqdist(Vj(y)).dense(), "dense needs lengths"),
        ((None, 2), lambda x: gaussian()(x, y, b, g), "'x' has shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            tf.function(job).get_concrete_function(tf.TensorSpec(shape, tf.float64))
