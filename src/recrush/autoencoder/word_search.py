"""The word vectors of a fitted autoencoder, and nearest-neighbor search over its vocabulary."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from recrush.autoencoder.operations import validate_count
from recrush.autoencoder.search import RankedTexts, rank_texts
from recrush.autoencoder.state import AutoencoderState
from recrush.data.aliases import ItemsLike
from recrush.data.items import Texts
from recrush.errors import RecrushError
from recrush.features.distances import normalize_rows
from recrush.features.neighbors import compute_hubness, find_nearest_neighbors
from recrush.nn.autoencoders.bilingual_base import BilingualAutoencoderModule
from recrush.nn.autoencoders.sequence_base import SequenceAutoencoderModule
from recrush.nn.collators.bilingual import BilingualCollator
from recrush.nn.collators.token_ids import SPECIAL_TOKEN_COUNT, UNKNOWN_ID, WordVocabulary
from recrush.nn.collators.trees import TreeCollator

# The hubness of a target word is measured against this many of the most frequent source words.
HUBNESS_SOURCE_WORD_COUNT = 10_000
HUBNESS_NEIGHBOR_COUNT = 10


def compute_word_vectors(state: AutoencoderState) -> tuple[list[str], np.ndarray]:
    """Return the vocabulary, most frequent word first, and one vector per word."""
    words = _get_vocabulary(state)
    return words, _embed_words(state, words).numpy()


def find_nearest_words(
    state: AutoencoderState,
    words: ItemsLike | str,
    k: int,
    *,
    source_language: str | None,
    target_language: str | None,
) -> list[RankedTexts]:
    """Return the `k` nearest vocabulary words of each query, other than the query itself.

    A bilingual kind searches the other language by default, and then ranks by CSLS, which
    penalizes words that are close to many queries.
    """
    validate_count("k", k)
    source = state.with_language(source_language)
    if state.languages and not target_language:
        target_language = state.languages[1 - source.get_language_index()]
    target = state.with_language(target_language)
    vocabulary, vectors = compute_word_vectors(target)
    queries = source.read_texts([words] if isinstance(words, str) else words).texts
    query_vectors = normalize_rows(_embed_words(source, queries).numpy())
    target_vectors = normalize_rows(vectors)
    if state.languages and source.get_language_index() != target.get_language_index():
        frequent_words = _get_vocabulary(source)[:HUBNESS_SOURCE_WORD_COUNT]
        frequent_vectors = normalize_rows(_embed_words(source, frequent_words).numpy())
        hubness = compute_hubness(target_vectors, frequent_vectors, HUBNESS_NEIGHBOR_COUNT)
        # A word's translation may be spelled like the word.
        excluded_words = [""] * len(queries)
    else:
        hubness = None
        excluded_words = [query.strip().lower() for query in queries]
    similarities, indices = find_nearest_neighbors(query_vectors, target_vectors, k + 1, hubness)
    return rank_texts(vocabulary, indices, similarities, excluded_words, k)


def _get_vocabulary(state: AutoencoderState) -> list[str]:
    collator = state.codec.collator
    if isinstance(collator, TreeCollator):
        return collator.words
    if isinstance(collator, BilingualCollator):
        collator = collator.vocabularies[collator.get_language_index()]
    if not isinstance(collator, WordVocabulary) or collator.tokenizer_name == "characters":
        raise RecrushError(
            f"This autoencoder (kind={state.kind!r}) has no word vectors. "
            "Use a kind that reads words, such as recursive or bivae."
        )
    return collator.words[SPECIAL_TOKEN_COUNT:]


@torch.no_grad()
def _embed_words(state: AutoencoderState, words: list[str]) -> Tensor:
    codec = state.codec
    module = codec.module
    if isinstance(module, BilingualAutoencoderModule):
        dataset = state.prepare_dataset(Texts(words))
        return codec.average_over_chunks(dataset, module.embed_texts, codec.dimensions).nan_to_num()
    if not isinstance(module, SequenceAutoencoderModule):
        return state.encode(Texts(words))
    assert isinstance(codec.collator, WordVocabulary)
    token_ids = _get_token_ids(codec.collator, words)
    return module.embedding(torch.tensor(token_ids, dtype=torch.long, device=codec.device)).cpu()


def _get_token_ids(vocabulary: WordVocabulary, words: Sequence[str]) -> list[int]:
    """Look up each word, as given and in lower case. Raise `RecrushError` for an unknown word."""
    exact_ids = vocabulary.get_token_ids(words)
    lowercase_ids = vocabulary.get_token_ids([word.strip().lower() for word in words])
    # UNKNOWN_ID is below the id of every word.
    token_ids = [max(candidates) for candidates in zip(exact_ids, lowercase_ids, strict=True)]
    if UNKNOWN_ID in token_ids:
        word = words[token_ids.index(UNKNOWN_ID)]
        raise RecrushError(f"The word {word!r:.60} is not in the autoencoder's vocabulary.")
    return token_ids
