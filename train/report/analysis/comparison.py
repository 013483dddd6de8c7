"""Runs sorted into what may be compared: by world, and there by learner, budget and test.

Runs with other worlds, test worlds or co-players get a section of their own. Runs with other
options, code, budgets or numbers of test episodes get a row of their own, and so do runs that
started from different runs. A run's budget includes that of any run that it started from. Of two
runs with the same settings and seed, only the first counts.

There is an overall result only where pooling is fair. The worlds must be different scenarios whose
scores have one scale, with the same learners, seeds, budget and number of test episodes.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from forage_ma.core.config import RELATIVE
from train.report.analysis.naming import (
    WorldNames,
    checksum,
    counted,
    listed,
    marks,
    sort_key,
    told_apart,
    varied,
)
from train.report.analysis.ranking import ENOUGH_SEEDS, Entry, Ranking
from train.report.analysis.records import Record
from train.report.analysis.statistics import IQM
from train.report.analysis.titles import titles
from train.run.folder import CONFIG, OTHERS, RunFolder, roles_of
from train.woods import reporting as woods

_NARROW_SCALE, _MOST_NAMED = 0.05, 12
T = TypeVar("T")


class Comparison:
    """A `Ranking` of the learners in each world. `missing` names runs that could not be read."""

    statistic = IQM

    def __init__(self, records: Iterable[Record], missing: Iterable[str] = ()) -> None:
        self.warnings: list[str] = []
        self.names: dict[Path, tuple[str, str]] = {}  # each run's world title and learner label
        if names := list(missing):
            self.warnings.append(
                f"{counted(len(names), 'run')} failed or could not be read, and the rest may "
                f"flatter their learners. Left out: {listed(names, most=_MOST_NAMED)}."
            )
        once = _by_code(_without_paths(list({run.path.resolve(): run for run in records}.values())))
        once = _in_one_unit(once)
        self.world_names = WorldNames(run.settings for run in once)
        self.worlds = list(self._worlds(once))
        self.overall = self._overall()
        self.everything = Ranking("", [entry for world in self.worlds for entry in world.entries])
        # The options in which a scenario's worlds differ, or a learner's variants in one world.
        parts: list[Ranking | Entry] = [*self.worlds, *self.everything.entries]
        self.swept = list({option: None for part in parts for option in part.swept})
        self.has_test_worlds = any(entry.has_test_world for entry in self.everything.entries)
        self.warnings += self._doubts()

    @property
    def contested(self) -> list[Ranking]:
        """The worlds that have a section of their own in the report."""
        return self.worlds

    def published(self, title: str) -> dict[str, float]:
        """Other people's figures for the world of this title, which only a benchmark has."""
        return {}

    def _worlds(self, runs: list[Record]) -> Iterator[Ranking]:
        """The variants of a scenario come together, in the order of the options that differ."""
        worlds = grouped(runs, lambda run: (run.settings.world, run.settings.tested_in, run.others))
        for variants in grouped(worlds, lambda same: same[0].settings.scenario):
            named = zip(titles([x[0] for x in variants], self.world_names), variants, strict=True)
            for title, same in sorted(named, key=lambda w: [*map(sort_key, w[0].swept.values())]):
                entries = list(self._entries(same, title.text))
                yield Ranking(title.text, entries, title.stem, title.swept).ranked()

    def _overall(self) -> Ranking | None:
        """Scores over several scenarios, if they share their scale, learners and terms."""
        worlds = self.worlds
        designs = {
            (world.terms, frozenset((e.label, e.runs[0].algorithm, e.seeds) for e in world.entries))
            for world in worlds
        }
        scenarios = {world.runs[0].settings.scenario for world in worlds}
        if not 1 < len(worlds) == len(scenarios) or len(designs) > 1:
            return None
        if len({_unit(world) for world in worlds}) > 1:
            return None
        if not all(world.measure == "score" and not _narrow(world) for world in worlds):
            return None
        return Ranking(f"All {len(worlds)} scenarios", pooled(worlds)).ranked()

    def _doubts(self) -> Iterator[str]:
        for world in self.worlds:
            yield from (f"{world.title}: {doubt}" for doubt in _doubts(world))
        untested = [run.name for run in self.everything.runs if run.curve and not run.tests]
        if untested and any(run.tests for run in self.everything.runs):
            yield (
                "Only some runs were tested during training, so marl_eval.json has the curves of "
                f"training itself for all. Without eval_points: {listed(untested)}."
            )
        if (seeds := min(entry.seeds for entry in self.everything.entries)) < ENOUGH_SEEDS:
            yield (
                f"Fewer than {ENOUGH_SEEDS} seeds (as few as {seeds}): bootstrap intervals "
                "from so few runs are too narrow, and one run gives none."
            )

    def _unequal_terms(self, runs: list[Record], family: list[Record]) -> list[Callable]:
        """The terms that the labels of one learner's `family` must state, among a world's runs."""
        terms: list[Callable[[Record], str]] = [
            lambda run: run.budget,
            lambda run: counted(run.settings.eval_episodes, "test episode"),
        ]
        return [term for term in terms if len(_each(map(term, runs))) > 1]

    def _entries(self, runs: list[Record], title: str) -> Iterator[Entry]:
        for family in grouped(runs, lambda run: (run.algorithm, run.label)):
            unequal = self._unequal_terms(runs, family)
            variants = grouped(family, _kind)
            sources = told_apart({_origin(r): r.source.scenario for r in family if r.source})
            swept = varied([variant[0].settings.learner for variant in variants])
            for variant in variants:
                first, options = variant[0], variant[0].settings.learner
                notes = [term(first) for term in unequal]
                if first.source and len(sources) > 1:
                    notes.insert(0, f"from {sources[_origin(first)]}")
                if any(r.label == first.label and r.algorithm != first.algorithm for r in runs):
                    notes.insert(0, f"algorithm={first.algorithm}")
                label = ", ".join([first.label, *marks(options, swept), *notes])
                self.names |= {run.path: (title, label) for run in variant}
                yield Entry(
                    label,
                    [self._one_per_seed(variant, f"{title}: {label}")],
                    stem=", ".join([first.label, *notes]),
                    swept={f"learner.{name}": options.get(name) for name in swept},
                    statistic=self.statistic,
                )

    def _one_per_seed(self, runs: list[Record], whose: str) -> list[Record]:
        seeds = grouped(runs, lambda run: run.settings.seed)
        if repeats := [run.name for same in seeds for run in same[1:]]:
            self.warnings.append(
                f"{whose} has the same seed more than once, which is no new evidence. The first "
                f"of each counts. Left out: {listed(repeats, most=_MOST_NAMED)}."
            )
        return sorted((same[0] for same in seeds), key=lambda run: run.settings.seed)


