"""A trained policy, whichever learner made it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from forage_ma.config import WorldConfig
from forage_ma.engine.index import ViewIndex
from forage_ma.engine.sensing import ObservationLayout
from forage_ma.errors import ConfigError, quoted
from forage_ma.maps import FOOD, OBSTACLE
from forage_ma.reference.transitions import lone_views
from forage_ma.seeds import PLAY, derived_seed
from train.runs.settings import Settings

_ROWS_AT_ONCE = 4_096


def best_actions(scores: np.ndarray) -> np.ndarray:
    """Probabilities that are equal over each row's highest scores."""
    best = scores == scores.max(axis=1, keepdims=True)
    return best / best.sum(axis=1, keepdims=True)


def softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


class RunPolicy(ABC):
    """What `train.load_policy` gives. Users need `act`, `on_map`, `reseed` and the attributes.

    A learner's policy is made from the arrays of its `policy.npz`, and raises `ValueError` or
    `KeyError` if they are not what it wrote.
    """

    algorithm: ClassVar[str]

    def __init__(self, settings: Settings, arrays: Mapping[str, np.ndarray]) -> None:
        self.world: WorldConfig = settings.world
        self.sharing: str = settings.learner["sharing"]
        # The co-players of a forager that was trained alone.
        self.others: str | None = settings.learner["others"] if self.sharing == "single" else None
        self.label = f"{self.algorithm} ({self.sharing})"
        self._layout = ObservationLayout(self.world)
        self._n_policies = self.world.n_agents if self.sharing == "independent" else 1
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("it holds numbers that are not finite")
        self.reseed(0)

    @abstractmethod
    def _probabilities(self, views: np.ndarray, policy_ids: np.ndarray, greedy: bool) -> np.ndarray:
        """(n, actions), for (n, words) views and the table or network that each belongs to."""

    @abstractmethod
    def _values(self, views: np.ndarray, policy_ids: np.ndarray) -> np.ndarray:
        """(n,): the learner's own estimates, in the world's units of reward."""

    def reseed(self, seed: int | None) -> None:
        """Restart the random stream that actions are drawn from."""
        self._generator = np.random.default_rng(None if seed is None else derived_seed(seed, PLAY))

    def act(self, observations: Mapping[str, Any], greedy: bool = False) -> dict[str, int]:
        """An action for each forager in `observations`: sampled, or the best."""
        if not observations:
            return {}
        views = self._layout.views(np.array(list(observations.values())))
        foragers = np.array([self._number(name) for name in observations])
        return dict(zip(observations, self._choose(views, foragers, greedy).tolist(), strict=True))

    def _number(self, name: str) -> int:
        if self.sharing != "independent":
            return 0
        number = str(name).removeprefix("forager_")
        if not number.isdecimal() or int(number) >= self._n_policies:
            raise ValueError(
                f"this run has a policy each for forager_0 to forager_{self._n_policies - 1}, and "
                f"none for {quoted(name)}"
            )
        return int(number)

    def _choose(self, views: np.ndarray, foragers: np.ndarray, greedy: bool) -> np.ndarray:
        cumulative_probs = self._by_view(
            views,
            foragers,
            lambda seen, policy_ids: self._probabilities(seen, policy_ids, greedy).cumsum(1),
        )
        draws = self._generator.random(len(views)) * cumulative_probs[:, -1]
        return (cumulative_probs[:, :-1] <= draws[:, None]).sum(axis=1)

    def _by_view(self, views: np.ndarray, foragers: np.ndarray, function: Any) -> np.ndarray:
        """`function(views, policy_ids)`, worked out once for each distinct view."""
        index = ViewIndex(self._layout.n_words)
        rows = index.add(views, foragers % self._n_policies)
        parts = [slice(n, n + _ROWS_AT_ONCE) for n in range(0, len(index), _ROWS_AT_ONCE)]
        return np.concatenate([function(index.views[n], index.policy_ids[n]) for n in parts])[rows]

    def on_map(self, forager: int = 0, greedy: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities [y, x, action] and values [y, x] of a fresh forager alone on each cell.

        They are laid out as `forage_ma.solve` gives them, for `forage_ma.policy_figure`.
        """
        world, views = self.world, lone_views(self.world)
        foragers = np.full(len(views), self._number(f"forager_{forager}"))
        policy = self._by_view(views, foragers, partial(self._probabilities, greedy=greedy))
        policy = policy.astype(np.float64).reshape(*world.cells.shape, -1)
        values = self._by_view(views, foragers, self._values).astype(np.float64)
        values = values.reshape(world.cells.shape)
        walls = (world.cells == OBSTACLE) & (not world.soft_obstacles)
        ends = (world.cells == FOOD) & world.end_on_food
        for x, y in world.start_positions or ():
            ends[y, x] = False
        policy[walls | ends], values[walls], values[ends] = 0.0, np.nan, 0.0
        return policy, values

    def moved_to(self, world: WorldConfig) -> Self:
        """This policy for another world, if it can play there."""
        for option in "observe", "moves", *(["sight"] * ("neighbours" in world.observe)):
            ours, theirs = getattr(self.world, option), getattr(world, option)
            if ours != theirs:
                raise ConfigError(
                    f"the policy does not fit: it was trained with {option} {ours}, not {theirs}"
                )
        if "position" in world.observe and world.cells.shape != self.world.cells.shape:
            raise ConfigError(
                f"the policy does not fit: it observes positions on a map of {self.world.width}×"
                f"{self.world.height} cells, not {world.width}×{world.height}"
            )
        if self.sharing == "independent" and world.n_agents > self._n_policies:
            raise ConfigError(
                f"the policy does not fit: it is independent, one each for {self._n_policies} "
                f"foragers, so n_agents must be from 1 to {self._n_policies}, not {world.n_agents}"
            )
        moved = copy.copy(self)
        moved.world, moved._generator = world, copy.deepcopy(self._generator)
        return moved
