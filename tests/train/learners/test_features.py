import gymnasium
import numpy as np
import pytest

import forage_ma
from train.learners.deep.features import Features, distinct, layers_of, mlp


def test_both_forms_give_the_same_codes_and_gymnasiums_indicators():
    options = {"observe": ("neighbours", "position"), "history": 1, "map": "F" + "." * 299}
    plain, one_hot = (forage_ma.batch(n_worlds=40, one_hot=o, **options) for o in (False, True))
    observations, indicators = plain.reset(seed=0), one_hot.reset(seed=0)
    features = Features(one_hot.config)
    assert observations.max() > 255
    assert np.array_equal(features.codes(observations), observations)
    assert np.array_equal(features.codes(indicators), observations)
    assert np.array_equal(features.indicators(features.codes(observations)), indicators)
    flat = gymnasium.spaces.flatten(plain.observation_space, observations[3, 0])
    assert np.array_equal(features.indices(observations[3, 0]), flat.nonzero()[0])


@pytest.mark.parametrize(
    ("n", "width", "dtype"), [(0, 8, "u1"), (5_000, 8, "u1"), (5_000, 11, "u2"), (9, 1, "u1")]
)
def test_distinct_rows_are_numpys_unique_ones(n, width, dtype):
    codes = np.random.default_rng(0).integers(3, size=(n, width)).astype(dtype)
    kept, rows = distinct(codes)
    assert np.array_equal(kept[rows], codes)
    assert len(kept) == len(np.unique(codes, axis=0))


def test_a_network_has_relu_between_its_layers_and_is_checked_against_its_widths():
    arrays = {
        "q.0.weight": [[1], [-1]],
        "q.0.bias": [0, 1],
        "q.1.weight": [[-2, 5]],
        "q.1.bias": [1],
    }
    arrays = {name: np.array(values) for name, values in arrays.items()}
    assert mlp(layers_of(arrays, "q", (1, 2, 1)), np.array([[3], [-1]])).tolist() == [[-5], [11]]
    with pytest.raises(ValueError, match="layer 0 of its q does not fit"):
        layers_of(arrays, "q", (1, 3, 1))
