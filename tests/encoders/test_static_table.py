import hashlib
import logging
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants

from recrush.encoders import static_table
from recrush.encoders.static_table import DEFAULT_TABLE_REVISION, load_default_table
from recrush.utils import hub

TOKENS = ["[PAD]", "[UNK]", "bank", "##ing", "\u2028"]
EMBEDDINGS = np.arange(20, dtype=np.float32).reshape(5, 4)
FILES = {
    "vocab.txt": "".join(f"{token}\n" for token in TOKENS).encode(),
    "model.safetensors": safetensors.numpy.save({"embeddings": EMBEDDINGS}),
}
load_uncached = load_default_table.__wrapped__


class HubHandler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        file_name = self.path.rpartition("/")[2]
        self.server.requests.append((self.command, file_name))
        content = FILES.get(file_name, b"")
        self.send_response(self.server.status if content else 404)
        self.send_header("X-Repo-Commit", DEFAULT_TABLE_REVISION)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def do_GET(self):
        self.do_HEAD()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def set_hub_port(monkeypatch, tmp_path):
    """Use an empty cache, and return a function that points the client at a loopback port."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(static_table, "FILE_SIZES", {name: len(FILES[name]) for name in FILES})

    def set_port(port):
        endpoint = f"http://127.0.0.1:{port}"
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)

    return set_port


@pytest.fixture
def hub_server(set_hub_port):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.requests = []
        server.status = 200
        set_hub_port(server.server_port)
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def assert_load_fails_promptly(caplog, expected_cause):
    start = time.monotonic()
    assert load_uncached() is None
    assert time.monotonic() - start < 5
    [record] = caplog.records
    assert record.levelno == logging.WARNING
    assert expected_cause in record.message
    assert record.message.endswith("Continuing without it.")
    assert "\n" not in record.message


def test_download_is_announced_once_and_cached(hub_server, caplog, capfd):
    table = load_uncached()

    assert table.tokens == TOKENS
    np.testing.assert_array_equal(table.embeddings, EMBEDDINGS, strict=True)
    assert [name for method, name in hub_server.requests if method == "GET"] == list(FILES)
    assert capfd.readouterr().err == ""

    hub_server.requests.clear()
    assert load_uncached().tokens == TOKENS
    assert hub_server.requests == []
    [record] = caplog.records
    assert record.levelno == logging.WARNING
    assert "Downloading the embedding table minishlab/potion-base-8M (0.0 MB)" in record.message


def test_announcement_is_no_warning_where_info_messages_are_shown(hub_server, caplog):
    caplog.set_level(logging.INFO, "recrush")
    load_uncached()
    assert [record.levelno for record in caplog.records] == [logging.INFO]


def test_truncated_file_is_downloaded_again(hub_server, tmp_path):
    load_uncached()
    next(tmp_path.rglob("model.safetensors")).write_bytes(b"truncated")

    np.testing.assert_array_equal(load_uncached().embeddings, EMBEDDINGS)


@pytest.mark.parametrize("status", [403, 429, 503])
def test_error_status_is_not_retried(hub_server, caplog, status):
    hub_server.status = status
    assert_load_fails_promptly(caplog, str(status))
    assert len(hub_server.requests) == 1


def test_offline_mode_makes_no_request(hub_server, caplog, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert_load_fails_promptly(caplog, "HF_HUB_OFFLINE")
    assert hub_server.requests == []


@pytest.mark.parametrize("is_listening", [False, True], ids=["refused", "silent"])
def test_unreachable_hub_gives_one_warning(set_hub_port, caplog, monkeypatch, is_listening):
    monkeypatch.setattr(hub, "PROBE_TIMEOUT_SECONDS", 0.5 if is_listening else 4)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if is_listening:
            server.listen()
        set_hub_port(server.getsockname()[1])
        assert_load_fails_promptly(caplog, "" if is_listening else "refused")


def test_stalled_name_resolution_times_out(hub_server, caplog, monkeypatch):
    is_released = threading.Event()

    def stall_resolution(*arguments, **options):
        is_released.wait(30)
        raise socket.gaierror

    monkeypatch.setattr(hub, "PROBE_TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(socket, "getaddrinfo", stall_resolution)
    assert_load_fails_promptly(caplog, "did not respond within 0.2 seconds")
    is_released.set()


def test_unwritable_cache_gives_a_warning(hub_server, caplog, tmp_path):
    (tmp_path / "cache").touch()
    assert load_uncached() is None
    assert caplog.messages[-1].endswith("Continuing without it.")


def test_cached_default_table_loads_without_the_http_client(default_table):
    assert default_table.embeddings.shape == (len(default_table.tokens), 256) == (29_528, 256)
    script = (
        "import sys; from recrush.encoders.static_table import load_default_table\n"
        "assert load_default_table() and 'huggingface_hub.file_download' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
