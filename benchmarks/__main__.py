"""Time kred beside KeOps, JAX, PyTorch and TensorFlow. A full run rewrites the README's and docs' figures."""

import argparse
import os
import sys
from collections.abc import Callable
from importlib.util import find_spec

from . import embedding, frameworks, latency, libraries, raising, scaling, sparse, throughput
from .cases import FORMULAS, GRADIENT_FORMULAS, WORKLOADS, Case
from .contenders import CACHE, CONTENDERS, JAX, KRED, TENSORFLOW, Contender
from .gpu.instructions import count_instructions
from .gpu.races import KredFailedError, measure_calls
from .machine import describe_machine
from .reference import WrongResultError
from .report import ROOT, Findings, update_page, verdict_table

RACES = ("workloads", "formulas", "gradient-formulas")
CPU_SECTIONS = (*RACES, "threads", "alternating", "sizes", "first-call", "first-gradient", "warm-call")
KEOPS_SECTIONS = ("ranges", "libraries", "first-job")
HOST_SECTIONS = ("frameworks", "embedding", "raising")
SECTIONS = (*CPU_SECTIONS, *HOST_SECTIONS, *KEOPS_SECTIONS, "gpu-instructions", "gpu-times")
LIBRARIES = (*CONTENDERS, TENSORFLOW)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    for flag, names in (
        ("--sections", SECTIONS),
        ("--contenders", [contender.name for contender in LIBRARIES]),
        ("--cases", [case.name for case in WORKLOADS + FORMULAS + GRADIENT_FORMULAS]),
    ):
        parser.add_argument(flag, nargs="+", choices=names, metavar="NAME", help=f"any of {', '.join(names)}")
    parser.add_argument("--reuse-forms", action="store_true", help="give peers the forms that last won")
    options = parser.parse_args()

    options.is_full = not any(vars(options).values())
    options.sections = options.sections or (RACES if options.cases else SECTIONS)
    needed = LIBRARIES if "frameworks" in options.sections else CONTENDERS
    options.contenders = [c for c in needed if not options.contenders or c.name in options.contenders]
    if missing := sorted({c.package for c in options.contenders if not find_spec(c.package)}):
        parser.error(f"cannot import {', '.join(missing)}: `make bench` installs what the benchmark needs")
    return options


def _run(options: argparse.Namespace) -> None:
    contenders: list[Contender] = [c for c in options.contenders if c in CONTENDERS]
    races: dict[str, list[throughput.Race]] = {}

    def race(
        section: str,
        cases: tuple[Case, ...],
        field: list[Contender],
        summarise: Callable[[list[throughput.Race], list[Contender]], Findings],
    ) -> Findings:
        chosen = [case for case in cases if not options.cases or case.name in options.cases]
        if not chosen or not field:
            return Findings()
        races[section] = throughput.run_races(chosen, field, options.reuse_forms)
        return summarise(races[section], field)

    duel = [contender for contender in contenders if contender in (KRED, JAX)]
    sections: dict[str, Callable[[], Findings]] = {
        "workloads": lambda: race("workloads", WORKLOADS, contenders, throughput.workload_findings),
        "formulas": lambda: race("formulas", FORMULAS, duel, throughput.formula_findings),
        "gradient-formulas": lambda: race(
            "gradient-formulas", GRADIENT_FORMULAS, duel, throughput.formula_findings
        ),
        "threads": scaling.measure_threads if KRED in contenders else Findings,
        "alternating": scaling.measure_alternation if KRED in contenders else Findings,
        "sizes": scaling.measure_sizes if KRED in contenders else Findings,
        "first-call": lambda: latency.measure_first_calls(contenders, gradients=False),
        "first-gradient": lambda: latency.measure_first_calls(contenders, gradients=True),
        "warm-call": lambda: latency.measure_warm_calls(contenders),
        "frameworks": lambda: frameworks.measure_frameworks(options.contenders, options.reuse_forms),
        "embedding": embedding.measure_embedding if KRED in contenders else Findings,
        "raising": raising.measure_raising if KRED in contenders else Findings,
        "ranges": sparse.measure_ranges if KRED in contenders else Findings,
        "libraries": lambda: libraries.measure_libraries(contenders),
        "first-job": lambda: libraries.measure_first_job(contenders),
        "gpu-instructions": count_instructions,
        "gpu-times": measure_calls,
    }
    found = Findings()
    for name in options.sections:
        print(f"\n## {name}\n", flush=True)
        findings = sections[name]()
        print(findings.text, flush=True)
        found.blocks |= findings.blocks
        found.verdicts += findings.verdicts
    if found.verdicts:
        print(f"\n## targets\n\n{verdict_table(found.verdicts)}")

    if options.is_full:
        # Imported here, so that a partial run needs no matplotlib.
        from .chart import draw_chart

        blocks = found.blocks | {"targets": verdict_table(found.verdicts), "machine": describe_machine()}
        draw_chart(ROOT / "docs/benchmark.png", *(races[name] for name in RACES))
        for page in ("README.md", "docs/performance.md"):
            update_page(ROOT / page, blocks)
        print("\nWrote README.md, docs/performance.md and docs/benchmark.png.")


def main() -> int:
    options = _parse_arguments()
    CACHE.mkdir(parents=True, exist_ok=True)
    # The workers inherit these. Their BLAS and OpenMP runtimes read them on import.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    try:
        _run(options)
    except (WrongResultError, KredFailedError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
