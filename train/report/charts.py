"""A comparison's figures and replays, as small files."""

import io
import textwrap
from collections.abc import Sequence
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullFormatter, PercentFormatter
from PIL import Image

from forage_ma.render import palette
from forage_ma.render.frames import write_gif
from train.learners import load_policy
from train.report.comparison import MOST_SHOWN, Entry, Ranking
from train.report.pictures import replay_scenes
from train.report.records import OUTCOMES, SHARES, Record
from train.report.statistics import Estimate, iqm

MOST_ROWS = 24
_WIDTH, _DPI = 10.0, 120
_POINTS, _BAND_RESAMPLES = 80, 1_000
_REPLAY_STEPS, _REPLAY_SIZE = 30, (500, 160)
# The palette's yellow is too faint for a line, and its black is the references'.
_COLOURS = (*palette.SERIES[:5], palette.GREEN)
_DASHES = ("-", "--", "-.", ":")
_OUTCOME_COLOURS = palette.SKY, palette.OBSTACLE, palette.VERMILLION, palette.FOOD, palette.GRID
_REFERENCE_DASHES = {"nearest_food": (0, (6, 3)), "random": (0, (1, 2))}


def scores_figure(ranking: Ranking, labels: Sequence[str]) -> Figure:
    """Each learner's runs, IQM and interval; in one world, also what its moves came to.

    `labels` are all those of the report, whose order gives each learner its colour.
    """
    entries = ranking.entries[:MOST_ROWS]
    names = [_wrapped(entry.label, 40) for entry in entries]
    row = max(0.42, 0.17 * (1 + max(name.count("\n") for name in names)) + 0.08)
    figure = _figure(ranking.title, 1.55 + row * len(entries))
    one_world = len(entries[0].strata) == 1
    panels = figure.subplots(1, 1 + one_world, width_ratios=[3, 2][: 1 + one_world], squeeze=False)
    axes, measure = panels[0, 0], "score" if ranking.scaled else "return"
    for y, entry in enumerate(entries):
        colour = _style(entry, ranking, labels)[0]
        for play, at, face in ("sampled", y - 0.17, colour), ("greedy", y + 0.2, palette.WHITE):
            runs = np.concatenate(entry.values(measure, play))
            value, low, high = entry.iqm(measure, play)
            axes.plot(runs, np.full(len(runs), at), "|", color=colour, ms=7, mew=0.7, alpha=0.7)
            axes.plot([low, high], [at, at], color=colour, lw=3, solid_capstyle="butt")
            axes.plot(value, at, "o", ms=6, mec=palette.INK, mfc=face, mew=0.9)
    for name, measures in ranking.references.items():
        axes.axvline(measures[measure], color=palette.INK, lw=0.9, ls=_REFERENCE_DASHES[name])
    axes.set_yticks(range(len(entries)), names, parse_math=False)
    axes.set_ylim(len(entries) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    scale = "score: random is 0, nearest_food is 1" if ranking.scaled else "return in the test"
    _tidy(axes, scale, "x")
    keys = [
        Line2D([], [], color=palette.INK, marker="o", lw=2, label="sampled"),
        Line2D([], [], color=palette.INK, marker="o", lw=2, mfc=palette.WHITE, label="greedy"),
        Line2D([], [], color=palette.INK, marker="|", ls="", label="one run"),
    ]
    _legend_above(axes, keys)
    if one_world:
        _outcomes(panels[0, 1], entries)
    return figure


def _outcomes(axes: Axes, entries: list[Entry]) -> None:
    left, keys = np.zeros(len(entries)), []
    for outcome, share, colour in zip(OUTCOMES, SHARES, _OUTCOME_COLOURS, strict=True):
        widths = [entry.mean(share) for entry in entries]
        keys.append(axes.barh(range(len(entries)), widths, 0.6, left, color=colour, label=outcome))
        left += widths
    axes.set(xlim=(0, 1), ylim=(len(entries) - 0.5, -0.5), yticks=[])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _tidy(axes, "outcomes of moves in sampled play", "x")
    _legend_above(axes, keys)


def curves_figure(ranking: Ranking, labels: Sequence[str]) -> Figure | None:
    """Return in training against steps and against seconds, if any learner logged it."""
    logged = [entry for entry in ranking.entries if all(run.curve.size for run in entry.runs)]
    if not logged:
        return None
    names = [_wrapped(entry.label, 54) for entry in logged[:MOST_SHOWN]]
    columns = 3 if max(map(len, names)) < 32 else 2
    lines = -(-(len(names) + 2) // columns) * (1 + max(name.count("\n") for name in names))
    figure = _figure(ranking.title, 3.5 + 0.19 * lines)
    by_steps, by_seconds = figure.subplots(1, 2, sharey=True)
    keys = []
    for entry in logged[:MOST_SHOWN]:
        steps, seconds, (value, low, high) = learning_curve(entry.runs)
        colour, dashes = _style(entry, ranking, labels)
        marker = "o" if len(steps) == 1 else ""
        for axes, x in (by_steps, steps), (by_seconds, seconds):
            axes.fill_between(x, low, high, color=colour, alpha=0.2, lw=0)
            (line,) = axes.plot(x, value, color=colour, ls=dashes, lw=1.6, marker=marker)
        keys.append(line)
    floor, top = ranking.references["random"]["return"], by_steps.get_ylim()[1]
    for name, measures in ranking.references.items():
        look: dict = {"color": palette.INK, "lw": 0.9, "ls": _REFERENCE_DASHES[name]}
        # A line far above all the learners would press their curves flat.
        far = ranking.scaled and 0 < 3 * (top - floor) < measures["return"] - floor
        for axes in () if far else (by_steps, by_seconds):
            axes.axhline(measures["return"], **look)
        keys.append(Line2D([], [], **look))
        names.append(f"{name}: {measures['return']:,.0f}, off the chart" if far else name)
    by_steps.set_xlim(left=0)
    by_steps.xaxis.set(major_locator=MaxNLocator(6), major_formatter=EngFormatter(sep=""))
    by_steps.set_ylabel("return per forager in training", fontsize=10)
    _seconds_axis(by_seconds)
    _tidy(by_steps, "steps of living foragers", "both")
    _tidy(by_seconds, "seconds of training (log scale)", "both")
    legend = figure.legend(
        keys, names, loc="outside lower center", ncols=columns, frameon=False, fontsize=9
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def learning_curve(runs: Sequence[Record]) -> tuple[np.ndarray, np.ndarray, Estimate]:
    """Steps that all the runs logged, the median seconds taken to get there, and the IQM return."""
    first, last = max(run.curve[0, 0] for run in runs), min(run.curve[0, -1] for run in runs)
    steps = np.linspace(first, last, _POINTS if last > first else 1)
    seconds, returns = (
        np.array([np.interp(steps, run.curve[0], run.curve[row]) for run in runs]) for row in (1, 2)
    )
    return steps, np.median(seconds, axis=0), iqm([returns.T], _BAND_RESAMPLES)


def _seconds_axis(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    axes.set_xlim(min(low, high / 10), high)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axes.xaxis.set(major_formatter=lambda value, _: f"{value:g}", minor_formatter=NullFormatter())


def png(figure: Figure) -> bytes:
    """In 256 colours, which takes a third of the bytes."""
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image, file = Image.frombytes("RGBA", size, pixels).convert("RGB"), io.BytesIO()
    image.quantize(method=Image.Quantize.MAXCOVERAGE).save(file, "PNG", optimize=True)
    return file.getvalue()


def replay(run: Record) -> bytes:
    """A GIF of the start of the run's first test episode."""
    scenes, file = (
        list(islice(replay_scenes(load_policy(run.path)), _REPLAY_STEPS + 1)),
        io.BytesIO(),
    )
    write_gif(scenes, file, size=_REPLAY_SIZE)
    return file.getvalue()


def _style(entry: Entry, ranking: Ranking, labels: Sequence[str]) -> tuple[str, str]:
    """The same in every figure if there are colours enough, and otherwise by rank."""
    order = labels if len(labels) <= len(_COLOURS) else [each.label for each in ranking.entries]
    dashes, colour = divmod(order.index(entry.label), len(_COLOURS))
    return _COLOURS[colour], _DASHES[dashes % len(_DASHES)]


def _figure(title: str, height: float) -> Figure:
    title = _wrapped(title, 100)
    size = _WIDTH, height + 0.2 * title.count("\n")
    figure = Figure(size, _DPI, facecolor=palette.WHITE, layout="constrained")
    figure.suptitle(title, fontsize=12, parse_math=False)
    return figure


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=6, break_on_hyphens=False)


def _tidy(axes: Axes, across: str, grid: str) -> None:
    axes.set_xlabel(across, fontsize=10)
    axes.tick_params(labelsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis=grid, color=palette.GRID, lw=0.6)  # type: ignore[arg-type]
    axes.set_axisbelow(True)


def _legend_above(axes: Axes, keys: list) -> None:
    place: dict = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0.1}
    axes.legend(handles=keys, ncols=3, frameon=False, fontsize=9, columnspacing=1.2, **place)