def _in_one_unit(runs: list[Record]) -> list[Record]:
    """Where a world has budgets in both units, those of runs in which nobody died become steps."""
    in_steps = {run.settings.world for run in runs if run.settings.steps}

    def converted(run: Record) -> Record:
        budget, seats = run.settings.world_steps, run.settings.seats
        nobody_died = run.steps == seats * (run.world_steps or 0)
        if not (budget and nobody_died and run.settings.world in in_steps):
            return run
        return replace(run, settings=replace(run.settings, steps=seats * budget, world_steps=None))

    return list(map(converted, runs))


def _by_code(runs: list[Record]) -> list[Record]:
    """Runs of one name but of different code are different learners."""

    def kin(run: Record) -> tuple:
        """Runs whose fingerprints can be compared. Those include the code of a user's scenario."""
        scenario = run.settings.own_scenario and run.settings.scenario
        return run.algorithm, run.hashed_source, scenario

    versions = Counter(key for key, _ in {(kin(run), run.code) for run in runs})
    return [
        replace(run, label=f"{run.label}, code {checksum(run.code)}")
        if versions[kin(run)] > 1
        else run
        for run in runs
    ]


def _original(path: Path) -> Path:
    """A run keeps copies of its co-players. For such a copy, this gives the original's path."""
    owner = RunFolder(path.parent.parent)
    if path.parent.name != OTHERS or not owner.has(CONFIG):
        return path
    source = roles_of(owner.settings().others).get(f"{OTHERS}/{path.name}")
    return _original(Path(source)) if source and source != str(path) else path


