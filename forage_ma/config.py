"""The options of a world, and how layers of them combine."""

import os
import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field, field_validator

from forage_ma import maps
from forage_ma.errors import ConfigError, MapWarning, quoted
from forage_ma.limits import MAX_AMOUNT, MAX_CYCLES, MAX_FORAGERS, MAX_HISTORY, MAX_SIGHT
from forage_ma.options import Options, listed, refusal

Sense = Literal["neighbours", "position", "energy", "last_action"]
Chance = Annotated[float, Field(ge=0, le=1)]
Direction = Annotated[int, Field(ge=0, le=8)]


def _amount(default: int, description: str) -> Any:
    return Field(default, ge=-MAX_AMOUNT, le=MAX_AMOUNT, description=description)


class WorldConfig(Options):
    """Everything that defines a world.

    Once built, `map` is clean text whatever it was given as, `map_file` and `legend` are None,
    and each `*` has become one of `start_positions`. Equal worlds are therefore equal configs.
    """

    kind = "world option"

    map: str = Field(maps.tiled_woods(), description="Map text; rows end at '|' or a line end.")
    map_file: Path | None = Field(None, description="A file with the map text.")
    legend: str | None = Field(
        None,
        description="What the characters of map or map_file mean.",
        examples=["xcsf, frozenlake, harvest, or pairs such as 1=O,0=."],
    )
    wrap: bool = Field(False, description="The map is a torus.")
    n_agents: int = Field(4, ge=1, le=MAX_FORAGERS, description="The number of foragers.")
    start_positions: tuple[tuple[int, int], ...] | None = Field(
        None,
        min_length=1,
        max_length=MAX_FORAGERS,
        fail_fast=True,
        description="Where the foragers start, instead of on random free cells.",
        examples=[f"a list of 1 to {MAX_FORAGERS:,} pairs (x, y), counted from 0"],
    )
    moves: tuple[Direction, ...] = Field(
        tuple(range(9)),
        min_length=1,
        fail_fast=True,
        description="The direction of each action: 0 stays, 1 is north, and on clockwise.",
        examples=["a list of different directions from 0 to 8"],
    )
    move_order: Literal["random", "fixed"] = Field(
        "random", description="Who moves first: drawn afresh each step, or by index."
    )
    max_cycles: int = Field(200, ge=1, le=MAX_CYCLES, description="Steps until time runs out.")
    respawn_food: bool = Field(True, description="Eaten food comes back.")
    static_food: bool = Field(True, description="It comes back in place, not on a random cell.")
    respawn_delay: int = Field(0, ge=0, le=MAX_CYCLES, description="Steps until it comes back.")
    regrowth: tuple[Chance, ...] = Field(
        (),
        max_length=9,
        fail_fast=True,
        description="In place of respawning: food's chance to regrow beside 0, 1, 2 ... foods.",
        examples=["a list of up to 9 chances from 0 to 1, or none"],
    )
    heavy_food: bool = Field(False, description="'H' in the map is food that takes a crew.")
    heavy_crew: int = Field(2, ge=1, le=8, description="Foragers that heavy food takes.")
    fitness_nomove: float = _amount(0, "Fitness for staying.")
    fitness_blocked: float = _amount(0, "Fitness for walking into an obstacle.")
    fitness_staffed: float = _amount(0, "Fitness for walking into a forager.")
    fitness_moved: float = _amount(0, "Fitness for a plain move.")
    fitness_food: float = _amount(1000, "Fitness for eating.")
    fitness_heavy: float = _amount(1000, "Fitness for each eater of heavy food.")
    fitness_lone: float = _amount(0, "Fitness for trying heavy food with too few.")
    fitness_dead: float = _amount(0, "Fitness added on starving.")
    initial_energy: int = Field(1000, ge=1, le=MAX_AMOUNT, description="Energy at the start.")
    energy_food: int = _amount(1000, "Energy gained by eating.")
    energy_heavy: int = _amount(1000, "Energy gained by each eater of heavy food.")
    energy_nomove: int = _amount(1, "Energy spent on staying.")
    energy_blocked: int = _amount(3, "Energy spent on walking into an obstacle.")
    energy_staffed: int = _amount(3, "Energy spent on walking into a forager.")
    energy_moved: int = _amount(2, "Energy spent on a plain move.")
    drop_agents: bool = Field(False, description="A forager with no energy left starves.")
    end_on_food: bool = Field(False, description="A forager that eats is done, and leaves.")
    soft_obstacles: bool = Field(False, description="Obstacles inside the map can be entered.")
    graze: bool = Field(False, description="Staying on food eats it.")
    reward: Literal["fitness", "energy"] = Field(
        "fitness", description="The reward is the move's fitness, or its change in energy."
    )
    team_reward: bool = Field(False, description="Each gets the mean reward of the living.")
    observe: tuple[Sense, ...] = Field(
        ("neighbours",),
        min_length=1,
        fail_fast=True,
        description="What a forager observes.",
        examples=["a list of one or more of 'neighbours', 'position', 'energy', 'last_action'"],
    )
    sight: int = Field(1, ge=1, le=MAX_SIGHT, description="Rings of neighbours observed.")
    history: int = Field(0, ge=0, le=MAX_HISTORY, description="Earlier observations shown too.")
    one_hot: bool = Field(False, description="Observations are float32 indicators, not codes.")

    def __init__(self, /, **options: Any) -> None:
        super().__init__(**_settled(options, _has_heavy_food(options)))
        self._check_starts()
        self._check_crew()

    @field_validator("regrowth", mode="before")
    @classmethod
    def _none_is_off(cls, chances: Any) -> Any:
        return () if chances in (None, ["none"]) else chances

    @field_validator("moves")
    @classmethod
    def _different(cls, moves: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(moves)) < len(moves):
            raise ValueError
        return moves

    @field_validator("observe")
    @classmethod
    def _in_order(cls, observe: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sense for sense in get_args(Sense) if sense in observe)

    @property
    def cells(self) -> np.ndarray:
        """The map as a read-only (height, width) array: 0 obstacle, 1 free, 2 food, 4 heavy."""
        return _cells(self.map)

    @property
    def width(self) -> int:
        return int(self.cells.shape[1])

    @property
    def height(self) -> int:
        return int(self.cells.shape[0])

    def _check_crew(self) -> None:
        limits = {"n_agents": self.n_agents, "the number of moves": len(set(self.moves) - {0})}
        for name, most in limits.items():
            if self.heavy_food and self.heavy_crew > most:
                raise ConfigError(
                    f"heavy food could never be eaten: heavy_crew is {self.heavy_crew}, "
                    f"but {name} is only {most}"
                )

    def _check_starts(self) -> None:
        cells = self.cells
        height, width = cells.shape
        if self.start_positions is None:
            free = int(np.count_nonzero(cells == maps.FREE))
            if free == 0:
                raise ConfigError("the map has no free cell '.' for a forager to start on")
            if self.n_agents > free:
                raise ConfigError(
                    f"n_agents must be from 1 to {free:,}, the number of free cells on this map, "
                    f"not {self.n_agents:,}"
                )
            return
        if self.n_agents != len(self.start_positions):
            raise ConfigError(
                f"n_agents is {self.n_agents}, but the start positions number "
                f"{len(self.start_positions)}: leave n_agents out, or give one start per forager"
            )
        taken = set()
        for x, y in self.start_positions:
            if not (0 <= x < width and 0 <= y < height):
                raise ConfigError(
                    f"start_positions: ({quoted(x)}, {quoted(y)}) is outside the map, where x is "
                    f"from 0 to {width - 1} and y from 0 to {height - 1}"
                )
            if cells[y, x] == maps.OBSTACLE:
                raise ConfigError(f"start_positions: ({x}, {y}) is an obstacle")
            if (x, y) in taken:
                raise ConfigError(f"start_positions: ({x}, {y}) is used twice")
            taken.add((x, y))


