"""Tokenized documents, concatenated into arrays that can be indexed and saved."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from recrush.io.documents.document import Document
from recrush.reuse.tokenization import TokenizedText
from recrush.serialization.serializable import Serializable


class TokenizedDocument(NamedTuple):
    """A document with its words and its language codes, the main language first."""

    document: Document
    tokens: TokenizedText
    languages: list[str]


@dataclass(frozen=True, eq=False)
class Corpus(Serializable, tag="reuse_corpus"):
    """A sequence of tokenized documents.

    Attributes:
        documents: The documents.
        languages: The language codes of each document.
        tokens: The words of all documents. Character offsets are relative to each document.
        document_bounds: The index of each document's first sentence, followed by the sentence
            count.
    """

    documents: list[Document]
    languages: list[list[str]]
    tokens: TokenizedText
    document_bounds: np.ndarray

    @classmethod
    def from_documents(cls, documents: list[TokenizedDocument]) -> Self:
        """Concatenate `documents`."""
        texts = [document.tokens for document in documents]
        word_bounds = np.cumsum([0, *(text.word_count for text in texts)])
        sentence_starts = [
            text.sentence_bounds[:-1] + first_word
            for text, first_word in zip(texts, word_bounds[:-1], strict=True)
        ]
        tokens = TokenizedText(
            stems=_concatenate_arrays((text.stems for text in texts), np.uint32),
            start_offsets=_concatenate_arrays((text.start_offsets for text in texts), np.int32),
            end_offsets=_concatenate_arrays((text.end_offsets for text in texts), np.int32),
            sentence_bounds=np.concatenate([*sentence_starts, word_bounds[-1:]]),
        )
        return cls(
            documents=[tokenized.document for tokenized in documents],
            languages=[tokenized.languages for tokenized in documents],
            tokens=tokens,
            document_bounds=np.cumsum([0, *(text.sentence_count for text in texts)]),
        )

    def __len__(self) -> int:
        """Return the number of documents."""
        return len(self.documents)

    def __getitem__(self, index: int) -> TokenizedDocument:
        """Return the document at `index`."""
        return TokenizedDocument(
            self.documents[index], self.get_tokens(index), self.languages[index]
        )

    @cached_property
    def document_indices(self) -> np.ndarray:
        """The index of the document that contains each sentence, shape (sentence_count,)."""
        return np.arange(len(self)).repeat(np.diff(self.document_bounds))

    def get_tokens(self, index: int) -> TokenizedText:
        """Return the words of the document at `index`."""
        bounds = self.document_bounds
        return self.tokens.slice_sentences(bounds[index], bounds[index + 1])

    def select_documents(self, indices: Iterable[int]) -> Self:
        """Return a corpus of the documents at `indices`."""
        return self.from_documents([self[index] for index in indices])

    def _get_saved_fields(self) -> dict[str, object]:
        # The texts are saved as one array of bytes, which keeps the JSON file small.
        encoded_texts = [
            document.text.encode(errors="surrogatepass") for document in self.documents
        ]
        return {
            "documents": [replace(document, text="") for document in self.documents],
            "languages": self.languages,
            "tokens": self.tokens,
            "document_bounds": self.document_bounds,
            "text_bytes": np.frombuffer(b"".join(encoded_texts), np.uint8),
            "text_bounds": np.cumsum([0, *map(len, encoded_texts)]),
        }

    @classmethod
    def _from_saved_fields(
        cls,
        *,
        documents: list[Document],
        languages: list[list[str]],
        tokens: TokenizedText,
        document_bounds: np.ndarray,
        text_bytes: np.ndarray,
        text_bounds: np.ndarray,
    ) -> Self:
        buffer = text_bytes.data
        byte_spans = pairwise(text_bounds.tolist())
        documents_with_text = [
            replace(document, text=str(buffer[start:end], "utf-8", "surrogatepass"))
            for document, (start, end) in zip(documents, byte_spans, strict=True)
        ]
        return cls(documents_with_text, languages, tokens, document_bounds)


def is_same_document(first: Document, second: Document) -> bool:
    """Return whether the two are one object, or were read from the same file."""
    return first is second or (first.path_hash != "" and first.path_hash == second.path_hash)


def collect_path_hashes(documents: Iterable[TokenizedDocument]) -> set[str]:
    """Return the path hashes of the `documents` that were read from their own files."""
    return {tokenized.document.path_hash for tokenized in documents} - {""}


def _concatenate_arrays(arrays: Iterable[np.ndarray], dtype: type[np.integer]) -> np.ndarray:
    """Concatenate zero or more arrays of `dtype`."""
    return np.concatenate([np.empty(0, dtype), *arrays])
