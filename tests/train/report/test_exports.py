import csv
import io

from tests.train.comparing import seeds
from train.report.comparison import Comparison
from train.report.exports import seeds_csv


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
