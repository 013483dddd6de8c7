"""A trained policy, whichever learner made it. `policy.npz` holds it as these arrays.

- `ippo`, `recurrent_ppo` and `mappo` have `actor.0.weight` (outputs, inputs), `actor.0.bias` and so
  on by layer, with ReLUs between, and the same for `critic`. A GRU adds `gru.weight_ih` (inputs, 3
  × width) and `gru.weight_hh`, and a central critic adds `state_weight`.
- `dqn`, `vdn` and `qmix` have `q.*` in the same way, `epsilon` or `temperature`, and `mixer.*`.
- `ppo` has `actor.*` and `critic.*` with a first axis for the policies, of which there is one or
  one for each agent. Its hidden layers use tanh.
- The tables have a row for each observation. `views` is that observation packed into 64-bit words,
  and `owners` says whose policy it belongs to. `qlearning` adds `q_values`, and `actor_critic` adds
  `preferences` and `values`.
- `zcs` has each rule's mask and bits in `cares` and `values`, and its `actions` and `strengths`.
"""

import copy
import os
import warnings
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np

from forage_ma import Actor
from forage_ma.core.actors import Player, Seats, checked_actions, wanted
from forage_ma.core.config import GameConfig
from forage_ma.core.errors import ConfigError, quoted
from forage_ma.core.scenario import reference_names
from forage_ma.core.seeds import fresh_seed
from forage_ma.core.state_dicts import StateDict, is_sound
from train.run.evaluation.acting import Acting, Asked
from train.run.evaluation.partners import Partners, step_in
from train.run.folder import (
    CONFIG,
    OTHERS,
    POLICY,
    RunError,
    RunFolder,
    roles_of,
    runs_in,
)
from train.run.learner import Algorithm
from train.run.plug_ins import check_unedited
from train.run.registry import algorithm_of
from train.run.settings import Settings, check_fit, completed


