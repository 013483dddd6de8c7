"""PPO's experience, with each observation stored as the row of a distinct view.

The networks are fixed during a rollout, so they run once for each view, when it is first met.
"""

from typing import NamedTuple

import numpy as np

from forage_ma.engine.compiled import ONE, Unsigned, kernel, primitive
from forage_ma.engine.episode_counts import EpisodeCounts, count_step
from forage_ma.engine.index import Index, ViewIndex, row_of
from forage_ma.engine.rng import below, uniform
from forage_ma.engine.rules import slots
from forage_ma.engine.state import State, StepBuffers
from forage_ma.engine.stepping import step_worlds
from forage_ma.limits import memory_for
from forage_ma.reference.foragers import ReferenceForagers
from train.learners.ppo import NetworkPolicy, PPOOptions
from train.runs.learner import Learner

NO_ROW = -1


class Rollout(NamedTuple):
    """(steps, slots) each."""

    rows: np.ndarray  # int32: the view acted on; NO_ROW in a dead slot or a co-player's
    actions: np.ndarray  # uint8
    rewards: np.ndarray  # float32, scaled
    following: np.ndarray  # int32: the view that followed, even on a time-out; NO_ROW on a death
    continues: np.ndarray  # bool: the life continues in the next step


class Samples(NamedTuple):
    """The living learners' moves, flat."""

    rows: np.ndarray  # int64
    actions: np.ndarray  # int64
    values: np.ndarray  # float32, as are the rest
    log_probs: np.ndarray
    advantages: np.ndarray
    returns: np.ndarray


def empty_samples(size: int) -> Samples:
    return Samples(*np.empty((2, size), np.int64), *np.empty((4, size), np.float32))


@primitive
def _find_rows(
    s: State, out: StepBuffers, index: Index, independent: bool, w: Unsigned, rows: np.ndarray
) -> None:
    first, end = slots(s, w)
    for n in range(first, first + ONE if s.rules[0].solo else end):
        if s.alive[n]:
            rows[n] = row_of(index, (n - first) * np.uint64(independent), out.views, n)


@kernel
def _start(s: State, out: StepBuffers, index: Index, independent: bool, rows: np.ndarray) -> None:
    for w in range(np.uint64(len(s.worlds))):
        _find_rows(s, out, index, independent, w, rows)


@kernel
def _step(
    s: State,
    out: StepBuffers,
    counts: EpisodeCounts,
    rng: np.ndarray,
    index: Index,
    independent: bool,
    cumulative_probs: np.ndarray,
    scale: float,
    rollout: Rollout,
    t: int,
) -> None:
    """Draw actions from each row's `cumulative_probs`, play them, and record step `t`."""
    rows, next_rows = rollout.rows[t], rollout.rows[t + 1]
    for n in range(len(rows)):
        if rows[n] != NO_ROW:
            row, draw, action = np.uint32(rows[n]), np.float32(uniform(rng[0])), 0
            for passed in range(cumulative_probs.shape[1] - 1):
                action += cumulative_probs[row, passed] <= draw
            out.actions[n] = rollout.actions[t, n] = action
    step_worlds(s, out, np.int64(0), len(s.worlds))
    count_step(s, out, counts)
    for n in range(np.uint64(len(rows))):
        following = np.int64(NO_ROW)
        if rows[n] != NO_ROW and not out.terminated[n]:
            policy_id = index.policy_ids[np.uint32(rows[n])]
            following = np.int64(row_of(index, policy_id, out.final_views, n))
        rollout.rewards[t, n] = scale * out.rewards[n]
        rollout.following[t, n] = next_rows[n] = following
        rollout.continues[t, n] = following != NO_ROW and not out.truncated[n]
    for w in range(np.uint64(len(s.worlds))):
        if out.over[w]:
            _find_rows(s, out, index, independent, w, next_rows)


@kernel
def compute_gae(
    rollout: Rollout,
    steps: int,
    values: np.ndarray,
    log_probs: np.ndarray,
    gamma: float,
    gae_lambda: float,
    carried: np.ndarray,
    out: Samples,
) -> int:
    """Generalised advantage estimation. Fills `out`, and gives the number of samples."""
    size = 0
    for t in range(steps - 1, -1, -1):
        for n in range(rollout.rows.shape[1]):
            row, following = rollout.rows[t, n], rollout.following[t, n]
            if row == NO_ROW:
                continue
            future = 0.0 if following == NO_ROW else values[following]
            td_error = rollout.rewards[t, n] + gamma * future - values[row]
            carried[n] = td_error + gamma * gae_lambda * carried[n] * rollout.continues[t, n]
            out.rows[size], out.actions[size] = row, rollout.actions[t, n]
            out.values[size], out.log_probs[size] = (
                values[row],
                log_probs[row, rollout.actions[t, n]],
            )
            out.advantages[size], out.returns[size] = carried[n], carried[n] + values[row]
            size += 1
    return size


