"""The options of `ippo`, `recurrent_ppo` and `mappo`, which differ only in their defaults."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from train.learners.common import options as shared
from train.learners.common.actors import network_actor
from train.learners.common.distributions import exploring
from train.learners.common.importing import torch_learner
from train.learners.common.spaces import Spaces
from train.runs.learner import Algorithm
from train.runs.state_dicts import StateDict

CentralCritic = Annotated[bool, Field(description="The critic also sees the world's state.")]


class PPOOptions(shared.NetworkOptions):
    read_if: ClassVar = {
        **shared.NetworkOptions.read_if,
        "critic_id": (
            'central_critic is true and sharing is "shared"',
            lambda options: options.central_critic and options.sharing == "shared",
        ),
    }

    sharing: Literal["shared", "independent"] = Field(
        "shared", description="One network for all foragers, or one each."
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
    clip_range: shared.ClipRange = 0.2
    ent_coef: shared.EntCoef = 0.08
    ent_coef_end: shared.End = 0.0
    ent_coef_fraction: float = Field(
        1.0, gt=0, le=1, description="The share of the budget over which it falls."
    )
    vf_coef: shared.VfCoef = 0.5
    max_grad_norm: shared.MaxGradNorm = 0.5

    @property
    def critic_reads_state(self) -> bool:
        return self.central_critic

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
