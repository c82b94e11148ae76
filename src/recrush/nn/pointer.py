"""A pointer-generator network, which predicts a reply word by word from the history."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.collators.dialogues import (
    CONTEXT_WORD_COUNT,
    MAX_AGE,
    MAX_REPLY_WORDS,
    HistoryBatch,
    PrefixBatch,
)
from recrush.nn.network import Network

UNKNOWN_ID = 1  # The output id of every word outside the output vocabulary.
UNKNOWN_WORD_FRACTION = 1e-3  # Of the probability of `UNKNOWN_ID`, for each such word.
WINDOW_RADIUS = 2  # The neighbors on each side that a history word is encoded with.
KEY_SIZE = 32
COPY_HEAD_COUNT = 2
POOLING_HEAD_COUNT = 3  # History words that a reply's predicted embedding may include.
ATTENTION_FEATURE_COUNT = 3
MASKED_LOGIT = -1e4


class BatchVocabulary(NamedTuple):
    """The distinct words of a batch, indexed by their batch-local word ids."""

    embeddings: Tensor  # (word, embedding)
    output_ids: Tensor  # (word,): the index in the output vocabulary


class EncodedHistories(NamedTuple):
    """Histories, encoded once for all their turns and candidate replies."""

    histories: HistoryBatch
    turn_states: Tensor  # (dialogue, turn, hidden)
    keys: Tensor  # (dialogue, head, key, word)
    values: Tensor  # (dialogue, word, hidden)
    attention_features: Tensor  # (dialogue, turn, feature, word)


class NextTokenDistribution(NamedTuple):
    """The distribution of the word after each prefix."""

    probabilities: Tensor  # (prefix, output vocabulary + copy head)
    copy_attention: Tensor  # (prefix, head, history word)
    history_word_ids: Tensor  # (prefix, history word)

    def compute_copy_probability(self, prefix_indices: Tensor, word_ids: Tensor) -> Tensor:
        """Return each head's attention on each word after its prefix, shape (word, head)."""
        is_match = self.history_word_ids[prefix_indices] == word_ids[:, None]
        return (self.copy_attention.index_select(0, prefix_indices) * is_match[:, None]).sum(2)

    def compute_nll(
        self, prefix_indices: Tensor, output_ids: Tensor, copy_probability: Tensor
    ) -> Tensor:
        """Return the negative log-likelihood of those words, generated or copied, in nats."""
        generated = self.probabilities[prefix_indices, output_ids]
        generated = generated * torch.where(output_ids == UNKNOWN_ID, UNKNOWN_WORD_FRACTION, 1)
        head_probabilities = self.probabilities[:, -COPY_HEAD_COUNT:][prefix_indices]
        return _compute_negative_log(generated + (head_probabilities * copy_probability).sum(1))


class DialogueBatch(NamedTuple):
    """Dialogues with every prefix of their replies."""

    vocabulary: BatchVocabulary
    histories: HistoryBatch
    prefixes: PrefixBatch
    next_word_ids: Tensor  # (dialogue, prefix); -1 for padding


class Reconstruction(NamedTuple):
    """The result of predicting every reply in a batch."""

    encoded: EncodedHistories
    nll: Tensor  # (dialogue,): summed over the words of its replies
    # The copy heads' own loss at unknown words. Without it, a head that the output layer ignores
    # early in training never learns.
    copy_loss: Tensor


