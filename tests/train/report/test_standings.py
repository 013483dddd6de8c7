from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.train.comparing import record, with_tests
from tests.train.report.test_latex import compiled
from train import compare
from train.benchmarks.definition import benchmark_of
from train.benchmarks.entering import Contest
from train.report.analysis import standings as analysis
from train.report.analysis.statistics import mean
from train.report.pages import standings as pages
from train.report.pages.latex import latex
from train.report.pages.publishing import publish

LBF = benchmark_of("lbf")
TWO = LBF.tasks[:2]


def runs(name, curves, tasks=TWO, final=0.5, budget=None, shipped=True, **world):
    """A made-up run for each of these curves, on each task."""
    budget, found = budget or LBF.budget_of(name), []
    for task in tasks:
        for seed, curve in enumerate(curves, 1000):
            terms = {"world_steps": budget, "world": LBF.world | world}
            run = record(name, seed, final, task, (0, 1), name, **terms)
            found += with_tests(
                [run], np.array(curve, float), np.linspace(0, 2 * budget, len(curve))
            )
    return [replace(run, shipped=name * shipped) for run in found]


@pytest.fixture
def standings(monkeypatch):
    def made(shipped, own=(), tasks=TWO):
        monkeypatch.setattr(analysis, "shipped_records", lambda *_: shipped)
        return analysis.Standings(own, [], Contest(LBF, tasks))

    return made


def cells(standings):
    return {name: rest for name, *rest in pages.headline_table(standings).rows}


def test_the_peak_is_the_best_point_of_the_mean_curve_and_not_the_mean_of_the_best(standings):
    curves = [[0, 1, 0.6, 0], [0, 0, 0.7, 1], [0, 0, 0.8, 0], [0, 0, 0.7, 0], [0, 0, 0.7, 0]]
    table = cells(standings(runs("ippo", curves) + runs("dqn", [[0, 0]] * 5, final=0)))
    assert table["ippo"] == ["0.70 ±0.09 (0.50)", "0.70 ±0.09 (0.50)", "0.70 ±0.05 (0.50)"]
    assert table["dqn"] == ["0.00 ±0.00 (0.00)"] * 3
    assert table["IPPO (2021)"] == ["1.00", "0.78", "0.89"]
    assert list(table)[:2] == ["ippo", "IPPO (2021)"]


def test_the_intervals_are_students_and_welchs():
    ours, theirs = np.array([0.1, 0.5, 0.2, 0.9]), np.array([0.3, 0.31, 0.35])
    assert mean([ours])[1:] == pytest.approx(stats.ttest_1samp(ours, 0).confidence_interval())
    welch = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert mean([ours], [theirs])[1:] == pytest.approx(welch)


def test_a_partial_row_says_what_it_lacks_and_has_no_mean(standings):
    made = standings(runs("ippo", [[0, 1]] * 5) + runs("vdn", [[0, 0.25]], TWO[1:]))
    assert cells(made)["vdn†"] == ["–", "0.25 (0.50)", "–"]
    assert [entry.label for entry in made.overall.entries] == ["ippo"]
    notes = " ".join(pages.notes(made))
    assert "† vdn: 1 of the 5 seeds, 1 of these tasks." in notes
    assert "for these baselines: mappo, maa2c, dqn, qmix," in notes


def test_a_smaller_budget_is_stated_and_is_ranked_only_against_its_like(standings):
    own = [runs(name, [[0, 1]] * 2, budget=1000, shipped=False) for name in ("mine", "ippo")]
    made = standings(runs("ippo", [[0, 0.5]] * 5), own[0] + own[1])
    assert list(cells(made))[:3] == ["ippo, rerun†", "mine†", "ippo"]
    assert "1,000 world steps of the 20,000,000 allowed, 2 of the 5" in " ".join(pages.notes(made))
    found = dict(pages.findings(made))
    assert "mine" not in found[TWO[0]] and "tie" in found[f"{TWO[0]}, on a smaller budget"]
    assert len(made.warnings) == 2


def test_a_baseline_with_other_options_on_any_task_does_not_pass_for_a_rerun(standings):
    def with_gamma(found, gamma):
        return [replace(x, settings=replace(x.settings, learner={"gamma": gamma})) for x in found]

    same, other = (runs("ippo", [[0, 1]] * 5, [task], 1.0, shipped=False) for task in TWO)
    own = with_gamma(same, 0.9) + with_gamma(other, 0.1)
    made = standings(with_gamma(runs("ippo", [[0, 0.5]] * 5), 0.9), own)
    assert list(cells(made))[:2] == ["ippo, changed", "ippo"]


def test_a_lucky_peak_does_not_make_a_learner_better_than_random(standings):
    made = standings(runs("dqn", [[0, 0.1]] * 5, final=0))
    assert "cannot be told apart from random" in dict(pages.findings(made))[TWO[0]]


def test_another_observation_is_reported_apart(standings):
    offsets = runs("ippo_offsets", [[0, 1]] * 5, observe=["offsets"])
    made = standings(runs("ippo", [[0, 0.5]] * 5) + offsets)
    assert "offsets" not in str([cells(made), list(pages.findings(made))])
    heading, _, table = pages.apart(made)
    assert heading.text.endswith("observe=[offsets]")
    assert table.rows == [["ippo_offsets", *["1.00 ±0.00 (0.50)"] * 3]]


def test_a_benchmark_without_runs_reports_the_published_figures(standings, tmp_path):
    standings([])
    assert compare.main(["--benchmark", "rware", "--out", str(tmp_path)]) == 0
    report = (tmp_path / "report.md").read_text("utf-8")
    assert "| EPyMARL's MAPPO | 17 | 42 | 16 | 25 |" in report and "No runs are stored" in report
    assert not (tmp_path / "runs").exists()
    assert compare.main(["--benchmark", "rware", "--out", str(tmp_path)]) == 0


def test_a_report_of_nothing_but_zeros_from_one_seed_shows_them(standings, tmp_path, capsys):
    standings(runs("qmix", [[0, 0]] * 5, TWO[:1], final=0))
    own = runs("mine", [[0, 0]], TWO[:1], final=0, shipped=False)
    publish([replace(run, algorithm="external") for run in own], [], tmp_path, Contest(LBF, TWO))
    report = (tmp_path / "report.md").read_text("utf-8")
    assert "| mine† | 0.00 (0.00) | – | – |" in report and "tie, with a peak of 0.00" in report
    assert "nan" not in report + capsys.readouterr().out


@pytest.mark.heavy
def test_the_whole_table_fits_on_a_page(standings, tmp_path):
    shipped = []
    for name, row in LBF.baselines.items():
        curves = [[0, seed / 5] for seed in range(row.seeds or 5)]
        shipped += runs(name, curves, LBF.tasks_of(name), budget=row.budget, **row.world)
    own = runs("my_method", [[0, 0.5], [0, 0.7]], LBF.tasks, shipped=False)
    shipped, own = ([replace(r, label=f"{r.label} (shared)") for r in x] for x in (shipped, own))
    made = standings(shipped, own, LBF.tasks)
    text = compiled(tmp_path, latex(pages.headline_table(made), "", pages.notes(made)))
    assert text.count("±") == sum(cell.count("±") for row in cells(made).values() for cell in row)
