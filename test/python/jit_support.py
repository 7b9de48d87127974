"""What the tests of kred.jit and kred.grad share."""

import sys
from unittest import mock

import numpy as np
import scipy.spatial.distance
import scipy.special

import kred
from support import ROOT

sys.path.append(str(ROOT))
from benchmarks.plain_cases import CASES  # noqa: F401

M, N = 66, 81


def clouds(width=3):
    rng = np.random.default_rng(0)
    return [rng.random((rows, width)) for rows in (M, N, N)]


def dist(x, y):
    return ((x[:, None] - y[None]) ** 2).sum(-1)


def assert_like(got, want, tolerance=1e-10):
    """The same nesting, shapes, dtypes and values."""
    if isinstance(want, (list, tuple)):
        assert len(got) == len(want)
        for pair in zip(got, want, strict=True):
            assert_like(*pair, tolerance)
        return
    assert isinstance(got, (np.ndarray, np.generic))
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=tolerance, atol=tolerance)


def sweeps(function, *arguments):
    """How many kernels one call runs."""
    plain = kred.Kernel._results
    count = []

    def results(self, given, device):
        count.append(all(isinstance(value, (np.ndarray, float)) for value in given))
        return plain(self, given, device)

    def call(self, *given, device=None, ranges=None):
        found = self._results(given, device)
        return tuple(found) if self._gives_tuple else found[0]

    with mock.patch.multiple(kred.Kernel, _results=results, __call__=call):
        function(*arguments)
    return sum(count)


UNARY = (
    "sqrt square exp expm1 exp2 log log1p log2 log10 sin cos tan tanh sinh cosh arcsin arccos arctan arctanh"
)
UNARY += " abs sign floor ceil trunc rint reciprocal negative positive sinc"
UNARY += " isnan isinf isfinite logical_not deg2rad"
BINARY = "add subtract multiply divide power floor_divide remainder arctan2 hypot minimum maximum logaddexp"
BINARY += " less less_equal greater greater_equal equal not_equal logical_and logical_or logical_xor"

