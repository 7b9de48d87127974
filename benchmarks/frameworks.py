"""kred under jax.jit and tf.function, against the same kernels on NumPy and the frameworks' own forms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from .cases import GAUSSIAN, GAUSSIAN_GRADIENTS, Case
from .contenders import JAX, KRED, TENSORFLOW, Contender
from .reference import Reference
from .report import Findings, Verdict, number, table, times
from .throughput import Timing, read_forms, write_forms
from .worker import Session, Worker, best_in_turns, start_workers

# The most that a call in a framework may take, over the same call on NumPy arrays.
ALLOWED = 1.1


@dataclass(frozen=True)
class _Row:
    """kred under one of a framework's tracers, whose name is the form of `traced`."""

    case: Case
    on_numpy: float
    traced: Timing
    native: Timing

    @property
    def ratio(self) -> float:
        return self.traced.seconds / self.on_numpy


def _race(case: Case, ours: Worker, theirs: Worker, reuse_forms: bool) -> Iterator[_Row]:
    reference, name = Reference(case), theirs.contender.name
    prepared = ours.call(Session.prepare_all, case)
    errors = [ours.check(reference, ready.result) for ready in prepared]
    known_form = read_forms(case).get(name) if reuse_forms else None
    prepared.append(theirs.call(Session.prepare_fastest, case, known_form))
    errors.append(theirs.check(reference, prepared[-1].result))
    write_forms(case, {name: prepared[-1].form})

    timers = [partial(ours.call, Session.seconds_of, ready.form) for ready in prepared[:-1]]
    best = best_in_turns([*timers, partial(theirs.call, Session.seconds)], rounds=5, seconds=2)
    # A margin of a tenth needs more rounds than the lead does.
    best[:-1] = map(min, best[:-1], best_in_turns(timers, rounds=10, seconds=3))
    on_numpy, *traced, native = map(Timing, best, (ready.form for ready in prepared), errors)
    return (_Row(case, on_numpy.seconds, timing, native) for timing in traced)


def _cells(row: _Row) -> list[str]:
    return [
        row.case.title,
        row.traced.form,
        f"{row.native.form} ({row.native.error:.0e})",
        number(1e3 * row.on_numpy),
        number(1e3 * row.traced.seconds),
        times(row.ratio),
        number(1e3 * row.native.seconds),
        times(row.native.seconds / row.traced.seconds),
    ]


def _verdict(tracer: str, rows: Sequence[_Row]) -> Verdict:
    own = [row for row in rows if row.traced.form == tracer]
    measured = ", ".join(f"{times(row.ratio)} on {row.case.name}" for row in own)
    target = f"Under {tracer}: at most {times(ALLOWED)} the time on NumPy arrays"
    return Verdict(target, measured, all(row.ratio <= ALLOWED for row in own))


def measure_frameworks(selected: Sequence[Contender], reuse_forms: bool) -> Findings:
    frameworks = [framework for framework in (JAX, TENSORFLOW) if framework in selected]
    if KRED not in selected or not frameworks:
        return Findings(note="This section needs kred, and jax or tensorflow.")
    cases, rows = (GAUSSIAN, GAUSSIAN_GRADIENTS), list[_Row]()
    for framework in frameworks:
        hosted = replace(KRED, module=f"with_kred_in_{framework.name}", environment=framework.environment)
        with start_workers([hosted, framework]) as (ours, theirs):
            for case in cases:
                rows += _race(case, ours, theirs, reuse_forms)
    rows.sort(key=lambda row: cases.index(row.case))

    header = ["Job", "Under", "Best native form", "kred on NumPy", "kred", "Ratio", "Native", "kred's lead"]
    verdicts = [_verdict(tracer, rows) for tracer in dict.fromkeys(row.traced.form for row in rows)]
    return Findings({"frameworks": table(header, list(map(_cells, rows)), text_columns=3)}, verdicts)
