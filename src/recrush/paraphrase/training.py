"""Training of a paraphrase classifier on labeled pairs."""

import numpy as np

from recrush.autoencoder.estimator import Autoencoder
from recrush.autoencoder.latent_features import LatentTextEncoder
from recrush.base import get_fitted_state
from recrush.nn.subwords.words import split_words
from recrush.paraphrase.classifier import LogisticClassifier
from recrush.paraphrase.pair_features import PairEncoder, PairFeatures, compute_pair_features
from recrush.paraphrase.state import DECISION_THRESHOLD, ParaphraseState
from recrush.paraphrase.training_data import LabeledPairs

FOLD_COUNT = 5
# Cross-validation skips the remaining folds once it has evaluated this many pairs.
SUFFICIENT_EVALUATION_COUNT = 3000


def fit_paraphrase_model(
    data: LabeledPairs,
    encoder: PairEncoder | None,
    default_autoencoder: Autoencoder,
    *,
    seed: int,
    progress: bool | None,
) -> ParaphraseState:
    """Fit and cross-validate the classifier.

    Args:
        data: The training pairs.
        encoder: The user's encoder. A recursive autoencoder replaces `default_autoencoder`.
        default_autoencoder: An unfitted recursive autoencoder, to fit on the pairs' sentences.
        seed: The seed of the cross-validation folds.
        progress: Whether to show a progress bar.
    """
    if isinstance(encoder, LatentTextEncoder) and encoder.state.kind == "recursive":
        tree_codec = encoder.state.codec
        encoder = None
    else:
        first_texts, second_texts = data.pairs.columns
        # Sorting makes the result independent of the order of the two columns.
        sentences = sorted([*first_texts, *second_texts], key=split_words)
        tree_codec = get_fitted_state(default_autoencoder.fit(sentences, validation=0)).codec
    features = compute_pair_features(data.pairs, tree_codec, encoder, progress=progress)
    return ParaphraseState(
        tree_codec=tree_codec,
        encoder=encoder,
        classifier=LogisticClassifier.fit(features, data.labels),
        fields=list(data.pairs.names),
        accuracy=_cross_validate(features, data.labels, seed),
        record_count=data.record_count,
        pair_count=len(data.pairs),
        positive_count=int(data.labels.sum()),
    )


def _cross_validate(features: PairFeatures, labels: np.ndarray, seed: int) -> float:
    """Return the out-of-fold accuracy."""
    folds = np.random.default_rng(seed).permutation(len(labels)) % FOLD_COUNT
    is_correct: list[bool] = []
    for fold in range(FOLD_COUNT):
        if len(is_correct) >= SUFFICIENT_EVALUATION_COUNT:
            break
        train_indices = np.flatnonzero(folds != fold)
        holdout_indices = np.flatnonzero(folds == fold)
        classifier = LogisticClassifier.fit(features.take(train_indices), labels[train_indices])
        probabilities = classifier.predict_probabilities(features.take(holdout_indices))
        is_correct += ((probabilities >= DECISION_THRESHOLD) == labels[holdout_indices]).tolist()
    return float(np.mean(is_correct))
