"""The neighbouring libraries' own checks. They mostly warn, so warnings are errors."""

import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import gymnasium
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo import test as zoo

import forage_ma
from tests.engine.playing import EVERY_SCENARIO

pytestmark = pytest.mark.filterwarnings("error")
scenarios = pytest.mark.parametrize("scenario", EVERY_SCENARIO)
encodings = pytest.mark.parametrize("other", [False, True], ids=["usual", "other observation"])


def observing(scenario, other):
    woods = scenario in forage_ma.SCENARIOS
    return ({"one_hot": True} if woods else {"observe": ["offsets", "id"]}) if other else {}


@scenarios
@encodings
def test_pettingzoo_api_tests_pass(scenario, other):
    zoo.api_test(
        forage_ma.env(scenario, max_cycles=60, **observing(scenario, other)), num_cycles=70
    )
    zoo.parallel_api_test(
        forage_ma.parallel_env(scenario, **observing(scenario, other)), num_cycles=100
    )


@scenarios
def test_pettingzoo_seed_tests_pass(scenario):
    zoo.seed_test(partial(forage_ma.env, scenario), num_cycles=100)
    zoo.parallel_seed_test(partial(forage_ma.parallel_env, scenario), num_cycles=100)


@scenarios
def test_pettingzoo_state_test_passes(scenario):
    zoo.state_test(forage_ma.env(scenario), forage_ma.parallel_env(scenario))


# The test needs four steps without an ending, but in these, food may be that near.
@pytest.mark.parametrize(
    "scenario", sorted(set(EVERY_SCENARIO) - {"animat", "woods101", "textbook"})
)
def test_pettingzoo_max_cycles_test_passes(scenario):
    forms = {name: partial(getattr(forage_ma, name), scenario) for name in ("env", "parallel_env")}
    zoo.max_cycles_test(SimpleNamespace(**forms))


def test_the_package_itself_is_a_module_that_pettingzoo_can_test():
    zoo.max_cycles_test(forage_ma)


@scenarios
@encodings
def test_gymnasium_and_sb3_checkers_pass(scenario, other):
    from stable_baselines3.common import env_checker

    env = gymnasium.make(
        "forage_ma/Forage-v0", scenario=scenario, **observing(scenario, other)
    ).unwrapped
    check_env(env, skip_render_check=True)  # It would open a window.
    env_checker.check_env(env)


@pytest.mark.parametrize("kind", ["parallel", "aec"])
def test_pettingzoo_makes_it_by_name(kind):
    env = pettingzoo.make(kind, "forage_ma/Forage-v0", scenario="crowd", n_agents=3, max_cycles=7)
    assert isinstance(env, pettingzoo.ParallelEnv if kind == "parallel" else pettingzoo.AECEnv)
    assert env.unwrapped.config == forage_ma.world_config("crowd", n_agents=3, max_cycles=7)


def test_gymnasium_makes_vectors_of_it_by_name():
    envs = gymnasium.make_vec("forage_ma/Forage-v0", 2, scenario="famine", others="nearest_food")
    envs.reset(seed=0)
    endings = 0
    for _ in range(80):
        observations, _, terminated, _, _ = envs.step([0, 0])
        assert envs.observation_space.contains(observations)
        endings += terminated.sum()
    assert endings >= 2


def test_importing_and_playing_load_neither_torch_nor_matplotlib():
    script = (
        "import sys, forage_ma; forage_ma.parallel_env().reset();"
        "print(*{'torch', 'matplotlib', 'pygame'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_every_public_name_exists():
    assert all(hasattr(forage_ma, name) for name in forage_ma.__all__)
    assert not hasattr(forage_ma, "parallel_envs")
