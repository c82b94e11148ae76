"""The sentence vectors of a search without an `encoder`: means of static token embeddings."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

from recrush.encoders.static_table import DEFAULT_TABLE_REVISION, load_default_table
from recrush.errors import RecrushError
from recrush.serialization.serializable import Serializable

if TYPE_CHECKING:
    from model2vec_rs import StaticModel

STATIC_DIMENSION = 128  # The leading dimensions of a table are the most informative.
# In UTF-8. The table has single letters at most for other scripts than Latin, so their sentences
# would all be similar.
MAX_BYTES_PER_CHARACTER = 1.5


class DefaultEmbedder(Protocol):
    """Embeds sentences with a table that an index identifies, but does not contain."""

    def embed_sentences(self, sentences: list[str]) -> np.ndarray:
        """Return a unit vector for each sentence, or zeros, which are similar to nothing."""


@dataclass(frozen=True)
class StaticEmbedder(Serializable, tag="reuse_static_embedder"):
    """A `DefaultEmbedder` over the default static table. Without the table, all vectors are zero.

    Attributes:
        revision: The commit hash of the table.
    """

    revision: str

    def __post_init__(self) -> None:
        """Check that this release uses the same table."""
        if self.revision != DEFAULT_TABLE_REVISION:
            raise RecrushError(
                f"The index was built with revision {self.revision} of the embedding table, and "
                f"this release uses {DEFAULT_TABLE_REVISION}. Create the index again."
            )

    @classmethod
    def from_default_table(cls) -> Self | None:
        """Return the embedder, or None if the table is unavailable."""
        return cls(DEFAULT_TABLE_REVISION) if load_default_table() else None

    def embed_sentences(self, sentences: list[str]) -> np.ndarray:
        """Return each sentence's unit mean token embedding, or zeros for another script."""
        if self._model is None:
            return np.zeros((len(sentences), STATIC_DIMENSION), np.float32)
        return self._model.encode([text if _is_mostly_latin(text) else "" for text in sentences])

    @cached_property
    def _model(self) -> StaticModel | None:
        from model2vec_rs import StaticModel

        table = load_default_table()
        if table is None:
            return None
        return StaticModel.from_arrays(
            _build_tokenizer_json(table.tokens),
            np.ascontiguousarray(table.embeddings[:, :STATIC_DIMENSION]),
            normalize=True,
            max_length=None,
        )

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        """Pickle without the model, which is loaded again on demand."""
        return type(self), (self.revision,)


def _is_mostly_latin(text: str) -> bool:
    return len(text.encode()) <= MAX_BYTES_PER_CHARACTER * len(text)


def _build_tokenizer_json(tokens: list[str]) -> str:
    """Return the `tokenizer.json` of an uncased BERT tokenizer with the vocabulary `tokens`."""
    normalizer = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": True,
        "strip_accents": None,
        "lowercase": True,
    }
    model = {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": {token: token_id for token_id, token in enumerate(tokens)},
    }
    pre_tokenizer = {"type": "BertPreTokenizer"}
    return json.dumps({"normalizer": normalizer, "pre_tokenizer": pre_tokenizer, "model": model})
