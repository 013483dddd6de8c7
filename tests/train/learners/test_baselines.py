"""The learners in train/learners/variants: what makes each that method, and what all must do."""

import ast
import re
import sys
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

import forage_ma
import train
from tests.core.games import Ladder
from tests.reference_pages import docstrings
from tests.train.trained import assert_same_result, new_run, scores, trained
from train.learners.variants.happo import HAPPOLearner
from train.learners.variants.maa2c import MAA2CLearner
from train.learners.variants.pqn_vdn import PQNLearner
from train.learners.variants.qplex import DuplexMixer

NAMES = "maa2c", "happo", "mat", "pqn_vdn", "qplex", "count_mappo"
ROOT = Path(__file__).parents[3]
# From Son et al. (2019). The best action is the worst on average, so no monotonic mixer fits.
PAYOFFS = np.array([[8.0, -12, -12], [-12, 0, 0], [-12, 0, 0]])


class Matrix(forage_ma.Game):
    n_agents, max_cycles, payoffs = 2, 1, PAYOFFS
    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(3)

    def __init__(self, n_worlds, rng):
        self.n_worlds = n_worlds

    def reset(self, worlds):
        pass

    def step(self, actions):
        paid = self.payoffs[actions[:, 0], actions[:, 1]]
        return np.stack([paid, paid], axis=1), np.ones(actions.shape, bool)

    def observe(self):
        return np.tile([0, 1], (self.n_worlds, 1))


class Matching(Matrix):
    payoffs = np.eye(3)


def scenario(game):
    return forage_ma.Scenario(game.__name__.lower(), game).name


def spied(parent, learner, **methods):
    return train.algorithm(parent).variant("spied", learner=type("Spied", (learner,), methods)).name


