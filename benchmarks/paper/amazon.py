"""Amazon reviews: five stars against one star, learned from positive and unlabeled reviews."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from benchmarks import harness, peers, tasks
from benchmarks.paper import common, two_step
from recrush import Sieve
from recrush.data.items import Texts
from recrush.nn.crush_training import build_crush_phase
from recrush.nn.custom_scorer import compute_item_energies
from recrush.nn.layered import TEXT_NETWORK_NOTATION
from recrush.nn.network_spec import NamedNetworkSpec
from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.training import fork_seeded_rng

MARGIN = 0.85
PREVALENCES = (0.05, 0.5)
PAPER_F1 = {  # at each of PREVALENCES
    "Roc-SVM": (0.92, 0.89),
    "Roc-EM": (0.91, 0.90),
    "Spy-SVM": (0.92, 0.89),
    "NB-SVM": (0.92, 0.86),
    "NB-EM": (0.91, 0.86),
    "RCN, first 40 words": (0.90, 0.83),
}
PREFIX_WORD_COUNT = 40
EXAMPLE_COUNT = 4  # printed from each end of the ranking


def truncate_texts(texts: list[str]) -> list[str]:
    return [" ".join(text.split()[:PREFIX_WORD_COUNT]) for text in texts]


def format_extremes(energies: np.ndarray, texts: list[str], labels: np.ndarray) -> str:
    """Return one line for each review of lowest or highest finite energy."""
    valid_indices = np.flatnonzero(np.isfinite(energies))
    order = valid_indices[energies[valid_indices].argsort()]
    indices = [*order[:EXAMPLE_COUNT], *order[-EXAMPLE_COUNT:]]
    prefixes = truncate_texts([texts[index] for index in indices])
    return "\n".join(
        f"{energies[index]:8.3f}  {5 if labels[index] else 1} stars  {prefix}"
        for index, prefix in zip(indices, prefixes, strict=True)
    )


def evaluate_rcn(
    data_directory: Path, prevalence: float, seed: int, development: bool, step_count: int | None
) -> list[dict]:
    """Train the paper's network, and test it on review prefixes and on full reviews."""
    positives, unlabeled, test_texts, test_labels = tasks.load_review_split(
        data_directory, prevalence, seed, development=development
    )
    texts = Texts(positives + unlabeled)
    glove_path = min(data_directory.glob("glove/glove.6B.100d*"))
    spec = NamedNetworkSpec(TEXT_NETWORK_NOTATION, glove_path)
    factory = spec.create_factory(texts, None, SubwordEncoder())
    collator = factory.collator
    dataset = collator.encode_items(texts)
    train_indices = np.flatnonzero(collator.get_valid_mask(dataset))
    positive_indices = train_indices[train_indices < len(positives)]
    unlabeled_indices = train_indices[train_indices >= len(positives)]
    with fork_seeded_rng(seed, common.CPU):
        network = factory.build_network(positive_indices)
    step_count = step_count or factory.step_range.maximum
    phase = build_crush_phase(
        network, collator, dataset, positive_indices, unlabeled_indices, step_count, MARGIN
    )
    minutes = common.run_training(network, phase, seed)

    full_dataset = collator.encode_items(Texts(test_texts))
    prefix_dataset = replace(full_dataset, lengths=full_dataset.lengths.clamp(max=collator.length))
    rows = []
    for name, test_dataset in (("first 40 words", prefix_dataset), ("whole review", full_dataset)):
        indices = np.flatnonzero(collator.get_valid_mask(test_dataset))
        energies = np.full(len(test_texts), np.inf)
        energies[indices] = compute_item_energies(network, collator, test_dataset, indices)
        rows.append(
            {
                "method": f"RCN, {name}",
                "prevalence": prevalence,
                "F1": f1_score(test_labels, energies < MARGIN / 2),
                "minutes": minutes,
                "extremes": format_extremes(energies, test_texts, test_labels),
            }
        )
    return rows


def evaluate_baselines(
    data_directory: Path, prevalence: float, seed: int, development: bool
) -> list[dict]:
    """Evaluate the two-step methods, a linear model and the default sieve."""
    positives, unlabeled, test_texts, test_labels = tasks.load_review_split(
        data_directory, prevalence, seed, development=development
    )
    predictions = two_step.predict_with_all_methods(positives, unlabeled, test_texts, seed)
    # A linear model on the same 40 words. The test set is balanced, so the median is its threshold.
    energies = peers.compute_tfidf_energies(
        truncate_texts(positives), truncate_texts(unlabeled), truncate_texts(test_texts), 3
    )
    predictions["tf-idf, first 40 words, best half"] = energies < np.median(energies)
    sieve = Sieve(seed=seed).fit(positives, unlabeled=unlabeled)
    predictions["recrush's defaults"] = sieve.predict(test_texts)
    predictions["recrush's defaults, share=0.5"] = sieve.predict(test_texts, share=0.5)
    return [
        {"method": method, "prevalence": prevalence, "F1": f1_score(test_labels, predicted_labels)}
        for method, predicted_labels in predictions.items()
    ]


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument(
        "--development", action="store_true", help="evaluate on a development set, not the test set"
    )
    args = parser.parse_args()
    cached_rcn = common.cache_results(evaluate_rcn, args.cache)
    cached_baselines = common.cache_results(evaluate_baselines, args.cache)
    configurations = list(product([args.data], PREVALENCES, range(args.seeds), [args.development]))
    cases = [(cached_rcn, *configuration, args.steps) for configuration in configurations]
    cases += [(cached_baselines, *configuration) for configuration in configurations]
    results = harness.run_cases(harness.call_function, cases)

    table = results.pivot_table("F1", "method", "prevalence", sort=False)
    paper_table = pd.DataFrame(PAPER_F1, [f"paper's, {value}" for value in PREVALENCES]).T
    harness.print_table("F1, by prevalence in the unlabeled set", table.join(paper_table))
    print(f"\nThe longest training took {results.minutes.max():.1f} CPU minutes.")
    print("\nThe first 40 words of the test reviews of lowest and highest energy")
    print(results.extremes[0])


if __name__ == "__main__":
    main()
