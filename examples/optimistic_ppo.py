"""Optimistic MAPPO (Zhao et al., 2024), which learns to hunt although a lone try is punished.

Early on, a try at heavy food usually fails because the partner is still exploring. Ignoring the
moves that did worse than expected keeps the foragers trying until they succeed together.

python -m train optimistic_ppo --plugin examples/optimistic_ppo.py --scenario hunt-risky
"""

import numpy as np
from pydantic import Field

import train

MAPPO = train.algorithm("mappo")
NETWORK = {"recurrent": True, "hidden_size": 32, "net_arch": [32], "optimizer": "muon"}
TRAINING = {"learning_rate": 0.004, "gamma": 0.93, "ent_coef": 0.1}


class OptimisticOptions(MAPPO.options.with_defaults(NETWORK | TRAINING)):
    optimism: float = Field(0.25, ge=0, le=1, description="The optimistic share of the budget.")


class OptimisticPPO(train.PPOLearner):
    def advantages(self, rollout):
        advantages = super().advantages(rollout)
        return np.maximum(advantages, 0) if self.progress < self.options.optimism else advantages


OPTIMISTIC_PPO = MAPPO.variant("optimistic_ppo", learner=OptimisticPPO, options=OptimisticOptions)
