"""Time and memory at ten times the size. Neither may grow faster than the job."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import forage_ma
from benchmarks.environments import new_batch, pool_of, random_play
from benchmarks.learners import ours, settings
from benchmarks.timing import Effort, Rates, Row, Work, at_most
from train.runs.loop import Run
from train.runs.registry import ALGORITHMS


def peak_bytes(job: Callable[[], object]) -> int:
    """The most that Python and NumPy hold for the job, without the libraries' own few hundred MB."""
    job()  # What is imported or compiled on the way is not the job's.
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _rows(
    name: str, works: list[Work], peaks: list[int], most_cost: float, effort: Effort
) -> Iterator[Row]:
    rates = Rates(dict(zip(("base", "grown"), works, strict=True)), effort)
    what = f"Cost of an agent-step at ten times the {name}"
    yield at_most(what, rates.ratio("base", "grown"), most_cost, rates.both("grown", "base"))
    detail = f"{peaks[1] / 1e6:,.1f} MB against {peaks[0] / 1e6:,.1f} MB"
    yield at_most(f"Peak memory at ten times the {name}", peaks[1] / peaks[0], 10, detail)


def _first_step(**options: Any) -> None:
    batch = new_batch(**options)
    batch.reset(seed=0)
    batch.step(np.ones((batch.n_worlds, batch.n_agents), np.uint8))


def scaling(effort: Effort) -> Iterator[Row]:
    pairs: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
        "worlds": ({}, {"n_worlds": 10_240}),
        "foragers": ({}, {"n_agents": 40}),
        "map's area": ({}, {"map": forage_ma.tiled_woods(10, 9)}),
        "maps": ({"maps": pool_of(200)}, {"maps": pool_of(2_000)}),
        "history": ({"history": 1}, {"history": 10}),
    }
    for name, pair in pairs.items():
        works = [random_play(new_batch(**options)) for options in pair]
        peaks = [peak_bytes(partial(_first_step, **options)) for options in pair]
        # Only with a longer history is each agent-step itself a larger job.
        yield from _rows(name, works, peaks, 10 if name == "history" else 2, effort)


def _first_updates(buffer_size: int) -> None:
    run = Run(ALGORITHMS["qmix"], settings("qmix", learner={"buffer_size": buffer_size}))
    run.learner.advance(run.training.budget._replace(steps=32_768))
    run.state_dict()


def replay(effort: Effort) -> Iterator[Row]:
    """QMIX has the largest, since it also keeps the states."""
    default = settings("qmix").learner["buffer_size"] // (10 if effort.quick else 1)
    sizes = default, 10 * default
    works = [ours("qmix", 32_768, learner={"buffer_size": size}) for size in sizes]
    for work, size in zip(works, sizes, strict=True):
        while size > 0:  # A full replay is what misses the cache.
            size -= work()
    peaks = [peak_bytes(partial(_first_updates, size)) for size in sizes]
    yield from _rows("replay of `qmix`", works, peaks, 2, effort)
