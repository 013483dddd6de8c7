"""The one loop that trains, checkpoints, resumes and tests every learner."""

import math
import time
import tomllib
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from forage_ma.errors import ConfigError, quoted
from train.evaluation.policy import RunPolicy, co_players_of, load_policy
from train.evaluation.scoring import run_scores
from train.loop.signals import Interrupted, Signals
from train.runs.folder import (
    CHECKPOINT,
    CONFIG,
    INIT,
    META,
    POLICY,
    SUMMARY,
    RunError,
    RunFolder,
    locked,
)
from train.runs.history import STRETCHES, History
from train.runs.learner import Algorithm, Limit, Training
from train.runs.migrations import upgraded_checkpoint, upgraded_config
from train.runs.settings import Settings, completed, stored_settings
from train.runs.state_dicts import StateDict, part_of, prefixed
from train.runs.tuned import tuned_in

_MOST_IDLE = 1_000  # calls of `advance` in a row without a step


class Callback:
    """Follows a run without affecting it."""

    def begin(self, run: "Run") -> None:
        """Training is about to start or to go on."""

    def advance(self, run: "Run", new_row: bool) -> None:
        """A stretch is done."""

    def end(self) -> None:
        """Training has stopped, for whatever reason."""

    def testing(self, share: float) -> None:
        """This share of the test is done."""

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
    with folder.reading(CONFIG):
        stored = completed(algorithm.options, folder.settings())
    differences = "; ".join(stored.differences(settings))
    if differences:
        raise RunError(f"cannot resume {folder.path} with different settings: {differences}")


