"""The learners. A new one is a module here, an entry in `ALGORITHMS` and a command."""

import os

from forage_ma.errors import quoted
from forage_ma.seeds import checked_seed
from train.learners import ppo, qlearning, zcs
from train.runs.folder import CONFIG, POLICY, RunError, RunFolder
from train.runs.policy import RunPolicy
from train.runs.settings import settings_of

ALGORITHMS = {module.ALGORITHM.name: module.ALGORITHM for module in (ppo, qlearning, zcs)}


def load_policy(run_dir: str | os.PathLike, seed: int = 0) -> RunPolicy:
    """The policy of a finished run. `seed` starts the stream that its actions are drawn from."""
    folder = RunFolder(run_dir)
    name = folder.algorithm()
    if name not in ALGORITHMS:
        raise RunError(f"{folder.path} is a run of {quoted(name)}, and holds no policy to load")
    algorithm, stored = ALGORITHMS[name], folder.settings()
    with folder.reading(CONFIG):
        settings = settings_of(algorithm.options, stored.table())
    arrays = folder.arrays(POLICY)
    with folder.reading(POLICY):
        policy = algorithm.policy(settings, arrays)
    policy.reseed(checked_seed(seed))
    return policy
