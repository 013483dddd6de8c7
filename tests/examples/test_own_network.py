import numpy as np
import pytest
import torch

import train
from examples.own_network import CNN, CNN_PPO
from tests.examples.running import ROOT, output
from tests.train.learners.test_variants import assert_resumes


def test_the_cnn_sees_the_window_as_the_manual_draws_it():
    drawn = [[22, 23, 8, 9, 10], [21, 7, 0, 1, 11], [20, 6, -1, 2, 12], [19, 5, 4, 3, 13]]
    cnn = CNN(sight=2, n_codes=1)
    cnn.layers = torch.nn.Identity()
    window = cnn(torch.arange(1.0, 25)[None])[0, 0] - 1
    np.testing.assert_array_equal(window, [*drawn, [18, 17, 16, 15, 14]])


def test_it_resumes_and_is_scored(tmp_path):
    run = assert_resumes(CNN_PPO, tmp_path, world={"sight": 2, "max_cycles": 20})
    scored = train.score(run.folder, run.policy.world, eval_episodes=2)
    assert scored["evaluation"] == run.summary["evaluation"]


@pytest.mark.heavy
@pytest.mark.parametrize("form", ["script", "cell"])
def test_it_is_compared_with_its_parent_in_two_jobs(form, tmp_path):
    code = (ROOT / "examples/own_network.py").read_text()
    code = code.replace('"seeds": 3', f'"seeds": 2, "out": {str(tmp_path / "out")!r}')
    (tmp_path / "script.py").write_text(code)
    output(*[tmp_path / "script.py"] if form == "script" else ["-c", code])
    rows = train.load_results(tmp_path / "out")
    assert sorted(row["algorithm"] for row in rows) == ["cnn_ppo"] * 2 + ["ippo"] * 2
    assert all(row["food"] > 1.5 * row["random_food"] for row in rows)
