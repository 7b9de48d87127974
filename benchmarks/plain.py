"""Dense NumPy functions under kred.jit, beside the same jobs in lazy tensors."""

import time
from collections.abc import Sequence

import numpy as np

from .cases import Array
from .contenders import KRED, Contender
from .machine import describe_machine
from .reference import WrongResultError
from .report import Findings, Verdict, number, table, verdict_table
from .worker import Session, Worker, start_workers

SIDE = 50_000
MOST_RATIO = 1.1
# One array of all the pairs would take 10,000.
MOST_MEGABYTES = 100


def _time_in_pairs(workers: Sequence[Worker]) -> Array:
    """A machine's speed drifts by more than the target allows, so only neighbouring calls are compared."""
    rounds: list[list[float]] = []
    end = time.perf_counter() + 8
    while len(rounds) < 5 or time.perf_counter() < end:
        step = -1 if len(rounds) % 2 else 1
        rounds.append([worker.call(Session.seconds) for worker in workers[::step]][::step])
    return np.array(rounds)


def measure_plain(contenders: Sequence[Contender], side: int = SIDE) -> Findings:
    """One block, which holds its own verdicts and machine. A smaller `side` is for trying the code."""
    if KRED not in contenders:
        return Findings()
    # Imported here, so that the other sections run without SciPy.
    from .plain_cases import CASES

    rows, ratios, sizes = [], [], []
    with start_workers([KRED, KRED]) as workers:
        for name in CASES:
            traced, lazy = (
                worker.call(Session.time_once, "plain_run", name, side, is_traced)[1]
                for worker, is_traced in zip(workers, (True, False), strict=True)
            )
            if not np.allclose(traced, lazy, rtol=1e-3, atol=1e-3 * np.abs(lazy).max()):
                raise WrongResultError(f"{name}: kred.jit and the lazy tensors disagree")
            sizes.append(workers[0].call(Session.memory_of_run)[0] / 1e6)
            rounds = _time_in_pairs(workers)
            ratios.append(float(np.median(rounds[:, 0] / rounds[:, 1])))
            medians = (number(1e3 * seconds) for seconds in np.median(rounds, axis=0))
            rows.append([name, *medians, f"{ratios[-1]:.2f}", number(sizes[-1])])
    verdicts = [
        Verdict(
            "kred.jit: within 10% of lazy tensors", f"{max(ratios):.2f} at worst", max(ratios) <= MOST_RATIO
        ),
        Verdict("kred.jit: linear memory", f"{max(sizes):.0f} MB at most", max(sizes) <= MOST_MEGABYTES),
    ]
    header = ["Function", "kred.jit", "Lazy tensors", "Ratio", "MB added"]
    return Findings(
        {"jit": "\n\n".join([table(header, rows), verdict_table(verdicts), describe_machine([KRED])])},
        verdicts,
    )
