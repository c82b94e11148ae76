"""Sentence vectors. Those of a pretrained encoder are slow to compute, and are cached on disk."""

import hashlib
import logging
from collections.abc import Iterator
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from recrush.encoders.loading import is_pretrained_name, load_sentence_encoder
from recrush.features.protocols import SentenceEncoder
from recrush.reuse.config import RuntimeConfig
from recrush.reuse.corpus import Corpus
from recrush.reuse.default_embedders import DefaultEmbedder, StaticEmbedder
from recrush.reuse.languages import detect_languages
from recrush.reuse.tokenization import extract_sentences
from recrush.utils.atomic import AtomicWriter
from recrush.utils.progress import show_progress

if TYPE_CHECKING:
    from recrush.autoencoder.estimator import Autoencoder

logger = logging.getLogger(__name__)

type EncoderLike = str | PathLike[str] | Autoencoder | None

MULTILINGUAL_MODEL_NAME = "hf://sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The codes of the languages that it was trained on.
_MULTILINGUAL_MODEL_CODES = (
    "ar bg ca cs da de el en es et fa fi fr gl gu hi hr hu hy id it iw ja ka ko ku lt lv mk mn mr "
    "ms my nl no pl pt ro ru sk sl sq sr sv th tr uk ur vi zh"
)
MULTILINGUAL_MODEL_LANGUAGES = frozenset(_MULTILINGUAL_MODEL_CODES.split())

_MIN_BATCH_SIZE = 512  # In sentences.
_VOCABULARY_SAMPLE_SIZE = 500  # The words from which a vocabulary's language is detected.
# An encoder that retrieves all these translations counts as multilingual.
_PROBE_TRANSLATIONS = {
    "The dog sleeps in the garden.": "Собака спит в саду.",
    "Taxes will rise next year.": "Налоги вырастут в следующем году.",
    "She bought a red dress.": "她买了一条红色的裙子。",
    "The river is frozen.": "河水结冰了。",
    "My brother is a doctor.": "Мой брат врач.",
}


def load_encoder(encoder: EncoderLike, device: str) -> SentenceEncoder | None:
    """Return the encoder that the `encoder` argument specifies, or None for the default vectors."""
    if encoder is None:
        return None
    if is_pretrained_name(encoder):
        return load_sentence_encoder(str(encoder), device)
    from recrush.autoencoder.as_encoder import load_text_encoder

    return load_text_encoder(encoder, device)


def load_multilingual_encoder(device: str) -> SentenceEncoder:
    """Return the default encoder for translations, downloading it if necessary."""
    return load_sentence_encoder(MULTILINGUAL_MODEL_NAME, device)


