from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo.utils import parallel_to_aec

import forage_ma
import train
from forage_ma import ConfigError, GameError, Scenario
from tests.foreign.stubs import Pair, Relay, relay_with

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def started(function, n_worlds=2, **options):
    batch = forage_ma.batch(Scenario("theirs", function, **options), n_worlds=n_worlds)
    batch.reset(seed=0)
    return batch


def played(batch, steps, action=1):
    """Each field of `Step` for the first world, by (step, agent)."""
    results = [batch.step(np.full(batch.alive.shape, action)) for _ in range(steps)]
    names = "observations rewards terminated truncated alive final_observations"
    return {name: np.array([getattr(x, name)[0] for x in results]) for name in names.split()}


def test_an_agent_that_has_left_or_has_not_come_is_not_alive():
    batch = started(Relay)
    assert batch.config.agents == Relay.possible_agents
    assert batch.alive[0].tolist() == [True, True, False]
    steps = played(batch, 4)
    assert steps["alive"].tolist() == [[1, 1, 1], [0, 1, 1], [0, 1, 1], [1, 1, 0]]
    assert steps["rewards"].tolist() == [[1, 1, 0], [1, 1, 1], [0, 1, 1], [0, 1, 1]]
    assert np.argwhere(steps["terminated"]).tolist() == [[1, 0]]
    assert np.argwhere(steps["truncated"]).tolist() == [[3, 1], [3, 2]]
    assert steps["final_observations"][3, :, 0].tolist() == [0, 4, 4]
    assert not steps["observations"][3, :, 0].any()


def test_each_world_has_its_own_seed_and_goes_on_along_its_stream():
    def drawn(seed):
        batch = started(Relay, 3)
        first = batch.reset(seed=seed)[:, 0, 1]
        played(batch, 4)
        return [*first, *batch.observations[:, 0, 1]]

    assert drawn(2**63) == drawn(2**63) and len({*drawn(0), *drawn(1)}) == 12
    own = [np.random.RandomState(seed).randint(1, 1_000, 2) for seed in (5, 9, 5)]
    assert drawn([5, 9, 5]) == np.ravel(own, "F").tolist()


def test_agents_of_different_sizes_are_padded_and_masked():
    env = relay_with(
        observation_space=lambda _, a: spaces.Discrete(3) if a == "early" else spaces.Box(2, 9, ()),
        observe=lambda _, a: 1 if a == "early" else 7,
        action_space=lambda _, a: (
            spaces.Discrete(2, start=5) if a == "early" else spaces.Discrete(3)
        ),
    )
    batch = started(env)
    assert batch.observations[0, :2].tolist() == [[0, 1, 0], [7, 0, 0]]
    assert batch.action_masks[0, :2].tolist() == [[1, 1, 0], [1, 1, 1]]
    assert played(batch, 1)["rewards"].tolist() == [[6, 1, 0]]


def odd_or_even(env, agent):
    return np.array([1, env.time % 2, 1 - env.time % 2], np.int8)


IN_THE_INFO = relay_with(info=lambda env, a: {"action_mask": odd_or_even(env, a)})
IN_THE_OBSERVATION = relay_with(
    observation_space=lambda *_: spaces.Dict(
        observation=spaces.Box(0, 1_000, (2,)), action_mask=spaces.MultiBinary(3)
    ),
    observe=lambda env, a: {
        "observation": Relay.observe(env, a),
        "action_mask": odd_or_even(env, a),
    },
)


@pytest.mark.parametrize("env", [IN_THE_INFO, IN_THE_OBSERVATION])
def test_an_action_mask_is_the_mask_and_no_part_of_the_observation(env):
    batch = started(env, max_cycles=3)
    assert batch.observation_space.shape == (2,) and not started(Relay).has_masks
    for mask in [1, 0, 1], [1, 1, 0], [1, 0, 1]:
        assert batch.action_masks[0, 1].tolist() == mask
        played(batch, 1, action=0)
    assert batch.final_action_masks[0, 1].tolist() == [1, 1, 0]


def test_a_tuple_environments_time_out_bootstraps_and_its_early_end_does_not():
    steps = played(started(Pair), 3, action=0)
    assert steps["truncated"].tolist() == [[0, 0], [0, 0], [1, 1]] and not steps["terminated"].any()
    assert steps["final_observations"][2].argmax(axis=1).tolist() == [3, 3]
    assert played(started(Pair), 1)["terminated"].all()


def test_one_reward_is_the_teams():
    assert played(started(Pair, common=True), 1)["rewards"].tolist() == [[3, 3]]


@pytest.mark.parametrize(
    ("function", "options", "steps"),
    [
        (Relay, {}, 4),
        (Relay, {"max_cycles": 7}, 7),
        (lambda **options: Relay(**options), {"max_cycles": 7}, 7),
        (lambda: Relay(), {"max_cycles": 3}, 3),
        (Pair, {"max_steps": 8}, 8),
        (lambda: gymnasium.wrappers.TimeLimit(Pair(8), 5), {}, 5),
    ],
)
def test_the_time_limit_is_the_environments_own_unless_one_is_set(function, options, steps):
    batch = started(function, **options)
    assert batch.config.max_cycles == steps
    assert played(batch, steps, 0)["truncated"][:, 1].tolist() == [0] * (steps - 1) + [1]


