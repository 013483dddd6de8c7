"""The options of the woods that are read only under some condition."""

from collections.abc import Callable
from typing import Any

from forage_ma.options import Conditions


def _where(words: str, test: Callable[[Any], Any], *names: str) -> Conditions:
    return dict.fromkeys(names, (words, test))


_OUTCOMES = "nomove", "blocked", "staffed", "moved", "food", "heavy"
ENERGY = _where(
    'drop_agents is true, reward is "energy" or observe has "energy"',
    lambda world: world.drop_agents or "energy" in (world.reward, *world.observe),
    "initial_energy",
    *(f"energy_{outcome}" for outcome in _OUTCOMES),
)
READ_IF: list[Conditions] = [
    {f"fitness_{outcome}": ("reward", "fitness") for outcome in (*_OUTCOMES, "lone", "dead")},
    {"fitness_dead": ("drop_agents", True)},
    dict.fromkeys(
        ["heavy_crew", "fitness_heavy", "fitness_lone", "energy_heavy"], ("heavy_food", True)
    ),
    dict.fromkeys(["respawn_delay", "static_food"], ("respawn_food", True)),
    _where(
        "regrowth is none",
        lambda world: not world.regrowth,
        "respawn_food",
        "respawn_delay",
        "static_food",
    ),
    _where(
        "moves has 0", lambda world: 0 in world.moves, "fitness_nomove", "energy_nomove", "graze"
    ),
    _where(
        "n_agents is above 1",
        lambda world: world.n_agents > 1,
        "move_order",
        "team_reward",
        "fitness_staffed",
        "energy_staffed",
    ),
    _where('observe has "neighbours"', lambda world: "neighbours" in world.observe, "sight"),
]
