"""Timing of calls and whole processes, on Linux."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

RECRUSH_COMMAND = [sys.executable, "-m", "recrush"]
MIN_POLL_SECONDS = 0.1
MAX_POLL_SECONDS = 2


def time_command(command: list, core_count: int) -> dict[str, float]:
    """Time `command` on `core_count` cores. Memory is the peak of its whole process tree."""
    cores = sorted(os.sched_getaffinity(0))[:core_count]
    # Polling takes CPU time from a command that fills the cores, so the interval then grows.
    max_poll_seconds = MAX_POLL_SECONDS if core_count > 1 else MIN_POLL_SECONDS
    peak_bytes = 0
    cpu_start = _get_child_cpu_seconds()
    start = time.perf_counter()
    process = subprocess.Popen(command, preexec_fn=lambda: os.sched_setaffinity(0, cores))
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak_bytes = max(peak_bytes, _measure_process_tree_bytes(process.pid))
        elapsed_seconds = time.perf_counter() - start
        with suppress(subprocess.TimeoutExpired):
            process.wait(min(MIN_POLL_SECONDS + elapsed_seconds / 3, max_poll_seconds))
    if process.returncode:
        raise SystemExit(f"The command exited with status {process.returncode}: {command}")
    return {
        "CPU s": _get_child_cpu_seconds() - cpu_start,
        "wall s": time.perf_counter() - start,
        "peak MB": peak_bytes / 1e6,
    }


def time_call(function: Callable[[], object]) -> dict[str, float]:
    cpu_start = time.process_time()
    start = time.perf_counter()
    function()
    return {"CPU s": time.process_time() - cpu_start, "wall s": time.perf_counter() - start}


def _get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _measure_process_tree_bytes(pid: int) -> int:
    parent = psutil.Process(pid)
    processes = [parent, *parent.children(recursive=True)]
    return sum(process.memory_full_info().pss for process in processes)
