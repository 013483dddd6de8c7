import csv
import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from tests.train.comparing import record
from train.report import charts, tables
from train.report.comparison import Comparison
from train.report.document import Heading, Paragraph, Table, Warnings
from train.report.markdown import markdown
from train.report.page import page


def seeds(label, earned, count=10, **more):
    return [record(label, seed, earned + seed, **more) for seed in range(count)]


def labels(ranking):
    return [entry.label for entry in ranking.entries]


def test_a_fair_comparison_is_ranked_scaled_and_has_no_warning():
    comparison = Comparison(seeds("low", 10, scale=(5, 55)) + seeds("high", 40, scale=(5, 55)))
    assert comparison.warnings == []
    first, second, best, random = tables.brief_table(comparison.worlds[0]).rows
    assert [first[0], first[1], first[2][:4], first[3]] == ["high", "10", "0.79", "44.50"]
    assert (first[-1], second[0], best[2], random[2]) == ("1.00", "low", "1.00", "0.00")


def test_nine_seeds_get_a_warning():
    assert "Fewer than 10 seeds (as few as 9)" in Comparison(seeds("a", 0, 9)).warnings[0]


def test_variants_of_a_scenario_are_never_pooled():
    comparison = Comparison(seeds("a", 10) + seeds("a", 50, world={"n_agents": 2}))
    assert [world.title for world in comparison.worlds] == ["regrow", "regrow, n_agents=2"]
    assert [world.entries[0].iqm("return").value for world in comparison.worlds] == [14.5, 54.5]
    assert comparison.overall is None


def test_scenarios_are_summed_up_by_score_only_if_all_have_the_same_design():
    regrow = seeds("a", 50)
    overall = Comparison(regrow + seeds("a", 500, scenario="crowd", scale=(0, 1000))).overall
    assert overall.entries[0].iqm("score").value == pytest.approx(0.5, abs=0.03)
    for other in {"count": 5}, {"steps": 5}, {"eval_episodes": 3}, {"scale": (0, 0)}:
        assert Comparison(regrow + seeds("a", 50, scenario="crowd", **other)).overall is None
    assert Comparison(regrow + seeds("b", 50, scenario="crowd")).overall is None


@pytest.mark.parametrize(
    ("other", "rows", "warning"),
    [
        ({"steps": 5}, ["a, 5 steps", "a, 1,000 steps"], "budgets are unequal"),
        ({"eval_episodes": 3}, ["a, 3 test episodes", "a, 200 test episodes"], "numbers of test"),
    ],
)
def test_unequal_terms_get_rows_of_their_own_and_a_warning(other, rows, warning):
    comparison = Comparison(seeds("a", 10) + seeds("a", 50, **other))
    assert labels(comparison.worlds[0]) == rows
    assert [warning in text for text in comparison.warnings] == [True]


def test_learners_are_told_apart_by_the_options_that_differ():
    runs = [record("a", 0, n, learner={"alpha": n / 10, "gamma": 0.9}) for n in (1, 2)]
    assert labels(Comparison(runs).worlds[0]) == ["a, alpha=0.2", "a, alpha=0.1"]


def test_a_borrowed_name_does_not_join_another_learners_runs():
    world = Comparison([record("a", 0, 2), record("a", 1, 1, algorithm="external")]).worlds[0]
    assert labels(world) == ["a, algorithm=ppo", "a, algorithm=external"]


def test_a_repeated_seed_counts_once():
    comparison = Comparison([*seeds("a", 10), record("a", 3, 99)])
    assert comparison.worlds[0].entries[0].values("return")[0].tolist() == list(range(10, 20))
    assert "same seed more than once" in comparison.warnings[0]
    assert "ppo-a-3-99" in comparison.warnings[0]


@pytest.mark.parametrize(("scale", "warning"), [((7, 7), "no scale"), ((99, 100), "say little")])
def test_references_that_hardly_differ_are_pointed_out(scale, warning):
    assert warning in Comparison(seeds("a", 10, scale=scale)).warnings[0]


def test_the_csv_has_each_runs_numbers_and_no_formula():
    text = tables.seeds_csv(Comparison(seeds('=SUM(1,"2")', 10, 2)))
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["learner"] for row in rows] == ['\'=SUM(1,"2")'] * 2
    assert [(row["seed"], row["sampled_score"], row["greedy_return"]) for row in rows] == [
        ("0", "0.1", "5"),
        ("1", "0.11", "5.5"),
    ]


def test_users_text_is_no_markup():
    name = "<b>x</b> | [y](z) *w* n_agents"
    parts = [Heading(name), Paragraph(name), Warnings([name]), Table([name], [[name]])]
    assert markdown(parts, []).count(r"\<b\>x\</b\> \| \[y\](z) \*w\* n_agents") == 5
    assert "<b>x" not in page(parts)
    assert page(parts).count("&lt;b&gt;x") == 6


def test_a_learning_curve_is_the_iqm_at_each_step_and_the_median_of_seconds():
    steps, seconds, returns = charts.learning_curve(seeds("a", 10, 5))
    assert (steps[0], steps[-1], seconds[-1]) == (100, 1000, 3)
    np.testing.assert_allclose(returns.value, np.linspace(0, 12, len(steps)))
    assert returns.low[-1] < 12 < returns.high[-1]


@pytest.mark.parametrize("draw", [charts.scores_figure, charts.curves_figure])
def test_long_names_neither_overlap_nor_leave_the_figure(draw):
    names = [f"$ppo^ (independent), learning_rate=0.00{n}, " + "gamma=0.9, " * 4 for n in range(9)]
    world = Comparison([record(name, 0, n) for n, name in enumerate(names)]).worlds[0]
    figure = draw(world, names)
    FigureCanvasAgg(figure).draw()
    texts = figure.legends[0].get_texts() if figure.legends else figure.axes[0].get_yticklabels()
    boxes = [text.get_window_extent() for text in texts]
    assert len(boxes) >= 9
    for box in boxes:
        assert box.count_overlaps(boxes) == 1
        assert figure.bbox.count_contains(box.corners()) == 4


def test_scenarios_are_not_summed_up_for_a_learner_whose_options_differ_between_them():
    def overall(**in_famine):
        own = {"regrow": {"n_worlds": 8}, "famine": {"n_worlds": 16} | in_famine}
        runs = [
            replace(run, algorithm="qlearning")
            for scenario, world in (("regrow", {}), ("famine", {"n_agents": 4}))
            for run in seeds("a", 50, scenario=scenario, world=world, learner=own[scenario])
        ]
        return Comparison(runs).overall

    assert overall() is not None  # Each has its world's default.
    assert overall(n_worlds=8) is not None
    assert overall(n_worlds=3) is overall(alpha=0.5) is None
