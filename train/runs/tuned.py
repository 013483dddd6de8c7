"""Options by scenario, where tuning found better ones than a learner's defaults."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from forage_ma.config_file import section
from train.runs.learner import Algorithm
from train.runs.settings import Layer, Settings, settings_of


@cache
def _shipped() -> dict[str, Any]:
    return tomllib.loads(files("train.runs").joinpath("tuned.toml").read_text("utf-8"))


def tuned_options(algorithm: Algorithm, settings: Settings) -> dict[str, Any]:
    """They were tuned for a budget in steps. A variant has those that it does not set itself."""
    by_scenario = _shipped().get(algorithm.original.name, {}).get(settings.sharing, {})
    tuned = {} if settings.episodes else by_scenario.get(settings.scenario, {})
    return {name: value for name, value in tuned.items() if name not in algorithm.own_defaults()}


def tuned_in(algorithm: Algorithm, settings: Settings) -> dict[str, Any]:
    """The tuned options that a run has."""
    shipped = tuned_options(algorithm, settings).items()
    return {name: value for name, value in shipped if settings.learner.get(name) == value}


def tuned_settings(algorithm: Algorithm, *layers: Layer) -> Settings:
    """`settings_of`, with the scenario's tuned options under the layers."""
    plain = settings_of(algorithm.options, *layers)
    tuned = tuned_options(algorithm, plain)
    for name in {name for layer in layers for name in section(layer, "learner")}:
        if f"{name}_end" in tuned:  # As with the defaults, a schedule never ends above its start.
            tuned[f"{name}_end"] = min(tuned[f"{name}_end"], plain.learner[name])
    return settings_of(algorithm.options, {"learner": tuned}, *layers) if tuned else plain
