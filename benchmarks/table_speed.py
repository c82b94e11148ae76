"""Time fitting and scoring a table against PyOD. Use an idle Linux machine."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import adbench, harness
from benchmarks.timing import RECRUSH_COMMAND, time_call, time_command
from recrush import Sieve

ROW_COUNTS = (5_000, 500_000)
MAX_XGBOD_ROW_COUNT = 5_000
WARMUP_ROW_COUNT = 1000


def generate_rows(data_directory: Path, row_count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of `satellite`, with noise so that none repeats, and the labeled anomalies."""
    split = adbench.load_split(data_directory, "satellite", seed)
    rng = np.random.default_rng(seed)
    indices = rng.integers(len(split.train), size=row_count)
    noise = rng.normal(size=(row_count, split.train.shape[1]))
    return (split.train[indices] + noise).round(2), split.is_labeled_anomaly[indices]


def time_methods(data_directory: Path, row_count: int, seed: int, directory: Path) -> list[dict]:
    rows, is_labeled = generate_rows(data_directory, row_count, seed)
    timings = {
        "Sieve, no labels": time_call(lambda: Sieve().fit(unlabeled=rows).energy(rows)),
        "Sieve, few labels": time_call(
            lambda: Sieve().fit(negatives=rows[is_labeled], unlabeled=rows).energy(rows)
        ),
    }
    table = pd.DataFrame(rows).add_prefix("band ").assign(anomaly=is_labeled)
    table.to_csv(directory / "table.csv", index=False)
    table.to_parquet(directory / "table.parquet")
    for extension in ("csv", "parquet"):
        paths = [directory / f"table.{extension}", "-o", directory / f"ranked.{extension}"]
        command = [*RECRUSH_COMMAND, "anomalies", "-q", "--marked", "anomaly", *paths]
        timings[f"recrush anomalies, {extension}"] = time_command(command, os.cpu_count())
    peers = ["AutoEncoder", "XGBOD"] if row_count <= MAX_XGBOD_ROW_COUNT else ["AutoEncoder"]
    for peer in peers:
        run_peer = partial(adbench.compute_anomaly_scores, peer, rows, is_labeled, rows, seed)
        timings[peer] = time_call(run_peer)
    return [{"rows": row_count, "run": run_name} | timing for run_name, timing in timings.items()]


def main() -> None:
    args = harness.create_parser(__doc__).parse_args()
    results = []
    with tempfile.TemporaryDirectory() as directory:
        # Warm-up, so that no timed call includes imports or JIT compilation.
        time_methods(args.data, WARMUP_ROW_COUNT, 0, Path(directory))
        for row_count in ROW_COUNTS:
            for seed in range(args.seeds):
                results += time_methods(args.data, row_count, seed, Path(directory))
    table = pd.DataFrame(results).groupby(["rows", "run"], sort=False).mean()
    autoencoder_seconds = table["wall s"].xs("AutoEncoder", level="run")
    table["speedup over AutoEncoder"] = autoencoder_seconds / table["wall s"]
    harness.print_table("Fit and score", table, 2)


if __name__ == "__main__":
    main()
