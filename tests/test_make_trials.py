import runpy
from pathlib import Path

import train
from train import compare

SCRIPT = Path(__file__).parents[1] / "docs/make_trials.py"
CONFIG = """seeds = [100]
steps = 100
eval_episodes = 1
tuned = false
pictures = false
learners = [{{ algorithm = "qlearning", sharing = "shared", gamma = {} }}]
"""
HEADER = "scenario,algorithm,sharing,changes_from_defaults,seed,steps,return,food"
ROW = "regrow,qlearning,shared,gamma={},100,100,{},{}"


def test_a_redone_config_replaces_its_own_rows_and_no_others(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(compare, "publish", lambda *_: None)
    trials, configs = Path("results/tuning/trials.csv"), Path("configs/tuning")
    for folder in trials.parent, configs:
        folder.mkdir(parents=True)
    (configs / "mine.toml").write_text(CONFIG.format(0.5))
    (configs / "other.toml").write_text(CONFIG.format(0.7))
    kept = [HEADER, "hunt,vdn,shared,,100,100,1.0,2.0", ROW.format(0.7, 1.0, 2.0)]
    trials.write_text("\n".join([*kept, ROW.format(0.5, 1.0, 2.0), ROW.format(0.6, 1.0, 2.0)]))
    assert compare.main([f"--config={configs}/mine.toml", "--out=mine", "--jobs=1"]) == 0
    assert runpy.run_path(str(SCRIPT))["main"](["mine"]) == 0
    (run,) = train.load_results("mine")
    new = ROW.format(0.5, round(run["return"], 1), round(run["food"], 2))
    assert trials.read_text().splitlines() == [*kept[:2], new, kept[2]]
