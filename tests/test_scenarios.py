import re
from pathlib import Path

import numpy as np
import pytest

import forage_ma
from forage_ma import SCENARIOS, ConfigError, Outcome, WorldConfig, world_config

PENALTIES = {
    "fitness_food": 100,
    "fitness_moved": -1,
    "fitness_nomove": -1,
    "fitness_blocked": -5,
    "fitness_staffed": -5,
}


def first_episodes(scenario, name, n_worlds=64, **options):
    """The outcomes and rewards of a reference forager, each by (step, world, forager)."""
    batch = forage_ma.batch(scenario, n_worlds=n_worlds, **options)
    batch.reset(seed=0)
    policy = forage_ma.reference_policy(name, batch, seed=0)
    playing, played = np.ones((n_worlds, batch.n_agents), bool), []
    while playing.any():
        step = batch.step(policy.actions())
        played.append((step.outcomes * playing, step.rewards * playing))
        playing &= ~(step.terminated | step.truncated)
    return map(np.array, zip(*played, strict=True))


def test_the_docs_list_every_scenario():
    page = (Path(__file__).parents[1] / "docs" / "rules.md").read_text()
    table = page.partition("## Scenarios")[2].partition("![")[0].rpartition("\n\n")[0]
    assert re.findall(r"^\| `([\w-]+)` \|", table, re.M) == list(SCENARIOS)


def test_the_scenarios_on_wood1_are_the_defaults_and_their_own_options():
    assert world_config() == world_config("wood1") == WorldConfig()
    assert world_config("regrow") == WorldConfig(n_agents=8, respawn_delay=20, **PENALTIES)
    assert world_config("scatter") == WorldConfig(n_agents=8, static_food=False, **PENALTIES)


def test_a_name_is_found_in_any_case_and_a_wrong_one_gets_the_nearest():
    assert world_config(" Smart_Forager") == world_config("smart-forager")
    with pytest.raises(ConfigError, match=r"'regro'\. Did you mean 'regrow'.*textbook"):
        world_config("regro")
    with pytest.raises(ConfigError, match="unknown scenario"):
        world_config({"n_agents": 2})


def test_crowd_has_more_foragers_than_food_and_they_collide():
    config = world_config("crowd")
    assert config.n_agents > config.map.count("F")
    outcomes, _ = first_episodes("crowd", "random")
    assert np.mean(outcomes == Outcome.STAFFED) > 0.03


def test_in_famine_deaths_are_staggered_and_starving_early_does_not_pay():
    outcomes, rewards = first_episodes("famine", "random")
    lives = np.count_nonzero(outcomes, axis=0)
    assert (np.ptp(lives, axis=1) > 0).all()
    hungry = ~(outcomes == Outcome.FOOD).any(axis=0)
    returns = rewards.sum(axis=0)[hungry]
    assert returns[lives[hungry].argmin()] <= returns.min()
    assert next(iter(first_episodes("famine", "nearest_food"))).astype(bool).sum() > 2 * lives.sum()


@pytest.mark.parametrize(("name", "steps"), [("nearest_food", 1.6875), ("random", 29.0554)])
def test_animat_takes_the_steps_of_wilsons_woods1(name, steps):
    outcomes, _ = first_episodes("animat", name, n_worlds=5_000, max_cycles=1_000)
    assert np.count_nonzero(outcomes) / 5_000 == pytest.approx(steps, rel=0.05)


@pytest.mark.parametrize(
    ("scenario", "obstacles", "steps", "gamma", "best"),
    [
        ("smart-forager", {(2, 2), (3, 2), (2, 3), (6, 4), (7, 4), (7, 5)}, 18, 1, 83),
        ("textbook", {(2, 1), (3, 3), (1, 3)}, 4, 0.9, 4.58),
    ],
)
def test_the_tutorial_grids_give_their_published_returns(scenario, obstacles, steps, gamma, best):
    assert set(map(tuple, np.argwhere(world_config(scenario).cells.T == 0))) == obstacles
    _, rewards = first_episodes(scenario, "nearest_food")
    assert len(rewards) == steps
    assert gamma ** np.arange(steps) @ rewards[..., 0] == pytest.approx(best)
