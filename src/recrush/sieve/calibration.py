"""Calibrate a sieve on the out-of-fold energies of its training data."""

from dataclasses import replace

from recrush.calibration.calibrator import Calibration
from recrush.calibration.thresholds import compute_min_positive_count
from recrush.inference.row_scorer import RowScorer
from recrush.inference.scorer import Scorer
from recrush.sieve.fit_result import FitResult
from recrush.sieve.state import PrevalenceEstimate

# Embeddings place unseen classes far from the positives, so a looser threshold adds about as many
# false positives as it removes false negatives, and keeps positive subclasses that the training
# data lacks. Negatives that lie close to the positives still tighten it.
EMBEDDING_RECALL = 0.98


def fit_calibration(result: FitResult[Scorer], *, is_anomaly_detection: bool) -> Calibration:
    """Fit the calibration, and select the recall of its default threshold."""
    positive_energies = result.positives.energies
    negative_energies = result.negatives.energies
    if is_anomaly_detection:
        # A few known anomalies say little about the boundary of the normal items.
        negative_energies = negative_energies[:0]
    calibration = Calibration.fit(positive_energies, negative_energies, result.unlabeled.energies)
    if (
        _uses_embeddings(result.scorer)
        and len(negative_energies)
        and len(positive_energies) >= compute_min_positive_count(EMBEDDING_RECALL)
    ):
        return replace(calibration, recall=EMBEDDING_RECALL)
    return calibration


def estimate_prevalence(
    calibration: Calibration, result: FitResult[Scorer], sample_size: int
) -> PrevalenceEstimate | None:
    """Estimate the fraction of positives among the `sample_size` sampled unlabeled items."""
    if sample_size == 0 or (calibration.has_unlabeled and not calibration.has_estimates):
        return None
    counts = calibration.estimate_positive_count(result.unlabeled.energies, result.unlabeled_counts)
    low, estimate, high = ((result.positive_copy_count + count) / sample_size for count in counts)
    return PrevalenceEstimate(low, estimate, high)


def _uses_embeddings(scorer: Scorer) -> bool:
    if not isinstance(scorer, RowScorer):
        return False
    return bool(scorer.feature_extractor.table_encoder.vector_scalers)
