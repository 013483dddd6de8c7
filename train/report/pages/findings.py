"""Who won, in words that claim no more than the intervals do."""

from train.report.analysis.ablations import Ablation
from train.report.analysis.comparison import Comparison, grouped
from train.report.analysis.naming import counted, listed
from train.report.analysis.ranking import ENOUGH_SEEDS, FEWEST_SEEDS, Entry, Ranking
from train.report.pages.tables import digits_of, duration, margin, number, with_interval

_MOST_VERDICTS = 3


def findings(comparison: Comparison) -> list[tuple[str, str]]:
    """The title and the finding of all the worlds together, and of each."""
    texts = [(world.title, finding(world)) for world in comparison.worlds]
    if overall := comparison.overall:
        text, first = finding(overall), overall.entries[0]
        # The best on the whole may still lose in most places.
        behind = [w.title for w in comparison.worlds if first.label not in _labels(w.leaders)]
        if behind and overall.conclusive:
            text += f" It is beaten in {listed(behind)}."
        texts.insert(0, (overall.title, text))
    return texts


def finding(ranking: Ranking) -> str:
    first, *rest = ranking.entries
    measure, rivals = ranking.measure, ranking.leaders[1:]
    digits, estimate = digits_of(ranking, measure), first.iqm(measure)
    result = with_interval(estimate, digits)
    if not rest:
        claim = f"{first.label} has a {measure} of {result}"
    elif first.seeds < FEWEST_SEEDS:
        claim = (
            f"{first.label} has the highest {measure}, {number(estimate.value, digits)}, and "
            f"{rest[0].label} the next, {number(rest[0].iqm(measure).value, digits)}"
        )
    elif rivals:
        claim = (
            f"{first.label} has the highest {measure}, {result}, but cannot be told apart from "
            f"{listed(_labels(rivals), 'or')}"
        )
    else:
        verb = "leads" if ranking.conclusive else "comes first"
        claim = f"{first.label} {verb} with a {measure} of {result}"
    if beaten := [entry for entry in rest if first.clearly_ahead(entry, measure)]:
        lead = margin(first, beaten[0], ranking)
        claim += f"{'; it is' if rivals else ','} {lead} ahead of {beaten[0].label}"
    if estimate.low <= ranking.scale(measure)[0]:
        claim += ", and is not clearly better than random"
    return f"{_caveat(ranking)}{claim}.{_cost(first, rivals or rest[:1])}"


def effect(ablation: Ablation) -> tuple[str, str]:
    """The option, and which of its values score highest."""
    rankings = [line.ranking for line in ablation.lines.values()]
    if len(rankings) == 1:
        return f"{ablation.title}, for {next(iter(ablation.lines))}", finding(rankings[0])
    verdicts = sorted(grouped(rankings, _best_values), key=len, reverse=True)
    clauses = []
    for same in verdicts[:_MOST_VERDICTS]:
        best = _best_values(same[0])
        cases = f"in {len(same)} of {len(rankings)} cases"
        if len(best) == 1:
            closest = min(same, key=lambda r: r.entries[0].lead(r.entries[1], "score").value)
            lead = margin(closest.entries[0], closest.entries[1], closest)
            where = " in the closest" * (len(same) > 1)
            clauses.append(f"{best[0]} scores highest {cases}, by {lead}{where}")
        elif best:
            clauses.append(f"{listed(best)} are best and cannot be told apart {cases}")
        else:
            clauses.append(f"no value can be told apart from the best {cases}")
    clauses += ["the other cases differ"] * (len(verdicts) > _MOST_VERDICTS)
    text = "; ".join(clauses)
    everything = Ranking("", [entry for ranking in rankings for entry in ranking.entries])
    opening = _caveat(everything)
    return ablation.title, f"{opening}{'all' if opening else 'All'} else being equal, {text}."


def _best_values(ranking: Ranking) -> tuple[str, ...]:
    """The leaders, unless all are."""
    leaders = sorted(_labels(ranking.leaders), key=lambda label: (len(label), label))
    return tuple(leaders) if len(leaders) < len(ranking.entries) else ()


def _caveat(ranking: Ranking) -> str:
    """The words that open a finding which cannot be relied on."""
    seeds = [entry.seeds for entry in ranking.entries]
    few = f"{'only' if len(set(seeds)) == 1 else 'as few as'} {counted(min(seeds), 'seed')}"
    if not ranking.fair:
        return "On unequal terms, so no fair contest: "
    if max(seeds) < FEWEST_SEEDS:
        return f"With {few}, this may be luck: "
    return f"With {few}, this is a hint and no proof: " * (min(seeds) < ENOUGH_SEEDS)


def _cost(first: Entry, others: list[Entry]) -> str:
    """Its seconds beside those of the quickest of the others. A run saved by hand may have none."""
    if not first.seconds:
        return ""
    timed = [entry for entry in others if entry.seconds]
    other = min(timed, key=lambda entry: entry.seconds, default=None)
    beside = f", against {duration(other.seconds)} s for {other.label}" if other else ""
    return f" It trains in {duration(first.seconds)} s{beside}."


def _labels(entries: list[Entry]) -> list[str]:
    return [entry.label for entry in entries]
