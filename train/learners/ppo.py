"""PPO's options and its trained policy. Neither needs torch, so a run opens quickly."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from forage_ma.config import WorldConfig
from forage_ma.engine.worlds import Worlds
from train.runs.learner import Algorithm, Learner, largest_reward
from train.runs.policy import RunPolicy, best_actions, softmax
from train.runs.settings import LearnerOptions, Settings

_SLOTS = 1_024


class PPOOptions(LearnerOptions):
    """Where Stable-Baselines3 has the option, it has the same name."""

    sharing: Literal["shared", "independent", "single"] = Field(
        "shared", description="One network for all, one each, or one forager among co-players."
    )
    others: Literal["random", "nearest_food"] = Field(
        "random", description="The co-players, if sharing is single."
    )
    n_worlds: int | None = Field(
        None, ge=1, le=2**24, description=f"Worlds at once; enough for {_SLOTS:,} learners."
    )
    stagger: bool | None = Field(
        None, description="Spread the worlds over an episode's time; on for a budget in steps."
    )
    n_steps: int = Field(32, ge=1, le=2**20, description="Steps of each world in a rollout.")
    batch_size: int = Field(
        16_384, ge=2, le=2**30, description="Samples in a minibatch, over all networks."
    )
    n_epochs: int = Field(2, ge=1, le=1_000, description="Passes over each rollout.")
    learning_rate: float | None = Field(
        None, gt=0, le=1_000, description="Adam's, at the start; 0.002, or 0.005 if independent."
    )
    learning_rate_end: float = Field(0.0, ge=0, description="What it falls to, linearly.")
    gamma: float = Field(0.985, ge=0, le=1, description="The discount.")
    gae_lambda: float = Field(1.0, ge=0, le=1, description="The advantage estimate's lambda.")
    clip_range: float = Field(0.2, gt=0, le=1_000, description="PPO's clipping of the ratio.")
    ent_coef: float = Field(0.04, ge=0, description="The entropy bonus, at the start.")
    ent_coef_end: float = Field(0.01, ge=0, description="What it falls to, linearly.")
    vf_coef: float = Field(0.5, ge=0, description="The weight of the value loss.")
    max_grad_norm: float = Field(0.5, gt=0, description="Gradients are clipped to this norm.")
    net_arch: tuple[Annotated[int, Field(ge=1, le=4_096)], ...] = Field(
        (64, 64),
        max_length=8,
        description="The hidden layers of the actor, and of the critic.",
        examples=["a list of up to 8 widths from 1 to 4,096"],
    )
    reward_scale: float | None = Field(
        None, gt=0, description="Rewards are multiplied by this; 1 over the largest by default."
    )
    threads: int = Field(1, ge=1, le=1_024, description="Torch's threads; results depend on it.")

    def resolved(self, world: WorldConfig, episodes: int | None) -> Self:
        learners = 1 if self.sharing == "single" else world.n_agents
        return self.filled(
            n_worlds=max(1, min(_SLOTS // learners, episodes or _SLOTS)),
            stagger=not episodes,
            learning_rate=0.005 if self.sharing == "independent" else 0.002,
            reward_scale=1 / largest_reward(world),
        )


class NetworkPolicy(RunPolicy):
    """Tanh networks in NumPy. `actor.0.weight` is (networks, outputs, inputs), and so on."""

    algorithm = "ppo"

    def __init__(self, settings: Settings, arrays: Mapping[str, np.ndarray]) -> None:
        super().__init__(settings, arrays)
        self._reward_scale = settings.learner["reward_scale"]
        self._layers: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {"actor": [], "critic": []}
        for head, outputs in ("actor", len(self.world.moves)), ("critic", 1):
            widths = self._layout.n_indicators, *settings.learner["net_arch"], outputs
            for n, (ins, outs) in enumerate(pairwise(widths)):
                weight, bias = arrays[f"{head}.{n}.weight"], arrays[f"{head}.{n}.bias"]
                if weight.shape != (self._n_policies, outs, ins) or bias.shape != weight.shape[:2]:
                    raise ValueError(f"layer {n} of its {head} does not fit the run's settings")
                self._layers[head].append((weight.transpose(0, 2, 1).copy(), bias))

    def outputs(self, head: str, views: np.ndarray, policy_ids: np.ndarray) -> np.ndarray:
        """The logits of the "actor", or the one value of the "critic", for each view."""
        inputs = self._layout.indicators(views)
        *hidden, (last_weight, last_bias) = self._layers[head]
        out = np.empty((len(views), last_bias.shape[1]), np.float32)
        for policy_id in np.unique(policy_ids) if self._n_policies > 1 else (0,):
            rows = policy_ids == policy_id if self._n_policies > 1 else slice(None)
            x = inputs[rows]
            for weight, bias in hidden:
                x = np.tanh(x @ weight[policy_id] + bias[policy_id])
            out[rows] = x @ last_weight[policy_id] + last_bias[policy_id]
        return out

    def _probabilities(self, views: np.ndarray, policy_ids: np.ndarray, greedy: bool) -> np.ndarray:
        return (best_actions if greedy else softmax)(self.outputs("actor", views, policy_ids))

    def _values(self, views: np.ndarray, policy_ids: np.ndarray) -> np.ndarray:
        return self.outputs("critic", views, policy_ids)[:, 0] / self._reward_scale


def _learner(settings: Settings, device: str) -> Learner:
    Worlds(settings.world, settings.learner["n_worlds"])  # Refused now, not after torch's import.
    from train.learners.ppo_learner import PPOLearner

    return PPOLearner(settings, device)


ALGORITHM = Algorithm(PPOOptions, NetworkPolicy, _learner)
