"""Map text: reading it, writing it and generating it."""

import re
import warnings
from numbers import Integral, Real
from pathlib import Path
from typing import NamedTuple

import numpy as np

from forage_ma.errors import ConfigError, MapWarning, quoted
from forage_ma.limits import MAX_FORAGERS, MAX_SIDE, read_text

__all__ = ["WOOD1_TILE", "random_woods", "tiled_woods"]

# Cell codes, as observations show them.
OBSTACLE, FREE, FOOD, FORAGER = range(4)
SYMBOLS = "O.F*"
WOOD1_TILE = ".....|.OOF.|.OOO.|.OOO.|....."

_ROW = re.compile(r"[^ \t,;|\n][^|\n]*")
_STRANGER = re.compile(r"[^.OoFf* \t,;|\n]")
_WITHOUT_LAYOUT = str.maketrans("", "", " \t,;")
_STRANGERS_AS_FREE = {code: "." for code in range(128) if _STRANGER.match(chr(code))}
_AS_SHAPE = str.maketrans("OoFf*", ".....")
_CODES = np.full(128, FREE, np.uint8)
_CODES[list(b"OoFf*")] = OBSTACLE, OBSTACLE, FOOD, FOOD, FORAGER
_LEGEND = "a map has '.' (free), 'O' (obstacle), 'F' (food) and '*' (start)"


class Map(NamedTuple):
    cells: np.ndarray  # (height, width) of OBSTACLE, FREE and FOOD
    starts: tuple[tuple[int, int], ...]  # (x, y) of each '*', in reading order


