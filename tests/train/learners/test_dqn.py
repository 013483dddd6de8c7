"""DQN, VDN and QMIX: each update beside a plain one, and what only QMIX can represent."""

import copy
import itertools
import subprocess
import sys

import numpy as np
import pytest
import torch

import forage_ma
import train
from tests.train.trained import command, new_run, trained
from train.learners.common.actors import NumPyNetwork
from train.learners.common.learner import lambda_returns
from train.learners.common.spaces import Seen, Spaces
from train.learners.common.torch_state import own_settings, seeded
from train.learners.dqn.mixers import QMixer
from train.learners.dqn.replay import Replay, StatePacker

NAMES = "dqn", "vdn", "qmix"
SMALL = {"n_worlds": 4, "batch_size": 120, "sequence_length": 5, "train_freq": 2, "net_arch": [8]}
# Foragers starve at different times, whole teams die out, and others run out of time.
HARSH = {"map": "F...|....|...F", "n_agents": 3, "initial_energy": 4, "max_cycles": 7}


def test_lambda_returns_look_ahead_within_an_episode_only():
    rewards, next_values = np.array([1.0, 2, 3, 4]), np.array([10.0, 20, 30, 40])
    continues = np.array([True, False, True, True])
    assert lambda_returns(rewards, next_values, continues, 0.5, 0).tolist() == [6, 12, 18, 24]
    returns = lambda_returns(rewards, next_values, continues, 0.5, 0.25)
    assert returns.tolist() == [1 + (7.5 + 12 / 4) / 2, 12, 3 + (22.5 + 24 / 4) / 2, 24]


def td_errors(learner, sequences):
    minibatch = learner.minibatch(sequences)
    with torch.no_grad():
        targets = learner.targets(minibatch)
    return minibatch.flat(targets - minibatch.values)


def q_values_of(learner, seen):
    return learner.networks[0](learner._inputs(seen))[0].detach()[0]


def plain_loss(name, learner, history):
    """One forager or team and one step at a time, from what the batch itself gave."""
    gamma, td_lambda = learner.options.gamma, learner.options.td_lambda

    online = learner.networks[0], learner.mixer
    lagging = learner.target_network, learner.target_mixer

    def q(networks, observation):
        return networks[0].q(torch.tensor(observation))

    def value(networks, q_values, state):
        if name != "qmix":
            return sum(q_values) / len(q_values)
        return networks[1](torch.stack(q_values), torch.tensor(state))[0]

    errors, zero = [], torch.zeros(())
    for w, team in itertools.product(range(4), [[0], [1], [2]] if name == "dqn" else [[0, 1, 2]]):
        later = None
        for before, alive, state, actions, step, final_state in reversed(history):
            if not alive[w, team].any():
                continue
            survives = alive[w] & ~step.terminated[w]
            target = step.rewards[w, team].mean() / 100
            if survives[team].any():
                after = step.final_observations[w]
                next_q = [
                    q(lagging, after[n])[q(online, after[n]).argmax()] if survives[n] else zero
                    for n in team
                ]
                future = value(lagging, next_q, final_state[w]).item()
                if later is not None and not step.truncated[w].any():
                    future = (1 - td_lambda) * future + td_lambda * later
                target += gamma * future
            chosen = [q(online, before[w, n])[actions[w, n]] if alive[w, n] else zero for n in team]
            best = [q(online, before[w, n]).max() if alive[w, n] else zero for n in team]
            regret = (value(online, best, state[w]) - value(online, chosen, state[w])).item()
            lowered = target - learner.options.advantage_learning * regret
            errors.append(lowered - value(online, chosen, state[w]))
            later = target
    return torch.stack(errors).square().mean()


@pytest.mark.parametrize("share", [0, 0.7])
@pytest.mark.parametrize("name", NAMES)
def test_the_loss_and_its_gradients_are_the_plain_ones_through_deaths_and_time_outs(name, share):
    options = SMALL | {"td_lambda": 0.6, "target_update_interval": 1_000, "learning_rate": 0.05}
    options["epsilon_end"] = 1  # Random play meets every kind of ending.
    options["advantage_learning"] = share
    world = HARSH | {"one_hot": True}
    learner = trained(name, "famine", world, options, steps=200).learner
    batch, history, step = learner.batch, [], learner.batch.step

    def recorded(actions):
        before = batch.observations, batch.alive, batch.state(), actions.copy()
        result = copy.deepcopy(step(actions))
        history.append((*before, result, batch.final_state() if name == "qmix" else before[2]))
        return result

    batch.step, replay = recorded, Replay(30, learner._example_transition())
    for _ in range(30):
        replay.add(learner._transition())
    replayed = {key.removeprefix("replay."): a for key, a in replay.state_dict().items()}
    alive, survives = replayed["alive"], replayed["survives"]
    assert replayed["truncated"].any() and not alive.all() and not survives.any(-1).all()

    fast, plain = learner.loss(td_errors(learner, replayed)), plain_loss(name, learner, history)
    assert fast.item() == pytest.approx(plain.item(), rel=1e-3)
    parameters = learner.optimizers[0].param_groups[0]["params"]
    gradients = (torch.autograd.grad(loss, parameters) for loss in (fast, plain))
    torch.testing.assert_close(*gradients, rtol=1e-2, atol=2e-4)  # States are kept in float16.


