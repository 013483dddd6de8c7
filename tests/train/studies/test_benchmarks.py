import csv
import json
import re
import runpy
import shutil
import tomllib
from pathlib import Path

import pytest

import train
from forage_ma.core.errors import ConfigError
from train import compare
from train.benchmarks import definition
from train.benchmarks.definition import benchmark_names, benchmark_of
from train.report.analysis.shipped import path_of, shipped_records, stored_rows
from train.run.folder import RunFolder
from train.run.settings import stored_settings
from train.studies.plan import jobs_of

RESULTS = Path(__file__).parents[3] / "results"
SMALL, PARTIAL = "Foraging-8x8-2p-2f-coop-v1", "Foraging-2s-10x10-3p-3f-v1"
TINY = """
about = "A tiny contest."
tasks = ["hunt", "famine"]
held_out = ["famine"]
seeds = [1000, 1001]
unit = "steps"
budget = 4000
tests = { eval_points = 2, validation_episodes = 2, eval_episodes = 3 }
baselines = { qlearning = {} }
options = [{ baselines = ["qlearning"], learner = { gamma = 0.5, n_worlds = 1 } }]
"""


def planned(*learners, **config):
    return jobs_of({"benchmark": "lbf", "learners": list(learners)} | config)


def test_a_variant_has_its_parents_budget_and_options_but_its_own_defaults_win():
    train.algorithm("vdn").variant("slow", options={"learning_rate": 1e-5})
    jobs = planned("slow", "vdn", "ippo", "actor_critic", scenario=PARTIAL, seeds=1)
    slow, vdn, ippo, other = (job.settings for job in jobs)
    assert [run.world_steps for run in (slow, vdn, ippo, other)] == [2e6, 2e6, 2e7, 2e7]
    assert (slow.seed, slow.eval_points, slow.world.team_reward) == (1000, 40, 1)
    rates = {"learning_rate": 1e-5, "learning_rate_end": slow.learner["learning_rate_end"]}
    assert slow.learner == vdn.learner | rates and rates["learning_rate_end"] <= 1e-5


@pytest.mark.parametrize("budget", [{"steps": 300}, {"steps_per_forager": 100}])
def test_a_lower_budget_is_counted_in_the_benchmarks_unit(budget):
    [job] = planned("qlearning", scenario=PARTIAL.lower(), seeds=[1003], **budget)
    assert (job.settings.world_steps, job.settings.steps, job.settings.seed) == (100, None, 1003)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"world": {"observe": ["offsets"]}}, "world.observe is"),
        ({"test_world": {"max_cycles": 9}}, "has a test world"),
        ({"eval_points": 200}, "eval_points is 200"),
        ({"scenario": "regrow"}, "no task of the benchmark"),
        ({"scenario": "8x8-2p-2f-coop"}, f"whose tasks are {SMALL}"),
        ({"seeds": 6}, "a number up to 5"),
        ({"seeds": [0]}, "has the seeds"),
        ({"world_steps": 3_000_000}, "gives qlearning 2,000,000 world_steps at most"),
        ({"learners": [{"algorithm": "ippo", "others": ["loader"], "seats": 1}]}, "only some"),
        ({"learners": [], "seeds": 2}, "name some learners"),
        ({"benchmark": "lfb"}, "lbf"),
    ],
)
def test_other_terms_are_refused(change, words):
    with pytest.raises(ConfigError, match=words):
        planned("qlearning", **{"scenario": SMALL} | change)


@pytest.mark.parametrize("name", benchmark_names())
def test_a_benchmark_is_whole_and_ships_no_stale_run(name):
    benchmark, script = benchmark_of(name), runpy.run_path(str(RESULTS / "make_baselines.py"))
    parts = [*benchmark.baselines.values(), *benchmark.options]
    assert {*benchmark.held_out, *(x for part in parts for x in part.tasks)} <= {*benchmark.tasks}
    assert {x for each in benchmark.options for x in each.baselines} <= benchmark.baselines.keys()
    assert all(len(row.scores) == len(benchmark.tasks) for row in benchmark.published)
    runs = list(script["wanted_runs"](benchmark, list(benchmark.baselines), benchmark.tasks))
    stale = {(row["baseline"], row["task"]) for row in script["stale_rows"](benchmark, runs)}
    assert not stale, "make baselines trains these again"


@pytest.mark.parametrize("name", benchmark_names())
def test_a_run_from_a_folder_has_the_world_of_the_shipped_runs(name):
    for job in jobs_of({"benchmark": name, "learners": ["ippo"], "seeds": 1}):
        stored = stored_settings(tomllib.loads(job.settings.toml()))
        assert stored.world in {x.settings.world for x in shipped(name, stored.scenario)}


def shipped(name, task):
    return shipped_records(benchmark_of(name), [task])


