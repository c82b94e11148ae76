"""Send SIGINT and SIGTERM to recrush at random times, and check how each run ends. Linux only.

A run passes if it exits with 128 plus the signal's number, prints at most its one line, and leaves
no process, no temporary file and no mixture of earlier and new outputs.
"""

import argparse
import json
import os
import random
import shutil
import signal
import string
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice, product
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.timing import RECRUSH_COMMAND

INTERRUPTED_MESSAGE = b"recrush: interrupted; no partial file was left.\n"
COMPLETED = "the run went on to its end"
EARLIER_OUTPUTS = {"kept.jsonl": b"earlier\n", "rejected.jsonl": b"earlier\n"}
LARGE_FILE_BYTES = 200 << 20
SHARD_COUNT = 4
PF_EXITING = 0x4  # from include/linux/sched.h
POLL_SECONDS = 0.0005
EXIT_TIMEOUT_SECONDS = 30

type Trigger = Callable[[int, Path], bool]


def has_started(pid: int, directory: Path) -> bool:
    return True


def has_worker(pid: int, directory: Path) -> bool:
    return bool(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def has_staged_file(pid: int, directory: Path) -> bool:
    return any(directory.glob(".*.part"))


def has_handlers(pid: int) -> bool:
    """Return whether recrush has taken over from the interpreter, which never catches SIGTERM."""
    status = Path(f"/proc/{pid}/status").read_text()
    mask = int(status.partition("SigCgt:")[2].split()[0], 16)
    return bool(mask >> (signal.SIGTERM - 1) & 1)


def is_exiting(pid: int) -> bool:
    """Return whether the process has made its exit call, after which it receives no signal."""
    flags = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[6])
    return bool(flags & PF_EXITING)


@dataclass(frozen=True)
class Phase:
    """A command, and when to signal it: a uniform delay after `trigger` first holds.

    Without `max_delay_seconds`, the delay spans the rest of an uninterrupted run.
    """

    name: str
    arguments: str
    trigger: Trigger
    max_delay_seconds: float | None = None


OUTPUTS = "-o kept.jsonl --rejects rejected.jsonl"
PHASES = [
    Phase("start-up", f"filter ../model ../small.jsonl {OUTPUTS}", has_started),
    Phase("find", f"find ../small.jsonl -p ../positives.txt {OUTPUTS}", has_started),
    Phase("anomalies", "anomalies ../table.parquet -o kept.parquet", has_started),
    Phase("worker start", f"filter ../model ../large.jsonl {OUTPUTS}", has_worker, 0.15),
    Phase("scoring", f"filter ../model ../large.jsonl {OUTPUTS}", has_staged_file, 2),
    Phase("shards", "score ../model ../shards -o scored/", has_worker, 2),
    Phase("commit", f"filter ../model ../small.jsonl {OUTPUTS}", has_staged_file),
]


def generate_texts(topic: str, count: int, rng: random.Random) -> list[str]:
    words = [f"{topic}{suffix}" for suffix in string.ascii_lowercase]
    return [" ".join(rng.choices(words, k=12)) for _ in range(count)]


