"""The checks that every adapter passes. References are dense float64 NumPy and finite differences."""

import contextlib
import pickle

import numpy as np
import pytest

import kred
from kred import LazyTensor, Pm, Vi, Vj, _native
from support import assert_close, assert_same, clouds, dense_gaussian, dense_sqdist, gaussian

needs = pytest.mark.needs
BLOCKS = np.array([[0, 2, 0, 3], [2, 5, 2, 7]])
G = np.array([1.5])


def run(driver, job, *arrays):
    """The job's results for NumPy arrays, as NumPy arrays."""
    results = driver.run(job, *map(driver.array, arrays))
    return [*map(driver.numpy, results)] if isinstance(results, (tuple, list)) else driver.numpy(results)


def random_like(*arrays, seed=1):
    rng = np.random.default_rng(seed)
    return [rng.standard_normal(np.shape(array)) for array in arrays]


def slope(function, arrays, directions, step=1e-5):
    def at(t):
        return function(*[array + t * direction for array, direction in zip(arrays, directions, strict=True)])

    return (at(step) - at(-step)) / (2 * step)


def mask_of(blocks, m=5, n=7):
    mask = np.zeros((m, n))
    for first_i, end_i, first_j, end_j in blocks:
        mask[first_i:end_i, first_j:end_j] = 1
    return mask


def distances(x, y):
    return Vi(x).sqdist(Vj(y))


def blur(x, y, b, g):
    return (-Pm(g) * distances(x, y)).exp() @ b


def dense_kernel(x, y, g):
    return np.exp(-g[..., None] * dense_sqdist(x, y))


def dense_softmax(x, y, b, g):
    weights = dense_kernel(x, y, g)
    return weights @ b / weights.sum(-1, keepdims=True)


def solve(y, b, g):
    return (-Pm(g) * distances(y, y)).exp().solve(b, alpha=g, tol=1e-13)


# Jobs of (x, y, b, g), each with its dense twin.
JOBS = {
    "sum": (blur, lambda x, y, b, g: dense_kernel(x, y, g) @ b),
    "sum over i": (
        lambda x, y, b, g: (Pm(g) * distances(x, y) * Vj(b)).sin().sum(axis=-3),
        lambda x, y, b, g: np.sin(
            g[..., None, None] * dense_sqdist(x, y)[..., None] * b[..., None, :, :]
        ).sum(-3),
    ),
    "logsumexp": (
        lambda x, y, b, g: (-Pm(g) * distances(x, y)).logsumexp(axis=-2, weight=Vj(b)),
        lambda x, y, b, g: np.log(dense_kernel(x, y, g) @ b),
    ),
    "softmax": (
        lambda x, y, b, g: (-Pm(g) * distances(x, y)).sumsoftmaxweight(Vj(b), axis=-2),
        dense_softmax,
    ),
    "kmin": (
        lambda x, y, b, g: (Pm(g) * distances(x, y) * Vj(b)).Kmin(3, axis=-2),
        lambda x, y, b, g: np.sort(g[..., None] * dense_sqdist(x, y) * b.swapaxes(-1, -2))[..., :3],
    ),
    "ranges": (
        lambda x, y, b, g: (-Pm(g) * distances(x, y)).exp().matvec(b, ranges=BLOCKS),
        lambda x, y, b, g: (dense_kernel(x, y, g) * mask_of(BLOCKS)) @ b,
    ),
    "solve": (
        lambda x, y, b, g: blur(x, y, solve(y, b, g), g),
        lambda x, y, b, g: dense_kernel(x, y, g) @ np.linalg.solve(dense_kernel(y, y, g) + g * np.eye(7), b),
    ),
}


def jobs(*names):
    return pytest.mark.parametrize(
        ("job", "dense"), [pytest.param(*JOBS[name], id=name) for name in names or JOBS]
    )


# Values


@jobs()
def test_values(driver, job, dense):
    arrays = [*clouds(), G]
    assert_close(run(driver, job, *arrays), dense(*arrays), dtype=np.float64)


def test_values_of_a_kernel_by_position_and_by_name(driver):
    x, y, b = clouds(300, 400)
    kernel = pickle.loads(pickle.dumps(gaussian()))
    for got in run(driver, lambda x, y, b: (kernel(x, y, b, 2.0), kernel(x, g=[2], b=b, y=y)), x, y, b):
        assert_close(got, dense_gaussian(x, y, b, 2))


