"""Whole calls on one thread: the workloads beside every peer, and the other formulas beside jax.jit."""

import json
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from .cases import Case
from .contenders import CACHE, JAX, KEOPS, KRED, Contender
from .reference import Reference
from .report import Findings, Verdict, number, table, times
from .worker import Session, Worker, best_in_turns, start_workers

FORMS_FILE = CACHE / "forms.json"
# A contender this many times slower than the fastest gets two rounds: more would not change the ranking.
SLOW = 8


@dataclass(frozen=True)
class Timing:
    seconds: float
    form: str
    error: float


@dataclass(frozen=True)
class Race:
    """One case, timed by several contenders, keyed by their names."""

    case: Case
    timings: dict[str, Timing]

    def lead_over(self, peer: Contender) -> float:
        return self.timings[peer.name].seconds / self.timings[KRED.name].seconds

    def nanoseconds_per_pair(self, contender: Contender) -> float:
        return 1e9 * self.timings[contender.name].seconds / (self.case.m * self.case.n)

    @property
    def lead(self) -> float:
        """kred's speed over the fastest peer's."""
        peers = (timing.seconds for name, timing in self.timings.items() if name != KRED.name)
        return min(peers) / self.timings[KRED.name].seconds


def _race(case: Case, workers: Sequence[Worker], known_forms: dict[str, str], least_seconds: float) -> Race:
    reference = Reference(case)
    prepared = [w.call(Session.prepare_fastest, case, known_forms.get(w.contender.name)) for w in workers]
    errors = [worker.check(reference, ready.result) for worker, ready in zip(workers, prepared, strict=True)]

    timers = [partial(worker.call, Session.seconds) for worker in workers]
    best = best_in_turns(timers, rounds=2, seconds=0)
    close = [k for k, w in enumerate(workers) if best[k] < SLOW * min(best) or w.contender in (KRED, JAX)]
    later = best_in_turns([timers[k] for k in close], rounds=4, seconds=least_seconds)
    for k, seconds in zip(close, later, strict=True):
        best[k] = min(best[k], seconds)

    timings = map(Timing, best, (ready.form for ready in prepared), errors)
    return Race(
        case, {worker.contender.name: timing for worker, timing in zip(workers, timings, strict=True)}
    )


def _all_forms() -> dict[str, dict[str, str]]:
    return dict(json.loads(FORMS_FILE.read_text())) if FORMS_FILE.exists() else {}


def read_forms(case: Case) -> dict[str, str]:
    """The forms that won the last searches, keyed by the contenders' names."""
    return _all_forms().get(case.name, {})


def write_forms(case: Case, forms: dict[str, str]) -> None:
    FORMS_FILE.write_text(json.dumps(_all_forms() | {case.name: read_forms(case) | forms}, indent=1))


def race_workers(
    cases: Sequence[Case], workers: Sequence[Worker], reuse_forms: bool, least_seconds: float = 1
) -> list[Race]:
    """Time each case on the workers that take it, for at least `least_seconds`.

    With `reuse_forms`, a peer takes the form that won its last search.
    """
    races = []
    for case in cases:
        if field := [worker for worker in workers if worker.contender.takes(case)]:
            race = _race(case, field, read_forms(case) if reuse_forms else {}, least_seconds)
            races.append(race)
            write_forms(case, {name: t.form for name, t in race.timings.items()})
            progress = ", ".join(f"{name} {number(1e3 * t.seconds)} ms" for name, t in race.timings.items())
            print(f"{case.name}: {progress}", file=sys.stderr, flush=True)
    return races


def run_races(cases: Sequence[Case], contenders: Sequence[Contender], reuse_forms: bool) -> list[Race]:
    with start_workers(contenders) as workers:
        return race_workers(cases, workers, reuse_forms)


def _is_contest(contenders: Sequence[Contender]) -> bool:
    return KRED in contenders and len(contenders) > 1


def _time_table(races: Sequence[Race], contenders: Sequence[Contender]) -> str:
    header = ["Job", "M × N, D", *(contender.title for contender in contenders)]
    rows = [
        [race.case.title, f"{race.case.m:,} × {race.case.n:,}, {race.case.dim}"]
        + [number(1e3 * race.timings[contender.name].seconds) for contender in contenders]
        for race in races
    ]
    if _is_contest(contenders):
        header.append("kred's lead")
        for row, race in zip(rows, races, strict=True):
            row.append(times(race.lead))
    return table(header, rows, text_columns=2)


def workload_findings(races: Sequence[Race], contenders: Sequence[Contender]) -> Findings:
    def details(race: Race) -> list[str]:
        timings = (race.timings[contender.name] for contender in contenders)
        return [race.case.name, *(f"{timing.form} ({timing.error:.0e})" for timing in timings)]

    header = ["Name", *(contender.title for contender in contenders)]
    findings = Findings()
    findings.blocks["workloads"] = _time_table(races, contenders)
    findings.blocks["workload-forms"] = table(header, list(map(details, races)), len(header))
    if _is_contest(contenders):
        least, most = min(race.lead for race in races), max(race.lead for race in races)
        measured = f"{times(least)} to {times(most)} the fastest peer"
        if KEOPS in contenders:
            leads = [race.lead_over(KEOPS) for race in races]
            measured += f"; {times(min(leads))} to {times(max(leads))} KeOps as shipped"
        findings.verdicts.append(Verdict("Workloads: faster than every peer on each", measured, least > 1))
    return findings


def formula_findings(races: Sequence[Race], contenders: Sequence[Contender]) -> Findings:
    def details(race: Race) -> list[str]:
        # A bare bar would end the table's cell, even inside code.
        formula = race.case.formula.replace("|", r"\|")
        timings = (race.timings[contender.name] for contender in contenders)
        return [
            race.case.name,
            f"`{formula}`",
            *(f"{timing.form} ({timing.error:.0e})" for timing in timings),
        ]

    header = ["Name", "Formula", *(contender.title for contender in contenders)]
    findings, gradients = Findings(), races[0].case.gradients
    block = "gradient-formula" if gradients else "formula"
    findings.blocks[f"{block}s"] = _time_table(races, contenders)
    findings.blocks[f"{block}-forms"] = table(header, list(map(details, races)), len(header))
    if _is_contest(contenders):
        leads = [race.lead for race in races]
        mean, worst = statistics.geometric_mean(leads), min(races, key=lambda race: race.lead)
        measured = f"{times(mean)} over {len(races)} formulas (median {times(statistics.median(leads))})"
        least = f"{times(worst.lead)} at worst ({worst.case.title})"
        if gradients:
            target = "Formulas with gradients: level with jax.jit on each"
            findings.verdicts.append(
                Verdict(target, f"{least}; {times(mean)} in geometric mean", worst.lead >= 1)
            )
        else:
            findings.verdicts += [
                Verdict("Formulas: 2× jax.jit in geometric mean", measured, mean >= 2),
                Verdict("Formulas: level with jax.jit on each", least, worst.lead >= 1),
            ]
    return findings
