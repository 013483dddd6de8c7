"""The same seed and actions must give the same results for as long as the version is v0."""

import json
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo
import pytest

import forage_ma  # noqa: F401

FILES = sorted((Path(__file__).parent / "forage-v0").glob("*.jsonl"))


def make(form, keywords):
    if form == "parallel":
        return pettingzoo.make("parallel", "forage_ma/Forage-v0", **keywords)
    return gymnasium.make("forage_ma/Forage-v0", **keywords)


def plain(result):
    """Arrays as lists, and dicts as their values in order."""
    if isinstance(result, dict | tuple):
        return [plain(part) for part in (result.values() if isinstance(result, dict) else result)]
    return np.asarray(result).tolist()


def played(env, form, call):
    if "seed" in call:
        return plain(env.reset(seed=call["seed"]))
    if form == "parallel":
        return plain(env.step(dict(zip(env.agents, call["actions"], strict=True))))
    return plain(env.step(call["actions"]))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_released_trajectory_replays(path):
    head, *calls = map(json.loads, path.read_text().splitlines())
    env = make(**head)
    for line, call in enumerate(calls, 2):
        assert played(env, head["form"], call) == call["gives"], f"line {line}"


def test_the_trajectories_are_there():
    assert len(FILES) >= 12
