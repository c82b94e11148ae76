import numpy as np

from recrush.data import sampling
from recrush.data.items import Texts


def test_reservoir_sample_is_uniform_over_sorted_input(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_CORPUS_SAMPLE_SIZE", 1000)
    sample = sampling.ReservoirSample(0, Texts([]))

    for start in range(0, 50_000, 500):
        sample.add(Texts([str(number) for number in range(start, start + 500)]))

    numbers = np.array(sample.get_items().texts, int)
    assert sample.total_count == 50_000
    assert len(set(numbers)) == 1000
    assert np.bincount(numbers // 10_000).min() > 160
