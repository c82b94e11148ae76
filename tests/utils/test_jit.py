import os
import subprocess
import sys

KERNEL_MODULE = """
import sys
import numpy as np
from recrush.utils.jit import jit

@jit(inline="always")
def square(value):
    return value * value

@jit
def add_squares(left, right):
    return np.full(1, square(left) + square(right)).cumsum()

print(*add_squares(3, 4), add_squares.targetoptions["nogil"], len(add_squares.stats.cache_hits))
print("scipy.linalg" in sys.modules)
"""


def run_kernel_module(directory):
    (directory / "kernels.py").write_text(KERNEL_MODULE)
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(directory / "home"), "XDG_CACHE_HOME": str(directory / "home")}
    command = [sys.executable, directory / "kernels.py"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.stderr == ""
    return result.stdout.split()


def test_kernel_is_cached_in_the_home_directory_if_its_own_is_not_writable(tmp_path):
    (tmp_path / "__pycache__").touch()  # unlike a permission, a file also blocks root

    assert run_kernel_module(tmp_path)[:3] == ["25", "True", "0"]
    assert run_kernel_module(tmp_path) == ["25", "True", "1", "False"]


def test_kernel_runs_without_a_writable_cache_directory(tmp_path):
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()

    assert run_kernel_module(tmp_path)[:3] == ["25", "True", "0"]
    assert not list(tmp_path.rglob("*.nbi"))


INTERRUPTED_KERNEL_SCRIPT = """
import ctypes, signal
import numpy as np
from recrush.errors import unwrap_interrupts
from recrush.utils.jit import jit

raise_signal = getattr(ctypes.CDLL(None), "raise")
raise_signal.argtypes = [ctypes.c_int]

@jit(cache=False)
def interrupt(first, second):
    raise_signal(2)
    return first, second

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with unwrap_interrupts():
        print(*interrupt(np.zeros(1), np.zeros(1, int)))
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_during_the_first_call_of_a_kernel_raises_keyboard_interrupt():
    command = [sys.executable, "-c", INTERRUPTED_KERNEL_SCRIPT]

    result = subprocess.run(command, capture_output=True, text=True, check=False)

    assert (result.returncode, result.stdout) == (0, "interrupted\n")
