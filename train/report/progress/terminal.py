"""A run in the terminal: its progress, and its closing table."""

import math
import sys
import time
from typing import Any

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from forage_ma.core.config import RELATIVE, GameConfig
from train.run.layers import tuned_in
from train.run.learner import Limit
from train.run.loop import Callback, Run
from train.run.scores import best_reference, shown_return
from train.woods.optimum import in_words

# A progress line leaves out the first set of columns. Of a learner's own, it has only the second.
_NOT_SHOWN = {"steps", "world_steps", "seconds", "team_return", "episode_steps"}
_OF_THE_LEARNER = {"epsilon", "temperature", "table_size", "entropy", "generality"}


def console() -> Console:
    """Users' text is never markup, and a pipe gets lines that are not folded."""
    plain = Console(markup=False, highlight=False, emoji=False)
    if not plain.is_terminal:
        plain.width = 200
    return plain


class Countdown:
    """Says how far a task has got, once it has lasted a second. It writes to stderr."""

    def __init__(self, task: str) -> None:
        self._task, self._due = task, 0.0

    def __call__(self, share: float) -> None:
        now, in_place = time.monotonic(), sys.stderr.isatty()
        if not self._due:
            self._due = now + 1
        elif now >= self._due:
            self._due = now + (0.2 if in_place else 5)
            print(
                f"{self._task}: {share:.0%}",
                end="\r" if in_place else "\n",
                file=sys.stderr,
                flush=True,
            )


class ProgressCallback(Callback):
    """A bar in a terminal. Elsewhere, a plain line for each tenth of the budget or half minute."""

    def __init__(self) -> None:
        self._console = console()
        self._live: Live | None = None
        self._countdown = Countdown("Testing")

    def begin(self, run: Run) -> None:
        settings, learner = run.settings, run.learner
        count, unit = min(zip(learner.training.budget, Limit._fields, strict=True))
        budget = f"{count:,} {unit.replace('_', ' ')}"
        resumed = f", from step {learner.steps:,}" if learner.steps else ""
        label = run.label + "," * bool(settings.init)
        print(f"{label} on {settings.scenario}, seed {settings.seed}, {budget}{resumed}")
        if tuned := tuned_in(run.algorithm, settings):
            options = ", ".join(f"{name}={value}" for name, value in tuned.items())
            print(f"Tuned for {settings.scenario}: {options} (--no-tuned leaves these out)")
        print(f"Run folder: {run.folder.path}", flush=True)
        self._tenth, self._printed = int(10 * learner.progress), time.monotonic()
        if self._console.is_terminal:
            columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
            self._bar = Progress(*columns, TextColumn("{task.description}"))
            self._task = self._bar.add_task("", total=1.0)
            self._bar.update(self._task, completed=learner.progress)
            self._live = Live(self._bar, console=self._console, refresh_per_second=5)
            self._live.start()

    def advance(self, run: Run, new_row: bool) -> None:
        learner, history = run.learner, run.history
        speed = f"{learner.steps:,} steps, {learner.steps / history.seconds:,.0f} steps/s"
        row = {"score": math.nan}  # The score comes first on the line.
        # No episode may have ended during the last row, so the one before fills its gaps.
        row |= {n: x for each in history.rows[-2:] for n, x in each.items() if math.isfinite(x)}
        hidden = history.of_the_learner - _OF_THE_LEARNER | _NOT_SHOWN | {run.settings.world.score}
        figures = ", ".join(
            f"{name.replace('_', ' ')} {_shown(value)}"
            for name, value in row.items()
            if name not in hidden and math.isfinite(value)
        )
        if self._live:
            self._bar.update(self._task, completed=learner.progress, description=speed)
            self._live.update(Group(self._bar, Text(figures)))
        elif int(10 * learner.progress) > self._tenth or time.monotonic() > self._printed + 30:
            self._tenth, self._printed = int(10 * learner.progress), time.monotonic()
            print(f"{learner.progress:4.0%} {speed}, {figures}".rstrip(", "), flush=True)

    def end(self) -> None:
        if self._live:
            self._live.stop()

    def testing(self, share: float) -> None:
        self._countdown(share)


def _shown(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else shown_return(value)


def _column(values: list[float | None]) -> list[str]:
    """Figures with the same number of decimals, which the largest decides."""
    largest = max(abs(value or 0) for value in values)
    decimals = 1 if largest >= 20 else 4 if 0 < largest < 0.05 else 2
    return ["" if value is None else f"{value:z,.{decimals}f}" for value in values]


def print_results(label: str, summary: dict[str, Any], world: GameConfig) -> None:
    """The tests, the training world's first, and the gap to the optimum if known."""
    if training := summary.get("training_world"):
        _print_tests(label, training, world, "In the training world, over")
    _print_tests(label, summary, world, "In the test world, over" if training else "Over")
    if exact := summary.get("optimum"):
        print(f"\n{in_words(exact)}")


def _print_tests(label: str, summary: dict[str, Any], world: GameConfig, opening: str) -> None:
    """Sampled and greedy play beside the references."""
    rows = {f"{label}, {play}": test for play, test in summary["evaluation"].items()}
    rows |= summary["references"]
    own = [name for name in world.measures if name in rows["random"] and name != world.score]
    columns = dict.fromkeys(["score", "return", "steps", *own])
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("")
    for name in columns:
        table.add_column(name.replace("_", "\n"), justify="right", no_wrap=True)
    cells = [_column([test[name] for test in rows.values()]) for name in columns]
    for player, *figures in zip(rows, *cells, strict=True):
        table.add_row(Text(player), *figures)
    episodes = rows["random"]["episodes"]
    print(f"\n{opening} {episodes:,} test episode{'s' * (episodes != 1)} never trained on:")
    console().print(table)
    scale = f"the return, from 0 for random to 1 for {best_reference(summary['references'])}"
    meaning = scale if world.score == RELATIVE else world.score_description
    print(f"A score is {meaning}. The return and the steps are one agent's.")
