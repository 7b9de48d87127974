"""JAX's transforms, against the same transforms of a dense twin in jax.numpy."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import kred
from drivers import jax_in_64_bits
from kred import Vi, Vj
from support import assert_alike, assert_close, clouds, dense_gaussian, dense_sqdist, gaussian, run_python

UNSAFE = [export.DisabledSafetyCheck.custom_call("kred")]


@pytest.fixture
def x64():
    with jax_in_64_bits():
        yield


@pytest.fixture
def arrays(x64):
    return [*map(jnp.asarray, clouds(8, 12)), jnp.asarray(1.5)]


def squares(x, y):
    return ((x[..., :, None, :] - y[..., None, :, :]) ** 2).sum(-1)


def lazy_solve(x, y, b, g):
    return (-g * Vi(x).sqdist(Vj(y))).exp() @ (-g * Vi(y).sqdist(Vj(y))).exp().solve(b, alpha=g, tol=1e-13)


def dense_solve(x, y, b, g):
    return jnp.exp(-g * squares(x, y)) @ jnp.linalg.solve(
        jnp.exp(-g * squares(y, y)) + g * jnp.eye(len(y)), b
    )


TWINS = {
    "sum": (gaussian(), lambda x, y, b, g: jnp.exp(-g * squares(x, y)) @ b),
    "softmax": (
        lambda x, y, b, g: (-g * Vi(x).sqdist(Vj(y))).sumsoftmaxweight(Vj(b), axis=-2),
        lambda x, y, b, g: jax.nn.softmax(-g * squares(x, y)) @ b,
    ),
    "kmin": (
        lambda x, y, b, g: (g * Vi(x).sqdist(Vj(y)) * Vj(b)).Kmin(2, axis=-2),
        lambda x, y, b, g: jnp.sort(g * squares(x, y) * b[:, 0])[..., :2],
    ),
    "solve": (lazy_solve, dense_solve),
}


def energy(f):
    return lambda *arrays: jnp.sin(f(*arrays)).sum()


def scanned(f):
    def flow(x, *rest):
        return jax.lax.scan(lambda x, step: (x + step * f(x, *rest)[:, :1], None), x, jnp.ones(3) / 9)[0]

    return flow


def mapped(f, position, axis=0):
    def call(*arrays):
        own = arrays[position]
        stack = jnp.stack([own, 1.1 * own], axis if own.ndim else 0)
        axes = [(axis if own.ndim else 0) if k == position else None for k in range(4)]
        return jax.vmap(f, axes)(*arrays[:position], stack, *arrays[position + 1 :])

    return call


ALL = (0, 1, 2, 3)
TRANSFORMS = {
    "jacrev": lambda f: jax.jacrev(f, ALL),
    "jacfwd": lambda f: jax.jacfwd(f, ALL),
    "hessian": lambda f: jax.hessian(energy(f), (1, 3)),
    "reverse over forward": lambda f: jax.jacrev(jax.jacfwd(energy(f), 3), 1),
    "third order": lambda f: jax.jacfwd(jax.grad(jax.jacfwd(energy(f), 3), 3), 3),
    "vmap of vmap": lambda f: mapped(mapped(f, 0, 1), 3),
    "vmap of grad": lambda f: mapped(jax.grad(energy(f), ALL), 2),
    "grad of vmap": lambda f: jax.grad(energy(mapped(f, 1, -1)), ALL),
    "grad of scan": lambda f: jax.grad(energy(scanned(f)), ALL),
    "grad of checkpoint": lambda f: jax.grad(energy(jax.checkpoint(f)), ALL),
    "linearize": lambda f: lambda *arrays: jax.linearize(f, *arrays)[1](*arrays),
    "grad of cond": lambda f: jax.grad(
        lambda *a: jax.lax.cond(a[3] > 0, energy(f), lambda *a: a[3], *a), ALL
    ),
}


def assert_trees_close(got, want):
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for own, twin in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert_alike(own, twin, rtol=1e-8, atol=1e-9)


def transform_cases():
    """In `make test`, each transform meets the sum and one other job."""
    for place, transform in enumerate(TRANSFORMS):
        for turn, job in enumerate(TWINS):
            is_quick = job == "sum" or turn == 1 + place % 3
            yield pytest.param(transform, job, marks=[] if is_quick else [pytest.mark.full])


@pytest.mark.parametrize(("transform", "job"), list(transform_cases()))
def test_transforms(arrays, transform, job):
    assert_trees_close(*[jax.jit(TRANSFORMS[transform](f))(*arrays) for f in TWINS[job]])


def test_transforms_without_jit(arrays):
    assert_trees_close(*[mapped(jax.hessian(energy(f), 3), 0)(*arrays) for f in TWINS["softmax"]])


def test_a_kernel_that_is_linear_transposes(arrays):
    x, y, b, g = arrays
    product = lambda b: gaussian()(x, y, b, g)  # noqa: E731
    (got,) = jax.linear_transpose(product, b)(x[:, :1])
    assert_close(np.asarray(got), dense_gaussian(y, x, x[:, :1], g))


def test_jaxs_own_solver_differentiates_through_a_kernel(arrays):
    def solver(f):
        return lambda x, y, b, g: jax.scipy.sparse.linalg.cg(lambda a: f(y, y, a, g) + a, b, tol=1e-13)[0]

    assert_trees_close(*[jax.jit(jax.grad(energy(solver(f)), (1, 3)))(*arrays) for f in TWINS["sum"]])


def test_a_derivative_with_saved_results_is_not_transposed(arrays):
    x, y, b, _ = arrays

    def linear(b):
        return jax.grad(lambda x: (Vi(x) | Vj(y)).sumsoftmaxweight(Vj(b), 1).sum())(x)

    with pytest.raises(NotImplementedError, match=r"use jax\.vjp"):
        jax.linear_transpose(linear, b)(x)


def test_a_solve_may_close_over_its_operands_or_a_tracer(arrays):
    x, y, b, g = arrays
    want = dense_solve(*arrays)
    assert_alike(jax.jit(lambda x: lazy_solve(x, y, b, 1.5))(x), want, rtol=1e-7, atol=1e-8)
    matrix = (-g * Vi(y).sqdist(Vj(y))).exp()
    solutions = jax.vmap(lambda s: matrix.solve(b, alpha=1.5, preconditioner=lambda r: r / s))(jnp.ones(2))
    with jax.debug_nans(True):
        assert_alike(solutions[1], matrix.solve(b, alpha=1.5), rtol=1e-7, atol=1e-8)


def test_a_solve_whose_blocks_alone_vary_by_device(arrays):
    _, y, b, g = arrays
    mesh = Mesh(jax.devices()[:2], ("r",))
    blocks = jnp.array([[[0, 5, 0, 5], [5, 12, 5, 12]], [[0, 12, 0, 12], [0, 0, 0, 0]]])

    def job(blocks, y, b):
        return (-g * Vi(y).sqdist(Vj(y))).exp().solve(b, alpha=0.5, ranges=blocks)

    sharded = jax.shard_map(job, mesh=mesh, in_specs=(P("r"), P(), P()), out_specs=P("r"))
    assert_alike(jax.jit(sharded)(blocks, y, b), job(blocks, y, b), rtol=1e-7, atol=1e-8)


def test_vmap_follows_ranges(arrays):
    x, y, b, g = arrays
    blocks = jnp.array([[[0, 8, 0, 3]], [[0, 8, 3, 12]]])
    got = jax.vmap(lambda own: gaussian()(x, y, b, g, ranges=own))(blocks)
    assert_close(
        np.asarray(got), [dense_gaussian(x, y[part], b[part], g) for part in (slice(3), slice(3, 12))]
    )


def test_a_gradient_is_one_sweep_with_no_callback(arrays):
    text = jax.jit(jax.grad(lambda *a: gaussian()(*a).sum(), ALL)).lower(*arrays).compile().as_text()
    assert re.findall(r'custom_call_target="(.*?)"', text) == ["kred"]


def mesh_of(*shape):
    return Mesh(np.array(jax.devices()).reshape(shape), ("rows", "columns")[: len(shape)])


@pytest.mark.parametrize("job", TWINS)
def test_shard_map_over_rows(arrays, job):
    ours, twin = TWINS[job]
    sharded = jax.shard_map(ours, mesh=mesh_of(4), in_specs=(P("rows"), P(), P(), P()), out_specs=P("rows"))
    assert_trees_close(*[jax.jit(jax.value_and_grad(energy(f), ALL))(*arrays) for f in (sharded, twin)])


@pytest.mark.parametrize("check_vma", [True, False])
def test_shard_map_over_rows_and_columns(arrays, check_vma):
    sharded = jax.shard_map(
        lambda *own: jax.lax.psum(gaussian()(*own), "columns"),
        mesh=mesh_of(2, 2),
        in_specs=(P("rows"), P("columns"), P("columns"), P()),
        out_specs=P("rows"),
        check_vma=check_vma,
    )
    assert_trees_close(
        *[jax.jit(jax.hessian(energy(f), (0, 3)))(*arrays) for f in (sharded, TWINS["sum"][1])]
    )


def test_sharded_arrays_outside_shard_map_are_gathered(arrays):
    x, *rest = arrays
    x = jax.device_put(x, NamedSharding(mesh_of(4), P("rows")))
    assert_trees_close(*[jax.jit(jax.value_and_grad(energy(f), ALL))(x, *rest) for f in TWINS["sum"]])
    assert_trees_close(*[f(x, *rest) for f in TWINS["sum"]])


def test_an_explicit_mesh_axis_is_refused(arrays):
    mesh = jax.make_mesh((4,), ("rows",), (jax.sharding.AxisType.Explicit,))
    x = jax.device_put(arrays[0], NamedSharding(mesh, P("rows")))
    with pytest.raises(ValueError, match=r"argument 'x' is sharded .* jax\.shard_map"):
        jax.jit(gaussian())(x, *arrays[1:])


def exported(function, *shapes, vjp_order=0):
    scope = export.SymbolicScope()
    specs = [jax.ShapeDtypeStruct(export.symbolic_shape(shape, scope=scope), np.float32) for shape in shapes]
    return bytes(export.export(jax.jit(function), disabled_checks=UNSAFE)(*specs).serialize(vjp_order))


def test_export_with_symbolic_shapes_runs_in_a_new_process(tmp_path):
    def job(x, y, b):
        d2 = Vi(x).sqdist(Vj(y))
        return (-2 * d2).exp() @ b, d2.argKmin(2, axis=-2)

    (tmp_path / "job").write_bytes(exported(job, "c, m, 3", "n, 3", "n, 1", vjp_order=1))
    code = """
