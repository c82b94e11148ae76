"""Filtering a parallel corpus in which 20% of the pairs are misaligned, and bitext mining."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks import harness
from benchmarks.autoencoders import common
from recrush import Autoencoder

VARIANTS = ("bivae", "bilingual-recursive, joint")


def evaluate_filtering(
    model: Autoencoder, english: np.ndarray, foreign: np.ndarray, foreign_indices: np.ndarray
) -> dict[str, float]:
    """Score `english[i]` against `foreign[foreign_indices[i]]`, with a length-ratio baseline."""
    is_aligned = foreign_indices == np.arange(len(foreign))
    pairs = list(zip(english, foreign[foreign_indices], strict=True))
    scores = model.score_pairs(pairs)
    log_lengths = np.log([[len(text) for text in pair] for pair in pairs])
    log_ratios = log_lengths[:, 0] - log_lengths[:, 1]
    baseline_scores = -abs(log_ratios - np.median(log_ratios))
    return {
        "AUROC": roc_auc_score(is_aligned, scores),
        "true pairs kept": (scores[is_aligned] >= model.cut_).mean(),
        "false pairs kept": (scores[~is_aligned] >= model.cut_).mean(),
        "AUROC of the length ratio": roc_auc_score(is_aligned, baseline_scores),
    }


def evaluate_mining(
    model: Autoencoder, english: np.ndarray, foreign: np.ndarray, rng: np.random.Generator
) -> dict[str, float]:
    """Mine two corpora, a third of each of which has its translation in the other."""
    order = rng.permutation(len(foreign))
    overlap_count = len(foreign) // 5
    english_indices = order[: 3 * overlap_count]
    foreign_indices = order[2 * overlap_count : 5 * overlap_count]
    pairs = model.mine(english[english_indices], foreign[foreign_indices])
    correct_count = (english_indices[pairs.first] == foreign_indices[pairs.second]).sum()
    return {"precision": correct_count / len(pairs.first), "recall": correct_count / overlap_count}


def main() -> None:
    args = common.parse_arguments(__doc__)
    filtering_rows = {}
    mining_rows = {}
    for language in ("de", "ru"):
        table = pd.read_parquet(args.data / f"parallel/en-{language}.parquet")
        test = table.query("split == 'test'")
        english = test.en.to_numpy(object)
        foreign = test[language].to_numpy(object)
        rng = np.random.default_rng(0)
        indices = np.arange(len(test))
        is_misaligned = rng.permutation(indices) < len(test) // 5
        shifts = {"any line": rng.integers(1, len(test), len(test)), "the next line": 1}
        for variant in VARIANTS:
            model = common.fit_bilingual_autoencoder(args, language, variant)
            for noise_type, shift in shifts.items():
                foreign_indices = np.where(is_misaligned, (indices + shift) % len(test), indices)
                filtering_rows[language, variant, noise_type] = evaluate_filtering(
                    model, english, foreign, foreign_indices
                )
            mining_rows[language, variant] = evaluate_mining(model, english, foreign, rng)
    harness.print_table("Cleaning", pd.DataFrame(filtering_rows).T)
    harness.print_table("Mining", pd.DataFrame(mining_rows).T)


if __name__ == "__main__":
    main()
