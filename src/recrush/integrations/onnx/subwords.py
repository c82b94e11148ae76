"""Format 1's `SubwordScorer` and `SubwordTfidfEncoder`, in operations that ONNX supports.

The originals use NumPy and are optimized for speed. Every export is verified against them.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from recrush.calibration.thresholds import EMPTY_ENERGY, GIBBERISH_ENERGY
from recrush.integrations.onnx.texts import TEXT_VECTOR_NAME
from recrush.integrations.onnx.token_ops import TokenSegments, mix_int64_hashes, shift_right
from recrush.nn.subwords.lexical_model import GIBBERISH_SCORE
from recrush.nn.subwords.ngrams import BUCKET_COUNT, NGRAM_ORDER_COUNT
from recrush.nn.subwords.scorer import (
    MAX_CHUNK_ENERGY,
    MAX_GIBBERISH_SCORE,
    MAX_UNSPLIT_CHUNKS,
    SubwordScorer,
    build_network_inputs,
)
from recrush.nn.subwords.scripts import FOREIGN_FRACTION, compute_token_votes
from recrush.nn.subwords.tfidf import ORDER_WEIGHTS, TFIDF_DIMENSION, SubwordTfidfEncoder
from recrush.nn.subwords.tokenizer import get_subword_tokenizer

POINTER_JUMP_COUNT = 16  # enough for 2**16 chunks per text
FLOAT64_EXPONENT_BIAS = 1023
FLOAT64_FRACTION_BITS = 52


class TokenEmbedder(nn.Module):
    """The default token embeddings."""

    def __init__(self) -> None:
        """Take the embeddings from the default tokenizer."""
        super().__init__()
        tokenizer = get_subword_tokenizer()
        self.embeddings = tokenizer.embeddings
        self.is_space = torch.tensor([token.isspace() for token in tokenizer.token_bytes])

    def remove_spaces(self, segments: TokenSegments) -> TokenSegments:
        """Drop the whitespace tokens, as `SubwordTokenizer.tokenize` does."""
        return segments.select_tokens(~self.is_space[segments.token_ids])

    def forward(self, segments: TokenSegments) -> tuple[Tensor, Tensor]:
        """Return each segment's unit embedding, and the norm of its summed embeddings."""
        sums = segments.sum_segments(self.embeddings[segments.token_ids].float())
        norms = sums.square().sum(1).sqrt().clamp(min=1e-6)
        return sums / norms[:, None], norms


