"""Hints for the C library's memory allocator and for the garbage collector."""

import gc

# glibc's limit for its dynamic threshold is 32 MB.
RETAINED_BLOCK_BYTES = 30 << 20
# More objects than the imports of a small job create. They all stay alive, and traversing them
# once takes 5% of the job's time.
GC_THRESHOLD = 300_000


def raise_gc_threshold() -> None:
    """Make collections rare. Only a process that recrush owns may call this."""
    gc.set_threshold(GC_THRESHOLD)


def retain_freed_memory() -> None:
    """Make glibc reuse the memory of one batch for the next, instead of returning it to the kernel.

    Freeing a block raises the thresholds for mapping and trimming to its size and twice that; see
    mallopt(3). The block is never touched, so this costs nothing with any allocator.
    """
    bytes(RETAINED_BLOCK_BYTES)
