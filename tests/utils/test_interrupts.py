"""A signal ends the process with its status, wherever it is handled."""

import signal
import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, sys, time
from recrush.utils.interrupts import defer_interrupts, exit_process, run_interruptibly

def send_signal():
    signal.raise_signal(int(sys.argv[2]))

def lose_in_finalizer():
    type("Resource", (), {"__del__": lambda _: send_signal()})()

def swallow():
    try:
        send_signal()
    except BaseException:
        pass

def convert():
    try:
        send_signal()
    except BaseException as error:
        raise ImportError from error

@defer_interrupts
def commit():
    send_signal()
    time.sleep(0.03)
    print("finished", flush=True)

def clean_up():
    try:
        send_signal()
    finally:
        signal.raise_signal(signal.SIGINT)
        time.sleep(0.03)
        print("finished", flush=True)

def import_module():
    import slow_module

def run():
    globals()[sys.argv[1]]()
    os.read(os.pipe()[0], 1)

exit_process(run_interruptibly(run))
"""
SLOW_MODULE = "import __main__; __main__.send_signal(); print('finished', flush=True)"


@pytest.mark.parametrize(
    ("scenario", "signal_number", "expected_output"),
    [
        ("send_signal", signal.SIGHUP, ""),
        ("lose_in_finalizer", signal.SIGINT, ""),
        ("swallow", signal.SIGTERM, ""),
        ("convert", signal.SIGINT, ""),
        ("commit", signal.SIGTERM, "finished\n"),
        ("clean_up", signal.SIGTERM, "finished\n"),
        ("import_module", signal.SIGINT, "finished\n"),
    ],
)
def test_signal_ends_the_process_silently(tmp_path, scenario, signal_number, expected_output):
    (tmp_path / "slow_module.py").write_text(SLOW_MODULE)
    (tmp_path / "script.py").write_text(SCRIPT)

    process = subprocess.run(
        [sys.executable, tmp_path / "script.py", scenario, str(signal_number.value)],
        capture_output=True,
        text=True,
        timeout=30,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )

    assert process.returncode == 128 + signal_number
    assert (process.stdout, process.stderr) == (expected_output, "")
