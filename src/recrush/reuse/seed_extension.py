"""X-drop extension of seeds, as far as two texts share more terms than expected at random.

The score of a word, in nats, is the log-likelihood ratio of two hypotheses: that it belongs to a
rewording of a given span of the other text, and that it is independent of that span.
"""

from dataclasses import dataclass

import numpy as np

from recrush.reuse.inverted_index import compute_prior_rates, compute_terms
from recrush.reuse.spans import Span, SpanPair
from recrush.reuse.tokenization import TokenizedText

# Both arrays have a value for words and one for bigrams.
RETENTION_PROBABILITIES = np.array([0.45, 0.15])  # That a rewording keeps a term.
TERM_WEIGHTS = np.array([1.0, 0.5])

PRIOR_WORD_COUNT = 2000  # The weight of the prior term rates, against the two texts' own counts.
MIN_BACKGROUND_PROBABILITY = 1e-4
WORD_PENALTY = 0.25  # In nats per word.
X_DROP = 25.0  # In nats. Extension stops when the score falls this far below its maximum.
INITIAL_RADIUS = 8  # In sentences. It doubles after both texts have been extended.
MAX_ITERATION_COUNT = 20


@dataclass(frozen=True)
class _TextTerms:
    tokens: TokenizedText
    term_ids: np.ndarray  # (word_count, 2); indices into the term counts of both texts
    prior_counts: np.ndarray  # (word_count, 2); less 1, for the occurrence itself


@dataclass(frozen=True)
class SentenceScorer:
    """Scores the sentences of one text, the query, against spans of the other, the reference."""

    query: _TextTerms
    reference: _TextTerms
    term_counts: np.ndarray  # In both texts together.

    def extend_span(self, span: Span, reference_span: Span, radius: int) -> tuple[Span, float]:
        """Extend the best sentence of `span` in both directions, at most `radius` beyond `span`.

        Returns:
            The span of query sentences and its total score.
        """
        window = Span(
            max(span.start - radius, 0), min(span.end + radius, self.query.tokens.sentence_count)
        )
        scores = self.score_sentences(window, reference_span, core_span=span)
        offset = span.start - window.start
        anchor = offset + int(scores[offset : span.end - window.start].argmax())
        start = anchor - _find_x_drop_length(scores[:anchor][::-1])
        end = anchor + 1 + _find_x_drop_length(scores[anchor + 1 :])
        return Span(window.start + start, window.start + end), float(scores[start:end].sum())

    def score_sentences(
        self, span: Span, reference_span: Span, core_span: Span | None = None
    ) -> np.ndarray:
        """Return the score of each query sentence in `span`.

        Each term in `reference_span` matches at most one occurrence in the query: the nearest to
        the center of `core_span`, which defaults to `span`.
        """
        bounds = self.query.tokens.sentence_bounds[span.start : span.end + 1]
        words = slice(bounds[0], bounds[-1])
        term_ids = self.query.term_ids[words]  # (word, 2)
        reference_words = self.reference.tokens.to_word_span(reference_span)
        reference_ids = self.reference.term_ids[reference_words.to_slice()].ravel()
        reference_counts = np.bincount(reference_ids, minlength=len(self.term_counts))[term_ids]

        # The Poisson probability that an independent span of that length contains the term.
        reference_length = reference_words.end - reference_words.start
        total_length = len(self.query.term_ids) + len(self.reference.term_ids)
        background_length = total_length - reference_length + PRIOR_WORD_COUNT
        background_counts = (
            self.term_counts[term_ids] - reference_counts + self.query.prior_counts[words]
        )
        probabilities = -np.expm1(background_counts * (-reference_length / background_length))
        probabilities = np.maximum(probabilities, MIN_BACKGROUND_PROBABILITY)

        core_words = self.query.tokens.to_word_span(core_span or span)
        center = (core_words.start + core_words.end) // 2 - int(bounds[0])
        is_matched = _rank_occurrences(term_ids, center) < reference_counts
        log_ratios = np.log(
            1 - RETENTION_PROBABILITIES + is_matched * RETENTION_PROBABILITIES / probabilities
        )
        word_scores = log_ratios @ TERM_WEIGHTS - WORD_PENALTY
        return np.add.reduceat(word_scores, bounds[:-1] - bounds[0])


class SeedExtender:
    """Extends seeds between one suspect and one source. All spans are in sentences."""

    def __init__(self, suspect: TokenizedText, source: TokenizedText) -> None:
        """Count the terms of both texts."""
        stems = np.concatenate([suspect.stems, source.stems])
        _, term_ids, term_counts = np.unique(
            compute_terms(stems), return_inverse=True, return_counts=True
        )
        term_ids = term_ids.reshape(-1, 2)
        prior_counts = PRIOR_WORD_COUNT * compute_prior_rates(stems) - 1
        split = suspect.word_count
        suspect_terms = _TextTerms(suspect, term_ids[:split], prior_counts[:split])
        source_terms = _TextTerms(source, term_ids[split:], prior_counts[split:])
        self.suspect_scorer = SentenceScorer(suspect_terms, source_terms, term_counts)
        self.source_scorer = SentenceScorer(source_terms, suspect_terms, term_counts)

    def extend_seed(self, seed: SpanPair, *, start_with_source: bool = False) -> SpanPair:
        """Extend the two spans alternately, each against the other, until one stops changing."""
        suspect_span = seed.suspect_span
        source_span = seed.source_span
        score = 0.0
        extends_source = start_with_source
        for iteration in range(MAX_ITERATION_COUNT):
            radius = INITIAL_RADIUS << (iteration // 2)
            previous_spans = (suspect_span, source_span)
            if extends_source:
                source_span, _ = self.source_scorer.extend_span(source_span, suspect_span, radius)
            else:
                suspect_span, score = self.suspect_scorer.extend_span(
                    suspect_span, source_span, radius
                )
            if iteration > 0 and (suspect_span, source_span) == previous_spans:
                return SpanPair.from_spans(suspect_span, source_span, score)
            extends_source = not extends_source
        return self.rescore_pair(SpanPair.from_spans(suspect_span, source_span))

    def rescore_pair(self, pair: SpanPair) -> SpanPair:
        """Return `pair` with the score of its suspect span against its source span."""
        scores = self.suspect_scorer.score_sentences(pair.suspect_span, pair.source_span)
        return pair._replace(score=float(scores.sum()))


def _rank_occurrences(term_ids: np.ndarray, center: int) -> np.ndarray:
    """Rank the occurrences of each term by their distance from the word at `center`, from 0."""
    word_count = len(term_ids)
    distances = abs(np.arange(word_count) - center)
    order = (term_ids * word_count + distances[:, None]).ravel().argsort()
    sorted_ids = term_ids.ravel()[order]
    ranks = np.empty(term_ids.size, int)
    ranks[order] = np.arange(term_ids.size) - sorted_ids.searchsorted(sorted_ids)
    return ranks.reshape(-1, 2)


def _find_x_drop_length(scores: np.ndarray) -> int:
    """Return the length of the prefix with the highest sum, searching until it drops by X_DROP."""
    total = 0.0
    best_total = 0.0
    best_length = 0
    for length, score in enumerate(scores.tolist(), 1):
        total += score
        if total > best_total:
            best_total = total
            best_length = length
        elif total < best_total - X_DROP:
            break
    return best_length
