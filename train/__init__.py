"""The baselines of forage_ma. `python -m train` lists the commands."""

from train.evaluation.policy import RunPolicy, load_policy
from train.evaluation.scoring import save_run, score
from train.fitting import FinishedRun, fit
from train.results import load_results
from train.runs.learner import Algorithm, Learner, Limit, Training, largest_reward
from train.runs.memoryless import MemorylessActor
from train.runs.registry import algorithm
from train.runs.settings import LearnerOptions

__all__ = [
    "Algorithm",
    "FinishedRun",
    "Learner",
    "LearnerOptions",
    "Limit",
    "MemorylessActor",
    "RunPolicy",
    "Training",
    "algorithm",
    "fit",
    "largest_reward",
    "load_policy",
    "load_results",
    "save_run",
    "score",
]
