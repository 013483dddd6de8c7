"""What all forms of the environment have in common."""

import numpy as np
import pytest

import forage_ma


def parallel(action):
    env = forage_ma.parallel_env(map="*F|*F")
    env.reset()
    return list(env.step({"forager_0": action, "forager_1": 3})[1].values())


def aec(action):
    env = forage_ma.env(map="*F|*F")
    env.reset()
    env.step(action), env.step(3)
    return list(env.rewards.values())


def joint(action):
    env = forage_ma.joint_env(map="*F|*F")
    env.reset()
    return env.step([action, 3])[1]


def single(action):
    env = forage_ma.single_agent_env(map="*F")
    env.reset()
    return [env.step(action)[1]]


def sb3(action):
    env = forage_ma.sb3_vec_env(map="*F", n_worlds=2)
    env.reset()
    return env.step([action, action])[1]


@pytest.mark.parametrize("rewards", [parallel, aec, joint, single, sb3])
@pytest.mark.parametrize(
    "action", [np.uint8(3), np.array(3), np.array([3]), np.array([[3]], np.int32)], ids=repr
)
def test_an_action_may_be_a_numpy_integer_or_an_array_of_one(rewards, action):
    assert set(rewards(action)) == {1000}


def test_joint_actions_may_be_a_column():
    env = forage_ma.joint_env(map="*F|*F")
    env.reset()
    assert env.step(np.array([[3], [0]]))[1] == [1000, 0]


@pytest.mark.parametrize(
    "factory", ["parallel_env", "env", "joint_env", "single_agent_env", "sb3_vec_env"]
)
def test_rendering_without_a_mode_warns_and_lists_the_modes(factory):
    env = getattr(forage_ma, factory)()
    env.reset()
    with pytest.warns(UserWarning, match="without a render_mode.*'rgb_array'"):
        assert env.render() is None
