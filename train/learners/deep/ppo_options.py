"""The options of recurrent PPO and of MAPPO."""

from typing import Annotated, Self

from pydantic import Field

import forage_ma
import train

_SLOTS = 1_024


class RecurrentPPOOptions(train.LearnerOptions):
    """Where Stable-Baselines3 has the option, it has the same name."""

    n_worlds: int | None = Field(
        None, ge=1, le=2**24, description=f"Worlds at once; enough for {_SLOTS:,} foragers."
    )
    stagger: bool | None = Field(
        None, description="Spread the worlds over an episode's time; on for a budget in steps."
    )
    n_steps: int = Field(
        16, ge=1, le=2**20, description="Steps of each world in a rollout, and of backpropagation."
    )
    batch_size: int = Field(
        4_096, ge=2, le=2**30, description="Samples in a minibatch, rounded to whole worlds."
    )
    n_epochs: int = Field(1, ge=1, le=1_000, description="Passes over each rollout.")
    learning_rate: float = Field(0.006, gt=0, le=1_000, description="Adam's, at the start.")
    learning_rate_end: float = Field(0.0, ge=0, description="What it falls to, linearly.")
    gamma: float = Field(0.97, ge=0, le=1, description="The discount.")
    gae_lambda: float = Field(0.85, ge=0, le=1, description="The advantage estimate's lambda.")
    clip_range: float = Field(0.2, gt=0, le=1_000, description="PPO's clipping of the ratio.")
    ent_coef: float = Field(0.08, ge=0, description="The entropy bonus, at the start.")
    ent_coef_end: float = Field(0.0, ge=0, description="What it falls to, linearly.")
    ent_coef_fraction: float = Field(
        1.0, gt=0, le=1, description="The share of the budget over which it falls."
    )
    vf_coef: float = Field(0.5, ge=0, description="The weight of the value loss.")
    max_grad_norm: float = Field(0.5, gt=0, description="Gradients are clipped to this norm.")
    hidden_size: int = Field(64, ge=1, le=4_096, description="The width of the GRU.")
    net_arch: tuple[Annotated[int, Field(ge=1, le=4_096)], ...] = Field(
        (64,),
        max_length=8,
        description="The hidden layers of the actor, and of the critic, after any GRU.",
        examples=["a list of up to 8 widths from 1 to 4,096"],
    )
    reward_scale: float | None = Field(
        None, gt=0, description="Rewards are multiplied by this; 1 over the largest by default."
    )
    threads: int = Field(1, ge=1, le=1_024, description="Torch's threads; results depend on it.")

    @property
    def gru_size(self) -> int:
        """0 if there is no GRU."""
        return self.hidden_size

    def resolved(self, world: forage_ma.WorldConfig, episodes: int | None) -> Self:
        return self.filled(
            n_worlds=max(1, min(_SLOTS // world.n_agents, episodes or _SLOTS)),
            stagger=not episodes,
            reward_scale=1 / train.largest_reward(world),
        )


class MAPPOOptions(RecurrentPPOOptions):
    recurrent: bool = Field(False, description="Give the foragers a GRU, as recurrent_ppo does.")

    @property
    def gru_size(self) -> int:
        return self.hidden_size if self.recurrent else 0
