"""A Hugging Face hub that answers the client's requests in this process, without a socket."""

import hashlib
import re
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _http, httpx

_FILE_PATTERN = re.compile(r"/(?P<name>[^/]+/[^/]+)/resolve/(?P<revision>[^/]+)/(?P<file>.+)")
_API_PATTERN = re.compile(
    r"/api/models/(?P<name>[^/]+/[^/]+)(/(?P<route>revision|tree)/(?P<revision>[^/]+)(?P<path>.*))?"
)


class _DroppedStream(httpx.SyncByteStream):
    def __iter__(self):
        raise httpx.RemoteProtocolError("peer closed connection")


class MockHub:
    def __init__(self):
        self.requested_paths = []
        self.dropped_suffix = None  # Downloads of files with this suffix are interrupted.
        self._commits = {}

    def publish(self, name, directory, tag=None):
        """Make the files in `directory` the head of the repository, and return the commit hash."""
        paths = sorted(path for path in Path(directory).rglob("*") if path.is_file())
        files = {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
        commit = hashlib.sha1(b"".join(files.values())).hexdigest()
        for revision in ("main", commit, tag):
            self._commits[name, revision] = (commit, files)
        return commit

    def handle_request(self, request):
        self.requested_paths.append(request.url.path)
        match = _API_PATTERN.fullmatch(request.url.path) or _FILE_PATTERN.fullmatch(
            request.url.path
        )
        if not match or (match["name"], "main") not in self._commits:
            return httpx.Response(404, headers={"X-Error-Code": "RepoNotFound"})
        key = (match["name"], match["revision"] or "main")
        if key not in self._commits:
            return httpx.Response(404, headers={"X-Error-Code": "RevisionNotFound"})
        commit, files = self._commits[key]
        if match.re is _FILE_PATTERN:
            return self._serve_file(request.method, commit, match["file"], files)
        if match["route"] != "tree":
            return httpx.Response(200, json={"id": match["name"], "sha": commit})
        entries = [
            {"type": "file", "path": name, "size": len(content), "oid": _hash_content(content)}
            for name, content in files.items()
            if f"/{name}".startswith(match["path"])
        ]
        return httpx.Response(200, json=entries)

    def _serve_file(self, method, commit, name, files):
        headers = {"X-Repo-Commit": commit}
        if name not in files:
            return httpx.Response(404, headers=headers | {"X-Error-Code": "EntryNotFound"})
        headers |= {"ETag": _hash_content(files[name]), "Content-Length": str(len(files[name]))}
        if method == "HEAD":
            return httpx.Response(200, headers=headers)
        if self.dropped_suffix and name.endswith(self.dropped_suffix):
            return httpx.Response(200, headers=headers, stream=_DroppedStream())
        return httpx.Response(200, headers=headers, stream=httpx.ByteStream(files[name]))


def _hash_content(content):
    return hashlib.sha1(content).hexdigest()


@contextmanager
def serve_hub(cache_directory):
    """Route the hub client to a new `MockHub`, with an empty cache."""
    hub = MockHub()
    default_factory = _http._GLOBAL_CLIENT_FACTORY
    huggingface_hub.set_client_factory(
        lambda: httpx.Client(transport=httpx.MockTransport(hub.handle_request))
    )
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(constants, "HF_HUB_CACHE", str(cache_directory))
            patch.setattr(constants, "HF_HUB_OFFLINE", False)
            patch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
            patch.setattr("time.sleep", lambda seconds: None)  # between retries
            yield hub
    finally:
        huggingface_hub.set_client_factory(default_factory)
