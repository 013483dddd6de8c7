"""Reading the TOML files that users write."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeGuard

from forage_ma.errors import ConfigError, quoted
from forage_ma.limits import read_text

_SYNTAX = (
    "Each line is `name = value` or a `[section]`; text goes in quotes (single ones for a path "
    "with backslashes), true and false are lower case, decimals take a point, and a title or "
    "comment starts with #"
)


def read_config(path: Path, kind: str = "config file") -> dict[str, Any]:
    """The file's tables. Names lose their letter case, and paths are relative to the file."""
    text = read_text(path, kind).replace("\r\n", "\n").replace("\r", "\n")
    try:
        return _tidied(tomllib.loads(text), path.parent)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.rstrip().split("\n")[: int(place[1]) if place else None][-1]
        raise ConfigError(
            f"{path} is not valid TOML: {str(error)[:200]}: {quoted(line)}. {_SYNTAX}"
        ) from None


def is_toml(typed: object) -> TypeGuard[str | os.PathLike]:
    """Whether a scenario is given as a file, and not by its name."""
    return isinstance(typed, os.PathLike) or (
        isinstance(typed, str) and typed.lower().endswith(".toml")
    )


def tidy_name(typed: str) -> str:
    return typed.strip().lower().replace("-", "_")


def _tidied(value: Any, folder: Path, name: str = "") -> Any:
    if isinstance(value, list):
        return [_tidied(item, folder, name) for item in value]
    if isinstance(value, str) and name in ("map_file", "map_files", "init"):
        return folder / value
    if name in ("scenario", "scenarios") and is_toml(value):
        return folder / value
    if isinstance(value, str) and name == "others" and (folder / value).is_dir():
        return str(folder / value)
    if not isinstance(value, dict) or name == "legend":  # Its keys are a map's characters.
        return value
    table = {}
    for typed, item in value.items():
        name = tidy_name(typed)
        if name in table:
            raise ConfigError(f"{quoted(name)} is given twice")
        table[name] = _tidied(item, folder, name)
    return table


def section(layer: Mapping[str, Any], name: str) -> dict[str, Any]:
    table = layer.get(name, {})
    if not isinstance(table, Mapping):
        raise ConfigError(f"{name} must be a section, [{name}], not {quoted(table)}")
    return dict(table)
