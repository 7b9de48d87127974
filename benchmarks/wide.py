"""Wide formulas, beside the specialists and beside PyTorch and JAX on blocked matrix products."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .cases import Case
from .contenders import FAISS, KRED, SDPA, WIDE_CONTENDERS, WIDE_JAX, WIDE_TORCH, Contender
from .machine import describe_machine
from .report import Findings, Verdict, number, table, times, verdict_table
from .throughput import Race
from .wide_cases import LARGE_K, LEVEL_UP_TO, WIDE, WIDE_GRADIENTS, WIDTH_SWEEPS, WIDTHS, wanted_lead

WANTED_WITH_GRADIENTS = 0.8


def _field(races: Sequence[Race]) -> list[Contender]:
    return [c for c in WIDE_CONTENDERS if any(c.name in race.timings for race in races)]


def _is_contest(race: Race) -> bool:
    return KRED.name in race.timings and len(race.timings) > 1


def _time_table(races: Sequence[Race], header: Sequence[str], describe: Callable[[Case], list[str]]) -> str:
    field = _field(races)

    def cells(race: Race) -> list[str]:
        timings = (race.timings.get(contender.name) for contender in field)
        milliseconds = [number(1e3 * timing.seconds) if timing else "" for timing in timings]
        return [*describe(race.case), *milliseconds, times(race.lead) if _is_contest(race) else ""]

    titles = [*header, *(contender.title for contender in field), "kred's lead"]
    return table(titles, list(map(cells, races)), len(header))


def _job_tables(races: Sequence[Race]) -> list[str]:
    """The times, then the forms that won with their errors."""
    field = _field(races)

    def forms(race: Race) -> list[str]:
        timings = (race.timings.get(contender.name) for contender in field)
        return [race.case.name, *(f"{t.form} ({t.error:.0e})" if t else "" for t in timings)]

    header = ["Name", *(contender.title for contender in field)]
    return [
        _time_table(
            races, ["Job", "M × N, D"], lambda case: [case.title, f"{case.m:,} × {case.n:,}, {case.dim}"]
        ),
        table(header, list(map(forms, races)), len(header)),
    ]


def sweeps(races: Sequence[Race]) -> dict[str, list[Race]]:
    """The races of each job, keyed by its title."""
    titles = dict.fromkeys(race.case.title for race in races)
    return {title: [race for race in races if race.case.title == title] for title in titles}


def _width_tables(races: Sequence[Race]) -> list[str]:
    return [
        _time_table(
            sweep, [f"{title}, D", "M × N"], lambda case: [f"{case.dim:,}", f"{case.m:,} × {case.n:,}"]
        )
        for title, sweep in sweeps(races).items()
    ]


def _specialist_verdicts(races: Sequence[Race]) -> list[Verdict]:
    verdicts = []
    for peer, target in (
        (FAISS, "Wide neighbours: ahead of faiss"),
        (SDPA, "Attention: level with PyTorch SDPA"),
    ):
        if leads := {race.case.name: race.lead_over(peer) for race in races if peer.name in race.timings}:
            measured = ", ".join(f"{times(lead)} on {name}" for name, lead in leads.items())
            verdicts.append(Verdict(target, measured, min(leads.values()) >= 1))
    return verdicts


def _gradient_verdicts(races: Sequence[Race]) -> list[Verdict]:
    target = f"{WANTED_WITH_GRADIENTS:.0%} of the fastest peer"
    return [
        Verdict(f"{race.case.title}: {target}", times(race.lead), race.lead >= WANTED_WITH_GRADIENTS)
        for race in races
    ]


def _width_verdicts(races: Sequence[Race]) -> list[Verdict]:
    bands = (
        (WIDTHS[0], LEVEL_UP_TO, "level with"),
        (LEVEL_UP_TO + 1, WIDTHS[-1], f"{wanted_lead(WIDTHS[-1]):.0%} of"),
    )
    verdicts = []
    for title, sweep in sweeps(races).items():
        for first, last, wanted in bands:
            if band := [race for race in sweep if first <= race.case.dim <= last]:
                worst = min(band, key=lambda race: race.lead)
                target = f"{title}, D = {first} to {last:,}: {wanted} the fastest peer"
                measured = f"{times(worst.lead)} at worst (D = {worst.case.dim:,})"
                verdicts.append(Verdict(target, measured, worst.lead >= wanted_lead(last)))
    return verdicts


@dataclass(frozen=True)
class Section:
    """`judge` gets the races in which kred had a peer. Each case is timed for at least `least_seconds`."""

    cases: tuple[Case, ...]
    contenders: tuple[Contender, ...]
    tabulate: Callable[[Sequence[Race]], list[str]]
    judge: Callable[[Sequence[Race]], list[Verdict]] = lambda races: []
    least_seconds: float = 1


SECTIONS = {
    "wide": Section(WIDE, WIDE_CONTENDERS, _job_tables, _specialist_verdicts),
    "wide-gradients": Section(
        WIDE_GRADIENTS, (KRED, SDPA, WIDE_TORCH, WIDE_JAX), _job_tables, _gradient_verdicts
    ),
    "widths": Section(WIDTH_SWEEPS, (KRED, FAISS, WIDE_TORCH, WIDE_JAX), _width_tables, _width_verdicts, 0.2),
    "large-k": Section(LARGE_K, (KRED, FAISS, WIDE_TORCH), _job_tables, least_seconds=0.2),
}


def findings(name: str, races: Sequence[Race]) -> Findings:
    """One block, which holds its own verdicts and machine, so that it can be written without the others."""
    if not races:
        return Findings()
    section, field = SECTIONS[name], _field(races)
    parts, verdicts = section.tabulate(races), section.judge(list(filter(_is_contest, races)))
    if verdicts:
        parts.append(verdict_table(verdicts))
    if KRED in field:
        parts.append(describe_machine(field))
    return Findings({name: "\n\n".join(parts)}, verdicts)
