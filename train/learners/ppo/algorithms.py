"""The options of `ippo`, `recurrent_ppo` and `mappo`, which differ only in their defaults."""

import os
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator

from forage_ma.core.config import GameConfig
from forage_ma.core.errors import ConfigError
from forage_ma.core.options import NONE
from forage_ma.core.state_dicts import StateDict
from train.learners.common import options as shared
from train.learners.common.actors import network_actor
from train.learners.common.distributions import exploring
from train.learners.common.spaces import Spaces
from train.run.learner import Algorithm
from train.run.options import reference_name, run_path
from train.run.registry import torch_learner

CentralCritic = Annotated[bool, Field(description="The critic also sees the world's state.")]


class PPOOptions(shared.NetworkOptions):
    verbatim = ("others",)
    read_if: ClassVar = {
        "seats": ("others names some co-players", lambda options: options.others),
        **shared.NetworkOptions.read_if,
        "critic_id": (
            'central_critic is true and sharing is "shared"',
            lambda options: options.central_critic and options.sharing == "shared",
        ),
    }

    sharing: Literal["shared", "independent"] = Field(
        "shared", description="One network for all agents, or one each."
    )
    others: tuple[Annotated[str, Field(min_length=1)], ...] | None = Field(
        None,
        max_length=1_000,
        description="Co-players that do not learn. Each episode draws one for the other seats.",
        examples=["a list of references, such as 'hunter', of runs and of folders of runs"],
    )
    seats: int | None = Field(
        None, ge=1, description="How many agents learn among co-players; by default 1."
    )
    net_arch: shared.NetArch = (64,)
    central_critic: CentralCritic = False
    critic_id: bool = Field(False, description="Tell a central critic whose value it gives.")
    n_steps: shared.NSteps = 16
    batch_size: shared.BatchSize = 4_096
    n_epochs: shared.NEpochs = 1
    learning_rate: shared.LearningRate = 0.006
    learning_rate_end: shared.End = 0.0
    gamma: shared.Gamma = 0.97
    gae_lambda: shared.Lambda = 0.85
    damp_unrewarded: bool = Field(
        True,
        description="Magnify the advantages of a rollout without any reward no more than those of "
        "the last rollout that had one.",
    )
    clip_range: shared.ClipRange = 0.2
    ent_coef: shared.EntCoef = 0.08
    ent_coef_end: shared.End = 0.0
    ent_coef_fraction: float = Field(
        1.0, gt=0, le=1, description="The share of the budget over which the entropy bonus falls."
    )
    vf_coef: shared.VfCoef = 0.5
    max_grad_norm: shared.MaxGradNorm = 0.5

    @field_validator("others", mode="before")
    @classmethod
    def _references_or_paths(cls, others: Any) -> Any:
        names = [others] if isinstance(others, str | os.PathLike) else others
        if not isinstance(names, list | tuple):
            return others
        return [reference_name(name) or run_path(name) for name in names if name != NONE] or None

    def default_worlds(self, n_agents: int, episodes: int | None) -> int:
        return super().default_worlds(self.n_learners(n_agents), episodes)

    def n_learners(self, n_agents: int) -> int:
        return (self.seats or 1) if self.others else n_agents

    def resolved(self, world: GameConfig, episodes: int | None) -> Self:
        if self.others and self.n_learners(world.n_agents) >= world.n_agents:
            raise ConfigError(
                f"others have no seat: the world has {world.n_agents} agents, and seats is "
                f"{self.seats or 1}"
            )
        return super().resolved(world, episodes).filled(seats=1 if self.others else None)

    def continued(self, policy_arrays: StateDict) -> dict[str, Any]:
        return {"ent_coef": self.ent_coef_end}

    def heads(self, spaces: Spaces) -> dict[str, int]:
        return {"actor": spaces.n_actions, "critic": 1}

    def probabilities(self, arrays: StateDict) -> Callable:
        return partial(exploring, "softmax", 1.0)


class RecurrentPPOOptions(PPOOptions):
    recurrent: shared.Recurrent = True


class MAPPOOptions(PPOOptions):
    central_critic: CentralCritic = True


_LEARNER = torch_learner("train.learners.ppo.learner:PPOLearner")
IPPO = Algorithm("ippo", PPOOptions, _LEARNER, network_actor)
RECURRENT_PPO = Algorithm("recurrent_ppo", RecurrentPPOOptions, _LEARNER, network_actor)
MAPPO = Algorithm("mappo", MAPPOOptions, _LEARNER, network_actor, keep_final_state=True)
