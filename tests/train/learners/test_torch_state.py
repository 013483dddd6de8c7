import pytest
import torch
from torch import nn

from train.learners.deep.torch_state import Adam, load_arrays, seeded, to_arrays


def layer(seed):
    with seeded(seed):
        return nn.Linear(3, 2)


def test_a_seed_decides_the_weights_and_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    assert torch.equal(layer(1).weight, layer(1).weight)
    assert not torch.equal(layer(1).weight, layer(2).weight)
    assert torch.equal(torch.get_rng_state(), before)


def test_adam_resumed_at_every_step_equals_torchs_with_clipping():
    ours, theirs = layer(0), layer(0)
    adam, optimizer = Adam(ours.parameters()), torch.optim.Adam(theirs.parameters(), 0.1, eps=1e-5)
    for size in 0.01, 5.0, 0.1, 2.0:
        arrays = to_arrays(ours.state_dict() | adam.state_dict())
        ours = layer(1)
        adam = Adam(ours.parameters())
        load_arrays(ours.state_dict() | adam.state_dict(), arrays)
        for module in ours, theirs:
            (size * module(torch.arange(3.0)).square().sum()).backward()
        adam.step(0.1, max_grad_norm=0.5)
        nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        optimizer.step()
        optimizer.zero_grad()
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_arrays_of_another_shape_are_refused():
    with pytest.raises(ValueError, match="weight has the shape"):
        load_arrays(layer(0).state_dict(), to_arrays(nn.Linear(1, 2).state_dict()))
