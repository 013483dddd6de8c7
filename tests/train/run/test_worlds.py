"""Runs of scenario files, and runs with a test world."""

import json
import shutil
import tomllib
from importlib import import_module

import pytest

import forage_ma
import train
from tests.train.trained import command
from train import evaluate, watch
from train.report.analysis.records import find_runs, read_runs
from train.run.folder import SUMMARY, RunError, RunFolder
from train.run.settings import settings_of, world_layer

SHORT = {"steps": 2000, "eval_episodes": 3, "pictures": False}
SHARED = {"sharing": "shared"}
MAPS = "F...|....", "...F|....", "....|.F.."
ORCHARD = """name = "orchard"
[world]
map_file = "rows.txt"
n_agents = 2
[test_world]
n_agents = 1
"""


@pytest.fixture
def orchard(tmp_path):
    (tmp_path / "rows.txt").write_text("F.F\n...\n")
    (tmp_path / "orchard.toml").write_text(ORCHARD)
    return tmp_path / "orchard.toml"


def test_a_run_of_a_scenario_file_opens_and_resumes_with_the_file_gone(orchard, tmp_path, capsys):
    (tmp_path / "run.toml").write_text('scenario = "orchard.toml"\nsteps = 2000')
    out = RunFolder(tmp_path / "out")
    assert command("qlearning", out.path, f"--config {tmp_path / 'run.toml'}") == 0
    shown = capsys.readouterr().out
    assert "on orchard" in shown
    assert shown.index("In the training world") < shown.index("In the test world")
    stored, summary = tomllib.loads((out.path / "config.toml").read_text()), out.summary()
    assert (stored["scenario"], stored["base"]) == ("orchard", "wood1")
    assert stored["map_names"] == {"world": ["rows.txt"], "test_world": ["rows.txt"]}
    assert stored["test_world"] == stored["world"] | {"n_agents": 1}
    for path in orchard, tmp_path / "rows.txt", out.path / SUMMARY:
        path.unlink()
    assert command("qlearning", out.path, "--resume") == 0
    assert out.summary() == summary
    again = train.fit("qlearning", init=out.path, out=tmp_path / "again", **SHORT)
    assert (again.summary["scenario"], again.policy.test_world.n_agents) == ("orchard", 1)


def test_watch_plays_the_test_world(tmp_path, capsys):
    run = train.fit("qlearning", out=tmp_path / "a", test_world={"max_cycles": 3}, **SHORT)
    assert watch.main([str(run.folder), "--frames", str(tmp_path / "frames")]) == 0
    assert "episode 0: steps 3 " in capsys.readouterr().out


def test_a_scenario_file_given_as_a_config_points_to_the_right_flag(orchard, tmp_path, capsys):
    assert command("qlearning", tmp_path / "out", f"--config {orchard}") == 2
    assert "give that with --scenario" in capsys.readouterr().err


def test_a_test_world_changes_the_scores_and_not_the_training(tmp_path, capsys):
    plain = train.fit("qlearning", out=tmp_path / "a", learner=SHARED, **SHORT)
    test = {"n_agents": 12, "fitness_food": 7}
    run = train.fit("qlearning", out=tmp_path / "b", learner=SHARED, test_world=test, **SHORT)
    there = train.score(plain.policy, "regrow", eval_episodes=3, **test)
    assert "training_world" not in plain.summary
    assert plain.policy.test_world == plain.policy.world == run.policy.world
    for part in "evaluation", "references":
        assert run.summary[part] == there[part] != plain.summary[part]
        assert run.summary["training_world"][part] == plain.summary[part]
    first, second = train.load_results(tmp_path)
    assert second["training_score"] == first["score"] != second["score"]
    assert second["test_world.n_agents"] == 12
    for flags, expected in ([], run), (["--training-world"], plain):
        assert evaluate.main([str(run.folder), "--json", *flags]) == 0
        assert json.loads(capsys.readouterr().out)["evaluation"] == expected.summary["evaluation"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--test-world.sight 2", "would not fit the test world: it was trained with sight 1"),
        ("--test-world.n-agents 9", "n_agents must be from 1 to 8, not 9"),
        ("--test-world.n-agents 0", "the test world: n_agents must be"),
    ],
)
def test_a_test_world_that_cannot_be_played_is_refused_first(tmp_path, capsys, flags, message):
    assert command("qlearning", tmp_path / "out", f"--learner.sharing independent {flags}") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_scenarios_own_test_world_lies_under_the_users(monkeypatch):
    held_out = {"crowd": {"test_world": {"n_agents": 2, "wrap": True}}}
    monkeypatch.setattr(import_module("forage_ma.games.woods.scenarios"), "_HELD_OUT", held_out)
    layer = {"scenario": "crowd", "world": {"sight": 2}, "test_world": {"n_agents": 3}}
    expected = forage_ma.world_config("crowd", sight=2, n_agents=3, wrap=True)
    assert settings_of(None, layer).test_world == expected
    scores = train.score("random", "crowd", eval_episodes=1)
    assert len(scores["evaluation"]["sampled"]["per_forager"]["food"]) == 2