class PointerNetwork(Network, tag="network.pointer"):
    """Generates a word from its output vocabulary, or copies any word from the history.

    One copy head attends to the latest matching word, so that a correction outranks what it
    corrects. The other attends to the best match. A causal mask hides a reply from its own turn.
    """

    def __init__(self, vocabulary_size: int, embedding_size: int, hidden_size: int = 96) -> None:
        """Build the layers for static word embeddings of `embedding_size` dimensions."""
        super().__init__(
            vocabulary_size=vocabulary_size, embedding_size=embedding_size, hidden_size=hidden_size
        )
        self.input_projection = nn.Linear(embedding_size, hidden_size)
        self.word_offsets = nn.Parameter(torch.zeros(vocabulary_size, hidden_size))
        self.role_embeddings = nn.Embedding(3, hidden_size)
        self.window_projection = nn.Linear((2 * WINDOW_RADIUS + 1) * hidden_size, hidden_size)
        self.message_lstm = nn.LSTM(hidden_size, hidden_size, batch_first=True)
        self.message_skip = nn.Linear(hidden_size, hidden_size)
        self.message_projection = nn.Linear(hidden_size, hidden_size)
        self.key_projection = nn.Linear(hidden_size, COPY_HEAD_COUNT * KEY_SIZE)
        self.position_embeddings = nn.Embedding(MAX_REPLY_WORDS, 2 * hidden_size)
        self.prefix_projection = nn.Linear(CONTEXT_WORD_COUNT * hidden_size, 2 * hidden_size)
        self.turn_projection = nn.Linear(hidden_size, 2 * hidden_size)
        # Per head: a query, a weight for the bigram feature and for each other one, and a bias.
        query_size = KEY_SIZE + 1 + ATTENTION_FEATURE_COUNT + 1
        self.query_projection = nn.Linear(2 * hidden_size, COPY_HEAD_COUNT * query_size)
        self.output_hidden = nn.Linear(4 * hidden_size, hidden_size)
        self.output_projection = nn.Linear(hidden_size, vocabulary_size + COPY_HEAD_COUNT)
        self.reply_projection = nn.Linear(hidden_size, embedding_size)
        # Per head: a query, a weight for each attention feature, and a gate.
        pooling_size = hidden_size + ATTENTION_FEATURE_COUNT + 1
        self.pooling_heads = nn.Linear(hidden_size, POOLING_HEAD_COUNT * pooling_size)
        for embeddings in (self.role_embeddings, self.position_embeddings):
            nn.init.normal_(embeddings.weight, std=0.2)

    @property
    def baseline_energy(self) -> float:
        """The negative log-likelihood of a word under a uniform distribution."""
        return float(torch.tensor(len(self.word_offsets)).log())

    def embed_words(self, vocabulary: BatchVocabulary) -> Tensor:
        """Return the input vector of each distinct word, shape (word, hidden)."""
        scale = self.input_projection.in_features**0.5
        projected = self.input_projection(functional.normalize(vocabulary.embeddings) * scale)
        return projected + functional.embedding(vocabulary.output_ids, self.word_offsets)

    def encode_histories(self, histories: HistoryBatch, word_vectors: Tensor) -> EncodedHistories:
        """Encode each word among its neighbors, then the sequence of messages.

        Args:
            histories: The dialogues.
            word_vectors: The result of `embed_words`.
        """
        word_ids, message_indices, roles, turns, ages = histories
        inputs = functional.embedding(word_ids, word_vectors)  # (dialogue, word, hidden)
        windows = _gather_windows(inputs, message_indices)
        word_states = self.window_projection(windows)
        word_states = (word_states + self.role_embeddings(roles.gather(1, message_indices))).relu()

        pooled = word_states.new_zeros(*roles.shape, word_states.shape[2])
        segment_ids = message_indices[..., None].expand_as(word_states)
        pooled = pooled.scatter_reduce(1, segment_ids, word_states, "amax")
        message_states = self.message_lstm(pooled)[0] + self.message_skip(pooled)

        context = _gather_rows(self.message_projection(message_states), message_indices)
        values = (word_states + context).relu()  # (dialogue, word, hidden)
        values = functional.layer_norm(values, values.shape[2:])
        keys = self.key_projection(values).unflatten(2, (COPY_HEAD_COUNT, KEY_SIZE))

        log_distance = (turns[..., None] - message_indices[:, None]).clamp(min=1).log()
        was_used = ages[..., 0] < MAX_AGE
        message_recency = 0.8 ** ages[..., 1].float()
        attention_features = torch.stack([was_used, message_recency, log_distance / 4], 2)
        turn_states = _gather_rows(message_states, turns - 1)
        return EncodedHistories(
            histories, turn_states, keys.permute(0, 2, 3, 1), values, attention_features
        )

    def predict_next_word(
        self, encoded: EncodedHistories, prefixes: PrefixBatch, context_vectors: Tensor
    ) -> NextTokenDistribution:
        """Return the distribution of the word after each prefix.

        Args:
            encoded: The histories that the prefixes reply to.
            prefixes: The beginnings of replies.
            context_vectors: `prefixes.context_ids`, embedded.
        """
        hidden = self.prefix_projection(context_vectors.flatten(2))  # (dialogue, prefix, 2 hidden)
        hidden = hidden + self.position_embeddings(prefixes.lengths)
        turn_states = _gather_rows(self.turn_projection(encoded.turn_states), prefixes.turn_indices)
        hidden = (hidden + turn_states).relu()

        latest_logits, best_logits = self._compute_copy_logits(encoded, prefixes, hidden).unbind(2)
        # Stick-breaking attention: from the last word back, each takes a fraction of the rest.
        spent = functional.softplus(latest_logits).flip(2).cumsum(2).flip(2)
        latest_attention = (latest_logits - spent).clamp(min=-40).exp()
        attention = torch.stack([latest_attention, best_logits.softmax(2)], 2)

        attended = (attention.flatten(1, 2) @ encoded.values).view(*hidden.shape)
        output_states = self.output_hidden(torch.cat([hidden, attended], 2)).relu()
        probabilities = self.output_projection(output_states).softmax(2)
        word_ids = encoded.histories.word_ids[:, None].expand_as(best_logits)
        return NextTokenDistribution(
            probabilities.flatten(0, 1), attention.flatten(0, 1), word_ids.flatten(0, 1)
        )

    def _compute_copy_logits(
        self, encoded: EncodedHistories, prefixes: PrefixBatch, hidden: Tensor
    ) -> Tensor:
        """Return masked attention logits, shape (dialogue, prefix, head, history word)."""
        histories = encoded.histories
        projected = self.query_projection(hidden).unflatten(2, (COPY_HEAD_COUNT, -1))
        queries, weights, bias = projected.split([KEY_SIZE, 1 + ATTENTION_FEATURE_COUNT, 1], 3)

        # In a name of several words, the next word is the one that followed in the history.
        continues_bigram = histories.word_ids.roll(1, 1)[:, None] == prefixes.context_ids[..., :1]
        logits = ((queries / KEY_SIZE**0.5).transpose(1, 2) @ encoded.keys).transpose(1, 2)
        feature_weights = 3 * weights[..., 1:]
        features = _gather_rows(encoded.attention_features, prefixes.turn_indices)
        logits = logits + feature_weights @ features
        logits = logits + torch.where(
            continues_bigram[:, :, None], bias - 4 + 3 * weights[..., :1], bias - 4
        )
        reply_indices = histories.turns.gather(1, prefixes.turn_indices)
        causal_mask = histories.message_indices[:, None] >= reply_indices[..., None]
        return logits.masked_fill(causal_mask[:, :, None], MASKED_LOGIT)

    def predict_reply_embedding(self, encoded: EncodedHistories, word_embeddings: Tensor) -> Tensor:
        """Return the expected unit embedding of each turn's reply.

        Args:
            encoded: The histories.
            word_embeddings: The static embeddings of their words, (dialogue, word, embedding).
        """
        histories = encoded.histories
        hidden_size = encoded.values.shape[2]
        projected = self.pooling_heads(encoded.turn_states).unflatten(2, (POOLING_HEAD_COUNT, -1))
        queries, weights, gates = projected.split([hidden_size, ATTENTION_FEATURE_COUNT, 1], 3)
        logits = (queries.flatten(1, 2) @ encoded.values.mT).unflatten(1, queries.shape[1:3])
        logits = logits / hidden_size**0.5 + 3 * weights @ encoded.attention_features
        causal_mask = histories.message_indices[:, None] >= histories.turns[..., None]
        attention = logits.masked_fill(causal_mask[:, :, None], MASKED_LOGIT).softmax(3)
        copied = (attention * gates.sigmoid()).sum(2) @ word_embeddings
        return functional.normalize(self.reply_projection(encoded.turn_states) + copied, dim=2)

    def reconstruct_replies(self, batch: DialogueBatch) -> Reconstruction:
        """Predict every word of every reply in `batch`."""
        word_vectors = self.embed_words(batch.vocabulary)
        encoded = self.encode_histories(batch.histories, word_vectors)
        context_vectors = functional.embedding(batch.prefixes.context_ids, word_vectors)
        dialogue_count, prefix_count = batch.next_word_ids.shape
        prefix_indices = (batch.next_word_ids >= 0).flatten().nonzero()[:, 0]
        word_ids = batch.next_word_ids.flatten()[prefix_indices]
        output_ids = batch.vocabulary.output_ids[word_ids]

        distribution = self.predict_next_word(encoded, batch.prefixes, context_vectors)
        copy_probability = distribution.compute_copy_probability(prefix_indices, word_ids)
        word_nll = distribution.compute_nll(prefix_indices, output_ids, copy_probability)
        dialogue_indices = prefix_indices // prefix_count
        nll = word_nll.new_zeros(dialogue_count).index_add(0, dialogue_indices, word_nll)
        copy_loss = _compute_negative_log(copy_probability[output_ids == UNKNOWN_ID]).sum()
        return Reconstruction(encoded, nll, copy_loss)

    def compute_energy(self, batch: DialogueBatch) -> Tensor:
        """Return each dialogue's negative log-likelihood per reply word."""
        return self.reconstruct_replies(batch).nll / (batch.next_word_ids >= 0).sum(1)


def _compute_negative_log(probabilities: Tensor) -> Tensor:
    return -(probabilities + 1e-12).log().clamp(max=0)


def _gather_windows(inputs: Tensor, message_indices: Tensor) -> Tensor:
    """Concatenate each word's vector with its neighbors', using zeros outside its message."""
    word_count = inputs.shape[1]
    padded = functional.pad(inputs, (0, 0, WINDOW_RADIUS, WINDOW_RADIUS))
    padded_indices = functional.pad(message_indices, (WINDOW_RADIUS, WINDOW_RADIUS), value=-1)
    neighbors = []
    for shift in range(2 * WINDOW_RADIUS + 1):
        shifted = slice(shift, shift + word_count)
        is_same_message = padded_indices[:, shifted] == message_indices
        neighbors.append(padded[:, shifted] * is_same_message[..., None])
    return torch.cat(neighbors, 2)


def _gather_rows(rows: Tensor, indices: Tensor) -> Tensor:
    """Return `rows[d, indices[d]]` for each dialogue d."""
    starts = torch.arange(len(rows), device=rows.device)[:, None] * rows.shape[1]
    gathered = rows.flatten(0, 1).index_select(0, (indices + starts).flatten())
    return gathered.unflatten(0, indices.shape)
