"""The operators on grids, beside a plain copy, PyTorch, JAX and scikit-image."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from .cases import Array, Result
from .contenders import GRID_CONTENDERS, GRID_JAX, GRID_KRED, GRID_TORCH, KRED, SKIMAGE, Contender
from .grid_cases import BASES, MOVES, SIDE, Job, denoising_example
from .machine import describe_machine
from .reference import WrongResultError
from .report import Findings, Verdict, number, table, times, verdict_table
from .worker import Session, Worker, best_in_turns, start_workers

WANTED_OF_COPY = 0.7
WANTED_LEADS = {GRID_TORCH.name: 2, GRID_JAX.name: 1}
# Over the largest entry. The peers' warps round coordinates of up to 2,048 to float32.
KRED_TOLERANCE, PEER_TOLERANCE = 1e-4, 2e-3
# The first is scikit-image's default limit.
THEIR_STEPS = (200, 1000)

# A table and its verdicts.
Part = tuple[str, list[Verdict]]


def _check(label: str, result: Result, reference: Sequence[Array], tolerance: float) -> None:
    arrays = result if isinstance(result, tuple) else (result,)
    for place, (got, want) in enumerate(zip(arrays, reference, strict=True)):
        if got.shape != want.shape or not abs(got - want).max() <= tolerance * abs(want).max():
            raise WrongResultError(f"{label}: {f'gradient {place}' if place else 'the result'} is wrong")


def _moves(kred: Worker, side: int, seconds: float) -> Part:
    rows, verdicts = [], []
    for job in (Job(name, side) for name in MOVES):
        own, copy = kred.call(Session.prepare_all, job)
        _check(f"{job.title}, kred", own.result, job.reference(), KRED_TOLERANCE)
        _check(f"{job.title}, the copy", copy.result, [np.arange(job.points_moved // 2)], 0)
        timers = [partial(kred.call, Session.seconds_of, run.form) for run in (own, copy)]
        best = best_in_turns(timers, rounds=5, seconds=seconds)
        share = best[1] / best[0]
        megabytes = number(4 * job.points_moved / 1e6)
        rows.append([job.title, megabytes, *(number(1e3 * s) for s in best), f"{share:.0%}"])
        target = f"{job.title}, given `out=`: {WANTED_OF_COPY:.0%} of a copy's speed"
        verdicts.append(Verdict(target, f"{share:.0%}", share >= WANTED_OF_COPY))
    return table(["Operator", "MB moved", "kred", "Copy", "Share of its speed"], rows), verdicts


def _interpolations(workers: Sequence[Worker], side: int, seconds: float) -> Part:
    """kred is the first of `workers`."""
    peers = [worker.contender for worker in workers[1:]]
    rows, verdicts = [], []
    for name in ("warp", *BASES):
        jobs, leads = [Job(name, side), Job(name, side, gradients=True)], []
        for job in jobs:
            forms = []
            for worker in workers:
                form, result = worker.call(Session.prepare_fastest, job)
                tolerance = KRED_TOLERANCE if worker.contender == GRID_KRED else PEER_TOLERANCE
                _check(f"{job.title}, {worker.contender.title}", result, job.reference(), tolerance)
                forms.append(form)
            timers = [partial(worker.call, Session.seconds) for worker in workers]
            best = best_in_turns(timers, rounds=3, seconds=seconds)
            leads.append([theirs / best[0] for theirs in best[1:]])
            rows.append([job.title, *forms[1:], *(number(1e3 * s) for s in best), *map(times, leads[-1])])
        for peer, forward, both in zip(peers, *leads, strict=True):
            wanted = WANTED_LEADS[peer.name]
            target = f"{jobs[0].title}: {'level with' if wanted == 1 else f'{wanted}×'} {peer.title}"
            measured = f"{times(forward)}, and {times(both)} with gradients"
            verdicts.append(Verdict(target, measured, min(forward, both) >= wanted))
    header = ["Job", *(f"{peer.title}'s form" for peer in peers), "kred", *(peer.title for peer in peers)]
    return table([*header, *(f"Lead over {peer.title}" for peer in peers)], rows, 1 + len(peers)), verdicts


def _denoising(kred: Worker, peer: Worker, stride: int) -> Part:
    example = denoising_example()
    noisy = example.photograph(stride)[1]
    exact, bound = example.minimiser(noisy)
    rows, leads = [], []
    for their_steps in THEIR_STEPS:
        their_error = example.distance(
            peer.call(Session.time_once, "denoising", noisy, their_steps)[1], exact
        )
        steps = len(example.errors_down_to(noisy, exact, their_error))
        error = example.distance(kred.call(Session.time_once, "denoising", noisy, steps)[1], exact)
        if not (bound < 1e-4 and error <= their_error < 2e-3):
            raise WrongResultError(
                f"denoising: kred is {error:.1e} and scikit-image {their_error:.1e} from a solution that is "
                f"itself good to {bound:.1e}"
            )
        best = best_in_turns([partial(w.call, Session.seconds) for w in (kred, peer)], rounds=3, seconds=0)
        leads.append(best[1] / best[0])
        counts = f"{steps:,}", f"{their_steps:,}"
        rows.append([f"{their_error:.1e}", *counts, *(number(1e3 * s) for s in best), times(leads[-1])])
    header = ["Denoising, to an error of", "kred's steps", "scikit-image's steps", "kred", "scikit-image"]
    target = "Total-variation denoising: as accurate as scikit-image, sooner"
    verdict = Verdict(target, f"{times(min(leads))} at worst", min(leads) > 1)
    return table([*header, "kred's lead"], rows), [verdict]


def measure_grids(contenders: Sequence[Contender], side: int = SIDE) -> Findings:
    """One block, which holds its own verdicts and machine. A smaller `side` is for trying the code."""
    field = [contender for contender in GRID_CONTENDERS if contender in contenders]
    if GRID_KRED not in field:
        return Findings()
    seconds = 0.5 * side / SIDE
    with start_workers(field) as workers:
        parts = [
            _moves(workers[0], side, 2 * seconds),
            _interpolations([worker for worker in workers if worker.contender != SKIMAGE], side, seconds),
        ]
        if SKIMAGE in field:
            parts.append(_denoising(workers[0], workers[-1], 1 if side == SIDE else 4))
    verdicts = [verdict for _, own in parts for verdict in own]
    texts = [*(text for text, _ in parts), verdict_table(verdicts), describe_machine([KRED, *field[1:]])]
    return Findings({"grids": "\n\n".join(texts)}, verdicts)
