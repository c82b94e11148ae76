"""An executor that uses a Ray cluster."""

import logging
import os
import pickle
import secrets
import sys
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO, cast
from unittest import mock

from recrush.errors import RecrushError, get_first_line
from recrush.parallel.threads import set_thread_count
from recrush.utils.requirements import require_extra
from recrush.utils.s3 import get_worker_environment

LOCAL_ADDRESS = "local"
QUIET_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    # On SIGTERM, this handler prints a C++ stack trace and kills the process without cleanup.
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
}
CHUNK_TASKS_PER_CPU = 16
MAX_CHUNK_TASKS = 256

# Filled in each worker process: the latest job's function, bound to its context, by job ID.
_task_functions: dict[str, Callable[[object], object]] = {}


def build_private_environment(home_directory: Path) -> dict[str, str]:
    """Return the environment of a cluster that listens only on loopback and makes no requests.

    Args:
        home_directory: An empty directory for the cluster's HOME. A config file is written to it.
    """
    # Without this file, Ray queries the metadata services of three clouds, even with usage
    # statistics disabled.
    (home_directory / "ray_bootstrap_config.yaml").write_text("{}\n")
    return QUIET_ENVIRONMENT | {
        "HOME": str(home_directory),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Selects loopback on every platform.
        "RAY_USAGE_STATS_REPORT_URL": "",  # Otherwise `ray start` reports the opt-out itself.
        "RAY_AUTH_TOKEN": secrets.token_hex(),
    }


@dataclass(frozen=True)
class RayExecutor:
    """An `Executor` backed by Ray Data. Create one with `connect_to_ray`.

    Attributes:
        cpu_count: The number of CPUs to keep busy.
        max_concurrent_tasks: The limit on running tasks, or None for no limit.
        initializer: Called once in each worker. It is pickled together with the context, so the
            two share their objects.
        use_gpu: Whether each task reserves a GPU.
        home_directory: The user's HOME, where a private cluster's workers find credentials.
    """

    cpu_count: int
    max_concurrent_tasks: int | None
    initializer: Callable[[], object]
    use_gpu: bool
    home_directory: str | None

    def map[Context, Task, Result](
        self, function: Callable[[Context, Task], Result], context: Context, tasks: Iterable[Task]
    ) -> Generator[Result]:
        """Yield `function(context, task)` for each task, in order.

        Ray retries a task whose worker died. A list of tasks is submitted at once, and any other
        iterable in chunks.

        Raises:
            RecrushError: If the cluster fails.
        """
        import ray.data

        environment = get_worker_environment()
        if self.home_directory:
            environment["HOME"] = self.home_directory
        job = _RayJob(
            job_id=secrets.token_hex(),
            # Unlike a runtime environment, the object store is not shown in Ray's dashboard.
            environment_reference=ray.put(environment),
            payload_reference=ray.put((self.initializer, partial(function, context))),
            working_directory=str(Path.cwd()),
        )
        chunk_size = min(CHUNK_TASKS_PER_CPU * self.cpu_count, MAX_CHUNK_TASKS)
        if isinstance(tasks, list):
            chunk_size = len(tasks)
        remaining_tasks = iter(tasks)
        while rows := [{"task": pickle.dumps(t)} for t in islice(remaining_tasks, chunk_size)]:
            results = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
                job.run_task,
                compute=ray.data.TaskPoolStrategy(self.max_concurrent_tasks),
                num_cpus=1,
                num_gpus=int(self.use_gpu),
            )
            try:
                for row in results.iter_rows():
                    result = pickle.loads(row["result"])
                    if isinstance(result, Exception):
                        raise result
                    yield result
            except ray.exceptions.RayError as error:
                reason = str(error).strip().splitlines()[-1]
                raise RecrushError(f"A task failed on the Ray cluster. {reason}") from error


