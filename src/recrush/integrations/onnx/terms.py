"""From UTF-8 bytes to words, n-grams, bigrams and subword tokens, as nodes of a graph.

The originals are the Numba kernels of `features.text`. Every export is verified against them.
"""

from typing import NamedTuple

import numpy as np

from recrush.features.text.characters import (
    CHARACTER_CLASSES,
    HASH_COEFFICIENTS,
    LETTER,
    MAX_CLASSIFIED_CODE_POINT,
    MAX_WORD_LENGTH,
    SEPARATOR,
)
from recrush.features.text.subword_table import CONTINUATION_HASH
from recrush.features.text.vocabulary import BIGRAM_BITS, BIGRAM_MULTIPLIERS, MAX_EFFECTIVE_LENGTH
from recrush.features.text.word_parts import (
    MAX_NGRAM_LENGTH,
    MIN_NGRAM_LENGTH,
    NGRAM_BITS,
    PADDING,
)
from recrush.integrations.onnx.builder import GraphBuilder, Segments, Value

TOKEN_INPUT_NAMES = ("input_ids", "attention_mask")
# Each batch gets one more text, so that no array is empty. Its results are dropped.
SENTINEL_TEXT = b" a"
# By the first byte of a UTF-8 sequence. A continuation byte has the length 0.
SEQUENCE_LENGTHS = np.repeat([1, 0, 2, 3, 4], [0x80, 0x40, 0x20, 0x10, 0x10])
PAYLOADS = np.arange(0x100) & np.array([0x3F, 0x7F, 0x1F, 0x0F, 0x07])[SEQUENCE_LENGTHS]
PAYLOAD_FACTORS = 0x40 ** np.arange(4)  # by the number of later bytes in the sequence


class WordNodes(NamedTuple):
    """The distinct words of a batch, truncated to `MAX_WORD_LENGTH` characters."""

    hashes: Value  # (word,)
    lengths: Value  # (word,)
    characters: Segments  # by word
    code_points: Value  # (character,)
    positions: Value  # (character,), in its word
    remaining_counts: Value  # (character,): the characters from it to the end of its word


class TermNodes(NamedTuple):
    """`TermCounts`. An entry is one distinct word of one text. The last text is the sentinel."""

    words: WordNodes
    entries: Segments  # by text
    word_ids: Value  # (entry,)
    term_frequencies: Value  # (entry,)
    bigrams: Segments  # by text
    bigram_buckets: Value
    bigram_norms: Value  # (text,)
    keys: Value  # (text,)


def count_terms(builder: GraphBuilder, effective_length: int) -> TermNodes:
    """Add the inputs of a graph, which are cleaned bytes, and apply `Vocabulary.count_terms`."""
    code_points, characters = _decode_characters(*_read_bytes(builder))
    classes = classify_characters(code_points, CHARACTER_CLASSES)
    is_letter = classes.equals(LETTER)
    continues_word = is_letter & is_letter.shift_forward(False)
    is_in_word = ~classes.equals(SEPARATOR)
    code_points = code_points[is_in_word]
    is_token_start = (~continues_word)[is_in_word]

    # A token is one occurrence of a word.
    token_characters = Segments.from_start_mask(is_token_start)
    tokens = characters.select(is_in_word).select(is_token_start)
    character_indices = code_points.enumerate_rows()
    positions = character_indices - character_indices[is_token_start][token_characters.ids]
    coefficients = positions.clip(max=MAX_WORD_LENGTH - 1).index_table(HASH_COEFFICIENTS, np.int64)
    token_hashes = token_characters.reduce(code_points * coefficients)

    word_hashes, first_tokens, token_word_ids, _ = token_hashes.find_unique()
    is_first_token = first_tokens[token_word_ids].equals(token_hashes.enumerate_rows())
    is_stored = is_first_token[token_characters.ids] & (positions < MAX_WORD_LENGTH)
    word_count = word_hashes.get_shape()
    word_characters = Segments(token_word_ids[token_characters.ids[is_stored]], word_count)
    lengths = word_characters.count_elements()
    positions = positions[is_stored]
    words = WordNodes(
        hashes=word_hashes,
        lengths=lengths,
        characters=word_characters,
        code_points=code_points[is_stored],
        positions=positions,
        remaining_counts=lengths[word_characters.ids] - positions,
    )

    _, entry_tokens, _, occurrence_counts = (tokens.ids * word_count + token_word_ids).find_unique()
    entries = tokens.select(entry_tokens)
    token_counts = tokens.count_elements().clip(min=1).astype(np.float32)
    length_ratios = (token_counts / min(effective_length, MAX_EFFECTIVE_LENGTH)).clip(min=1)
    counts = occurrence_counts.astype(np.float32) / length_ratios[entries.ids]
    effective_counts = entries.count_elements().clip(min=1, max=effective_length)
    bigram_hashes = _hash_bigrams(token_hashes, tokens)
    return TermNodes(
        words=words,
        entries=entries,
        word_ids=token_word_ids[entry_tokens],
        term_frequencies=counts.where(counts <= 1, counts.apply("Log") + 1),
        bigrams=tokens,
        bigram_buckets=bigram_hashes >> 64 - BIGRAM_BITS,
        bigram_norms=token_counts / effective_counts.astype(np.float32).apply("Sqrt"),
        keys=tokens.reduce(bigram_hashes),
    )


