"""`PPOLearner`, against its definition written out plainly."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Categorical

import forage_ma
import train
from tests.train.learners.test_networks import torch_cell
from tests.train.trained import command, new_run, scores, trained
from train.learners.common.torch_state import seeded
from train.woods.cells import has_memory

KINDS = {
    "ippo": ("ippo", {}),
    "recurrent_ppo": ("recurrent_ppo", {"hidden_size": 8}),
    "mappo": ("mappo", {}),
    "mappo with a GRU and ids": ("mappo", {"recurrent": True, "hidden_size": 8, "critic_id": True}),
}
# Some foragers starve, and the others meet the time limit.
HARSH = {"n_agents": 3, "initial_energy": 5, "max_cycles": 7}
SMALL = {"n_worlds": 6, "n_steps": 12, "net_arch": [5], "reward_scale": 0.02}


def small_run(kind, world=None, **learner):
    """With weights far from their start, so that every input matters."""
    algorithm, options = KINDS[kind]
    run = new_run(algorithm, "famine", HARSH | (world or {}), SMALL | options | learner)
    with seeded(0):
        for parameter in nn.ModuleList(run.learner.networks).parameters():
            nn.init.normal_(parameter, std=0.3)
    return run


def network_of(learner, n=0):
    return learner.networks[n]


def replayed(learner, network, batch, actions):
    """A policy, value and advantage for each move of a living forager, one forager at a time."""
    options, sizes = learner.options, [*batch.observation_space.nvec, batch.action_space.n + 1]

    def mlp(layers, x, extra=0):
        x = layers[0](x) + extra
        for layer in layers[1:]:
            x = layer(x.relu())
        return x

    def look(n, observation, state, hidden, last_action):
        codes = [*observation.tolist(), last_action + 1]
        parts = [torch.eye(size)[code] for size, code in zip(sizes, codes, strict=True)]
        own = torch.cat(parts[:-1])
        if options.gru_size:
            weights = {name: weight.T for name, weight in network.gru.named_parameters()}
            own = torch.func.functional_call(cell, weights, (torch.cat(parts), hidden))
        extra = network.state_weight @ torch.tensor(state) if options.central_critic else 0
        extra = extra + network.id_weight[n] if options.critic_id else extra
        return Categorical(logits=mlp(network.actor, own)), mlp(network.critic, own, extra)[0], own

    cell = torch_cell(network.gru) if options.gru_size else None
    moves, lives, endings = {}, {}, set()
    for t, chosen in enumerate(actions):
        observations, states, alive = batch.observations, batch.state(), batch.alive
        step = batch.step(chosen)
        finals = batch.final_state() if options.central_critic else states
        for w, n in np.argwhere(alive).tolist():
            hidden, last_action, life = lives.pop((w, n), (torch.zeros(8), -1, []))
            policy, value, hidden = look(n, observations[w, n], states[w], hidden, last_action)
            future = look(n, step.final_observations[w, n], finals[w], hidden, chosen[w, n])[
                1
            ].item()
            future *= not step.terminated[w, n]
            td_error = step.rewards[w, n] * 0.02 + options.gamma * future - value.item()
            moves[t, w, n] = [policy, value, 0.0]
            life.append(moves[t, w, n])
            for age, earlier in enumerate(reversed(life)):
                earlier[2] += (options.gamma * options.gae_lambda) ** age * td_error
            endings.add((step.terminated[w, n], step.truncated[w, n]))
            if not (step.terminated[w, n] or step.truncated[w, n]):
                lives[w, n] = hidden, chosen[w, n], life
    assert endings >= {(True, False), (False, True)} and len(moves) < actions.size
    return moves


@pytest.mark.parametrize("kind", KINDS)
def test_a_rollout_and_its_update_equal_the_definition(kind, monkeypatch):
    learner = small_run(kind, vf_coef=0.7, ent_coef=0.1, max_grad_norm=1e9).learner
    network, batch = copy.deepcopy(network_of(learner)), learner.batch
    start, rollout = batch.snapshot(), learner._collect()
    batch.restore(start)
    moves = replayed(learner, network, batch, rollout.actions)
    where, (policies, values, advantages) = tuple(np.array(list(moves)).T), zip(*moves.values())  # noqa: B905
    values, advantages = torch.stack(values), torch.tensor(advantages, dtype=torch.float32)
    policy = Categorical(logits=torch.stack([each.logits for each in policies]))
    log_probs = policy.log_prob(torch.tensor(rollout.actions[where]))
    np.testing.assert_allclose(rollout.log_probs[where], log_probs.detach(), atol=1e-4)

    # As if an older policy had played, so that ratios are clipped on both sides.
    rollout.log_probs[:] += np.random.default_rng(0).normal(0, 0.3, rollout.alive.shape)
    ratio = (log_probs - torch.tensor(rollout.log_probs[where])).exp()
    normal = (advantages - advantages.mean()) / advantages.std(correction=0)
    gain = torch.where(normal > 0, ratio.clamp(max=1.2), ratio.clamp(min=0.8)) * normal
    value_loss = (values - (values.detach() + advantages)) ** 2
    loss = (-gain + 0.7 * value_loss - 0.1 * policy.entropy()).mean()
    loss.backward()
    batch.restore(start)
    monkeypatch.setattr(learner, "_collect", lambda: rollout)
    metrics = learner.advance(learner.training.budget)
    np.testing.assert_allclose(learner.advantages(rollout)[where], advantages, atol=1e-4)
    assert metrics["loss"] == pytest.approx(loss.item(), abs=1e-4)
    assert metrics["entropy"] == pytest.approx(policy.entropy().mean().item(), abs=1e-4)
    for ours, theirs in zip(network_of(learner).parameters(), network.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_minibatches_of_a_later_rollout_start_from_their_own_memory(kind):
    learner = small_run(kind, batch_size=72, n_epochs=2, learning_rate=1e-12).learner
    learner.advance(learner.training.budget)
    assert learner.advance(learner.training.budget)["approx_kl"] == pytest.approx(0, abs=1e-7)
    assert learner.state_dict()["own.optimizers.0.0.step"] == 2 * 2 * 3


@pytest.mark.parametrize("sharing", ["shared", "independent"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_saved_actor_plays_as_the_network_does(kind, sharing):
    world = {"observe": ["neighbours", "position", "last_action"], "history": 1}
    run = small_run(kind, world, sharing=sharing)
    learner, batch = run.learner, run.learner.batch
    for network in learner.networks:
        network.actor[-1].weight.data *= 1e10  # Then sampling is greedy.
        network.actor[-1].bias.data *= 1e8
    policy, start, rollout = run.policy(), batch.snapshot(), learner._collect()
    batch.restore(start)
    state = policy.initial_state(batch.first.shape, seed=0)
    for chosen, alive in zip(rollout.actions, rollout.alive, strict=True):
        actions, state = policy.step(state, batch.observations, batch.first, greedy=True)
        np.testing.assert_array_equal(actions[alive], chosen[alive])
        batch.step(chosen)
    assert len(np.unique(rollout.actions)) > 1
    assert has_memory(small_run(kind).policy()) == ("recurrent" in kind or "GRU" in kind)


def test_the_entropy_bonus_falls_over_its_fraction_of_the_budget():
    options = {"n_worlds": 5, "n_steps": 1, "ent_coef": 3, "ent_coef_end": 1}
    learner = new_run(
        "mappo", "crowd", None, options | {"ent_coef_fraction": 0.5}, steps=160
    ).learner
    for expected in 3, 2, 1, 1:
        learner.advance(learner.training.budget)
        assert learner.ent_coef == expected


def test_actions_are_drawn_by_their_probabilities():
    run, probs = small_run("recurrent_ppo"), np.arange(9) / 36
    network_of(run.learner).actor[-1].weight.data[:] = 0
    network_of(run.learner).actor[-1].bias.data[:] = torch.tensor(probs + 1e-30).log()
    policy, batch = run.policy(), forage_ma.batch(run.learner.world, n_worlds=5_000)
    state = policy.initial_state((5_000, 3), seed=0)
    actions = policy.step(state, batch.reset(0), batch.first)[0]
    np.testing.assert_allclose(np.bincount(actions.ravel()) / actions.size, probs, atol=0.01)


@pytest.mark.parametrize("kind", KINDS)
def test_one_hot_observations_change_nothing(kind):
    codes, one_hot = (small_run(kind, {"one_hot": on}).learner for on in (False, True))
    for learner in codes, one_hot:
        learner.advance(learner.training.budget)
    np.testing.assert_equal(codes.state_dict(), one_hot.state_dict())


def test_memory_finds_the_way_where_two_cells_look_alike():
    options = {"n_steps": 8, "batch_size": 1_024, "learning_rate": 0.01, "hidden_size": 32}
    run = trained("recurrent_ppo", "woods101", learner=options, steps=150_000)
    # The optimum is 2.9 steps, and without memory it is over 4.
    assert scores(run.policy(), run.learner.world, 500)["steps"] < 3.2


def test_mappo_starts_from_a_run_on_another_map_but_not_from_another_network(tmp_path, capsys):
    source = tmp_path / "source"
    assert command("mappo", source, "--steps 2000") == 0
    run = new_run("mappo", "crowd", init=source)
    for name, array in np.load(source / "policy.npz").items():
        assert np.array_equal(run.learner.policy_arrays()[name], array) == (name != "state_weight")
    assert command("mappo", tmp_path / "gru", f"--init {source} --learner.recurrent true") == 2
    assert "only one of the two has a GRU" in capsys.readouterr().err


def test_a_policy_goes_on_exploring_until_it_has_found_a_reward():
    """The critic's errors, if they were normalised, would make it all but deterministic."""
    options = {"n_worlds": 16, "n_steps": 8, "net_arch": [16], "ent_coef": 0.03}
    options |= {"ent_coef_end": 0.03, "learning_rate": 0.01, "optimizer": "muon"}
    run = trained("ippo", "Foraging-20x20-3p-1f-coop-v3", learner=options, steps=60_000)
    rollout = run.learner._collect()
    assert not rollout.rewards.any() and -rollout.log_probs.mean() > 0.97 * np.log(6)


