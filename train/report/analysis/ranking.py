"""Learners side by side: their estimates, and which of them can be told apart."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from forage_ma.core.config import RELATIVE, GameConfig
from train.report.analysis.naming import counted
from train.report.analysis.records import Record
from train.report.analysis.statistics import (
    IQM,
    ROUNDING,
    Estimate,
    Statistic,
    Verdict,
    improvement,
    verdict,
)
from train.woods.reporting import is_race

PEAK = "peak"  # In a benchmark, this is a run's score at the best point of the mean curve.
ENOUGH_SEEDS = 10
# By chance, three runs all beat, or all lose to, three more of the same learner one time in ten.
FEWEST_SEEDS = 4
MOST_SHOWN = 12  # A chart has at most so many lines, and a world so many replays.


def _sign(measure: str) -> int:
    """Fewer steps are better, while more of any other measure is."""
    return -1 if measure == "steps" else 1


@dataclass(eq=False)
class Entry:
    """One learner's row. `strata` has a list of its runs for each world that the row covers."""

    label: str
    strata: list[list[Record]]
    stem: str = ""  # the label without the swept options
    swept: dict[str, Any] = field(default_factory=dict)  # their values, as in "learner.alpha"
    statistic: Statistic = IQM
    _estimates: dict[tuple, Estimate] = field(default_factory=dict)

    def named(self, label: str) -> Self:
        """This entry under another label. It shares the estimates that were made so far."""
        return replace(self, label=label)

    @cached_property
    def in_training(self) -> "Entry":
        """This entry with the scores of the training world."""
        return Entry(self.label, [[run.in_training for run in runs] for runs in self.strata])

    @cached_property
    def gap(self) -> Estimate:
        """The average of each run's score in the training world, less its score in the test."""
        pairs = zip(self.in_training.values("score"), self.values("score"), strict=True)
        return self.statistic.of([training - test for training, test in pairs])

    @property
    def has_test_world(self) -> bool:
        return any(run.training for run in self.runs)

    @property
    def runs(self) -> list[Record]:
        return [run for stratum in self.strata for run in stratum]

    @property
    def seeds(self) -> int:
        return min(map(len, self.strata))

    @property
    def seconds(self) -> float:
        return float(np.median([run.seconds for run in self.runs]))

    def values(self, measure: str, play: str = "sampled") -> list[np.ndarray]:
        return [
            np.array([run.scores[play].get(measure, math.nan) for run in runs])
            for runs in self.strata
        ]

    def average(self, measure: str, play: str = "sampled") -> Estimate:
        if (measure, play) not in self._estimates:
            self._estimates[measure, play] = self.statistic.of(self.values(measure, play))
        return self._estimates[measure, play]

    def lead(self, other: "Entry", measure: str) -> Estimate:
        """How much better its average is than the other's."""
        if (measure, other) not in self._estimates:
            merits = self._merits(measure), other._merits(measure)
            self._estimates[measure, other] = self.statistic.lead(*merits)
        return self._estimates[measure, other]

    def clearly_ahead(self, other: "Entry", measure: str) -> bool:
        if min(self.seeds, other.seeds) < FEWEST_SEEDS:
            return False
        return verdict(self.lead(other, measure), self.average(measure).value) is Verdict.BETTER

    def ties_with(self, other: "Entry", measure: str) -> bool:
        ours, theirs = self.average(measure).value, other.average(measure).value
        return math.isclose(ours, theirs, rel_tol=ROUNDING, abs_tol=ROUNDING**2)

    def lead_over(self, level: float, measure: str) -> Estimate:
        """How far its average beats a fixed level. A single run is its own interval."""
        estimate = self.average(measure)
        value, *ends = _sign(measure) * (np.nan_to_num(estimate, nan=estimate.value) - level)
        return Estimate(value, *sorted(ends))

    def beats(self, other: "Entry", measure: str) -> Estimate:
        return improvement(self._merits(measure), other._merits(measure))

    def pairs(self, other: "Entry", measure: str) -> np.ndarray:
        """For each pair of their runs in one world: 1 if ours wins, 0 for a tie, and else -1."""
        strata = zip(self._merits(measure), other._merits(measure), strict=True)
        return np.concatenate([np.sign(np.subtract.outer(x, y)).ravel() for x, y in strata])

    def _merits(self, measure: str) -> list[np.ndarray]:
        return [_sign(measure) * values for values in self.values(measure)]


