"""The paper's review task: five stars against one, from positives and an unlabeled corpus."""

from itertools import product
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from benchmarks import harness, peers
from benchmarks.tasks import load_review_split
from recrush import Sieve

PREVALENCES = (0.05, 0.5)


def evaluate_split(data_directory: Path, prevalence: float, seed: int) -> list[dict]:
    positives, unlabeled, test, is_positive = load_review_split(data_directory, prevalence, seed)
    sieve = Sieve(seed=seed).fit(positives, unlabeled=unlabeled)
    keep_masks = {"recrush, share=0.5": sieve.predict(test, share=0.5)}
    for c in (1, 10):
        energies = peers.compute_tfidf_energies(positives, unlabeled, test, c)
        keep_masks[f"tf-idf + logistic, C={c}, median threshold"] = energies < np.median(energies)
    case = {"prevalence": prevalence, "sizes": (len(positives), len(unlabeled), len(test))}
    return [
        case | {"method": method, "F1": f1_score(is_positive, is_kept)}
        for method, is_kept in keep_masks.items()
    ]


def main() -> None:
    args = harness.create_parser(__doc__).parse_args()
    cases = product([args.data], PREVALENCES, range(args.seeds))
    results = harness.run_cases(evaluate_split, cases)
    print("Positives, unlabeled, test:", *set(results.sizes))
    harness.print_table("F1", results.pivot_table("F1", "method", "prevalence", sort=False), 4)


if __name__ == "__main__":
    main()
