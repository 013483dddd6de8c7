"""Many worlds of one config. Batches, environments and tests are thin layers over `Worlds`."""

import operator
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from gymnasium import spaces

from forage_ma.core.config import GameConfig
from forage_ma.core.errors import ConfigError, quoted
from forage_ma.core.seeds import checked_seeds, fresh_seed

if TYPE_CHECKING:
    from forage_ma.core.counts import Counts, Tally


def bad_action(who: str, action: object, n_actions: int) -> ValueError:
    return ValueError(
        f"the action of {who} must be a whole number from 0 to {n_actions - 1}, "
        f"not {quoted(action)}"
    )


def checked_action(who: str, action: Any, n_actions: int) -> int:
    try:
        number = operator.index(action.item() if getattr(action, "size", 0) == 1 else action)
    except TypeError:
        raise bad_action(who, action, n_actions) from None
    if not 0 <= number < n_actions:
        raise bad_action(who, number, n_actions)
    return number


def checked_count(name: str, count: object, most: int) -> int:
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or not 1 <= count <= most:
        raise ConfigError(f"{name} must be a whole number from 1 to {most:,}, not {quoted(count)}")
    return int(count)


def forbidden(actions: np.ndarray, alive: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
    """The (world, agent) of each living agent whose action its mask forbids."""
    if masks is None:
        return np.zeros((0, 2), np.int64)
    allowed = np.take_along_axis(masks, (actions * alive)[..., None].astype(np.intp), axis=2)
    return np.argwhere(alive & ~allowed[..., 0])


class Picture(NamedTuple):
    """One world at one moment, as its game's `frame` and `text` show it."""

    image: np.ndarray | None  # (height, width, 3) uint8
    text: str | None
    time: int
    alive: np.ndarray


class Script(Protocol):
    """A scripted policy, which looks at the worlds themselves and not at observations."""

    def new_stream(self, seed: int | None) -> Any:
        """The random stream that `actions` draws from."""

    def actions(self, stream: Any) -> np.ndarray: ...

    def probabilities(self) -> np.ndarray | None:
        """By (world, agent, action), what `actions` draws from now, if that is known."""


class _OneThread:
    """Compiled code releases the GIL, so a second thread would corrupt the worlds."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        if not self._lock.acquire(False):
            raise RuntimeError("another thread is using these worlds: give each thread its own")

    def __exit__(self, *_: object) -> None:
        self._lock.release()


class Worlds(ABC):
    """The base of `GameWorlds` and `CompiledWorlds`. `config.worlds(...)` makes one.

    With `auto_reset`, a finished world starts again within the same step. With `seats`, only the
    first so many agents count, and a world is finished as soon as they are.
    """

    # These arrays are by (world, agent), and each step writes into them.
    actions: np.ndarray
    alive: np.ndarray  # who takes part in the next step
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    outcomes: Any = None  # Only the compiled games have this and the next.
    energy: Any = None
    # These two are by world.
    over: np.ndarray  # whether the last step ended its episode
    times: np.ndarray  # the steps of its episode so far

    auto_reset: Any
    script_names: tuple[str, ...]  # the references that can play here, beside "random"
    game: Any = None  # the `Game` inside any wrappers
    n_state_flags = 0  # So many features at the start of the global state are always 0 or 1.
    saveable = True
    has_arrivals = False  # whether an agent may join in the middle of an episode
    decodes_in_place = False  # Then each step updates the arrays that `decoded` has given.

    def __init__(self, config: GameConfig, n_worlds: int, seats: int) -> None:
        self.config: Any = config
        self.n_worlds = checked_count("n_worlds", n_worlds, 2**31)
        self.shape, self.seats = (self.n_worlds, config.n_agents), seats or config.n_agents
        self.n_actions, self.observation_space = config.n_actions, config.observation_space
        self.started, self.guard = False, _OneThread()

    def reset(self, seed: Any = None) -> None:
        """Start every world afresh: world `i` from `seed + i`, or from the i-th of a list.

        Without a seed, the worlds go on along their own random streams.
        """
        with self.guard:
            if seed is not None or not self.started:
                self._seed(checked_seeds(fresh_seed() if seed is None else seed, self.n_worlds))
            self.over[:] = True
            self.restart()
        self.started = True

    def require_reset(self) -> None:
        if not self.started:
            raise RuntimeError("call reset() first: there is no episode yet")

    def accept(self, actions: Any) -> None:
        """Check and take a (worlds, agents) array of actions for the next step."""
        self.require_reset()
        given = np.asarray(actions)
        if given.shape != self.shape or given.dtype.kind not in "iu":
            raise ValueError(
                f"actions must be integers of shape {self.shape} (worlds, agents), "
                f"not {given.dtype} of shape {given.shape}"
            )
        if not self._take(given):
            w, i = np.argwhere(((given < 0) | (given >= self.n_actions)) & self.alive)[0]
            who = f"{self.config.agents[i]} in world {w}"
            raise bad_action(who, int(given[w, i]), self.n_actions)
        if (masks := self.action_masks()) is not None:
            for w, i in forbidden(given, self.alive, masks)[:1]:
                raise ValueError(
                    f"action_masks forbids the action {given[w, i]} of {self.config.agents[i]} in "
                    f"world {w}, and allows {np.flatnonzero(masks[w, i]).tolist()}"
                )

    def observations(self) -> np.ndarray:
        """What the next step starts from, as a new array."""
        self.require_reset()
        return self.decoded()[0].copy()

    @cached_property
    def _state_shape(self) -> tuple[int, ...]:
        return self.state_space().shape  # A `Box` is slow to make.

    def global_states(self) -> np.ndarray:
        """The whole of each world, as a float32 row."""
        self.require_reset()
        out = np.empty((self.n_worlds, *self._state_shape), np.float32)
        self.write_states(np.ones(self.n_worlds, np.bool_), out)
        return out

    def map_ids(self) -> np.ndarray:
        self.require_reset()
        return np.zeros(self.n_worlds, np.int64)

    def stepper(self, threads: int) -> Callable[[], None]:
        """A function that does `step` on so many threads. Its caller must hold `guard`."""
        if threads > 1:
            raise ConfigError("threads must be 1: only the woods and LBF, unwrapped, use several")
        return self.step

    def agent_spaces(self, agent: int) -> tuple[spaces.Space, spaces.Discrete]:
        """New spaces for one agent's observations and actions in a single environment."""
        return self.config.observation_space, spaces.Discrete(self.n_actions)

    def set_max_cycles(self, max_cycles: int) -> None:
        self.config = self.config.with_options({"max_cycles": max_cycles})

    def infos(self) -> Callable[[int], dict[str, Any]]:
        """A quick function that gives the current info of an agent in world 0."""
        return lambda agent: {}

    def close(self) -> None:  # noqa: B027
        """Free whatever the game holds outside Python."""

    def __reduce__(self) -> tuple:
        if self.started and not self.saveable:
            raise TypeError(f"{self.config.game} cannot be copied in the middle of an episode")
        arguments = self.config, self.n_worlds, self.auto_reset, self.seats
        return _rebuilt, arguments, self.snapshot() if self.started else None

    def __setstate__(self, saved: Mapping[str, np.ndarray]) -> None:
        self.restore(saved)

    @property
    @abstractmethod
    def played(self) -> np.ndarray:
        """By (world, agent), who took part in the last step."""

    @abstractmethod
    def _seed(self, seeds: np.ndarray) -> None:
        """Set the random streams from a seed for each world."""

    @abstractmethod
    def _take(self, actions: np.ndarray) -> bool:
        """Copy the actions in. False if that of a living agent is out of range."""

    @abstractmethod
    def step(self) -> None:
        """Play `actions`, which the caller has checked."""

    @abstractmethod
    def restart(self) -> None:
        """Begin a new episode in each world that is `over`."""

    @abstractmethod
    def decoded(self) -> tuple[np.ndarray, np.ndarray]:
        """What the next step starts from, and the observations after the last before any reset."""

    @abstractmethod
    def seen(self, final: bool) -> Any:
        """World 0's next or `final` observations by agent, in the types of `agent_spaces`."""

    @abstractmethod
    def first(self) -> np.ndarray:
        """By (world, agent), whether its episode has just begun."""

    @abstractmethod
    def action_masks(self, final: bool = False) -> np.ndarray | None:
        """By (world, agent, action), what may be played next, or before any reset if `final`.

        It is None if the game has no masks.
        """

    @abstractmethod
    def state_space(self) -> spaces.Box: ...

    @abstractmethod
    def write_states(self, chosen: np.ndarray, out: np.ndarray) -> None:
        """Fill the chosen worlds' rows of `out` with their global states."""

    @abstractmethod
    def scene(self, w: int = 0) -> Any:
        """What is drawn of world `w`: a `Picture`, or the `Scene` of a compiled game."""

    @abstractmethod
    def script(self, name: str) -> Script:
        """The reference of this name, or `KeyError`."""

    @abstractmethod
    def counts(self) -> "Counts":
        """New counts of the steps and episodes, for a batch."""

    @abstractmethod
    def tally(self) -> "Tally":
        """A new record of one episode in each world, for a test."""

    @abstractmethod
    def snapshot(self) -> dict[str, np.ndarray]:
        """Copies of all that play changes, the generators included."""

    @abstractmethod
    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        """Copy a snapshot in, or raise `ValueError` and change nothing."""


def _rebuilt(config: GameConfig, *arguments: Any) -> Worlds:
    return config.worlds(*arguments)
