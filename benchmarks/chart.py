"""The charts: the README's, of the workloads and the other formulas, and that of speed against width."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from .contenders import CONTENDERS, FAISS, JAX, KRED, WIDE_CONTENDERS
from .report import number, times
from .throughput import Race
from .wide_cases import LEVEL_UP_TO, wanted_lead

# From the Okabe-Ito palette, which colour-blind readers can tell apart.
COLOURS = dict(
    zip(
        (contender.name for contender in CONTENDERS),
        ("#D55E00", "#0072B2", "#009E73", "#56B4E9", "#666666", "#BBBBBB"),
        strict=True,
    )
) | {FAISS.name: "#CC79A7"}


def _draw_workloads(axes: Any, races: Sequence[Race]) -> None:
    """Bars are speeds relative to kred's, so that jobs of any length share one linear axis."""
    height = 1 / (len(CONTENDERS) + 1)
    for k, contender in enumerate(CONTENDERS):
        positions = [row + (k - (len(CONTENDERS) - 1) / 2) * height for row in range(len(races))]
        speeds = [1 / race.lead_over(contender) for race in races]
        bars = axes.barh(positions, speeds, height, color=COLOURS[contender.name], label=contender.title)
        labels = [f"{number(1e3 * race.timings[contender.name].seconds)} ms" for race in races]
        axes.bar_label(bars, labels, padding=3, fontsize=7.5)
    axes.set_yticks(range(len(races)), [race.case.title for race in races])
    axes.set(title="Workloads", xlabel="Speed as a share of kred's (longer is faster)")


def _draw_formulas(axes: Any, races: Sequence[Race], title: str) -> None:
    ranked = sorted(races, key=lambda race: -race.lead)
    leads = [race.lead for race in ranked]
    titles = [f"{race.case.title}, D = {race.case.dim}" for race in ranked]
    bars = axes.barh(titles, [lead - 1 for lead in leads], 0.6, left=1, color=COLOURS[KRED.name])
    axes.bar_label(bars, list(map(times, leads)), padding=3, fontsize=8.5)
    axes.axvline(1, color=COLOURS[JAX.name], linewidth=1.5)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set(title=title, xlabel="kred's speed over jax.jit's (logarithmic)")


def draw_chart(
    path: Path, workloads: Sequence[Race], formulas: Sequence[Race], gradients: Sequence[Race]
) -> None:
    figure = Figure(figsize=(11.5, 9.2), layout="constrained")
    heights = len(formulas), len(gradients)
    panels = figure.subplot_mosaic("AB;AC", width_ratios=(1.15, 1), height_ratios=heights)
    panels["C"].sharex(panels["B"])
    _draw_workloads(panels["A"], workloads)
    _draw_formulas(panels["B"], formulas, "Other formulas")
    _draw_formulas(panels["C"], gradients, "Other formulas + gradients")
    for axes in panels.values():
        axes.margins(x=0.15, y=0.02)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(axis="y", length=0)
    figure.suptitle("One CPU thread, each library in its fastest form")
    figure.legend(loc="outside lower center", ncols=len(CONTENDERS), frameon=False)
    figure.savefig(path, dpi=130)


def _draw_sweep(above: Any, below: Any, races: Sequence[Race]) -> None:
    widths = [race.case.dim for race in races]
    for contender in (c for c in WIDE_CONTENDERS if c.name in races[0].timings):
        nanoseconds = [race.nanoseconds_per_pair(contender) for race in races]
        above.plot(widths, nanoseconds, "o-", ms=3.5, color=COLOURS[contender.name], label=contender.title)
    above.set_yscale("log", base=2)
    above.yaxis.set_major_formatter("{x:g}")
    above.set_ylabel("Nanoseconds a pair (lower is faster)")
    above.legend(frameon=False)

    below.plot(widths, [race.lead for race in races], "o-", ms=3.5, color=COLOURS[KRED.name])
    steps = widths[0], LEVEL_UP_TO, widths[-1]
    below.step(steps, list(map(wanted_lead, steps)), "--", where="pre", color="#666666", label="Target")
    below.set_xscale("log", base=2)
    below.set_xticks([2**power for power in range(widths[-1].bit_length())])
    below.xaxis.set_major_formatter("{x:,.0f}")
    below.yaxis.set_major_formatter("{x:g}×")
    below.set(xlabel="Width D", ylabel="kred's speed over the fastest peer's", ylim=(0, None))
    below.legend(frameon=False)


def draw_widths(path: Path, sweeps: Mapping[str, Sequence[Race]]) -> None:
    """A column for each job, whose title is its key."""
    figure = Figure(figsize=(11.5, 7.2), layout="constrained")
    panels = figure.subplots(2, len(sweeps), sharex=True, squeeze=False, height_ratios=(1.3, 1))
    for (above, below), (title, races) in zip(panels.T, sweeps.items(), strict=True):
        above.set_title(title)
        _draw_sweep(above, below, races)
    for axes in panels.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#EEEEEE")
    figure.suptitle("One CPU thread, each library in its fastest form")
    figure.savefig(path, dpi=130)
