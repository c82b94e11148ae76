import json
import os
import shutil
from dataclasses import dataclass

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from recrush import RecrushError, Sieve
from recrush.cli import run_command
from recrush.encoders.sentence import PretrainedSentenceEncoder
from recrush.encoders.static_table import load_default_table
from tests.support.corpus import generate_corpus, generate_requests

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
OFFLINE_BROWSER_ARGUMENTS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def fitted_sieve():
    corpus, _ = generate_corpus(150, 850)
    return Sieve().fit(generate_requests("bank", 120), unlabeled=corpus)


@pytest.fixture(scope="session")
def model_directory(fitted_sieve, tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    fitted_sieve.save(directory)
    return directory


def require_hub_model(name):
    """Load a sentence encoder. Outside CI, skip the test if the hub is unreachable."""
    try:
        return PretrainedSentenceEncoder(name)
    except RecrushError:
        if "CI" in os.environ:
            raise
        pytest.skip("requires the model hub")


@pytest.fixture(scope="session")
def minilm():
    require_hub_model(MINILM)
    return MINILM


@pytest.fixture(scope="session")
def default_table():
    table = load_default_table()
    if table is None and "CI" not in os.environ:
        pytest.skip("requires the model hub")
    assert table is not None
    return table


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if not path:
        pytest.skip("requires chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE_BROWSER_ARGUMENTS)


@dataclass
class CommandResult:
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def run_cli(working_directory, capfd):
    """Run a command in this process. It must succeed, or fail with `expected_error`."""

    def run_and_check(*arguments, expected_error=None):
        status = run_command([str(argument) for argument in arguments])
        result = CommandResult(status, *capfd.readouterr())
        if expected_error is None:
            assert result.status == 0, result.err
        else:
            assert result.status == 1
            assert expected_error in result.err.splitlines()[-1]
        return result

    return run_and_check
