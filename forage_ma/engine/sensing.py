"""What a forager observes.

The engine packs an observation into a *view* of 64-bit words, which learners use as keys. Each
word of neighbours holds 8 cell codes, a byte each. If position or energy is observed, one more
word follows, with x + 1, y + 1 and the energy level in 16 bits each.
"""

import numpy as np
from gymnasium import spaces

from forage_ma.config import WorldConfig
from forage_ma.engine.compiled import Unsigned, kernel, primitive
from forage_ma.engine.rules import shifted
from forage_ma.engine.state import State

ENERGY_LEVELS = 8


def rings(sight: int) -> list[tuple[int, int]]:
    """(dx, dy) of the observed cells: ring by ring, each clockwise from north."""
    cells = []
    for r in range(1, sight + 1):
        cells += [(x, -r) for x in range(r)]
        cells += [(r, y) for y in range(-r, r)]
        cells += [(x, r) for x in range(r, -r, -1)]
        cells += [(-r, y) for y in range(r, -r, -1)]
        cells += [(x, -r) for x in range(-r, 0)]
    return cells


@primitive
def cell_codes(grid_bytes: Unsigned) -> Unsigned:
    """Eight grid bytes as cell codes. A forager hides the ground."""
    return (grid_bytes | (grid_bytes >> np.uint64(2))) & np.uint64(0x0303030303030303)


@primitive
def view_word(s: State, w: int, n: int, k: int) -> Unsigned:
    """Word `k` of a forager's view."""
    rules = s.rules[0]
    packed = np.uint64(0)
    if k < rules.ring_words:
        for byte in range(8):
            cell = shifted(s, s.cell[n], s.sight[8 * k + byte])
            packed |= np.uint64(s.grid[w, cell]) << np.uint64(8 * byte)
        return cell_codes(packed)
    if rules.sees_position:
        y, x = divmod(np.int64(s.cell[n]), np.int64(rules.stride))
        packed |= np.uint64((x - rules.margin + 1) | (y - rules.margin + 1) << 16)
    if rules.sees_energy:
        scaled = max(ENERGY_LEVELS * min(max(s.energy[n], 0), rules.initial_energy), 1)
        packed |= np.uint64(((scaled - 1) // rules.initial_energy + 1) << 32)
    return packed


@kernel
def _indicate(codes: np.ndarray, starts: np.ndarray, shown: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(codes)):
        for column in range(out.shape[1]):
            out[row, column] = 0.0
        if shown[row]:
            for feature in range(len(starts)):
                out[row, starts[feature] + codes[row, feature]] = 1.0


class ObservationLayout:
    """The layout of a world's observations, and the way between them and views."""

    def __init__(self, config: WorldConfig) -> None:
        self.one_hot = config.one_hot
        self.n_neighbours = len(rings(config.sight)) if "neighbours" in config.observe else 0
        sizes = [4] * self.n_neighbours
        self._extras: list[int] = []  # which 16-bit quarters of the last word are observed
        if "position" in config.observe:
            sizes += [config.width + 1, config.height + 1]
            self._extras += [0, 1]
        if "energy" in config.observe:
            sizes += [ENERGY_LEVELS + 1]
            self._extras += [2]
        self.sizes = np.array(sizes, np.int64)
        self.n_words = self.n_neighbours // 8 + bool(self._extras)
        self.n_indicators = int(self.sizes.sum())
        self._starts = np.cumsum(self.sizes) - self.sizes
        # Then `observations` copies nothing: it is the views' own memory, read as bytes.
        self.in_place = not self._extras and not self.one_hot

    def space(self) -> spaces.Space:
        if self.one_hot:
            return spaces.Box(0.0, 1.0, (self.n_indicators,), np.float32)
        return spaces.MultiDiscrete(self.sizes)

    def codes(self, views: np.ndarray) -> np.ndarray:
        """Views (..., words) as codes (..., features): uint8, or int16 with position or energy."""
        neighbours = views.view(np.uint8)[..., : self.n_neighbours]
        if not self._extras:
            return neighbours
        extras = views.view(np.int16)[..., self.n_neighbours // 2 + self._extras[0] :]
        return np.concatenate([neighbours, extras[..., : len(self._extras)]], axis=-1)

    def indicators(self, views: np.ndarray, shown: np.ndarray | None = None) -> np.ndarray:
        """Views as float32 indicators; all zero where not `shown`."""
        codes = np.ascontiguousarray(self.codes(views), np.int16).reshape(-1, len(self.sizes))
        out = np.empty((len(codes), self.n_indicators), np.float32)
        shown = np.ones(len(codes), np.bool_) if shown is None else shown.ravel()
        _indicate(codes, self._starts, shown, out)
        return out.reshape(*views.shape[:-1], self.n_indicators)

    def observations(self, views: np.ndarray, shown: np.ndarray | None = None) -> np.ndarray:
        """Views as new arrays of the observation space's own type."""
        if self.one_hot:
            return self.indicators(views, shown)
        return self.codes(views).astype(np.int64)

    def views(self, observations: np.ndarray) -> np.ndarray:
        """Rows of observations, as codes or as indicators, packed into views."""
        codes = np.asarray(observations)
        if codes.ndim == 2 and codes.shape[1] == self.n_indicators:
            parts = np.split(codes, self._starts[1:], axis=1)
            codes = np.stack([part.argmax(axis=1) for part in parts], axis=1)
        if codes.shape[1:] != self.sizes.shape or not ((codes >= 0) & (codes < self.sizes)).all():
            raise ValueError(f"these observations are not in the space {self.space()}")
        views = np.zeros((len(codes), self.n_words), np.uint64)
        views.view(np.uint8)[:, : self.n_neighbours] = codes[:, : self.n_neighbours]
        for feature, quarter in enumerate(self._extras, self.n_neighbours):
            views.view(np.int16)[:, self.n_neighbours // 2 + quarter] = codes[:, feature]
        return views
