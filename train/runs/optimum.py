"""A policy's gap to the exact answer, where there is one."""

import math
from typing import Any

from forage_ma import WorldConfig
from forage_ma.reference.transitions import transitions, why_unsolvable
from train.runs.evaluation import PLAYS
from train.runs.policy import RunPolicy
from train.runs.seating import Seating

# Cells times max_cycles. Past this, the exact answer would take longer than the run.
_MOST_WORK = 20_000_000


def optimum(
    seating: Seating, world: WorldConfig, evaluation: dict[str, Any]
) -> dict[str, Any] | None:
    """The best return and the fewest steps to food, and how far each kind of play is from them."""
    policy = seating.players[0]
    if not isinstance(policy, RunPolicy):
        return None
    if why_unsolvable(world) or world.cells.size * world.max_cycles > _MOST_WORK:
        return None
    from forage_ma.reference import exact  # SciPy's import is spared where there is no answer.

    table = transitions(world)
    best, shortest = exact.episode_return(table, world.max_cycles), exact.shortest_steps(table)
    gaps: dict[str, Any] = {"return": best, "steps": _finite(shortest)}
    for play, greedy in PLAYS.items():
        # A policy that observes its energy is no function of the cell, so it is only measured.
        earned, steps = evaluation[play]["return"], math.inf
        if "energy" not in world.observe and not policy.has_memory:
            matrix = policy.moved_to(world).on_map(greedy=greedy)[0].reshape(table.rewards.shape)
            matrix /= matrix.sum(axis=1, keepdims=True).clip(min=0.5)
            earned = exact.episode_return(table, world.max_cycles, matrix)
            steps = exact.expected_steps(table, matrix)
        gaps[play] = {
            "return": earned,
            "return_gap": best - earned,
            "steps": _finite(steps),
            "steps_gap": _finite(steps - shortest),
        }
    return gaps


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
