"""kred.keras, on the back end that KERAS_BACKEND names."""

import contextlib
import json
import zipfile

import keras
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import drivers
import kred
from kred.keras import KNN, KernelLayer, SinkhornLoss
from support import clouds, dense_gaussian, dense_sqdist, gaussian, run_python

pytestmark = pytest.mark.keras

BACK_END = keras.backend.backend()
DRIVER = {"tensorflow": drivers.TensorFlow, "jax": drivers.Jax, "torch": drivers.Torch}[BACK_END]()
# "auto" never chooses XLA on a CPU under TensorFlow, and always does under JAX.
JIT = [False, True] if BACK_END == "tensorflow" else ["auto"]


def numpy(value):
    return keras.tree.map_structure(keras.ops.convert_to_numpy, value)


def dtype_of(value):
    return keras.backend.standardize_dtype(value.dtype)


def random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).random(shape, np.float32)


def assert_near(got, want, tolerance=1e-5):
    got = numpy(got)
    assert got.shape == np.shape(want)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def gradients(function, arguments, cotangent):
    *tensors, last = [keras.ops.convert_to_tensor(x, x.dtype.name) for x in (*arguments, cotangent)]
    return DRIVER.vjp(function, tensors, last)


def finite_differences(function, arguments, step=1e-6):
    arguments = [np.array(value, float) for value in arguments]
    slopes = [np.empty_like(value) for value in arguments]
    for value, slope in zip(arguments, slopes, strict=True):
        for index in np.ndindex(value.shape):
            value[index] += step
            above = function(*arguments)
            value[index] -= 2 * step
            slope[index] = (above - function(*arguments)) / (2 * step)
            value[index] += step
    return slopes


@contextlib.contextmanager
def in_64_bits():
    """Recent versions of Keras have a switch of their own, without which they narrow float64."""
    with contextlib.ExitStack() as stack:
        if hasattr(keras.config, "set_x64_mode"):
            stack.callback(keras.config.set_x64_mode, keras.config.x64_mode())
            if BACK_END == "jax":
                import jax

                stack.callback(
                    jax.config.update, "jax_explicit_x64_dtypes", jax.config.jax_explicit_x64_dtypes
                )
            keras.config.set_x64_mode("explicit_x64")
        elif BACK_END == "jax":
            stack.enter_context(drivers.jax_in_64_bits())
        yield


def rbf(**options):
    """Its input is x."""
    _, y, b = clouds()
    return KernelLayer(gaussian(), {"g": 2.0, "b": b, "y": y}, **options)


def dense_sinkhorn(x, y, blur):
    """The divergence and its two gradients, from plans that alternating projections have made optimal."""

    def transport(x, y):
        exponents, v = -dense_sqdist(x, y) / (2 * blur**2), np.zeros(len(y))
        for _ in range(60):
            u = -logsumexp(exponents + v, 1, 1 / len(y))
            v = -logsumexp(exponents.T + u, 1, 1 / len(x))
        plan = softmax(exponents + u[:, None] + v)
        assert abs(len(x) * plan.sum(1) - 1).max() < 1e-12
        return blur**2 * (u.mean() + v.mean()), x / len(x) - plan @ y, y / len(y) - plan.T @ x

    x, y = x.astype(float), y.astype(float)
    across, own_x, own_y = transport(x, y), transport(x, x), transport(y, y)
    return across[0] - (own_x[0] + own_y[0]) / 2, across[1] - own_x[1], across[2] - own_y[1]


def dense_knn(queries, points, k):
    distances = np.sqrt(dense_sqdist(queries, points))
    return np.sort(distances)[..., :k], np.argsort(distances)[..., :k]


def test_the_public_names_are_registered():
    assert sorted(name for name in vars(kred.keras) if name[0].isupper()) == sorted(kred.keras.__all__)
    for name in kred.keras.__all__:
        assert keras.saving.get_registered_object(f"kred>{name}") is getattr(kred.keras, name)


def test_an_old_keras_is_refused():
    code = "import sys, types; sys.modules['keras'] = types.SimpleNamespace(__version__='3.9.2')"
    result = run_python("-c", f"{code}; import kred.keras")
    assert "ImportError: kred needs Keras 3.10 or later, but this is 3.9.2" in result.stderr


# KernelLayer


