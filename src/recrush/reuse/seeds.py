"""Seeds: the pairs of sentences from which alignment starts."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from recrush.reuse.corpus import Corpus, is_same_document


class DocumentPair(NamedTuple):
    """A suspect and a source, by their indices in their corpora."""

    suspect_index: int
    source_index: int


@dataclass(frozen=True)
class Seeds:
    """Scored pairs of sentences, by their corpus-wide indices. All shapes are (seed_count,)."""

    suspect_sentences: np.ndarray
    source_sentences: np.ndarray
    scores: np.ndarray

    @classmethod
    def concatenate(cls, parts: Iterable[Seeds]) -> Self:
        """Return the seeds of all `parts`, in order."""
        parts = [cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)), *parts]
        return cls(
            np.concatenate([part.suspect_sentences for part in parts]),
            np.concatenate([part.source_sentences for part in parts]),
            np.concatenate([part.scores for part in parts]),
        )


def group_seeds(seeds: Seeds, suspects: Corpus, sources: Corpus) -> dict[DocumentPair, np.ndarray]:
    """Group seeds by their documents, and drop those that pair a document with itself.

    Returns:
        For each pair of documents, an array of shape (seed_count, 2) with the sentence indices
        within the suspect and within the source, by descending score.
    """
    suspect_indices = suspects.document_indices[seeds.suspect_sentences]
    source_indices = sources.document_indices[seeds.source_sentences]
    order = np.lexsort((-seeds.scores, source_indices, suspect_indices))
    sentence_pairs = np.column_stack(
        [
            seeds.suspect_sentences - suspects.document_bounds[suspect_indices],
            seeds.source_sentences - sources.document_bounds[source_indices],
        ]
    )[order]
    pair_keys = (suspect_indices << 32 | source_indices)[order]
    group_bounds = np.flatnonzero(np.diff(pair_keys, prepend=-1, append=-1))

    groups = {}
    for start, end in pairwise(group_bounds.tolist()):
        suspect_index = int(suspect_indices[order[start]])
        source_index = int(source_indices[order[start]])
        if not is_same_document(suspects.documents[suspect_index], sources.documents[source_index]):
            groups[DocumentPair(suspect_index, source_index)] = sentence_pairs[start:end]
    return groups
