"""A GRU and two layers after it, forwards and backwards through time, in compiled code.

A block of sequences goes through all of its steps at once, and so stays in the processor's cache.
Each row has a function to itself, because only then does LLVM use vector instructions.
"""

from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

_HALF, _ONE = np.float32(0.5), np.float32(1)
_compiled: Any = partial(numba.njit, fastmath={"contract"}, error_model="numpy", _nrt=False)


class Weights(NamedTuple):
    """Matrices are (inputs, outputs). The same tuple holds their gradients."""

    ih: Any
    hh: Any
    first: Any
    biases: Any  # of the first layer, by (step, equal group of sequences)
    second: Any


class Tape(NamedTuple):
    """What `forward` keeps for `backward`. If there is room for one block, it is only scratch."""

    states: np.ndarray  # (steps + 1, sequences, size); the first is given
    gates: np.ndarray  # (blocks, steps, rows, 4 * size): reset, update, new, and `h_n`
    activations: np.ndarray  # (blocks, steps, rows, the first layer's width)


class Scratch(NamedTuple):
    """For one block, which has `rows` sequences."""

    zeros: np.ndarray  # (size,): the state at a life's start
    hidden: np.ndarray  # (rows, size)
    gates: np.ndarray  # (rows, 3 * size)
    activations: np.ndarray  # (rows, the first layer's width)
    outputs: np.ndarray  # (rows, the second layer's width)
    product: np.ndarray  # flat, with room for `hidden` and for any matrix but `ih`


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
def _copy(target: Any, row: Any) -> None:
    for j in range(len(row)):
        target[j] = row[j]


@_compiled
def _add(total: Any, row: Any) -> None:
    for j in range(len(row)):
        total[j] += row[j]


@_compiled
def _embed(row: Any, weight: Any, on: Any) -> None:
    """The sum of some rows of `weight`, four at a time, since writing costs more than adding."""
    rest = 1 + (len(on) - 1) % 4
    _copy(row, weight[on[0]])
    for k in range(1, rest):
        _add(row, weight[on[k]])
    for k in range(rest, len(on), 4):
        a, b, c, d = weight[on[k]], weight[on[k + 1]], weight[on[k + 2]], weight[on[k + 3]]
        for j in range(len(a)):
            row[j] += (a[j] + b[j]) + (c[j] + d[j])


@_compiled
def _cell(gates: Any, from_hidden: Any, before: Any, after: Any) -> None:
    """`gates` comes as the inputs' product."""
    size = len(before)
    (r, z, n), (h_r, h_z, h_n) = _thirds(gates, size), _thirds(from_hidden, size)
    kept = gates[3 * size :]
    for j in range(size):
        r[j] = _HALF + _HALF * _tanh(_HALF * (r[j] + h_r[j]))
        z[j] = _HALF + _HALF * _tanh(_HALF * (z[j] + h_z[j]))
    for j in range(size):
        new = _tanh(n[j] + r[j] * h_n[j])
        n[j], kept[j], after[j] = new, h_n[j], new + z[j] * (before[j] - new)


@_compiled
def _cell_backward(gates: Any, before: Any, d_hidden: Any, d_gates: Any) -> None:
    """`d_gates` gets the gradient of the inputs' product, and `d_hidden` what bypasses it."""
    size = len(before)
    (r, z, n), (d_r, d_z, d_n) = _thirds(gates, size), _thirds(d_gates, size)
    h_n = gates[3 * size :]
    for j in range(size):
        reset, update, new, d = r[j], z[j], n[j], d_hidden[j]
        d_new = d * (_ONE - update) * (_ONE - new * new)
        d_r[j] = d_new * (_ONE - reset) * reset * h_n[j]
        d_z[j] = d * (_ONE - update) * update * (before[j] - new)
        d_n[j], d_hidden[j] = d_new, d * update


@_compiled
def _multiply(product: Any, row: Any) -> None:
    for j in range(len(product)):
        product[j] *= row[j]


@_compiled
def _relu(row: Any, bias: Any, floor: Any) -> None:
    for j in range(len(row)):
        x = row[j] + bias[j]
        row[j] = floor if x < floor else x


@_compiled
def _relu_backward(row: Any, d_row: Any, d_bias: Any, floor: Any) -> None:
    for j in range(len(row)):
        d = d_row[j] * np.float32(row[j] > floor)
        d_row[j] = d
        d_bias[j] += d


@_compiled(_nrt=True)
def _dot(a: Any, b: Any, out: Any) -> None:
    """SciPy's BLAS. Only this needs Numba's reference counting, which is slow for single rows."""
    np.dot(a, b, out)


