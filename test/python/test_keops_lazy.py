"""The layer's lazy tensors on NumPy arrays, member by member."""

import copy
import pickle

import numpy as np
import pytest
from scipy.sparse.linalg import aslinearoperator, eigsh

import kred
from kred.keops._numpy import ComplexLazyTensor, LazyTensor, Pm, Vi, Vj
from sparse_support import as_keops, mask_of
from support import assert_alike, assert_close, assert_same, clouds, compilations, dense_sqdist

X, Y, B = clouds()
D = dense_sqdist(X, Y)
RANGES = as_keops(np.array([[1, 4]]), np.array([[0, 2], [4, 7]]), np.ones((1, 2), bool))
MASK = mask_of([[1, 4, 0, 2], [1, 4, 4, 7]], 5, 7)


def distances(x=X, y=Y):
    return ((LazyTensor(x[..., :, None, :]) - LazyTensor(y[..., None, :, :])) ** 2).sum(-1)


@pytest.mark.parametrize(
    ("tensor", "shape", "axis", "dtype"),
    [
        (LazyTensor(X[:, None]), (5, 1, 3), 0, "float64"),
        (LazyTensor(X[None].astype("f")), (1, 5, 3), 1, "float32"),
        (LazyTensor(X[None, None, :1].astype("e")), (1, 1, 1, 3), 2, "float16"),
        (LazyTensor(X, axis=1).T, (5, 1, 3), 0, "float64"),
        (LazyTensor(X[0]), (1, 1, 3), 2, "float64"),
        (LazyTensor(np.array(2.0)), (1, 1, 1), 2, "float64"),
        (Pm(X[:1]), (1, 1, 3), 2, "float64"),
        (LazyTensor([1.0, 2]), (1, 1, 2), 2, None),
        (LazyTensor(3), (1, 1, 1), 2, None),
        (LazyTensor((0, 4, 1)), (1, 1, 4), 1, None),
        (distances(), (5, 7, 1), None, "float64"),
    ],
)
def test_state(tensor, shape, axis, dtype):
    assert (tensor._shape, tensor.axis, tensor.dtype) == (shape, axis, dtype)
    assert tensor.shape == (shape[:-1] if shape[-1] == 1 else shape)
    assert (tensor.ni or 1, tensor.nj or 1, tensor.ndim) == shape[-3:]
    assert (tensor.dim(), tensor.nbatchdims) == (len(shape), len(shape) - 3)
    assert tensor.batchdims == (shape[:-3] or None)
    assert type(tensor) is LazyTensor
    assert f"shape: {tensor.shape}" in str(tensor)


def test_variables():
    tensor = Vi(X) * 2.0 + Vj(3, 3)
    assert [value is X for value in tensor.variables if hasattr(value, "shape")] == [1]
    assert [2.0] in [value for value in tensor.variables if isinstance(value, list)]
    assert (tensor.symbolic_variables, tensor.new_variable_index(), Vj(3, 3).ind) == (((3, 3, 1),), 4, 3)


def test_each_function_is_that_of_kred():
    """kred's own are checked against NumPy elsewhere."""

    def formulas(x, y):
        names = (
            "abs exp log xlogx sin cos asin acos atan sinxdivx sinc sqrt rsqrt square sign step relu round"
        )
        unary = [*names.split(), "sqnorm2", "norm2", "normalize", "sum", "min", "max", "argmin", "argmax"]
        binary = [
            "atan2",
            "power",
            "mod",
            "sqdist",
            "weightedsqnorm",
            "concat",
            "matvecmult",
            "vecmatmult",
            "tensorprod",
        ]
        return [
            *[getattr(x, name)() for name in unary],
            *[getattr(x, name)(y) for name in binary],
            *[
                getattr(x, name)(y, y)
                for name in ("clamp", "ifelse", "mod", "weightedsqdist", "grad", "diff")
            ],
            *[
                getattr(x * y, name)(y)
                for name in ("grad_matrix", "divergence", "laplacian", "trace_operator")
            ],
            *[x + y, x - y, x * y, x / y, x | y, x < y, x <= y, x > y, x >= y, x == y, x != y, -x, abs(x)],
            *[2 + x, 2 - x, 2 * x, 2 / x, 2**x, X[0] | x, x**3, x**0.3, x[1], x[:2], x[:, :, 2], x.norm(2)],
            *[x.elem(1), x.extract(1, 2), x[0].one_hot(4), x.bspline(y[0], k=1), x.softdtw_sqdist(y, 0.5)],
            *[x.keops_tensordot(y, [3], [3], [], [], [1, 0]), x.keops_kron(y, [3], [3]), x.cat((x, y, x), 2)],
            *[x.real2complex(), x.imag2complex(), x.exp1j(), x.concatenate((x, y)), x.T, x.t()],
        ]

    for ours, theirs in zip(formulas(Vi(X), Vj(Y)), formulas(kred.Vi(X), kred.Vj(Y)), strict=True):
        assert (ours.formula, ours.shape) == (theirs.formula, theirs.shape)


