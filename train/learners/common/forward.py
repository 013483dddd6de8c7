"""A torch network's forward pass, from NumPy's arrays."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from train.learners.common.fused.network import FusedNetwork
from train.learners.common.spaces import Inputs, Outputs, Spaces


def as_tensors(spaces: Spaces, inputs: Inputs, device: torch.device | str = "cpu") -> Inputs:
    floats = inputs._replace(observations=spaces.inputs(inputs.observations))
    return Inputs(*(x if x is None else torch.from_numpy(x).to(device) for x in floats))


class Plain:
    """Any network on any device. A call gives arrays, and `learn` a tensor with gradients."""

    def __init__(self, network: nn.Module, spaces: Spaces, options: Any) -> None:
        self.network, self._spaces = network, spaces

    @torch.no_grad()
    def __call__(self, inputs: Inputs) -> Outputs:
        outputs = self.learn(inputs, training=False)
        return outputs._replace(table=outputs.table.numpy(force=True))

    def learn(self, inputs: Inputs, training: bool = True) -> Outputs:
        device = next(self.network.parameters()).device
        *heads, hidden = self.network.train(training)(as_tensors(self._spaces, inputs, device))
        columns = np.arange(inputs.first.size).reshape(inputs.first.shape)
        # With a row for each action, torch's softmax is ten times as fast.
        table = torch.cat([head.flatten(0, 2).T for head in heads])
        return Outputs(table, hidden.numpy(force=True), columns)


class Fused:
    """The same for the stock network on the CPU, but several times as fast."""

    def __init__(self, network: Any, spaces: Spaces, options: Any) -> None:
        self.network, self._parameters = network, dict(network.named_parameters())
        self._arrays = {name: p.detach().numpy() for name, p in self._parameters.items()}
        self._fused = FusedNetwork(spaces, options, self._arrays, options.threads)

    def __call__(self, inputs: Inputs) -> Outputs:
        return self._run(inputs, self._extra(inputs), learns=False)

    def learn(self, inputs: Inputs) -> Outputs:
        outputs = self._run(inputs, extra := self._extra(inputs), learns=True)
        table = _Gradients.apply(self, outputs.table, extra, *self._parameters.values())
        return outputs._replace(table=table)

    def _extra(self, inputs: Inputs) -> Tensor | None:
        if inputs.states is None:
            return None
        return self.network.central(torch.from_numpy(inputs.states)).flatten(1, 2)

    def _run(self, inputs: Inputs, extra: Tensor | None, learns: bool) -> Outputs:
        self._fused.load(self._arrays)  # These are views, which follow the optimiser's steps.
        return self._fused(inputs, extra if extra is None else extra.detach().numpy(), learns)


class _Gradients(torch.autograd.Function):
    """Tells torch that a table came from the parameters, and how to go back to them."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        ctx.owner, table, *_ = arguments
        return torch.from_numpy(table)

    @staticmethod
    def backward(ctx: Any, *d_table: Tensor) -> tuple[Tensor | None, ...]:
        found, d_extra = ctx.owner._fused.backward(d_table[0].contiguous().numpy())
        gradients = [
            torch.from_numpy(found[name].copy().reshape(array.shape)) if name in found else None
            for name, array in ctx.owner._arrays.items()
        ]
        return None, None, torch.from_numpy(d_extra) if d_extra.size else None, *gradients
