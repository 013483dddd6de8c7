import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

import forage_ma
from forage_ma import ConfigError, Outcome, reference_policy
from tests.engine.plain_rules import DIRECTIONS, PlainWorld
from tests.engine.playing import food_of, worlds

pytestmark = pytest.mark.filterwarnings("ignore::forage_ma.MapWarning")


def first_choices(name, **options):
    """How often forager 0 takes each action that it takes at all."""
    batch = forage_ma.batch(n_worlds=3_000, **options)
    batch.reset(seed=0)
    actions = reference_policy(name, batch, seed=0).actions()[:, 0]
    return dict(zip(*np.unique(actions, return_counts=True), strict=True))


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("random", {"map": "*F"}, range(9)),
        ("random", {"map": "*F", "moves": [1, 5]}, [0, 1]),
        ("nearest_food", {"map": "F..*.F"}, [3]),
        ("nearest_food", {"map": "F.*.F"}, [3, 7]),
        ("nearest_food", {"map": "...|*.F|..."}, [2, 3, 4]),
        ("nearest_food", {"map": "*OF|.O.|..."}, [5]),
        ("nearest_food", {"map": "*...F", "wrap": True, "moves": [3, 7]}, [1]),
        ("nearest_food", {"map": "F..F", "start_positions": [(0, 0)]}, [3]),
        ("nearest_food", {"map": "F..**F"}, [7]),
        ("nearest_food", {"map": "**OF"}, [0, 1, 2, 4, 5, 6, 7, 8]),
        ("nearest_food", {"map": "*..", "wrap": True, "moves": [0, 1, 3]}, [0, 2]),
        ("nearest_food", {"map": "*HF|...|*..", "heavy_food": True}, [4]),
        ("hunter", {"map": "F*H*", "heavy_food": True}, [3]),
        ("hunter", {"map": "F*H.*", "heavy_food": True}, [0]),
        ("hunter", {"map": "F*.*H*", "heavy_food": True}, [7]),
        ("hunter", {"map": "*..|*H.", "heavy_food": True, "moves": [1, 3, 5, 7]}, [1]),
        ("hunter", {"map": "H*O*H|F.O..", "heavy_food": True}, [6]),
        ("steward", {"map": "FFF|.*.|..."}, [1]),
        ("steward", {"map": "F.F|.*O|F.."}, [2, 6, 8]),
        ("steward", {"map": "FFO|.*O|OO."}, [4, 7]),
        ("steward", {"map": "F*F", "moves": [0, 3, 7]}, [0]),
    ],
    ids=[
        "random",
        "random with two moves",
        "the nearer food",
        "tied foods",
        "tied paths",
        "around a wall",
        "across the edge",
        "not the food underfoot",
        "not into a forager",
        "no food in reach",
        "not into itself on a torus",
        "around heavy food",
        "a crew strikes",
        "a hunter waits for its crew",
        "the hunter left over takes light food",
        "a hunter goes round to a side of its own",
        "no crew can get together",
        "a steward eats from the middle",
        "a steward sees three foods",
        "a steward spares two",
        "a steward with nowhere to walk",
    ],
)
def test_choices_are_even_among_the_best_actions(name, options, expected):
    counts = first_choices(name, **options)
    assert list(counts) == list(expected)
    assert len(counts) == 1 or chisquare(list(counts.values())).pvalue > 1e-4


def steps_to_food(plain, cell, origin):
    config, frontier, seen = plain.config, {cell}, {origin}
    for distance in range(len(plain.ground)):
        if config.wrap:
            frontier = {(x % plain.width, y % plain.height) for x, y in frontier}
        frontier = {cell for cell in frontier - seen if plain.ground.get(cell, "O") != "O"}
        if frontier & plain.food:
            return distance
        seen |= frontier
        offsets = [DIRECTIONS[move] for move in config.moves]
        frontier = {(x + dx, y + dy) for x, y in frontier for dx, dy in offsets}
    return np.inf


@settings(max_examples=150)
@given(worlds(), st.integers(0, 2**32))
def test_nearest_food_begins_a_shortest_path_and_avoids_staffed_cells(config, seed):
    assume(not config.heavy_food)
    env = forage_ma.parallel_env(config)
    observations, infos = env.reset(seed)
    map_id = infos["forager_0"].get("map_id", 0)
    policy = reference_policy("nearest_food", env, seed)
    for _ in range(3):
        cells = [(infos[a]["x"], infos[a]["y"]) for a in env.agents]
        plain = PlainWorld(config, cells, map_id)
        plain.food = food_of(env)
        actions = policy.act({agent: observations[agent] for agent in env.agents})
        assert list(actions) == env.agents
        for i, action in enumerate(actions.values()):
            targets = [plain.beside(i, *DIRECTIONS[move]) for move in config.moves]
            distances = {
                choice: steps_to_food(plain, cell, plain.position[i])
                for choice, cell in enumerate(targets)
                if config.moves[choice] == 0 or not plain.staffed(cell)
            }
            assert not distances or distances[action] == min(distances.values())
        observations, *_, infos = env.step(actions)


@settings(max_examples=150)
@given(worlds(), st.integers(0, 2**32))
def test_hunters_never_try_alone_if_they_have_another_action(config, seed):
    batch = forage_ma.batch(config, n_worlds=4)
    batch.reset(seed)
    policy = reference_policy("hunter", batch, seed)
    outcomes = {o for _ in range(20) for o in batch.step(policy.actions()).outcomes.ravel()}
    assert Outcome.LONE not in outcomes or 0 not in config.moves


def test_a_world_has_the_references_that_apply_to_it():
    found = [forage_ma.world_config(name).references for name in ("regrow", "hunt", "commons")]
    always = "random", "nearest_food"
    assert found == [always, (*always, "hunter"), (*always, "steward")]


def test_nearest_food_eats_several_times_what_random_does_on_regrow():
    def food(name):
        batch = forage_ma.batch("regrow", n_worlds=16)
        batch.reset(seed=0)
        policy = reference_policy(name, batch, seed=0)
        steps = (batch.step(policy.actions()) for _ in range(200))
        return sum((step.outcomes == Outcome.FOOD).mean() for step in steps)

    assert food("random") == pytest.approx(3.6, abs=0.6)
    assert food("nearest_food") == pytest.approx(24.3, abs=2)


def test_the_seed_decides_the_choices_and_asking_leaves_the_world_alone():
    batch = forage_ma.batch("regrow", n_worlds=4)
    batch.reset(seed=0)
    before = batch.state()
    first, again, other = (reference_policy("random", batch, s).actions() for s in (0, 0, 1))
    assert first.tolist() == again.tolist() != other.tolist()
    assert np.array_equal(batch.state(), before)


@pytest.mark.parametrize("factory", [forage_ma.env, forage_ma.joint_env])
def test_it_finds_the_world_inside_any_environment(factory):
    env = factory(map="*.F")
    env.reset(seed=0)
    assert reference_policy("nearest_food", env).act({"forager_0": None}) == {"forager_0": 3}


def test_misuse_is_named():
    batch = forage_ma.batch(n_worlds=2)
    with pytest.raises(ConfigError, match="Did you mean 'nearest_food'"):
        reference_policy("nearest-food", batch)
    with pytest.raises(ConfigError, match="env must be a forage_ma environment"):
        reference_policy("random", "regrow")
    with pytest.raises(RuntimeError, match=r"call reset\(\) first"):
        reference_policy("random", batch).actions()
    with pytest.raises(ValueError, match=r"use actions\(\)"):
        reference_policy("random", batch).act(batch.reset())
