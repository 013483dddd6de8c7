"""Seconds of training until 90% of `nearest_food`'s food on regrow, beside the usual route."""

import statistics
import time
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import forage_ma
from benchmarks.learners import settings
from benchmarks.timing import Effort, Row
from train.runs.evaluation import scores
from train.runs.loop import Run
from train.runs.registry import ALGORITHMS
from train.runs.seating import seating_of

GOAL, EPISODES, ROLLOUTS_PER_TEST = 0.9, 50, 5


def _share(player: Any, world: forage_ma.WorldConfig, episodes: int = EPISODES) -> float:
    ours, best = (scores(seating_of(p, world), world, episodes) for p in (player, "nearest_food"))
    return ours["food"] / best["food"]


def _ours(seed: int, effort: Effort) -> tuple[float, float]:
    """Seconds and share at the first test that reaches the goal, or at the last. Tests are free."""
    budget = {"steps": 1_000} if effort.quick else {}
    run, spent, share = Run(ALGORITHMS["ppo"], settings("ppo", seed=seed, **budget)), 0.0, 0.0
    with threadpool_limits(1, "blas"):
        while share < GOAL and run.learner.progress < 1:
            start = time.perf_counter()
            for _ in range(ROLLOUTS_PER_TEST):
                if run.learner.progress < 1:
                    run.learner.advance(run.training.budget)
            spent += time.perf_counter() - start
            share = _share(run.policy(), run.settings.world)
    return spent, share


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
    runs = [_ours(seed, effort) for seed in range(effort.rounds)]
    seconds = statistics.median(spent for spent, _ in runs)
    reached = f"reached on {sum(share >= GOAL for _, share in runs)} of {len(runs)} seeds"
    yield Row("PPO's training until 90% of `nearest_food`", f"{seconds:.1f} s", reached)
    what = "SuperSuit with SB3's defaults, given those seconds"
    if not find_spec("supersuit"):
        yield Row(what, "skipped", "SuperSuit is not installed")
        return
    usual, world = _Usual(seconds), forage_ma.world_config("regrow")
    share = _share(usual, world, 1 if effort.quick else EPISODES)
    done = f"{usual.model.num_timesteps:,} steps in {usual.seconds:.1f} s"
    yield Row(what, f"{share:.0%}", f"{done}; `random` has {_share('random', world):.0%}")
