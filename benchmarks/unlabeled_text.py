"""Find the positives in unlabeled text at each method's default threshold, against pulearn."""

import warnings
from itertools import product

import pandas as pd
from sklearn.metrics import f1_score

from benchmarks import harness, peers
from benchmarks.estimates import evaluate_estimates, print_estimates
from benchmarks.tasks import Task, UnlabeledSplit, iter_tasks
from recrush import Sieve

POSITIVE_COUNTS = (30, 200)
PREVALENCES = (0.05, 0.4)


def evaluate_sieve(split: UnlabeledSplit, seed: int) -> dict:
    sieve = Sieve(seed=seed).fit(split.positives, unlabeled=split.unlabeled)
    is_kept = sieve.predict(split.unlabeled)
    row = {"method": "recrush", **evaluate_estimates(sieve, is_kept, split.is_positive)}
    if split.is_positive.any():
        row["error"] = 1 - f1_score(split.is_positive, is_kept)
    return row


def evaluate_peers(split: UnlabeledSplit, prevalence: float, seed: int) -> list[dict]:
    positives = harness.compute_token_vectors(split.positives)
    unlabeled = harness.compute_token_vectors(split.unlabeled)
    classifiers = peers.create_pu_classifiers(len(positives), len(unlabeled), prevalence, seed)
    rows = []
    for method, classifier in classifiers.items():
        with warnings.catch_warnings(action="ignore"):
            try:
                is_kept = peers.predict_unlabeled(classifier, positives, unlabeled)
            except ValueError:  # From Elkan-Noto, if its random holdout set has no positive.
                continue
        rows.append({"method": method, "error": 1 - f1_score(split.is_positive, is_kept)})
    return rows


def evaluate_task(task: Task, positive_count: int, prevalence: float, seed: int) -> list[dict]:
    split = task.create_unlabeled_split(positive_count, prevalence, seed)
    rows = [evaluate_sieve(split, seed)]
    if prevalence > 0:
        rows += evaluate_peers(split, prevalence, seed)
    case = {
        "suite": task.suite,
        "half": task.half,
        "positives": positive_count,
        "prevalence": prevalence,
    }
    return [case | row for row in rows]


def print_errors(results: pd.DataFrame) -> None:
    results = results[results.prevalence > 0]
    by_setting = results.pivot_table(
        "error", ["method", "suite"], ["positives", "prevalence"], sort=False
    )
    tables = {
        "1 - F1": harness.pivot_by_suite(results, "error"),
        "1 - F1, mean of the suites": by_setting.groupby("method", sort=False).mean(),
    }
    for title, table in tables.items():
        table.loc["recrush / best peer"] = table.loc["recrush"] / table.drop("recrush").min()
        harness.print_table(title, table)


def main() -> None:
    args = harness.create_parser(__doc__).parse_args()
    tasks = list(iter_tasks(args.data))
    cases = list(product(tasks, POSITIVE_COUNTS, PREVALENCES, range(args.seeds)))
    # Corpora without positives get one seed per task, in rotation.
    cases += [
        (task, positive_count, 0.0, index % args.seeds)
        for index, task in enumerate(tasks)
        for positive_count in POSITIVE_COUNTS
    ]
    results = harness.run_cases(evaluate_task, cases)
    print_errors(results)
    groupings = [["positives", "prevalence"], ["suite"], ["half"]]
    print_estimates(results[results.method == "recrush"], groupings)


if __name__ == "__main__":
    main()
