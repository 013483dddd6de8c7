"""A comparison's numbers for other programs."""

import csv
import io
import json
import math
from itertools import chain
from typing import Any

import numpy as np

from train.evaluation.episodes import PLAYS
from train.report.analysis.comparison import Comparison
from train.report.analysis.naming import MapNames, pool_name, spelt
from train.report.analysis.records import CURVE, EXTRAS, MEASURES, SHARES, Record
from train.runs.worlds import WORLDS

_MOST_EVALUATIONS = 20
_METRICS = CURVE[2:]  # which both training and the test measure
_IN_TRAINING = "score", "return", "food"


def seeds_csv(comparison: Comparison) -> str:
    """A row for each run that counts. A cell is empty where its run has no such figure."""
    everything = comparison.everything
    shares = dict.fromkeys([*SHARES, *(f"{outcome}_share" for outcome in everything.outcomes)])
    measures = "score", *MEASURES, *shares, *everything.present(EXTRAS)
    references = {name: None for run in everything.runs for name in run.references}
    columns = [(play, measure) for play in PLAYS for measure in measures]
    columns += [(name, measure) for name in references for measure in ("return", "food")]
    elsewhere = any(run.training for run in everything.runs)
    training = [(play, measure) for play in PLAYS for measure in _IN_TRAINING] * elsewhere
    mapped = [part for part in WORLDS[: 1 + elsewhere] if _has_files(everything.runs, part)]
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    about = "world learner algorithm sharing seed budget steps seconds eval_episodes run"
    numbers = map(inert, map("_".join, columns + [("training", *column) for column in training]))
    headings = [*about.split(), *comparison.swept, *(f"{part}_maps" for part in mapped)]
    table.writerow([*headings, *numbers, "best_reference"])
    for world in comparison.worlds:
        for entry in sorted(world.entries, key=lambda entry: entry.label):
            for run in entry.runs:
                names = map(inert, (world.title, entry.label, run.algorithm, run.sharing))
                terms = run.settings.seed, run.budget.replace(",", ""), run.steps
                rest = f"{run.seconds:.3f}", run.settings.eval_episodes, inert(run.name)
                values = [run.scores.get(who, {}).get(what, math.nan) for who, what in columns]
                values += [(run.training or run.scores)[who][what] for who, what in training]
                figures = [f"{value:.9g}" if math.isfinite(value) else "" for value in values]
                options = [_option(run, name, comparison.maps) for name in comparison.swept]
                options += [inert(pool_name(run.settings.names_of(part))) for part in mapped]
                best = inert(run.best_reference)
                table.writerow([*names, *terms, *rest, *options, *figures, best])
    return text.getvalue()


def _has_files(runs: list[Record], part: str) -> bool:
    return any(run.settings.names_of(part) for run in runs)


def _option(run: Record, name: str, maps: MapNames) -> str:
    section, _, option = name.partition(".")
    world = run.settings.world if section == "world" else run.settings.tested_in
    value = (run.settings.learner if section == "learner" else maps.options(world)).get(option)
    if value is None:
        return ""
    return spelt(value) if isinstance(value, int | float) else inert(spelt(value))


def inert(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def marl_eval_json(comparison: Comparison) -> str:
    """The runs that logged their training, by environment, task, algorithm and run."""
    tasks: dict[str, dict[str, list[Record]]] = {}
    for world in comparison.worlds:
        for entry in world.entries:
            if all(run.curve.size for run in entry.runs):
                tasks.setdefault(_no_comma(world.title), {})[_no_comma(entry.label)] = entry.runs
    spans = {task: _logged_by_all([*chain(*learners.values())]) for task, learners in tasks.items()}
    # marl-eval needs as many intervals in every task, and draws the first point at step 0. No
    # other point comes before a run's first logged episode.
    count = min([_MOST_EVALUATIONS, *(max(last // first, 1) for first, last in spans.values())])
    # marl-eval needs the same metrics in every run.
    curves = [run.curve for learners in tasks.values() for run in chain(*learners.values())]
    metrics = [m for m in _METRICS if all(np.isfinite(c[CURVE.index(m)]).all() for c in curves)]
    layout = {}
    for task, learners in tasks.items():
        steps = [spans[task][1] * n // count for n in range(count + 1)]
        layout[task] = {
            label: {f"run_{n}": _evaluations(run, steps, metrics) for n, run in enumerate(runs, 1)}
            for label, runs in sorted(learners.items())
        }
    return json.dumps({"forage_ma": layout}, separators=(",", ":"), allow_nan=False) + "\n"


def _logged_by_all(runs: list[Record]) -> tuple[int, int]:
    """The first step and the last. A run may overshoot its budget, which is not counted."""
    ends = (min(run.curve[0, -1], run.settings.steps or math.inf) for run in runs)
    return max(1, *(int(run.curve[0, 0]) for run in runs)), int(min(ends))


def _evaluations(run: Record, steps: list[int], metrics: list[str]) -> dict[str, Any]:
    curves = {m: np.interp(steps, run.curve[0], run.curve[CURVE.index(m)]) for m in metrics}
    evaluations: dict[str, Any] = {
        f"step_{n + 1}": {"step_count": step}
        | {metric: [float(f"{values[n]:.6g}")] for metric, values in curves.items()}
        for n, step in enumerate(steps)
    }
    return evaluations | {"absolute_metrics": {m: [run.scores["sampled"][m]] for m in metrics}}


def _no_comma(name: str) -> str:
    """marl-eval joins two algorithms' names with one."""
    return name.replace(", ", " ").replace(",", "")