@pytest.mark.parametrize("shape", [(5, 3), (2, 5, 3)])
def test_a_kernel_layer_has_weights_in_the_order_of_its_arguments(shape):
    _, y, b = clouds()
    layer, x = rbf(), random(*shape)
    assert_near(layer(x), dense_gaussian(x, y, b, 2))
    named = [(weight.name, tuple(weight.shape)) for weight in layer.trainable_weights]
    assert named == [("y", (7, 3)), ("b", (7, 1)), ("g", (1,))]


def test_inputs_go_by_position_or_by_name():
    x, y, b = clouds(dtype=np.float32)
    for inputs in [x, b], (x, b), {"b": b, "x": x}:
        assert_near(KernelLayer(gaussian(), {"y": y, "g": 2})(inputs), dense_gaussian(x, y, b, 2))
    assert_near(KernelLayer(gaussian())([x, y, b, np.float32([2])]), dense_gaussian(x, y, b, 2))


def test_weights_start_from_initializers_numbers_arrays_and_tensors():
    starts = {"y": keras.initializers.Constant(3), "b": 0.5, "g": "ones"}
    row = keras.ops.convert_to_tensor([1.0, 2.0, 3.0])
    for y, want in (starts["y"], [3, 3, 3]), (row, [1, 2, 3]):
        original = KernelLayer(gaussian(), {**starts, "y": y}, {"y": (4, 3), "b": [4, 1]})
        for layer in original, KernelLayer.from_config(json.loads(json.dumps(original.get_config()))):
            layer.build((None, 3))
            assert [value.tolist() for value in layer.get_weights()] == [[want] * 4, [[0.5]] * 4, [1]]


@pytest.mark.parametrize("jit", JIT)
def test_a_step_of_training_follows_the_gradient(jit):
    _, y, b = clouds()
    x, target = random(2, 5, 3), random(2, 5, 1)
    scale = keras.layers.Dense(3, use_bias=False, kernel_initializer="identity")
    model = keras.Sequential([keras.Input((None, 3)), scale, rbf()])
    model.compile(keras.optimizers.SGD(1.0), "mse", jit_compile=jit)
    before = model.get_weights()
    model.train_on_batch(x, target)

    def loss(matrix, y, b, g):
        return np.square(dense_gaussian(x @ matrix, y, b, g[0]) - target).mean()

    slopes = finite_differences(loss, [np.eye(3), y, b, [2]])
    for old, new, slope in zip(before, model.get_weights(), slopes, strict=True):
        assert_near(old - new, slope, 1e-4)


def test_several_results_have_their_shapes_and_dtypes():
    x, y, _ = clouds()
    kernel = kred.compile("SqDist(x, y)", ["x=Vi(3)", "y=Vj(3)"], "Min_ArgMin")
    layer = KernelLayer(kernel, {"y": y})
    specs = layer(keras.Input((None, 3)))
    assert [(spec.shape, spec.dtype) for spec in specs] == [
        ((None, None, 1), d) for d in ("float32", "int32")
    ]
    assert layer.compute_output_shape((2, None, 3)) == ((2, None, 1),) * 2
    least, nearest = layer(x)
    assert_near(least, dense_sqdist(x, y).min(1)[:, None])
    assert dtype_of(nearest) == "int32" and (numpy(nearest)[:, 0] == dense_sqdist(x, y).argmin(1)).all()


@pytest.mark.parametrize(
    ("policy", "dtype", "tolerance"), [("float64", "float64", 1e-12), ("mixed_float16", "float16", 3e-3)]
)
def test_layers_follow_their_dtype_policy(policy, dtype, tolerance):
    x, y, b = clouds()
    with in_64_bits():
        pair = [keras.ops.convert_to_tensor(cloud, dtype) for cloud in (x, y)]
        sums, distances = rbf(dtype=policy)(pair[0]), KNN(2, dtype=policy)(pair)[0]
        assert dtype_of(sums) == dtype_of(distances) == dtype
        assert_near(sums, dense_gaussian(x, y, b, 2), tolerance)
        assert_near(distances, dense_knn(x, y, 2)[0], tolerance)


