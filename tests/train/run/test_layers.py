"""What the user gives takes effect, or they are told why not."""

import shutil
import warnings
from typing import Literal

import pytest

import train
from forage_ma import ConfigError
from forage_ma.core.errors import MapWarning, UnusedWarning
from tests.train.trained import assert_same_result, command
from train.run.folder import RunFolder
from train.run.layers import config_layer, settings_for, tuned_in
from train.run.settings import completed, settings_of

pytestmark = pytest.mark.filterwarnings("error::forage_ma.core.errors.UnusedWarning")
TINY = {"steps": 200, "eval_episodes": 1, "pictures": False}
TABLE = train.algorithm("qlearning")


def settings(name, *layers):
    return settings_for(train.algorithm(name), list(layers), None, resume=False)


def begun(folder, name, layer):
    """A run with its config and nothing else."""
    folder.mkdir()
    algorithm = train.algorithm(name)
    RunFolder(folder).begin({"algorithm": name}, settings_of(algorithm.options, layer))
    return folder


def test_a_given_option_beats_the_tuned_one_that_would_cancel_it():
    assert settings("dqn", {}).learner["exploration"] == "softmax"
    learner = settings("dqn", {"learner": {"epsilon": 1.0, "epsilon_end": 1.0}}).learner
    assert (learner["exploration"], learner["epsilon_end"]) == ("epsilon", 1.0)
    daring = train.algorithm("dqn").variant("daring", options={"epsilon_end": 0.5})
    assert settings(daring, {}).learner["exploration"] == "epsilon"
    with pytest.warns(UserWarning, match="epsilon_end has no effect"):
        learner = settings(daring, {"learner": {"exploration": "softmax"}}).learner
    assert learner["exploration"] == "softmax"


def test_a_given_option_beats_what_a_source_or_a_stored_config_would_cancel_it_with(tmp_path):
    source = begun(tmp_path / "source", "dqn", {"learner": {"exploration": "softmax"}})
    copy = shutil.copy(source / "config.toml", tmp_path / "copy.toml")
    for inherited in {"init": source}, config_layer(source / "config.toml"), config_layer(copy):
        learner = settings("dqn", inherited, {"learner": {"epsilon": 0.01}}).learner
        assert (learner["exploration"], learner["epsilon_end"]) == ("epsilon", 0.01)


def test_a_stored_config_is_repeated_as_it_is_and_only_an_edit_is_warned_of(tmp_path):
    odd = {"exploration": "softmax", "epsilon": 0.01, "epsilon_end": 0.1}
    run = begun(tmp_path / "run", "dqn", {"learner": odd, "world": {"energy_food": 5}})
    stored = completed(train.algorithm("dqn").options, RunFolder(run).settings())
    assert settings("dqn", config_layer(run / "config.toml")) == stored
    copy = shutil.copy(run / "config.toml", tmp_path / "copy.toml")
    with pytest.warns(UnusedWarning) as told:
        assert settings("dqn", config_layer(copy)) == stored
    assert [str(w.message).split()[0] for w in told] == ["learner.epsilon", "world.energy_food"]


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ({"learner": {"temperature": 0.1}}, 'temperature .* only if exploration is "softmax"'),
        ({"world": {"fitness_dead": -5}}, "world.fitness_dead .* only if drop_agents is true"),
        ({"scenario": "commons", "world": {"respawn_delay": 3}}, "only if regrowth is none"),
        ({"test_world": {"energy_food": 3}}, "test_world.energy_food has no effect"),
    ],
)
def test_an_option_that_nothing_reads_is_warned_of(layer, message):
    with pytest.warns(UnusedWarning, match=message):
        settings("qlearning", layer)


def test_an_option_that_only_the_test_world_or_a_central_critic_reads_is_not():
    settings("qlearning", {"world": {"energy_food": 3}, "test_world": {"reward": "energy"}})
    settings("qmix", {"world": {"energy_food": 3}})


def test_init_keeps_the_scale_of_its_values_in_a_changed_world(tmp_path):
    source = begun(tmp_path / "source", "actor_critic", {"scenario": "textbook"})
    for named in {}, {"scenario": "textbook"}:
        layer = {"init": source, "world": {"fitness_blocked": -1000}} | named
        assert settings("actor_critic", layer).learner["reward_scale"] == 0.1


