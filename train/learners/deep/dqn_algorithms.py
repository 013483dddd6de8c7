"""The options and the actor of DQN, VDN and QMIX. Only training imports torch."""

import copy
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

import forage_ma
import train
from train.learners.deep.features import Features, distinct, layers_of, mlp, probabilities
from train.learners.importing import torch_learner

_SLOTS = 1_024
_EPISODES_A_WORLD = 16  # at least, so that schedules that count episodes fall in small steps


class DQNOptions(train.LearnerOptions):
    """Where Stable-Baselines3 has the option, it has the same name."""

    n_worlds: int | None = Field(
        None, ge=1, le=2**24, description=f"Worlds at once; enough for {_SLOTS:,} foragers."
    )
    stagger: bool | None = Field(
        None, description="Spread the worlds over an episode's time; on for a budget in steps."
    )
    gamma: float = Field(0.9, ge=0, le=1, description="The discount.")
    td_lambda: float = Field(0.0, ge=0, le=1, description="0 gives one-step returns, more longer.")
    exploration: Literal["epsilon", "softmax"] = Field(
        "epsilon", description="Epsilon-greedy, or softmax, as in the table."
    )
    epsilon: float = Field(1.0, ge=0, le=1, description="The share of random moves, at the start.")
    epsilon_end: float = Field(0.1, ge=0, le=1, description="What it falls to, linearly.")
    temperature: float = Field(
        0.1, ge=1e-9, le=1e9, description="Softmax's, at the start, in scaled rewards."
    )
    temperature_end: float = Field(0.06, ge=1e-9, le=1e9, description="What it falls to, linearly.")
    exploration_fraction: float = Field(
        0.2, gt=0, le=1, description="The share of the budget over which either falls."
    )
    learning_rate: float = Field(0.002, gt=0, le=1_000, description="Adam's, at the start.")
    learning_rate_end: float = Field(0.0, ge=0, description="What it falls to, linearly.")
    buffer_size: int = Field(
        200_000, ge=1, le=2**40, description="Foragers' steps in the replay; a sequence at least."
    )
    batch_size: int = Field(4_096, ge=1, le=2**30, description="Foragers' steps in a minibatch.")
    sequence_length: int = Field(
        8, ge=1, le=2**16, description="Steps of a world that are replayed in a row."
    )
    train_freq: int = Field(4, ge=1, le=2**20, description="Steps of each world between updates.")
    target_update_interval: int = Field(
        10, ge=1, le=2**30, description="Updates between copies to the target network."
    )
    max_grad_norm: float = Field(10.0, gt=0, description="Gradients are clipped to this norm.")
    net_arch: tuple[Annotated[int, Field(ge=1, le=4_096)], ...] = Field(
        (64, 64),
        max_length=8,
        description="The hidden layers of the Q-network.",
        examples=["a list of up to 8 widths from 1 to 4,096"],
    )
    reward_scale: float | None = Field(
        None, gt=0, description="Rewards are multiplied by this; 1 over the largest by default."
    )
    threads: int = Field(1, ge=1, le=1_024, description="Torch's threads; results depend on it.")

    @property
    def noise_name(self) -> str:
        return "temperature" if self.exploration == "softmax" else "epsilon"

    def resolved(self, world: forage_ma.WorldConfig, episodes: int | None) -> Self:
        most = episodes // _EPISODES_A_WORLD if episodes else _SLOTS
        return self.filled(
            n_worlds=max(1, min(_SLOTS // world.n_agents, most)),
            stagger=not episodes,
            reward_scale=1 / train.largest_reward(world),
        )


def _default(name: str, value: float) -> Any:
    """DQN's option with another default."""
    field = copy.copy(DQNOptions.model_fields[name])
    field.default = value
    return field


class VDNOptions(DQNOptions):
    td_lambda: float = _default("td_lambda", 0.5)
    epsilon_end: float = _default("epsilon_end", 0.05)
    exploration_fraction: float = _default("exploration_fraction", 0.4)
    learning_rate: float = _default("learning_rate", 0.004)
    batch_size: int = _default("batch_size", 2_048)
    train_freq: int = _default("train_freq", 8)
    target_update_interval: int = _default("target_update_interval", 4)


class QMIXOptions(VDNOptions):
    mixing_embed_dim: int = Field(8, ge=1, le=1_024, description="The mixer's hidden width.")
    hypernet_embed: int = Field(
        32, ge=1, le=4_096, description="That of the network which makes the mixer's weights."
    )


class QNetworkActor(train.MemorylessActor):
    """It explores as at the end of its training."""

    def __init__(
        self, world: forage_ma.WorldConfig, options: DQNOptions, arrays: Mapping[str, np.ndarray]
    ) -> None:
        self._features = Features(world)
        widths = self._features.n_indicators, *options.net_arch, len(world.moves)
        self._layers, self._noise = (
            layers_of(arrays, "q", widths),
            float(arrays[options.noise_name]),
        )
        self._reward_scale, self._softmax = options.reward_scale, options.exploration == "softmax"

    def _q_values(self, observations: np.ndarray) -> np.ndarray:
        codes, rows = distinct(self._features.codes(observations))
        return mlp(self._layers, self._features.indicators(codes))[rows]

    def probabilities(
        self, observations: np.ndarray, foragers: np.ndarray, greedy: bool
    ) -> np.ndarray:
        q_values = self._q_values(observations)
        if greedy:
            return probabilities(q_values, greedy=True)
        if self._softmax:
            return probabilities(q_values / self._noise)
        best = probabilities(q_values, greedy=True)
        return (1 - self._noise) * best + self._noise / best.shape[1]

    def values(self, observations: np.ndarray, foragers: np.ndarray) -> np.ndarray:
        return self._q_values(observations).max(axis=1) / self._reward_scale


class UtilityActor(QNetworkActor):
    """Without QMIX's mixer, a forager's outputs rank its actions but are in no unit of reward."""

    values = train.MemorylessActor.values


def _learner(name: str) -> Callable[[train.Training], train.Learner]:
    return lambda training: torch_learner(f"train.learners.deep.dqn:{name}")(training)


DQN = train.Algorithm("dqn", DQNOptions, _learner("DQN"), QNetworkActor)
VDN = train.Algorithm("vdn", VDNOptions, _learner("VDN"), QNetworkActor)
QMIX = train.Algorithm("qmix", QMIXOptions, _learner("QMIX"), UtilityActor, keep_final_state=True)
