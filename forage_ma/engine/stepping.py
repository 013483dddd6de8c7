"""Whole steps: play the moves, report them, and begin new episodes."""

from typing import Any

import numpy as np

from forage_ma.engine.compiled import ONE, Unsigned, kernel, primitive
from forage_ma.engine.intrinsics import eight_around
from forage_ma.engine.rules import draw_order, play, restart, reward, slots
from forage_ma.engine.sensing import LAST_ACTION_SHIFT, cell_codes, view_word
from forage_ma.engine.state import Outcome, State, StepBuffers

# A step goes over a block of about this many slots in several plain passes. The block stays in
# the first-level cache, and the compiler can vectorise the passes that only copy and mask.
_BLOCK = 512
_NOTHING = np.uint64(0)


@primitive
def _report_moves(s: State, out: StepBuffers, first: Unsigned, end: Unsigned) -> None:
    for n in range(first, end):
        played = s.outcome[n] != Outcome.NONE
        out.outcomes[n] = s.outcome[n]
        out.terminated[n] = played & (not s.alive[n])
        out.truncated[n] = False
    for n in range(first, end):
        out.energy[n] = s.energy[n] * (s.outcome[n] != Outcome.NONE)
    if s.rules[0].energy_reward:
        for n in range(first, end):
            out.rewards[n] = reward(s, n)
    else:
        for n in range(first, end):
            out.rewards[n] = s.fitness[n]


@primitive
def _share_rewards(s: State, out: StepBuffers, w: Unsigned) -> None:
    first, end = slots(s, w)
    total, players = 0.0, 0
    for n in range(first, end):
        total += out.rewards[n]
        players += s.outcome[n] != Outcome.NONE
    for n in range(first, end):
        if s.outcome[n] != Outcome.NONE:
            out.rewards[n] = total / players


@primitive
def _report_plain_views(s: State, out: StepBuffers, first: Unsigned, end: Unsigned) -> None:
    """`_report_views` for the usual 8 neighbours on a flat map, read a row at a time."""
    stride, n_agents = s.rules[0].stride, s.rules[0].n_agents
    w, next_world = first, (first + ONE) * n_agents
    for n in range(first * n_agents, end * n_agents):
        if n == next_world:
            w, next_world = w + ONE, next_world + n_agents
        out.final_views[n] = eight_around(s.grid, w, s.cell[n], stride)
    for n in range(first * n_agents, end * n_agents):
        view = cell_codes(out.final_views[n])
        out.final_views[n] = view if s.outcome[n] != Outcome.NONE else _NOTHING
        out.views[n] = view if s.alive[n] else _NOTHING


@primitive
def _report_views(s: State, out: StepBuffers, w: Unsigned) -> None:
    first, end = slots(s, w)
    rules = s.rules[0]
    words, fresh = rules.n_words, rules.fresh_words
    for n in range(first, end):
        at, played = n * words, s.outcome[n] != Outcome.NONE
        for k in range(fresh):
            out.final_views[at + k] = view_word(s, w, n, k) if played else _NOTHING
        if rules.sees_last_action and played:
            out.final_views[at + fresh - ONE] |= (out.actions[n] + ONE) << LAST_ACTION_SHIFT
        for k in range(at + fresh, at + words):  # The view before this step becomes the history.
            out.final_views[k] = out.views[k - fresh]
        for k in range(at, at + words):
            out.views[k] = out.final_views[k] if s.alive[n] else _NOTHING


@primitive
def begin(s: State, out: StepBuffers, w: Unsigned) -> None:
    """Start an episode, and show its first views."""
    restart(s, w)
    first, end = slots(s, w)
    words = s.rules[0].n_words
    for n in range(first, end):
        for k in range(words):
            out.views[n * words + k] = view_word(s, w, n, k)


@primitive
def _finish(s: State, out: StepBuffers, w: Unsigned) -> None:
    rules = s.rules[0]
    first, end = slots(s, w)
    if s.worlds[w].time >= rules.max_cycles:
        for n in range(first, end):
            out.truncated[n] = s.alive[n]
    if rules.auto_reset:
        begin(s, out, w)


@primitive
def _step_block(s: State, out: StepBuffers, first: Unsigned, end: Unsigned) -> None:
    rules = s.rules[0]
    if rules.shuffle:
        for w in range(first, end):
            draw_order(s, w)
    for w in range(first, end):
        play(s, w, out.actions)
    _report_moves(s, out, first * rules.n_agents, end * rules.n_agents)
    if rules.team_reward:
        for w in range(first, end):
            _share_rewards(s, out, w)
    if rules.plain_view:
        _report_plain_views(s, out, first, end)
    else:
        for w in range(first, end):
            _report_views(s, out, w)
    max_cycles, solo, n_agents = rules.max_cycles, rules.solo, rules.n_agents
    for w in range(first, end):
        world = s.worlds[w]
        over = world.time >= max_cycles or world.living == 0 or (solo and not s.alive[w * n_agents])
        out.over[w] = over
        if over:
            _finish(s, out, w)


@kernel
def restart_finished(s: State, out: StepBuffers) -> None:
    for w in range(np.uint64(len(s.worlds))):
        if out.over[w]:
            begin(s, out, w)


@kernel
def step_worlds(s: State, out: StepBuffers, first: Any, end: int) -> None:
    """Step the worlds from `first` to before `end` with `out.actions`, which must be valid."""
    block = max(1, _BLOCK // s.rules[0].n_agents)
    for w in range(first, end, block):
        _step_block(s, out, np.uint64(w), np.uint64(min(w + block, end)))


@primitive
def _accept(actions: np.ndarray, alive: np.ndarray, bound: Unsigned, out: np.ndarray) -> bool:
    """Copy flat actions for a step. False if a living forager's is out of range."""
    wrong = np.bool_(False)
    for n in range(len(actions)):
        wrong |= (actions[n] >= bound) & alive[n]
        out[n] = actions[n]
    return not wrong


@kernel
def accept_bytes(actions: np.ndarray, alive: np.ndarray, bound: int, out: np.ndarray) -> bool:
    return _accept(actions, alive, np.uint8(bound), out)


@kernel
def accept_words(actions: np.ndarray, alive: np.ndarray, bound: int, out: np.ndarray) -> bool:
    """For int64 actions. Read as unsigned, the negative ones are too large."""
    return _accept(actions.view(np.uint64), alive, np.uint64(bound), out)
