"""The baselines' finished runs, which ship as the rows of one CSV file for each benchmark.

A row has a run's options, its curve of tests and the final test's figures. A cell of the curve has
one number for each test, with spaces between them.
"""

import csv
import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from train.benchmarks import definition
from train.benchmarks.definition import Benchmark
from train.report.analysis.naming import checksum
from train.report.analysis.records import Record
from train.run.settings import Settings, settings_of

Row = dict[str, str]


def path_of(benchmark: Benchmark) -> Path:
    return definition.FOLDER / f"{benchmark.name}.csv"


def stored_rows(benchmark: Benchmark) -> list[Row]:
    if not path_of(benchmark).exists():
        return []
    with path_of(benchmark).open(encoding="utf-8", newline="") as file:
        return [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)]


def is_current(benchmark: Benchmark, row: Row) -> bool:
    """Whether the benchmark still asks for this run, with the world, budget and tests it had."""
    name, task = row["baseline"], row["task"]
    return (
        name in benchmark.baselines
        and task in benchmark.tasks_of(name)
        and int(row["seed"]) in benchmark.seeds_of(name)
        and row["terms"] == _terms(benchmark, name, task)
    )


def _terms(benchmark: Benchmark, baseline: str, task: str) -> str:
    terms = benchmark.algorithm_of(baseline), benchmark.terms_of(baseline, task)
    return checksum(json.dumps(terms, sort_keys=True))


def row_of(benchmark: Benchmark, baseline: str, run: Record) -> Row:
    """It has no seconds, because those depend on what else the machine was doing."""
    task = run.settings.scenario
    row = {
        "baseline": baseline,
        "task": task,
        "seed": str(run.settings.seed),
        "terms": _terms(benchmark, baseline, task),
        "steps": str(run.steps),
        "world_steps": str(run.world_steps),
        "versions": run.versions,
        "options": json.dumps(run.settings.learner, separators=(",", ":")),
        "curve_at": " ".join(f"{point:.0f}" for point in run.tests[benchmark.unit]),
    }
    for name in "score", "return":
        row[f"curve_{name}"] = " ".join(f"{value:.4g}" for value in run.tests[name])
    for player, test in run.scores.items():
        row |= {f"{player}.{name}": f"{value:.6g}" for name, value in test.items()}
    return row


def shipped_records(benchmark: Benchmark, tasks: list[str]) -> list[Record]:
    """The baselines' runs on these tasks, in the form in which a report takes any run."""
    rows = [row for row in stored_rows(benchmark) if row["task"] in tasks]
    rows = [row for row in rows if is_current(benchmark, row)]
    # A baseline's rows on one task have the same options. A row that is older than an option lacks
    # it, and must not pass for another learner because of that.
    options: dict[tuple[str, str], dict] = defaultdict(dict)
    for row in rows:
        options[row["baseline"], row["task"]] |= json.loads(row["options"])
    terms = {
        kind: replace(settings_of(None, benchmark.terms_of(*kind)), learner=learner)
        for kind, learner in options.items()
    }
    return [_record(benchmark, row, terms[row["baseline"], row["task"]]) for row in rows]


def _record(benchmark: Benchmark, row: Row, terms: Settings) -> Record:
    baseline, algorithm = row["baseline"], benchmark.algorithm_of(row["baseline"])
    settings = replace(terms, seed=int(row["seed"]))
    scores: dict[str, dict[str, float]] = {}
    for column, cell in row.items():
        player, dot, measure = column.partition(".")
        if dot:
            scores.setdefault(player, {})[measure] = float(cell)
    columns = {benchmark.unit: "curve_at", "score": "curve_score", "return": "curve_return"}
    tests = {name: np.array(row[column].split(), float) for name, column in columns.items()}
    name = f"{benchmark.name}.csv/{row['task']}/{baseline}/seed-{settings.seed}"
    return Record(
        path=definition.FOLDER / name,
        name=name,
        algorithm=algorithm,
        label=f"{baseline} ({settings.sharing})",
        sharing=settings.sharing,
        settings=settings,
        versions=row["versions"],
        steps=int(row["steps"]),
        seconds=0.0,
        scores=scores,
        curve={},
        tests=tests | {"seconds": np.zeros_like(tests["score"])},
        world_steps=int(row["world_steps"]),
        shipped=baseline,
    )
