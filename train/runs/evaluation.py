"""Test episodes. Every run is tested on the same worlds, and no training ever meets them."""

import copy
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from forage_ma.config import WorldConfig
from forage_ma.engine.scene import Scene
from forage_ma.engine.state import Outcome
from forage_ma.engine.worlds import Worlds, forager_name
from forage_ma.envs.parallel import checked_action
from forage_ma.envs.single import Policy
from forage_ma.reference.foragers import REFERENCES, ReferenceForagers
from forage_ma.seeds import EVALUATION, derived_seed
from train.runs.policy import RunPolicy

Player = RunPolicy | Policy | str  # A name is that of a reference forager.
PLAYS = {"sampled": False, "greedy": True}
LONGEST_TEST = 20_000  # steps, so that a world without a real time limit can be tested
_SLOTS_AT_ONCE, _CELLS_AT_ONCE = 2**14, 2**26


def episode_seed(episode: int, seed: int = 0) -> int:
    """The world seed of a test episode. Runs are tested with `seed` 0."""
    return derived_seed(seed, EVALUATION) + episode


def _chooser(player: Player, worlds: Worlds, seed: int, greedy: bool) -> Callable[[Any], Any]:
    """A function from a mask of foragers to their actions."""
    if isinstance(player, str):
        reference = ReferenceForagers(player, worlds, seed)
        return lambda acting: reference.actions()[acting]
    if isinstance(player, RunPolicy):
        policy = copy.copy(player)
        policy.reseed(seed)
        return lambda acting: policy._choose(worlds.views[acting], acting.nonzero()[1], greedy)

    def ask(acting: np.ndarray) -> list[int]:
        names = [forager_name(i) for i in acting.nonzero()[1].tolist()]
        seen = worlds.layout.observations(worlds.views[acting])
        actions = player.act(dict(zip(names, seen, strict=True)), greedy=greedy)
        return [checked_action(name, actions.get(name), worlds.n_actions) for name in names]

    return ask


def play(
    player: Player, worlds: Worlds, seed: int, greedy: bool, others: str | None
) -> Iterator[np.ndarray]:
    """One episode in each world. Yields at the start and after each step, with who just played.

    Among `others` the player is forager 0 alone.
    """
    worlds.reset(seed)
    choose = _chooser(player, worlds, seed, greedy)
    co_players = ReferenceForagers(others, worlds, seed ^ 1) if others else None
    seats = np.arange(worlds.shape[1]) < (1 if others else worlds.shape[1])
    yield np.zeros(worlds.shape, np.bool_)
    for _ in range(worlds.config.max_cycles):
        acting = worlds.alive & seats
        if not acting.any():
            return
        if co_players:
            worlds.actions[:] = co_players.actions()
        worlds.actions[acting] = choose(acting)
        worlds.step()
        yield acting


def _batch_size(world: WorldConfig) -> int:
    return max(1, min(_SLOTS_AT_ONCE // world.n_agents, _CELLS_AT_ONCE // world.cells.size))


def scores(
    player: Player,
    world: WorldConfig,
    episodes: int,
    greedy: bool = False,
    others: str | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Means per forager and episode. docs/runs.md defines each."""
    # A user's policy may have a memory, so it sees its episodes one after another.
    at_once = _batch_size(world) if isinstance(player, RunPolicy | str) else 1
    seats = slice(1 if others else None)
    parts, worlds = [], None
    for first in range(0, episodes, at_once):
        size = min(at_once, episodes - first)
        if worlds is None or worlds.n_worlds != size:
            worlds = Worlds(world, size, auto_reset=False)
        returns, counts = np.zeros(worlds.shape), np.zeros((*worlds.shape, len(Outcome)))
        bins = np.arange(returns.size) * len(Outcome)
        steps = play(player, worlds, episode_seed(first, seed), greedy, others)
        for played in islice(steps, LONGEST_TEST + 1):
            if played.any():
                returns += worlds.rewards
                counts.ravel()[bins + worlds.outcomes.ravel()] += 1
        starved = worlds.state.starved.reshape(worlds.shape).copy()
        parts.append((returns[:, seats], counts[:, seats], starved[:, seats]))
    returns, counts, starved = map(np.concatenate, zip(*parts, strict=True))
    food, moves = counts[..., Outcome.FOOD], counts[..., 1:].sum(axis=-1)
    return {
        "return": float(returns.mean()),
        "food": float(food.mean()),
        "steps": float(moves.mean()),
        "success_rate": float((food > 0).mean()),
        "survival": float(1 - starved.mean()),
        "gini": float(gini(food).mean()),
        "outcomes": {
            outcome.name.lower(): float(counts[..., outcome].sum() / moves.sum())
            for outcome in Outcome
            if outcome
        },
        "episodes": episodes,
    }


def gini(amounts: np.ndarray) -> np.ndarray:
    """Each row's Gini coefficient: 0 if all have the same, 1 - 1/n if one has everything."""
    n = amounts.shape[1]
    spread = np.sort(amounts, axis=1) @ (2 * np.arange(1, n + 1) - n - 1)
    return spread / (n * np.maximum(amounts.sum(axis=1), 1))


def results(
    player: RunPolicy | Policy, world: WorldConfig, episodes: int, seed: int = 0
) -> dict[str, Any]:
    """The `evaluation` and `references` of a summary."""
    others = player.others if isinstance(player, RunPolicy) else None
    if world.max_cycles > LONGEST_TEST:
        warnings.warn(f"test episodes are cut off after {LONGEST_TEST:,} steps", stacklevel=3)
    return {
        "evaluation": {
            name: scores(player, world, episodes, greedy, others, seed)
            for name, greedy in PLAYS.items()
        },
        "references": {
            name: scores(name, world, episodes, False, others, seed) for name in REFERENCES
        },
    }


def episode_scenes(policy: RunPolicy, episode: int = 0, greedy: bool = False) -> Iterator[Scene]:
    """A test episode: the scene at its start, and after each step."""
    worlds = Worlds(policy.world, auto_reset=False)
    for _ in play(policy, worlds, episode_seed(episode), greedy, policy.others):
        yield worlds.scene()


def visits(policy: RunPolicy, episodes: int = 32, most_steps: int = 1_000) -> np.ndarray:
    """(height, width): how often the policy's foragers ended a move on each cell."""
    world = policy.world
    worlds = Worlds(world, min(episodes, _batch_size(world)), auto_reset=False)
    counts = np.zeros(world.cells.shape, np.int64)
    steps = play(policy, worlds, episode_seed(0), False, policy.others)
    for _, played in zip(range(most_steps + 1), steps, strict=False):
        x, y = worlds.positions()
        np.add.at(counts, (y[played], x[played]), 1)
    return counts
