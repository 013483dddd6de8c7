"""A comparison's numbers: its tables, and the per-seed CSV."""

import csv
import io
import math
from collections import defaultdict
from itertools import combinations

from train.report.comparison import MOST_SHOWN, Comparison, Entry, Ranking
from train.report.document import Table
from train.report.naming import spelt
from train.report.records import MEASURES, OUTCOMES, SHARES
from train.report.statistics import Estimate
from train.runs.evaluation import PLAYS

_NONE = "–"


def number(value: float, digits: int = 2) -> str:
    return f"{value:z,.{digits}f}" if math.isfinite(value) else _NONE


def with_interval(estimate: Estimate, digits: int = 2) -> str:
    value, low, high = (number(part, digits) for part in estimate)
    return value if low == _NONE else f"{value} ({low} to {high})"


def _digits(world: Ranking, measure: str) -> int:
    """Decimals that show about four figures of the world's largest value."""
    sizes = [abs(scores[measure]) for run in world.runs for scores in run.scores.values()]
    return min(max(3 - math.floor(math.log10(max(sizes) or 1)), 0), 6)


def headline_table(comparison: Comparison) -> Table:
    """Each learner's score in each world."""
    rankings = [*filter(None, [comparison.overall]), *comparison.worlds]
    cells: dict[str, list[str]] = defaultdict(lambda: [_NONE] * len(rankings))
    for column, ranking in enumerate(rankings):
        for entry in ranking.entries:
            cells[entry.label][column] = with_interval(entry.iqm("score"))
    headings = ["learner", *(ranking.title for ranking in rankings)]
    return Table(headings, [[label, *row] for label, row in cells.items()])


def results_table(world: Ranking, play: str) -> Table:
    digits = {"score": 2, "return": _digits(world, "return"), "food": 2}
    rows = [
        [entry.label, str(entry.seeds)]
        + [with_interval(entry.iqm(measure, play), n) for measure, n in digits.items()]
        for entry in world.entries
    ]
    if play == "sampled":
        for name, scores in world.references.items():
            rows.append([name, "", *(number(scores[measure], n) for measure, n in digits.items())])
    return Table([f"{play} play", "seeds", *digits], rows)


def behaviour_table(world: Ranking) -> Table:
    def cells(scores: dict[str, float]) -> list[str]:
        shares = [f"{scores[measure]:.1%}" for measure in (*SHARES, "survival")]
        return [*shares, number(scores["gini"]), number(scores["steps"], 1)]

    rows = []
    for entry in world.entries:
        means = {measure: entry.mean(measure) for measure in MEASURES + SHARES}
        seconds = sum(run.seconds for run in entry.runs) / entry.seeds
        rows.append([entry.label, *cells(means), number(seconds)])
    rows += [[name, *cells(scores), ""] for name, scores in world.references.items()]
    return Table(["learner", *OUTCOMES, "survival", "Gini", "steps", "seconds"], rows)


def improvement_table(ranking: Ranking) -> Table:
    """Each of the best learners against each one below it."""
    entries = ranking.entries[:MOST_SHOWN]
    rows = [
        [f"{n}. {entry.label}"] + [""] * (len(entries) - 1) for n, entry in enumerate(entries, 1)
    ]
    for ours, theirs in combinations(range(len(entries)), 2):
        rows[ours][theirs] = with_interval(entries[ours].beats(entries[theirs]))
    return Table(["learner", *(f"beats {n}" for n in range(2, len(entries) + 1))], rows)


def brief_table(ranking: Ranking) -> Table:
    """What fits a terminal. Returns and food of different worlds are not added up."""
    one_world = len(ranking.entries[0].strata) == 1
    digits = {"return": _digits(ranking, "return"), "food": 2} if one_world else {}

    def row(entry: Entry, below: Entry | None) -> list[str]:
        return [
            entry.label,
            str(entry.seeds),
            with_interval(entry.iqm("score")),
            *(number(entry.iqm(measure).value, n) for measure, n in digits.items()),
            number(entry.iqm("score", "greedy").value),
            number(entry.beats(below).value) if below else "",
        ]

    rows = list(map(row, ranking.entries, [*ranking.entries[1:], None]))
    for name, scores in ranking.references.items() if one_world else ():
        figures = [number(scores[measure], n) for measure, n in ({"score": 2} | digits).items()]
        rows.append([name, "", *figures, "", ""])
    return Table(["learner", "seeds", "score", *digits, "greedy\nscore", "beats\nnext"], rows)


def options_table(comparison: Comparison) -> Table:
    """Every learner's options. Some defaults follow the world, and then it has several rows."""
    uses: dict[tuple[str, str], list[str]] = defaultdict(list)
    for world in comparison.worlds:
        for entry in world.entries:
            if options := entry.runs[0].settings.learner:
                text = ", ".join(f"{name}={spelt(value)}" for name, value in options.items())
                uses[entry.label, text].append(world.title)
    rows = [
        [label, "all" if len(titles) == len(comparison.worlds) else "; ".join(titles), text]
        for (label, text), titles in sorted(uses.items())
    ]
    return Table(["learner", "worlds", "options"], rows, numeric=False)


def seeds_csv(comparison: Comparison) -> str:
    """A row for each run that counts."""
    columns = [(play, measure) for play in PLAYS for measure in ("score", *MEASURES, *SHARES)]
    columns += [(name, m) for name in ("random", "nearest_food") for m in ("return", "food")]
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    about = "world learner algorithm sharing seed budget steps seconds eval_episodes run"
    table.writerow([*about.split(), *map("_".join, columns)])
    for world in comparison.worlds:
        for entry in sorted(world.entries, key=lambda entry: entry.label):
            for run in entry.runs:
                names = map(_inert, (world.title, entry.label, run.algorithm, run.sharing))
                training = run.settings.seed, run.budget.replace(",", ""), run.steps
                rest = f"{run.seconds:.3f}", run.settings.eval_episodes, _inert(run.name)
                values = [run.scores[player][measure] for player, measure in columns]
                figures = [f"{value:.9g}" if math.isfinite(value) else "" for value in values]
                table.writerow([*names, *training, *rest, *figures])
    return text.getvalue()


def _inert(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
