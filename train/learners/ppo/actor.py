"""PPO's networks in NumPy, for rollouts and for the trained policy."""

from itertools import pairwise

import numpy as np

from forage_ma import WorldConfig
from train.learners.compiled import ViewActor
from train.learners.ppo.options import PPOOptions
from train.runs.memoryless import best_actions, softmax
from train.runs.state_dicts import StateDict


class NetworkActor(ViewActor):
    """Tanh networks. `actor.0.weight` is (networks, outputs, inputs), and so on."""

    def __init__(self, world: WorldConfig, options: PPOOptions, arrays: StateDict) -> None:
        super().__init__(world, options.sharing)
        self._reward_scale = options.reward_scale
        self._layers: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {"actor": [], "critic": []}
        for head, outputs in ("actor", len(world.moves)), ("critic", 1):
            widths = self.layout.n_indicators, *options.net_arch, outputs
            for n, (ins, outs) in enumerate(pairwise(widths)):
                weight, bias = arrays[f"{head}.{n}.weight"], arrays[f"{head}.{n}.bias"]
                if weight.shape != (self.n_policies, outs, ins) or bias.shape != weight.shape[:2]:
                    raise ValueError(f"layer {n} of its {head} does not fit the run's settings")
                self._layers[head].append((weight.transpose(0, 2, 1).copy(), bias))

    def outputs(self, head: str, views: np.ndarray, policy_ids: np.ndarray) -> np.ndarray:
        """The logits of the "actor", or the one value of the "critic", for each view."""
        inputs = self.layout.indicators(views)
        *hidden, (last_weight, last_bias) = self._layers[head]
        out = np.empty((len(views), last_bias.shape[1]), np.float32)
        for policy_id in np.unique(policy_ids) if self.n_policies > 1 else (0,):
            rows = policy_ids == policy_id if self.n_policies > 1 else slice(None)
            x = inputs[rows]
            for weight, bias in hidden:
                x = np.tanh(x @ weight[policy_id] + bias[policy_id])
            out[rows] = x @ last_weight[policy_id] + last_bias[policy_id]
        return out

    def view_probs(self, views: np.ndarray, policy_ids: np.ndarray, greedy: bool) -> np.ndarray:
        return (best_actions if greedy else softmax)(self.outputs("actor", views, policy_ids))

    def view_values(self, views: np.ndarray, policy_ids: np.ndarray) -> np.ndarray:
        return self.outputs("critic", views, policy_ids)[:, 0] / self._reward_scale
