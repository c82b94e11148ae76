"""The gain from 50 labels chosen by `recrush review`, with the ground truth as the oracle."""

from collections.abc import Iterable
from itertools import product

import numpy as np
from sklearn.metrics import f1_score

from benchmarks import harness
from benchmarks.tasks import Task, iter_tasks
from recrush import Sieve
from recrush.data.annotations import ANNOTATION_COLUMN
from recrush.data.items import Texts
from recrush.labeling.query_strategy import LABELS_PER_ROUND, select_queries

POSITIVE_COUNT = 30
LABEL_COUNT = 50
PREVALENCE = 0.1


def evaluate_task(task: Task, seed: int) -> list[dict]:
    positives, texts, is_positive = task.create_unlabeled_split(POSITIVE_COUNT, PREVALENCE, seed)
    unlabeled_count = len(texts) // 2  # The second half is the test set.
    unlabeled = Texts(texts[:unlabeled_count])

    def fit_sieve(labeled_indices: Iterable[int]) -> Sieve:
        annotations = [
            {"text": texts[index], ANNOTATION_COLUMN: bool(is_positive[index])}
            for index in labeled_indices
        ]
        return Sieve(seed=seed).fit(positives, unlabeled=unlabeled.texts, marks=annotations)

    sieves = {
        "no labels": fit_sieve([]),
        "random labels": fit_sieve(range(LABEL_COUNT)),  # The corpus is shuffled.
        "all labels": fit_sieve(range(unlabeled_count)),
    }
    positive_fingerprints = Texts(positives).compute_fingerprints()
    unlabeled_fingerprints = unlabeled.compute_fingerprints()
    sieve = sieves["no labels"]
    queried_indices = []
    while len(queried_indices) < LABEL_COUNT:
        excluded = np.append(positive_fingerprints, unlabeled_fingerprints[queried_indices])
        queried_indices += select_queries(sieve, unlabeled, excluded)[:LABELS_PER_ROUND].tolist()
        sieve = fit_sieve(queried_indices)
    sieves["review"] = sieve

    rows = []
    for method, sieve in sieves.items():
        f1 = f1_score(is_positive[unlabeled_count:], sieve.predict(texts[unlabeled_count:]))
        rows.append({"suite": task.suite, "half": task.half, "method": method, "error": 1 - f1})
    return rows


def main() -> None:
    args = harness.create_parser(__doc__).parse_args()
    tasks = iter_tasks(args.data, ("clinc-domains", "newsgroups"))
    results = harness.run_cases(evaluate_task, product(tasks, range(args.seeds)))
    table = harness.pivot_by_suite(results, "error")
    for method in ("random labels", "review", "all labels"):
        table.loc[f"error reduction, {method}"] = 1 - table.loc[method] / table.loc["no labels"]
    harness.print_table("1 - F1 on a held-out corpus", table)


if __name__ == "__main__":
    main()
