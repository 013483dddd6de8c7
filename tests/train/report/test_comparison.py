import re
from dataclasses import replace

import pytest

from tests.train.comparing import record, seeds
from train.report.analysis.comparison import Comparison
from train.report.pages import tables
from train.report.pages.contents import _method, scale
from train.report.pages.document import Paragraph


def labels(ranking):
    return [entry.label for entry in ranking.entries]


def test_a_fair_comparison_is_ranked_scaled_and_has_no_warning():
    comparison = Comparison(seeds("low", 10, scale=(5, 55)) + seeds("high", 40, scale=(5, 55)))
    assert comparison.warnings == []
    first, second, best, random = tables.brief_table(comparison.worlds[0])[1]
    assert [first[0], first[1], first[2][:4], first[3]] == ["high", "10", "0.79", "44.50"]
    assert (second[0], best[2], random[2]) == ("low", "1.00", "0.00")


def test_nine_seeds_get_a_warning():
    assert "Fewer than 10 seeds (as few as 9)" in Comparison(seeds("a", 0, 9)).warnings[0]


def test_variants_of_a_scenario_are_never_pooled():
    comparison = Comparison(seeds("a", 10) + seeds("a", 50, world={"n_agents": 2}))
    assert [world.title for world in comparison.worlds] == [
        "regrow, n_agents=2",
        "regrow, n_agents=8",
    ]
    assert [world.entries[0].average("return").value for world in comparison.worlds] == [54.5, 14.5]
    assert comparison.overall is None


def test_scenarios_are_summed_up_by_score_only_if_all_have_the_same_design():
    regrow = seeds("a", 50)
    overall = Comparison(regrow + seeds("a", 500, scenario="crowd", scale=(0, 1000))).overall
    assert overall.entries[0].average("score").value == pytest.approx(0.5, abs=0.03)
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


def test_other_code_is_another_learner_unless_its_fingerprint_is_of_an_older_kind():
    one, other = (replace(record("a", n, 1), code=str(n)) for n in (0, 1))
    assert len(Comparison([one, other]).worlds[0].entries) == 2
    assert labels(Comparison([one, replace(other, hashed_source=False)]).worlds[0]) == ["a"]


def test_a_repeated_seed_counts_once():
    comparison = Comparison([*seeds("a", 10), record("a", 3, 99)])
    assert comparison.worlds[0].entries[0].values("return")[0].tolist() == list(range(10, 20))
    assert "same seed more than once" in comparison.warnings[0]
    assert "ppo-a-3-99" in comparison.warnings[0]


@pytest.mark.parametrize(("scale", "warning"), [((7, 7), "no scale"), ((99, 100), "say little")])
def test_references_that_hardly_differ_are_pointed_out(scale, warning):
    assert warning in Comparison(seeds("a", 10, scale=scale)).warnings[0]


def test_a_scores_1_is_the_best_reference_which_the_report_names():
    hunt = seeds("a", 50, scenario="crowd", references={"hunter": 400, "steward": 20})
    comparison = Comparison(seeds("a", 50) + seeds("a", 50, scenario="famine") + hunt)
    rows = tables.results_table(comparison.worlds[2]).rows
    assert [(row[0], row[1][:4]) for row in rows] == [
        ("a", "0.14"),
        ("hunter", "1.00"),
        ("nearest_food", "0.25"),
        ("steward", "0.05"),
        ("random", "0.00"),
    ]
    assert re.search("In regrow and famine, .*nearest_food. In crowd, .*hunter.", scale(comparison))


def test_an_outcome_is_shown_where_it_occurs_and_a_measure_where_its_game_has_it():
    heavy = {"heavy_share": 0.125, "lone_share": 0, "heavy_meals": 3}
    runs = seeds("a", 0, 1, scenario="hunt", measures=heavy)
    table = tables.measures_table(Comparison(runs).worlds[0])
    cells = dict(zip(table.headings, table.rows[0], strict=True))
    assert (cells["Heavy share"], cells["Heavy meals"]) == ("12.5%", "3.00")
    assert not {"Lone share", "Food left", "Survival"} & cells.keys()


def test_seconds_are_the_median_that_the_method_says_they_are():
    runs = [replace(record("a", n, 0), seconds=s) for n, s in enumerate([1, 2.5, 90])]
    table = tables.results_table(Comparison(runs).worlds[0])
    assert table.rows[0][table.headings.index("seconds")] == "2.5"


