"""A comparison's numbers for other programs."""

import csv
import io
import math

from train.report.comparison import Comparison
from train.report.records import EXTRAS, MEASURES, SHARES
from train.runs.evaluation import PLAYS


def seeds_csv(comparison: Comparison) -> str:
    """A row for each run that counts. A cell is empty where its run has no such figure."""
    everything = comparison.everything
    shares = dict.fromkeys([*SHARES, *(f"{outcome}_share" for outcome in everything.outcomes)])
    measures = "score", *MEASURES, *shares, *everything.present(EXTRAS)
    references = {name: None for run in everything.runs for name in run.references}
    columns = [(play, measure) for play in PLAYS for measure in measures]
    columns += [(name, measure) for name in references for measure in ("return", "food")]
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    about = "world learner algorithm sharing seed budget steps seconds eval_episodes run"
    table.writerow([*about.split(), *map(_inert, map("_".join, columns)), "best_reference"])
    for world in comparison.worlds:
        for entry in sorted(world.entries, key=lambda entry: entry.label):
            for run in entry.runs:
                names = map(_inert, (world.title, entry.label, run.algorithm, run.sharing))
                training = run.settings.seed, run.budget.replace(",", ""), run.steps
                rest = f"{run.seconds:.3f}", run.settings.eval_episodes, _inert(run.name)
                values = [run.scores.get(who, {}).get(what, math.nan) for who, what in columns]
                figures = [f"{value:.9g}" if math.isfinite(value) else "" for value in values]
                table.writerow([*names, *training, *rest, *figures, _inert(run.best_reference)])
    return text.getvalue()


def _inert(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
