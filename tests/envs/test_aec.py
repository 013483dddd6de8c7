import copy
import pickle

import numpy as np
import pytest

import forage_ma
from tests.engine.playing import STARVING, STARVING_ACTIONS, STARVING_REWARDS, play


def turns(env, count, seed=0):
    random, shown = np.random.default_rng(seed), []
    for agent in env.agent_iter(count):
        observation, reward, terminated, truncated, info = env.last()
        shown.append((agent, observation.tolist(), reward, terminated, truncated, info))
        env.step(None if terminated or truncated else random.integers(9))
    return shown


def test_every_reward_arrives_through_staggered_deaths_and_extinction():
    env = forage_ma.env(**STARVING)
    for _ in range(2):
        env.reset()
        actions = dict(zip(env.agents, STARVING_ACTIONS, strict=True))
        earned = {agent: [] for agent in env.agents}
        for agent in env.agent_iter():
            _, reward, terminated, _, _ = env.last()
            earned[agent].append(reward)
            env.step(None if terminated else actions[agent])
        assert list(earned.values()) == [[0, *rewards] for rewards in STARVING_REWARDS]
        with pytest.raises(RuntimeError, match="episode is over"):
            env.step(0)


def test_turns_show_what_the_parallel_environment_shows():
    env, parallel = forage_ma.env("famine", max_cycles=30), forage_ma.parallel_env("famine")
    parallel.max_cycles = 30
    env.reset(seed=3), parallel.reset(seed=3)
    expected = [
        (agent, *(part[agent] for part in step[:5]))
        for step in play(parallel, 30)
        for agent in step[0]
    ]
    shown = turns(env, 10_000)[len(env.possible_agents) :]
    assert sorted(shown, key=lambda turn: turn[0]) == sorted(expected, key=lambda turn: turn[0])


def test_any_turn_can_be_restored_pickled_and_copied():
    env = forage_ma.env(**STARVING)
    for played in range(9):
        env.reset(seed=0)
        turns(env, played)
        saved, twins = env.snapshot(), [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
        future = turns(env, 100)
        env.restore(saved)
        assert [turns(twin, 100) for twin in (env, *twins)] == [future] * 3


def test_a_bad_action_is_refused_on_its_own_turn():
    env = forage_ma.env(max_cycles=1, n_agents=2)
    env.reset(seed=0)
    for bad in 9, None, 0.5:
        with pytest.raises(ValueError, match="forager_0 must be a whole number from 0 to 8"):
            env.step(bad)
    assert [turn[0] for turn in turns(env, 2)] == ["forager_0", "forager_1"]
    with pytest.raises(ValueError, match="action must be None"):
        env.step(0)


@pytest.mark.parametrize(
    "call", [lambda e: e.step(0), lambda e: e.last(), lambda e: e.agent_iter()]
)
def test_use_before_a_reset_is_refused(call):
    with pytest.raises(RuntimeError, match=r"call reset\(\) first"):
        call(forage_ma.env())
