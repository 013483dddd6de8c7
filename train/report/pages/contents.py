"""What a comparison's report says, in order: the findings, one table, and then the detail."""

from collections.abc import Iterator, Mapping
from itertools import chain, islice

from matplotlib.figure import Figure

from forage_ma.core.config import RELATIVE
from train.report.analysis.ablations import Ablation, ablations
from train.report.analysis.comparison import Comparison, grouped
from train.report.analysis.curves import axis_of, learning_curve
from train.report.analysis.naming import counted, file_name, listed
from train.report.analysis.ranking import ENOUGH_SEEDS, FEWEST_SEEDS, MOST_SHOWN, Ranking
from train.report.analysis.standings import Standings
from train.report.analysis.statistics import IQM, MEAN, RESAMPLES
from train.report.analysis.titles import description
from train.report.pages import charts, standings, tables
from train.report.pages.document import (
    Chart,
    Charts,
    Findings,
    Heading,
    Paragraph,
    Part,
    Section,
    Warnings,
)
from train.report.pages.findings import effect, findings
from train.report.pages.replays import replays
from train.report.pages.styles import Look, looks, pdf, svg
from train.woods.reporting import outcomes_explained

_ALSO_IN = (
    "These numbers are also in statistics.csv and table.tex, and every run's own in seeds.csv."
)
_INTERVALS = {
    IQM: "The interquartile mean (IQM) is the mean of the runs without the best quarter and the "
    f"worst. Intervals are 95% percentile bootstrap intervals from {RESAMPLES:,} resamples of the "
    "seeds, drawn separately for each learner and world.",
    MEAN: "Every figure is a mean over seeds, with Student's 95% interval. A difference, or a mean "
    "over tasks, has Welch's form of that interval. A peak's interval is that of the runs' scores "
    "at the best point, and leaves out the luck of choosing it.",
}
_METHOD = (
    "A step is one move of a living agent, and a world step is one move of them all. Within a "
    "world, every learner has the same observations and is tested on the same episodes, whose "
    "seeds no training uses. A shared policy serves all agents; independent ones have one each.",
    "Two learners are told apart if the interval of the difference between their averages lies "
    f"above 0, and each has {FEWEST_SEEDS} seeds or more. Below {ENOUGH_SEEDS} seeds that is only "
    "a hint. No interval is corrected for the number of learners compared, and learners that "
    "cannot be told apart may still differ.",
    "Seconds are those of training alone, the median over seeds, and depend on the machine and on "
    "what else it ran.",
)
# For curves of tests (True) and of training (False): their name, and how to read them.
_CURVES = {
    True: (
        "tests during training",
        "Each test plays the policy of that moment, with sampled actions, on {episodes} validation "
        "episodes, which are neither training's nor the final test's. All runs play the same ones, "
        "so the intervals leave out the luck of that draw. The references' lines are those of the "
        "final test.",
    ),
    False: (
        "training",
        "A curve can end above the final test: while it learns, an agent that is stuck "
        "can change its policy within the episode, and in the test it cannot. A curve can also "
        "end below, as training pays for exploration.",
    ),
}


def contents(comparison: Comparison) -> Iterator[Part]:
    # The best learners get their looks first, so a look repeats only among those not drawn.
    ranked = sorted((n, e.label) for w in comparison.worlds for n, e in enumerate(w.entries))
    styles = looks(label for _, label in ranked)
    if isinstance(comparison, Standings):
        yield from _benchmark_opening(comparison, styles)
    else:
        yield from _opening(comparison, styles)
    for number, world in enumerate(comparison.contested, 1):
        scenario = world.runs[0].settings.scenario
        name = file_name(scenario, *[str(number)] * (world.title != scenario))
        about = Paragraph(
            f"{description(world.runs[0].settings, comparison.world_names)} {world.terms}."
        )
        parts = _world(world, styles, name, comparison.published(world.title))
        yield Section(world.title, [about, *parts])
    if comparison.worlds:
        yield Section("Method", list(_method(comparison)))


def _benchmark_opening(comparison: Standings, styles: Mapping[str, Look]) -> Iterator[Part]:
    yield Paragraph(standings.introduction(comparison))
    if comparison.warnings:
        yield Warnings(comparison.warnings)
    yield Heading("Scores")
    yield Paragraph(f"{standings.CAPTION} {scale(comparison)} {_ALSO_IN}")
    yield standings.headline_table(comparison)
    yield Paragraph(" ".join(standings.notes(comparison)))
    if overall := comparison.overall:
        yield Charts([_scores_chart(overall, styles, "all", comparison.published(overall.title))])
    swept = list(ablations(comparison))
    if found := [*standings.findings(comparison), *map(effect, swept)]:
        yield from (Heading("Findings"), Findings(found))
    yield from _swept(swept)
    yield from standings.apart(comparison)
    yield from standings.sources(comparison)


