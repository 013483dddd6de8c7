"""PPO as the registry knows it."""

from train.learners.importing import torch_learner
from train.learners.ppo.actor import NetworkActor
from train.learners.ppo.options import PPOOptions
from train.runs.learner import Algorithm, Learner, Training


def _learner(training: Training) -> Learner:
    return torch_learner("train.learners.ppo.learner:PPOLearner")(training)


ALGORITHM = Algorithm("ppo", PPOOptions, _learner, NetworkActor)
