"""Find the fastest of a library's forms for a case."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .cases import Result

Run = Callable[[], Result]

# Block size moves a family's time by much less than this, so a family this far behind cannot win.
HOPELESS = 1.6
FINALISTS = 3


@dataclass(frozen=True)
class Form:
    """One way to write a case. `build` may be slow; the run that it returns is what gets timed."""

    family: str
    block: int | None
    build: Callable[[], Run]

    @property
    def label(self) -> str:
        return self.family if self.block is None else f"{self.family}, {self.block:,}"


def divisors_near(size: int, *targets: float) -> list[int]:
    """The block size nearest to each target that leaves no remainder, without repeats."""
    small = [k for k in range(1, math.isqrt(size) + 1) if size % k == 0]
    divisors = small + [size // k for k in small]
    return list(dict.fromkeys(min(divisors, key=lambda k: abs(math.log(k / target))) for target in targets))


@dataclass
class _Trial:
    form: Form
    run: Run
    seconds: float = float("inf")

    def repeat(self) -> None:
        self.seconds = min(self.seconds, seconds_per_call(self.run))


def seconds_per_call(run: Callable[[], object], calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        run()
    return (time.perf_counter() - start) / calls


def _try(form: Form) -> _Trial:
    trial = _Trial(form, form.build())
    # The first call compiles, so the second sets the time.
    trial.repeat()
    trial.repeat()
    return trial


def fastest_form(forms: Iterable[Form], final_rounds: int) -> tuple[Form, Run]:
    """Time the first form of each family, then the rest of the families near the lead, then the finalists."""
    families: dict[str, list[Form]] = {}
    for form in forms:
        families.setdefault(form.family, []).append(form)
    if sum(map(len, families.values())) == 1:
        [[only]] = families.values()
        return only, only.build()

    probes = [_try(members[0]) for members in families.values()]
    # A second turn keeps a moment of noise from ruling a family out.
    for probe in probes:
        probe.repeat()
    limit = HOPELESS * min(probe.seconds for probe in probes)
    trials = probes + [
        _try(form) for p in probes if p.seconds <= limit for form in families[p.form.family][1:]
    ]

    finalists = sorted(trials, key=lambda trial: trial.seconds)[:FINALISTS]
    for trial in finalists * final_rounds:
        trial.repeat()
    winner = min(finalists, key=lambda trial: trial.seconds)
    return winner.form, winner.run
