import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forage_ma.core.config_file import read_config
from forage_ma.core.errors import ConfigError
from train.compare import INTRODUCTION
from train.studies.plan import jobs_of, merged

ROOT = Path(__file__).parents[3]


def names(**config):
    return [job.name for job in jobs_of({"seeds": 1, "learners": "zcs"} | config)]


def test_the_default_is_tabular_against_ppo_on_regrow_with_ten_seeds():
    assert [job.name for job in jobs_of({})] == [
        f"regrow/{learner}/seed-{seed}"
        for seed in range(10)
        for learner in ("qlearning-independent", "ppo-shared")
    ]


def test_the_example_sweep_has_eight_learners():
    assert len(jobs_of(read_config(ROOT / "configs" / "sweep.toml"))) == 8 * 10


def test_the_manuals_config_has_as_many_runs_as_it_says(tmp_path):
    text = (ROOT / "docs" / "studies.md").read_text("utf-8")
    block, runs = re.search(r"(?is)```toml\n(.*?)```.*?= (\d+) runs", text).groups()
    (tmp_path / "config.toml").write_text(block, "utf-8")
    assert len(jobs_of(read_config(tmp_path / "config.toml"))) == int(runs)


def test_lists_are_swept_and_name_their_folders():
    learner = {"algorithm": "QLearning", "alpha": [0.1, "0.2"], "gamma": 0.5}
    jobs = jobs_of({"seeds": [7], "world": {"n_agents": [1, 2]}, "learners": [learner]})
    assert {
        job.name: (job.settings.world.n_agents, job.settings.learner["alpha"], job.settings.seed)
        for job in jobs
    } == {
        f"regrow-n_agents={n}/qlearning-independent-alpha={alpha}/seed-7": (n, alpha, 7)
        for n in (1, 2)
        for alpha in (0.1, 0.2)
    }


def test_an_option_that_is_a_list_is_swept_by_a_list_of_lists():
    assert len(names(learners={"algorithm": "ppo", "net_arch": [8, 8]})) == 1
    assert len(names(learners={"algorithm": "ppo", "net_arch": [[8], [8, 8]]})) == 2
    assert len(names(world={"start_positions": [[0, 0], [1, 0]]})) == 1
    assert len(names(world={"start_positions": [[[0, 0]], [[1, 0]]]})) == 2


def test_swept_maps_get_plain_folder_names():
    for name in names(scenarios="animat", world={"map": ["..|.F", "." * 300 + "F"]}):
        assert re.fullmatch(r"animat-map=\w+/zcs-independent/seed-0", name)


def test_a_later_layer_wins_and_its_map_replaces_the_earlier():
    file = {"scenario": "crowd", "seeds": 5, "world": {"map": "..F", "wrap": True}}
    assert merged(file, {"scenarios": ["famine"], "world": {"map_file": "m"}}) == {
        "scenarios": ["famine"],
        "seeds": 5,
        "world": {"wrap": True, "map_file": "m"},
    }


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"seads": 3}, "Did you mean 'seeds'"),
        ({"seed": 3}, "a comparison has seeds"),
        ({"seeds": 0}, "seeds must be a whole number from 1"),
        ({"seeds": [1, -1]}, "seed must be"),
        ({"seeds": [1, 1]}, "seed 1 would be run twice"),
        ({"steps": [1, 2]}, "cannot be a list"),
        ({"episodes": 5}, "set steps, not episodes"),
        ({"learner": {}}, r"\[\[learners\]\] section"),
        ({"alpha": 0.1}, r"under \[\[learners\]\]"),
        ({"n_agents": 2}, r"under \[world\]"),
        ({"scenarios": []}, "empty list"),
        ({"scenarios": ["crowd", "Crowd"]}, "would be run twice"),
        ({"learners": ["pop"]}, "unknown algorithm 'pop'"),
        ({"learners": [{"alpha": 0.1}]}, "needs an algorithm"),
        ({"learners": [{"algorithm": "zcs", "seeds": 2}]}, "put it at the top"),
        ({"learners": [{"algorithm": "zcs", "beta": [0.1, 2]}]}, "zcs: beta must be"),
        ({"world": {"n_agents": [1, 9999]}}, "n_agents must be"),
        ({"world": {name: list(range(1, 1000)) for name in ("sight", "n_agents")}}, "limit of"),
    ],
)
def test_a_bad_config_is_refused_with_the_cause(config, message):
    with pytest.raises(ConfigError, match=message):
        names(**config)


WORDS = st.sampled_from(["zcs", "ppo", "crowd", "", "shared", "3"])
KEYS = st.sampled_from(["algorithm", "sharing", "beta", "net_arch", "map", "moves", "sight", "x"])
VALUES = st.recursive(
    WORDS | st.integers(-1, 3) | st.floats() | st.booleans(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)
TOP = st.sampled_from(["scenarios", "seeds", "steps", "pictures", "world", "learners"])


@settings(max_examples=150)
@given(st.dictionaries(TOP, VALUES, max_size=2))
def test_any_config_gives_distinct_runs_or_our_own_error(config):
    try:
        planned = names(**config)
    except ConfigError:
        return
    assert len(set(planned)) == len(planned) > 0


def test_a_slow_learner_may_get_only_the_first_seeds():
    jobs = jobs_of(
        {"seeds": [7, 5, 9], "learners": ["zcs", {"algorithm": "ppo", "first_seeds": 2}]}
    )
    assert [job.settings.seed for job in jobs if job.algorithm == "ppo"] == [7, 5]
    assert len(jobs) == 5


def test_the_introduction_gives_five_shared_learners_the_same_terms():
    jobs = jobs_of(INTRODUCTION)
    assert len({job.algorithm for job in jobs}) == 5 == len(jobs) / 5
    assert {(job.settings.sharing, job.settings.steps) for job in jobs} == {("shared", 3_000_000)}


@pytest.mark.parametrize(
    ("algorithm", "released_name"),
    [
        ("qlearning", "independent-gamma=0.5-alpha=0.5-epsilon_end=0.5"),
        ("dqn", "shared-gamma=0.5-temperature=0.5-learning_rate=0.5-reward_scale=0.5"),
        ("mappo", "shared-learning_rate=0.5-gamma=0.5-reward_scale=0.5"),
    ],
)
def test_a_released_sweep_finds_its_runs_under_their_names(algorithm, released_name):
    swept = {mark.removesuffix("=0.5"): [0.5, 0.25] for mark in released_name.split("-")[1:]}
    swept |= {"exploration": "softmax"} if algorithm == "dqn" else {}
    learner = {"algorithm": algorithm, **dict(sorted(swept.items()))}
    first, *_ = jobs_of({"scenario": "wood1", "seeds": 1, "learners": [learner]})
    assert first.name == f"wood1/{algorithm}-{released_name}/seed-0"


def test_a_budget_for_each_forager_follows_the_world_and_the_later_budget_wins():
    def budgets(*layers):
        base = {"seeds": 1, "learners": "zcs", "world": {"n_agents": [2, 5]}}
        return [job.settings.steps for job in jobs_of(merged(base, *layers))]

    each, total = {"steps_per_forager": "1e2"}, {"steps": 7}
    assert budgets(total, each) == [200, 500] and budgets(each, total) == [7, 7]
    for wrong in each | total, {"steps_per_forager": 0}, {"steps_per_forager": [1, 2]}:
        with pytest.raises(ConfigError, match="steps_per_forager"):
            budgets(wrong)
