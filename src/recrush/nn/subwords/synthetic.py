"""Random words and gibberish, on which the ONNX export of a format 1 text model is verified."""

import numpy as np

from recrush.data.text_cleaning import clean_text
from recrush.nn.subwords.tokenizer import get_subword_tokenizer

_CODE_POINT_RANGES = [
    (0x21, 0x7E),  # all of ASCII
    (0x21, 0x40),  # digits and punctuation
    (0x3B1, 0x3C9),  # Greek
    (0x430, 0x44F),  # Cyrillic
    (0x5D0, 0x5EA),  # Hebrew
    (0x627, 0x64A),  # Arabic
    (0x905, 0x94D),  # Devanagari
    (0xE01, 0xE3A),  # Thai
    (0x3041, 0x30FA),  # kana
    (0x4E00, 0x9FA5),  # Han
    (0xAC00, 0xD7A3),  # Hangul
    (0x1F300, 0x1F64F),  # emoji
]
_KEYBOARD_ALPHABETS = [
    "abcdefghijklmnopqrstuvwxyz",
    "asdfghjkl",
    "qwertyuiopzxcvbnm",
    "0123456789abcdef",
]
_KEYBOARD_ALPHABET_WEIGHT = 3
_MEAN_WORD_BYTES = 6
_MAX_WORD_COUNT = 100
_ZIPF_OFFSET = 30


def generate_gibberish(count: int, rng: np.random.Generator) -> list[bytes]:
    """Return up to `count` cleaned texts, each of random letters or tokens from one script."""
    alphabets = _sample_alphabets(rng)
    texts = []
    for index in range(count):
        alphabet = alphabets[index % len(alphabets)]
        length = int(np.exp(rng.uniform(1.5, 5)))
        # A small number of distinct symbols gives texts such as "aaaaa" and "!?!?".
        symbol_count = rng.choice([1, 3, length, length, length])
        symbol_pool = rng.integers(len(alphabet), size=symbol_count)
        ends_word = rng.random(length) < rng.choice([0, 0.15, 0.3])
        symbols = [alphabet[symbol_index] for symbol_index in rng.choice(symbol_pool, length)]
        text = "".join(
            f"{symbol} " if is_last else symbol
            for symbol, is_last in zip(symbols, ends_word.tolist(), strict=True)
        )
        texts.append(clean_text(text))
    return [text for text in texts if text.strip()]


def generate_random_word_texts(byte_lengths: np.ndarray, rng: np.random.Generator) -> list[bytes]:
    """Return texts of real words in random order, approximately `byte_lengths` long."""
    words = [
        token.encode()
        for token in get_subword_tokenizer().tokens
        if token.startswith(" ") and token[1:].islower()
    ]
    # Token ids are roughly in order of frequency, so these weights follow Zipf's law.
    weights = 1 / (np.arange(len(words)) + _ZIPF_OFFSET)
    word_counts = np.clip(byte_lengths // _MEAN_WORD_BYTES, 1, _MAX_WORD_COUNT)
    word_indices = rng.choice(len(words), word_counts.sum(), p=weights / weights.sum())
    return [
        b"".join(words[index] for index in text_indices)
        for text_indices in np.split(word_indices, word_counts.cumsum()[:-1])
    ]


def _sample_alphabets(rng: np.random.Generator) -> list[list[str]]:
    """Return lists of symbols: keyboard rows, and each script's random characters and tokens."""
    tokens = [token for token in get_subword_tokenizer().tokens if token.strip()]
    last_code_points = np.array([ord(token[-1]) for token in tokens])
    alphabets = [list(alphabet) for alphabet in _KEYBOARD_ALPHABETS * _KEYBOARD_ALPHABET_WEIGHT]
    for low, high in _CODE_POINT_RANGES:
        alphabets.append([chr(code_point) for code_point in rng.integers(low, high + 1, 200)])
        token_indices = np.flatnonzero((last_code_points >= low) & (last_code_points <= high))
        if not chr(low).isascii() and len(token_indices):
            alphabets.append([tokens[index] for index in token_indices])
    return alphabets
