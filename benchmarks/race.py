"""Seconds of training until a policy is good, beside the usual routes. Tests are free."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

import forage_ma
from benchmarks import trainers
from benchmarks.learners import settings
from benchmarks.timing import Effort, Row, at_least, skipped
from train.runs.evaluation import scores
from train.runs.loop import Run
from train.runs.registry import ALGORITHMS
from train.runs.seating import seating_of

GOAL, SCATTER_FOOD, EPISODES, STEPS_PER_TEST = 0.9, 30, 50, 160_000
# The peer stops at this multiple of our seconds, a little past the ratio that we must show.
PATIENCE = 6


class Result(NamedTuple):
    seconds: float
    reached: bool
    food: float


def _food(player: Any, world: forage_ma.WorldConfig, episodes: int = EPISODES) -> float:
    return scores(seating_of(player, world), world, episodes)["food"]


def until(goal: float, train: Callable[[float], bool], test: Callable[[], float]) -> Result:
    """Train and test in turn. `train` gets the seconds so far, and says whether it may go on."""
    spent, food, goes_on = 0.0, -math.inf, True
    while food < goal and goes_on:
        start = time.perf_counter()
        goes_on = train(spent)
        spent += time.perf_counter() - start
        food = test()
    return Result(spent, food >= goal, food)


def _ours(algorithm: str, scenario: str, goal: float, seed: int, effort: Effort) -> Result:
    layer = {"scenario": scenario, "seed": seed} | ({"steps": 1_000} if effort.quick else {})
    run = Run(ALGORITHMS[algorithm], settings(algorithm, **layer))
    learner = run.learner

    def train(_: float) -> bool:
        stretch = run.training.budget._replace(steps=learner.steps + STEPS_PER_TEST)
        while learner.progress < 1 and not learner.reached(stretch):
            learner.advance(stretch)
        return learner.progress < 1

    return until(goal, train, lambda: _food(run.policy(), run.settings.world))


def _median(what: str, runs: list[Result]) -> tuple[Result, Row]:
    """The middle run, where one that never reached the goal counts as the slowest."""
    middle = sorted(runs, key=lambda run: (not run.reached, run.seconds))[len(runs) // 2]
    reached = f"reached on {sum(run.reached for run in runs)} of {len(runs)} seeds"
    return middle, Row(what, f"{'' if middle.reached else 'over '}{middle.seconds:.1f} s", reached)


class _Usual:
    """SuperSuit's vector env and SB3's default PPO, trained for `seconds` or a little more."""

    def __init__(self, seconds: float) -> None:
        import supersuit
        from stable_baselines3 import PPO

        env = supersuit.pettingzoo_env_to_vec_env_v1(forage_ma.parallel_env("regrow"))
        env = supersuit.concat_vec_envs_v1(env, 1, base_class="stable_baselines3")
        self.model = PPO("MlpPolicy", env, device="cpu")  # A seed would crash SuperSuit's env.
        start = time.perf_counter()
        self.model.learn(10**9, callback=lambda *_: time.perf_counter() - start < seconds)
        self.seconds = time.perf_counter() - start

    def act(self, observations: Mapping[str, Any], greedy: bool = False) -> dict[str, int]:
        actions, _ = self.model.predict(np.stack(list(observations.values())), deterministic=greedy)
        return dict(zip(observations, actions.tolist(), strict=True))


def race(effort: Effort) -> Iterator[Row]:
    world = forage_ma.world_config("regrow")
    best = _food("nearest_food", world)
    runs = [_ours("ppo", "regrow", GOAL * best, seed, effort) for seed in range(effort.rounds)]
    ours, row = _median("PPO's training until 90% of `nearest_food`", runs)
    yield row
    what = "SuperSuit with SB3's defaults, given those seconds"
    if not find_spec("supersuit"):
        yield skipped(what, "SuperSuit")
        return
    usual = _Usual(ours.seconds)
    share = _food(usual, world, 1 if effort.quick else EPISODES) / best
    done = f"{usual.model.num_timesteps:,} steps in {usual.seconds:.1f} s"
    yield Row(what, f"{share:.0%}", f"{done}; `random` has {_food('random', world) / best:.0%}")


def sooner(what: str, ours: Result, peer: Result) -> Row:
    """If the peer was stopped short of the goal, the ratio is a lower bound."""
    detail = f"it has {peer.food:.1f} food after {peer.seconds:.1f} s"
    row = at_least(what, peer.seconds / ours.seconds, 5, detail)
    if not ours.reached:
        return row._replace(measured="none", met=False)
    return row if peer.reached else row._replace(measured=f"over {row.measured}")


def recurrent_race(effort: Effort) -> Iterator[Row]:
    seeds = range(min(effort.rounds, 3))
    runs = [_ours("recurrent_ppo", "scatter", SCATTER_FOOD, seed, effort) for seed in seeds]
    ours, row = _median(f"`recurrent_ppo`'s training until {SCATTER_FOOD} food on `scatter`", runs)
    yield row
    what = "How much sooner that is than sb3-contrib's `RecurrentPPO`"
    if not find_spec("sb3_contrib"):
        yield skipped(what, "sb3-contrib")
        return
    # Its steps are dear, so it learns more from each. It has no falling entropy bonus.
    changes = {"n_worlds": 32, "n_steps": 32, "n_epochs": 2, "batch_size": 2_048, "ent_coef": 0.01}
    options = settings("recurrent_ppo", scenario="scatter").learner | changes
    model, cap = trainers.recurrent_ppo(options, "scatter"), PATIENCE * ours.seconds
    world = forage_ma.world_config("scatter", **trainers.RECURRENT_SENSES)

    def train(spent: float) -> bool:
        start, rollout = time.perf_counter(), trainers.rollouts(model)
        while time.perf_counter() - start < cap / 20:
            rollout()
        return spent + time.perf_counter() - start < cap

    actor = trainers.RecurrentActor(model)
    yield sooner(what, ours, until(SCATTER_FOOD, train, lambda: _food(actor, world)))