import jax.export, numpy as np, kred.jax
from support import *
job = jax.export.deserialize(bytearray(open("job", "rb").read())).call
x, y, b = clouds(9, 11, dtype=np.float32)
blurred, nearest = job(x[None], y, b)
assert_close(np.asarray(blurred[0]), dense_gaussian(x, y, b, 2))
assert (nearest[0] == dense_sqdist(x, y).argsort()[:, :2]).all()
gradient = jax.grad(lambda b: job(x[None], y, b)[0].sum())(b)
assert_close(np.asarray(gradient), dense_gaussian(y, x, np.ones((9, 1)), 2))
"""
    result = run_python("-c", code, cwd=tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b"kred.reduce", b"kred.reduc?", "kernel cannot be read"), (b"math.exp", b"math.erf", "checksum")],
)
def test_a_corrupt_kernel_in_an_exported_function_is_refused(old, new, message):
    saved = exported(lambda x, y, b: gaussian()(x, y, b, 2.0), "5, 3", "7, 3", "7, 1")
    assert old in saved
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match=message):
        damaged = export.deserialize(bytearray(saved.replace(old, new)))
        damaged.call(*clouds(dtype=np.float32)).block_until_ready()


def test_a_shape_error_needs_no_values():
    specs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in [(10**9, 3), (7, 3), (8, 1)]]
    with pytest.raises(ValueError, match="'b'"):
        jax.eval_shape(lambda *own: gaussian()(*own, 2.0), *specs)


def test_without_x64_all_has_32_bits():
    x, y, b = clouds()
    least, nearest = Vi(jnp.asarray(x)).sqdist(Vj(y)).min_argmin(1)
    assert (least.dtype, nearest.dtype) == (np.float32, np.int32)
    assert (nearest[:, 0] == dense_sqdist(x, y).argmin(1)).all()
    gradient = jax.grad(lambda y: Vi(x).sqdist(Vj(y)).min(1, ranges=[[0, 5, 2, 3]]).sum())(jnp.asarray(y))
    assert_close(np.asarray(gradient[2]), 2 * (y[2] - x).sum(0), dtype=np.float32)
    with pytest.raises(ValueError, match="out of bounds for int32"):
        gaussian()(jnp.asarray(x), y, b, 2.0, ranges=[[0, 2**32 + 1, 0, 1]])
    many = jax.ShapeDtypeStruct((2**31, 3), np.float32)
    with pytest.raises(ValueError, match="jax_enable_x64"):
        jax.eval_shape(lambda y: Vi(x).sqdist(Vj(y)).argmin(1), many)


def test_float64_where_only_explicit_ones_are_allowed():
    code = """