def terms(comparison: Comparison) -> str:
    return f"{comparison.everything.terms}. {scale(comparison)} Brackets hold 95% intervals."


def scale(comparison: Comparison) -> str:
    """What a score means in each world."""
    meanings = grouped(comparison.contested, _meaning)
    texts = [
        f"In {listed([world.title for world in same])}, {_meaning(same[0])}." for same in meanings
    ]
    if len(meanings) == 1:
        meaning = _meaning(meanings[0][0])
        texts = [f"{meaning[0].upper()}{meaning[1:]}."]
    return " ".join(texts)


def _meaning(world: Ranking) -> str:
    if world.measure == "steps":
        return (
            "the return is the same however late an episode is won, so learners are ranked by "
            "their steps, and fewer are better"
        )
    if world.measure == "return":
        return "there is no score, so learners are ranked by an agent's return"
    if world.config.score == RELATIVE:
        return f"a score of 0 is random play, and 1 is the best reference, {world.best_reference}"
    return f"a score is {world.config.score_description.rstrip('.')}"


def _opening(comparison: Comparison, styles: Mapping[str, Look]) -> Iterator[Part]:
    """If worlds are swept, the findings on options come first, and those on each world last."""
    worlds, everything = comparison.worlds, comparison.everything
    yield Paragraph(
        f"{counted(len(everything.runs), 'run')} of {counted(len(styles), 'learner')} in "
        f"{counted(len(worlds), 'world')}: {terms(comparison)}"
    )
    swept, by_world = list(ablations(comparison)), findings(comparison)
    effects = list(map(effect, swept))
    wait = bool(effects) and any(world.swept for world in worlds)
    yield Findings(effects if wait else by_world + effects)
    if comparison.warnings:
        yield Warnings(comparison.warnings)
    table = tables.headline_table(comparison)
    yield from (Heading("Scores"), Paragraph(f"{tables.headline_caption(table)} {_ALSO_IN}"), table)
    yield from _swept(swept)
    yield from _gaps(comparison)
    if wait:
        yield from (Heading("In each world"), Findings(by_world))
    if overall := comparison.overall:
        yield Section(overall.title, list(_overall(overall, styles)))


def _swept(swept: list[Ablation]) -> Iterator[Part]:
    if swept:
        yield Heading("Swept options")
        yield Paragraph(
            "Each line is one case: a learner with every other swept option held fixed. Bars are "
            "95% intervals. Where an option changes the scale of the score, a figure shows returns."
        )
        yield Charts([_ablation_chart(each, n) for n, each in enumerate(swept, 1)])


def _ablation_chart(ablation: Ablation, number: int) -> Chart:
    lines, measure = ablation.lines, ablation.measure
    if len(lines) > MOST_SHOWN:
        best = {name: line.ranking.entries[0].lead_over(0, measure) for name, line in lines.items()}
        shown = sorted(lines, key=lambda name: -best[name].value)[:MOST_SHOWN]
        title = f"{ablation.title} (the best {MOST_SHOWN} of {len(lines)} cases)"
        ablation = ablation._replace(title=title, lines={n: lines[n] for n in lines if n in shown})
    name = file_name("sweep", str(number), ablation.option)
    text = f"{measure.capitalize()} against {ablation.title}"
    return _chart(name, text, charts.ablation_figure(ablation, looks(ablation.lines)))


def _gaps(comparison: Comparison) -> Iterator[Part]:
    if (table := tables.gap_table(comparison)).rows:
        yield Heading("Training and test")
        yield Paragraph(
            "The final policy's score in the world that it trained in and in its test world, each "
            "on that world's own scale. The gap is the IQM of each run's first score "
            "less its second. Every other score in this report is the test world's."
        )
        yield table


def _overall(overall: Ranking, styles: Mapping[str, Look]) -> Iterator[Part]:
    yield Paragraph(
        "Each run is scored in its own world, and each world is resampled on its own. The IQM is "
        "that of all these scores; the probability of improvement is the mean over worlds."
    )
    yield Charts([_scores_chart(overall, styles, "all", {})])
    yield from _improvement(overall)


