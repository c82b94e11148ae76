import pickle

import numpy as np
import pytest

from recrush.data.image_embedding import ImageCache


def test_read_only_cache_serves_vectors_without_growing():
    cache = ImageCache({1: np.zeros(2)})

    mapping = cache.as_read_only().get_mapping()
    mapping[2] = np.ones(2)

    assert sorted(mapping) == [1, 2]
    assert list(cache.vectors) == [1]


@pytest.mark.parametrize("is_read_only", [False, True])
def test_pickled_cache_is_empty_and_does_not_grow(is_read_only):
    cache = pickle.loads(pickle.dumps(ImageCache({1: np.zeros(2)}, is_read_only)))

    cache.get_mapping()[2] = np.ones(2)

    assert not cache.vectors
