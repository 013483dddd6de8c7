"""The table of scores as LaTeX, for a paper."""

import re
import textwrap
import unicodedata

from train.report.pages.document import Table

OPENING = "% The scores of a forage_ma comparison."
_ADVICE = (
    "A new report replaces this file. Put it in a table environment of your own with \\input. It "
    "needs the package booktabs, and some accents need fontenc's T1. For its caption:"
)
_MOST_ON_ONE_LINE = 2  # columns of scores, beyond which each interval goes under its value
_NAME_WIDTH, _HEADING_WIDTH = 26, 14  # in letters
_COMMANDS = {
    **{letter: f"\\{letter}" for letter in "#$%&_{}"},
    # At the start of a row, LaTeX would take these two for an option of the line break before.
    **{letter: f"{{{letter}}}" for letter in "[*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "−": "$-$",
    # Hyperparameters often have Greek names, which LaTeX's usual fonts have only as mathematics.
    **{
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$"
        for letter in "αβγδεζηθικμνξπρστυφχψω"
    },
    "λ": r"$\lambda$",  # Unicode spells this name without its b.
}


def latex(table: Table, caption: str) -> str:
    """A `tabular` in booktabs style, below a comment with the caption."""
    stacked = len(table.headings) - 1 > _MOST_ON_ONE_LINE
    headings = [_name(text, _HEADING_WIDTH * (1 if stacked else 2), "c") for text in table.headings]
    lines = [f"\\begin{{tabular}}{{l{'c' * (len(headings) - 1)}}}", r"\toprule"]
    lines += [_row(headings), r"\midrule"]
    for y, (name, *scores) in enumerate(table.rows):
        cells = [_score(text, (y, x) in table.bold, stacked) for x, text in enumerate(scores, 1)]
        lines += [r"\addlinespace[2pt]"] * (y > 0)
        lines.append(_row([_name(name, _NAME_WIDTH, "l"), *cells]))
    body = "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])
    comment = [f"% {line}" for text in (_ADVICE, caption) for line in textwrap.wrap(text, 98)]
    unknown = sorted({letter for letter in body if not letter.isascii()})
    return "\n".join([OPENING, *comment, *map(_stand_in, unknown), body, ""])


def _row(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _name(text: str, width: int, side: str) -> str:
    lines = textwrap.wrap(text, width, break_long_words=False)
    # Two hyphens in a row would be set as one dash.
    escaped = ("".join(_COMMANDS.get(letter, letter) for letter in line) for line in lines)
    return _stack([re.sub(r"-(?=-)", "-{}", line) for line in escaped], side)


def _score(text: str, bold: bool, stacked: bool) -> str:
    """A cell such as `0.52 (0.48 to 0.55)`, with its interval in small type."""
    value, _, interval = text.replace("-", "$-$").replace("–", "--").partition(" (")
    parts = [f"\\textbf{{\\boldmath {value}}}" if bold else value]
    parts += [f"{{\\scriptsize ({interval}}}"] * bool(interval)
    return _stack(parts, "c") if stacked else " ".join(parts)


def _stack(lines: list[str], side: str) -> str:
    text = r"\\".join(lines)
    return f"\\begin{{tabular}}{{@{{}}{side}@{{}}}}{text}\\end{{tabular}}" if lines[1:] else text


def _stand_in(letter: str) -> str:
    """pdfLaTeX stops at a letter that it does not know, so it is told to show the letter's code."""
    known = f"u8:\\detokenize{{{letter}}}\\endcsname"
    return f"\\ifcsname {known}\\else\\expandafter\\def\\csname {known}{{U+{ord(letter):04X}}}\\fi"
