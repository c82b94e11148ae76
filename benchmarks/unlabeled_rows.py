"""Find a class of rows in an unlabeled table from 40 positives: quality, prevalence and recall."""

from itertools import product
from pathlib import Path

import numpy as np
from pulearn import BaggingPuClassifier
from sklearn.metrics import average_precision_score, f1_score
from sklearn.tree import DecisionTreeClassifier

from benchmarks import adbench, harness
from recrush import Sieve

POSITIVE_COUNT = 40
MAX_NEGATIVE_COUNT = 2000
MAX_NEW_POSITIVE_COUNT = 1000
TREE_COUNT = 300


def compute_metrics(is_positive: np.ndarray, scores: np.ndarray, is_kept: np.ndarray) -> dict:
    return {
        "average precision": average_precision_score(is_positive, scores),
        "F1": f1_score(is_positive, is_kept),
    }


def compute_bagging_probabilities(
    positives: np.ndarray, unlabeled: np.ndarray, seed: int
) -> np.ndarray:
    """Return the out-of-bag probability that each row of `unlabeled` is positive."""
    classifier = BaggingPuClassifier(
        DecisionTreeClassifier(), TREE_COUNT, max_samples=POSITIVE_COUNT, random_state=seed
    )
    rows = np.vstack([positives, unlabeled])
    classifier.fit(rows, np.arange(len(rows)) < POSITIVE_COUNT)
    return classifier.oob_decision_function_[POSITIVE_COUNT:, 1]


def evaluate_dataset(
    data_directory: Path, dataset: str, anomalies_are_positive: bool, seed: int
) -> list[dict]:
    rows, is_anomaly = adbench.load_table(data_directory, dataset)
    rows, first_indices = np.unique(rows, axis=0, return_index=True)
    class_mask = is_anomaly[first_indices] == anomalies_are_positive
    rng = np.random.default_rng(seed)
    positives, remaining_positives = np.split(rng.permutation(rows[class_mask]), [POSITIVE_COUNT])
    negatives = rng.permutation(rows[~class_mask])[:MAX_NEGATIVE_COUNT]
    hidden_count = min(len(remaining_positives) // 2, max(len(negatives) // 4, 30))
    unlabeled = np.vstack([remaining_positives[:hidden_count], negatives])
    is_positive = np.arange(len(unlabeled)) < hidden_count
    new_positives = remaining_positives[hidden_count:][:MAX_NEW_POSITIVE_COUNT]

    sieve = Sieve(seed=seed).fit(positives, unlabeled=unlabeled)
    sieve_metrics = compute_metrics(is_positive, -sieve.energy(unlabeled), sieve.predict(unlabeled))
    if sieve.share_ is not None:
        sieve_metrics["prevalence error"] = abs(sieve.share_ - is_positive.mean())
    for recall in (0.8, 0.95):
        sieve_metrics[f"{recall}, corpus"] = sieve.predict(unlabeled[is_positive], recall).mean()
        sieve_metrics[f"{recall}, new"] = sieve.predict(new_positives, recall).mean()

    probabilities = compute_bagging_probabilities(positives, unlabeled, seed)
    peer_metrics = compute_metrics(is_positive, probabilities, probabilities > 0.5)
    half = adbench.get_half_name(dataset)
    return [
        {"half": half, "method": "recrush"} | sieve_metrics,
        {"half": half, "method": "pulearn, bagged trees"} | peer_metrics,
    ]


def main() -> None:
    args = harness.create_parser(__doc__).parse_args()
    cases = product([args.data], adbench.DATASETS, (True, False), range(args.seeds))
    results = harness.run_cases(evaluate_dataset, cases)
    harness.print_table("By half", results.groupby(["half", "method"], sort=False).mean())
    harness.print_table("All", results.drop(columns="half").groupby("method", sort=False).mean())


if __name__ == "__main__":
    main()
