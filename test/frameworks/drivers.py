"""How the conformance suite uses each framework. docs/add-a-framework.md describes a driver's members."""

import contextlib
import os

import numpy as np

from pages import FRAMEWORK_PAGES, program_of


class Defaults:
    vjp = jvp = None
    # What a failure at run time raises.
    errors = (ValueError,)
    knows_lengths = is_eager = True

    def settings(self):
        return contextlib.nullcontext()

    def run(self, job, *arrays):
        return job(*arrays)


class NumPy:
    def array(self, value):
        return value

    def numpy(self, value):
        assert type(value) is np.ndarray
        return value


class Torch:
    def array(self, value):
        import torch

        return torch.tensor(value)

    def numpy(self, value):
        return value.detach().numpy()

    def vjp(self, function, arguments, cotangent):
        import torch

        return torch.func.vjp(function, *arguments)[1](cotangent)

    def jvp(self, function, arguments, tangents):
        import torch

        return torch.func.jvp(function, tuple(arguments), tuple(tangents))[1]


@contextlib.contextmanager
def jax_in_64_bits():
    import jax

    jax.config.update("jax_enable_x64", True)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", False)


class Jax:
    settings = staticmethod(jax_in_64_bits)

    @property
    def errors(self):
        import jax

        return ValueError, jax.errors.JaxRuntimeError

    def array(self, value):
        import jax

        return jax.numpy.asarray(value)

    def numpy(self, value):
        import jax

        assert isinstance(value, jax.Array)
        return np.asarray(value)

    def vjp(self, function, arguments, cotangent):
        import jax

        return jax.vjp(function, *arguments)[1](cotangent)

    def jvp(self, function, arguments, tangents):
        import jax

        return jax.jvp(function, tuple(arguments), tuple(tangents))[1]


class JaxJit(Jax):
    is_eager = False

    def run(self, job, *arrays):
        import jax

        return jax.jit(job)(*arrays)


class TensorFlow:
    @property
    def errors(self):
        import tensorflow as tf

        return ValueError, tf.errors.InvalidArgumentError

    def array(self, value):
        import tensorflow as tf

        return tf.constant(value)

    def numpy(self, value):
        return np.asarray(value.numpy())

    def vjp(self, function, arguments, cotangent):
        import tensorflow as tf

        # A tape knows a tensor by its identity, and would add up the gradients of one that is given twice.
        arguments = [tf.identity(value) for value in arguments]
        with tf.GradientTape() as tape:
            tape.watch(arguments)
            result = function(*arguments)
        return tape.gradient(result, arguments, cotangent, unconnected_gradients="zero")

    def jvp(self, function, arguments, tangents):
        import tensorflow as tf

        arguments = [tf.identity(value) for value in arguments]
        with tf.autodiff.ForwardAccumulator(arguments, list(tangents)) as accumulator:
            result = function(*arguments)
        return accumulator.jvp(result, unconnected_gradients="zero")


class TensorFlowGraph(TensorFlow):
    """Only the last axis has a known length."""

    knows_lengths = is_eager = False

    def run(self, job, *arrays):
        import tensorflow as tf

        shapes = [[None] * (len(value.shape) - 1) + list(value.shape[-1:]) for value in arrays]
        specs = [tf.TensorSpec(shape, value.dtype) for shape, value in zip(shapes, arrays, strict=True)]
        return tf.function(job, input_signature=specs)(*arrays)


class TensorFlowXla(TensorFlow):
    is_eager = False

    def run(self, job, *arrays):
        import tensorflow as tf

        return tf.function(job, jit_compile=True)(*arrays)


_BACK_END = {"tensorflow": TensorFlow, "jax": Jax, "torch": Torch}[os.environ["KERAS_BACKEND"]]


class Keras(_BACK_END):
    """The job is the `call` of a compiled model, and its real arrays are the model's variables."""

    is_eager = _BACK_END is Torch
    # Keras has no forward mode.
    jvp = None

    def array(self, value):
        return value

    def numpy(self, value):
        assert isinstance(value, (np.ndarray, np.generic))
        return np.asarray(value)

    def vjp(self, function, arguments, cotangent):
        import keras

        # Unless it is told the dtype, Keras narrows float64.
        *arguments, cotangent = [
            keras.ops.convert_to_tensor(value, keras.backend.standardize_dtype(value.dtype))
            for value in (*arguments, cotangent)
        ]
        return super().vjp(function, arguments, cotangent)

    def run(self, job, *arrays):
        import keras

        class Model(keras.Model):
            def __init__(self):
                super().__init__(autocast=False)
                self.held = [
                    keras.Variable(value, dtype=value.dtype.name, trainable=False)
                    if value.dtype.kind != "c"
                    else None
                    for value in arrays
                ]
                self.built = True

            def call(self, _):
                constant = _BACK_END().array
                return job(*[constant(a) if v is None else v for a, v in zip(arrays, self.held, strict=True)])

        model = Model()
        model.compile(jit_compile=_BACK_END is not Torch)
        return model.predict_on_batch(np.zeros((1, 1), np.float32))


def _from_the_docs():
    names = {}
    exec(compile(program_of(FRAMEWORK_PAGES["add-a-framework"]), "add-a-framework.md", "exec"), names)
    return names["Driver"]


SHIPPED = {
    "numpy": NumPy,
    "torch": Torch,
    "jax": Jax,
    "jax.jit": JaxJit,
    "tensorflow": TensorFlow,
    "tf.function": TensorFlowGraph,
    "tf.xla": TensorFlowXla,
    "keras": Keras,
    "autograd": _from_the_docs(),
}
