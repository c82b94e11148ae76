"""Language identification. py3langid gives a text one language, so pieces are classified."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from operator import itemgetter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from py3langid.langid import LanguageIdentifier

_PIECE_LENGTH = 200  # In characters.
_MAX_PIECE_COUNT = 16
_MIN_LANGUAGE_FRACTION = 0.25
# A text of up to this many bytes has a language only if that leads by the margin, in nats.
_MAX_SHORT_TEXT_BYTES = 80
_MIN_SHORT_TEXT_MARGIN = 5.0
# In nats per byte. A piece is in another language than the main one only above this margin.
# Otherwise, names and close relatives would give most documents a second language.
_MIN_SWITCH_MARGIN = 0.5
# In nats per character. Addresses, code and lists of terms resemble an arbitrary language slightly
# more than English. Prose leads English by about 1.
_ENGLISH_BONUS = 0.3

# Words that are frequent in English and rare in other languages. They identify most English texts
# without the classifier, which takes half a second and 100 MB to load.
_ENGLISH_MARKER_PATTERN = re.compile(
    r" (the|and|that|with|this|which|from|have|were|been|they|their|would|you|his|she|of|it)(?= )"
)
_MIN_ENGLISH_MARKER_COUNT = 2  # Distinct ones in a piece.

_NO_LANGUAGE = "zxx"  # For digits and symbols.
# Dialects, creoles and ancient forms, whose text is rare and which the classifier confuses with
# their standard languages.
_EXCLUDED_CODES = {"an", "ary", "arz", "ext", "grc", "hbo", "pcm", "wuu", "yue"}
# Saved indexes and outputs have these older codes.
_OLDER_CODES = {"he": "iw", "jv": "jw"}


def detect_languages(text: str) -> list[str]:
    """Return the language codes of `text`, the main one first, or [] if it is too short."""
    pieces = _sample_pieces(text)
    other_pieces = [piece for piece in pieces if not _is_clearly_english(piece)]
    if len(other_pieces) < _MIN_LANGUAGE_FRACTION * len(pieces):
        return ["en"]
    piece_counts = Counter(en=len(pieces) - len(other_pieces))  # The first entry wins a tie.
    piece_counts.update(_classify_pieces(other_pieces))
    return [
        _OLDER_CODES.get(code, code)
        for code, count in piece_counts.most_common()
        if code != _NO_LANGUAGE and count >= _MIN_LANGUAGE_FRACTION * len(pieces)
    ]


def is_cross_lingual(suspect_languages: Sequence[str], source_languages: Sequence[str]) -> bool:
    """Return whether the suspect has a language other than the source's main language.

    The source's other languages are ignored, or a few foreign lines would slow every search.
    """
    if not source_languages:
        return False
    return any(code != source_languages[0] for code in suspect_languages)


def _sample_pieces(text: str) -> list[str]:
    """Return at least one piece, evenly spaced and of equal length, with single spaces."""
    piece_count = min(max(len(text) // _PIECE_LENGTH, 1), _MAX_PIECE_COUNT)
    stride = len(text) // piece_count
    length = stride if piece_count < _MAX_PIECE_COUNT else _PIECE_LENGTH
    starts = (index * stride for index in range(piece_count))
    return [" ".join(text[start : start + length].split()) for start in starts]


def _is_clearly_english(piece: str) -> bool:
    markers = set(_ENGLISH_MARKER_PATTERN.findall(f" {piece.lower()} "))
    is_mostly_ascii = len(piece.encode(errors="replace")) < 1.1 * len(piece)
    return len(markers) >= _MIN_ENGLISH_MARKER_COUNT and is_mostly_ascii


def _classify_pieces(pieces: list[str]) -> list[str]:
    """Return the language of each piece, preferring the language that most of them have."""
    rank_languages = cache(_rank_languages)
    if len(pieces) == 1 and len(pieces[0].encode(errors="replace")) <= _MAX_SHORT_TEXT_BYTES:
        (code, score), (_, next_score), *_ = rank_languages(pieces[0])
        return [code if score - next_score >= _MIN_SHORT_TEXT_MARGIN else _NO_LANGUAGE]
    # A passage that is long enough to add a language contains one of these pieces.
    stride = math.ceil(_MIN_LANGUAGE_FRACTION * len(pieces))
    sampled_codes = {rank_languages(piece)[0][0] for piece in pieces[stride - 1 :: stride]}
    if len(sampled_codes) == 1:
        return [*sampled_codes] * len(pieces)
    rankings = [rank_languages(piece) for piece in pieces]
    best_codes = [ranking[0][0] for ranking in rankings]
    [(main_code, _)] = Counter(best_codes).most_common(1)
    codes = []
    for piece, ranking in zip(pieces, rankings, strict=True):
        code, score = ranking[0]
        min_margin = _MIN_SWITCH_MARGIN * len(piece.encode(errors="replace"))
        codes.append(code if score - dict(ranking)[main_code] > min_margin else main_code)
    return codes


def _rank_languages(piece: str) -> list[tuple[str, float]]:
    """Return each language with its log-likelihood, in descending order."""
    scores = dict(_load_identifier().rank(piece))
    scores["en"] += _ENGLISH_BONUS * len(piece)
    if not any(map(str.isalpha, piece)):
        scores[_NO_LANGUAGE] = math.inf
    ranking = [(code, score) for code, score in scores.items() if code not in _EXCLUDED_CODES]
    return sorted(ranking, key=itemgetter(1), reverse=True)


@cache
def _load_identifier() -> LanguageIdentifier:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)
