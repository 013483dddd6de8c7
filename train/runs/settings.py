"""All that determines a run's result."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import Field, field_validator

from forage_ma.config import WorldConfig
from forage_ma.errors import ConfigError, quoted, unknown
from forage_ma.options import Options
from forage_ma.reference.foragers import ALL_REFERENCES
from forage_ma.scenarios import SCENARIOS, resolve, scenario_name
from train.runs.config_file import section

DEFAULT_SCENARIO = "regrow"
DEFAULT_STEPS = 10_000_000

Layer = dict[str, Any]  # shaped like a config file


def reference_name(typed: object) -> str | None:
    """The reference forager that a user means, if any."""
    name = typed.strip().lower().replace("-", "_") if isinstance(typed, str) else None
    return name if name in ALL_REFERENCES else None


def run_path(path: Any) -> Any:
    """A run's path as settings hold it: whole, so that it holds from any folder."""
    return str(Path(path).resolve()) if path and isinstance(path, str | os.PathLike) else path


class RunOptions(Options):
    """The top of a config file."""

    kind = "setting"

    seed: int = Field(0, ge=0, le=2**63 - 1, description="The seed of the run.")
    steps: int | None = Field(
        None,
        ge=1,
        le=10**15,
        description=f"The budget, in moves of living foragers; {DEFAULT_STEPS:,} unless given.",
    )
    episodes: int | None = Field(
        None,
        ge=1,
        le=10**15,
        description="A budget in episodes instead. Several worlds may end together, and pass it.",
    )
    eval_episodes: int | None = Field(
        None, ge=1, le=1_000_000, description="Test episodes; 200, or fewer in a very large world."
    )
    init: str | None = Field(
        None,
        min_length=1,
        description="Start from this run's policy, and by default in its world with its options.",
        examples=["a run folder"],
    )

    _whole_path = field_validator("init", mode="before")(run_path)


class LearnerOptions(Options):
    """The `[learner]` section: pydantic fields, each of which is also a flag.

    The run itself reads three names, if a learner has them: `n_worlds` (otherwise 1), `stagger`
    (false) and `sharing` ("shared").
    """

    kind = "learner option"

    def resolved(self, world: WorldConfig, episodes: int | None) -> Self:
        """These options with each default filled in that depends on the world or the budget."""
        return self

    def filled(self, **defaults: Any) -> Self:
        """With `defaults` for what is None. A schedule's default end is never above its start."""
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        values = dict(self) | unset
        for name, end in self:
            if name.endswith("_end") and name not in self.model_fields_set:
                unset[name] = min(end, values[name.removesuffix("_end")])
        return self.model_copy(update=unset)


def default_eval_episodes(world: WorldConfig) -> int:
    return min(200, max(1, 2_000_000 // (world.n_agents * world.max_cycles)))


@dataclass(frozen=True)
class Settings:
    """Resolved settings: no value is left to a default. One of `steps` and `episodes` is None."""

    scenario: str
    seed: int
    steps: int | None
    episodes: int | None
    eval_episodes: int
    world: WorldConfig
    learner: dict[str, Any]
    init: str | None = None

    @property
    def sharing(self) -> str:
        return str(self.learner.get("sharing", "shared"))

    @property
    def others(self) -> str | None:
        return str(self.learner.get("others", "random")) if self.sharing == "single" else None

    def table(self) -> dict[str, Any]:
        """The settings as a config file holds them."""
        world = self.world.model_dump(mode="json", exclude_none=True)
        world["map"] = self.world.map.replace("|", "\n") + "\n"
        top = {name: value for name, value in vars(self).items() if value is not None}
        return top | {"world": world}

    def toml(self) -> str:
        return tomli_w.dumps(self.table(), multiline_strings=True)

    def differences(self, other: "Settings") -> Iterator[str]:
        """Each setting in which `other` differs from these, in words."""
        ours, theirs = self.flat(), other.flat()
        for name in ours | theirs:
            was, now = ours.get(name), theirs.get(name)
            if was != now:
                yield f"{name} is {quoted(was)} in the run, not {quoted(now)}"

    def flat(self) -> dict[str, Any]:
        """The table, with a section's names as `world.wrap`."""
        top = self.table()
        for name in "world", "learner":
            top |= {f"{name}.{option}": value for option, value in top.pop(name).items()}
        return top


def settings_of(options: type[LearnerOptions] | None, *layers: Layer) -> Settings:
    """The settings that these layers, each shaped like a config file, come to. A later one wins.

    Without the learner's `options`, its section is taken as it is.
    """
    top: dict[str, Any] = {}
    learner: dict[str, Any] = {}
    for layer in layers:
        check_names(layer, options)
        if "steps" in layer or "episodes" in layer:
            top.pop("steps", None)
            top.pop("episodes", None)
        top |= {name: value for name, value in layer.items() if name not in ("world", "learner")}
        learner |= section(layer, "learner")
    scenario = scenario_name(top.pop("scenario", DEFAULT_SCENARIO))
    run = RunOptions(**top)
    if run.steps and run.episodes:
        raise ConfigError("give the budget as steps or as episodes, not both")
    world = resolve(scenario, *(section(layer, "world") for layer in layers))
    settings = Settings(
        scenario=scenario,
        seed=run.seed,
        steps=None if run.episodes else run.steps or DEFAULT_STEPS,
        episodes=run.episodes,
        eval_episodes=run.eval_episodes or default_eval_episodes(world),
        world=world,
        learner=learner,
        init=run.init,
    )
    return completed(options, settings) if options else settings


def completed(options: type[LearnerOptions], settings: Settings) -> Settings:
    """With the learner's options checked, and its defaults for those that are not given."""
    resolved = options(**settings.learner).resolved(settings.world, settings.episodes)
    return replace(settings, learner=resolved.model_dump(mode="json", exclude_none=True))


def stored_settings(table: Layer) -> Settings:
    """The settings of a run's whole config. No scenario or default of today has a say."""
    run = RunOptions(
        **{name: table[name] for name in table.keys() - {"scenario", "world", "learner"}}
    )
    world, learner = WorldConfig(**section(table, "world")), section(table, "learner")
    budget = run.steps, run.episodes, int(table["eval_episodes"])
    return Settings(scenario_name(table["scenario"]), run.seed, *budget, world, learner, run.init)


def world_layer(scenario: str | WorldConfig) -> list[Layer]:
    """A scenario as layers. A `WorldConfig` goes by the name of the scenario most like it."""
    if not isinstance(scenario, WorldConfig):
        return [{"scenario": scenario}]

    def differences(name: str) -> int:
        return sum(ours != theirs for ours, theirs in zip(scenario, resolve(name), strict=True))

    return [{"scenario": min(SCENARIOS, key=differences), "world": dict(scenario)}]


def check_names(layer: Layer, options: type[LearnerOptions] | None = None) -> None:
    """Refuse a setting that is unknown, or in the wrong section."""
    known = ["scenario", *RunOptions.model_fields, "world", "learner"]
    for name in layer:
        if name in WorldConfig.model_fields:
            raise ConfigError(f"{name} is a world option: put it under [world]")
        if options is not None and name in options.model_fields:
            raise ConfigError(f"{name} is a learner option: put it under [learner]")
        if name not in known:
            raise unknown("setting", name, known)
    for part in ("world", "learner") if options else ("world",):
        for name in section(layer, part).keys() & {"scenario", *RunOptions.model_fields}:
            raise ConfigError(f"{name} is no {part} option: put it at the top, above any section")