def _world(
    world: Ranking, styles: Mapping[str, Look], name: str, published: Mapping[str, float]
) -> Iterator[Part]:
    averages = f"The {world.entries[0].statistic.name} over seeds"
    yield Paragraph(
        f"{averages}, where {_meaning(world)}. Actions are sampled as the learner ended; "
        "greedy play always takes its best action. Given enough seeds, a learner is told apart "
        "from the first if the interval of how far it is behind lies above 0. Seconds of training "
        "are the median over seeds."
    )
    yield tables.results_table(world)
    yield Charts([_scores_chart(world, styles, name, published)])
    for tested in True, False:
        yield from _curves(world, styles, name, tested)
    yield from _improvement(world)
    yield Heading("Behaviour", 3)
    own = [each for name, each in world.config.measures.items() if name in world.measures]
    yield Paragraph(
        f"{averages}, in sampled play. "
        + "".join(f"{each.title}: {each.description}. " for each in own)
        + "Steps: an agent's moves in an episode."
        + outcomes_explained(world.outcomes)
    )
    yield tables.measures_table(world)
    yield from filter(None, [replays(world)])


def _curves(world: Ranking, styles: Mapping[str, Look], name: str, tested: bool) -> Iterator[Part]:
    """The curves of one kind: of the tests during training, or of training itself."""
    scored = world if tested else world.in_training
    measure = scored.final_measure
    (kind, about), statistic = _CURVES[tested], world.entries[0].statistic
    column = "episode_steps" if measure == "steps" else measure
    shown = dict(islice(world.curves(tested, column).items(), MOST_SHOWN))
    if not shown or (world.all_tested and not tested):
        return
    runs = list(chain(*shown.values()))
    sizes = sorted({run.settings.validation_episodes or 0 for run in runs})
    about = about.format(episodes=" or ".join(f"{size:,}" for size in sizes))
    if any(entry.has_test_world for entry in world.entries):
        about += f" The curves are the {'test' if tested else 'training'} world's."
    yield Heading(f"Learning curves{' from tests' * tested}{_of_the_best(world, MOST_SHOWN)}", 3)
    yield Paragraph(f"The {statistic.name} of the {measure} in {kind}, with its interval. {about}")
    axis, label = axis_of(runs), f"{measure} in {kind}"
    lines = {
        who: learning_curve(own, column, axis, tested, statistic) for who, own in shown.items()
    }
    # Shipped runs have no seconds, and one that was saved by hand may state none.
    timed = {learner: curve for learner, curve in lines.items() if curve.seconds[-1] > 0}
    yield Charts(
        [
            _chart(
                f"{stem}-{'tests-' * tested}{name}",
                f"{label.capitalize()} against {against.replace('_', ' ')}: {world.title}",
                charts.curves_figure(scored, curves, styles, against, label),
            )
            for stem, against, curves in (("curves", axis, lines), ("seconds", "seconds", timed))
            if curves
        ]
    )


def _improvement(ranking: Ranking) -> Iterator[Part]:
    if len(ranking.entries) > 1:
        yield Heading(f"Probability of improvement{_of_the_best(ranking, tables.MOST_PAIRED)}", 3)
        wins = "takes fewer steps" if ranking.measure == "steps" else "does better"
        yield Paragraph(
            f"The chance that a run of the row's learner {wins} than a run of the column's, by "
            "however little, with a tie counting half. An interval that holds 0.5 shows no "
            "difference. Where resampling gives no interval, the pairs of runs won are counted."
        )
        yield tables.improvement_table(ranking)


def _method(comparison: Comparison) -> Iterator[Part]:
    yield from map(Paragraph, [_INTERVALS[comparison.statistic], *_METHOD])
    runs = comparison.everything.runs
    for variant, parent in sorted({(r.algorithm, r.variant_of) for r in runs if r.variant_of}):
        yield Paragraph(f"{variant} is a variant of {parent}.")
    versions = sorted({run.versions for run in runs})
    yield Paragraph(f"Made with {'; and with '.join(versions)}.")
    if (options := tables.options_table(comparison)).rows:
        yield Paragraph("Each learner's options. Some defaults follow the world.")
        yield options


def _scores_chart(
    ranking: Ranking, styles: Mapping[str, Look], name: str, published: Mapping[str, float]
) -> Chart:
    text = f"Scores{_of_the_best(ranking, charts.MOST_ROWS)}: {ranking.title}"
    return _chart(f"scores-{name}", text, charts.scores_figure(ranking, styles, published))


def _chart(name: str, text: str, figure: Figure) -> Chart:
    return Chart(f"{name}.svg", text, svg(figure), pdf(figure))


def _of_the_best(ranking: Ranking, most: int) -> str:
    return f" (the best {most})" if len(ranking.entries) > most else ""
