"""Text alignment quality and speed on a sample of PAN 2013."""

import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import harness
from benchmarks.autoencoders.common import parse_arguments
from benchmarks.reuse import common
from benchmarks.reuse.common import PanPair
from benchmarks.reuse.peer import SeedAndExtendAligner
from benchmarks.reuse.plagdet import Case, compute_plagdet, group_by_document_pair
from recrush import find_reuse

REPETITION_COUNT = 5


def detect_with_recrush(corpus_directory: Path, worker_count: int) -> list[Case]:
    """Search all suspects against all sources."""
    matches = find_reuse(corpus_directory / "susp", corpus_directory / "src", workers=worker_count)
    return [Case.from_match(match) for match in matches]


def detect_with_peer(corpus_directory: Path, pairs: list[PanPair]) -> list[Case]:
    """Align only the listed `pairs`."""
    aligner = SeedAndExtendAligner()
    suspects = common.read_texts(corpus_directory / "susp")
    sources = common.read_texts(corpus_directory / "src")
    return [
        Case(pair.suspect, pair.source, *alignment)
        for pair in pairs
        for alignment in aligner.align(suspects[pair.suspect], sources[pair.source])
    ]


def score_detections(pairs: list[PanPair], detections: list[Case]) -> pd.DataFrame:
    """Return the overall metrics and each category's plagdet, with one column per split."""
    detections_by_pair = group_by_document_pair(detections)

    def select_detections(subset: list[PanPair]) -> list[Case]:
        return [case for pair in subset for case in detections_by_pair[pair.suspect, pair.source]]

    def compute_metrics(subset: list[PanPair]) -> dict[str, float]:
        true_cases = [case for pair in subset for case in pair.true_cases]
        return compute_plagdet(true_cases, select_detections(subset))

    splits = {split: [pair for pair in pairs if pair.split == split] for split in common.SPLITS}
    splits["both"] = pairs
    clean_category, *reuse_categories = sorted({pair.category for pair in pairs})
    columns = {}
    for split, split_pairs in splits.items():
        metrics = compute_metrics(split_pairs)
        for category in reuse_categories:
            _, _, label = category.partition("-")
            category_pairs = [pair for pair in split_pairs if pair.category == category]
            metrics[label] = compute_metrics(category_pairs)["plagdet"]
        clean_pairs = [pair for pair in split_pairs if pair.category == clean_category]
        metrics["matches in clean pairs"] = len(select_detections(clean_pairs))
        columns[split] = metrics
    return pd.DataFrame(columns)


def main() -> None:
    args = parse_arguments(__doc__)
    detections = {}
    seconds = defaultdict(list)
    with common.extract_corpus(args.data, "pan13-sample") as corpus_directory:
        pairs = common.load_pan_pairs(corpus_directory)
        detectors = {
            "recrush": partial(detect_with_recrush, corpus_directory, worker_count=1),
            "recrush, 2 workers": partial(detect_with_recrush, corpus_directory, worker_count=2),
            "peer": partial(detect_with_peer, corpus_directory, pairs),
        }
        for _ in range(REPETITION_COUNT):
            for name, detect in detectors.items():
                start_time = time.perf_counter()
                detections[name] = detect()
                seconds[name].append(time.perf_counter() - start_time)
    titles = {
        "recrush": "recrush, all suspects against all sources",
        "peer": "Seed and extend, on the listed pairs",
    }
    for name, title in titles.items():
        harness.print_table(title, score_detections(pairs, detections[name]))
    median_seconds = pd.DataFrame(seconds).median()
    harness.print_table(f"Seconds, the median of {REPETITION_COUNT} runs", median_seconds, 2)


if __name__ == "__main__":
    main()
