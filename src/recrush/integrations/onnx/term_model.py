"""`TextFeaturizer` and `TermModel` as nodes of a graph. Every export is verified against them."""

from typing import NamedTuple

import numpy as np

from recrush.features.text.characters import NO_SCRIPT, SCRIPT_INDICES
from recrush.features.text.featurizer import RARE_IDENTIFIER_WEIGHT, TextFeaturizer
from recrush.features.text.pooling import MIN_NORM, NGRAM_OVERLAP, SEMANTIC_SIZE, TOPIC_SIZE
from recrush.features.text.readability import (
    KNOWN_NGRAM_EXPONENT,
    MAX_WORD_MASS,
    NON_WORD_MASS,
    RANDOM_TOKEN_LENGTH,
    READABLE_TOKEN_LENGTH,
    tabulate_script_votes,
)
from recrush.features.text.subword_table import INT8_MAX, MIN_SCALE, SubwordTable
from recrush.features.text.word_parts import FIRST_DIGIT, LAST_DIGIT, MIN_IDENTIFIER_LENGTH
from recrush.inference.text.term_model import TermModel
from recrush.integrations.onnx.builder import Segments, Value
from recrush.integrations.onnx.terms import (
    TermNodes,
    WordNodes,
    classify_characters,
    hash_ngrams,
    split_into_subwords,
)


class WordFeatureNodes(NamedTuple):
    """`WordFeatures`. An unknown term has the index after the last one of the featurizer."""

    indices: Value
    values: Value
    lengths: Value
    script_indices: Value
    is_word: Value  # not punctuation, a number or an identifier
    is_rare: Value  # in at most one training text
    ngrams: Segments  # by word
    ngram_indices: Value
    ngram_values: Value
    ngram_norms: Value  # (word,)
    embeddings: Value
    token_lengths: Value


def describe_words(featurizer: TextFeaturizer, words: WordNodes) -> WordFeatureNodes:
    """Apply `TextFeaturizer.describe_words`."""
    is_digit = (words.code_points >= FIRST_DIGIT) & (words.code_points <= LAST_DIGIT)
    has_digit = words.characters.reduce(is_digit.astype(np.int64)) > 0
    is_identifier = has_digit & (words.lengths >= MIN_IDENTIFIER_LENGTH)
    indices = words.hashes.find_indices(featurizer.word_hashes)
    is_rare = ~look_up_rows(indices, featurizer.word_document_counts >= 2)
    one = indices.builder.add_constant(1, np.float32)
    weights = one.where(~(is_identifier & is_rare), RARE_IDENTIFIER_WEIGHT)
    ngrams, buckets = hash_ngrams(words)
    ngram_indices = buckets.find_indices(featurizer.ngram_buckets)
    word_idf = featurizer.compute_term_values(np.append(featurizer.word_document_counts, 0))
    ngram_idf = featurizer.compute_term_values(np.append(featurizer.ngram_document_counts, 0))
    ngram_values = weights[ngrams.ids] * ngram_indices.index_table(ngram_idf)

    embedded_indices = words.hashes.find_indices(featurizer.embedded_hashes)
    embeddings = look_up_rows(embedded_indices, featurizer.corpus_embeddings).astype(np.float32)
    token_lengths = weights * 0
    if featurizer.subword_table:
        table_embeddings, token_lengths = _embed_words(featurizer.subword_table, words)
        table_embeddings *= (~is_identifier).astype(np.float32).to_column()
        embeddings = table_embeddings.apply("Concat", embeddings, axis=1)
    first_code_points = words.code_points[words.positions.equals(0)]
    script_indices = classify_characters(first_code_points, SCRIPT_INDICES)
    return WordFeatureNodes(
        indices=indices,
        values=weights * indices.index_table(word_idf),
        lengths=words.lengths.astype(np.float32),
        script_indices=script_indices,
        is_word=~script_indices.equals(NO_SCRIPT) & ~is_identifier,
        is_rare=is_rare,
        ngrams=ngrams,
        ngram_indices=ngram_indices,
        ngram_values=ngram_values,
        ngram_norms=ngrams.reduce(ngram_values * ngram_values).apply("Sqrt"),
        embeddings=embeddings,
        token_lengths=token_lengths,
    )


def pool_features(
    featurizer: TextFeaturizer, terms: TermNodes, words: WordFeatureNodes
) -> dict[str, Value]:
    """Return the fields of `PooledTerms` that need no labels."""
    word_norms = _sum_squares(terms, words.values).apply("Sqrt").clip(min=MIN_NORM)
    ngram_sums = _sum_words(terms, words.ngram_norms)
    overlaps = ngram_sums * NGRAM_OVERLAP * ngram_sums
    squared_norms = _sum_squares(terms, words.ngram_norms) + overlaps
    ngram_norms = squared_norms.apply("Sqrt").clip(min=MIN_NORM)

    # As in `quantize_rows`.
    scales = _reduce_rows(words.embeddings.apply("Abs"), "ReduceMax") / INT8_MAX
    codes = (words.embeddings / scales.clip(min=MIN_SCALE)).apply("Round")
    entry_scales = scales[terms.word_ids] * terms.term_frequencies.to_column()
    sums = terms.entries.sum_rows(codes[terms.word_ids] * entry_scales)
    semantic = _normalize_rows(sums.slice_axis(1, 0, SEMANTIC_SIZE))
    topics = sums.slice_axis(1, SEMANTIC_SIZE) / ngram_norms.to_column()
    semantic = _normalize_rows(semantic - featurizer.center[:SEMANTIC_SIZE])
    topics = _normalize_rows(topics - featurizer.center[-TOPIC_SIZE:])
    return {
        "embeddings": semantic.apply("Concat", topics, axis=1),
        "word_norms": word_norms,
        "ngram_norms": ngram_norms,
    }