class RunPolicy:
    """A trained policy, as `train.load_policy` gives it. It is both an `Actor` and a `Policy`.

    It can play in any world with the same game, observations and actions. If each agent has its own
    policy, that world may have no more agents than in training.

    Attributes:
        label: The learner's name, and whether the agents share one policy.
        world: The options of the world that it trained in.
        test_world: The options of the world that it was tested in.
    """

    def __init__(
        self,
        algorithm: Algorithm,
        settings: Settings,
        arrays: StateDict,
        folder: RunFolder | None = None,
    ) -> None:
        if not is_sound(arrays):
            raise ValueError("it holds numbers that are not finite")
        self.algorithm, self.sharing = algorithm.name, settings.sharing
        self.label = f"{self.algorithm} ({self.sharing})"
        self.world: GameConfig = settings.world
        self.test_world: GameConfig = settings.tested_in  # `world`, unless the run had another
        # The co-players that it was trained among, as its option `others` names them.
        self.others: str | tuple[str, ...] | None = settings.others
        self._seats = settings.seats
        self._actor = algorithm.actor(self.world, algorithm.options(**settings.learner), arrays)
        if not isinstance(self._actor, Actor):
            raise RunError(
                f"the actor of {self.algorithm} needs `initial_state` and `step`, as "
                f"forage_ma.Actor has; {quoted(self._actor)} has not"
            )
        self.whole_worlds = bool(getattr(self._actor, "whole_worlds", False))
        self._folder, self._is_seated = folder, False
        self._packing = self.world.packing
        self._numbers = {name: n for n, name in enumerate(self.world.agents)}
        self.reseed(0)

    def initial_state(self, shape: tuple[int, int], seed: int) -> Any:
        """The state that `step` begins with. `shape` is (worlds, agents)."""
        return self._actor.initial_state(shape, seed)

    def step(
        self,
        state: Any,
        observations: np.ndarray,
        first: np.ndarray,
        greedy: bool = False,
        *,
        alive: np.ndarray | None = None,
        action_masks: np.ndarray | None = None,
    ) -> tuple[np.ndarray, Any]:
        """The actions by (world, agent), and the next state, as `forage_ma.Actor.step` gives them.

        A game that forbids some actions needs `action_masks`. Only a network that looks across the
        agents of a world needs `alive`.
        """
        observations, first = np.asarray(observations), np.asarray(first, np.bool_)
        if observations.ndim != 3 or first.shape != observations.shape[:2]:
            raise ValueError(
                "step() takes observations by (world, agent, feature) and first by (world, "
                f"agent), not the shapes {observations.shape} and {first.shape}"
            )
        if not self._is_seated:
            self.check_number(first.shape[1] - 1)
            self.check_together(first.shape[1], self.world)
            self._check_masks(action_masks, "batch.action_masks")
        alive = np.ones(first.shape, np.bool_) if alive is None else np.asarray(alive, np.bool_)
        masks = None if action_masks is None else np.asarray(action_masks, np.bool_)
        more = wanted(self._actor.step, alive=alive, action_masks=masks)
        result = self._actor.step(state, self._as_trained(observations), first, greedy, **more)
        if masks is not None:
            checked_actions(self._actor, result, alive, self.world.n_actions, masks)
        return result

    def _step_in(self, worlds: np.ndarray, state: Any, seen: np.ndarray, *more: Any) -> Any:
        return step_in(self._actor, worlds, state, self._as_trained(seen), *more)

    def _as_trained(self, observations: np.ndarray) -> np.ndarray:
        return self._packing.as_own(observations) if self._packing else observations

    def _check_masks(self, masks: Any, source: str) -> None:
        if masks is None and self.world.has_masks:
            raise ValueError(f"{self.world.game} forbids some actions: pass action_masks={source}")

    def last_probabilities(self, state: Any) -> np.ndarray | None:
        """The probabilities of the last `step`, if the actor tells them. See `forage_ma.Actor`."""
        actor = self._actor
        return actor.last_probabilities(state) if hasattr(actor, "last_probabilities") else None

    def seated(self, seats: Seats) -> Self:
        self.check_fit(seats.worlds.config, int(seats.foragers.max()) + 1)
        self.check_together(len(seats.foragers), seats.worlds.config)
        policy = copy.copy(self)
        policy._is_seated = True
        if hasattr(self._actor, "seated"):
            policy._actor = self._actor.seated(seats)
        return policy

    def reseed(self, seed: int | None) -> None:
        """Restart the random stream that `act` draws from."""
        self._acting = Acting(self._actor, fresh_seed() if seed is None else seed)

    def reset(self) -> None:
        """Clear the memory behind `act`. Call it before each episode."""
        self._acting.forget()

    def act(
        self,
        observations: Mapping[str, Any],
        greedy: bool = False,
        *,
        action_masks: Mapping[str, Any] | None = None,
    ) -> dict[str, int]:
        """An action for each agent in PettingZoo's dict of observations, sampled or else the best.

        A game that forbids some actions needs a dict of each agent's `infos[agent]["action_mask"]`.
        """
        if not isinstance(observations, Mapping):
            raise ValueError(
                "act() takes one world's dict of observations. For a batch's array use "
                "step(state, observations, first), with a state from initial_state(shape, seed)"
            )
        if not observations:
            return {}
        self._check_masks(action_masks, '{agent: infos[agent]["action_mask"] for agent in infos}')
        names, numbers = list(observations), np.array(list(map(self._number, observations)))
        rows = self._as_trained(np.array(list(observations.values())).reshape(len(names), -1))
        masks = None
        if action_masks is not None:  # An agent may have fewer actions than the others.
            masks = np.zeros((len(names), self.world.n_actions), np.bool_)
            for row, name in zip(masks, names, strict=True):
                row[: len(action_masks[name])] = action_masks[name]
        asked, world = Asked(names, numbers, rows, masks), self.world
        if self.whole_worlds:
            width = self._seats if self.others and numbers.max() < self._seats else world.n_agents
            actions = self._acting.together(asked, greedy, world, width)
        else:
            # An actor that has `seated` is told its seats. Any other may go by an agent's column.
            width = 1 if hasattr(self._actor, "seated") else world.n_agents
            width = self._seats if self.sharing == "independent" else width
            actions = self._acting.each_alone(asked, greedy, world, width)
        return dict(zip(names, actions, strict=True))

    def _number(self, name: str) -> int:
        """An agent's number. A shared policy accepts any name, and takes an unknown one for 0."""
        number = self._numbers.get(name)
        if self.sharing == "independent" and (number is None or number >= self._seats):
            raise self._no_policy(quoted(name))
        return number or 0

    def check_number(self, number: int) -> None:
        if self.sharing == "independent" and not 0 <= number < self._seats:
            raise self._no_policy(f"agent number {number}")

    def _no_policy(self, who: str) -> ValueError:
        own = self.world.agents[: self._seats]
        return ValueError(
            f"this run has a policy each for {own[0]} to {own[-1]}, and none for {who}"
        )

    def check_together(self, n_seats: int, world: GameConfig) -> None:
        """Refuse so many seats of `world`, if that would split an actor that looks across them."""
        if self.whole_worlds and n_seats < min(self._seats, world.n_agents):
            raise ConfigError(
                f"the policy {self.label} looks across the {self._seats} agents that it trained "
                f"with, so it cannot play only {n_seats} of {world.n_agents} seats"
            )

    def on_map(
        self, forager: int = 0, greedy: bool = False, map_id: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """In the woods, the probabilities and values of a forager that is alone on each cell.

        It has full energy, and all the food is in place. The arrays are by [y, x, action] and by
        [y, x], as `forage_ma.policy_figure` takes them.
        """
        from train.woods.cells import on_map  # It imports this module.

        return on_map(self, forager, greedy, map_id)

    def moved_to(self, world: GameConfig) -> Self:
        """This policy for another world, if it can play there."""
        self.check_fit(world, world.n_agents)
        moved = copy.copy(self)
        moved.world = moved.test_world = world
        moved._numbers = {name: n for n, name in enumerate(world.agents)}
        moved._acting = self._acting.fork()
        return moved

    def check_fit(self, world: GameConfig, n_seats: int) -> None:
        """Raise `ConfigError` unless it can play the first `n_seats` agents of `world`."""
        opening = f"the policy {self.label} does not fit"
        check_fit(opening, self.world, self.sharing, world, n_seats)
        if self.sharing == "independent" and n_seats > self._seats:
            raise ConfigError(f"{opening}: it has a policy for only {self._seats} of the seats")
        if self.world.has_masks and not world.has_masks:
            warnings.warn(
                f"{self.label} was trained with action masks, and this world has none, so it may "
                "choose actions that it has learned nothing about",
                stacklevel=1,
            )

    def co_players(self) -> Player | None:
        """The co-players that it was trained among, loaded and ready to play."""
        return co_players_of(self.others, self._folder)


def co_players_of(others: str | tuple[str, ...] | None, folder: RunFolder | None) -> Player | None:
    """Load a run's co-players. Other runs' policies come from its own copies, if it has those."""
    players: list[Player] = []
    for role, name in roles_of(others).items():
        source = folder.source(role, name) if folder else Path(name)
        if name in reference_names():
            players.append(name)
        elif source.is_dir():
            players += map(load_policy, [source] if role == OTHERS else runs_in(source))
        else:
            raise ConfigError(
                f"others must be {', '.join(reference_names())} or a run folder, not {source}"
            )
    return Partners(players) if len(players) > 1 else next(iter(players), None)


def load_policy(
    run_dir: str | os.PathLike, seed: int = 0, *, steps: int | None = None
) -> RunPolicy:
    """The policy of a finished run. `seed` starts the stream that `act` draws from.

    With `steps` it is the latest that `keep_policies` stored by then, also in an unfinished run.
    """
    folder = RunFolder(run_dir)
    algorithm = algorithm_of(folder)
    check_unedited(folder, algorithm)
    policy = stored_policy(folder, algorithm, POLICY if steps is None else _kept(folder, steps))
    policy.reseed(seed)
    return policy


def stored_policy(folder: RunFolder, algorithm: Algorithm, file: str = POLICY) -> RunPolicy:
    stored = folder.settings()
    with folder.reading(CONFIG):
        settings = completed(algorithm.options, stored)
    arrays = folder.arrays(file)
    with folder.reading(file):
        return RunPolicy(algorithm, settings, arrays, folder)


def _kept(folder: RunFolder, steps: Any) -> str:
    if isinstance(steps, bool) or not (isinstance(steps, Real) and float(steps) >= 0):
        raise ConfigError(f"steps must be a number from 0, not {quoted(steps)}")
    files = [file for step, file in folder.kept_policies().items() if step <= float(steps)]
    if not files:
        raise RunError(
            f"{folder.path} has kept no policy by step {steps:,}: that takes a run with "
            "eval_points and keep_policies"
        )
    return files[-1]
