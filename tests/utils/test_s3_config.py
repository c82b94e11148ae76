"""The resolved endpoint, compared with that of boto3. No test here sends a request."""

import os
from pathlib import Path

import boto3
import pytest

from recrush import RecrushError
from recrush.utils.filesystem import Location
from recrush.utils.s3 import _connect_to_bucket
from recrush.utils.s3_config import read_s3_config

CONFIG = """\
[default]
endpoint_url = http://127.0.0.1:1
region = eu-west-1

[profile minio]
services = local
endpoint_url = http://127.0.0.1:2

[services local]
sts =
  endpoint_url = http://127.0.0.1:3
s3 =
  endpoint_url = http://127.0.0.1:4

[profile "with space"]
endpoint_url=http://127.0.0.1:5

[profile broken]
services = missing
"""


@pytest.fixture(autouse=True)
def write_aws_files(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    monkeypatch.setenv("HOME", str(tmp_path))
    Path(tmp_path, ".aws").mkdir()
    Path(tmp_path, ".aws/config").write_text(CONFIG)
    Path(tmp_path, ".aws/credentials").write_text("[keys]\nendpoint_url = http://127.0.0.1:6\n")


@pytest.mark.parametrize(
    ("environment", "port"),
    [
        ({}, 1),
        ({"AWS_PROFILE": "minio"}, 4),
        ({"AWS_DEFAULT_PROFILE": "with space"}, 5),
        ({"AWS_PROFILE": "keys"}, 6),
        ({"AWS_PROFILE": "minio", "AWS_ENDPOINT_URL": "http://127.0.0.1:7"}, 7),
        (
            {"AWS_ENDPOINT_URL": "http://127.0.0.1:7", "AWS_ENDPOINT_URL_S3": "http://127.0.0.1:8"},
            8,
        ),
    ],
)
def test_client_gets_the_endpoint_that_boto3_resolves(monkeypatch, environment, port):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    expected = f"http://127.0.0.1:{port}"

    config = Location.parse("s3://bucket/key").config

    assert config.endpoint_url == expected  # Checked first: a client without one contacts AWS.
    _, [options] = _connect_to_bucket("bucket", config).__reduce__()
    assert (options["endpoint_override"], options["scheme"]) == (expected, "http")
    assert boto3.Session().client("s3", "us-east-1").meta.endpoint_url == expected


def test_configured_endpoints_can_be_ignored(monkeypatch):
    monkeypatch.setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true")
    config = read_s3_config()
    assert (config.endpoint_url, config.region) == (None, "eu-west-1")


@pytest.mark.parametrize(
    ("profile", "message"), [("typo", "no such profile"), ("broken", "missing")]
)
def test_missing_section_is_an_error(monkeypatch, profile, message):
    monkeypatch.setenv("AWS_PROFILE", profile)
    with pytest.raises(RecrushError, match=message):
        read_s3_config()