EXPRESSIONS = [
    # Reductions
    *[f"dist(x, y).{op}({axis})" for op in ("sum", "max", "argmin", "mean", "var") for axis in (0, 1)],
    *["dist(x, y).sum()", "dist(x, y).min()", "(1 + dist(x, y) / 99).prod(1)", "dist(x, y).std(1, ddof=1)"],
    "dist(x, y).min(1, keepdims=True), dist(x, y).argmin(1)",
    "(x[:, None] - y).max((1, 2)), (x[:, None] * y).sum((0, 1)), (x[:, None] - y).argmax(0)",
    "(x[:, None] - y).argmin(2).sum(1), (x[:, None] + y).prod(2).mean(0)",
    "(dist(x, y) < 0.2).sum(1), (dist(x, y) < 0.01).any(0), np.all(dist(x, y) > 0.01, axis=1)",
    "((dist(x, y) < 0.5) & ~(dist(x, y) < 0.1)).mean(), (dist(x, y) < 0.1).argmax(1)",
    "np.average(dist(x, y), 1, b[:, 0]), np.minimum.reduce(dist(x, y))",
    "np.sum(dist(x, y), 1, where=b[:, 0] > 0.5)",
    "(10 * dist(x, y)).astype(int).sum(1), np.nan_to_num(np.where(dist(x, y) < 0.1, np.nan, 1.0)).sum(0)",
    "[np.linalg.norm(x[:, None] - y, p, axis=2).sum(1) for p in (1, 2, 3, np.inf)]",
    # Products
    "np.exp(-dist(x, y)) @ b, x[:, 0] @ dist(x, y), x.T @ dist(x, y), x[:, 0] @ dist(x, y) @ b[:, 1]",
    "np.tanh(x @ y.T).sum(0), np.inner(x, y).max(1), np.outer(x[:, 0], b[:, 0]).min(1)",
    "np.tensordot(dist(x, y), b[:, :, None] * y[:, None], 1), np.dot(dist(y, x).T, b)",
    "(x @ y.T) @ b",
    "x @ b[:3], x.T @ x, np.linalg.solve(x.T @ x + np.eye(3), x.T @ dist(x, y).min(1))",
    "np.einsum('ijd,de,ije->ij', x[:, None] - y, b[:3], x[:, None] - y).min(1)",
    "(((x[:, None] - y) @ b[:3]) ** 2).sum(-1).sum(1)",
    "np.einsum('ijd,ije->ide', x[:, None] - y, np.sin(x[:, None] * y))",
    "np.einsum('id,jd,je', x, y, b).sum(), np.einsum('ii->i', dist(x, x + 1)), np.einsum('...d,...d', x, x)",
    "np.cross(x[:, None] - y, b).sum(1), np.subtract.outer(x[:, 0], y[:, 0]).max(0)",
    "((x[:, None] - y)[..., None] * b[:, None, :2]).max(2).sum(1)",
    # Axes
    "((x.T[:, :, None] - y.T[:, None]) ** 2).sum(0).min(1), (x.T[:, :, None] * y.T[:, None]).sum(2)",
    "np.exp(-dist(x, y) / b[:2, 0, None, None]).sum(-1), np.exp(-dist(x, y)[..., None] / b[:2, 0]).sum(1)",
    "np.exp(-dist(x, y) / b[:2, 0, None, None]).sum((0, 2))",
    "(np.stack([x, 2 * x])[:, :, None] - np.stack([y, b])[:, None]).max(2)",
    "softmax(np.stack([x, 2 * x]) @ np.stack([y, b]).swapaxes(1, 2), -1) @ np.stack([b, y])",
    "np.einsum('ijh,jh->ih', softmax(x[:, None] * y, 1), b), logsumexp(x[:, None] * y, 0)",
    "(np.expand_dims(x, 1) - y.reshape(1, -1, 3)).transpose(2, 1, 0).max(1)",
    "np.moveaxis(x[:, None] - y, 0, -1).sum(-1)",
    "(np.tile(x[:, None], (1, len(y), 1)) - np.repeat(y[None], len(x), 0)).max(1)",
    "np.broadcast_to(x[:, :1], (len(x), len(y))).sum(1), np.multiply(*np.meshgrid(x[:, 0], y[:, 0])).sum(1)",
    "(x[:, :, None] * x[:, None]).mean(0), dist(x[:, :1] * b[0], y).min(1)",
    "(x.reshape(6, -1, 1, 3) - y).max(2), dist(x[:1], y), dist(x, y[:2]), dist(x, y[:0]).sum(1)",
    # Indices
    "np.hypot((x[:, None] - y)[..., 0], (x[:, None] - y)[:, :, -1]).sum(1)",
    "dist(x, y)[3], dist(x, y)[:, -1], dist(x, y)[5:, ::-2].sum(0), dist(x, y)[[4, -1, 2]], dist(x, y)[2, 3]",
    "np.diag(dist(x, y)), np.trace(dist(x, y), 1), np.triu(dist(x, y), 1).sum(), np.tril(dist(x, y)).sum(0)",
    "dist(x, y)[np.arange(len(x)), dist(x, y).argmax(1)], y[dist(x, y).argmin(1)]",
    "np.take_along_axis(np.exp(dist(x, y)), np.argsort(dist(x, y))[:, :4], 1)",
    "np.sort(dist(x, y))[:, 3], np.sort(dist(x, y), 0)[:2], np.argsort(dist(x, y))[:, -3:]",
    "np.argsort(-dist(x, y))[:9, :3], np.argsort(dist(x, y))[:, ::-1][:, :3]",
    "np.sqrt(np.sort(dist(x, y)))[:, 1:3]",
    "np.sort(np.partition(dist(x, y), 3)[:, :3]), np.sort(x[:, None] - y, 1)[:, :2]",
    "np.bincount(dist(x, y).argmin(1), minlength=len(y)), np.bincount(dist(x, y).argmin(1), x[:, 0], len(y))",
    "x[[0, 2], 1:], x[[[0], [1]], [2, 0]], x[None, :, [1]], x[::-1, 0], x[np.arange(len(x)) % 2 == 0]",
    "np.stack([x, x])[[1, 0], :, 2], np.cumsum(x, 0), np.sort(x, 0), np.diff(x, axis=0), np.roll(x, 2, 0)",
    "np.concatenate([x, y]).mean(0), np.array([x[0, 0], 1.0]), np.column_stack([x[:, 0], x]), np.flip(x)",
    # An array that is already as large as the pairs
    "(np.ones((len(x), len(y))) * dist(x, y)).sum(1), (np.eye(len(x)) + dist(x, x)).min(1)",
    # Entries compared with their own array
    "(x @ y.T > np.diag(x @ y.T)[:, None]).sum(1), (np.exp(dist(x, y)) <= np.exp(dist(x, y))[:, 3:4]).sum(1)",
    "(np.sin(x @ y.T) == np.sin(x @ y.T)[np.arange(len(x)), dist(x, y).argmin(1)][:, None]).sum(1)",
    "[(d == d.min(1, keepdims=True)).sum(1) for d in [np.exp(-dist(x, y) / 0.3) * 1.7 + x[:, :1] * b[:, 0]]]",
    "dist(x, y).argmin(), np.nanmax(np.where(dist(x, y) > 0.5, np.nan, dist(x, y)), 0), np.diff(x, 2, 0)",
    "np.isclose(dist(x, y), 0.3, atol=0.1).sum(1), logsumexp(-1e5 * dist(x, y), 1, b[:, 0] > 0.5)",
    # Softmax
    "log_softmax(-dist(x, y), 1).sum(0), softmax(dist(x, y), 0).T @ x, softmax(dist(x, y)).sum(1)",
    "scipy.special.logsumexp(-dist(x, y), 1, b[:, 0]), logsumexp(dist(x, y))",
    "np.logaddexp.reduce(dist(x, y), 1)",
    "logsumexp(x, 1), softmax(x, 0), logsumexp(x[:, None] - y, 2).sum(1)",
    "[cdist(x, y, m).min(1) for m in ('euclidean', 'sqeuclidean', 'cityblock', 'cosine')]",
]


def function_of(text, parameters="x, y, b"):
    special = {name: getattr(scipy.special, name) for name in ("erf", "log_softmax", "logsumexp", "softmax")}
    names = globals() | special | {"cdist": scipy.spatial.distance.cdist}
    return eval(f"lambda {parameters}: ({text})", names)
