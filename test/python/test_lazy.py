"""Lazy tensors: shapes, slices, sharing and errors. Each function's value is checked in test_functions."""

import copy
import inspect
import itertools
import pickle

import numpy as np
import pytest

from kred import LazyTensor, Pm, Vi, Vj
from support import assert_close, assert_same, clouds, compilations, dense_gaussian, dense_sqdist


def dense(tensor):
    """Every entry, with shape (batch..., M, N, width), by giving each column features of its own."""
    *batch, m, n, width = tensor._shape
    assert tensor.sum(-3).shape == (*batch, n, width)
    if n == 0:
        return np.zeros(tensor._shape)
    return Vj(np.eye(n)).tensorprod(tensor).sum(-2).reshape(*batch, m, n, width)


def pair(m=5, n=7):
    """A tensor of width 3 that tells every row and column apart, and the same as an array."""
    x, y, _ = clouds(m, n)
    return Vi(x) - 2 * Vj(y), x[:, None] - 2 * y[None]


@pytest.mark.parametrize(
    ("make", "given", "shape"),
    [
        (LazyTensor, (5, 1, 3), (5, 1, 3)),
        (LazyTensor, (1, 7, 3), (1, 7, 3)),
        (LazyTensor, (1, 1, 3), (1, 1, 3)),
        (LazyTensor, (0, 1, 3), (0, 1, 3)),
        (LazyTensor, (1, 0, 3), (1, 0, 3)),
        (LazyTensor, (2, 4, 5, 1, 1), (2, 4, 5, 1, 1)),
        (LazyTensor, (2, 1, 1, 3), (2, 1, 1, 3)),
        (LazyTensor, (3,), (1, 1, 3)),
        (LazyTensor, (), (1, 1, 1)),
        (lambda x: LazyTensor(x, axis=0), (5, 3), (5, 1, 3)),
        (lambda x: LazyTensor(x, axis=1), (7, 3), (1, 7, 3)),
        (Vi, (2, 5, 3), (2, 5, 1, 3)),
        (Vj, (2, 7, 3), (2, 1, 7, 3)),
        (Pm, (2, 3), (2, 1, 1, 3)),
    ],
)
def test_shapes_of_operands(make, given, shape):
    values = np.random.default_rng(0).random(given)
    tensor = make(values)
    assert tensor._shape == shape
    assert tensor.shape == (shape[:-1] if shape[-1] == 1 else shape)
    assert (*tensor.batchdims, tensor.ni, tensor.nj, tensor.ndim) == shape
    assert (tensor.dim(), tensor.nbatchdims) == (len(shape), len(shape) - 3)
    assert_close(tensor.sum(-2), values.reshape(shape).sum(-2))


def test_dtype_is_that_of_the_result():
    single = Vi(np.ones((2, 3), np.float32))
    for tensor in single * 2.0, single * np.float64(2), single ** np.float64(2), single ** np.float64(0.3):
        assert tensor.dtype == tensor.sum(1).dtype
    assert (single * 2.0).dtype == (single ** np.float64(0.3)).dtype == "float32"
    assert (single * [1.0]).dtype == Vi([[1, 2]]).dtype == "float64"


def test_it_prints_its_shape_and_formula():
    x, y, _ = clouds(dtype=np.float32)
    d = Vi(x) - Vj(y)
    kernel = (-0.5 * (d**2).sum(-1)).exp()
    assert repr(kernel) == "<kred.LazyTensor of shape (5, 7), float32: Exp(p0 * Sum((x0 - y0) ** 2))>"
    assert (d / -d).formula == "t0 = x0 - y0; t0 / (-t0)"


def test_arrays_are_held_by_reference():
    for dtype in float, int:
        x = np.zeros((2, 1), dtype)
        tensor = Vi(x) + 1
        x += 2
        assert tensor.sum(1).tolist() == [[3], [3]]


def test_raw_operands_on_either_side():
    tensor, array = pair()
    column, vector = np.arange(5.0)[:, None, None], np.array([1.0, 2.0, 3.0])

    def expression(t):
        return (
            (1 - t) / 3 + 2 / (t - 9) + vector * t - column + 2**t + np.float32(3) * +t + (t < 0) - [1, 2, 4]
        )

    assert_close(dense(expression(tensor)), expression(array))
    assert_close(dense(vector | tensor), (array @ vector)[..., None])
    assert_close(dense(abs(tensor).sinc()), np.sinc(abs(array)))
    assert_close(dense(tensor.norm(2)), np.linalg.norm(array, axis=-1, keepdims=True))


