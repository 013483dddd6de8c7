"""RLlib's multi-agent PPO with one shared policy, on a Ray that stays on this machine."""

import argparse
import os
import site
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

# Ray reads this on import. It then uses loopback, and seeks no address through a public DNS server.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv

import forage_ma


class Forage(ParallelPettingZooEnv):
    """Takes `scenario` and any world options from RLlib's `env_config`."""

    def __init__(self, config):
        super().__init__(forage_ma.parallel_env(**config, one_hot=True))


@contextmanager
def local_ray():
    # Even with usage reporting off, Ray asks the clouds' metadata addresses where it runs, unless
    # it finds a cluster file in the home folder. So it gets a home of its own, with an empty one.
    with tempfile.TemporaryDirectory() as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        with mock.patch.dict(os.environ, HOME=home, PYTHONUSERBASE=site.getuserbase()):
            ray.init("local", num_cpus=2, resources={"TPU": 0}, include_dashboard=False)
            try:
                yield
            finally:
                ray.shutdown()


def learn(iterations, seed=0, **world):
    """Train, and yield each iteration's metrics of the episodes played."""
    algorithm = (
        PPOConfig()
        .environment(Forage, env_config=world)
        .env_runners(num_env_runners=1)
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(model_config={"fcnet_hiddens": [64]})
        .training(train_batch_size_per_learner=500, minibatch_size=250, num_epochs=4)
        .training(lr=5e-3, gamma=0.9, lambda_=0.8)
        .debugging(seed=seed)
        .build_algo()
    )
    for _ in range(iterations):
        yield algorithm.train()["env_runners"]
    algorithm.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", default="famine", choices=forage_ma.SCENARIOS)
    parser.add_argument("--iterations", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()

    with local_ray():
        played = learn(flags.iterations, flags.seed, scenario=flags.scenario)
        for iteration, metrics in enumerate(played, 1):
            print(
                f"iteration {iteration}: {metrics['num_episodes']:.0f} episodes of "
                f"{metrics['episode_len_mean']:.1f} steps, "
                f"team return {metrics['episode_return_mean']:.0f}",
                flush=True,
            )
