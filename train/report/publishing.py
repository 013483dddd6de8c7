"""A comparison in the terminal, and as the files of its folder."""

import re
import sys
from pathlib import Path

from rich import box
from rich.table import Column
from rich.table import Table as TerminalTable

from train.report import document
from train.report.markdown import FIGURES, markdown
from train.report.page import page
from train.report.records import Record
from train.report.terminal import console
from train.runs.folder import META, RunError, RunFolder

MARKDOWN, PAGE, SEEDS = "report.md", "report.html", "seeds.csv"
_OPENINGS = {MARKDOWN: f"# {document.TITLE}", PAGE: document.TITLE, SEEDS: "world,learner,"}


def check_destination(out: Path) -> None:
    """A report may replace an earlier report, and nothing else."""
    if out.exists() and not out.is_dir():
        raise RunError(f"{out} is a file, and --out must be a folder")
    if (out / META).exists():
        raise RunError(f"{out} is a run folder: choose another --out for the comparison")
    for name, opening in _OPENINGS.items():
        if (out / name).exists() and opening.encode() not in (out / name).read_bytes()[:1_000]:
            raise RunError(f"{out / name} is not from a comparison: choose another --out")


def publish(records: list[Record], missing: list[str], out: Path) -> None:
    """Write the report of these runs, and print its gist. `missing` names any others."""
    if not records:
        raise RunError("no run finished, so there is nothing to report")
    # SciPy and Matplotlib take seconds to import, which a refusal should not wait for.
    from train.report import tables
    from train.report.comparison import Comparison
    from train.report.contents import contents

    comparison = Comparison(records, missing)
    _write(list(contents(comparison)), tables.seeds_csv(comparison), out)
    for ranking in [*comparison.worlds, *filter(None, [comparison.overall])]:
        print(f"\n{ranking.title}: {ranking.terms}")
        _print_table(tables.brief_table(ranking))
    print(
        "\nInterquartile means over seeds, in sampled play; the score has its 95% interval.\n"
        "Beats next: the chance that a run earns more than one of the learner below.",
        flush=True,
    )
    for warning in comparison.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    print(f"\nReport: {out / MARKDOWN}, with {PAGE} and {SEEDS} beside it")


def _print_table(table: document.Table) -> None:
    first, *rest = table.headings
    columns = [Column(heading, justify="right", no_wrap=True) for heading in rest]
    shown = TerminalTable(
        Column(first, overflow="fold"),
        *columns,
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=(0, 0, 0, 1),
        pad_edge=False,
    )
    for row in table.rows:
        shown.add_row(*row)
    console().print(shown)


def _write(parts: list[document.Part], seeds: str, out: Path) -> None:
    folder, figures = RunFolder(out), RunFolder(out / FIGURES)
    figures.path.mkdir(parents=True, exist_ok=True)
    earlier = (out / MARKDOWN).read_text("utf-8", "replace") if folder.has(MARKDOWN) else ""
    pictures = {part.name: part.content for part in parts if isinstance(part, document.Picture)}
    for name, content in pictures.items():
        with figures.writing(name) as file:
            file.write(content)
    folder.write_text(SEEDS, seeds)
    folder.write_text(PAGE, page(parts))
    folder.write_text(MARKDOWN, markdown(parts, [PAGE, SEEDS]))
    shown_before = re.findall(rf"\({FIGURES}/((?:scores|curves)-[\w-]+\.png)\)", earlier)
    for stale in set(shown_before) - pictures.keys():
        (figures.path / stale).unlink(missing_ok=True)
