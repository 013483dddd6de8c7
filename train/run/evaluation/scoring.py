"""Anyone's policy under the baselines' own evaluation."""

import os
from collections.abc import Mapping
from typing import Any, Literal

import tomli_w
from pydantic import Field

from forage_ma.core.errors import ConfigError, quoted
from forage_ma.core.options import Options
from forage_ma.core.scenario import ScenarioLike
from train.run.evaluation.episodes import LONGEST_TEST, Progress, part_of_the_work, results
from train.run.evaluation.seating import others_of, players_of, seating_of, world_for
from train.run.folder import SUMMARY, RunError, RunFolder, locked
from train.run.history import given_columns
from train.run.options import RunOptions, default_eval_episodes
from train.run.registry import EXTERNAL
from train.run.scores import TESTS, with_score
from train.run.settings import Settings, settings_of, world_layer
from train.woods.optimum import optimum


class _Claim(Options):
    name: str = Field(pattern=r"^[^\x00-\x1f]{1,80}$", examples=["one line of 1 to 80 characters"])
    seconds: float = Field(ge=0)
    sharing: Literal["shared", "independent"] | None = None


def score(
    policy: Any,
    scenario: ScenarioLike = "regrow",
    *,
    others: Any = None,
    seats: int | Literal["all"] | None = None,
    eval_episodes: int | None = None,
    seed: int = 0,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Test any policy as a run is tested, and give its `evaluation`, `references` and `optimum`.

    `policy` and `others` are each a `forage_ma.Actor`, a `forage_ma.Policy`, the name of a scripted
    policy, or a run folder. The policy plays the first `seats` agents, and only those are scored:
    by default all, or one among `others`. A list of policies plays one agent each. If `others` is a
    list or a folder of runs, each episode draws one of them. They always sample their actions. A
    scenario that has a test world is scored there, with `options` over it.

    `seed` 0 gives the episodes on which every run is tested, and another gives others that training
    never meets. There are 200, or as many as fit into two million moves, unless `eval_episodes`
    says otherwise. `progress` is called with the share of the test that is done.

    `evaluation` has the entries `sampled` and `greedy`, and `references` has one for each scripted
    policy, tested in the same seats. Each entry holds means over the episodes:

    - `score` is the figure by which the game judges runs.
    - `return` and `steps` are one agent's undiscounted reward and its moves. `per_forager` has a
      list of returns, one for each agent. `team_return` includes any co-players.
    - The woods and level-based foraging add a forager's meals (`food`), the shares of foragers that
      ate (`success_rate`) and did not starve (`survival`), the Gini coefficient of their meals
      (`gini`), and each outcome's share of the moves (`outcomes`).
    - Heavy food adds `heavy_meals`, `lone_tries` and `equality`, which is 1 - `gini`. Regrowth adds
      `equality`, the `food_left` at the end, and `sustainability`, the mean step of a meal.

    `optimum` is None unless `forage_ma.solve` takes the world and cells × `max_cycles` is at most
    20 million. It has the best `return`, the fewest `steps` to food, and `memory_steps` from
    `forage_ma.memory_optimum`. Its `sampled` and `greedy` have the policy's exact `return` and
    `steps`, and `return_gap`, `steps_gap` and `memory_steps_gap`. A policy with a memory has its
    return measured instead, and has exact steps only in greedy play without ties.
    """
    run = RunOptions(eval_episodes=eval_episodes, seed=seed)
    policy, others = players_of(policy), others_of(others)
    everyone = [*policy, others] if isinstance(policy, list) else [policy, others]
    world = world_for(everyone, scenario, options)
    seating = seating_of(policy, world, others, seats)
    episodes = run.eval_episodes or default_eval_episodes(world)
    scored = results(seating, world, episodes, run.seed, progress)
    return scored | {"optimum": optimum(seating, world, scored["evaluation"])}


def run_scores(policy: Any, settings: Settings, progress: Progress | None = None) -> dict[str, Any]:
    """Score a run's policy in its test world, and in its training world if that is another.

    A training world without a real time limit is not tested.
    """
    both = settings.test_world is not None and settings.world.max_cycles <= LONGEST_TEST
    worlds = list(dict.fromkeys([settings.tested_in, *[settings.world] * both]))
    scored = []
    for n, world in enumerate(worlds):
        tell = part_of_the_work(progress, n, 1, len(worlds))
        scored.append(score(policy, world, eval_episodes=settings.eval_episodes, progress=tell))
    if not both:
        return scored[0]
    return scored[0] | {"training_world": {name: scored[-1][name] for name in TESTS}}


def save_run(
    policy: Any,
    out: str | os.PathLike,
    scenario: ScenarioLike = "regrow",
    *,
    name: str,
    seed: int,
    steps: int,
    seconds: float = 0.0,
    sharing: str | None = None,
    eval_episodes: int | None = None,
    metrics: Any = None,
    learner: Mapping[str, Any] | None = None,
    test_world: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Score a policy, and write a folder that `python -m train.compare` takes beside other runs.

    `name`, `seed`, `steps` and `seconds` describe its training, and `sharing` says whether the
    agents' policy is "shared" or "independent". `metrics` is its learning curve, as columns, rows
    or a data frame with `steps` and either `score` or `return`. `learner` has its hyperparameters,
    by which a report tells settings apart. `test_world` has the world options that only the test
    has. The folder does not hold the policy itself. The result is the summary.
    """
    for setting in sorted(options.keys() & RunOptions.model_fields):
        raise ConfigError(
            f"save_run takes no {setting}, and its budget is `steps`, in agents' moves"
        )
    claim, folder = _Claim(name=name, seconds=seconds, sharing=sharing), RunFolder(out)
    top = {"seed": seed, "steps": steps, "eval_episodes": eval_episodes}
    sections = {"world": options, "test_world": test_world or {}, "learner": _storable(learner)}
    settings = settings_of(None, *world_layer(scenario), top | sections)
    columns = None if metrics is None else given_columns(metrics, steps, claim.seconds)
    with locked(folder.path):
        if folder.contents():
            raise RunError(f"{folder.path} is not empty, and a run is never overwritten")
        summary = {
            "algorithm": EXTERNAL,
            "label": claim.name,
            "sharing": claim.sharing,
            "scenario": settings.scenario,
            "seed": settings.seed,
            "steps": settings.steps,
            "seconds": claim.seconds,
        } | run_scores(policy, settings)
        curve = {"curve_end": int(columns["steps"].max(initial=0))} if columns else {}
        folder.begin({"algorithm": EXTERNAL, **curve}, settings)
        if columns:
            references = summary.get("training_world", summary)["references"]
            world = settings.world
            folder.write_metrics(with_score(columns, world, world.n_agents, references))
        folder.write_json(SUMMARY, summary)
    return summary


def _storable(learner: Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        given = {name: value for name, value in dict(learner or {}).items() if value is not None}
        options = {
            name: getattr(value, "tolist", lambda v=value: v)() for name, value in given.items()
        }
        tomli_w.dumps(options)
    except (TypeError, ValueError) as error:
        raise ConfigError(
            f"learner must be a dict of numbers, text and lists, not {quoted(learner)}: {error}"
        ) from None
    return options
