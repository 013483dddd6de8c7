"""The options of a task."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from forage_ma.compiled.config import CompiledConfig
from forage_ma.compiled.measures import MEASURES
from forage_ma.core.config import Measure, TeamShare
from forage_ma.core.errors import ConfigError, quoted
from forage_ma.core.limits import MAX_AMOUNT, MAX_CYCLES
from forage_ma.games.lbf.tasks import FORM, MAX_SIDE, Task, require_room_for_food, task_of
from forage_ma.render.scene import FREE

# Each number of an observation is kept in a signed byte, which this limit leaves room for.
MAX_LEVEL = 40
_PENALTY = 0.1  # of a task with -pen
_PARTS = "raw", "offsets", "grid", "id"


def _level(default: int | None, what: str, most: int = MAX_LEVEL) -> Any:
    return Field(default, ge=1, le=most, description=f"In level-based foraging: {what}.")


class LBFConfig(CompiledConfig):
    """A task of level-based foraging, and its options. Those of levels have lbforaging's names."""

    game = "level-based foraging"
    senses = "observe", "action_masks"
    by_cell = False
    read_if: ClassVar = {"min_food_level": ("the task is not -coop", lambda w: not w.named.coop)}

    task: str = Field(examples=[FORM])
    sight: int = Field(
        MAX_SIDE,
        ge=1,
        le=MAX_SIDE,
        description="How many cells a forager sees in each direction. In level-based foraging, the "
        "default is S with -Ss in the name, and else the board's side.",
    )
    max_cycles: int = Field(50, ge=1, le=MAX_CYCLES, description="The steps until time runs out.")
    penalty: float = Field(
        0.0,
        ge=0,
        le=MAX_AMOUNT,
        description="In level-based foraging: what each loses who loads with too weak a crew. "
        "The default is 0.1 with -pen in the name.",
    )
    normalize_reward: bool = Field(
        True, description="In level-based foraging: a cleared board pays the team 1."
    )
    team_reward: TeamShare = False
    observe: tuple[Literal["raw", "offsets", "grid", "id"], ...] = Field(
        ("raw",),
        min_length=1,
        examples=["a list of one or more of 'raw', 'offsets', 'grid', 'id'"],
        description="The parts of an observation. The default is grid with -grid in the name.",
    )
    action_masks: bool = Field(
        False, description="In level-based foraging: mask the actions that can have no effect."
    )
    min_player_level: int = _level(1, "a forager's lowest level")
    max_player_level: int = _level(2, "a forager's highest level")
    min_food_level: int = _level(1, "a food's lowest level", 3 * MAX_LEVEL)
    max_food_level: int | None = _level(
        None, "a food's highest level; by default it follows the foragers'", 3 * MAX_LEVEL
    )

    def __init__(self, /, **options: Any) -> None:
        if not (task := task_of(str(options.get("task")))):
            raise ConfigError(f"task must be {FORM}, not {quoted(options.get('task'))}")
        named: dict[str, Any] = {
            "sight": task.sight or task.side,
            "observe": ["grid" if task.grid else "raw"],
            "penalty": _PENALTY * task.penalised,
        }
        super().__init__(**named | options | {"task": task.name})
        # An id alone is of no use, so it is added to the usual observation.
        parts = {*self.observe} | ({*named["observe"]} if {*self.observe} == {"id"} else set())
        vars(self)["observe"] = tuple(part for part in _PARTS if part in parts)
        if self.min_player_level > self.max_player_level:
            raise ConfigError("min_player_level must not be above max_player_level")
        if self.min_food_level > (most := self.food_level_with(self.min_player_level)):
            raise ConfigError(
                f"min_food_level must be from 1 to {most}, which is max_food_level or else the "
                f"highest level of a food among the weakest foragers, not {self.min_food_level}"
            )

    @classmethod
    def layered(cls, base: Mapping[str, Any], *layers: Mapping[str, Any]) -> Self:
        options = dict(base)
        for layer in layers:
            options |= layer
        world = cls(**options)
        if world.task != base["task"]:
            raise ConfigError(f"the scenario is {base['task']}, but its world is {world.task}")
        return world

    def check_new(self) -> None:
        require_room_for_food(self.named)

    @property
    def named(self) -> Task:
        task = task_of(self.task)
        assert task
        return task

    @property
    def n_agents(self) -> int:
        return self.named.n_agents

    @property
    def moves(self) -> tuple[int, ...]:
        return 0, 1, 5, 7, 3, 0  # Stay, north, south, west, east, and load, which stays too.

    @property
    def food_discount(self) -> int:
        """How far the highest level of a food is below the three weakest foragers' sum."""
        return int(self.named.version < 3 and not self.named.coop)

    def food_level_with(self, level: int) -> int:
        """The highest level of a food in an episode where all foragers have this level."""
        return self.max_food_level or max(level * min(self.n_agents, 3) - self.food_discount, 1)

    @property
    def pool(self) -> tuple[str, ...]:
        return ("|".join(["." * self.named.side] * self.named.side),)

    @property
    def cells(self) -> np.ndarray:
        return np.full((self.named.side,) * 2, FREE, np.uint8)

    @property
    def largest_reward(self) -> float:
        meal = self.max_player_level * self.food_level_with(self.max_player_level)
        return max(self.penalty, 1.0 if self.normalize_reward else float(meal))

    @property
    def references(self) -> tuple[str, ...]:
        return "random", "loader"

    @property
    def has_masks(self) -> bool:
        return self.action_masks

    @property
    def score_description(self) -> str:
        return "the whole team's return, which by default is 1 for a cleared board"

    @property
    def measures(self) -> Mapping[str, Measure]:
        return {name: MEASURES[name] for name in ("food", "lone_tries", "food_left")}

    def differs_from(self, world: Self) -> str | None:
        if self.observe != world.observe:
            return f"it was trained with observe {self.observe}, not {world.observe}"
        if "grid" in self.observe and self.sight != world.sight:
            return f"it observes a grid with sight {self.sight}, not {world.sight}"
        if (self.n_agents, self.named.n_food) != (world.n_agents, world.named.n_food):
            return f"it observes the foragers and foods of {self.task}, not of {world.task}"
        return None
