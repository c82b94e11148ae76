"""Filter S3 shards on two Ray nodes, kill one of them, and compare with a local run.

Each node has its own network namespace, whose only route leads to the other node. The S3 stand-in
runs on the head node. Only the driver is given its endpoint, in an AWS config file, and its
credentials. Requires Linux, root and iproute2.
"""

import argparse
import gzip
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import recrush
from benchmarks.synthetic_corpus import write_corpus
from recrush.parallel.ray_cluster import build_private_environment
from tests.support.s3_server import Request, S3Server

SHARD_COUNT = 24
SHARD_MEGABYTES = 1
KILL_AT_UPLOAD = 3
TIMEOUT_SECONDS = 400
RULES = {"threshold": [], "--fraction 0.1": ["--fraction", "0.1"]}
# Even with --node-ip-address, `ray start` looks up the route to a public DNS server.
RAY_START_SCRIPT = """
import sys
from ray._private import ray_constants, services
from ray.scripts.scripts import main

node_address = sys.argv.pop(1)
ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda address=None: node_address
main()
"""


@dataclass(frozen=True)
class Node:
    namespace: str
    address: str

    def start_ray(self, environment: dict[str, str], *arguments: str) -> None:
        command = [
            *("ip", "netns", "exec", self.namespace),
            *(sys.executable, "-c", RAY_START_SCRIPT, self.address, "start", *arguments),
            f"--node-ip-address={self.address}",
            "--num-cpus=1",
            "--object-store-memory=200000000",
            "--disable-usage-stats",
        ]
        subprocess.run(
            command, env=environment, stdout=subprocess.DEVNULL, check=True, timeout=TIMEOUT_SECONDS
        )

    def kill_processes(self) -> None:
        for process_id in map(int, run_ip(f"netns pids {self.namespace}").split()):
            if process_id != os.getpid():
                with suppress(ProcessLookupError):
                    os.kill(process_id, signal.SIGKILL)


HEAD = Node(f"recrush-head-{os.getpid()}", "10.77.0.1")
WORKER = Node(f"recrush-worker-{os.getpid()}", "10.77.0.2")
RAY_ADDRESS = f"{HEAD.address}:6379"


def run_ip(arguments: str) -> str:
    return subprocess.check_output(["ip", *arguments.split()], text=True)


@contextmanager
def create_namespaces() -> Iterator[None]:
    """Connect two new namespaces, and move this process into that of the head node."""
    with ExitStack() as stack:
        for node in (HEAD, WORKER):
            run_ip(f"netns add {node.namespace}")
            stack.callback(run_ip, f"netns delete {node.namespace}")
            stack.callback(node.kill_processes)
        run_ip(f"-n {HEAD.namespace} link add ray type veth peer ray netns {WORKER.namespace}")
        for node in (HEAD, WORKER):
            run_ip(f"-n {node.namespace} address add {node.address}/30 dev ray")
            run_ip(f"-n {node.namespace} link set ray up")
            run_ip(f"-n {node.namespace} link set lo up")
            routes = json.loads(run_ip(f"-n {node.namespace} -json route"))
            assert [route["dst"] for route in routes] == ["10.77.0.0/30"], routes
        with Path("/run/netns", HEAD.namespace).open("rb") as namespace:
            os.setns(namespace, os.CLONE_NEWNET)
        yield


def write_inputs(data_directory: Path, server: S3Server) -> None:
    texts = pd.read_parquet(data_directory / "clinc150/clinc150.parquet").text.tolist()
    recrush.Sieve().fit(texts[:300], unlabeled=texts[300::8]).save("model")
    Path("in").mkdir()
    for index in range(SHARD_COUNT):
        plain_path = Path("shard.jsonl")
        write_corpus(plain_path, texts[index::SHARD_COUNT], (50, 200), SHARD_MEGABYTES)
        Path(f"in/{index:02}.jsonl.gz").write_bytes(gzip.compress(plain_path.read_bytes(), 1))
    for path in [*Path("in").iterdir(), *Path("model").iterdir()]:
        server.objects[path.as_posix()] = path.read_bytes()


