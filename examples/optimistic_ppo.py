"""Optimistic MAPPO (Zhao et al., 2024), which learns to hunt although a lone try is punished.

Early on, a try at heavy food usually fails because the partner is still exploring. Ignoring the
moves that did worse than expected keeps the foragers trying until they succeed together.

python -m train optimistic_ppo --plugin examples/optimistic_ppo.py --scenario hunt-risky
"""

import numpy as np
from pydantic import Field

import train

MAPPO = train.algorithm("mappo")


class OptimisticOptions(MAPPO.options):
    optimism: float = Field(0.4, ge=0, le=1, description="The optimistic share of the budget.")
    gamma: float = Field(0.9, ge=0, le=1, description="The discount.")
    ent_coef: float = Field(0.1, ge=0, description="The entropy bonus, at the start.")


class OptimisticPPO(train.PPOLearner):
    def advantages(self, rollout):
        advantages = super().advantages(rollout)
        return np.maximum(advantages, 0) if self.progress < self.options.optimism else advantages


OPTIMISTIC_PPO = MAPPO.variant("optimistic_ppo", learner=OptimisticPPO, options=OptimisticOptions)
