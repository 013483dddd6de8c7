"""A world as text."""

import numpy as np

from forage_ma.engine.scene import Scene
from forage_ma.maps import FORAGER, map_text


def as_text(scene: Scene) -> str:
    """The map in the symbols of map text, with `*` for a forager."""
    cells = scene.cells.copy()
    cells[scene.y[scene.alive], scene.x[scene.alive]] = np.uint8(FORAGER)
    return map_text(cells).replace("|", "\n")
