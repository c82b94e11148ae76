"""The classes, scripts and hash coefficients of characters.

They are fixed ranges of code points, so a saved model does not depend on the Unicode version.
Compiled kernels contain these values, and saved models depend on them.
"""

from enum import StrEnum

import numpy as np

from recrush.utils.hashing import mix_hashes

SEPARATOR = 0
LETTER = 1  # consecutive letters and digits form one word
SINGLE = 2  # a word of its own: punctuation, a symbol, or a character of a script without spaces

SEPARATORS = b" -"
SINGLE_RANGES = (
    (0x21, 0x2F),
    (0x3A, 0x40),
    (0x5B, 0x60),
    (0x7B, 0xBF),
    (0xD7, 0xD7),
    (0xF7, 0xF7),
    (0x60C, 0x60C),  # Arabic comma
    (0x61B, 0x61F),  # Arabic punctuation
    (0x6D4, 0x6D4),  # Urdu full stop
    (0x964, 0x965),  # danda
    (0xE00, 0x109F),  # Thai, Lao, Tibetan and Myanmar
    (0x1360, 0x1368),  # Ethiopic punctuation
    (0x1780, 0x17FF),  # Khmer
    (0x200E, 0x2BFF),  # punctuation and symbols
    (0x2E00, 0xA4CF),  # Han, kana and their punctuation
    (0xF900, 0xFAFF),  # Han
    (0xFE00, 0xFE6F),  # variation selectors and punctuation
    (0xFF00, 0xFFFF),
)
MAX_CLASSIFIED_CODE_POINT = 0xFFFF  # higher ones, mostly emoji and Han, have the class of this one

# The hash of a word is the sum of its code points, each times the coefficient of its position.
# Characters past this count share the last coefficient, and have no n-grams or subwords.
MAX_WORD_LENGTH = 32
HASH_COEFFICIENTS = mix_hashes(np.arange(1, MAX_WORD_LENGTH + 1, dtype=np.uint64)) | np.uint64(1)


class Script(StrEnum):
    """A writing system, or a group of them. The values appear in summaries."""

    LATIN = "Latin"
    GREEK = "Greek"
    CYRILLIC = "Cyrillic"
    ARMENIAN = "Armenian"
    HEBREW = "Hebrew"
    ARABIC = "Arabic"
    INDIC = "Indic"
    SOUTHEAST_ASIAN = "Southeast Asian"
    GEORGIAN = "Georgian"
    ETHIOPIC = "Ethiopic"
    CHINESE_JAPANESE = "Chinese or Japanese"
    KOREAN = "Korean"


NO_SCRIPT = len(Script)  # the script index of digits, punctuation and symbols
SCRIPT_RANGES = {
    Script.LATIN: ((0x61, 0x7A), (0xC0, 0xD6), (0xD8, 0xF6), (0xF8, 0x2AF), (0x1E00, 0x1EFF)),
    Script.GREEK: ((0x370, 0x3FF), (0x1F00, 0x1FFF)),
    Script.CYRILLIC: ((0x400, 0x52F),),
    Script.ARMENIAN: ((0x530, 0x58F),),
    Script.HEBREW: ((0x590, 0x5FF),),
    Script.ARABIC: ((0x620, 0x6FF), (0x750, 0x77F)),
    Script.INDIC: ((0x900, 0xDFF),),
    Script.SOUTHEAST_ASIAN: ((0xE00, 0x109F), (0x1780, 0x17FF)),
    Script.GEORGIAN: ((0x10A0, 0x10FF),),
    Script.ETHIOPIC: ((0x1200, 0x135F),),
    Script.CHINESE_JAPANESE: ((0x3040, 0x30FF), (0x3400, 0x9FFF)),
    Script.KOREAN: ((0x1100, 0x11FF), (0x3130, 0x318F), (0xAC00, 0xD7AF)),
}


def _build_character_classes() -> np.ndarray:
    classes = np.full(MAX_CLASSIFIED_CODE_POINT + 1, LETTER, np.uint8)
    for first, last in SINGLE_RANGES:
        classes[first : last + 1] = SINGLE
    classes[list(SEPARATORS)] = SEPARATOR
    return classes


def _build_script_indices() -> np.ndarray:
    indices = np.full(MAX_CLASSIFIED_CODE_POINT + 1, NO_SCRIPT, np.uint8)
    for index, script in enumerate(Script):
        for first, last in SCRIPT_RANGES[script]:
            indices[first : last + 1] = index
    return indices


# By code point.
CHARACTER_CLASSES = _build_character_classes()
SCRIPT_INDICES = _build_script_indices()
