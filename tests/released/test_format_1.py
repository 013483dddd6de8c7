import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from stable_baselines3 import PPO

import train
from train import compare
from train.__main__ import main
from train.runs.folder import POLICY, RunFolder

RUNS = Path(__file__).parent / "format-1"
LEARNERS = ["ppo", "qlearning", "zcs"]


@pytest.mark.parametrize("name", LEARNERS)
def test_its_policy_still_earns_what_its_summary_says(name):
    policy, folder = train.load_policy(RUNS / name), RunFolder(RUNS / name)
    scores = train.score(policy, policy.world, eval_episodes=folder.settings().eval_episodes)
    for part in "evaluation", "references":
        for player, stored in folder.summary()[part].items():
            for measure in "return", "food", "steps", "survival":
                assert scores[part][player][measure] == pytest.approx(stored[measure])


@pytest.mark.parametrize("start", ["checkpoint", "config"])
@pytest.mark.parametrize("name", LEARNERS)
def test_it_resumes_and_reruns_to_the_stored_policy(name, start, tmp_path, capsys):
    if start == "checkpoint":
        shutil.copytree(RUNS / f"{name}-interrupted", tmp_path, dirs_exist_ok=True)
    flags = (
        ["--resume"] if start == "checkpoint" else ["--config", str(RUNS / name / "config.toml")]
    )
    assert main([name, *flags, "--out", str(tmp_path), "--no-pictures"]) == 0
    assert ("from step" in capsys.readouterr().out) == (start == "checkpoint")
    now = RunFolder(tmp_path).arrays(POLICY)
    for array, stored in RunFolder(RUNS / name).arrays(POLICY).items():
        if stored.dtype.kind == "f":  # Other processors round differently.
            np.testing.assert_allclose(now[array], stored, rtol=1e-3, atol=1e-3, err_msg=array)
        else:
            np.testing.assert_array_equal(now[array], stored, err_msg=array)


def test_they_are_still_compared(tmp_path):
    assert compare.main([*(str(RUNS / name) for name in LEARNERS), "--out", str(tmp_path)]) == 0
    rows = csv.DictReader((tmp_path / "seeds.csv").read_text("utf-8").splitlines())
    assert sorted(row["algorithm"] for row in rows) == LEARNERS


def test_sb3_still_opens_the_model():
    observation = np.array([1, 1, 2, 1, 0, 0, 1, 1, 8])
    action, _ = PPO.load(RUNS / "ppo" / "model.zip").predict(observation, deterministic=True)
    assert (
        train.load_policy(RUNS / "ppo").act({"forager_0": observation}, True)["forager_0"] == action
    )
