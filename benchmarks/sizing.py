"""Filter compressed shards locally and on Ray, and extrapolate to a billion documents."""

import filecmp
import tempfile
import textwrap
from pathlib import Path

import pandas as pd
import pyarrow as pa

from benchmarks import harness
from benchmarks.synthetic_corpus import write_corpus
from benchmarks.tasks import load_review_split
from benchmarks.timing import RECRUSH_COMMAND, time_command
from recrush import Sieve

SHARD_COUNT = 8
SHARD_MEGABYTES = 25
SIZE_RANGES = {"100 B": (80, 100), "1 kB": (700, 1400), "5 kB": (3500, 7000)}


def write_shards(directory: Path, texts: list[str], size_range: tuple[int, int]) -> int:
    """Write zstd-compressed JSONL shards, and return the number of documents."""
    directory.mkdir()
    uncompressed_path = directory.with_suffix(".jsonl")
    write_corpus(uncompressed_path, texts, size_range, SHARD_COUNT * SHARD_MEGABYTES)
    lines = uncompressed_path.read_bytes().splitlines(keepends=True)
    for index in range(SHARD_COUNT):
        with pa.output_stream(directory / f"{index}.jsonl.zst") as file:
            file.write(b"".join(lines[index::SHARD_COUNT]))
    return len(lines)


def main() -> None:
    data_directory = harness.create_parser(__doc__).parse_args().data
    novels = pd.read_parquet(data_directory / "books/books.parquet").text
    hotel_reviews = pd.read_parquet(data_directory / "reviews/hotel-reviews.parquet").text
    texts = [line for text in [*novels, *hotel_reviews] for line in textwrap.wrap(text, 120)]
    split = load_review_split(data_directory, prevalence=0.05, seed=0)
    rows = {}
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        Sieve().fit(split.positives, unlabeled=split.unlabeled).save(directory / "model")
        command = [*RECRUSH_COMMAND, "filter", "-q", directory / "model"]
        (directory / "one.txt").write_text(texts[0])
        startup = time_command([*command, directory / "one.txt", "-o", directory / "kept.txt"], 1)
        for size_name, size_range in SIZE_RANGES.items():
            shard_directory = directory / size_name
            document_count = write_shards(shard_directory, texts, size_range)
            local_output = f"{shard_directory}.local/"
            timing = time_command([*command, shard_directory, "-o", local_output], 2)
            throughput = document_count / (timing["CPU s"] - startup["CPU s"])
            core_hours = 1e9 / throughput / 3600
            rows[size_name] = timing | {"documents / CPU s": throughput, "core hours": core_hours}

        # Ray repeats only the last size.
        ray_output = f"{shard_directory}.ray/"
        ray = time_command([*command, shard_directory, "-o", ray_output, "--ray", "local"], 2)
        shard_names = [path.name for path in shard_directory.iterdir()]
        equal_names, _, _ = filecmp.cmpfiles(local_output, ray_output, shard_names, shallow=False)
    harness.print_table("Throughput, and core hours per billion documents", pd.DataFrame(rows).T, 1)
    print(
        f"On Ray, the last size took {ray['wall s']:.1f} s; "
        f"{len(equal_names)} of {SHARD_COUNT} shards are identical."
    )


if __name__ == "__main__":
    main()
