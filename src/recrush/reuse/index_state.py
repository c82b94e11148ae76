"""The searchable form of a corpus: its inverted index and its vector index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from recrush.features.clustering import IvfIndex
from recrush.features.protocols import SentenceEncoder
from recrush.io.documents.document import DocumentError
from recrush.reuse.config import RuntimeConfig
from recrush.reuse.corpus import Corpus, TokenizedDocument, collect_path_hashes
from recrush.reuse.default_embedders import DefaultEmbedder
from recrush.reuse.embeddings import SentenceEmbedder
from recrush.reuse.inverted_index import build_postings
from recrush.reuse.loading import check_corpus_size, make_ids_unique
from recrush.serialization.serializable import Serializable


@dataclass(frozen=True, eq=False)
class ReuseIndexState(Serializable, tag="reuse_index_state"):
    """The fitted state of a `ReuseIndex`.

    Attributes:
        corpus: The indexed documents.
        postings: The inverted index of the corpus's sentences.
        vector_index: The index of its sentence vectors.
        sentence_encoder: The encoder of those vectors, or None for the default vectors.
        default_embedder: The source of the default vectors. None with a `sentence_encoder`, and if
            the static table was unavailable, in which case only shared words are compared.
        problems: (document id, display text) for each source that could not be read in full.
    """

    corpus: Corpus
    postings: np.ndarray
    vector_index: IvfIndex
    sentence_encoder: SentenceEncoder | None
    default_embedder: DefaultEmbedder | None
    problems: list[tuple[str, str]]

    @classmethod
    def from_documents(
        cls,
        documents: list[TokenizedDocument],
        errors: Sequence[DocumentError],
        embedder: SentenceEmbedder,
    ) -> Self:
        """Index `documents`."""
        corpus = _build_corpus(documents)
        return cls._from_vectors(corpus, embedder.embed_corpus(corpus), errors, embedder)

    @property
    def errors(self) -> list[DocumentError]:
        """The sources that could not be read in full."""
        return [DocumentError(document_id, reason) for document_id, reason in self.problems]

    def create_embedder(self, config: RuntimeConfig) -> SentenceEmbedder:
        """Return an embedder whose vectors are comparable with those of the index."""
        return SentenceEmbedder(self.sentence_encoder, config, self.default_embedder)

    def add_documents(
        self,
        documents: list[TokenizedDocument],
        errors: Sequence[DocumentError],
        config: RuntimeConfig,
    ) -> Self:
        """Return an index with `documents` added. Only they are encoded.

        A document replaces the one from the same file, and is skipped if another has the same id
        and text.
        """
        replaced_hashes = collect_path_hashes(documents)
        is_retained = np.array(
            [document.path_hash not in replaced_hashes for document in self.corpus.documents], bool
        )
        retained = [self.corpus[index] for index in np.flatnonzero(is_retained).tolist()]
        retained_keys = {_get_content_key(tokenized) for tokenized in retained}
        added = [
            tokenized for tokenized in documents if _get_content_key(tokenized) not in retained_keys
        ]
        corpus = _build_corpus(retained + added)

        embedder = self.create_embedder(config)
        retained_vectors = self.vector_index.vectors[is_retained[self.corpus.document_indices]]
        added_vectors = embedder.embed_corpus(Corpus.from_documents(added))
        vectors = np.concatenate([retained_vectors, added_vectors])

        added_ids = {tokenized.document.id for tokenized in added}
        unresolved_errors = [error for error in self.errors if error.document not in added_ids]
        return self._from_vectors(corpus, vectors, [*unresolved_errors, *errors], embedder)

    @classmethod
    def _from_vectors(
        cls,
        corpus: Corpus,
        vectors: np.ndarray,
        errors: Sequence[DocumentError],
        embedder: SentenceEmbedder,
    ) -> Self:
        return cls(
            corpus=corpus,
            postings=build_postings(corpus.tokens),
            vector_index=IvfIndex.from_vectors(vectors),
            sentence_encoder=embedder.encoder,
            default_embedder=embedder.default_embedder,
            problems=list(dict.fromkeys(errors)),
        )


def _build_corpus(documents: list[TokenizedDocument]) -> Corpus:
    check_corpus_size(len(documents), sum(tokenized.tokens.word_count for tokenized in documents))
    return Corpus.from_documents(make_ids_unique(documents))


def _get_content_key(tokenized: TokenizedDocument) -> tuple[str, str]:
    return tokenized.document.id, tokenized.document.text
