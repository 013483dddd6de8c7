import numpy as np
import pytest

import forage_ma
from tests.examples.running import MIXED_ENDING

pytestmark = pytest.mark.heavy


@pytest.fixture
def example():
    from examples import supersuit_wrappers

    return supersuit_wrappers


@pytest.mark.parametrize("scenario", ["famine", "regrow"])
@pytest.mark.parametrize(("wrap", "late"), [("with_supersuit", 1), ("with_pettingzoo", 0)])
def test_the_living_see_their_last_four_frames_and_the_dead_zeros(example, wrap, late, scenario):
    plain = list(example.episode(forage_ma.parallel_env(scenario, one_hot=True), seed=0))
    env = getattr(example, wrap)(forage_ma.parallel_env(scenario, one_hot=True))
    wrapped = list(example.episode(env, seed=0))
    assert len(wrapped) == len(plain) + late
    assert (len({len(seen) for seen, *_ in plain}) > 3) == (scenario == "famine")
    for t, (stacks, rewards, *_) in enumerate(wrapped[3 : len(plain)], 3):
        for agent in env.possible_agents:
            assert env.observation_space(agent).contains(stacks[agent])
            assert rewards[agent] == plain[t][1].get(agent, 0)
            if agent in plain[t][0]:
                frames = [seen[agent] for seen, *_ in plain[t - 3 : t + 1]]
                assert np.array_equal(stacks[agent], np.concatenate(frames))
            else:
                assert not stacks[agent].any()


def test_pettingzoos_black_death_tells_starving_from_a_time_out(example):
    env = example.with_pettingzoo(forage_ma.parallel_env(one_hot=True, **MIXED_ENDING))
    *_, (_, _, terminations, truncations, _) = example.episode(env, seed=0)
    assert list(terminations.values()) == [True, True, False]
    assert list(truncations.values()) == [False, False, True]


def test_the_script_reports_the_same_lives_under_both_libraries(script):
    ours, theirs = script("supersuit_wrappers.py").splitlines()
    assert ours.partition("lives of")[2] == theirs.partition("lives of")[2] != ""