def test_the_shipped_runs_take_under_two_megabytes():
    assert sum(path.stat().st_size for path in definition.FOLDER.glob("*.csv")) < 2_000_000


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """A tiny benchmark in place of ours. This gives a way to run the maintainers' scripts on it."""
    monkeypatch.setattr(definition, "FOLDER", tmp_path)
    monkeypatch.chdir(tmp_path)
    Path("tiny.toml").write_text(TINY)
    Path("tuning").mkdir()

    def script(name, *words):
        return runpy.run_path(shutil.copy(RESULTS / f"make_{name}.py", tmp_path))["main"](words)

    return script


def rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def test_stored_runs_are_not_trained_again_until_their_options_change(tiny, capsys):
    assert tiny("baselines", "--seeds", "1000", "--no-report") == 0
    first = stored_rows(benchmark_of("tiny"))
    assert [(row["task"], row["seed"]) for row in first] == [("famine", "1000"), ("hunt", "1000")]
    shutil.rmtree("runs")
    assert tiny("baselines", "--scenario", "hunt", "--no-report") == 0
    assert [path.name for path in Path("runs").rglob("seed-*")] == ["seed-1001"]

    Path("tiny.toml").write_text(TINY.replace("gamma = 0.5", "gamma = 0.6"))
    assert tiny("baselines", "--dry-run") == 0
    assert "0 of  4 runs are stored, and 3 more were stale" in capsys.readouterr().out
    assert stored_rows(benchmark_of("tiny"))[:2] == first
    assert tiny("baselines", "--seeds", "1001", "--scenario", "hunt", "--no-report") == 0
    options = [(r["task"], json.loads(r["options"])["gamma"]) for r in rows("tiny.csv")]
    assert options == [("famine", 0.5), ("hunt", 0.6)]


def test_a_row_that_is_older_than_an_option_stays_a_seed_of_its_baseline(tiny):
    assert tiny("baselines", "--scenario", "hunt", "--no-report") == 0
    text = Path("tiny.csv").read_text()
    older = re.sub(r'""n_worlds"":\d+,', "", text, count=1)
    assert older != text
    Path("tiny.csv").write_text(older)
    assert compare.main(["--benchmark", "tiny", "--scenario", "hunt", "--out", "table"]) == 0
    found = {(row["learner"], row["seeds"]) for row in rows("table/statistics.csv")}
    assert found == {("qlearning (independent)", "2")}


def test_a_users_rerun_of_a_baseline_gets_the_shipped_numbers(tiny, capsys):
    assert tiny("baselines", "--scenario", "hunt", "--no-report") == 0
    shipped = path_of(benchmark_of("tiny")).read_bytes()
    words = ["--out", "mine", "--jobs", "1"]
    study = ["--benchmark", "tiny", "--learners", "qlearning", "--scenario", "hunt", *words]
    assert compare.main([*study, "--shard", "0/2"]) == 0
    assert compare.main(["--resume", "--dry-run", *words]) == 0
    assert "2 runs: 1 finished, 0 begun, 1 to do" in capsys.readouterr().out
    assert compare.main(["--resume", *words]) == 0
    assert not capsys.readouterr().err
    found = {(row["learner"], row["measure"]): row for row in rows("mine/statistics.csv")}
    for measure in "peak", "score", "food":
        ours, theirs = (found[f"qlearning (independent){x}", measure] for x in ("", ", rerun"))
        assert float(ours["mean"]) == pytest.approx(float(theirs["mean"]), 1e-3)
    assert path_of(benchmark_of("tiny")).read_bytes() == shipped

    train.fit("qlearning", "hunt", steps=99, seed=1000, eval_episodes=3, out="odd", pictures=False)
    assert compare.main(["odd", "--benchmark", "tiny"]) == 2
    assert "odd: the benchmark tiny fixes the world and the tests" in capsys.readouterr().err
    with pytest.raises(ConfigError, match="save_run takes no eval_points"):
        train.save_run("random", "own", "hunt", name="own", seed=1000, steps=99, eval_points=2)
    train.save_run("random", "own", "hunt", name="own", seed=1000, steps=99, eval_episodes=3)
    assert compare.main(["own", "--benchmark", "tiny"]) == 2
    assert "write the learner as a train.Algorithm" in capsys.readouterr().err


def test_a_trial_is_recorded_once_and_scored_on_episodes_of_its_own(tiny, capsys):
    for _ in range(2):
        assert tiny("trial", "tiny", "qlearning", "alpha=0.3", "--budget", "2000") == 0
    [row], [run] = rows("tuning/tiny.csv"), Path("runs").rglob("hunt-*")
    assert (row["task"], row["seed"], row["budget"]) == ("hunt", "100", "2000")
    assert json.loads(row["options"]).items() >= {"alpha": 0.3, "gamma": 0.5}.items()
    own, test = (
        train.score(run, "hunt", eval_episodes=3, seed=seed)["evaluation"]["sampled"]["score"]
        for seed in (1, 0)
    )
    assert float(row["score"]) == pytest.approx(own, 1e-3) != test
    assert not RunFolder(run).evaluations()
    assert "qlearning: 1 trial" in capsys.readouterr().out
    assert tiny("trial", "tiny", "qlearning", "--scenario", "famine") == 2
    assert tiny("trial", "tiny", "qlearning", "--seeds", "1000") == 2