def test_a_config_gets_a_scenarios_test_world_only_with_its_pool():
    own = forage_ma.world_config("regrow", n_agents=4, maps=MAPS)
    settings = settings_of(None, *world_layer(own))
    assert (settings.scenario, settings.test_world) == ("regrow", None)
    settings = settings_of(None, *world_layer(forage_ma.world_config("wilds", n_maps=8)))
    assert (settings.scenario, len(settings.test_world.pool)) == ("wilds", 100)


def test_a_report_reads_a_runs_source_from_its_own_copy(tmp_path):
    source = train.fit("qlearning", "crowd", out=tmp_path / "source", **SHORT).folder
    run = train.fit("qlearning", "regrow", init=source, out=tmp_path / "run", **SHORT).folder
    source.rename(tmp_path / "gone")
    (record,), _ = read_runs(find_runs([run]))
    assert record.source.scenario == "crowd"


def test_a_report_counts_the_budgets_of_a_whole_chain_of_runs(tmp_path):
    source = None
    for steps in 400, 300, 200, 100:
        given = SHORT | {"steps": steps, "init": source, "out": tmp_path / str(steps)}
        source = train.fit("qlearning", "crowd", **given).folder

    def budget():
        return read_runs(find_runs([source]))[0][0].budget.replace("pretraining ", "")

    assert budget() == "100 steps + 200 steps + 300 steps + 400 steps"
    shutil.rmtree(source / "init/init")
    assert budget() == "100 steps + 200 steps + earlier of unknown length"


def test_a_policy_keeps_its_masks_in_another_task_and_is_warned_without_them(tmp_path):
    masks, other = {"action_masks": True}, "Foraging-10x10-2p-2f-v3"
    run = train.fit("ippo", "Foraging-8x8-2p-2f-v3", world=masks, out=tmp_path / "a", **SHORT)
    scores = [train.score(run.folder, other, eval_episodes=20, **more) for more in ({}, masks)]
    assert scores[0] == scores[1]
    with pytest.warns(UserWarning, match="trained with action masks"):
        train.score(run.folder, other, eval_episodes=1, action_masks=False)


def test_a_tuned_run_is_not_resumed_as_an_untuned_one(tmp_path):
    def fit(name, tuned):
        return train.fit(
            "qlearning", "crowd", out=tmp_path / name, tuned=tuned, resume=True, **SHORT
        )

    assert fit("plain", False).summary == fit("plain", False).summary
    fit("tuned", True)
    with pytest.raises(RunError, match=r"learner\.gamma is"):
        fit("tuned", False)


@pytest.mark.parametrize("start", ["--init {}", "--config {}/config.toml"])
@pytest.mark.parametrize(
    ("scenario", "world", "test"),
    [
        ("regrow", {}, {"max_cycles": 7}),
        ("regrow", {"maps": MAPS[:2], "n_maps": 1}, {"map": MAPS[2]}),
        ("regrow", {"map": MAPS[0]}, {"maps": MAPS, "n_maps": 2}),
        ("regrow", {"start_positions": [(0, 0)]}, {"start_positions": None}),
        ("wilds", {"maps": MAPS}, {"maps": MAPS}),
    ],
)
def test_a_stored_test_world_follows_a_change_to_the_world(tmp_path, start, scenario, world, test):
    world = {"n_agents": 1, "max_cycles": 5} | world
    old = train.fit(
        "qlearning", scenario, world=world, test_world=test, out=tmp_path / "a", **SHORT
    )
    flags = f"{start.format(old.folder)} --steps 100 --world.fitness-food 5"
    assert command("qlearning", tmp_path / "b", flags) == 0
    expected = forage_ma.world_config(old.policy.test_world, fitness_food=5)
    assert RunFolder(tmp_path / "b").settings().test_world == expected


def test_map_files_may_be_an_iterator_unless_it_is_empty(tmp_path):
    for n, text in enumerate(MAPS):
        (tmp_path / f"{n}.txt").write_text(text)

    def pool(pattern):
        return {"map_files": tmp_path.glob(pattern), "n_agents": 1}

    train.fit(
        "qlearning", world=pool("[01].*"), test_world=pool("2.*"), out=tmp_path / "a", **SHORT
    )
    claim = {"name": "mine", "seed": 0, "steps": 1, "eval_episodes": 1}
    train.save_run("random", tmp_path / "b", test_world=pool("2.*"), **pool("[01].*"), **claim)
    for name in "ab":
        names = RunFolder(tmp_path / name).settings().map_names
        assert names == {"world": ["0.txt", "1.txt"], "test_world": ["2.txt"]}
    with pytest.raises(forage_ma.ConfigError, match="map_files must be"):
        train.fit("qlearning", world=pool("none.*"), out=tmp_path / "c", **SHORT)