def test_a_time_limit_that_cannot_take_effect_is_refused():
    with pytest.raises(ConfigError, match=r"max_cycles is 9, but .* after 3 steps"):
        started(Pair, max_cycles=9)


@pytest.mark.parametrize(
    ("options", "seats", "steps"), [({}, 0, 4), ({"max_cycles": 3}, 0, 3), ({}, 1, 2)]
)
def test_without_resets_a_finished_world_is_never_stepped(options, seats, steps):
    worlds = Scenario("theirs", lambda: Relay(), **options).config().worlds(1, False, seats)
    worlds.reset(0)
    for _ in range(6):
        worlds.step()
    assert worlds.game.envs[0].steps == steps


def test_the_state_is_the_environments_own_or_else_the_observations():
    with_state = relay_with(state=lambda env: np.full((2, 2), env.time))
    for env, state in (with_state, [1] * 4), (Relay, None):
        batch = started(env)
        played(batch, 1)
        assert batch.state()[0].tolist() == (state or batch.observations[0].ravel().tolist())


def test_pictures_need_no_asking_and_closing_reaches_every_environment():
    worlds = Scenario("theirs", Relay).config().worlds(2)
    worlds.reset(0)
    worlds.step()
    assert (worlds.scene(1).image == np.ones((4, 6, 3))).all()
    worlds.close()
    assert [env.closed for env in worlds.game.envs] == [True, True]
    assert not Scenario("plain", lambda: Relay()).config().drawable


def from_step_2(value):
    return lambda env, a: value if env.time == 2 and a == "steady" else Relay.observe(env, a)


def stepping(index, change):
    def step(env, actions):
        results = list(Relay.step(env, actions))
        results[index] = change(results[index])
        return results

    return step


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (relay_with(action_space=lambda *_: spaces.Box(0, 1)), "action_space of early .* Discrete"),
        (relay_with(observation_space=lambda *_: spaces.Text(3, charset="ab")), "early"),
        (relay_with(observe=from_step_2(np.zeros(3))), r"step .*steady.*\(3,\), not \(2,\)"),
        (relay_with(observe=from_step_2([0, np.nan])), "steady .* outside its space.* is nan"),
        (relay_with(observe=from_step_2([0, -1])), "steady .* outside its space.* is -1"),
        (relay_with(observe=from_step_2(["a", "b"])), "step .*steady"),
        (
            relay_with(observation_space=lambda *_: spaces.Discrete(2), observe=lambda *_: -1),
            "early.*outside",
        ),
        (relay_with(step=stepping(0, lambda _: {})), "step .*early.* no observation"),
        (relay_with(step=stepping(1, lambda _: {})), "step gave early no number"),
        (relay_with(step=stepping(1, lambda x: x | {"steady": np.nan})), "steady the reward nan"),
        (relay_with(step=stepping(4, lambda _: {"late": {"action_mask": [1] * 3}})), "late.*reset"),
        (relay_with(info=lambda *_: {"action_mask": [1]}), "early.* action_mask has the shape"),
        (relay_with(info=lambda *_: {"action_mask": [0] * 3}), "leaves early no action"),
        (relay_with(step=lambda *_: 1 / 0), "step raised ZeroDivisionError"),
        (relay_with(reset=lambda *_, seed: 1 / 0), "reset raised ZeroDivisionError"),
        (lambda: parallel_to_aec(Relay()), "must give a PettingZoo ParallelEnv"),
        (lambda: gymnasium.make("CartPole-v1"), "needs Tuple spaces"),
    ],
)
def test_a_fault_names_the_method_or_the_agent(env, message):
    with pytest.raises(GameError, match=message):
        played(started(env), 4)


def test_a_run_that_its_environment_stops_goes_on_from_its_checkpoint(tmp_path):
    broken, out = tmp_path / "broken", tmp_path / "run"

    def step(env, actions):
        if broken.exists():
            raise OSError("the simulator is gone")
        return Relay.step(env, actions)

    def stop_halfway(row):
        if row["steps"]:
            raise InterruptedError

    scenario = Scenario("theirs", relay_with(step=step, observe=lambda *_: np.zeros(2)))
    options = {"n_worlds": 1, "gamma": 0, "initial_value": 5}
    settings = {"steps": 400, "learner": options, "eval_episodes": 4, "eval_points": 2}
    fit = partial(train.fit, "qlearning", scenario, out=out, pictures=False, **settings)
    with pytest.raises(InterruptedError):
        fit(callback=stop_halfway)
    checkpoint = (out / "checkpoint.npz").read_bytes()
    broken.touch()
    with (
        pytest.warns(UserWarning, match="new episodes"),
        pytest.raises(GameError, match="step raised OSError: the simulator is gone"),
    ):
        fit(resume=True)
    assert (out / "checkpoint.npz").read_bytes() == checkpoint
    broken.unlink()
    with pytest.warns(UserWarning, match="new episodes"):
        run = fit(resume=True)
    assert run.summary["evaluation"]["greedy"]["team_return"] == 2 * 9


@pytest.mark.parametrize("kind", [Relay, Pair])
def test_a_function_that_always_gives_the_same_environment_is_refused(kind):
    env = kind()
    with pytest.raises(GameError, match="a new environment at each call"):
        started(lambda: env)
