import csv

import numpy as np
import pytest

from forage_ma import ConfigError, memory_optimum, random_woods, solve
from tests.mazes import FOLDER, maze, needs_mazes


@needs_mazes
def test_every_aliased_maze_has_its_memory_optimum():
    with (FOLDER / "memory_optima.csv").open() as file:
        expected = {row["name"]: float(row["memory_optimum"]) for row in csv.DictReader(file)}
    assert len(expected) == 12
    found = {name: memory_optimum(maze(name)) for name in expected}
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({}, 2.9),
        ({"observe": ["position"]}, 2.7),
        ({"end_on_food": False, "respawn_delay": 5}, 2.9),
        # The middle cell of each arm looks the same, and one of the two guesses wrong.
        ({"map": "...F..."}, (3 + 2 + 1 + 1 + 4 + 3) / 6),
        ({"map": "...F...", "sight": 2}, 2),
        ({"map": ".*.F..."}, 2),
        # Walking east for ever is as good as knowing the cell.
        ({"map": "......F"}, 3.5),
        ({"map": "..F.O."}, np.inf),
    ],
)
@pytest.mark.filterwarnings("ignore::forage_ma.MapWarning")
def test_small_mazes_have_the_optimum_worked_out_by_hand(options, steps):
    assert memory_optimum("woods101", **options) == pytest.approx(steps)


def test_where_no_cells_look_alike_it_is_the_shortest_mean():
    assert memory_optimum("animat") == solve("animat").mean_steps


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"n_agents": 2}, "2 foragers"),
        ({"observe": ["neighbours", "energy"]}, "energy"),
        ({"map": random_woods(60, 60, food=1, obstacles=0)}, "limit is 20,000 lists"),
    ],
)
def test_what_has_no_exact_answer_is_refused_with_the_reason(options, reason):
    with pytest.raises(ConfigError, match=reason):
        memory_optimum("woods101", **options)
