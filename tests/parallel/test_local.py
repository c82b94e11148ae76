import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from recrush import RecrushError
from recrush.parallel.local import LocalExecutor
from recrush.parallel.processes import keep_spare_processes

UNGUARDED_SCRIPT = """
import operator
from recrush.parallel.local import LocalExecutor
print("started")
print(*LocalExecutor(2, has_long_tasks=True).map(operator.add, 10, range(3)))
"""
ORPHANING_SCRIPT = """
import sys
from recrush.parallel.local import LocalExecutor
from tests.parallel.test_local import hold_file
list(LocalExecutor(2, has_long_tasks=True).map(hold_file, sys.argv[1], [60]))
"""


def add_with_process_id(offset, value):
    return offset + value, os.getpid()


def is_imported(context, module_name):
    return module_name in sys.modules


def exit_process(context, task):
    os._exit(1)


def hold_file(path, seconds):
    if seconds:
        try:
            Path(path).touch()
            time.sleep(seconds)
        finally:
            Path(path).unlink()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("worker_count", [1, 2])
def test_short_run_stays_in_this_process(worker_count):
    results = LocalExecutor(worker_count).map(add_with_process_id, 100, range(20))

    assert list(results) == [add_with_process_id(100, value) for value in range(20)]


def test_long_run_moves_to_processes_and_keeps_its_order():
    executor = LocalExecutor(2, start_delay_seconds=0)
    process_ids = []

    with closing(executor.map(add_with_process_id, 100, range(6000))) as results:
        for expected, (actual, process_id) in enumerate(results, 100):
            assert actual == expected
            process_ids.append(process_id)
            if process_id != os.getpid():
                break
            time.sleep(0.01)

    assert process_ids[:2] == [os.getpid()] * 2
    assert len(set(process_ids)) == executor.worker_count


def test_earlier_results_precede_the_exception_of_a_later_task():
    executor = LocalExecutor(2, start_delay_seconds=0)
    results = executor.map(divmod, 6, [1, 2, 3, 0])

    assert [next(results) for _ in range(3)] == [(6, 0), (3, 0), (2, 0)]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_function_that_cannot_be_pickled_runs_in_this_process():
    results = LocalExecutor(2, has_long_tasks=True).map(lambda *_: os.getpid(), None, range(3))

    assert set(results) == {os.getpid()}


def test_map_raises_the_exception_of_a_task():
    results = LocalExecutor(2, has_long_tasks=True).map(divmod, 6, [2, 0])

    assert next(results) == (3, 0)
    with pytest.raises(ZeroDivisionError, match="In a worker process"):
        next(results)


def test_map_raises_when_a_worker_dies():
    results = LocalExecutor(2, has_long_tasks=True).map(exit_process, None, range(3))

    with pytest.raises(RecrushError, match="fewer --workers"):
        list(results)


def test_closing_the_results_interrupts_running_tasks_with_cleanup(tmp_path):
    path = tmp_path / "held"
    with closing(LocalExecutor(2, has_long_tasks=True).map(hold_file, path, [0, 60])) as results:
        next(results)
        wait_until(path.exists)

    assert not path.exists()


def test_workers_clean_up_and_exit_when_the_main_process_is_killed(tmp_path):
    path = tmp_path / "held"
    command = [sys.executable, "-c", ORPHANING_SCRIPT, path]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, cwd=Path(__file__).parents[2]
    ) as process:
        wait_until(path.exists)
        process.kill()
        _, errors = process.communicate(timeout=30)  # The workers share the pipe.

    assert errors == b""
    assert not path.exists()


def test_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(UNGUARDED_SCRIPT)

    result = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)

    assert (result.stdout, result.stderr) == ("started\n10 11 12\n", "")


def test_pool_takes_spare_processes_and_the_rest_are_stopped():
    earlier_children = set(psutil.Process().children())
    with keep_spare_processes(3, ("colorsys",)):
        spares = set(psutil.Process().children()) - earlier_children
        results = LocalExecutor(2, has_long_tasks=True).map(is_imported, None, ["colorsys"] * 4)

        assert list(results) == [True] * 4

    assert len(spares) == 3
    assert not any(process.is_running() for process in spares)


def test_starting_worker_ignores_sigint(capfd):
    earlier_children = set(psutil.Process().children())
    with keep_spare_processes(2, ()):
        for _ in range(20):
            for process in set(psutil.Process().children()) - earlier_children:
                process.send_signal(signal.SIGINT)
            time.sleep(0.002)
        [(_, process_id)] = LocalExecutor(2, has_long_tasks=True).map(add_with_process_id, 0, [0])

    assert process_id != os.getpid()
    assert capfd.readouterr().err == ""
