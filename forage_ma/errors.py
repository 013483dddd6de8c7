"""The errors and warnings that bad input causes. Commands print them without a traceback."""

import difflib
import reprlib
from collections.abc import Iterable


class ForageError(Exception):
    """Something that the user can put right; the message says what."""


class ConfigError(ForageError, ValueError):
    """A bad option, map or config file, or input past a limit."""


class MapWarning(UserWarning):
    """A map that works, but probably not as its author meant."""


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxlist = self.maxtuple = self.maxdict = 20
        self.maxstring = self.maxother = 200

    def repr_int(self, x: int, level: int) -> str:
        return "a number of more than 38 digits" if x.bit_length() > 128 else repr(x)


def quoted(value: object) -> str:
    """A user's value for a message, cut short so that a huge one cannot flood the screen."""
    text = _Brief().repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def unknown(kind: str, name: object, known: Iterable[str]) -> ConfigError:
    """The error for a name that does not exist: it suggests the nearest and lists them all."""
    names = list(known)
    nearest = difflib.get_close_matches(str(name)[:100].lower(), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return ConfigError(f"unknown {kind} {quoted(name)}.{hint} Allowed: {', '.join(names)}")
