from types import SimpleNamespace

import numpy as np
import psutil
import tokenizers
from hypothesis import example, given
from hypothesis import strategies as st

from recrush.data.text_cleaning import clean_text
from recrush.features.text.chunks import split_into_chunks
from recrush.nn.subwords import tokenizer as tokenizer_module
from recrush.nn.subwords.tokenizer import (
    SubwordTokenizer,
    get_subword_tokenizer,
)
from tests.support.corpus import generate_requests

REFERENCE_TOKENIZER = tokenizers.Tokenizer.from_str(get_subword_tokenizer().config.decode())
ANY_TEXT = st.text(st.characters() | st.sampled_from("ab <>&\0\ud83d"))


def generate_texts_with_every_token():
    """Concatenate all tokens in random order, with punctuation oversampled."""
    tokens = np.array([*get_subword_tokenizer().tokens, *"😀🦩𠀋鑫龘ꙮ'\u0301"], object)
    punctuation = [token for token in tokens if not token.strip().isalpha()]
    shuffled = np.random.default_rng(0).permutation(np.concatenate([tokens, punctuation * 10]))
    return ["".join(text_tokens) for text_tokens in np.array_split(shuffled, 500)]


def tokenize_with_reference(text):
    encoding = REFERENCE_TOKENIZER.encode(text.decode(), add_special_tokens=False)
    pairs = zip(encoding.ids, encoding.tokens, strict=True)
    return [token_id for token_id, token in pairs if token.strip("▁")]


@given(st.lists(ANY_TEXT, max_size=4))
@example(generate_texts_with_every_token())
@example(["o'toole's 'tis", "a▁b ▁", "鑫 🦩x", "", "1,024.5 ...a", "Ⅻ ²)."])
@example([" ".join(generate_requests("bank", 500))])
def test_tokenize_matches_reference_tokenizer(texts):
    cleaned_texts = [clean_text(text) for text in texts]

    token_ids, offsets = get_subword_tokenizer().tokenize(cleaned_texts)

    for text, start, end in zip(cleaned_texts, offsets[:-1], offsets[1:], strict=True):
        assert token_ids[start:end].tolist() == tokenize_with_reference(text)


@given(ANY_TEXT, st.integers(8, 30))
def test_split_into_chunks_is_lossless_and_respects_max_bytes(text, max_bytes):
    cleaned_text = clean_text(text)

    chunks = list(split_into_chunks(cleaned_text, max_bytes))

    assert "".join(chunk.decode() for chunk in chunks).encode() == cleaned_text
    assert all(0 < len(chunk) <= max_bytes for chunk in chunks)


def test_tokenize_resets_backend_once_per_memory_increase(monkeypatch):
    tokenizer = SubwordTokenizer()
    expected_ids = tokenizer.tokenize([b"some words"])[0].tolist()
    memory_megabytes = iter([500, 600, 900, 900, 950, 1200])
    process = SimpleNamespace(memory_info=lambda: SimpleNamespace(rss=next(memory_megabytes) << 20))
    monkeypatch.setattr(tokenizer_module, "MEMORY_CHECK_INTERVAL_TOKENS", 0)
    monkeypatch.setattr(psutil, "Process", lambda: process)

    was_reset = []
    for _ in range(6):
        previous_backend = tokenizer._backend
        assert tokenizer.tokenize([b"some words"])[0].tolist() == expected_ids
        was_reset.append(tokenizer._backend is not previous_backend)

    assert was_reset == [False, False, True, False, False, True]