def write_inputs(root: Path, rng: random.Random) -> None:
    texts = generate_texts("bank", 150, rng) + generate_texts("travel", 850, rng)
    content = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
    (root / "small.jsonl").write_bytes(content)
    (root / "positives.txt").write_text("\n".join(generate_texts("bank", 60, rng)))
    table = pa.table({name: [rng.gauss() for _ in range(2000)] for name in "abcd"})
    pq.write_table(table, root / "table.parquet")
    with (root / "large.jsonl").open("wb") as file:
        file.writelines([content] * (LARGE_FILE_BYTES // len(content)))
    (root / "shards").mkdir()
    for index in range(SHARD_COUNT):
        (root / "shards" / f"{index}.jsonl").hardlink_to(root / "large.jsonl")
    arguments = ["fit", "-q", "-p", "positives.txt", "-u", "small.jsonl", "-o", "model"]
    subprocess.run([*RECRUSH_COMMAND, *arguments], cwd=root, check=True)


def start_phase(phase: Phase, directory: Path) -> subprocess.Popen:
    """Start the command in its own process group, and return once its trigger holds."""
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for name, content in EARLIER_OUTPUTS.items():
        (directory / name).write_bytes(content)
    process = subprocess.Popen(
        [*RECRUSH_COMMAND, *phase.arguments.split(), "--quiet", "--workers", "2"],
        cwd=directory,
        env=os.environ | {"TMPDIR": str(directory)},
        stderr=subprocess.PIPE,
        process_group=0,
    )
    while process.poll() is None and not phase.trigger(process.pid, directory):
        time.sleep(POLL_SECONDS)
    return process


def read_state(directory: Path) -> dict[str, bytes | None]:
    return {
        str(path.relative_to(directory)): path.read_bytes() if path.is_file() else None
        for path in directory.rglob("*")
    }


def find_problem(
    process: subprocess.Popen, signal_number: int, directory: Path, valid_states: list[dict]
) -> str | None:
    """Wait for the signaled `process`, and return what is wrong with its end, if anything."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(EXIT_TIMEOUT_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        return "a process is left"
    _, errors = process.communicate()
    if errors not in (b"", INTERRUPTED_MESSAGE):
        return f"stderr has {errors.decode()[-300:]!r}"
    if process.returncode not in (0, 128 + signal_number):
        return f"the status is {process.returncode}"
    if (state := read_state(directory)) not in valid_states:
        return f"the directory has {sorted(state)}"
    return None if process.returncode else COMPLETED


def run_phase(phase: Phase, signal_count: int, directory: Path, rng: random.Random) -> Counter:
    """Deliver `signal_count` signals, of both kinds, to the process and to its group."""
    valid_states: list[dict] = [EARLIER_OUTPUTS]
    max_delay_seconds = phase.max_delay_seconds
    if max_delay_seconds is None:
        start_phase(phase, directory).communicate()  # This run may compile kernels.
        process = start_phase(phase, directory)
        start_time = time.perf_counter()
        process.communicate()
        max_delay_seconds = time.perf_counter() - start_time
        valid_states.append(read_state(directory))

    counts = Counter()
    variants = cycle(product([signal.SIGINT, signal.SIGTERM], [os.kill, os.killpg]))
    for signal_number, send_signal in islice(variants, signal_count):
        while True:
            process = start_phase(phase, directory)
            time.sleep(rng.uniform(0, max_delay_seconds))
            if process.poll() is not None:
                process.communicate()
                continue
            is_handled = has_handlers(process.pid)
            send_signal(process.pid, signal_number)
            start_time = time.perf_counter()
            was_exiting = is_exiting(process.pid)
            problem = find_problem(process, signal_number, directory, valid_states)
            seconds = time.perf_counter() - start_time
            if problem == COMPLETED and was_exiting:
                counts["too late"] += 1
            elif problem and not is_handled and process.returncode:
                print(f"{phase.name}: {signal_number.name} before recrush's code: {problem}")
                counts["too early"] += 1
            else:
                break
        counts["signals"] += 1
        counts["failed"] += bool(problem)
        counts["slowest exit, ms"] = max(counts["slowest exit, ms"], round(seconds * 1000))
        if problem:
            print(f"FAILED {phase.name}, {send_signal.__name__} {signal_number.name}: {problem}")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="unused: the inputs are synthetic")
    parser.add_argument("--signals", type=int, default=200, help="number of signals to deliver")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    signal_counts = Counter(phase.name for phase in islice(cycle(PHASES), args.signals))
    results = defaultdict(Counter)
    with tempfile.TemporaryDirectory() as root_name:
        root = Path(root_name)
        write_inputs(root, rng)
        for phase in PHASES:
            results[phase.name] = run_phase(phase, signal_counts[phase.name], root / "run", rng)

    columns = ["signals", "failed", "slowest exit, ms", "too early", "too late"]
    print("\nA signal that precedes recrush's first line or follows its exit call is sent again.")
    print("| Phase |", " | ".join(columns), "|")
    for name, counts in results.items():
        print(f"| {name} |", " | ".join(str(counts[column]) for column in columns), "|")
    if any(counts["failed"] for counts in results.values()):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
