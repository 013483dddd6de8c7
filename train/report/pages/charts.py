"""A comparison's figures. Each is one panel, narrow enough to be read on a phone."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from forage_ma.render import palette
from train.report.analysis.ablations import Ablation
from train.report.analysis.ranking import Ranking
from train.report.analysis.records import CURVE, Record
from train.report.analysis.statistics import Estimate, iqm
from train.report.pages.styles import COLOURS, MATPLOTLIB, Look

MOST_ROWS = 24
_WIDTH, LINE = 4.0, 0.165  # inches: of a figure, and from one line of text to the next
_POINTS, _MARKERS_A_LINE, _BAND_RESAMPLES = 60, 5, 1_000
# Each outcome's colour, and a hatching that tells it from the others in grey.
_OUTCOME_FILLS = {
    "nomove": (palette.SKY, "...."),
    "blocked": (COLOURS[-1], "////"),
    "staffed": (palette.VERMILLION, "----"),
    "food": (palette.FOOD, None),
    "moved": (palette.GRID, None),
    "heavy": (palette.BLUE, "xxxx"),
    "lone": (palette.ORANGE, "\\" * 4),
}
_RANDOM: dict[str, Any] = {"color": palette.INK, "lw": 0.9, "ls": (0, (1, 2))}
_BEST: dict[str, Any] = _RANDOM | {"ls": (0, (6, 3))}
_TRAINING: dict[str, Any] = _RANDOM | {"mfc": palette.WHITE, "ms": 5, "zorder": 1.9}


class Curve(NamedTuple):
    steps: np.ndarray  # that all the runs logged
    seconds: np.ndarray  # the median taken to get there
    values: Estimate


@rc_context(MATPLOTLIB)
def scores_figure(ranking: Ranking, looks: Mapping[str, Look]) -> Figure:
    """Each learner's runs, IQM and interval."""
    measure = ranking.measure
    mark = {"color": palette.INK, "marker": "o", "ls": ""}
    keys: dict[str, dict[str, Any]] = {
        "sampled": mark,
        "greedy": mark | {"marker": "D", "ms": 5, "mfc": palette.WHITE},
        "one run": mark | {"marker": "|"},
        "random": _RANDOM,
        ranking.best_reference: _BEST,
    }
    figure, axes = _rows(ranking, keys)
    for y, entry in enumerate(ranking.entries[:MOST_ROWS]):
        colour = looks[entry.label].colour
        for play, at in ("sampled", y - 0.17), ("greedy", y + 0.2):
            runs = np.concatenate(entry.values(measure, play))
            value, low, high = entry.iqm(measure, play)
            axes.plot(runs, np.full(len(runs), at), "|", color=colour, ms=7, mew=0.7, alpha=0.7)
            axes.plot([low, high], [at, at], color=colour, lw=3, solid_capstyle="butt")
            axes.plot(value, at, **keys[play])[0].set_color(colour)
    for value, look in zip(ranking.scale(measure), (_RANDOM, _BEST), strict=True):
        axes.axvline(value, **look)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
    axes.set_xlabel(f"{measure} in the test")
    return figure


@rc_context(MATPLOTLIB)
def outcomes_figure(world: Ranking) -> Figure:
    """What each learner's moves came to."""
    fills: dict[str, dict[str, Any]] = {}
    for name in world.outcomes:
        colour, hatch = _OUTCOME_FILLS.get(name, (palette.PURPLE, "||||"))
        fills[name] = {"facecolor": colour, "hatch": hatch, "edgecolor": palette.WHITE, "lw": 0}
    figure, axes = _rows(world, fills)
    entries = world.entries[:MOST_ROWS]
    left = np.zeros(len(entries))
    for outcome, fill in fills.items():
        widths = np.array([entry.means.get(f"{outcome}_share", 0) for entry in entries])
        axes.barh(range(len(entries)), widths, 0.55, left, **fill)
        left += widths
    axes.set(xlim=(0, 1), xticks=[0, 0.5, 1], xlabel="share of moves")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def learning_curve(runs: Sequence[Record], measure: str = "return") -> Curve:
    first, last = max(run.curve[0, 0] for run in runs), min(run.curve[0, -1] for run in runs)
    points = min(_POINTS, max(run.curve.shape[1] for run in runs))
    steps = np.linspace(first, last, points if last > first else 1)
    seconds, values = (
        np.array([np.interp(steps, run.curve[0], run.curve[CURVE.index(column)]) for run in runs])
        for column in ("seconds", "episode_steps" if measure == "steps" else measure)
    )
    return Curve(steps, np.median(seconds, axis=0), iqm([values.T], _BAND_RESAMPLES))