@lru_cache(maxsize=8)
def _cells(text: str) -> np.ndarray:
    cells = maps.parse_map(text, symbols=maps.ALL_SYMBOLS).cells
    cells.flags.writeable = False
    return cells


def _has_map(layer: Mapping[str, Any]) -> bool:
    return layer.get("map") is not None or layer.get("map_file") is not None


def _is_clean(text: object) -> bool:
    """Whether this is a map as a run's config file holds it."""
    return isinstance(text, str) and "." in text and set(text) <= {*maps.ALL_SYMBOLS, *"|\r\n"}


def _has_heavy_food(*layers: Mapping[str, Any]) -> bool:
    """The last word of these layers on `heavy_food`, which decides how their maps are read."""
    given = [layer["heavy_food"] for layer in layers if "heavy_food" in layer]
    return bool(given) and _HeavyFood(heavy_food=given[-1]).heavy_food


class _HeavyFood(Options):
    heavy_food: bool


def _settled(options: Mapping[str, Any], heavy_food: bool) -> dict[str, Any]:
    """One layer with its map read, its `*` turned into starts, and `n_agents` following them."""
    layer = dict(options)
    text, file = layer.pop("map", None), layer.pop("map_file", None)
    legend = layer.pop("legend", None)
    if legend is not None and not _has_map(options):
        raise ConfigError(
            "legend says how to read a map or map_file, so give one with it. "
            "A scenario's or a run's own map has been read already"
        )
    if text is not None and file is not None:
        raise ConfigError("give map or map_file, not both")
    if not isinstance(file, str | os.PathLike | None):
        raise ConfigError(f"map_file must be a path, not {quoted(file)}")
    if _has_map(options):
        symbols = maps.ALL_SYMBOLS if heavy_food else maps.SYMBOLS
        read = (
            maps.parse_map(text, legend=legend, symbols=symbols)
            if file is None
            else maps.read_map(Path(file), legend, symbols)
        )
        layer["map"] = maps.map_text(read.cells)
        if layer.get("start_positions") is None:
            layer["start_positions"] = read.starts or None
        elif read.starts:
            raise ConfigError("give the starts as '*' in the map or as start_positions, not both")
    given = layer.get("start_positions")
    field = WorldConfig.model_fields["start_positions"]
    starts = listed("start_positions", field, given)
    if isinstance(given, str):
        starts = [starts[i : i + 2] for i in range(0, len(starts), 2)]
    if isinstance(starts, list) and 1 <= len(starts) <= MAX_FORAGERS:
        layer["start_positions"] = starts
        layer.setdefault("n_agents", len(starts))
    elif isinstance(starts, list):
        raise refusal("start_positions", field, starts)
    return layer


def _with_legends(layers: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """These layers with the last legend moved to the last map, which it is there to explain."""
    moved = [dict(layer) for layer in layers]
    mapped = [layer for layer in moved if _has_map(layer)]
    explaining = [layer for layer in moved if "legend" in layer]
    if mapped and explaining:
        last, legend = mapped[-1], explaining[-1]["legend"]
        if last is not explaining[-1] and _is_clean(last.get("map")) and legend not in (None, ""):
            message = f"the legend {quoted(legend)} is applied to a map that needs none"
            warnings.warn(message, MapWarning, stacklevel=2)
        for layer in explaining:
            if not _has_map(layer):
                del layer["legend"]
        last["legend"] = legend
    return moved


def layered(base: Mapping[str, Any], *layers: Mapping[str, Any]) -> WorldConfig:
    """The world of these layers of options, where a later one wins.

    `base` is a scenario or a built config, so no later legend reaches its map.
    """
    options: dict[str, Any] = {}
    heavy_food = _has_heavy_food(base, *layers)
    for layer in base, *_with_legends(layers):
        options |= _settled(layer, heavy_food or _has_heavy_food(layer))
    return WorldConfig(**options)
