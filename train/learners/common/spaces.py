"""All that a network learner knows of a world, and what its agents see there."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, MultiDiscrete

from forage_ma.core.config import GameConfig

_NO_BOUND = 1e6  # Some games write the largest float where they mean infinity.


class _Scaling:
    """Maps bounded features to between -1.5 and 1.5, and compresses the others by `arcsinh`.

    Unlike a running normalisation, it has no statistics that would have to be stored with a policy.
    """

    def __init__(self, space: Box) -> None:
        bounded = (space.low > -_NO_BOUND) & (space.high < _NO_BOUND)
        low = np.where(bounded, space.low, -1.5).astype(np.float32)
        high = np.where(bounded, space.high, 1.5).astype(np.float32)
        self._middle, self._scale = (high + low) / 2, 3 / np.where(high > low, high - low, 1)
        self._unbounded = ~bounded

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        scaled = numbers - self._middle
        scaled *= self._scale
        if self._unbounded.any():
            np.arcsinh(scaled, out=scaled, where=self._unbounded)
        return scaled


class Spaces:
    """The sizes of a world: `n_agents`, `n_actions`, `n_inputs` and `state_size`.

    It also has the `observation_space`, and the options as `world`. A network gets observations
    that are codes (`MultiDiscrete`) as one-hot vectors. It gets numbers (`Box`) scaled from their
    bounds to between -1.5 and 1.5, or compressed by `arcsinh` if they have no bounds.
    """

    def __init__(self, world: GameConfig) -> None:
        self.world, self.n_agents, self.n_actions = world, world.n_agents, world.n_actions
        if world.packing is None:
            self.observation_space, states = world.observation_space, world.state_space  # type: ignore[attr-defined]
            self.n_state_flags = 0
        else:  # A compiled game's one-hot observations are stored as codes, which are smaller.
            worlds = world.with_options(
                {"one_hot": False} if "one_hot" in dict(world) else {}
            ).worlds()
            self.observation_space, states = worlds.observation_space, worlds.state_space()
            self.n_state_flags = worlds.n_state_flags
        self.state_size = states.shape[0]
        self.unit_state = bool((states.low >= 0).all() and (states.high <= 1).all())
        self._scale_states = _Scaling(states)
        space: Any = self.observation_space
        self.discrete = isinstance(space, MultiDiscrete)
        if self.discrete:
            self._sizes = space.nvec
            self.n_inputs, self.starts = int(space.nvec.sum()), space.nvec.cumsum() - space.nvec
            self._dtype = np.min_scalar_type(space.nvec.max() - 1)
            self._code_of = np.concatenate([np.arange(n, dtype=np.float32) for n in space.nvec])
        else:
            self.n_inputs, self._dtype = space.shape[0], np.dtype(np.float32)
            self._scale = _Scaling(space)

    def compact(self, observations: np.ndarray) -> np.ndarray:
        """A copy of the observations in their smallest form, in which one-hot ones are codes."""
        if self.discrete and observations.shape[-1] == self.n_inputs > len(self._sizes):
            observations = np.add.reduceat(observations * self._code_of, self.starts, axis=-1)
        return observations.astype(self._dtype, order="C")

    def inputs(self, observations: np.ndarray) -> np.ndarray:
        """A rollout's observations as a network takes them: float32, (..., `n_inputs`)."""
        if not self.discrete:
            return self._scale(observations)
        one_hot = np.zeros((*observations.shape[:-1], self.n_inputs), np.float32)
        rows = np.arange(0, one_hot.size, self.n_inputs).reshape(*one_hot.shape[:-1], 1)
        one_hot.ravel()[rows + self.starts + observations] = 1
        return one_hot

    def state_inputs(self, states: np.ndarray) -> np.ndarray:
        """States as a network takes them: scaled like numbers, unless they are from 0 to 1."""
        return states if self.unit_state else self._scale_states(states)


class Seen(NamedTuple):
    """Some steps in a row, as arrays by (step, world, agent). `Inputs` makes them tensors."""

    observations: np.ndarray  # and by feature, compact
    alive: Any = None
    action_masks: Any = None  # and by action, if the game has masks
    last_actions: Any = None  # with a memory: the action + 1, or 0 in the agent's first step
    actions: Any = None  # those that were played in these steps, once they are known
    agents: Any = None  # their numbers, unless those are 0, 1, 2 and so on
    states: Any = None  # by (step, world, feature), for a central critic in training
    hidden: Any = None  # by (world, agent, unit): the memory before the first of these steps

    def numbers(self) -> np.ndarray:
        """Each agent's number, by (step, world, agent)."""
        shape = self.observations.shape[:3]
        agents = np.arange(shape[2]) if self.agents is None else self.agents
        return np.zeros(shape, np.int64) + agents

    def of_worlds(self, worlds: np.ndarray) -> "Seen":
        by_step = (x if x is None else x.take(worlds, 1) for x in self[:-1])
        return Seen._make([*by_step, None if self.hidden is None else self.hidden[worlds]])

    def of_agents(self, agents: slice) -> "Seen":
        *by_agent, states, hidden = self._replace(agents=self.numbers())
        by_agent = [x if x is None else x[:, :, agents] for x in by_agent]
        return Seen._make([*by_agent, states, None if hidden is None else hidden[:, agents]])

    @staticmethod
    def joined(parts: Sequence["Seen"], axis: int) -> "Seen":
        """Concatenate later steps (axis 0), or more worlds (axis 1)."""
        *by_step, hidden = zip(*parts, strict=True)
        arrays = [x[0] if x[0] is None else np.concatenate(x, axis) for x in by_step]
        keeps_first = hidden[0] is None or not axis
        return Seen._make([*arrays, hidden[0] if keeps_first else np.concatenate(hidden)])


def playable(masks: np.ndarray | None) -> np.ndarray | None:
    """A copy of the masks in which the dead may do anything, so that their softmax is defined."""
    return None if masks is None else masks | ~masks.any(axis=-1, keepdims=True)
