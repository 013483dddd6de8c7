"""Subclasses of `PPOLearner` and `DQNLearner`, as a user writes them."""

import numpy as np
import pytest
import torch
from torch import nn

import forage_ma
import train
from tests.train.trained import assert_same_result
from train.run.folder import POLICY, RunFolder

PARENTS = {
    "ippo": train.PPOLearner,
    "recurrent_ppo": train.PPOLearner,
    "mappo": train.PPOLearner,
    "dqn": train.DQNLearner,
    "vdn": train.DQNLearner,
    "qmix": train.DQNLearner,
}


def variant(parent, **methods):
    learner = type("Mine", (PARENTS[parent],), methods)
    return train.algorithm(parent).variant("mine", learner=learner)


def fit(algorithm, out, scenario="hunt", learner=None, **more):
    small = {"n_worlds": 8, "batch_size": 256} | (learner or {})
    brief = {"steps": 2_000, "eval_episodes": 2, "world": {"max_cycles": 20}} | more
    return train.fit(algorithm, scenario, out=out, learner=small, pictures=False, **brief)


class Stop(Exception):
    pass


def stop(row):
    if row["steps"]:
        raise Stop


def assert_resumes(algorithm, tmp_path, **more):
    whole = fit(algorithm, tmp_path / "whole", eval_points=2, **more)
    with pytest.raises(Stop):
        fit(algorithm, tmp_path / "cut", eval_points=2, callback=stop, **more)
    fit(algorithm, tmp_path / "cut", eval_points=2, resume=True, **more)
    assert_same_result(tmp_path / "whole", tmp_path / "cut")
    return whole


@pytest.mark.parametrize("parent", PARENTS)
def test_a_variant_that_changes_nothing_gives_its_parents_run(parent, tmp_path):
    runs = fit(parent, tmp_path / "parent"), fit(variant(parent), tmp_path / "variant")
    np.testing.assert_equal(*(RunFolder(run.folder).arrays(POLICY) for run in runs))
    assert runs[0].summary["evaluation"] == runs[1].summary["evaluation"]


@pytest.mark.parametrize("parent", ["ippo", "qmix"])
def test_one_that_negates_its_rewards_starves_and_its_curve_says_so(parent, tmp_path):
    negated = variant(parent, rewards=lambda self, rollout: -rollout.rewards)
    more = {
        "learner": {"n_worlds": 16, "learning_rate": 0.01},
        "steps": 20_000,
        "eval_episodes": 20,
    }
    world = {"map": "F.F|...|F.F", "n_agents": 2, "max_cycles": 20}
    run = fit(negated, tmp_path, "wood1", world=world, **more)
    ours, random = run.summary["evaluation"]["greedy"], run.summary["references"]["random"]
    assert ours["food"] < 0.1 * random["food"]
    returns = run.metrics["return"][:-1]  # The last row is written even if no episode has ended.
    assert returns.min() >= 0 and returns[0] > 0


@pytest.mark.parametrize("parent", ["ippo", "dqn"])
def test_rewards_is_given_every_step_once_and_in_order(parent, tmp_path):
    seen = []

    def rewards(self, rollout):
        seen.append(
            {name: np.copy(x) for name, x in vars(rollout).items() if name[0] != "_" and x.size}
        )
        return rollout.rewards

    world = {"initial_energy": 8, "max_cycles": 6}
    run = fit(variant(parent, rewards=rewards), tmp_path, "famine", world=world)
    steps = {name: np.concatenate([each[name] for each in seen]) for name in seen[0]}
    assert steps["alive"].sum() == run.summary["steps"] < steps["alive"].size
    goes_on = (steps["alive"] & ~steps["terminated"] & ~steps["truncated"])[:-1]
    assert np.array_equal(
        steps["next_observations"][:-1][goes_on], steps["observations"][1:][goes_on]
    )
    assert np.array_equal(goes_on, (steps["alive"] & ~steps["first"])[1:])


