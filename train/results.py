"""Finished runs as rows."""

import os
import warnings
from pathlib import Path
from typing import Any

from train.report.records import find_runs
from train.runs.folder import RunError, RunFolder

_ABOUT = "algorithm", "label", "sharing", "scenario", "seed", "steps", "seconds"


def load_results(folder: str | os.PathLike) -> list[dict[str, Any]]:
    """A flat dict for each finished run at or under `folder`, ready for `pandas.DataFrame`.

    Sampled play has the plain names (`score`, `return`, `food`), and the others a prefix
    (`greedy_food`, `random_food`). Options are `world.sight`, `learner.gamma` and so on.
    A run that is unfinished or damaged is left out, with a warning.
    """
    rows = []
    for path in find_runs([Path(folder)]):
        try:
            rows.append(_row(RunFolder(path)))
        except RunError as error:
            warnings.warn(f"left out: {error}", stacklevel=2)
    return rows


def _row(folder: RunFolder) -> dict[str, Any]:
    summary, settings = folder.summary(), folder.settings()
    row = {"folder": str(folder.path)} | {name: summary.get(name) for name in _ABOUT}
    for player, test in (summary["evaluation"] | summary["references"]).items():
        prefix = "" if player == "sampled" else f"{player}_"
        for name, value in test.items():
            if not isinstance(value, dict):
                # `steps` is the training's, and `episodes` would be taken for it.
                column = {"steps": "episode_steps", "episodes": "eval_episodes"}.get(name, name)
                row[prefix + column] = value
    options = {name: value for name, value in settings.flat().items() if "." in name}
    return row | {"init": settings.init} | options
