"""Recurrent PPO and MAPPO, from rollout to update.

Both are PPO (Schulman et al., 2017) with one network for all foragers. Recurrent PPO has a GRU,
and backpropagates through the steps of one rollout. MAPPO (Yu et al., 2022) has a central critic.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch

import train
from forage_ma.limits import memory_for
from train.learners.deep.features import Features, sample
from train.learners.deep.fused_network import fastest
from train.learners.deep.ppo_actors import gru_inputs
from train.learners.deep.ppo_networks import ActorCritic
from train.learners.deep.ppo_options import RecurrentPPOOptions
from train.learners.deep.torch_state import Adam, annealed, load_arrays, seeded, to_arrays
from train.learners.devices import torch_device


class Rollout(NamedTuple):
    """By (step, world, forager), except that `states` is by (step, world)."""

    inputs: np.ndarray
    states: np.ndarray  # empty without a central critic
    first: np.ndarray
    alive: np.ndarray
    actions: np.ndarray
    log_probs: np.ndarray
    values: np.ndarray
    rewards: np.ndarray
    continues: np.ndarray  # whether the next step of the rollout is of the same life
    final_values: np.ndarray  # where it is not, but the forager lives: of what came next


def compute_gae(rollout: Rollout, gamma: float, gae_lambda: float) -> np.ndarray:
    """Generalised advantage estimates. The dead have none."""
    next_values = np.where(rollout.continues, np.roll(rollout.values, -1, 0), rollout.final_values)
    advantages = (rollout.rewards + gamma * next_values - rollout.values) * rollout.alive
    decays = rollout.continues * np.float32(gamma * gae_lambda)
    for t in reversed(range(len(advantages) - 1)):
        advantages[t] += decays[t] * advantages[t + 1]
    return advantages


class PPO(train.Learner):
    options: RecurrentPPOOptions

    def __init__(self, training: train.Training, central_critic: bool) -> None:
        super().__init__(training)
        options, batch = self.options, self.batch
        torch.set_num_threads(options.threads)
        self.device, self.central_critic = torch_device(training.device), central_critic
        self.features, self.n_actions = Features(self.world), len(self.world.moves)
        n_inputs = self.features.n_indicators + (self.n_actions + 1 if options.gru_size else 0)
        state_size = batch.state_space.shape[0] if central_critic else 0
        shape = options.n_steps, batch.n_worlds, batch.n_agents
        advice = "lower n_steps, n_worlds, batch_size or the network's widths"
        with memory_for("the networks and a rollout", self._bytes(n_inputs, state_size), advice):
            with seeded(training.seed):
                sizes = n_inputs, self.n_actions, options.gru_size, options.net_arch, state_size
                self.network = ActorCritic(*sizes).to(self.device)
            self.adam = Adam(self.network.parameters())
            self.hidden = torch.zeros(*shape[1:], options.gru_size, device=self.device)
            self.last_actions = np.zeros(shape[1:], np.int64)  # + 1, and 0 at a life's start
            self._rollout = Rollout(
                self._inputs(batch.observations, self.last_actions)[None].repeat(shape[0], 0),
                np.zeros((*shape[:2], state_size), np.float32),
                *(np.zeros(shape, kind) for kind in "??qfff?f"),
            )

    def advance(self, until: train.Limit) -> dict[str, float]:
        """One rollout and its update, wherever `until` lies."""
        torch.set_num_threads(self.options.threads)
        learning_rate, hidden = annealed(self, "learning_rate"), self.hidden
        ent_coef = annealed(self, "ent_coef", self.options.ent_coef_fraction)
        return self.update(self.collect(), hidden, learning_rate, ent_coef)

    @torch.no_grad()
    def collect(self) -> Rollout:
        """Play `n_steps`, or fewer if the budget ends first."""
        batch, options, rollout = self.batch, self.options, self._rollout
        network, finals, slots = fastest(self.network), [], np.arange(self.last_actions.size)
        for t in range(options.n_steps):
            rollout.first[t], rollout.alive[t] = batch.first, batch.alive
            rollout.inputs[t] = self._inputs(batch.observations, self.last_actions)
            if self.central_critic:
                rollout.states[t] = batch.state()
            now = (array[t : t + 1] for array in (rollout.inputs, rollout.states, rollout.first))
            *outputs, self.hidden = network(*map(self._tensor, now), self.hidden)
            log_probs, values = (output.cpu().numpy() for output in outputs)
            actions = sample(self.rng, np.exp(log_probs))
            rollout.actions[t].ravel()[:] = actions
            rollout.log_probs[t].ravel()[:] = log_probs[actions, slots]
            rollout.values[t].ravel()[:] = values

            step = batch.step(rollout.actions[t])
            rollout.rewards[t] = step.rewards * options.reward_scale
            self.last_actions = (rollout.actions[t] + 1) * ~batch.first

            # A time-out has a future, as has the rollout's end. A death has none.
            last = t + 1 == options.n_steps or self.progress >= 1
            lives = rollout.alive[t] & ~step.terminated
            cut = lives & (step.truncated | last)
            rollout.continues[t] = lives & ~cut
            if cut.any():
                finals.append(self._final(t, cut, step.final_observations))
            if last:
                break

        rollout.final_values[:] = 0
        if finals:
            steps, worlds, cut, *final = (np.concatenate(p) for p in zip(*finals, strict=True))
            inputs, states, hidden = map(self._tensor, final)
            first = self._tensor(np.zeros_like(cut))
            values = network(inputs[None], states[None], first[None], hidden)[1].cpu().numpy()
            rollout.final_values[steps, worlds] = values.reshape(cut.shape) * cut
        return Rollout(*(array[: t + 1] for array in rollout))

    def _final(self, t: int, cut: np.ndarray, observations: np.ndarray) -> tuple[np.ndarray, ...]:
        """What the critic needs of the worlds in which a life is cut, before any reset."""
        worlds, rollout = np.flatnonzero(cut.any(axis=1)), self._rollout
        inputs = self._inputs(observations[worlds], rollout.actions[t, worlds] + 1)
        states = self.batch.final_state() if self.central_critic else rollout.states[t]
        hidden = self.hidden.cpu().numpy()[worlds]
        return np.full(len(worlds), t), worlds, cut[worlds], inputs, states[worlds], hidden

    def update(
        self, rollout: Rollout, hidden: torch.Tensor, learning_rate: float, ent_coef: float
    ) -> dict[str, float]:
        """Epochs of clipped updates. `hidden` is the GRU's state at the rollout's start."""
        options, n_worlds = self.options, self.batch.n_worlds
        with np.errstate(all="ignore"):  # The run reports a loss that is not finite.
            advantages = compute_gae(rollout, options.gamma, options.gae_lambda)
            returns, living = advantages + rollout.values, advantages[rollout.alive]
            advantages = (advantages - living.mean()) / (living.std() + 1e-8)

        # A minibatch is whole worlds: a GRU needs sequences, and a world's foragers share a state.
        n_minibatches = min(max(round(advantages.size / options.batch_size), 1), n_worlds)
        arrays, logs = (*rollout[:6], advantages, returns), []
        for _ in range(options.n_epochs):
            for worlds in np.array_split(self.rng.permutation(n_worlds), n_minibatches):
                inputs, states, first, *rest = (self._tensor(a.take(worlds, 1)) for a in arrays)
                log_probs, values, _ = fastest(self.network)(inputs, states, first, hidden[worlds])
                losses = self.losses(ent_coef, log_probs, values, *(x.view(-1) for x in rest))
                losses["loss"].backward()
                self.adam.step(learning_rate, options.max_grad_norm)
                logs.append([value.item() for value in losses.values()])
        means = np.mean(logs, axis=0).tolist()
        return dict(zip(losses, means, strict=True)) | {"learning_rate": learning_rate}

    def losses(
        self,
        ent_coef: float,
        log_probs: torch.Tensor,
        values: torch.Tensor,
        alive: torch.Tensor,
        actions: torch.Tensor,
        old_log_probs: torch.Tensor,
        advantages: torch.Tensor,
        returns: torch.Tensor,
    ) -> dict[str, torch.Tensor]:
        """Means over the living. `log_probs` is (actions, samples)."""
        clip, weights = self.options.clip_range, alive / alive.sum()
        log_ratio = log_probs.gather(0, actions[None])[0] - old_log_probs
        ratio = log_ratio.exp()
        surrogate = torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)
        value_loss = (values - returns).square() @ weights
        entropy = -(log_probs.exp() * log_probs).sum(0) @ weights
        return {
            "loss": -(surrogate @ weights) + self.options.vf_coef * value_loss - ent_coef * entropy,
            "entropy": entropy,
            "value_loss": value_loss,
            "approx_kl": (ratio - 1 - log_ratio) @ weights,
        }

    def _inputs(self, observations: np.ndarray, last_actions: np.ndarray) -> np.ndarray:
        if self.options.gru_size:
            return gru_inputs(self.features, observations, last_actions)
        return self.features.indicators(self.features.codes(observations))

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def _bytes(self, n_inputs: int, state_size: int) -> int:
        """Roughly, for the rollout, a minibatch's activations, and the weights with Adam's."""
        options, n_agents = self.options, self.batch.n_agents
        n_samples = options.n_steps * self.batch.n_worlds * n_agents
        minibatch = min(n_samples, max(options.batch_size, options.n_steps * n_agents))
        width = 3 * options.gru_size + 2 * sum(options.net_arch) + self.n_actions
        per_sample = n_inputs + state_size // n_agents + 16
        weights = width * (n_inputs + state_size + max(options.gru_size, *options.net_arch, 0))
        at_once = minibatch + n_samples // options.n_steps
        return 4 * (n_samples * per_sample + at_once * (per_sample + 4 * width) + 4 * weights)

    def policy_arrays(self) -> dict[str, np.ndarray]:
        return to_arrays(self.network.state_dict())

    def _tensors(self) -> dict[str, torch.Tensor]:
        memory = {"hidden": self.hidden, "last_actions": torch.from_numpy(self.last_actions)}
        return self.network.state_dict() | self.adam.state_dict() | memory

    def state_dict(self) -> dict[str, np.ndarray]:
        return to_arrays(self._tensors())

    def load_state_dict(self, state_dict: Mapping[str, np.ndarray]) -> None:
        load_arrays(self._tensors(), state_dict)

    def start_from(self, policy_arrays: Mapping[str, np.ndarray]) -> None:
        """The weights of the state are left out where it has another size, as on another map."""
        weights = self.network.state_dict()
        if ("gru.weight_hh" in weights) != ("gru.weight_hh" in policy_arrays):
            raise ValueError("only one of the two has a GRU")
        if self.central_critic and (
            weights["state_weight"].shape != policy_arrays["state_weight"].shape
        ):
            del weights["state_weight"]
        load_arrays(weights, policy_arrays)
