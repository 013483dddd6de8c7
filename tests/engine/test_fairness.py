"""Random draws favour nobody. Seeds are fixed, and a fair engine fails one test in 10,000."""

import numpy as np
import pytest
from scipy.stats import chisquare

import forage_ma
from forage_ma import Outcome


def assert_even(counts):
    assert chisquare(np.ravel(counts)).pvalue > 1e-4, counts


@pytest.mark.parametrize("rivals", [2, 3, 5, 8])
def test_a_contested_cell_goes_to_each_forager_equally_often(rivals):
    around = [(1, 0), (2, 0), (2, 1), (2, 2), (1, 2), (0, 2), (0, 1), (0, 0)]
    inward = np.tile([5, 6, 7, 8, 1, 2, 3, 4][:rivals], (2_000, 1))
    batch = forage_ma.batch(
        map="...|.F.|...", start_positions=around[:rivals], max_cycles=1, n_worlds=2_000
    )
    batch.reset(seed=0)
    won = np.array([batch.step(inward).outcomes == Outcome.FOOD for _ in range(20)])
    assert (won.sum(axis=2) == 1).all()
    winners = won.argmax(axis=2)
    assert_even(np.bincount(winners.ravel()))
    # Nor does a win say anything about the next step's, or about the next world's.
    assert_even(np.bincount((winners[::2] * rivals + winners[1::2]).ravel()))
    assert_even(np.bincount((winners[:, ::2] * rivals + winners[:, 1::2]).ravel()))


@pytest.mark.parametrize(("pairs", "n_worlds"), [(20, 2_000), (300, 200), (3_000, 20)])
def test_no_index_is_favoured_among_many_foragers(pairs, n_worlds):
    """Forager i contests a food with forager i + pairs."""
    foods = [(1 + 3 * (i % 10), i // 10) for i in range(pairs)]
    batch = forage_ma.batch(
        map="|".join([".F." * 10] * (pairs // 10)),
        start_positions=[(x + side, y) for side in (-1, 1) for x, y in foods],
        max_cycles=1,
        n_worlds=n_worlds,
    )
    batch.reset(seed=0)
    inward = np.tile(np.repeat([3, 7], pairs), (n_worlds, 1))
    wins = sum((batch.step(inward).outcomes == Outcome.FOOD).sum(axis=0) for _ in range(10))
    wins = wins.reshape(2, pairs)
    assert (wins.sum(axis=0) == 10 * n_worlds).all()
    assert_even(wins.sum(axis=1))
    assert chisquare(wins.ravel(), ddof=pairs - 1).pvalue > 1e-4


def test_with_a_fixed_order_the_lowest_index_wins():
    batch = forage_ma.batch(map="*F*", move_order="fixed", n_worlds=50)
    batch.reset(seed=0)
    assert (batch.step([[3, 7]] * 50).outcomes == [Outcome.FOOD, Outcome.STAFFED]).all()


def test_every_way_to_start_on_free_cells_is_equally_likely():
    batch = forage_ma.batch(map="..OF...", n_agents=3, observe=["position"], n_worlds=20_000)
    starts, counts = np.unique(batch.reset(seed=0)[..., 0] - 1, axis=0, return_counts=True)
    assert set(starts.ravel()) == {0, 1, 4, 5, 6}
    assert len(starts) == 5 * 4 * 3
    assert_even(counts)


def test_moved_food_lands_evenly_on_the_other_open_cells_even_under_a_forager():
    batch = forage_ma.batch(map="*F.O*F..", static_food=False, n_worlds=20_000)
    batch.reset(seed=0)
    batch.step(np.tile([3, 0], (20_000, 1)))
    counts = batch.state()[:, :8].sum(axis=0, dtype=int)
    assert counts[[1, 3, 5]].tolist() == [0, 0, 20_000]
    assert_even(counts[[0, 2, 4, 6, 7]])