@pytest.mark.parametrize(
    ("weights", "shapes", "error", "message"),
    [
        (["y"], None, TypeError, "weights must be a dict"),
        ({"z": 1}, None, ValueError, "unknown argument 'z' in weights: the kernel's are x, y, b, g"),
        ({"g": 1}, {"y": (4, 3)}, ValueError, "'y' is in shapes, but not in weights"),
        (dict.fromkeys("xybg", 1), None, ValueError, "leave one to be the layer's input"),
        ({"y": "zeros"}, None, ValueError, r"weights\['y'\] has no shape .* shapes=\{'y': \(rows, 3\)\}"),
        ({"g": "nought"}, None, ValueError, r"weights\['g'\] is not an initializer"),
        ({"g": 1j}, None, TypeError, r"weights\['g'\] is complex"),
        ({"g": None}, None, TypeError, r"weights\['g'\] must be real numbers"),
        ({"y": 0}, {"y": 4}, TypeError, r"shapes\['y'\] must be a tuple"),
        ({"y": 0}, {"y": (None, 3)}, TypeError, r"each length in shapes\['y'\] must be an integer"),
        (
            {"y": [1, 2]},
            {"y": (4, 3)},
            ValueError,
            r"weights\['y'\] has shape \(2,\), which does not broadcast",
        ),
        ({"y": np.ones((4, 2))}, None, ValueError, r"argument 'y' has shape \(4, 2\)"),
        ({"y": 0, "b": 0}, {"y": (4, 3), "b": (5, 1)}, ValueError, r"argument 'b' has shape \(5, 1\)"),
    ],
)
def test_bad_weights_are_refused(weights, shapes, error, message):
    with pytest.raises(error, match=message):
        KernelLayer(gaussian(), weights, shapes)


def test_a_formula_is_not_a_kernel():
    with pytest.raises(TypeError, match=r"kernel must be a kred\.Kernel, .* not str"):
        KernelLayer("SqDist(x, y)")


@pytest.mark.parametrize("make", [lambda *shape: keras.Input(shape), lambda *shape: random(2, *shape)])
def test_bad_inputs_are_refused(make):
    x, b = make(5, 3), make(7, 1)
    for inputs, message in [
        (x, r"takes 2 inputs \(x, b\), but got 1"),
        ({"x": x}, "input 'b' is missing"),
        ({"x": x, "b": b, "y": x}, "unknown input 'y'"),
        ([make(5, 2), b], r"'x' has shape \(\w+, 5, 2\)"),
        ([x, make(6, 1)], "'b' has"),
    ]:
        with pytest.raises(ValueError, match=message):
            KernelLayer(gaussian(), {"y": clouds()[1], "g": 2})(inputs)


def test_complex_inputs_are_refused():
    with pytest.raises(TypeError, match="argument 'x' has dtype complex64"):
        rbf()(np.ones((5, 3), np.complex64))


# SinkhornLoss


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-10)])
def test_sinkhorn_has_the_dense_values_and_gradients(dtype, tolerance):
    x, y = random(2, 9, 2).astype(dtype), random(2, 6, 2).astype(dtype) + 0.25
    want = [np.stack(part) for part in zip(*map(dense_sinkhorn, x, y, [0.5] * 2), strict=True)]
    loss, cotangent = SinkhornLoss(0.5, 120, reduction=None, dtype=dtype), np.array([1, -2], dtype)
    with in_64_bits():
        values = loss(x, y)
        assert dtype_of(values) == dtype
        assert_near(values, want[0], tolerance)
        for got, slope in zip(gradients(loss, [x, y], cotangent), want[1:], strict=True):
            assert_near(got, cotangent[:, None, None] * slope, tolerance)


def test_the_dense_gradient_is_the_slope_of_the_dense_value():
    x, y = random(2, 1), random(3, 1)
    slope = finite_differences(lambda x: dense_sinkhorn(x, y, 0.5)[0], [x])[0]
    np.testing.assert_allclose(dense_sinkhorn(x, y, 0.5)[1], slope, atol=1e-8)


def test_a_small_blur_gives_the_exact_cost():
    """On a line, the optimal assignment keeps the order. exp(-cost / blur²) underflows for every pair."""
    x, y = random(50, 1), 2 * random(50, 1, seed=1) + 3
    exact = np.square(np.sort(x, 0) - np.sort(y, 0)).mean() / 2
    assert_near(SinkhornLoss(0.01)(x, y), exact, 2e-3)


@pytest.mark.parametrize("blur", [300, 1e4, 1e18])
def test_a_huge_blur_compares_the_means(blur):
    x, y = random(50, 2), random(60, 2) + 0.3
    assert_near(SinkhornLoss(blur)(x, y), np.square(x.mean(0) - y.mean(0)).sum() / 2, 3e-4)


def test_a_tiny_blur_does_not_overflow():
    x = 100 * random(20, 2)
    assert_near(SinkhornLoss(1e-18, 400)(x, x + np.float32([30, 40])), 50**2 / 2, 0.05)


