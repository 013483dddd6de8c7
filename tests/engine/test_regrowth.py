import numpy as np
import pytest

import forage_ma
from forage_ma import ConfigError, world_config

STAY, EAST = 0, 3


def food(batch):
    return batch.state()[:, : batch.config.cells.size].astype(bool)


@pytest.mark.parametrize("wrap", [False, True])
@pytest.mark.parametrize("chances", [(0.1, 0.5, 0.02, 0.3), (0, 0.005, 0.02, 0.05), (1, 0.2)])
def test_each_cell_regrows_on_its_own_by_the_chance_for_its_foods_around(chances, wrap):
    # Five foragers each eat the food below them and step back. It has 0 to 4 foods around.
    rows = [
        ".*...*...*...*...*..",
        ".F...F...F...F..FF..",
        ".....F..FF..FFF.FFF.",
        "....................",
    ]
    batch = forage_ma.batch(map=rows, regrowth=chances, wrap=wrap, n_worlds=40_000)
    batch.reset(seed=0)
    for direction in 5, 1:
        batch.step(np.full((40_000, 5), direction))
    grown = food(batch)[:, 21:40:4]
    expected = np.take(chances, range(5), mode="clip")
    error = 4 * np.sqrt(expected * (1 - expected) / 40_000)
    assert (np.abs(grown.mean(axis=0) - expected) <= error).all()
    assert (grown[:, 3] & grown[:, 4]).mean() == pytest.approx(expected[3] * expected[4], abs=0.005)


def test_all_cells_regrow_from_the_same_state_and_none_under_a_forager():
    batch = forage_ma.batch(map="FFFFF|.****", regrowth=[0, 1], n_worlds=1)
    batch.reset(seed=0)
    shown = []
    for actions in [1, 1, 1, 1], [5, 5, 5, STAY], [STAY] * 4, [STAY] * 4, [STAY] * 4:
        batch.step([actions])
        shown.append(int(food(batch).sum()))
    assert shown == [1, 2, 3, 4, 4]


@pytest.mark.parametrize("chances", [[0], [0, 1], [1e-320]])
def test_food_that_is_wiped_out_stays_away_until_the_reset_whatever_the_respawn_options(chances):
    batch = forage_ma.batch(map="*F.", regrowth=chances, n_worlds=1, max_cycles=9)
    batch.reset(seed=0)
    shown = []
    for _ in range(9):
        batch.step([[EAST]])
        shown.append(int(food(batch).sum()))
    assert shown == [0] * 8 + [1]


@pytest.mark.parametrize("off", [None, (), "none", "", "[]"])
def test_it_is_turned_off_in_any_spelling(off):
    assert world_config("commons", regrowth=off).regrowth == ()


@pytest.mark.parametrize("chances", [[0, 1.5], [-0.1], [float("nan")], [0] * 10, 0.5, "often"])
def test_what_is_no_list_of_chances_is_refused(chances):
    with pytest.raises(ConfigError, match="regrowth must be a list of up to 9 chances from 0 to 1"):
        world_config(regrowth=chances)
