import csv
import io
import json
from dataclasses import replace

from tests.train.comparing import seeds, with_tests
from train.report.analysis.comparison import Comparison
from train.report.analysis.exports import marl_eval_json, seeds_csv, statistics_csv


def rows(runs):
    return list(csv.DictReader(io.StringIO(seeds_csv(Comparison(runs)))))


def columns(runs, *names):
    return [tuple(row[name] for name in names) for row in rows(runs)]


def test_the_csv_has_each_runs_numbers_and_no_formula():
    runs = seeds('=SUM(1,"2")', 10, 2)
    assert columns(runs, "learner", "seed", "sampled_score", "greedy_return") == [
        ('\'=SUM(1,"2")', "0", "0.1", "5"),
        ('\'=SUM(1,"2")', "1", "0.11", "5.5"),
    ]


def test_measures_and_references_that_only_some_worlds_have_get_columns_where_there_are_any():
    heavy = {"heavy_share": 0.5, "lone_share": 0, "heavy_meals": 3}
    plain = seeds("a", 10, 1)
    runs = plain + seeds("a", 10, 1, scenario="crowd", measures=heavy, references={"hunter": 200})
    names = "sampled_heavy_share", "greedy_heavy_meals", "hunter_return", "best_reference"
    assert columns(runs, "sampled_score", *names) == [
        ("0.1", "", "", "", "nearest_food"),
        ("0.05", "0.5", "3", "200", "hunter"),
    ]
    assert "sampled_lone_share" not in rows(runs)[0]
    assert [name for name in rows(plain)[0] if "heavy" in name] == []


def test_every_swept_option_has_a_column_and_no_other_option():
    runs = [
        run
        for world in ({}, {"fitness_food": -5})
        for label, learner in (("a", {"alpha": 0.1}), ("a", {"alpha": 1}), ("b", {"gamma": 0.9}))
        for run in seeds(label, 10, 1, world=world | {"sight": 2}, learner=learner)
    ]
    swept = [name for name in rows(runs)[0] if "." in name]
    assert swept == ["world.fitness_food", "learner.alpha"]
    assert columns(runs, *swept) == [(f, a) for f in ("-5", "100") for a in ("0.1", "1", "")]


def tasks(runs):
    return json.loads(marl_eval_json(Comparison(runs)))["forage_ma"]


def test_marl_eval_has_training_at_even_steps_and_then_the_test():
    runs = seeds("a,b", 90, 2, learner={"x": 1}) + seeds("a,b", 0, 2, learner={"x": 2})
    task = tasks(runs)["regrow"]
    assert {name: list(runs) for name, runs in task.items()} == {
        "ab x=1": ["run_1", "run_2"],
        "ab x=2": ["run_1", "run_2"],
    }
    run = task["ab x=1"]["run_1"]
    assert list(run) == [*(f"step_{n}" for n in range(1, 12)), "absolute_metrics"]
    assert run["step_5"] == {"step_count": 400, "return": [30], "food": [3], "success_rate": [1]}
    assert run["step_1"] == {"step_count": 0, "return": [0], "food": [0], "success_rate": [1]}
    assert run["absolute_metrics"] == {"return": [90], "food": [0.2], "success_rate": [0.2]}


def test_marl_eval_has_the_same_steps_for_all_and_none_outside_what_was_logged():
    def logged(label, first, last, **more):
        runs = seeds(label, 0, 1, **more)
        runs[0].curve[0] = first, last
        return runs

    unlogged = [replace(run, curve=run.curve[:, :0]) for run in seeds("own", 0, 1)]
    crowd = logged("a", 1, 1024, scenario="crowd")
    steps = {
        (task, name): [step.get("step_count") for step in runs["run_1"].values()]
        for task, learners in tasks(
            logged("a", 10, 900) + logged("b", 400, 1024) + unlogged + crowd
        ).items()
        for name, runs in learners.items()
    }
    assert steps == {
        ("regrow", "a"): [0, 450, 900, None],
        ("regrow", "b"): [0, 450, 900, None],
        ("crowd", "a"): [0, 500, 1000, None],
    }
    assert tasks(unlogged) == {}


def returns_by_step(run):
    return {point["step_count"]: point["return"] for point in list(run.values())[:-1]}


def test_marl_eval_is_made_of_the_tests_during_training_if_all_runs_have_them():
    few, many = (
        with_tests(seeds("a", 90, 1), [1, 7, 3], 24),
        with_tests(seeds("b", 90, 1), range(5)),
    )
    task = tasks(few + many)["regrow"]
    assert returns_by_step(task["a"]["run_1"]) == {0: [1], 500: [7], 1000: [3]}
    assert returns_by_step(task["b"]["run_1"]) == {0: [0], 500: [2], 1000: [4]}
    assert not any("marl_eval" in warning for warning in Comparison(few + many).warnings)


def test_marl_eval_never_mixes_tests_with_training_and_the_report_says_why():
    runs = with_tests(seeds("a", 90, 1), [1, 7, 3]) + seeds("b", 90, 1)
    task = tasks(runs)["regrow"]
    assert returns_by_step(task["a"]["run_1"]) == returns_by_step(task["b"]["run_1"])
    assert "Without eval_points: ppo-b-0-90." in Comparison(runs).warnings[0]


def statistics(runs):
    """The cells after `measure`, by the three up to it."""
    heading, *lines = csv.reader(io.StringIO(statistics_csv(Comparison(runs))))
    assert heading == ["world", "learner", "measure", "iqm", "low", "high", "seeds"]
    return {tuple(line[:3]): line[3:] for line in lines}


def test_statistics_have_the_iqm_in_each_world_and_only_scores_overall():
    runs = seeds("=a", 10, 4) + seeds("=a", 30, 4, scenario="famine")
    found = statistics(runs)
    value, low, high, count = map(float, found["famine", "'=a", "return"])
    assert (value, count) == (31.5, 4)
    assert 30 <= low < value < high <= 33
    assert found["regrow", "'=a", "greedy_score"][0] == "0.0575"
    overall = {key[2]: cells[0] for key, cells in found.items() if key[0] == "All 2 scenarios"}
    assert overall == {"score": "0.215", "greedy_score": "0.1075"}


def test_statistics_have_no_interval_of_one_run_and_no_score_without_a_scale():
    found = statistics(seeds("a", 10, 1, scale=(5, 5)))
    assert found["regrow", "a", "return"] == ["10", "", "", "1"]
    assert ("regrow", "a", "score") not in found
