"""Stable-Baselines3's models: building them, their tensors as arrays, and their export."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

from forage_ma.engine_api import Worlds, forager_name
from forage_ma.envs.sb3 import ForageVecEnv
from forage_ma.limits import memory_for
from train.learners.devices import torch_device
from train.learners.ppo.distinct import DistinctBuffer, DistinctPolicy
from train.learners.ppo.options import PPOOptions
from train.runs.folder import RunFolder
from train.runs.state_dicts import StateDict, copy_into

_PASSED_ON = (
    "n_steps", "n_epochs", "learning_rate", "gamma", "gae_lambda", "clip_range", "ent_coef",
    "vf_coef", "max_grad_norm",
)  # fmt: skip


class Networks:
    """`models` has one `PPO` for all foragers, or one for each."""

    def __init__(self, worlds: Worlds, options: PPOOptions, device: str, seed: int) -> None:
        self._options, self._env = options, ForageVecEnv(worlds)  # Only its spaces are used.
        where = torch_device(device)
        n_networks = worlds.shape[1] if options.sharing == "independent" else 1
        widths = worlds.layout.n_indicators, *options.net_arch, worlds.n_actions
        # An actor and a critic, each with gradients, Adam's two moments and copies; and the
        # layers' outputs for a minibatch in which nothing repeats.
        needed = n_networks * (200_000 + 64 * sum(a * b for a, b in pairwise(widths)))
        needed += 16 * sum(widths) * min(options.batch_size, options.n_steps * worlds.alive.size)
        advice = "share one network, or lower net_arch or batch_size"
        with memory_for(f"{n_networks:,} network(s)", needed, advice), torch.random.fork_rng([]):
            torch.manual_seed(seed)
            self.models = [self._fast_model(where, n_networks) for _ in range(n_networks)]

    def _model(self, policy: Any, device: Any, policy_options: dict[str, Any], **more: Any) -> PPO:
        passed = {name: getattr(self._options, name) for name in _PASSED_ON}
        policy_options = policy_options | {"net_arch": list(self._options.net_arch)}
        # The sizes are set afterwards: SB3 would warn of a short last minibatch, and ours has none.
        sizes: dict[str, Any] = {"n_steps": 2, "batch_size": 2}
        model = PPO(
            policy, self._env, device=device, policy_kwargs=policy_options, **passed | sizes, **more
        )
        model.n_steps, model.batch_size = self._options.n_steps, self._options.batch_size
        return model

    def _fast_model(self, device: torch.device, n_networks: int) -> PPO:
        adam = {"optimizer_kwargs": {"eps": 1e-5, "fused": True}}
        model = self._model(DistinctPolicy, device, adam, rollout_buffer_class=DistinctBuffer)
        model.batch_size = max(2, self._options.batch_size // n_networks)
        model.set_logger(Logger(None, []))
        for parameter in model.policy.parameters():  # Now, so that any checkpoint has one shape.
            model.policy.optimizer.state[parameter] = {
                "step": torch.zeros((), device=device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
        return model

    def _tensors(self, with_adam: bool) -> dict[str, list[torch.Tensor]]:
        """Each name's tensor in every network."""
        tensors: dict[str, list[torch.Tensor]] = {}
        for model in self.models:
            for name, parameter in _parameters(model).items():
                tensors.setdefault(name, []).append(parameter.detach())
                moments = model.policy.optimizer.state[parameter] if with_adam else {}
                for part, tensor in moments.items():
                    tensors.setdefault(f"{name}.{part}", []).append(tensor)
        return tensors

    def state_dict(self, with_adam: bool = True) -> dict[str, np.ndarray]:
        tensors = self._tensors(with_adam)
        return {name: torch.stack(tensors[name]).cpu().numpy() for name in tensors}

    def load_state_dict(self, state_dict: StateDict) -> None:
        copy_into(self.state_dict(), state_dict)
        for name, tensors in self._tensors(with_adam=True).items():
            for tensor, saved in zip(tensors, torch.from_numpy(state_dict[name]), strict=True):
                tensor.copy_(saved)

    def export(self, folder: RunFolder, steps: int) -> None:
        """Each network as a plain `MlpPolicy`, which `PPO.load` opens without this package."""
        with torch.random.fork_rng([]):
            plain = self._model("MlpPolicy", "cpu", {})
        plain.num_timesteps = steps
        for number, model in enumerate(self.models):
            plain.policy.load_state_dict(model.policy.state_dict())
            name = "model.zip" if len(self.models) == 1 else f"model-{forager_name(number)}.zip"
            with folder.writing(name) as file:
                plain.save(file)


def _parameters(model: PPO) -> dict[str, torch.nn.Parameter]:
    policy, body = model.policy, model.policy.mlp_extractor
    heads = {
        "actor": [*list(body.policy_net)[::2], policy.action_net],
        "critic": [*list(body.value_net)[::2], policy.value_net],
    }
    return {
        f"{head}.{n}.{part}": getattr(layer, part)
        for head, layers in heads.items()
        for n, layer in enumerate(layers)
        for part in ("weight", "bias")
    }
