"""Mazes with known optima: our own, and the published ones.

The published mazes belong to others, so they lie beside the checkout and not in it.
"""

import csv
from pathlib import Path

import numpy as np
import pytest

import forage_ma

# No two cells of a maze look alike, so a forager without memory can be optimal.
OWN_MAZES = {
    "glade": "...O...|..O.O.O|.OOF...|.O...O.|.O..O..|...O.O.",
    "thicket": ".OOOO...|..O.O..O|..OO....|.OO.O.O.|O..O.O.O|OOO.OOO.|OO.O.FOO|OO.....O",
    "burrow": "OO..OOO.OO|OOO.O.O.OO|OO.O.O.OOO|OO...O...O|OO..OOO.OO|.OO...OO.O|O..OOOO..F",
}
FOLDER = Path(__file__).parents[2] / "shared" / "mazes"
needs_mazes = pytest.mark.skipif(
    not FOLDER.is_dir(), reason="the published mazes are not in ../shared/mazes"
)


def optima():
    with (FOLDER / "optima.csv").open() as file:
        return {row["name"]: row for row in csv.DictReader(file)}


def maze(name):
    wrap = optima()[name]["wrap"] == "true"
    return forage_ma.world_config("animat", map_file=FOLDER / f"{name}.txt", wrap=wrap)


def _moves(text, wrap):
    """Where the eight moves lead from each free cell, by none of our code. None is the food."""
    rows = text.split("|")
    cells = {(x, y): cell for y, row in enumerate(rows) for x, cell in enumerate(row)}

    def target(x, y, dx, dy):
        to = ((x + dx) % len(rows[0]), (y + dy) % len(rows)) if wrap else (x + dx, y + dy)
        return {".": to, "F": None, "O": (x, y)}[cells.get(to, "O")]

    steps = [(dx, dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy]
    return {at: [target(*at, *step) for step in steps] for at in cells if cells[at] == "."}


def shortest_mean(text, wrap=False):
    """The mean steps to food over the free cells, by a breadth-first search from the food."""
    moves, steps, frontier = _moves(text, wrap), {None: 0}, [None]
    for reached in frontier:
        for cell, targets in moves.items():
            if reached in targets and cell not in steps:
                steps[cell] = steps[reached] + 1
                frontier.append(cell)
    return sum(steps[cell] for cell in moves) / len(moves)


def random_walk_mean(text, wrap=False):
    """The same for a random walk: a cell's steps are 1 more than the mean of its targets'."""
    moves = _moves(text, wrap)
    chances = np.array([[targets.count(cell) / 8 for cell in moves] for targets in moves.values()])
    return np.linalg.solve(np.eye(len(moves)) - chances, np.ones(len(moves))).mean()
