"""PPO as the registry knows it. Only training imports torch, so a run opens quickly."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from train.learners.ppo.actor import NetworkActor
from train.learners.ppo.options import PPOOptions
from train.runs.learner import Algorithm, Learner, Training


@contextmanager
def _importing_torch() -> Iterator[None]:
    """Its modules live as long as the process. Searching them for garbage, as they load and again
    at the exit, would take two seconds."""
    if "torch" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _learner(training: Training) -> Learner:
    with _importing_torch():
        from train.learners.ppo.learner import PPOLearner

    return PPOLearner(training)


ALGORITHM = Algorithm("ppo", PPOOptions, _learner, NetworkActor)
