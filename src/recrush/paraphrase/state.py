"""The fitted state of a `Paraphrase` model."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from recrush.autoencoder.codec import Codec
from recrush.autoencoder.latent_features import LatentTextEncoder
from recrush.data.dataset import ExtractorFactory
from recrush.data.input_options import InputOptions
from recrush.data.items import Pairs
from recrush.encoders.sentence import PretrainedSentenceEncoder
from recrush.paraphrase.classifier import LogisticClassifier
from recrush.paraphrase.pair_features import compute_pair_features
from recrush.paraphrase.training_data import create_sentence_extractor, tokenize_pairs
from recrush.serialization.serializable import Serializable

DECISION_THRESHOLD = 0.5
OUTPUT_DECIMALS = 6


@dataclass(frozen=True)
class ParaphraseState(Serializable, tag="paraphrase_state"):
    """Everything that `Paraphrase.fit` produces.

    Attributes:
        tree_codec: The recursive autoencoder.
        encoder: The additional sentence encoder, if any.
        classifier: The logistic regression over the pair features.
        fields: The names of the two text columns of the training table.
        accuracy: The classifier's cross-validated accuracy.
        record_count: Records that were read, before filtering and sampling.
        pair_count: Pairs in the training set.
        positive_count: Training pairs that are paraphrases.
    """

    tree_codec: Codec
    encoder: PretrainedSentenceEncoder | LatentTextEncoder | None
    classifier: LogisticClassifier
    fields: list[str]
    accuracy: float
    record_count: int
    pair_count: int
    positive_count: int

    def get_extractor_factory(self, options: InputOptions) -> ExtractorFactory[Pairs]:
        """Return the factory of extractors for new records, which prefers the training columns."""
        return partial(create_sentence_extractor, options, self.fields)

    def predict_probabilities(self, pairs: Pairs) -> np.ndarray:
        """Return each pair's probability: 0 with an empty sentence, and 1 for identical words."""
        tokenized = tokenize_pairs(pairs)
        is_identical = np.array([first == second for first, second in tokenized], bool)
        is_complete = np.array([bool(first and second) for first, second in tokenized], bool)
        probabilities = (is_complete & is_identical).astype(float)
        indices = np.flatnonzero(is_complete & ~is_identical)
        if len(indices):
            features = compute_pair_features(
                pairs.take(indices), self.tree_codec, self.encoder, progress=False
            )
            probabilities[indices] = self.classifier.predict_probabilities(features)
        return probabilities

    def compute_score_columns(self, pairs: Pairs | None) -> dict[str, list[object]]:
        """Return the columns "probability" and "paraphrase". `pairs` is None for an empty batch."""
        probabilities = self.predict_probabilities(pairs) if pairs else np.empty(0)
        rounded = probabilities.round(OUTPUT_DECIMALS)
        return {
            "probability": rounded.tolist(),
            "paraphrase": (rounded >= DECISION_THRESHOLD).tolist(),
        }