@dataclass
class Ranking:
    """The learners of one world, or of all."""

    title: str
    entries: list[Entry]
    stem: str = ""  # the title without the swept options
    swept: dict[str, Any] = field(default_factory=dict)  # their values, as in "world.sight"

    def ranked(self) -> Self:
        """This ranking with its best entry first."""
        measure = self.measure
        entries = sorted(self.entries, key=lambda e: -_sign(measure) * e.average(measure).value)
        return replace(self, entries=entries)

    @property
    def in_training(self) -> "Ranking":
        return Ranking(self.title, [entry.in_training for entry in self.entries])

    @property
    def runs(self) -> list[Record]:
        return [run for entry in self.entries for run in entry.runs]

    @property
    def config(self) -> GameConfig:
        """The options of the test world, or of the first if there are several."""
        return self.runs[0].settings.tested_in

    @cached_property
    def measure(self) -> str:
        """What learners are ranked by. It is the score, unless that says nothing here."""
        if PEAK in self.runs[0].scores["sampled"]:
            return PEAK
        if all(is_race(run.settings.tested_in, run.scores["sampled"]) for run in self.runs):
            return "steps"
        scored = all(math.isfinite(run.scores["sampled"]["score"]) for run in self.runs)
        return "score" if scored else "return"

    @property
    def final_measure(self) -> str:
        """What stands for `measure` in the final test, which has no peak."""
        return "score" if self.measure == PEAK else self.measure

    @property
    def measures(self) -> dict[str, str]:
        """The title of each measure that is shown beside the score and the return."""
        own = {name: each.title for name, each in self.config.measures.items()}
        own = {name: title for name, title in own.items() if name != self.config.score}
        return {
            name: title for name, title in (own | {"steps": "Steps"}).items() if self._has(name)
        }

    @property
    def outcomes(self) -> list[str]:
        """The measures that are shares of moves, if some move of any player had that outcome."""
        tests = [test for run in self.runs for test in run.scores.values()]
        shares = {n: None for test in tests for n in test if n.endswith("_share") and test[n]}
        return [name for name in shares if name not in self.config.measures]

    def _has(self, measure: str) -> bool:
        return any(math.isfinite(run.scores["sampled"].get(measure, math.nan)) for run in self.runs)

    @property
    def one_scale(self) -> bool:
        """Whether the references do the same in all the tests, so that scores mean the same."""
        if self.one_test:
            return True
        is_relative = self.measure == "score" and self.config.score == RELATIVE
        by = "return" if is_relative else self.measure
        scales = [Ranking("", [entry]).scale(by) for entry in self.entries]
        return np.allclose(scales, scales[0], ROUNDING, 0)

    @property
    def one_test(self) -> bool:
        """Whether all the runs were tested in the same world, wherever they trained."""
        return len({(run.settings.tested_in, run.others) for run in self.runs}) == 1

    @property
    def leaders(self) -> list[Entry]:
        """The best entry, and those that it cannot be told apart from."""
        first, *rest = self.entries
        return [first, *(entry for entry in rest if not first.clearly_ahead(entry, self.measure))]

    @property
    def tied(self) -> list[Entry]:
        """The best entry, and those that have just the same average."""
        return [entry for entry in self.entries if entry.ties_with(self.entries[0], self.measure)]

    @property
    def fair(self) -> bool:
        """Whether all runs had the same allowance, and those of one world the same test."""
        tests = {(run.settings.tested_in, run.settings.eval_episodes) for run in self.runs}
        one_each = len(tests) == len({world for world, _ in tests})
        return one_each and len({run.allowance for run in self.runs}) == 1

    @property
    def conclusive(self) -> bool:
        return self.fair and min(entry.seeds for entry in self.entries) >= ENOUGH_SEEDS

    @property
    def terms(self) -> str:
        budgets = {run.budget: None for run in self.runs}
        tests = {counted(run.settings.eval_episodes, "test episode"): None for run in self.runs}
        return f"{' or '.join(budgets)} a run, {' or '.join(tests)}"

    @property
    def references(self) -> dict[str, dict[str, float]]:
        """The references' measures, the best first, from the longest test."""
        run, by = self._longest_tested, self.measure
        names = sorted(run.references, key=lambda name: -_sign(by) * run.scores[name][by])
        return {name: run.scores[name] for name in names}

    @property
    def best_reference(self) -> str | None:
        names = {run.best_reference for run in self.runs}
        return names.pop() if len(names) == 1 else "the best reference"

    def scale(self, measure: str) -> tuple[float, float]:
        """What random play gets, and what the best reference does, which may be random too."""
        first = self.entries[0]
        # Over several worlds the references are averaged, as the learners are.
        strata = first.strata if len(first.strata) > 1 else [[self._longest_tested]]

        def level(who: Callable[[Record], str]) -> float:
            values = [np.array([run.scores[who(run)][measure] for run in runs]) for runs in strata]
            return float(first.statistic.of(values).value)

        return level(lambda _: "random"), level(lambda run: run.best_reference or "random")

    def curves(self, tested: bool, column: str) -> dict[str, list[Record]]:
        """By label, the runs of the learners that logged this in their tests, or in training."""
        runs = {e.label: [r.as_tested if tested else r for r in e.runs] for e in self.entries}
        return {label: own for label, own in runs.items() if all(run.logs(column) for run in own)}

    @property
    def all_tested(self) -> bool:
        """Whether every run that has any curve was tested during training."""
        return all(run.tests or not run.curve for run in self.runs)

    @property
    def _longest_tested(self) -> Record:
        return max(self.runs, key=lambda run: run.settings.eval_episodes)