def read_map(path: Path) -> Map:
    """Read a map file. A character that is no cell is an error."""
    text = read_text(path, "map file")
    try:
        return parse_map(text, strict=True)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def parse_map(text: str, strict: bool = False) -> Map:
    """Read map text. Unless `strict`, a character that is no cell is free, with one warning."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    stranger = _first_stranger(text)
    if stranger and strict:
        raise ConfigError(f"{stranger}; {_LEGEND}. Remove any title line, and write walls as 'O'")
    if stranger:  # Python translates ASCII many times faster than other text.
        text = text.encode("ascii", "replace").decode().translate(_STRANGERS_AS_FREE)
    typed = _typed_rows(text)
    rows = [row.translate(_WITHOUT_LAYOUT) for row in typed]
    width = max(map(len, rows))
    _check_size(width, len(rows))
    _refuse_blank_cells(typed, rows)
    padded = "".join(row.ljust(width, "O") for row in rows).encode()
    cells = _CODES[np.frombuffer(padded, np.uint8)].reshape(len(rows), width)
    ys, xs = np.nonzero(cells == FORAGER)
    if len(xs) > MAX_FORAGERS:
        raise ConfigError(f"the map has {len(xs):,} starts '*'; the limit is {MAX_FORAGERS:,}")
    cells[ys, xs] = FREE
    if stranger:
        warnings.warn(f"{stranger}, read as a free cell; {_LEGEND}", MapWarning, stacklevel=2)
    return Map(cells, tuple(zip(xs.tolist(), ys.tolist(), strict=True)))


def map_text(cells: np.ndarray) -> str:
    """The clean text of a grid of cell codes."""
    symbols = np.frombuffer(SYMBOLS.encode(), np.uint8)[cells]
    return b"|".join(row.tobytes() for row in symbols).decode()


def _check_size(width: int, height: int) -> None:
    if not (1 <= width <= MAX_SIDE and 1 <= height <= MAX_SIDE):
        raise ConfigError(f"a map has 1 to {MAX_SIDE:,} cells a side, not {width:,}×{height:,}")


def _row_start(text: str, position: int) -> int:
    line = text.rfind("\n", 0, position) + 1
    return max(line, text.rfind("|", line, position) + 1)


def _first_stranger(text: str) -> str | None:
    found = _STRANGER.search(text)
    if found is None:
        return None
    before = text[: found.start()]
    row = before.count("\n") + before.count("|") - before.count("|\n") + 1
    column = found.start() - _row_start(text, found.start()) + 1
    return f"the map has the character {found.group()!r} in row {row}, column {column}"


def _typed_rows(text: str) -> list[str]:
    """The rows that hold a cell, as typed but for what trails them."""
    rows: list[str] = []
    end = 0
    for found in _ROW.finditer(text):
        if len(rows) == MAX_SIDE:
            raise ConfigError(f"the map has more than {MAX_SIDE:,} rows, the limit for a side")
        gap = text[end : found.start()]
        rows.append(gap[_row_start(gap, len(gap)) :] + found.group().rstrip(" \t,;"))
        end = found.end()
    if not rows:
        raise ConfigError(f"the map is empty; {_LEGEND}")
    return rows


def _refuse_blank_cells(typed: list[str], rows: list[str]) -> None:
    """Blanks are layout, so a map that draws cells with them would silently lose those cells."""
    margins = [len(row) - len(row.lstrip(" \t,;")) for row in typed]
    bodies = [row[margin:] for row, margin in zip(typed, margins, strict=True)]
    skipped = {
        row.count(",", 0, margin) + row.count(";", 0, margin)
        for row, margin in zip(typed, margins, strict=True)
    }
    tabbed = any("\t" in body for body in bodies)
    if (
        len(skipped) > 1
        or (tabbed and len(set(margins)) > 1)
        or any(re.search(r"[,;][ \t]*+[,;]|\t *+\t", body) for body in bodies)
    ):
        raise ConfigError("the map has empty cells between its separators: write free cells as '.'")

    ragged = len(set(map(len, rows))) > 1
    if any(re.search("[\t,;]", body) for body in bodies):
        return
    # Rows of unequal length are short rows only if their cells stand in the same columns. The
    # first row's margin may differ, as it does in a triple-quoted string.
    longest = max(bodies, key=len).translate(_AS_SHAPE)
    spaces_are_cells = ragged and (
        len(set(map(len, typed))) == 1
        or len(set(margins[1:])) > 1
        or not all(longest.startswith(body.translate(_AS_SHAPE)) for body in bodies)
    )
    if not any("." in row for row in rows) and any(" " in body for body in bodies):
        spaced_out = all(body == " ".join(row) for body, row in zip(bodies, rows, strict=True))
        spaces_are_cells |= ragged or not spaced_out or not any("*" in row for row in rows)
    if spaces_are_cells:
        raise ConfigError(
            "the map seems to use spaces as free cells, but spaces are layout: write them as '.'"
        )


def _check_counts(least: int, **counts: object) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < least:
            raise ConfigError(f"{name} must be a whole number from {least}, not {quoted(count)}")


def tiled_woods(across: int = 11, down: int = 3, tile: str = WOOD1_TILE) -> str:
    """Map text that repeats `tile`. The defaults give WOOD1."""
    _check_counts(1, across=across, down=down)
    cells, starts = parse_map(tile)
    for x, y in starts:
        cells[y, x] = FORAGER
    _check_size(across * cells.shape[1], down * cells.shape[0])
    return map_text(np.tile(cells, (down, across)))


def random_woods(
    width: int, height: int, food: int = 8, obstacles: float = 0.2, seed: int = 0
) -> str:
    """Map text with `food` foods, and obstacles on about the share `obstacles` of the cells.

    Pockets are filled with obstacles, so every open cell can reach every other by the four
    straight moves.
    """
    from scipy import ndimage

    _check_counts(1, width=width, height=height)
    _check_counts(0, food=food, seed=seed)
    _check_size(width, height)
    if not (isinstance(obstacles, Real) and 0 <= obstacles < 1):
        raise ConfigError(f"obstacles must be a share from 0 to below 1, not {quoted(obstacles)}")
    generator = np.random.default_rng(seed)
    regions, _ = ndimage.label(generator.random((height, width)) >= obstacles)
    largest = 1 + np.bincount(regions.ravel(), minlength=2)[1:].argmax()
    open_cells = np.flatnonzero(regions == largest)
    if food >= len(open_cells):
        raise ConfigError(
            f"food must be fewer than the {len(open_cells)} connected cells of these woods, "
            f"not {quoted(food)}"
        )
    cells = np.full((height, width), OBSTACLE, np.uint8)
    cells.flat[open_cells] = FREE
    cells.flat[generator.choice(open_cells, food, replace=False)] = FOOD
    return map_text(cells)
