"""Each test has a process of its own, because Ray reads the example's settings on import."""

import json
import re

import pytest

from tests.examples.running import MIXED_ENDING, MIXED_REWARDS, output

pytestmark = pytest.mark.heavy

ONE_ITERATION = """
import json, runpy, sys
example = runpy.run_path("examples/rllib_ppo.py")
with example["local_ray"]():
    [metrics] = example["learn"](1, **json.loads(sys.argv[1]))
    address = example["ray"].util.get_node_ip_address()
    names = "num_episodes", "episode_len_min", "episode_len_max", "agent_episode_returns_mean"
    print(json.dumps({name: metrics[name] for name in names} | {"address": address}, default=float))
"""


def test_ppo_learns_to_live_longer_in_a_famine():
    printed = output("examples/rllib_ppo.py", "--scenario", "famine", "--iterations", 5)
    lengths = list(map(float, re.findall(r"episodes of ([\d.]+) steps", printed)))
    assert len(lengths) == 5
    assert lengths[-1] > 1.2 * lengths[0]


def test_on_loopback_episodes_end_on_time_and_the_dead_keep_their_last_reward():
    printed = output("-c", ONE_ITERATION, json.dumps(MIXED_ENDING))
    seen = json.loads(re.search(r"^\{.*", printed, re.MULTILINE)[0])
    assert seen["address"] == "127.0.0.1"
    assert seen["num_episodes"] > 100
    assert seen["episode_len_min"] == seen["episode_len_max"] == 3
    returns = {f"forager_{i}": sum(rewards) for i, rewards in enumerate(MIXED_REWARDS)}
    assert seen["agent_episode_returns_mean"] == pytest.approx(returns)
