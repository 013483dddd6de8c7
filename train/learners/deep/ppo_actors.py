"""The policies of recurrent PPO and of MAPPO in NumPy, so that a run opens without torch."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

import forage_ma
import train
from train.learners.deep.features import Features, distinct, layers_of, mlp, probabilities, sample
from train.learners.deep.ppo_options import RecurrentPPOOptions

Arrays = Mapping[str, np.ndarray]


def gru_inputs(
    features: Features, observations: np.ndarray, last_actions: np.ndarray
) -> np.ndarray:
    """The indicators that are 1, of an observation and then of the last action + 1."""
    codes = features.codes(observations), last_actions[..., None]
    indices = np.concatenate(codes, axis=-1, dtype=np.int32)
    indices += np.append(features.starts, features.n_indicators).astype(np.int32)
    return indices


class FeedForwardActor(train.MemorylessActor):
    """It has no values to show, because MAPPO's critic needs the state."""

    def __init__(
        self, world: forage_ma.WorldConfig, options: RecurrentPPOOptions, arrays: Arrays
    ) -> None:
        self._features = Features(world)
        widths = self._features.n_indicators, *options.net_arch, len(world.moves)
        self._layers = layers_of(arrays, "actor", widths)

    def probabilities(
        self, observations: np.ndarray, foragers: np.ndarray, greedy: bool
    ) -> np.ndarray:
        codes, rows = distinct(self._features.codes(observations))
        return probabilities(mlp(self._layers, self._features.indicators(codes)), greedy)[rows]


class Memory(NamedTuple):
    """By (world, forager)."""

    hidden: np.ndarray
    last_actions: np.ndarray  # + 1
    rng: np.random.Generator
    probs: np.ndarray | None = None  # and by action: what the last actions were drawn from


class RecurrentActor:
    def __init__(
        self, world: forage_ma.WorldConfig, options: RecurrentPPOOptions, arrays: Arrays
    ) -> None:
        self._features, self._n_actions = Features(world), len(world.moves)
        self._size = size = options.gru_size
        self._layers = layers_of(arrays, "actor", (size, *options.net_arch, self._n_actions))
        self._weight_ih, self._weight_hh = arrays["gru.weight_ih"], arrays["gru.weight_hh"]
        n_inputs = self._features.n_indicators + self._n_actions + 1
        shapes = self._weight_ih.shape, self._weight_hh.shape
        if shapes != ((n_inputs, 3 * size), (size, 3 * size)):
            raise ValueError("its GRU does not fit the run's settings")

    def initial_state(self, shape: tuple[int, int], seed: int) -> Memory:
        hidden = np.zeros((*shape, self._size), np.float32)
        return Memory(hidden, np.zeros(shape, np.int64), np.random.default_rng(seed))

    def step(
        self, state: Memory, observations: np.ndarray, first: np.ndarray, greedy: bool = False
    ) -> tuple[np.ndarray, Memory]:
        indices = gru_inputs(self._features, observations, state.last_actions * ~first)
        one_hot = np.zeros((first.size, len(self._weight_ih)), np.float32)
        np.put_along_axis(one_hot, indices.reshape(first.size, -1), 1, axis=1)
        hidden = (state.hidden * ~first[..., None]).reshape(first.size, -1)
        x_r, x_z, x_n = np.hsplit(one_hot @ self._weight_ih, 3)
        h_r, h_z, h_n = np.hsplit(hidden @ self._weight_hh, 3)
        # These are sigmoids, in a form that cannot overflow.
        reset, update = (1 + np.tanh((x_r + h_r) / 2)) / 2, (1 + np.tanh((x_z + h_z) / 2)) / 2
        hidden = update * hidden + (1 - update) * np.tanh(x_n + reset * h_n)
        probs = probabilities(mlp(self._layers, hidden), greedy)
        actions = sample(state.rng, probs.T).reshape(first.shape).astype(np.int64)
        hidden, probs = hidden.reshape(state.hidden.shape), probs.reshape(*first.shape, -1)
        return actions, Memory(hidden, actions + 1, state.rng, probs)

    def last_probabilities(self, state: Memory) -> np.ndarray | None:
        return state.probs
