"""kred.grad and its kin, against central differences and each other; and on other kinds of array."""

import array_api_strict
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import kred
from jit_support import CASES, assert_like, clouds, dist, function_of, sweeps

STEP = 1e-6


def directions(arguments):
    rng = np.random.default_rng(1)
    return tuple(rng.standard_normal(np.shape(argument)) for argument in arguments)


def slope(function, arguments, along):
    ahead, behind = (
        function(*[a + by * d for a, d in zip(arguments, along, strict=True)]) for by in (STEP, -STEP)
    )
    return (np.asarray(ahead) - np.asarray(behind)) / (2 * STEP)


def check(function, *arguments):
    """Both modes, and both again over the gradient."""

    def loss(*given):
        return np.sum(np.sin(function(*given)))

    along, wrt = directions(arguments), tuple(range(len(arguments)))

    def projected(*given):
        return sum(np.sum(g * d) for g, d in zip(kred.grad(loss, wrt)(*given), along, strict=True))

    for scalar in loss, projected:
        value, gradients = kred.value_and_grad(scalar, wrt)(*arguments)
        assert [g.shape for g in gradients] == [a.shape for a in arguments]
        reverse = sum(np.vdot(g, d) for g, d in zip(gradients, along, strict=True))
        assert_like(kred.jvp(scalar, arguments, along), (value, reverse), 1e-8)
        np.testing.assert_allclose(value, scalar(*arguments), rtol=1e-9)
        np.testing.assert_allclose(reverse, slope(scalar, arguments, along), rtol=1e-4, atol=1e-6)


EXPRESSIONS = [
    "np.exp(x) * np.log(y[0]) / (1 + x**2) - np.sqrt(x) ** y[1] + np.abs(x - 0.5) + 2**x",
    "np.tanh(x) + np.arcsin(x / 2) + np.arctan2(x, y[0]) + np.hypot(x, y[0]) + erf(x) + np.logaddexp(x, 1)",
    "np.tan(x) + np.cosh(x) * np.sinh(x) + np.log2(x) + np.log1p(x) + np.expm1(x) + x % 0.3 + np.floor(x)",
    "np.where(x > 0.5, x**3, -x) + np.maximum(x, y[0]) + np.clip(x, 0.2, 0.7) + np.arccos(x / 2)",
    "np.arctanh(x / 2)",
    "x.T.reshape(-1, 2)[::-2, 1:].sum() * np.broadcast_to(y[2], (4, 3)) + np.concatenate([x[:1], y[5:8]])",
    "x.max(0) * y.min() + x.mean(0) + y.var(0) + np.cumsum(x, 0)[7] + logsumexp(x, 0) + softmax(y, 1)[0]",
    "np.tanh(x @ y[:3]) @ y[3] + np.einsum('id,id->i', x, x) + np.linalg.norm(x, axis=1)",
    "x[[3, 3, 1]] * y[dist(x, y).argmin(1)][:3]",
    "np.exp(-dist(x, y) / y[0, 0]) @ y / 50",
    "softmax(x @ y.T, 1) @ y + logsumexp(-dist(x, y), 1)[:, None]",
    "np.sort(dist(x, y), 1)[:, :3] + dist(x, y).max(1)[:, None]",
    "(-kred.Vi(x).sqdist(kred.Vj(y))).exp().sum(1) * kred.ops.nabla(x)[0] / 50",
    "(-kred.Vi(x).sqdist(kred.Vj(x))).exp().solve(x, alpha=2.0, tol=1e-14) * y[0]",
]


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_derivatives_to_second_order(text):
    check(function_of(text, "x, y"), *clouds()[:2])


def test_high_orders_of_a_number():
    function = np.sin
    for _ in range(5):
        function = kred.grad(function)
    assert function(0.3) == pytest.approx(np.cos(0.3))


def test_an_inner_derivative_leaves_the_outer_variable_alone():
    assert kred.grad(lambda x: x * kred.grad(lambda y: x + y)(x))(2.0) == 1
    assert kred.grad(lambda x: kred.grad(lambda y: x * y * y)(x))(3.0) == 12


def test_wrt_names_nests_and_dtypes():
    def loss(parameters, x, scale=1.0, unused=0.0):
        return scale * np.sum((x @ parameters["w"] + parameters["b"][0]) ** 2)

    x, parameters = np.ones((2, 3), np.float32), {"w": np.ones(3, np.float32), "b": [1.0]}
    of_parameters, of_scale, unused = kred.grad(loss, (0, "scale", 3))(parameters, x, 2, unused=np.ones(2))
    assert_like(of_parameters["w"], np.full(3, 32, np.float32))
    assert (of_parameters["b"], of_scale, unused.tolist()) == ([32], 32, [0, 0])
    assert unused.flags.writeable


