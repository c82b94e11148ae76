"""The recursive autoencoder, unfolding or standard (Socher et al., 2011)."""

import numpy as np
import torch
from torch import Tensor

from recrush.nn.autoencoders.base import DefaultHyperparameters, PhraseSpans, TreeAutoencoderModule
from recrush.nn.autoencoders.tree_batch import TreeBatch
from recrush.nn.autoencoders.tree_composer import TreeComposer


class RecursiveAutoencoder(TreeAutoencoderModule, tag="autoencoder.recursive"):
    """Reconstructs the leaves below each node if `unfolding`, and otherwise its children.

    A batch comes from `TreeCollator` and has the shape (text, word, dimensions + 1). Its last
    channel is 1 + the height of the gap after the word, or 0 for padding.
    """

    DEFAULTS = DefaultHyperparameters(
        dimensions=100, epochs=4, batch_size=32, learning_rate=3e-3, max_gradient_norm=50
    )

    def __init__(self, arity: int, length: int, dimensions: int, *, unfolding: bool = True) -> None:
        """Create a composer for nodes with up to `arity` children."""
        super().__init__(arity=arity, length=length, dimensions=dimensions, unfolding=unfolding)
        self.length = length
        self.is_unfolding = unfolding
        self.composer = TreeComposer(dimensions, arity)

    @property
    def baseline_energy(self) -> float:
        """The squared error of predicting 0 for a unit vector."""
        return 1.0

    def encode_nodes(self, batch: Tensor) -> tuple[Tensor, TreeBatch]:
        """Return the vector of every node, and the trees. Unparsed texts get greedy trees."""
        height_channel = batch[..., -1]
        is_word = height_channel > 0
        leaves = batch[is_word][:, :-1]  # (word, dimensions)
        heights = height_channel[is_word].long().cpu().numpy() - 1
        lengths = is_word.sum(1).cpu().numpy()
        is_unparsed = (height_channel.amax(1) == 1).cpu().numpy() & (lengths > 1)
        if is_unparsed.any():
            is_unparsed_word = is_unparsed.repeat(lengths)
            heights[is_unparsed_word] = self.composer.parse_greedily(
                leaves[is_unparsed_word], lengths[is_unparsed]
            )
        trees = TreeBatch.from_heights(lengths, heights)
        return self.composer.encode_trees(leaves, trees), trees

    def encode(self, batch: Tensor) -> Tensor:
        """Return the root vectors, shape (text, dimensions)."""
        node_vectors, trees = self.encode_nodes(batch)
        return node_vectors[trees.roots]

    def encode_phrases(self, batch: Tensor) -> list[PhraseSpans]:
        """Return the vector and the span of every internal node."""
        node_vectors, trees = self.encode_nodes(batch)
        return [PhraseSpans(node_vectors[trees.leaf_count :], *trees.get_phrase_spans())]

    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return word vectors, padded with zeros, shape (text, word, dimensions)."""
        return self.composer.decode_tree(latents, self.length)

    def compute_energy(self, batch: Tensor) -> Tensor:
        """Return the mean squared error of the reconstructed vectors, shape (text,)."""
        node_vectors, trees = self.encode_nodes(_duplicate_single_words(batch))
        decoded = self.composer.unfold_internal_nodes(
            node_vectors, trees, to_leaves=self.is_unfolding
        ).terminal
        errors = decoded.compute_errors(node_vectors)
        text_indices = trees.text_indices[decoded.nodes]
        error_sums = errors.new_zeros(len(batch)).index_add(
            0, torch.from_numpy(text_indices).to(errors.device), errors
        )
        return error_sums / errors.new_tensor(np.bincount(text_indices))

    def compute_loss(self, batch: Tensor, progress: float = 1.0) -> Tensor:
        """Return the reconstruction error per text plus the arity classifier's loss."""
        node_vectors, trees = self.encode_nodes(batch)
        unfolding = self.composer.unfold_internal_nodes(
            node_vectors, trees, to_leaves=self.is_unfolding
        )
        reconstruction_loss = unfolding.terminal.compute_errors(node_vectors).sum() / len(batch)
        arity_loss = self.composer.compute_arity_loss(node_vectors, unfolding, trees)
        return reconstruction_loss + arity_loss

    def count_loss_terms(self, batch: Tensor) -> float:
        """Return the approximate number of reconstructed vectors in a balanced binary tree."""
        mean_length = float((batch[..., -1] > 0).sum()) / len(batch)
        terms_per_word = 1 + np.log2(mean_length) if self.is_unfolding else 2
        return mean_length * terms_per_word


def _duplicate_single_words(batch: Tensor) -> Tensor:
    """Repeat the word of each one-word text, which otherwise has no node to reconstruct."""
    batch = batch.clone()
    batch[:, 0, -1].clamp_(min=1)
    is_single_word = batch[:, 1, -1] == 0
    batch[is_single_word, 1] = batch[is_single_word, 0]
    return batch
