"""Alignment of one suspect with one source by their words: copies, rewordings and summaries."""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from recrush.reuse.exact_matches import find_exact_matches, merge_exact_matches
from recrush.reuse.seed_extension import INITIAL_RADIUS, SeedExtender
from recrush.reuse.spans import (
    Alignment,
    MatchKind,
    Span,
    SpanPair,
    remove_overlaps,
    sort_longest_first,
)
from recrush.reuse.tokenization import STEM_LENGTH_MASK, TokenizedText, convert_to_words

# A segment is one extended seed. Scores are in nats.
MIN_SEGMENT_SCORE = 15.0
MIN_REWORDING_SCORE = 30.0
MAX_GAP_SENTENCES = 2  # Between segments of one group.
LONG_SEGMENT_SENTENCES = 15  # Longer copies and segments are not extended or rescored.

# A passage is reported as its verbatim copies alone if they cover this fraction of it, or if the
# remainder shares too few distinct content words with the source.
VERBATIM_COVERAGE = 0.7
MIN_EXTRA_SHARED_WORDS = 3
MIN_CONTENT_WORD_LENGTH = 4

MIN_SUMMARY_WORDS = 50
# Compression is the length of the source span divided by that of the summary.
MIN_SUMMARY_COMPRESSION = 3
MAX_SUMMARY_COMPRESSION = 60
# The whole source is tried if it is at most this many times as long as the passage, whose length
# counts as at least this many words.
MAX_WHOLE_SOURCE_COMPRESSION = 30
MIN_ASSUMED_PASSAGE_WORDS = 60
# A summary's score, relative to its best segment, and outside that segment.
MIN_SUMMARY_SCORE_RATIO = 0.85
MIN_SUMMARY_EXTRA_SCORE = 15.0


def align_texts(
    suspect: TokenizedText, source: TokenizedText, seeds: np.ndarray, min_words: int
) -> list[Alignment]:
    """Return the verbatim and reworded passages, in their order in the suspect.

    Args:
        suspect: The text that may contain reuse.
        source: The text that it may come from.
        seeds: (suspect sentence, source sentence) rows, by descending score.
        min_words: The minimum length of a passage.
    """
    aligner = _LexicalAligner(suspect, source, min_words)
    alignments = [
        Alignment(copy, MatchKind.VERBATIM, copy.score / copy.max_length) for copy in aligner.copies
    ]
    alignments += aligner.find_rewordings(seeds)
    return remove_overlaps(sort_longest_first(alignments))


