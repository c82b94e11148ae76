"""The phrases in a text, which are the internal nodes of a recursive autoencoder's tree."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from recrush.autoencoder.codec import Codec, EncodedDataset
from recrush.data.items import Texts
from recrush.nn.autoencoders.base import TreeAutoencoderModule
from recrush.nn.collators.bilingual import BilingualCollator
from recrush.nn.collators.sequences import SequenceCollator, compute_chunk_offsets
from recrush.nn.collators.trees import TreeCollator
from recrush.nn.subwords.words import join_words


class Phrases(NamedTuple):
    """Phrases, ordered by text, then by first word, then from the longest to the shortest.

    Attributes:
        texts: The words of each phrase.
        places: The index of the text that contains each phrase.
        codes: The latent vectors, shape (phrase, dimensions).
    """

    texts: list[str]
    places: np.ndarray
    codes: np.ndarray


@dataclass(frozen=True)
class EncodedPhrases:
    """The latent vectors and word ranges of phrases, in no particular order.

    Attributes:
        latents: Shape (phrase, dimensions).
        text_indices: The text that contains each phrase.
        starts: The index of each phrase's first word in its text.
        ends: The index after each phrase's last word.
    """

    latents: np.ndarray
    text_indices: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


def extract_phrases(codec: Codec, texts: Texts) -> Phrases:
    """Return every phrase of at least two words in `texts`."""
    encoded = encode_phrases(codec, codec.prepare_dataset(texts))
    order = np.lexsort((-encoded.ends, encoded.starts, encoded.text_indices))
    text_words = [_split_words(codec, text) for text in texts.texts]
    ranges = np.column_stack([encoded.text_indices, encoded.starts, encoded.ends])[order].tolist()
    phrase_texts = [join_words(text_words[index][start:end]) for index, start, end in ranges]
    return Phrases(phrase_texts, encoded.text_indices[order], encoded.latents[order])


@torch.no_grad()
def encode_phrases(codec: Codec, dataset: EncodedDataset) -> EncodedPhrases:
    """Encode every internal node of the trees of `dataset`."""
    collator = codec.collator
    module = codec.module
    assert isinstance(collator, SequenceCollator)
    assert isinstance(module, TreeAutoencoderModule)
    valid_indices = np.flatnonzero(collator.get_valid_mask(dataset))
    _, offset_tensor = compute_chunk_offsets(dataset, valid_indices, collator.length)
    chunk_offsets = offset_tensor.numpy()
    latents = [torch.empty(0, codec.dimensions)]
    ranges = [np.empty((3, 0), int)]  # Rows: text index, start, end.
    for chunks in codec.iter_chunk_batches(dataset):
        for spans in module.encode_phrases(chunks.batch.to(codec.device)):
            text_indices = chunks.item_indices[spans.batch_indices]
            offsets = chunk_offsets[chunks.chunk_indices][spans.batch_indices]
            latents.append(spans.latents.cpu())
            ranges.append(np.array([text_indices, offsets + spans.starts, offsets + spans.ends]))
    text_indices, starts, ends = np.hstack(ranges)
    return EncodedPhrases(torch.cat(latents).numpy(), text_indices, starts, ends)


def deduplicate_phrases(phrases: Phrases, seen_texts: set[str]) -> Phrases:
    """Keep the first occurrence of each phrase that is not in `seen_texts`, and add it there."""
    indices = []
    for index, text in enumerate(phrases.texts):
        if text not in seen_texts:
            seen_texts.add(text)
            indices.append(index)
    texts = [phrases.texts[index] for index in indices]
    return Phrases(texts, phrases.places[indices], phrases.codes[indices])


def normalize_phrase(codec: Codec, text: str) -> str:
    """Return `text` as `extract_phrases` would write it."""
    return join_words(_split_words(codec, text))


def _split_words(codec: Codec, text: str) -> list[str]:
    assert isinstance(codec.collator, TreeCollator | BilingualCollator)
    return codec.collator.split_words(text)
