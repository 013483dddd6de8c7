import json

import pytest

import train
from examples.own_algorithm import ActorCritic
from train.__main__ import main


@pytest.mark.parametrize("scenario", ["regrow", "famine"])
def test_it_learns_to_eat_far_more_than_a_random_forager(scenario):
    learner = ActorCritic(scenario, seed=0)
    learner.learn(300_000)
    scores = train.score(learner, scenario, eval_episodes=5)
    assert scores["evaluation"]["sampled"]["food"] > 1.5 * scores["references"]["random"]["food"]


def test_the_script_saves_the_scores_that_it_prints_and_overwrites_nothing(script, tmp_path):
    flags = "--scenario", "famine", "--steps", 20_000, "--eval-episodes", 2, "--seed", 3
    printed = script("own_algorithm.py", *flags)
    assert script("own_algorithm.py", *flags, "--out", tmp_path / "run") == printed
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert (summary["label"], summary["scenario"], summary["seed"]) == ("actor-critic", "famine", 3)
    assert f"{summary['evaluation']['sampled']['return']:.1f}" in printed.splitlines()[0]
    with pytest.raises(SystemExit, match="never overwritten"):
        script("own_algorithm.py", *flags, "--out", tmp_path / "run")


def test_its_run_is_ranked_in_one_table_with_a_baseline(script, tmp_path, capsys):
    flags = "--scenario", "famine", "--steps", "20000", "--eval-episodes", "2", "--out"
    mine, table, report = (str(tmp_path / name) for name in ("mine", "table", "report"))
    script("own_algorithm.py", *flags, mine)
    assert main(["qlearning", "--no-pictures", *flags, table]) == 0
    capsys.readouterr()
    assert main(["compare", mine, table, "--out", report]) == 0
    printed = capsys.readouterr().out
    assert "actor-critic" in printed and "qlearning" in printed
    assert printed.count("nearest_food") == 1