class SubwordEnergy(nn.Module):
    """`SubwordScorer.compute_energies`."""

    def __init__(self, scorer: SubwordScorer) -> None:
        """Convert the arrays of `scorer` to tensors."""
        super().__init__()
        self.fold_seed = scorer.fold_seed
        self.embedder = TokenEmbedder()
        self.chunker = _Chunker(scorer.chunk_bytes) if scorer.chunk_bytes is not None else None
        self.networks = nn.ModuleList(model.network for model in scorer.fold_models)
        self.centers = [torch.tensor(model.center) for model in scorer.fold_models]
        self.scales = [torch.tensor(model.scale) for model in scorer.fold_models]
        self.bucket_rows = scorer.lexical_model.build_bucket_rows()
        weights = torch.tensor(scorer.lexical_model.weights).half()
        # ((1 + bucket) * fold, feature), starting with the zeros of unseen buckets
        self.lexical_weights = functional.pad(weights, (0, 0, 0, 0, 1, 0)).flatten(0, 1)
        self.intercepts = torch.tensor(scorer.lexical_model.intercepts)
        votes = compute_token_votes(tuple(scorer.scripts), FOREIGN_FRACTION)
        self.script_votes = torch.from_numpy(votes)

    def forward(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """Return the energies, from the token inputs and any sentence vectors."""
        text_vectors = inputs.get(TEXT_VECTOR_NAME)
        texts = TokenSegments.from_padded(inputs["input_ids"], inputs["attention_mask"])
        texts_without_spaces = self.embedder.remove_spaces(texts)
        folds = self._assign_folds(texts_without_spaces)
        if self.chunker is None:
            return self._score_segments(texts_without_spaces, folds, text_vectors)

        is_chunk_start = self.chunker(texts)
        chunk_heads = texts.select_tokens(is_chunk_start)  # one token per chunk, by text
        text_ids = chunk_heads.segment_ids
        chunk_ids = is_chunk_start.long().cumsum(0) - 1
        chunks = TokenSegments(texts.token_ids, chunk_ids, text_ids.shape[0])
        energies = self._score_segments(
            self.embedder.remove_spaces(chunks),
            folds[text_ids],
            None if text_vectors is None else text_vectors[text_ids],
        )
        # The first chunk of a text includes a space that the tokenizer adds.
        chunk_bytes = chunks.sum_segments(self.chunker.token_lengths[texts.token_ids])
        weights = (chunk_bytes + 1 - chunk_heads.compute_start_mask().long()).float()
        weighted_sums = chunk_heads.sum_segments(weights * energies.clamp(max=MAX_CHUNK_ENERGY))
        means = weighted_sums / chunk_heads.sum_segments(weights)
        minima = torch.full_like(means, EMPTY_ENERGY).scatter_reduce(0, text_ids, energies, "amin")
        if text_vectors is not None:  # each chunk would need its own vector
            means = torch.full_like(means, torch.nan)
        use_minimum = (chunk_heads.count_tokens() <= 1) | (minima >= GIBBERISH_ENERGY)
        return torch.where(use_minimum, minima, means)

    def _assign_folds(self, texts: TokenSegments) -> Tensor:
        """Apply `assign_folds` to the bits of the mean token id as a float64."""
        token_counts = texts.count_tokens().clamp(min=1).double()
        mean_ids = texts.sum_segments(texts.token_ids).double() / token_counts
        # The graph has no bit cast, so the exponent and the fraction are computed.
        powers = 2.0 ** torch.arange(17, dtype=torch.float64)
        exponents = (mean_ids[:, None] >= powers[1:]).sum(1)
        fraction_scale = powers[FLOAT64_FRACTION_BITS // 4] ** 4
        fractions = ((mean_ids / powers[exponents] - 1) * fraction_scale).long()
        keys = (exponents + FLOAT64_EXPONENT_BIAS) * (1 << FLOAT64_FRACTION_BITS) + fractions
        return shift_right(mix_int64_hashes(keys + self.fold_seed), 32) % len(self.networks)

    def _score_segments(
        self, segments: TokenSegments, folds: Tensor, text_vectors: Tensor | None
    ) -> Tensor:
        """Apply `SubwordScorer.score_features` to each segment."""
        embeddings, norms = self.embedder(segments)
        lexical_features = self._compute_lexical_features(segments, folds, norms)
        inputs = build_network_inputs(
            embeddings if text_vectors is None else text_vectors, lexical_features
        )
        fold_energies = [
            network((inputs - center) * scale)
            for network, center, scale in zip(self.networks, self.centers, self.scales, strict=True)
        ]
        energies = torch.stack(fold_energies, 1).gather(1, folds[:, None])[:, 0]
        is_foreign = segments.sum_segments(self.script_votes[segments.token_ids]) > 0
        gibberish_scores = torch.where(
            is_foreign, MAX_GIBBERISH_SCORE, lexical_features[:, GIBBERISH_SCORE]
        )
        energies = torch.where(
            gibberish_scores > 0,
            GIBBERISH_ENERGY + gibberish_scores.clamp(max=MAX_GIBBERISH_SCORE),
            energies.clamp(max=GIBBERISH_ENERGY - 1),
        )
        return torch.where(segments.count_tokens() == 0, EMPTY_ENERGY, energies)

    def _compute_lexical_features(
        self, segments: TokenSegments, folds: Tensor, norms: Tensor
    ) -> Tensor:
        """Apply `LexicalModel.compute_features` to each segment."""
        token_folds = folds[segments.segment_ids]
        order_weights = []
        for bucket_ids in segments.compute_bucket_ids():
            rows = self.bucket_rows[bucket_ids].long() * len(self.networks) + token_folds
            order_weights.append(self.lexical_weights[rows].float())
        sums = segments.sum_segments(torch.stack(order_weights).sum(0))
        ngram_counts = NGRAM_ORDER_COUNT * segments.count_tokens().clamp(min=1).float()
        # For the class score, the positive coverage and the gibberish score.
        divisors = torch.stack([norms, ngram_counts, norms], 1)
        return sums / divisors + self.intercepts[folds]


class _Chunker(nn.Module):
    """`split_into_chunks`, on tokens."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__()
        self.max_bytes = max_bytes
        tokens = get_subword_tokenizer().token_bytes
        self.token_lengths = torch.tensor([len(token) for token in tokens])
        self.starts_word = torch.tensor([token.startswith(b" ") for token in tokens])
        self.starts_character = torch.tensor([token[0] & 0xC0 != 0x80 for token in tokens])

    def forward(self, texts: TokenSegments) -> Tensor:
        """Return whether each token starts a chunk.

        A graph has no loop over chunks. So each token links to the start of the next chunk if one
        started at that token, and pointer jumping follows the links from the start of each text.
        """
        is_text_start = texts.compute_start_mask()
        lengths = self.token_lengths[texts.token_ids]
        text_lengths = texts.sum_segments(lengths)
        token_indices = torch.ones_like(lengths).cumsum(0) - 1
        # Byte offsets in the concatenated texts, each of shape (token,).
        text_ends = text_lengths.cumsum(0)[texts.segment_ids]
        offsets = lengths.cumsum(0) - lengths
        limits = offsets + is_text_start.long() + self.max_bytes

        # Binary search for the last token that starts within each limit.
        last_indices = token_indices
        for bit in reversed(range((self.max_bytes + 1).bit_length())):
            candidates = torch.minimum(last_indices + (1 << bit), token_indices[-1:])
            last_indices = torch.where(offsets[candidates] <= limits, candidates, last_indices)

        def find_last_boundary(is_boundary_by_id: Tensor) -> Tensor:
            is_boundary = is_boundary_by_id[texts.token_ids] | is_text_start
            return token_indices[is_boundary][is_boundary.long().cumsum(0)[last_indices] - 1]

        word_starts = find_last_boundary(self.starts_word)
        has_near_word = offsets[word_starts] > limits - self.max_bytes // 2
        links = torch.where(has_near_word, word_starts, find_last_boundary(self.starts_character))
        is_short_text = text_lengths[texts.segment_ids] - 1 <= MAX_UNSPLIT_CHUNKS * self.max_bytes
        links = torch.where((limits >= text_ends) | is_short_text, token_indices, links)

        is_reached = is_text_start.long()
        for _ in range(POINTER_JUMP_COUNT):
            is_reached = is_reached.scatter_reduce(0, links, is_reached, "amax")
            links = links[links]
        return is_reached > 0


class TfidfFeatures(nn.Module):
    """`SubwordTfidfEncoder.encode`."""

    def __init__(self, encoder: SubwordTfidfEncoder) -> None:
        """Convert the arrays of `encoder` to tensors."""
        super().__init__()
        self.embedder = TokenEmbedder()
        self.idf = torch.from_numpy(encoder.idf)
        self.tfidf_norm = encoder.tfidf_norm

    def forward(self, inputs: Mapping[str, Tensor]) -> Tensor:
        """Return the vectors, from the token inputs and any sentence vectors."""
        text_vectors = inputs.get(TEXT_VECTOR_NAME)
        texts = self.embedder.remove_spaces(
            TokenSegments.from_padded(inputs["input_ids"], inputs["attention_mask"])
        )
        sums = torch.zeros(texts.segment_count * TFIDF_DIMENSION)
        for bucket_ids, order_weight in zip(
            texts.compute_bucket_ids(), ORDER_WEIGHTS, strict=False
        ):
            _, term_ids, term_counts = torch.unique(
                texts.segment_ids * BUCKET_COUNT + bucket_ids,
                return_inverse=True,
                return_counts=True,
            )
            # Each occurrence of a term adds an equal part of its weight.
            counts = term_counts[term_ids].float()
            weights = order_weight * (1 + counts.log()) / counts * self.idf[bucket_ids]
            hashes = shift_right(mix_int64_hashes(bucket_ids + 1), 32)
            signs = hashes % 2 * 2 - 1
            dimensions = shift_right(hashes, 1) % TFIDF_DIMENSION
            indices = texts.segment_ids * TFIDF_DIMENSION + dimensions
            sums = sums.scatter_add(0, indices, weights * signs)
        if text_vectors is None:
            text_vectors, _ = self.embedder(texts)
        embedding_norm = (1 - self.tfidf_norm**2) ** 0.5
        tfidf = functional.normalize(sums.view(-1, TFIDF_DIMENSION))
        vectors = torch.cat([text_vectors * embedding_norm, tfidf * self.tfidf_norm], 1)
        return torch.where(texts.count_tokens()[:, None] == 0, torch.nan, vectors)