@pytest.mark.parametrize("exploration", ["epsilon", "softmax"])
def test_evaluation_epsilon_changes_the_tests_and_not_the_training(exploration):
    options = SMALL | {"exploration": exploration}
    plain, other = (
        trained("dqn", "famine", HARSH, options | more, steps=100)
        for more in ({}, {"evaluation_epsilon": 0.45})
    )
    np.testing.assert_equal(plain.learner.policy_arrays(), other.learner.policy_arrays())
    probs = other.policy().on_map()[0][1, 1]
    np.testing.assert_allclose(sorted(probs), [0.05] * 8 + [0.6])


def test_a_run_without_evaluation_epsilon_is_repeated_without_the_tuned_one(tmp_path):
    flags = "--scenario Foraging-5x5-2p-1f-v3 --steps 9 --learner.evaluation-epsilon none"
    assert command("dqn", tmp_path / "a", flags) == 0
    assert command("dqn", tmp_path / "b", f"--config {tmp_path}/a/config.toml") == 0
    assert "evaluation_epsilon" not in (tmp_path / "b/config.toml").read_text()


def test_the_teams_value_never_falls_when_a_foragers_rises():
    with seeded(0):
        mixer, states = QMixer(6, 3, 8, 16), 20 * torch.randn(500, 6)
        for parameter in mixer.parameters():
            torch.nn.init.normal_(parameter)
        q_values = (5 * torch.randn(500, 3)).requires_grad_()
    (slopes,) = torch.autograd.grad(mixer(q_values, states).sum(), q_values)
    assert slopes.min() >= 0 and slopes.std() > 1


@pytest.mark.parametrize(("name", "best_return"), [("vdn", 7), ("qmix", 8)])
@own_settings(1)
def test_only_qmix_solves_the_two_step_game(name, best_return):
    """Rashid et al. (2018): the first forager picks a game, one worth 7 or one worth 0, 1 or 8."""
    payoffs = np.array([[[7, 7], [7, 7]], [[0, 1], [1, 8]]])
    options = {"n_worlds": 1, "gamma": 0.99, "td_lambda": 0, "learning_rate": 0.01}
    world = {"map": "...|...", "n_agents": 2, "moves": [1, 3], "observe": ["position"]}
    learner = new_run(name, "wood1", world, options | {"net_arch": [16]}).learner
    # Every episode once. A forager observes the game's state as its x, and its own number as y.
    actions = np.array(list(np.ndindex(2, 2, 2, 2))).reshape(16, 2, 2).transpose(1, 0, 2)
    games, everyone = actions[0, :, 0], np.ones((2, 16, 2), bool)
    stages, rewards = np.stack([0 * games, 1 + games]), np.zeros((2, 16, 2), np.float32)
    rewards[1] = payoffs[games, *actions[1].T][:, None]
    codes = np.stack(np.broadcast_arrays(stages[..., None] + 1, [1, 2]), -1).astype(np.uint8)
    states = learner._packer.pack(np.eye(15)[stages]) if name == "qmix" else stages
    survives = everyone & (stages == 0)[..., None]
    replayed = {"observations": codes, "next_observations": codes[::-1], "actions": actions}
    replayed |= {"rewards": rewards}
    replayed |= {"alive": everyone, "survives": survives, "truncated": ~everyone}
    replayed |= {"states": states, "next_states": states[::-1]}
    for n in range(300):
        if n % 20 == 0:
            learner._update_target()
        learner.minimise({"loss": learner.loss(td_errors(learner, replayed))})

    def greedy(stage):
        seen = np.array([[[[stage + 1, 1], [stage + 1, 2]]]], np.uint8)
        return q_values_of(learner, Seen(seen))[0].argmax(-1).tolist()

    game = greedy(0)[0]
    assert payoffs[game, *greedy(1 + game)] == best_return


