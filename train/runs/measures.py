"""From test episodes to the figures of a summary. docs/runs.md defines each."""

from typing import Any, NamedTuple

import numpy as np

from forage_ma import Outcome


class Episodes(NamedTuple):
    """Each by (episode, forager)."""

    returns: np.ndarray
    outcomes: np.ndarray  # and by outcome: how many of its moves had it
    starved: np.ndarray


def measures(episodes: Episodes, seats: int) -> dict[str, Any]:
    """Means per forager and episode, over the first `seats` foragers."""
    returns, counts, starved = (np.ascontiguousarray(part[:, :seats]) for part in episodes)
    food, moves = counts[..., Outcome.FOOD], counts[..., 1:].sum(axis=-1)
    return {
        "return": float(returns.mean()),
        "food": float(food.mean()),
        "steps": float(moves.mean()),
        "success_rate": float((food > 0).mean()),
        "survival": float(1 - starved.mean()),
        "gini": float(gini(food).mean()),
        "outcomes": {
            outcome.name.lower(): float(counts[..., outcome].sum() / moves.sum())
            for outcome in Outcome
            if outcome
        },
        "per_forager": {"return": returns.mean(0).tolist(), "food": food.mean(0).tolist()},
        "episodes": len(returns),
    }


def gini(amounts: np.ndarray) -> np.ndarray:
    """Each row's Gini coefficient: 0 if all have the same, 1 - 1/n if one has everything."""
    n = amounts.shape[1]
    spread = np.sort(amounts, axis=1) @ (2 * np.arange(1, n + 1) - n - 1)
    return spread / (n * np.maximum(amounts.sum(axis=1), 1))


def best_reference(references: dict[str, Any]) -> str:
    """The one that a score's 1 stands for."""
    return max(
        (name for name in references if name != "random"),
        key=lambda name: references[name]["return"],
    )


def add_scores(results: dict[str, Any]) -> None:
    """Give each test its `score`: its return, from 0 for random to 1 for the best reference."""
    references = results["references"]
    low, high = (references[name]["return"] for name in ("random", best_reference(references)))
    for test in *results["evaluation"].values(), *references.values():
        test.setdefault("score", (test["return"] - low) / (high - low) if high > low else None)
