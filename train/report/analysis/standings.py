"""A comparison under a benchmark's terms: the user's runs beside those of the shipped baselines.

Learners are ranked by their *peak*, which is the best point of the mean curve over seeds. Each
run's score at that point becomes one more of its measures, so the peak is a mean like any other.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from forage_ma.core.scenario import resolve
from train.benchmarks.entering import Contest
from train.report.analysis.comparison import Comparison, grouped, pooled, references_differ
from train.report.analysis.curves import aligned
from train.report.analysis.naming import marks, varied
from train.report.analysis.ranking import PEAK, Entry, Ranking
from train.report.analysis.records import Record
from train.report.analysis.shipped import shipped_records
from train.report.analysis.statistics import MEAN

SMALLER_BUDGET = ", smaller budget"  # The label of such a row has these words.


def _told_from(shipped: list[Record], own: list[Record]) -> list[Record]:
    """The user's runs. One with a baseline's name is marked as its rerun, or as changed."""
    baselines = {(run.label, run.settings.scenario): run for run in shipped}
    endings = {run.label: ", rerun" for run in shipped}
    for run in own:
        ours = baselines.get((run.label, run.settings.scenario), run)
        same_options = ours.settings.learner.items() <= run.settings.learner.items()
        if ours.algorithm != run.algorithm or not same_options:
            endings[run.label] = ", changed"
    return [replace(run, label=run.label + endings.get(run.label, "")) for run in own]


class Standings(Comparison):
    statistic = MEAN

    def __init__(self, records: Iterable[Record], missing: Iterable[str], contest: Contest) -> None:
        self.benchmark, self.tasks = contest
        shipped = shipped_records(*contest)
        own = _told_from(shipped, list(records))
        super().__init__(map(self._with_its_allowance, own + shipped), missing)

    def _with_its_allowance(self, run: Record) -> Record:
        full = self.benchmark.budget_of(run.variant_of or run.algorithm)
        if getattr(run.settings, self.benchmark.unit) == full:
            return replace(run, has_full_budget=True)
        return replace(run, label=run.label + SMALLER_BUDGET)

    @property
    def contested(self) -> list[Ranking]:
        """The tasks as the benchmark has them. The other worlds are reported apart."""
        return [world for world in self.worlds if world.title in self.tasks]

    def published(self, title: str) -> dict[str, float]:
        """Other people's figures for the task of this title, or else their means over the tasks."""
        tasks = [title] if title in self.tasks else self.tasks
        columns = list(map(self.benchmark.tasks.index, tasks))
        return {row.label: np.take(row.scores, columns).mean() for row in self.benchmark.published}

    def _worlds(self, runs: list[Record]) -> Iterator[Ranking]:
        in_order = sorted(runs, key=lambda run: self.tasks.index(run.settings.scenario))
        for same in grouped(in_order, lambda run: (run.settings.scenario, run.settings.world)):
            task, world = same[0].settings.scenario, dict(same[0].settings.world)
            changed = varied([dict(resolve(task, self.benchmark.world)), world])
            title = ", ".join([task, *marks(world, changed)])
            entries = [self._with_peak(entry) for entry in self._entries(same, title)]
            yield Ranking(title, entries, title).ranked()

    def _unequal_terms(self, runs: list[Record], family: list[Record]) -> list[Callable]:
        """A benchmark gives some learners smaller budgets than others, and says so once."""
        return super()._unequal_terms(family, family)

    def _with_peak(self, entry: Entry) -> Entry:
        curves = aligned([run.as_tested for run in entry.runs], self.benchmark.unit, tested=True)
        scores = np.array([curve["score"] for curve in curves])
        runs = []
        for run, peak in zip(entry.runs, scores[:, scores.mean(0).argmax()].tolist(), strict=True):
            # A reference does not learn, so its peak is its score.
            peaks = {name: run.scores[name]["score"] for name in run.references} | {"sampled": peak}
            more = {player: run.scores[player] | {PEAK: x} for player, x in peaks.items()}
            runs.append(replace(run, scores=run.scores | more))
        return replace(entry, strata=[runs])

    def _overall(self) -> Ranking | None:
        """The means over tasks, for the learners that have every task."""
        entries = [e for e in pooled(self.contested) if 1 < len(e.strata) == len(self.tasks)]
        return Ranking(f"All {len(self.tasks)} tasks", entries).ranked() if entries else None

    def _doubts(self) -> Iterator[str]:
        for world in filter(references_differ, self.contested):
            yield (
                f"{world.title}: the runs disagree on what random earns, so the game may have "
                "changed since the baselines were trained."
            )
        own = [entry for entry in self.everything.entries if not entry.runs[0].shipped]
        if not all(entry.runs[0].has_full_budget for entry in own):
            yield (
                "Your runs have a smaller budget than the benchmark gives, so the findings do not "
                "rank them against the baselines. Nor is the start of a baseline's curve a fair "
                "rival, because its schedules were made for the whole run. To compare at your "
                "budget, name that baseline among the learners too."
            )
        if any(entry.seeds < len(self.benchmark.seeds) for entry in own):
            yield (
                "Your runs have fewer seeds than the benchmark. Their mean curve is noisier, which "
                "tends to raise its peak. The final score has no such bias."
            )
