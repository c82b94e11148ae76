"""Comparison of suspects with an index: retrieve seeds, then align the documents that have any."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched

import numpy as np

from recrush.errors import RecrushError
from recrush.features.clustering import IvfIndex
from recrush.io.documents.document import DocumentError
from recrush.parallel.local import LocalExecutor
from recrush.reuse.chaining import (
    BackgroundSimilarity,
    EmbeddedText,
    align_vectors,
    find_vector_seeds,
)
from recrush.reuse.config import RuntimeConfig
from recrush.reuse.corpus import Corpus, TokenizedDocument, is_same_document
from recrush.reuse.embeddings import (
    MULTILINGUAL_MODEL_LANGUAGES,
    SentenceEmbedder,
    load_multilingual_encoder,
)
from recrush.reuse.index_state import ReuseIndexState
from recrush.reuse.inverted_index import find_lexical_seeds
from recrush.reuse.languages import detect_languages, is_cross_lingual
from recrush.reuse.lexical_alignment import align_texts
from recrush.reuse.seeds import DocumentPair, Seeds, group_seeds
from recrush.reuse.spans import Alignment, MatchKind, Span, remove_overlaps, sort_longest_first
from recrush.reuse.tokenization import TokenizedText
from recrush.utils.progress import show_progress

_PAIRS_PER_TASK = 64
_PROBE_WORD_INDEX = 2  # A sentence counts as aligned if its word at this index is.

type PairAlignments = dict[DocumentPair, list[Alignment]]


@dataclass(frozen=True)
class EmbeddedCorpus:
    """A corpus with one vector per sentence."""

    corpus: Corpus
    vectors: np.ndarray

    def get_text(self, index: int) -> EmbeddedText:
        """Return the words and vectors of the document at `index`."""
        bounds = self.corpus.document_bounds
        vectors = self.vectors[bounds[index] : bounds[index + 1]]
        return EmbeddedText(self.corpus.get_tokens(index), vectors)


@dataclass(frozen=True)
class _SeededPair:
    """All that a worker needs to align two documents."""

    pair: DocumentPair
    suspect: TokenizedText
    source: TokenizedText
    seeds: np.ndarray


class Comparator:
    """Compares the suspects with indexes, and records which of them it could compare.

    Attributes:
        compared_indices: The suspects that were fully compared with at least one other document.
    """

    def __init__(
        self,
        suspects: EmbeddedCorpus,
        embedder: SentenceEmbedder,
        min_words: int,
        config: RuntimeConfig,
    ) -> None:
        """Prepare the comparison. `embedder` computed the vectors of the suspects and indexes."""
        self.compared_indices: set[int] = set()
        self._suspects = suspects
        self._embedder = embedder
        self._min_words = min_words
        self._config = config
        # By suspect, the languages of sources that it could be compared with only by shared words.
        self._unsupported_languages = defaultdict[int, set[str]](set)
        self._multilingual_load_error: str | None = None

    def compare_with(self, index: ReuseIndexState) -> PairAlignments:
        """Return the alignments of each pair of a suspect and an indexed source that has any."""
        suspects = self._suspects.corpus
        sources = EmbeddedCorpus(index.corpus, index.vector_index.vectors)
        lexical_seeds = find_lexical_seeds(
            index.postings, index.corpus.tokens.sentence_count, suspects.tokens
        )
        background = BackgroundSimilarity.from_vectors(self._suspects.vectors, sources.vectors)
        # The default vectors add little to the words, except where they are nearly identical.
        seed_background = None if self._embedder.encoder is None else background
        vector_seeds = find_vector_seeds(
            index.vector_index,
            self._suspects.vectors,
            suspects.tokens.sentence_lengths,
            seed_background,
        )
        alignments = self._align_lexically(
            index.corpus, Seeds.concatenate([lexical_seeds, vector_seeds])
        )
        for pair, seeds in group_seeds(vector_seeds, suspects, index.corpus).items():
            if not self._is_cross_lingual(pair, index.corpus):
                alignments[pair] = self._add_vector_alignments(
                    alignments[pair], pair, sources, seeds, background
                )
        for pair, translations in self._iter_translations(sources):
            combined = alignments.get(pair, []) + translations
            alignments[pair] = remove_overlaps(sort_longest_first(combined))
        return {
            pair: self._label_translations(pair_alignments, pair, index.corpus)
            for pair, pair_alignments in alignments.items()
            if pair_alignments
        }

    def iter_language_errors(self) -> Iterator[DocumentError]:
        """Yield an error for each suspect that could not be compared with some language."""
        suspects = self._suspects.corpus
        cause = (
            self._multilingual_load_error
            or "the multilingual encoder was not trained on one of the languages"
        )
        for index, codes in sorted(self._unsupported_languages.items()):
            yield DocumentError(
                suspects.documents[index].id,
                f"is in {'+'.join(suspects.languages[index])}, and was not compared with "
                f"documents in {', '.join(sorted(codes))}: {cause}",
            )

    @cached_property
    def _multilingual_embedder(self) -> SentenceEmbedder | None:
        try:
            encoder = load_multilingual_encoder(self._config.device)
        except RecrushError as error:
            self._multilingual_load_error = str(error).rstrip(".")
            return None
        return SentenceEmbedder(encoder, self._config)

    def _is_cross_lingual(self, pair: DocumentPair, sources: Corpus) -> bool:
        suspect_languages = self._suspects.corpus.languages[pair.suspect_index]
        return is_cross_lingual(suspect_languages, sources.languages[pair.source_index])

    def _align_lexically(self, sources: Corpus, seeds: Seeds) -> PairAlignments:
        suspects = self._suspects.corpus
        seeds_by_pair = group_seeds(seeds, suspects, sources)
        seeded_pairs = (
            _SeededPair(
                pair,
                suspects.get_tokens(pair.suspect_index),
                sources.get_tokens(pair.source_index),
                pair_seeds,
            )
            for pair, pair_seeds in seeds_by_pair.items()
        )
        tasks = batched(seeded_pairs, _PAIRS_PER_TASK, strict=False)
        executor = LocalExecutor(self._config.worker_count)
        alignments: PairAlignments = {}
        with show_progress("Aligning", len(seeds_by_pair), self._config.progress) as advance:
            for task_alignments in executor.map(_align_pairs, self._min_words, tasks):
                alignments |= task_alignments
                advance(len(task_alignments))
        return alignments

    def _add_vector_alignments(
        self,
        alignments: list[Alignment],
        pair: DocumentPair,
        sources: EmbeddedCorpus,
        seeds: np.ndarray,
        background: BackgroundSimilarity,
    ) -> list[Alignment]:
        """Chain the vector seeds outside the lexical `alignments`, which take priority."""
        suspect = self._suspects.get_text(pair.suspect_index)
        probe_words = suspect.tokens.sentence_bounds[seeds[:, :1]] + _PROBE_WORD_INDEX  # (seed, 1)
        starts = np.array([alignment.words.suspect_start for alignment in alignments])
        ends = np.array([alignment.words.suspect_end for alignment in alignments])
        is_covered = ((starts <= probe_words) & (probe_words < ends)).any(1)
        source = sources.get_text(pair.source_index)
        chains = align_vectors(suspect, source, seeds[~is_covered], background, self._min_words)
        return remove_overlaps(alignments + chains)

    def _iter_translations(
        self, sources: EmbeddedCorpus
    ) -> Iterator[tuple[DocumentPair, list[Alignment]]]:
        """Align each language group of suspects with each group of sources in another language.

        Each group of sources gets its own vector index. In a shared one, sources in the suspect's
        language would fill all the nearest neighbors.
        """
        suspect_groups = _group_by_languages(self._suspects.corpus)
        for source_languages, source_indices in _group_by_languages(sources.corpus).items():
            group_indexes: dict[SentenceEmbedder, tuple[EmbeddedCorpus, IvfIndex]] = {}
            for suspect_languages, suspect_indices in suspect_groups.items():
                if not is_cross_lingual(suspect_languages, source_languages):
                    self._record_monolingual(suspect_indices, sources.corpus, source_indices)
                    continue
                embedder = self._select_embedder(
                    suspect_indices, suspect_languages, source_languages[0]
                )
                if embedder is None:
                    continue
                if embedder not in group_indexes:
                    group = self._embed_subset(sources, source_indices, embedder)
                    group_indexes[embedder] = (group, IvfIndex.from_vectors(group.vectors))
                source_group, vector_index = group_indexes[embedder]
                suspect_group = self._embed_subset(self._suspects, suspect_indices, embedder)
                group_alignments = self._align_groups(suspect_group, source_group, vector_index)
                for pair, alignments in group_alignments.items():
                    corpus_pair = DocumentPair(
                        suspect_indices[pair.suspect_index], source_indices[pair.source_index]
                    )
                    yield corpus_pair, alignments

    def _record_monolingual(
        self, suspect_indices: list[int], sources: Corpus, source_indices: list[int]
    ) -> None:
        """Record suspects as compared, unless the only source of their language is themselves."""
        # At most one source is the suspect itself, so checking two is enough.
        source_documents = [sources.documents[index] for index in source_indices[:2]]
        for index in suspect_indices:
            suspect = self._suspects.corpus.documents[index]
            if not all(is_same_document(suspect, source) for source in source_documents):
                self.compared_indices.add(index)

    def _select_embedder(
        self, suspect_indices: list[int], suspect_languages: Sequence[str], source_language: str
    ) -> SentenceEmbedder | None:
        """Return the best available embedder for these languages, and record if it covers them."""
        codes = {*suspect_languages, source_language}
        embedder: SentenceEmbedder | None = self._embedder
        is_supported = self._embedder.supports_languages(codes)
        if not is_supported:
            embedder = self._multilingual_embedder
            is_supported = embedder is not None and codes <= MULTILINGUAL_MODEL_LANGUAGES
        if is_supported:
            self.compared_indices.update(suspect_indices)
        else:
            for index in suspect_indices:
                self._unsupported_languages[index].add(source_language)
        return embedder

    def _embed_subset(
        self, documents: EmbeddedCorpus, indices: list[int], embedder: SentenceEmbedder
    ) -> EmbeddedCorpus:
        """Return the documents at `indices` with the vectors of `embedder`, reused if possible."""
        subset = documents.corpus.select_documents(indices)
        if embedder is not self._embedder:
            return EmbeddedCorpus(subset, embedder.embed_corpus(subset))
        is_selected = np.isin(documents.corpus.document_indices, indices)
        return EmbeddedCorpus(subset, documents.vectors[is_selected])

    def _align_groups(
        self, suspects: EmbeddedCorpus, sources: EmbeddedCorpus, vector_index: IvfIndex
    ) -> PairAlignments:
        """Align two corpora by their vectors alone."""
        background = BackgroundSimilarity.from_vectors(suspects.vectors, sources.vectors)
        seeds = find_vector_seeds(
            vector_index, suspects.vectors, suspects.corpus.tokens.sentence_lengths, background
        )
        return {
            pair: align_vectors(
                suspects.get_text(pair.suspect_index),
                sources.get_text(pair.source_index),
                pair_seeds,
                background,
                self._min_words,
            )
            for pair, pair_seeds in group_seeds(seeds, suspects.corpus, sources.corpus).items()
        }

    def _label_translations(
        self, alignments: list[Alignment], pair: DocumentPair, sources: Corpus
    ) -> list[Alignment]:
        """Relabel rewordings whose two passages differ in language. Documents can mix several."""
        if not self._is_cross_lingual(pair, sources):
            return alignments
        suspect = self._suspects.corpus[pair.suspect_index]
        source = sources[pair.source_index]
        labeled_alignments = []
        for alignment in alignments:
            suspect_languages = _detect_passage_languages(suspect, alignment.words.suspect_span)
            source_languages = _detect_passage_languages(source, alignment.words.source_span)
            if alignment.kind is MatchKind.REWORDED and suspect_languages != source_languages:
                alignment = alignment._replace(kind=MatchKind.TRANSLATED)
            labeled_alignments.append(alignment)
        return labeled_alignments


def _align_pairs(min_words: int, seeded_pairs: Sequence[_SeededPair]) -> PairAlignments:
    return {
        seeded.pair: align_texts(seeded.suspect, seeded.source, seeded.seeds, min_words)
        for seeded in seeded_pairs
    }


def _detect_passage_languages(tokenized: TokenizedDocument, words: Span) -> list[str]:
    """Return the languages of a passage, or those of its document if it is too short."""
    passage = tokenized.document.text[tokenized.tokens.to_character_span(words).to_slice()]
    return detect_languages(passage) or tokenized.languages


def _group_by_languages(corpus: Corpus) -> dict[tuple[str, ...], list[int]]:
    groups = defaultdict(list)
    for index, codes in enumerate(corpus.languages):
        groups[tuple(codes)].append(index)
    return groups
