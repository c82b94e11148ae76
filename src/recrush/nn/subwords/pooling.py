"""Mean pooling of embeddings over segments of any length."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from recrush.features.ragged import split_segments

# PyTorch accumulates the sum of a segment in float16, whose maximum is 65,504.
MAX_SEGMENT_LENGTH = 2048


def mean_pool(embeddings: Tensor, ids: Tensor, offsets: np.ndarray) -> Tensor:
    """Return the mean embedding of each segment `ids[offsets[i]:offsets[i + 1]]`, or 0 if empty."""
    lengths = np.diff(offsets)
    if lengths.max(initial=0) <= MAX_SEGMENT_LENGTH:
        return _pool_short_segments(embeddings, ids, offsets[:-1])
    segment_ids, chunk_offsets = split_segments(lengths, MAX_SEGMENT_LENGTH)
    chunk_starts = offsets[segment_ids] + chunk_offsets
    chunk_means = _pool_short_segments(embeddings, ids, chunk_starts)
    chunk_weights = np.diff(chunk_starts, append=offsets[-1]) / lengths[segment_ids]
    chunk_means *= torch.from_numpy(chunk_weights).float()[:, None]
    means = chunk_means.new_zeros(len(lengths), embeddings.shape[1])
    return means.index_add_(0, torch.from_numpy(segment_ids), chunk_means)


def _pool_short_segments(embeddings: Tensor, ids: Tensor, starts: np.ndarray) -> Tensor:
    # mode="mean" takes 1.5 times as long as mode="sum".
    offsets = torch.from_numpy(starts).to(ids.dtype)
    sums = functional.embedding_bag(ids, embeddings, offsets, mode="sum")
    lengths = torch.from_numpy(np.diff(starts, append=len(ids))).clamp_(min=1)
    return sums.div_(lengths[:, None]).nan_to_num_().float()
