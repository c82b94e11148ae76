"""Llama 2's tokenizer as a byte-level BPE, which gigatoken runs three times as fast.

The token ids stay the same, because no token of cleaned text spans two matches of
`PRE_TOKENIZER_PATTERN`.
"""

import codecs
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np

VOCABULARY_SIZE = 32_000
TEXT_SEPARATOR = b"\x01"
# After the original tokens come the text separator, a space, and the prefixes of multi-byte
# characters.
TEXT_SEPARATOR_ID = VOCABULARY_SIZE
SPACE_ID = VOCABULARY_SIZE + 1
FIRST_PREFIX_ID = VOCABULARY_SIZE + 2
FIRST_BYTE_ID = 3  # the fallback token of the byte 0, for characters that have no token
MAX_PREFIX_BYTES = 3

# gigatoken supports only a few patterns. This one, Nemotron's, has no rule for contractions.
_LEADING_SYMBOL = r"[^\r\n\p{L}\p{N}]?"
_UPPERCASE = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWERCASE = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
PRE_TOKENIZER_PATTERN = (
    rf"{_LEADING_SYMBOL}{_UPPERCASE}*{_LOWERCASE}+|{_LEADING_SYMBOL}{_UPPERCASE}+{_LOWERCASE}*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# The byte-level format writes each byte as one printable character.
_UNPRINTABLE_BYTES = [*range(33), *range(127, 161), 173]
_BYTE_SYMBOLS = "".join(
    chr(256 + _UNPRINTABLE_BYTES.index(byte) if byte in _UNPRINTABLE_BYTES else byte)
    for byte in range(256)
)


@dataclass(frozen=True)
class ByteLevelBpe:
    """A byte-level tokenizer definition, and the byte tokens of its character prefixes."""

    config: bytes  # the content of a tokenizer.json
    prefix_byte_ids: np.ndarray  # (prefix, MAX_PREFIX_BYTES), padded with SPACE_ID

    @classmethod
    def from_vocabulary(cls, tokens: list[str], merges: list[str]) -> Self:
        """Convert a character-level BPE with byte fallback.

        Args:
            tokens: The tokens, in the order of their ids.
            merges: Pairs of tokens, each separated by a space.
        """
        first_text_id = FIRST_BYTE_ID + len(_BYTE_SYMBOLS)
        text_tokens = tokens[first_text_id:]
        converted_tokens = _convert_to_byte_symbols(text_tokens)
        token_to_id = {symbol: FIRST_BYTE_ID + byte for byte, symbol in enumerate(_BYTE_SYMBOLS)}
        token_to_id.update(
            zip(converted_tokens, range(first_text_id, VOCABULARY_SIZE), strict=True)
        )
        token_to_id[_BYTE_SYMBOLS[ord(TEXT_SEPARATOR)]] = TEXT_SEPARATOR_ID
        token_to_id[_BYTE_SYMBOLS[ord(" ")]] = SPACE_ID

        # Bytes merge into characters before any other merge applies. Spaces never merge.
        characters = [
            converted
            for converted, token in zip(converted_tokens, text_tokens, strict=True)
            if len(token) == 1
        ]
        merge_results = dict.fromkeys(
            character[:end] for character in characters for end in range(2, len(character) + 1)
        )
        prefixes = [result for result in merge_results if result not in token_to_id]
        token_to_id |= {prefix: FIRST_PREFIX_ID + index for index, prefix in enumerate(prefixes)}
        character_merges = [f"{result[:-1]} {result[-1]}" for result in merge_results]
        token_merges = _convert_to_byte_symbols(
            [merge for merge in merges if not merge.endswith("▁")]
        )

        pre_tokenizers = [
            {"type": "Split", "pattern": {"Regex": PRE_TOKENIZER_PATTERN}, "behavior": "Isolated"},
            {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
        ]
        config = {
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizers},
            "model": {
                "type": "BPE",
                "vocab": token_to_id,
                "merges": character_merges + token_merges,
            },
        }
        prefix_byte_ids = [
            [*(token_to_id[symbol] for symbol in prefix), SPACE_ID][:MAX_PREFIX_BYTES]
            for prefix in prefixes
        ]
        return cls(msgspec.json.encode(config), np.array(prefix_byte_ids, np.uint32))

    def expand_prefixes(self, token_ids: np.ndarray) -> np.ndarray:
        """Replace each prefix with its byte tokens, overwriting `token_ids`.

        A prefix remains in the output where it starts a character that has no token.
        """
        indices = np.flatnonzero(token_ids >= FIRST_PREFIX_ID)
        byte_ids = self.prefix_byte_ids[token_ids[indices] - FIRST_PREFIX_ID]
        token_ids[indices] = byte_ids[:, 0]
        insertion_indices = np.repeat(indices + 1, MAX_PREFIX_BYTES - 1)
        return np.insert(token_ids, insertion_indices, byte_ids[:, 1:].ravel())


def _convert_to_byte_symbols(lines: list[str]) -> list[str]:
    """Rewrite tokens or merges in the byte-level alphabet."""
    # No token contains a line break or an ASCII space, so both remain usable as delimiters.
    alphabet = "".join(
        chr(byte) if chr(byte) in " \n" else symbol for byte, symbol in enumerate(_BYTE_SYMBOLS)
    )
    text = codecs.charmap_decode("\n".join(lines).encode(), None, alphabet)[0]
    word_start = codecs.charmap_decode("▁".encode(), None, alphabet)[0]
    return text.replace(word_start, _BYTE_SYMBOLS[ord(" ")]).split("\n")
