"""Send SIGKILL to commands at random times, and check the files that they leave. Linux only."""

import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import pandas as pd

import recrush
from benchmarks import harness
from benchmarks.synthetic_corpus import write_corpus
from benchmarks.timing import RECRUSH_COMMAND

KILLS_PER_COMMAND = 50
SHARD_COUNT = 12
POLL_SECONDS = 0.0002
OUTPUT_DIRECTORY = Path("out")
COMMANDS = {
    "fit": "fit -q -p new.txt -o out/model",
    "filter": "filter -q model in/0.jsonl in/1.jsonl -o out/kept.jsonl --rejects out/rest.parquet",
    "shards": "filter -q model in -o out/kept/ --rejects out/rest/",
}


def read_outputs(*, include_hidden: bool) -> dict[Path, bytes]:
    paths = (path for path in OUTPUT_DIRECTORY.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in paths if include_hidden or "/." not in str(path)}


def reset_outputs(command_name: str) -> None:
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    if command_name == "fit":
        shutil.copytree("model", OUTPUT_DIRECTORY / "model")


def has_temporary_file() -> bool:
    return any(OUTPUT_DIRECTORY.rglob("*.part"))


def start_command(command_name: str) -> subprocess.Popen:
    arguments = COMMANDS[command_name].split()
    return subprocess.Popen([*RECRUSH_COMMAND, *arguments], start_new_session=True)


def wait_for_first_write(process: subprocess.Popen) -> None:
    while process.poll() is None and not has_temporary_file():
        time.sleep(POLL_SECONDS)


def measure_kill_window(command_name: str) -> float:
    """Run the command to completion, and return the maximum delay from first write to SIGKILL."""
    process = start_command(command_name)
    wait_for_first_write(process)
    start = time.perf_counter()
    if command_name != "fit":
        process.wait()
        return time.perf_counter() - start
    # Saving a model takes far less time than exiting, so the window is twice the time to save.
    while has_temporary_file():
        pass
    save_seconds = time.perf_counter() - start
    process.wait()
    return 2 * save_seconds


def run_trials(command_name: str, rng: random.Random) -> Counter:
    """Kill the command repeatedly, always after its first write, as startup dominates a run."""
    reset_outputs(command_name)
    initial_outputs = read_outputs(include_hidden=True)
    window_seconds = measure_kill_window(command_name)
    final_outputs = read_outputs(include_hidden=True)

    counts = Counter(kills=0, failures=0)
    while counts["kills"] < KILLS_PER_COMMAND:
        reset_outputs(command_name)
        process = start_command(command_name)
        wait_for_first_write(process)
        time.sleep(rng.uniform(0, window_seconds))
        if process.poll() is not None:
            continue
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        counts["kills"] += 1
        counts["with unfinished work"] += read_outputs(include_hidden=True) != final_outputs
        counts["failures"] += any(
            content not in (final_outputs.get(path), initial_outputs.get(path))
            for path, content in read_outputs(include_hidden=False).items()
        )
        if command_name == "fit":
            recrush.load(OUTPUT_DIRECTORY / "model")
        if command_name == "shards":
            start_command(command_name).wait()
            counts["failures"] += read_outputs(include_hidden=True) != final_outputs
    return counts


def main() -> None:
    data_directory = harness.create_parser(__doc__).parse_args().data
    texts = pd.read_parquet(data_directory / "clinc150/clinc150.parquet").text.tolist()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        Path("in").mkdir()
        for index in range(SHARD_COUNT):
            shard_texts = texts[index::SHARD_COUNT]
            write_corpus(Path(f"in/{index}.jsonl"), shard_texts, (50, 500), megabytes=1)
        recrush.Sieve().fit(texts[::20], texts[1::20][:100]).save("model")
        Path("new.txt").write_text("\n".join(texts[:100]))
        rows = {name: run_trials(name, random.Random(0)) for name in COMMANDS}
    harness.print_table("SIGKILL", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
