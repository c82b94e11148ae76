"""Synthetic items with a wide range of energies, on which an exported graph is verified."""

from itertools import chain

import numpy as np

from recrush.data.column_types import Column, ColumnType
from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.items import Rows, Texts
from recrush.features.table.encoder import TableEncoder
from recrush.features.text.characters import (
    HASH_COEFFICIENTS,
    MAX_WORD_LENGTH,
    SCRIPT_RANGES,
    Script,
)
from recrush.features.text.featurizer import TextFeaturizer
from recrush.integrations.onnx.graph import ScoringGraph
from recrush.nn.subwords.byte_level_bpe import VOCABULARY_SIZE
from recrush.nn.subwords.lexical_model import POSITIVE_COVERAGE, LexicalModel
from recrush.nn.subwords.scorer import SubwordScorer
from recrush.nn.subwords.synthetic import generate_gibberish, generate_random_word_texts
from recrush.nn.subwords.tokenizer import get_subword_tokenizer
from recrush.utils.hashing import isin_sorted

ITEM_COUNT = 200
GIBBERISH_COUNT = 9
MAX_WORD_COUNT = 3000  # of one text
FOREIGN_WORD_COUNT = 5  # per script
OTHER_WORD_RATES = (0, 0.05, 0.2, 0.6)
ZIPF_EXPONENT = 1.2
SYMBOLS = ("don't", "a,b", "x-ray", "?!", "3.14", "\N{GRINNING FACE}", "\N{SECTION SIGN}")
# Known words are searched among this many random strings per range, and their prefixes.
CANDIDATE_COUNT = 50_000
SHORT_WORD_LENGTH = 4
KNOWN_WORD_RANGES = [
    (0x430, 0x44F),  # lowercase Russian letters
    *SCRIPT_RANGES[Script.CHINESE_JAPANESE][1:],
    *SCRIPT_RANGES[Script.KOREAN][2:],
    *(ranges[0] for ranges in SCRIPT_RANGES.values()),
]
MARKUP_TEMPLATE = "<p>“{}” &amp; it’s\n**[{}](a.html)**, 1.50 €!</p>"
UNKNOWN_CATEGORY_FINGERPRINT = np.uint64(12345)
MISSING_RATE = 0.03


def generate_texts(graph: ScoringGraph, rng: np.random.Generator) -> Texts:
    """Return short and long texts of known and unknown words, markup, gibberish and no text."""
    texts = []
    if isinstance(graph.text_encoder, TextFeaturizer):
        texts = _generate_word_texts(graph.text_encoder, rng)
    elif graph.text_encoder:
        texts = _generate_subword_texts(graph, rng)
    texts[::5] = [MARKUP_TEMPLATE.format(text.upper(), text[:20].strip()) for text in texts[::5]]
    return Texts(texts + [""] * (ITEM_COUNT - len(texts)))


def generate_rows(
    graph: ScoringGraph, used_columns: list[Column], texts: Texts, rng: np.random.Generator
) -> Rows:
    """Return random rows whose first text column holds `texts`. The last row is empty."""
    columns: dict[str, ColumnValues] = {}
    if graph.table_encoder:
        for column in graph.columns:
            columns[column.name] = _generate_values(graph.table_encoder, column, rng)
    text_names = [column.name for column in used_columns if column.type == ColumnType.TEXT]
    text_names.sort(key=lambda name: name in graph.ignored_text_names)
    for index, name in enumerate(text_names):
        strings = [text or None for text in texts.texts] if index == 0 else [None] * ITEM_COUNT
        columns[name] = ColumnValues.from_array(ValueKind.STRINGS, np.array(strings, object))
    last_row = [ITEM_COUNT - 1]
    return Rows(
        ITEM_COUNT, {name: values.clear_values(last_row) for name, values in columns.items()}
    )


def _generate_word_texts(featurizer: TextFeaturizer, rng: np.random.Generator) -> list[str]:
    """Return texts of known words, into which compounds, identifiers and other words are mixed."""
    foreign_words = [
        _sample_words(*ranges[0], FOREIGN_WORD_COUNT, rng) for ranges in SCRIPT_RANGES.values()
    ]
    known_words = _find_known_words(featurizer, rng) or foreign_words[0]
    other_words = [
        *("".join(rng.choice(known_words, count)) for count in rng.integers(2, 5, 200)),
        *("".join(rng.choice(known_words, MAX_WORD_LENGTH + 1)) for _ in range(10)),
        *(f"{number:x}" for number in rng.integers(1 << 32, size=30)),
        *chain(*foreign_words),
        *SYMBOLS,
    ]
    texts = [" ".join(words) for words in foreign_words]
    max_length = min(4 * featurizer.effective_length, MAX_WORD_COUNT)
    for length in np.geomspace(1, max_length, ITEM_COUNT - len(texts) - 1).astype(int):
        # A few words make up most of a text, so that it has repeated terms and a distinct topic.
        known_indices = (rng.zipf(ZIPF_EXPONENT, length) + rng.integers(1 << 30)) % len(known_words)
        words = np.array(known_words, object)[known_indices]
        is_replaced = rng.random(length) < rng.choice(OTHER_WORD_RATES)
        words[is_replaced] = rng.choice(other_words, is_replaced.sum())
        texts.append(" ".join(words))
    return texts


