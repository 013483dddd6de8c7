"""Counts of steps and episodes, kept in compiled code while a learner trains."""

from typing import NamedTuple

import numpy as np

from forage_ma.engine.compiled import ONE, primitive
from forage_ma.engine.rules import slots
from forage_ma.engine.state import Outcome, Report, State

# What is summed for each forager's life, that is, its part in one episode.
RETURN, FOOD, MOVES, FED, LIVES = range(5)

TOTALS = np.dtype(
    [
        ("steps", np.int64),  # moves of living learners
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


def new_tally(n_slots: int) -> Tally:
    counts = np.zeros(n_slots, np.int32)
    return Tally(np.zeros(1, TOTALS), np.zeros(n_slots), counts, counts.copy())


@primitive
def count_step(s: State, out: Report, tally: Tally) -> None:
    totals, solo, moves = tally.totals[0], s.rules[0].solo, 0
    for n in range(len(out.outcomes)):
        played = out.outcomes[n] != Outcome.NONE
        tally.returns[n] += out.rewards[n]
        tally.food[n] += out.outcomes[n] == Outcome.FOOD
        tally.moves[n] += played
        moves += played
    totals.steps += len(s.worlds) if solo else moves
    for w in range(np.uint64(len(s.worlds))):
        if not out.over[w]:
            continue
        first, end = slots(s, w)
        last, earned = first + ONE if solo else end, 0.0
        for n in range(first, last):
            earned += tally.returns[n]
            totals.sums[FOOD] += tally.food[n]
            totals.sums[MOVES] += tally.moves[n]
            totals.sums[FED] += tally.food[n] > 0
        for n in range(first, end):
            tally.returns[n] = tally.food[n] = tally.moves[n] = 0
        totals.sums[RETURN] += earned
        totals.sums[LIVES] += last - first
        totals.last_return = earned / (last - first)
        if totals.episodes == 0 or totals.last_return > totals.best_return:
            totals.best_return = totals.last_return
        totals.episodes += 1
