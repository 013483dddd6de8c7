"""Optimistically weighted QMIX, after Rashid et al. (2020).

QMIX cannot represent a move that pays only if a partner makes it too, so it settles for the average
over what the partner does. Giving little weight to overestimates draws it to the good joint moves.

python -m train weighted_qmix --plugin examples/weighted_qmix.py --scenario hunt-risky
"""

import torch
from pydantic import Field

import train

QMIX = train.algorithm("qmix")
TRAINING = {"optimizer": "muon", "learning_rate": 0.001, "advantage_learning": 0.5}


class WeightedOptions(QMIX.options.with_defaults(TRAINING)):
    weight: float = Field(0.05, gt=0, le=1, description="The weight of an overestimate's error.")


class WeightedQMIX(train.DQNLearner):
    def loss(self, td_errors):
        return (torch.where(td_errors < 0, self.options.weight, 1.0) * td_errors.square()).mean()


WEIGHTED_QMIX = QMIX.variant("weighted_qmix", learner=WeightedQMIX, options=WeightedOptions)
