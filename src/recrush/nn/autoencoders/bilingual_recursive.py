"""A recursive autoencoder for each language, and a third autoencoder that links their roots."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.nn.autoencoders.alignment import align_words, find_aligned_nodes, get_consistent_mask
from recrush.nn.autoencoders.base import (
    DefaultHyperparameters,
    PhraseSpans,
    TrainingStage,
    TreeAutoencoderModule,
)
from recrush.nn.autoencoders.bilingual_base import (
    BilingualAutoencoderModule,
    compute_contrastive_loss,
)
from recrush.nn.autoencoders.tree_batch import TreeBatch
from recrush.nn.autoencoders.tree_composer import (
    DecodedNodes,
    TreeComposer,
    concatenate_decoded_nodes,
)
from recrush.nn.collators.bilingual import LANGUAGE_INDICES, BilingualBatch
from recrush.nn.collators.token_ids import END_ID, SPECIAL_TOKEN_COUNT

SCALE_NGRAM_COUNT = 500  # the most frequent n-grams, whose mean norm sets the scale of the leaves
MAX_UNFOLDED_PAIR_COUNT = 32  # per batch, for the loss terms that unfold trees
WORD_STEP_FRACTION = 0.5
TREE_STEP_FRACTION = 0.3
SHARED_SPACE_STEP_FRACTION = 0.2


class _EncodedLanguage(NamedTuple):
    """The trees of a batch's texts in one language."""

    node_vectors: Tensor  # (node, dimensions)
    trees: TreeBatch


