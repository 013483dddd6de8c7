import gymnasium
import numpy as np
import pytest

import forage_ma
from examples.epymarl_joint import KEY, episode
from tests.examples.running import MIXED_ENDING, MIXED_REWARDS, ROOT, output

LBF = "lbforaging:Foraging-8x8-2p-3f-v3"


def test_in_a_famine_each_forager_pays_for_its_death_and_then_reads_zero():
    seen, earned, info = episode(KEY, scenario="famine", one_hot=True)
    lives = seen.any(axis=2).sum(axis=0)
    assert len(set(lives)) > 3 and info["alive"] == 0
    for i, life in enumerate(lives):
        assert earned[life - 1, i] == -100
        assert not earned[life:, i].any() and not seen[life:, i].any()
    assert earned.sum() == 100 * (info["food"] - len(lives))


def test_a_death_in_the_last_step_keeps_its_reward():
    _, earned, _ = episode(KEY, **MIXED_ENDING)
    assert earned.T.tolist() == [rewards + [0] * (3 - len(rewards)) for rewards in MIXED_REWARDS]


def test_the_script_plays_a_famine(script):
    assert "of 8 agents with 41 features each" in script("epymarl_joint.py")


@pytest.mark.heavy
@pytest.mark.parametrize(("scenario", "timed_out"), [("regrow", True), ("famine", False)])
def test_the_yaml_gives_episodes_whose_time_outs_are_told_from_deaths(scenario, timed_out):
    import yaml

    config = yaml.safe_load((ROOT / "examples" / "epymarl_forage.yaml").read_text())
    env_args = config["env_args"]
    assert config["env"] == "gymma" and env_args.pop("pretrained_wrapper") is None
    assert "scenario" in env_args and env_args["one_hot"]
    seen, _, info = episode(**env_args | {"scenario": scenario})
    assert (len(seen) == env_args["time_limit"]) == info["episode_limit"] == timed_out


@pytest.mark.heavy
def test_the_key_alone_finds_the_environment_in_a_new_process():
    code = f"import gymnasium; print(gymnasium.make({KEY!r}, scenario='famine').unwrapped.n_agents)"
    assert output("-c", code) == "8\n"


@pytest.mark.heavy
@pytest.mark.filterwarnings("ignore:.*The reward returned by")
def test_it_gives_the_types_that_lb_foraging_gives(script):
    def types(env):
        env.reset(seed=0)
        step = seen, rewards, *_ = env.step([0] * env.unwrapped.n_agents)
        spaces = env.observation_space, env.action_space
        parts = *step, *spaces, *spaces[0], *spaces[1]
        return list(map(type, parts)), seen[0].dtype, seen[0].ndim, len(rewards)

    assert types(gymnasium.make(KEY, n_agents=2, one_hot=True)) == types(gymnasium.make(LBF))
    assert "50 steps of 2 agents" in script("epymarl_joint.py", "--key", LBF)


@pytest.mark.heavy
def test_the_documented_moves_are_numbered_as_lb_foragings_actions():
    theirs = gymnasium.make(LBF).unwrapped
    ours = forage_ma.parallel_env(map="...|.*.|...", moves=[0, 1, 5, 7, 3])
    for action in range(5):
        theirs.reset(seed=0)
        theirs.field[:] = 0
        theirs.players[0].position, theirs.players[1].position = (1, 1), (7, 7)
        theirs._gen_valid_moves()
        theirs.step([action, 0])
        ours.reset()
        info = ours.step({"forager_0": action})[4]["forager_0"]
        assert np.array_equal(theirs.players[0].position, (info["y"], info["x"]))