def _without_paths(runs: list[Record]) -> list[Record]:
    """The runs, with their co-players named by their folders' names and not by whole paths."""
    paths = {path for run in runs for path in roles_of(run.settings.others).values()}
    sources = {path: _original(Path(path)) for path in paths if Path(path).is_absolute()}
    told = told_apart({str(source): source.name for source in sources.values()})
    names = {path: told[str(source)] for path, source in sources.items()}

    def named(run: Record) -> Record:
        if not (others := run.settings.others):
            return run
        short = [names.get(path, path) for path in roles_of(others).values()]
        changed = {"others": short[0] if isinstance(others, str) else short}
        return replace(run, settings=replace(run.settings, learner=run.settings.learner | changed))

    return list(map(named, runs))


def pooled(worlds: list[Ranking]) -> list[Entry]:
    """Each learner with its runs in all those of these worlds that it has."""
    learners = grouped((entry for world in worlds for entry in world.entries), lambda e: e.label)
    return [
        Entry(same[0].label, [entry.runs for entry in same], statistic=same[0].statistic)
        for same in learners
    ]


def _unit(world: Ranking) -> Hashable:
    """What two worlds must have in common for their scores to be pooled.

    A game's own units are the same in two worlds only if it says that their rewards are as large.
    """
    config = world.config
    if config.score == RELATIVE:
        return config.score
    return (config.game, config.score, config.largest_reward or world.title)


def _doubts(world: Ranking) -> Iterator[str]:
    runs = world.runs
    if len(budgets := _each(run.budget for run in runs)) > 1:
        yield f"the budgets are unequal ({'; '.join(budgets)}), so this is no fair contest."
    elif runs[0].settings.episodes:
        yield "the budget is in episodes, so the runs made unequal numbers of moves."
    yield from filter(None, [woods.overlap(runs[0].settings, [r.source for r in runs if r.source])])
    if len({run.settings.eval_episodes for run in runs}) > 1:
        yield "the runs had different numbers of test episodes."
    if references_differ(world):
        yield "the runs disagree on what random earns, so different versions may have made them."
    if world.measure == "return":
        yield "no reference earns more than random, so there is no scale for a score."
    elif world.measure == "score" and _narrow(world):
        yield f"random earns nearly as much as {world.best_reference}, so scores say little here."


def references_differ(world: Ranking) -> bool:
    """Whether random play earned differently in the same test. A shipped run has six digits."""
    tests = grouped(world.runs, lambda run: run.settings.eval_episodes)
    returns = [[run.scores["random"]["return"] for run in same] for same in tests]
    return not all(math.isclose(min(each), max(each), rel_tol=1e-5) for each in returns)


def _narrow(world: Ranking) -> bool:
    low, high = world.scale("return")
    return world.config.score == RELATIVE and high - low < _NARROW_SCALE * abs(high)


def _kind(run: Record) -> Hashable:
    """What the runs of one learner in one world must share to count as seeds of one row."""
    options = json.dumps(run.settings.learner, sort_keys=True, default=str)
    return options, _origin(run), run.budget, run.settings.eval_episodes


def _origin(run: Record) -> str | None:
    """The settings of the run that this one started from, without its seed and any path."""
    if run.source is None:
        return None
    table = run.source.flat() | {"seed": None, "init": bool(run.source.init)}
    return json.dumps(table, sort_keys=True, default=str)


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _each(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