def test_the_replay_draws_only_unbroken_sequences_of_what_it_still_holds():
    replay, rng = Replay(5, {"stamp": np.zeros(2, int)}), np.random.default_rng(0)
    for t in range(12):
        replay.add({"stamp": np.array([t, 100 + t])})
        if t >= 2:
            stamps = replay.sample(rng, 3, 200)["stamp"]
            starts = range(max(0, t - 4), t - 1)
            assert set(stamps[0]) == {world + start for world in (0, 100) for start in starts}
            assert (np.diff(stamps, axis=0) == 1).all()


@pytest.mark.parametrize("scenario", [*forage_ma.SCENARIOS, "Foraging-7x7-3p-2f-v3"])
def test_packed_states_come_back(scenario):
    batch = forage_ma.batch(scenario, n_worlds=3)
    batch.reset(seed=0)
    batch.step(np.ones((3, batch.n_agents), int))
    states, packer = batch.state()[None], StatePacker(Spaces(batch.config))
    np.testing.assert_allclose(packer.unpack(packer.pack(states)), states, atol=3e-4)


@pytest.mark.parametrize("name", ["vdn", "qmix"])
def test_a_team_learns_the_same_whether_or_not_the_world_shares_its_rewards(name):
    own, shared = (
        trained(name, "crowd", {"team_reward": team}, SMALL, steps=1_000).learner.policy_arrays()
        for team in (False, True)
    )
    np.testing.assert_allclose(own["q.0.weight"], shared["q.0.weight"], atol=1e-5)


def test_cutting_advance_and_one_hot_change_nothing_and_torchs_generator_is_left_alone():
    before, world = torch.get_rng_state(), HARSH | {"history": 1}
    whole = trained("qmix", "famine", world, SMALL, steps=400).learner
    cut = new_run("qmix", "famine", world | {"one_hot": True}, SMALL, steps=400).learner
    while cut.progress < 1:
        cut.advance(train.Limit(cut.steps + 1, 10**9))
    np.testing.assert_equal(whole.policy_arrays(), cut.policy_arrays())
    assert torch.equal(before, torch.get_rng_state())


def test_dqn_learns_a_mazes_values_and_plays_with_its_last_epsilon():
    world = {"map": "*..F", "moves": [3, 7], "max_cycles": 4}
    options = {"n_worlds": 32, "batch_size": 256, "train_freq": 1, "epsilon_end": 0.3}
    run = trained("dqn", "smart-forager", world, options | {"learning_rate": 0.01}, steps=10_000)
    actor = run.algorithm.actor(
        run.settings.world, run.learner.options, run.learner.policy_arrays()
    )
    cells = np.array([[1, 1], [2, 1], [3, 1]])
    np.testing.assert_allclose(actor.values(cells, None), [79.1, 89, 100], atol=0.5)
    np.testing.assert_allclose(actor.probabilities(cells, None, False), [[0.85, 0.15]] * 3)
    np.testing.assert_allclose(actor.probabilities(cells, None, True), [[1, 0]] * 3)


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_dueling_network_is_centred_on_its_value_and_plays_the_same_without_torch(recurrent):
    options = SMALL | {"dueling": True, "recurrent": recurrent, "optimizer": "adam"}
    learner = new_run("vdn", "Foraging-5x5-2p-1f-v3", learner=options).learner
    network, seen = learner.networks[0], learner._observe()
    with torch.no_grad():
        for parameter in network.q.parameters():
            parameter += 0.1
        network.value[-1].weight[:], network.value[-1].bias[:] = 0, 7
    q_values = q_values_of(learner, seen)
    assert q_values.mean(dim=-1).numpy() == pytest.approx(7) and q_values.std() > 0
    stored = NumPyNetwork(learner.spaces, learner.options, learner.policy_arrays())
    played = stored.play(seen, lambda scores, _: scores.argmax(axis=-1), seed=0)
    assert played.heads[0][0] == pytest.approx(q_values.numpy(), abs=1e-5)


def test_a_run_opens_without_torch_and_starts_another_on_another_map(tmp_path):
    assert command("qmix", tmp_path, "--scenario crowd --steps 20000") == 0
    code = f"import sys, train; train.load_policy({str(tmp_path)!r}); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
    source = np.load(tmp_path / "policy.npz")
    for scenario, kept in ("crowd", True), ("regrow", False):
        arrays = new_run("qmix", scenario, init=str(tmp_path)).learner.policy_arrays()
        assert np.array_equal(arrays["q.1.weight"], source["q.1.weight"])
        assert np.array_equal(arrays["mixer.encoder.bias"], source["mixer.encoder.bias"]) == kept
    with pytest.raises(forage_ma.ConfigError, match=r"init does not fit.*net_arch"):
        new_run("qmix", "crowd", learner={"net_arch": [32]}, init=str(tmp_path))


