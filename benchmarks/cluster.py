"""The Gaussian sum on a Dask cluster of two one-thread workers, beside two threads in one process."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from .cases import GAUSSIAN, Case, Result
from .contenders import KRED
from .machine import describe_machine
from .reference import KRED_TOLERANCE, Reference
from .report import Findings, Verdict, number, table, verdict_table
from .worker import CPUS, Session, best_in_turns, start_worker

SIDE = 200_000
WANTED_SHARE = 0.85
# Chunks a side. The first is what docs/dask.md advises, and is the one judged.
CHUNK_COUNTS = (4, 8, 20)


@contextmanager
def _start_cluster(cpus: Sequence[int]) -> Iterator[Any]:
    """A worker on each of `cpus`. The scheduler and the client are in this process, and share those."""
    # Imported here, so that the other sections run without Dask.
    from distributed import Client, LocalCluster

    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="kred-bench-") as folder,
            LocalCluster(
                n_workers=len(cpus),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                local_directory=folder,
                env={"KRED_CACHE_DIR": folder, "KRED_NUM_THREADS": "1"},
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            yield client
    finally:
        os.sched_setaffinity(0, own)


def _run(client: Any, case: Case, count: int) -> tuple[float, Result]:
    """The time from NumPy arrays in this process to a NumPy array in it, and that array."""
    import dask.array as da

    import kred

    kernel = kred.compile(case.formula, case.aliases)
    *clouds, g = case.inputs()
    start = time.perf_counter()
    # Fresh names keep the scheduler from reusing an earlier run's blocks.
    arrays = [da.from_array(cloud, (-(-len(cloud) // count), -1), name=False) for cloud in clouds]
    result = kernel(*arrays, g).compute(scheduler=client)
    return time.perf_counter() - start, result


def measure_cluster(side: int = SIDE) -> Findings:
    """One block, which holds its own verdict and machine. A smaller `side` is for trying the code."""
    target = f"Two one-thread Dask workers: {WANTED_SHARE:.0%} of two threads' speed"
    if len(CPUS) < 2:
        return Findings({"dask": "Not measured: one core."}, [Verdict(target, "needs two cores", False)])
    case = GAUSSIAN.resized(side)
    reference = Reference(case)
    with start_worker(KRED, CPUS[:2]) as threaded, _start_cluster(CPUS[:2]) as client:
        threaded.check(reference, threaded.call(Session.prepare, "kernel_run", case))

        def seconds_on_cluster(count: int) -> float:
            seconds, result = _run(client, case, count)
            reference.check(result, KRED_TOLERANCE[case.dtype], f"kred on Dask, {count} chunks a side")
            return seconds

        # The workers import kred and compile the kernel.
        seconds_on_cluster(CHUNK_COUNTS[0])
        timers = [partial(seconds_on_cluster, count) for count in CHUNK_COUNTS]
        alone, *best = best_in_turns([partial(threaded.call, Session.seconds), *timers], rounds=3, seconds=0)

    rows = [["Two threads in one process", "", number(alone), ""]]
    rows += [
        [f"Two workers, chunks of {-(-side // count):,}", f"{count**2:,}", number(s), f"{alone / s:.0%}"]
        for count, s in zip(CHUNK_COUNTS, best, strict=True)
    ]
    verdicts = [Verdict(target, f"{alone / best[0]:.0%}", alone / best[0] >= WANTED_SHARE)]
    texts = [
        table([f"{side:,} × {side:,} points", "Blocks", "Seconds", "Share of the threads' speed"], rows),
        verdict_table(verdicts),
        f"{describe_machine([KRED]).removesuffix('.')}, distributed {version('distributed')}.",
    ]
    return Findings({"dask": "\n\n".join(texts)}, verdicts)
