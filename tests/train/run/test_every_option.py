"""Changing any option changes the run, unless the user is told that nothing reads it."""

import random
import warnings
from typing import Literal, get_args, get_origin
from unittest.mock import patch

import pytest
import torch

import forage_ma
import train
from forage_ma import ConfigError
from forage_ma.core.errors import UnusedWarning
from tests.train.trained import STOCK
from train.learners.common.torch_state import own_settings
from train.run.layers import layered_settings
from train.run.loop import Run
from train.run.registry import BUILT_IN

# Small worlds in which every outcome happens often.
MAP = ".F..F.|.OFF..|F..O.F|..FF.."
WOODS = {"map": MAP, "n_agents": 3, "max_cycles": 12, "respawn_delay": 2}
STARVING = {"initial_energy": 12, "energy_food": 5, "energy_heavy": 5, "drop_agents": True}
HEAVY = WOODS | {"map": ".H..F.|.OH.H.|F.H..F", "heavy_food": True, "n_agents": 6}
WORLDS = [
    ("regrow", WOODS),
    ("regrow", HEAVY | STARVING),
    ("regrow", WOODS | {"regrowth": [0.1, 0.5], "reward": "energy", "observe": ["position"]}),
    ("regrow", WOODS | {"n_agents": 1, "moves": [1, 3, 5, 7], "respawn_food": False}),
    ("Foraging-2s-6x6-3p-2f-v3", {"max_cycles": 30}),
    ("Foraging-5x5-2p-1f-coop-v2", {"max_cycles": 30}),
]
# The options that each of WORLDS cannot change: it has heavy food on its map, or too few foragers
# for any; and only a scenario's name gives the task.
REFUSED = {1: {"heavy_food"}, 3: {"heavy_food"}, 4: {"task"}, 5: {"task"}}
SMALL = {"n_worlds": 4, "n_steps": 4, "batch_size": 16, "net_arch": [16], "hidden_size": 4}
SMALL |= {"n_epochs": 2, "population": 30, "sequence_length": 2, "train_freq": 2}
# Values for the options where half the present one would be no change, or too small a change.
VALUES = {
    "map": [MAP[::-1]],
    "maps": [[MAP, MAP[::-1]]],
    "map_file": ["other.txt"],
    "map_files": [["other.txt"]],
    "legend": ["O=F"],
    "n_maps": [1],
    "start_positions": [[(0, 0), (2, 0), (3, 0)]],
    "moves": [[0, 2, 4, 6, 8]],
    "regrowth": [[0.9]],
    "observe": [["neighbours", "id"], ["raw", "id"]],
    "net_arch": [[5]],
    "encoder_arch": [[5]],
    "others": ["nearest_food"],
    "seats": [2],
    "task": ["Foraging-5x5-2p-2f-v3"],
    "heavy_crew": [1],
    "max_food_level": [1],
    "min_player_level": [2],
    "min_food_level": [2],
    "max_grad_norm": [1e-3],
    "clip_range": [1e-4],
    "buffer_size": [50],
    "phi": [2.0],
    "temperature": [0.5],
}
# These act only together with another option, and so are tried with that one already set.
BESIDE = {
    "n_maps": {"maps": [MAP, MAP[::-1]]},
    "legend": {"map": MAP},
    "seats": {"others": ["random"]},
}
# This acts only on rollouts without a reward. In famine, moves earn none.
WHERE = {"damp_unrewarded": {"scenario": "famine", "world": {"fitness_food": 0}}}


def other_values(name, field, now):
    if name in VALUES:
        return VALUES[name]
    if get_origin(field.annotation) is Literal:
        return [choice for choice in get_args(field.annotation) if choice != now]
    if isinstance(now, bool):
        return [not now]
    if now is None:
        return [0.5, 3]
    return (
        [now // 2 if isinstance(now, int) else now / 2, now + 0.001, now + 1] if now else [0.3, 2]
    )


def planned(name, *layers):
    """The settings, and the options that the user is told are unread."""
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        settings = layered_settings(train.algorithm(name), *layers)
    return settings, {str(w.message).split()[0] for w in told if w.category is UnusedWarning}


def outcome(name, settings):
    """What a run has learned, how its policy then plays, and the numbers of threads that it set."""
    threads = []
    # The number that is restored afterwards must not be this machine's, which may be the option's.
    noting = patch.multiple(torch, set_num_threads=threads.append, get_num_threads=lambda: 0)
    with own_settings(1), noting:
        run = Run(train.algorithm(name), settings)
        while run.learner.progress < 1:
            run.learner.advance(run.training.budget)
    learned = [array.tobytes() for array in run.learner.policy_arrays().values()]
    played = train.score(run.policy(), settings.world, eval_episodes=2)["evaluation"]
    played = [test["per_forager"]["return"] for test in played.values()]
    env = forage_ma.parallel_env(settings.world)
    return learned, played, env.observation_space(env.possible_agents[0]), set(threads)


def check_every_option(name, part, base):
    """Gives the options of which this run refuses every other value."""
    options, silent, wrongly_told, refused = train.algorithm(name).options, [], [], set()
    usual, _ = planned(name, base)
    checked = usual.world if part == "world" else options(**usual.learner)
    outcomes = {}
    for option, field in type(checked).model_fields.items():
        refused.add(option)
        for value in other_values(option, field, getattr(checked, option)):
            beside, where = BESIDE.get(option, {}), WHERE.get(option, {})
            try:
                settings, _ = planned(name, base, where, {part: beside})
                changed, told = planned(name, base, where, {part: beside | {option: value}})
            except ConfigError:
                continue
            if changed != settings:
                if settings.toml() not in outcomes:
                    outcomes[settings.toml()] = outcome(name, settings)
                same = outcome(name, changed) == outcomes[settings.toml()]
                silent += [option] * (same and f"{part}.{option}" not in told)
                wrongly_told += [option] * (not same and f"{part}.{option}" in told)
                refused.remove(option)
                break
    assert (silent, wrongly_told) == ([], [])
    return refused


def cases(values, light):
    return [pytest.param(*each, marks=[pytest.mark.heavy] * (each not in light)) for each in values]


@pytest.mark.parametrize(
    ("name", "seed"),
    cases(
        [(n, s) for n in BUILT_IN for s in (range(3) if n in STOCK else [1])], [("qlearning", 1)]
    ),
)
def test_every_option_of_a_learner(name, seed):
    """Seed 0 has the tuned options of its scenario. The others also set switches at random."""
    fields, rng = train.algorithm(name).options.model_fields, random.Random(f"{name}{seed}")
    learner = {option: value for option, value in SMALL.items() if option in fields}
    for option, field in fields.items():
        choices = (True, False) if field.annotation is bool else get_args(field.annotation)
        if seed and (field.annotation is bool or get_origin(field.annotation) is Literal):
            learner[option] = rng.choice(choices)
    scenario = rng.choice(["famine", "scatter"]) if seed else "regrow"
    base = {"scenario": scenario, "world": WOODS, "learner": learner, "steps": 600, "seed": seed}
    fixed = {"sharing"} if name == "happo" else set()  # It has only one value.
    assert check_every_option(name, "learner", base) == fixed


@pytest.mark.parametrize(("n",), cases([(n,) for n in range(len(WORLDS))], [(0,)]))
@pytest.mark.filterwarnings("ignore:.*table")
def test_every_option_of_a_world(n, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.txt").write_text(MAP[::-1].replace("|", "\n"))
    scenario, world = WORLDS[n]
    base = {"scenario": scenario, "world": world, "steps": 30_000, "seed": n}
    assert check_every_option("qlearning", "world", base) == REFUSED.get(n, set())
