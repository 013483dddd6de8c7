"""One loop in EPyMARL's convention, which plays forage_ma and lb-foraging alike."""

import argparse

import gymnasium
import numpy as np
from gymnasium import spaces

import forage_ma

# Gymnasium imports the module before the colon, which registers the name after it.
KEY = "forage_ma:forage_ma/ForageJoint-v0"
TIME_LIMIT = 200


def episode(key, seed=0, time_limit=TIME_LIMIT, **env_args):
    """Play at random. Gives observations by (time, agent, feature), rewards, and the last info."""
    env = gymnasium.wrappers.TimeLimit(gymnasium.make(key, **env_args), time_limit)
    env.action_space.seed(seed)
    env.reset(seed=seed)
    seen, earned, over = [], [], False
    while not over:
        observations, rewards, terminated, truncated, info = env.step(env.action_space.sample())
        seen.append(list(map(spaces.flatten, env.observation_space, observations)))
        earned.append(rewards)
        over = terminated or truncated
    env.close()
    return np.array(seen), np.array(earned), info


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", default="famine", choices=forage_ma.SCENARIOS)
    parser.add_argument("--key", help="another environment, as lbforaging:Foraging-8x8-2p-3f-v3")
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()

    ours = {"scenario": flags.scenario, "one_hot": True, "max_cycles": TIME_LIMIT}
    seen, earned, info = episode(flags.key or KEY, flags.seed, **({} if flags.key else ours))
    print("{} steps of {} agents with {} features each".format(*seen.shape))
    print(f"returns {earned.sum(axis=0).round(2).tolist()}, last info {info}")
