"""A pool of worker processes that are new interpreters.

`multiprocessing` either forks, which can deadlock a process that has threads, or imports the
caller's script again, which fails unless the script has a `__main__` guard.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib import import_module
from queue import SimpleQueue
from typing import IO, Any, NoReturn

from recrush.errors import RecrushError
from recrush.parallel.threads import THREAD_COUNT_VARIABLES, limit_threads
from recrush.utils.allocator import retain_freed_memory
from recrush.utils.interrupts import (
    defer_interrupts,
    exit_process,
    raise_pending_interrupt,
    run_interruptibly,
)

logger = logging.getLogger(__name__)

LENGTH_PREFIX_BYTES = 8
PIPE_BYTES = 1 << 20
TERMINATION_TIMEOUT_SECONDS = 5
# The arguments are the main process's `sys.path`.
WORKER_SCRIPT = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; "
    "from recrush.utils.allocator import raise_gc_threshold; raise_gc_threshold(); "
    "from recrush.parallel.processes import serve_tasks; serve_tasks({module_names!r})"
)

_spare_processes: list[subprocess.Popen[bytes]] = []


class ProcessPool[Task, Result]:
    """Processes that start in the background, and then apply one function to tasks."""

    def __init__(self, function: Callable[[Task], Result], queue_length: int) -> None:
        """Create a pool with no workers. Each will hold up to `queue_length` unfinished tasks."""
        self._function = function
        self._queue_length = queue_length
        self._workers: list[_Worker] = []
        self._state_changes: SimpleQueue[None] = SimpleQueue()

    @defer_interrupts
    def start_workers(self, worker_count: int) -> None:
        """Start processes. If that is impossible, `submit` accepts no task."""
        try:
            payload = pickle.dumps(self._function)
            for _ in range(worker_count):
                process = _spare_processes.pop() if _spare_processes else _start_process()
                self._workers.append(_Worker(process, payload, self._state_changes))
        except (pickle.PicklingError, TypeError, OSError) as error:
            logger.debug("Cannot start worker processes: %s", error)

    def submit(self, task: Task, *, wait: bool) -> Future[Result] | None:
        """Send `task` to the least busy worker, or return None if no worker can take it.

        With `wait`, None means that no worker was able to start.
        """
        while workers := [worker for worker in self._workers if not worker.has_failed_to_start]:
            worker = min(workers, key=_Worker.get_load)
            if worker.get_load() < self._queue_length:
                return worker.send_request(pickle.dumps(task))
            if not wait:
                break
            self._state_changes.get()
        return None

    @defer_interrupts
    def close(self) -> None:
        """Stop the workers. A running task is interrupted, and runs its `finally` clauses."""
        for worker in self._workers:
            worker.request_exit()
        for worker in self._workers:
            with suppress(subprocess.TimeoutExpired):
                worker.process.wait(TERMINATION_TIMEOUT_SECONDS)
            worker.process.kill()
            worker.process.wait()


class _Worker:
    """A process, with a thread for each of its pipes. It answers its requests in order."""

    def __init__(
        self,
        process: subprocess.Popen[bytes],
        function_payload: bytes,
        state_changes: SimpleQueue[None],
    ) -> None:
        self.process = process
        self._state_changes = state_changes
        self._requests: SimpleQueue[bytes | None] = SimpleQueue()
        self._expected_responses: SimpleQueue[Future[Any] | None] = SimpleQueue()
        self._unfinished: deque[Future[Any]] = deque()
        self._startup = self.send_request(function_payload)
        _start_thread(_write_messages, self._requests, self.process.stdin)
        _start_thread(self._receive_responses, self.process.stdout)

    @property
    def has_failed_to_start(self) -> bool:
        return self._startup.done() and self._startup.exception() is not None

    def get_load(self) -> float:
        """Return the number of unfinished tasks, or infinity unless the function is loaded."""
        while self._unfinished and self._unfinished[0].done():
            self._unfinished.popleft()
        is_ready = self._startup.done() and not self.has_failed_to_start
        return len(self._unfinished) if is_ready else float("inf")

    def send_request(self, request: bytes) -> Future[Any]:
        future: Future[Any] = Future()
        self._unfinished.append(future)
        self._expected_responses.put(future)
        self._requests.put(request)
        return future

    def request_exit(self) -> None:
        self.process.terminate()
        self._requests.put(None)
        self._expected_responses.put(None)

    def _receive_responses(self, stream: IO[bytes]) -> None:
        with stream:
            while future := self._expected_responses.get():
                try:
                    future.set_result(_read_response(stream))
                except Exception as error:
                    future.set_exception(error)
                self._state_changes.put(None)


@contextmanager
def keep_spare_processes(process_count: int, module_names: tuple[str, ...]) -> Iterator[None]:
    """Start processes that import `module_names`. A pool takes these before it starts new ones."""
    try:
        _start_spare_processes(process_count, module_names)
        yield
    finally:
        _stop_spare_processes()


def run_in_this_process[Task, Result](
    function: Callable[[Task], Result], task: Task
) -> Future[Result]:
    """Run `task` as a worker would: on one thread, with its exception stored in the future."""
    future: Future[Result] = Future()
    try:
        with limit_threads(1):
            future.set_result(function(task))
    except Exception as error:
        raise_pending_interrupt()
        future.set_exception(error)
    return future


def serve_tasks(module_names: tuple[str, ...]) -> NoReturn:
    """Run a worker: load the function from the first request, and apply it to each later one."""
    response_stream = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # A task may print.
    retain_freed_memory()
    try:  # There is nothing to clean up yet, so SIGTERM still has its default action.
        for module_name in module_names:
            import_module(module_name)
        function = pickle.loads(_read_message(sys.stdin.buffer))
    except Exception:  # The main process then runs the tasks itself.
        os._exit(1)
    requests: SimpleQueue[bytes] = SimpleQueue()
    responses: SimpleQueue[bytes | None] = SimpleQueue()
    _start_thread(_receive_requests, requests)
    _start_thread(_write_messages, responses, response_stream)
    responses.put(pickle.dumps((None, None)))

    def answer_requests() -> NoReturn:
        while True:
            try:
                response = pickle.dumps((function(pickle.loads(requests.get())), None))
            except Exception as error:
                raise_pending_interrupt()
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                response = pickle.dumps((None, error))
            responses.put(response)

    try:
        run_interruptibly(answer_requests)
    finally:
        exit_process(1)


def _start_process(module_names: tuple[str, ...] = ()) -> subprocess.Popen[bytes]:
    script = WORKER_SCRIPT.format(module_names=module_names)
    with _block_sigint():
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", script, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys([*THREAD_COUNT_VARIABLES, "PYTHON_CPU_COUNT"], "1"),
        )
    _enlarge_pipe(process.stdin)
    _enlarge_pipe(process.stdout)
    return process


@defer_interrupts
def _start_spare_processes(process_count: int, module_names: tuple[str, ...]) -> None:
    with suppress(OSError):
        for _ in range(process_count):
            _spare_processes.append(_start_process(module_names))


@defer_interrupts
def _stop_spare_processes() -> None:
    while _spare_processes:
        with _spare_processes.pop() as process:  # This closes its pipes and waits for it.
            process.kill()


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Block SIGINT, also in a new process, whose interpreter would report it while it starts."""
    if sys.platform == "win32":
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _enlarge_pipe(stream: Any) -> None:
    """Let one read return more bytes, since a thread waits for the GIL after each read."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # Each user has a quota.
            fcntl.fcntl(stream, fcntl.F_SETPIPE_SZ, PIPE_BYTES)


def _start_thread(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _receive_requests(requests: SimpleQueue[bytes]) -> None:
    """Queue the requests, and stop this worker as soon as the main process has exited."""
    with suppress(OSError, EOFError):
        while True:
            requests.put(_read_message(sys.stdin.buffer))
    os.kill(os.getpid(), signal.SIGTERM)


def _read_response(stream: IO[bytes]) -> object:
    """Return a worker's next result, or raise its exception."""
    try:
        response = _read_message(stream)
    except OSError, EOFError:
        raise RecrushError(
            "A worker process was killed, probably for lack of memory. Use fewer --workers."
        ) from None
    result, error = pickle.loads(response)
    if error is not None:
        raise error
    return result


def _write_messages(messages: SimpleQueue[bytes | None], stream: IO[bytes]) -> None:
    """Write the messages that precede None. If the other process has exited, its reader notices."""
    with suppress(OSError), stream:
        while message := messages.get():
            stream.write(len(message).to_bytes(LENGTH_PREFIX_BYTES))
            stream.write(message)
            stream.flush()


def _read_message(stream: IO[bytes]) -> bytes:
    prefix = stream.read(LENGTH_PREFIX_BYTES)
    length = int.from_bytes(prefix)
    message = stream.read(length)
    if len(prefix) < LENGTH_PREFIX_BYTES or len(message) < length:
        raise EOFError
    return message
