"""Choose how a router combines a row's text with its other columns."""

from dataclasses import replace

import numpy as np

from recrush.calibration.calibrator import DEFAULT_RECALL
from recrush.calibration.false_accepts import MAX_FALSE_ACCEPT_RATE
from recrush.calibration.probabilities import compute_log_likelihood, fit_inverse_temperature
from recrush.router.folds import NEGATIVE_CLASS, HoldoutLogEnergies
from recrush.router.state import TextMixture

# Candidates for a text's weight in a row's log energy, in order of preference.
TEXT_WEIGHTS = (0.5, 0.75, 0.25, 0.9, 0.1)
LIKELIHOOD_TOLERANCE = 0.05  # nats per item


def fit_text_mixture(
    texts: HoldoutLogEnergies,
    rows: HoldoutLogEnergies,
    is_empty: np.ndarray,
    class_indices: np.ndarray,
) -> TextMixture:
    """Return the most even mixture that predicts the held-out `class_indices` nearly best.

    Its offsets map the threshold that each part would have alone to that of the weighted mean.

    Args:
        texts: The log energies of the texts.
        rows: Those of the other columns.
        is_empty: Which held-out texts are empty.
        class_indices: Each held-out item's class, or `NEGATIVE_CLASS`.
    """
    has_class = class_indices != NEGATIVE_CLASS
    class_indices = class_indices[has_class]
    is_empty = is_empty[has_class]
    text_log_energies = texts.all_classes[has_class]
    row_log_energies = rows.all_classes[has_class]
    text_minima = np.zeros(1) if is_empty.all() else text_log_energies[~is_empty].min(1)
    text_median = float(np.median(text_minima))
    text_log_energies[is_empty] = text_median

    def compute_mean(text_weight: float) -> np.ndarray:
        return text_weight * text_log_energies + (1 - text_weight) * row_log_energies

    likelihoods = np.array(
        [_compute_mean_likelihood(compute_mean(weight), class_indices) for weight in TEXT_WEIGHTS]
    )
    text_weight = TEXT_WEIGHTS[np.argmax(likelihoods >= likelihoods.max() - LIKELIHOOD_TOLERANCE)]
    mean_threshold = _compute_threshold(compute_mean(text_weight).min(1))
    text_threshold = _compute_threshold(text_minima)
    if texts.synthetic is not None:
        limit = float(np.quantile(texts.synthetic.min(1), MAX_FALSE_ACCEPT_RATE))
        text_threshold = min(text_threshold, max(limit, text_median))
    return TextMixture(
        text_weight=text_weight,
        empty_log_energy=text_median,
        text_offset=mean_threshold - text_threshold,
        row_offset=mean_threshold - _compute_threshold(row_log_energies.min(1)),
    )


def mix_log_energies(
    mixture: TextMixture, texts: HoldoutLogEnergies, rows: HoldoutLogEnergies, is_empty: np.ndarray
) -> HoldoutLogEnergies:
    """Return the log energies of whole rows. A synthetic text gets a held-out row's columns."""
    mixed = HoldoutLogEnergies(
        mixture.combine(texts.all_classes, is_empty, rows.all_classes),
        mixture.combine(texts.other_classes, is_empty, rows.other_classes),
    )
    if texts.synthetic is None:
        return mixed
    count = len(texts.synthetic)
    row_log_energies = rows.all_classes[np.arange(count) % len(rows.all_classes)]
    synthetic = mixture.combine(texts.synthetic, np.zeros(count, bool), row_log_energies)
    return replace(mixed, synthetic=synthetic)


def _compute_mean_likelihood(log_energies: np.ndarray, class_indices: np.ndarray) -> float:
    energies = np.exp(log_energies)
    inverse_temperature = fit_inverse_temperature(energies, class_indices)
    return compute_log_likelihood(energies, class_indices, inverse_temperature) / len(class_indices)


def _compute_threshold(log_energies: np.ndarray) -> float:
    return float(np.quantile(log_energies, DEFAULT_RECALL))
