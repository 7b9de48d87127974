"""Functions in dense NumPy, as people write them, each with the same job in lazy tensors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from kred import Vi, Vj

K = 8


def squared_distances(x: Any, y: Any) -> Any:
    return ((x[:, None, :] - y[None, :, :]) ** 2).sum(-1)


def _lazy_distances(x: Any, y: Any) -> Any:
    return ((Vi(x) - Vj(y)) ** 2).sum(-1)


def kernel_density(x: Any, y: Any, bandwidth: float = 0.3) -> Any:
    u = (x[:, None] - y[None]) / bandwidth
    return np.mean(np.exp(-0.5 * np.sum(u**2, axis=-1)), axis=1) / (2 * np.pi * bandwidth**2) ** 1.5


def _kernel_density(x: Any, y: Any, bandwidth: float = 0.3) -> Any:
    u = (Vi(x) - Vj(y)) / bandwidth
    return (-0.5 * (u**2).sum(-1)).exp().mean(1)[:, 0] / (2 * np.pi * bandwidth**2) ** 1.5


def log_density(x: Any, y: Any) -> Any:
    logits = -squared_distances(x, y) / 0.02
    top = logits.max(axis=1, keepdims=True)
    return top[:, 0] + np.log(np.exp(logits - top).sum(axis=1)) - np.log(len(y))


def _log_density(x: Any, y: Any) -> Any:
    return (-_lazy_distances(x, y) / 0.02).logsumexp(1)[:, 0] - np.log(len(y))


def sinkhorn(x: Any, y: Any, eps: float = 0.5) -> Any:
    gibbs = np.exp(-squared_distances(x, y) / eps)
    v = np.ones_like(y[:, 0])
    for _ in range(2):
        u = 1 / (gibbs @ v) / len(x)
        v = 1 / (gibbs.T @ u) / len(y)
    return u[:, None] * (gibbs @ (v[:, None] * y))


def _sinkhorn(x: Any, y: Any, eps: float = 0.5) -> Any:
    gibbs = (-_lazy_distances(x, y) / eps).exp()
    v = np.ones_like(y[:, 0])
    for _ in range(2):
        u = 1 / (gibbs @ v) / len(x)
        v = 1 / (u @ gibbs) / len(y)
    return u[:, None] * (gibbs @ (v[:, None] * y))


def log_sinkhorn(x: Any, y: Any, eps: float = 0.05) -> Any:
    cost = squared_distances(x, y) / 2
    g = np.zeros_like(y[:, 0])
    for _ in range(2):
        f = -eps * logsumexp((g[None, :] - cost) / eps, axis=1)
        g = -eps * logsumexp((f[:, None] - cost) / eps, axis=0)
    return f.mean() + g.mean()


def _log_sinkhorn(x: Any, y: Any, eps: float = 0.05) -> Any:
    cost = _lazy_distances(x, y) / 2
    g = np.zeros_like(y[:, :1])
    for _ in range(2):
        f = -eps * ((Vj(g) - cost) / eps).logsumexp(1)
        g = -eps * ((Vi(f) - cost) / eps).logsumexp(0)
    return f.mean() + g.mean()


def chamfer(x: Any, y: Any) -> Any:
    d = np.linalg.norm(x[:, None] - y[None], axis=-1)
    return d.min(axis=1).mean() + d.min(axis=0).mean()


def _chamfer(x: Any, y: Any) -> Any:
    d = (Vi(x) - Vj(y)).norm2()
    return d.min(1).mean() + d.min(0).mean()


def hausdorff(x: Any, y: Any) -> Any:
    return np.abs(x[:, np.newaxis] - y).sum(2).min(1).max()


def _hausdorff(x: Any, y: Any) -> Any:
    return (Vi(x) - Vj(y)).abs().sum(-1).min(1).max()


def k_means(x: Any, centres: Any) -> Any:
    labels = np.argmin(squared_distances(x, centres), axis=1)
    members = (labels[:, None] == np.arange(len(centres))).astype(x.dtype)
    return members.T @ x / np.maximum(members.sum(0), 1)[:, None]


def _k_means(x: Any, centres: Any) -> Any:
    labels = _lazy_distances(x, centres).argmin(1).astype(x.dtype)
    members = Vi(labels) == Vj(np.arange(len(centres), dtype=x.dtype)[:, None])
    return (members * Vi(x)).sum(0) / np.maximum(members.sum(0), 1)


def n_body(x: Any, y: Any, b: Any) -> Any:
    steps = y[None, :, :] - x[:, None, :]
    cubes = (np.sum(steps * steps, axis=2) + 0.01) ** -1.5
    return np.einsum("ij,ijk,j->ik", cubes, steps, b[:, 0])


def _n_body(x: Any, y: Any, b: Any) -> Any:
    steps = Vj(y) - Vi(x)
    return (((steps * steps).sum(-1) + 0.01) ** -1.5 * steps * Vj(b[:, :1])).sum(1)


def lennard_jones(x: Any) -> Any:
    r2 = squared_distances(x, x) + 0.5
    six = 1 / r2**3
    return 2 * np.sum(np.where(np.eye(len(x), dtype=bool), 0, six**2 - six))


def _lennard_jones(x: Any) -> Any:
    six = 1 / (_lazy_distances(x, x) + 0.5) ** 3
    places = np.arange(len(x), dtype=x.dtype)[:, None]
    return 2 * ((Vi(places) == Vj(places)) - 0.5).ifelse(0, six**2 - six).sum(1).sum()


def attention(q: Any, k: Any, v: Any) -> Any:
    scores = q @ k.T / np.sqrt(q.shape[-1])
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights @ v


def _attention(q: Any, k: Any, v: Any) -> Any:
    return ((Vi(q) | Vj(k)) / q.shape[-1] ** 0.5).sumsoftmaxweight(Vj(v), 1)


def causal_attention(q: Any, k: Any, v: Any) -> Any:
    is_past = np.arange(len(q))[:, None] >= np.arange(len(k))
    return softmax(np.where(is_past, np.einsum("id,jd->ij", q, k) / 4, -np.inf), axis=1) @ v


def _causal_attention(q: Any, k: Any, v: Any) -> Any:
    i, j = (np.arange(len(own), dtype=q.dtype)[:, None] for own in (q, k))
    return (Vi(i) - Vj(j)).ifelse((Vi(q) | Vj(k)) / 4, -np.inf).sumsoftmaxweight(Vj(v), 1)


def mmd(x: Any, y: Any, gamma: float = 2.0) -> Any:
    def kernel(a: Any, b: Any) -> Any:
        return np.exp(-gamma * ((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T))

    return kernel(x, x).mean() + kernel(y, y).mean() - 1.5 * kernel(x, y).mean()


def _mmd(x: Any, y: Any, gamma: float = 2.0) -> Any:
    def mean(a: Any, b: Any) -> Any:
        norms = Vi((a**2).sum(1, keepdims=True)) + Vj((b**2).sum(1, keepdims=True))
        return (-gamma * (norms - (Vi(2 * a) | Vj(b)))).exp().mean(1).mean()

    return mean(x, x) + mean(y, y) - 1.5 * mean(x, y)


def rbf_interpolation(x: Any, y: Any, b: Any) -> Any:
    r = np.sqrt(((x[:, None] - y) ** 2).sum(axis=2))
    return np.dot(r**2 * np.log(np.clip(r, 1e-10, None)), b)


def _rbf_interpolation(x: Any, y: Any, b: Any) -> Any:
    r = _lazy_distances(x, y).sqrt()
    return (r**2 * r.maximum(1e-10).log()) @ b


def matern_prediction(x: Any, y: Any, b: Any) -> Any:
    s = np.sqrt(5) * np.linalg.norm(x[:, None, :] - y[None, :, :], axis=-1) / 0.7
    return ((1 + s + s**2 / 3) * np.exp(-s)) @ b[:, 0]


def _matern_prediction(x: Any, y: Any, b: Any) -> Any:
    s = 5**0.5 * (Vi(x) - Vj(y)).norm2() / 0.7
    return ((1 + s + s**2 / 3) * (-s).exp()) @ b[:, 0]


def mean_shift(x: Any, y: Any) -> Any:
    w = np.exp(-squared_distances(x, y) / 0.2)
    return (w[:, :, None] * y).sum(1) / w.sum(1)[:, None]


def _mean_shift(x: Any, y: Any) -> Any:
    return (-_lazy_distances(x, y) / 0.2).sumsoftmaxweight(Vj(y), 1)


def shepard(x: Any, y: Any, b: Any) -> Any:
    w = 1 / (squared_distances(x, y) + 1e-3)
    return (w / w.sum(axis=1, keepdims=True)) @ b


def _shepard(x: Any, y: Any, b: Any) -> Any:
    w = 1 / (_lazy_distances(x, y) + 1e-3)
    return (w / Vi(w.sum(1))) @ b


def neighbour_regression(x: Any, y: Any, b: Any) -> Any:
    nearest = np.argsort(squared_distances(x, y), axis=1)[:, :K]
    return b[nearest].mean(axis=1)


def _neighbour_regression(x: Any, y: Any, b: Any) -> Any:
    return b[_lazy_distances(x, y).argKmin(K, 1)].mean(axis=1)


def outlier_score(x: Any) -> Any:
    return np.sqrt(np.sort(squared_distances(x, x), axis=1)[:, 1 : K + 1]).mean(1)


def _outlier_score(x: Any) -> Any:
    return np.sqrt(_lazy_distances(x, x).Kmin(K + 1, 1)[:, 1:]).mean(1)


class Plain(NamedTuple):
    function: Callable[..., Any]
    lazy: Callable[..., Any]
    arrays: int
    width: int = 3

    def inputs(self, m: int, n: int, dtype: Any) -> list[Any]:
        """The first `arrays` of: M points, N points, and a signal on those."""
        rng = np.random.default_rng(0)
        return [rng.random((rows, self.width)).astype(dtype) for rows in (m, n, n)[: self.arrays]]


CASES = {
    "Kernel density": Plain(kernel_density, _kernel_density, 2),
    "Log density": Plain(log_density, _log_density, 2),
    "Sinkhorn": Plain(sinkhorn, _sinkhorn, 2),
    "Sinkhorn, in logs": Plain(log_sinkhorn, _log_sinkhorn, 2),
    "Chamfer distance": Plain(chamfer, _chamfer, 2),
    "Hausdorff distance": Plain(hausdorff, _hausdorff, 2),
    "k-means step": Plain(k_means, _k_means, 2),
    "N-body forces": Plain(n_body, _n_body, 3),
    "Lennard-Jones energy": Plain(lennard_jones, _lennard_jones, 1),
    "Attention": Plain(attention, _attention, 3, 16),
    "Causal attention": Plain(causal_attention, _causal_attention, 3, 16),
    "MMD": Plain(mmd, _mmd, 2),
    "RBF interpolation": Plain(rbf_interpolation, _rbf_interpolation, 3),
    "Matérn prediction": Plain(matern_prediction, _matern_prediction, 3),
    "Mean shift": Plain(mean_shift, _mean_shift, 2),
    "Shepard interpolation": Plain(shepard, _shepard, 3),
    "k-NN regression": Plain(neighbour_regression, _neighbour_regression, 3),
    "Outlier score": Plain(outlier_score, _outlier_score, 1),
}