def test_the_critics_targets_stay_when_the_advantages_change(tmp_path):
    def advantages(self, rollout):
        return np.zeros_like(rollout.values)

    still = variant("ippo", advantages=advantages)
    runs = [
        fit(still, tmp_path / str(steps), learner={"ent_coef": 0}, steps=steps)
        for steps in (1, 2_000)
    ]
    short, long = (RunFolder(run.folder).arrays(POLICY) for run in runs)
    for name in short:
        assert np.array_equal(short[name], long[name]) == name.startswith("actor")


def test_a_further_loss_is_minimised_and_logged(tmp_path):
    def losses(self, minibatch):
        found = train.PPOLearner.losses(self, minibatch)
        distance = (minibatch.values - 3).square().mean()
        return found | {"loss": found["loss"] + 100 * distance, "distance": distance}

    distances = fit(variant("ippo", losses=losses), tmp_path, steps=8_000).metrics["distance"]
    assert distances[-1] < distances[0] / 10


def noisy_encoder(cls, spaces, options):
    unused = nn.Identity()
    unused.weight = nn.Parameter(torch.zeros(3))
    layers = nn.Linear(spaces.n_inputs, 6), nn.BatchNorm1d(6), nn.Dropout(0.2), unused
    return nn.Sequential(*layers)


@pytest.mark.parametrize(
    ("parent", "options"),
    [
        ("ippo", {"sharing": "independent"}),
        ("mappo", {"recurrent": True}),
        ("dqn", {}),
        ("qmix", {"recurrent": True}),
    ],
)
def test_a_network_with_dropout_resumes_and_is_scored(parent, options, tmp_path):
    before, mine = torch.get_rng_state(), variant(parent, make_encoder=classmethod(noisy_encoder))
    run = assert_resumes(mine, tmp_path, learner=options)
    scored = train.score(run.policy, run.policy.world, eval_episodes=2)
    assert scored["evaluation"] == run.summary["evaluation"]
    assert torch.equal(before, torch.get_rng_state())


class AlwaysEast(nn.Module):
    def __init__(self, spaces):
        super().__init__()
        self.q = nn.Linear(spaces.n_inputs, spaces.n_actions)

    def forward(self, inputs):
        return self.q(inputs.observations) + 1e3 * torch.eye(9)[3], inputs.hidden


def test_the_network_that_was_written_is_the_one_that_is_scored(tmp_path):
    mine = variant("dqn", make_network=classmethod(lambda cls, spaces, options: AlwaysEast(spaces)))
    policy = fit(mine, tmp_path, steps=100).policy
    assert policy.act({"forager_0": [1] * 8}, greedy=True) == {"forager_0": 3}


class Weighted(nn.Module):
    def __init__(self, spaces):
        super().__init__()
        self.weights = nn.Linear(spaces.state_size, spaces.n_agents)

    def forward(self, q_values, states):
        return (self.weights(states).softmax(-1) * q_values).sum(-1, keepdim=True)


@pytest.mark.parametrize("parent", ["dqn", "qmix"])
def test_a_mixer_of_ones_own_gets_the_state_and_learns(parent, tmp_path):
    mine = variant(parent, make_mixer=lambda self: Weighted(self.spaces))
    runs = assert_resumes(mine, tmp_path), fit(mine, tmp_path / "start", steps=1)
    trained, start = (RunFolder(run.folder).arrays(POLICY)["mixer.weights.weight"] for run in runs)
    assert not np.array_equal(trained, start)


@pytest.mark.parametrize("parent", ["ippo", "dqn"])
def test_a_subclasss_own_arrays_resume(parent, tmp_path):
    class Counting(PARENTS[parent]):
        def __init__(self, training):
            super().__init__(training)
            self.visits = np.zeros(5)

        def rewards(self, rollout):
            north = rollout.next_observations[..., 0]
            np.add.at(self.visits, north, 1)
            return rollout.rewards + 100 / self.visits[north]

        def state_dict(self):
            return super().state_dict() | {"visits": self.visits}

    assert_resumes(train.algorithm(parent).variant("mine", learner=Counting), tmp_path)


