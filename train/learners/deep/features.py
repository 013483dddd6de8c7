"""Observations as a network's inputs, and a network's forward pass, without torch."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

import forage_ma

Layers = Sequence[tuple[np.ndarray, np.ndarray]]  # each a weight (outputs, inputs) and a bias

_ODD = np.uint64(0x9E3779B97F4A7C15)


class Features:
    """A world's observations as codes, (..., features), and as indicators, (..., n_indicators)."""

    def __init__(self, world: forage_ma.WorldConfig) -> None:
        space = forage_ma.batch(world, n_worlds=1, one_hot=False).observation_space
        self.sizes: np.ndarray = space.nvec  # type: ignore[attr-defined]
        self.starts = self.sizes.cumsum() - self.sizes
        self.n_indicators = int(self.sizes.sum())
        self.dtype = np.min_scalar_type(self.sizes.max() - 1)
        self._code_of = np.concatenate([np.arange(size, dtype=np.float32) for size in self.sizes])

    def codes(self, observations: np.ndarray) -> np.ndarray:
        """Observations of either form as a new array of codes, of the smallest type."""
        if observations.shape[-1] == self.n_indicators:
            observations = np.add.reduceat(observations * self._code_of, self.starts, axis=-1)
        return observations.astype(self.dtype)

    def indices(self, codes: np.ndarray) -> np.ndarray:
        """Which indicators are 1: the rows of an embedding to add up."""
        return codes + self.starts

    def indicators(self, codes: np.ndarray) -> np.ndarray:
        """One-hot float32."""
        out = np.zeros((*codes.shape[:-1], self.n_indicators), np.float32)
        row_starts = np.arange(0, out.size, self.n_indicators).reshape(*codes.shape[:-1], 1)
        out.ravel()[row_starts + self.indices(codes)] = 1
        return out


def distinct(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of (n, features) codes, and for each row which of those it is.

    `np.unique` gives the same in another order, but sorting rows is many times slower than hashing.
    """
    n, row_bytes = len(codes), codes.shape[1] * codes.itemsize
    padded = np.zeros((n, -(-row_bytes // 8) * 8), np.uint8)
    padded[:, :row_bytes] = np.ascontiguousarray(codes).view(np.uint8)
    words = padded.view(np.uint64)
    hashes = words[:, 0] * _ODD
    for word in words.T[1:]:
        hashes = ((hashes ^ (hashes >> np.uint64(29))) + word) * _ODD
    bits = n.bit_length() + 1
    table, twins, unsettled = np.empty(1 << bits, np.intp), np.empty(n, np.intp), np.arange(n)
    # One row wins each bucket, which settles its equals. The others try again with a new hash.
    while len(unsettled):
        hashes = (hashes ^ (hashes >> np.uint64(29))) * _ODD
        buckets = (hashes >> np.uint64(64 - bits)).view(np.intp)
        table[buckets] = unsettled
        twins[unsettled] = winners = table[buckets]
        lost = (words.take(winners, 0) != words.take(unsettled, 0)).any(axis=1).nonzero()[0]
        unsettled, hashes = unsettled[lost], hashes[lost]
    kept, places = (twins == np.arange(n)).nonzero()[0], np.empty(n, np.intp)
    places[kept] = np.arange(len(kept))
    return codes.take(kept, 0), places[twins]


def layers_of(arrays: Mapping[str, np.ndarray], name: str, widths: Sequence[int]) -> Layers:
    """`name.0.weight`, `name.0.bias` and so on, as a torch `ModuleList` of `Linear`s names them."""
    layers = []
    for n, (inputs, outputs) in enumerate(pairwise(widths)):
        weight, bias = arrays[f"{name}.{n}.weight"], arrays[f"{name}.{n}.bias"]
        if (weight.shape, bias.shape) != ((outputs, inputs), (outputs,)):
            raise ValueError(f"layer {n} of its {name} does not fit the run's settings")
        layers.append((weight, bias))
    return layers


def mlp(layers: Layers, x: np.ndarray) -> np.ndarray:
    """Linear layers with ReLU between them."""
    for n, (weight, bias) in enumerate(layers):
        x = (np.maximum(x, 0) if n else x) @ weight.T + bias
    return x


def sample(rng: np.random.Generator, probs: np.ndarray) -> np.ndarray:
    """An action for each column of (actions, n) probabilities."""
    left, actions = rng.random(probs.shape[1], np.float32), np.zeros(probs.shape[1], np.int8)
    for row in probs[:-1]:  # Several times as fast as `cumsum`.
        left -= row
        actions += left >= 0
    return actions


def probabilities(logits: np.ndarray, greedy: bool = False) -> np.ndarray:
    """Each row's softmax, or if `greedy` equal shares for its highest."""
    logits = logits - logits.max(axis=1, keepdims=True)
    weights = logits == 0 if greedy else np.exp(logits)
    return weights / weights.sum(axis=1, keepdims=True)
