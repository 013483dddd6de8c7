"""PPO as the registry knows it."""

from train.learners.importing import torch_learner
from train.learners.sb3.actor import NetworkActor
from train.learners.sb3.options import PPOOptions
from train.runs.learner import Algorithm, Learner, Training


def _learner(training: Training) -> Learner:
    return torch_learner("train.learners.sb3.learner:PPOLearner")(training)


ALGORITHM = Algorithm("ppo", PPOOptions, _learner, NetworkActor)