import jax, numpy as np
from support import *
explicit = "jax_explicit_x64_dtypes" in jax.config.values
jax.config.update(*(("jax_explicit_x64_dtypes", "allow") if explicit else ("jax_enable_x64", True)))
x, y, b = clouds()
got = gaussian()(jax.numpy.asarray(x, np.float64), y, b, 0.1)
assert_close(np.asarray(got), dense_gaussian(x, y, b, 0.1), dtype=np.float64)
"""
    result = run_python("-c", code)
    assert result.returncode == 0, result.stderr


def test_bfloat16_stays_bfloat16():
    x, y, b = (jnp.asarray(array, jnp.bfloat16) for array in clouds())
    value, gradient = jax.value_and_grad(lambda x: gaussian()(x, y, b, 2.0).sum())(x)
    assert value.dtype == gradient.dtype == jnp.bfloat16
    assert float(value) == pytest.approx(dense_gaussian(x, y, b, 2).sum(), rel=0.02)


def test_what_is_refused(arrays):
    x, y, b, g = arrays
    with pytest.raises(TypeError, match="out cannot be filled in JAX"):
        gaussian()(x, y, b, g, out=x[:, :1])
    with pytest.raises(ValueError, match=r"cuda.*argument 'x'|argument 'x'.*cuda"):
        gaussian()(x, y, b, g, device="cuda")
    with pytest.raises(TypeError, match="argument 'g' has dtype key"):
        gaussian()(x, y, b, jax.random.key(0))
    with pytest.raises(TypeError, match="is traced, but its values are needed"):
        jax.jit(kred.ranges.from_offsets)(jnp.array([0, 3]))