def test_the_same_array_twice_has_two_gradients():
    x = np.arange(3.0)
    assert_like(kred.grad(lambda a, b: np.sum(a * b**2), (0, 1))(x, x), (x**2, 2 * x**2))


def test_the_first_of_equal_extrema_wins():
    assert kred.grad(np.max)(np.array([[0, 2, 2], [2, 0, 0]])).tolist() == [[0, 1, 0], [0, 0, 0]]


def test_the_variance_is_smooth_at_the_mean():
    _, curvature = kred.jvp(kred.grad(np.var), (np.array([1.0, 2, 3]),), (np.array([0.0, 1, 0]),))
    assert_like(curvature, np.array([-2, 4, -2]) / 9)


def test_vjp_sweeps_forward_once():
    x, y, b = clouds()

    def function(x, y):
        return {"near": dist(x, y).min(1), "mean": softmax(-dist(x, y), 1) @ b}

    value, pull_back = kred.vjp(function, x, y)
    assert_like(value["mean"], function(x, y)["mean"])
    cotangent = dict(zip(value, directions(value.values()), strict=True))
    want = kred.grad(
        lambda x, y: sum(np.sum(own * cotangent[key]) for key, own in function(x, y).items()), (0, 1)
    )
    assert_like(pull_back(cotangent), want(x, y))
    assert sweeps(pull_back, cotangent) == 2
    assert_like(kred.jit(lambda x, y: kred.vjp(function, x, y)[1](cotangent))(x, y), want(x, y))
    assert sweeps(kred.value_and_grad(lambda x: logsumexp(dist(x, y), 1).sum()), x) == 2


def run_source(function, *arguments, **named):
    scope = {}
    exec(function.source(*arguments, **named), scope)
    return scope[function.__name__](*arguments, **named)


@pytest.mark.parametrize("text", EXPRESSIONS[:-2])
def test_the_source_runs(text):
    inner = function_of(text, "x, y")
    gradient = kred.value_and_grad(lambda x, y: np.sum(inner(x, y) ** 2), (0, 1))
    assert_like(run_source(gradient, *clouds()[:2]), gradient(*clouds()[:2]), 1e-8)


def test_the_source_is_readable():
    def loss(w, x, scale):
        return np.sum(np.tanh(scale * x @ w))

    assert (
        kred.grad(lambda x: np.sum(np.exp(x)) + 1).source(np.ones(3)).endswith("(x):\n    return np.exp(x)\n")
    )
    arguments = np.ones((3, 2)), np.ones((5, 3))
    for wrt in "w", "scale":
        gradient = kred.grad(loss, wrt)
        assert len(gradient.source(*arguments, scale=0.1).splitlines()) < 10
        assert_like(np.asarray(run_source(gradient, *arguments, scale=0.1)), gradient(*arguments, scale=0.1))


class Duck:
    """It has NumPy's two protocols, and no operators."""

    def __init__(self, values):
        self.values, self.shape, self.dtype = np.asarray(values), np.shape(values), np.asarray(values).dtype

    def __array_function__(self, function, types, args, kwargs):
        def plain(value):
            return (
                [plain(item) for item in value]
                if isinstance(value, list)
                else getattr(value, "values", value)
            )

        result = function(*map(plain, args), **kwargs)
        return None if result is None else Duck(result)

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        return self.__array_function__(getattr(ufunc, method), (), args, kwargs)


def dask_array(x):
    import dask.array

    return dask.array.from_array(x, 29)


def sparse_array(x):
    import sparse

    return sparse.COO.from_numpy(x)


# How to make each kind, and how to read it.
KINDS = {
    "numpy": (np.array, np.asarray),
    "dask": (dask_array, lambda x: x.compute()),
    "sparse": (sparse_array, lambda x: x.todense()),
    "strict": (array_api_strict.asarray, np.from_dlpack),
    "duck": (Duck, lambda x: x.values),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "x", [np.array([0, 1, 0, 2]), np.array([[0, 0.5], [-1, 0]])], ids=["integers", "floats"]
)
def test_a_gradient_comes_in_the_arguments_kind(kind, x):
    make, read = KINDS[kind]
    for function, want in [
        (lambda x: np.sum(np.exp(x)) + 1, np.exp(x)),
        (lambda x: np.sum(x), np.ones(x.shape)),
        (lambda x: np.mean(x**2) * np.sum(x), 2 * x * x.mean() + np.mean(x**2)),
    ]:
        got = kred.grad(function)(make(x))
        assert type(got) is type(make(x))
        assert_like(np.asarray(read(got)), want)


def test_a_result_in_a_standard_library_is_the_callers_to_change():
    x = KINDS["strict"][0](np.ones(3))
    for result in kred.grad(lambda x: np.sum(x))(x), kred.jit(lambda x: x[::-1])(x):
        result[0] = 5
        assert [float(result[1]), float(x[0]), float(x[2])] == [1, 1, 1]