def run_filter(prefix: str, output: str, environment: dict[str, str], *flags: str) -> None:
    arguments = [f"{prefix}model", f"{prefix}in", "-o", f"{prefix}{output}/kept/", *flags]
    arguments += ["--rejects", f"{prefix}{output}/rejected/"]
    command = [sys.executable, "-m", "recrush", "filter", "-q", *arguments]
    stdout = subprocess.check_output(command, env=environment, timeout=TIMEOUT_SECONDS)
    assert not stdout, "Ray's messages would be mixed with records on stdout."


def run_case(server: S3Server, output: str, environment: dict[str, str], flags: list[str]) -> dict:
    """Kill the worker node in mid-shard: its kept records are uploaded, and its rejects are not."""
    uploads_by_node = Counter()

    def kill_worker_node(request: Request) -> None:
        if request.method == "PUT" and "/kept/" in request.key and request.key.endswith(".gz"):
            uploads_by_node[request.client] += 1
            if (
                request.client == WORKER.address
                and uploads_by_node[request.client] == KILL_AT_UPLOAD
            ):
                WORKER.kill_processes()

    server.select_fault = kill_worker_node
    start = time.perf_counter()
    run_filter("s3://data/", output, environment, *flags, "--ray", RAY_ADDRESS)
    seconds = time.perf_counter() - start
    run_filter("", output, environment, *flags)

    files = (path for path in Path(output).rglob("*") if path.is_file())
    expected = {path.as_posix(): path.read_bytes() for path in files}
    actual = {
        key: content.replace(b"s3://data/", b"") if key.endswith("manifest.json") else content
        for key, content in server.objects.items()
        if key.startswith(f"{output}/") and not key.endswith("/")
    }
    counts = json.loads(actual[f"{output}/kept/manifest.json"])["counts"]
    return {
        "records": counts["read"],
        "kept": counts["kept"],
        "uploads by the head node": uploads_by_node[HEAD.address],
        "uploads by the killed node": uploads_by_node[WORKER.address],
        "node killed": uploads_by_node[WORKER.address] == KILL_AT_UPLOAD,
        "files": len(actual),
        "equal to a local run": actual == expected,
        "seconds": round(seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="directory that contains the datasets")
    data_directory = parser.parse_args().data.resolve()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # The namespaces are then deleted too.
    with (
        tempfile.TemporaryDirectory() as directory,
        create_namespaces(),
        S3Server(HEAD.address) as server,
    ):
        os.chdir(directory)
        write_inputs(data_directory, server)
        s3_variables = server.get_environment()
        Path("aws_config").write_text(f"[default]\nendpoint_url = {server.url}\n")
        del s3_variables["AWS_ENDPOINT_URL"]
        s3_variables["NO_PROXY"] = f"{HEAD.address},{WORKER.address}"
        environment = {name: value for name, value in os.environ.items() if "AWS_" not in name}
        environment |= build_private_environment(Path(directory)) | s3_variables
        node_environment = {
            name: value for name, value in environment.items() if "ACCESS_KEY" not in name
        }
        environment["AWS_CONFIG_FILE"] = f"{directory}/aws_config"

        head_options = ["--head", "--include-dashboard=false", f"--temp-dir={directory}/ray"]
        HEAD.start_ray(node_environment, *head_options)
        rows = {}
        for index, (name, flags) in enumerate(RULES.items()):
            WORKER.start_ray(node_environment, f"--address={RAY_ADDRESS}")
            rows[name] = run_case(server, f"out{index}", environment, flags)
    results = pd.DataFrame(rows)
    print(results.to_string())
    if not results.loc[["node killed", "equal to a local run"]].all(axis=None):
        sys.exit(1)


if __name__ == "__main__":
    main()
