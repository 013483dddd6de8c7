"""What a user's runs may and may not change of a benchmark's terms."""

from dataclasses import replace
from typing import Any, NamedTuple

from forage_ma.core.errors import ConfigError, quoted
from forage_ma.core.scenario import resolve, scenario_of
from train.benchmarks.definition import Benchmark
from train.run.learner import Algorithm
from train.run.settings import Layer, Settings

_ADVICE = "For other terms, run an ordinary study, without the benchmark"


class Contest(NamedTuple):
    """A benchmark, and those of its tasks that a study takes."""

    benchmark: Benchmark
    tasks: list[str]


def chosen_tasks(benchmark: Benchmark, scenarios: list) -> list[str]:
    """The tasks that these scenarios name, in the benchmark's order."""
    names = []
    for scenario in scenarios:
        try:
            names.append(scenario_of(scenario).name)
        except ConfigError:  # The list of the tasks helps more than that of all scenarios.
            names.append(scenario)
    for name in (name for name in names if name not in benchmark.tasks):
        raise ConfigError(
            f"{quoted(name)} is no task of the benchmark {benchmark.name}, whose tasks are "
            f"{', '.join(benchmark.tasks)}"
        )
    return [task for task in benchmark.tasks if task in names]


def chosen_seeds(benchmark: Benchmark, seeds: list[int], are_listed: bool) -> list[int]:
    """A number of seeds stands for the benchmark's first so many."""
    if not are_listed and len(seeds) <= len(benchmark.seeds):
        return benchmark.seeds[: len(seeds)]
    if not set(seeds) <= set(benchmark.seeds):
        raise ConfigError(
            f"the benchmark {benchmark.name} has the seeds {benchmark.seeds}: give some of those, "
            f"or a number up to {len(benchmark.seeds)}. {_ADVICE}"
        )
    return seeds


def check_terms(benchmark: Benchmark, settings: Settings) -> None:
    """Refuse a world or tests that are not the benchmark's."""
    tests: dict[str, Any] = benchmark.tests
    world = resolve(settings.scenario, benchmark.world)
    changes = "; ".join(
        settings.differences(replace(settings, world=world, test_world=None, **tests))
    )
    changes = changes or "the run starts from another" * bool(settings.init)
    changes = changes or "only some of the run's agents learn" * bool(settings.others)
    if changes:
        raise ConfigError(
            f"the benchmark {benchmark.name} fixes the world and the tests, but {changes}. "
            f"{_ADVICE}"
        )


def check_run(benchmark: Benchmark, name: str, parent: str, settings: Settings) -> None:
    """`parent` is the built-in learner of which `name` is a variant, or else `name` itself."""
    check_terms(benchmark, settings)
    asked, most = getattr(settings, benchmark.unit), benchmark.budget_of(parent)
    if not asked:
        raise ConfigError(f"the benchmark {benchmark.name} takes its budget in {benchmark.unit}")
    if asked > most:
        raise ConfigError(
            f"the benchmark {benchmark.name} gives {name} {most:,} {benchmark.unit} at most, "
            f"not {asked:,}. {_ADVICE}"
        )


def benchmark_layers(
    benchmark: Benchmark, algorithm: Algorithm, scenario: Any, tuned: bool
) -> list[Layer]:
    """A variant of a baseline starts from that baseline's options, and has its budget."""
    parent, task = algorithm.original.name, scenario_of(scenario).name
    options = benchmark.recipe_layers(parent, task, algorithm) if tuned else []
    return [*options, {benchmark.unit: benchmark.budget_of(parent)}]


def entered(benchmark: Benchmark, algorithm: Algorithm, settings: Settings) -> Settings:
    """The settings with their budget in the benchmark's unit, if they keep to its terms."""
    if settings.steps and benchmark.unit == "world_steps":  # No agent dies in those games.
        settings = replace(settings, steps=None, world_steps=-(-settings.steps // settings.seats))
    check_run(benchmark, algorithm.name, algorithm.original.name, settings)
    return settings