def test_values_of_broadcast_operands_and_transposed_products(driver):
    x, y, b = clouds()

    def job(x, y, b, g, v):
        matrix = (-g * ((LazyTensor(x[:, None, :]) - LazyTensor(y[None])) ** 2).sum(-1)).exp()
        return matrix @ b, matrix.T @ v, matrix.rmatvec(v)

    v, matrix = np.arange(5.0), dense_kernel(x, y, G)
    for got, want in zip(run(driver, job, x, y, b, G, v), [matrix @ b, v @ matrix, v @ matrix], strict=True):
        assert_close(got, want)


def test_values_and_indices_from_one_sweep(driver):
    x, y, _ = clouds()

    def job(x, y):
        mean, (least, nearest), farthest = distances(x, y).reduce(
            ["mean", "min_argmin", "argKmax"], axis=1, K=2
        )
        return mean, least, nearest, farthest

    mean, least, nearest, farthest = run(driver, job, x, y)
    dense = dense_sqdist(x, y)
    assert_close(mean, dense.mean(1, keepdims=True))
    assert_close(least, dense.min(1, keepdims=True))
    assert_same(nearest, dense.argmin(1)[:, None])
    assert_same(farthest, np.argsort(-dense)[:, :2])


@needs("knows_lengths")
def test_values_of_slices_and_entries(driver):
    x, y, _ = clouds()

    def job(x, y):
        matrix = distances(x, y)
        return matrix.dense(), matrix[1:4, ::-2].dense(), matrix.diagonal()

    dense = dense_sqdist(x, y)
    for got, want in zip(run(driver, job, x, y), [dense, dense[1:4, ::-2], dense.diagonal()], strict=True):
        assert_close(got, want)


def test_values_that_are_complex(driver):
    x, y, b = clouds()
    b = b * np.exp(1j * np.arange(7))[:, None]
    got = run(driver, lambda x, y, b: (Vi(x) | Vj(y)).exp1j() @ b, x, y, b)
    assert got.dtype == np.complex128
    np.testing.assert_allclose(got, np.exp(1j * x @ y.T) @ b, rtol=1e-12)


@pytest.mark.parametrize(("m", "n"), [(0, 7), (5, 0), (1, 7), (5, 1)])
def test_values_of_few_points(driver, m, n):
    x, y, b = clouds(m, n)
    assert_close(run(driver, blur, x, y, b, G), dense_gaussian(x, y, b, G[0]))


def test_values_that_are_not_finite(driver):
    x, y, b = clouds()
    x[1, 0], x[2, 1] = np.nan, np.inf
    assert_close(run(driver, blur, x, y, b, G), dense_gaussian(x, y, b, G[0]))


# Dtypes


@pytest.mark.parametrize(
    ("dtypes", "result"),
    [("fff", np.float32), ("ddd", np.float64), ("fdf", np.float64), ("ffb", np.float32), ("efe", np.float32)],
)
def test_dtypes_are_promoted_and_numbers_do_not_widen_them(driver, dtypes, result):
    x, y, b = (array.astype(dtype) for array, dtype in zip(clouds(), dtypes, strict=True))
    got = run(driver, lambda x, y, b: gaussian()(x, y, b, 2.0), x, y, b)
    assert_close(got, dense_gaussian(x, y, b, 2), dtype=result)


def test_dtypes_of_half_precision_are_summed_in_single(driver):
    # A float16 sum of ones would stop at 2,048.
    x, y = np.zeros((2, 1), np.float16), np.ones((4096, 1), np.float16)
    assert run(driver, lambda x, y: distances(x, y).sum(1), x, y).ravel().tolist() == [4096, 4096]


def test_dtypes_of_integers_become_floats(driver):
    x, y = np.arange(6, dtype=np.int32).reshape(3, 2), np.ones((4, 2), np.int32)
    assert_close(
        run(driver, lambda x, y: distances(x, y).sqrt().sum(1), x, y)[:, 0],
        np.sqrt(dense_sqdist(x, y)).sum(1),
    )


# Batches


@jobs("sum", "sum over i", "logsumexp", "kmin", "ranges")
def test_batches_broadcast(driver, job, dense):
    x, y, b = clouds()
    arrays = [x * np.arange(1.0, 3)[:, None, None, None], y + np.arange(3.0)[:, None, None] / 9, b, G[None]]
    assert_close(run(driver, job, *arrays), dense(*arrays))


