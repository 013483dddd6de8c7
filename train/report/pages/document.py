"""The parts of a report, which Markdown and the page each set in their own way.

Every string in them is plain text.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

TITLE = "Comparison of learners"


class Heading(NamedTuple):
    text: str
    level: int = 2


class Paragraph(NamedTuple):
    text: str


class Findings(NamedTuple):
    texts: list[tuple[str, str]]  # what each is about, and what it says


class Warnings(NamedTuple):
    texts: list[str]


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    numeric: bool = True  # in every column but the first
    bold: frozenset[tuple[int, int]] = frozenset()  # cells, by row and column


class Chart(NamedTuple):
    name: str
    description: str
    svg: str
    pdf: bytes = b""


class Charts(NamedTuple):
    """Side by side where there is room, and otherwise one under another."""

    charts: list[Chart]


class Replays(NamedTuple):
    """Only the page shows these."""

    introduction: str
    key: dict[str, str]  # the meaning of each symbol in the episodes
    episodes: dict[str, dict[str, Any]]  # by caption


class Section(NamedTuple):
    """Detail, which the page folds away under its title."""

    title: str
    parts: list["Part"]


Part = Heading | Paragraph | Findings | Warnings | Table | Charts | Replays | Section


def charts_in(parts: Iterable[Part]) -> Iterator[Chart]:
    for part in parts:
        if isinstance(part, Section):
            yield from charts_in(part.parts)
        elif isinstance(part, Charts):
            yield from part.charts
