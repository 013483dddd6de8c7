"""From a comparison's config to its runs, each with its settings checked and a place of its own."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from pydantic import Field

from forage_ma.config import WorldConfig
from forage_ma.config_file import section
from forage_ma.errors import ConfigError, quoted, unknown
from forage_ma.options import Options, accepts
from train.report.naming import distinctions, file_name
from train.runs.registry import ALGORITHMS, BUILT_IN
from train.runs.settings import DEFAULT_SCENARIO, DEFAULT_STEPS, RunOptions, Settings, settings_of
from train.runs.tuned import tuned_settings

MAX_RUNS = 10_000
_DEFAULTS: dict[str, Any] = {
    "scenarios": DEFAULT_SCENARIO,
    "seeds": 10,
    "steps": DEFAULT_STEPS,
    "eval_episodes": None,
    "pictures": True,
    "tuned": True,
    "world": None,
    "learners": ["qlearning", "ppo"],
}
_MISPLACED = {
    "seed": "a comparison has seeds: a number of them, or a list",
    "episodes": "a comparison gives every learner the same moves: set steps, not episodes",
    "learner": "a comparison has a [[learners]] section for each algorithm, not [learner]",
}


class _ComparisonOptions(Options):
    seeds: int = Field(1, ge=1, le=MAX_RUNS)
    pictures: bool = True
    tuned: bool = True


class Job(NamedTuple):
    name: str  # the run folder, under `runs/`
    algorithm: str
    settings: Settings
    pictures: bool
    given: tuple[str, ...] = ()  # the learner's options that are not left to their defaults


def merged(*layers: dict[str, Any]) -> dict[str, Any]:
    """One config of these layers. A later one wins, and its map replaces the earlier map."""
    config: dict[str, Any] = {}
    world: dict[str, Any] = {}
    for layer in layers:
        _check_names(layer)
        options = section(layer, "world")
        if options.keys() & {"map", "map_file"}:
            world = _without(world, "map", "map_file", "start_positions")
        world |= options
        config |= {"scenarios" if name == "scenario" else name: layer[name] for name in layer}
    return config | {"world": world}


def with_defaults(config: dict[str, Any]) -> dict[str, Any]:
    return _DEFAULTS | merged(config)


def jobs_of(config: dict[str, Any]) -> list[Job]:
    """Learners × worlds × seeds, seed by seed, so that half a comparison is already a fair one."""
    config = with_defaults(config)
    switches = _ComparisonOptions(pictures=config["pictures"], tuned=config["tuned"])
    seeds, scenarios = _seeds(config["seeds"]), _values("scenarios", config["scenarios"])
    world = _choices(config["world"], WorldConfig)
    learners = [_learner(entry) for entry in _values("learners", config["learners"])]
    total = len(seeds) * len(scenarios) * _size(world) * sum(_size(c) for _, c in learners)
    if total > MAX_RUNS:
        raise ConfigError(f"that is {quoted(total)} runs, more than the limit of {MAX_RUNS:,}")
    top = {name: config[name] for name in ("steps", "eval_episodes") if config[name] is not None}
    for name, value in top.items():
        if isinstance(value, list):
            raise ConfigError(f"{name} is the same for every run, so it cannot be a list")
    firsts = []
    for scenario in scenarios:
        layers = [top | {"scenario": scenario, "world": options} for options in _grid(world)]
        worlds = [settings_of(None, layer) for layer in layers]
        marks = distinctions([dict(settings.world) for settings in worlds])
        for layer, settings, mark in zip(layers, worlds, marks, strict=True):
            place = file_name(settings.scenario, *mark)
            for name, algorithm, resolved, given in _entries(learners, layer, switches.tuned):
                firsts.append(Job(f"{place}/{name}", algorithm, resolved, switches.pictures, given))
    _refuse_repeats([job.name for job in firsts], "the runs in")
    return [
        job._replace(name=f"{job.name}/seed-{seed}", settings=replace(job.settings, seed=seed))
        for seed in seeds
        for job in firsts
    ]


def _entries(
    learners: list[tuple[str, dict[str, list]]], layer: dict[str, Any], tuned: bool
) -> Iterator[tuple[str, str, Settings, tuple[str, ...]]]:
    """The name, algorithm, settings and given options of each learner in the world of `layer`."""
    families = defaultdict(list)
    for algorithm, choices in learners:
        for options in _grid(choices):
            try:
                found, layers = ALGORITHMS[algorithm], (layer, {"learner": options})
                settings = (
                    tuned_settings(found, *layers) if tuned else settings_of(found.options, *layers)
                )
            except ConfigError as error:
                raise ConfigError(f"{algorithm}: {error}") from None
            families[algorithm, settings.sharing].append((settings, tuple(options)))
    for (algorithm, sharing), family in families.items():
        marks = distinctions([settings.learner for settings, _ in family])
        for (settings, given), mark in zip(family, marks, strict=True):
            yield file_name(algorithm, sharing, *mark), algorithm, settings, given


def _check_names(layer: dict[str, Any]) -> None:
    if "scenario" in layer and "scenarios" in layer:
        raise ConfigError("give scenario or scenarios, not both")
    for name in layer.keys() - {"scenario", *_DEFAULTS}:
        if name in WorldConfig.model_fields:
            raise ConfigError(f"{name} is a world option: put it under [world]")
        if any(
            name in ("algorithm", *each.options.model_fields)
            for each in map(ALGORITHMS.find, BUILT_IN)
        ):
            raise ConfigError(f"{name} belongs to a learner: put it under [[learners]]")
        if name in _MISPLACED:
            raise ConfigError(_MISPLACED[name])
        raise unknown("setting", name, _DEFAULTS)


def _learner(entry: Any) -> tuple[str, dict[str, list]]:
    options = entry if isinstance(entry, dict) else {"algorithm": entry}
    if "algorithm" not in options:
        raise ConfigError(f"each [[learners]] needs an algorithm, one of {', '.join(ALGORITHMS)}")
    algorithm = ALGORITHMS.find(str(options["algorithm"]))
    return algorithm.name, _choices(_without(options, "algorithm"), algorithm.options)


def _choices(table: dict[str, Any], options: type[Options]) -> dict[str, list]:
    """The values to try for each option. One that is itself a list is swept by a list of lists."""
    choices = {}
    for name, value in table.items():
        if name in _DEFAULTS:
            raise ConfigError(f"{name} is no {options.kind}: put it at the top, above any section")
        field = options.model_fields.get(name)
        depth = 2 if name == "start_positions" else int(bool(field and accepts(field, tuple)))
        choices[name] = _values(name, value) if _depth(value) > depth else [value]
    return choices


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _values(name: str, value: Any) -> list:
    if value == []:
        raise ConfigError(f"{name} is an empty list: give at least one value")
    return value if isinstance(value, list) else [value]


def _size(choices: dict[str, list]) -> int:
    return math.prod(map(len, choices.values()))


def _grid(choices: dict[str, list]) -> list[dict[str, Any]]:
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def _seeds(given: Any) -> list[int]:
    if not isinstance(given, list):
        return list(range(_ComparisonOptions(seeds=given).seeds))
    _ComparisonOptions(seeds=len(_values("seeds", given)))
    seeds = [RunOptions(seed=seed).seed for seed in given]
    _refuse_repeats(seeds, "seed")
    return seeds


def _refuse_repeats(items: list, kind: str) -> None:
    seen = set()
    for item in items:
        if item in seen:
            raise ConfigError(f"{kind} {item} would be run twice: remove the repeated value")
        seen.add(item)


def _without(table: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in table.items() if name not in names}
