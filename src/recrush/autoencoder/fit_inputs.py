"""Validation and loading of the arguments of `Autoencoder.fit`."""

from collections.abc import Sequence
from numbers import Real
from typing import cast

from recrush.autoencoder.bitext_training import load_pairs
from recrush.autoencoder.config import AutoencoderConfig
from recrush.autoencoder.training import AutoencoderTrainerConfig
from recrush.autoencoder.training_data import (
    ItemSample,
    load_training_items,
    load_validation_items,
    split_into_sentences,
)
from recrush.data.aliases import ItemsLike, LabelsLike, PairsLike
from recrush.data.dataset import RecordDataset
from recrush.data.input_options import InputOptions
from recrush.data.items import Pairs, Texts
from recrush.data.labels import LabelReader
from recrush.data.pairs import create_pair_dataset
from recrush.errors import RecrushError

DEFAULT_VALIDATION_FRACTION = 0.05
MAX_VALIDATION_FRACTION = 0.5

type ValidationLike = ItemsLike | PairsLike | float | None


def check_supervision(
    architecture: AutoencoderConfig,
    *,
    classify: bool,
    labels: LabelsLike | None,
    groups: LabelsLike | None,
    languages: Sequence[str],
) -> None:
    """Raise `RecrushError` if the labels, groups or languages do not suit the kind."""
    kind = architecture.kind
    if groups is not None and not architecture.predicts_context:
        raise RecrushError(f"groups= requires kind='skip-thought', got kind={kind!r}.")
    if classify and labels is None:
        raise RecrushError("classify=True requires labels.")
    if classify and (architecture.predicts_context or architecture.is_bilingual):
        raise RecrushError(
            f"kind={kind!r} does not support labels. "
            "Use the fitted autoencoder as the encoder of a Router."
        )
    if languages and not architecture.is_bilingual:
        raise RecrushError(f"languages= requires a bilingual kind, got kind={kind!r}.")


def load_fit_inputs(
    items: ItemsLike | PairsLike,
    validation: ValidationLike,
    *,
    options: InputOptions,
    tag_reader: LabelReader,
    languages: Sequence[str],
    architecture: AutoencoderConfig,
    config: AutoencoderTrainerConfig,
) -> tuple[ItemSample, ItemSample | float]:
    """Return the training items, and the validation items or the fraction to hold out.

    `tag_reader` reads the labels or the groups.
    """
    create_dataset = create_pair_dataset if architecture.is_bilingual else RecordDataset.from_items
    header_hints = (*options.named_columns, *languages)
    validation_input: RecordDataset | float
    if validation is None or isinstance(validation, int | float | Real):
        validation_input = _validate_fraction(cast("float", validation or 0))
    else:
        validation_input = create_dataset(validation, header_hints)
    dataset = create_dataset(items, header_hints)

    if architecture.is_bilingual:
        sample = load_pairs(dataset, options, languages, config.seed)
        if not isinstance(validation_input, RecordDataset):
            return sample, validation_input
        assert isinstance(sample.items, Pairs)
        return sample, load_pairs(validation_input, options, sample.items.names, 0)

    sample = load_training_items(
        dataset, options, tag_reader, architecture, seed=config.seed, progress=config.progress
    )
    splits_sentences = architecture.predicts_context and isinstance(sample.items, Texts)
    if splits_sentences:
        sample = split_into_sentences(sample, has_groups=tag_reader.is_given)
    if not isinstance(validation_input, RecordDataset):
        return sample, validation_input
    validation_sample = load_validation_items(validation_input, options, sample.input_spec)
    if splits_sentences:
        validation_sample = split_into_sentences(validation_sample, has_groups=False)
    return sample, validation_sample


def _validate_fraction(fraction: float) -> float:
    if not 0 <= fraction <= MAX_VALIDATION_FRACTION:
        raise RecrushError(
            f"validation must be items, or a fraction from 0 to {MAX_VALIDATION_FRACTION}, "
            f"got {fraction}."
        )
    return fraction