def test_an_unknown_operand_gets_its_own_turn():
    class Other:
        def __radd__(self, _):
            return "mine"

    tensor, _ = pair()
    assert tensor + Other() == "mine"
    assert tensor not in [None]


@pytest.mark.parametrize("batch", [(), (2, 3)])
def test_every_spelling_of_an_axis(batch):
    x, y, _ = clouds()
    x = np.broadcast_to(x, (*batch, 5, 3))
    tensor, array = Vi(x) * Vj(y), x[..., None, :] * y
    for axis in -3, -2, len(batch), np.int64(len(batch) + 1):
        for got in tensor.sum(axis), tensor.sum(dim=axis), tensor.sum_reduction(axis=axis):
            assert_close(got, array.sum(axis))
    for summed in tensor.sum(), tensor.sum(-1), tensor.sum(dim=-1), tensor.sum(len(batch) + 2):
        assert summed.formula == "Sum(x0 * y0)"


def test_each_reduction_has_a_twin():
    tensor = pair()[0].sum(-1)
    weight = {"weight": tensor.abs()}
    plain = ["sum", "prod", "min", "max", "argmin", "argmax", "min_argmin", "max_argmax", "logsumexp"]
    cases = [(name, {}) for name in plain] + [
        (name, {"K": 2}) for name in ("Kmin", "argKmin", "Kmin_argKmin")
    ]
    for name, options in [*cases, ("sumsoftmaxweight", weight)]:
        twin = getattr(tensor, f"{name}_reduction")
        assert_same(twin(dim=1, **options), getattr(tensor, name)(axis=1, **options))


@pytest.mark.parametrize("width", [1, 2, 7, 37])
def test_product_of_the_features(width):
    x, _, _ = clouds(width=width)
    want = x.prod(1, keepdims=True)
    assert_close(Vi(x).prod().sum(1), want, want)


def test_shapes_of_k_min():
    tensor, array = pair()
    assert_close(tensor.Kmin(2, 1), np.sort(array, 1)[:, :2])
    assert_close(tensor[0].Kmin(2, 0), np.sort(array[..., 0], 0)[:2].T)


@pytest.mark.parametrize(("m", "n"), list(itertools.product([0, 1, 4], [0, 1, 6])))
def test_matrix_products_of_every_size(m, n):
    x, y, b = clouds(m, n)
    lazy = (-((LazyTensor(x[:, None]) - LazyTensor(y[None])) ** 2).sum(-1)).exp()
    matrix, a = np.exp(-dense_sqdist(x, y)), x[:, :1]
    assert lazy.shape == (m, n)
    assert_close(lazy @ b, matrix @ b)
    assert_close(lazy.matvec(b[:, 0]), matrix @ b[:, 0])
    assert_close(lazy.rmatvec(a), matrix.T @ a)
    assert_close(lazy.T @ a[:, 0], matrix.T @ a[:, 0])
    assert_close(a[:, 0] @ lazy, a[:, 0] @ matrix)
    assert_close(a.T @ lazy, a.T @ matrix)


def test_matrix_products_with_batches_and_columns():
    rng = np.random.default_rng(0)
    x, y, b = rng.random((2, 1, 5, 3)), rng.random((7, 3)), rng.random((4, 7, 6))
    lazy = (-Vi(x).sqdist(Vj(y))).exp()
    assert_close(lazy @ b, dense_gaussian(x, y, b, 1))
    assert_close(lazy @ b[0, :, 0], dense_gaussian(x, y, b[0, :, 0], 1))


def test_matrix_products_with_no_columns():
    lazy = Vi(np.ones((2, 5, 1), np.float32)) * Vj(np.ones((7, 1), np.float32))
    assert_same(lazy @ np.ones((7, 0), np.float32), np.zeros((2, 5, 0), np.float32))
    assert_same(np.ones((0, 5)) @ lazy, np.zeros((2, 0, 7)))


def test_reductions_of_one_point_clouds():
    x, y, _ = clouds(1, 7)
    distances, want = LazyTensor(x[:, None]).sqdist(LazyTensor(y[None])), dense_sqdist(x, y)
    assert_same(distances.argKmin(2, 1), want.argsort()[:, :2])
    assert_same(distances.argKmin(1, 0), np.zeros((7, 1), np.int64))
    assert_close(distances.logsumexp(0), want.T)
    with pytest.raises(ValueError, match="2"):
        distances.Kmin(2, 0)


