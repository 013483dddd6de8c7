"""PPO: rollouts over the slots of `sb3_vec_env`, and updates by Stable-Baselines3."""

import copy
import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

from forage_ma.engine.worlds import forager_name
from forage_ma.envs.sb3 import ForageVecEnv
from forage_ma.errors import ConfigError, quoted
from forage_ma.limits import memory_for
from forage_ma.seeds import LEARNER, derived_seed
from train.learners.ppo import NetworkPolicy, PPOOptions
from train.learners.ppo_distinct import DistinctBuffer, DistinctPolicy
from train.learners.ppo_rollout import Collector, Samples
from train.runs.folder import RunFolder
from train.runs.learner import Learner, Limit, copy_into
from train.runs.settings import Settings

_PASSED_ON = (
    "n_steps", "n_epochs", "learning_rate", "gamma", "gae_lambda", "clip_range", "ent_coef",
    "vf_coef", "max_grad_norm",
)  # fmt: skip
_LOGGED = {
    "loss": "train/loss",
    "entropy": "train/entropy_loss",
    "value_loss": "train/value_loss",
    "approx_kl": "train/approx_kl",
}


def _device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).split("\n")[0][:200]
        raise ConfigError(
            f"the device {quoted(name)} cannot be used here; try cpu, cuda or auto. {reason}"
        ) from None
    return device


