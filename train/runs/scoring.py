"""Anyone's policy under the baselines' own evaluation."""

import os
from typing import Any, Literal

from pydantic import Field

from forage_ma.config import WorldConfig
from forage_ma.envs.single import Policy
from forage_ma.errors import ConfigError, quoted
from forage_ma.options import Options
from forage_ma.scenarios import world_config
from train.runs.evaluation import results
from train.runs.folder import SUMMARY, RunError, RunFolder, locked
from train.runs.optimum import optimum
from train.runs.policy import RunPolicy
from train.runs.settings import RunOptions, default_eval_episodes, settings_of

EXTERNAL = "external"


class _Claim(Options):
    name: str = Field(pattern=r"^[^\x00-\x1f]{1,80}$", examples=["one line of 1 to 80 characters"])
    seconds: float = Field(ge=0)
    sharing: Literal["shared", "independent"] | None = None


def score(
    policy: Policy,
    scenario: str | WorldConfig = "regrow",
    *,
    eval_episodes: int | None = None,
    seed: int = 0,
    **options: Any,
) -> dict[str, Any]:
    """The `evaluation`, `references` and `optimum` of a summary, for anything with `act`.

    `seed` 0 gives the test worlds of every run; another gives other worlds, also held out.
    """
    if not isinstance(policy, Policy):
        raise ConfigError(f"a policy has `act(observations, greedy)`; {quoted(policy)} has not")
    run = RunOptions(eval_episodes=eval_episodes, seed=seed)
    world = world_config(scenario, **options)
    episodes = run.eval_episodes or default_eval_episodes(world)
    if not isinstance(policy, RunPolicy):
        return results(policy, world, episodes, run.seed) | {"optimum": None}
    fitted = policy.moved_to(world)
    scored = results(fitted, world, episodes, run.seed)
    return scored | {"optimum": optimum(fitted, scored["evaluation"])}


def save_run(
    policy: Policy,
    out: str | os.PathLike,
    scenario: str = "regrow",
    *,
    name: str,
    seed: int,
    steps: int,
    seconds: float = 0.0,
    sharing: str | None = None,
    eval_episodes: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Score a policy, and write a folder that `python -m train.compare` takes beside other runs.

    `name`, `seed`, `steps` and `seconds` describe its training, and `sharing` says whether the
    foragers' policy is "shared" or "independent". Returns the summary.
    """
    claim, folder = _Claim(name=name, seconds=seconds, sharing=sharing), RunFolder(out)
    top = {"scenario": scenario, "seed": seed, "steps": steps, "eval_episodes": eval_episodes}
    settings = settings_of(None, top | {"world": options})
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
        } | score(policy, settings.world, eval_episodes=settings.eval_episodes)
        folder.begin(EXTERNAL, settings)
        folder.write_json(SUMMARY, summary)
    return summary
