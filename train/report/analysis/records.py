"""Finished runs, as a comparison reads them."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from forage_ma.core.config import RELATIVE, GameConfig
from forage_ma.core.scenario import resolve
from train.report.analysis.naming import counted
from train.run.evaluation.episodes import PLAYS
from train.run.folder import (
    EVALUATIONS,
    INIT,
    META,
    METRICS,
    SUMMARY,
    RunError,
    RunFolder,
    roles_of,
    run_folders,
)
from train.run.settings import Settings

Columns = dict[str, np.ndarray]  # of metrics.csv or evaluations.csv
UNSTATED = "not stated"


@dataclass(frozen=True)
class Record:
    """One finished run, from its folder or from a benchmark's CSV file."""

    path: Path
    name: str  # Reports call the run by this name, which is never an absolute path.
    algorithm: str
    label: str
    sharing: str
    settings: Settings
    versions: str
    steps: int
    seconds: float
    scores: dict[str, dict[str, float]]  # by player (a kind of play, or a reference), and measure
    curve: Columns  # the curve of training, which is empty if the run logged none
    training: dict[str, dict[str, float]] | None = None  # the scores in the training world
    source: Settings | None = None  # the settings of the run that it started from
    before_source: str = ""  # the budgets of the runs that led to the source, in words
    tests: Columns = field(default_factory=dict)  # the tests during training
    world_steps: int | None = None
    variant_of: str | None = None
    code: str = ""  # the fingerprint of a learner that is the user's own
    hashed_source: bool = True  # Before format 4, a fingerprint was made of bytecode.
    shipped: str = ""  # A benchmark's baseline has its name here, and has no folder.
    has_full_budget: bool = False  # In a benchmark, it has all the steps that it is allowed.

    @property
    def as_tested(self) -> "Record":
        """This run, with the tests during training as its curve."""
        return replace(self, curve=self.tests)

    @property
    def in_training(self) -> "Record":
        """This run with the scores of its training world, as if it had no test world."""
        settings = replace(self.settings, test_world=None)
        return replace(self, settings=settings, scores=self.training or self.scores, training=None)

    @property
    def budget(self) -> str:
        own = _budget(self.settings)
        if not self.source:
            return own
        return f"{own} + {_budget(self.source, 'pretraining ')}{self.before_source}"

    @property
    def allowance(self) -> str:
        """Runs with the same allowance may be ranked against each other."""
        return "the full budget" if self.has_full_budget else self.budget

    @property
    def references(self) -> list[str]:
        return [player for player in self.scores if player not in PLAYS]

    @property
    def best_reference(self) -> str | None:
        """The best scripted policy, or None in a game whose only reference is random."""
        by = "return" if self.settings.tested_in.score == RELATIVE else "score"
        scripted = [name for name in self.references if name != "random"]
        return max(scripted, key=lambda name: self.scores[name][by], default=None)

    @property
    def peak_score(self) -> float:
        """The highest score of the tests during training."""
        return float(np.fmax.reduce(self.tests.get("score", []), initial=math.nan))

    def logs(self, column: str) -> bool:
        return column in self.curve and bool(np.isfinite(self.curve[column]).all())

    @property
    def others(self) -> str | None:
        """Who played among whom, if the run trained and tested only some of the agents."""
        names, seats = roles_of(self.settings.others).values(), self.settings.seats
        if not names or self.settings.world.n_agents == 1:
            return None
        return f"{counted(seats, 'agent')} among {' or '.join(names)}"


def _budget(settings: Settings, kind: str = "") -> str:
    units = {"step": settings.steps, "world step": settings.world_steps}
    units["episode"] = settings.episodes
    return next(counted(count, kind + unit) for unit, count in units.items() if count)


def _before(folder: RunFolder, settings: Settings) -> str:
    """The budgets of the runs that led to this one. Before format 4, a copy did not keep them."""
    if not settings.init:
        return ""
    if not (copy := RunFolder(folder.path / INIT)).has(META):
        return " + earlier pretraining of unknown length"
    source = copy.settings()
    return f" + {_budget(source, 'pretraining ')}{_before(copy, source)}"