class PPOLearner(Learner):
    def __init__(self, settings: Settings, device: str = "cpu") -> None:
        self.options = options = PPOOptions(**settings.learner)
        where = _device(device)
        torch.set_num_threads(options.threads)  # The first weights depend on it too.
        super().__init__(settings, settings.learner["n_worlds"], solo=options.sharing == "single")
        if options.stagger:
            self.stagger()
        self.env = ForageVecEnv(self.worlds)
        self.collector = Collector(self, options)
        n_networks = settings.world.n_agents if options.sharing == "independent" else 1
        widths = self.worlds.layout.n_indicators, *options.net_arch, self.worlds.n_actions
        # An actor and a critic, each with gradients, Adam's two moments and copies; and the
        # layers' outputs for a minibatch in which nothing repeats.
        needed = n_networks * (200_000 + 64 * sum(a * b for a, b in pairwise(widths)))
        needed += 16 * sum(widths) * min(options.batch_size, self.collector.rollout.rows.size)
        advice = "share one network, or lower net_arch or batch_size"
        with memory_for(f"{n_networks:,} network(s)", needed, advice), torch.random.fork_rng([]):
            torch.manual_seed(derived_seed(settings.seed, LEARNER))
            self.models = [self._fast_model(where, n_networks) for _ in range(n_networks)]
        self._warm_up()

    def _warm_up(self) -> None:
        """Train for one step and take it back, so that compiling is off the run's clock."""
        fresh, budget, self.budget = copy.deepcopy(self.state()), self.budget, Limit(1, 1)
        self.advance(self.budget)
        self.restore(fresh)
        self.budget = budget

    def _model(self, policy: Any, device: Any, policy_options: dict[str, Any], **more: Any) -> PPO:
        passed = {name: getattr(self.options, name) for name in _PASSED_ON}
        policy_options = policy_options | {"net_arch": list(self.options.net_arch)}
        # The sizes are set afterwards: SB3 would warn of a short last minibatch, and ours has none.
        sizes: dict[str, Any] = {"n_steps": 2, "batch_size": 2}
        model = PPO(
            policy, self.env, device=device, policy_kwargs=policy_options, **passed | sizes, **more
        )
        model.n_steps, model.batch_size = self.options.n_steps, self.options.batch_size
        return model

    def _fast_model(self, device: torch.device, n_networks: int) -> PPO:
        adam = {"optimizer_kwargs": {"eps": 1e-5, "fused": True}}
        model = self._model(DistinctPolicy, device, adam, rollout_buffer_class=DistinctBuffer)
        model.batch_size = max(2, self.options.batch_size // n_networks)
        model.lr_schedule = lambda _: self._annealed("learning_rate")
        model.set_logger(Logger(None, []))
        for parameter in model.policy.parameters():  # Now, so that any checkpoint has one shape.
            model.policy.optimizer.state[parameter] = {
                "step": torch.zeros((), device=device),
                "exp_avg": torch.zeros_like(parameter),
                "exp_avg_sq": torch.zeros_like(parameter),
            }
        return model

    def _annealed(self, name: str) -> float:
        start, end = getattr(self.options, name), getattr(self.options, f"{name}_end")
        return float(start + (end - start) * self._progress_before)

    def advance(self, until: Limit) -> dict[str, float]:
        """One rollout and its update, wherever `until` lies."""
        torch.set_num_threads(self.options.threads)
        self._progress_before = self.progress
        samples = self.collector.collect(NetworkPolicy(self.settings, self.policy_arrays()))
        index, logs = self.collector.index, []
        for model, own in zip(self.models, self._by_network(samples), strict=True):
            if len(own.rows):
                buffer: Any = model.rollout_buffer
                buffer.fill(own, index.views, self.worlds.layout, self.rng)
                model.ent_coef = self._annealed("ent_coef")
                with np.errstate(all="ignore"):  # The loop reports a loss that is not finite.
                    model.train()
                logs.append([model.logger.name_to_value[key] for key in _LOGGED.values()])
        metrics = dict(zip(_LOGGED, np.mean(logs, axis=0).tolist(), strict=True))
        if not all(np.isfinite(array).all() for array in self.policy_arrays().values()):
            metrics["loss"] = math.nan
        return metrics | {
            "entropy": -metrics["entropy"],
            "learning_rate": self._annealed("learning_rate"),
        }

    def _by_network(self, samples: Samples) -> list[Samples]:
        if len(self.models) == 1:
            return [samples]
        policy_ids = self.collector.index.policy_ids.astype(np.min_scalar_type(len(self.models)))
        policy_ids = policy_ids[samples.rows]
        order = policy_ids.argsort(kind="stable")
        ends = np.bincount(policy_ids, minlength=len(self.models)).cumsum()[:-1]
        columns = [np.split(array[order], ends) for array in samples]
        return [Samples(*parts) for parts in zip(*columns, strict=True)]

    @staticmethod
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

    def _tensors(self, with_adam: bool) -> dict[str, list[torch.Tensor]]:
        """Each name's tensor in every network."""
        tensors: dict[str, list[torch.Tensor]] = {}
        for model in self.models:
            for name, parameter in self._parameters(model).items():
                tensors.setdefault(name, []).append(parameter.detach())
                for part, tensor in (
                    model.policy.optimizer.state[parameter].items() if with_adam else ()
                ):
                    tensors.setdefault(f"{name}.{part}", []).append(tensor)
        return tensors

    def _stacked(self, with_adam: bool) -> dict[str, np.ndarray]:
        tensors = self._tensors(with_adam)
        return {name: torch.stack(tensors[name]).cpu().numpy() for name in tensors}

    def policy_arrays(self) -> dict[str, np.ndarray]:
        return self._stacked(with_adam=False)

    def _co_players_rng(self) -> dict[str, np.ndarray]:
        co_players = self.collector.co_players
        return {"co_players": co_players.rng} if co_players else {}

    def memory(self) -> dict[str, np.ndarray]:
        return self._stacked(with_adam=True) | self._co_players_rng()

    def recall(self, memory: Mapping[str, np.ndarray]) -> None:
        copy_into(self.memory(), memory)
        for name, tensors in self._tensors(with_adam=True).items():
            for tensor, saved in zip(tensors, torch.from_numpy(memory[name]), strict=True):
                tensor.copy_(saved)

    def export(self, folder: RunFolder) -> None:
        """Each network as a plain `MlpPolicy`, which `PPO.load` opens without this package."""
        with torch.random.fork_rng([]):
            plain = self._model("MlpPolicy", "cpu", {})
        plain.num_timesteps = self.steps
        for number, model in enumerate(self.models):
            plain.policy.load_state_dict(model.policy.state_dict())
            name = "model.zip" if len(self.models) == 1 else f"model-{forager_name(number)}.zip"
            with folder.writing(name) as file:
                plain.save(file)
