import copy
import pickle

import pytest

import forage_ma
from forage_ma import ConfigError
from tests.engine.playing import STARVING, STARVING_REWARDS


class Eastward:
    def __init__(self):
        self.asked = []

    def act(self, observations, greedy=False):
        self.asked.append({agent: seen.tolist() for agent, seen in observations.items()})
        return dict.fromkeys(observations, 3)


def states(env, steps):
    return [env.step(0) and env.state().tolist() for _ in range(steps)]


def test_a_policy_plays_the_living_others_from_their_latest_observations():
    others = Eastward()
    env = forage_ma.single_agent_env(others=others, observe=["position"], **STARVING)
    env.reset(seed=0)
    steps = [env.step(0) for _ in range(6)]
    assert [step[1] for step in steps] == STARVING_REWARDS[2]
    assert [step[2:4] for step in steps] == [(False, False)] * 5 + [(True, False)]
    assert others.asked == [
        {"forager_1": [3, 1], "forager_2": [9, 1]},
        {"forager_1": [4, 1], "forager_2": [9, 1]},
        {"forager_1": [5, 1]},
    ]


@pytest.mark.parametrize("others", ["random", "nearest_food", Eastward()])
def test_the_episode_ends_with_the_learner_though_others_live(others):
    env = forage_ma.single_agent_env(others=others, **STARVING | {"initial_energy": 3})
    for _ in range(2):
        env.reset(seed=0)
        assert env.step(3)[1:4] == (-13, True, False)
        with pytest.raises(RuntimeError, match="episode is over"):
            env.step(0)


def test_running_out_of_time_is_truncation():
    env = forage_ma.single_agent_env(max_cycles=2)
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(2)] == [(False, False), (False, True)]


def test_nearest_food_co_players_go_for_the_food():
    env = forage_ma.single_agent_env(
        map="*O*...F", others="nearest_food", respawn_food=False, render_mode="ansi"
    )
    env.reset(seed=0)
    states(env, 4)
    assert env.render() == "*O....*"


@pytest.mark.parametrize("others", ["random", "nearest_food"])
def test_the_seed_decides_the_co_players_moves_too(others):
    env = forage_ma.single_agent_env(others=others, start_positions=[(0, 0), (5, 5), (20, 9)])
    first, again, other = (env.reset(seed=seed) and states(env, 30) for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize("others", ["random", "nearest_food"])
def test_copies_made_in_mid_episode_take_their_co_players_along(others):
    env = forage_ma.single_agent_env("crowd", others=others)
    env.reset(seed=0)
    states(env, 5)
    copied, pickled = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    assert states(copied, 20) == states(pickled, 20) == states(env, 20)


def test_a_bad_action_changes_nothing_even_for_the_co_players():
    env, twin = forage_ma.single_agent_env(), forage_ma.single_agent_env()
    env.reset(seed=0), twin.reset(seed=0)
    with pytest.raises(ValueError, match=r"forager_0 .* 0 to 8, not 9"):
        env.step(9)
    assert states(env, 5) == states(twin, 5)


@pytest.mark.parametrize("others", ["nearest", None, len])
def test_unknown_co_players_are_answered_with_the_known(others):
    with pytest.raises(ConfigError, match=r"random.*nearest_food"):
        forage_ma.single_agent_env(others=others)


def test_a_step_before_a_reset_and_a_negative_seed_are_refused():
    env = forage_ma.single_agent_env()
    with pytest.raises(RuntimeError, match=r"call reset\(\) first"):
        env.step(0)
    with pytest.raises(ConfigError, match="seed"):
        env.reset(seed=-1)
