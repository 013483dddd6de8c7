"""The policy and buffer with which Stable-Baselines3's own `PPO.train` runs its network once for
each distinct observation of a minibatch. The loss and gradients are those of the plain policy."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import RolloutBufferSamples

from forage_ma.engine_api import ObservationLayout
from train.learners.ppo.rollout import NO_ROW, Samples, empty_samples, gather, shuffle


class Distinct(NamedTuple):
    """A minibatch's observations."""

    indicators: torch.Tensor  # (distinct, inputs): one-hot, as the plain policy's features are
    rows: torch.Tensor  # (samples,): which of them each sample has


class DistinctPolicy(ActorCriticPolicy):
    def evaluate_actions(self, obs: Any, actions: torch.Tensor) -> tuple[Any, Any, Any]:
        if not isinstance(obs, Distinct):
            return super().evaluate_actions(obs, actions)
        actor, critic = self.mlp_extractor(obs.indicators)
        log_probs = self.action_net(actor).log_softmax(dim=1)
        entropies = -(log_probs.exp() * log_probs).sum(dim=1)
        return (
            self.value_net(critic).flatten().index_select(0, obs.rows),
            log_probs.flatten().index_select(0, obs.rows * log_probs.shape[1] + actions),
            entropies.index_select(0, obs.rows),
        )

    def set_training_mode(self, mode: bool) -> None:
        """No layer has modes, and walking them all takes as long as a minibatch."""


class DistinctBuffer(RolloutBuffer):
    """Holds finished samples. Dead foragers' slots were never among them."""

    def reset(self) -> None:
        """There is nothing to allocate: `fill` brings the arrays."""

    def fill(
        self, samples: Samples, views: np.ndarray, layout: ObservationLayout, rng: np.ndarray
    ) -> None:
        self._samples, self._views, self._layout, self._rng = samples, views, layout, rng
        self.values, self.returns = samples.values, samples.returns

    def get(self, batch_size: int | None = None) -> Generator[RolloutBufferSamples, None, None]:
        """Minibatches of equal size, near `batch_size`: deaths leave no tiny last one."""
        order = np.arange(len(self.values))
        n_batches = max(1, round(len(order) / (batch_size or len(order))))
        if n_batches > 1:
            shuffle(order, self._rng)
        places, distinct = np.full(len(self._views), NO_ROW), np.empty(len(self._views), np.int64)
        for picks in np.array_split(order, n_batches):
            batch = empty_samples(len(picks))
            size = gather(self._samples, picks, places, distinct, batch)
            indicators = self._layout.indicators(self._views[distinct[:size]])
            inputs, rows, *rest = (
                torch.from_numpy(a).to(self.device) for a in (indicators, *batch)
            )
            yield RolloutBufferSamples(Distinct(inputs, rows), *rest)  # type: ignore[arg-type]
