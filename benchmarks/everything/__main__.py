"""Time every feature on one core, on a small and a large input. Use an idle Linux machine."""

import math
import multiprocessing
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from benchmarks import harness
from benchmarks.everything import peers
from benchmarks.everything.cases import SMALL_COUNT, Case, list_cases
from benchmarks.everything.inputs import InputFactory, write_table
from benchmarks.timing import RECRUSH_COMMAND, time_command


def time_in_fork(function: Callable[[], object]) -> float:
    """Return the CPU seconds of `function`, or NaN if it fails.

    It runs in a forked process, where the imports are done but no cache is warm.
    """
    context = multiprocessing.get_context("fork")
    seconds = context.Value("d", math.nan)

    def time_function() -> None:
        start = time.process_time()
        function()
        seconds.value = time.process_time() - start

    process = context.Process(target=time_function)
    process.start()
    process.join()
    return seconds.value


def write_input(case: Case, item_count: int, inputs: InputFactory) -> Path:
    path = Path(f"input-{item_count}{case.extension}")
    if case.create_table is None:
        inputs.write_images(item_count, path)
    else:
        write_table(case.create_table(item_count), path)
    return path


def time_case_command(case: Case, path: Path, size_name: str) -> dict[str, float]:
    arguments = case.command.format(input=path).split()
    timing = time_command([*RECRUSH_COMMAND, *arguments, "--quiet"], 1)
    shutil.rmtree("out", ignore_errors=True)
    return {f"command, {size_name}": timing["CPU s"], "peak MB": timing["peak MB"]}


def time_case(case: Case, inputs: InputFactory) -> dict[str, float]:
    counts = {"small": SMALL_COUNT, "large": case.large_count}
    peer_counts = {"small": SMALL_COUNT, "large": case.peer_large_count or case.large_count}
    tenth_count = case.large_count // 10
    row = {"items": case.large_count}
    python_seconds = {}
    for item_count in sorted({tenth_count, *counts.values(), *peer_counts.values()}):
        path = write_input(case, item_count, inputs)
        seconds = time_in_fork(partial(case.call, path)) if case.call else math.nan
        python_seconds[item_count] = seconds
        for size_name in get_size_names(counts, item_count):
            row[f"Python, {size_name}"] = seconds
            if case.command:
                row |= time_case_command(case, path, size_name)
        peer_size_names = get_size_names(peer_counts, item_count)
        if case.peer and peer_size_names:
            speedup = time_in_fork(partial(case.peer, path)) / seconds
            row |= {f"speedup, {size_name}": speedup for size_name in peer_size_names}
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    return row | {"growth at 10x": python_seconds[case.large_count] / python_seconds[tenth_count]}


def get_size_names(counts: dict[str, int], item_count: int) -> list[str]:
    return [size_name for size_name, count in counts.items() if count == item_count]


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--only", default="", help="substrings of case names, separated by |")
    parser.add_argument("--models", type=Path, help="directory in which to cache the models")
    args = parser.parse_args()
    inputs = InputFactory(args.data.resolve())
    threadpool_limits(1)
    torch.set_num_threads(1)
    rows = {}
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = args.models or Path(temporary_directory)
        directory.mkdir(exist_ok=True)
        os.environ["PYTHONPATH"] = os.pathsep.join([str(Path.cwd()), os.getenv("PYTHONPATH", "")])
        os.chdir(directory)
        if not Path("paraphrase").exists():  # The last model that `write_models` saves.
            time_in_fork(inputs.write_models)  # Forked, so that this process's caches stay cold.
            inputs.create_questions(2000).to_csv("faq.csv", index=False)
        peers.load_minilm()
        for case in list_cases(inputs):
            if any(substring in case.name for substring in args.only.split("|")):
                row = time_case(case, inputs)
                print(case.name, {key: round(value, 2) for key, value in row.items()}, flush=True)
                rows[case.name] = row
    harness.print_table("CPU seconds", pd.DataFrame(rows).T.sort_index(axis=1), 2)


if __name__ == "__main__":
    main()
