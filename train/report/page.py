"""A report as one HTML page, with its pictures inside it and no script."""

import base64
import re
from collections.abc import Sequence
from html import escape
from importlib.resources import files

from forage_ma.render import palette
from train.report.document import TITLE, Heading, Paragraph, Part, Picture, Replays, Table, Warnings

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_COLOURS = "INK", "OBSTACLE", "FREE", "GRID", "BLUE", "VERMILLION"


def page(parts: Sequence[Part]) -> str:
    colours = "".join(f"--{name.lower()}: {getattr(palette, name)}; " for name in _COLOURS)
    style = files("train.report").joinpath("page.css").read_text("utf-8")
    links = [
        f'<a href="#part-{n}">{escape(part.text)}</a>'
        for n, part in enumerate(parts)
        if isinstance(part, Heading) and part.level == 2
    ]
    lines = [
        "<!doctype html>",
        '<html lang="en">',
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<link rel="icon" href="data:,">',
        f"<title>{TITLE}</title>",
        f"<style>\n:root {{ {colours}}}\n{style}</style>",
        f"<h1>{TITLE}</h1>",
        f"<nav>{''.join(links)}</nav>",
        *(_set(part, f"part-{n}") for n, part in enumerate(parts)),
        "</html>\n",
    ]
    return "\n".join(lines)


def _set(part: Part, anchor: str) -> str:
    match part:
        case Heading(text, level):
            return f'<h{level} id="{anchor}">{escape(text)}</h{level}>'
        case Paragraph(text):
            return f"<p>{escape(text)}</p>"
        case Warnings(texts):
            items = "".join(f"<p><b>Warning.</b> {escape(text)}</p>" for text in texts)
            return f"<aside>{items}</aside>"
        case Table():
            return _table(part)
        case Picture():
            return _image(part, "png")
        case Replays(introduction, gifs):
            shown = "".join(
                f"<figure>{_image(gif, 'gif')}<figcaption>{escape(gif.description)}</figcaption>"
                "</figure>"
                for gif in gifs
            )
            return (
                f'<h3>Replays</h3><p>{escape(introduction)}</p><div class="replays">{shown}</div>'
            )


def _table(table: Table) -> str:
    head = "".join(f'<th scope="col">{escape(text)}</th>' for text in table.headings)
    body = "\n".join(
        f'<tr><th scope="row">{escape(name)}</th>{"".join(map(_cell, cells))}</tr>'
        for name, *cells in table.rows
    )
    return (
        f'<div class="{"numbers" if table.numeric else "words"}"><table>'
        f"<thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody></table></div>"
    )


def _cell(text: str) -> str:
    lighter = re.sub(r"\(\S+ to \S+\)$", r"<small>\g<0></small>", escape(text))
    return f"<td>{lighter}</td>"


def _image(picture: Picture, kind: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(picture.content).decode()}"
    return f'<img alt="{escape(picture.description)}" src="{source}">'