def test_the_keywords_of_keops():
    x, y = Vi(X), Vj(Y)
    assert x.clamp(other2=x, other1=y).formula == x.clamp(y, x).formula
    assert x.weightedsqdist(s=x, g=y).formula == x.weightedsqdist(y, x).formula
    assert x.grad(gradin=y, other=x).formula == x.grad(x, y).formula
    assert x.sum(dim=2, keepdim=True).formula == x.sum().formula
    assert x.subop(y, rversion=True).divop(y).formula == (+(y - x) / y).formula
    assert x.factorize(y).formula == x.auto_factorize().formula == x.formula


def test_functions_by_name():
    x, y = Vi(X), Vj(Y)
    tensors = (
        x.unary("Extract", 2, 1, 2),
        x.binary(y, "-", is_operator=True, rversion=True),
        x.binary(y, "SqDist", dimres=1, dimcheck="same"),
        x.ternary(0.5, y, "Clamp"),
        (x * y).binary(y, "Diff", opt_arg=x, opt_pos="middle"),
        x[:2].difference_matrix(y),
    )
    rows = np.broadcast_to(X[:, None], (5, 7, 3))
    differences = (rows[..., :2, None] - Y[:, None]).reshape(5, 7, 6)
    want = rows[..., 1:], Y - rows, D[..., None], np.clip(rows, 0.5, Y), Y * Y + 0 * rows, differences
    assert [tensor.ndim for tensor in tensors] == [array.shape[-1] for array in want]
    assert_close(LazyTensor.cat(tensors, -1).sum(1), np.concatenate(want, -1).sum(1))


def test_square_roots_at_zero():
    zero = Vi(np.zeros((2, 1)))
    for half in 0.5, np.float32(0.5):
        assert_same((zero**half).concat(zero**-half).sum(1), np.zeros((2, 2)))


def test_a_product_with_zero_is_an_integer_that_can_still_be_reduced():
    K = distances() * np.inf
    for zero in K * 0, 0.0 * K, 0 / K:
        assert isinstance(zero, int) and zero == 0
        assert_close((zero + distances()).sum(1)[:, 0], D.sum(1))
        assert_close((1 - zero / 2).exp() @ B, np.full((5, 1), np.e * B.sum()))
        assert_same(zero @ B, np.zeros((5, 1)))


def test_a_product_with_zero_keeps_its_shape_and_ranges():
    zero = 0.0 * distances()
    for product in zero * Vj(Y), Vj(Y) * zero, zero / Vj(Y), zero * (0 * Vj(Y)):
        assert product == 0
        assert_same(product.sum(1), np.zeros((5, 3)))
    zero.ranges = RANGES
    assert_close((zero * Vj(B)).exp() @ B, MASK @ B)


@pytest.mark.parametrize("kind", [int, float, np.float32, np.int64])
def test_new_numbers_compile_nothing_and_keep_their_precision(kind):
    def run(number):
        assert_close((distances() / number).clamp(-number, number).sum(1)[:, 0], D.sum(1) / float(number))

    run(kind(7))
    before = compilations()
    for number in 3, 1000, 11:
        run(kind(number))
    assert compilations() == before


