"""The report's colours in both themes, each learner's line, and a figure as a file."""

import io
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure

from forage_ma.render import palette

LIGHT = {
    "paper": palette.WHITE,
    "ink": palette.INK,
    "grid": palette.GRID,
    "faint": palette.OBSTACLE,
    "tint": palette.FREE,
    "obstacle": "#8A8D93",
    "food": palette.FOOD,
    "forager": palette.BLUE,
    "meal": palette.ORANGE,
    "alarm": palette.VERMILLION,
}
DARK = LIGHT | {
    "paper": "#17191C",
    "ink": "#E8E6E1",
    "grid": "#3A3E45",
    "faint": "#A9ADB5",
    "tint": "#23262B",
    "obstacle": "#666B74",
    "forager": palette.SKY,
}
# Each stands out on both themes' paper, as the palette's yellow and black do not.
COLOURS = (
    *(palette.BLUE, palette.ORANGE, palette.GREEN, palette.PURPLE, palette.SKY, palette.VERMILLION),
    *("#8B5CE6", "#9AA514", "#8A8A8A"),
)
# Each colour has a marker of its own, so that lines can still be told apart in grey.
_MARKERS = dict(zip(COLOURS, "os^DvPX*<", strict=True))
_DASHES = "-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1))
MATPLOTLIB: Any = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "text.parse_math": False,
    "figure.titlesize": 10,
    "figure.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": palette.GRID,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "legend.columnspacing": 1,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
    "legend.handlelength": 2.6,
    "hatch.linewidth": 0.7,
    "pdf.fonttype": 42,  # TrueType, because publishers refuse Matplotlib's usual Type 3 fonts.
    "svg.fonttype": "none",
    "svg.hashsalt": "forage_ma",  # The same runs give the same file.
} | dict.fromkeys(
    ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), palette.INK
)


class Look(NamedTuple):
    colour: str
    dashes: Any

    @property
    def line(self) -> dict[str, Any]:
        """As Matplotlib's `plot` takes it."""
        return {"color": self.colour, "ls": self.dashes, "marker": _MARKERS[self.colour], "ms": 4.5}


def looks(families: Mapping[str, str]) -> dict[str, Look]:
    """A look for each name, given its family. Names repeat a look only beyond the 36th.

    While colours last each has its own. After that a family, such as an algorithm, shares one.
    """
    places = {name: divmod(n, len(COLOURS))[::-1] for n, name in enumerate(families)}
    kin: dict[str, list[str]] = {}
    for name in sorted(families):
        kin.setdefault(families[name], []).append(name)
    if len(kin) <= len(COLOURS) < len(families) and max(map(len, kin.values())) <= len(_DASHES):
        places = {
            name: (colour, stroke)
            for colour, names in enumerate(kin.values())
            for stroke, name in enumerate(names)
        }
    return {
        name: Look(COLOURS[colour], _DASHES[stroke % len(_DASHES)])
        for name, (colour, stroke) in places.items()
    }


def line_looks(learners: Mapping[str, str], known: Mapping[str, Look]) -> dict[str, Look]:
    """For lines that each belong to a learner: its own colour, if that leaves them distinct."""
    if learners.keys() <= known.keys():
        return dict(known)
    colours = [known[learner].colour for learner in learners.values()]
    if len(set(colours)) == 1 or max(map(colours.count, colours)) > len(_DASHES):
        return looks(learners)
    return {
        name: Look(colour, _DASHES[colours[:n].count(colour)])
        for n, (name, colour) in enumerate(zip(learners, colours, strict=True))
    }


@rc_context(MATPLOTLIB)
def pdf(figure: Figure) -> bytes:
    """The figure as `svg` has laid it out. It has no date, so the same runs give the same file."""
    file = io.BytesIO()
    figure.set_layout_engine(None)
    for title in figure.texts:  # Embedding a second, bold font would take half as long again.
        title.set_fontweight("normal")
    figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    return file.getvalue()


@rc_context(MATPLOTLIB)
def svg(figure: Figure) -> str:
    """With exact colours and sharp text at any size, and dark where the reader's system is."""
    file = io.StringIO()
    figure.savefig(file, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    dark = "".join(
        f'[style*="{paint}: {LIGHT[name].lower()}"]{{{paint}:{DARK[name]}!important}}'
        for name in ("paper", "ink", "grid")
        for paint in ("fill", "stroke")
    )
    text = file.getvalue().replace(
        "</style>", f"@media screen and (prefers-color-scheme:dark){{{dark}}}</style>", 1
    )
    # Hundredths of a point are exact enough, and a third fewer bytes.
    return re.sub(
        r"<path [^>]*>", lambda path: re.sub(r"(?<=\.\d\d)\d+|\n", "", path.group()), text
    )