@contextmanager
def connect_to_ray(
    address: str, worker_count: int | None, initializer: Callable[[], object], *, use_gpu: bool
) -> Iterator[RayExecutor]:
    """Connect to a cluster, and restore the environment and Ray's settings on exit.

    Args:
        address: `HOST:PORT`, "auto", or "local" to start a private cluster on this machine.
        worker_count: The limit on running tasks, or None for all of the cluster's CPUs.
        initializer: See `RayExecutor.initializer`.
        use_gpu: Whether each task reserves a GPU.

    Raises:
        RecrushError: If Ray is not installed, or the cluster is unreachable or lacks a GPU.
    """
    require_extra("ray", "--ray")
    if address.startswith("ray://"):
        raise RecrushError(
            f"--ray {address} is a Ray Client address, which Ray Data does not support. "
            "Run the command on a node of the cluster, with --ray auto."
        )
    is_private = address == LOCAL_ADDRESS
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(cast(TextIO, _BinaryOnlyStdout(sys.stdout))))
        _initialize_ray(address, worker_count, stack)
        import ray.data

        data_logger = logging.getLogger("ray.data")
        stack.callback(data_logger.setLevel, data_logger.level)
        data_logger.setLevel(logging.CRITICAL)
        options = ray.data.DataContext.get_current().execution_options
        stack.callback(setattr, options, "preserve_order", options.preserve_order)
        options.preserve_order = True

        resources = ray.cluster_resources()
        if use_gpu and not resources.get("GPU"):
            raise RecrushError(f"The Ray cluster at {address} has no GPU. Use --device cpu.")
        yield RayExecutor(
            cpu_count=worker_count or max(1, int(resources.get("CPU", 1))),
            max_concurrent_tasks=worker_count,
            initializer=initializer,
            use_gpu=use_gpu,
            home_directory=str(Path.home()) if is_private else None,
        )


class _BinaryOnlyStdout:
    """Sends text to stderr, since Ray prints its warnings to stdout. Records use `buffer`."""

    def __init__(self, stdout: TextIO) -> None:
        self._stdout = stdout

    def write(self, text: str) -> int:
        return sys.stderr.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stdout, name)


def _initialize_ray(address: str, worker_count: int | None, stack: ExitStack) -> None:
    """Call `ray.init`, and register the cleanup on `stack`."""
    environment = QUIET_ENVIRONMENT
    arguments = {}
    if address == LOCAL_ADDRESS:
        private_home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        environment = build_private_environment(private_home)
        arguments = {"num_cpus": worker_count, "include_dashboard": False}
    user_home = str(Path.home())
    stack.callback(_restore_environment, dict(os.environ))
    os.environ.update(environment)
    try:
        import ray.data  # Ray reads some of the variables on import.

        stack.callback(ray.shutdown)
        # Ray would replace the SIGTERM handler with one that exits with the status 1 or 15.
        with mock.patch("ray._private.utils.set_sigterm_handler", create=True):
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **arguments)
    except (ConnectionError, ValueError) as error:
        raise RecrushError(
            f"Cannot connect to a Ray cluster at {address}. {get_first_line(error)}"
        ) from error
    os.environ["HOME"] = user_home  # This process needs the user's credentials again.


def _restore_environment(variables: Mapping[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


@dataclass(frozen=True)
class _RayJob:
    """One call of `RayExecutor.map`, as its workers see it."""

    job_id: str
    environment_reference: Any  # A ray.ObjectRef to the environment variables to set.
    payload_reference: Any  # A ray.ObjectRef to the initializer and the task function.
    working_directory: str

    def run_task(self, row: dict[str, bytes]) -> dict[str, bytes]:
        if self.job_id not in _task_functions:
            self._initialize_worker()
        try:
            result = _task_functions[self.job_id](pickle.loads(row["task"]))
        except (RecrushError, OSError, RecursionError) as error:
            result = error  # The driver raises it, so it is reported as in a local run.
        return {"result": pickle.dumps(result)}

    def _initialize_worker(self) -> None:
        import ray

        os.environ.update(ray.get(self.environment_reference))
        with suppress(OSError):  # On a shared disk, relative paths then name the same files.
            os.chdir(self.working_directory)
        _task_functions.clear()
        initializer, task_function = ray.get(self.payload_reference)
        set_thread_count(1)  # After unpickling, which imports the libraries.
        initializer()
        _task_functions[self.job_id] = task_function
