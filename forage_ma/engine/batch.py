"""Many worlds a call: the fast way in."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from forage_ma.config import WorldConfig
from forage_ma.engine.threads import StepThreads
from forage_ma.engine.worlds import Worlds, checked_count
from forage_ma.scenarios import world_config


class Step(NamedTuple):
    """What `Batch.step` gives, each by (world, forager). Dead slots read zero."""

    observations: np.ndarray  # what the next step starts from
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    outcomes: np.ndarray
    energy: np.ndarray
    alive: np.ndarray  # who takes part in the next step
    final_observations: np.ndarray  # after the step just played, before any reset


class Batch:
    """Worlds that step together. A finished world resets within the same step.

    **The arrays that `reset` and `step` return are reused**: the next call overwrites them, so
    copy what you keep.
    """

    def __init__(self, worlds: Worlds, threads: int = 1) -> None:
        self._worlds, self.threads = worlds, checked_count("threads", threads, 1_024)
        self.config = worlds.config
        self.n_worlds, self.n_agents = worlds.shape
        self.observation_space = worlds.layout.space()
        self.action_space: spaces.Discrete = spaces.Discrete(worlds.n_actions)
        self._play = (
            StepThreads(worlds.bundle, self.threads).step if self.threads > 1 else worlds.step
        )
        # A copy, so that a caller who writes to it cannot raise the dead.
        self._alive = worlds.alive.copy()
        self._step = self._decoded()

    @property
    def state_space(self) -> spaces.Box:
        return self._worlds.state_space()

    def reset(self, seed: int | None = None) -> np.ndarray:
        """Start all worlds, world `i` from `seed + i`. Gives (worlds, foragers, features)."""
        self._worlds.reset(seed)
        return self._decoded().observations

    def step(self, actions: Any) -> Step:
        """Play (worlds, foragers) actions of any integer type. Dead slots' are ignored."""
        worlds = self._worlds
        worlds.accept(actions)
        self._play()
        self._alive[...] = worlds.alive
        return self._step if worlds.layout.in_place else self._decoded()

    def state(self) -> np.ndarray:
        """The whole of each world, for central critics: a float32 row per world."""
        return self._worlds.global_states()

    def _decoded(self) -> Step:
        worlds, layout = self._worlds, self._worlds.layout
        if layout.one_hot:
            now = layout.indicators(worlds.views, worlds.alive)
            final = layout.indicators(worlds.final_views, worlds.outcomes > 0)
        else:
            now, final = layout.codes(worlds.views), layout.codes(worlds.final_views)
        results = worlds.rewards, worlds.terminated, worlds.truncated, worlds.outcomes
        return Step(now, *results, worlds.energy, self._alive, final)

    def __reduce__(self) -> tuple:
        return Batch, (self._worlds, self.threads)


def batch(
    scenario: str | WorldConfig = "wood1",
    *,
    n_worlds: int = 1_024,
    threads: int = 1,
    **options: Any,
) -> Batch:
    """`n_worlds` worlds of a scenario, stepped on `threads` threads."""
    return Batch(Worlds(world_config(scenario, **options), n_worlds), threads)
