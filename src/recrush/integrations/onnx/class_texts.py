"""A router's `ClassTextScorer` in operations that ONNX supports. Every export is verified on it."""

from collections.abc import Mapping

import numpy as np
from torch import Tensor

from recrush.features.text.pooling import TOPIC_SIZE
from recrush.inference.networks.gated import INVERSE_TEMPERATURE, MAX_LOG_ENERGY, normalize_logits
from recrush.inference.text.class_network import CANDIDATE_COUNT, MIN_TERM_ERROR, ClassTextScorer
from recrush.inference.text.class_term_model import (
    BIGRAM_FRACTION_WEIGHT,
    HALF_RECONSTRUCTION_COUNT,
    MAX_WEIGHTED_LENGTH,
    NGRAM_FRACTION_WEIGHT,
    RARE_NON_WORD_WEIGHT,
    ClassTermModel,
    get_bigram_start,
    has_pretrained_embeddings,
)
from recrush.integrations.onnx.backend import TorchBackend
from recrush.integrations.onnx.builder import GraphBuilder, Segments, Value
from recrush.integrations.onnx.term_model import describe_words, pool_features
from recrush.integrations.onnx.terms import TermNodes, count_terms
from recrush.integrations.onnx.texts import TextHead


class ClassLogEnergies(TextHead):
    """`ClassTextScorer.iter_log_energies`."""

    def __init__(self, scorer: ClassTextScorer) -> None:
        """Convert `scorer`."""
        featurizer = scorer.term_model.featurizer
        terms = count_terms(GraphBuilder(), featurizer.effective_length)
        super().__init__(featurizer, _encode_terms(scorer.term_model, terms))
        self.network = scorer.network

    def forward(self, inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Return the log energies, shape (text, class), and which texts are empty."""
        network = self.network
        backend = TorchBackend()
        embeddings = self.compute_embeddings(inputs)
        embedding_logits = backend.multiply_rows(embeddings, network.embedding_weights)
        logits = normalize_logits(embedding_logits + inputs["term_logits"], backend)
        term_errors = (1 + MIN_TERM_ERROR) - inputs["reconstructed_fractions"]
        logits = logits + network.term_logit_scale * term_errors.log()

        errors = network.autoencoder.compute_errors(embeddings[:, :-TOPIC_SIZE], backend)
        candidate_count = min(CANDIDATE_COUNT, network.autoencoder.class_count)
        candidates = logits.topk(candidate_count, largest=False).indices
        candidate_logits = network.embedding_logit_scale * errors.gather(1, candidates).log()
        max_logits = candidate_logits.amax(1, keepdim=True).expand_as(logits)
        logits = logits + max_logits.scatter(1, candidates, candidate_logits)
        log_energies = (logits / INVERSE_TEMPERATURE).clamp(-MAX_LOG_ENERGY, MAX_LOG_ENERGY)
        return log_energies, inputs["is_empty"]


class _SparseLayer:
    """The constants of a `ClassPattern`. An unknown term gets one more entry, with weights of 0."""

    def __init__(self, model: ClassTermModel, builder: GraphBuilder) -> None:
        pattern = model.pattern
        self.class_count = pattern.class_count
        self.unknown_index = pattern.term_count
        offsets = np.append(pattern.offsets, len(pattern.class_indices) + 1)
        self.offsets = builder.add_constant(offsets, np.int32)
        self.class_indices, self.gate_weights, self.text_counts = (
            builder.add_constant(np.append(values, 0), values.dtype)
            for values in (pattern.class_indices, model.gate_weights, model.text_counts)
        )

    def find_terms(self, indices: Value, start: int, count: int) -> Value:
        """Return the term indices of `indices` into the `count` terms from `start`."""
        return (indices + start).where(indices < count, self.unknown_index)

    def multiply(
        self, rows: Segments, term_indices: Value, values: Value, masses: Value
    ) -> tuple[Value, Value]:
        """Return the logits of `values` and the fractions of `masses`, shape (row, class)."""
        starts = self.offsets[term_indices].astype(np.int64)
        lengths = self.offsets[term_indices + 1].astype(np.int64) - starts
        terms = Segments.from_lengths(lengths)
        entries = terms.ids.enumerate_rows() + (starts + lengths - lengths.cumsum())[terms.ids]
        class_indices = self.class_indices[entries].astype(np.int64)
        cell_ids = rows.ids[terms.ids] * self.class_count + class_indices
        cells = Segments(cell_ids, rows.count * self.class_count)
        counts = self.text_counts[entries].astype(np.float32)
        logits = cells.reduce(values[terms.ids] * self.gate_weights[entries].astype(np.float32))
        fractions = cells.reduce(masses[terms.ids] * counts / (counts + HALF_RECONSTRUCTION_COUNT))
        return logits.reshape(-1, self.class_count), fractions.reshape(-1, self.class_count)


def _encode_terms(model: ClassTermModel, terms: TermNodes) -> dict[str, Value]:
    """Return the fields of the `ClassFeatures` of `model.encode`, without its sentence encoder."""
    featurizer = model.featurizer
    words = describe_words(featurizer, terms.words)
    is_rare_non_word = words.is_rare & ~words.is_word
    word_weights = words.values
    if not has_pretrained_embeddings(featurizer):
        word_weights *= words.lengths.clip(max=MAX_WEIGHTED_LENGTH).apply("Sqrt")
    word_weights = (word_weights * RARE_NON_WORD_WEIGHT).where(is_rare_non_word, word_weights)
    pooled = pool_features(featurizer, terms, words._replace(values=word_weights))

    # As in `build_term_rows`: each word with the value 1, and its n-grams at unit length.
    layer = _SparseLayer(model, words.values.builder)
    word_count = len(featurizer.word_hashes)
    word_terms = layer.find_terms(words.indices, 0, word_count)
    ngram_terms = layer.find_terms(words.ngram_indices, word_count, len(featurizer.ngram_buckets))
    ones = words.values.convert(1).apply("Expand", words.ngrams.count)
    ngram_values = words.ngram_values / words.ngram_norms[words.ngrams.ids]
    word_logits, word_fractions = layer.multiply(
        Segments(word_terms.enumerate_rows().append(words.ngrams.ids), words.ngrams.count),
        word_terms.append(ngram_terms),
        ones.append(ngram_values),
        (ones * 0).append(ngram_values * ngram_values * NGRAM_FRACTION_WEIGHT),
    )
    bigram_indices = terms.bigram_buckets.find_indices(model.bigram_buckets)
    bigram_counts = terms.bigrams.count_elements().astype(np.float32)[terms.bigrams.ids]
    bigram_logits, bigram_fractions = layer.multiply(
        terms.bigrams,
        layer.find_terms(bigram_indices, get_bigram_start(featurizer), len(model.bigram_buckets)),
        terms.bigram_norms.apply("Reciprocal")[terms.bigrams.ids],
        bigram_counts.apply("Reciprocal") * BIGRAM_FRACTION_WEIGHT,
    )

    scales = word_weights[terms.word_ids] / pooled["word_norms"][terms.entries.ids]
    weights = terms.term_frequencies * scales
    squared_weights = weights * terms.term_frequencies.clip(min=1) * scales
    logits = terms.entries.sum_rows(word_logits[terms.word_ids] * weights.to_column())
    fractions = word_fractions[terms.word_ids] * squared_weights.to_column()
    return {
        "embeddings": pooled["embeddings"],
        "term_logits": logits + bigram_logits,
        "reconstructed_fractions": terms.entries.sum_rows(fractions) + bigram_fractions,
        "is_empty": terms.keys.equals(0),
    }