def test_lists_and_numpy_scalars_leave_the_dtype_alone():
    x = X.astype(np.float32)
    for weights in [1, 2, 0.5], [True, np.int64(2), np.float64(0.5)]:
        for factor in weights, Pm(weights):
            assert_close((np.sqrt(2) * Vi(x) * factor).sum(1), np.sqrt(2) * X * weights, dtype=np.float32)


def test_a_reduction_takes_every_option_of_genred():
    with pytest.warns(UserWarning, match="dtype= is ignored"):
        assert_close(distances().sum(1, dtype="float32", rec_multVar_highdim=1)[:, 0], D.sum(1))


def test_reductions_and_their_twins():
    K, weights = distances(np.stack([X, X])), np.exp(D)
    order = D.argsort(1)[:, :2]
    least, largest = D.min(1, keepdims=True), D.max(1, keepdims=True)
    cases = {
        "sum": ({}, D.sum(1, keepdims=True)),
        "min_argmin": ({}, (least, order[:, :1])),
        "max": ({}, largest),
        "argmax": ({}, D.argmax(1)[:, None]),
        "Kmin_argKmin": ({"K": 2}, (np.sort(D)[:, :2], order)),
        "logsumexp": ({"weight": Vj(B)}, np.log(weights @ B)),
        "sumsoftmaxweight": ({"weight": Vj(Y)}, weights @ Y / weights.sum(1, keepdims=True)),
    }
    for name, (options, want) in cases.items():
        for got in getattr(K, name)(axis=2, **options), getattr(K, f"{name}_reduction")(dim=-2, **options):
            assert_alike(got, np.stack([want, want], -3))
    raw = K.reduction("Max_SumShiftExp", axis=2)
    assert_close(raw[1], np.c_[largest, np.exp(D - largest).sum(1)])


def test_an_empty_cluster_takes_no_point():
    centres = np.r_[np.full((1, 3), np.nan), Y]
    assert_same(distances(X, centres).argmin(dim=1)[:, 0], 1 + D.argmin(1))


def test_matrix_products():
    K, out = distances(), np.empty(5)
    assert_close(K @ Y, D @ Y)
    assert_close(K @ Y[:, :0], D @ Y[:, :0])
    assert_close(K.rmatvec(X[:, 0]), X[:, 0] @ D)
    assert_close(K.__matmul__(B[:, 0], out=out, sum_scheme="block_sum"), out)
    assert_close(out, D @ B[:, 0])
    assert_close(distances(np.stack([X, X])) @ B[:, 0], np.tile(out, 2))
    assert_close(Vi(X[:, :1]) @ B, X[:, :1] * B.sum())
    assert_close(distances(X[:1], Y[:1]).matvec(B[0]), D[0, :1] * B[0])


def test_scipy():
    matrix = np.exp(-dense_sqdist(Y, Y))
    for operator in (-distances(Y, Y)).exp(), aslinearoperator((-distances(Y, Y)).exp()):
        np.testing.assert_allclose(eigsh(operator, 2)[0], np.linalg.eigvalsh(matrix)[-2:])


def test_results_inherit_ranges_and_backend():
    K = distances()
    K.ranges, K.backend = RANGES, "CPU"
    other = distances()
    other.ranges = copy.deepcopy(RANGES)
    for tensor in abs(K), Vj(B).clamp(K, K), Pm(1.0) * K, (K + other) / 2, K[0], K.join(other), K.init():
        assert tensor.backend == "CPU" and tensor.ranges is RANGES
    assert_close(K @ B, D * MASK @ B)
    assert_close(K.T @ X, (D * MASK).T @ X)
    assert_close(K.sum(1, ranges=None)[:, 0], D.sum(1))
    assert_close(distances().sum(0, ranges=RANGES)[:, 0], (D * MASK).sum(0))
    other.ranges = other.T.ranges
    with pytest.raises(ValueError, match="different values of the attribute 'ranges'"):
        K + other


