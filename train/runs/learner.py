"""The small interface between the run loop and a learner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from forage_ma.config import WorldConfig
from forage_ma.engine.episode_counts import new_counts
from forage_ma.engine.rng import new_rngs
from forage_ma.engine.rules import payoffs
from forage_ma.engine.snapshots import check_shapes
from forage_ma.engine.worlds import Worlds
from forage_ma.seeds import LEARNER, TRAINING, derived_seed
from train.runs.folder import RunFolder
from train.runs.policy import RunPolicy
from train.runs.settings import LearnerOptions, Settings

NEVER = 2**62


class Limit(NamedTuple):
    """Reached when either count is."""

    steps: int
    episodes: int


def largest_reward(world: WorldConfig) -> float:
    """The size of one move's largest reward, by which a learner's defaults scale to any world."""
    sizes = [abs(payoff[world.reward == "energy"]) for payoff in payoffs(world).values()]
    return float(max(sizes)) or 1.0


class Learner(ABC):
    """Trains in short stretches, between which all its state is in `state()`."""

    def __init__(self, settings: Settings, n_worlds: int, solo: bool = False) -> None:
        self.settings = settings
        self.budget = Limit(settings.steps or NEVER, settings.episodes or NEVER)
        self.worlds = Worlds(settings.world, n_worlds, solo=solo)
        self.worlds.reset(derived_seed(settings.seed, TRAINING))
        self.counts = new_counts(*self.worlds.shape)
        self.rng = new_rngs(derived_seed(settings.seed, LEARNER), 1)

    def stagger(self) -> None:
        """Shorten the first episodes, so that the worlds stay spread over an episode's time."""
        worlds = self.worlds
        clocks = np.arange(worlds.n_worlds) * worlds.config.max_cycles // worlds.n_worlds
        worlds.state.worlds["time"], self.counts.shortened[:] = clocks, clocks > 0

    @property
    def steps(self) -> int:
        return int(self.counts.totals[0]["steps"])

    @property
    def episodes(self) -> int:
        return int(self.counts.totals[0]["episodes"])

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        return min(1.0, max(self.steps / self.budget.steps, self.episodes / self.budget.episodes))

    @abstractmethod
    def advance(self, until: Limit) -> dict[str, float]:
        """Train towards `until`, for a second or so at most. Gives the learner's own metrics."""

    @abstractmethod
    def policy_arrays(self) -> dict[str, np.ndarray]:
        """What `policy.npz` holds."""

    @abstractmethod
    def memory(self) -> dict[str, np.ndarray]:
        """The rest of the learner's state, beyond its worlds, counts and rng."""

    @abstractmethod
    def recall(self, memory: Mapping[str, np.ndarray]) -> None:
        """Take `memory` back, or raise `ValueError` or `KeyError` if it does not fit."""

    def export(self, folder: RunFolder) -> None:  # noqa: B027
        """Write any files that only this learner has."""

    def _counters(self) -> dict[str, np.ndarray]:
        return self.counts._asdict() | {"dice": self.rng}

    def state(self) -> dict[str, np.ndarray]:
        parts = {
            "worlds": self.worlds.snapshot(),
            "run": self._counters(),
            "learner": self.memory(),
        }
        return {f"{part}.{name}": array for part in parts for name, array in parts[part].items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.worlds.restore(part_of(state, "worlds"))
        copy_into(self._counters(), part_of(state, "run"))
        self.recall(part_of(state, "learner"))


def part_of(state: Mapping[str, np.ndarray], part: str) -> dict[str, np.ndarray]:
    prefix = f"{part}."
    return {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}


def copy_into(arrays: Mapping[str, np.ndarray], saved: Mapping[str, np.ndarray]) -> None:
    check_shapes(arrays, saved)
    for name, array in arrays.items():
        array[...] = saved[name]


class Algorithm(NamedTuple):
    """One entry of `train.learners.ALGORITHMS`."""

    options: type[LearnerOptions]
    policy: type[RunPolicy]
    learner: Callable[[Settings, str], Learner]  # from the settings and the device

    @property
    def name(self) -> str:
        return self.policy.algorithm
