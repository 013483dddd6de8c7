"""The options that give a world its maps: one map, or a pool of them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from forage_ma import maps
from forage_ma.errors import ConfigError, quoted
from forage_ma.limits import MAX_MAPS, MAX_SIDE, check_pool

SOURCES = "map", "map_file", "maps", "map_files"


class Pool(NamedTuple):
    cells: np.ndarray  # (maps, height, width), read-only, padded with obstacles
    sizes: np.ndarray  # (maps, 2): the height and width before padding
    free: np.ndarray  # (maps,): how many cells are free
    starts: np.ndarray  # (maps, n, 2): the x and y of each '*'


class PoolError(ConfigError):
    """One map of a pool does not suit the other options."""

    map_id = 0


@lru_cache(maxsize=8)
def pool_of(texts: tuple[str, ...]) -> Pool:
    """The arrays of clean texts that have equally many starts."""
    grids = [maps.clean_cells(text) for text in texts]
    sizes = np.array([grid.shape for grid in grids])
    cells = np.full((len(grids), *sizes.max(axis=0)), maps.OBSTACLE, np.uint8)
    for padded, grid in zip(cells, grids, strict=True):
        padded[: grid.shape[0], : grid.shape[1]] = grid
    stars = np.flatnonzero(cells == maps.FORAGER)
    cells.flat[stars] = maps.FREE
    cells.flags.writeable = False
    _, y, x = np.unravel_index(stars, cells.shape)
    starts = np.stack([x, y], axis=1).reshape(len(grids), len(stars) // len(grids), 2)
    return Pool(cells, sizes, np.count_nonzero(cells == maps.FREE, axis=(1, 2)), starts)


def refusal_of(pool: Pool, map_id: Any, reason: str) -> ConfigError:
    if len(pool.cells) == 1:
        return ConfigError(reason)
    error = PoolError(f"map {map_id} of the pool: {reason}")
    error.map_id = int(map_id)
    return error


@contextmanager
def naming_files(*layers: Mapping[str, Any]) -> Iterator[None]:
    """Add the file to an error about one map, if the last maps of these layers came from files."""
    try:
        yield
    except PoolError as error:
        last = [layer for layer in layers if sources(layer)][-1]
        if "map_files" not in sources(last):
            raise
        raise ConfigError(f"{maps.pool_files(last['map_files'])[error.map_id]}: {error}") from None


def sources(layer: Mapping[str, Any]) -> list[str]:
    """Those of `SOURCES` with which a layer brings maps. An empty pool is none."""
    given = {name: layer[name] for name in SOURCES if layer.get(name) is not None}
    return [
        name
        for name, value in given.items()
        if name in ("map", "map_file") or not isinstance(value, list | tuple) or value
    ]


def read_maps(layer: Mapping[str, Any], symbols: str) -> tuple[str, ...]:
    """The clean texts, starts included, of a layer that has `sources`."""
    given, legend = sources(layer), layer.get("legend")
    if given == ["map", "maps"]:  # as in a built config
        texts = _texts(layer["maps"], legend, symbols)
        if _text(maps.parse_map(layer["map"], False, legend, symbols)) == without_starts(texts[0]):
            return texts
    if len(given) > 1:
        raise ConfigError(f"give {given[0]} or {given[1]}, not both")
    value = layer[given[0]]
    if given == ["map"]:
        return (_text(maps.parse_map(value, False, legend, symbols)),)
    if given == ["maps"]:
        return _texts(value, legend, symbols)
    if given == ["map_file"] and not isinstance(value, str | os.PathLike):
        raise ConfigError(f"map_file must be a path, not {quoted(value)}")
    files = [Path(value)] if given == ["map_file"] else maps.pool_files(value)
    return _pooled((maps.read_map(file, legend, symbols) for file in files), list(map(str, files)))


def without_starts(text: str) -> str:
    return text.replace("*", ".")


def _text(read: maps.Map) -> str:
    for x, y in read.starts:
        read.cells[y, x] = maps.FORAGER
    return maps.map_text(read.cells)


def _texts(value: Any, legend: object, symbols: str) -> tuple[str, ...]:
    listed = isinstance(value, Iterable) and not isinstance(value, Mapping | bytes | set)
    given = tuple(
        islice([value] if isinstance(value, str) else value, MAX_MAPS + 1) if listed else ()
    )
    if not given or any(isinstance(source, os.PathLike) for source in given):
        raise ConfigError(
            f"maps must be a list of maps, not {quoted(value)}. Files go in map_files"
        )
    check_pool(len(given))
    if legend is None and set(map(type, given)) == {str} and _are_clean(given, symbols):
        return given
    names = [f"maps[{n}]" for n in range(len(given))]

    def parsed() -> Iterator[maps.Map]:
        for name, source in zip(names, given, strict=True):
            try:
                yield maps.parse_map(source, False, legend, symbols)
            except ConfigError as error:
                raise ConfigError(f"{name}: {error}") from None

    return _pooled(parsed(), names)


def _pooled(read: Iterable[maps.Map], names: Sequence[str]) -> tuple[str, ...]:
    """Each map is checked as it comes, so that too large a pool is refused early."""
    texts: list[str] = []
    height = width = n_starts = 0
    for name, one in zip(names, read, strict=True):
        height, width = max(height, one.cells.shape[0]), max(width, one.cells.shape[1])
        check_pool(len(names), width, height)
        if texts and len(one.starts) != n_starts:
            raise ConfigError(
                f"{name} has {len(one.starts):,} starts '*', and {names[0]} has {n_starts:,}: give "
                "all maps of a pool equally many, or ignore them with legend='*=.'"
            )
        n_starts = len(one.starts)
        texts.append(_text(one))
    return tuple(texts)


@lru_cache(maxsize=8)
def _are_clean(texts: tuple[str, ...], symbols: str) -> bool:
    """Whether reading would change nothing. A built config is resolved again many times."""
    height = width = 0
    for text in texts:
        rows, columns = text.count("|") + 1, len(text.partition("|")[0])
        height, width = max(height, rows), max(width, columns)
        if not (
            columns
            and max(rows, columns) <= MAX_SIDE
            and len(text) == rows * (columns + 1) - 1
            and text[columns :: columns + 1] == "|" * (rows - 1)
            and text.isascii()
            and not text.encode().translate(None, f"{symbols}|".encode())
            and text.count("*") == texts[0].count("*")
            and "." in text
        ):
            return False
        check_pool(len(texts), width, height)
    return True
