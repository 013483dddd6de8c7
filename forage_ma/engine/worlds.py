"""The engine as Python sees it. Environments and learners are thin layers over `Worlds`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from forage_ma.config import WorldConfig
from forage_ma.engine import snapshots
from forage_ma.engine.building import build, coordinates, inside, warn_of_unreachable_food
from forage_ma.engine.bundle import new_bundle, step_all
from forage_ma.engine.rng import seeded
from forage_ma.engine.scene import Scene, scene_of
from forage_ma.engine.sensing import ObservationLayout
from forage_ma.engine.state import GROUND
from forage_ma.engine.stepping import accept_bytes, accept_words, reset_worlds
from forage_ma.errors import ConfigError, quoted
from forage_ma.maps import FOOD


def forager_name(index: int) -> str:
    return f"forager_{index}"


def bad_action(who: str, action: object, n_actions: int) -> ValueError:
    return ValueError(
        f"the action of {who} must be a whole number from 0 to {n_actions - 1}, "
        f"not {quoted(action)}"
    )


def checked_count(name: str, count: object, most: int) -> int:
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or not 1 <= count <= most:
        raise ConfigError(f"{name} must be a whole number from 1 to {most:,}, not {quoted(count)}")
    return int(count)


class Worlds:
    """`n_worlds` worlds of one config.

    With `auto_reset` a finished world starts again within the step. With `solo` a world is
    finished as soon as forager 0 is.
    """

    def __init__(
        self, config: WorldConfig, n_worlds: int = 1, auto_reset: bool = True, solo: bool = False
    ) -> None:
        self.config, self.n_worlds = config, checked_count("n_worlds", n_worlds, 2**31)
        self.shape = self.n_worlds, config.n_agents
        self.n_actions = len(config.moves)
        self.layout = ObservationLayout(config)
        self.state, self.buffers = s, out = build(config, self.n_worlds)
        s.rules["auto_reset"], s.rules["solo"] = auto_reset, solo
        warn_of_unreachable_food(s)
        self.bundle = new_bundle(s, out)
        self.started = False
        # The flat arrays by (world, forager).
        self.actions = out.actions.reshape(self.shape)
        self.alive = s.alive.reshape(self.shape)
        self.rewards = out.rewards.reshape(self.shape)
        self.terminated = out.terminated.reshape(self.shape)
        self.truncated = out.truncated.reshape(self.shape)
        self.outcomes = out.outcomes.reshape(self.shape)
        self.energy = out.energy.reshape(self.shape)
        self.views = out.views.reshape(*self.shape, -1)
        self.final_views = out.final_views.reshape(*self.shape, -1)

    def reset(self, seed: int | None = None) -> None:
        """Start every world afresh: world `i` from `seed + i`, or on along its own stream."""
        if seed is not None or not self.started:
            self.state.worlds["rng"] = seeded(seed, self.n_worlds)
        reset_worlds(self.state, self.buffers)
        self.started = True

    def require_reset(self) -> None:
        if not self.started:
            raise RuntimeError("call reset() first: there is no episode yet")

    def accept(self, actions: Any) -> None:
        """Check and take a (worlds, foragers) array of actions for the next step."""
        self.require_reset()
        given = np.asarray(actions)
        if given.shape != self.shape or given.dtype.kind not in "iu":
            raise ValueError(
                f"actions must be integers of shape {self.shape} (worlds, foragers), "
                f"not {given.dtype} of shape {given.shape}"
            )
        accept, kind = (accept_bytes, np.uint8) if given.itemsize == 1 else (accept_words, np.int64)
        flat = given.astype(kind, copy=not given.flags.writeable).ravel()
        if not accept(flat, self.state.alive, self.n_actions, self.buffers.actions):
            w, i = np.argwhere(((given < 0) | (given >= self.n_actions)) & self.alive)[0]
            raise bad_action(f"{forager_name(i)} in world {w}", int(given[w, i]), self.n_actions)

    def step(self) -> None:
        """Play `actions`, which the caller has checked."""
        step_all(self.bundle)

    def set_max_cycles(self, max_cycles: int) -> None:
        self.config = WorldConfig(**dict(self.config) | {"max_cycles": max_cycles})
        self.state.rules["max_cycles"] = self.config.max_cycles

    def positions(self) -> tuple[np.ndarray, np.ndarray]:
        """x and y, each by (world, forager)."""
        return coordinates(self.state, self.state.cell.reshape(self.shape))

    def scene(self, w: int = 0) -> Scene:
        self.require_reset()
        directions = np.take(self.config.moves, self.actions[w], mode="clip")
        return scene_of(self.state, w, directions)

    def state_space(self) -> spaces.Box:
        size = self.config.cells.size + 4 * self.config.n_agents + 1
        return spaces.Box(0.0, 1.0, (size,), np.float32)

    def global_states(self) -> np.ndarray:
        """A row per world: food per cell; each forager's alive, x, y and energy; the time."""
        self.require_reset()
        config, s = self.config, self.state
        x, y = self.positions()
        energy = np.maximum(s.energy.reshape(self.shape), 0)
        foragers = [
            self.alive,
            x / max(config.width - 1, 1),
            y / max(config.height - 1, 1),
            energy / (energy + config.initial_energy),
        ]
        parts = [
            inside(s, s.grid) & GROUND == FOOD,
            np.stack(foragers, axis=-1) * self.alive[..., None],
            np.minimum(s.worlds["time"] / config.max_cycles, 1),
        ]
        rows = [part.reshape(self.n_worlds, -1) for part in parts]
        return np.concatenate(rows, axis=1, dtype=np.float32)

    def snapshot(self) -> dict[str, np.ndarray]:
        """Copies of all that play changes, the generators included."""
        self.require_reset()
        arrays = snapshots.arrays_of(self.state, self.buffers)
        return {name: array.copy() for name, array in arrays.items()}

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        snapshots.restore(self.state, self.buffers, saved)
        self.started = True

    def __reduce__(self) -> tuple:
        rules = self.state.rules[0]
        arguments = self.config, self.n_worlds, bool(rules["auto_reset"]), bool(rules["solo"])
        return Worlds, arguments, self.snapshot() if self.started else None

    __setstate__ = restore
