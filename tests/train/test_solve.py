import numpy as np
import pytest
from PIL import Image

from train import solve


def test_with_no_flag_it_solves_and_draws_the_textbook(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert solve.main([]) == 0
    assert "V*(start) = 4.58" in capsys.readouterr().out
    (out,) = (tmp_path / "results" / "runs").iterdir()
    assert np.load(out / "optimum.npz")["values"][2, 2] == pytest.approx(4.58)
    assert Image.open(out / "optimum.png").width > 300


def test_it_takes_its_world_from_a_runs_config(tmp_path, capsys):
    config = tmp_path / "run.toml"
    config.write_text('scenario = "animat"\nsteps = 10\n[learner]\nalpha = 0.1\n')
    flags = ["--method", "policy_iteration", "--no-pictures", "--out", str(tmp_path)]
    assert solve.main(["--config", str(config), *flags]) == 0
    said = capsys.readouterr().out
    assert "shortest: 1.6875" in said and "random walk: 29.0554" in said


def test_it_shows_what_cells_that_look_alike_cost(tmp_path, capsys):
    assert solve.main(["--scenario", "woods101", "--no-pictures", "--out", str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert "shortest: 2.7000" in said and "remembered observations: 2.9000" in said


def test_a_world_without_an_exact_answer_is_refused_and_leaves_nothing(tmp_path, capsys):
    assert solve.main(["--scenario", "regrow", "--out", str(tmp_path / "out")]) == 2
    assert "cannot be solved exactly: it has 8 foragers" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
