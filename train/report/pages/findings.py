"""Who won, in words that claim no more than the intervals do."""

from forage_ma.core.config import RELATIVE
from train.report.analysis.ablations import Ablation
from train.report.analysis.comparison import Comparison, grouped
from train.report.analysis.naming import counted, listed
from train.report.analysis.ranking import (
    ENOUGH_SEEDS,
    FEWEST_SEEDS,
    MOST_SHOWN,
    PEAK,
    Entry,
    Ranking,
)
from train.report.analysis.statistics import Verdict, verdict
from train.report.pages.tables import digits_of, duration, margin, number, with_interval

_MOST_CLAUSES = 3
_VERBS = {"score": "scores", "return": "earns", "steps": "takes"}


def findings(comparison: Comparison) -> list[tuple[str, str]]:
    """The title and the finding of all the worlds together, and of each."""
    texts = [(world.title, finding(world)) for world in comparison.worlds]
    if overall := comparison.overall:
        text, first = finding(overall), overall.entries[0]
        # The best on the whole may still lose in most places.
        behind = [w.title for w in comparison.worlds if first.label not in _labels(w.leaders)]
        if behind and overall.conclusive:
            text += f" {first.label} is beaten in {listed(behind)}."
        texts.insert(0, (overall.title, text))
    return texts


def finding(ranking: Ranking) -> str:
    first, *rest = ranking.entries
    measure, rivals, tied = ranking.measure, ranking.leaders[1:], ranking.tied
    # Even random play has a lucky peak, so only the final policy is held against it.
    final = ranking.final_measure
    random, best_reference = ranking.scale(final)
    over_random = first.lead_over(random, final)
    digits = digits_of(ranking, measure, max(over_random.low, -over_random.high))
    result = with_interval(first.average(measure), digits)
    best, has = f"has the highest {measure}", f"a {measure} of {result}"
    if measure == "steps":
        best, has = "takes the fewest steps", f"{result} steps"
    if not rest:
        claim = f"{first.label} has {has}"
    elif len(tied) > 1:
        value = number(first.average(measure).value, digits)
        claim = f"{listed(_labels(tied))} tie, with {has.replace(result, value)}"
        if close := [entry for entry in rivals if entry not in tied]:
            claim += f", and {Verdict.NOT_TOLD_APART.value} {listed(_labels(close), 'or')}"
    elif first.seeds < FEWEST_SEEDS:
        highest, second = _first_two(ranking)
        claim = f"{first.label} {best}, {highest}, and {rest[0].label} the next, {second}"
    elif rivals:
        others = listed(_labels(rivals), "or")
        claim = f"{first.label} {best}, {result}, but {Verdict.NOT_TOLD_APART.value} {others}"
    else:
        claim = f"{first.label} {'leads' if ranking.conclusive else 'comes first'} with {has}"
    subject = first.label if len(tied) > 1 else "it"
    if beaten := [entry for entry in rest if first.clearly_ahead(entry, measure)]:
        lead = margin(first, beaten[0], ranking)
        claim += f"{f'; {subject} is' if rivals else ','} {lead} ahead of {beaten[0].label}"
    # A relative score shows by itself that it beats random. Others need random's beside them.
    against_random = verdict(over_random, max(abs(random), abs(best_reference)))
    own_units = final != "score" or ranking.config.score != RELATIVE
    if own_units or against_random is not Verdict.BETTER:
        claim += "; in the final test, " if measure == PEAK else "; "
        claim += f"{first.label if rest else 'it'} {against_random.value} random"
        claim += f", which {_VERBS[final]} {number(random, digits)}" * own_units
    return f"{_caveat(ranking)}{claim}.{_cost(first, rivals or rest[:1], subject)}"


def _first_two(ranking: Ranking) -> tuple[str, str]:
    """Their averages, with the decimals that it takes to show that they differ."""
    first, second = (entry.average(ranking.measure).value for entry in ranking.entries[:2])
    digits = digits_of(ranking, ranking.measure, abs(first - second))
    return number(first, digits), number(second, digits)


def effect(ablation: Ablation) -> tuple[str, str]:
    """The option, and which of its values do best."""
    rankings = ablation.rankings
    if not ablation.one_scale:
        return ablation.title, _unranked(ablation)
    if len(rankings) == 1:
        return f"{ablation.title}, for {next(iter(ablation.lines))}", finding(rankings[0])
    everything = Ranking("", [entry for ranking in rankings for entry in ranking.entries])
    # No interval can tell values apart on so few seeds, so the finding says what was seen.
    few = min(entry.seeds for entry in everything.entries) < FEWEST_SEEDS
    verdicts = grouped(rankings, lambda ranking: _best_values(ranking, few))
    clauses = []
    for same in sorted(verdicts, key=len, reverse=True)[:_MOST_CLAUSES]:
        best = _best_values(same[0], few)
        cases = f"in {len(same)} of {len(rankings)} cases"
        if len(best) == 1:
            wins = "scores highest" if ablation.measure == "score" else "does best"
            clauses.append(f"{best[0]} {wins} {cases}{_closest_lead(same, few)}")
        elif few:
            clauses.append(f"{listed(best) if best else 'all values'} tie {cases}")
        elif best:
            clauses.append(f"{listed(best)} are best and cannot be told apart {cases}")
        else:
            clauses.append(f"no value can be told apart from the best {cases}")
    clauses += ["the other cases differ"] * (len(verdicts) > _MOST_CLAUSES)
    opening, text = _caveat(everything), "; ".join(clauses)
    return ablation.title, f"{opening}{'all' if opening else 'All'} else being equal, {text}."


def _closest_lead(rankings: list[Ranking], few: bool) -> str:
    """The first's smallest lead over the second, if all the leads are in one unit."""
    if len({ranking.measure for ranking in rankings}) > 1:
        return ""
    closest = min(rankings, key=lambda r: r.entries[0].lead(r.entries[1], r.measure).value)
    lead = f"by {margin(closest.entries[0], closest.entries[1], closest)}"
    if few:
        lead = f"with {' against '.join(_first_two(closest))}"
    return f", {lead}{' in the closest' * (len(rankings) > 1)}"


def _unranked(ablation: Ablation) -> str:
    text = (
        "Its values are not ranked, because the references' results change with it too, "
        "so the scores have no common scale."
    )
    for name, line in list(ablation.lines.items())[:_MOST_CLAUSES]:
        digits = digits_of(line.ranking, "return")
        returns = [
            f"{with_interval(entry.average('return'), digits)} at {value}"
            for value, entry in line.points.items()
        ]
        text += f" The return of {name} is {listed(returns, most=MOST_SHOWN)}."
    return text + " The figure has more cases." * (len(ablation.lines) > _MOST_CLAUSES)


def _best_values(ranking: Ranking, few: bool) -> tuple[str, ...]:
    """The leaders, or with few seeds those that came first. Empty if that is all of them."""
    leaders = sorted(_labels(ranking.tied if few else ranking.leaders), key=lambda x: (len(x), x))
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


def _cost(first: Entry, others: list[Entry], subject: str) -> str:
    """Its seconds beside those of the quickest of the others. A run saved by hand may have none."""
    if not first.seconds:
        return ""
    timed = [entry for entry in others if entry.seconds]
    other = min(timed, key=lambda entry: entry.seconds, default=None)
    beside = f", against {duration(other.seconds)} s for {other.label}" if other else ""
    return f" {'It' if subject == 'it' else subject} trains in {duration(first.seconds)} s{beside}."


def _labels(entries: list[Entry]) -> list[str]:
    return [entry.label for entry in entries]
