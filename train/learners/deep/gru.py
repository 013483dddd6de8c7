"""A GRU over sequences in which lives begin, and its fast path for the CPU."""

from functools import partial
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn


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
        if not hidden.is_cpu:
            return self.plain(indices, first, hidden)
        arguments = indices, first, hidden, self.weight_ih, self.weight_hh
        return _Unroll.apply(*arguments) if torch.is_grad_enabled() else _unroll(*arguments)

    def plain(self, indices: Tensor, first: Tensor, hidden: Tensor) -> Tensor:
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


# The fast path leaves the matrix products to torch, and does all else of a step in one pass.
# Each row has a function to itself, because only then does LLVM use vector instructions.

_ONE, _HALF = np.float32(1), np.float32(0.5)
_ROWS, _STEP = numba.float32[:, ::1], (numba.int32[:, ::1], numba.boolean[::1])
_compiled: Any = partial(numba.njit, fastmath={"contract"}, error_model="numpy", _nrt=False)


@_compiled(forceinline=True)
def _tanh(x: Any) -> Any:
    """Lambert's continued fraction: within 1e-5, and unlike the library's it is vectorised."""
    f = np.float32
    x = min(max(x, f(-6.25)), f(6.25))
    s = x * x
    above = (((s + f(990)) * s + f(135_135)) * s + f(4_729_725)) * s + f(34_459_425)
    below = (((f(45) * s + f(13_860)) * s + f(945_945)) * s + f(16_216_200)) * s + f(34_459_425)
    return x * above / below


@_compiled(forceinline=True)
def _thirds(row: Any, size: int) -> Any:
    return row[:size], row[size : 2 * size], row[2 * size : 3 * size]


@_compiled
def _add(total: Any, row: Any) -> None:
    for j in range(len(row)):
        total[j] += row[j]


@_compiled
def _add_four(total: Any, a: Any, b: Any, c: Any, d: Any) -> None:
    for j in range(len(a)):
        total[j] += (a[j] + b[j]) + (c[j] + d[j])


@_compiled
def _row(gates: Any, from_hidden: Any, before: Any, after: Any) -> None:
    """`gates` comes as the inputs' product. It leaves as the three gates, and then `h_n`."""
    size = len(before)
    (r, z, n), (h_r, h_z, h_n) = _thirds(gates, size), _thirds(from_hidden, size)
    kept = gates[3 * size :]
    for j in range(size):
        r[j] = _HALF + _HALF * _tanh(_HALF * (r[j] + h_r[j]))
        z[j] = _HALF + _HALF * _tanh(_HALF * (z[j] + h_z[j]))
    for j in range(size):
        new = _tanh(n[j] + r[j] * h_n[j])
        n[j], kept[j], after[j] = new, h_n[j], new + z[j] * (before[j] - new)


@_compiled(numba.void(*_STEP, *[_ROWS] * 5), cache=True)
def _step(
    indices: Any, first: Any, weight: Any, from_hidden: Any, before: Any, after: Any, gates: Any
) -> None:
    """If `gates` has one row, it is only scratch."""
    for i, on in enumerate(indices):
        row, rest = gates[min(i, len(gates) - 1)], len(on) % 4
        row[:] = 0
        for k in range(rest):
            _add(row, weight[on[k]])
        for k in range(rest, len(on), 4):
            _add_four(row, weight[on[k]], weight[on[k + 1]], weight[on[k + 2]], weight[on[k + 3]])
        if first[i]:
            from_hidden[i], after[i] = 0, 0
        _row(row, from_hidden[i], after[i] if first[i] else before[i], after[i])


@_compiled
def _row_backward(gates: Any, before: Any, d_output: Any, d_hidden: Any, d_gates: Any) -> None:
    """`d_gates` gets the gradient of the inputs' product, and `d_hidden` what bypasses it."""
    size = len(before)
    (r, z, n), (d_r, d_z, d_n) = _thirds(gates, size), _thirds(d_gates, size)
    h_n = gates[3 * size :]
    for j in range(size):
        reset, update, new, d = r[j], z[j], n[j], d_hidden[j] + d_output[j]
        d_new = d * (_ONE - update) * (_ONE - new * new)
        d_r[j] = d_new * (_ONE - reset) * reset * h_n[j]
        d_z[j] = d * (_ONE - update) * update * (before[j] - new)
        d_n[j], d_hidden[j] = d_new, d * update


@_compiled
def _multiply(product: Any, row: Any) -> None:
    for j in range(len(product)):
        product[j] *= row[j]


@_compiled(numba.void(*_STEP, *[_ROWS] * 6), cache=True)
def _step_backward(
    indices: Any,
    first: Any,
    gates: Any,
    before: Any,
    d_output: Any,
    d_hidden: Any,
    d_from_hidden: Any,
    d_weight: Any,
) -> None:
    for i, on in enumerate(indices):
        if first[i]:
            before[i] = 0
        _row_backward(gates[i], before[i], d_output[i], d_hidden[i], d_from_hidden[i])
        for index in on:
            _add(d_weight[index], d_from_hidden[i])
        _multiply(d_from_hidden[i, 2 * before.shape[1] :], gates[i])  # by the reset gate
        if first[i]:
            d_from_hidden[i], d_hidden[i] = 0, 0


def _unroll(
    indices: Tensor,
    first: Tensor,
    hidden: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    gates: np.ndarray | None = None,
) -> Tensor:
    """Fills `gates`, if given, for the backward pass."""
    if gates is None:
        gates = np.empty((len(first), 1, 4 * len(weight_hh)), np.float32)
    outputs = np.empty((len(first), *hidden.shape), np.float32)
    weight, before = weight_ih.detach().numpy(), hidden.numpy()
    for on, begins, after, kept in zip(indices.numpy(), first.numpy(), outputs, gates, strict=True):
        from_hidden = torch.mm(torch.from_numpy(before), weight_hh).numpy()
        _step(on, begins, weight, from_hidden, before, after, kept)
        before = after
    return torch.from_numpy(outputs)


class _Unroll(torch.autograd.Function):
    """Only the weights get a gradient: backpropagation is truncated at the first state."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        indices, first, hidden, weight_ih, weight_hh = arguments
        ctx.gates = np.empty((*first.shape, 4 * len(weight_hh)), np.float32)
        outputs = _unroll(indices, first, hidden, weight_ih, weight_hh, ctx.gates)
        ctx.save_for_backward(*arguments, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        indices, first, hidden, weight_ih, weight_hh, outputs = ctx.saved_tensors
        d_weight_ih, d_weight_hh = torch.zeros_like(weight_ih), torch.zeros_like(weight_hh)
        d_hidden, before = torch.zeros_like(hidden), torch.empty_like(hidden)
        d_from_hidden = hidden.new_empty(len(hidden), weight_hh.shape[1])
        transposed, before_transposed = weight_hh.T.contiguous(), before.T
        indices, first, d_outputs = (x.contiguous().numpy() for x in (indices, first, *gradients))
        states, now = [hidden.numpy(), *outputs.detach().numpy()], before.numpy()
        results = d_hidden.numpy(), d_from_hidden.numpy(), d_weight_ih.numpy()
        for t in reversed(range(len(first))):
            now[:] = states[t]
            _step_backward(indices[t], first[t], ctx.gates[t], now, d_outputs[t], *results)
            d_weight_hh.addmm_(before_transposed, d_from_hidden)
            d_hidden.addmm_(d_from_hidden, transposed)
        return None, None, None, d_weight_ih, d_weight_hh
