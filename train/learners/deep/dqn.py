"""DQN with double Q and TD(lambda), and VDN and QMIX, which mix its values into the team's.

All foragers share one Q-network. Replayed arrays are (time, sequences, foragers, ...).
"""

import copy
import time
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import train
from forage_ma.limits import memory_for
from train.learners.deep.features import Features, distinct, probabilities, sample
from train.learners.deep.replay import Replay, StatePacker
from train.learners.deep.torch_state import Adam, annealed, load_arrays, seeded, to_arrays
from train.learners.devices import torch_device

Arrays = Mapping[str, np.ndarray]


class QNetwork(nn.ModuleList):
    def __init__(self, *widths: int) -> None:
        super().__init__(nn.Linear(*pair) for pair in pairwise(widths))

    def forward(self, x: Tensor) -> Tensor:
        for n, layer in enumerate(self):
            x = layer(x.relu() if n else x)
        return x


class Mixer(nn.Module):
    """QMIX's. The state makes its weights, and since none is negative, it is monotonic."""

    def __init__(self, state_size: int, n_agents: int, embed: int, hypernet_embed: int) -> None:
        super().__init__()
        self.sizes = [n_agents * embed, embed, embed, 1]
        self.encoder = nn.Linear(state_size, hypernet_embed)
        self.hypernet = nn.Linear(hypernet_embed, sum(self.sizes))

    def forward(self, q_values: Tensor, states: Tensor, columns: Tensor) -> Tensor:
        """`states` holds only these columns of the whole state, whose others are zero."""
        weight, bias = self.encoder.weight.index_select(1, columns), self.encoder.bias
        encoded = functional.linear(states, weight, bias).relu()
        w1, b1, w2, b2 = self.hypernet(encoded).split(self.sizes, -1)
        w1 = w1.abs().unflatten(-1, (q_values.shape[-1], -1))
        hidden = functional.elu((q_values.unsqueeze(-1) * w1).mean(-2) + b1)
        return (hidden * w2.abs()).sum(-1, keepdim=True) + b2


def lambda_returns(
    rewards: np.ndarray,
    next_values: np.ndarray,
    continues: np.ndarray,
    gamma: float,
    td_lambda: float,
) -> np.ndarray:
    """Peng's Q(lambda). Where the next step is another episode's, the return is one step long."""
    returns = rewards + gamma * next_values
    if td_lambda:
        weights = np.float32(gamma * td_lambda) * continues
        for t in reversed(range(len(returns) - 1)):
            returns[t] += weights[t] * (returns[t + 1] - next_values[t])
    return returns