class SentenceEmbedder:
    """Computes float16 unit vectors."""

    def __init__(
        self,
        encoder: SentenceEncoder | None,
        config: RuntimeConfig,
        default_embedder: DefaultEmbedder | None = None,
    ) -> None:
        """Prepare to embed with `encoder`, or else `default_embedder`, or else as zeros."""
        self.encoder = encoder
        self.default_embedder = default_embedder
        self._progress = config.progress
        self._cache: _VectorCache | None = None
        self._is_pretrained = False
        if encoder is None:
            return
        self._embed_texts = encoder.embed
        from recrush.encoders.sentence import PretrainedSentenceEncoder

        if isinstance(encoder, PretrainedSentenceEncoder):
            self._cache = _VectorCache(encoder.checksum, config.cache_directory)
            self._is_pretrained = True
            self._embed_texts = encoder.embed_in_mixed_precision

    @classmethod
    def from_argument(cls, encoder: EncoderLike, config: RuntimeConfig) -> Self:
        """Return the embedder that the `encoder` argument specifies."""
        sentence_encoder = load_encoder(encoder, config.device)
        default_embedder = None if sentence_encoder else StaticEmbedder.from_default_table()
        return cls(sentence_encoder, config, default_embedder)

    def supports_languages(self, codes: set[str]) -> bool:
        """Return whether translations between the languages in `codes` get similar vectors."""
        return self._is_multilingual or codes <= self._bilingual_languages

    def embed_corpus(self, corpus: Corpus) -> np.ndarray:
        """Return the vector of every sentence, shape (sentence_count, dimension)."""
        parts = [self._embed_sentences(["."])[:0]]  # It gives an empty corpus its dimension.
        with show_progress("Encoding", corpus.tokens.sentence_count, self._progress) as advance:
            for batch in _iter_batches(corpus):
                for vectors in self._embed_documents(batch, empty_vectors=parts[0]):
                    parts.append(vectors)
                    advance(len(vectors))
        return np.concatenate(parts)

    @cached_property
    def _is_multilingual(self) -> bool:
        if not self._is_pretrained:
            return False
        sentences = [*_PROBE_TRANSLATIONS, *_PROBE_TRANSLATIONS.values()]
        originals, translations = np.split(self._embed_sentences(sentences).astype(np.float32), 2)
        nearest_indices = (originals @ translations.T).argmax(1)
        return np.array_equal(nearest_indices, np.arange(len(originals)))

    @cached_property
    def _bilingual_languages(self) -> set[str]:
        """The languages of a bilingual autoencoder. Empty for any other encoder."""
        return {
            code
            for vocabulary in getattr(self.encoder, "vocabularies", ())
            for code in detect_languages(" ".join(vocabulary[:_VOCABULARY_SAMPLE_SIZE]))
        }

    def _embed_documents(
        self, documents: list[list[str]], empty_vectors: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield each document's vectors. All uncached sentences go to the encoder in one call."""
        cache = self._cache
        cached = [cache.load_vectors(sentences) if cache else None for sentences in documents]
        uncached_sentences = [
            sentence
            for sentences, vectors in zip(documents, cached, strict=True)
            if vectors is None
            for sentence in sentences
        ]
        new_vectors = (
            self._embed_sentences(uncached_sentences) if uncached_sentences else empty_vectors
        )
        offset = 0
        for sentences, vectors in zip(documents, cached, strict=True):
            if vectors is None:
                vectors = new_vectors[offset : offset + len(sentences)]
                offset += len(sentences)
                if cache:
                    cache.store_vectors(sentences, vectors)
            yield vectors

    def _embed_sentences(self, sentences: list[str]) -> np.ndarray:
        if self.encoder is not None:
            vectors = self._embed_texts([sentence.encode() for sentence in sentences])
            return vectors.astype(np.float16)
        if self.default_embedder is None:
            return np.zeros((len(sentences), 1), np.float16)
        return self.default_embedder.embed_sentences(sentences).astype(np.float16)


class _VectorCache:
    """The sentence vectors of whole documents, in memory and optionally as .npy files.

    A file that cannot be read or written is a cache miss, never an error.
    """

    def __init__(self, encoder_checksum: str, directory: Path | None) -> None:
        self._encoder_checksum = encoder_checksum
        self._directory = directory
        self._vectors_by_key: dict[str, np.ndarray] = {}

    def load_vectors(self, sentences: list[str]) -> np.ndarray | None:
        key = self._compute_key(sentences)
        if key in self._vectors_by_key or self._directory is None:
            return self._vectors_by_key.get(key)
        try:
            vectors = np.load(self._directory / f"{key}.npy", allow_pickle=False)
        except OSError, ValueError, EOFError:
            return None
        return vectors if len(vectors) == len(sentences) else None

    def store_vectors(self, sentences: list[str], vectors: np.ndarray) -> None:
        key = self._compute_key(sentences)
        self._vectors_by_key[key] = vectors
        if self._directory is None:
            return
        try:
            with AtomicWriter() as writer:
                self._directory.mkdir(0o700, parents=True, exist_ok=True)
                with writer.stage_file(self._directory / f"{key}.npy").open("wb") as file:
                    np.save(file, vectors)
        except OSError as error:
            logger.debug("Cannot write to the vector cache %s: %s", self._directory, error)

    def _compute_key(self, sentences: list[str]) -> str:
        return hashlib.sha256("\n".join([self._encoder_checksum, *sentences]).encode()).hexdigest()


def _iter_batches(corpus: Corpus) -> Iterator[list[list[str]]]:
    """Yield batches of whole documents, each document as its list of sentences."""
    batch = []
    sentence_count = 0
    for index, document in enumerate(corpus.documents):
        sentences = extract_sentences(document.text, corpus.get_tokens(index))
        batch.append(sentences)
        sentence_count += len(sentences)
        if sentence_count >= _MIN_BATCH_SIZE:
            yield batch
            batch = []
            sentence_count = 0
    if batch:
        yield batch