@pytest.mark.parametrize("kind", ["dask", "sparse", "strict", "duck"])
@pytest.mark.parametrize(
    "name", ["Kernel density", "Chamfer distance", "Attention", "k-means step", "k-NN regression"]
)
def test_pairwise_functions_on_each_kind(kind, name):
    (make, read), case = KINDS[kind], CASES[name]
    arguments = case.inputs(66, 81, float)
    functions = [kred.jit(case.function), kred.grad(lambda *given: np.sum(case.function(*given) ** 2))]
    for function in functions:
        got = function(*map(make, arguments))
        assert type(got) is type(make(arguments[0]))
        assert_like(np.asarray(read(got)), np.asarray(function(*arguments)))


@pytest.mark.parametrize("kind", ["dask", "sparse", "strict", "duck"])
def test_gradients_of_slices_products_and_diagonals_on_each_kind(kind):
    make, read = KINDS[kind]
    gradient = kred.grad(
        lambda x, w: np.exp(x[1:]).sum() + np.tanh(x @ w).sum() + np.diag(dist(x, x[::-1])).sum(), (0, 1)
    )
    x, w = clouds()[0].round(), clouds()[1][:3]
    assert_like([np.asarray(read(own)) for own in gradient(make(x), make(w))], gradient(x, w))


def test_a_large_scipy_matrix_stays_sparse():
    import scipy.sparse

    a, w = scipy.sparse.csr_array(scipy.sparse.eye(30_000, 50_000)), np.zeros(50_000)
    assert kred.grad(lambda w, a: np.tanh(a @ w).sum())(w, a).sum() == 30_000
    with pytest.raises(ValueError, match="would make a sparse matrix"):
        kred.jit(np.exp)(a)


def test_dask_stays_lazy_and_needs_known_chunks():
    def fail(block):
        raise AssertionError("computed")

    x = dask_array(clouds()[0])
    assert (
        kred.grad(lambda x: np.exp(-dist(x, x)).sum())(x.map_blocks(fail, meta=np.empty((0, 0)))).shape
        == x.shape
    )
    with pytest.raises(ValueError, match="argument 0 has unknown chunk sizes"):
        kred.jit(np.exp)(x[x[:, 0] > 0.5])


def test_tables_labelled_arrays_and_files(tmp_path):
    import pandas
    import scipy.sparse
    import xarray

    x, y, _ = clouds()
    np.save(tmp_path / "x.npy", x)
    function = kred.jit(lambda x, y: dist(x, y).min(1) + x[:, 0])
    for given in (
        pandas.DataFrame(x),
        xarray.DataArray(x),
        np.load(tmp_path / "x.npy", "r"),
        scipy.sparse.csr_array(x),
    ):
        assert_like(function(given, y), function(x, y))


MISTAKES = [
    (lambda x: kred.grad(np.exp)(x), ValueError, r"returns a scalar, not an array of shape \(3,\)"),
    (lambda x: kred.grad(lambda x: (x.sum(),))(x), ValueError, "returns a scalar, not a tuple"),
    (lambda x: kred.grad(lambda x: None)(x), TypeError, "returns a NoneType"),
    (lambda x: kred.grad(np.sum, 1)(x), ValueError, "wrt names the argument 1"),
    (lambda x: kred.grad(lambda x: x, (0, "x"))(x), ValueError, "names an argument twice"),
    (lambda x: kred.grad(np.sum, 0.5), TypeError, "wrt must be a position"),
    (lambda x: kred.grad(np.sum)("a"), TypeError, "an argument that is a str"),
    (lambda x: kred.grad(np.sum)(1j * x), TypeError, "an argument that is complex"),
    (lambda x: kred.grad(lambda x: np.abs(1j * x).sum())(x), TypeError, "no derivative of complex"),
    (lambda x: kred.grad(lambda x: np.sort(x)[0])(x), TypeError, "(?s)no derivative of sort.*test_grad.py"),
    (lambda x: kred.jvp(np.sum, x, x), TypeError, "must be tuples"),
    (lambda x: kred.jvp(np.sum, (x,), (x[1:],)), ValueError, r"tangents have the shapes \(2,\)"),
    (lambda x: kred.vjp(np.exp, x)[1](1.0), ValueError, "the cotangents have the shapes"),
    (
        lambda x: kred.grad(lambda a, b: (a * b).sum())(Duck(x), array_api_strict.asarray(x)),
        TypeError,
        "two libraries",
    ),
]


@pytest.mark.parametrize(
    ("mistake", "error", "message"), MISTAKES, ids=lambda v: v if isinstance(v, str) else ""
)
def test_bad_input_is_named(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(np.ones(3))
