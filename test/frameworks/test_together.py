"""Several frameworks in one process, and frameworks that kred cannot serve."""

import itertools

import jax.numpy as jnp
import pytest
import tensorflow as tf
import torch

import kred
from support import clouds, gaussian, run_python

_USES = """
import importlib, sys
import numpy as np

x, y = np.float32([[0], [1]]), np.float32([[3], [5]])

def job(x):
    import kred
    return kred.Vi(x).sqdist(kred.Vj(type(x)(y) if "torch" in str(type(x)) else y)).min(1)

def use_torch(torch):
    own = torch.tensor(x, requires_grad=True)
    return torch.autograd.grad(job(own).sum(), own)[0]

def use_jax(jax):
    return jax.jit(jax.grad(lambda x: job(x).sum()))(x)

def use_tensorflow(tf):
    own = tf.Variable(x)
    with tf.GradientTape() as tape:
        least = tf.function(job)(own) + tf.function(job, jit_compile=True)(own)
    return tape.gradient(least, own) / 2

def check(name):
    if "use_" + name in globals():
        assert np.asarray(globals()["use_" + name](sys.modules[name])).tolist() == [[-6], [-4]], name
"""
_NAMES = ["kred", "torch", "jax", "tensorflow"]
_QUICK = [tuple(_NAMES), tuple(reversed(_NAMES))]


@pytest.mark.parametrize(
    "order",
    [
        pytest.param(order, marks=[] if order in _QUICK else [pytest.mark.full])
        for order in itertools.permutations(_NAMES)
    ],
    ids=" ".join,
)
def test_any_import_order(order):
    """Each framework is used as soon as kred is there, and again once all are."""
    code = f"""
order = [*{order}, "keras"]
for count, name in enumerate(order, 1):
    importlib.import_module(name)
    if "kred" in sys.modules:
        for earlier in order[:count]:
            check(earlier)
import kred.keras
"""
    result = run_python("-c", _USES + code)
    assert result.returncode == 0, result.stderr


def test_importing_kred_imports_no_framework():
    code = "import kred, sys; assert not {'torch', 'jax', 'tensorflow', 'keras'} & set(sys.modules)"
    assert run_python("-c", code).returncode == 0


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("jax", "own.__version__ = '0.6.2'", "kred needs JAX 0.7.2 or later, but this is 0.6.2"),
        ("jax", "own.ffi.include_dir = lambda: '.'", "version 1 of XLA's foreign function interface"),
        (
            "tensorflow",
            "own.__version__ = '2.18.1'",
            "kred needs TensorFlow 2.19 or later, but this is 2.18.1",
        ),
    ],
)
def test_an_unsupported_version_leaves_the_framework_working(name, spoil, message, tmp_path):
    header = tmp_path / "xla/ffi/api/c_api.h"
    header.parent.mkdir(parents=True)
    header.write_text("#define XLA_FFI_API_MAJOR 1\n#define XLA_FFI_API_MINOR 0\n")
    code = f"""
import pytest, {name} as own
{spoil}
for attempt in range(2):
    with pytest.raises(ImportError, match={message!r}):
        check({name!r})
compile = own.jit if {name!r} == "jax" else own.function
assert np.asarray(compile(lambda x: x + 1)(x)).tolist() == [[1], [2]]
assert job(x).tolist() == [[9], [4]]
"""
    result = run_python("-c", _USES + code, cwd=tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("first", "second"), [*itertools.permutations([torch.tensor, jnp.array, tf.constant], 2)]
)
def test_arrays_of_two_frameworks_do_not_mix(first, second):
    x, y, b = clouds()
    with pytest.raises(TypeError, match=r"argument '[xy]' is a .*, among"):
        gaussian()(first(x), second(y), first(b), 2.0)


def test_an_adapter_is_checked():
    class Nameless(kred.adapters.Adapter):
        owns = to_numpy = apply = None

    with pytest.raises(TypeError, match=r"must be a kred\.adapters\.Adapter"):
        kred.adapters.register(object())
    with pytest.raises(TypeError, match="'namespace'"):
        kred.adapters.register(Nameless())