def test_batches_may_be_empty(driver):
    x, y, b = clouds()
    assert run(driver, blur, x[None][:0], y, b, G).shape == (0, 5, 1)


# Derivatives


def test_derivative_kernels(driver):
    arrays = [*clouds(), G]
    tangents, (cotangent,) = random_like(*arrays), random_like(np.empty((5, 1)))
    wrt = ["x", "y", "b", "g"]
    want = slope(JOBS["sum"][1], arrays, tangents)
    np.testing.assert_allclose(
        run(driver, lambda *a: gaussian().jvp(wrt)(*a), *arrays, *tangents), want, atol=1e-7
    )
    gradients = run(driver, lambda *a: gaussian().vjp(wrt)(*a), *arrays, cotangent)
    assert sum(map(np.vdot, gradients, tangents)) == pytest.approx(np.vdot(cotangent, want))


def check_gradients(driver, function, dense, arrays):
    (cotangent,) = random_like(dense(*arrays))
    gradients = run(driver, lambda u, *own: tuple(driver.vjp(function, own, u)), cotangent, *arrays)
    for position, (gradient, direction) in enumerate(zip(gradients, random_like(*arrays), strict=True)):
        assert (gradient.shape, gradient.dtype) == (direction.shape, np.float64)
        directions = [direction if k == position else 0 for k in range(len(arrays))]
        want = np.vdot(cotangent, slope(dense, arrays, directions))
        assert np.vdot(gradient, direction) == pytest.approx(want, rel=1e-6, abs=1e-7), position


@needs("vjp")
@jobs()
def test_derivatives_in_reverse(driver, job, dense):
    check_gradients(driver, job, dense, [*clouds(), G])


@needs("vjp")
@jobs("sum", "kmin")
def test_derivatives_sum_over_broadcast_batches(driver, job, dense):
    x, y, b = clouds()
    arrays = [x * np.arange(1.0, 3)[:, None, None, None], y + np.arange(3.0)[:, None, None] / 9, b, G[None]]
    check_gradients(driver, job, dense, arrays)


@needs("vjp")
def test_derivatives_of_one_array_on_both_sides_and_of_a_scalar(driver):
    check_gradients(
        driver,
        lambda x, g: (distances(x, x) * -g).exp().sum(1),
        lambda x, g: np.exp(-g * dense_sqdist(x, x)).sum(1, keepdims=True),
        [clouds()[0], np.array(1.5)],
    )


@needs("vjp")
def test_derivatives_pass_by_indices(driver):
    check_gradients(
        driver,
        lambda x, y: distances(x, y).min_argmin(1)[0],
        lambda x, y: dense_sqdist(x, y).min(1, keepdims=True),
        clouds()[:2],
    )


@needs("jvp")
@jobs()
def test_derivatives_forward(driver, job, dense):
    arrays = [*clouds(), G]
    tangents = random_like(*arrays)
    got = run(driver, lambda *own: driver.jvp(job, own[:4], own[4:]), *arrays, *tangents)
    np.testing.assert_allclose(got, slope(dense, arrays, tangents), rtol=1e-6, atol=1e-7)


def nested(driver, modes, job):
    """The job's derivative in y along v, once for each of `modes`."""

    def differentiate(function, mode):
        def forward(x, y, b, g, v):
            return driver.jvp(lambda y: function(x, y, b, g, v), [y], [v])

        def reverse(x, y, b, g, v):
            # A gradient is linear in its cotangent, so its own gradient there is a tangent.
            def pulled(u):
                return driver.vjp(lambda y: function(x, y, b, g, v), [y], u)[0]

            return driver.vjp(pulled, [0 * function(x, y, b, g, v)], v)[0]

        return forward if mode == "f" else reverse

    function = lambda x, y, b, g, v: job(x, y, b, g)  # noqa: E731
    for mode in modes:
        function = differentiate(function, mode)
    return function


def check_second_order(driver, modes, job, dense):
    x, y, b = clouds()
    (v,) = random_like(y)
    at = lambda t: dense(x, y + t * v, b, G)  # noqa: E731
    want = (at(1e-4) - 2 * at(0) + at(-1e-4)) / 1e-8
    np.testing.assert_allclose(
        run(driver, nested(driver, modes, job), x, y, b, G, v), want, rtol=1e-4, atol=1e-5
    )