def test_symbolic_variables():
    x, y, g = Vi(1, 3), Vj(0, 3), Pm(2, 1)
    total = (g * x.sqdist(y) * Vj(B) + Vi(1, 3)[::2].sum()).sum(1)
    want = 2 * D @ B + 7 * X[:, ::2].sum(1, keepdims=True)
    for routine in total, pickle.loads(pickle.dumps(total)):
        assert_close(routine(Y, X, np.array([[2.0]])), want)
    assert_close(x.sqdist(y).T.sum(0)(Y, X, backend="CPU")[:, 0], D.sum(1))
    nearest = x.sqdist(y).argmin(1)
    nearest.ranges = RANGES
    assert_same(nearest(Y, X)[:, 0], np.where(MASK, D, np.inf).argmin(1))
    assert_same(nearest(Y, X, ranges=None)[:, 0], D.argmin(1))


def test_assigned_batch_axes_shift_the_axis():
    x, y = Vi(0, 3), Vj(1, 3)
    x.batchdims = (2,)
    assert_close(x.sqdist(y).sum(2)(np.stack([X, X]), Y[None])[1, :, 0], D.sum(1))


def test_symbolic_calculus():
    y, u = Vj(1, 3), Pm(2, 3)
    gradient = Vi(0, 3).sqdist(y).grad(Vi(0, 3), 1)
    trace = (Vi(0, 3) * (y | u)).trace_operator(u)
    assert_close(gradient.concat(trace).sum(1)(X, Y), np.c_[2 * (X[:, None] - Y).sum(1), X @ Y.sum(0)])


def test_a_deferred_reduction_reads_its_arrays_when_called():
    x = X.copy()
    total = distances(x).sum(1, call=False)
    x *= 2
    assert_close(total()[:, 0], dense_sqdist(x, Y).sum(1))


def test_every_form_of_solve():
    K, symbolic = (-distances(Y, Y)).exp(), (-Vi(0, 3).sqdist(Vj(1, 3))).exp()
    options, unknown = {"alpha": 0.5, "eps": 1e-10}, Vj(2, 1)
    want = np.linalg.solve(np.exp(-dense_sqdist(Y, Y)) + 0.5 * np.eye(7), B)
    for got in (
        K.solve(B, **options),
        K.solve(B[:, 0], **options)[:, None],
        K.solve(Vj(B), **options),
        K.solve(LazyTensor(B[:, None]), call=False)(**options),
        K.solve(Vi(0, 1), **options)(B),
        symbolic.solve(Vi(2, 1), **options)(Y, Y, B),
        sum([symbolic * Vj(2, 1), symbolic * unknown], 0)
        .__truediv__(2)
        .solve(Vi(2, 1), unknown)(Y, Y, B, **options),
    ):
        assert_alike(got, want, atol=1e-8)
    np.testing.assert_allclose((-distances(Y[:1], Y[:1])).exp().solve(B[:1], alpha=1), B[:1] / 2)


@pytest.mark.parametrize("unit", [1e-4, 1e-9, 1e-200])
def test_a_solve_in_small_units(unit):
    want = np.linalg.solve(np.exp(-dense_sqdist(Y, Y)) + np.eye(7), B)
    np.testing.assert_allclose((-distances(Y, Y)).exp().solve(unit * B, alpha=1) / unit, want, atol=3e-4)


def test_a_solve_keeps_float16():
    y, b = Y.astype(np.float16), B.astype(np.float16)
    got = (-distances(y, y)).exp().solve(b, alpha=1)
    assert got.dtype == np.float16
    np.testing.assert_allclose(got, np.linalg.solve(np.exp(-dense_sqdist(Y, Y)) + np.eye(7), B), atol=2e-3)


def test_a_solve_with_nan_ends():
    with pytest.warns(kred.ConvergenceWarning):
        assert np.isnan((-distances(Y, Y)).exp().solve(B * np.nan, alpha=1)).all()


def test_complex_tensors():
    Z, W = X + 1j * X[::-1], Y - 2j
    z, w = LazyTensor(Z[:, None].astype(np.complex64)), Vj(W.astype(np.complex64))
    assert (type(z), type(z.real), type(1j * z.imag)) == (ComplexLazyTensor, LazyTensor, ComplexLazyTensor)
    assert (z.shape, z._shape, z.ndim, z.dtype) == ((5, 1, 3), (5, 1, 6), 6, "complex64")
    got = ((z**2 + 1) * 2.0 / w.conj() - 1 / z + z.angle() * abs(w) + (1j * z.real).exp()).sum(-1).sum(1)
    z = Z[:, None]
    want = (z**2 + 1) * 2.0 / W.conj() - 1 / z + np.angle(z) * abs(W) + np.exp(1j * z.real)
    assert got.dtype == np.complex64
    np.testing.assert_allclose(got, want.sum((1, 2))[:, None], rtol=1e-5)
    out = np.empty_like(Z)
    assert (LazyTensor((0, 6, 0), is_complex=True) * 1j).sum(1)(Z, out=out) is out
    np.testing.assert_allclose(out, 1j * Z)