def test_sinkhorn_refuses_weights_for_points():
    with pytest.raises(ValueError, match="sample_weight weighs whole clouds"):
        SinkhornLoss()(random(5, 2), random(5, 2), sample_weight=random(5))


def test_an_empty_weight_is_saved():
    layer = KernelLayer(gaussian(), {"y": np.zeros((0, 3)), "b": np.zeros((0, 1))})
    assert KernelLayer.from_config(layer.get_config()).get_config()["shapes"]["y"] == [0, 3]


def test_equal_clouds_cost_nothing_before_convergence():
    x, loss = random(20, 2), SinkhornLoss(iterations=1)
    assert_near(loss(x, x), 0, 1e-7)
    assert_near(gradients(lambda y: loss(x, y), [x], np.float32(1))[0], 0 * x, 1e-7)


def test_batches_broadcast_and_are_weighted():
    """A shift by s costs |s|² / 2, whatever the blur."""
    x, shifts = random(8, 2), np.float32([[[1, 0]], [[0, 2]], [[0, 0]]])
    assert_near(SinkhornLoss(0.5)(x, x + shifts), (0.5 + 2) / 3)
    assert_near(SinkhornLoss(0.5, reduction="sum")(x + shifts, x[None], np.float32([2, 3, 4])), 7)


@pytest.mark.parametrize(
    ("y_true", "y_pred", "message"),
    [
        ((5,), (5, 2), r"y_true has shape \(5,\), but must be \(\.\.\., points, D\)"),
        (
            (5, 2),
            (5, 3),
            r"y_pred has shape \(5, 3\), but their points must have the same number of features",
        ),
        ((2, 5, 2), (3, 5, 2), r"y_pred has shape \(3, 5, 2\): batch shapes \(2,\) and \(3,\) do not"),
        ((5, 2), (0, 2), "y_pred has shape .* at least one point"),
    ],
)
def test_sinkhorn_refuses_bad_clouds(y_true, y_pred, message):
    with pytest.raises(ValueError, match=message):
        SinkhornLoss()(random(*y_true), random(*y_pred))


def test_sinkhorn_refuses_a_mask():
    x, model = random(4, 4, 2), keras.Sequential([keras.layers.Masking()])
    model.compile(loss=SinkhornLoss())
    # Some versions of Keras wrap what their first trace raises.
    with pytest.raises((ValueError, RuntimeError), match="y_pred has a mask"):
        model.test_on_batch(x, x)


@pytest.mark.parametrize(
    ("kind", "options", "error", "message"),
    [
        (SinkhornLoss, {"blur": 0}, ValueError, "blur must be a distance"),
        (SinkhornLoss, {"blur": np.nan}, ValueError, "blur must be a distance"),
        (SinkhornLoss, {"blur": "0.1"}, TypeError, "blur must be a number, not str"),
        (SinkhornLoss, {"iterations": 0}, ValueError, "iterations must be 1 to"),
        (KNN, {"k": 0}, ValueError, "k must be 1 to"),
        (KNN, {"k": 2.0}, TypeError, "k must be an integer, not float"),
    ],
)
def test_bad_options_are_refused(kind, options, error, message):
    with pytest.raises(error, match=message):
        kind(**options)


# KNN


@pytest.mark.parametrize("k", [1, 3])
def test_knn_has_the_dense_neighbours(k):
    queries, points = random(2, 5, 3), random(9, 3)
    distances, indices = dense_knn(queries, points, k)
    for inputs in [queries, points], {"points": points, "queries": queries}:
        got = KNN(k)(inputs)
        assert_near(got[0], distances)
        assert dtype_of(got[1]) == "int32" and np.array_equal(numpy(got[1]), indices)


def test_knn_has_a_gradient_even_where_a_point_is_its_own_neighbour():
    x, cotangent = random(6, 3), random(6, 3, seed=1)
    assert numpy(KNN(3)(x)[1])[:, 0].tolist() == list(range(6))
    slope = finite_differences(lambda x: (dense_knn(x, x, 3)[0] * cotangent).sum(), [x])[0]
    assert_near(gradients(lambda x: KNN(3)(x)[0], [x], cotangent)[0], slope)


def test_knn_has_symbolic_shapes():
    specs = KNN(4)([keras.Input((5, 3)), keras.Input((None, 3))])
    assert [(spec.shape, spec.dtype) for spec in specs] == [((None, 5, 4), d) for d in ("float32", "int32")]
    assert KNN(4).compute_output_shape((2, None, 3)) == ((2, None, 4),) * 2


