"""Training from Python."""

import os
import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from forage_ma.core.config_file import user_path
from forage_ma.core.errors import ConfigError, quoted
from forage_ma.core.scenario import Scenario, ScenarioLike
from train.report.progress.callbacks import PictureCallback, TensorBoardCallback
from train.run.checks import check_folder
from train.run.evaluation.policy import RunPolicy, load_policy, stored_policy
from train.run.folder import RunError, RunFolder, new_run_folder
from train.run.layers import settings_for
from train.run.learner import Algorithm
from train.run.loop import Callback, Run
from train.run.plug_ins import made_known
from train.run.registry import ALGORITHMS
from train.run.scores import shown_return
from train.run.settings import world_layer


class FinishedRun:
    """What `train.fit` gives. It also stands for its folder, wherever a path is taken.

    `folder` is that folder, and `summary` is its `summary.json`, which has these keys:

    - `algorithm`, `sharing`, `label`, `scenario` and `seed` say what was trained, and `tuned` names
      the options that have a tuned value.
    - `steps`, `world_steps`, `episodes` and `seconds` say what training took. The seconds leave out
      start-up, compiling, saving and testing. `training` has the game's own totals.
    - `evaluation`, `references` and `optimum` are as `train.score` gives them.
    - With a separate test world, `training_world` has `evaluation` and `references` in the world of
      training.
    """

    def __init__(
        self, folder: Path, summary: dict[str, Any], algorithm: Algorithm | None = None
    ) -> None:
        self.folder, self.summary, self._algorithm = folder, summary, algorithm

    def __fspath__(self) -> str:
        return str(self.folder)

    def __getstate__(self) -> dict[str, Any]:
        """Another process finds the algorithm by its name."""
        return {"folder": self.folder, "summary": self.summary, "_algorithm": None}

    @cached_property
    def metrics(self) -> dict[str, np.ndarray]:
        """The learning curves: the columns of `metrics.csv`, ready for `pandas.DataFrame`.

        There is a row for each 200th of the budget that has episodes to report. The episodes that
        end soonest are often the lucky ones, so an episode is reported only once all that began in
        the same 200th have ended. The curve therefore lags by up to the length of an episode.

        `steps`, `world_steps`, `seconds` and `episodes` are totals. `score`, `return`,
        `team_return`, `episode_steps` and the game's measures are means over the row's training
        episodes. The learner adds its own columns, such as `loss`, `entropy` or `epsilon`.
        """
        return RunFolder(self.folder).metrics()

    @cached_property
    def evaluations(self) -> dict[str, np.ndarray]:
        """The tests during training: the columns of `evaluations.csv`. It needs `eval_points`.

        A row has `steps`, `world_steps`, `seconds` and the figures of sampled play. A test waits
        for the current update to end, so points that one update passes share a row.
        """
        return RunFolder(self.folder).evaluations()

    @cached_property
    def policy(self) -> RunPolicy:
        """The trained policy, as `train.load_policy` gives it."""
        if self._algorithm:  # Its name may since have gone to another algorithm.
            return stored_policy(RunFolder(self.folder), self._algorithm)
        return load_policy(self.folder)

    def __repr__(self) -> str:
        summary, scores = self.summary, self.summary["evaluation"]["sampled"]
        score = "unknown" if scores["score"] is None else shown_return(scores["score"])
        label = summary["label"].replace(", pretrained", ", pretrained,")
        return (
            f"<{label} on {summary['scenario']}: score {score}, return "
            f"{shown_return(scores['return'])}, in {self.folder}>"
        )


class _FunctionCallback(Callback):
    def __init__(self, function: Callable[[dict[str, float]], object]) -> None:
        self._function = function

    def evaluated(self, run: Run, row: dict[str, float]) -> None:
        self._function(row)


