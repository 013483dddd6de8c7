"""Named sets of options. A new scenario is one entry in `SCENARIOS`."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from forage_ma.config import WorldConfig, layered
from forage_ma.errors import unknown
from forage_ma.maps import WOOD1_TILE, tiled_woods

_PENALTIES = {
    "fitness_food": 100,
    "fitness_moved": -1,
    "fitness_nomove": -1,
    "fitness_blocked": -5,
    "fitness_staffed": -5,
}
_ANIMAT = {"n_agents": 1, "moves": (1, 2, 3, 4, 5, 6, 7, 8), "end_on_food": True}
_HUNT = {
    "map": """
        .........
        .F..H..F.
        .........
        .........
        .H..F..H.
        .........
        .........
        .F..H..F.
        .........""",
    "static_food": False,
    "respawn_delay": 20,
    "heavy_food": True,
    "fitness_heavy": 400,
    **_PENALTIES,
}
_PATCH = "........|...F....|..FFF...|.FFFFF..|..FFF...|...F....|........"

SCENARIOS: Mapping[str, Mapping[str, Any]] = MappingProxyType(
    {
        "wood1": {},
        "regrow": {"n_agents": 8, "respawn_delay": 20, **_PENALTIES},
        "scatter": {"n_agents": 8, "static_food": False, **_PENALTIES},
        "crowd": {"map": tiled_woods(2, 2), "n_agents": 8, "respawn_delay": 3, **_PENALTIES},
        # Moves cost energy but no fitness, so starving early saves nothing and never pays.
        "famine": {
            "map": tiled_woods(4, 3),
            "n_agents": 8,
            "respawn_delay": 20,
            "drop_agents": True,
            "initial_energy": 60,
            "energy_food": 30,
            "observe": ("neighbours", "energy"),
            "fitness_food": 100,
            "fitness_dead": -100,
        },
        "hunt": {**_HUNT, "fitness_lone": -30},
        "hunt-risky": {**_HUNT, "fitness_lone": -100},
        # The chances are those of the Harvest game.
        "commons": {
            "map": tiled_woods(3, 2, _PATCH),
            "n_agents": 8,
            "max_cycles": 500,
            "regrowth": (0, 0.005, 0.02, 0.05),
            **_PENALTIES,
        },
        "animat": {"map": WOOD1_TILE, "wrap": True, **_ANIMAT},
        # McCallum's maze: two of its cells look alike and call for opposite moves.
        "woods101": {"map": "OOOOOOO|O.....O|O.O.O.O|O.OFO.O|OOOOOOO", **_ANIMAT},
        "smart-forager": {
            "map": """
                *.........
                ..........
                ..OO......
                ..O.......
                ......OO..
                .......O..
                ..........
                ..........
                ..........
                .........F""",
            "moves": (1, 3, 5, 7),
            "observe": ("position",),
            "end_on_food": True,
            "fitness_food": 100,
            "fitness_moved": -1,
            "fitness_blocked": -5,
        },
        "textbook": {
            "map": ".....|..O..|..*..|.O.O.|....F",
            "moves": (5, 3, 1, 7, 0),
            "observe": ("position",),
            "end_on_food": True,
            "fitness_food": 10,
            "fitness_moved": -1,
            "fitness_nomove": -1,
            "fitness_blocked": -5,
        },
    }
)


def scenario_name(typed: object) -> str:
    """The scenario that a user means, whatever the letter case."""
    name = typed.strip().lower().replace("_", "-") if isinstance(typed, str) else ""
    if name not in SCENARIOS:
        raise unknown("scenario", typed, SCENARIOS)
    return name


def resolve(scenario: str | WorldConfig, *layers: Mapping[str, Any]) -> WorldConfig:
    """A scenario or a config, with layers of options over it."""
    if not isinstance(scenario, WorldConfig):
        return layered(SCENARIOS[scenario_name(scenario)], *layers)
    # Checked afresh even without layers, because pydantic's `model_copy` checks nothing.
    return layered(dict(scenario), *layers)


def world_config(scenario: str | WorldConfig = "wood1", **options: Any) -> WorldConfig:
    """The config that every factory builds from these arguments."""
    return resolve(scenario, options)
