"""A forage_ma world as a task of BenchMARL, trained with its MAPPO. It needs TorchRL below 0.12.

BenchMARL also trains on the rows of dead foragers, so choose a world in which nobody starves.
"""

import argparse
import random
from pathlib import Path

import torch
from benchmarl.algorithms import MappoConfig
from benchmarl.environments.pettingzoo.common import PettingZooClass
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models.mlp import MlpConfig
from torchrl.envs import PettingZooWrapper

import forage_ma


class ForageTask(PettingZooClass):
    """Its `name` is a scenario, and its `config` holds world options."""

    def get_env_fun(self, num_envs, continuous_actions, seed, device):
        return lambda: PettingZooWrapper(
            forage_ma.parallel_env(self.name, one_hot=True, **self.config),
            return_state=True,
            use_mask=True,  # Without these two, the first death ends the episode for everyone.
            done_on_any=False,
            seed=random.getrandbits(32),  # BenchMARL seeds `random`. Each world needs its own seed.
            device=device,
        )

    def supports_discrete_actions(self):
        return True

    def max_steps(self, env):
        return forage_ma.parallel_env(self.name, **self.config).max_cycles


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", default="regrow")
    parser.add_argument("--iterations", type=int, default=15)
    parser.add_argument("--seed", type=int, default=0)
    flags = parser.parse_args()

    torch.set_num_threads(1)  # The networks are too small to gain from more.
    config = ExperimentConfig.get_from_yaml()
    config.max_n_iters, config.max_n_frames = flags.iterations, None
    config.on_policy_collected_frames_per_batch, config.on_policy_n_envs_per_worker = 400, 2
    config.on_policy_n_minibatch_iters, config.on_policy_minibatch_size = 4, 100
    config.gamma, config.lr, config.evaluation = 0.9, 3e-3, False
    config.loggers, config.save_folder = ["csv"], "results/runs"  # The default also logs to wandb.
    Path(config.save_folder).mkdir(parents=True, exist_ok=True)
    model = MlpConfig.get_from_yaml()
    model.num_cells = [64]
    task = ForageTask(flags.scenario, {})
    Experiment(task, MappoConfig.get_from_yaml(), model, flags.seed, config).run()
