"""Failing requests and the choice of endpoint, on an S3 stand-in that listens on loopback."""

import gzip
import io
import os
import pickle
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest

import recrush
from recrush.errors import StorageError
from recrush.utils import s3
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import Location
from tests.support.s3_faults import SCENARIOS, FaultSweep, write_inputs
from tests.support.s3_server import Fault, S3Server

INTERRUPTED_UPLOAD_SCRIPT = """
import io
from recrush.utils import s3, s3_config

class InterruptedFile(io.BytesIO):
    def read(self, size):
        if self.tell():
            raise KeyboardInterrupt
        return super().read(4)

s3.S3Object("data/a", s3_config.read_s3_config()).upload_stream(InterruptedFile(b"new content"))
"""


@pytest.fixture
def server(monkeypatch, working_directory, fitted_sieve):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with S3Server() as server:
        for name, value in server.get_environment().items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        write_inputs(server, fitted_sieve)
        yield server


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_failed_request_leaves_earlier_or_complete_output(server, name, monkeypatch):
    sweep = FaultSweep(server, SCENARIOS[name])
    if name == "save":  # Fitting would take most of the time.
        state = recrush.load("s3://data/out/model")._state
        monkeypatch.setattr(
            "recrush.sieve.estimator.fit_on_data", lambda sieve, *_: setattr(sieve, "_state", state)
        )
    failure_count = 0
    for index, request_name in enumerate(sweep.request_names):
        outcome = sweep.run_with_fault(request_name, Fault(503 if index % 2 else 403))

        assert sweep.is_intact(outcome) or sweep.is_complete(outcome), (
            request_name,
            outcome.stderr,
        )
        assert "damaged" not in outcome.stderr and "corrupt" not in outcome.stderr
        failure_count += outcome.status
    assert failure_count >= 10


def test_save_whose_last_response_is_lost_restores_the_earlier_model(server):
    sweep = FaultSweep(server, SCENARIOS["save"])
    request_name = ("PUT", "out/model/model.json", 1)

    assert sweep.is_intact(sweep.run_with_fault(request_name, Fault(500, takes_effect=True)))


def test_single_upload_whose_response_is_lost_succeeds(server):
    server.select_fault = lambda request: {"PUT": Fault(500, takes_effect=True)}.get(request.method)

    with AtomicWriter() as writer:
        writer.stage_file("s3://data/a").write_text("new")

    assert server.objects["a"] == b"new"


def test_transient_error_is_retried(server, monkeypatch):
    monkeypatch.delenv("AWS_MAX_ATTEMPTS")
    sweep = FaultSweep(server, SCENARIOS["filter"])
    assert sweep.is_complete(sweep.run_with_fault(("PUT", "out/kept.jsonl", 1), Fault(503)))


@pytest.mark.parametrize("failing_index", range(4))
def test_failed_multipart_upload_keeps_the_earlier_object(server, failing_index):
    server.objects["a"] = b"earlier"
    server.select_fault = lambda request: Fault(403) if request.index == failing_index else None

    with pytest.raises(StorageError, match="Cannot write s3://data/a"), AtomicWriter() as writer:
        writer.stage_file("s3://data/a").write_bytes(bytes(11 << 20))

    assert server.objects["a"] == b"earlier"


def test_interrupted_upload_is_not_published_at_exit(server):
    server.objects["a"] = b"earlier"

    command = [sys.executable, "-c", INTERRUPTED_UPLOAD_SCRIPT]
    result = subprocess.run(command, capture_output=True, timeout=60)

    assert result.stderr.endswith(b"KeyboardInterrupt\n")
    assert server.objects["a"] == b"earlier"


def test_object_over_the_copy_limit_is_streamed(server, monkeypatch):
    monkeypatch.setattr(s3, "MAX_SERVER_COPY_BYTES", 10)

    Location.parse("s3://data/in/0.jsonl").copy_to(Location.parse("s3://data/in/copy"))

    assert server.objects["in/copy"] == server.objects["in/0.jsonl"]
    assert "GET" in {request.method for request in server.requests}


def test_denied_output_is_reported_before_the_fit(server, run_cli):
    server.select_fault = lambda request: Fault(403) if request.method == "PUT" else None
    with mock.patch("recrush.sieve.estimator.fit_on_data", side_effect=AssertionError):
        run_cli("fit", "-p", "bank.txt", "-o", "s3://data/new", expected_error="ACCESS_DENIED")


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.csv", "a.json", "a.parquet", "a.xlsx"])
def test_failed_read_is_neither_corruption_nor_a_bad_record(server, run_cli, name):
    table = pd.read_json("in/0.jsonl", lines=True)
    buffer = io.BytesIO()
    match name:
        case "a.jsonl.gz":
            buffer.write(gzip.compress(server.objects["in/0.jsonl"]))
        case "a.csv":
            table.to_csv(buffer)
        case "a.json":
            table.to_json(buffer, orient="records")
        case "a.parquet":
            table.to_parquet(buffer)
        case "a.xlsx":
            table.to_excel(buffer)
    server.objects[name] = buffer.getvalue()
    arguments = ["score", "model", f"s3://data/{name}", "--skip-bad"]
    run_cli(*arguments)

    for index in [request.index for request in server.requests if request.method == "GET"]:
        server.requests.clear()
        server.select_fault = lambda request, index=index: {index: Fault(403)}.get(request.index)
        run_cli(*arguments, expected_error=f"recrush: Cannot read s3://data/{name}.")


def test_save_keeps_the_weights_of_a_save_in_progress(server):
    key = f"model/weights-{'0' * 16}.safetensors"
    server.objects[key] = b"another process uploads model.json next"

    recrush.Sieve().fit(Path("food.txt")).save("s3://data/model")

    weights_keys = [key for key in server.objects if "weights" in key]
    assert key in weights_keys and len(weights_keys) == 2


def test_pickled_location_keeps_the_endpoint_of_its_creator(server, monkeypatch):
    pickled_location = pickle.dumps(Location.parse("s3://data/in/0.jsonl"))
    with S3Server() as other_server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", other_server.url)

        assert pickle.loads(pickled_location).read_bytes() == server.objects["in/0.jsonl"]

        assert not other_server.requests
