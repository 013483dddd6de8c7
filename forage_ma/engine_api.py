"""The one module through which `train`, with its compiled learners, reaches the engine.

It is not public: it changes with the engine.
"""

from forage_ma.batches import Batch
from forage_ma.engine.compiled import ONE, Unsigned, cgutils, kernel, primitive, subroutine
from forage_ma.engine.episode_counts import EpisodeCounts, count_step
from forage_ma.engine.rng import below, new_rngs, uniform
from forage_ma.engine.rules import slots
from forage_ma.engine.scene import Scene
from forage_ma.engine.sensing import ENERGY_LEVELS, ObservationLayout, one_hot
from forage_ma.engine.snapshots import check_shapes
from forage_ma.engine.state import State, StepBuffers, is_meal
from forage_ma.engine.stepping import step_worlds
from forage_ma.engine.worlds import Worlds, checked_count, forager_name, layout_of

__all__ = [
    "ENERGY_LEVELS",
    "ONE",
    "EpisodeCounts",
    "ObservationLayout",
    "Scene",
    "State",
    "StepBuffers",
    "Unsigned",
    "Worlds",
    "below",
    "cgutils",
    "check_shapes",
    "checked_count",
    "count_step",
    "counts_of",
    "forager_name",
    "is_meal",
    "kernel",
    "layout_of",
    "new_rngs",
    "one_hot",
    "primitive",
    "slots",
    "step_worlds",
    "subroutine",
    "uniform",
]


def counts_of(batch: Batch) -> EpisodeCounts:
    """The arrays behind `batch.totals()`, which a compiled loop keeps with `count_step`."""
    assert batch._counts
    return batch._counts
