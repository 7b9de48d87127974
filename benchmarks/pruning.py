"""Pruned calls, beside SciPy's k-d tree and kred's own dense ones. All run on one thread."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from .cases import Array
from .contenders import KRED
from .machine import describe_machine
from .reference import WrongResultError
from .report import Findings, Verdict, number, table, times, verdict_table

MILLION, K, SIGMA, TOL = 1_000_000, 10, 0.02, 1e-6
POINTS = ["x=Vi(3)", "y=Vj(3)"]
METRICS = {"L2": ("SqDist(x, y)", 2), "L1": ("Sum(Abs(x - y))", 1)}
# In the upper half-space, the hyperbolic distance rises with this.
HYPERBOLIC = "SqDist(x, y) / ((Elem(x, 2) + 0.5) * (Elem(y, 2) + 0.5))"

# A table and its verdicts.
Part = tuple[str, list[Verdict]]


@contextmanager
def _dense() -> Iterator[None]:
    os.environ["KRED_PRUNE"] = "0"
    try:
        yield
    finally:
        del os.environ["KRED_PRUNE"]


def _seconds(job: Callable[[Array], Any], cloud: Array, rounds: int = 3) -> float:
    """The best of some calls. Each has the points in a new order, so none reuses an ordering."""
    best = np.inf
    for _ in range(rounds):
        shuffled = np.random.default_rng().permutation(cloud)
        start = time.perf_counter()
        job(shuffled)
        best = min(best, time.perf_counter() - start)
    return float(best)


def _uniform(count: int, width: int = 3) -> Array:
    return np.random.default_rng(0).random((count, width), np.float32)


def _nearest(formula: str, width: int = 3) -> Callable[..., Any]:
    import kred

    kernel = kred.compile(formula, [f"x=Vi({width})", f"y=Vj({width})"], "KMin_ArgKMin", k=K)
    return lambda x, rows=slice(None): kernel(x[rows], x)


def _checked(job: Callable[..., Any], cloud: Array) -> Callable[..., Any]:
    """A few rows alone run dense."""
    rows = slice(None, None, len(cloud) // 200)
    if not np.array_equal(job(cloud)[1][rows], job(cloud, rows)[1]):
        raise WrongResultError("pruned neighbours are not the dense ones")
    return job


def _neighbours() -> Part:
    from scipy.spatial import cKDTree
    from sklearn.datasets import load_sample_image

    def by_tree(p: int, x: Array) -> Any:
        return cKDTree(x).query(x, K, p=p)

    normal = np.random.default_rng(0).standard_normal((MILLION, 3), np.float32)
    clouds = {
        "1M uniform": (_uniform(MILLION), 3),
        "1M on a sphere": (normal / np.linalg.norm(normal, axis=1, keepdims=True), 3),
        "273k colours": (load_sample_image("china.jpg").reshape(-1, 3).astype(np.float32), 1),
    }
    rows, verdicts = [], []
    for metric, (formula, p) in METRICS.items():
        for name, (cloud, wanted) in clouds.items():
            ours = _seconds(_checked(_nearest(formula), cloud), cloud)
            theirs = _seconds(partial(by_tree, p), cloud, 1)
            rows.append([f"{name}, {metric}", number(ours), number(theirs), times(theirs / ours)])
            target = f"10-NN, {name}, {metric}: {wanted}× cKDTree"
            verdicts.append(Verdict(target, times(theirs / ours), theirs / ours >= wanted))
    return table(["10 nearest neighbours", "kred", "cKDTree", "kred's lead"], rows), verdicts


def _against_dense() -> Part:
    import kred

    rows, gains = [], {}

    def add(name: str, job: Callable[..., Any], cloud: Array, rounds: int, part: int = 1) -> None:
        """The median round. Dense calls take one `part` of the rows."""
        pairs = []
        for _ in range(rounds):
            with _dense():
                dense = part * _seconds(partial(job, rows=slice(len(cloud) // part)), cloud, 1)
            pairs.append((_seconds(job, cloud, 1), dense))
        pruned, dense = sorted(pairs, key=lambda pair: pair[0] / pair[1])[rounds // 2]
        gains[name] = dense / pruned
        rows.append([name, number(pruned), number(dense), times(gains[name])])

    cloud = _uniform(MILLION)
    for name, formula in ("10-NN, 1M, L2", METRICS["L2"][0]), ("10-NN, 1M, hyperbolic", HYPERBOLIC):
        add(name, _checked(_nearest(formula), cloud), cloud, 5, part=250)

    gauss = kred.compile("Exp(-g * SqDist(x, y)) * b", [*POINTS, "b=Vj(1)", "g=Pm(1)"])
    gradient = gauss.vjp(["x", "y", "b"])

    def blur(x: Array, rows: slice = slice(None), sigma: float = SIGMA, gradients: bool = False) -> Any:
        b = np.ones((len(x), 1), np.float32)
        arguments = x[rows], x, b, 0.5 / sigma**2
        return gradient(*arguments, b[rows], tol=TOL) if gradients else gauss(*arguments, tol=TOL)

    cloud = _uniform(200_000)
    add("Gaussian sum, 200k", blur, cloud, 11, part=10)
    add("Its gradients", partial(blur, gradients=True), cloud, 11, part=10)

    futile = "Wide Gaussian, 20k", "10-NN, 20k in 7-D"
    add(futile[0], partial(blur, sigma=0.5), _uniform(20_000), 21)
    add(futile[1], _nearest(METRICS["L2"][0], 7), _uniform(20_000, 7), 21)

    own_gain = gains["10-NN, 1M, hyperbolic"] / gains["10-NN, 1M, L2"]
    cost = 1 / min(gains[name] for name in futile) - 1
    verdicts = [
        Verdict("A hyperbolic metric gains as much over dense as L2", times(own_gain), own_gain >= 1),
        *[
            Verdict(f"{name}: {wanted}× dense", f"{gains[name]:.1f}×", gains[name] >= wanted)
            for name, wanted in [("Gaussian sum, 200k", 16), ("Its gradients", 12)]
        ],
        Verdict("Where pruning cannot help, it costs under 5%", f"{cost:.1%}", cost < 0.05),
    ]
    return table(["Job", "By default", "Dense", "Gain"], rows), verdicts


def _growth() -> list[Verdict]:
    job, cloud = _nearest(METRICS["L2"][0]), _uniform(MILLION)
    repeated = np.where(np.arange(MILLION)[:, None] % 2 == 0, cloud, np.float32(0.5))
    small, large, tied = (_seconds(_checked(job, own), own) for own in (cloud[::10], cloud, repeated))
    return [
        Verdict("10-NN: ten times the points in 15× the time", times(large / small), large <= 15 * small),
        Verdict("10-NN: half the points the same, in twice the time", times(tied / large), tied <= 2 * large),
    ]


def measure_pruning() -> Findings:
    """One block, which holds its own verdicts and machine."""
    import kred

    threads = kred.get_num_threads()
    kred.set_num_threads(1)
    try:
        parts, growth = [_neighbours(), _against_dense()], _growth()
    finally:
        kred.set_num_threads(threads)
    verdicts = [verdict for _, own in parts for verdict in own] + growth
    texts = [*(text for text, _ in parts), verdict_table(verdicts), describe_machine([KRED])]
    return Findings({"pruning": "\n\n".join(texts)}, verdicts)