def find_runs(given: Sequence[Path]) -> dict[Path, str]:
    """The run folders at or under each path, once each, with their names."""
    found: dict[Path, tuple[Path, str]] = {}
    for top in given:
        if not top.is_dir():
            advice = ": give a config file after --config" if top.suffix == ".toml" else ""
            raise RunError(f"there is no run folder at {top}{advice}")
        paths = list(run_folders(top))
        if not paths:
            raise RunError(f"{top} is not a run folder, and holds none: there is no {META} in it")
        for path in paths:
            name = Path(top.resolve().name, path.relative_to(top)).as_posix()
            found.setdefault(path.resolve(), (path, _printable(name)))
    return dict(found.values())


def read_runs(folders: Mapping[Path, str]) -> tuple[list[Record], list[str]]:
    """The runs that can be read, and the names of the others, whose faults are printed."""
    records, unreadable = [], []
    for path, name in folders.items():
        try:
            records.append(record_of(RunFolder(path), name))
        except RunError as error:
            print(f"error: {error}", file=sys.stderr)
            unreadable.append(name)
    return records, unreadable


def record_of(folder: RunFolder, name: str, curves: bool = True) -> Record:
    summary, settings = folder.summary(), as_compared(folder.settings())
    with folder.reading(META):
        meta = folder.meta()
        made_with = ", ".join(map(" ".join, meta["versions"].items()))
    with folder.reading(SUMMARY):
        scores, training = scores_of(summary, settings.tested_in), None
        if settings.test_world:
            training = scores_of(summary["training_world"], settings.world)
    label, sharing = _printable(summary["label"]), _printable(summary.get("sharing") or UNSTATED)
    if sharing not in label.lower():
        label += f" (sharing {sharing})" if sharing == UNSTATED else f" ({sharing})"
    copy = RunFolder(folder.path / INIT)
    source = copy.settings() if settings.init else None
    return Record(
        path=folder.path,
        name=name,
        algorithm=_printable(summary["algorithm"]),
        label=label,
        sharing=sharing,
        settings=settings,
        versions=_printable(made_with),
        steps=summary["steps"],
        seconds=summary["seconds"],
        scores=scores,
        curve=_curve(folder, METRICS, folder.metrics() if curves and folder.has(METRICS) else {}),
        training=training,
        source=source,
        before_source=_before(copy, source) if source else "",
        tests=_curve(folder, EVALUATIONS, folder.evaluations() if curves else {}),
        world_steps=summary.get("world_steps"),
        variant_of=_printable(meta["variant_of"]) if "variant_of" in meta else None,
        code=str(meta.get("code") or ""),
        hashed_source=meta["format"] >= 4,
    )


def _curve(folder: RunFolder, file: str, columns: Columns) -> Columns:
    """A file's rows in which a return was logged."""
    if not columns:
        return {}
    with folder.reading(file):
        logged = np.isfinite([columns[name] for name in ("steps", "seconds", "return")]).all(axis=0)
    return {name: column[logged] for name, column in columns.items() if logged.any()}


def as_compared(settings: Settings) -> Settings:
    """One-hot observations hold the same information, so they make no other world."""
    plain = {"one_hot": False} if "one_hot" in dict(settings.world) else {}
    test_world = settings.test_world and resolve(settings.test_world, plain)
    return replace(settings, world=resolve(settings.world, plain), test_world=test_world)


def scores_of(tests: dict[str, Any], world: GameConfig) -> dict[str, dict[str, float]]:
    """A summary's `evaluation` and `references`, by player and then by measure."""
    players = tests["evaluation"] | tests["references"]
    return {_printable(player): _measures(test, world) for player, test in players.items()}


def _measures(test: dict[str, Any], world: GameConfig) -> dict[str, float]:
    """The measures that this game has. NaN stands for one that the test could not take."""
    values = {"score": test["score"], "return": test["return"], "steps": test["steps"]}
    values |= {name: test.get(name) for name in ("team_return", *world.measures)}
    values |= {f"{_printable(n)}_share": share for n, share in test.get("outcomes", {}).items()}
    if not all(value is None or math.isfinite(value) for value in values.values()):
        raise ValueError("it holds numbers that are not finite")
    return {name: math.nan if value is None else float(value) for name, value in values.items()}


def _printable(text: object) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in str(text)[:300])
