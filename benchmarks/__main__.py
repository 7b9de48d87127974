"""Time kred beside KeOps, JAX, PyTorch, TensorFlow and specialists. A full run rewrites the docs' figures."""

import argparse
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from . import (
    cluster,
    embedding,
    frameworks,
    grids,
    latency,
    libraries,
    plain,
    pruning,
    raising,
    scaling,
    sparse,
    throughput,
    wide,
)
from .cases import FORMULAS, GRADIENT_FORMULAS, WORKLOADS, Case
from .contenders import CACHE, CONTENDERS, GRID_CONTENDERS, JAX, KRED, TENSORFLOW, WIDE_CONTENDERS, Contender
from .gpu.instructions import count_instructions
from .gpu.races import KredFailedError, measure_calls
from .machine import describe_machine
from .reference import WrongResultError
from .report import ROOT, Findings, update_page, verdict_table
from .worker import Worker, start_workers

RACES = ("workloads", "formulas", "gradient-formulas")
CPU_SECTIONS = (*RACES, "threads", "alternating", "sizes", "first-call", "first-gradient", "warm-call")
KEOPS_SECTIONS = ("ranges", "libraries", "first-job")
HOST_SECTIONS = ("frameworks", "embedding", "raising")
# Each has a block of its own, with its verdicts and the machine, and so can be written alone.
WRITABLE = (*wide.SECTIONS, "grids", "jit", "dask", "pruning")
SECTIONS = (*CPU_SECTIONS, *WRITABLE, *HOST_SECTIONS, *KEOPS_SECTIONS, "gpu-instructions", "gpu-times")
LIBRARIES = (*CONTENDERS, TENSORFLOW, *WIDE_CONTENDERS, *GRID_CONTENDERS)
CASES = dict(zip(RACES, (WORKLOADS, FORMULAS, GRADIENT_FORMULAS), strict=True)) | {
    name: section.cases for name, section in wide.SECTIONS.items()
}


def _entrants(section: str) -> tuple[Contender, ...]:
    if section in wide.SECTIONS:
        return wide.SECTIONS[section].contenders
    if section == "grids":
        return GRID_CONTENDERS
    if section in ("jit", "dask", "pruning"):
        return (KRED,)
    return (*CONTENDERS, TENSORFLOW) if section == "frameworks" else CONTENDERS


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    for flag, names in (
        ("--sections", SECTIONS),
        ("--contenders", list(dict.fromkeys(contender.name for contender in LIBRARIES))),
        ("--cases", [case.name for cases in CASES.values() for case in cases]),
    ):
        parser.add_argument(flag, nargs="+", choices=names, metavar="NAME", help=f"any of {', '.join(names)}")
    parser.add_argument("--reuse-forms", action="store_true", help="give peers the forms that last won")
    parser.add_argument(
        "--write",
        action="store_true",
        help=f"put the figures into the docs, for whole sections among {', '.join(WRITABLE)}",
    )
    options = parser.parse_args()
    if options.write and (options.cases or options.contenders):
        parser.error("--write needs whole sections: leave out --cases and --contenders")
    if options.write and not set(options.sections or SECTIONS) <= set(WRITABLE):
        parser.error(f"--write needs --sections among {', '.join(WRITABLE)}: a full run writes the rest")

    options.is_full = not any(vars(options).values())
    if options.cases and not options.sections:
        options.sections = [name for name in CASES if any(case.name in options.cases for case in CASES[name])]
    options.sections = options.sections or SECTIONS
    needed = [c for c in LIBRARIES if any(c in _entrants(section) for section in options.sections)]
    options.contenders = [c for c in needed if not options.contenders or c.name in options.contenders]
    packages = {c.package for c in options.contenders}
    if "dask" in options.sections and KRED in options.contenders:
        packages.add("distributed")
    if missing := sorted(package for package in packages if not find_spec(package)):
        parser.error(f"cannot import {', '.join(missing)}: `make bench` installs what the benchmark needs")
    return options


def _run(options: argparse.Namespace, wide_workers: list[Worker]) -> None:
    contenders = [c for c in CONTENDERS if c in options.contenders]
    races: dict[str, list[throughput.Race]] = {}

    def chosen(section: str) -> list[Case]:
        return [case for case in CASES[section] if not options.cases or case.name in options.cases]

    def race_wide(name: str) -> Findings:
        section = wide.SECTIONS[name]
        field = [worker for worker in wide_workers if worker.contender in section.contenders]
        races[name] = throughput.race_workers(chosen(name), field, options.reuse_forms, section.least_seconds)
        return wide.findings(name, races[name])

    def race(
        section: str,
        field: list[Contender],
        summarise: Callable[[list[throughput.Race], list[Contender]], Findings],
    ) -> Findings:
        if not chosen(section) or not field:
            return Findings()
        races[section] = throughput.run_races(chosen(section), field, options.reuse_forms)
        return summarise(races[section], field)

    duel = [contender for contender in contenders if contender in (KRED, JAX)]
    sections: dict[str, Callable[[], Findings]] = {
        "workloads": lambda: race("workloads", contenders, throughput.workload_findings),
        "formulas": lambda: race("formulas", duel, throughput.formula_findings),
        "gradient-formulas": lambda: race("gradient-formulas", duel, throughput.formula_findings),
        "threads": scaling.measure_threads if KRED in contenders else Findings,
        "alternating": scaling.measure_alternation if KRED in contenders else Findings,
        "sizes": scaling.measure_sizes if KRED in contenders else Findings,
        "first-call": lambda: latency.measure_first_calls(contenders, gradients=False),
        "first-gradient": lambda: latency.measure_first_calls(contenders, gradients=True),
        "warm-call": lambda: latency.measure_warm_calls(contenders),
        **{name: partial(race_wide, name) for name in wide.SECTIONS},
        "grids": lambda: grids.measure_grids(options.contenders),
        "jit": lambda: plain.measure_plain(contenders),
        "pruning": pruning.measure_pruning if KRED in contenders else Findings,
        "dask": cluster.measure_cluster if KRED in contenders else Findings,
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

    if (options.is_full or options.write) and "widths" in races:
        # Imported here, so that a run that writes nothing needs no matplotlib.
        from .chart import draw_widths

        draw_widths(ROOT / "docs/widths.png", wide.sweeps(races["widths"]))
        print("\nWrote docs/widths.png.")
    if options.write:
        update_page(ROOT / "docs/performance.md", found.blocks)
        print("\nWrote docs/performance.md.")
    if options.is_full:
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
        # The wide sections share these. A process starts only when it is first called.
        with start_workers([c for c in WIDE_CONTENDERS if c in options.contenders]) as wide_workers:
            _run(options, wide_workers)
    except (WrongResultError, KredFailedError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
