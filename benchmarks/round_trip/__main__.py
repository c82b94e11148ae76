"""Pass random tables through `filter --fraction 1`, and print each record or value that changed."""

import argparse
import random
import sys
import tempfile
from pathlib import Path

import recrush
from benchmarks.round_trip.cases import run_case
from benchmarks.round_trip.tables import generate_text

# Enough rows for several batches. The interval is coprime to the number of writers.
LARGE_ROW_COUNT = 9000
LARGE_CASE_INTERVAL = 101


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", type=int, default=0, help="first seed")
    parser.add_argument("--cases", type=int, default=2800, help="number of random tables")
    arguments = parser.parse_args()
    failure_count = 0
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        rng = random.Random(0)
        model = directory / "model"
        recrush.Sieve().fit([generate_text(rng, [""]) for _ in range(100)]).save(model)
        for seed in range(arguments.start, arguments.start + arguments.cases):
            row_count = None if (seed + 1) % LARGE_CASE_INTERVAL else LARGE_ROW_COUNT
            failures = run_case(seed, model, directory, row_count)
            failure_count += bool(failures)
            for failure in failures:
                print(failure, flush=True)
    print(f"{failure_count:,} of {arguments.cases:,} tables changed.")
    sys.exit(bool(failure_count))


if __name__ == "__main__":
    main()
