"""Commands on the S3 stand-in, repeated with each of their requests failing in turn."""

import io
import re
import threading
from collections import Counter
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path

from recrush.cli import run_command
from tests.support.corpus import generate_requests
from tests.support.shards import write_shards

RANDOM_TOKEN_PATTERN = re.compile(r"(\d+\.)?[0-9a-f]{8}(?=\.(probe|old))")
FILE_OUTPUTS = "-o s3://data/out/kept.jsonl --rejects s3://data/out/rejected.jsonl"


@dataclass(frozen=True)
class Scenario:
    """A command under test, and the one that creates the state before it, if any."""

    command: str
    earlier_command: str | None = None


SCENARIOS = {
    "save": Scenario(
        "fit -p food.txt -o s3://data/out/model", "fit -p bank.txt -o s3://data/out/model"
    ),
    "filter": Scenario(
        f"filter s3://data/model s3://data/in/0.jsonl {FILE_OUTPUTS}",
        f"filter s3://data/model s3://data/in/1.jsonl {FILE_OUTPUTS}",
    ),
    "shards": Scenario("filter model s3://data/in -o s3://data/out/"),
    "shards over a finished run": Scenario(
        "filter model in -o s3://data/out/", "filter model in -o s3://data/out/ --top 3"
    ),
}


@dataclass(frozen=True)
class Outcome:
    """What a command left. `objects` are the visible ones under out/."""

    status: int
    stderr: str
    objects: dict[str, bytes]


def write_inputs(server, sieve):
    """Write the inputs of the scenarios, both to the working directory and to `server`."""
    write_shards("in", 2)
    sieve.save("model")
    for topic in ("bank", "food"):
        Path(f"{topic}.txt").write_text("\n".join(generate_requests(topic, 12)))
    for path in [*Path("in").iterdir(), *Path("model").iterdir()]:
        server.objects[path.as_posix()] = path.read_bytes()


def run_on_server(server, command):
    with redirect_stderr(io.StringIO()) as stderr:
        status = run_command([*command.split(), "--workers", "1"])
    return Outcome(status, stderr.getvalue(), server.get_visible_objects("out/"))


class RequestNamer:
    """Names requests independently of random tokens, and of the order in which threads run."""

    def __init__(self):
        self.counts = Counter()
        self.lock = threading.Lock()

    def get_name(self, request):
        key = RANDOM_TOKEN_PATTERN.sub("", request.key or request.query.get("prefix", ""))
        with self.lock:
            self.counts[request.method, key] += 1
            return request.method, key, self.counts[request.method, key]


def inject_fault(server, request_name, fault, *, is_permanent):
    """Fail the named request, and with `is_permanent` all later ones. Return a triggered event."""
    namer = RequestNamer()
    triggered = threading.Event()

    def select_fault(request):
        if namer.get_name(request) == request_name or (is_permanent and triggered.is_set()):
            triggered.set()
            return fault
        return None

    server.select_fault = select_fault
    return triggered


class FaultSweep:
    """One scenario, with the state before it and the result of a run without faults."""

    def __init__(self, server, scenario):
        self.server = server
        self.command = scenario.command
        if scenario.earlier_command:
            assert run_on_server(server, scenario.earlier_command).status == 0
        self.initial_objects = server.objects.copy()
        self.earlier_outputs = server.get_visible_objects("out/")
        server.requests.clear()
        outcome = run_on_server(server, self.command)
        assert outcome.status == 0, outcome.stderr
        self.expected_outputs = outcome.objects
        assert self.expected_outputs != self.earlier_outputs
        self.request_names = list(map(RequestNamer().get_name, server.requests))

    def run_with_fault(self, request_name, fault, *, is_permanent=False):
        self.server.objects = self.initial_objects.copy()
        triggered = inject_fault(self.server, request_name, fault, is_permanent=is_permanent)
        outcome = run_on_server(self.server, self.command)
        self.server.select_fault = lambda request: None
        assert triggered.is_set(), request_name
        return outcome

    def is_complete(self, outcome):
        """Return whether the command succeeded. It may have failed to delete unused weights."""
        extra_keys = outcome.objects.keys() - self.expected_outputs.keys()
        return (
            outcome.status == 0
            and outcome.objects.items() >= self.expected_outputs.items()
            and all("weights-" in key and "not removed" in outcome.stderr for key in extra_keys)
        )

    def is_intact(self, outcome):
        """Return whether it failed and changed nothing. A first run keeps its finished shards."""
        if outcome.status != 1 or "s3://data" not in outcome.stderr.splitlines()[-1]:
            return False
        if self.earlier_outputs:
            return outcome.objects == self.earlier_outputs
        has_manifest = "out/manifest.json" in outcome.objects
        return not has_manifest and outcome.objects.items() <= self.expected_outputs.items()
