"""The config of a `Game`, and of any game inside wrappers."""

import pickle
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from forage_ma.core.config import RELATIVE, TEAM_RETURN, GameConfig, Measure
from forage_ma.core.errors import GameError, quoted
from forage_ma.core.game_worlds import GameWorlds
from forage_ma.core.options import NONE
from forage_ma.core.recipe import Recipe
from forage_ma.core.stack import Stack, defines, rows_of


class _Facts(NamedTuple):
    """What we can learn of a game only by building one world of it."""

    stack: Stack
    measures: tuple[str, ...]
    curves: tuple[str, ...]
    state_space: spaces.Box


def _check_reset(maker: partial) -> None:
    """Refuse a game whose `reset` ignores its mask, which would spoil episodes without a sign."""
    begins = np.arange(13) == 0  # Few arrays have 13 rows unless they are by world.
    with closing(Stack(len(begins), [maker])) as stack:
        everyone = np.ones(stack.shape, np.bool_)
        try:
            stack.seed(np.arange(len(begins), dtype=np.uint64))
            stack.reset(np.ones_like(begins))
            allowed = stack.action_masks(everyone) if stack.has_masks else everyone[..., None]
            stack.step(allowed.argmax(axis=2), everyone)
            seen, before = stack.observe(everyone)[~begins], rows_of(stack.game, ~begins)
            stack.reset(begins)
            after = rows_of(stack.game, ~begins)
            if np.array_equal(seen, stack.observe(everyone)[~begins]):
                return
        except GameError:  # Real play names such a fault.
            return
    # Observations may be noisy, so an attribute must have changed too.
    for name in before.keys() & after.keys():
        if before[name].tobytes() != after[name].tobytes():
            raise GameError(
                f"{type(stack.game).__name__}.reset changed self.{name} in worlds whose episodes "
                f"go on. Change only the worlds that it is given, as in self.{name}[worlds] = ..."
            )


@dataclass(frozen=True)
class _Unfinished:
    """A config that does not know its time limit yet, and so cannot be a key itself."""

    key: tuple
    config: "OwnConfig" = field(compare=False)


@lru_cache(64)
def _facts_of(unfinished: _Unfinished) -> _Facts:
    config = unfinished.config
    draws = pickle.dumps(np.random.get_state())
    with closing(Stack(1, config.makers)) as stack:
        stack.seed(np.zeros(1, np.uint64))
        stack.reset(np.ones(1, np.bool_))
        stack.observe(stack.alive() if defines(stack.game, "alive") else np.ones(stack.shape, bool))
        states, measures, space = stack.state(), stack.measures(), stack.space
    game = stack.game
    if game.checked and game.saveable and not (config._inner or defines(game, "alive")):
        _check_reset(config.makers[0])
    if game.saveable and draws != pickle.dumps(np.random.get_state()):
        who = " or ".join(type(layer).__name__ for layer in stack.layers)
        raise GameError(f"{who} draws from np.random, so no run could be repeated: use its `rng`")
    if states is None:  # The state is then all the observations, in which the dead read zero.
        bounds = np.minimum(space.low, 0), np.maximum(space.high, 0)
        low, high = (np.tile(bound, stack.shape[1]).astype(np.float32) for bound in bounds)
    else:
        own = getattr(stack.provider("state"), "state_space", None)
        ends = (own.low, own.high) if isinstance(own, spaces.Box) else (-np.inf, np.inf)
        low, high = (np.resize(bound, states.shape[1]).astype(np.float32) for bound in ends)
    curves = tuple(config.curves(measures))
    return _Facts(stack, tuple(measures), curves, spaces.Box(low, high, dtype=np.float32))


