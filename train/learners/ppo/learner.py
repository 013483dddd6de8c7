"""PPO (Schulman et al., 2017), from rollout to update.

With `recurrent` the network has a GRU, through which gradients flow back over one rollout. With
`central_critic` it is MAPPO (Yu et al., 2022). Arrays are by (step, world, agent).
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from forage_ma.core.state_dicts import StateDict
from train.learners.common.checks import checked
from train.learners.common.distributions import allowed, rows_of, sample, softmax
from train.learners.common.learner import NetworkLearner, lambda_returns
from train.learners.common.options import scheduled
from train.learners.common.spaces import Seen
from train.learners.ppo.algorithms import PPOOptions
from train.learners.ppo.minibatch import Minibatch, PPORollout
from train.run.learner import Limit, Training


class PPOLearner(NetworkLearner):
    """The learner of `ippo`, `recurrent_ppo` and `mappo`. Subclass it to change one of its steps.

    It plays a rollout, and calls `rewards`, `returns`, `advantages` and `update` on it. The update
    calls `losses` for each minibatch. `self.ent_coef` is the entropy bonus as it is now.
    """

    options: PPOOptions
    _options_class = PPOOptions

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        options, n_agents, n_networks = self.options, self._seats, len(self._prefixes)
        n_samples = options.n_steps * self.batch.n_worlds * n_agents
        at_once = min(n_samples, max(options.batch_size, options.n_steps * n_agents))
        state_size = self.spaces.state_size * options.central_critic
        advice = "lower n_steps, n_worlds, batch_size or the network's widths"
        with self._memory_for(n_samples, at_once, n_networks, state_size, advice):
            self._make_networks()
        self.optimizers = [self.make_optimizer(each.parameters()) for each in self.networks]
        # The agents that each network plays.
        self._agents = [
            slice(n, n + 1) if n_networks > 1 else slice(None) for n in range(n_networks)
        ]
        self.ent_coef = options.ent_coef
        self._advantage_stds = np.ones(n_networks, np.float32)  # when a reward last came
        self._stock_ends()

    def _iterate(self, until: Limit) -> dict[str, float]:
        """One rollout and its update, wherever `until` lies."""
        learning_rate = self._schedule_learning_rate()
        self.ent_coef = scheduled(self, "ent_coef", self.options.ent_coef_fraction)
        rollout = self._collect()
        rollout.rewards = self._scaled_rewards(rollout)
        returns = checked(self, "returns", self.returns(rollout), rollout.alive)
        rollout.returns = returns.astype(np.float32)
        advantages = checked(self, "advantages", self.advantages(rollout), rollout.alive)
        rollout.advantages = self._normalised(advantages, rollout)
        with self._updating():
            self.update(rollout)
        return self._logged() | {"learning_rate": learning_rate}

    def _collect(self) -> PPORollout:
        """Play `n_steps` in every world, or fewer if the budget ends first."""
        steps, seen, log_probs, values, endings = [], [], [], [], []

        def choose(logits: np.ndarray, agents: int | slice) -> np.ndarray:
            masks = now.action_masks
            logits = allowed(logits, None if masks is None else masks[:, :, agents])
            probs = softmax(rows_of(logits))
            actions = sample(self.rng, probs)
            chosen[:, :, agents] = probs.T.take(
                actions * len(probs) + np.arange(len(probs))
            ).reshape(logits.shape[:-1])
            return actions.reshape(logits.shape[:-1])

        for t in range(self.options.n_steps):
            now = self._observe()
            chosen = np.ones(now.alive.shape, np.float32)  # the probabilities of the actions
            played = self._play(now, choose)
            steps.append(step := self._step(now, played))
            seen.append(now._replace(actions=played.actions))
            log_probs.append(np.log(chosen + 1e-30))
            values.append(played.heads[1][..., 0])

            # After a time-out or the rollout's last step, the critic must value what came next.
            last = t + 1 == self.options.n_steps or self.progress >= 1
            if last or np.count_nonzero(step.truncated):
                worlds = np.flatnonzero(step.truncated[0].any(axis=1) | last)
                after = Seen(step.next_observations, step.next_alive, self._final_masks())
                if now.states is not None:
                    states = self.spaces.state_inputs(self.batch.final_state())
                    after = after._replace(states=states[None])
                if played.hidden is not None:
                    last_actions = (step.actions + 1) * step.alive
                    after = after._replace(last_actions=last_actions, hidden=played.hidden)
                endings.append((np.full_like(worlds, t), worlds, after.of_worlds(worlds)))
            if last:
                break

        times, places, finals = zip(*endings, strict=True)
        rollout = PPORollout(
            **{name: np.concatenate([vars(each)[name] for each in steps]) for name in vars(step)},
            log_probs=np.concatenate(log_probs),
            values=np.concatenate(values),
            **dict.fromkeys(["next_values", "returns", "advantages"], np.empty(0)),
            _seen=Seen.joined(seen, axis=0),
            _endings=(np.concatenate(times), np.concatenate(places), Seen.joined(finals, axis=1)),
        )
        rollout.next_values = self.next_values(rollout)
        return rollout

    @torch.no_grad()
    def next_values(
        self, rollout: PPORollout, networks: Sequence[nn.Module] | None = None
    ) -> np.ndarray:
        """The values of the next observations, under the learner's networks or under others."""

        def values_of(seen: Seen) -> np.ndarray:
            pairs, inputs = (
                zip(networks or self.networks, self._agents, strict=True),
                self._inputs(seen),
            )
            parts = [self._outputs(network, inputs, agents).heads[1] for network, agents in pairs]
            return torch.cat(parts, dim=2)[..., 0].numpy(force=True)

        values = rollout.values if networks is None else values_of(rollout._seen)
        steps, worlds, after = rollout._endings
        next_values = np.roll(values, -1, axis=0)
        next_values[steps, worlds] = values_of(after)[0]
        return next_values * ~rollout.terminated

    def returns(self, rollout: PPORollout) -> np.ndarray:
        """The critic's targets: the lambda-returns."""
        continues = rollout.alive & ~rollout.terminated & ~rollout.truncated
        gamma, lam = self.options.gamma, self.options.gae_lambda
        return lambda_returns(rollout.rewards, rollout.next_values, continues, gamma, lam)

    def advantages(self, rollout: PPORollout) -> np.ndarray:
        """What the policy's gradient is weighted by. The default is GAE.

        The critic learns `rollout.returns`, whatever this gives.
        """
        return rollout.returns - rollout.values

    def _normalised(self, advantages: np.ndarray, rollout: PPORollout) -> np.ndarray:
        """A rollout without any reward is magnified no more than the last one that had some.

        Its advantages may be nothing but the critic's errors. At full size those would outweigh
        the entropy bonus, and the policy would stop exploring before it had found a reward.
        """
        normalised = np.zeros(advantages.shape, np.float32)
        for n, agents in enumerate(self._agents):
            own, alive = advantages[..., agents], rollout.alive[..., agents]
            if len(living := own[alive]):
                std = living.std()
                if not self.options.damp_unrewarded or rollout.rewards[..., agents][alive].any():
                    self._advantage_stds[n] = std
                std = max(std, self._advantage_stds[n])
                normalised[..., agents] = (own - living.mean()) / (std + 1e-8)
        return normalised

    def update(self, rollout: PPORollout) -> None:
        """Each network learns from the moves of its own agents."""
        for n, optimizer in enumerate(self.optimizers[: len(self.networks)]):
            for minibatch in self.minibatches(rollout, n):
                self.minimise(self.losses(minibatch), optimizer)

    def minibatches(self, rollout: PPORollout, n: int = 0) -> Iterator[Minibatch]:
        """The minibatches of network `n`, for all epochs. Each is run through it in its turn.

        A minibatch is whole worlds: a GRU needs sequences, and a world's agents share a state.
        """
        options, alive = self.options, rollout.alive[..., self._agents[n]]
        n_worlds, inhabited = alive.shape[1], alive.max(axis=(0, 2))
        n_minibatches = min(max(round(alive.size / options.batch_size), 1), n_worlds)
        for _ in range(options.n_epochs if inhabited.any() else 0):
            for worlds in np.array_split(self.rng.permutation(n_worlds), n_minibatches):
                if inhabited[worlds].any():
                    yield self.minibatch(rollout, n, worlds)

    def minibatch(
        self, rollout: PPORollout, n: int = 0, worlds: np.ndarray | None = None
    ) -> Minibatch:
        """The moves of the agents of network `n` in these worlds, or in all."""
        worlds = np.arange(rollout.alive.shape[1]) if worlds is None else worlds
        return Minibatch(self, rollout, self.networks[n], worlds, self._agents[n])

    def losses(self, minibatch: Minibatch) -> dict[str, Tensor]:
        """The "loss" is minimised, and every entry becomes a column of `metrics.csv`."""
        clip, advantages = self.options.clip_range, minibatch.advantages
        log_ratio = minibatch.log_probs - minibatch.old_log_probs
        ratio = log_ratio.exp()
        surrogate = torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)
        value_loss = (minibatch.values - minibatch.returns).square().mean()
        entropy = minibatch.entropy.mean()
        return {
            "loss": -surrogate.mean() + self.options.vf_coef * value_loss - self.ent_coef * entropy,
            "entropy": entropy,
            "value_loss": value_loss,
            "approx_kl": (ratio - 1 - log_ratio).mean(),
        }

    def _modules(self) -> dict[str, nn.Module]:
        return dict(zip(self._prefixes, self.networks, strict=True))

    def _arrays(self) -> dict[str, np.ndarray]:
        return super()._arrays() | {"advantage_stds": self._advantage_stds}

    def start_from(self, policy_arrays: StateDict) -> None:
        """A central critic's own weights start afresh if they do not fit, as on another map."""
        self._start_from(policy_arrays, "state_weight", "id_weight")
