"""Scoring, reranking and mining of translations with a bilingual autoencoder."""

from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from recrush.autoencoder.search import RankedTexts
from recrush.autoencoder.state import AutoencoderState, Capability
from recrush.data.aliases import FieldLike, ItemsLike, PairsLike
from recrush.data.input_options import InputOptions
from recrush.data.items import Pairs, Texts
from recrush.data.pairs import (
    DEFAULT_PAIR_NAMES,
    PairExtractor,
    create_pair_dataset,
    matches_field_name,
)
from recrush.errors import RecrushError
from recrush.features.neighbors import find_mutual_neighbors
from recrush.io.batch import RecordBatch, iter_text_batches

DEFAULT_MARGIN = 1.35
MAX_MARGIN = 10
MAX_CORPUS_SIZE = 1_000_000
# A text counts as written in the other language if its language score favors that by more.
WRONG_LANGUAGE_SCORE = 0.3
# The language of a corpus or a column is identified from about this many texts.
LANGUAGE_SAMPLE_SIZE = 200


class MinedPairs(NamedTuple):
    """Translations found in two corpora, in descending order of margin.

    Attributes:
        first: The index of each pair's text in the first corpus.
        second: The index of its translation in the second corpus.
        similarities: The cosine similarity of each pair.
        margins: That similarity divided by the mean similarity of both texts' nearest neighbors.
    """

    first: np.ndarray
    second: np.ndarray
    similarities: np.ndarray
    margins: np.ndarray


@dataclass(frozen=True)
class EmbeddedTexts:
    """Texts as unit vectors, with language scores that are positive for the second language."""

    vectors: Tensor
    language_scores: np.ndarray


def create_pair_extractor(
    state: AutoencoderState, options: InputOptions, batch: RecordBatch
) -> PairExtractor:
    """Return an extractor that yields pairs in the order of `state.languages`.

    The column names decide the order if they are the languages. Otherwise the texts do.
    """
    languages = state.languages
    extractor = PairExtractor.from_batch(options, languages, batch)
    if all(map(matches_field_name, extractor.names, languages[::-1], strict=True)):
        return extractor.swap_columns()
    has_generated_names = DEFAULT_PAIR_NAMES[0] in extractor.names
    matches_languages = all(map(matches_field_name, extractor.names, languages, strict=True))
    if matches_languages and not has_generated_names:
        return extractor
    _, pairs = extractor(batch.take(np.arange(min(len(batch), LANGUAGE_SAMPLE_SIZE))))
    collator = state.get_bilingual_collator()
    first_score, second_score = (
        collator.compute_language_scores(texts).sum() for texts in pairs.columns
    )
    return extractor.swap_columns() if first_score > second_score else extractor


def score_pairs(state: AutoencoderState, pairs: PairsLike, field: FieldLike) -> np.ndarray:
    """Return the similarity of each pair in a user's input."""
    state.require_capability(Capability.BILINGUAL_OPERATIONS)
    options = InputOptions.from_arguments(field)
    dataset = create_pair_dataset(pairs, options.named_columns or state.languages)
    similarities = [
        compute_similarities(state, batch_pairs)
        for _, batch_pairs in dataset.iter_batches(partial(create_pair_extractor, state, options))
    ]
    return np.concatenate([np.empty(0, np.float32), *similarities])


def compute_similarities(state: AutoencoderState, pairs: Pairs) -> np.ndarray:
    """Return the cosine similarity of each pair, whose texts follow `state.languages`.

    A pair gets -1 if a text is empty, duplicates the other, or is in the wrong language.
    """
    first, second = (
        _embed_texts(state.with_language(language), texts)
        for language, texts in zip(state.languages, pairs.columns, strict=True)
    )
    has_empty_text = ~(first.vectors.any(1) & second.vectors.any(1)).numpy()
    is_invalid = (
        has_empty_text
        | (first.language_scores > WRONG_LANGUAGE_SCORE)
        | (second.language_scores < -WRONG_LANGUAGE_SCORE)
        | _compute_duplicate_mask(*pairs.columns)
    )
    similarities = (first.vectors * second.vectors).sum(1).clamp(-1, 1).numpy()
    return np.where(is_invalid, np.float32(-1), similarities)


