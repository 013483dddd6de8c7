import re

import numpy as np
import pytest

from tests.examples.running import MIXED_ENDING, MIXED_REWARDS, output

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL")]


@pytest.fixture
def example():
    from examples import torchrl_mappo

    return torchrl_mappo


@pytest.mark.parametrize("scenario", ["regrow", "famine", "textbook"])
def test_the_wrapper_passes_torchrls_check(example, scenario):
    example.check_env_specs(example.make_env(scenario))


def test_a_rollout_masks_the_dead_and_goes_on_into_the_next_episode(example):
    rollout = example.make_env("wood1", **MIXED_ENDING).rollout(6, break_when_any_done=False)
    assert rollout["next", "done"].flatten().tolist() == [False, False, True] * 2
    moves = example.by_forager(rollout)
    for forager, rewards, starved in zip(moves, MIXED_REWARDS, [True, True, False], strict=True):
        lived = forager[forager["mask"]]["next"]
        last = [False] * (len(rewards) - 1)
        assert lived["reward"].flatten().tolist() == rewards * 2
        assert lived["terminated"].flatten().tolist() == [*last, starved] * 2
        assert lived["truncated"].flatten().tolist() == [*last, not starved] * 2


def test_the_critic_is_given_the_worlds_state(example):
    env = example.make_env("famine")
    moves = example.by_forager(env.rollout(5))
    assert (moves["next", "state"][:, -1].numpy() == env.state()).all()


def test_mappo_learns_to_eat_in_a_famine():
    printed = output("examples/torchrl_mappo.py", "--scenario", "famine", "--iterations", 8)
    meals = list(map(float, re.findall(r"([\d.]+) meals", printed)))
    assert len(meals) == 8
    assert np.mean(meals[-3:]) > 1.6 * meals[0]