class OwnConfig(GameConfig):
    """The options of a scenario that has a `Game` or wrappers.

    If the wrappers go around a compiled game, `inner` is that game's config.
    """

    def __init__(self, scenario: Any, inner: Any, given: Mapping[str, Any]) -> None:
        self.scenario, self._inner, self._given = scenario, inner, dict(given)
        self._recipe: Recipe = scenario.recipe
        self._own = dict(self._recipe.options(**given))
        kind = self._recipe.classes, inner, self._recipe.fixed_ids
        self._facts = _facts_of(_Unfinished((kind, repr(self._own)), self))
        self._stack, self._game = self._facts.stack, self._facts.stack.game
        values = dict(inner) if inner else self._own
        self.team_reward = values["team_reward"]
        limit = values["max_cycles"] or getattr(self._game, "max_cycles", None)
        if not isinstance(limit, int | np.integer) or limit < 1:
            raise GameError(
                f"{type(self._game).__name__}.max_cycles must be the number of steps after which "
                f"time runs out, not {quoted(limit)}"
            )
        self.max_cycles = int(limit)
        # A stored config spells out the game's own time limit, and is still the same world.
        self._key = kind, repr(self._own | {"max_cycles": self.max_cycles})
        if self.score not in (TEAM_RETURN, *self._facts.curves) and not self._is_relative:
            who = f"{type(self._game).__name__}.score"
            raise GameError(f"{who} must be {TEAM_RETURN!r} or a measure, not {quoted(self.score)}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OwnConfig) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        limit = {"max_cycles": self.max_cycles}
        return iter((dict(self._inner or ()) | self._own | limit).items())

    def __getattr__(self, name: str) -> Any:
        """An option is an attribute too."""
        options = vars(self).get("_own", {})
        if name in options:
            return options[name]
        if vars(self).get("_inner") and name in type(self._inner).model_fields:
            return getattr(self._inner, name)
        raise AttributeError(f"this world has no option {name!r}")

    def __repr__(self) -> str:
        return f"{self.scenario.name}({', '.join(f'{n}={quoted(v)}' for n, v in self)})"

    def __reduce__(self) -> tuple:
        return OwnConfig, (self.scenario, self._inner, self._given)

    @cached_property
    def makers(self) -> list[partial]:
        own = self._recipe.makers(dict(self._inner or ()) | self._own)
        return [self._inner.as_game(), *own] if self._inner else own

    def worlds(self, n_worlds: int = 1, auto_reset: bool = True, seats: int = 0) -> GameWorlds:
        return GameWorlds(self, n_worlds, auto_reset, seats)

    def with_options(self, *layers: Mapping[str, Any]) -> Self:
        parts = [self._recipe.split(layer) for layer in layers]
        inner = self._inner and self._inner.with_options(*(part[0] for part in parts))
        given = self._given | {name: value for part in parts for name, value in part[1].items()}
        return type(self)(self.scenario, inner, given)

    def table(self) -> dict[str, Any]:
        fields = self._recipe.options.model_fields
        own = self._recipe.options(**self._given).model_dump(mode="json")
        own |= {} if self._inner else {"max_cycles": self.max_cycles}
        kept = {n: v for n, v in own.items() if v is not None or fields[n].default is not None}
        own = {name: NONE if value is None else value for name, value in kept.items()}
        return own | (self._inner.table() if self._inner else {})

    @property
    def game(self) -> str:
        own_name = getattr(type(self._game), "name", None)
        return str(self._inner.game if self._inner else own_name or self.scenario.root_name)

    @property
    def n_agents(self) -> int:
        return self._stack.shape[1]

    @property
    def agents(self) -> tuple[str, ...]:
        return self._stack.agents

    @property
    def n_actions(self) -> int:
        return self._stack.action_counts[-1]

    @property
    def observation_space(self) -> Any:
        return self._stack.space.new_space()

    @property
    def state_space(self) -> spaces.Box:
        return self._facts.state_space

    @property
    def unwrapped(self) -> Any:
        return self._inner or self

    @property
    def has_masks(self) -> bool:
        return self._stack.has_masks

    @property
    def slow(self) -> bool:
        return getattr(self._game, "slow", False) is True

    @property
    def drawable(self) -> bool:
        drawers = [self._stack.provider(method) for method in ("frame", "text", "scene")]
        return any(getattr(drawer, "drawable", True) for drawer in drawers if drawer is not None)

    @property
    def controls(self) -> Mapping[str, int]:
        """By the name of a key, the action that it plays."""
        found = getattr(self._stack.layers[-1], "keys", None)
        return found if isinstance(found, Mapping) else {}

    @property
    def largest_reward(self) -> float | None:
        return (
            None if self._stack.changes("rewards") else getattr(self._game, "largest_reward", None)
        )

    @property
    def senses(self) -> tuple[str, ...]:
        return tuple(getattr(self._inner or self._game, "senses", ()))

    @property
    def references(self) -> tuple[str, ...]:
        return "random", *(
            self._inner.references[1:] if self._inner and self.scripts else self.scripts
        )

    @property
    def scripts(self) -> tuple[str, ...]:
        """The names of the game's scripted policies, unless a wrapper has changed the actions."""
        same_actions = self._stack.action_counts[0] == self.n_actions
        return tuple(self._game.references) if same_actions else ()

    @property
    def _is_relative(self) -> bool:
        return bool(self._inner and self._inner.score == RELATIVE and self.scripts)

    @property
    def score(self) -> str:
        named = [
            vars(type(layer)).get("score") or getattr(layer, "score", None)
            for layer in self._stack.layers
        ]
        own = next((name for name in reversed(named) if isinstance(name, str)), None)
        return own or (RELATIVE if self._is_relative else TEAM_RETURN)

    @property
    def score_description(self) -> str:
        return getattr(self._game, "score_description", None) or super().score_description

    @property
    def curve_names(self) -> tuple[str, ...]:
        return self._facts.curves

    @property
    def measures(self) -> Mapping[str, Measure]:
        inner = dict(self._inner.measures) if self._inner else {}
        names = [n for n in self._facts.curves if not self._inner or n in self._facts.measures]
        return inner | {
            name: Measure(name.replace("_", " ").capitalize(), "as the game measures it")
            for name in names
        }

    def measured(self, episodes: Mapping[str, np.ndarray], seats: int) -> dict[str, Any]:
        if not self._inner:
            return super().measured(episodes, seats)
        return self._scored(self._inner.measured(episodes, seats))

    def curves(self, measures: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        return self._inner.curves(measures) if self._inner else measures

    def misfit(self, world: GameConfig) -> str | None:
        inner = self._inner and self._inner.misfit(world.unwrapped)
        return inner or super().misfit(world)

    def unread_in_a_run(self, sees_state: bool) -> dict[str, str]:
        alone = {"team_reward": "n_agents is above 1"} if self.n_agents == 1 else {}
        return self._inner.unread_in_a_run(sees_state) if self._inner else alone
