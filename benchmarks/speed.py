"""Time fitting and filtering against fastText. Use an idle Linux machine."""

import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path

import orjson
import pandas as pd

from benchmarks import harness, peers
from benchmarks.field_tasks import list_field_tasks
from benchmarks.synthetic_corpus import write_corpus
from benchmarks.tasks import load_review_split
from benchmarks.timing import RECRUSH_COMMAND, time_call, time_command
from recrush import Sieve
from recrush.parallel.threads import set_thread_count

PREVALENCE = 0.05
DOCUMENT_SIZE_RANGE = (700, 1400)
SMALL_CORPUS_MEGABYTES = (60, 0.1)  # the latter is about 100 records
# No model in this benchmark is trained on these.
CORPUS_DATASETS = ("reviews/hotel-reviews", "newsgroups/20newsgroups", "books/books")


def time_fitting(data_directory: Path, directory: Path, seed: int) -> list[dict]:
    """Time each way of fitting, and leave the sieve in `directory`."""
    positives, unlabeled, _, _ = load_review_split(data_directory, PREVALENCE, seed)
    positives_path = directory / "positives.txt"
    positives_path.write_text("\n".join(positives))
    unlabeled_path = directory / "unlabeled.txt"
    unlabeled_path.write_text("\n".join(unlabeled))
    arguments = ["fit", "-q", "-p", positives_path, "-u", unlabeled_path, "-o", directory / "sieve"]
    fasttext_input = peers.write_fasttext_input(positives, unlabeled, seed, directory)
    fasttext_script = (
        "import fasttext; "
        f"fasttext.train_supervised({str(fasttext_input)!r}, **{peers.FASTTEXT_SETTINGS})"
    )
    timings = {
        "recrush, Python": time_call(lambda: Sieve(seed=seed).fit(positives, unlabeled=unlabeled)),
        "recrush, command": time_command([*RECRUSH_COMMAND, *arguments], 1),
        "fastText": time_command([sys.executable, "-c", fasttext_script], 1),
    }
    job = "fit 10k + 10k reviews"
    return [{"job": job, "run": run_name} | timing for run_name, timing in timings.items()]


def time_filtering(corpus_path: Path, directory: Path, job: str) -> Iterator[dict]:
    output_path = directory / "kept.jsonl"
    arguments = ["filter", "-q", directory / "sieve", corpus_path, "-o", output_path]
    peer_arguments = [directory / "fasttext.bin", corpus_path, output_path]
    command_and_core_count_by_run = {
        "recrush, 1 core": ([*RECRUSH_COMMAND, *arguments], 1),
        "recrush, 2 cores": ([*RECRUSH_COMMAND, *arguments], 2),
        "fastText": ([sys.executable, "-m", "benchmarks.fasttext_filter", *peer_arguments], 1),
    }
    for run_name, (command, core_count) in command_and_core_count_by_run.items():
        output_path.unlink(missing_ok=True)
        yield {"job": job, "run": run_name} | time_command(command, core_count)


def time_small_jobs(data_directory: Path, directory: Path) -> Iterator[dict]:
    """Time `find` on 2,000 abstracts, against a scikit-learn script."""
    split = list_field_tasks(data_directory)[0].create_unlabeled_split(seed=0)
    paths = [directory / name for name in ("positives.jsonl", "abstracts.jsonl", "found.jsonl")]
    for path, texts in zip(paths, (split.positives, split.unlabeled), strict=False):
        path.write_bytes(b"".join(orjson.dumps({"text": text}) + b"\n" for text in texts))
    commands = {
        "recrush": [*RECRUSH_COMMAND, "find", "-q", "-p", paths[0], paths[1], "-o", paths[2]],
        "scikit-learn": [sys.executable, "-m", "benchmarks.sklearn_find", *paths],
    }
    for run_name, command in commands.items():
        paths[2].unlink(missing_ok=True)
        yield {"job": "find in 2,000 abstracts", "run": run_name} | time_command(command, 2)


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--megabytes", type=int, default=2000, help="size of the large corpus")
    args = parser.parse_args()
    set_thread_count(1)
    tables = [
        pd.read_parquet(args.data / f"{dataset}.parquet", columns=["text"])
        for dataset in CORPUS_DATASETS
    ]
    texts = [line for text in pd.concat(tables).text for line in textwrap.wrap(text, 300)]

    rows = []
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        for seed in range(args.seeds):
            rows += time_fitting(args.data, directory, seed)
            rows += time_small_jobs(args.data, directory)
        split = load_review_split(args.data, PREVALENCE, seed=0)
        fasttext = peers.train_fasttext(split.positives, split.unlabeled, seed=0)
        fasttext.save_model(str(directory / "fasttext.bin"))
        del fasttext  # Frees its n-gram table before the timed runs.
        corpus_path = directory / "corpus.jsonl"
        for megabytes in (args.megabytes, *SMALL_CORPUS_MEGABYTES):
            write_corpus(corpus_path, texts, DOCUMENT_SIZE_RANGE, megabytes)
            for _ in range(args.seeds):
                rows += time_filtering(corpus_path, directory, f"filter {megabytes} MB, 1 kB")

    table = pd.DataFrame(rows).groupby(["job", "run"], sort=False).mean()
    peer_seconds = table["CPU s"].groupby("job").transform("last")
    table["CPU speedup over the peer"] = peer_seconds / table["CPU s"]
    harness.print_table("Speed", table, 2)


if __name__ == "__main__":
    main()