@pytest.mark.parametrize("option", ["buffer_size", "batch_size"])
def test_what_would_not_fit_in_memory_is_refused(option):
    with pytest.raises(forage_ma.ConfigError, match=f"does not fit in memory.*{option}"):
        new_run("qmix", "regrow", learner={option: 2**40 if option == "buffer_size" else 2**30})


@pytest.mark.parametrize("exploration", ["epsilon", "softmax"])
def test_it_explores_with_the_saved_policys_probabilities(exploration):
    world = {"map": "F*.", "moves": [7, 3, 1], "max_cycles": 1}
    options = {"exploration": exploration, "epsilon": 0.4, "temperature": 0.1, "n_worlds": 20_000}
    run = new_run("dqn", world=world, learner=options)
    shares = np.bincount(run.learner._transition()["actions"].ravel()) / 20_000
    assert shares == pytest.approx(run.policy().on_map()[0][0, 1], abs=0.015)
    assert shares.max() > 0.38


@pytest.mark.parametrize("steps", [0, 3, 12])
def test_the_replay_saves_only_what_is_filled(steps):
    options = SMALL | {"buffer_size": 8 * 4 * 8}
    learner, loaded = (new_run("qmix", "crowd", learner=options).learner for _ in range(2))
    for _ in range(steps):
        learner.advance(train.Limit(0, 0))
    saved = learner.state_dict()
    assert len(saved["replay.actions"]) == min(steps, 8)
    loaded.load_state_dict(saved)
    np.testing.assert_equal(loaded.state_dict(), saved)
    with pytest.raises(ValueError, match="shape"):
        loaded.load_state_dict(saved | {"replay.alive": np.zeros((2, 4, 8), bool)})


def test_an_empty_replay_already_holds_its_memory():
    """It needs a new process, because an old one may reuse pages that other tests have touched."""
    code = """
import numpy as np, psutil
from train.learners.dqn.replay import Replay

before = psutil.Process().memory_info().rss
replay = Replay(64, {"bytes": np.zeros(2**20, np.uint8)})
print(psutil.Process().memory_info().rss - before)
"""
    grown = int(subprocess.check_output([sys.executable, "-c", code], timeout=300))
    assert grown > 64 * 2**19


@pytest.mark.parametrize("name", NAMES)
def test_a_replayed_memory_gives_the_values_that_it_gave_in_play(name):
    """With frozen weights, the TD errors must follow from the Q-values that the forager had."""
    options = SMALL | {"recurrent": True, "hidden_size": 8, "td_lambda": 0, "gamma": 0.5}
    learner = new_run(name, "famine", HARSH, options).learner
    replay, played = Replay(40, learner._example_transition()), []
    for _ in range(40):
        played.append(q_values_of(learner, learner._observe()))
        replay.add(learner._transition())
    whole = {key.removeprefix("replay."): array for key, array in replay.state_dict().items()}
    del whole["n_added"]
    for start in range(35):
        replayed = {key: array[start : start + 5] for key, array in whole.items()}
        q_values = learner.minibatch(replayed).q_values.detach()
        unbroken = replayed["alive"][0]
        for t in range(5):
            np.testing.assert_allclose(
                q_values[t][unbroken], played[start + t][unbroken], atol=1e-6
            )
            unbroken = unbroken & replayed["survives"][t] & ~replayed["truncated"][t]
        # No error is made of a step after its sequence's episode has ended.
        ended = ~replayed["survives"] | replayed["truncated"]
        counted = replayed["alive"] & (ended.cumsum(0) - ended == 0)
        assert (
            len(td_errors(learner, replayed))
            == (counted if name == "dqn" else counted.any(2)).sum()
        )


@pytest.mark.parametrize("name", ["dqn", "qmix"])
def test_memory_finds_the_way_where_two_cells_look_alike(name):
    options = {"recurrent": True, "hidden_size": 32, "net_arch": [32], "n_worlds": 128}
    options |= {"train_freq": 2, "batch_size": 512, "learning_rate": 0.01, "sequence_length": 4}
    run = trained(name, "woods101", learner=options, steps=60_000)
    scored = train.score(run.policy(), run.settings.world, eval_episodes=500)
    # The optimum is 2.9 steps, and no policy without memory is below 4.6.
    assert scored["evaluation"]["greedy"]["steps"] < 3.3
