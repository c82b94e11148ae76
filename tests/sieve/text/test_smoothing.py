import numpy as np
from sklearn.metrics import average_precision_score

from recrush import Sieve
from recrush.sieve.text import fitting
from recrush.sieve.text.smoothing import match_quantiles


def generate_topic_texts(rng, topic, count):
    """Return texts with a few words of a large topic vocabulary, among many common words."""
    return [
        " ".join(
            [
                *(f"{topic}{letters}" for letters in map("".join, rng.choice([*"abcde"], (4, 3)))),
                *map("".join, rng.choice([*"klmnopq"], (12, 3))),
            ]
        )
        for _ in range(count)
    ]


def test_smoothing_ranks_the_corpus_better_than_the_network(monkeypatch):
    rng = np.random.default_rng(0)
    positives = generate_topic_texts(rng, "x", 10)
    corpus = [text for topic in "xyzw" for text in generate_topic_texts(rng, topic, 100)]
    is_positive = np.arange(400) < 100

    smoothed = Sieve().fit(positives, unlabeled=corpus).energy(corpus)
    monkeypatch.setattr(fitting, "MAX_POSITIVES_FOR_GRAPH", 0)
    unsmoothed = Sieve().fit(positives, unlabeled=corpus).energy(corpus)

    precision = average_precision_score(is_positive, -smoothed)
    assert precision > average_precision_score(is_positive, -unsmoothed) + 0.02


def test_match_quantiles_is_increasing_and_approximates_the_targets():
    rng = np.random.default_rng(0)
    sources = rng.normal(size=50)
    targets = 2 * rng.normal(size=50) + 5

    matched = match_quantiles(np.sort(sources), sources, targets)

    assert (np.diff(matched) > 0).all()
    np.testing.assert_allclose(matched, np.sort(targets), atol=0.5)
