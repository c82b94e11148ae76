"""Operations on ragged token sequences and on 64-bit hashes, in forms that ONNX supports."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from recrush.nn.subwords.byte_level_bpe import VOCABULARY_SIZE
from recrush.nn.subwords.ngrams import (
    HASH_BITS,
    HASH_MULTIPLIER,
    HASH_XOR_SHIFT,
    NGRAM_ORDER_COUNT,
)
from recrush.utils.hashing import MIX_MULTIPLIERS


class TokenSegments(NamedTuple):
    """The concatenated tokens of several texts or chunks."""

    token_ids: Tensor  # (token,)
    segment_ids: Tensor  # (token,), ascending
    segment_count: int

    @classmethod
    def from_padded(cls, input_ids: Tensor, attention_mask: Tensor) -> Self:
        """Return one segment for each row of `input_ids`, without the padding."""
        row_count = input_ids.shape[0]
        segment_ids = torch.arange(row_count)[:, None].expand_as(input_ids)
        segments = cls(input_ids.flatten(), segment_ids.flatten(), row_count)
        return segments.select_tokens(attention_mask.flatten() != 0)

    def select_tokens(self, mask: Tensor) -> Self:
        """Return the same segments with only the tokens where `mask` is true."""
        return type(self)(self.token_ids[mask], self.segment_ids[mask], self.segment_count)

    def sum_segments(self, values: Tensor) -> Tensor:
        """Sum `values`, shape (token, ...), over each segment."""
        trailing_ones = [1] * (values.ndim - 1)
        indices = self.segment_ids.view(-1, *trailing_ones).expand_as(values)
        sums = values.new_zeros(self.segment_count, *values.shape[1:])
        return sums.scatter_add(0, indices, values)

    def count_tokens(self) -> Tensor:
        """Return the number of tokens in each segment."""
        return self.sum_segments(torch.ones_like(self.token_ids))

    def compute_start_mask(self) -> Tensor:
        """Return whether each token is the first of its segment."""
        return self.segment_ids != _get_previous(self.segment_ids, -1)

    def compute_bucket_ids(self) -> list[Tensor]:
        """Return the rows of `HashedNgrams.bucket_ids`."""
        multiplier = int(HASH_MULTIPLIER)
        bucket_ids = [self.token_ids]
        hashes = _truncate_to_uint32(self.token_ids * multiplier)
        for order in range(1, NGRAM_ORDER_COUNT):
            previous = _get_previous(hashes ^ shift_right(hashes, HASH_XOR_SHIFT), 0)
            previous = torch.where(self.compute_start_mask(), order, previous)
            extended = _truncate_to_uint32(previous * multiplier + self.token_ids)
            hashes = _truncate_to_uint32(extended * multiplier)
            bucket_ids.append(shift_right(hashes, 32 - HASH_BITS) + VOCABULARY_SIZE)
        return bucket_ids


def shift_right(values: Tensor, bit_count: int) -> Tensor:
    """Shift int64 `values` as if they were unsigned."""
    return (values >> bit_count) & ((1 << (64 - bit_count)) - 1)


def mix_int64_hashes(keys: Tensor) -> Tensor:
    """Return `mix_hashes` of `keys`, with both in two's complement."""
    for multiplier in MIX_MULTIPLIERS:
        keys = (keys ^ shift_right(keys, 32)) * (multiplier - (1 << 64))
    return keys


def _get_previous(values: Tensor, first_value: int) -> Tensor:
    return functional.pad(values, (1, 0), value=first_value)[:-1]


def _truncate_to_uint32(values: Tensor) -> Tensor:
    return values & 0xFFFF_FFFF