def pool_votes(model: TermModel, terms: TermNodes, words: WordFeatureNodes) -> dict[str, Value]:
    """Return the fields of `PooledTerms` that come from `features.text.readability`."""
    masses = words.lengths.clip(max=MAX_WORD_MASS).where(words.is_word, NON_WORD_MASS)
    is_known = look_up_rows(words.ngram_indices, model.featurizer.ngram_document_counts > 0)
    known_counts = words.ngrams.reduce(is_known.astype(np.float32))
    known_fractions = known_counts / words.ngrams.count_elements().astype(np.float32)
    token_scores = (words.token_lengths - RANDOM_TOKEN_LENGTH) / (
        READABLE_TOKEN_LENGTH - RANDOM_TOKEN_LENGTH
    )
    is_token = words.token_lengths.equals(words.lengths) & (words.lengths > 1)
    readability = known_fractions.apply("Pow", KNOWN_NGRAM_EXPONENT).apply(
        "Max", token_scores.clip(max=1), is_token.astype(np.float32)
    )
    shortfalls = masses.convert(model.min_readability) - readability.where(words.is_word, 0)
    # Votes often cancel exactly, so they are rounded to float32 at the same step as in the model.
    script_votes = words.script_indices.index_table(tabulate_script_votes(model.scripts))
    script_votes = (script_votes * masses.astype(np.float64)).astype(np.float32)
    return {
        "gibberish_votes": _sum_words(terms, masses * shortfalls),
        "foreign_script_votes": _sum_words(terms, script_votes),
    }


def pool_terms(model: TermModel, terms: TermNodes) -> dict[str, Value]:
    """Return the fields of the `PooledTerms` of `model.encode`, without its sentence encoder."""
    words = describe_words(model.featurizer, terms.words)
    pooled = pool_features(model.featurizer, terms, words)
    word_weights = look_up_rows(words.indices, model.word_weights).astype(np.float32)
    ngram_weights = look_up_rows(words.ngram_indices, model.ngram_weights).astype(np.float32)
    ngram_scores = words.ngrams.reduce(words.ngram_values * ngram_weights)
    bigram_indices = terms.bigram_buckets.find_indices(model.bigram_buckets)
    bigram_weights = look_up_rows(bigram_indices, model.bigram_weights).astype(np.float32)
    pooled["lexical_scores"] = (
        _sum_words(terms, words.values * word_weights) / pooled["word_norms"]
        + _sum_words(terms, ngram_scores) / pooled["ngram_norms"]
        + terms.bigrams.reduce(bigram_weights) / terms.bigram_norms
    )
    return pooled | pool_votes(model, terms, words)


def look_up_rows(indices: Value, table: np.ndarray) -> Value:
    """Return the rows of `table` at `indices`, with zeros for the index `len(table)`."""
    zeros = np.zeros((1, *table.shape[1:]), table.dtype)
    return indices.index_table(np.concatenate([table, zeros]))


def _embed_words(table: SubwordTable, words: WordNodes) -> tuple[Value, Value]:
    """Apply `SubwordTable.embed_words`."""
    tokens, indices = split_into_subwords(words, table.token_hashes)
    scales = look_up_rows(indices, table.scales).astype(np.float32).to_column()
    embeddings = tokens.sum_rows(look_up_rows(indices, table.codes).astype(np.float32) * scales)
    token_counts = tokens.reduce((indices < len(table.token_hashes)).astype(np.float32))
    token_lengths = words.lengths.astype(np.float32) / token_counts
    return embeddings, token_lengths.where(token_counts > 0, 0)


def _sum_squares(terms: TermNodes, word_values: Value) -> Value:
    squared_frequencies = terms.term_frequencies * terms.term_frequencies.clip(min=1)
    return terms.entries.reduce((word_values * word_values)[terms.word_ids] * squared_frequencies)


def _sum_words(terms: TermNodes, word_values: Value) -> Value:
    return terms.entries.reduce(word_values[terms.word_ids] * terms.term_frequencies)


def _reduce_rows(matrix: Value, operator: str) -> Value:
    return matrix.apply(operator, matrix.builder.add_constant([1]))


def _normalize_rows(matrix: Value) -> Value:
    return matrix / _reduce_rows(matrix, "ReduceL2").clip(min=MIN_NORM)