def test_a_weight_may_bring_axes_of_its_own():
    x, y, _ = clouds()
    weights = np.stack([y, 2 * y])
    assert_close(Vi(x[:, :1]).sumsoftmaxweight(Vj(weights), -2), np.repeat(weights.mean(1)[:, None], 5, 1))


@pytest.mark.parametrize("key", [0, -1, np.int8(1), *np.s_[:, 1:, :-1, ::2, ::-1, 1:99]], ids=str)
def test_feature_indexing(key):
    tensor, array = pair()
    want = array[..., key] if isinstance(key, slice) else array[..., key, None]
    for taken in tensor[key], tensor[..., key], tensor[:, :, key]:
        assert_close(dense(taken), want)


@pytest.mark.parametrize("make", [Vi, Vj, Pm])
@pytest.mark.parametrize("key", np.s_[::-1, 1::2, 700:5:-3, 3::999], ids=str)
def test_a_stepped_slice_of_an_operand_is_a_view(make, key):
    x = np.zeros((4, 784))
    taken = make(x)[key]
    x += np.random.default_rng(0).random(x.shape)
    assert len(taken.formula) < 20
    assert_same(dense(taken), dense(make(x[:, key])))


def test_an_ellipsis_stands_for_the_leading_axes():
    x = np.random.default_rng(0).random((2, 5, 3))
    for points in x, x[0]:
        tensor, array = Vi(points) - 2 * Vj(x[0]), points[..., None, :] - 2 * x[0]
        for key in np.s_[...], np.s_[..., 1:, 1:], np.s_[..., 1:, :2, :]:
            assert_close(dense(tensor[key]), array[key])


def test_methods_know_their_names():
    for name, member in inspect.getmembers(LazyTensor, inspect.isfunction):
        assert getattr(LazyTensor, member.__name__) is member, name
    tensor, array = pair()
    assert_close(pickle.loads(pickle.dumps(tensor.sum))(1), array.sum(1))
    with pytest.raises(TypeError, match=r"LazyTensor\.sum\(\) got an unexpected keyword argument 'keepdims'"):
        tensor.sum(1, keepdims=True)


def test_mod_takes_the_keywords_of_keops():
    tensor, array = pair()
    assert_close(dense(tensor.mod(modulus=1, offset=-0.5)), (array + 0.5) % 1 - 0.5)


def test_random_chains_of_slices_and_transposes():
    rng = np.random.default_rng(0)
    slices = np.s_[:, :, 1:, :-1, ::-1, ::2, 2:3, -2::-2, :99, 1:1]
    for _ in range(150):
        tensor, array = pair(*rng.choice([1, 5, 6], 2))
        tensor, array = tensor[0], array[..., :1]
        for step in rng.integers(4, size=4):
            if step == 0:
                tensor, array = tensor.T, array.swapaxes(0, 1)
            else:
                key = tuple(slices[k] for k in rng.integers(len(slices), size=2))
                tensor, array = tensor[key], array[key]
        assert tensor._shape == array.shape
        assert_close(tensor.sum(0), array.sum(0))
        assert_close(tensor.sum(1), array.sum(1))


def test_a_sliced_row_broadcasts_and_can_be_sliced_again():
    tensor, array = pair()

    def expression(t):
        return ((t - t[2:3, :]) * t[:, -1:])[3:, 1:4]

    assert_close(dense(expression(tensor)), expression(array))
    assert_close(dense(tensor[1:3, ::2, 1:]), array[1:3, ::2, 1:])


def test_slices_and_transposes_leave_batch_axes_alone():
    x = np.random.default_rng(0).random((2, 5, 3))
    tensor, array = Vi(x) - 2 * Vj(x[0]), x[:, :, None] - 2 * x[0]
    assert_close(dense(tensor[1:, :2].t()), array[:, 1:, :2].swapaxes(1, 2))
    assert_close(dense(tensor[:, 1:, :2, 0]), array[:, 1:, :2, :1])


def test_concatenation():
    tensor, array = pair()
    want = np.concatenate([array, array[..., :1], np.full((5, 7, 1), 2.0)], -1)
    assert_close(dense(LazyTensor.concatenate((tensor, tensor[0], 2))), want)
    assert_close(dense(LazyTensor.cat([tensor, tensor[0], 2], dim=2)), want)


