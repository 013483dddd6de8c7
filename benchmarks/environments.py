"""The environments beside their peers, and as they grow. Rates are agent-steps a second."""

import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

import forage_ma
from benchmarks import peers
from benchmarks.timing import Effort, Rates, Row, Work, at_least, at_most, times

WORLD = {"map": forage_ma.tiled_woods(3, 3), "n_agents": 4, "static_food": False}
# Whole episodes, so that each stretch has its share of resets.
STEPS = 200


def batch(n_worlds: int, threads: int = 1, **options: Any) -> Work:
    worlds = forage_ma.batch(n_worlds=n_worlds, threads=threads, **WORLD | options)
    worlds.reset(seed=0)
    size = STEPS, n_worlds, worlds.n_agents
    drawn = list(np.random.default_rng(0).integers(9, size=size, dtype=np.uint8))

    def work() -> int:
        for actions in drawn:
            worlds.step(actions)
        return STEPS * n_worlds * worlds.n_agents

    return work


def parallel_env() -> Work:
    env = forage_ma.parallel_env(**WORLD)
    env.reset(seed=0)
    rows = np.random.default_rng(0).integers(9, size=(STEPS, len(env.agents))).tolist()
    drawn = [dict(zip(env.agents, row, strict=True)) for row in rows]

    def work() -> int:
        for actions in drawn:
            env.step(actions)
        env.reset()
        return STEPS * len(env.agents)

    return work


def stepping(effort: Effort) -> Iterator[Row]:
    if not find_spec("lbforaging"):
        yield Row("`batch.step` and `parallel_env.step`", "skipped", "lbforaging is not installed")
        return
    contenders = {"peer": peers.lbforaging(), "batch": batch(1_024), "dicts": parallel_env()}
    rates = Rates(contenders, effort)
    for name, what, must in (
        ("batch", "`batch.step`, 1,024 worlds, one thread", 2_500),
        ("dicts", "`parallel_env.step`", 15),
    ):
        ratio = rates.ratio(name, "peer")
        yield at_least(f"{what}, against lbforaging", ratio, must, rates.both(name, "peer"))


_own_batch = cache(batch)


def _half() -> float:
    return _own_batch(2_048)()


def threads(effort: Effort) -> Iterator[Row]:
    """Two processes that share nothing show what the machine's second core is worth just now."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:

        def apart() -> float:
            theirs = other.submit(_half)
            return _half() + theirs.result()

        rates = Rates({"one": batch(4_096), "two": batch(4_096, threads=2), "apart": apart}, effort)
    what = "`batch.step`, 4,096 worlds, two threads against one"
    detail = f"{rates.both('two', 'one')}; two processes: {times(rates.ratio('apart', 'one'))}"
    yield at_least(what, rates.ratio("two", "one"), 1.7, detail)


def jumanji(effort: Effort) -> Iterator[Row]:
    what = "`batch.step`, one thread, against Jumanji on all cores"
    if not find_spec("jumanji"):
        yield Row(what, "skipped", "Jumanji is not installed")
        return
    settings = {
        f"{n_worlds:,} worlds, {form} observations": peers.jumanji(n_worlds, form == "grid")
        for n_worlds in ((16,) if effort.quick else (64, 256, 1_024, 4_096))
        for form in ("vector", "grid")
    }
    rates = Rates(settings | {"batch": batch(1_024)}, effort)
    best = max(settings, key=rates.median)
    yield Row(what, times(rates.ratio("batch", best)), f"{rates.both('batch', best)} ({best})")


def scaling(effort: Effort) -> Iterator[Row]:
    grown = {
        "worlds": batch(10_240),
        "foragers": batch(1_024, n_agents=40),
        "map's area": batch(1_024, map=forage_ma.tiled_woods(10, 9)),
    }
    rates = Rates({"base": batch(1_024)} | grown, effort)
    for name in grown:
        what = f"Cost of an agent-step at ten times the {name}"
        yield at_most(what, rates.ratio("base", name), 2, rates.both(name, "base"))
