"""Time and memory to index and search 1,000 and 10,000 sources."""

import multiprocessing
import re
import tempfile
import time
from pathlib import Path

import pandas as pd
import torch

import recrush
from benchmarks import harness

SOURCE_COUNTS = (1000, 10_000)
SUSPECT_COUNT = 50
DOCUMENT_WORD_COUNT = 250
COPIED_LENGTH = 600  # characters


def load_documents(data_directory: Path) -> list[str]:
    """Return novels, split into chunks of `DOCUMENT_WORD_COUNT` words."""
    words = " ".join(pd.read_parquet(data_directory / "books/books.parquet").text).split()
    starts = range(0, len(words) - DOCUMENT_WORD_COUNT, DOCUMENT_WORD_COUNT)
    return [" ".join(words[start : start + DOCUMENT_WORD_COUNT]) for start in starts]


def get_peak_memory_kilobytes() -> int:
    """Read this process's peak. `getrusage` would return the parent's, if that was higher."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure_index(directory: Path, suspects: dict[str, str]) -> dict[str, float]:
    """Build, load and search an index. Call it in a new process, to isolate its peak memory."""
    torch.set_num_threads(1)
    recrush.find_reuse(suspects)  # warm-up
    index_directory = directory / "index"
    initial_kilobytes = get_peak_memory_kilobytes()

    start_time = time.process_time()
    recrush.ReuseIndex().add(directory / "sources.parquet").save(index_directory)
    index_seconds = time.process_time() - start_time
    added_kilobytes = get_peak_memory_kilobytes() - initial_kilobytes

    start_time = time.process_time()
    index = recrush.load(index_directory)
    recrush.find_reuse([suspects["0"]], index)
    open_seconds = time.process_time() - start_time

    start_time = time.process_time()
    matches = recrush.find_reuse(suspects, index)
    search_seconds = time.process_time() - start_time
    return {
        "seconds to index": index_seconds,
        "to open": open_seconds,
        f"to search for {len(suspects)}": search_seconds,
        "MB more memory to index": added_kilobytes / 1024,
        "MB on disk": sum(path.stat().st_size for path in index_directory.iterdir()) / 2**20,
        "copies found": len({match.suspect for match in matches if match.suspect == match.source}),
    }


def main() -> None:
    args = harness.create_parser(__doc__).parse_args()
    documents = load_documents(args.data)
    required_count = max(SOURCE_COUNTS) + SUSPECT_COUNT
    if len(documents) < required_count:
        raise SystemExit(f"Expected at least {required_count:,} chunks, got {len(documents):,}.")
    # A suspect is an unindexed chunk, followed by the start of the source with the same id.
    suspects = {
        str(index): f"{documents[-index - 1]} {documents[index][:COPIED_LENGTH]}"
        for index in range(SUSPECT_COUNT)
    }
    columns = {}
    for source_count in SOURCE_COUNTS:
        with (
            tempfile.TemporaryDirectory() as directory,
            multiprocessing.get_context("spawn").Pool(1) as pool,
        ):
            sources = pd.DataFrame({"id": range(source_count), "text": documents[:source_count]})
            sources.to_parquet(Path(directory, "sources.parquet"))
            columns[source_count] = pool.apply(measure_index, (Path(directory), suspects))
    harness.print_table(f"Sources of {DOCUMENT_WORD_COUNT} words", pd.DataFrame(columns), 2)


if __name__ == "__main__":
    main()