def test_runs_that_never_overlap_are_counted_and_given_no_interval():
    world = Comparison(seeds("a", 50, 4) + seeds("b", 11, 4) + seeds("c", 10, 4)).worlds[0]
    table = tables.improvement_table(world)
    assert table.headings == ["learner", "beats b", "beats c"]
    assert table.rows[0] == ["a", "1.00 (16 of 16 pairs)", "1.00 (16 of 16 pairs)"]
    assert re.fullmatch(r"0.72 \(0.\d\d to 1.00\)", table.rows[1][2])


def test_the_headline_marks_the_best_and_its_equals_only_with_enough_seeds():
    def bold(count):
        runs = seeds("a", 51, count) + seeds("b", 50, count) + seeds("c", 10, count)
        return tables.headline_table(Comparison(runs)).bold

    assert (bold(10), bold(9)) == ({(0, 1), (1, 1)}, set())
    assert not tables.headline_table(Comparison(seeds("a", 51) + seeds("b", 50))).bold


def test_over_several_worlds_random_is_set_at_the_iqm_of_its_team_returns():
    runs = []
    for task, random in ("Foraging-8x8-2p-2f-v3", 0.3), ("Foraging-8x8-2p-2f-coop-v3", 0.1):
        runs += seeds("a", 10, 4, scenario=task, scale=(random, 1))
    assert Comparison(runs).overall.scale("score")[0] == pytest.approx(0.2)


def test_scores_on_different_scales_are_never_pooled_and_each_is_explained():
    task = seeds("a", 0, 4, scenario="Foraging-5x5-2p-1f-v3", scale=(0.5, 1))
    comparison = Comparison(seeds("a", 0, 4, scenario="famine") + task)
    assert comparison.overall is None
    assert re.match(r"In famine, a score of 0 .*\. In Foraging.*team's return", scale(comparison))
    unscaled = {"scenario": "Foraging-8x8-2p-2f-v3", "world": {"normalize_reward": False}}
    assert Comparison(task + seeds("a", 0, 4, **unscaled)).overall is None


def test_pairs_that_tie_are_not_counted_as_won():
    def cell(*earned):
        runs = [
            record(a, n, x) for a, xs in zip("ab", earned, strict=True) for n, x in enumerate(xs)
        ]
        return tables.improvement_table(Comparison(runs).worlds[0]).rows[0][1]

    assert cell([0, 0], [0, 0]) == "0.50 (a tie in 4 pairs)"
    assert cell([5], [0, 5]) == "0.75 (1 of 2 pairs, and 1 tied)"


@pytest.mark.parametrize(("moves", "is_fair"), [(1000, True), (900, False)])
def test_budgets_in_steps_and_in_world_steps_are_equal_if_nobody_died(moves, is_fair):
    world = {"n_agents": 2}
    other = replace(record("b", 0, 1, world=world, world_steps=500), steps=moves, world_steps=500)
    assert Comparison([record("a", 0, 1, world=world), other]).worlds[0].fair == is_fair


def pretrained(seed, source, **config):
    """A run whose source had the same seed, and these settings."""
    return replace(record("a", seed, 50, **config), source=record("a", seed, 0, **source).settings)


def test_runs_are_seeds_of_one_learner_only_if_their_sources_differ_by_seed_alone():
    names = ["crowd", "crowd", "scatter"]
    runs = [pretrained(seed, {"scenario": name}) for seed, name in enumerate(names)]
    world = Comparison(runs).worlds[0]
    assert {e.label: e.seeds for e in world.entries} == {"a, from crowd": 2, "a, from scatter": 1}
    assert world.fair
    runs = [pretrained(n, {"learner": {"alpha": n}}) for n in (0, 1)]
    assert len(set(labels(Comparison(runs).worlds[0]))) == 2


def test_pretrained_against_from_scratch_is_no_fair_contest():
    comparison = Comparison([pretrained(0, {"steps": 500}), record("b", 0, 10)])
    assert not comparison.worlds[0].fair
    assert "unequal (1,000 steps + 500 pretraining steps; 1,000 steps)" in comparison.warnings[0]


def test_a_test_map_that_the_source_trained_on_is_not_unseen():
    one, other = ({"map": text, "n_agents": 1} for text in ("F..", "..F"))
    for source, overlaps in (one, False), (other, True):
        run = pretrained(0, {"world": source}, world=one, test_world=other)
        warning = Comparison([run]).warnings[0]
        assert ("the pools overlap" in warning) == overlaps and "unseen" not in warning


def test_a_variant_has_its_own_row_and_its_parent_is_named():
    variant = [replace(run, variant_of="ppo") for run in seeds("bold", 50, 1, algorithm="bold")]
    comparison = Comparison(variant + seeds("ppo", 10, 1))
    assert labels(comparison.worlds[0]) == ["bold", "ppo"]
    assert Paragraph("bold is a variant of ppo.") in _method(comparison)
