"""PPO as the registry knows it. Only training imports torch, so a run opens quickly."""

from train.learners.ppo.actor import NetworkActor
from train.learners.ppo.options import PPOOptions
from train.runs.learner import Algorithm, Learner, Training


def _learner(training: Training) -> Learner:
    from train.learners.ppo.learner import PPOLearner

    return PPOLearner(training)


ALGORITHM = Algorithm("ppo", PPOOptions, _learner, NetworkActor)