class _LexicalAligner:
    """Finds verbatim copies (in words), then extends segments (in sentences) to rewordings."""

    def __init__(self, suspect: TokenizedText, source: TokenizedText, min_words: int) -> None:
        self.suspect = suspect
        self.source = source
        self.min_words = min_words
        self.extender = SeedExtender(suspect, source)
        copies = merge_exact_matches(find_exact_matches(suspect.stems, source.stems))
        self.copies = [copy for copy in copies if copy.suspect_length >= min_words]

    def find_rewordings(self, seeds: np.ndarray) -> list[Alignment]:
        rewordings = []
        for group in self._group_segments(sorted(self._extend_seeds(seeds))):
            for sentences in self._expand_group(group):
                words = convert_to_words(sentences, self.suspect, self.source)
                if (
                    words.min_length >= self.min_words
                    and words.score >= MIN_REWORDING_SCORE
                    and self._exceeds_copies(words)
                ):
                    similarity = self._compute_shared_fraction(words)
                    rewordings.append(Alignment(words, MatchKind.REWORDED, similarity))
        return rewordings

    def _extend_seeds(self, seeds: np.ndarray) -> list[SpanPair]:
        """Extend each short copy, then each seed whose suspect sentence is not yet covered."""
        segments = []
        is_covered = np.zeros(self.suspect.sentence_count, bool)

        def add_segment(seed: SpanPair) -> None:
            is_covered[seed.suspect_start] = True
            segment = self.extender.extend_seed(seed)
            if segment.score >= MIN_SEGMENT_SCORE:
                segments.append(segment)
                is_covered[segment.suspect_span.to_slice()] = True

        for copy in self.copies:
            copy_seed = SpanPair.from_spans(
                self.suspect.to_sentence_span(copy.suspect_span),
                self.source.to_sentence_span(copy.source_span),
            )
            is_covered[copy_seed.suspect_span.to_slice()] = True
            if copy_seed.suspect_length <= LONG_SEGMENT_SENTENCES:
                add_segment(copy_seed)
        for suspect_index, source_index in seeds.tolist():
            if not is_covered[suspect_index]:
                add_segment(
                    SpanPair(suspect_index, suspect_index + 1, source_index, source_index + 1)
                )
        return segments

    def _group_segments(self, segments: list[SpanPair]) -> list[list[SpanPair]]:
        """Group segments that are close in the suspect. Merge those also close in the source."""
        groups: list[list[SpanPair]] = []
        for segment in segments:
            previous = groups[-1][-1] if groups else None
            if previous is None or segment.compute_suspect_overlap(previous) < -MAX_GAP_SENTENCES:
                groups.append([segment])
            elif segment.compute_source_overlap(previous) < -MAX_GAP_SENTENCES:
                groups[-1].append(segment)
            else:
                merged = segment.merge_with(previous)
                # Any word is likely to occur in a very long span, so that keeps the summed score.
                if merged.suspect_length <= LONG_SEGMENT_SENTENCES:
                    merged = self.extender.rescore_pair(merged)
                groups[-1][-1] = merged
        return groups

    def _expand_group(self, group: list[SpanPair]) -> list[SpanPair]:
        """Extend a group against a wider source span, to one longer segment or to a summary."""
        hull = reduce(SpanPair.merge_with, group)
        hull_words = convert_to_words(hull, self.suspect, self.source)
        best = max(group, key=lambda segment: segment.score)
        if best.suspect_length > LONG_SEGMENT_SENTENCES or _is_verbatim(hull_words, self.copies):
            return group

        assumed_length = max(hull_words.suspect_length, MIN_ASSUMED_PASSAGE_WORDS)
        if self.source.word_count <= MAX_WHOLE_SOURCE_COMPRESSION * assumed_length:
            source_span = Span(0, self.source.sentence_count)
        else:
            source_span = hull.source_span
        suspect_span, score = self.extender.suspect_scorer.extend_span(
            hull.suspect_span, source_span, INITIAL_RADIUS
        )
        if len(group) == 1 and suspect_span == best.suspect_span:
            return group

        longer_segment = self.extender.extend_seed(
            SpanPair.from_spans(suspect_span, best.source_span), start_with_source=True
        )
        if longer_segment.score > sum(segment.score for segment in group):
            group = [longer_segment]
            best = longer_segment
        candidate = SpanPair.from_spans(suspect_span, source_span, score)
        return [candidate] if self._is_summary(candidate, best) else group

    def _is_summary(self, candidate: SpanPair, best_segment: SpanPair) -> bool:
        """Return whether `candidate` condenses its source span, beyond `best_segment` alone."""
        words = convert_to_words(candidate, self.suspect, self.source)
        compression = words.source_length / words.suspect_length
        if (
            words.suspect_length < MIN_SUMMARY_WORDS
            or not MIN_SUMMARY_COMPRESSION <= compression <= MAX_SUMMARY_COMPRESSION
            or candidate.score < MIN_SUMMARY_SCORE_RATIO * best_segment.score
        ):
            return False
        scores = self.extender.suspect_scorer.score_sentences(
            candidate.suspect_span, candidate.source_span
        )
        segment_slice = _to_relative_slice(best_segment.suspect_span, candidate.suspect_start)
        return candidate.score - scores[segment_slice].sum() >= MIN_SUMMARY_EXTRA_SCORE

    def _exceeds_copies(self, words: SpanPair) -> bool:
        """Return whether a passage is more than verbatim copies and the rest of their sentences."""
        copies = [copy for copy in self.copies if words.compute_suspect_overlap(copy) > 0]
        if not copies:
            return True
        if _is_verbatim(words, copies):
            return False
        suspect_stems = _collect_content_stems(
            self.suspect, words.suspect_span, (copy.suspect_span for copy in copies)
        )
        source_stems = _collect_content_stems(
            self.source, words.source_span, (copy.source_span for copy in copies)
        )
        return len(suspect_stems & source_stems) >= MIN_EXTRA_SHARED_WORDS

    def _compute_shared_fraction(self, words: SpanPair) -> float:
        """Return the fraction of the suspect span's words that occur in the source span."""
        suspect_stems = self.suspect.stems[words.suspect_span.to_slice()]
        source_stems = self.source.stems[words.source_span.to_slice()]
        return float(np.isin(suspect_stems, source_stems).mean())


def _is_verbatim(words: SpanPair, copies: list[SpanPair]) -> bool:
    copied_count = sum(max(words.compute_suspect_overlap(copy), 0) for copy in copies)
    return copied_count >= VERBATIM_COVERAGE * words.suspect_length


def _collect_content_stems(
    tokens: TokenizedText, span: Span, excluded_spans: Iterable[Span]
) -> set[int]:
    """Return the stems of the long words in `span` that are outside all `excluded_spans`."""
    stems = tokens.stems[span.to_slice()]
    is_selected = (stems & STEM_LENGTH_MASK) >= MIN_CONTENT_WORD_LENGTH
    for excluded_span in excluded_spans:
        is_selected[_to_relative_slice(excluded_span, span.start)] = False
    return set(stems[is_selected].tolist())


def _to_relative_slice(span: Span, origin: int) -> slice:
    """Return the part of `span` from `origin` on, as a slice that counts from `origin`."""
    return slice(max(span.start - origin, 0), max(span.end - origin, 0))
