"""A run's two worlds, the one that it trains in and the one that it is tested in."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from forage_ma.config import WorldConfig
from forage_ma.errors import ConfigError
from forage_ma.maps import pool_files
from forage_ma.maps.pools import sources
from forage_ma.options import Conditions, Options

WORLDS = "world", "test_world"  # their sections
SENSES = "observe", "sight", "history"  # what an observation holds, whatever the task


def _where(words: str, test: Callable[[Any], Any], *names: str) -> Conditions:
    return dict.fromkeys(names, (words, test))


_OUTCOMES = "nomove", "blocked", "staffed", "moved", "food", "heavy"
_ENERGY = _where(
    'drop_agents is true, reward is "energy" or observe has "energy"',
    lambda world: world.drop_agents or "energy" in (world.reward, *world.observe),
    "initial_energy",
    *(f"energy_{outcome}" for outcome in _OUTCOMES),
)
_READ_IF: list[Conditions] = [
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


def unread_in(world: Options, sees_state: bool) -> dict[str, str]:
    """The options that play no part in a run in this world, each with what it would take.

    A learner that sees the global state also sees the foragers' energy.
    """
    unread = world.unread()
    if isinstance(world, WorldConfig):
        for conditions in _READ_IF if sees_state else [_ENERGY, *_READ_IF]:
            unread |= world.unread(conditions)
    return unread


def world_table(world: WorldConfig) -> dict[str, Any]:
    """The world as a config file holds it, with a line for each row of a map."""
    table = world.model_dump(mode="json", exclude_none=True)
    drawn = [text.replace("|", "\n") + "\n" for text in world.maps or [world.map]]
    if not world.maps:
        return table | {"map": drawn[0]}
    del table["map"], table["maps"]  # `map` is the pool's first, and the pool reads best last.
    return table | {"maps": drawn}


def file_names(layer: Mapping[str, Any]) -> list[str] | None:
    """The names of the files that a layer's maps come from; None if it gives no map."""
    given = sources(layer)
    if "map_files" in given:
        return [_printable(file.name) for file in pool_files(layer["map_files"])]
    if "map_file" in given:
        return [_printable(Path(layer["map_file"]).name)]
    return [] if given else None


def _printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in name)


def last_names(names: Iterable[list[str] | None]) -> list[str]:
    return next((each for each in reversed(list(names)) if each is not None), [])


def check_fit(
    opening: str, trained: WorldConfig, sharing: str, world: WorldConfig, n_seats: int
) -> None:
    """Raise `ConfigError` unless a policy from `trained` can play the first seats of `world`."""
    for option in *SENSES, "moves":
        ours, theirs = getattr(trained, option), getattr(world, option)
        if ours != theirs and (option != "sight" or "neighbours" in world.observe):
            raise ConfigError(f"{opening}: it was trained with {option} {ours}, not {theirs}")
    if world.heavy_food != trained.heavy_food:
        had = "with" if trained.heavy_food else "without"
        raise ConfigError(f"{opening}: it was trained {had} heavy_food, which changes what it sees")
    if "position" in world.observe and world.cells.shape != trained.cells.shape:
        raise ConfigError(
            f"{opening}: it observes positions on a map of {trained.width}×{trained.height} "
            f"cells, not {world.width}×{world.height}"
        )
    if "id" in world.observe and world.n_agents != trained.n_agents:
        raise ConfigError(
            f"{opening}: it observes its id among {trained.n_agents} foragers, not {world.n_agents}"
        )
    if sharing == "independent" and n_seats > trained.n_agents:
        raise ConfigError(
            f"{opening}: it is independent, one each for {trained.n_agents} foragers, so "
            f"n_agents must be from 1 to {trained.n_agents}, not {world.n_agents}"
        )
