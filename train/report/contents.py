"""What a comparison's report says, in order."""

import warnings
from collections.abc import Iterator

from train.learners import ALGORITHMS
from train.report import charts, tables
from train.report.comparison import MOST_SHOWN, Comparison, Ranking
from train.report.document import Heading, Paragraph, Part, Picture, Replays, Warnings
from train.report.naming import counted, file_name
from train.report.statistics import RESAMPLES
from train.runs.folder import RunError

_MOST_COLUMNS = 6  # worlds in the headline table
_SCORES = (
    "A score is a run's return in sampled play, scaled so that the random forager gets 0 and "
    "nearest_food, which sees the whole map, gets 1. Each figure is the interquartile mean (IQM) "
    "over seeds, with its 95% interval. A shared policy serves all foragers; independent ones "
    "have one each."
)
_METHOD = (
    "A budget counts the moves of living foragers. Within a world, every learner has the same "
    "observations and is tested on the same episodes, which no training meets. Sampled play is "
    "the learner's own final behaviour; greedy play takes its best action. Return and food are "
    "per forager and episode.",
    "The IQM is the mean of the runs without the best quarter and the worst. Intervals are "
    f"percentile bootstrap intervals from {RESAMPLES:,} resamples of the seeds, drawn separately "
    "for each learner and world. The probability of improvement is the chance that a run of one "
    "learner earns more than a run of another, with ties counting half.",
    "Curves show the IQM of the return in training, exploration included, with its interval. "
    "Seconds are those of training alone, the median over seeds, and depend on the machine and "
    "on what else it ran.",
)


def contents(comparison: Comparison) -> Iterator[Part]:
    worlds, overall = comparison.worlds, comparison.overall
    labels = sorted({entry.label for world in worlds for entry in world.entries})
    runs = [run for world in worlds for run in world.runs]
    everything = Ranking("", [entry for world in worlds for entry in world.entries])
    yield Paragraph(
        f"{counted(len(runs), 'run')} of {counted(len(labels), 'learner')} in "
        f"{counted(len(worlds), 'world')}: {everything.terms}."
    )
    if comparison.warnings:
        yield Warnings(comparison.warnings)
    yield Paragraph(_SCORES)
    if 1 < len(worlds) <= _MOST_COLUMNS:
        yield tables.headline_table(comparison)
    if overall:
        yield Heading(overall.title)
        yield Paragraph(
            "Each run is scaled in its own world, and each world is resampled on its own. The IQM "
            "is that of all these scores; the probability of improvement is the mean over worlds."
        )
        yield _scores_picture(overall, labels, "all")
        yield from _improvement(overall)
    for number, world in enumerate(worlds, 1):
        scenario = world.runs[0].settings.scenario
        name = scenario if world.title == scenario else file_name(scenario, str(number))
        yield from _world(world, labels, name)
    yield Heading("Method")
    yield from map(Paragraph, _METHOD)
    yield Paragraph(f"Made with {'; and with '.join(sorted({run.versions for run in runs}))}.")
    if (options := tables.options_table(comparison)).rows:
        yield options


def _world(ranking: Ranking, labels: list[str], name: str) -> Iterator[Part]:
    world = ranking.runs[0].settings.world
    yield Heading(ranking.title)
    yield Paragraph(
        f"{counted(world.n_agents, 'forager')} on {world.width}×{world.height} cells, for up to "
        f"{counted(world.max_cycles, 'step')} an episode. {ranking.terms}."
    )
    yield tables.results_table(ranking, "sampled")
    yield tables.results_table(ranking, "greedy")
    yield _scores_picture(ranking, labels, name)
    yield from _improvement(ranking)
    yield Heading("Behaviour", 3)
    yield Paragraph(
        "Means over seeds, in sampled play: the share of moves with each outcome, the share of "
        "foragers that did not starve, the Gini coefficient of food among foragers (0 is equal), "
        "a forager's steps in an episode, and seconds of training."
    )
    yield tables.behaviour_table(ranking)
    if curves := charts.curves_figure(ranking, labels):
        yield Heading(f"Learning curves{_of_the_best(ranking)}", 3)
        description = f"Return in training against steps and seconds: {ranking.title}"
        yield Picture(f"curves-{name}.png", description, charts.png(curves))
    if gifs := list(_replays(ranking)):
        introduction = "The start of the first test episode, in sampled play, by the median seed."
        yield Replays(introduction, gifs)


def _scores_picture(ranking: Ranking, labels: list[str], name: str) -> Picture:
    description = f"Scores{_of_the_best(ranking, charts.MOST_ROWS)}: {ranking.title}"
    return Picture(
        f"scores-{name}.png", description, charts.png(charts.scores_figure(ranking, labels))
    )


def _improvement(ranking: Ranking) -> Iterator[Part]:
    if len(ranking.entries) > 1:
        yield Heading(f"Probability of improvement{_of_the_best(ranking)}", 3)
        yield tables.improvement_table(ranking)


def _of_the_best(ranking: Ranking, most: int = MOST_SHOWN) -> str:
    return f" (the best {most})" if len(ranking.entries) > most else ""


def _replays(ranking: Ranking) -> Iterator[Picture]:
    for entry in ranking.entries[:MOST_SHOWN]:
        runs = sorted(entry.runs, key=lambda run: run.scores["sampled"]["return"])
        run = runs[(len(runs) - 1) // 2]
        if run.algorithm in ALGORITHMS:
            try:
                yield Picture("", f"{entry.label}, seed {run.settings.seed}", charts.replay(run))
            except RunError as error:  # The scores stand without the policy.
                warnings.warn(f"no replay of {entry.label}: {error}", stacklevel=1)