@kernel
def shuffle(order: np.ndarray, rng: np.ndarray) -> None:
    for n in range(1, len(order)):
        other = below(rng[0], n + 1) if n < 2**23 else np.uint32(uniform(rng[0]) * (n + 1))
        order[n], order[other] = order[other], order[n]


@kernel
def gather(
    samples: Samples, picks: np.ndarray, places: np.ndarray, distinct: np.ndarray, out: Samples
) -> int:
    """Copy a minibatch to `out`, whose `rows` then index the `distinct` rows in it.

    `places` is scratch, NO_ROW before and after. Gives the number of distinct rows.
    """
    size = 0
    for n in range(len(picks)):
        pick = np.uint64(picks[n])
        row = np.uint64(samples.rows[pick])
        if places[row] == NO_ROW:
            places[row], distinct[size] = size, row
            size += 1
        out.rows[n], out.actions[n] = places[row], samples.actions[pick]
        out.values[n], out.log_probs[n] = samples.values[pick], samples.log_probs[pick]
        out.advantages[n], out.returns[n] = samples.advantages[pick], samples.returns[pick]
    for row in distinct[:size]:
        places[row] = NO_ROW
    return size


class Collector:
    def __init__(self, learner: Learner, options: PPOOptions) -> None:
        self._learner, self._options = learner, options
        worlds = learner.worlds
        self.index = ViewIndex(worlds.layout.n_words)
        self.co_players = None
        if options.sharing == "single":
            seed = int(learner.rng["rng"][0])
            self.co_players = ReferenceForagers(options.others, worlds, seed)
        shape = options.n_steps + 1, worlds.alive.size
        what = f"a rollout of {options.n_steps:,} steps of {shape[1]:,} foragers"
        with memory_for(what, 100 * shape[0] * shape[1], "lower n_steps or n_worlds"):
            kinds = np.int32, np.uint8, np.float32, np.int32, np.bool_
            self.rollout = Rollout(*(np.zeros(shape, kind) for kind in kinds))
            self._samples = empty_samples(shape[0] * shape[1])

    def collect(self, policy: NetworkPolicy) -> Samples:
        """Play `n_steps`, or fewer if the budget ends first."""
        learner, options, index, rollout = self._learner, self._options, self.index, self.rollout
        worlds, independent = learner.worlds, options.sharing == "independent"
        s, out, n_slots = worlds.state, worlds.buffers, worlds.alive.size
        index.clear()
        index.reserve(n_slots)
        rollout.rows[0] = NO_ROW
        _start(s, out, index.arrays, independent, rollout.rows[0])
        log_probs = cumulative_probs = np.empty((0, worlds.n_actions), np.float32)
        known = steps = 0
        while steps < options.n_steps and learner.progress < 1:
            index.reserve(2 * n_slots)
            if len(cumulative_probs) < index.room:
                log_probs, cumulative_probs = (
                    np.resize(a, (index.room, a.shape[1])) for a in (log_probs, cumulative_probs)
                )
            if known < len(index):
                new, known = slice(known, len(index)), len(index)
                logits = policy.outputs("actor", index.views[new], index.policy_ids[new])
                logits -= logits.max(axis=1, keepdims=True)
                sums = np.exp(logits).cumsum(axis=1)
                log_probs[new], cumulative_probs[new] = (
                    logits - np.log(sums[:, -1:]),
                    sums / sums[:, -1:],
                )
            if self.co_players:
                worlds.actions[:] = self.co_players.actions()
            tables = index.arrays, independent, cumulative_probs, options.reward_scale
            _step(s, out, learner.counts, learner.rng, *tables, rollout, steps)  # type: ignore[arg-type]
            steps += 1
        parts = [slice(n, n + 4_096) for n in range(0, len(index), 4_096)]
        values = [
            policy.outputs("critic", index.views[n], index.policy_ids[n])[:, 0] for n in parts
        ]
        discounts = options.gamma, options.gae_lambda
        size = compute_gae(
            rollout,
            steps,
            np.concatenate(values),
            log_probs,
            *discounts,
            np.zeros(n_slots),
            self._samples,
        )
        return Samples(*(array[:size] for array in self._samples))