@pytest.mark.parametrize("parent", ["ippo", "qmix"])
def test_a_subclasss_own_module_and_optimiser_resume(parent, tmp_path):
    class Curious(PARENTS[parent]):
        def __init__(self, training):
            super().__init__(training)
            self.predictor = nn.Linear(self.spaces.n_inputs, 1)
            self.optimizer = torch.optim.Adam(self.predictor.parameters(), 0.1)

        def rewards(self, rollout):
            inputs = torch.from_numpy(self.spaces.inputs(rollout.next_observations))
            errors = (self.predictor(inputs)[..., 0] - 1).square()
            self.optimizer.zero_grad()
            errors.mean().backward()
            self.optimizer.step()
            return 100 * errors

    assert_resumes(train.algorithm(parent).variant("mine", learner=Curious), tmp_path)


def test_losses_may_log_whole_numbers_and_only_at_times(tmp_path):
    def losses(self, minibatch):
        found = train.PPOLearner.losses(self, minibatch)
        self.odd = not getattr(self, "odd", False)
        return found | ({"three": 3} if self.odd else {})

    assert set(fit(variant("ippo", losses=losses), tmp_path).metrics["three"]) == {3}


def square_encoder(cls, spaces, options):
    return nn.Linear(spaces.n_inputs, spaces.n_inputs)


def test_init_never_drops_or_invents_a_part_of_the_network(tmp_path):
    mine = variant("ippo", make_encoder=classmethod(square_encoder))
    for n, (source, heir) in enumerate([(mine, "ippo"), ("ippo", mine)]):
        run = fit(source, tmp_path / str(n), steps=1)
        with pytest.raises(forage_ma.ConfigError, match="only one of the two has encoder"):
            fit(heir, tmp_path / "heir", init=run)


def test_a_changed_network_is_never_scored_as_the_stock_one(tmp_path):
    ippo, mine = train.algorithm("ippo"), variant("ippo", make_encoder=classmethod(square_encoder))
    direct = train.Algorithm("direct", ippo.options, mine.learner, ippo.actor)
    for each in direct, ippo.variant("wrapped", learner=lambda training: mine.learner(training)):
        with pytest.raises(forage_ma.ConfigError, match=r"variant.*learner=Mine"):
            fit(each, tmp_path)


def nan_layer(cls, spaces, options):
    layer = nn.Linear(spaces.n_inputs, 2)
    nn.init.constant_(layer.bias, np.nan)
    return layer


ONE_LAYER = nn.LazyLinear(2)
WRONG = [
    ("ippo", "__init__", lambda self, training: None, "must call super"),
    ("ippo", "advantages", lambda self: 0, r"must take \(self, rollout\)"),
    ("dqn", "update", lambda self, rollout: None, r"must take \(self\)"),
    ("dqn", "make_encoder", classmethod(lambda cls: None), r"must take \(cls, spaces, options\)"),
    ("dqn", "reward", lambda self, r: r.rewards, "would never be called.* rewards"),
    ("ippo", "rewards", lambda self, r: r.rewards.mean(2), r"shape \(16, 8, 4\).*not .*\(16, 8\)"),
    ("qmix", "rewards", lambda self, r: None, "must give numbers.*not None"),
    ("dqn", "rewards", lambda self, r: r.rewards * np.nan, "gave NaN"),
    ("mappo", "advantages", lambda self, r: r.values[0], "must give numbers of shape"),
    ("ippo", "advantages", lambda self, r: r.values / 0, "gave NaN or an infinite number"),
    ("ippo", "losses", lambda self, m: m.values.mean(), 'a dict with the key "loss"'),
    ("ippo", "losses", lambda self, m: {"loss": m.values}, "single number"),
    ("ippo", "losses", lambda self, m: {"loss": m.returns.mean()}, "has a gradient"),
    ("ippo", "losses", lambda self, m: {"loss": m.values.sum() * np.nan}, "gave NaN"),
    ("vdn", "loss", lambda self, errors: errors.square(), "single number"),
    ("vdn", "loss", lambda self, errors: errors.sum() * np.nan, "gave NaN"),
    ("vdn", "make_mixer", lambda self: nn.Bilinear(4, self.spaces.state_size, 2), r"\(2, 3, 1\)"),
    ("ippo", "make_network", classmethod(lambda cls, s, o: AlwaysEast(s)), "tensors of shape"),
    ("dqn", "make_network", classmethod(lambda cls, s, o: None), "a torch.nn.Module"),
    ("dqn", "make_encoder", classmethod(nan_layer), "gave NaN"),
    ("dqn", "make_encoder", classmethod(lambda cls, s, o: nn.Flatten(0)), r"\(2, any width\)"),
    ("ippo", "make_encoder", classmethod(lambda cls, s, o: nn.Linear), "a torch.nn.Module"),
    ("ippo", "make_encoder", lambda self, spaces, options: None, "must be a @classmethod"),
    ("ippo", "make_encoder", classmethod(lambda cls, s, o: ONE_LAYER), "new weights at each call"),
    ("ippo", "make_optimiser", lambda self, x: None, "would never be called.* make_optimizer"),
    ("dqn", "make_optimizer", lambda self, x: None, "must give a torch optimiser"),
    ("ippo", "act", classmethod(lambda cls, n, i, choose: choose(n(i)[0])), "network's outputs"),
]


