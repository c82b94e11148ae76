"""A baseline seed-and-extend on tf-idf, with the thresholds of Sanchez-Perez et al. (PAN 2014)."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np
from nltk.stem import PorterStemmer
from scipy.sparse import spmatrix
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

SEED_COSINE_THRESHOLD = 0.30
SEED_DICE_THRESHOLD = 0.33
CLUSTER_COSINE_THRESHOLD = 0.34
MAX_GAP_SENTENCES = 4
MIN_PASSAGE_LENGTH = 150  # characters
MIN_SENTENCE_WORDS = 3  # A shorter sentence is merged with the next.

_SENTENCE_PATTERN = re.compile(r"\S.*?(?:[.!?](?=\s)|\Z)", re.DOTALL)
_WORD_PATTERN = re.compile(r"\w{3,}")


class Sentence(NamedTuple):
    start: int
    end: int
    stems: list[str]


class Alignment(NamedTuple):
    """The character offsets of a passage in both documents."""

    suspect_start: int
    suspect_end: int
    source_start: int
    source_end: int


class SeedAndExtendAligner:
    """Aligns document pairs. It caches the stem of each word and the sentences of each document."""

    def __init__(self) -> None:
        self._stem_word = cache(PorterStemmer().stem)
        self._get_sentences = cache(self._split_sentences)

    def align(self, suspect: str, source: str) -> list[Alignment]:
        """Return the reused passages, which do not overlap in `suspect`."""
        pair = _DocumentPair(self._get_sentences(suspect), self._get_sentences(source))
        seeds = pair.find_seeds()
        if not len(seeds):
            return []
        selected: list[Alignment] = []
        for _, candidate in sorted(pair.extend_seeds(seeds, MAX_GAP_SENTENCES), reverse=True):
            length = min(
                candidate.suspect_end - candidate.suspect_start,
                candidate.source_end - candidate.source_start,
            )
            has_overlap = any(
                other.suspect_start < candidate.suspect_end
                and candidate.suspect_start < other.suspect_end
                for other in selected
            )
            if length >= MIN_PASSAGE_LENGTH and not has_overlap:
                selected.append(candidate)
        return selected

    def _split_sentences(self, text: str) -> list[Sentence]:
        sentences = []
        start = None
        stems = []
        for match in _SENTENCE_PATTERN.finditer(text):
            if start is None:
                start = match.start()
            stems += map(self._stem_word, _WORD_PATTERN.findall(match[0].lower()))
            if len(stems) >= MIN_SENTENCE_WORDS:
                sentences.append(Sentence(start, match.end(), stems))
                start = None
                stems = []
        return sentences


class _DocumentPair:
    """The sentences of two documents, as matrices with the suspect's rows first."""

    def __init__(self, suspect_sentences: list[Sentence], source_sentences: list[Sentence]) -> None:
        self.suspect_sentences = suspect_sentences
        self.source_sentences = source_sentences
        stems = [sentence.stems for sentence in suspect_sentences + source_sentences]
        counts = CountVectorizer(analyzer=list).fit_transform(stems)
        self.indicators = (counts > 0).astype(float)
        self.tfidf = counts.multiply(np.log(len(stems) / self.indicators.sum(0))).tocsr()

    def find_seeds(self) -> np.ndarray:
        """Return the suspect and source indices of similar sentences, shape (seed, 2)."""
        offset = len(self.suspect_sentences)
        unit_vectors = normalize(self.tfidf)
        cosines = (unit_vectors[:offset] @ unit_vectors[offset:].T).toarray()
        shared_counts = (self.indicators[:offset] @ self.indicators[offset:].T).toarray()
        term_counts = np.asarray(self.indicators.sum(1))
        dice = 2 * shared_counts / (term_counts[:offset] + term_counts[offset:].T)
        return np.argwhere((cosines > SEED_COSINE_THRESHOLD) & (dice > SEED_DICE_THRESHOLD))

    def extend_seeds(self, seeds: np.ndarray, max_gap: int) -> list[tuple[float, Alignment]]:
        """Return the similarity and offsets of each cluster. Retry weak ones with a smaller gap."""
        offset = len(self.suspect_sentences)
        candidates = []
        for cluster in _cluster_seeds(seeds, max_gap):
            suspect_first, source_first = cluster.min(0)
            suspect_last, source_last = cluster.max(0)
            suspect_rows = self.tfidf[suspect_first : suspect_last + 1]
            source_rows = self.tfidf[offset + source_first : offset + source_last + 1]
            similarity = _compute_unit_sum(suspect_rows) @ _compute_unit_sum(source_rows)
            if similarity > CLUSTER_COSINE_THRESHOLD:
                alignment = Alignment(
                    self.suspect_sentences[suspect_first].start,
                    self.suspect_sentences[suspect_last].end,
                    self.source_sentences[source_first].start,
                    self.source_sentences[source_last].end,
                )
                candidates.append((similarity, alignment))
            elif max_gap > 0:
                candidates += self.extend_seeds(cluster, max_gap - 1)
        return candidates


def _compute_unit_sum(rows: spmatrix) -> np.ndarray:
    return normalize(np.asarray(rows.sum(0)))[0]


def _cluster_seeds(seeds: np.ndarray, max_gap: int) -> list[np.ndarray]:
    """Split `seeds` recursively wherever either document has over `max_gap` unmatched sentences."""
    for column in (0, 1):
        seeds = seeds[seeds[:, column].argsort()]
        boundaries = np.flatnonzero(np.diff(seeds[:, column]) > max_gap + 1) + 1
        if len(boundaries):
            parts = np.split(seeds, boundaries)
            return [cluster for part in parts for cluster in _cluster_seeds(part, max_gap)]
    return [seeds]
