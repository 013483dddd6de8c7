"""Mixers make the team's value, (..., 1), from its agents' values, (..., agents)."""

import inspect
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from train.learners.common.spaces import Spaces
from train.run.folder import RunError


@cache
def keywords_of(forward: Callable) -> set[str]:
    """What a mixer's `forward` asks for, after its `q_values` and `states`."""
    return set(list(inspect.signature(forward).parameters)[3:])


def try_mixer(mixer: nn.Module, spaces: Spaces) -> Tensor:
    """Its result for two steps of three made-up sequences."""
    ones = torch.ones(2, 3, spaces.n_agents, spaces.n_actions)
    given = {"all_q_values": ones, "actions": 0 * ones[..., 0].long(), "alive": ones[..., 0] > 0}
    given["action_masks"] = ones > 0 if spaces.world.has_masks else None  # type: ignore[assignment]
    asked = {name: given[name] for name in keywords_of(type(mixer).forward) & given.keys()}
    q_values, states = ones[..., 0], torch.ones(2, 3, spaces.state_size)
    try:
        inspect.signature(mixer.forward).bind(q_values, states, **asked)
    except TypeError as error:
        raise RunError(
            f"{type(mixer).__name__}.forward must take q_values and states, and then any of "
            f"{', '.join(given)}: {error}"
        ) from None
    return mixer(q_values, states, **asked)


class VDNMixer(nn.Module):
    """VDN (Sunehag et al., 2018). A mean in place of the sum lets one rate suit any team."""

    def forward(self, q_values: Tensor, states: Tensor | None = None) -> Tensor:
        return q_values.mean(-1, keepdim=True)


class QMixer(nn.Module):
    """QMIX (Rashid et al., 2018). The state makes its weights, and none of them is negative."""

    def __init__(self, state_size: int, n_agents: int, embed: int, hypernet_embed: int) -> None:
        super().__init__()
        self.sizes = [n_agents * embed, embed, embed, 1]
        self.encoder = nn.Linear(state_size, hypernet_embed)
        self.hypernet = nn.Linear(hypernet_embed, sum(self.sizes))

    def forward(self, q_values: Tensor, states: Tensor, columns: Tensor | None = None) -> Tensor:
        """With `columns`, `states` holds only those of the whole state, whose others are zero."""
        weight = self.encoder.weight
        weight = weight if columns is None else weight.index_select(1, columns)
        encoded = functional.linear(states, weight, self.encoder.bias).relu()
        w1, b1, w2, b2 = self.hypernet(encoded).split(self.sizes, -1)
        w1 = w1.abs().unflatten(-1, (q_values.shape[-1], -1))
        hidden = functional.elu((q_values.unsqueeze(-1) * w1).mean(-2) + b1)
        return (hidden * w2.abs()).sum(-1, keepdim=True) + b2
