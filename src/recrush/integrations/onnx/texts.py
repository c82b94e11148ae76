"""The default text models as modules, whose inputs a separate graph computes from bytes."""

from collections.abc import Mapping

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from recrush.calibration.thresholds import EMPTY_ENERGY, GIBBERISH_ENERGY, MAX_REGULAR_ENERGY
from recrush.features.distances import MIN_NORM
from recrush.features.text.featurizer import TextFeaturizer
from recrush.features.text.pooling import SEMANTIC_SIZE, TOPIC_SIZE
from recrush.inference.text.network import MAX_LOG_ENERGY, apply_kernel
from recrush.inference.text.scorer import MAX_GIBBERISH_SCORE, TextScorer
from recrush.integrations.onnx.backend import TorchBackend
from recrush.integrations.onnx.builder import GraphBuilder, Value
from recrush.integrations.onnx.term_model import look_up_rows, pool_terms
from recrush.integrations.onnx.terms import count_terms

TEXT_VECTOR_NAME = "text_vector"


class TextHead(nn.Module):
    """The dense layers of a text model.

    Attributes:
        featurizer: The features that the model reads.
        term_graph: The sparse layers, from the token inputs to the inputs of `forward`.
    """

    def __init__(self, featurizer: TextFeaturizer, features: Mapping[str, Value]) -> None:
        """Build `term_graph` from `features`, which end with those of the sentinel text."""
        super().__init__()
        self.featurizer = featurizer
        outputs = {name: values[:-1] for name, values in features.items()}
        self.term_graph: onnx.ModelProto = outputs["embeddings"].builder.build_model(outputs)

    def compute_embeddings(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """Apply `TextFeaturizer.replace_semantic_embeddings`."""
        embeddings = inputs["embeddings"]
        if self.featurizer.sentence_encoder is None:
            return embeddings
        vectors = inputs[TEXT_VECTOR_NAME] - torch.tensor(self.featurizer.sentence_center).float()
        vectors = nn.functional.normalize(vectors, eps=MIN_NORM)
        return torch.cat([vectors, embeddings[:, SEMANTIC_SIZE:]], 1)


class TextEnergy(TextHead):
    """`TextScorer.compute_energies`."""

    def __init__(self, scorer: TextScorer) -> None:
        """Convert `scorer`."""
        featurizer = scorer.term_model.featurizer
        terms = count_terms(GraphBuilder(), featurizer.effective_length)
        training_indices = terms.keys.find_indices(scorer.training_keys)
        training_log_energies = scorer.training_log_energies.astype(np.float32)
        features = pool_terms(scorer.term_model, terms) | {
            "is_empty": terms.keys.equals(0),
            "is_new": training_indices.equals(len(scorer.training_keys)),
            "training_log_energies": look_up_rows(training_indices, training_log_energies),
        }
        super().__init__(featurizer, features)
        self.network = scorer.network

    def forward(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """Return the energies, from the outputs of `term_graph` and any sentence vectors."""
        log_energies = self._compute_log_energies(inputs)
        log_energies = torch.where(inputs["is_new"], log_energies, inputs["training_log_energies"])
        energies = compress_log_energies(log_energies.clamp(max=MAX_LOG_ENERGY))
        is_foreign = inputs["foreign_script_votes"] > 0
        votes = torch.where(is_foreign, MAX_GIBBERISH_SCORE, inputs["gibberish_votes"])
        gibberish_energies = GIBBERISH_ENERGY + votes.clamp(max=MAX_GIBBERISH_SCORE)
        energies = torch.where(votes > 0, gibberish_energies, energies)
        return torch.where(inputs["is_empty"], EMPTY_ENERGY, energies)

    def _compute_log_energies(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """Apply `TextNetwork.compute_log_energies`."""
        network = self.network
        backend = TorchBackend()
        embeddings = self.compute_embeddings(inputs)
        semantic_embeddings = embeddings[:, :-TOPIC_SIZE]
        errors = network.autoencoder.compute_errors(semantic_embeddings, backend)[:, 0]
        similarities = apply_kernel(backend.multiply_rows(semantic_embeddings, network.landmarks))
        scores = inputs["lexical_scores"] + network.intercept
        scores += backend.multiply_rows(embeddings, network.embedding_weights)
        scores += backend.multiply_rows(similarities, network.landmark_weights)
        return network.gate.compute_log_energies(errors, scores, inputs["word_norms"], backend)


def compress_log_energies(log_energies: Tensor) -> Tensor:
    """Apply `compress_energies` to the exponentials of `log_energies`."""
    energies = log_energies.exp()
    return (energies * MAX_REGULAR_ENERGY / (energies + MAX_REGULAR_ENERGY)).clamp(min=1e-6)