@_compiled
def _add_product(total: Any, a: Any, b: Any, scratch: Any) -> None:
    """`total += a @ b`"""
    _dot(a, b, scratch[: total.size].reshape(total.shape))
    _add(total.reshape(total.size), scratch[: total.size])


# With their types they are compiled on import, and so not on a run's clock.
_1D, _2D, _3D, _4D = (types.Array(numba.float32, n, "C") for n in range(1, 5))
_ARGUMENTS = (
    types.Array(numba.int32, 3, "C"),
    types.Array(numba.boolean, 2, "C"),
    _WEIGHTS := types.NamedTuple([_2D, _2D, _2D, _3D, _2D], Weights),
    numba.float32,
    types.NamedTuple([_3D, _4D, _4D], Tape),
    types.NamedTuple([_1D, _2D, _2D, _2D, _2D, _1D], Scratch),
    _3D,
)


@_compiled(numba.void(*_ARGUMENTS), cache=True)
def forward(
    indices: Any, first: Any, w: Weights, floor: Any, tape: Tape, scratch: Scratch, outputs: Any
) -> None:
    """`indices` are the inputs that are 1. The first layer is a ReLU if `floor` is 0.

    `outputs` gets the second layer's product, by (output, step, sequence).
    """
    (steps, n), rows = first.shape, len(scratch.gates)
    for start in range(0, n, rows):
        block, end = min(start // rows, len(tape.gates) - 1), min(start + rows, n)
        from_hidden, group = scratch.gates[: end - start], n // w.biases.shape[1]
        for t in range(steps):
            before, after = tape.states[t, start:end], tape.states[t + 1, start:end]
            gates, activations = tape.gates[block, t], tape.activations[block, t, : end - start]
            _dot(before, w.hh, from_hidden)
            for i, begins in enumerate(first[t, start:end]):
                if begins:
                    from_hidden[i] = 0
                _embed(gates[i], w.ih, indices[t, start + i])
                _cell(gates[i], from_hidden[i], scratch.zeros if begins else before[i], after[i])
            _dot(after, w.first, activations)
            for i, row in enumerate(activations):
                _relu(row, w.biases[t, (start + i) // group], floor)
            _dot(activations, w.second, scratch.outputs[: end - start])
            for k in range(len(outputs)):
                _copy(outputs[k, t, start:end], scratch.outputs[: end - start, k])


@_compiled(numba.void(*_ARGUMENTS, _WEIGHTS), cache=True)
def backward(
    indices: Any,
    first: Any,
    transposed: Weights,
    floor: Any,
    tape: Tape,
    scratch: Scratch,
    d_outputs: Any,
    d: Weights,
) -> None:
    """Adds the gradients to `d`. Backpropagation is truncated at the first state."""
    (steps, n), rows = first.shape, len(scratch.gates)
    for start in range(0, n, rows):
        block, end, group = start // rows, min(start + rows, n), n // d.biases.shape[1]
        d_gates, d_hidden = scratch.gates[: end - start], scratch.hidden[: end - start]
        d_activations, product = scratch.activations[: end - start], scratch.product
        d_second = scratch.outputs[: end - start]
        d_hidden[:] = 0
        for t in range(steps - 1, -1, -1):
            before, after = tape.states[t, start:end], tape.states[t + 1, start:end]
            gates, activations = tape.gates[block, t], tape.activations[block, t, : end - start]
            for k in range(len(d_outputs)):
                _copy(d_second[:, k], d_outputs[k, t, start:end])
            _add_product(d.second, activations.T, d_second, product)
            _dot(d_second, transposed.second, d_activations)
            for i, row in enumerate(activations):
                _relu_backward(row, d_activations[i], d.biases[t, (start + i) // group], floor)
            _add_product(d.first, after.T, d_activations, product)
            _add_product(d_hidden, d_activations, transposed.first, product)
            for i, begins in enumerate(first[t, start:end]):
                state = scratch.zeros if begins else before[i]
                _cell_backward(gates[i], state, d_hidden[i], d_gates[i])
                for index in indices[t, start + i]:
                    _add(d.ih[index], d_gates[i])
                _multiply(d_gates[i, 2 * len(state) :], gates[i])  # by the reset gate
                if begins:
                    d_gates[i], d_hidden[i] = 0, 0
            _add_product(d.hh, before.T, d_gates, product)
            if t:
                _add_product(d_hidden, d_gates, transposed.hh, product)
