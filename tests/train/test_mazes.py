import json

import pytest

from tests.mazes import OWN_MAZES, shortest_mean
from train.__main__ import main


@pytest.mark.parametrize("text", OWN_MAZES.values(), ids=OWN_MAZES)
def test_qlearning_finds_the_shortest_paths_of_a_maze_drawn_as_in_xcsf(text, tmp_path):
    maze, run = tmp_path / "maze.txt", tmp_path / "run"
    maze.write_text(text.replace("|", "\n").replace(".", "*"))
    flags = "--scenario animat --world.legend xcsf --world.no-wrap --steps 1e6 --no-pictures"
    assert main(["qlearning", *flags.split(), f"--world.map-file={maze}", f"--out={run}"]) == 0
    optimum = json.loads((run / "summary.json").read_text())["optimum"]
    assert optimum["steps"] == pytest.approx(shortest_mean(text))
    assert optimum["greedy"]["steps"] == pytest.approx(shortest_mean(text))
