"""The `Paraphrase` estimator."""

from os import PathLike
from typing import Self

import numpy as np

from recrush.autoencoder.as_encoder import load_text_encoder
from recrush.autoencoder.estimator import Autoencoder
from recrush.base import BaseEstimator, get_fitted_state
from recrush.data.aliases import FieldLike, LabelsLike, PairsLike
from recrush.data.input_options import InputOptions
from recrush.data.labels import LabelReader
from recrush.data.pairs import create_pair_dataset
from recrush.paraphrase.state import DECISION_THRESHOLD, ParaphraseState
from recrush.paraphrase.training import fit_paraphrase_model
from recrush.paraphrase.training_data import LABEL_COLUMN_NAMES, load_labeled_pairs
from recrush.training.devices import resolve_device
from recrush.utils.validation import validate_seed

DEFAULT_STEPS = 300


class Paraphrase(BaseEstimator[ParaphraseState], tag="paraphrase"):
    """Learns from labeled pairs how likely two sentences are to have the same meaning.

    A sentence is plain text or a parse tree in brackets. The model is a logistic regression over
    lexical overlap and the phrase vectors of a recursive autoencoder.

    Args:
        encoder: The hub name or directory of a sentence encoder, or a fitted `Autoencoder` or its
            directory, whose vectors become additional features. A "recursive" autoencoder replaces
            the one that `fit` would train.
        vectors: A GloVe or word2vec text file, for the words of the recursive autoencoder.
        steps: The number of training batches of the recursive autoencoder. The default is 300.
        seed: The random seed. The same seed and data give the same model on the same CPU.
        device: "auto", "cpu" or "cuda".
        progress: Whether to show progress bars. By default, they are shown in a terminal.

    Examples:
        >>> goods = ["oil", "gold", "wheat", "rice", "steel", "tea"]
        >>> same = [(f"{good} prices fell", f"the prices of {good} fell") for good in goods]
        >>> different = [(f"{good} prices fell", "please add more garlic") for good in goods]
        >>> model = Paraphrase(steps=1).fit(same + different, [1] * 6 + [0] * 6)
        >>> model.predict([("corn prices fell", "the prices of corn fell")]).tolist()
        [True]
    """

    def __init__(
        self,
        encoder: str | PathLike[str] | Autoencoder | None = None,
        *,
        vectors: str | PathLike[str] | None = None,
        steps: int | None = None,
        seed: int = 0,
        device: str = "auto",
        progress: bool | None = None,
    ) -> None:
        """Store the arguments. `fit` validates them."""
        self.encoder = encoder
        self.vectors = vectors
        self.steps = steps
        self.seed = seed
        self.device = device
        self.progress = progress

    @property
    def accuracy_(self) -> float:
        """The classifier's cross-validated accuracy on the training pairs."""
        return get_fitted_state(self).accuracy

    def fit(
        self, pairs: PairsLike, labels: LabelsLike | None = None, *, field: FieldLike = None
    ) -> Self:
        """Train on labeled pairs. Pairs without a label or with an empty sentence are skipped.

        Args:
            pairs: A list of pairs, a table or a `Path`.
            labels: One label per pair (yes or no, 1 or 0, true or false), or the name of their
                column. By default, a column such as "label" or "is_duplicate" is used.
            field: The two columns of sentences, if the table has more than two of text.

        Returns:
            This model.

        Raises:
            RecrushError: If the columns cannot be identified, a label is not binary, a sentence has
                more than 1,000 words, or a class has fewer than five pairs.
        """
        validate_seed(self.seed)
        label_reader = LabelReader(labels, pairs)
        options = InputOptions.from_arguments(field, label_column=label_reader.column)
        dataset = create_pair_dataset(pairs, (*options.named_columns, *LABEL_COLUMN_NAMES))
        encoder = load_text_encoder(self.encoder, self.device)
        data = load_labeled_pairs(dataset, options, label_reader, self.seed)
        default_autoencoder = Autoencoder(
            "recursive",
            vectors=self.vectors,
            steps=DEFAULT_STEPS if self.steps is None else self.steps,
            seed=self.seed,
            device=self.device,
            progress=self.progress,
        )
        self._state = fit_paraphrase_model(
            data, encoder, default_autoencoder, seed=self.seed, progress=self.progress
        )
        return self

    def probability(self, pairs: PairsLike, *, field: FieldLike = None) -> np.ndarray:
        """Compute the probability that each pair is a paraphrase.

        Args:
            pairs: A list of pairs, a table or a `Path`.
            field: The two columns of sentences, if they are not those used in training.

        Returns:
            Shape (pair,). A pair with identical words gets 1, and one with an empty sentence 0.

        Raises:
            RecrushError: If the columns cannot be identified, or a sentence has more than 1,000
                words.
        """
        state = get_fitted_state(self)
        options = InputOptions.from_arguments(field)
        dataset = create_pair_dataset(pairs, options.named_columns or state.fields)
        probabilities = [
            state.predict_probabilities(batch_pairs)
            for _, batch_pairs in dataset.iter_batches(state.get_extractor_factory(options))
        ]
        return np.concatenate([np.empty(0), *probabilities])

    def predict(self, pairs: PairsLike, *, field: FieldLike = None) -> np.ndarray:
        """Decide whether each pair is a paraphrase.

        Args:
            pairs: A list of pairs, a table or a `Path`.
            field: The two columns of sentences, if they are not those used in training.

        Returns:
            A Boolean array that is true where `probability` is at least 0.5.

        Raises:
            RecrushError: In the same cases as `probability`.
        """
        return self.probability(pairs, field=field) >= DECISION_THRESHOLD

    def _summarize(self) -> str:
        state = get_fitted_state(self)
        prevalence = state.positive_count / state.pair_count
        lines = [
            f"Fitted on {state.pair_count:,} pairs from {state.record_count:,} records; "
            f"{prevalence:.0%} are paraphrases.",
            f"Cross-validated accuracy: {state.accuracy:.1%}.",
        ]
        if state.encoder:
            lines.append(f"Sentence encoder: {state.encoder.name}.")
        return "\n".join(lines)

    def _move_to_device(self, device: str) -> None:
        state = get_fitted_state(self)
        state.tree_codec.to(resolve_device(device))
        if state.encoder:
            state.encoder.to(device)

    def _get_saved_fields(self) -> dict[str, object]:
        return {"seed": int(self.seed), "state": get_fitted_state(self)}

    @classmethod
    def _from_saved_fields(cls, *, seed: int, state: ParaphraseState) -> Self:
        model = cls(seed=seed)
        model._state = state
        return model
