"""Sentence embeddings learned from novels, evaluated by a linear probe on SICK relatedness."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks import harness
from benchmarks.autoencoders import common
from recrush import Autoencoder
from recrush.nn.collators.word_vectors import WordVectors

GLOVE_FILE = "glove/glove.6B.100d.top.txt.gz"
# This time budget allows one step, at the start of the warmup, where the learning rate is near 0.
UNTRAINED_OPTIONS = {"minutes": 1e-9, "steps": 10**9}


def compute_probe_correlation(
    encode: Callable[[list[str]], np.ndarray], pairs: pd.DataFrame
) -> float:
    """Fit a ridge regression on the pairs' embeddings, and return Pearson's r on the test split."""
    first = normalize(encode(pairs.text_a.tolist()))
    second = normalize(encode(pairs.text_b.tolist()))
    features = np.hstack([first * second, np.abs(first - second)])
    is_test = pairs.split == "test"
    probe = make_pipeline(StandardScaler(), RidgeCV(np.geomspace(1, 1e5, 11)))
    probe.fit(features[~is_test], pairs.score[~is_test])
    return float(np.corrcoef(probe.predict(features[is_test]), pairs.score[is_test])[0, 1])


def compute_mean_word_vectors(word_vectors: WordVectors, texts: list[str]) -> np.ndarray:
    means = []
    for text in texts:
        indices = [index for index in word_vectors.get_word_indices(text) if index >= 0]
        means.append(word_vectors.embeddings[indices].astype(float).mean(0))
    return np.array(means)


def fit_on_books(books: dict[str, pd.DataFrame], kind: str, options: dict) -> Autoencoder:
    groups = books["train"].book if kind == "skip-thought" else None
    model = Autoencoder(kind, **options)
    return model.fit(books["train"].text, groups=groups, validation=books["valid"].text)


def main() -> None:
    args = common.parse_arguments(__doc__)
    pairs = pd.read_parquet(args.data / "sick/sick.parquet")
    books = common.load_splits(args.data, "books/books")
    glove_path = args.data / GLOVE_FILE
    encode_with_glove = partial(compute_mean_word_vectors, WordVectors.load(glove_path))
    rows = {"mean GloVe": {"untrained": compute_probe_correlation(encode_with_glove, pairs)}}
    for name, kind, options in (
        ("skip-thought", "skip-thought", {"vectors": glove_path}),
        ("tsdae", "tsdae", {"vectors": glove_path}),
        ("tsdae from MiniLM", "tsdae", {"encoder": harness.MINILM, "minutes": 2}),
    ):
        fit = partial(fit_on_books, books, kind, options)
        trained_model = common.load_or_fit(args.models, f"books-{name}", fit)
        untrained_model = fit_on_books(books, kind, options | UNTRAINED_OPTIONS)
        rows[name] = {
            "untrained": compute_probe_correlation(untrained_model.encode, pairs),
            "trained": compute_probe_correlation(trained_model.encode, pairs),
        }
    harness.print_table("Pearson's r on the test pairs", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
