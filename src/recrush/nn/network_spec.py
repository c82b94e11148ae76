"""Interpret a sieve's `network` argument for each item type, as a collator and a network."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import ClassVar

import numpy as np
from torch import nn

from recrush.data.column_types import Column, ColumnType
from recrush.data.items import Rows, Texts
from recrush.data.schema import Schema
from recrush.errors import RecrushError
from recrush.features.table.encoder import TableEncoder
from recrush.nn.collators.images import AugmentedImageCollator
from recrush.nn.collators.vectors import VectorCollator
from recrush.nn.collators.word_vectors import WordVectors
from recrush.nn.collators.word_windows import WordWindowCollator
from recrush.nn.layered import IMAGE_NETWORK_NOTATION, TEXT_NETWORK_NOTATION, LayeredNetwork
from recrush.nn.network import Network
from recrush.nn.network_factory import IMAGE_STEPS, VECTOR_STEPS, WORD_STEPS, NetworkFactory
from recrush.nn.notation import parse_notation
from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.nn.tuned_embeddings import TunedEmbeddingNetwork
from recrush.nn.user_module import probe_user_module

type Shape = tuple[int, ...]

WINDOW_LENGTH = 40  # words
DEFAULT_GRU_UNITS = 128
MAX_GRU_UNITS = 4096
MIN_IMAGE_SIZE = 4
MAX_IMAGE_SIZE = 128
MODULE_IMAGE_SIZES = (32, 28, 64)  # tried on a user's module, in this order

_GRU_PATTERN = re.compile(r"gru(?::([1-9][0-9]{0,6}))?")
_NUMERIC_TYPES = (ColumnType.NUMBER, ColumnType.BOOLEAN, ColumnType.VECTOR)


class NetworkSpec(ABC):
    """A validated `network` argument.

    Attributes:
        ACCEPTS_ENCODER: Whether it can be combined with the `encoder` argument for any item type.
    """

    ACCEPTS_ENCODER: ClassVar[bool] = True

    @property
    @abstractmethod
    def name(self) -> str:
        """The normalized `network` string, or the class name of a user's module."""

    @abstractmethod
    def get_image_size(self) -> int:
        """Return the width and height at which to decode images, in pixels."""

    def create_factory(
        self, inputs: Texts | Rows | np.ndarray, schema: Schema | None, text_encoder: SubwordEncoder
    ) -> NetworkFactory:
        """Fit a collator on `inputs`, where an array contains the pixels of images."""
        if isinstance(inputs, Texts):
            return self._create_text_factory(inputs, text_encoder)
        if isinstance(inputs, np.ndarray):
            return self._create_image_factory(inputs)
        if schema is None:
            raise TypeError("Rows require a schema.")
        return self._create_row_factory(inputs, schema)

    @abstractmethod
    def _create_text_factory(
        self, texts: Texts, text_encoder: SubwordEncoder
    ) -> NetworkFactory: ...

    @abstractmethod
    def _create_image_factory(self, images: np.ndarray) -> NetworkFactory: ...

    @abstractmethod
    def _create_row_factory(self, rows: Rows, schema: Schema) -> NetworkFactory: ...


