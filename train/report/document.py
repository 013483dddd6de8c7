"""The parts of a report, which Markdown and the page each set in their own way.

Every string in them is plain text.
"""

from typing import NamedTuple

TITLE = "Comparison of learners"


class Heading(NamedTuple):
    text: str
    level: int = 2


class Paragraph(NamedTuple):
    text: str


class Warnings(NamedTuple):
    texts: list[str]


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    numeric: bool = True  # in every column but the first


class Picture(NamedTuple):
    name: str
    description: str
    content: bytes


class Replays(NamedTuple):
    """Only the page shows these."""

    introduction: str
    gifs: list[Picture]


Part = Heading | Paragraph | Warnings | Table | Picture | Replays
