"""Detect texts that are written in a script that no positive uses."""

from collections.abc import Sequence
from enum import StrEnum, auto
from functools import cache

import numpy as np

from recrush.features.ragged import sum_segments
from recrush.nn.subwords.ngrams import HashedNgrams
from recrush.nn.subwords.tokenizer import get_subword_tokenizer

FOREIGN_FRACTION = 0.7  # of a text's tokens that start with a letter


class Script(StrEnum):
    """A group of writing systems that the first UTF-8 byte of a letter identifies."""

    LATIN = auto()
    GREEK = auto()
    CYRILLIC = auto()
    ARMENIAN = auto()
    HEBREW = auto()
    ARABIC = auto()
    INDIC_THAI = auto()
    GEORGIAN_ETHIOPIC_KHMER = auto()
    CHINESE_JAPANESE = auto()
    KOREAN = auto()


# Even a byte fallback token has the first byte.
_FIRST_BYTES: dict[Script, Sequence[int]] = {
    Script.LATIN: [*range(0x61, 0x7B), *range(0xC3, 0xCB)],
    Script.GREEK: range(0xCE, 0xD0),
    Script.CYRILLIC: range(0xD0, 0xD4),
    Script.ARMENIAN: range(0xD4, 0xD7),
    Script.HEBREW: [0xD7],
    Script.ARABIC: range(0xD8, 0xDC),
    Script.INDIC_THAI: [0xE0],
    Script.GEORGIAN_ETHIOPIC_KHMER: [0xE1],
    Script.CHINESE_JAPANESE: range(0xE3, 0xEA),
    Script.KOREAN: range(0xEA, 0xEE),
}


def detect_scripts(ngrams: HashedNgrams, text_mask: np.ndarray) -> list[Script]:
    """Return the scripts that hold the majority in any selected text, or all if none does."""
    scripts = [
        script
        for script in Script
        if (_sum_votes(ngrams, compute_token_votes((script,), 0.5))[text_mask] < 0).any()
    ]
    return scripts or list(Script)


def is_foreign_script(ngrams: HashedNgrams, scripts: list[Script]) -> np.ndarray:
    """Return whether more than `FOREIGN_FRACTION` of each text is outside `scripts`."""
    return _sum_votes(ngrams, compute_token_votes(tuple(scripts), FOREIGN_FRACTION)) > 0


@cache
def compute_token_votes(scripts: tuple[Script, ...], foreign_fraction: float) -> np.ndarray:
    """Return votes by token id, which sum above 0 if `foreign_fraction` of a text is exceeded."""
    byte_votes = np.zeros(256, np.float32)
    for script, first_bytes in _FIRST_BYTES.items():
        vote = -foreign_fraction if script in scripts else 1 - foreign_fraction
        byte_votes[list(first_bytes)] = vote
    tokens = get_subword_tokenizer().token_bytes
    return byte_votes[[(token.removeprefix(b" ") or b" ")[0] for token in tokens]]


def _sum_votes(ngrams: HashedNgrams, token_votes: np.ndarray) -> np.ndarray:
    token_ids = ngrams.bucket_ids[0]
    return sum_segments(token_votes.take(token_ids, mode="wrap"), ngrams.offsets, np.float32)