class Run:
    """`folder` is where it may have begun, and then holds its copies of other runs."""

    def __init__(
        self,
        algorithm: Algorithm,
        settings: Settings,
        device: str = "cpu",
        folder: RunFolder | None = None,
    ) -> None:
        self.algorithm, self.settings, self.device = algorithm, settings, device
        self.label = f"{algorithm.name} ({settings.sharing}){', pretrained' * bool(settings.init)}"
        self.history, self._begun, self._idle = History(), folder, 0
        options, others = (
            algorithm.options(**settings.learner),
            co_players_of(settings.others, folder),
        )
        if isinstance(others, RunPolicy) and settings.test_world:
            others.check_fit(settings.test_world, settings.test_world.n_agents)
        self.training = Training(settings, options, device, algorithm.keep_final_state, others)
        # One thread for matrix products, so that results do not depend on the number of cores.
        with threadpool_limits(1):
            self.learner = algorithm.learner(self.training)
        if settings.init:
            self._start_from(
                RunFolder(folder.source(INIT, settings.init) if folder else settings.init)
            )

    def _start_from(self, source: RunFolder) -> None:
        policy, settings = load_policy(source.path), self.settings
        try:
            policy.moved_to(settings.world)
            if (policy.sharing == "independent") != (settings.sharing == "independent"):
                raise ValueError(f"its sharing is {policy.sharing}, not {settings.sharing}")
            self.learner.start_from(source.arrays(POLICY))
        except (ValueError, KeyError) as error:
            changed = [
                d for d in source.settings().differences(settings) if d.startswith("learner")
            ]
            hint = f" ({'; '.join(changed)})" if changed and type(error) is not ConfigError else ""
            raise ConfigError(f"init does not fit: {source.path}: {error}{hint}") from None

    def policy(self) -> RunPolicy:
        """The policy as it is now."""
        return RunPolicy(self.algorithm, self.settings, self._policy_arrays(), self._begun)

    def _policy_arrays(self) -> dict[str, np.ndarray]:
        arrays = _numbers("policy_arrays", self.learner.policy_arrays())
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise self._diverged("policy")
        return arrays

    def _diverged(self, name: str) -> RunError:
        return RunError(
            f"training stopped at step {self.learner.steps:,}: its {name} became NaN or "
            "infinite. Try a lower learning rate or smaller rewards"
        )

    def complete(
        self,
        folder: RunFolder,
        resume: bool = False,
        callbacks: Sequence[Callback] = (),
        checkpoint_seconds: float = 10.0,
    ) -> dict[str, Any]:
        """Train to the end of the budget, from the folder's checkpoint if it has one."""
        self.folder = self._begun = folder
        with locked(folder.path), threadpool_limits(1, "blas"), Signals().caught() as signals:
            check_folder(folder, self.algorithm, self.settings, resume)
            if folder.has(SUMMARY):
                return folder.summary()
            if folder.has(CHECKPOINT):
                self._restore()
            elif not folder.has(META):
                folder.begin(self.algorithm.identity(), self.settings, self.device)
            folder.borrow(self.settings)
            try:
                signals.deferred = True
                for callback in callbacks:
                    callback.begin(self)
                self._train(signals, callbacks, checkpoint_seconds)
                signals.deferred = False
            finally:
                for callback in callbacks:
                    callback.end()
            if signals.received:
                raise Interrupted(signals.received)
            return self._finish(callbacks)

    def _train(self, signals: Signals, callbacks: Sequence[Callback], interval: float) -> None:
        learner, history = self.learner, self.history
        saved = logged = time.perf_counter()
        while history.stretch < STRETCHES and not signals.received:
            until = Limit(
                *(
                    -(-total * (history.stretch + 1) // STRETCHES)
                    for total in learner.training.budget
                )
            )
            started = time.perf_counter()
            metrics = self._advance(until)
            history.seconds += time.perf_counter() - started
            new_row = history.note(learner, metrics)
            try:
                for callback in callbacks:
                    callback.advance(self, new_row)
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

    def _advance(self, until: Limit) -> dict[str, float]:
        learner, before = self.learner, self.learner.steps
        try:
            metrics = learner.advance(until) or {}
        except ConfigError as error:  # Such as a table that has outgrown the memory.
            self.folder.write_arrays(POLICY, self._policy_arrays())
            self.save()
            raise RunError(
                f"training stopped at step {learner.steps:,}: {error}. The policy so far is in "
                f"{self.folder.path}, for evaluate and watch, and --resume goes on from there"
            ) from None
        self._idle = 0 if learner.steps > before else self._idle + 1
        if self._idle == _MOST_IDLE or learner.steps < before:
            raise RunError(
                f"{type(learner).__name__}.advance must step self.batch, and never reset it"
            )
        if not (
            isinstance(metrics, Mapping) and all(isinstance(v, Real) for v in metrics.values())
        ):
            raise RunError(f"advance must give a dict of numbers or None, not {quoted(metrics)}")
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise self._diverged(name)
        return {name: float(value) for name, value in metrics.items()}

    def state_dict(self) -> dict[str, np.ndarray]:
        learner = prefixed("learner", _numbers("state_dict", self.learner.state_dict()))
        stamp = {"config": np.frombuffer(self.settings.toml().encode(), np.uint8)}
        return self.training.state_dict() | learner | self.history.state_dict() | stamp

    def load_state_dict(self, state_dict: StateDict) -> None:
        self.training.load_state_dict(state_dict)
        self.learner.load_state_dict(part_of(state_dict, "learner"))
        self.history.load_state_dict(state_dict)

    def save(self) -> None:
        self.folder.write_arrays(CHECKPOINT, self.state_dict())
        if self.history.rows:
            self.folder.write_metrics(self.history.columns())

    def _restore(self) -> None:
        saved, algorithm = self.folder.arrays(CHECKPOINT), self.algorithm
        with self.folder.reading(CHECKPOINT):
            table = tomllib.loads(saved["config"].tobytes().decode())
            table = upgraded_config(table, algorithm.original.name)
            settings = completed(algorithm.options, stored_settings(table))
            if differences := "; ".join(settings.differences(self.settings)):
                raise RunError(
                    f"cannot resume {self.folder.path}: its {CONFIG} was changed after the "
                    f"checkpoint: {differences}"
                )
            self.load_state_dict(upgraded_checkpoint(saved, self.state_dict()))

    def _finish(self, callbacks: Sequence[Callback]) -> dict[str, Any]:
        settings, totals = self.settings, self.learner.batch.totals()
        self.folder.write_arrays(POLICY, self._policy_arrays())
        self.learner.export(self.folder)

        def progress(share: float) -> None:
            for callback in callbacks:
                callback.testing(share)

        summary = {
            "algorithm": self.algorithm.name,
            "label": self.label,
            "sharing": settings.sharing,
            "scenario": settings.scenario,
            "tuned": list(tuned_in(self.algorithm, settings)),
            "seed": settings.seed,
            "steps": totals.steps,
            "episodes": totals.episodes,
            "seconds": self.history.seconds,
            "training": {
                "food_found": totals.food,
                "success_rate": totals.lives_fed / totals.lives if totals.lives else None,
            },
        } | run_scores(self.policy(), settings, progress)
        for callback in callbacks:
            callback.finish(self)
        # Last, because a summary is what marks a run as finished.
        self.folder.write_json(SUMMARY, summary)
        return summary


def _numbers(method: str, given: Any) -> dict[str, np.ndarray]:
    """What a learner wants saved. Anything but numbers would be pickled, and never read back."""
    if not isinstance(given, Mapping):
        raise RunError(f"{method} must give a dict of arrays, not {quoted(given)}")
    arrays = {name: np.asarray(value) for name, value in given.items()}
    for name, array in arrays.items():
        if array.dtype.hasobject or name in ("file", "allow_pickle"):
            raise RunError(f"{method} cannot save {name!r}: it takes named arrays of numbers")
    return arrays
