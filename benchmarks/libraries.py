"""Libraries that are written for KeOps, timed on kred and on KeOps as shipped."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .cases import Result
from .contenders import KEOPS, KRED, Contender
from .reference import WrongResultError
from .report import Findings, Verdict, number, table, times
from .worker import Session, Worker, start_worker

POINTS = 10_000
# Enough for GPyTorch to call KeOps, so that a run of this size compiles every kernel of a job.
FEW_POINTS = 2_000
FIRST_JOB_POINTS = 500
KRED_ROUNDS = 3
# name, title, and how far the results may differ, as a share of their largest entries.
# GPyTorch stops its conjugate gradients early, where they have magnified the roundings of float32.
JOBS = (
    ("sinkhorn-online", "GeomLoss: Sinkhorn, online, + gradient", 1e-3),
    ("sinkhorn-multiscale", "GeomLoss: Sinkhorn, multiscale, + gradient", 1e-3),
    ("gaussian", "GeomLoss: Gaussian loss + gradient", 1e-3),
    ("training", "GPyTorch: training step", 1e-2),
    ("prediction", "GPyTorch: predictive mean", 1e-2),
)
_MODULES = {KRED.name: "with_kred_as_keops", KEOPS.name: "with_libraries"}


def _field(selected: Sequence[Contender]) -> list[Contender]:
    return [replace(c, module=_MODULES[c.name], forms="job_run") for c in (KRED, KEOPS) if c in selected]


def _time(worker: Worker, name: str, points: int) -> tuple[float, Result]:
    return worker.call(Session.time_once, "job_run", name, points, worker.contender.name == KRED.name)


def _difference(title: str, ours: Result, theirs: Result, tolerance: float) -> float:
    gaps = [abs(got - want).max() / abs(want).max() for got, want in zip(ours, theirs, strict=True)]
    if not np.max(gaps) <= tolerance:
        raise WrongResultError(f"{title}: kred and KeOps differ by {np.max(gaps):.1e} of the largest entry")
    return float(np.max(gaps))


def _compare(
    block: str, field: list[Contender], jobs: dict[tuple[str, float], list[tuple[float, Result]]], wanted: int
) -> Findings:
    """`jobs` maps a title and a tolerance to the seconds and the result of each contender."""
    findings, rows = Findings(), []
    for (title, tolerance), runs in jobs.items():
        rows.append([title, *(number(seconds) for seconds, _ in runs)])
        if len(field) == 2:
            (ours, our_result), (theirs, their_result) = runs
            lead = theirs / ours
            rows[-1] += [times(lead), f"{_difference(title, our_result, their_result, tolerance):.0e}"]
            measured = f"{times(lead)} ({number(ours)} s against {number(theirs)} s)"
            findings.verdicts.append(Verdict(f"{title}: {wanted}× KeOps", measured, lead >= wanted))
    header = ["Job", *(f"{c.title}, s" for c in field), *["kred's lead", "Difference"] * (len(field) == 2)]
    findings.blocks[block] = table(header, rows)
    return findings


def measure_libraries(selected: Sequence[Contender]) -> Findings:
    """KeOps takes up to a minute for a job, so it runs each once."""
    field = _field(selected)
    jobs: dict[tuple[str, float], list[tuple[float, Result]]] = {}
    for contender in field:
        rounds = KRED_ROUNDS if contender.name == KRED.name else 1
        with start_worker(contender) as worker:
            for name, title, tolerance in JOBS:
                _time(worker, name, FEW_POINTS)
                best = min((_time(worker, name, POINTS) for _ in range(rounds)), key=lambda run: run[0])
                jobs.setdefault((title, tolerance), []).append(best)
    return _compare("libraries", field, jobs, 10) if field else Findings()


def measure_first_job(selected: Sequence[Contender]) -> Findings:
    """In a new process with an empty cache, after the imports."""
    field, runs = _field(selected), []
    name, title, tolerance = JOBS[0]
    for contender in field:
        with tempfile.TemporaryDirectory(prefix="keops-bench-") as cache:
            cold = replace(contender, environment=contender.environment | {"KEOPS_CACHE_FOLDER": cache})
            with start_worker(cold) as worker:
                runs.append(_time(worker, name, FIRST_JOB_POINTS))
    title = f"First job, cold cache, {FIRST_JOB_POINTS} points. {title}"
    return _compare("first-job", field, {(title, tolerance): runs}, 20) if field else Findings()
