"""Counts of steps and episodes, kept in compiled code while a learner trains."""

from typing import NamedTuple

import numpy as np

from forage_ma.engine.compiled import ONE, Unsigned, primitive
from forage_ma.engine.rules import slots
from forage_ma.engine.state import Outcome, Report, State

# What is summed for each forager's life, that is, its part in one episode.
RETURN, FOOD, MOVES, FED, LIVES = range(5)

TOTALS = np.dtype(
    [
        ("steps", np.int64),  # moves of living learners
        ("food", np.int64),  # that they ate
        ("episodes", np.int64),
        ("sums", np.float64, 5),  # over the lives of finished episodes
        ("last_return", np.float64),  # of an episode, per forager
        ("best_return", np.float64),
    ]
)


class Tally(NamedTuple):
    """In solo worlds only forager 0 counts."""

    totals: np.ndarray  # (1,) TOTALS
    returns: np.ndarray  # (slots,) float64: in the running episode
    food: np.ndarray  # (slots,) int32
    moves: np.ndarray  # (slots,) int32
    shortened: np.ndarray  # (worlds,) bool: the running episode's steps count, but not its results


def new_tally(n_worlds: int, n_agents: int) -> Tally:
    counts = np.zeros(n_worlds * n_agents, np.int32)
    shortened = np.zeros(n_worlds, np.bool_)
    return Tally(np.zeros(1, TOTALS), np.zeros(len(counts)), counts, counts.copy(), shortened)


@primitive
def _count_episode(tally: Tally, first: Unsigned, end: Unsigned) -> None:
    totals, earned = tally.totals[0], 0.0
    for n in range(first, end):
        earned += tally.returns[n]
        totals.sums[FOOD] += tally.food[n]
        totals.sums[MOVES] += tally.moves[n]
        totals.sums[FED] += tally.food[n] > 0
    totals.sums[RETURN] += earned
    totals.sums[LIVES] += end - first
    totals.last_return = earned / (end - first)
    if totals.episodes == 0 or totals.last_return > totals.best_return:
        totals.best_return = totals.last_return
    totals.episodes += 1


@primitive
def count_step(s: State, out: Report, tally: Tally) -> None:
    totals, solo, moves, meals = tally.totals[0], s.rules[0].solo, 0, 0
    for n in range(len(out.outcomes)):
        played, ate = out.outcomes[n] != Outcome.NONE, out.outcomes[n] == Outcome.FOOD
        tally.returns[n] += out.rewards[n]
        tally.food[n] += ate
        tally.moves[n] += played
        moves, meals = moves + played, meals + ate
    if solo:
        moves, meals = len(s.worlds), 0
        for n in range(0, len(out.outcomes), s.rules[0].n_agents):
            meals += out.outcomes[n] == Outcome.FOOD
    totals.steps += moves
    totals.food += meals
    for w in range(np.uint64(len(s.worlds))):
        if not out.over[w]:
            continue
        first, end = slots(s, w)
        if not tally.shortened[w]:
            _count_episode(tally, first, first + ONE if solo else end)
        tally.shortened[w] = False
        for n in range(first, end):
            tally.returns[n] = tally.food[n] = tally.moves[n] = 0
