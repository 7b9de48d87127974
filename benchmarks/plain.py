"""Dense NumPy functions under kred.jit, beside the same jobs in lazy tensors."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .contenders import KRED, Contender
from .machine import describe_machine
from .reference import WrongResultError
from .report import Findings, Verdict, number, table, verdict_table
from .worker import Session, best_in_turns, start_workers

SIDE = 50_000
MOST_RATIO = 1.1
# One array of all the pairs would take 10,000.
MOST_MEGABYTES = 100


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
            best = best_in_turns([partial(w.call, Session.seconds) for w in workers], rounds=3, seconds=2)
            ratios.append(best[0] / best[1])
            rows.append([name, *(number(1e3 * s) for s in best), f"{ratios[-1]:.2f}", number(sizes[-1])])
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
