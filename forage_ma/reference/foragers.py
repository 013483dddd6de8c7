"""The reference foragers, `random` and `nearest_food`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from forage_ma.engine.compiled import Unsigned, kernel, primitive
from forage_ma.engine.rng import RNG, below, new_rngs
from forage_ma.engine.rules import shifted, slots
from forage_ma.engine.state import GROUND, OCCUPIED, State
from forage_ma.engine.worlds import Worlds, forager_name
from forage_ma.errors import ConfigError, quoted, unknown
from forage_ma.maps import FOOD, OBSTACLE
from forage_ma.seeds import PLAY, derived_seed

REFERENCES = ("random", "nearest_food")


@primitive
def _ways_to_food(s: State, w: int, origin: Unsigned, ways: np.ndarray, queue: np.ndarray) -> int:
    """The actions, one bit each, that begin a shortest path to the nearest other food.

    A breadth-first search: `ways[cell]` collects the first actions of the shortest paths to a
    cell. Other foragers bar the first step only, as they will have moved on by the next.
    """
    rules, settled = s.rules[0], 1 << 9
    queue[0], ways[origin] = origin, settled
    done, length, found = 0, 1, 0
    while done < length and not found:
        ring_end = length
        for n in range(done, ring_end):
            for action in range(rules.n_actions):
                cell = shifted(s, queue[n], rules.offset[rules.moves[action]])
                byte = s.grid[w, cell]
                if (
                    byte & GROUND == OBSTACLE
                    or ways[cell] & settled
                    or (n == 0 and byte & OCCUPIED)
                ):
                    continue
                if ways[cell] == 0:
                    queue[length] = cell
                    length += 1
                ways[cell] |= 1 << action if n == 0 else ways[queue[n]] & ~settled
        for n in range(ring_end, length):
            if s.grid[w, queue[n]] & GROUND == FOOD:
                found |= ways[queue[n]]
            ways[queue[n]] |= settled
        done = ring_end
    for n in range(length):
        ways[queue[n]] = 0
    return found


@primitive
def _unstaffed(s: State, w: int, origin: Unsigned) -> int:
    """The actions, one bit each, that lead into no other forager."""
    rules, actions = s.rules[0], 0
    for action in range(rules.n_actions):
        cell = shifted(s, origin, rules.offset[rules.moves[action]])
        if rules.moves[action] == 0 or not s.grid[w, cell] & OCCUPIED:
            actions |= 1 << action
    return actions


@kernel
def _choose(
    s: State, seeks: bool, rng: np.ndarray, ways: np.ndarray, queue: np.ndarray, out: np.ndarray
) -> None:
    n_actions = s.rules[0].n_actions
    for w in range(np.uint64(len(s.worlds))):
        first, end = slots(s, w)
        for n in range(first, end):
            if not s.alive[n]:
                continue
            choices = 0
            if seeks and s.worlds[w].food > 0:
                choices = _ways_to_food(s, w, s.cell[n], ways, queue)
            if seeks and not choices:
                choices = _unstaffed(s, w, s.cell[n])
            action = below(rng[w], n_actions)
            while choices and not choices >> action & 1:
                action = below(rng[w], n_actions)
            out[n] = action


class ReferenceForagers:
    """The reference `name` as an `Actor`. It looks at `worlds` itself, not at observations."""

    def __init__(
        self, name: str, worlds: Worlds, seed: int | None = None, foragers: Any = slice(None)
    ) -> None:
        if name not in REFERENCES:
            raise unknown("reference forager", name, REFERENCES)
        self.name, self._worlds, self._foragers = name, worlds, foragers
        self._ways = np.zeros(len(worlds.state.terrain), np.int16)
        self._queue = np.zeros(len(worlds.state.terrain), np.uint32)
        self.reseed(seed)

    def seated(self, seats: Any) -> "ReferenceForagers":
        """The same reference for the worlds of a lineup."""
        return ReferenceForagers(self.name, seats.worlds, foragers=seats.foragers)

    def initial_state(self, shape: tuple[int, int], seed: int | None) -> np.ndarray:
        return new_rngs(None if seed is None else derived_seed(seed, PLAY), self._worlds.n_worlds)

    def step(
        self, state: np.ndarray, observations: Any, first: Any, greedy: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        worlds = self._worlds
        worlds.require_reset()
        if getattr(state, "dtype", None) != RNG or state.shape != (worlds.n_worlds,):
            raise ValueError("state must come from this reference's initial_state()")
        out = np.zeros(worlds.shape, np.int64)
        seeks = self.name == "nearest_food"
        _choose(worlds.state, seeks, state, self._ways, self._queue, out.ravel())
        return out[:, self._foragers], state

    def reseed(self, seed: int | None) -> None:
        self._rng = self.initial_state(self._worlds.shape, seed)

    def actions(self) -> np.ndarray:
        """The next actions, by (world, forager)."""
        return self.step(self._rng, None, None)[0]

    def act(self, observations: Mapping[str, Any], greedy: bool = False) -> dict[str, int]:
        """The next actions of the foragers named in `observations`, in a single environment."""
        if self._worlds.n_worlds > 1 or not isinstance(observations, Mapping):
            raise ValueError("act() takes one world's dict of observations: use actions() instead")
        actions = enumerate(self.actions()[0].tolist())
        return {name: action for i, action in actions if (name := forager_name(i)) in observations}


def reference_policy(name: str, env: Any, seed: int | None = None) -> ReferenceForagers:
    """`"random"` or `"nearest_food"` for the foragers of `env`, whose whole map it sees.

    Use `act(observations)` with an environment, and `actions()` with a batch.
    """
    worlds = getattr(getattr(env, "unwrapped", env), "_worlds", None)
    if not isinstance(worlds, Worlds):
        raise ConfigError(f"env must be a forage_ma environment or batch, not {quoted(env)}")
    return ReferenceForagers(name, worlds, seed)
