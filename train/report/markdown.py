"""A report as Markdown."""

import re
from collections.abc import Iterable

from train.report.document import TITLE, Heading, Paragraph, Part, Picture, Table, Warnings

FIGURES = "figures"
# An underscore within a word is no markup, and option names are easier to read with it bare.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def markdown(parts: Iterable[Part], others: Iterable[str]) -> str:
    """`others` are the files beside this one: not linked, as it may be kept without them."""
    beside = " and ".join(f"`{name}`" for name in others)
    ending = f"The replays and each run's numbers are in {beside}."
    return "\n\n".join([f"# {TITLE}", *filter(None, map(_set, parts)), ending]) + "\n"


def _set(part: Part) -> str:
    match part:
        case Heading(text, level):
            return f"{'#' * level} {_plain(text)}"
        case Paragraph(text):
            return _plain(text)
        case Warnings(texts):
            return "\n>\n".join(f"> **Warning.** {_plain(text)}" for text in texts)
        case Table(headings, rows, numeric):
            rule = ["---", *["---:" if numeric else "---"] * (len(headings) - 1)]
            lines = [map(_plain, headings), rule, *(map(_plain, row) for row in rows)]
            return "\n".join(f"| {' | '.join(line)} |" for line in lines)
        case Picture(name, description):
            return f"![{_plain(description)}]({FIGURES}/{name})"
    return ""


def _plain(text: str) -> str:
    return _MARKUP.sub(lambda found: f"\\{found.group()}", " ".join(text.split()))