def test_deep_formulas_and_copies():
    tensor = distances()
    for _ in range(3000):
        tensor = -tensor
    for clone in copy.copy(tensor), copy.deepcopy(tensor), pickle.loads(pickle.dumps(tensor)):
        assert type(clone) is LazyTensor
        assert_close(clone.sum(1)[:, 0], D.sum(1))


K, TOTAL = distances(), Vi(0, 3).sqdist(Vj(1, 3)).sum(1)

MISTAKES = [
    (lambda: LazyTensor(X), ValueError, "could be indexed by i or by j"),
    (lambda: Vi(X[:, None]), ValueError, "leave axis= out"),
    (lambda: LazyTensor((0, 3)), ValueError, "the three integers"),
    (lambda: LazyTensor((0, 3, 5)), ValueError, "category must be 0 to 2"),
    (lambda: LazyTensor((0, 3, 0), is_complex=True), ValueError, "holds pairs"),
    (lambda: LazyTensor().exp(), AttributeError, "the LazyTensor is empty"),
    (lambda: K.median, AttributeError, "kred's layer for KeOps has no LazyTensor.median"),
    (lambda: K + Vi(Y), ValueError, "5 points indexed by i, and another has 7"),
    (lambda: K + None, TypeError, "unsupported operand"),
    (lambda: K(), ValueError, "only the result of a reduction"),
    (lambda: K.sum(3), ValueError, "axis must be -3 to 2"),
    (lambda: K.sum(1, keepdim=True), TypeError, "unexpected keyword argument 'keepdim'"),
    (lambda: K.argKmin(8, 1), ValueError, "8"),
    (lambda: K.min(1, sum_scheme="kahan_scheme"), ValueError, "for the reductions that sum"),
    (lambda: K @ X, ValueError, r"needs \(7,\)"),
    (lambda: K @ Vj(B), TypeError, "must be an array"),
    (lambda: K.solve(B), ValueError, r"must be 7 by 7, not \(5, 7\)"),
    (lambda: (Vi(0, 3) * Vi(1, 3)).sum(1)(X, Y), ValueError, "argument 1 has 7 rows, but argument 0 has 5"),
    (lambda: (Vi(X) * Pm(0, 3)).sum(1)(X[0, :2]), ValueError, r"argument 0 has shape \(2,\)"),
    (lambda: K.solve(Vi(X) + 1), ValueError, "must be an array or a variable"),
    (lambda: Vi(X).solve(X, var=Vi(0, 3)), ValueError, "var must be a symbolic Vj of width 3"),
    (lambda: K.unary("Exp(x0)+Exp"), ValueError, "must name a function"),
    (lambda: K.unary("Median").sum(1), ValueError, "unknown function 'Median'"),
    (lambda: K.binary(Vi(X), "Add", dimcheck="same"), ValueError, r"dimensions \[1, 3\]"),
    (lambda: (1j * K).min(1), TypeError, "min needs real tensors"),
    (lambda: LazyTensor.cat((), 2), ValueError, "at least one"),
    (lambda: Vi(0, 3)[1:, :], ValueError, "last axis only"),
    (lambda: TOTAL(X), ValueError, "takes 2, but got 1"),
    (
        lambda: TOTAL(X, B),
        ValueError,
        r"argument 1 has shape \(7, 1\), but must have shape \(..., points, 3\)",
    ),
    (lambda: TOTAL.exp(), AttributeError, "call it first"),
    (lambda: Vi(-1, 3).sum(1), ValueError, "position -1"),
]


@pytest.mark.parametrize(("mistake", "error", "words"), MISTAKES, ids=[case[2] for case in MISTAKES])
def test_mistakes(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
