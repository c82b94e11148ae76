"""Rank the kinds of text that users bring, against logistic regression on three feature sets."""

from collections.abc import Callable
from itertools import product

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score

from benchmarks import harness
from benchmarks.estimates import evaluate_estimates, print_estimates
from benchmarks.field_tasks import FieldTask, list_field_tasks
from benchmarks.tasks import UnlabeledSplit
from recrush import Sieve

INVERSE_PENALTIES = (0.1, 1, 10)
NEW_TEXT_FRACTION = 0.5


def create_word_vectorizer(texts: list[str]) -> Callable:
    return TfidfVectorizer(sublinear_tf=True).fit(texts).transform


def create_character_vectorizer(texts: list[str]) -> Callable:
    vectorizer = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2, dtype=np.float32
    )
    return vectorizer.fit(texts).transform


PEER_VECTORIZERS = {
    "word tf-idf": create_word_vectorizer,
    "character tf-idf": create_character_vectorizer,
    "potion": lambda _: harness.compute_potion_vectors,
}


def compute_peer_energies(
    positives: list[str], unlabeled: list[str], test: list[str] | None
) -> dict[str, np.ndarray]:
    """Return each peer's energies of `test`, or else of `unlabeled`, for each penalty."""
    labels = np.repeat([1, 0], [len(positives), len(unlabeled)])
    energies = {}
    for name, create_vectorizer in PEER_VECTORIZERS.items():
        vectorize = create_vectorizer(positives + unlabeled)
        features = vectorize(positives + unlabeled)
        test_features = features[len(positives) :] if test is None else vectorize(test)
        for c in INVERSE_PENALTIES:
            classifier = LogisticRegression(alpha=1 / c, class_weight="balanced", max_iter=1000)
            classifier.fit(features, labels)
            energies[f"{name}, C={c}"] = -classifier.decision_function(test_features)
    return energies


def compute_errors(energies_by_method: dict, is_positive: np.ndarray, texts: str) -> list[dict]:
    return [
        {
            "texts": texts,
            "method": method,
            "error": 1 - average_precision_score(is_positive, -energies),
        }
        for method, energies in energies_by_method.items()
    ]


def evaluate_corpus(split: UnlabeledSplit, seed: int) -> list[dict]:
    sieve = Sieve(seed=seed).fit(split.positives, unlabeled=split.unlabeled)
    with harness.disable_table():
        offline_sieve = Sieve(seed=seed).fit(split.positives, unlabeled=split.unlabeled)
    energies = {
        "recrush": sieve.energy(split.unlabeled),
        "recrush, no network": offline_sieve.energy(split.unlabeled),
        **compute_peer_energies(split.positives, split.unlabeled, None),
    }
    rows = compute_errors(energies, split.is_positive, "the unlabeled corpus")
    is_kept = sieve.predict(split.unlabeled)
    rows[0] |= evaluate_estimates(sieve, is_kept, split.is_positive)
    rows[0]["1 - F1"] = 1 - f1_score(split.is_positive, is_kept)
    return rows


def evaluate_new_texts(split: UnlabeledSplit, seed: int) -> list[dict]:
    """Fit with one half of the corpus, and rank the other."""
    new_count = round(NEW_TEXT_FRACTION * len(split.unlabeled))
    new_texts, unlabeled = split.unlabeled[:new_count], split.unlabeled[new_count:]
    sieve = Sieve(seed=seed).fit(split.positives, unlabeled=unlabeled)
    energies = {
        "recrush": sieve.energy(new_texts),
        **compute_peer_energies(split.positives, unlabeled, new_texts),
    }
    return compute_errors(energies, split.is_positive[:new_count], "new texts")


def evaluate_task(task: FieldTask, seed: int) -> list[dict]:
    split = task.create_unlabeled_split(seed)
    rows = evaluate_corpus(split, seed) + evaluate_new_texts(split, seed)
    return [{"suite": task.suite, "half": task.half} | row for row in rows]


def print_errors(results: pd.DataFrame) -> None:
    for texts, rows in results.groupby("texts", sort=False):
        table = harness.pivot_by_suite(rows, "error")
        peers = table[~table.index.str.startswith("recrush")]
        table.loc["recrush / best peer"] = table.loc["recrush"] / peers.min()
        harness.print_table(f"1 - average precision on {texts}", table)


def main() -> None:
    args = harness.create_parser(__doc__).parse_args()
    cases = product(list_field_tasks(args.data), range(args.seeds))
    results = harness.run_cases(evaluate_task, cases)
    print_errors(results)
    fits = results.dropna(subset="1 - F1")
    harness.print_table("1 - F1 at the default threshold", harness.pivot_by_suite(fits, "1 - F1"))
    print_estimates(fits, [["suite"], ["half"]])


if __name__ == "__main__":
    main()