@pytest.mark.parametrize(("parent", "name", "method", "words"), WRONG)
def test_a_wrong_result_names_its_method_before_the_budget_is_spent(
    parent, name, method, words, tmp_path
):
    with pytest.raises(forage_ma.ForageError, match=rf"^Mine\.{name} .*{words}"):
        fit(variant(parent, **{name: method}), tmp_path, steps=10**12)


def test_a_mixer_that_cannot_be_called_is_told_its_arguments(tmp_path):
    with pytest.raises(forage_ma.ForageError, match=r"Linear\.forward must take q_values and"):
        fit(variant("vdn", make_mixer=lambda self: nn.Linear(4, 1)), tmp_path)


def test_an_optimiser_of_ones_own_says_that_it_replaces_muon(tmp_path):
    mine = variant("ippo", make_optimizer=lambda self, weights: torch.optim.SGD(weights, 0.01))
    quick = {"out": tmp_path, "eval_episodes": 1, "pictures": False}
    with pytest.warns(UserWarning, match="muon has no effect.*Mine.make_optimizer"):
        train.fit(mine, "wood1", learner={"optimizer": "muon"}, steps=1, **quick)


def test_a_learner_of_the_other_family_is_refused():
    with pytest.raises(forage_ma.ConfigError, match="a DQNLearner varies dqn"):
        train.algorithm("ippo").variant("mine", learner=train.DQNLearner)


@pytest.mark.parametrize("name", ["mat", "qplex"])
def test_a_variant_of_a_variant_must_keep_its_parents_learner(name):
    parent = train.algorithm(name).variant("between", options={"gamma": 0.5})
    with pytest.raises(forage_ma.ConfigError, match=r"subclass of train.algorithm\('between'\)"):
        parent.variant("mine", learner=type("Mine", parent.learner.__bases__, {}))
    assert parent.variant("mine", learner=type("Mine", (parent.learner,), {})).parent is parent


def test_a_variants_own_default_that_nothing_reads_is_told(tmp_path):
    wide = train.algorithm("ippo").variant("wide", options={"hidden_size": 256})
    with pytest.warns(UserWarning, match="learner.hidden_size has no effect"):
        train.fit(wide, "wood1", steps=1, out=tmp_path, eval_episodes=1, pictures=False)


def test_a_method_of_the_other_family_is_refused_and_not_ignored():
    with pytest.raises(forage_ma.ConfigError, match=r"Mine.loss would never be called.* losses"):
        variant("ippo", loss=lambda self, errors: 0)


def test_an_exception_in_the_users_code_reaches_them_as_it_is(tmp_path):
    with pytest.raises(ZeroDivisionError) as caught:
        fit(variant("ippo", rewards=lambda self, rollout: 1 / 0), tmp_path)
    assert caught.traceback[-1].name == "<lambda>"