def classify_characters(code_points: Value, table: np.ndarray) -> Value:
    """Return the entries of `table`, which is indexed by the classified code points."""
    return code_points.clip(max=MAX_CLASSIFIED_CODE_POINT).index_table(table).astype(np.int64)


def hash_ngrams(words: WordNodes) -> tuple[Segments, Value]:
    """Return the word and the bucket of each character n-gram, as in `WordParts`."""
    # A window starts one position before each character. Shapes are (character, offset).
    offsets = np.arange(MAX_NGRAM_LENGTH) - 1
    indices = words.code_points.enumerate_rows().to_column() + offsets
    remaining_counts = words.remaining_counts.to_column()
    is_in_word = (words.positions.to_column() >= -offsets) & (remaining_counts > offsets)
    windows = words.code_points[indices.where(is_in_word, 0)].where(is_in_word, PADDING)
    hashes = (windows * HASH_COEFFICIENTS[:MAX_NGRAM_LENGTH]).cumsum(1)
    is_long_enough = np.arange(1, MAX_NGRAM_LENGTH + 1) >= MIN_NGRAM_LENGTH
    is_ngram = (remaining_counts >= offsets) & hashes.builder.add_constant(is_long_enough)
    character_indices, _ = _find_true_cells(is_ngram)
    buckets = hashes[is_ngram.reshape(-1)] >> 64 - NGRAM_BITS
    return words.characters.select(character_indices), buckets


def split_into_subwords(words: WordNodes, token_hashes: np.ndarray) -> tuple[Segments, Value]:
    """Apply `split_into_tokens`. A skipped character gets the index `len(token_hashes)`.

    Returns:
        The word of each token, and its index into `token_hashes`.
    """
    # A candidate is a substring of a word, from the character `starts` to `starts + offsets`.
    is_candidate = words.remaining_counts.to_column() > np.arange(MAX_WORD_LENGTH)
    starts, offsets = _find_true_cells(is_candidate)
    terms = words.code_points[starts + offsets] * offsets.index_table(HASH_COEFFICIENTS, np.int64)
    sums = terms.cumsum()
    seeds = (words.positions > 0).astype(np.int64) * CONTINUATION_HASH
    hashes = sums + (seeds - (sums - terms)[offsets.equals(0)])[starts]
    token_indices = hashes.find_indices(token_hashes)

    is_match = token_indices < len(token_hashes)
    candidates = Segments(starts, words.code_points.get_shape())
    longest_offsets = candidates.reduce(offsets.where(is_match, 0), "max")
    longest_tokens = token_indices[offsets.equals(longest_offsets[starts])]

    # Each character links to the one after its longest match. Pointer jumping follows the links.
    is_word_end = (longest_offsets + 1).equals(words.remaining_counts)
    links = words.code_points.enumerate_rows() + (longest_offsets + 1).where(~is_word_end, 0)
    is_reached = words.positions.equals(0).astype(np.int64)
    for _ in range((MAX_WORD_LENGTH - 1).bit_length()):
        is_reached = is_reached.apply("ScatterElements", links, is_reached, reduction="max")
        links = links[links]
    is_token_start = is_reached > 0
    return words.characters.select(is_token_start), longest_tokens[is_token_start]


def _read_bytes(builder: GraphBuilder) -> tuple[Value, Segments]:
    """Return the bytes of all texts, each after a space, and the text of each byte."""
    input_ids, attention_mask = (
        builder.add_input(name, np.int64, ["batch", "length"]) for name in TOKEN_INPUT_NAMES
    )
    leading_column = np.array([0, 1, 0, 0])
    is_byte = attention_mask.apply("Pad", leading_column, 1) > 0
    text_ids, _ = _find_true_cells(is_byte)
    data = input_ids.apply("Pad", leading_column, ord(" "))[is_byte.reshape(-1)]
    text_count = input_ids.get_shape()
    sentinel_ids = text_count.apply("Expand", np.array([len(SENTINEL_TEXT)]))
    return (
        data.append(np.frombuffer(SENTINEL_TEXT, np.uint8)),
        Segments(text_ids.append(sentinel_ids), text_count + 1),
    )


def _decode_characters(data: Value, texts: Segments) -> tuple[Value, Segments]:
    """Return the code points of UTF-8 `data`, and the text of each."""
    lengths = data.index_table(SEQUENCE_LENGTHS)
    is_start = lengths > 0
    characters = Segments.from_start_mask(is_start)
    indices = data.enumerate_rows()
    later_counts = ((indices + lengths)[is_start][characters.ids] - indices - 1).clip(min=0)
    terms = data.index_table(PAYLOADS) * later_counts.index_table(PAYLOAD_FACTORS)
    return characters.reduce(terms), texts.select(is_start)


def _hash_bigrams(token_hashes: Value, tokens: Segments) -> Value:
    continues_text = tokens.ids.equals(tokens.ids.shift_forward(-1))
    previous_hashes = token_hashes.shift_forward(0).where(continues_text, 0)
    hashes = previous_hashes * BIGRAM_MULTIPLIERS[0] + token_hashes
    return hashes.apply("BitwiseXor", hashes >> 32) * BIGRAM_MULTIPLIERS[1]


def _find_true_cells(mask: Value) -> tuple[Value, Value]:
    """Return the row and the column of each true element of the matrix `mask`."""
    cells = mask.apply("NonZero", dtype=np.dtype(np.int64))
    return cells[cells.convert(0)], cells[cells.convert(1)]