class BilingualRecursiveAutoencoder(
    BilingualAutoencoderModule, TreeAutoencoderModule, tag="autoencoder.bilingual_recursive"
):
    """Maps the tree roots of both languages to a shared latent space.

    The word embeddings are trained first. If `joint`, all weights are then trained together, as in
    Su et al. (2015). Otherwise the trees are trained, and then the shared space.
    """

    DEFAULTS = DefaultHyperparameters(
        dimensions=100,
        epochs=12,
        batch_size=192,
        learning_rate=2e-3,
        length=64,
        max_gradient_norm=20,
    )

    def __init__(
        self,
        vocabulary_size: int,
        ngram_count: int,
        length: int,
        dimensions: int,
        *,
        noise: float = 0.15,
        joint: bool = False,
    ) -> None:
        """Create the composers, and initialize the shared space to the identity."""
        super().__init__(
            vocabulary_size, ngram_count, dimensions, length=length, noise=noise, joint=joint
        )
        self.length = length
        self.is_joint = joint
        # `_composers` holds the same modules as `composers`, with their static type.
        self._composers = [TreeComposer(dimensions) for _ in LANGUAGE_INDICES]
        self.composers = nn.ModuleList(self._composers)
        # Each of these has one slice per language.
        self.encoder_weights = nn.Parameter(torch.eye(dimensions).repeat(2, 1, 1))
        self.decoder_weights = nn.Parameter(torch.eye(dimensions).repeat(2, 1, 1))
        self.consistency_weights = nn.Parameter(torch.zeros(2, dimensions))

    def build_stages(self) -> list[TrainingStage]:
        """Return the word stage, followed by the joint stage or by the two separate ones."""
        word_optimizer = self.build_optimizer(
            self._compute_word_loss, [self.word_embeddings, self.ngram_embeddings, self.output_bias]
        )
        word_stage = TrainingStage(
            "Word embeddings", [word_optimizer], WORD_STEP_FRACTION, supports_validation=False
        )
        if self.is_joint:
            optimizers = self.build_optimizers(self.compute_loss)
            return [word_stage, TrainingStage("Training", optimizers, 1 - WORD_STEP_FRACTION)]
        tree_optimizer = self.build_optimizer(
            self._compute_tree_loss, list(self.composers.parameters())
        )
        shared_space_optimizer = self.build_optimizer(
            self.compute_loss, [self.encoder_weights, self.decoder_weights]
        )
        return [
            word_stage,
            TrainingStage("Trees", [tree_optimizer], TREE_STEP_FRACTION, supports_validation=False),
            TrainingStage("Shared space", [shared_space_optimizer], SHARED_SPACE_STEP_FRACTION),
        ]

    def encode(self, batch: BilingualBatch) -> Tensor:
        """Return the roots in the shared space, shape (text, dimensions)."""
        latents = self.encoder_weights.new_empty(len(batch.lengths), self.dimensions)
        text_languages = batch.get_text_languages()
        for language, (node_vectors, trees) in enumerate(self._encode_trees(batch)):
            roots = node_vectors[trees.roots]
            latents[text_languages == language] = self._project_to_latents(roots, language)
        return latents

    def encode_phrases(self, batch: BilingualBatch) -> list[PhraseSpans]:
        """Return the latent vector and the span of every internal node, by language."""
        text_languages = batch.get_text_languages()
        phrases = []
        for language, (node_vectors, trees) in enumerate(self._encode_trees(batch)):
            latents = self._project_to_latents(node_vectors[trees.leaf_count :], language)
            text_indices, starts, ends = trees.get_phrase_spans()
            batch_indices = np.flatnonzero((text_languages == language).cpu())[text_indices]
            phrases.append(PhraseSpans(latents, batch_indices, starts, ends))
        return phrases

    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return word ids, shape (text, language, length)."""
        texts = []
        for language, composer in enumerate(self._composers):
            roots = functional.normalize(latents @ self.decoder_weights[language])
            leaves = composer.decode_tree(roots, self.length)  # (text, word, dimensions)
            is_word = leaves.any(2)
            word_vectors = self._scale_unit_vectors(functional.normalize(leaves[is_word]))
            logits = self._compute_logits(word_vectors, language)
            word_ids = logits[:, SPECIAL_TOKEN_COUNT:].argmax(1) + SPECIAL_TOKEN_COUNT
            padded = torch.full_like(is_word, END_ID, dtype=torch.long)
            padded = padded.masked_scatter(is_word, word_ids)
            texts.append(functional.pad(padded, (0, self.length - padded.shape[1]), value=END_ID))
        return torch.stack(texts, 1)

    def compute_energy(self, batch: BilingualBatch) -> Tensor:
        """Return the relative squared error of the leaves unfolded from each root, (text,)."""
        energies = self.encoder_weights.new_empty(len(batch.lengths))
        text_languages = batch.get_text_languages()
        for language, (node_vectors, trees) in enumerate(self._encode_trees(batch)):
            roots = trees.roots[trees.roots >= trees.leaf_count]  # not those of one-word texts
            unfolding = self._composers[language].unfold_vectors(node_vectors[roots], roots, trees)
            leaf_errors = node_vectors.new_zeros(trees.leaf_count)
            leaf_errors[unfolding.terminal.nodes] = unfolding.terminal.compute_errors(node_vectors)
            squared_norms = node_vectors[: trees.leaf_count].square().sum(1)
            leaf_texts = torch.from_numpy(trees.text_indices[: trees.leaf_count])
            sums = node_vectors.new_zeros(len(trees.roots), 2).index_add(
                0, leaf_texts.to(node_vectors.device), torch.stack([leaf_errors, squared_norms], 1)
            )
            error_sums, norm_sums = sums.unbind(1)
            energies[text_languages == language] = error_sums / norm_sums
        return energies

    def compute_loss(self, batch: BilingualBatch, progress: float = 1.0) -> Tensor:
        """Return the contrastive loss plus the joint loss or the loss of the third autoencoder."""
        with torch.set_grad_enabled(self.is_joint and torch.is_grad_enabled()):
            encoded_languages = self._encode_trees(batch)
        roots = [node_vectors[trees.roots] for node_vectors, trees in encoded_languages]
        latents = [self._project_to_latents(roots[index], index) for index in LANGUAGE_INDICES]
        contrastive_loss = compute_contrastive_loss(torch.cat(latents))
        if self.is_joint:
            encoded_subset = self._encode_trees(_truncate_pairs(batch))
            return contrastive_loss + self._compute_joint_loss(encoded_subset)
        # Each latent vector must reconstruct both roots, and equal its translation's.
        residuals = [
            source_latents @ self.decoder_weights[target] - roots[target]
            for source_latents in latents
            for target in LANGUAGE_INDICES
        ]
        residuals.append(latents[0] - latents[1])
        return contrastive_loss + torch.cat(residuals, 1).square().sum(1).mean()

    def _encode_trees(
        self, batch: BilingualBatch, *, freeze_embeddings: bool = False
    ) -> list[_EncodedLanguage]:
        """Parse the texts of each language greedily, and return their node vectors."""
        with torch.set_grad_enabled(not freeze_embeddings and torch.is_grad_enabled()):
            word_vectors = self._embed_words(batch)
            # An informative word keeps a larger norm, but all stay within the range of tanh.
            typical_norm = self.ngram_embeddings[:SCALE_NGRAM_COUNT].detach().norm(dim=1).mean()
            word_vectors = word_vectors / (word_vectors.norm(dim=1, keepdim=True) + typical_norm)
        text_languages = batch.get_text_languages()
        token_languages = batch.word_languages[batch.word_indices]
        encoded_languages = []
        for language, composer in enumerate(self._composers):
            lengths = batch.lengths[text_languages == language].cpu().numpy()
            leaves = word_vectors.index_select(0, batch.word_indices[token_languages == language])
            bonus_weight = self.consistency_weights[language] if self.is_joint else None
            heights = composer.parse_greedily(leaves, lengths, bonus_weight)
            trees = TreeBatch.from_heights(lengths, heights)
            encoded_languages.append(_EncodedLanguage(composer.encode_trees(leaves, trees), trees))
        return encoded_languages

    def _project_to_latents(self, node_vectors: Tensor, language: int) -> Tensor:
        return (node_vectors @ self.encoder_weights[language]).tanh().float()

    def _scale_unit_vectors(self, unit_vectors: Tensor) -> Tensor:
        return unit_vectors * self.dimensions**0.5

    def _compute_word_loss(self, batch: BilingualBatch, progress: float) -> Tensor:
        """Return the contrastive loss plus the bag-of-words loss per token. It uses no trees."""
        text_vectors = self.embed_texts(batch)
        nll = self._compute_nll(self._scale_unit_vectors(text_vectors), batch)
        token_nll = nll.sum() / len(batch.word_indices)
        return compute_contrastive_loss(text_vectors) + token_nll

    def _compute_tree_loss(self, batch: BilingualBatch, progress: float) -> Tensor:
        """Return the sum of the unfolding losses of the two languages."""
        first, second = self._encode_trees(_truncate_pairs(batch), freeze_embeddings=True)
        first_loss = self._compute_reconstruction_loss(0, first, to_leaves=True)
        return first_loss + self._compute_reconstruction_loss(1, second, to_leaves=True)

    def _compute_reconstruction_loss(
        self, language: int, encoded: _EncodedLanguage, *, to_leaves: bool
    ) -> Tensor:
        node_vectors, trees = encoded
        composer = self._composers[language]
        unfolding = composer.unfold_internal_nodes(node_vectors, trees, to_leaves=to_leaves)
        error = unfolding.terminal.compute_errors(node_vectors).sum() / len(node_vectors)
        return error + composer.compute_arity_loss(node_vectors, unfolding, trees)

    def _compute_joint_loss(self, encoded_languages: list[_EncodedLanguage]) -> Tensor:
        """Return the reconstruction, consistency and cross-lingual terms of Su et al. (2015)."""
        alignments = align_words(
            [vectors[: trees.leaf_count].detach() for vectors, trees in encoded_languages],
            [encoded.trees for encoded in encoded_languages],
        )
        loss = encoded_languages[0].node_vectors.new_zeros(())
        for language, source in enumerate(encoded_languages):
            node_vectors, trees = source
            target = encoded_languages[1 - language]
            alignment = alignments[language]
            consistent_mask = get_consistent_mask(trees, alignment, alignments[1 - language])
            is_consistent = consistent_mask[trees.internal_nodes]

            # A hinge loss trains the score with which the greedy parser prefers consistent nodes.
            scores = node_vectors[trees.leaf_count :] @ self.consistency_weights[language]
            signs = node_vectors.new_tensor(2.0 * is_consistent - 1)
            consistency_loss = (1 - scores * signs).relu().sum() / len(node_vectors)

            # A node must unfold to its aligned subtree better than an unrelated node does.
            source_nodes, target_nodes = find_aligned_nodes(
                trees, trees.internal_nodes[is_consistent], target.trees, alignment
            )
            latents = self._project_to_latents(node_vectors[source_nodes], language)
            translated = latents @ self.decoder_weights[1 - language]
            mismatched = translated.roll(len(source_nodes) // 2, 0)
            aligned_errors, mismatched_errors = (
                self._compute_subtree_errors(vectors.float(), target_nodes, 1 - language, target)
                for vectors in (translated, mismatched)
            )
            ranking_losses = (1 + aligned_errors - mismatched_errors).relu()
            cross_lingual_loss = ranking_losses.sum() / len(node_vectors)

            tree_loss = self._compute_reconstruction_loss(language, source, to_leaves=False)
            loss = loss + tree_loss / 2 + consistency_loss / 4 + cross_lingual_loss
        return loss

    def _compute_subtree_errors(
        self, vectors: Tensor, nodes: np.ndarray, language: int, encoded: _EncodedLanguage
    ) -> Tensor:
        """Return half the squared error of each node's subtree, as unfolded from `vectors`."""
        node_vectors, trees = encoded
        internal_indices = np.flatnonzero(nodes >= trees.leaf_count)
        unfolding = self._composers[language].unfold_vectors(
            vectors[internal_indices], nodes[internal_indices], trees
        )
        descendants = concatenate_decoded_nodes(unfolding.parts)
        root_errors = DecodedNodes(vectors, nodes, nodes).compute_errors(node_vectors)
        root_indices = torch.from_numpy(internal_indices[descendants.source_indices])
        descendant_errors = descendants.compute_errors(node_vectors)
        return root_errors.index_add(0, root_indices.to(node_vectors.device), descendant_errors) / 2


def _truncate_pairs(batch: BilingualBatch) -> BilingualBatch:
    """Return the first `MAX_UNFOLDED_PAIR_COUNT` pairs of a batch of pairs."""
    pair_count = len(batch.lengths) // 2
    pair_indices = torch.arange(2 * pair_count, device=batch.lengths.device) % pair_count
    is_kept = pair_indices < MAX_UNFOLDED_PAIR_COUNT
    word_indices = batch.word_indices[is_kept.repeat_interleave(batch.lengths)]
    return batch._replace(word_indices=word_indices, lengths=batch.lengths[is_kept])