def test_init_keeps_the_units_of_a_classifiers_strength(tmp_path):
    source = begun(tmp_path / "source", "zcs", {"scenario": "textbook"})
    layer = {"init": source, "world": {"fitness_blocked": -1000}}
    assert settings("zcs", {"init": source}).learner["reward"] == 1000
    assert settings("zcs", layer).learner["reward"] == 100 * 1000
    assert settings("zcs", layer, {"learner": {"reward": 5}}).learner["reward"] == 5
    assert settings("zcs", {"init": source, "scenario": "animat"}).learner["reward"] == 1000


def test_a_learner_without_a_network_says_that_it_ignores_the_device(tmp_path):
    train.fit(TABLE, "animat", device="auto", out=tmp_path / "auto", **TINY)
    with pytest.warns(UnusedWarning, match="device has no effect"):
        train.fit(TABLE, "animat", device="cuda", out=tmp_path / "cuda", **TINY)


def test_a_runs_config_uses_its_own_copy_of_its_source(tmp_path):
    source = train.fit(TABLE, "animat", out=tmp_path / "source", **TINY).folder
    run = train.fit(TABLE, init=source, out=tmp_path / "run", **TINY).folder
    shutil.rmtree(source)
    flags = f"--config {run}/config.toml --eval-episodes 1 --resume"
    for out in tmp_path / "again", tmp_path / "again", run:
        assert command("qlearning", out, flags) == 0
    assert_same_result(run, tmp_path / "again")


def test_the_legend_reads_the_test_maps_too(tmp_path):
    world, test_world = {"map": "..*|...", "legend": "*=F", "n_agents": 1}, {"map": "*..|..."}
    tested = settings("qlearning", {"world": world}, {"test_world": test_world}).test_world
    assert (tested.map, tested.start_positions) == ("F..|...", None)
    (tmp_path / "yard.toml").write_text(
        '[world]\nmap = "..*|..."\nlegend = "*=F"\n[test_world]\nmap = "*..|..."'
    )
    assert settings("qlearning", {"scenario": tmp_path / "yard.toml"}).test_world.map == tested.map
    own = test_world | {"legend": "*=O"}
    assert settings("qlearning", {"world": world, "test_world": own}).test_world.map == "O..|..."


def test_config_files_are_layers_and_lists_add_up(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "yard.txt").write_text("..F\n...\n")
    (tmp_path / "a.toml").write_text('seed = 1\nsteps = 9\nworld.map_file = "~/yard.txt"')
    (tmp_path / "b.toml").write_text("seed = 2")
    flags = "--config=~/a.toml --config ~/b.toml --world.moves 1,3 --world.moves 5 7"
    flags += " --world.n-agents 2"
    assert command("qlearning", "~/run", flags) == 0
    run = RunFolder("~/run").settings()
    assert (run.seed, run.steps, run.world.moves) == (2, 9, (1, 3, 5, 7))
    assert run.world.map == "..F|..." and (tmp_path / "run" / "summary.json").exists()


def test_a_plug_ins_ordinary_options_survive_its_config(tmp_path):
    class Options(TABLE.options):
        clip: float | None = 0.5
        init: str = "zeros"
        steps: int = 3
        activation: Literal["ReLU", "Tanh"] = "ReLU"
        rank: Literal[1, 2] = 1
        names: list[str] = ["A"]  # noqa: RUF012
        warmup_end: float = 0.3

    mine = TABLE.variant("mine", options=Options)
    given = {"clip": None, "init": "Ones", "activation": "tanh", "rank": "2", "names": "B,c"}
    run = train.fit(mine, "animat", learner=given, out=tmp_path, **TINY)
    options = Options(**RunFolder(run.folder).settings().learner)
    assert (options.clip, options.init, options.activation) == (None, "Ones", "Tanh")
    assert (options.rank, options.names, options.warmup_end) == (2, ["B", "c"], 0.3)
    (tmp_path / "summary.json").unlink()
    assert train.fit(mine, out=tmp_path, resume=True, pictures=False).summary == run.summary


@pytest.mark.parametrize(
    ("name", "kind", "default", "message"),
    [
        ("K", int, 3, "rename the option K"),
        ("weights", dict[str, int], {"Food": 1}, "cannot hold .* weights"),
        ("gaps", tuple[int | None, ...], (1, None), "cannot hold .* gaps"),
        ("activation", object, print, "numbers, text or lists"),
    ],
)
def test_an_option_that_no_config_holds_is_refused_before_training(name, kind, default, message):
    options = type("Odd", (TABLE.options,), {"__annotations__": {name: kind}, name: default})
    with warnings.catch_warnings(action="ignore"), pytest.raises(ConfigError, match=message):
        settings(TABLE.variant("odd", options=options), {})


