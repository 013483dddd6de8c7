"""The one loop that trains, checkpoints, resumes and tests every learner."""

import math
import time
import tomllib
from collections.abc import Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from forage_ma.engine import episode_counts
from train.runs.folder import CHECKPOINT, CONFIG, META, POLICY, SUMMARY, RunError, RunFolder, locked
from train.runs.history import STRETCHES, History
from train.runs.learner import Algorithm, Learner, Limit, part_of
from train.runs.policy import RunPolicy
from train.runs.scoring import score
from train.runs.settings import Settings, settings_of
from train.runs.signals import Interrupted, Signals


class Watcher:
    """Follows a run without affecting it."""

    def begin(self, run: "Run") -> None:
        """Training is about to start or to go on."""

    def advance(self, run: "Run", new_row: bool) -> None:
        """A stretch is done."""

    def end(self) -> None:
        """Training has stopped, for whatever reason."""

    def finish(self, run: "Run") -> None:
        """The policy is saved and tested, and only the summary is left to write."""


def check_folder(folder: RunFolder, algorithm: Algorithm, settings: Settings, resume: bool) -> None:
    """Refuse a folder that this run would overwrite, or that holds a different run."""
    contents = folder.contents()
    if not contents:
        return
    if not resume:
        advice = "add --resume to continue it" if META in contents else "choose another --out"
        raise RunError(f"{folder.path} is not empty, and a run is never overwritten: {advice}")
    if contents == {CONFIG} and (folder.path / CONFIG).read_bytes() == settings.toml().encode():
        return  # Stopped between its first two files.
    if folder.algorithm() != algorithm.name:
        raise RunError(
            f"{folder.path} holds a run of {folder.algorithm()}, not of {algorithm.name}"
        )
    differences = "; ".join(folder.settings().differences(settings))
    if differences:
        raise RunError(f"cannot resume {folder.path} with different settings: {differences}")


class Run:
    def __init__(self, algorithm: Algorithm, settings: Settings, device: str = "cpu") -> None:
        self.algorithm, self.settings, self.device = algorithm, settings, device
        # One thread for matrix products, so that results do not depend on the number of cores.
        with threadpool_limits(1):
            self.learner: Learner = algorithm.learner(settings, device)
        self.history = History()
        self.label = f"{algorithm.name} ({settings.learner['sharing']})"

    def policy(self) -> RunPolicy:
        """The policy as it is now."""
        return self.algorithm.policy(self.settings, self.learner.policy_arrays())

    def complete(
        self,
        folder: RunFolder,
        resume: bool = False,
        watchers: Sequence[Watcher] = (),
        checkpoint_seconds: float = 10.0,
    ) -> dict[str, Any]:
        """Train to the end of the budget, from the folder's checkpoint if it has one."""
        self.folder = folder
        with locked(folder.path), threadpool_limits(1, "blas"), Signals().caught() as signals:
            check_folder(folder, self.algorithm, self.settings, resume)
            if folder.has(SUMMARY):
                return folder.summary()
            if folder.has(CHECKPOINT):
                self._restore()
            elif not folder.has(META):
                folder.begin(self.algorithm.name, self.settings, self.device)
            try:
                signals.deferred = True
                for watcher in watchers:
                    watcher.begin(self)
                self._train(signals, watchers, checkpoint_seconds)
                signals.deferred = False
            finally:
                for watcher in watchers:
                    watcher.end()
            if signals.received:
                raise Interrupted(signals.received)
            return self._finish(watchers)

    def _train(self, signals: Signals, watchers: Sequence[Watcher], interval: float) -> None:
        learner, history = self.learner, self.history
        saved = logged = time.perf_counter()
        while history.stretch < STRETCHES and not signals.received:
            until = Limit(
                *(-(-total * (history.stretch + 1) // STRETCHES) for total in learner.budget)
            )
            started = time.perf_counter()
            metrics = learner.advance(until)
            history.seconds += time.perf_counter() - started
            for name, value in metrics.items():
                if not math.isfinite(value):
                    raise RunError(
                        f"training stopped at step {learner.steps:,}: its {name} became NaN or "
                        "infinite. Try a lower learning rate or smaller rewards"
                    )
            new_row = history.note(learner, metrics)
            try:
                for watcher in watchers:
                    watcher.advance(self, new_row)
            except OSError:  # A closed pipe or terminal, which is no reason to lose work.
                self.save()
                raise
            if started - saved >= interval:
                self.save()
                saved = logged = time.perf_counter()
            elif new_row and started - logged >= 1:
                self.folder.write_metrics(history.columns())
                logged = started
        self.save()

    def _stamp(self) -> np.ndarray:
        return np.frombuffer(self.settings.toml().encode(), np.uint8)

    def save(self) -> None:
        state = self.learner.state() | self.history.state() | {"config": self._stamp()}
        self.folder.write_arrays(CHECKPOINT, state)
        if self.history.rows:
            self.folder.write_metrics(self.history.columns())

    def _restore(self) -> None:
        state = self.folder.arrays(CHECKPOINT)
        with self.folder.reading(CHECKPOINT):
            saved = settings_of(None, tomllib.loads(state["config"].tobytes().decode()))
            differences = "; ".join(saved.differences(self.settings))
            if differences:
                raise RunError(
                    f"cannot resume {self.folder.path}: its {CONFIG} was changed after the "
                    f"checkpoint: {differences}"
                )
            self.learner.restore(state)
            self.history.restore(part_of(state, "history"), part_of(state, "metrics"))

    def _finish(self, watchers: Sequence[Watcher]) -> dict[str, Any]:
        settings, learner = self.settings, self.learner
        self.folder.write_arrays(POLICY, learner.policy_arrays())
        learner.export(self.folder)
        sums = learner.counts.totals[0]["sums"]
        summary = {
            "algorithm": self.algorithm.name,
            "label": self.label,
            "sharing": settings.learner["sharing"],
            "scenario": settings.scenario,
            "seed": settings.seed,
            "steps": learner.steps,
            "episodes": learner.episodes,
            "seconds": self.history.seconds,
            "training": {
                "food_found": int(learner.counts.totals[0]["food"]),
                "success_rate": sums[episode_counts.FED] / sums[episode_counts.LIVES]
                if learner.episodes
                else None,
            },
        } | score(self.policy(), settings.world, eval_episodes=settings.eval_episodes)
        for watcher in watchers:
            watcher.finish(self)
        # Last, because a summary is what marks a run as finished.
        self.folder.write_json(SUMMARY, summary)
        return summary
