"""Inputs, outputs and models on a mock S3 server that listens on loopback."""

import gzip
import json
import os
from pathlib import Path

import boto3
import numpy as np
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer

import recrush
from tests.support.corpus import generate_requests
from tests.support.s3_server import create_client_environment
from tests.support.shards import write_shards


@pytest.fixture(scope="module")
def mock_client():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    _, port = server.get_host_and_port()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in create_client_environment(f"http://127.0.0.1:{port}").items():
            patch.setenv(name, value)
        yield boto3.client("s3")
    server.stop()


@pytest.fixture
def client(mock_client, working_directory):
    """Return the client, with four shards both in the local directory in/ and in s3://data/in/."""
    mock_client.create_bucket(Bucket="data")
    write_shards("in", 4)
    for path in Path("in").iterdir():
        write_object(mock_client, f"in/{path.name}", path.read_bytes())
    yield mock_client
    assert not Path("s3:").exists(), "An S3 URL was used as a local path."
    for key in list_keys(mock_client):
        mock_client.delete_object(Bucket="data", Key=key)


def list_keys(client, prefix=""):
    listing = client.list_objects_v2(Bucket="data", Prefix=prefix)
    return [entry["Key"] for entry in listing["Contents"]]


def read_object(client, key):
    return client.get_object(Bucket="data", Key=key)["Body"].read()


def write_object(client, key, content):
    client.put_object(Bucket="data", Key=key, Body=content)


def test_filter_reads_writes_and_resumes_s3_shards(run_cli, model_directory, client):
    arguments = ["filter", model_directory, "s3://data/in", "-o", "s3://data/kept/"]
    arguments += ["--rejects", "s3://data/rejected/"]
    write_object(client, "in/2.jsonl", b'{"text": "a"}\n{\n')
    run_cli(*arguments, expected_error="s3://data/in/2.jsonl, line 2")
    assert "kept/2.jsonl" not in list_keys(client)
    write_object(client, "in/2.jsonl", Path("in/2.jsonl").read_bytes())

    assert "2 shards that an earlier run" in run_cli(*arguments).err

    run_cli("filter", model_directory, "in", "-o", "kept/")
    names = [f"kept/{index}.jsonl" for index in range(4)]
    file_keys = [key for key in list_keys(client, "kept") if key != "kept/"]
    assert file_keys == [*names, "kept/manifest.json"]
    for name in names:
        assert read_object(client, name) == Path(name).read_bytes()
    manifest = json.loads(read_object(client, "kept/manifest.json"))
    assert manifest["shards"][0]["output"] == "s3://data/kept/0.jsonl"


def test_s3_inputs_can_be_globs_prefixes_and_unusual_keys(run_cli, model_directory, client):
    key = "deep/a b/größe%20.jsonl.gz"
    write_object(client, key, gzip.compress(Path("in/0.jsonl").read_bytes()))
    expected = run_cli("score", model_directory, "in/0.jsonl").records

    for pattern in ("deep/**/*.gz", "deep/*/g*", key, "deep/", "de*", "*/a b/", "in/[0]*"):
        assert run_cli("score", model_directory, f"s3://data/{pattern}").records == expected


def test_cut_reads_parquet_that_score_wrote_to_s3(run_cli, model_directory, client):
    run_cli("score", model_directory, "in/0.jsonl", "-o", "s3://data/scored.parquet")

    run_cli("cut", "s3://data/scored.parquet", "--top", 5, "-o", "best.parquet")

    assert len(pd.read_parquet("best.parquet")) == 5


def test_score_divides_a_large_object_among_workers(run_cli, model_directory, client):
    write_shards("large", 1, copies=1200)
    client.upload_file("large/0.jsonl", "data", "large.jsonl")
    output = "s3://data/scored.jsonl"

    run_cli("score", model_directory, "s3://data/large.jsonl", "-o", output, "--workers", 2)

    expected = run_cli("score", model_directory, "large").out
    assert read_object(client, "scored.jsonl").decode() == expected


def test_python_api_accepts_s3_models_and_paths(fitted_sieve, client):
    fitted_sieve.save("s3://data/model")

    energies = recrush.load("s3://data/model").energy(Path("s3://data/in/1.jsonl"))

    assert (energies == fitted_sieve.energy(Path("in/1.jsonl"))).all()
    recrush.Sieve().fit(generate_requests("food", 20)).save("s3://data/model")
    assert len(list_keys(client, "model/weights")) == 1
    with pytest.raises(recrush.RecrushError, match="s3://data/in exists and is not a recrush"):
        fitted_sieve.save("s3://data/in")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["s3://data/none/*.jsonl"], "No such file or directory: s3://data/none"),
        (["s3://data/in", "-o", "s3://data/in/"], "would replace the input s3"),
        (["in", "-o", "s3://no-bucket/a.jsonl"], "s3://no-bucket/a.jsonl"),
        (["in", "s3://data/in", "-o", "both/"], "both local inputs and inputs on S3"),
        (["in", "-o", "gs://data/a.jsonl"], "only s3://"),
        (["gs://data/a.jsonl"], "only s3://"),
    ],
)
def test_score_rejects_invalid_urls(run_cli, model_directory, client, arguments, message):
    run_cli("score", model_directory, *arguments, expected_error=message)


@pytest.mark.parametrize("name", ["a.npy", "a.npy.gz", "a.parquet", "a.xlsx"])
def test_seekable_formats_read_the_same_from_s3(run_cli, client, name):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3))).add_prefix("x")
    np.save("a.npy", table.to_numpy())
    Path("a.npy.gz").write_bytes(gzip.compress(Path("a.npy").read_bytes()))
    table.to_parquet("a.parquet")
    table.to_excel("a.xlsx", index=False)
    write_object(client, name, Path(name).read_bytes())

    expected = run_cli("anomalies", name).records
    actual = run_cli("anomalies", f"s3://data/{name}").records

    assert [record["energy"] for record in actual] == [record["energy"] for record in expected]
