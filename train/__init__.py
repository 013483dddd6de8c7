"""The baselines of forage_ma. `python -m train` lists the commands."""

from train.learners import load_policy
from train.runs.policy import RunPolicy
from train.runs.scoring import save_run, score

__all__ = ["RunPolicy", "load_policy", "save_run", "score"]
