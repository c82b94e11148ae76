"""64-bit hashes that are identical on every machine. Saved models depend on their values."""

import hashlib

import numpy as np

MIX_MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0x9E3779B97F4A7C15)


def hash_bytes(data: bytes) -> int:
    """Return the first 64 bits of the SHA-256 of `data`."""
    return int.from_bytes(hashlib.sha256(data).digest()[:8], "little")


def mix_hashes(keys: np.ndarray) -> np.ndarray:
    """Scramble uint64 `keys` with a bijective xorshift-multiply mixer that maps 0 to 0."""
    for multiplier in MIX_MULTIPLIERS:
        keys = (keys ^ (keys >> 32)) * np.uint64(multiplier)
    return keys


def hash_rows(matrix: np.ndarray) -> np.ndarray:
    """Return a uint64 hash of each row of `matrix`, rounded to float32."""
    with np.errstate(over="ignore"):
        # Adding zero turns -0.0 into 0.0.
        bits = (np.asarray(matrix, np.float32) + np.float32(0)).view(np.uint32)
    multipliers = mix_hashes(np.arange(1, bits.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    return mix_hashes(np.einsum("ij,j->i", bits, multipliers))


def find_sorted_indices(values: np.ndarray, sorted_values: np.ndarray) -> np.ndarray:
    """Return the index of each of `values` in `sorted_values`, or -1 if it is absent."""
    if not len(sorted_values):
        return np.full(len(values), -1)
    indices = sorted_values.searchsorted(values) % len(sorted_values)
    return np.where(sorted_values[indices] == values, indices, -1)


def isin_sorted(values: np.ndarray, sorted_values: np.ndarray) -> np.ndarray:
    """Return `np.isin(values, sorted_values)`, without sorting `sorted_values` again."""
    return find_sorted_indices(values, sorted_values) >= 0
