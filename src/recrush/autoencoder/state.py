"""The fitted state of an `Autoencoder`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.autoencoder.codec import Codec, EncodedDataset
from recrush.autoencoder.config import filter_kinds
from recrush.data.aliases import FieldLike, ItemsLike, Label
from recrush.data.input_spec import InputSpec
from recrush.data.items import Items, Texts
from recrush.data.pairs import matches_field_name
from recrush.errors import RecrushError
from recrush.nn.autoencoders.base import AutoencoderModule, TreeAutoencoderModule
from recrush.nn.autoencoders.registry import get_autoencoder_kind
from recrush.nn.collators.bilingual import BilingualCollator
from recrush.serialization.serializable import Serializable

# The column that holds a latent vector, in output records and in rows for another model.
LATENT_COLUMN_NAME = "code"


class Capability(Enum):
    """An operation that only some kinds support."""

    RECONSTRUCTION = auto()
    INTERPOLATION = auto()
    SAMPLING = auto()
    BILINGUAL_OPERATIONS = auto()
    PHRASES = auto()


_CAPABILITY_PREDICATES: dict[Capability, Callable[[type[AutoencoderModule]], bool]] = {
    Capability.RECONSTRUCTION: lambda module_class: module_class.RECONSTRUCTS_INPUT,
    Capability.INTERPOLATION: lambda module_class: module_class.RECONSTRUCTS_INPUT,
    Capability.SAMPLING: lambda module_class: module_class.SUPPORTS_SAMPLING,
    Capability.BILINGUAL_OPERATIONS: lambda module_class: module_class.REQUIRES_PAIRS,
    Capability.PHRASES: lambda module_class: issubclass(module_class, TreeAutoencoderModule),
}


@dataclass(frozen=True)
class TrainingSummary(Serializable, tag="autoencoder_training_summary"):
    """The sizes and the outcome of a training run.

    Attributes:
        record_count: Records that were read, before sampling.
        train_count: Items in the training set.
        holdout_count: Held-out items on which the metrics were computed.
        step_count: Optimization steps, over all phases.
        timed_out: Whether the time limit shortened a phase.
        stopped_early: Whether a phase ended because the validation loss reached a plateau.
        resumed: Whether training resumed from a checkpoint.
    """

    record_count: int
    train_count: int
    holdout_count: int
    step_count: int
    timed_out: bool
    stopped_early: bool
    resumed: bool


@dataclass(frozen=True)
class AutoencoderState(Serializable, tag="autoencoder_state"):
    """Everything that `Autoencoder.fit` produces.

    Attributes:
        input_spec: How to extract items from new records.
        codec: The network and its collator.
        center: The mean latent vector of the training items, shape (dimensions,).
        metrics: The metrics on the held-out items. Empty if none were held out.
        summary: The sizes and the outcome of the training run.
        classes: The labels of the classification head, if there is one.
        similarity_threshold: For a bilingual kind, the lowest similarity of a translation.
    """

    input_spec: InputSpec
    codec: Codec
    center: np.ndarray
    metrics: dict[str, int | float]
    summary: TrainingSummary
    classes: list[Label] | None = None
    similarity_threshold: float | None = None

    @property
    def kind(self) -> str:
        """The kind that was fitted, whatever the estimator's `kind` argument is now."""
        return get_autoencoder_kind(self.codec.module).partition("/")[0]

    @property
    def languages(self) -> list[str]:
        """The two languages of a bilingual kind. Empty for other kinds."""
        collator = self.codec.collator
        return collator.languages if isinstance(collator, BilingualCollator) else []

    def require_capability(self, capability: Capability) -> None:
        """Raise `RecrushError` unless the fitted kind supports `capability`."""
        predicate = _CAPABILITY_PREDICATES[capability]
        if not predicate(type(self.codec.module)):
            operation = capability.name.lower().replace("_", " ")
            raise RecrushError(
                f"kind={self.kind!r} does not support {operation}. "
                f"These kinds do: {', '.join(filter_kinds(predicate))}."
            )

    def require_classes(self) -> list[Label]:
        """Return the classification head's labels, or raise `RecrushError` if there is none."""
        if self.classes is None:
            raise RecrushError(
                "This autoencoder has no classifier. Fit it with classify=True, or --label."
            )
        return self.classes

    def get_bilingual_collator(self) -> BilingualCollator:
        """Return the collator, or raise `RecrushError` unless the kind is bilingual."""
        self.require_capability(Capability.BILINGUAL_OPERATIONS)
        assert isinstance(self.codec.collator, BilingualCollator)
        return self.codec.collator

    def get_language_index(self) -> int:
        """Return the index of the selected language, or raise `RecrushError` if there is none."""
        return self.get_bilingual_collator().get_language_index()

    def get_similarity_threshold(self) -> float:
        """Return `similarity_threshold`, or raise `RecrushError` unless the kind is bilingual."""
        self.require_capability(Capability.BILINGUAL_OPERATIONS)
        assert self.similarity_threshold is not None
        return self.similarity_threshold

    def with_language(self, language: str | None) -> Self:
        """Return a state that reads and writes `language`. None returns this state."""
        if language is None:
            return self
        collator = self.get_bilingual_collator()
        indices = [
            index
            for index, name in enumerate(collator.languages)
            if matches_field_name(name, str(language))
        ]
        if len(indices) != 1:
            names = " or ".join(map(repr, collator.languages))
            raise RecrushError(f"The language must be {names}, got {language!r}.")
        [index] = indices
        return replace(
            self,
            codec=replace(self.codec, collator=collator.with_language(index)),
            input_spec=replace(self.input_spec, fields=[collator.languages[index]]),
        )

    def require_text_input(self) -> None:
        """Raise `RecrushError` unless the autoencoder was fitted on texts."""
        if self.input_spec.reads_rows:
            raise RecrushError(
                "This operation requires an autoencoder that was fitted on texts, "
                "not on rows or images."
            )

    def select_texts(self, items: Items) -> Texts:
        """Return the texts in `items`, which `input_spec` extracted."""
        self.require_text_input()
        texts = self.input_spec.select_content(items)
        assert isinstance(texts, Texts)
        return texts

    def read_texts(self, items: ItemsLike, field: FieldLike = None) -> Texts:
        """Read all texts of a user's input into memory."""
        self.require_text_input()
        batches = self.input_spec.iter_items(items, field)
        return Texts.concatenate([self.select_texts(batch) for batch in batches])

    def prepare_dataset(self, items: Items) -> EncodedDataset:
        """Convert `items`, which `input_spec` extracted, to the form that `codec` takes."""
        return self.codec.prepare_dataset(self.input_spec.select_content(items))

    def encode(self, items: Items) -> Tensor:
        """Return the latent vectors, shape (item, dimensions). An empty item gets `center`."""
        return self.encode_dataset(self.prepare_dataset(items))

    def encode_dataset(self, dataset: EncodedDataset) -> Tensor:
        """Like `encode`, for the result of `prepare_dataset`."""
        latents = self.codec.encode(dataset)
        return latents.where(latents.isfinite(), torch.tensor(self.center))

    def normalize_latents(self, latents: np.ndarray) -> Tensor:
        """Center `latents` and scale them to unit length, for cosine similarity."""
        return functional.normalize(torch.from_numpy(latents - self.center))
