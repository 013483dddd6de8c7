"""The actor and the critic of recurrent PPO and of MAPPO."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import linear


class GRU(nn.Module):
    """Torch's `GRUCell` for one-hot inputs, which come as indices and need no biases.

    The weights are (inputs, gates), and the gates are reset, update and new.
    """

    def __init__(self, n_inputs: int, size: int) -> None:
        super().__init__()
        self.weight_ih = nn.Parameter(torch.randn(n_inputs, 3 * size) * 2 / n_inputs**0.5)
        self.weight_hh = nn.Parameter((torch.rand(size, 3 * size) * 2 - 1) / size**0.5)

    def forward(self, indices: Tensor, first: Tensor, hidden: Tensor) -> Tensor:
        """The state after each step: (steps, n, size). Where `first`, a step starts from zeros."""
        one_hot = hidden.new_zeros(*first.shape, len(self.weight_ih)).scatter_(2, indices.long(), 1)
        outputs = []
        for from_inputs, begins in zip(one_hot @ self.weight_ih, first, strict=True):
            hidden = hidden * ~begins[:, None]
            x_r, x_z, x_n = from_inputs.chunk(3, dim=1)
            h_r, h_z, h_n = (hidden @ self.weight_hh).chunk(3, dim=1)
            reset, update = torch.sigmoid(x_r + h_r), torch.sigmoid(x_z + h_z)
            hidden = update * hidden + (1 - update) * torch.tanh(x_n + reset * h_n)
            outputs.append(hidden)
        return torch.stack(outputs)


def _layers(widths: Sequence[int], last_gain: float) -> nn.ModuleList:
    layers = [nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths)]
    for layer in layers:
        nn.init.orthogonal_(layer.weight, last_gain if layer is layers[-1] else math.sqrt(2))
        nn.init.zeros_(layer.bias)
    return nn.ModuleList(layers)


class ActorCritic(nn.Module):
    """Both read the forager's own inputs, through one GRU if `gru_size` is not 0.

    The critic also reads the world's state, if `state_size` is not 0.
    """

    def __init__(
        self, n_inputs: int, n_actions: int, gru_size: int, net_arch: Sequence[int], state_size: int
    ) -> None:
        super().__init__()
        self.gru = GRU(n_inputs, gru_size) if gru_size else None
        self.actor = _layers([gru_size or n_inputs, *net_arch, n_actions], last_gain=0.01)
        self.critic = _layers([gru_size or n_inputs, *net_arch, 1], last_gain=1)
        # The state's columns of the critic's first layer, apart so as to be used once a world.
        width = (*net_arch, 1)[0]
        self.state_weight = nn.Parameter(torch.zeros(width, state_size)) if state_size else None

    def forward(
        self, inputs: Tensor, states: Tensor, first: Tensor, hidden: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Log-probabilities (actions, samples), values (samples,) and the GRU's last state.

        `inputs` and `first` are by (step, world, forager), `states` by (step, world), and `hidden`
        by (world, forager).
        """
        if self.gru:
            inputs = self.gru(inputs.flatten(1, 2), first.flatten(1), hidden.flatten(0, 1))
            hidden = inputs[-1].view_as(hidden)
        own = inputs.flatten(0, -2)
        return self.log_probs(own), self.values(own, states.flatten(0, 1)), hidden

    def log_probs(self, x: Tensor) -> Tensor:
        *layers, last = cast(list[nn.Linear], list(self.actor))
        for layer in layers:
            x = layer(x).relu_()
        # With a row for each action, torch's softmax is ten times as fast.
        return torch.addmm(last.bias[:, None], last.weight, x.T).log_softmax(0)

    def values(self, own: Tensor, states: Tensor) -> Tensor:
        first, *layers = self.critic
        x = first(own)
        if self.state_weight is not None:
            by_world = linear(states, self.state_weight)[:, None]
            x = (x.view(len(states), -1, x.shape[1]) + by_world).flatten(0, 1)
        for layer in layers:
            x = layer(x.relu())
        return x.view(-1)
