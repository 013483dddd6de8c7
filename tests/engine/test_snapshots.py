import copy
import pickle

import numpy as np
import pytest

import forage_ma
from tests.engine.playing import EVERY_SCENARIO, play, play_batch

CLONES = {"pickle": lambda thing: pickle.loads(pickle.dumps(thing)), "deepcopy": copy.deepcopy}
cloning = pytest.mark.parametrize("clone", CLONES.values(), ids=CLONES)


def in_mid_episode(scenario="famine", **options):
    env = forage_ma.parallel_env(scenario, **options)
    env.reset(seed=0)
    play(env, 30)
    return env


@pytest.mark.parametrize("scenario", EVERY_SCENARIO)
def test_a_snapshot_replays_any_number_of_times(scenario):
    env = in_mid_episode(scenario, max_cycles=50)
    saved = env.snapshot()
    future = play(env, 60)
    for _ in range(2):
        env.restore(saved)
        assert play(env, 60) == future


@cloning
@pytest.mark.parametrize("scenario", EVERY_SCENARIO)
def test_a_copy_made_in_mid_episode_plays_on_alike_and_alone(scenario, clone):
    env = in_mid_episode(scenario, max_cycles=50)
    twin = clone(env)
    assert play(twin, 60) == play(env, 60)


@cloning
@pytest.mark.parametrize("threads", [1, 2])
def test_a_batch_can_be_copied_in_mid_episode(threads, clone):
    batch = forage_ma.batch("famine", n_worlds=5, threads=threads)
    batch.reset(seed=0)
    play_batch(batch, 30)
    assert play_batch(clone(batch), 60) == play_batch(batch, 60)


@cloning
def test_copies_made_before_the_first_reset_draw_their_own_seeds(clone):
    env = forage_ma.parallel_env()
    assert clone(env).reset()[1] != clone(env).reset()[1]


def test_a_snapshot_of_another_world_or_of_nothing_is_refused():
    for saved in in_mid_episode(fitness_food=1).snapshot(), None, {}:
        with pytest.raises(ValueError, match="no snapshot of an environment with these options"):
            in_mid_episode().restore(saved)


def damaged_copies(saved):
    yield saved._replace(agents=saved.agents[1:])
    yield saved._replace(agents=(*saved.agents, "forager_99"))
    for name, array in saved.arrays.items():
        rest = {other: kept for other, kept in saved.arrays.items() if other != name}
        for wrong in (
            {},
            {name: np.concatenate([array, array])},
            {name: np.zeros(array.shape, "f2")},
        ):
            yield saved._replace(arrays=rest | wrong)
    for name in "cell", "grid", "worlds", "alive":
        ruined = saved.arrays[name].copy()
        ruined.view(np.uint8)[...] = 255
        yield saved._replace(arrays=saved.arrays | {name: ruined})


def test_a_damaged_snapshot_is_refused_and_changes_nothing():
    env, saved = in_mid_episode(), in_mid_episode().snapshot()
    assert 1 < len(saved.agents) < env.config.n_agents
    play(env, 2)
    twin = copy.deepcopy(env)
    for damaged in damaged_copies(saved):
        with pytest.raises(ValueError):
            env.restore(damaged)
    assert play(env, 30) == play(twin, 30)


@pytest.mark.parametrize("scenario", ["crowd", "hunt", "commons"])
def test_a_snapshot_with_a_wrong_byte_is_refused_or_is_a_world_that_plays(scenario):
    env, random = in_mid_episode(scenario, static_food=False), np.random.default_rng(0)
    saved, refused = env.snapshot(), 0
    for name in [name for name, array in saved.arrays.items() if array.size] * 20:
        array = saved.arrays[name].copy()
        array.view(np.uint8).flat[random.integers(array.nbytes)] ^= 1 << random.integers(8)
        try:
            env.restore(saved._replace(arrays=saved.arrays | {name: array}))
        except ValueError:
            refused += 1
            continue
        for *_, infos, _ in play(env, 8):
            cells = {(info["x"], info["y"]) for info in infos.values()}
            assert len(cells) == len(infos) and all(env.config.cells[y, x] for x, y in cells)
    assert refused
