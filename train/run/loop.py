"""The one loop that trains, checkpoints, resumes and tests every learner."""

import threading
import time
import tomllib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from forage_ma.core.config import RELATIVE
from forage_ma.core.errors import ConfigError, GameError
from forage_ma.core.state_dicts import StateDict, is_sound, part_of, prefixed
from train.run.checks import (
    check_folder,
    check_learner,
    check_policy,
    checked_arrays,
    checked_metrics,
    diverged,
    start_from,
)
from train.run.evaluation.episodes import LONGEST_TEST, check_length, reference_tests
from train.run.evaluation.policy import RunPolicy, co_players_of
from train.run.evaluation.scoring import run_scores
from train.run.evaluation.seating import seating_of
from train.run.evaluation.validation import Validation, validation_world
from train.run.folder import (
    CHECKPOINT,
    CONFIG,
    EVALUATIONS,
    INIT,
    POLICIES,
    POLICY,
    SUMMARY,
    RunError,
    RunFolder,
    kept_policy,
    locked,
)
from train.run.history import History, columns_of, training_clock
from train.run.layers import tuned_in
from train.run.learner import Algorithm, Limit, Training
from train.run.migrations import (
    OWN_VALIDATION_MAPS,
    WORLD_STEPS,
    upgraded_checkpoint,
    upgraded_config,
)
from train.run.options import ITERATIONS
from train.run.registry import check_code, fingerprint_of, identity_of
from train.run.scores import score_of, with_score
from train.run.settings import Settings, completed, stored_settings
from train.run.signals import Interrupted, Signals

