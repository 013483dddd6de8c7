"""The published mazes. They belong to others, so they lie beside the checkout and not in it."""

import csv
from pathlib import Path

import pytest

import forage_ma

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
