"""The learners beside plain ones, on regrow. Rates are living foragers' moves a second."""

import random
from collections import defaultdict
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import forage_ma
from benchmarks import trainers
from benchmarks.timing import Effort, Rates, Row, Work, at_least, at_most, skipped, times
from train.loop.run import Run
from train.runs.layers import layered_settings
from train.runs.learner import Limit
from train.runs.registry import ALGORITHMS
from train.runs.settings import Settings


def settings(algorithm: str, **layer: Any) -> Settings:
    return layered_settings(ALGORITHMS[algorithm], {"scenario": "regrow"} | layer)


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


def _beside(peer: Work, works: dict[str, tuple[Work, float]], effort: Effort) -> Iterator[Row]:
    """A row for each of our works, which is given with the least ratio that it must reach."""
    rivals = trainers.on_threads(peer)
    rates = Rates({what: work for what, (work, _) in works.items()} | rivals, effort)
    best = max(rivals, key=rates.median)
    for what, (_, must) in works.items():
        yield at_least(what, rates.ratio(what, best), must, f"{rates.both(what, best)} ({best})")


def _plain_ppo(**world: Any) -> Work:
    return trainers.rollouts(trainers.plain_ppo(settings("ppo").learner, **world))


def qlearning(effort: Effort) -> Iterator[Row]:
    rates = Rates({"ours": ours("qlearning", 200_000), "plain": dict_learner()}, effort)
    what = "Q-learning against a dict learner on `parallel_env`"
    yield at_least(what, rates.ratio("ours", "plain"), 50, rates.both("ours", "plain"))


def actor_critic(effort: Effort) -> Iterator[Row]:
    names = "actor_critic", "qlearning"
    rates = Rates({name: ours(name, 200_000) for name in names}, effort)
    yield at_least(
        "`actor_critic` against Q-learning", rates.ratio(*names), 0.3, rates.both(*names)
    )


def ppo(effort: Effort) -> Iterator[Row]:
    yield from _beside(_plain_ppo(), {"PPO against SB3's `MlpPolicy`": (ours("ppo", 1), 8)}, effort)


def sight(effort: Effort) -> Iterator[Row]:
    what = "PPO against SB3's `MlpPolicy` at sight 7, where few observations repeat"
    yield from _beside(_plain_ppo(sight=7), {what: (ours("ppo", 1, world={"sight": 7}), 3)}, effort)


def independent(effort: Effort) -> Iterator[Row]:
    """The defaults share a rollout out among the networks, so each of 80 gets a tenth as much."""

    def work(n_agents: int, **options: int) -> Work:
        learner = {"sharing": "independent"} | options
        return ours("ppo", 1, world={"n_agents": n_agents}, learner=learner)

    default = settings("ppo", learner={"sharing": "independent"}).learner
    alike = work(80, n_worlds=default["n_worlds"], batch_size=10 * default["batch_size"])
    rates = Rates({"8": work(8), "80": work(80), "alike": alike}, effort)
    what = "Independent PPO, cost of an agent-step with 80 foragers against 8"
    yield at_most(what, rates.ratio("8", "80"), 2, rates.both("80", "8"))
    what = "The same, with as many samples for each network"
    yield Row(what, times(rates.ratio("8", "alike")), rates.both("alike", "8"))


def deep(effort: Effort) -> Iterator[Row]:
    works = {
        f"`{name}` against SB3's `MlpPolicy`": (ours(name, 32_768), 1.5)
        for name in ("recurrent_ppo", "mappo", "qmix")
    }
    yield from _beside(_plain_ppo(), works, effort)


def recurrent_ppo(effort: Effort) -> Iterator[Row]:
    what = "`recurrent_ppo` against sb3-contrib's, at equal width, batch and epochs"
    if not find_spec("sb3_contrib"):
        yield skipped(what, "sb3-contrib")
        return
    peer = trainers.recurrent_ppo(settings("recurrent_ppo").learner, "regrow")
    yield from _beside(trainers.rollouts(peer), {what: (ours("recurrent_ppo", 1), 4)}, effort)


def mappo(effort: Effort) -> Iterator[Row]:
    """With few worlds, since one default rollout would take TorchRL many seconds."""
    layer = {"learner": {"n_worlds": 2 if effort.quick else 16}}
    what = f"`mappo` against TorchRL's, both with {layer['learner']['n_worlds']} worlds"
    if not find_spec("torchrl"):
        yield skipped(what, "TorchRL")
        return
    peer = trainers.torchrl_mappo(settings("mappo", **layer).learner)
    yield from _beside(peer, {what: (ours("mappo", 1, **layer), 20)}, effort)
