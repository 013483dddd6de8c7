"""The learners beside plain ones, on regrow. Rates are living foragers' moves a second."""

import random
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from threadpoolctl import threadpool_limits

import forage_ma
from benchmarks.timing import Effort, Rates, Row, Work, at_least
from train.runs.learner import Limit
from train.runs.loop import Run
from train.runs.registry import ALGORITHMS
from train.runs.settings import Settings, settings_of


def settings(algorithm: str, **layer: Any) -> Settings:
    return settings_of(ALGORITHMS[algorithm].options, {"scenario": "regrow"} | layer)


def ours(algorithm: str, stretch: int, **layer: Any) -> Work:
    """Default runs, one after another, so that every stage of learning has its share."""
    run = Run(ALGORITHMS[algorithm], settings(algorithm, **layer))
    learner, budget = run.learner, run.training.budget
    fresh = {name: array.copy() for name, array in run.state_dict().items()}

    def work() -> int:
        if learner.progress == 1:
            run.load_state_dict({name: array.copy() for name, array in fresh.items()})
        before = learner.steps
        learner.advance(Limit(min(before + stretch, budget.steps), budget.episodes))
        return learner.steps - before

    return work


def dict_learner() -> Work:
    """Independent Q-learning as one would first write it, over our own `parallel_env`."""
    options = settings("qlearning").learner
    alpha, gamma, epsilon = options["alpha"], options["gamma"], options["epsilon"]
    env, rng = forage_ma.parallel_env("regrow"), random.Random(0)
    env.reset(seed=0)
    tables = {name: defaultdict(lambda: [0.0] * 9) for name in env.possible_agents}

    def choose(values: list[float]) -> int:
        if rng.random() < epsilon:
            return rng.randrange(9)
        best = max(values)
        return rng.choice([action for action, value in enumerate(values) if value == best])

    def work() -> int:
        observations, steps = env.reset()[0], 0
        rows = {name: tables[name][seen.tobytes()] for name, seen in observations.items()}
        while env.agents:
            actions = {name: choose(rows[name]) for name in env.agents}
            observations, rewards, terminated, _, _ = env.step(actions)
            for name, action in actions.items():
                row, rows[name] = rows[name], tables[name][observations[name].tobytes()]
                future = 0.0 if terminated[name] else max(rows[name])
                row[action] += alpha * (rewards[name] + gamma * future - row[action])
            steps += len(actions)
        return steps

    return work


def plain_ppo(**world: Any) -> Work:
    """Stable-Baselines3 as it comes, on `sb3_vec_env`, with our hyperparameters."""
    from stable_baselines3 import PPO

    options = settings("ppo").learner
    names = "n_steps batch_size n_epochs learning_rate gamma gae_lambda clip_range ent_coef"
    env = forage_ma.sb3_vec_env("regrow", n_worlds=options["n_worlds"], **world)
    layers = {"net_arch": options["net_arch"]}
    passed = {name: options[name] for name in names.split()}
    model = PPO("MlpPolicy", env, seed=0, device="cpu", policy_kwargs=layers, **passed)
    rollout = options["n_steps"] * env.num_envs

    def work() -> int:
        model.learn(rollout, reset_num_timesteps=False)
        return rollout

    return work


def qlearning(effort: Effort) -> Iterator[Row]:
    rates = Rates({"ours": ours("qlearning", 200_000), "plain": dict_learner()}, effort)
    what = "Q-learning against a dict learner on `parallel_env`"
    yield at_least(what, rates.ratio("ours", "plain"), 50, rates.both("ours", "plain"))


def ppo(effort: Effort) -> Iterator[Row]:
    """Ours has its default of one thread. The plain one takes the better of one and two."""
    import torch

    def on_threads(threads: int, work: Work) -> Work:
        return lambda: torch.set_num_threads(threads) or work()

    for sight, must, note in (1, 8, ""), (7, 1, " at sight 7, where few observations repeat"):
        plain = plain_ppo(sight=sight)
        rivals = {f"{n} thread{'s' * (n > 1)}": on_threads(n, plain) for n in (1, 2)}
        with threadpool_limits(1, "blas"):
            rates = Rates({"ours": ours("ppo", 1, world={"sight": sight})} | rivals, effort)
        best = max(rivals, key=rates.median)
        what, detail = f"PPO against SB3's `MlpPolicy`{note}", rates.both("ours", best)
        yield at_least(what, rates.ratio("ours", best), must, f"{detail} ({best})")
