"""PPO's options."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator

from forage_ma import WorldConfig
from train.runs.learner import largest_reward
from train.runs.settings import LearnerOptions, reference_name, run_path

_SLOTS = 1_024


class PPOOptions(LearnerOptions):
    """Where Stable-Baselines3 has the option, it has the same name."""

    sharing: Literal["shared", "independent", "single"] = Field(
        "shared", description="One network for all, one each, or one forager among co-players."
    )
    others: str = Field(
        "random",
        min_length=1,
        description="The co-players, if sharing is single.",
        examples=["a reference forager, such as 'nearest_food', or a run folder"],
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

    @field_validator("others", mode="before")
    @classmethod
    def _reference_or_path(cls, others: Any) -> Any:
        return reference_name(others) or run_path(others)

    def resolved(self, world: WorldConfig, episodes: int | None) -> Self:
        learners = 1 if self.sharing == "single" else world.n_agents
        return self.filled(
            n_worlds=max(1, min(_SLOTS // learners, episodes or _SLOTS)),
            stagger=not episodes,
            learning_rate=0.005 if self.sharing == "independent" else 0.002,
            reward_scale=1 / largest_reward(world),
        )
