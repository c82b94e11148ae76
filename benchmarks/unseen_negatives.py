"""False-positive rate (FPR) at 95% recall, averaged over seen and unseen negative classes."""

from itertools import product

import numpy as np

from benchmarks import harness, peers
from benchmarks.field_tasks import FieldTask, list_field_tasks
from benchmarks.tasks import Task, iter_tasks
from recrush import Sieve
from recrush.base import get_fitted_state
from recrush.data.text_cleaning import clean_text

RECALL = 0.95
VECTORIZERS = {"potion": harness.compute_potion_vectors, "wordllama": harness.compute_token_vectors}


def compute_reconstruction_errors(sieve: Sieve, texts: list[str]) -> np.ndarray:
    """Ablate the crush loss: return the errors of the sieve's autoencoder without its gate."""
    scorer = get_fitted_state(sieve).scorer
    embeddings = scorer.embed_cleaned_texts([clean_text(text) for text in texts])
    return scorer.network.autoencoder.compute_errors(embeddings)[:, 0]


def compute_vector_energies(
    positives: list[str], negatives: list[str], test: list[str]
) -> dict[str, np.ndarray]:
    energies = {}
    for name, vectorize in VECTORIZERS.items():
        vectors = [vectorize(texts) for texts in (positives, negatives, test)]
        energies |= {
            f"{name} + logistic": peers.compute_classifier_energies(
                peers.create_logistic_regression(), *vectors
            ),
            f"{name} + SVM": peers.compute_classifier_energies(peers.create_svm(), *vectors),
            f"{name}, nearest positives": peers.compute_nearest_positive_energies(
                vectors[0], vectors[2]
            ),
        }
    return energies


def evaluate_task(task: Task | FieldTask, seed: int) -> list[dict]:
    split = task.create_open_set_split(seed)
    positives, negatives = split.positives, split.negatives
    test = split.test_positives + split.seen_test_negatives + split.unseen_test_negatives
    sieve = Sieve(seed=seed).fit(positives, negatives)
    energies_by_method = {
        "recrush": sieve.energy(test),
        "recrush, no crush loss": compute_reconstruction_errors(sieve, test),
        "tf-idf + logistic": peers.compute_tfidf_energies(positives, negatives, test),
        "fastText": peers.compute_fasttext_energies(positives, negatives, test, seed),
        **compute_vector_energies(positives, negatives, test),
    }
    boundaries = np.cumsum([len(split.test_positives), len(split.seen_test_negatives)])
    rows = []
    for method, energies in energies_by_method.items():
        positive_energies, seen_energies, unseen_energies = np.split(energies, boundaries)
        threshold = np.quantile(positive_energies, RECALL)
        seen_fpr = (seen_energies <= threshold).mean()
        unseen_fpr = (unseen_energies <= threshold).mean()
        metrics = {"FPR": (seen_fpr + unseen_fpr) / 2, "unseen FPR": unseen_fpr}
        rows.append({"suite": task.suite, "half": task.half, "method": method} | metrics)
    return rows


def main() -> None:
    args = harness.create_parser(__doc__).parse_args()
    news_tasks = [task for task in list_field_tasks(args.data) if task.suite == "news"]
    for title, tasks in (("the suites", iter_tasks(args.data)), ("field news", news_tasks)):
        results = harness.run_cases(evaluate_task, product(tasks, range(args.seeds)))
        table = harness.pivot_by_suite(results, "FPR")
        peer_table = table[~table.index.str.startswith("recrush")]
        table.loc["recrush / best peer"] = table.loc["recrush"] / peer_table.min()
        harness.print_table(f"FPR on {title}", table, 4)
        harness.print_table("Unseen classes only", harness.pivot_by_suite(results, "unseen FPR"), 4)


if __name__ == "__main__":
    main()