class DQN(train.Learner):
    def __init__(self, training: train.Training) -> None:
        super().__init__(training)
        options, n_agents = self.options, self.world.n_agents
        torch.set_num_threads(options.threads)
        self.device, self.features = torch_device(training.device), Features(self.world)
        self.n_sequences = max(1, options.batch_size // (options.sequence_length * n_agents))
        n_samples = self.n_sequences * options.sequence_length * n_agents
        advice = "use a smaller batch_size, sequence_length or network"
        with memory_for("an update", self.update_bytes(n_samples), advice), seeded(training.seed):
            self.online = self.networks().to(self.device)
            self.target = copy.deepcopy(self.online).requires_grad_(False)
            self.optimizer = Adam(self.online.parameters())
        length = max(options.sequence_length, options.buffer_size // self.batch.alive.size)
        self.replay = Replay(length, self.example_transition())
        self.loss = torch.zeros(())

    def _widths(self) -> tuple[int, ...]:
        return self.features.n_indicators, *self.options.net_arch, len(self.world.moves)

    def networks(self) -> nn.ModuleDict:
        return nn.ModuleDict({"q": QNetwork(*self._widths())})

    def update_bytes(self, n_samples: int) -> int:
        n_weights = sum(inputs * outputs for inputs, outputs in pairwise(self._widths()))
        return 32 * n_weights + 24 * n_samples * sum(self._widths())

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _inputs(self, codes: np.ndarray) -> tuple[Tensor, np.ndarray]:
        """Few observations are distinct, so networks get each once. `rows` says whose is which."""
        kept, rows = distinct(codes.reshape(-1, codes.shape[-1]))
        return self._tensor(self.features.indicators(kept)), rows.reshape(codes.shape[:-1])

    @property
    def noise(self) -> float:
        """Epsilon, or the temperature."""
        options = self.options
        start, end = (getattr(options, options.noise_name + part) for part in ("", "_end"))
        return float(end + (start - end) * max(0, 1 - self.progress / options.exploration_fraction))

    def advance(self, until: train.Limit) -> dict[str, float]:
        options, deadline = self.options, time.monotonic() + 1
        torch.set_num_threads(options.threads)
        while True:
            self.replay.add(self.play())
            n_updates, wait = divmod(
                self.replay.n_added - options.sequence_length, options.train_freq
            )
            if n_updates >= 0 and not wait:
                if n_updates % options.target_update_interval == 0:
                    self.target.load_state_dict(self.online.state_dict())
                self.update(self.replay.sample(self.rng, options.sequence_length, self.n_sequences))
            if self.reached(until) or time.monotonic() > deadline:
                return {options.noise_name: self.noise, "loss": self.loss.item()}

    @torch.no_grad()
    def play(self) -> Arrays:
        """One exploring step of every world."""
        codes, alive = self.features.codes(self.batch.observations), self.batch.alive
        inputs, rows = self._inputs(codes)
        q_values = self.online["q"](inputs).cpu().numpy()
        if self.options.exploration == "softmax":
            probs = probabilities(q_values / self.noise).T.take(rows.ravel(), axis=1)
            actions = sample(self.rng, probs).reshape(rows.shape)
        else:
            actions = q_values.argmax(axis=1)[rows]
            explores = self.rng.random(actions.shape) < self.noise
            actions[explores] = self.rng.integers(len(self.world.moves), size=explores.sum())
        step = self.batch.step(actions)
        return {
            "codes": codes,
            "alive": alive,
            "actions": actions,
            "rewards": step.rewards * self.options.reward_scale,
            "next_codes": self.features.codes(step.final_observations),
            "survives": alive & ~step.terminated,  # A time-out has a future, and a death has none.
            "truncated": step.truncated,
        }

    def example_transition(self) -> Arrays:
        """The shapes of what `play` gives, and the types in which the replay keeps it."""
        codes, alive = self.features.codes(self.batch.observations), self.batch.alive
        return {
            "codes": codes,
            "alive": alive,
            "actions": alive.astype(np.uint8),
            "rewards": alive.astype(np.float32),
            "next_codes": codes,
            "survives": alive,
            "truncated": alive,
        }

    def pooled(self, array: np.ndarray) -> np.ndarray:
        """Foragers' rewards or masks, as those of whoever has a return to learn."""
        return array

    def mixed(self, networks: nn.ModuleDict, q_values: Tensor, states: np.ndarray | None) -> Tensor:
        """The same for foragers' values."""
        return q_values

    def td_loss(self, replayed: Arrays) -> Tensor:
        alive, survives = replayed["alive"], replayed["survives"]
        inputs, (rows, next_rows) = self._inputs(
            np.stack([replayed["codes"], replayed["next_codes"]])
        )
        q_values = self.online["q"](inputs)

        with torch.no_grad():
            # Double Q: the online network chooses the next action, and the target one values it.
            best = self.target["q"](inputs).gather(1, q_values.argmax(1, keepdim=True))
            next_q = best.take(self._tensor(next_rows)) * self._tensor(survives)
            next_values = self.mixed(self.target, next_q, replayed.get("next_states")).cpu().numpy()
        td_target = lambda_returns(
            self.pooled(replayed["rewards"]),
            next_values * self.pooled(survives),
            self.pooled(survives & ~replayed["truncated"]),
            self.options.gamma,
            self.options.td_lambda,
        )

        places = self._tensor(rows * q_values.shape[1] + replayed["actions"])
        chosen = q_values.flatten().index_select(0, places.flatten()).view_as(places)
        values = self.mixed(self.online, chosen * self._tensor(alive), replayed.get("states"))
        mask = self.pooled(alive)
        td_error = (self._tensor(td_target) - values) * self._tensor(mask)
        return td_error.square().sum() / int(mask.sum())

    def update(self, replayed: Arrays) -> None:
        loss = self.td_loss(replayed)
        loss.backward()
        self.optimizer.step(annealed(self, "learning_rate"), self.options.max_grad_norm)
        self.loss = loss.detach()

    def policy_arrays(self) -> dict[str, np.ndarray]:
        """With the mixer, if there is one: no actor needs it, but `start_from` does."""
        return to_arrays(self.online.state_dict()) | {self.options.noise_name: np.array(self.noise)}

    def _tensors(self) -> dict[str, Tensor]:
        networks = self.online.state_dict() | self.target.state_dict(prefix="target.")
        return networks | self.optimizer.state_dict() | {"loss": self.loss}

    def state_dict(self) -> dict[str, np.ndarray]:
        return to_arrays(self._tensors()) | self.replay.state_dict()

    def load_state_dict(self, state_dict: Arrays) -> None:
        load_arrays(self._tensors(), state_dict)
        self.replay.load_state_dict(state_dict)

    def start_from(self, policy_arrays: Arrays) -> None:
        load_arrays(self.online["q"].state_dict(prefix="q."), policy_arrays)


class VDN(DQN):
    """The team's value is the sum of its foragers', and so is its reward.

    Both are divided by the number of foragers, so that one learning rate suits any team.
    """

    def pooled(self, array: np.ndarray) -> np.ndarray:
        return (np.any if array.dtype == bool else np.mean)(array, axis=-1, keepdims=True)

    def mixed(self, networks: nn.ModuleDict, q_values: Tensor, states: np.ndarray | None) -> Tensor:
        return q_values.mean(-1, keepdim=True)


class QMIX(VDN):
    """The team's value is any monotonic function of its foragers', which the state chooses."""

    def __init__(self, training: train.Training) -> None:
        self.state_size = training.batch.state_space.shape[0]
        self.packer = StatePacker(self.state_size, training.batch.n_agents)
        self.states = self.packer.pack(training.batch.state())
        super().__init__(training)

    def networks(self) -> nn.ModuleDict:
        networks, widths = (
            super().networks(),
            (self.options.mixing_embed_dim, self.options.hypernet_embed),
        )
        networks["mixer"] = Mixer(self.state_size, self.world.n_agents, *widths)
        return networks

    def update_bytes(self, n_samples: int) -> int:
        ends = self.state_size + self.world.n_agents * self.options.mixing_embed_dim
        rows = 32 * self.options.hypernet_embed + 24 * n_samples // self.world.n_agents
        return super().update_bytes(n_samples) + rows * ends

    def play(self) -> Arrays:
        states, transition = self.states, super().play()
        self.states = self.packer.pack(self.batch.state())
        next_states, timed_out = self.states.copy(), transition["truncated"].any(axis=1)
        if timed_out.any():
            next_states[timed_out] = self.packer.pack(self.batch.final_state()[timed_out])
        return {**transition, "states": states, "next_states": next_states}

    def example_transition(self) -> Arrays:
        return {**super().example_transition(), "states": self.states, "next_states": self.states}

    def mixed(self, networks: nn.ModuleDict, q_values: Tensor, states: np.ndarray | None) -> Tensor:
        assert states is not None
        return networks["mixer"](q_values, *map(self._tensor, self.packer.unpack(states)))

    def load_state_dict(self, state_dict: Arrays) -> None:
        super().load_state_dict(state_dict)
        self.states = self.packer.pack(self.batch.state())

    def start_from(self, policy_arrays: Arrays) -> None:
        """A mixer that was made for another map or team, or is missing, starts afresh."""
        super().start_from(policy_arrays)
        mixer = self.online["mixer"].state_dict(prefix="mixer.")
        if all(np.shape(policy_arrays.get(name, 0)) == mixer[name].shape for name in mixer):
            load_arrays(mixer, policy_arrays)
