"""MAPPO with a bonus for rare observations, which are counted by a hash (Tang et al., 2017).

Where a reward needs several agents at one place, random play may never find it. But an observation
with team-mates and other things in it is rare, so the bonus draws the agents together. The learner
knows nothing of the game. It is of no use where observations hardly ever repeat.
"""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

import train

MAPPO = train.algorithm("mappo")
HASH_BITS = 22


class CountOptions(MAPPO.options):  # type: ignore[name-defined]
    # With a bonus, every rollout has rewards.
    read_if: ClassVar = {
        **MAPPO.options.read_if,
        "damp_unrewarded": ("bonus is 0", lambda options: not options.bonus),
    }

    bonus: float = Field(
        0.003, ge=0, le=1e6, description="The reward for a new observation. It falls to 0."
    )


class CountLearner(train.PPOLearner):
    options: CountOptions

    def __init__(self, training: train.Training) -> None:
        super().__init__(training)
        self.counts = np.zeros(2**HASH_BITS, np.float32)
        self.multipliers = self.rng.integers(2**64, size=self.spaces.n_inputs, dtype=np.uint64)

    def rewards(self, rollout: Any) -> np.ndarray:
        """The bonuses have a mean of 0, so that they give no reason to drag an episode out."""
        words = rollout.next_observations[rollout.alive].astype(np.float32).view(np.uint32)
        hashes = words @ self.multipliers[: words.shape[1]]  # The sum wraps around at 2**64.
        places = (hashes >> np.uint64(64 - HASH_BITS)).astype(np.int64)
        np.add.at(self.counts, places, np.float32(1))
        novelty, rewards = self.counts[places] ** -0.5, rollout.rewards.copy()
        bonus = self.options.bonus * max(1 - self.progress, 0)
        rewards[rollout.alive] += bonus * (novelty - novelty.sum() / max(len(novelty), 1))
        return rewards


COUNT_MAPPO = MAPPO.variant("count_mappo", learner=CountLearner, options=CountOptions)
