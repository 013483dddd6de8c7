"""Who won, in words that claim no more than the intervals do."""

from train.report.analysis.ablations import Ablation
from train.report.analysis.comparison import Comparison, grouped
from train.report.analysis.naming import counted, listed
from train.report.analysis.ranking import ENOUGH_SEEDS, FEWEST_SEEDS, MOST_SHOWN, Entry, Ranking
from train.report.analysis.statistics import Verdict, verdict
from train.report.pages.tables import digits_of, duration, margin, number, with_interval

_MOST_CLAUSES = 3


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
    random = ranking.scale(measure)[0]
    over_random, estimate = first.lead_over(random, measure), first.iqm(measure)
    digits = digits_of(ranking, measure, over_random)
    result = with_interval(estimate, digits)
    best, has = f"has the highest {measure}", f"a {measure} of {result}"
    if measure == "steps":
        best, has = "takes the fewest steps to food", f"{result} steps to food"
    if not rest:
        claim = f"{first.label} has {has}"
    elif first.seeds < FEWEST_SEEDS:
        claim = (
            f"{first.label} {best}, {number(estimate.value, digits)}, and "
            f"{rest[0].label} the next, {number(rest[0].iqm(measure).value, digits)}"
        )
    elif rivals:
        others = listed(_labels(rivals), "or")
        claim = f"{first.label} {best}, {result}, but {Verdict.NOT_TOLD_APART.value} {others}"
    else:
        claim = f"{first.label} {'leads' if ranking.conclusive else 'comes first'} with {has}"
    if beaten := [entry for entry in rest if first.clearly_ahead(entry, measure)]:
        lead = margin(first, beaten[0], ranking)
        claim += f"{'; it is' if rivals else ','} {lead} ahead of {beaten[0].label}"
    # A score shows by itself that it beats random. Steps and returns need random's beside them.
    against_random = verdict(over_random, max(map(abs, ranking.scale(measure))))
    if measure != "score" or against_random is not Verdict.BETTER:
        claim += f"; {first.label if rest else 'it'} {against_random.value} random"
        if measure != "score":
            claim += (
                f", which {'takes' if measure == 'steps' else 'earns'} {number(random, digits)}"
            )
    return f"{_caveat(ranking)}{claim}.{_cost(first, rivals or rest[:1])}"


def effect(ablation: Ablation) -> tuple[str, str]:
    """The option, and which of its values do best."""
    rankings = ablation.rankings
    if not ablation.one_scale:
        return ablation.title, _unranked(ablation)
    if len(rankings) == 1:
        return f"{ablation.title}, for {next(iter(ablation.lines))}", finding(rankings[0])
    verdicts = sorted(grouped(rankings, _best_values), key=len, reverse=True)
    clauses = []
    for same in verdicts[:_MOST_CLAUSES]:
        best = _best_values(same[0])
        cases = f"in {len(same)} of {len(rankings)} cases"
        if len(best) == 1:
            wins = "scores highest" if ablation.measure == "score" else "does best"
            clauses.append(f"{best[0]} {wins} {cases}{_closest_lead(same)}")
        elif best:
            clauses.append(f"{listed(best)} are best and cannot be told apart {cases}")
        else:
            clauses.append(f"no value can be told apart from the best {cases}")
    clauses += ["the other cases differ"] * (len(verdicts) > _MOST_CLAUSES)
    text = "; ".join(clauses)
    everything = Ranking("", [entry for ranking in rankings for entry in ranking.entries])
    opening = _caveat(everything)
    return ablation.title, f"{opening}{'all' if opening else 'All'} else being equal, {text}."


def _closest_lead(rankings: list[Ranking]) -> str:
    """The first's smallest lead over the second, if all the leads are in one unit."""
    if len({ranking.measure for ranking in rankings}) > 1:
        return ""
    closest = min(rankings, key=lambda r: r.entries[0].lead(r.entries[1], r.measure).value)
    lead = margin(closest.entries[0], closest.entries[1], closest)
    return f", by {lead}{' in the closest' * (len(rankings) > 1)}"


def _unranked(ablation: Ablation) -> str:
    text = (
        "Its values are not ranked, because the reference foragers' results change with it too, "
        "so the scores have no common scale."
    )
    for name, line in list(ablation.lines.items())[:_MOST_CLAUSES]:
        digits = digits_of(line.ranking, "return")
        returns = [
            f"{with_interval(entry.iqm('return'), digits)} at {value}"
            for value, entry in line.points.items()
        ]
        text += f" The return of {name} is {listed(returns, most=MOST_SHOWN)}."
    return text + " The figure has more cases." * (len(ablation.lines) > _MOST_CLAUSES)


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