def rerank_translations(
    state: AutoencoderState, source: str, candidates: ItemsLike, language: str | None
) -> RankedTexts:
    """Sort `candidates` by their similarity to `source`, which is in `language`."""
    state.require_capability(Capability.BILINGUAL_OPERATIONS)
    texts = state.read_texts(candidates).texts
    sources = [source] * len(texts)
    source_state = state.with_language(language or _identify_language(state, [source]))
    is_first_language = source_state.get_language_index() == 0
    columns = (sources, texts) if is_first_language else (texts, sources)
    similarities = compute_similarities(state, Pairs((), columns))
    order = np.argsort(-similarities, kind="stable")
    return [(texts[index], float(similarities[index])) for index in order]


def mine_translations(
    state: AutoencoderState, first: Texts, second: Texts, min_margin: float
) -> MinedPairs:
    """Return the mutual nearest neighbors that reach `min_margin` and the similarity threshold."""
    if not (isinstance(min_margin, Real) and 0 <= min_margin <= MAX_MARGIN):
        raise RecrushError(f"margin must be from 0 to {MAX_MARGIN}, got {min_margin!r}.")
    largest_size = max(len(first), len(second))
    if largest_size > MAX_CORPUS_SIZE:
        raise RecrushError(
            f"Mining supports {MAX_CORPUS_SIZE:,} texts per corpus, got {largest_size:,}. "
            "Split the corpus."
        )
    first_distinct, first_vectors = _embed_distinct_texts(state, first)
    second_distinct, second_vectors = _embed_distinct_texts(state, second)
    first_rows, second_rows, similarities, margins = find_mutual_neighbors(
        first_vectors.numpy(), second_vectors.numpy()
    )
    first_indices = first_distinct[first_rows]
    second_indices = second_distinct[second_rows]
    is_duplicate = _compute_duplicate_mask(
        first.take(first_indices).texts, second.take(second_indices).texts
    )
    is_similar = similarities >= state.get_similarity_threshold()
    kept = np.flatnonzero((margins >= min_margin) & is_similar & ~is_duplicate)
    kept = kept[np.argsort(-margins[kept], kind="stable")]
    return MinedPairs(first_indices[kept], second_indices[kept], similarities[kept], margins[kept])


def _embed_distinct_texts(state: AutoencoderState, corpus: Texts) -> tuple[np.ndarray, Tensor]:
    """Return the index of each distinct non-empty text's first occurrence, and its unit vector."""
    fingerprints, first_indices = np.unique(corpus.compute_fingerprints(), return_index=True)
    indices = np.sort(first_indices[fingerprints != 0])
    if not len(indices):
        raise RecrushError("Each corpus must contain at least one non-empty text to mine.")
    corpus_state = state.with_language(_identify_language(state, corpus.texts))
    return indices, _embed_texts(corpus_state, corpus.take(indices).texts).vectors


def _embed_texts(state: AutoencoderState, texts: list[str]) -> EmbeddedTexts:
    latents = [torch.empty(0, state.codec.dimensions)]
    language_scores = [np.empty(0)]
    for batch in iter_text_batches(texts):
        dataset = state.prepare_dataset(Texts(batch))
        latents.append(state.encode_dataset(dataset))
        language_scores.append(dataset.language_scores)
    vectors = state.normalize_latents(torch.cat(latents).numpy())
    return EmbeddedTexts(vectors, np.concatenate(language_scores))


def _identify_language(state: AutoencoderState, texts: list[str]) -> str:
    """Return the predominant language of `texts`, from an evenly spaced sample."""
    sample = texts[:: 1 + len(texts) // LANGUAGE_SAMPLE_SIZE]
    total_score = state.get_bilingual_collator().compute_language_scores(sample).sum()
    first_language, second_language = state.languages
    return second_language if total_score > 0 else first_language


def _compute_duplicate_mask(first: list[str], second: list[str]) -> np.ndarray:
    return Texts(first).compute_fingerprints() == Texts(second).compute_fingerprints()
