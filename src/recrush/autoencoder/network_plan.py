"""Selection of the collator and the network for an architecture and its training items."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch

from recrush.autoencoder.codec import EncodedDataset
from recrush.autoencoder.config import (
    AUTOENCODER_KINDS,
    COLLATOR_SETTING_TYPES,
    AutoencoderConfig,
    InputType,
    get_module_classes,
    get_setting_types,
)
from recrush.autoencoder.initialization import (
    Initializer,
    PretrainedInitializer,
    RandomInitializer,
    WordVectorInitializer,
)
from recrush.data.column_types import Column
from recrush.data.items import Pairs, Rows, Texts
from recrush.errors import RecrushError
from recrush.nn.autoencoders.base import AutoencoderModule
from recrush.nn.autoencoders.bilingual_base import BilingualAutoencoderModule
from recrush.nn.autoencoders.sequence_base import SequenceAutoencoderModule
from recrush.nn.collators.bag_of_words import BagOfWordsCollator
from recrush.nn.collators.base import InvertibleCollator
from recrush.nn.collators.bilingual import BilingualCollator
from recrush.nn.collators.images import ImageCollator
from recrush.nn.collators.table import TableCollator
from recrush.nn.collators.token_ids import TokenizerName, WordVocabulary
from recrush.nn.collators.trees import TreeCollator
from recrush.nn.collators.word_vectors import WordVectors

DEFAULT_VOCABULARY_SIZE = 10_000
DEFAULT_BAG_OF_WORDS_SIZE = 2000
MAX_PARAMETER_COUNT = 500_000_000
# A network whose sizes are all at most this cannot exceed MAX_PARAMETER_COUNT.
MAX_UNCHECKED_SIZE = 512
# The number of values in the sample that data-dependent initialization reads.
MAX_INITIALIZATION_VALUES = 50_000_000
# Kinds whose default latent size is at most this are undercomplete; the others are overcomplete.
MAX_UNDERCOMPLETE_DIMENSIONS = 64


@dataclass(frozen=True)
class NetworkPlan:
    """A fitted collator, and the means to build the network that reads its batches.

    Attributes:
        module_class: The class of the network.
        collator: The collator, fitted on the training items.
        dataset: The training items, encoded by `collator`.
        build_module: Builds and initializes the network, given the indices of the items that
            initialization may read.
        finalize_module: Completes the network after training.
    """

    module_class: type[AutoencoderModule]
    collator: InvertibleCollator
    dataset: EncodedDataset
    build_module: Callable[[np.ndarray], AutoencoderModule]
    finalize_module: Callable[[AutoencoderModule], None] = lambda module: None


def plan_network(
    config: AutoencoderConfig, items: Texts | Rows | Pairs | np.ndarray, columns: list[Column]
) -> NetworkPlan:
    """Fit a collator on `items`, and select the network of `config.kind` for them.

    Args:
        config: The architecture.
        items: The result of `get_collator_input`. An array holds images.
        columns: The columns of `items`, if they are rows.

    Raises:
        RecrushError: If the kind, a setting or the word vectors do not apply to these items.
    """
    if isinstance(items, Texts) and config.supports_input(InputType.WORDS):
        return _plan_sequence_network(config, items)
    if isinstance(items, Texts) and config.supports_input(InputType.TREES):
        return _plan_tree_network(config, items)
    if config.is_text_only and not isinstance(items, Pairs):
        raise RecrushError(
            f"kind={config.kind!r} requires texts. "
            f"For these items, choose from: {_format_kinds(InputType.FLAT)}."
        )
    if config.vectors:
        raise RecrushError(
            "vectors= requires texts and one of these kinds: "
            f"{_format_kinds(InputType.WORDS, InputType.TREES)}. Got kind={config.kind!r}."
        )
    if isinstance(items, Pairs):
        return _plan_bilingual_network(config, items)
    return _plan_vector_network(config, items, columns)


def _plan_vector_network(
    config: AutoencoderConfig, items: Texts | Rows | np.ndarray, columns: list[Column]
) -> NetworkPlan:
    module_class = get_module_classes(config.kind)[InputType.FLAT]
    collator = _fit_vector_collator(config, items, columns)
    dataset = collator.encode_items(items)
    input_size = collator.sample_batch(dataset, torch.arange(1)).shape[1]
    dimensions = config.dimensions or _choose_dimensions(module_class, input_size)

    def build_module(train_indices: np.ndarray) -> AutoencoderModule:
        module = _create_module(
            config,
            module_class,
            input_size,
            dimensions=dimensions,
            is_bag_of_words=isinstance(items, Texts),
        )
        order = torch.randperm(len(train_indices))[: MAX_INITIALIZATION_VALUES // input_size]
        sample_indices = torch.from_numpy(train_indices)[order]
        module.initialize_from_batch(collator.sample_batch(dataset, sample_indices))
        return module

    return NetworkPlan(module_class, collator, dataset, build_module)


def _fit_vector_collator(
    config: AutoencoderConfig, items: Texts | Rows | np.ndarray, columns: list[Column]
) -> InvertibleCollator:
    if isinstance(items, Texts):
        _check_collator_settings(config, ["words"])
        vocabulary_size = config.get_integer_setting("words", DEFAULT_BAG_OF_WORDS_SIZE)
        return BagOfWordsCollator.fit(items, vocabulary_size)
    if isinstance(items, np.ndarray):
        _check_collator_settings(config, ["side"])
        return ImageCollator.fit(items)
    _check_collator_settings(config, [])
    return TableCollator.fit(items, columns)


def _choose_dimensions(module_class: type[AutoencoderModule], input_size: int) -> int:
    """Return the default latent size. An undercomplete one must be smaller than the input."""
    default = module_class.DEFAULTS.dimensions
    if default > MAX_UNDERCOMPLETE_DIMENSIONS:
        return min(default, 8 * input_size)
    return min(default, (input_size + 1) // 2)


def _plan_sequence_network(config: AutoencoderConfig, texts: Texts) -> NetworkPlan:
    input_type = InputType.PRETRAINED if config.encoder else InputType.WORDS
    module_class = get_module_classes(config.kind)[input_type]
    max_length = config.get_integer_setting("length", module_class.DEFAULTS.length)
    initializer = _create_initializer(config, module_class, texts, max_length)
    collator = initializer.collator
    dataset = collator.encode_items(texts)
    if "length" not in config.settings:
        # Leave a margin for texts that are longer than any in the training set.
        longest = int(collator.get_item_lengths(dataset).max())
        collator = collator.with_length(min(max_length, 2 * longest + 4))

    def build_module(train_indices: np.ndarray) -> AutoencoderModule:
        module = _create_module(
            config,
            module_class,
            collator.vocabulary_size,
            length=collator.length,
            **initializer.module_arguments,
        )
        assert isinstance(module, SequenceAutoencoderModule)
        module.initialize_from_counts(collator.count_tokens(dataset, train_indices))
        initializer.initialize_module(module)
        return module

    return NetworkPlan(module_class, collator, dataset, build_module, initializer.finalize_module)


def _create_initializer(
    config: AutoencoderConfig, module_class: type[AutoencoderModule], texts: Texts, max_length: int
) -> Initializer:
    if config.encoder:
        _check_collator_settings(config, ["length"])
        return PretrainedInitializer(str(config.encoder), max_length, config.dimensions)
    _check_collator_settings(config, ["length", "words", "tokens"])
    defaults = module_class.DEFAULTS
    vocabulary = WordVocabulary.fit(
        texts.texts,
        cast("TokenizerName", config.settings.get("tokens", defaults.tokenizer_name)),
        config.get_integer_setting("words", DEFAULT_VOCABULARY_SIZE),
        max_length,
    )
    dimensions = config.dimensions or defaults.dimensions
    if not config.vectors:
        return RandomInitializer(vocabulary, dimensions)
    return WordVectorInitializer(
        vocabulary,
        dimensions,
        WordVectors.load(config.vectors, texts.texts),
        expands_vocabulary=module_class.SUPPORTS_VOCABULARY_EXPANSION,
    )


def _plan_tree_network(config: AutoencoderConfig, texts: Texts) -> NetworkPlan:
    _check_collator_settings(config, ["length", "words"])
    module_class = get_module_classes(config.kind)[InputType.TREES]
    dimensions = config.dimensions or module_class.DEFAULTS.dimensions
    length = config.get_integer_setting("length", module_class.DEFAULTS.length)
    vocabulary_size = config.get_integer_setting("words", DEFAULT_VOCABULARY_SIZE)
    word_vectors = WordVectors.load(config.vectors, texts.texts) if config.vectors else None
    collator = TreeCollator.fit(texts.texts, dimensions, length, vocabulary_size, word_vectors)

    def build_module(train_indices: np.ndarray) -> AutoencoderModule:
        arity = max(collator.arity, 2)
        return _create_module(config, module_class, arity, length=length, dimensions=dimensions)

    return NetworkPlan(module_class, collator, collator.encode_items(texts), build_module)


def _plan_bilingual_network(config: AutoencoderConfig, pairs: Pairs) -> NetworkPlan:
    _check_collator_settings(config, ["length", "words"])
    module_class = get_module_classes(config.kind)[InputType.PAIRS]
    length = config.get_integer_setting("length", module_class.DEFAULTS.length)
    vocabulary_size = config.get_integer_setting("words", DEFAULT_VOCABULARY_SIZE)
    collator = BilingualCollator.fit(pairs, vocabulary_size, length)
    dataset = collator.encode_items(pairs)

    def build_module(train_indices: np.ndarray) -> AutoencoderModule:
        token_counts = collator.count_tokens(dataset, train_indices)  # (language, vocabulary)
        module = _create_module(
            config,
            module_class,
            token_counts.shape[1],
            ngram_count=len(collator.ngram_hashes),
            length=length,
            dimensions=config.dimensions or module_class.DEFAULTS.dimensions,
        )
        assert isinstance(module, BilingualAutoencoderModule)
        module.initialize_from_counts(token_counts)
        return module

    return NetworkPlan(module_class, collator, dataset, build_module)


def _create_module(
    config: AutoencoderConfig,
    module_class: Callable[..., AutoencoderModule],
    input_size: int,
    **arguments: Any,
) -> AutoencoderModule:
    """Construct the network with the user's settings, unless it would be too large."""
    setting_types = get_setting_types(module_class)
    setting_names = [name for name in config.settings if name not in COLLATOR_SETTING_TYPES]
    _reject_settings(config, set(setting_names) - setting_types.keys())
    settings = {name: setting_types[name](config.settings[name]) for name in setting_names}
    sizes = [arguments.get("length", 0), arguments["dimensions"], *settings.values()]
    # Counting the parameters takes about a second, so small networks skip it.
    if max(sizes) > MAX_UNCHECKED_SIZE:
        with torch.device("meta"):  # Allocates no memory.
            meta_module = module_class(input_size, **arguments, **settings)
        parameter_count = sum(parameter.numel() for parameter in meta_module.parameters())
        if parameter_count > MAX_PARAMETER_COUNT:
            raise RecrushError(
                f"The network has {parameter_count:,} parameters, which is over the limit of "
                f"{MAX_PARAMETER_COUNT:,}. Reduce dimensions or the sizes in settings."
            )
    return module_class(input_size, **arguments, **settings)


def _check_collator_settings(config: AutoencoderConfig, supported_names: Collection[str]) -> None:
    given_names = config.settings.keys() & COLLATOR_SETTING_TYPES.keys()
    _reject_settings(config, given_names - set(supported_names))


def _reject_settings(config: AutoencoderConfig, unsupported_names: Collection[str]) -> None:
    if unsupported_names:
        raise RecrushError(
            f"For these items, kind={config.kind!r} has no setting {min(unsupported_names)!r}."
        )


def _format_kinds(*input_types: InputType) -> str:
    """List the kinds that have a network for any of `input_types`."""
    return ", ".join(
        kind for kind in AUTOENCODER_KINDS if get_module_classes(kind).keys() & set(input_types)
    )