def fit(
    algorithm: str | Algorithm,
    scenario: ScenarioLike | None = None,
    *,
    steps: int | None = None,
    world_steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    out: str | os.PathLike | None = None,
    world: Mapping[str, Any] | None = None,
    test_world: Mapping[str, Any] | None = None,
    learner: Mapping[str, Any] | None = None,
    eval_episodes: int | None = None,
    init: str | os.PathLike | None = None,
    resume: bool = False,
    tuned: bool = True,
    device: str = "cpu",
    pictures: bool = True,
    tensorboard: bool = False,
    eval_points: int | None = None,
    validation_episodes: int | None = None,
    keep_policies: bool | None = None,
    callback: Callable[[dict[str, float]], object] | None = None,
) -> FinishedRun:
    """Train and test one run, as the command of that algorithm does, but without printing.

    `algorithm` is a learner's name or an `Algorithm`. The keywords are the command's flags, and
    have its defaults. `world`, `test_world` and `learner` are dicts of options. Without `out`, the
    run gets a new folder in `results/runs`. With `resume`, a second call reads a finished folder or
    continues an interrupted one. Runs in several threads give the same results as one after
    another.

    `callback` is called with the row of each test during training. An exception from it stops the
    run at a checkpoint, and reaches the caller.
    """
    found = ALGORITHMS.find(algorithm)
    given: dict[str, Any] = {
        "steps": steps,
        "world_steps": world_steps,
        "episodes": episodes,
        "seed": seed,
        "eval_episodes": eval_episodes,
        "eval_points": eval_points,
        "validation_episodes": validation_episodes,
        "keep_policies": keep_policies,
    }
    given |= {"init": init, "world": world, "test_world": test_world, "learner": learner}
    if isinstance(scenario, Scenario):
        made_known(scenario)
    layers = [] if scenario is None else world_layer(scenario)
    layers.append({name: value for name, value in given.items() if value is not None})
    # The path is made whole, so that the run stays where it is if the working folder changes.
    folder = None if out is None else RunFolder(user_path(out).absolute())
    settings = settings_for(found, layers, folder, resume, tuned)
    if folder:
        check_folder(folder, found, settings, resume)
    if callback is not None and not callable(callback):
        raise ConfigError(f"callback must be a function of a row, not {quoted(callback)}")
    if callback is not None and not settings.eval_points:
        raise ConfigError("callback is called at each test during training: set eval_points")
    callbacks: list[Callback] = [PictureCallback()] if pictures else []
    callbacks += [TensorBoardCallback()] if tensorboard else []
    callbacks += [] if callback is None else [_FunctionCallback(callback)]
    run = Run(found, settings, device, folder)
    folder = folder or RunFolder(new_run_folder(found.name, settings).path.absolute())
    return FinishedRun(folder.path, run.complete(folder, resume, callbacks), found)


def study(
    *,
    out: str | os.PathLike | None = None,
    jobs: int | None = None,
    resume: bool = False,
    ray: str | None = None,
    device: str = "cpu",
    tensorboard: bool = False,
    shard: str | tuple[int, int] | None = None,
    dry_run: bool = False,
    **config: Any,
) -> Path:
    """Train and compare learners, as `python -m train.compare` does. Gives the study's folder.

    The other keywords are the keys of its config. Each of `learners` is a name, an `Algorithm`,
    or a dict with either as its `algorithm`. If a run fails, the others finish and are reported
    on, and then this raises. A `shard`, as "0/4" or (0, 4), trains its share and reports nothing.

    With `benchmark`, such as "lbf", the learners train on that benchmark's terms, and the report
    sets them beside its baselines, whose results ship with the package.
    """
    from train.compare import Request, compare  # Only a study pays for these imports.
    from train.studies.plan import config_of

    given = config_of(config)
    if not (given or resume):
        raise ConfigError("a study needs settings, such as learners=[...] and scenario=...")
    folder = None if out is None else user_path(out).absolute()
    request = Request(given, folder, resume, jobs, ray, device, tensorboard, shard, dry_run)
    folder, failures = compare(request, [Path(sys.argv[0]).name, *sys.argv[1:]])
    if failures:
        name, failure = next(iter(failures.items()))
        raise RunError(
            f"{len(failures)} of the runs in {folder} failed. The first is {name}: {failure}"
        )
    return folder.absolute()
