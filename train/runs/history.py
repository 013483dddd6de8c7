"""The rows of `metrics.csv`."""

import math
from collections.abc import Mapping

import numpy as np

from forage_ma.engine import episode_counts
from train.runs.learner import Learner

# The budget is cut into this many stretches, and each in which an episode ended gives a row.
STRETCHES = 200


class History:
    def __init__(self) -> None:
        self.rows: list[dict[str, float]] = []
        self.seconds = 0.0  # spent training, over all the run's processes
        self.stretch = 0  # the number of stretches passed
        self._sums = np.zeros(5)  # the counts's, at the last row

    def note(self, learner: Learner, own_metrics: Mapping[str, float]) -> bool:
        """Add a row if one is due."""
        spent = max(
            learner.steps * STRETCHES // learner.budget.steps,
            learner.episodes * STRETCHES // learner.budget.episodes,
        )
        if spent == self.stretch:
            return False
        self.stretch = spent
        totals = learner.counts.totals[0]
        fresh, self._sums = totals["sums"] - self._sums, totals["sums"].copy()
        if not fresh[episode_counts.LIVES] and spent < STRETCHES:
            return False
        row = {"steps": learner.steps, "seconds": self.seconds, "episodes": learner.episodes}
        means = {
            "return": episode_counts.RETURN,
            "food": episode_counts.FOOD,
            "success_rate": episode_counts.FED,
            "episode_steps": episode_counts.MOVES,
        }
        for name, column in means.items():
            row[name] = (
                fresh[column] / fresh[episode_counts.LIVES]
                if fresh[episode_counts.LIVES]
                else math.nan
            )
        for name in "last_return", "best_return":
            row[name] = totals[name] if learner.episodes else math.nan
        row["food_found"] = totals["food"]
        self.rows.append(row | dict(own_metrics))
        return True

    def columns(self) -> dict[str, np.ndarray]:
        names = self.rows[0] if self.rows else ()
        return {name: np.array([row[name] for row in self.rows], np.float64) for name in names}

    def state(self) -> dict[str, np.ndarray]:
        clock = {"seconds": self.seconds, "stretch": self.stretch, "sums": self._sums}
        return {f"history.{name}": np.array(value) for name, value in clock.items()} | {
            f"metrics.{name}": column for name, column in self.columns().items()
        }

    def restore(self, clock: Mapping[str, np.ndarray], columns: Mapping[str, np.ndarray]) -> None:
        self.seconds, self.stretch = float(clock["seconds"]), int(clock["stretch"])
        self._sums[:] = clock["sums"]
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        self.rows = [dict(zip(columns, row, strict=True)) for row in rows]
