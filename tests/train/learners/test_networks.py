"""The stock network: its inputs, its GRU, and its compiled form beside the plain one."""

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn

import forage_ma
import train
from train.learners.common.distributions import sample
from train.learners.common.forward import Fused, Plain
from train.learners.common.networks import GRU, Network
from train.learners.common.spaces import Inputs, Spaces
from train.learners.common.torch_state import pick, seeded
from train.learners.common.view_index import distinct

WORLDS = {"codes": forage_ma.world_config("crowd", n_agents=3, observe=["neighbours", "energy"])}
WORLDS["numbers"] = forage_ma.world_config("Foraging-8x8-3p-2f-v3", observe=["raw", "id"])


def test_both_forms_give_the_same_codes_and_gymnasiums_one_hot():
    options = {"observe": ("neighbours", "position"), "history": 1, "map": "F" + "." * 299}
    plain, one_hot = (forage_ma.batch(n_worlds=40, one_hot=o, **options) for o in (False, True))
    observations, floats = plain.reset(seed=0), one_hot.reset(seed=0)
    spaces = Spaces(one_hot.config)
    assert observations.max() > 255
    assert np.array_equal(spaces.compact(observations), observations)
    assert np.array_equal(spaces.compact(floats), observations)
    assert np.array_equal(spaces.inputs(spaces.compact(observations)), floats)
    flat = gymnasium.spaces.flatten(plain.observation_space, observations[3, 0])
    assert np.array_equal(spaces.starts + observations[3, 0], flat.nonzero()[0])


@pytest.mark.parametrize(
    ("n", "width", "dtype"), [(5_000, 8, "u1"), (5_000, 11, "u2"), (9, 1, "u1")]
)
def test_distinct_rows_are_numpys_unique_ones(n, width, dtype):
    codes = np.random.default_rng(0).integers(3, size=(n, width)).astype(dtype)
    kept, rows = distinct(codes)
    assert np.array_equal(kept[rows], codes)
    assert len(kept) == len(np.unique(codes, axis=0))


def test_actions_are_drawn_from_their_own_columns():
    probs, columns = np.array([[0.1, 0], [0.0, 1], [0.9, 0]]), np.tile([0, 1], (20_000, 1))
    actions = sample(np.random.default_rng(0), probs, columns)
    np.testing.assert_allclose(np.bincount(actions[:, 0]) / 20_000, probs[:, 0], atol=0.01)
    assert (actions[:, 1] == 1).all()


def torch_cell(gru):
    cell = nn.GRUCell(len(gru.weight_ih), len(gru.weight_hh), bias=False)
    cell.load_state_dict({name: weight.T for name, weight in gru.state_dict().items()})
    return cell


def test_the_gru_and_its_gradients_equal_torchs():
    with seeded(1):
        gru, hidden, pull = GRU(60, 37, 1), torch.randn(5, 37), torch.randn(7, 5, 37)
        inputs, first, cell = torch.randn(7, 5, 60), torch.rand(7, 5) < 0.2, torch_cell(gru)
    outputs, expected = gru(inputs, first, hidden), []
    for x, begins in zip(inputs, first, strict=True):
        hidden = cell(x, torch.where(begins[:, None], 0, hidden))
        expected.append(hidden)
    torch.testing.assert_close(outputs, torch.stack(expected))
    ((outputs + torch.stack(expected)) * pull).sum().backward()
    for ours, theirs in zip(gru.parameters(), cell.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, theirs.grad.T, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("net_arch", [[], [32], [21, 6], [5, 40, 7]], ids=str)
@pytest.mark.parametrize(
    ("name", "more"), [("dqn", {}), ("ippo", {}), ("mappo", {}), ("mappo", {"critic_id": True})]
)
def test_the_fast_path_and_its_gradients_equal_the_plain_network(
    name, more, net_arch, recurrent, world
):
    spaces, rng = Spaces(WORLDS[world]), np.random.default_rng(0)
    shape = 5, 37, 3  # These are two blocks of sequences, and part of a third.
    given = {"net_arch": net_arch, "recurrent": recurrent, "hidden_size": 37 if net_arch else 16}
    options = train.algorithm(name).options(**given, **more, threads=1 + len(net_arch))
    with seeded(1):
        network = Network(spaces, options)
        for parameter in network.parameters():
            nn.init.normal_(parameter, std=0.2)
    spaces.observation_space.seed(0)
    seen = np.array([spaces.observation_space.sample() for _ in range(200)])
    inputs = Inputs(
        observations=spaces.compact(seen[rng.integers(200, size=shape)]),
        last_actions=rng.integers(spaces.n_actions + 1, size=shape),
        first=rng.random(shape) < 0.2,
        hidden=rng.standard_normal((*shape[1:], options.gru_size), np.float32),
        states=rng.random((*shape[:2], spaces.state_size), np.float32) if name == "mappo" else None,
    )
    results = []
    for kind in Fused, Plain:
        forward = kind(network, spaces, options)
        table, hidden, columns = forward.learn(inputs)
        np.testing.assert_array_equal(forward(inputs).table, table.detach())
        outputs = pick(table, np.arange(len(table))[:, None], columns.ravel())
        pull = torch.from_numpy(np.random.default_rng(1).standard_normal(outputs.shape, "f4"))
        results.append((outputs, hidden, torch.autograd.grad(outputs, network.parameters(), pull)))
    torch.testing.assert_close(results[0][:2], results[1][:2], atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(results[0][2], results[1][2], atol=1e-3, rtol=1e-3)
