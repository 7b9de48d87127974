"""The layers for images, on the back end that KERAS_BACKEND names. The operators have tests of their own."""

import json
import zipfile

import keras
import numpy as np
import pytest

from kred import ops
from kred.keras import Bayer, Nabla, Pad, Rotate, TrainableActivation, Warp

pytestmark = pytest.mark.keras

BACK_END = keras.backend.backend()
JIT = [False, True] if BACK_END == "tensorflow" else ["auto"]


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_near(got, want, tolerance=1e-5):
    got = keras.ops.convert_to_numpy(got)
    assert got.shape == want.shape
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def last(x):
    return np.moveaxis(x, 1, -1)


X, FLOW, ANGLES = random(2, 3, 5, 7), random(2, 5, 7, 2), np.float32([0.3, -2])
# The layer, its options, its further inputs, and its result for X with the channels first.
LINEAR = {
    "nabla": (Nabla, (2, [0.5, 2]), (), lambda: ops.nabla(X, 2, [0.5, 2]).swapaxes(1, 2).reshape(2, 6, 5, 7)),
    "pad": (Pad, ([1, 2, 0, 4], "wrap"), (), lambda: np.pad(X, [(0, 0), (0, 0), (0, 4), (1, 2)], "wrap")),
    "warp": (Warp, (), (FLOW,), lambda: ops.warp(X, FLOW)),
    "rotate": (Rotate, (ANGLES,), (), lambda: ops.rotate(X, ANGLES).reshape(2, 6, 5, 7)),
    "bayer": (Bayer, ("GRBG",), (), lambda: np.moveaxis(ops.bayer(last(X), "GRBG"), -1, 1)),
}


@pytest.mark.parametrize("data_format", [None, "channels_first"])
@pytest.mark.parametrize("name", LINEAR)
def test_a_layer_is_its_operator_or_the_adjoint(name, data_format):
    kind, options, further, reference = LINEAR[name]
    x, want = (array if data_format else last(array) for array in (X, reference()))
    y = random(*want.shape)[::-1].copy()

    def run(image, adjoint):
        config = kind(*options, adjoint=adjoint, data_format=data_format).get_config()
        layer, inputs = kind.from_config(json.loads(json.dumps(config))), [image, *further]
        result = keras.ops.convert_to_numpy(layer(inputs if further else image))
        assert layer.compute_output_shape([value.shape for value in inputs]) == result.shape
        return result

    assert_near(run(x, False), want)
    assert np.vdot(x, run(y, True)) == pytest.approx(np.vdot(want, y), abs=1e-3)


def test_volumes_have_symbolic_shapes():
    volume = keras.Input((4, None, 6, 2))
    assert Nabla(3)(volume).shape == (None, 4, None, 6, 6)
    assert Pad([1, 2, 3, 4, 5, 6], "zero")(volume).shape == (None, 15, None, 9, 2)


def test_nabla_of_a_vector_field_is_nabla2():
    assert_near(Nabla(2)(last(X[:, :2])), last(ops.nabla2(X[:, :2], 2)))


def test_results_have_the_compute_dtype_unless_they_are_complex():
    for layer, x, dtype, tolerance in [
        (Nabla(2, dtype="mixed_float16"), X, "float16", 1e-2),
        (Nabla(2), X + 1j * X[::-1], "complex64", 1e-5),
    ]:
        result = layer(last(x))
        assert keras.backend.standardize_dtype(result.dtype) == dtype
        assert layer(keras.Input((5, 7, 3), dtype=x.dtype.name)).dtype == dtype
        assert_near(result, last(ops.nabla(x, 2).swapaxes(1, 2).reshape(2, 6, 5, 7)), tolerance)


@pytest.mark.parametrize(
    ("base_type", "shape", "data_format"),
    [("rbf", (5, 6), None), ("linear", (2, 3, 4, 6), None), ("spline", (2, 6, 5), "channels_first")],
)
def test_consecutive_channels_share_an_activation(base_type, shape, data_format):
    layer = TrainableActivation(-1, 2, 7, base_type, "abs", 2, group=3, data_format=data_format)
    layer.build(shape)
    assert_near(layer.weight, np.float32([[2, 1, 0, 1, 2, 3, 4]] * 2))
    x, weights = random(*shape), random(2, 7)
    layer.set_weights([weights])
    want = ops.activation(x, weights.repeat(3, 0), -1, 2, base_type, axis=1 if data_format else -1)
    assert_near(layer(x), want)


