"""IPPO with a small CNN in front of its network, compared with plain IPPO.

python examples/own_network.py
python -m train cnn_ppo --plugin examples/own_network.py --world.sight 3
"""

import math

from torch import nn

import forage_ma
import train


class CNN(nn.Module):
    """Lays the neighbours out as the window that they come from."""

    def __init__(self, sight: int, n_codes: int) -> None:
        super().__init__()
        side, span = 2 * sight + 1, range(-sight, sight + 1)
        window = [(x, y) for y in span for x in span]
        # An observation goes ring by ring, each clockwise from north. The centre is padded in.
        rings = sorted(window, key=lambda c: (max(map(abs, c)), math.atan2(c[0], -c[1]) % math.tau))
        self.order, self.shape = [rings.index(cell) for cell in window], (side, side, n_codes)
        self.layers = nn.Sequential(nn.Conv2d(n_codes, 8, 2), nn.ReLU(), nn.Flatten())

    def forward(self, one_hot):
        cells = nn.functional.pad(one_hot, (self.shape[2], 0)).unflatten(1, (-1, self.shape[2]))
        return self.layers(cells[:, self.order].unflatten(1, self.shape[:2]).permute(0, 3, 1, 2))


class ConvPPO(train.PPOLearner):
    @classmethod
    def make_encoder(cls, spaces, options):
        if spaces.world.observe != ("neighbours",) or spaces.world.history:
            raise forage_ma.ConfigError("cnn_ppo needs woods in which only neighbours are observed")
        return CNN(spaces.world.sight, n_codes=int(spaces.observation_space.nvec[0]))


CNN_PPO = train.algorithm("ippo").variant("cnn_ppo", learner=ConvPPO)

if __name__ == "__main__":
    study = {"scenario": "scatter", "world": {"sight": 2}, "steps": 1_000_000, "seeds": 3}
    print(train.study(learners=["ippo", CNN_PPO], **study, jobs=2) / "report.html")