LBF, OTHER_LBF = "Foraging-5x5-2p-1f-v3", "Foraging-2s-10x10-3p-3f-v3"


@pytest.mark.parametrize(
    ("old", "new", "world"),
    [
        (LBF, OTHER_LBF, {"team_reward": True, "max_cycles": 30}),
        ("regrow", "hunt", {"sight": 2}),
        ("wilds", "famine", {}),
        ("famine", "wilds", {}),
        ("regrow", LBF, {"team_reward": 0.5}),
    ],
)
def test_a_runs_config_serves_another_scenario_with_the_users_edits(tmp_path, old, new, world):
    chosen = {"world": world, "test_world": {"max_cycles": 7}, "learner": {"gamma": 0.5}}
    run = begun(tmp_path / "run", "ippo", {"scenario": old} | chosen)
    copy = shutil.copy(run / "config.toml", tmp_path / "copy.toml")
    expected = settings_of(train.algorithm("ippo").options, {"scenario": new} | chosen)
    for file in run / "config.toml", copy:
        assert settings("ippo", config_layer(file), {"scenario": new}) == expected


def test_a_runs_config_keeps_what_was_chosen_and_drops_what_followed_from_its_world(tmp_path):
    run = begun(tmp_path / "run", "ippo", {"learner": {"n_worlds": 3}})
    richer = settings("ippo", config_layer(run / "config.toml"), {"world": {"fitness_food": 1000}})
    assert (richer.learner["n_worlds"], richer.learner["reward_scale"]) == (3, 0.001)


@pytest.mark.parametrize("scenario", [LBF, "regrow", "hunt"])
def test_independent_learners_have_the_shared_learners_tuned_options(scenario):
    shared, apart = (
        settings("ippo", {"scenario": scenario, "learner": {"sharing": sharing}})
        for sharing in ("shared", "Independent")
    )
    assert apart.learner == shared.learner | {"sharing": "independent"}
    assert tuned_in(train.algorithm("ippo"), apart) != {}


def test_independent_learners_keep_what_was_tuned_for_them():
    assert settings("qlearning", {"scenario": "scatter"}).learner["alpha"] == 0.05
    assert tuned_in(TABLE, settings("qlearning", {"scenario": "famine"})) == {}


def test_a_tuned_budget_yields_to_any_other(monkeypatch):
    tables = {"qlearning": {"shared": {"regrow": {"world_steps": 9}}}}
    monkeypatch.setattr("train.run.layers._tuned_tables", lambda: tables)
    budgets = [settings("qlearning", layer) for layer in ({}, {"steps": 5}, {"episodes": 2})]
    assert [(s.steps, s.world_steps) for s in budgets] == [(None, 9), (5, None), (None, None)]


@pytest.mark.parametrize(
    ("layer", "episodes"),
    [({"scenario": LBF}, 200), ({"scenario": "commons"}, 16), ({"eval_episodes": 3}, 3)],
)
def test_short_episodes_are_validated_more_often(layer, episodes):
    assert settings("qlearning", layer | {"eval_points": 1}).validation_episodes == episodes


def test_pools_that_overlap_are_named_before_training(tmp_path):
    one, two, three = "F..|...", ".F.|...", "..F|..."

    def planned(world, test_world, **more):
        return settings(
            "zcs", {"scenario": "animat", "world": world, "test_world": test_world} | more
        )

    with pytest.warns(MapWarning, match="overlap: 1 of the test's 2 maps was trained on"):
        planned({"maps": [one, two]}, {"maps": [two, three]})
    with pytest.warns(MapWarning, match="1 of the test's 1"):
        planned({"map": one}, {"map": one})
    source = begun(tmp_path / "source", "zcs", {"scenario": "animat", "world": {"map": two}})
    with pytest.warns(MapWarning, match="1 of the test's 1"):
        planned({"map": one}, {"map": two}, init=source)
    with warnings.catch_warnings(action="error"):
        planned({"maps": [one, two], "n_maps": 1}, {"maps": [two, three]})
        planned({"maps": [one, two]}, {"max_cycles": 5})