@pytest.mark.parametrize("jit", JIT)
def test_a_model_trains_and_is_saved(jit, tmp_path):
    """It knows neither its batch size nor its images' size. The flow's gradient reaches the convolution."""
    image = keras.Input((None, None, 3))
    mosaic = Bayer("RGGB")(image)
    flow = keras.layers.Conv2D(2, 1, kernel_initializer="zeros", name="flow")(Rotate([0.1, 0.2])(mosaic))
    slopes = Nabla(2)(Pad([1, 0, 2, 1], "reflect")(Warp()([mosaic, flow])))
    flux = TrainableActivation(-3, 3, 5, "linear", name="flux")(slopes)
    model = keras.Model(image, Pad([1, 0, 2, 1], "reflect", adjoint=True)(Nabla(2, adjoint=True)(flux)))
    model.compile(keras.optimizers.SGD(0.002), "mse", jit_compile=jit)
    x, before = last(X), model.get_weights()
    losses = [model.train_on_batch(x, x[..., :1]) for _ in range(3)]
    assert losses[-1] < losses[0]
    assert all((old != new).any() for old, new in zip(before, model.get_weights(), strict=True))

    model.save(tmp_path / "model.keras")
    with zipfile.ZipFile(tmp_path / "model.keras") as file:
        assert b"kred.keras._" not in file.read("config.json")
    again = keras.saving.load_model(tmp_path / "model.keras")
    assert_near(again(x), keras.ops.convert_to_numpy(model(x)))


if BACK_END == "tensorflow":

    def test_a_graph_need_not_know_the_lengths():
        import tensorflow as tf

        layers = [
            Bayer("RGGB"),
            Pad([1, 0, 2, 1], "reflect"),
            Nabla(2),
            TrainableActivation(-3, 3, 5, "linear"),
        ]
        layers += [Rotate([0.1, 0.2], adjoint=True), Pad([1, 0, 2, 1], "reflect", adjoint=True)]
        model = keras.Sequential([keras.Input((None, None, 3)), *layers])
        traced = tf.function(model).get_concrete_function(tf.TensorSpec((None, None, 7, 3)))
        assert tuple(traced.structured_outputs.shape) == (None, None, 7, 1)
        assert_near(traced(last(X)), model(last(X)).numpy())


@pytest.mark.parametrize("make", [lambda *shape: keras.Input(shape), lambda *shape: random(2, *shape)])
def test_bad_shapes_are_refused(make):
    built = TrainableActivation(-1, 1, 5)
    built.build((None, 3))
    for layer, inputs, message in [
        (Nabla(3), make(5, 7, 3), r"x has shape \(\w+, 5, 7, 3\), but must be \(batch, D, H, W, channels\)"),
        (Nabla(2, adjoint=True), make(5, 7, 3), "its channels must be a multiple of 2"),
        (Pad([4] * 4, "zero", adjoint=True), make(5, 9, 3), "smaller than the padding"),
        (Warp(), make(5, 7, 3), r"takes 2 inputs \(x, flow\), but got 1"),
        (
            Warp(),
            [make(5, 7, 3), make(7, 5, 2)],
            r"flow has shape \(\w+, 7, 5, 2\), and must be \(\w+, 5, 7, 2\)",
        ),
        (Bayer("RGGB", data_format="channels_first"), make(5, 7, 3), "must have 3 channels"),
        (TrainableActivation(-1, 1, 5, group=2), make(5, 3), "its channels must be a multiple of 2"),
        (built, make(6), "the layer was built for 3 channels"),
    ]:
        with pytest.raises(ValueError, match=message):
            layer(inputs)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Nabla(1), ValueError, "dim must be 2 to 4, not 1"),
        (lambda: Pad(2, "reflect"), TypeError, "padding must be a list"),
        (lambda: Warp(data_format="NHWC"), ValueError, "data_format must be 'channels_last' or"),
        (lambda: Warp(adjoint=1), TypeError, "adjoint must be True or False, not int"),
        (lambda: Rotate([]), ValueError, "angles must be one or more finite numbers"),
        (lambda: Bayer("rggb"), ValueError, "pattern must be one of"),
        (lambda: TrainableActivation(-1, 1, 1), ValueError, "num_weights must be 2 to"),
        (lambda: TrainableActivation(-1, 1, 5)(keras.Input((4, None))), ValueError, "channels must be known"),
    ],
)
def test_bad_options_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make()
