"""The default scorer of a ranker, which gives each reply an energy after a history."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.data.messages import Message
from recrush.features.ragged import expand_ranges
from recrush.nn.collators.dialogues import (
    EncodedDialogue,
    HistoryBatch,
    PrefixBatch,
    gather_context_ids,
    truncate_history,
)
from recrush.nn.pointer import (
    UNKNOWN_ID,
    UNKNOWN_WORD_FRACTION,
    BatchVocabulary,
    EncodedHistories,
    PointerNetwork,
)
from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.nn.subwords.words import WordSequences
from recrush.ranker.candidate_trie import CandidateTrie, TrieSearch
from recrush.ranker.retrieval import RetrievalMemory, find_last_question
from recrush.serialization.serializable import Serializable

NLL_SCALE = 4.0  # In nats. Beyond it, the energy grows logarithmically with the NLL.
MAX_CHUNK_ELEMENTS = 1 << 22


class CandidateIndex(CandidateTrie):
    """A trie of candidates, with one network's vectors for their words."""

    def __init__(self, candidates: Sequence[str], scorer: ReplyScorer) -> None:
        """Index `candidates` for `scorer`."""
        super().__init__(candidates)
        vocabulary = scorer.build_vocabulary(self.words)
        self.output_ids = vocabulary.output_ids
        with torch.inference_mode():
            self.word_vectors = scorer.network.embed_words(vocabulary)

        starts = self.words.offsets[:-1]
        reply_indices, positions = expand_ranges(starts, starts + self.lengths)
        word_ids = self.words.word_ids[positions]
        unknown_indices = np.flatnonzero(self.output_ids.numpy()[word_ids] == UNKNOWN_ID)
        unknown_indices = unknown_indices[word_ids[unknown_indices].argsort()]
        self._unknown_word_ids = word_ids[unknown_indices]  # Sorted.
        self._unknown_reply_indices = reply_indices[unknown_indices]
        self._unknown_counts = np.bincount(self._unknown_reply_indices, minlength=len(starts))

    def compute_lower_bounds(self, history_word_ids: np.ndarray) -> np.ndarray:
        """Bound each reply's NLL by its unknown words that cannot be copied from the history."""
        starts = self._unknown_word_ids.searchsorted(history_word_ids, "left")
        ends = self._unknown_word_ids.searchsorted(history_word_ids, "right")
        _, positions = expand_ranges(starts, ends)
        copyable_counts = np.bincount(
            self._unknown_reply_indices[positions], minlength=len(self._unknown_counts)
        )
        # The factor allows for rounding errors.
        return (self._unknown_counts - copyable_counts) * -np.log(1.001 * UNKNOWN_WORD_FRACTION)