_lock, _limits, _holders = threading.Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Use one thread for matrix products, so that results do not depend on the number of cores.

    The limit holds for the whole process, so only the last of several runs in threads may lift it.
    """
    global _holders
    with _lock:
        _limits.enter_context(threadpool_limits(1, "blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limits.close()


_MOST_IDLE = 1_000  # calls of `advance` in a row without a step


class Callback:
    """The base of whatever follows a run without affecting it, such as the progress bar."""

    def begin(self, run: "Run") -> None:
        """Training is about to start or to go on."""

    def advance(self, run: "Run", new_row: bool) -> None:
        """An iteration is done, or a part of one."""

    def evaluated(self, run: "Run", row: dict[str, float]) -> None:
        """A test during training has given this row of `evaluations.csv`."""

    def end(self) -> None:
        """Training has stopped, for whatever reason."""

    def testing(self, share: float) -> None:
        """This share of the test is done."""

    def finish(self, run: "Run") -> None:
        """The policy is saved and tested, and only the summary is left to write."""


class Run:
    """One run: `__init__` builds its worlds and its learner, and `complete` trains and tests it.

    `folder` is where the run may already have begun. A study's worker has the user's code without
    its source, so the process that planned the run gives it the code's `identity`.
    """

    def __init__(
        self,
        algorithm: Algorithm,
        settings: Settings,
        device: str = "cpu",
        folder: RunFolder | None = None,
        identity: dict[str, Any] | None = None,
    ) -> None:
        check_length(settings.tested_in, "test-world")
        self._identity = identity or identity_of(algorithm, settings)
        self.algorithm, self.settings, self.device = algorithm, settings, device
        self.label = f"{algorithm.name} ({settings.sharing}){', pretrained' * bool(settings.init)}"
        self.history, self._begun, self._idle = History(self._score), folder, 0
        self._has_merged = False
        options = algorithm.options(**settings.learner)
        self._others = others = co_players_of(settings.others, folder)
        if others is not None and settings.test_world:
            seating_of("random", settings.test_world, others, settings.seats)
        self.training = Training(settings, options, device, algorithm.keep_final_state, others)
        try:
            self._make_learner()
        except BaseException:
            self.training.close()
            raise

    def _make_learner(self) -> None:
        algorithm, settings, folder = self.algorithm, self.settings, self._begun
        with one_blas_thread(), threadpool_limits(1, "openmp"):
            self.learner = getattr(algorithm.learner, "create", algorithm.learner)(self.training)
        check_learner(self.learner, algorithm)
        if settings.init:
            source = folder.source(INIT, settings.init) if folder else settings.init
            start_from(RunFolder(source), self.learner, settings)

    @cached_property
    def _scale(self) -> dict[str, Any]:
        """The references' results in the training world, which set the scale of a relative score.

        The summary uses the same episodes, so a curve and the final test have one scale.
        """
        settings, world = self.settings, self.settings.world
        if world.score != RELATIVE or world.max_cycles > LONGEST_TEST:
            return {}
        seating = seating_of("random", world, self._others, settings.seats)
        return reference_tests(seating, world, settings.eval_episodes)

    def _score(self, means: Mapping[str, float]) -> Any:
        return score_of(means, self.settings.world.score, self._scale)

    def policy(self) -> RunPolicy:
        """The policy as it is now."""
        return RunPolicy(self.algorithm, self.settings, self._policy_arrays(), self._begun)

    def _policy_arrays(self) -> dict[str, np.ndarray]:
        arrays = checked_arrays("policy_arrays", self.learner.policy_arrays())
        if not is_sound(arrays):
            raise diverged("policy", self.learner)
        return arrays

    def complete(
        self,
        folder: RunFolder,
        resume: bool = False,
        callbacks: Sequence[Callback] = (),
        checkpoint_seconds: float = 10.0,
    ) -> dict[str, Any]:
        """Train to the end of the budget, from the folder's checkpoint if it has one."""
        self.folder = self._begun = folder
        with (
            closing(self.training),
            locked(folder.path),
            one_blas_thread(),
            self._excused(),
            Signals().caught() as signals,
        ):
            check_code(folder, self._identity)
            check_folder(folder, self.algorithm, self.settings, resume)
            if folder.has(SUMMARY):
                return folder.summary()
            if folder.has(CHECKPOINT):
                self._restore()
            else:
                folder.begin(self._identity, self.settings, self.device)
            self._keep_to(folder.meta()["format"])
            tested = {row["steps"] for row in self.history.evaluations}
            # These were saved after the checkpoint, and will be trained again.
            for steps in folder.kept_policies().keys() - tested:
                (folder.path / kept_policy(steps)).unlink()
            folder.borrow(self.settings)
            try:
                signals.deferred = True
                for callback in callbacks:
                    callback.begin(self)
                self._train(signals, callbacks, checkpoint_seconds)
                signals.deferred = False
            except GameError as error:  # The worlds are in the middle of a step, so none is saved.
                kept = " Its last checkpoint stands" * folder.has(CHECKPOINT)
                stopped = f"{error}. The run stopped at step {self.learner.steps:,}.{kept}"
                raise GameError(stopped.rstrip(".")) from error.__cause__
            finally:
                for callback in callbacks:
                    callback.end()
            if signals.received:
                raise Interrupted(signals.received)
            return self._finish(callbacks)

    def _keep_to(self, format: int) -> None:
        """Make a resumed run keep the columns and validation maps of the version that began it."""
        self.history.knows_world_steps, settings = format >= WORLD_STEPS, self.settings
        if settings.validation_episodes:
            is_own = format >= OWN_VALIDATION_MAPS
            world = validation_world(settings) if is_own else settings.tested_in
            self._validation = Validation(world, settings.validation_episodes)

    @contextmanager
    def _excused(self) -> Iterator[None]:
        """Keep the variables that the user's code changes during a run from counting as edits."""
        try:
            yield
        finally:
            fingerprint_of(self.algorithm, self.settings).excuse(self._identity.get("code", {}))

    def _train(self, signals: Signals, callbacks: Sequence[Callback], interval: float) -> None:
        learner, history = self.learner, self.history
        saved = logged = time.perf_counter()
        points = self.settings.eval_points or 0
        if points and not history.evaluations:
            self._evaluate(callbacks)
        while history.iteration < ITERATIONS and not signals.received:
            done, is_first = history.iteration, not learner.steps
            budget = learner.training.budget
            until = Limit(*(-(-total * (done + 1) // ITERATIONS) for total in budget))
            started, before = time.perf_counter(), training_clock()
            metrics = self._advance(until)
            history.seconds += training_clock() - before
            new_row = history.note(learner, metrics)
            if is_first and learner.steps:
                self.state_dict()  # A run that cannot be saved fails now, and not at its end.
                check_policy(self.policy(), learner)
            # Tests fall between iterations, so that `advance` gets the same limits without them.
            now = min(history.iteration, ITERATIONS)
            if passed := now * points // ITERATIONS - done * points // ITERATIONS:
                self._evaluate(callbacks, passed)
            try:
                for callback in callbacks:
                    callback.advance(self, new_row)
            except OSError:  # The terminal or pipe was closed. Save the work before giving up.
                self.save()
                raise
            if started - saved >= interval:
                self.save()
                saved = logged = time.perf_counter()
            elif new_row and started - logged >= 1:
                self.folder.write_metrics(history.columns())
                logged = started
        self.save()

    def _evaluate(self, callbacks: Sequence[Callback], n_points: int = 1) -> None:
        history, steps = self.history, self.learner.steps
        if n_points > 1 and not self._has_merged:
            self._has_merged = True
            warnings.warn(
                f"one update passed {n_points} of the eval_points, which share the test at step "
                f"{steps:,}: give a larger budget, or fewer points outside a benchmark",
                stacklevel=1,
            )
        row = history.moment(self.learner) | self._validation.scores(self.policy())
        history.evaluations.append(row)
        if self.settings.keep_policies:
            (self.folder.path / POLICIES).mkdir(exist_ok=True)
            self.folder.write_arrays(kept_policy(steps), self._policy_arrays())
        self.folder.write_metrics(columns_of(history.evaluations), EVALUATIONS)
        try:
            for callback in callbacks:
                callback.evaluated(self, dict(row))
        except BaseException:
            self.save()
            raise

    def _advance(self, until: Limit) -> dict[str, float]:
        learner, before = self.learner, self.learner.steps
        try:
            metrics = learner.advance(until) or {}
        except ConfigError as error:  # For example, a table has outgrown the memory.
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
        return checked_metrics(metrics, learner)

    def state_dict(self) -> dict[str, np.ndarray]:
        learner = prefixed("learner", checked_arrays("state_dict", self.learner.state_dict()))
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
            saved = upgraded_checkpoint(saved, self.state_dict())
            if (curve := part_of(saved, "metrics")) and "score" not in curve:
                curve = with_score(curve, settings.world, settings.seats, self._scale)
            self.load_state_dict(saved | prefixed("metrics", curve))
        if not self.training._worlds.saveable and self.learner.steps:
            warnings.warn(
                f"{settings.world.game} cannot be saved, so the run resumes with new episodes. "
                "The learner, its schedules and the curves go on from the checkpoint",
                stacklevel=1,
            )

    def _finish(self, callbacks: Sequence[Callback]) -> dict[str, Any]:
        settings, learner = self.settings, self.learner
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
            **self.history.moment(learner),
            "episodes": learner.episodes,
            "training": learner.batch.counts.running(),
        } | run_scores(self.policy(), settings, progress)
        notes = []
        for callback in callbacks:
            try:
                callback.finish(self)
            except Exception as error:  # A failed picture must not cost the run its summary.
                notes.append(f"the run's pictures failed: {type(error).__name__}: {error}")
        # This comes last, because a summary is what marks a run as finished.
        self.folder.write_json(SUMMARY, summary)
        for note in notes:
            warnings.warn(note, stacklevel=1)
        return summary