def test_sharing_survives():
    tensor, array = pair()
    for _ in range(100):
        tensor = tensor + tensor
    assert len(tensor.formula) < 2000
    assert len(repr(tensor)) < 400
    assert_close(tensor.sum(1), 2.0**100 * array.sum(1))


def test_sharing_survives_transposes():
    tensor, array = pair(5, 5)
    for _ in range(60):
        tensor, array = tensor + tensor.T, array + array.swapaxes(0, 1)
    assert len(tensor.formula) < 3000
    assert_close(tensor.sum(1), array.sum(1))


def test_depth_is_no_limit():
    tensor, array = pair()
    tensor = tensor[0]
    for _ in range(5000):
        tensor = -tensor
    assert len(repr(tensor)) < 400
    for clone in tensor, copy.deepcopy(tensor), pickle.loads(pickle.dumps(tensor)), tensor.T.T:
        assert_close(clone.sum(1), array[..., :1].sum(1))


def test_hundreds_of_scalars():
    tensor, array = pair()
    tensor, array = tensor[0], array[..., :1]
    for step in range(150):
        tensor, array = tensor * 0.99 + step, array * 0.99 + step
    assert_close(tensor.sum(1), array.sum(1))


def test_too_many_operations_are_refused():
    tensor, _ = pair()
    for _ in range(100_001):
        tensor = tensor.sin()
    with pytest.raises(ValueError, match=r"100,?000"):
        tensor.sum(1)


def test_too_many_numbers_are_refused():
    tensor = sum([1.0] * 9_998, pair()[0])
    with pytest.raises(ValueError, match="holds 10001 arrays and numbers, past the limit of 10000"):
        tensor.sum(1)


def test_the_values_of_scalars_are_not_structure():
    tensor, array = pair()
    tensor, array = tensor.abs() + 1, abs(array) + 1

    def run(a, b, exponent):
        got = ((tensor * a + b).clamp(a, 9) + tensor**exponent).sum(1)
        assert_close(got, (np.clip(array * a + b, a, 9) + array**exponent).sum(1))

    run(2.0, 3.0, 0.3)
    before = compilations()
    for a, b, exponent in (2.0, 2.0, 0.7), (1, 0, 1.1), (-1, -1, -0.1), (True, 9, 70):
        run(a, b, exponent)
    assert compilations() == before


K = Vi(np.ones((5, 3))) - Vj(np.ones((7, 3)))
BATCHED = Vi(np.ones((2, 5, 1))) - Vj(np.ones((7, 1)))
TWO = np.ones(2)

