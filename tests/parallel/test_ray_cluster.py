"""Runs on a real two-CPU Ray cluster that listens on loopback and contacts nothing else."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from recrush.parallel.ray_cluster import build_private_environment
from tests.support.s3_server import S3Server
from tests.support.shards import read_directory, write_shards

DRIVER_SCRIPT = """
import os, signal, sys, ray
from recrush.cli import run_command
from recrush.integrations.batches import BatchScorer

model, address = sys.argv[1:]
del os.environ["RAY_DATA_DISABLE_PROGRESS_BARS"]
assert run_command(["score", model, "in", "-o", "ray.csv", "--top", "50", "--ray", address]) == 0
assert run_command(["filter", model, "in", "bad.jsonl", "-o", "none.jsonl", "--ray", address]) == 1
assert run_command(["score", model, "s3://data/in", "-o", "s3://data/out/", "--ray", address]) == 0
assert "RAY_DATA_DISABLE_PROGRESS_BARS" not in os.environ
assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
ray.init(address)
scored = ray.data.read_json(os.path.abspath("in")).map_batches(BatchScorer(model, threads=1))
scored.to_pandas().to_json("batches.jsonl", orient="records", lines=True)
"""


@dataclass(frozen=True)
class Cluster:
    head_process: psutil.Process
    address: str
    environment: dict[str, str]


@pytest.fixture(scope="module")
def cluster():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        _, port = probe.getsockname()
    # pytest's temporary paths are too long for the names of Ray's sockets.
    with tempfile.TemporaryDirectory() as home_directory, S3Server() as empty_server:
        environment = {name: value for name, value in os.environ.items() if "AWS_" not in name}
        environment |= build_private_environment(Path(home_directory))
        environment |= empty_server.get_environment()  # Workers must prefer the driver's endpoint.
        command = [
            Path(sys.executable).with_name("ray"),
            "start",
            "--head",
            "--block",
            f"--port={port}",
            "--num-cpus=2",
            "--include-dashboard=false",
            "--disable-usage-stats",
            "--object-store-memory=200000000",
            f"--temp-dir={home_directory}/ray",
        ]
        head_process = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        while not Path(home_directory, "ray/ray_current_cluster").exists():
            assert head_process.poll() is None
            time.sleep(0.05)
        yield Cluster(head_process, f"127.0.0.1:{port}", environment)
        for process in [*head_process.children(recursive=True), head_process]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        head_process.wait()


def kill_writing_worker(cluster, driver):
    """Kill the first worker that has an output open. Return False if `driver` exits first."""
    while driver.poll() is None:
        time.sleep(0.01)
        if not any(Path("ray").glob(".*.part")):
            continue
        for process in cluster.head_process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if any(file.path.endswith(".part") for file in process.open_files()):
                    process.kill()
                    return True
    return False


def test_killed_worker_loses_and_duplicates_no_record(run_cli, model_directory, cluster):
    write_shards("in", 3)
    # A shard's output stays open from its first batch to its last, so this one has several.
    Path("in/1.jsonl").write_text(Path("in/1.jsonl").read_text() * 1500)
    arguments = ["score", model_directory, "in", "-o", "ray/", "--ray", cluster.address]
    for _ in range(8):  # On a busy machine, polling can miss the open output.
        shutil.rmtree("ray", ignore_errors=True)
        command = [sys.executable, "-m", "recrush", *arguments]
        driver = subprocess.Popen(command, env=cluster.environment, stdout=subprocess.PIPE)
        has_killed_worker = kill_writing_worker(cluster, driver)
        stdout, _ = driver.communicate(timeout=300)
        assert (driver.returncode, stdout) == (0, b"")
        if has_killed_worker:
            break

    assert has_killed_worker
    run_cli("score", model_directory, "in", "-o", "local/")
    assert read_directory("ray") == read_directory("local")


def test_single_output_errors_s3_and_map_batches_match_a_local_run(
    run_cli, model_directory, cluster
):
    write_shards("in", 3)
    Path("bad.jsonl").write_text('{"other": 1}\n')
    command = [sys.executable, "-c", DRIVER_SCRIPT, model_directory, cluster.address]

    with S3Server() as server:
        server.objects = {str(path): path.read_bytes() for path in Path("in").iterdir()}
        environment = cluster.environment | server.get_environment()
        driver = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=300
        )

    assert driver.returncode == 0, driver.stderr
    assert any(
        line.startswith("recrush:") and "bad.jsonl" in line for line in driver.stderr.splitlines()
    )
    assert not Path("none.jsonl").exists()
    assert (
        server.objects["out/2.jsonl"].decode()
        == run_cli("score", model_directory, "in/2.jsonl").out
    )
    run_cli("score", model_directory, "in", "-o", "local.csv", "--top", 50)
    assert Path("ray.csv").read_bytes() == Path("local.csv").read_bytes()
    actual = run_cli("cut", "batches.jsonl", "--model", model_directory).records
    scored = run_cli("score", model_directory, "in").records
    expected = {record["id"]: record for record in scored if record["keep"]}
    assert {record["id"]: record for record in actual} == expected
