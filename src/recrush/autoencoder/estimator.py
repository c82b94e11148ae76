"""The `Autoencoder` estimator."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from numbers import Real
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from recrush.autoencoder import bitext, operations, search, visualization, word_search
from recrush.autoencoder.bitext import DEFAULT_MARGIN, MinedPairs
from recrush.autoencoder.codec import DecodedItems
from recrush.autoencoder.config import AutoencoderConfig, SettingValue
from recrush.autoencoder.fit_inputs import (
    DEFAULT_VALIDATION_FRACTION,
    ValidationLike,
    check_supervision,
    load_fit_inputs,
)
from recrush.autoencoder.phrases import Phrases
from recrush.autoencoder.search import Neighbors
from recrush.autoencoder.state import AutoencoderState, Capability
from recrush.autoencoder.summary import format_summary
from recrush.autoencoder.training import AutoencoderTrainer, AutoencoderTrainerConfig
from recrush.base import BaseEstimator, get_fitted_state
from recrush.data.aliases import (
    ColumnTypesLike,
    FieldLike,
    ItemLike,
    ItemsLike,
    Label,
    LabelsLike,
    PairsLike,
)
from recrush.data.input_options import InputOptions
from recrush.data.labels import LabelReader
from recrush.errors import RecrushError
from recrush.features.neighbors import find_nearest_neighbors
from recrush.io.readers.in_memory import wrap_single_item
from recrush.nn.collators.word_vectors import write_word_vectors
from recrush.serialization.serializable import JsonValue
from recrush.training.checkpoint import Checkpoint
from recrush.training.devices import resolve_device
from recrush.utils.atomic import AtomicWriter

if TYPE_CHECKING:
    from sklearn.utils import Tags

DEFAULT_MINUTES = 9.5
MAX_MINUTES = 1_000_000
# The constructor arguments that a saved model keeps, besides `seed`.
SAVED_ARGUMENT_NAMES = (
    "kind",
    "dimensions",
    "classify",
    "steps",
    "minutes",
    "settings",
    "vectors",
    "encoder",
)


class Autoencoder(BaseEstimator[AutoencoderState], tag="autoencoder"):
    """Learns a latent vector (a code) for each item, from which the item can be reconstructed.

    It is also a scikit-learn transformer. Decoded items have the form of the training items:
    texts, dicts for table rows, or an array for vectors and images.

    Args:
        kind: The architecture. For vectors, tables, images and bags of words: "linear", "deep",
            "stacked", "sparse", "denoising", "contractive", "reconstruction-contractive" or "vae".
            For word sequences: "recurrent", "deconv", "skip-thought", "vae", "hybrid-vae",
            "adversarial", "tsdae" or "recursive". For pairs of translations: "bivae" or
            "bilingual-recursive".
        dimensions: The size of a latent vector. Each kind has its own default.
        classify: Whether to also train a classifier on the latent vectors, from the labels that
            `fit` receives.
        vectors: A GloVe or word2vec text file that initializes the word embeddings.
        encoder: For "tsdae": the hub name or directory of a BERT-like model to fine-tune.
        settings: The kind's hyperparameters, by name, such as `{"noise": 0.5}`.
        steps: The number of training batches. The default grows with the number of items.
        minutes: The time limit for training. When it is reached, training takes fewer steps.
        checkpoint: A directory for checkpoints, from which another process can resume training.
        seed: The random seed. The same seed and data give the same model on the same CPU.
        device: "auto", "cpu" or "cuda".
        progress: Whether to show progress bars. By default, they are shown in a terminal.

    Examples:
        >>> import numpy as np
        >>> vectors = np.random.default_rng(0).normal(size=(50, 2)) @ np.ones((2, 6))
        >>> autoencoder = Autoencoder("linear", 2).fit(vectors)
        >>> codes = autoencoder.encode(vectors)
        >>> codes.shape
        (50, 2)
        >>> np.allclose(autoencoder.decode(codes), vectors, atol=1e-3)
        True
    """

    # The progress of an interrupted `fit`, which the next call resumes.
    _checkpoint: Checkpoint | None = None

    def __init__(
        self,
        kind: str = "deep",
        dimensions: int | None = None,
        *,
        classify: bool = False,
        vectors: str | PathLike[str] | None = None,
        encoder: str | PathLike[str] | None = None,
        settings: Mapping[str, SettingValue] | None = None,
        steps: int | None = None,
        minutes: float = DEFAULT_MINUTES,
        checkpoint: str | PathLike[str] | None = None,
        seed: int = 0,
        device: str = "auto",
        progress: bool | None = None,
    ) -> None:
        """Store the arguments. `fit` validates them."""
        self.kind = kind
        self.dimensions = dimensions
        self.classify = classify
        self.vectors = vectors
        self.encoder = encoder
        self.settings = settings
        self.steps = steps
        self.minutes = minutes
        self.checkpoint = checkpoint
        self.seed = seed
        self.device = device
        self.progress = progress

    @property
    def measures_(self) -> dict[str, float]:
        """The result of `measure` on the held-out items. Empty if none were held out.

        A bilingual kind adds "found": the fraction of held-out texts whose nearest neighbor in the
        other language is their translation.
        """
        return get_fitted_state(self).metrics

    @property
    def centre_(self) -> np.ndarray:
        """The mean latent vector of the training items, shape (dimensions,)."""
        return get_fitted_state(self).center

    @property
    def cut_(self) -> float:
        """For a bilingual kind: the `score_pairs` threshold at which a pair is a translation."""
        threshold = get_fitted_state(self).similarity_threshold
        if threshold is None:
            raise AttributeError("cut_ requires a bilingual kind.")
        return threshold

    @property
    def classes_(self) -> list[Label] | None:
        """The classifier's labels, in the order of `predict_proba`. None without a classifier."""
        return get_fitted_state(self).classes

    @property
    def columns_(self) -> dict[str, str]:
        """The type of each column of the training table. Empty for texts."""
        return get_fitted_state(self).input_spec.column_types

    @property
    def languages_(self) -> list[str]:
        """The two languages of a bilingual kind. Empty for other kinds."""
        return get_fitted_state(self).languages

    def fit(
        self,
        items: ItemsLike | PairsLike,
        labels: LabelsLike | None = None,
        *,
        groups: LabelsLike | None = None,
        languages: Sequence[str] = (),
        validation: ValidationLike = DEFAULT_VALIDATION_FRACTION,
        field: FieldLike = None,
        columns: ColumnTypesLike = None,
        day_first: bool | None = None,
    ) -> Self:
        """Train on `items`. After a `KeyboardInterrupt`, the same call resumes training.

        Args:
            items: Texts, a table, an array, images or a `Path`. For a bilingual kind, pairs.
            labels: With `classify`: one label per item (None for an unlabeled item), or the name
                of their column. Otherwise they are not used.
            groups: For "skip-thought": the document of each record, in the same form as `labels`.
            languages: For a bilingual kind: the two language names, if no columns provide them.
            validation: The items for early stopping, or the fraction of `items` to hold out, up to
                0.5. With 0 or None, there is no early stopping.
            field: The only column to read, or several text columns to concatenate.
            columns: Column types that override the inferred ones, such as `{"zip": "category"}`.
            day_first: Whether 01/02/2024 is the first of February. By default, it is inferred.

        Returns:
            This autoencoder.

        Raises:
            RecrushError: If an argument is invalid, the kind does not support these items, or there
                are fewer than three usable items.
        """
        architecture = create_architecture(self)
        trainer_config = self._create_trainer_config()
        check_supervision(
            architecture, classify=self.classify, labels=labels, groups=groups, languages=languages
        )
        tag_reader = LabelReader(labels if self.classify else groups, items)
        # A named label column is never an input, even if no classifier is trained.
        label_column = tag_reader.column or (labels if isinstance(labels, str) else None)
        sample, validation_input = load_fit_inputs(
            items,
            validation,
            options=InputOptions.from_arguments(field, columns, day_first, label_column),
            tag_reader=tag_reader,
            languages=languages,
            architecture=architecture,
            config=trainer_config,
        )
        trainer = AutoencoderTrainer(
            architecture, trainer_config, sample, validation_input, self._checkpoint
        )
        self._checkpoint = trainer.checkpoint
        self._state = trainer.fit()
        return self

    def encode(
        self, items: ItemsLike, *, language: str | None = None, field: FieldLike = None
    ) -> np.ndarray:
        """Compute the latent vector of each item, without noise.

        Args:
            items: Items of the same form as the training items.
            language: For a bilingual kind. By default, it is identified for each text.
            field: The column to read, if it is not the one used in training.

        Returns:
            A float32 array of shape (item, dimensions). An empty item gets `centre_`.

        Raises:
            RecrushError: If a record is invalid, or `language` is not one of `languages_`.
        """
        state = self._get_state(language)
        row_shape = (state.codec.dimensions,)
        return operations.apply_in_batches(state, state.encode_dataset, items, field, row_shape)

    def decode(
        self,
        codes: ArrayLike,
        temperature: float = 0.0,
        *,
        language: str | None = None,
        seed: int | None = None,
    ) -> DecodedItems:
        """Convert latent vectors to items.

        Args:
            codes: Latent vectors, shape (item, dimensions) or (dimensions,).
            temperature: 0 for greedy decoding of words, or a sampling temperature from 0.01 to 100.
            language: The output language, which a bilingual kind requires.
            seed: The seed for sampling words. The default is the autoencoder's `seed`.

        Returns:
            One item per latent vector.

        Raises:
            RecrushError: If `codes` has the wrong shape or is not finite, or another argument is
                invalid.
        """
        state = self._get_state(language)
        return operations.decode_latents(state, codes, temperature, self._resolve_seed(seed))

    def reconstruct(
        self, items: ItemsLike, *, language: str | None = None, field: FieldLike = None
    ) -> DecodedItems:
        """Encode and decode each item. A long text is reconstructed chunk by chunk.

        Args:
            items: Items of the same form as the training items.
            language: The language of the items, which a bilingual kind requires.
            field: The column to read, if it is not the one used in training.

        Returns:
            One reconstruction per item.

        Raises:
            RecrushError: If the kind is "skip-thought", or a record is invalid.
        """
        return operations.reconstruct_items(self._get_state(language), items, field)

    def energy(
        self, items: ItemsLike, *, language: str | None = None, field: FieldLike = None
    ) -> np.ndarray:
        """Compute the reconstruction error of each item.

        Args:
            items: Items of the same form as the training items.
            language: For a bilingual kind. By default, it is identified for each text.
            field: The column to read, if it is not the one used in training.

        Returns:
            The mean squared error per number, or the negative log-likelihood per word, shape
            (item,). An empty item gets NaN.

        Raises:
            RecrushError: If the kind is "skip-thought", or a record is invalid.
        """
        state = self._get_state(language)
        state.require_capability(Capability.RECONSTRUCTION)
        return operations.apply_in_batches(state, state.codec.compute_energy, items, field, ())

    def measure(self, items: ItemsLike, *, field: FieldLike = None) -> dict[str, float]:
        """Evaluate the autoencoder on `items`.

        Args:
            items: Items of the same form as the training items.
            field: The column to read, if it is not the one used in training.

        Returns:
            The mean "energy". A VAE adds its mean "kl" and its number of "active_units", and a VAE
            of texts the "bound" on a text's negative log-likelihood.

        Raises:
            RecrushError: If every item is empty.
        """
        return operations.compute_metrics(get_fitted_state(self), items, field, self.seed)

    def sample(self, n: int, temperature: float = 0.7, *, seed: int | None = None) -> DecodedItems:
        """Generate items by decoding latent vectors from the prior.

        Args:
            n: The number of items, up to 1,000,000.
            temperature: 0 for greedy decoding of words, or a sampling temperature from 0.01 to 100.
            seed: The default is the autoencoder's `seed`, so repeated calls give the same items.

        Returns:
            `n` items.

        Raises:
            RecrushError: If the kind is not "vae", "hybrid-vae" or "adversarial", or an argument
                is invalid.
        """
        state = get_fitted_state(self)
        return operations.sample_items(state, n, temperature, self._resolve_seed(seed))

    def interpolate(
        self, first: ItemLike, last: ItemLike, steps: int = 7, *, field: FieldLike = None
    ) -> DecodedItems:
        """Decode evenly spaced points on the line between two items' latent vectors.

        Args:
            first: The item at the start.
            last: The item at the end.
            steps: The number of points, including both ends.
            field: The column to read, if it is not the one used in training.

        Returns:
            `steps` items.

        Raises:
            RecrushError: If the kind is "skip-thought", `first` or `last` is not a single item, or
                `steps` is less than 2.
        """
        endpoints = [self.encode(wrap_single_item(item), field=field) for item in (first, last)]
        first_count, last_count = map(len, endpoints)
        if not first_count == last_count == 1:
            raise RecrushError(
                f"first and last must be one item each, got {first_count} and {last_count}."
            )
        state = get_fitted_state(self)
        return operations.interpolate_latents(state, np.concatenate(endpoints), steps, self.seed)

    def neighbours(
        self,
        queries: ItemsLike,
        items: ItemsLike,
        k: int = 5,
        *,
        language: str | None = None,
        into: str | None = None,
        field: FieldLike = None,
    ) -> Neighbors:
        """Find the nearest items of each query, by the cosine of their centered latent vectors.

        Args:
            queries: The items whose neighbors to find.
            items: The items to search.
            k: The number of neighbors per query.
            language: For a bilingual kind: the language of `queries`.
            into: For a bilingual kind: the language of `items`.
            field: The column to read, if it is not the one used in training.

        Returns:
            The named tuple `(indices, similarities)`: indices into `items` and their similarities,
            both of shape (query, k), nearest first.

        Raises:
            RecrushError: If `items` is empty, or `k` is less than 1.
        """
        state = get_fitted_state(self)
        operations.validate_count("k", k)
        query_vectors = state.normalize_latents(
            self.encode(queries, language=language, field=field)
        )
        item_vectors = state.normalize_latents(self.encode(items, language=into, field=field))
        if not len(item_vectors):
            raise RecrushError("There are no items to search.")
        similarities, indices = find_nearest_neighbors(
            query_vectors.numpy(), item_vectors.numpy(), k
        )
        return Neighbors(indices, similarities.clip(-1, 1))

    def map(
        self,
        items: ItemsLike,
        path: str | PathLike[str] | None = None,
        labels: Iterable[Label | None] | None = None,
        *,
        field: FieldLike = None,
    ) -> np.ndarray:
        """Embed the items in two dimensions, so that similar items are close.

        Args:
            items: Items of the same form as the training items.
            path: Where to write a self-contained HTML page that plots the points.
            labels: One label per item, which determines its color on the page.
            field: The column to read, if it is not the one used in training.

        Returns:
            The points, shape (item, 2).

        Raises:
            RecrushError: If `items` is empty, or `labels` has another length.
        """
        state = get_fitted_state(self)
        map_input = visualization.read_map_input(state, items, labels, field)
        points = visualization.compute_2d_embedding(
            state, map_input.items, seed=self.seed, progress=self.progress
        )
        if path is not None:
            page = visualization.render_map(state, map_input, points)
            with AtomicWriter() as atomic_writer:
                atomic_writer.stage_file(path).write_text(page, "utf-8")
        return points

    def predict(self, items: ItemsLike, *, field: FieldLike = None) -> np.ndarray:
        """Classify each item.

        Args:
            items: Items of the same form as the training items.
            field: The column to read, if it is not the one used in training.

        Returns:
            An object array of the most probable labels. An empty item gets None.

        Raises:
            RecrushError: If the autoencoder was fitted without `classify=True`.
        """
        probabilities = self.predict_proba(items, field=field)
        return operations.select_labels(get_fitted_state(self), probabilities)

    def predict_proba(self, items: ItemsLike, *, field: FieldLike = None) -> np.ndarray:
        """Compute the probability of each class for each item.

        Args:
            items: Items of the same form as the training items.
            field: The column to read, if it is not the one used in training.

        Returns:
            Shape (item, class), in the order of `classes_`. An empty item gets NaN.

        Raises:
            RecrushError: If the autoencoder was fitted without `classify=True`.
        """
        state = get_fitted_state(self)
        row_shape = (len(state.require_classes()),)
        predict = state.codec.predict_probabilities
        return operations.apply_in_batches(state, predict, items, field, row_shape)

    def phrases(
        self, items: ItemsLike, *, language: str | None = None, field: FieldLike = None
    ) -> Phrases:
        """Extract and encode every phrase of two or more words in the texts' trees.

        Args:
            items: Plain texts, or parse trees in brackets.
            language: For a bilingual kind. By default, it is identified for each text.
            field: The column to read, if it is not the one used in training.

        Returns:
            The named tuple `(texts, places, codes)`: each phrase, the index of the item that
            contains it, and its latent vector.

        Raises:
            RecrushError: If the kind is not "recursive" or "bilingual-recursive".
        """
        return search.read_phrases(self._get_state(language), items, field)

    def nearest_phrases(
        self,
        queries: ItemsLike,
        items: ItemsLike,
        k: int = 5,
        *,
        language: str | None = None,
        into: str | None = None,
        field: FieldLike = None,
    ) -> list[list[tuple[str, float]]]:
        """Find the nearest distinct phrases of each query, other than the query itself.

        Args:
            queries: The texts whose neighbors to find.
            items: The texts whose phrases to search.
            k: The number of phrases per query.
            language: For a bilingual kind: the language of `queries`.
            into: For a bilingual kind: the language of `items`.
            field: The column to read, if it is not the one used in training.

        Returns:
            For each query, up to `k` phrases with their cosine similarities, nearest first.

        Raises:
            RecrushError: If the kind is not recursive, or `items` contains no phrase.
        """
        return search.find_nearest_phrases(
            self._get_state(language), self._get_state(into), queries, items, k=k, field=field
        )

    def word_vectors(self, language: str | None = None) -> tuple[list[str], np.ndarray]:
        """Return the vocabulary and its vectors.

        Args:
            language: The vocabulary's language, which a bilingual kind requires.

        Returns:
            The words, most frequent first, and an array with one row per word.

        Raises:
            RecrushError: If the kind has no word embeddings.
        """
        return word_search.compute_word_vectors(self._get_state(language))

    def export_words(self, path: str | PathLike[str], language: str | None = None) -> None:
        """Write `word_vectors` in word2vec's text format.

        Args:
            path: The file to write.
            language: The vocabulary's language, which a bilingual kind requires.

        Raises:
            RecrushError: If the kind has no word embeddings.
        """
        words, vectors = self.word_vectors(language)
        with AtomicWriter() as atomic_writer:
            write_word_vectors(words, vectors, atomic_writer.stage_file(path))

    def nearest_words(
        self,
        words: ItemsLike | str,
        k: int = 5,
        *,
        language: str | None = None,
        into: str | None = None,
    ) -> list[list[tuple[str, float]]]:
        """Find the nearest vocabulary words of each word.

        Across languages, the order follows CSLS: a word that is close to many others ranks lower
        than its cosine similarity alone would rank it.

        Args:
            words: One word, or several.
            k: The number of neighbors per word.
            language: The language of `words`, which a bilingual kind requires.
            into: For a bilingual kind: the language to search. The default is the other one.

        Returns:
            For each word, up to `k` words with their cosine similarities, best first.

        Raises:
            RecrushError: If the kind has no word embeddings, or has none for one of `words`.
        """
        return word_search.find_nearest_words(
            get_fitted_state(self), words, k, source_language=language, target_language=into
        )

    def in_language(self, language: str | None) -> Self:
        """Return a view of a bilingual autoencoder that reads and writes one language.

        Args:
            language: One of `languages_`. With None, this autoencoder is returned.

        Returns:
            An autoencoder that shares this one's weights.

        Raises:
            RecrushError: If the kind is not bilingual, or `language` is not one of `languages_`.
        """
        state = self._get_state(language)
        if language is None:
            return self
        view = copy(self)
        view._state = state
        return view

    def score_pairs(self, pairs: PairsLike, *, field: FieldLike = None) -> np.ndarray:
        """Score pairs of texts as translations. Those at `cut_` or above are likely correct.

        Args:
            pairs: A list of pairs, a table, a `Path`, or two paths of line-aligned files. The
                languages may come in either order.
            field: The two columns, if the table has more than two of text.

        Returns:
            The cosine similarity of each pair. It is -1 if a text is empty, duplicates the other,
            or is in the other's language.

        Raises:
            RecrushError: If the kind is not bilingual, or the two columns cannot be identified.
        """
        return bitext.score_pairs(get_fitted_state(self), pairs, field)

    def rerank(
        self, source: str, candidates: ItemsLike, *, language: str | None = None
    ) -> list[tuple[str, float]]:
        """Sort the candidate translations of a text.

        Args:
            source: The text that was translated.
            candidates: Its candidate translations.
            language: The language of `source`. By default, it is identified from the text.

        Returns:
            The candidates with their `score_pairs` similarities, best first.

        Raises:
            RecrushError: If the kind is not bilingual.
        """
        return bitext.rerank_translations(get_fitted_state(self), source, candidates, language)

    def mine(
        self,
        first: ItemsLike,
        second: ItemsLike,
        margin: float = DEFAULT_MARGIN,
        *,
        field: FieldLike = None,
    ) -> MinedPairs:
        """Find the translations in two corpora. Of duplicate texts, only the first is matched.

        Args:
            first: Up to 1,000,000 texts in either language.
            second: Up to 1,000,000 texts in the other language.
            margin: The minimum ratio of a pair's similarity to the mean similarity of its texts'
                nearest neighbors, from 0 to 10.
            field: The column of the texts, if it cannot be inferred.

        Returns:
            The named tuple `(first, second, similarities, margins)`, highest margin first. `first`
            and `second` are indices into the corpora.

        Raises:
            RecrushError: If the kind is not bilingual, a corpus is empty or too large, or `margin`
                is out of range.
        """
        state = get_fitted_state(self)
        state.require_capability(Capability.BILINGUAL_OPERATIONS)
        first_texts = state.read_texts(first, field)
        second_texts = state.read_texts(second, field)
        return bitext.mine_translations(state, first_texts, second_texts, margin)

    # scikit-learn's transformer interface. Inheriting it would make scikit-learn a dependency.

    def transform(self, X: ItemsLike) -> np.ndarray:  # noqa: N803
        """Call `encode`, for scikit-learn.

        Args:
            X: The items.

        Returns:
            The latent vectors, shape (item, dimensions).
        """
        return self.encode(X)

    def fit_transform(
        self,
        X: ItemsLike,  # noqa: N803
        y: LabelsLike | None = None,
        *,
        groups: LabelsLike | None = None,
        languages: Sequence[str] = (),
        validation: ValidationLike = DEFAULT_VALIDATION_FRACTION,
        field: FieldLike = None,
        columns: ColumnTypesLike = None,
        day_first: bool | None = None,
    ) -> np.ndarray:
        """Call `fit` and then `encode`, for scikit-learn.

        Args:
            X: The items.
            y: The labels, which are used only with `classify`.
            groups: As in `fit`.
            languages: As in `fit`.
            validation: As in `fit`.
            field: As in `fit`.
            columns: As in `fit`.
            day_first: As in `fit`.

        Returns:
            The latent vectors of `X`, shape (item, dimensions).
        """
        self.fit(
            X,
            y,
            groups=groups,
            languages=languages,
            validation=validation,
            field=field,
            columns=columns,
            day_first=day_first,
        )
        return self.encode(X, field=field)

    def inverse_transform(self, X: ArrayLike) -> DecodedItems:  # noqa: N803
        """Call `decode`, for scikit-learn.

        Args:
            X: Latent vectors, shape (item, dimensions).

        Returns:
            One item per latent vector.
        """
        return self.decode(X)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Name the columns of `transform`'s result, for scikit-learn.

        Args:
            input_features: Ignored.

        Returns:
            An object array of "code0", "code1" and so on.
        """
        dimensions = get_fitted_state(self).codec.dimensions
        return np.array([f"code{index}" for index in range(dimensions)], object)

    def __sklearn_tags__(self) -> Tags:
        """Describe the accepted inputs to scikit-learn."""
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=["float32"]),
            input_tags=InputTags(string=True, dict=True, allow_nan=True),
        )

    def _get_state(self, language: str | None) -> AutoencoderState:
        return get_fitted_state(self).with_language(language)

    def _resolve_seed(self, seed: int | None) -> int:
        return self.seed if seed is None else seed

    def _create_trainer_config(self) -> AutoencoderTrainerConfig:
        if not (isinstance(self.minutes, Real) and 0 < self.minutes < MAX_MINUTES):
            raise RecrushError(
                f"minutes must be greater than 0 and less than {MAX_MINUTES:,}, "
                f"got {self.minutes!r}."
            )
        return AutoencoderTrainerConfig(
            seed=self.seed,
            device=resolve_device(self.device),
            progress=self.progress,
            steps=self.steps,
            timeout_seconds=60 * self.minutes,
            checkpoint_directory=Path(self.checkpoint) if self.checkpoint else None,
            classify=self.classify,
        )

    def _summarize(self) -> str:
        return format_summary(get_fitted_state(self))

    def _move_to_device(self, device: str) -> None:
        get_fitted_state(self).codec.to(resolve_device(device))

    def _get_saved_fields(self) -> dict[str, object]:
        arguments = {}
        for name in SAVED_ARGUMENT_NAMES:
            value = getattr(self, name)
            arguments[name] = fspath(value) if isinstance(value, PathLike) else value
        return {"seed": int(self.seed), "arguments": arguments, "state": get_fitted_state(self)}

    @classmethod
    def _from_saved_fields(
        cls, *, seed: int, arguments: dict[str, JsonValue], state: AutoencoderState
    ) -> Self:
        autoencoder = cls(seed=seed).set_params(**arguments)
        autoencoder._state = state
        return autoencoder


def create_architecture(autoencoder: Autoencoder) -> AutoencoderConfig:
    """Validate the constructor arguments that define the network of `autoencoder`."""
    return AutoencoderConfig(
        kind=str(autoencoder.kind).strip().lower(),
        dimensions=autoencoder.dimensions,
        vectors=autoencoder.vectors,
        encoder=autoencoder.encoder,
        settings=dict(autoencoder.settings or {}),
    )
