"""A comparison's tables."""

import math
from collections import defaultdict
from itertools import combinations

from train.report.analysis.comparison import Comparison
from train.report.analysis.naming import counted, spelt
from train.report.analysis.ranking import Entry, Ranking
from train.report.analysis.records import EXTRAS
from train.report.analysis.statistics import ROUNDING, Estimate
from train.report.pages.document import Table

MOST_PAIRED = 8
_NONE = "–"


def number(value: float, digits: int = 2) -> str:
    return f"{value:z,.{digits}f}" if math.isfinite(value) else _NONE


def with_interval(estimate: Estimate, digits: int = 2, measure: str = "") -> str:
    """With `measure`, steps are named as such, so that they cannot pass for a score."""
    value, low, high = (number(part, digits) for part in estimate)
    value += " steps" * (measure == "steps")
    return value if low == _NONE else f"{value} ({low} to {high})"


def duration(seconds: float) -> str:
    """To two figures, or to the second. A run saved by hand may state none."""
    return number(seconds, max(1 - math.floor(math.log10(seconds)), 0)) if seconds > 0 else _NONE


def digits_of(world: Ranking, measure: str, lead: Estimate | None = None) -> int:
    """Two decimals, but for a return those that show about four figures of the largest.

    A `lead` whose interval lies to one side of 0 gets the decimals that it takes to show that.
    """
    digits = 2
    if measure == "return":
        sizes = [abs(scores[measure]) for run in world.runs for scores in run.scores.values()]
        digits = 3 - math.floor(math.log10(max(sizes) or 1))
    if lead and (clearance := max(lead.low, -lead.high)) > ROUNDING:
        digits = max(digits, -math.floor(math.log10(clearance)))
    return min(max(digits, 0), 6)


def headline_table(comparison: Comparison) -> Table:
    """Each learner's score in each world. Worlds that outnumber the learners have a row each."""
    rankings = [*filter(None, [comparison.overall]), *comparison.worlds]
    labels = list({entry.label: None for ranking in rankings for entry in ranking.entries})
    rows, bold = [[label] + [_NONE] * len(rankings) for label in labels], set()
    for column, ranking in enumerate(rankings, 1):
        shown = ranking.headline
        for entry in ranking.entries:
            rows[labels.index(entry.label)][column] = with_interval(entry.iqm(shown), 2, shown)
        leaders = ranking.leaders if shown == ranking.measure and ranking.conclusive else []
        if len(leaders) < len(ranking.entries):
            bold |= {(labels.index(entry.label), column) for entry in leaders}
    titles = [ranking.title for ranking in rankings]
    if len(titles) > len(labels):
        turned = [[title, *(row[n] for row in rows)] for n, title in enumerate(titles, 1)]
        return Table(["world", *labels], turned, bold=frozenset((x - 1, y + 1) for y, x in bold))
    return Table(["learner", *titles], rows, bold=frozenset(bold))


def headline_caption(table: Table) -> str:
    bold = (
        " Where the intervals tell some learners apart, bold marks the best and any that cannot be "
        "told apart from it."
    )
    return f"The interquartile mean (IQM) over seeds.{bold * bool(table.bold)}"


def gap_table(comparison: Comparison) -> Table:
    """Each learner's score where it trained and where it was tested. No rows if those are one."""
    worlds = comparison.worlds
    rows = [
        [
            f"{world.title}: " * (len(worlds) > 1) + entry.label,
            *map(with_interval, (entry.in_training.iqm("score"), entry.iqm("score"), entry.gap)),
        ]
        for world in worlds
        for entry in sorted(world.entries, key=lambda entry: entry.label)
        if entry.has_test_world
    ]
    return Table(["learner", "training world", "test world", "gap"], rows)


def results_table(world: Ranking) -> Table:
    digits = {measure: digits_of(world, measure) for measure in (world.headline, "return", "food")}
    first, rows = world.entries[0], []
    for entry in world.entries:
        score, *sampled = (with_interval(entry.iqm(m), n) for m, n in digits.items())
        greedy = [with_interval(entry.iqm(m, "greedy"), n) for m, n in digits.items()]
        behind = "" if entry is first else margin(first, entry, world)
        cost = duration(entry.seconds), str(entry.seeds)
        rows.append([entry.label, score, behind, *sampled, *greedy, *cost])
    for name, scores in world.references.items():
        score, *sampled = (number(scores[measure], n) for measure, n in digits.items())
        rows.append([name, score, "", *sampled, *[""] * 5])
    plays = ["return", "food", *(f"greedy {measure}" for measure in digits)]
    return Table(["learner", world.headline, "behind the first", *plays, "seconds", "seeds"], rows)


def margin(ours: Entry, theirs: Entry, ranking: Ranking) -> str:
    """How far ours is ahead."""
    lead, measure = ours.lead(theirs, ranking.measure), ranking.measure
    return with_interval(lead, digits_of(ranking, measure, lead), measure)


def behaviour_table(world: Ranking) -> Table:
    outcomes, extras = world.outcomes, world.present(EXTRAS)

    def cells(means: dict[str, float]) -> list[str]:
        shares = [*(means.get(f"{outcome}_share", 0) for outcome in outcomes), means["survival"]]
        others = [number(means["gini"]), number(means["steps"], 1)]
        others += [number(means.get(measure, math.nan)) for measure in extras]
        return [*(f"{share:.1%}" for share in shares), *others]

    rows = [[entry.label, *cells(entry.means)] for entry in world.entries]
    rows += [[name, *cells(scores)] for name, scores in world.references.items()]
    more = [measure.replace("_", " ") for measure in extras]
    return Table(["learner", *outcomes, "survival", "Gini", "steps", *more], rows)


def improvement_table(ranking: Ranking) -> Table:
    """Each of the best learners against each one below it."""
    entries = ranking.entries[:MOST_PAIRED]
    rows = [[entry.label] + [""] * (len(entries) - 1) for entry in entries[:-1]]
    for ours, theirs in combinations(range(len(entries)), 2):
        rows[ours][theirs] = _chance(entries[ours], entries[theirs], ranking.unscaled)
    return Table(["learner", *(f"beats {entry.label}" for entry in entries[1:])], rows)


def _chance(ours: Entry, theirs: Entry, measure: str) -> str:
    chance = ours.beats(theirs, measure)
    if chance.low < chance.high:
        return with_interval(chance)
    # Runs that do not overlap give the same in every resample, which would pass for certainty.
    pairs = len(ours.runs) * theirs.seeds
    return f"{number(chance.value)} ({chance.value * pairs:,g} of {counted(pairs, 'pair')})"


def brief_table(world: Ranking) -> tuple[list[str], list[list[str]]]:
    """The headings and rows of `results_table` that fit a terminal, with one interval each."""
    table, shown = results_table(world), world.headline
    headings = ["learner", "seeds", shown, "return", "food", f"greedy {shown}", "seconds"]
    cells = [dict(zip(table.headings, row, strict=True)) for row in table.rows]
    rows = [
        [row[name] if name in ("learner", shown) else row[name].split(" (")[0] for name in headings]
        for row in cells
    ]
    return [name.replace(" ", "\n") for name in headings], rows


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
