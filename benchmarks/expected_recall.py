"""Expected recall: the fraction of positives that a threshold keeps, against the target recall."""

from enum import StrEnum
from itertools import product

import numpy as np

from benchmarks import harness
from benchmarks.tasks import Task, iter_tasks
from recrush import Sieve

TARGET_RECALLS = (0.8, 0.9, 0.95)
POSITIVE_COUNTS = (30, 200)
PREVALENCE = 0.4


class Supervision(StrEnum):
    POSITIVES = "positives only"
    NEGATIVES = "with negatives"
    UNLABELED = "with an unlabeled corpus"


def evaluate_task(task: Task, seed: int) -> list[dict]:
    # Both rotate with the seed, so that three seeds give each task every kind of supervision.
    supervision = list(Supervision)[(task.index + seed) % len(Supervision)]
    positive_count = POSITIVE_COUNTS[(task.index // 2 + seed) % len(POSITIVE_COUNTS)]
    positives, texts, is_positive = task.create_unlabeled_split(positive_count, PREVALENCE, seed)
    new_indices, hidden_indices = np.array_split(np.flatnonzero(is_positive), 2)
    new_positives = [texts[index] for index in new_indices]
    hidden_positives = [texts[index] for index in hidden_indices]
    negatives = [texts[index] for index in np.flatnonzero(~is_positive)]
    sieve = Sieve(seed=seed).fit(
        positives,
        negatives=negatives if supervision is Supervision.NEGATIVES else None,
        unlabeled=hidden_positives + negatives if supervision is Supervision.UNLABELED else None,
    )
    if supervision is Supervision.UNLABELED:
        test_sets = {
            f"{supervision}, on new texts": new_positives,
            f"{supervision}, on its texts": hidden_positives,
        }
    else:
        test_sets = {supervision.value: new_positives + hidden_positives}
    return [
        {
            "setting": setting,
            "positives": positive_count,
            "target": target_recall,
            "recall": sieve.predict(test_positives, recall=target_recall).mean(),
        }
        for setting, test_positives in test_sets.items()
        for target_recall in TARGET_RECALLS
    ]


def main() -> None:
    args = harness.create_parser(__doc__).parse_args()
    results = harness.run_cases(evaluate_task, product(iter_tasks(args.data), range(args.seeds)))
    for index_column in ("setting", "positives"):
        table = results.pivot_table("recall", index_column, "target", margins=True)
        harness.print_table("Mean recall", table)
    table = results.pivot_table("recall", "positives", "target", aggfunc="std")
    harness.print_table("Standard deviation of the recall", table)


if __name__ == "__main__":
    main()
