import re

import pytest

from tests.train.comparing import seeds
from train.report.analysis.ablations import ablations
from train.report.analysis.comparison import Comparison
from train.report.pages import charts, document
from train.report.pages.contents import contents
from train.report.pages.findings import effect
from train.report.pages.styles import looks


def sweep(earned, labels="a", count=10):
    """`n_agents` × `sight`, where 8 and 1 are the scenario's own values."""
    return Comparison(
        run
        for label in labels
        for n in (16, 2, 8)
        for sight in (2, 1)
        for run in seeds(
            label, earned(n, sight) + 0.5, count, world={"n_agents": n, "sight": sight}
        )
    )


def effects(comparison):
    texts = map(effect, ablations(comparison))
    return {about: re.sub(r"\(\S+ to \S+\)", "(…)", text) for about, text in texts}


def test_a_sweep_opens_with_one_table_in_order_and_a_figure_for_each_option():
    parts = contents(sweep(lambda n, sight: 10 * sight + n, count=1))
    opening = []
    while opening[-1:] != [document.Heading("In each world")]:
        opening.append(next(parts))
    (table,) = (part for part in opening if isinstance(part, document.Table))
    assert table.headings == ["world", "a"]
    assert [row[0] for row in table.rows] == [
        f"regrow, n_agents={n}, sight={sight}" for n in (2, 8, 16) for sight in (1, 2)
    ]
    assert [float(row[1]) for row in table.rows] == pytest.approx(
        [0.125, 0.225, 0.185, 0.285, 0.265, 0.365], abs=0.006
    )
    names = [chart.name for chart in document.charts_in(opening)]
    assert names == ["sweep-1-n_agents.svg", "sweep-2-sight.svg"]


def test_the_figure_has_a_line_with_intervals_for_each_value_of_the_other_option():
    ablation = next(ablations(sweep(lambda n, sight: n * sight)))
    axes = charts.ablation_figure(ablation, looks(ablation.lines)).axes[0]
    assert list(ablation.lines) == ["a, sight=1", "a, sight=2"]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["2", "8", "16"]
    assert axes.lines[1].get_ydata() == pytest.approx([0.09, 0.21, 0.37])
    (_, low), (_, high) = axes.collections[1].get_segments()[2]
    assert (low, high) == pytest.approx(
        ablation.lines["a, sight=2"].points["16"].average("score")[1:]
    )
    assert low < 0.37 < high


def test_an_options_finding_counts_the_cases_and_claims_nothing_for_an_idle_option():
    assert effects(sweep(lambda n, sight: 50 - n * sight)) == {
        "n_agents": "All else being equal, n_agents=2 scores highest in 2 of 2 cases, by 0.06 (…) "
        "in the closest.",
        "sight": "All else being equal, sight=1 scores highest in 2 of 3 cases, by 0.08 (…) in the "
        "closest; no value can be told apart from the best in 1 of 3 cases.",
    }
    assert effects(sweep(lambda n, sight: 50 * (n > 2), count=4)) == {
        "n_agents": "With only 4 seeds, this is a hint and no proof: all else being equal, "
        "n_agents=8 and n_agents=16 are best and cannot be told apart in 2 of 2 cases.",
        "sight": "With only 4 seeds, this is a hint and no proof: all else being equal, no value "
        "can be told apart from the best in 3 of 3 cases.",
    }


def test_with_three_seeds_a_finding_says_what_was_seen_and_that_it_may_be_luck():
    opening = "With only 3 seeds, this may be luck: all else being equal, "
    assert effects(sweep(lambda n, sight: 40 * sight - 1.5, count=3)) == {
        "sight": f"{opening}sight=2 scores highest in 3 of 3 cases, with 0.80 against 0.40 in the "
        "closest.",
        "n_agents": f"{opening}all values tie in 2 of 2 cases.",
    }


def test_values_that_move_the_references_are_not_ranked_and_their_returns_are_given():
    runs = seeds("a", 1500.5, scale=(0, 3000), world={"n_agents": 2})
    runs += seeds("a", 890.5, scale=(-100, 900), world={"n_agents": 16})
    assert effects(Comparison(runs)) == {
        "n_agents": "Its values are not ranked, because the references' results change "
        "with it too, so the scores have no common scale. The return of a is 1,505 (…) at 2 and "
        "895 (…) at 16."
    }
    ablation = next(ablations(Comparison(runs)))
    axes = charts.ablation_figure(ablation, looks("a")).axes[0]
    assert (axes.get_ylabel(), list(axes.lines[0].get_ydata())) == ("return", [1505, 895])


def test_a_score_in_a_games_own_units_is_ranked_only_where_the_references_agree():
    def finding(other_scale):
        task = {"scenario": "Foraging-8x8-2p-2f-v3"}
        runs = seeds("a", 0.5, scale=(0.2, 1), world={"normalize_reward": True}, **task)
        runs += seeds("a", 9, scale=other_scale, world={"normalize_reward": False}, **task)
        [text] = effects(Comparison(runs)).values()
        return text

    assert "not ranked" in finding((2, 10))
    assert "normalize_reward=false leads" in finding((0.2, 1))


def test_options_that_change_together_share_a_finding_that_names_their_learner():
    runs = seeds("b", 0, learner={"alpha": 0.5})
    for alpha in 0.1, 0.3:
        runs += seeds("a", 100 * alpha + 0.5, learner={"alpha": alpha, "alpha_end": alpha / 2})
    ((about, text),) = effects(Comparison(runs)).items()
    assert about == "alpha, with alpha_end, for a"
    assert text.startswith("alpha=0.3 leads with a score of 0.35 (…), 0.20 (…) ahead of alpha=0.1.")


def test_scenarios_and_learners_that_merely_differ_are_no_sweep():
    runs = seeds("a", 0, 1, learner={"alpha": 0.1}) + seeds("b", 0, 1, learner={"alpha": 0.2})
    comparison = Comparison(runs + seeds("a", 0, 1, scenario="famine", learner={"alpha": 0.3}))
    assert (comparison.swept, effects(comparison)) == ([], {})