@needs("vjp")
@jobs("sum", "softmax", "kmin", "ranges", "solve")
def test_derivatives_of_second_order_in_reverse(driver, job, dense):
    x, y, b = clouds()
    u, v = random_like(dense(x, y, b, G), y)

    def product(x, y, b, g, u, v):
        return driver.vjp(lambda y: driver.vjp(lambda y: job(x, y, b, g), [y], u)[0], [y], v)[0]

    at = lambda t: np.vdot(u, dense(x, y + t * v, b, G))  # noqa: E731
    want = (at(1e-4) - 2 * at(0) + at(-1e-4)) / 1e-8
    assert np.vdot(run(driver, product, x, y, b, G, u, v), v) == pytest.approx(want, rel=1e-4, abs=1e-5)


@needs("vjp")
@needs("jvp")
@jobs("softmax")
@pytest.mark.parametrize("modes", ["ff", "fr", "rf"])
def test_derivatives_of_second_order_in_mixed_modes(driver, job, dense, modes):
    check_second_order(driver, modes, job, dense)


@needs("vjp")
def test_derivatives_of_third_order(driver):
    def derivative(function):
        return lambda x, y, ones: driver.vjp(lambda x: function(x, y, ones), [x], ones)[0]

    x, y, _ = clouds(width=1)
    third = derivative(derivative(derivative(lambda x, y, _: (Vi(x) * Vj(y)).sin().sum(1))))
    assert_close(run(driver, third, x, y, np.ones_like(x)), -np.cos(x * y.T) @ y**3)


@needs("vjp")
def test_derivatives_follow_rules_of_the_users_own(driver):
    quantise = kred.custom_derivative(lambda t: t.round(), lambda value, arguments, tangents: tangents[0])

    def job(x, y):
        clipped = kred.transform_cotangent(Vi(x), lambda g: g.clamp(0, 0.75))
        return (quantise(clipped) * kred.stop_gradient(Vj(y))).sum(1)

    x, y, _ = clouds(width=1)
    grad_x, grad_y = run(driver, lambda x, y, u: tuple(driver.vjp(job, [x, y], u)), x, y, np.ones_like(x))
    assert_close(grad_x, np.full_like(x, y.clip(0, 0.75).sum()))
    assert_same(grad_y, np.zeros_like(y))


# Ranges


def test_ranges_as_an_array_of_the_framework_with_batch_axes(driver):
    x, y, b = clouds()
    blocks = np.stack([BLOCKS, [[1, 4, 6, 7], [0, 0, 0, 0]]])
    got = run(driver, lambda x, y, b, blocks: gaussian()(x, y, b, 1.5, ranges=blocks), x, y, b, blocks)
    assert_close(got, (dense_kernel(x, y, G) * np.stack([*map(mask_of, blocks)])) @ b)


def test_ranges_of_a_ragged_batch(driver):
    x, y, _ = clouds()
    blocks = kred.ranges.from_offsets([0, 2, 5], [0, 4, 7])
    got = run(driver, lambda x, y: distances(x, y).argmin(1, ranges=blocks), x, y)
    assert_same(got[:, 0], np.where(mask_of(blocks), dense_sqdist(x, y), np.inf).argmin(1))


# Pruning


@pytest.fixture
def far_apart():
    """Points on a line, in a call that is pruned though it is small."""
    _native.set_schedule("pruned")
    yield np.linspace(0, 0.1, 5)[:, None], np.linspace(0, 6, 500)[:, None], np.ones((500, 1))
    _native.set_schedule("")


def near_blur(x, y, b):
    return (-distances(x, y)).exp().matvec(b, tol=1e-3)


def test_a_tolerance(driver, far_apart):
    want = dense_gaussian(*far_apart, 1)
    assert 1e-9 < abs(run(driver, near_blur, *far_apart) / want - 1).max() <= 1e-3


@needs("vjp")
def test_a_tolerance_for_gradients(driver, far_apart):
    x, y, _ = far_apart
    terms = np.exp(-dense_sqdist(x, y)) * 2 * (y.T - x)
    got = run(driver, lambda *own: driver.vjp(near_blur, own, own[0] * 0 + 1), *far_apart)[0]
    assert 1e-9 < (abs(got[:, 0] - terms.sum(1)) / abs(terms).sum(1)).max() <= 1e-3