def _find_known_words(featurizer: TextFeaturizer, rng: np.random.Generator) -> list[str]:
    """Return short training words. The model has only hashes, so random strings are looked up."""
    words = set()
    for first, last in KNOWN_WORD_RANGES:
        code_points = rng.integers(first, last + 1, (CANDIDATE_COUNT, SHORT_WORD_LENGTH), np.uint64)
        hashes = (code_points * HASH_COEFFICIENTS[:SHORT_WORD_LENGTH]).cumsum(1)
        distinct_hashes, indices = np.unique(hashes, return_index=True)
        for index in indices[isin_sorted(distinct_hashes, featurizer.word_hashes)].tolist():
            row, position = divmod(index, SHORT_WORD_LENGTH)
            words.add("".join(map(chr, code_points[row, : position + 1])))
    return sorted(words)


def _sample_words(first: int, last: int, count: int, rng: np.random.Generator) -> list[str]:
    """Return random words of the letters among the code points from `first` to `last`."""
    letters = [letter for letter in map(chr, range(first, last + 1)) if letter.isalpha()]
    return ["".join(rng.choice(letters, length)) for length in rng.integers(1, 9, count)]


def _generate_subword_texts(graph: ScoringGraph, rng: np.random.Generator) -> list[str]:
    """Return texts of the tokens of a format 1 model, and gibberish."""
    byte_lengths = np.exp(rng.uniform(2, 7, ITEM_COUNT - GIBBERISH_COUNT - 1)).astype(int)
    texts = [text.decode() for text in generate_random_word_texts(byte_lengths, rng)]
    scorer = graph.text_scorer
    if isinstance(scorer, SubwordScorer):
        words = _get_positive_words(scorer.lexical_model)
        if words:
            texts[::2] = ["".join(rng.choice(words, length // 4)) for length in byte_lengths[::2]]
        if scorer.encoder.ignored_punctuation or scorer.sentence_encoder:
            # The graph cannot reproduce the chunks of such a scorer, so avoid chunking.
            texts = [text[: scorer.chunk_bytes] for text in texts]
    return texts + [text.decode()[:60] for text in generate_gibberish(GIBBERISH_COUNT, rng)]


def _get_positive_words(model: LexicalModel) -> list[str]:
    """Return the word-initial tokens that occur in the positives."""
    tokens = get_subword_tokenizer().tokens
    bucket_ids = model.bucket_ids[model.weights[:, :, POSITIVE_COVERAGE].sum(1) > 0]
    token_ids = bucket_ids[bucket_ids < VOCABULARY_SIZE]
    return [tokens[token_id] for token_id in token_ids if tokens[token_id].startswith(" ")]


def _generate_values(
    encoder: TableEncoder, column: Column, rng: np.random.Generator
) -> ColumnValues:
    if column.type == ColumnType.CATEGORY:
        known = dict(encoder.category_scalers)[column.name].fingerprints
        fingerprints = rng.choice(np.append(known, UNKNOWN_CATEGORY_FINGERPRINT), ITEM_COUNT)
        return ColumnValues.from_array(ValueKind.DIGESTS, fingerprints)

    values = rng.normal(size=(ITEM_COUNT, max(column.dimension, 1)))
    scalers = {name: scaler for scaler in encoder.vector_scalers for name in scaler.column_names}
    if column.name in scalers:
        scaler = scalers[column.name]
        dimensions = slice(None) if column.dimension else [scaler.column_names.index(column.name)]
        values = values / scaler.scale[dimensions] + scaler.center[dimensions]
    elif column.type == ColumnType.DATE:
        values = 19_000 + 1000 * values  # days since 1970
    elif encoder.number_count:
        # Half of the values are training values of some column.
        values[::2] = rng.choice(encoder.number_scaler.quantiles.ravel(), values[::2].shape)
    values[rng.random(ITEM_COUNT) < MISSING_RATE] = np.nan

    if column.dimension:
        return ColumnValues.from_array(ValueKind.VECTORS, values.astype(np.float32))
    kind = ValueKind.DAYS if column.type == ColumnType.DATE else ValueKind.NUMBERS
    return ColumnValues.from_array(kind, values[:, 0])