@pytest.mark.parametrize("make", [lambda *shape: keras.Input(shape), lambda *shape: random(2, *shape)])
def test_knn_refuses_bad_clouds(make):
    for inputs, message in [
        ([make(5, 3)] * 3, r"takes 2 inputs \(queries, points\), but got 3"),
        ([make(5, 3), make(7, 2)], r"points has shape \(\w+, 7, 2\), but their points must have the same"),
        ([make(5, 3), make(3, 3)], r"points has shape \(\w+, 3, 3\), but k is 4"),
    ]:
        with pytest.raises(ValueError, match=message):
            KNN(4)(inputs)


# Whole models


def trained_model(jit):
    """It has all three, and knows neither its batch size nor its point counts."""
    keras.utils.set_random_seed(0)
    field = kred.compile("Exp(-SqDist(x, y)) * v", ["x=Vi(2)", "y=Vj(2)", "v=Vj(2)"])
    points = keras.Input((None, 2))
    moved = points + KernelLayer(field, {"y": random(6, 2), "v": "zeros"}, {"v": (6, 2)}, name="field")(
        points
    )
    outputs = moved + keras.layers.Dense(2, kernel_initializer="zeros")(KNN(3)(moved)[0])
    model = keras.Model(points, outputs)
    model.compile(keras.optimizers.SGD(0.02), SinkhornLoss(0.3, 8), jit_compile=jit)
    x = random(5, 12, 2)
    # The last batch is smaller.
    losses = model.fit(x, x[:, :10] + 0.5, batch_size=3, epochs=5, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    return model


_GOES_ON = """
import sys, keras, kred.keras, numpy as np
model, data = keras.saving.load_model("model.keras"), np.load("data.npz")
assert model.jit_compile == (sys.argv[1] == "True")
assert (model.loss.blur, model.loss.iterations) == (0.3, 8)
np.testing.assert_allclose(model.predict_on_batch(data["x"]), data["predicted"], atol=1e-5)
model.train_on_batch(data["x"], data["x"])
np.testing.assert_allclose(model.get_layer("field").get_weights()[1], data["trained"], atol=1e-5)
"""


def test_a_model_trains_and_goes_on_in_a_new_process(tmp_path):
    model, x = trained_model(JIT[-1]), random(2, 7, 2)
    model.save(tmp_path / "model.keras")
    predicted = model.predict_on_batch(x)
    model.train_on_batch(x, x)
    np.savez(
        tmp_path / "data.npz", x=x, predicted=predicted, trained=model.get_layer("field").get_weights()[1]
    )
    result = run_python("-c", _GOES_ON, model.jit_compile, cwd=tmp_path)
    assert result.returncode == 0, result.stderr


if BACK_END == "tensorflow":

    def test_a_model_trains_without_xla():
        trained_model(False)

    def test_a_model_exports_as_a_saved_model(tmp_path):
        import tensorflow as tf

        _, y, b = clouds()
        keras.Sequential([keras.Input((None, 3)), rbf()]).export(str(tmp_path), verbose=False)
        loaded, x = tf.saved_model.load(str(tmp_path)), random(2, 5, 3)
        assert_near(loaded.serve(x), dense_gaussian(x, y, b, 2))


@pytest.mark.parametrize(
    "spoil",
    [lambda text: text[: len(text) // 2], lambda text: text.replace("exp", "erf"), lambda _: "", lambda _: 7],
    ids=["cut", "changed", "empty", "number"],
)
def test_a_corrupt_kernel_in_a_saved_model_is_refused(spoil, tmp_path):
    keras.Sequential([keras.Input((3,)), rbf(name="rbf")]).save(tmp_path / "good.keras")
    with (
        zipfile.ZipFile(tmp_path / "good.keras") as good,
        zipfile.ZipFile(tmp_path / "bad.keras", "w") as bad,
    ):
        files = {name: good.read(name) for name in good.namelist()}
        config = json.loads(files["config.json"])
        layer = config["config"]["layers"][-1]
        assert layer["module"] == "kred.keras"
        layer["config"]["kernel"] = spoil(layer["config"]["kernel"])
        for name, content in {**files, "config.json": json.dumps(config)}.items():
            bad.writestr(name, content)
    with pytest.raises(ValueError, match="the kernel saved in layer 'rbf' is corrupt"):
        keras.saving.load_model(tmp_path / "bad.keras")
