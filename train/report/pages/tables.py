"""A comparison's tables."""

import math
from collections import defaultdict
from itertools import combinations

from train.report.analysis.comparison import Comparison
from train.report.analysis.naming import counted, spelt
from train.report.analysis.ranking import Entry, Ranking
from train.report.analysis.statistics import ROUNDING, Estimate
from train.report.pages.document import Table

MOST_PAIRED = 8
NONE = "–"


def number(value: float, digits: int = 2) -> str:
    return f"{value:z,.{digits}f}" if math.isfinite(value) else NONE


def with_interval(estimate: Estimate, digits: int = 2) -> str:
    value, low, high = (number(part, digits) for part in estimate)
    return value if low == NONE else f"{value} ({low} to {high})"


def duration(seconds: float) -> str:
    """To two figures, or to the second. A run saved by hand may state none."""
    return number(seconds, max(1 - math.floor(math.log10(seconds)), 0)) if seconds > 0 else NONE


def digits_of(world: Ranking, measure: str, clearance: float = 0) -> int:
    """Two decimals, or fewer for large numbers and more for small ones.

    A `clearance`, such as that between an interval and 0, gets the decimals that show it.
    """
    values = [test.get(measure, 0) for run in world.runs for test in run.scores.values()]
    size = math.floor(math.log10(max(filter(math.isfinite, map(abs, values)), default=0) or 1))
    digits = max(min(2, 3 - size), 1 - size)
    if clearance > ROUNDING:
        digits = max(digits, -math.floor(math.log10(clearance)))
    return min(max(digits, 0), 6)


def _shown(entry: Entry, world: Ranking, measure: str, play: str = "sampled") -> str:
    return with_interval(entry.average(measure, play), digits_of(world, measure))


def shared_options(comparison: Comparison) -> str:
    """What follows the scenario in the title of every world, if it is the same for several."""
    rests = {world.title.partition(", ")[2] for world in comparison.worlds}
    return rests.pop() if len(rests) == 1 < len(comparison.worlds) else ""


def headline_table(comparison: Comparison, without: str = "") -> Table:
    """Each learner's score in each world. Worlds that outnumber the learners have a row each.

    `without` is an ending that is left off the titles.
    """
    rankings = [*filter(None, [comparison.overall]), *comparison.worlds]
    labels = list({entry.label: None for ranking in rankings for entry in ranking.entries})
    rows, bold = [[label] + [NONE] * len(rankings) for label in labels], set()
    for column, ranking in enumerate(rankings, 1):
        for entry in ranking.entries:
            rows[labels.index(entry.label)][column] = _shown(entry, ranking, ranking.measure)
        if ranking.conclusive and len(ranking.leaders) < len(ranking.entries):
            bold |= {(labels.index(entry.label), column) for entry in ranking.leaders}
    # Any other measure is named, so that it cannot pass for a score.
    titles = [
        each.title.removesuffix(f", {without}") + f" ({each.measure})" * (each.measure != "score")
        for each in rankings
    ]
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
            _shown(entry.in_training, world, "score"),
            _shown(entry, world, "score"),
            with_interval(entry.gap, digits_of(world, "score")),
        ]
        for world in worlds
        for entry in sorted(world.entries, key=lambda entry: entry.label)
        if entry.has_test_world
    ]
    return Table(["learner", "training world", "test world", "gap"], rows)


def results_table(world: Ranking) -> Table:
    measure, first, rows = world.measure, world.entries[0], []
    final = world.final_measure
    shown = list(dict.fromkeys([measure, final, "return"]))
    for entry in world.entries:
        score, *beside = (_shown(entry, world, each) for each in shown)
        behind = "" if entry is first else margin(first, entry, world)
        rest = _shown(entry, world, final, "greedy"), duration(entry.seconds), str(entry.seeds)
        rows.append([entry.label, score, behind, *beside, *rest])
    for name, scores in world.references.items():
        score, *beside = (number(scores[each], digits_of(world, each)) for each in shown)
        rows.append([name, score, "", *beside, "", "", ""])
    others = [{"score": "final score", "return": "return per agent"}[each] for each in shown[1:]]
    rest_headings = *others, f"greedy {final}", "seconds", "seeds"
    return Table(["learner", measure, "behind the first", *rest_headings], rows)


def brief_table(world: Ranking) -> Table:
    """The part of `results_table` that fits a terminal, with one interval in each row."""
    table = results_table(world)
    headings, *rows = (
        [name, seeds, score, *(cell.split(" (")[0] for cell in rest)]
        for name, score, _, *rest, seeds in (table.headings, *table.rows)
    )
    return Table(headings, rows)


def margin(ours: Entry, theirs: Entry, ranking: Ranking) -> str:
    """How far ours is ahead."""
    lead = ours.lead(theirs, ranking.measure)
    return with_interval(lead, digits_of(ranking, ranking.measure, max(lead.low, -lead.high)))


def measures_table(world: Ranking) -> Table:
    """The game's own measures, and the share of moves with each outcome."""
    measures, outcomes = world.measures, world.outcomes
    rows = [
        [entry.label, *(_shown(entry, world, name) for name in measures)]
        + [f"{entry.values(name)[0].mean():.1%}".replace("nan%", NONE) for name in outcomes]
        for entry in world.entries
    ]
    rows += [
        [player, *(number(test[name], digits_of(world, name)) for name in measures)]
        + [f"{test.get(name, 0):.1%}" for name in outcomes]
        for player, test in world.references.items()
    ]
    shares = [name.replace("_", " ").capitalize() for name in outcomes]
    return Table(["learner", *measures.values(), *shares], rows)


def improvement_table(ranking: Ranking) -> Table:
    """Each of the best learners against each one below it."""
    entries = ranking.entries[:MOST_PAIRED]
    rows = [[entry.label] + [""] * (len(entries) - 1) for entry in entries[:-1]]
    for ours, theirs in combinations(range(len(entries)), 2):
        rows[ours][theirs] = _chance(entries[ours], entries[theirs], ranking.measure)
    return Table(["learner", *(f"beats {entry.label}" for entry in entries[1:])], rows)


def _chance(ours: Entry, theirs: Entry, measure: str) -> str:
    chance = ours.beats(theirs, measure)
    if chance.low < chance.high:
        return with_interval(chance)
    # Runs that do not overlap give the same in every resample, which would pass for certainty.
    pairs = ours.pairs(theirs, measure)
    won, tied, total = (pairs > 0).sum(), (pairs == 0).sum(), counted(len(pairs), "pair")
    if tied == len(pairs):
        return f"{number(chance.value)} (a tie in {total})"
    return f"{number(chance.value)} ({won:,} of {total}{f', and {tied:,} tied' * bool(tied)})"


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
