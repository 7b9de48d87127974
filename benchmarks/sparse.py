"""Block-sparse ranges that keep a tenth of the pairs, against the dense call."""

from functools import partial

import numpy as np

from .cases import GAUSSIAN, GAUSSIAN_GRADIENTS, Array, Case, Result
from .contenders import KRED
from .reference import KRED_TOLERANCE, WrongResultError
from .report import Findings, Verdict, number, table, times
from .worker import Session, best_in_turns, start_workers

SIDE = 20_000
CLUSTERS = SIDE // 100
KEPT = 0.1
WANTED = 7


def _pattern() -> tuple[Array, Array, Array]:
    """The ranges of the clusters of i and of j, with 50 to 150 points each, and the pairs of them to keep."""
    rng = np.random.default_rng(0)
    sides = []
    for _ in "ij":
        ends = rng.uniform(50, 150, CLUSTERS).cumsum()
        cuts = np.rint(np.append(0, ends) * SIDE / ends[-1]).astype(np.int64)
        sides.append(np.stack([cuts[:-1], cuts[1:]], 1))
    keep = rng.permutation(CLUSTERS**2).reshape(CLUSTERS, CLUSTERS) < KEPT * CLUSTERS**2
    return sides[0], sides[1], keep


def _check(case: Case, blocks: Array, result: Result, dense: Result) -> None:
    """The sums against float64, and the gradients by way of the pairs that were left out."""
    x, y, b, g = (array.astype(np.float64) for array in case.inputs())
    want, scale = np.zeros((2, SIDE, 1))
    for first, end, first_j, end_j in blocks:
        kernel = np.exp(-g * np.square(x[first:end, None] - y[first_j:end_j]).sum(-1))
        want[first:end] += kernel @ b[first_j:end_j]
        scale[first:end] += kernel @ abs(b[first_j:end_j])
    sums = result[0] if case.gradients else result
    if not (abs(sums - want) <= KRED_TOLERANCE[case.dtype] * scale).all():
        raise WrongResultError(f"{case.title} with ranges: kred's sums are wrong")
    for got, whole in zip(result, dense, strict=True) if case.gradients else ():
        if not abs(got - whole).max() <= 1e-4 * abs(whole).max():
            raise WrongResultError(f"{case.title} with ranges: kred's gradients are wrong")


def measure_ranges() -> Findings:
    # Imported here, so that the peers can be timed without a build of kred.
    from kred.ranges import from_mask

    ranges_i, ranges_j, keep = _pattern()
    blocks, others = from_mask(ranges_i, ranges_j, keep), from_mask(ranges_i, ranges_j, ~keep)
    share = ((blocks[:, 1] - blocks[:, 0]) * (blocks[:, 3] - blocks[:, 2])).sum() / SIDE**2
    findings, rows = Findings(), []
    with start_workers([KRED, KRED]) as (dense, sparse):
        for case in GAUSSIAN.resized(SIDE), GAUSSIAN_GRADIENTS.resized(SIDE):
            whole = dense.call(Session.prepare, "kernel_run", case)
            rest = sparse.call(Session.time_once, "sparse_run", case, others)[1]
            result = sparse.call(Session.time_once, "sparse_run", case, blocks)[1]
            _check(case, blocks, result, tuple(map(np.subtract, whole, rest)) if case.gradients else whole)
            # Both are timed over as many pairs, so that neither can dodge the machine's noise.
            timers = [partial(dense.call, Session.seconds), partial(sparse.call, Session.seconds, 10)]
            seconds = best_in_turns(timers, rounds=5, seconds=2)
            gain = seconds[0] / seconds[1]
            rows.append([case.title, f"{share:.1%}", *(number(1e3 * s) for s in seconds), times(gain)])
            target = f"{case.title}, a tenth of the pairs in blocks of about 100: {WANTED}× dense"
            findings.verdicts.append(Verdict(target, times(gain), gain >= WANTED))
    findings.blocks["ranges"] = table(["Job", "Pairs kept", "Dense, ms", "Ranges, ms", "Gain"], rows)
    return findings