# Solves


def system(y, noise):
    return dense_kernel(y, y, G) + noise * np.eye(len(y))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-3), (np.float64, 1e-8)])
def test_solve_of_a_kernel(driver, dtype, tolerance):
    _, y, b = clouds(n=40, dtype=dtype)
    got = run(driver, lambda y, b: kred.solve(gaussian(), [y, y, b, 1.5], "b", alpha=0.5), y, b)
    assert got.dtype == dtype
    np.testing.assert_allclose(got, np.linalg.solve(system(y, 0.5), b), atol=tolerance)


def test_solve_with_batches_noise_by_point_and_a_preconditioner(driver):
    _, y, b = clouds()
    b, noise = np.stack([b, 0 * b, b**2]), np.linspace(0.5, 1, 7)[:, None]

    def job(y, b, noise):
        matrix = (-1.5 * distances(y, y)).exp()
        return matrix.solve(b, alpha=noise, preconditioner=lambda r: r / 2)

    np.testing.assert_allclose(run(driver, job, y, b, noise), np.linalg.solve(system(y, noise), b), atol=1e-8)


def test_solve_with_ranges_and_a_vector(driver):
    _, y, b = clouds()
    blocks = kred.ranges.from_offsets([0, 3, 7])
    got = run(
        driver, lambda y, b: (-1.5 * distances(y, y)).exp().solve(b[:, 0], alpha=0.5, ranges=blocks), y, b
    )
    np.testing.assert_allclose(
        got, np.linalg.solve(system(y, 0.5) * mask_of(blocks, 7, 7), b[:, 0]), atol=1e-8
    )


def test_solve_that_is_cut_short_gives_its_last_iterate(driver):
    _, y, b = clouds()
    with pytest.warns(kred.ConvergenceWarning) if driver.is_eager else contextlib.nullcontext():
        got = run(
            driver,
            lambda y, b: kred.solve(gaussian(), [y, y, b, 1.5], "b", alpha=0.5, max_iterations=1),
            y,
            b,
        )
    assert_close(got, b * np.vdot(b, b) / np.vdot(b, system(y, 0.5) @ b))


def test_solve_that_fails_is_never_silent(driver):
    _, y, b = clouds(n=40)
    with pytest.warns(kred.ConvergenceWarning) if driver.is_eager else contextlib.nullcontext():
        got = run(driver, lambda y, b: (0 * distances(y, y)).exp().solve(b), y, b)
    assert driver.is_eager or np.isnan(got).all()


# Errors


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(5, 2), (7, 3), (7, 1)], "'x' has shape"),
        ([(3,), (7, 3), (7, 1)], "'x' has shape"),
        ([(5, 3), (7, 3), (6, 1)], "'b'"),
        ([(2, 5, 3), (3, 7, 3), (7, 1)], "'y'"),
    ],
)
def test_errors_of_shape_name_the_argument(driver, shapes, message):
    with pytest.raises(ValueError if driver.knows_lengths else driver.errors, match=message):
        run(driver, lambda *arrays: gaussian()(*arrays, 2.0), *map(np.ones, shapes))


def test_errors_of_dtype_name_the_argument(driver):
    x, y, b = clouds()
    with pytest.raises(TypeError, match="argument 'b' is complex"):
        run(driver, lambda *arrays: gaussian()(*arrays, 2.0), x, y, b + 1j)
    with pytest.raises(TypeError, match="argument 'g' holds strings"):
        run(driver, lambda *arrays: gaussian()(*arrays, "2"), x, y, b)


def test_errors_at_run_time_leave_the_framework_working(driver):
    x, y, b = clouds()

    def job(x, y, b, blocks):
        return gaussian()(x, y, b, 1.5, ranges=blocks)

    with pytest.raises(driver.errors, match=r"ranges: the block .* is out of bounds"):
        run(driver, job, x, y, b, np.array([[0, 9, 0, 3], [0, 0, 0, 0]]))
    assert_close(run(driver, job, x, y, b, BLOCKS), JOBS["ranges"][1](x, y, b, G))


def test_errors_of_a_solve(driver):
    x, y, b = clouds()
    with pytest.raises(ValueError if driver.knows_lengths else driver.errors, match="square"):
        run(driver, lambda x, y, b: kred.solve(gaussian(), [x, y, b, 1.5], "b"), x, y, b)