@dataclass(frozen=True)
class NamedNetworkSpec(NetworkSpec):
    """One of the paper's networks, or layers in its notation."""

    network: str
    vectors: str | PathLike[str] | None = None

    def __post_init__(self) -> None:
        """Raise `RecrushError` unless `network` is a known name or valid notation."""
        if not self.name[:1].isalpha():
            parse_notation(self.name)
        elif self.name not in ("conv2d", "conv1d") and self._parse_gru_units() is None:
            raise RecrushError(
                f"Unknown network {self.network!r}. Use conv2d, conv1d, gru, gru:UNITS, an "
                f"autoencoder kind, or layers such as {IMAGE_NETWORK_NOTATION}."
            )

    @property
    def name(self) -> str:
        """The normalized `network` string."""
        return self.network.strip().lower()

    def get_image_size(self) -> int:
        """Return the image size that the last layer implies."""
        return self._create_image_collator().image_size

    def _create_image_collator(self) -> AugmentedImageCollator:
        if self.name == "conv1d" or self._parse_gru_units():
            raise RecrushError(f"network={self.name!r} is for texts. For images, use conv2d.")
        output_size = parse_notation(self._get_image_notation()).dense_sizes[-1]
        for channel_count in (1, 3):
            size = math.isqrt(output_size // channel_count)
            if channel_count * size**2 == output_size and MIN_IMAGE_SIZE <= size <= MAX_IMAGE_SIZE:
                return AugmentedImageCollator(size, (channel_count, size, size))
        raise RecrushError(
            f"The last layer of network must have the size of a square image of {MIN_IMAGE_SIZE} "
            f"to {MAX_IMAGE_SIZE} pixels a side, got {output_size}f. For 32 pixels, use 1024f "
            "(grayscale) or 3072f (RGB)."
        )

    def _create_image_factory(self, images: np.ndarray) -> NetworkFactory:
        _check_no_vectors(self.vectors)
        collator = self._create_image_collator().fit(images)
        constructor = partial(LayeredNetwork, self._get_image_notation(), list(collator.shape))
        return NetworkFactory.from_constructor(collator, constructor, IMAGE_STEPS)

    def _create_text_factory(self, texts: Texts, text_encoder: SubwordEncoder) -> NetworkFactory:
        source = WordVectors.load(self.vectors, texts.texts) if self.vectors else text_encoder
        embedding_size = WordWindowCollator(WINDOW_LENGTH, source).embeddings.shape[1]
        if self.name == "conv2d":
            raise RecrushError("network='conv2d' is for images. For texts, use conv1d or gru.")
        if text_encoder.sentence_encoder:
            raise RecrushError(
                f"network={self.name!r} takes word vectors, not sentence embeddings. Omit encoder."
            )
        gru_units = self._parse_gru_units()
        if gru_units:
            length = WINDOW_LENGTH
            constructor = partial(TunedEmbeddingNetwork.from_gru, gru_units)
        else:
            notation = self._get_text_notation(embedding_size)
            length = _compute_window_length(notation, embedding_size)
            constructor = partial(TunedEmbeddingNetwork.from_notation, notation, length)
        collator = WordWindowCollator(length, source).fit(texts, tune_embeddings=True)
        tuned_count = 0 if collator.tuned_token_ids is None else len(collator.tuned_token_ids)
        # One more offset row is shared by the tokens that are not tuned.
        constructor = partial(constructor, tuned_count + 1, embedding_size)
        return NetworkFactory.from_constructor(collator, constructor, WORD_STEPS)

    def _create_row_factory(self, rows: Rows, schema: Schema) -> NetworkFactory:
        _check_no_vectors(self.vectors)
        raise RecrushError(
            f"network={self.name!r} takes texts or images, not whole rows. Select one with field."
        )

    def _parse_gru_units(self) -> int | None:
        match = _GRU_PATTERN.fullmatch(self.name)
        if match is None:
            return None
        unit_count = int(match[1] or DEFAULT_GRU_UNITS)
        if unit_count > MAX_GRU_UNITS:
            raise RecrushError(
                f"network={self.name!r} is over the limit of {MAX_GRU_UNITS:,} GRU units."
            )
        return unit_count

    def _get_image_notation(self) -> str:
        return IMAGE_NETWORK_NOTATION if self.name == "conv2d" else self.name

    def _get_text_notation(self, embedding_size: int) -> str:
        if self.name != "conv1d":
            return self.name
        hidden_layers, _, _ = TEXT_NETWORK_NOTATION.rpartition("-")
        return f"{hidden_layers}-{WINDOW_LENGTH * embedding_size}f"


@dataclass(frozen=True)
class UserModuleSpec(NetworkSpec):
    """A user's module, whose input shape is found by trying the supported ones."""

    module: nn.Module
    vectors: str | PathLike[str] | None = None

    def __post_init__(self) -> None:
        """Raise `RecrushError` if the module cannot be trained."""
        if not any(parameter.requires_grad for parameter in self.module.parameters()):
            raise RecrushError(f"The module in network, a {self.name}, has no weights to train.")

    @property
    def name(self) -> str:
        """The class name of the module."""
        return type(self.module).__name__

    def get_image_size(self) -> int:
        """Return the first of `MODULE_IMAGE_SIZES` that the module accepts."""
        return self._create_image_collator().image_size

    def _create_image_collator(self) -> AugmentedImageCollator:
        size_by_shape: dict[Shape, int] = {
            (channel_count, size, size): size
            for size in MODULE_IMAGE_SIZES
            for channel_count in (3, 1)
        }
        size_by_shape |= {(math.prod(shape),): size for shape, size in size_by_shape.items()}
        shape, _ = self._find_accepted_shape(list(size_by_shape))
        return AugmentedImageCollator(size_by_shape[shape], shape)

    def _create_image_factory(self, images: np.ndarray) -> NetworkFactory:
        _check_no_vectors(self.vectors)
        collator = self._create_image_collator().fit(images)
        _, constructor = self._find_accepted_shape([collator.shape])
        return NetworkFactory.from_constructor(collator, constructor, IMAGE_STEPS)

    def _create_text_factory(self, texts: Texts, text_encoder: SubwordEncoder) -> NetworkFactory:
        source = WordVectors.load(self.vectors, texts.texts) if self.vectors else text_encoder
        window_collator = WordWindowCollator(WINDOW_LENGTH, source)
        vector_collator = VectorCollator(text_encoder)
        vector_shape = _compute_vector_shape(vector_collator, texts)
        shapes = []
        if not self.vectors:
            shapes.append(vector_shape)
        if not text_encoder.sentence_encoder:
            shapes.append((WINDOW_LENGTH, window_collator.embeddings.shape[1]))
        shape, constructor = self._find_accepted_shape(shapes)
        if shape == vector_shape:
            vector_collator = vector_collator.fit(texts)
            return NetworkFactory.from_constructor(vector_collator, constructor, VECTOR_STEPS)
        window_collator = window_collator.fit(texts, tune_embeddings=False)
        return NetworkFactory.from_constructor(window_collator, constructor, WORD_STEPS)

    def _create_row_factory(self, rows: Rows, schema: Schema) -> NetworkFactory:
        _check_no_vectors(self.vectors)
        columns = schema.used_columns
        check_no_text_or_image(columns, "A module")
        if all(column.type in _NUMERIC_TYPES for column in columns):
            all_columns = schema.non_label_columns
            collators = [_create_numeric_collator(columns), _create_numeric_collator(all_columns)]
        else:
            collators = [VectorCollator(TableEncoder.fit(columns, rows))]
        shapes = [_compute_vector_shape(collator, rows) for collator in collators]
        shape, constructor = self._find_accepted_shape(shapes)
        collator = collators[shapes.index(shape)].fit(rows)
        return NetworkFactory.from_constructor(collator, constructor, VECTOR_STEPS)

    def _find_accepted_shape(self, shapes: list[Shape]) -> tuple[Shape, Callable[[], Network]]:
        """Return the first item shape that the module accepts, and a function that copies it."""
        for shape in shapes:
            network = probe_user_module(self.module, shape)
            if network is not None:
                return shape, partial(deepcopy, network)
        options = [f"(batch, {', '.join(map(str, shape))})" for shape in dict.fromkeys(shapes)]
        raise RecrushError(
            f"For these items the module must take and return the shape {' or '.join(options)}."
        )


def check_no_text_or_image(columns: list[Column], network_description: str) -> None:
    """Raise `RecrushError` if a row that a custom network takes has a text or image column."""
    for column in columns:
        if column.type in (ColumnType.TEXT, ColumnType.IMAGE):
            raise RecrushError(
                f"{network_description} takes one text, one image, or a row with neither. "
                f"Select {column.name!r} with field, or ignore that column."
            )


def _check_no_vectors(vectors: str | PathLike[str] | None) -> None:
    if vectors:
        raise RecrushError(f"vectors={str(vectors)!r} is for texts, and these items are not texts.")


def _compute_window_length(notation: str, embedding_size: int) -> int:
    output_size = parse_notation(notation).dense_sizes[-1]
    length, remainder = divmod(output_size, embedding_size)
    if remainder:
        raise RecrushError(
            f"The last layer of network must be a multiple of the embedding size {embedding_size}, "
            f"got {output_size}f. For {WINDOW_LENGTH} words, use {WINDOW_LENGTH * embedding_size}f."
        )
    return length


def _compute_vector_shape(collator: VectorCollator, items: Texts | Rows) -> Shape:
    return collator.compute_vectors(items.take(np.arange(1))).shape[1:]


def _create_numeric_collator(columns: list[Column]) -> VectorCollator:
    """Return a collator in which an ignored column retains its position, filled with zeros."""
    return VectorCollator(
        [None if column.type == ColumnType.IGNORE else column.name for column in columns]
    )
