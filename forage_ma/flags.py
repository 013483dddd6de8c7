"""What the commands share: flags made from options, and errors without a traceback.

A flag's text goes through the same checks as a config file's value, and only flags that were
given form a layer, which is how they win over a file without repeating its defaults.
"""

import argparse
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NoReturn

from forage_ma.config import WorldConfig
from forage_ma.errors import ConfigError, ForageError, unknown
from forage_ma.options import Options, accepts, allowed
from forage_ma.scenarios import SCENARIOS, resolve

Arguments = Sequence[str] | None


class Parser(argparse.ArgumentParser):
    """Takes `--a_b` for `--a-b`, and answers a misspelt flag with the nearest."""

    def __init__(self, prog: str, description: str | None) -> None:
        super().__init__(prog, description=description, allow_abbrev=False, usage="%(prog)s [...]")
        self._negative_number_matcher = re.compile(r"-(\d|\.\d|inf$)")  # -1e3 is no flag.

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message} (see --help)")

    def read(self, arguments: Arguments) -> argparse.Namespace:
        words = [
            re.sub(r"^--[^=]+", lambda flag: flag.group().replace("_", "-"), word)
            for word in (sys.argv[1:] if arguments is None else arguments)
        ]
        known = [flag for flag in self._option_string_actions if flag.startswith("--")]
        for flag in (word.partition("=")[0] for word in words):
            if flag.startswith("--") and flag != "--" and flag not in known:
                group = flag.partition(".")[0] + "."
                same_group = [name for name in known if name.startswith(group)]
                in_a_group = [name for name in known if name.endswith(f".{flag[2:]}")]
                others = [name for name in known if "." not in name]
                listed = [name for name in same_group if ".no-" not in name]
                raise unknown("flag", flag, listed or in_a_group or others)
        return self.parse_args(words)

    def add_options(self, section: str, options: type[Options]) -> None:
        """A `--section.name` flag for each option. `section_of` collects those that were given."""
        group = self.add_argument_group(f"{section} options")
        for name, field in options.model_fields.items():
            flag = name.replace("_", "-")
            common: dict[str, Any] = {"dest": f"{section}.{name}", "default": argparse.SUPPRESS}
            shown = field.default is not None and name != "map"
            default = f"; default {field.default}" if shown else ""
            text = f"{field.description} ({allowed(field)}{default})".replace("%", "%%")
            if accepts(field, bool):
                group.add_argument(
                    f"--{section}.{flag}",
                    nargs="?",
                    const=True,
                    metavar="BOOL",
                    help=text,
                    **common,
                )
                group.add_argument(
                    f"--{section}.no-{flag}", action="store_false", help=argparse.SUPPRESS, **common
                )
            else:
                count = "+" if accepts(field, tuple) else None
                group.add_argument(
                    f"--{section}.{flag}", nargs=count, metavar="X", help=text, **common
                )

    def add_world(self, default: str | None) -> None:
        """`--scenario` and `--world.*`, which `world_of` reads."""
        names = ", ".join(SCENARIOS) + (f"; default {default}" if default else "")
        self.add_argument("--scenario", default=default, metavar="NAME", help=names)
        self.add_options("world", WorldConfig)


def section_of(flags: argparse.Namespace, section: str) -> dict[str, Any]:
    return {
        name.removeprefix(f"{section}."): " ".join(value) if isinstance(value, list) else value
        for name, value in vars(flags).items()
        if name.startswith(f"{section}.")
    }


def world_of(flags: argparse.Namespace) -> WorldConfig:
    return resolve(flags.scenario, section_of(flags, "world"))


def command(body: Callable[[Arguments], int | None]) -> Callable[..., int]:
    """Make a command's `main(arguments=None) -> exit status` of its body."""

    @wraps(body)
    def main(arguments: Arguments = None) -> int:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            try:
                return body(arguments) or 0
            except (ForageError, OSError) as error:
                print(f"error: {error}", file=sys.stderr)
                return 2 if isinstance(error, ConfigError) else 1
            except MemoryError:
                print("error: out of memory: use fewer worlds or a smaller map", file=sys.stderr)
                return 1
            except KeyboardInterrupt:
                return 130

    return main


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)
