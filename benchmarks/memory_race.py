"""Seconds until a recurrent policy eats 30 food on scatter: ours, and sb3-contrib's.

Both had the same trials, on a seed that the race does not use, and each races with its best.
`python -m benchmarks.memory_race` repeats the trials.
"""

import time
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import forage_ma
from benchmarks import trainers
from benchmarks.learners import settings
from benchmarks.race import STEPS_PER_TEST, Result, food_of, median_of, our_race, until
from benchmarks.timing import Effort, Row, at_least, skipped

FOOD, TRIAL_SEED, TRIAL_SECONDS = 30, 100, 50
PATIENCE = 10  # The peer stops at this multiple of our seconds.
_NAMES = "n_worlds", "n_steps", "batch_size", "n_epochs", "learning_rate", "ent_coef"
TRIALS = [
    dict(zip(_NAMES, values, strict=True))
    for values in (
        (32, 32, 2_048, 2, 0.02, 0.01),
        (128, 16, 4_096, 1, 0.02, 0.02),
        (128, 16, 4_096, 2, 0.01, 0.01),
        (64, 16, 1_024, 2, 0.005, 0.01),
        (64, 8, 2_048, 2, 0.01, 0.02),
        (128, 16, 4_096, 1, 0.02, 0.04),
        (128, 16, 4_096, 1, 0.01, 0.02),
        (128, 16, 2_048, 1, 0.02, 0.03),
    )
]
TRIALS += [TRIALS[n] | {"hidden_size": 32, "net_arch": [32]} for n in (1, 5)]
OUR_BEST, PEERS_BEST = TRIALS[8], TRIALS[5]


def ours(options: dict[str, Any], seed: int, quick: bool = False) -> Result:
    return our_race("recurrent_ppo", FOOD, quick, scenario="scatter", seed=seed, learner=options)


def peer(options: dict[str, Any], seed: int, seconds: float) -> Result:
    options = settings("recurrent_ppo", scenario="scatter", learner=options).learner
    model = trainers.recurrent_ppo(options, "scatter", seed)
    world = forage_ma.world_config("scatter", **trainers.RECURRENT_SENSES)
    rollout, actor = trainers.rollouts(model), trainers.RecurrentActor(model)

    def train(spent: float) -> bool:
        steps, deadline = 0.0, time.perf_counter() + seconds - spent
        while steps < STEPS_PER_TEST and time.perf_counter() < deadline:
            steps += rollout()
        return time.perf_counter() < deadline

    return until(FOOD, train, lambda: food_of(actor, world))


def sooner(what: str, ours: Result, peer: Result) -> Row:
    """If the peer was stopped short of the goal, the ratio is a lower bound."""
    detail = f"it has {peer.food:.1f} food after {peer.seconds:.1f} s"
    row = at_least(what, peer.seconds / ours.seconds, 5, detail)
    if not ours.reached:
        return row._replace(measured="none", met=False)
    return row if peer.reached else row._replace(measured=f"over {row.measured}")


def recurrent_race(effort: Effort) -> Iterator[Row]:
    seeds = range(min(effort.rounds, 3))
    what = f"`recurrent_ppo`'s training until {FOOD} food on `scatter`"
    best, row = median_of(what, [ours(OUR_BEST, seed, effort.quick) for seed in seeds])
    yield row
    what = "How much sooner that is than sb3-contrib's `RecurrentPPO`"
    if not find_spec("sb3_contrib"):
        yield skipped(what, "sb3-contrib")
        return
    theirs = [peer(PEERS_BEST, seed, PATIENCE * best.seconds) for seed in seeds]
    yield sooner(what, best, median_of(what, theirs)[0])


if __name__ == "__main__":
    for trial in TRIALS:
        print(trial, ours(trial, TRIAL_SEED), peer(trial, TRIAL_SEED, TRIAL_SECONDS), flush=True)
