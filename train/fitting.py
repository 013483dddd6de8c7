"""Training from Python."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from forage_ma.scenarios import ScenarioLike
from train.evaluation.policy import RunPolicy, load_policy
from train.loop.run import Callback, Run
from train.loop.starting import new_run_folder, settings_for
from train.report.progress.callbacks import PictureCallback
from train.runs.folder import RunFolder
from train.runs.learner import Algorithm
from train.runs.registry import ALGORITHMS
from train.runs.settings import rereadable, world_layer


class FinishedRun:
    """What `fit` gives."""

    def __init__(self, folder: Path, summary: dict[str, Any]) -> None:
        self.folder, self.summary = folder, summary

    @cached_property
    def metrics(self) -> dict[str, np.ndarray]:
        """The columns of `metrics.csv`, ready for `pandas.DataFrame`."""
        return RunFolder(self.folder).metrics()

    @cached_property
    def policy(self) -> RunPolicy:
        return load_policy(self.folder)

    def __repr__(self) -> str:
        summary, scores = self.summary, self.summary["evaluation"]["sampled"]
        return (
            f"<{summary['label']} on {summary['scenario']}: return {scores['return']:,.1f}, "
            f"food {scores['food']:,.2f}, in {self.folder}>"
        )


def fit(
    algorithm: str | Algorithm,
    scenario: ScenarioLike | None = None,
    *,
    steps: int | None = None,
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
) -> FinishedRun:
    """Train and test one run, as the command of that algorithm does, but without printing.

    The keywords are the command's flags and have its defaults. `world`, `test_world` and
    `learner` hold the options. Without `out`, the run gets a new folder in `results/runs`.
    """
    found = ALGORITHMS.find(algorithm)
    given: dict[str, Any] = {
        "steps": steps,
        "episodes": episodes,
        "seed": seed,
        "eval_episodes": eval_episodes,
    }
    given |= {"init": init, "world": world, "test_world": test_world, "learner": learner}
    layers = [] if scenario is None else world_layer(scenario)
    layers.append(rereadable({name: value for name, value in given.items() if value is not None}))
    folder = None if out is None else RunFolder(out)
    run = Run(found, settings_for(found, layers, folder, resume, tuned), device, folder)
    folder = folder or new_run_folder(run)
    callbacks: list[Callback] = [PictureCallback()] if pictures else []
    return FinishedRun(folder.path, run.complete(folder, resume, callbacks))
