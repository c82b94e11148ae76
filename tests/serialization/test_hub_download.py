import pickle

import huggingface_hub
import pytest

import recrush
from recrush import Sieve
from recrush.integrations.batches import BatchScorer
from tests.support.hub import serve_hub
from tests.support.outliers import ROWS
from tests.support.serving import VARIED_TEXTS


@pytest.fixture
def hub(model_directory, working_directory):
    with serve_hub(working_directory / "cache") as hub:
        hub.publish("team/banks", model_directory, tag="v1")
        yield hub


def test_load_downloads_revision_despite_overflowing_timeout(fitted_sieve, hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)

    sieve = recrush.load("hf://team/banks@v1")

    assert (sieve.energy(VARIED_TEXTS) == fitted_sieve.energy(VARIED_TEXTS)).all()
    assert hub.requested_paths[0] == "/team/banks/resolve/v1/model.json"
    assert huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT <= 86_400


def test_commands_accept_hub_url(run_cli, hub):
    assert "Input: text" in run_cli("info", "hf://team/banks").out
    run_cli("info", "hf://team/other", expected_error="no such repository")
    run_cli("info", "hf://team/banks@v2", expected_error="no such revision")
    run_cli("info", "hf://team/banks/model", expected_error="hf://OWNER/NAME[@REVISION]")


@pytest.mark.parametrize("name", ["team/banks", "team/banks@v1"])
def test_missing_path_never_reaches_the_hub(run_cli, hub, name):
    run_cli("score", name, "-", expected_error=f"pass hf://{name}")
    for open_model in (recrush.load, BatchScorer):
        with pytest.raises(recrush.RecrushError, match=f"pass hf://{name}"):
            open_model(name)

    assert hub.requested_paths == []


@pytest.mark.parametrize("suffix", [".json", ".safetensors"])
def test_dropped_download_gives_one_line_and_can_be_repeated(run_cli, hub, caplog, suffix):
    hub.dropped_suffix = suffix
    result = run_cli("info", "hf://team/banks", expected_error="peer closed connection")
    assert len(result.err.splitlines()) == 1
    assert caplog.records == []

    hub.dropped_suffix = None
    assert "Input: text" in run_cli("info", "hf://team/banks").out


def test_batch_scorer_keeps_its_commit_when_the_branch_moves(fitted_sieve, hub):
    pickled = pickle.dumps(BatchScorer("hf://team/banks"))
    Sieve().fit(ROWS).save("other")
    hub.publish("team/banks", "other")

    scored = pickle.loads(pickled)({"text": VARIED_TEXTS})

    assert (scored["energy"] == fitted_sieve.energy(VARIED_TEXTS)).all()