def test_a_rollout_without_a_reward_is_scaled_like_the_last_that_had_one():
    learner = small_run("ippo").learner
    rollout = learner._collect()
    advantages = np.random.default_rng(0).normal(size=rollout.alive.shape)

    def std(scale, reward):
        rollout.rewards = np.full(advantages.shape, reward)
        return learner._normalised(scale * advantages, rollout)[rollout.alive].std()

    stds = [std(5, reward=1), std(0.5, reward=0), std(50, reward=0), std(0.5, reward=1)]
    np.testing.assert_allclose(stds, [1, 0.1, 1, 1], rtol=1e-5)


def test_a_rollout_that_would_not_fit_is_refused():
    with pytest.raises(forage_ma.ConfigError, match="lower n_steps"):
        new_run("mappo", learner={"n_steps": 2**20, "n_worlds": 4_096})


def test_playing_a_recurrent_run_needs_no_torch(tmp_path):
    assert command("recurrent_ppo", tmp_path, "--steps 100") == 0
    code = (
        f"import sys, train; policy = train.load_policy({str(tmp_path)!r});"
        "print(list(policy.act({'forager_0': [0] * 8})), 'torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output == "['forager_0'] False\n"


def test_the_three_differ_only_in_options():
    def policy(name, **options):
        learner = {"n_worlds": 4} | options
        return trained(name, "wood1", learner=learner, steps=1_000).learner.policy_arrays()

    np.testing.assert_equal(policy("mappo", central_critic=False), policy("ippo"))
    np.testing.assert_equal(policy("ippo", central_critic=True), policy("mappo"))
    np.testing.assert_equal(policy("ippo", recurrent=True), policy("recurrent_ppo"))


# Forager 0 has its food to the east and forager 1 to the west, and they cannot see it.
OPPOSITE = {"map": "*FOF*", "moves": [3, 7], "observe": ["energy"], "end_on_food": True}
BRIEF = {"n_worlds": 64, "n_steps": 4, "learning_rate": 0.02}


@pytest.mark.parametrize("name", ["ippo", "recurrent_ppo", "mappo"])
def test_each_independent_network_learns_from_its_own_forager_alone(name):
    run = trained(name, world=OPPOSITE, learner=BRIEF | {"sharing": "independent"}, steps=5_000)
    same_view = {"forager_0": [8], "forager_1": [8]}
    assert run.policy().act(same_view, greedy=True) == {"forager_0": 0, "forager_1": 1}
    # In the second seat alone it plays with the second network: to the west, at once.
    scored = train.score(["nearest_food", run.policy()], run.settings.world, eval_episodes=50)
    assert scored["evaluation"]["greedy"]["steps"] == 1


def test_a_shared_network_tells_foragers_apart_by_their_ids():
    run = trained("ippo", world=OPPOSITE | {"observe": ["id"]}, learner=BRIEF, steps=5_000)
    seen = {"forager_0": [1], "forager_1": [2]}
    assert run.policy().act(seen, greedy=True) == {"forager_0": 0, "forager_1": 1}


@pytest.mark.parametrize("critic_id", [False, True])
def test_only_with_critic_id_do_foragers_that_look_alike_get_their_own_values(critic_id):
    world = {"map": "*FO*.", "moves": [3], "observe": ["energy"], "end_on_food": True}
    options = BRIEF | {"critic_id": critic_id, "gamma": 0, "n_steps": 1}
    run = trained("mappo", world=world | {"max_cycles": 1}, learner=options, steps=8_000)
    expected = [1, 0] if critic_id else [0.5, 0.5]
    np.testing.assert_allclose(run.learner._collect().values[0, 0], expected, atol=0.1)
