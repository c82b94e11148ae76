"""Text cleaning and tokenization as a configuration for the `tokenizers` library."""

import html
import json
import re

from recrush.data import text_cleaning
from recrush.features.text.featurizer import TextFeaturizer
from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.nn.subwords.tokenizer import get_subword_tokenizer

# "amp" is last, so that its output is not decoded again.
# `html.unescape` also accepts each one that ends in "?" without its semicolon.
HTML_ENTITY_PATTERNS = (
    "&lt;?",
    "&gt;?",
    "&quot;?",
    "&apos;",
    "&#39;",
    "&#x27;",
    "&#34;",
    "&nbsp;?",
    "&amp;?",
)


def build_tokenizer_json(encoder: TextFeaturizer | SubwordEncoder) -> str:
    """Return a tokenizer.json that applies `clean_text`, and removes the ignored punctuation.

    Its ids are UTF-8 bytes, or subword tokens for a format 1 `SubwordEncoder`.
    """
    normalizers = _build_cleaning_normalizers(encoder.ignored_punctuation)
    if isinstance(encoder, SubwordEncoder):
        config = json.loads(get_subword_tokenizer().config)
        normalizers.append(config["normalizer"])
    else:
        vocabulary = {f"<0x{byte:02X}>": byte for byte in range(0x100)}
        model = {"type": "BPE", "vocab": vocabulary, "merges": [], "byte_fallback": True}
        config = {"version": "1.0", "model": model}
    config |= {
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "added_tokens": [],  # otherwise, "<s>" in a text would be a special token
        "post_processor": None,
        "truncation": None,
        "padding": {
            "strategy": "BatchLongest",
            "direction": "Right",
            "pad_to_multiple_of": None,
            "pad_id": 0,
            "pad_type_id": 0,
            "pad_token": "<unk>",
        },
    }
    return json.dumps(config)


def _build_cleaning_normalizers(ignored_punctuation: str) -> list[dict[str, object]]:
    normalizers: list[dict[str, object]] = [
        _build_replacement(f"(?i){text_cleaning.HIDDEN_HTML_PATTERN.pattern}", " "),
        _build_replacement(text_cleaning.HTML_TAG_PATTERN.pattern, " "),
        *(
            _build_replacement(pattern, html.unescape(pattern.removesuffix("?")))
            for pattern in HTML_ENTITY_PATTERNS
        ),
        _build_replacement(text_cleaning.ANSI_COLOR_PATTERN.pattern, ""),
        _build_replacement(text_cleaning.MARKDOWN_LINK_PATTERN.pattern, " "),
        *(
            _build_replacement(re.escape(character), replacement)
            for character, replacement in text_cleaning.TYPOGRAPHIC_REPLACEMENTS
        ),
        {"type": "NFKC"},
        _build_replacement(r"(?<=\p{L})Σ(?!\p{L})", "ς"),  # the final sigma, as in `str.lower`
        {"type": "Lowercase"},
    ]
    if "'" in ignored_punctuation:
        normalizers.append(_build_replacement("'", ""))
    space_bytes = text_cleaning.SPACE_BYTES + ignored_punctuation.encode()
    space_class = "".join(rf"\x{{{byte:x}}}" for byte in space_bytes)
    return [
        *normalizers,
        _build_replacement(f"[ {space_class}]+", " "),
        _build_replacement(r"\A | \z", ""),
    ]


def _build_replacement(pattern: str, replacement: str) -> dict[str, object]:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": replacement}
