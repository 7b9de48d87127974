"""kred.jit gives what the same function gives undecorated."""

import functools
import itertools
import pickle

import numpy as np
import pytest
import scipy.spatial.distance
import scipy.special
from scipy.special import erf, expit, logsumexp, softmax

import kred
from jit_support import (
    BINARY,
    CASES,
    EXPRESSIONS,
    UNARY,
    M,
    N,
    assert_like,
    clouds,
    dist,
    function_of,
    sweeps,
)
from support import ROOT, compilations, run_python


def check(function, *arguments):
    want = function(*map(np.copy, arguments))
    # The second call follows the first one's plan.
    for _ in range(2):
        assert_like(kred.jit(function)(*arguments), want)


@pytest.mark.parametrize("name", CASES)
def test_functions_as_people_write_them(name):
    case = CASES[name]
    check(case.function, *case.inputs(M, N, float))
    before = compilations()
    check(case.function, *case.inputs(41, 23, float))
    assert compilations() == before
    narrow = case.inputs(M, N, np.float32)
    got = kred.jit(case.function)(*narrow)
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, case.lazy(*narrow), rtol=1e-3, atol=1e-4)
    assert sweeps(kred.jit(case.function), *narrow) == sweeps(case.lazy, *narrow)


AT_SCALE = """
import sys
import numpy as np
import kred
from benchmarks.plain_cases import CASES

for name in sys.argv[1:] or CASES:
    arguments = CASES[name].inputs(50_000, 50_000, np.float32)
    function = CASES[name].function
    assert np.isfinite(kred.jit(function)(*arguments)).all(), name
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.parametrize(
    "names", [["Lennard-Jones energy"], pytest.param([], marks=pytest.mark.full)], ids=["one", "all"]
)
def test_memory_is_linear(names):
    result = run_python("-c", AT_SCALE, *names, cwd=ROOT)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) < 400 * 1024


def test_ufuncs():
    x, y = clouds(1)[0][:, 0] / 2, clouds(1)[1][:, 0] / 2 + 0.01

    def function(x, y):
        a, b = x[:, None] + y, x[:, None] * y + 0.1
        terms = [getattr(np, name)(a) for name in UNARY.split()] + [erf(a), expit(a), np.arccosh(1 + a)]
        terms += [getattr(np, name)(a, b) for name in BINARY.split()]
        return (
            np.stack([1.0 * term for term in terms], -1).sum(1),
            erf(x),
            np.round(np.arange(8) / 2 - 2 + 0 * a[..., None]).sum(1),
        )

    check(function, x, y)


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_an_expression(text):
    check(function_of(text), *clouds())


def test_an_argument_may_be_as_large_as_the_pairs():
    x, y, _ = clouds(40)
    check(lambda x, y, cost: (cost * dist(x, y), (cost * (x @ y.T)).sum(1)), x, y, dist(x, y))


def shifted(s, axis=1):
    return np.exp(s - s.max(axis, keepdims=True))


SOFTMAXES = [
    lambda s, v: (shifted(s) / shifted(s).sum(1, keepdims=True)) @ v,
    lambda s, v: shifted(s) @ v / shifted(s).sum(1)[:, None],
    lambda s, v: np.exp(s - logsumexp(s, 1, keepdims=True)) @ v,
    lambda s, v: (v.T @ (shifted(s.T, 0) / shifted(s.T, 0).sum(0))).T,
    lambda s, v: (softmax(s, 1)[:, :, None] * v).sum(1),
    lambda s, v: (e := np.exp((s - s.max(1)[:, None]) / 3)) @ v / e.sum(1, keepdims=True),
    lambda s, v: (s.max(1, keepdims=True) + np.log(shifted(s).sum(1, keepdims=True))).squeeze(1),
    lambda s, v: np.log(np.sum(shifted(s), axis=1)) + np.max(s, axis=1),
]


@pytest.mark.parametrize("spelling", SOFTMAXES)
def test_a_softmax_or_a_logsumexp_is_one_sweep(spelling):
    def function(x, y, b):
        return spelling(900 * x @ y.T, b)

    check(function, *clouds())
    assert sweeps(kred.jit(function), *clouds()) == 1


def test_an_extremum_and_its_index_share_a_sweep():
    assert sweeps(kred.jit(lambda x, y, b: (dist(x, y).min(1), dist(x, y).argmin(1))), *clouds()) == 1


def test_assignments():
    def function(x, y, b):
        d, total, sums = dist(x, x), np.zeros((len(x), len(y))), np.zeros((len(y), 3))
        np.fill_diagonal(d, np.inf)
        d[d > 0.9] = 0.9
        for k in range(3):
            total += np.abs(x[:, k, None] - y[:, k])
        labels, members = total.argmin(1), np.zeros((len(x), len(y)))
        members[np.arange(len(x)), labels] = 1
        np.add.at(sums, labels, x)
        out = np.empty_like(x)
        out[...] = x
        column, flipped = out[:, 0], out.T
        out[::2, 1:] = b[0, :2]
        out[:, 0] += 1
        column *= 2
        return d.min(1), members.sum(0), sums, out, column, flipped

    check(function, *clouds())


def test_scalars_are_immutable_and_numpys_have_dtypes():
    def function(x, n):
        total, history = (x > 0.5).sum(), []
        for _ in range(2):
            total /= 2
            history.append(total)
        return history, n * np.int64(10**6), n.astype(np.uint8) - np.int64(100), n.mean()

    got = kred.jit(function)(clouds()[0], np.int32([636_961, 7]))
    assert got[0][0] == 2 * got[0][1]
    assert (got[1].tolist(), got[2].tolist(), got[3]) == ([636_961_000_000, 7_000_000], [-67, -93], 318_484)


def test_views_and_copies_are_numpys():
    def function(x):
        a = x + 0
        same, column, flat = np.asarray(a, float), np.ascontiguousarray(a[:, 0]), a.T.ravel()
        same += 1
        column += 1
        return a, column, flat, np.divide(1, a, out=np.zeros_like(a), where=a > 1.5)

    check(function, clouds()[0])


def test_results_share_no_memory():
    x = np.ones((2, 3))
    results = [x, *kred.jit(lambda x: (x.copy(), x[0], x + 1, (x + 1).T))(x)]
    assert not any(np.shares_memory(*pair) for pair in itertools.combinations(results, 2))


def test_a_cast_rounds():
    def function(x, y, b):
        d = dist(x, y).astype(np.float32)
        return (d == d.min(1, keepdims=True)).sum(1)

    check(function, *clouds())


def test_stand_ins_equal_their_functions():
    def plain(x):
        return x

    def making(x):
        return x + np.ones(3)

    def function(x, first, second):
        return x * (first is plain) * {second: 2}.get(making, 0)

    check(lambda x: function(x, plain, making), np.ones(3))


def test_a_long_enclosed_array_is_traced():
    y = np.random.default_rng(0).random((2000, 3))
    assert sweeps(kred.jit(lambda x: x * dist(y, y).mean()), np.ones(3)) == 1
    with pytest.raises(TypeError, match="from outside the function is written to"):
        kred.jit(lambda x: np.add(x, y, out=y))(np.ones(3))


def test_arguments_are_never_changed():
    def step(x):
        x += 1
        return x

    x = np.zeros(3)
    assert (kred.jit(step)(x).tolist(), x.tolist()) == ([1] * 3, [0] * 3)


def test_constants_are_read_when_they_are_used_and_have_values():
    scale = np.ones(3)

    def function(x):
        terms, steps = [], np.zeros(2)
        steps[1] = 2
        for k in np.arange(1, 3):
            scale[:] = k * np.median(steps)
            terms.append(x * scale if steps.any() else 0)
        return terms

    check(function, clouds()[0])


def test_numbers_compile_nothing():
    @kred.jit
    def function(x, y, width):
        return np.exp(-dist(x, y) / width / 2).sum(1)

    x, y, _ = clouds()
    function(x, y, 0.3)
    before = compilations()
    for width in 1.0, 2, np.float64(7):
        assert_like(function(x, y, width), np.exp(-dist(x, y) / width / 2).sum(1))
    assert compilations() == before


def test_a_long_loop():
    def function(x, y, b):
        total = 0
        for _ in range(400):
            x = np.sin(x) + 0.1
            total = total + x
        return total

    check(function, *clouds())


def test_integers():
    x, y = (np.random.default_rng(0).integers(-(2**20), 2**20, (n, 3)) for n in (M, N))
    check(lambda x, y: (dist(x, y).min(1), (x[:, None] == y).sum((1, 2)), np.sqrt(dist(x, y)).sum(0)), x, y)


@kred.jit
def nested(points, *, scale=1.0, label=""):
    return {label: [dist(points["x"], points["y"][0]).min(1) * scale], "count": len(points["x"])}


def test_nested_arguments_and_results_and_pickling():
    x, y, _ = clouds()
    got = pickle.loads(pickle.dumps(nested))({"x": x, "y": (y,)}, scale=2, label="near")
    assert got["count"] == M
    assert_like(got["near"], [2 * dist(x, y).min(1)])


def test_helpers_methods_and_other_traced_functions():
    inner = kred.jit(lambda x, y: np.eye(len(x), len(y)) + dist(np.asarray(x), y))

    class Model:
        def weights(self, s):
            return softmax(s, 1)

    weights = functools.partial(Model().weights)
    x, y, b = clouds()
    assert_like(
        kred.jit(lambda x, y, b: weights(inner(x, y)) @ b)(x, y, b), softmax(np.eye(M, N) + dist(x, y), 1) @ b
    )


def test_the_array_api():
    def function(x, y):
        xp = x.__array_namespace__()
        d = xp.linalg.vector_norm(xp.expand_dims(x, axis=1) - y, axis=-1)
        return xp.sum(xp.pow(xp.astype(d < 0.5, xp.float64) + d, 2) @ y, axis=0) + xp.ones(
            3, dtype=x.dtype, device=x.device
        )

    x, y, _ = clouds()
    d = np.sqrt(dist(x, y))
    assert_like(kred.jit(function)(x, y), (((d < 0.5) + d) ** 2 @ y).sum(0) + 1)


def test_kreds_own_operations_can_be_traced():
    def function(x, y, b):
        gram = (-kred.Vi(y).sqdist(kred.Vj(y))).exp()
        return (-kred.Vi(x).sqdist(kred.Vj(y))).exp() @ gram.solve(
            2 * b, alpha=1.0, tol=1e-13
        ), kred.ops.nabla(x + 1)

    check(function, *clouds())


# Bad input

BIG = np.ones((50_000, 3))


def written_through_a_transpose(x):
    flipped = x.T
    flipped += 1


PLAIN = np.ones(3)
MISTAKES = [
    (lambda x: dist(x, x), ValueError, r"returns the whole of a pairwise array of shape \(50000, 50000\)"),
    (lambda x: x @ x.T, ValueError, "reduce it along one of its two long axes"),
    (lambda x: softmax(dist(x, x), 1), ValueError, "returns the whole"),
    (lambda x: np.eye(len(x)), ValueError, "returns the whole"),
    (lambda x: np.zeros((len(x), len(x))), ValueError, "returns the whole"),
    (lambda x: np.sort(dist(x, x)).sum(0), ValueError, "take a slice at one end"),
    (lambda x: np.sort(dist(x, x))[:, :20_000], ValueError, "as large as all the pairs"),
    (lambda x: np.cumsum(dist(x, x), 1)[:, 0], ValueError, "cumsum needs the whole"),
    (lambda x: dist(x, x).ravel().sum(), ValueError, "reshape needs the whole"),
    (lambda x: np.linalg.solve(dist(x, x) + np.eye(len(x)), x), ValueError, "use LazyTensor.solve"),
    (lambda x: (dist(x, x) @ dist(x, x)).sum(), ValueError, "pairwise array|all the pairs"),
    (lambda x: np.tile(x[:, 0], len(x)).sum(), ValueError, "reshape needs the whole"),
    (lambda x: np.median(dist(x, x)), TypeError, "median cannot be traced"),
    (lambda x: np.fft.fft(x), TypeError, "fft.fft cannot be traced"),
    (lambda x: np.max(x, initial=0), TypeError, "with these arguments.*initial"),
    (lambda x: scipy.spatial.distance.pdist(x), TypeError, "cannot be traced"),
    (lambda x: x if x.sum() > 0 else -x, TypeError, "control flow.*use np.where"),
    (lambda x: np.zeros(3).flat, TypeError, "flat cannot be traced"),
    (lambda x: dist(x, x)[~np.eye(len(x), dtype=bool)].mean(), TypeError, "a boolean mask"),
    (lambda x: float(x.sum()), TypeError, "convert it outside"),
    (lambda x: x[x[:, 0] > 0], TypeError, "a boolean mask"),
    (lambda x: np.add(x[0], 1, out=PLAIN), TypeError, "into a plain array"),
    (lambda x: dist(x.astype("uint8"), x.astype("uint8")).min(1), TypeError, "would wrap around"),
    (lambda x: np.abs(1j * x[:, None] - x).sum(1), TypeError, "complex"),
    (lambda x: x + x[:5], ValueError, "must broadcast"),
    (lambda x: x @ x, ValueError, "'@' got the shapes"),
    (lambda x: x.sum(2), ValueError, "axis 2 is out of bounds"),
    (lambda x: np.einsum("ij,j->k", x, x[0]), ValueError, "einsum got"),
    (lambda x: x[:, 3], IndexError, "index 3 is past"),
]


@pytest.mark.parametrize(
    ("function", "error", "message"), MISTAKES, ids=lambda v: v if isinstance(v, str) else ""
)
def test_a_mistake_is_shown_with_its_line(function, error, message):
    with pytest.raises(error, match=message) as caught:
        kred.jit(function)(BIG)
    lines = [f'{__file__}", line {function.__code__.co_firstlineno}\n', "jit_support.py"]
    assert any(line in str(caught.value) for line in lines)


def test_other_mistakes():
    with pytest.raises(TypeError, match="transposed view is written to"):
        kred.jit(written_through_a_transpose)(BIG)
    escaped = []
    kred.jit(escaped.append)(BIG)
    with pytest.raises(TypeError, match="after its function has returned"):
        escaped[0] + 1
    with pytest.raises(IndexError):
        kred.jit(lambda x, k: x[k, k])(BIG, np.array([3]))
    with pytest.raises(TypeError, match="argument 0 has dtype"):
        kred.jit(np.exp)(np.array(["a"]))
    with pytest.raises(TypeError, match="masked array"):
        kred.jit(np.exp)(np.ma.ones(3))
    with pytest.raises(TypeError, match="function must be callable"):
        kred.jit(3)