@rc_context(MATPLOTLIB)
def curves_figure(
    world: Ranking,
    curves: Mapping[str, Curve],
    looks: Mapping[str, Look],
    against: str,
    measure: str = "return",
    label: str = "return in training",
) -> Figure:
    """The return or the steps to food, against the "steps" or "seconds" of training."""
    lines: dict[str, dict] = {name: looks[name].line | {"lw": 1.5} for name in curves}
    floor, ceiling = world.scale(measure)
    top = max(np.max(curve.values.value) for curve in curves.values())
    # A line far above all the learners would press their curves flat.
    far = world.scaled and 0 < 3 * (top - floor) < ceiling - floor
    best = (
        world.best_reference
        + f": {ceiling:,.{0 if abs(ceiling) >= 10 else 2}f}, off the chart" * bool(far)
    )
    keys = {best: _BEST, "random": _RANDOM} | lines
    figure, axes = panel(world.title, 2.9, keys)
    for n, (name, curve) in enumerate(curves.items()):
        x, (value, low, high) = getattr(curve, against), curve.values
        axes.fill_between(x, low, high, color=looks[name].colour, alpha=0.2, lw=0)
        # Each line's markers start at another point, so that they do not hide each other.
        gap = max(1, len(x) // _MARKERS_A_LINE)
        axes.plot(x, value, markevery=(n * gap // len(curves), gap), **lines[name])
    axes.axhline(floor, **_RANDOM)
    if not far:
        axes.axhline(ceiling, **_BEST)
    axes.set_ylabel(label)
    axes.grid()
    if against == "steps":
        axes.set(xlim=(0, None), xlabel="steps of living foragers")
        axes.xaxis.set(major_locator=MaxNLocator(5), major_formatter=EngFormatter(sep=""))
    else:
        _seconds_axis(axes)
    return figure


@rc_context(MATPLOTLIB)
def ablation_figure(ablation: Ablation, looks: Mapping[str, Look]) -> Figure:
    """The results against an option's values, which are evenly spaced whatever their size."""
    keys: dict[str, dict] = {name: looks[name].line | {"lw": 1.2} for name in ablation.lines}
    entries = [entry for line in ablation.lines.values() for entry in line.points.values()]
    measure, gaps = ablation.measure, any(entry.has_test_world for entry in entries)
    legend = keys | {"hollow: in the training world": _TRAINING | {"marker": "o"}} if gaps else keys
    figure, axes = panel(f"{'test ' * gaps}{measure} against {ablation.title}", 2.9, legend)
    for n, (name, line) in enumerate(ablation.lines.items()):
        # Side by side, so that no interval hides another.
        shift = min(0.05, 0.3 / len(keys)) * (n - (len(keys) - 1) / 2)
        x = [ablation.values.index(value) + shift for value in line.points]
        value, low, high = np.transpose([entry.iqm(measure) for entry in line.points.values()])
        axes.plot(x, value, **keys[name])
        axes.vlines(x, low, high, looks[name].colour, lw=1.2)
        if gaps:
            trained = [entry.in_training.iqm(measure).value for entry in line.points.values()]
            faint: dict[str, Any] = keys[name] | _TRAINING | {"color": looks[name].colour}
            axes.plot(x, trained, **faint)
    crowded = len(ablation.values) * (max(map(len, ablation.values)) + 1) > 36
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right"} if crowded else {}
    axes.set_xticks(range(len(ablation.values)), ablation.values, **slanted)
    axes.set(xlim=(-0.4, len(ablation.values) - 0.6), xlabel=ablation.option, ylabel=measure)
    axes.grid(axis="y")
    return figure


def _seconds_axis(axes: Axes) -> None:
    axes.set_xscale("log", nonpositive="mask")  # The first test comes at 0 seconds.
    axes.set_xlabel("seconds of training (log scale)")
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, high / 10), high)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 50 else (1,)))
    axes.xaxis.set(major_formatter=lambda value, _: f"{value:g}", minor_locator=NullLocator())


def _rows(ranking: Ranking, keys: Mapping[str, Any]) -> tuple[Figure, Axes]:
    """A panel with a row for each learner."""
    names = [wrapped(entry.label, 20) for entry in ranking.entries[:MOST_ROWS]]
    row = LINE * max(2, *map(n_lines, names)) + 0.04
    figure, axes = panel(ranking.title, 0.55 + row * len(names), keys)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x")
    return figure, axes


def panel(title: str, height: float, keys: Mapping[str, Any]) -> tuple[Figure, Axes]:
    """Axes of about this height, between a title and a legend that take what room they need.

    `keys` has the properties of each line in the legend, or of a patch if they have a `hatch`.
    """
    title, names = wrapped(title, 40), [wrapped(name, 44) for name in keys]
    longest = max(map(len, names))
    columns = 3 if longest <= 12 else 2 if longest <= 22 else 1
    lines = n_lines(title) + -(-sum(map(n_lines, names)) // columns)
    figure = Figure((_WIDTH, height + LINE * lines + 0.2), layout="constrained")
    figure.suptitle(title)
    handles = [Patch(**key) if "hatch" in key else Line2D([], [], **key) for key in keys.values()]
    figure.legend(handles, names, loc="outside lower center", ncols=columns)
    return figure, figure.subplots()


def wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=8, break_on_hyphens=False)


def n_lines(text: str) -> int:
    return 1 + text.count("\n")