@pytest.mark.parametrize("name", NAMES)
def test_it_is_short_and_uses_documented_names_alone(name):
    source = (ROOT / f"train/learners/variants/{name}.py").read_text()
    assert len(source.splitlines()) <= 105
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    for dotted, text in docstrings().items():  # The reference: its names, code and attributes.
        manual += f" `{dotted}` " + re.sub(r"(?m)^ +(\w+): ", r"`\1` ", text)
    documented = set(re.findall(r"\w+", "".join(re.findall(r"(?s)```.*?```|`[^`\n]+`", manual))))
    nodes = list(ast.walk(ast.parse(source)))
    imported = {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    allowed = {"train", "forage_ma", "torch", "numpy", "pydantic", *sys.stdlib_module_names}
    assert imported <= allowed | {"collections.abc"}

    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    assert {n for n in own | {node.attr for node in attributes} if n[0] == "_"} <= {"__init__"}
    own |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    ours = {"self", "train", "rollout", "minibatch", "moves", "inputs", "spaces"}
    used = {node.attr for node in attributes if getattr(node.value, "id", None) in ours}
    assert used - own <= documented | set(train.__all__)


class Stop(Exception):
    pass


def stop(row):
    if row["steps"]:
        raise Stop


@pytest.mark.heavy
@pytest.mark.parametrize("name", NAMES)
def test_it_learns_and_resumes_among_masks_and_the_dead(name, tmp_path):
    """The batch refuses a masked action, in training and in tests. Agents leave at the top."""
    learner = {"n_worlds": 8, "gamma": 0.5, "learning_rate": 0.01}
    brief = {"steps": 8_000, "eval_episodes": 20, "eval_points": 2, "pictures": False}

    def fit(out, **more):
        ladder = forage_ma.Scenario("ladder", Ladder)
        return train.fit(name, ladder, out=tmp_path / out, learner=learner, **brief, **more)

    whole = fit("whole")
    with pytest.raises(Stop):
        fit("cut", callback=stop)
    fit("cut", resume=True)
    assert_same_result(tmp_path / "whole", tmp_path / "cut")
    stored = train.score(whole.folder, whole.policy.world, eval_episodes=20)["evaluation"]
    assert stored == whole.summary["evaluation"]
    assert stored["greedy"]["team_return"] == 5 + 4 + 3 and stored["greedy"]["steps"] <= 3


@pytest.mark.parametrize(
    ("name", "option"), [("maa2c", "clip_range"), ("mat", "net_arch"), ("pqn_vdn", "buffer_size")]
)
def test_an_option_of_the_parent_that_would_do_nothing_is_refused(name, option):
    with pytest.raises(forage_ma.ConfigError, match=option):
        new_run(name, learner={option: 1})


def test_maa2c_takes_one_unclipped_step_on_n_step_returns_of_a_lagging_critic():
    steps = []

    def update(self, rollout):
        lagging = self.next_values(rollout, self.lagging)
        goes_on = rollout.alive & ~rollout.terminated & ~rollout.truncated
        for t, w, n in zip(*rollout.alive.nonzero(), strict=True):
            last = t
            while last < min(t + 2, len(goes_on) - 1) and goes_on[last, w, n]:
                last += 1
            terms = [*rollout.rewards[t : last + 1, w, n], lagging[last, w, n]]
            expected = np.dot(terms, 0.9 ** np.arange(len(terms)))
            assert rollout.returns[t, w, n] == pytest.approx(expected, abs=1e-5)
        assert np.allclose(lagging, rollout.next_values, atol=1e-5) == (not steps)

        moves = self.minibatch(rollout)
        moves.old_log_probs = moves.old_log_probs - 5  # PPO would clip such ratios.
        (gradient,) = torch.autograd.grad(self.losses(moves)["loss"], moves.log_probs)
        torch.testing.assert_close(gradient, -moves.advantages / len(gradient))
        MAA2CLearner.update(self, rollout)
        steps.append({int(each["step"]) for each in self.optimizers[0].state.values()})

    learner = {"n_worlds": 4, "return_steps": 3, "gamma": 0.9}
    trained(spied("maa2c", MAA2CLearner, update=update), scenario(Ladder), {}, learner, steps=300)
    assert len(steps) > 2 and steps == [{n + 1} for n in range(len(steps))]


def test_happo_weights_each_agent_by_the_updated_ratios_of_those_before_it():
    orders, spreads = set(), []

    def minibatches(self, rollout, n):
        self.turns.append((n, rollout.advantages[..., n].copy()))
        return HAPPOLearner.minibatches(self, rollout, n)

    def update(self, rollout):
        self.turns, unweighted = [], rollout.advantages.copy()
        HAPPOLearner.update(self, rollout)
        weights = np.ones(rollout.alive.shape[:2])
        for n, advantages in self.turns:
            np.testing.assert_allclose(advantages, weights * unweighted[..., n], rtol=1e-4)
            spreads.append(np.ptp(weights))
            alive = rollout.alive[..., n]
            now = self.minibatch(rollout, n).log_probs.detach().numpy()
            weights[alive] *= np.exp(now - rollout.log_probs[..., n][alive])
        orders.add(tuple(n for n, _ in self.turns))

    name = spied("happo", HAPPOLearner, update=update, minibatches=minibatches)
    trained(name, scenario(Ladder), {}, {"n_worlds": 4, "n_epochs": 3}, steps=1_000)
    assert len(orders) > 1 and all(sorted(order) == [0, 1, 2] for order in orders)
    assert max(spreads) > 0.1


def test_mats_second_agent_copies_a_first_that_stays_random():
    """Agents that choose at once could match so often only by always playing the same action."""
    learner = {"n_worlds": 32, "n_steps": 4, "ent_coef": 0.3, "ent_coef_end": 0.3}
    run = trained("mat", scenario(Matching), {}, learner, steps=16_000)
    batch = forage_ma.batch(run.settings.world, n_worlds=300)
    batch.reset(seed=0)
    policy = run.policy()
    actions, _ = policy.step(policy.initial_state((300, 2), 0), batch.observations, batch.first)
    assert (actions[:, 0] == actions[:, 1]).mean() > 0.9
    assert np.bincount(actions[:, 0], minlength=3).min() > 50


def test_mat_sees_the_living_and_the_earlier_actions_alone():
    network = new_run("mat", scenario(Ladder), learner={"n_worlds": 2}).learner.networks[0]
    usual = {
        "observations": torch.eye(6)[None, None, :3],
        "actions": torch.zeros(1, 1, 3, dtype=torch.long),
        "agents": torch.arange(3)[None, None],
        "hidden": None,
    }

    def reacting(name, agent, alive=(True, True, True)):
        """Which of the living have other logits once this input of one agent has changed."""
        given, alive = usual | {name: usual[name].clone()}, torch.tensor([[alive]])
        given[name][0, 0, agent] += 1
        before, after = (network(SimpleNamespace(**x, alive=alive))[0] for x in (usual, given))
        return ((before != after).any(-1) & alive)[0, 0].nonzero()[:, 0].tolist()

    assert [reacting("actions", agent) for agent in range(3)] == [[1, 2], [2], []]
    assert reacting("observations", 2) == [0, 1, 2]
    for name in "observations", "actions":
        assert reacting(name, 1, alive=(True, False, True)) == []


def test_mat_can_be_tested_in_a_larger_team():
    run = new_run("mat", "crowd", {"n_agents": 2}, {"n_worlds": 2})
    larger = forage_ma.world_config("crowd", n_agents=3, max_cycles=4)
    assert len(scores(run.policy(), larger, 1)["per_forager"]["return"]) == 3


def test_pqn_learns_from_each_step_only_while_it_is_new_and_has_no_target_network():
    played, learned = [], []

    def rewards(self, rollout):
        played.append(rollout.rewards.size)
        return np.full(rollout.rewards.shape, len(played))  # The reward says when it was earned.

    def losses(self, minibatch):
        learned.append((len(played), minibatch.rewards[:, :, 0].T.tolist()))
        return PQNLearner.losses(self, minibatch)

    name = spied("pqn_vdn", PQNLearner, rewards=rewards, losses=losses)
    options = {"n_worlds": 4, "sequence_length": 3, "batch_size": 12, "n_epochs": 2}
    learner = trained(name, scenario(Matrix), {}, options | {"reward_scale": 1}, steps=72).learner
    # Each rollout has two epochs of two minibatches, each of two worlds.
    assert learned == [(t, [[t - 2, t - 1, t]] * 2) for t in (3, 6, 9) for _ in range(4)]
    assert learner.replay.length == 3 and learner.target_network is learner.networks[0]
    layers = [type(each) for each in learner.networks[0].modules() if not list(each.children())]
    assert layers == [nn.Linear, nn.LayerNorm, nn.ReLU] * 2 + [nn.Linear]


def test_count_mappo_pays_more_for_rarer_observations_and_nothing_in_sum():
    learner = new_run("count_mappo", scenario(Matrix), learner={"bonus": 2.0}).learner
    seen = np.array([[0, 0], [0, 0], [0, 1], [1, 0]], np.uint8).reshape(4, 1, 2, 1)
    alive = np.array([[1, 1], [1, 1], [0, 1], [0, 0]], bool).reshape(4, 1, 2)
    rollout = SimpleNamespace(next_observations=seen, alive=alive, rewards=np.ones(alive.shape))
    # The living see 0 four times and 1 once, so the novelties are 1/2 and 1, with a mean of 0.6.
    np.testing.assert_allclose(learner.rewards(rollout)[alive], [0.8] * 4 + [1.8], rtol=1e-6)
    second = 2 * 0.8 * (2**-0.5 - 8**-0.5)
    assert learner.rewards(rollout)[alive][-1] == pytest.approx(1 + second)
    assert (rollout.rewards == 1).all()


def team_values(name):
    """What the learner makes of each joint action of the matrix game, from uniform play."""
    options = {"n_worlds": 32, "epsilon_end": 1, "sequence_length": 1, "train_freq": 1}
    options |= {"batch_size": 256, "learning_rate": 0.02}
    learner = trained(name, scenario(Matrix), {}, options, steps=25_000).learner
    minibatch = learner.minibatch(learner.replay.latest(1, np.arange(9)))
    actions = torch.tensor([list(product(range(3), repeat=2))])
    values = minibatch.mix(learner.mixer, minibatch.q_values, actions).detach().numpy()
    return values.reshape(3, 3) / learner.options.reward_scale


def test_qplex_represents_a_matrix_game_that_qmix_cannot():
    np.testing.assert_allclose(team_values("qplex"), PAYOFFS, atol=1)
    monotonic = team_values("qmix")
    assert monotonic.argmax() != 0 and monotonic[0, 0] < 0


def test_the_team_does_best_under_qplex_when_each_agent_does():
    torch.manual_seed(0)
    mixer = DuplexMixer(SimpleNamespace(n_agents=3, n_actions=2, state_size=5), 4, 8)
    actions = torch.tensor(list(product(range(2), repeat=3))).expand(50, 8, 3)
    q_values = torch.randn(50, 1, 3, 2).expand(50, 8, 3, 2)
    chosen = q_values.gather(-1, actions[..., None])[..., 0]
    states = torch.randn(50, 1, 5).expand(50, 8, 5)
    team = mixer(chosen, states, q_values, actions, torch.ones(50, 8, 3, dtype=torch.bool))
    assert torch.equal(actions[0, team[..., 0].argmax(1)], q_values[:, 0].argmax(-1))