@dataclass(frozen=True)
class ReplyScorer(Serializable, tag="reply_scorer"):
    """Computes the energy as a weighted sum of four non-negative terms.

    Three measure the reply's embedding against a prediction: the last question's embedding, the
    retrieved reply, and the network's. The fourth is the network's NLL of the reply's words.

    Attributes:
        network: The pointer-generator network.
        output_words: The network's output vocabulary.
        memory: The training questions and their replies.
        term_weights: The weight of each term, in the order above.
        text_encoder: Unused, except that loading it verifies the installed token embeddings.
    """

    network: PointerNetwork
    output_words: list[str]
    memory: RetrievalMemory
    term_weights: list[float]
    text_encoder: SubwordEncoder = field(default_factory=SubwordEncoder)

    @cached_property
    def _output_ids(self) -> dict[str, int]:
        """The first id of each word. The end word also fills the slot of `UNKNOWN_ID`."""
        return {word: index for index, word in reversed(list(enumerate(self.output_words)))}

    def build_vocabulary(self, words: WordSequences) -> BatchVocabulary:
        """Return the embeddings and output ids of the distinct `words`."""
        output_ids = [self._output_ids.get(word, UNKNOWN_ID) for word in words.word_to_id]
        return BatchVocabulary(words.embeddings, torch.tensor(output_ids))

    def build_index(self, candidates: Sequence[str]) -> CandidateIndex:
        """Return an index of `candidates`, which serves any number of histories."""
        return CandidateIndex(candidates, self)

    def compute_terms(self, history: Sequence[Message], index: CandidateIndex) -> np.ndarray:
        """Return the terms of each distinct reply in `index`, shape (reply, 4)."""
        predictions, search = self._start_search(history, index)
        embedding_terms = predictions.norm(dim=1) - index.embeddings @ predictions.T
        return np.column_stack([embedding_terms.numpy(), compress_nll(search.compute_all_nll())])

    def compute_energies(self, history: Sequence[Message], index: CandidateIndex) -> np.ndarray:
        """Return the energy of each candidate in `index`."""
        energies = self.compute_terms(history, index) @ self.term_weights
        return energies.clip(min=0)[index.reply_indices]

    def find_best(
        self, history: Sequence[Message], index: CandidateIndex, count: int
    ) -> list[tuple[str, float]]:
        """Return the `count` distinct candidates of lowest energy, with their energies."""
        predictions, search = self._start_search(history, index)
        *embedding_weights, nll_weight = self.term_weights
        weights = predictions.new_tensor(embedding_weights)
        similarities = index.embeddings @ (weights @ predictions)
        embedding_energies = (weights @ predictions.norm(dim=1) - similarities).numpy()
        reply_indices, energies = search.find_best(
            count, lambda nll: embedding_energies + nll_weight * compress_nll(nll)
        )
        texts = [index.candidates[first] for first in index.first_indices[reply_indices]]
        return list(zip(texts, energies.clip(min=0).tolist(), strict=True))

    @torch.inference_mode()
    def _start_search(
        self, history: Sequence[Message], index: CandidateIndex
    ) -> tuple[Tensor, TrieSearch]:
        """Encode `history`. Return the three predicted reply embeddings, and a search."""
        texts, roles = truncate_history(history)
        words = WordSequences.from_texts(texts)
        next_turn = np.array([len(roles)])
        dialogue = EncodedDialogue(words.word_ids, words.offsets, np.array(roles), next_turn)
        histories = HistoryBatch.from_dialogues([dialogue])
        word_vectors = self.network.embed_words(self.build_vocabulary(words))
        encoded = self.network.encode_histories(histories, word_vectors)

        question = words.compute_mean_embeddings()[find_last_question(roles)]
        word_embeddings = words.embeddings[histories.word_ids]
        predicted = self.network.predict_reply_embedding(encoded, word_embeddings)[0, 0]
        predictions = torch.stack([question, self.memory.retrieve_reply(question), predicted])

        # Copying compares word ids, so the history switches to the ids of the index.
        index_ids = torch.tensor(
            [index.words.word_to_id.get(word, -1) for word in words.word_to_id]
        )
        histories = histories._replace(word_ids=index_ids[histories.word_ids])
        compute_nll = partial(self._compute_node_nll, encoded._replace(histories=histories), index)
        lower_bounds = index.compute_lower_bounds(index_ids.numpy())
        return predictions, TrieSearch(index, compute_nll, lower_bounds)

    def _compute_node_nll(
        self, encoded: EncodedHistories, index: CandidateIndex, node_ids: np.ndarray
    ) -> np.ndarray:
        """Return the NLL of the word at each trie node, in chunks of bounded memory."""
        elements_per_node = 8 * encoded.values.shape[1] + len(self.output_words) + 1000
        chunk_size = MAX_CHUNK_ELEMENTS // elements_per_node
        chunks = np.split(node_ids, range(chunk_size, len(node_ids), chunk_size))
        return np.concatenate([self._compute_chunk_nll(encoded, index, chunk) for chunk in chunks])

    @torch.inference_mode()
    def _compute_chunk_nll(
        self, encoded: EncodedHistories, index: CandidateIndex, node_ids: np.ndarray
    ) -> np.ndarray:
        # Siblings share a prefix, which the network evaluates once.
        _, first_indices, inverse = np.unique(
            index.node_parents[node_ids], return_index=True, return_inverse=True
        )
        first_siblings = node_ids[first_indices]
        lengths = index.node_depths[first_siblings]
        positions = index.node_positions[first_siblings]
        context_ids = torch.from_numpy(gather_context_ids(index.words.word_ids, positions, lengths))
        turn_indices = context_ids.new_zeros(len(lengths))
        prefixes = PrefixBatch(turn_indices[None], torch.tensor(lengths)[None], context_ids[None])
        context_vectors = functional.embedding(prefixes.context_ids, index.word_vectors)
        distribution = self.network.predict_next_word(encoded, prefixes, context_vectors)

        word_ids = torch.from_numpy(index.words.word_ids[index.node_positions[node_ids]])
        prefix_indices = torch.from_numpy(inverse)
        copy_probability = distribution.compute_copy_probability(prefix_indices, word_ids)
        output_ids = index.output_ids[word_ids]
        return distribution.compute_nll(prefix_indices, output_ids, copy_probability).numpy()


def compress_nll(nll: np.ndarray) -> np.ndarray:
    """Return the energy term for a negative log-likelihood: linear near 0, then logarithmic."""
    return NLL_SCALE * np.log1p(nll / NLL_SCALE)
