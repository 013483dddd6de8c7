"""The fast path of a recurrent `ActorCritic` on the CPU, with the same results and gradients."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from train.learners.deep.gru_kernels import Scratch, Tape, Weights, backward, forward
from train.learners.deep.ppo_networks import ActorCritic

# With AVX-512, OpenBLAS is fastest at products of up to a million terms. Otherwise it repacks the
# weights for each product, which only many rows repay.
_SMALL_PRODUCTS = torch.backends.cpu.get_cpu_capability() == "AVX512"


def fastest(network: ActorCritic) -> Callable[..., tuple[Tensor, Tensor, Tensor]]:
    """The network's `forward`, until its weights change."""
    return FusedNetwork(network) if network.gru and network.gru.weight_hh.is_cpu else network


def _empty(*shape: int) -> np.ndarray:
    """Unlike NumPy's own, it begins on a cache line."""
    return torch.empty(shape, dtype=torch.float32).numpy()


class FusedNetwork:
    """Compiled code runs the GRU, and two layers of the actor and the critic side by side."""

    def __init__(self, network: ActorCritic) -> None:
        assert network.gru
        self.network, self.gru = network, network.gru
        pairs = zip(network.actor, network.critic, strict=True)
        first, *later = cast(list[tuple[nn.Linear, nn.Linear]], list(pairs))
        self.first = torch.cat([layer.weight.T for layer in first], dim=1).contiguous()
        self.bias = torch.cat([layer.bias for layer in first])
        size, width = self.first.shape
        if later:
            self.second = torch.block_diag(*(layer.weight.T for layer in later[0]))
            self.second_bias = torch.cat([layer.bias for layer in later[0]])[:, None]
        else:  # Without a hidden layer there is no ReLU, and the second layer changes nothing.
            self.second, self.second_bias = torch.eye(width), torch.zeros(width, 1)
        self.floor, self.rest = np.float32(0 if later else -math.inf), later[1:]
        self.widths = [layer.out_features for layer in (*later, first)[0]]
        self.rows = 64 if _SMALL_PRODUCTS and size <= 72 else 512
        most = max(size * max(self.rows, 3 * size, width), self.second.numel())
        blocks = (
            _empty(self.rows, columns) for columns in (size, 3 * size, width, sum(self.widths))
        )
        self.scratch = Scratch(np.zeros(size, np.float32), *blocks, _empty(most))  # type: ignore[call-arg]

    def __call__(
        self, inputs: Tensor, states: Tensor, first: Tensor, hidden: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        biases = self.bias.expand(len(first), 1, -1)
        if self.network.state_weight is not None:
            by_world = states @ self.network.state_weight.T
            biases = biases + pad(by_world, (len(self.bias) - by_world.shape[2], 0))
        gru, sequences = self.gru, (inputs.flatten(1, 2).numpy(), first.flatten(1).numpy())
        weights = gru.weight_ih, gru.weight_hh, self.first, biases.contiguous(), self.second
        outputs, hidden = _Unroll.apply(self, sequences, hidden, torch.is_grad_enabled(), *weights)
        heads = (outputs + self.second_bias).split_with_sizes(self.widths)
        for layers in self.rest:
            pairs = zip(layers, heads, strict=True)
            heads = [torch.addmm(layer.bias[:, None], layer.weight, x.relu()) for layer, x in pairs]
        return heads[0].log_softmax(0), heads[1].view(-1), hidden


class _Unroll(torch.autograd.Function):
    """The second layer's product, (outputs, samples), and the GRU's last state."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[Tensor, Tensor]:
        fused, (indices, first), hidden, learns, *weights = arguments
        (steps, n), (size, width) = first.shape, fused.first.shape
        kept = math.ceil(n / fused.rows) if learns else 1, steps, min(n, fused.rows)
        tape = Tape(_empty(steps + 1, n, size), _empty(*kept, 4 * size), _empty(*kept, width))
        tape.states[0] = hidden.flatten(0, 1).numpy()
        outputs = _empty(fused.second.shape[1], steps, n)
        w = Weights(*(weight.detach().numpy() for weight in weights))
        forward(indices, first, w, fused.floor, tape, fused.scratch, outputs)
        ctx.kept = fused, indices, first, w, tape
        hidden = torch.from_numpy(tape.states[-1].reshape(hidden.shape))
        ctx.mark_non_differentiable(hidden)
        return torch.from_numpy(outputs.reshape(-1, steps * n)), hidden

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        fused, indices, first, w, tape = ctx.kept
        d_outputs = gradients[0].contiguous().view(-1, *first.shape).numpy()
        transposed = w._replace(hh=w.hh.T.copy(), first=w.first.T.copy(), second=w.second.T.copy())
        d_weights = [torch.zeros(weight.shape) for weight in w]
        d = Weights(*(gradient.numpy() for gradient in d_weights))
        backward(indices, first, transposed, fused.floor, tape, fused.scratch, d_outputs, d)
        return None, None, None, None, *d_weights
