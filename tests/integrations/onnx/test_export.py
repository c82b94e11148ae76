import json
import logging
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import recrush
from recrush import RecrushError, Router, Sieve
from recrush.base import get_fitted_state
from recrush.integrations.onnx import export, export_onnx
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.serving import VARIED_TEXTS
from tests.support.tables import generate_embeddings, generate_orders, generate_tickets

REPOSITORY_ROOT = Path(__file__).parents[3]


def test_documented_example_matches_sieve_without_torch(run_cli):
    sieve = Sieve().fit(generate_requests("bank", 60))
    sieve.save("model")
    options = ["--recall", 0.6, "--share", 0.2]
    assert "input_ids" in run_cli("export", "model", "--onnx", "-o", "model.onnx", *options).err
    page = (REPOSITORY_ROOT / "docs/serving.md").read_text()
    example = re.search(r"```python\n(import numpy.*?)```", page, re.DOTALL)[1]
    block_imports = "import sys; sys.modules['torch'] = sys.modules['recrush'] = None"
    script = f"{block_imports}\n{example}\nnp.save('outputs', score_texts({VARIED_TEXTS!r}))"

    subprocess.run([sys.executable, "-c", script], check=True)

    energies, probabilities, keep = np.load("outputs.npy")
    np.testing.assert_allclose(energies, sieve.energy(VARIED_TEXTS), rtol=0.005)
    np.testing.assert_allclose(probabilities, sieve.probability(VARIED_TEXTS, 0.2), atol=0.01)
    assert (keep == sieve.predict(VARIED_TEXTS, 0.6)).all()
    assert os.fsencode(Path(recrush.__file__).parent) not in Path("model.onnx").read_bytes()


def test_graph_matches_router_on_table_columns(working_directory):
    train_table, is_large = generate_orders(300)
    table, _ = generate_orders(50, seed=1)
    table.loc[0, "region"] = "Mars"
    table.loc[1, "amount"] = np.nan
    router = Router().fit(train_table, np.where(is_large, "large", "small"))

    export_onnx(router, "rows.onnx", recall=0.5)

    session = onnxruntime.InferenceSession("rows.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["threshold"]) == router.cut(0.5).threshold
    regions = json.loads(metadata["categories"])["region"]
    columns = {name: table[name].to_numpy(float) for name in ("amount", "weight", "gift")}
    columns["day"] = table.day.to_numpy("datetime64[D]").astype(float)
    columns["region"] = np.array(
        [regions.index(region) if region in regions else -1 for region in table.region]
    )
    inputs = {f"column:{name}": values for name, values in columns.items()}
    energies, class_indices = session.run(["energy", "nearest"], inputs)
    np.testing.assert_allclose(energies, router.energy(table).min(1), rtol=1e-3)
    classes = json.loads(metadata["classes"])
    assert [classes[index] for index in class_indices] == list(router.predict(table, recall=1))


def fit_sieve_on_table_with_text():
    table, is_positive = generate_tickets()
    return Sieve().fit(table[is_positive][:60], unlabeled=table)


def fit_sieve_on_embeddings():
    return Sieve().fit(generate_embeddings(0, 60))


def fit_router_on_texts():
    return Router().fit(*generate_corpus(30, 30))


def fit_router_on_table_with_text():
    table, is_positive = generate_tickets()
    router = Router().fit(table[:300], is_positive[:300])
    assert get_fitted_state(router).text_mixture
    return router


class EagerSession:
    """Runs the module in place of its traced graph, because tracing is slow."""

    def __init__(self):
        self.graph = None
        self.create_real_session = export._create_session
        self.energy_factor = 1

    def capture_graph(self, graph, inputs, metadata):
        self.graph = graph
        return b""

    def create_session(self, content):
        return self.create_real_session(content) if content else self

    def get_inputs(self):
        return []

    @torch.no_grad()
    def run(self, output_names, inputs):
        energies, *_ = self.graph(export._compute_module_inputs(self.graph, inputs))
        return [energies.numpy() * self.energy_factor]


@pytest.fixture
def session(monkeypatch):
    session = EagerSession()
    monkeypatch.setattr(export, "_trace_graph", session.capture_graph)
    monkeypatch.setattr(export, "_create_session", session.create_session)
    return session


@pytest.mark.parametrize(
    "fit_model",
    [
        fit_sieve_on_table_with_text,
        fit_sieve_on_embeddings,
        fit_router_on_texts,
        fit_router_on_table_with_text,
    ],
)
def test_export_writes_only_a_graph_that_matches_the_model(
    fit_model, working_directory, session, caplog
):
    model = fit_model()

    session.energy_factor = 1.05
    with pytest.raises(RecrushError, match="differ from the model's"):
        export_onnx(model, "model.onnx")
    assert not Path("model.onnx").exists()

    session.energy_factor = 1
    with caplog.at_level(logging.INFO, "recrush"):
        export_onnx(model, "model.onnx")
    assert re.search(r"within 0\.\d+%", caplog.text)


@pytest.mark.parametrize("name", ["sieve_text", "sieve_table", "router_text"])
def test_graph_matches_format_1_model(name, working_directory, session):
    export_onnx(recrush.load(REPOSITORY_ROOT / "tests/fixtures/format_1" / name), "model.onnx")

    assert Path("model.onnx").exists()


def test_export_rejects_custom_network(run_cli):
    model_directory = REPOSITORY_ROOT / "tests/fixtures/format_1/sieve_text_gru"

    run_cli("export", model_directory, "-o", "model.onnx", expected_error="default network")


def test_export_rejects_other_extension(run_cli, model_directory):
    output_path = model_directory / "model.json"

    run_cli("export", model_directory, "-o", output_path, expected_error="must end in .onnx")