MISTAKES = [
    (lambda: LazyTensor(np.ones((5, 3))), ValueError, r"\(5, 3\).*kred.Vi or kred.Vj"),
    (lambda: LazyTensor(np.ones((5, 7, 3))), ValueError, r"\(5, 7, 3\), but must be \(..., M, 1, D\)"),
    (lambda: LazyTensor(np.ones((5, 1, 0))), ValueError, "last axis must have 1 to"),
    (lambda: LazyTensor(np.ones((5, 3)), axis=3), ValueError, "axis must be 0 to 2, not 3"),
    (lambda: Vi(np.ones(5)), ValueError, r"argument of Vi has shape \(5,\)"),
    (lambda: Vj(2.0), ValueError, r"argument of Vj has shape \(\)"),
    (lambda: Pm(np.broadcast_to(1.0, 2**24 + 1)), ValueError, "1 to 16777216 features"),
    (lambda: K + TWO, ValueError, r"'\+' got widths 3 and 2"),
    (lambda: K | TWO, ValueError, r"'\|' got widths 3 and 2"),
    (lambda: K + np.ones((5, 3)), ValueError, r"right operand of '\+' has shape \(5, 3\)"),
    (lambda: K + "1", TypeError, r"right operand of '\+' holds strings"),
    (lambda: K < 1j, TypeError, "'<' needs real tensors"),
    (lambda: K + None, TypeError, "unsupported operand"),
    (lambda: K + Vi(np.ones((6, 3))), ValueError, "5 points indexed by i, and another has 6"),
    (lambda: K * Vj(np.ones((0, 3))), ValueError, "7 points indexed by j, and another has 0"),
    (lambda: BATCHED + Pm(np.ones((3, 1))), ValueError, r"batch shapes \(2,\) and \(3,\)"),
    (lambda: K.clamp(0, TWO), ValueError, "'clamp' got widths 3 and 2"),
    (lambda: K.clamp(None, 1), TypeError, "argument 'a' of clamp"),
    (lambda: K.sqdist(TWO), ValueError, "'sqdist' got widths 3 and 2"),
    (lambda: K.weightedsqnorm(TWO), ValueError, "S has width 2, but a vector of width 3 needs 1, 3 or 9"),
    (lambda: K.matvecmult(TWO), ValueError, "width, 3, is not a multiple of the vector's, 2"),
    (lambda: K.vecmatmult(TWO), ValueError, "width, 2, is not a multiple of the vector's, 3"),
    (lambda: K.tensorprod(K[0].one_hot(2**23)), ValueError, "width of an outer product must be 1 to"),
    (lambda: K.one_hot(4), ValueError, "width 1, not 3"),
    (lambda: K.round(0.5), TypeError, "d must be an integer"),
    (lambda: K.extract(2, 2), ValueError, "number of features, d, must be 1, not 2"),
    (lambda: K.norm(1), ValueError, "norm works on the feature axis"),
    (lambda: K[3], ValueError, "feature index must be -3 to 2, not 3"),
    (lambda: K[[0, 1]], TypeError, "feature index must be an integer, not list"),
    (lambda: K[2:1], ValueError, "none of the tensor's 3 features"),
    (lambda: K[0, 1], TypeError, "rows and columns are taken by slices"),
    (lambda: K[:, :, :, 0], ValueError, "index a lazy tensor with"),
    (lambda: BATCHED[:, 1:, 1:], ValueError, "index a lazy tensor with"),
    (lambda: BATCHED[1:, :, :, 0], ValueError, "index a lazy tensor with"),
    (lambda: LazyTensor.cat([]), ValueError, "at least one"),
    (lambda: LazyTensor.cat(K), TypeError, "a sequence of tensors"),
    (lambda: LazyTensor.cat([K, K], 0), ValueError, "concatenate works on the feature axis"),
    (lambda: K.sum(3), ValueError, "axis must be -3 to 2, not 3"),
    (lambda: K.sum(1.0), TypeError, "axis must be an integer"),
    (lambda: K.sum((0, 1)), TypeError, "axis must be an integer, not tuple"),
    (lambda: K.sum(0, dim=1), TypeError, "axis or dim, not both"),
    (lambda: BATCHED.sum(0), ValueError, "axis 0 is a batch axis"),
    (lambda: K.min_argmin(), TypeError, "axis is missing: i is axis 0 or -3, and j is axis 1 or -2"),
    (lambda: K[0].logsumexp(1, K), TypeError, "after the axis goes by name"),
    (lambda: K.weightedsqnorm(np.eye(3)), ValueError, "for a matrix that is a parameter"),
    (lambda: K[..., :, :, :, 0], ValueError, "after '...' or one ':'"),
    (lambda: np.where(K > 0, K, 0), TypeError, "use its methods"),
    (lambda: K.sum_reduction(-1), ValueError, "not the feature axis"),
    (lambda: K.Kmin(0, 1), ValueError, "K must be 1 to"),
    (lambda: K.logsumexp(1), ValueError, r"^logsumexp needs a tensor of width 1, not .* \(5, 7, 3\)"),
    (lambda: K.sumsoftmaxweight(K, 1), ValueError, "^sumsoftmaxweight needs a tensor of width 1"),
    (lambda: K[0].logsumexp(1, weight=Vj(np.ones((6, 1)))), ValueError, "7 points indexed by j"),
    (lambda: K @ np.ones(7), ValueError, "width 1"),
    (lambda: K[0] @ np.ones(5), ValueError, r"shape \(5,\), but a tensor of shape \(5, 7\) needs \(7,\)"),
    (lambda: K[0] @ np.ones((1, 2)), ValueError, r"needs \(7,\) or \(..., 7, E\)"),
    (lambda: K[0] @ 2.0, ValueError, r"shape \(\)"),
    (lambda: K[0].rmatvec(np.ones(7)), ValueError, r"argument 'v' of rmatvec .* needs \(5,\)"),
    (lambda: BATCHED @ np.ones((3, 7, 1)), ValueError, "batch shapes"),
    (lambda: bool(K > 0), TypeError, "no truth value"),
    (lambda: np.asarray(K), TypeError, "reduce it"),
    (lambda: list(K), TypeError, "not iterable"),
]


@pytest.mark.parametrize(("mistake", "error", "words"), MISTAKES, ids=[case[2] for case in MISTAKES])
def test_a_mistake_is_refused_where_it_is_made(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()
