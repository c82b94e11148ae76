import gzip
import json
from pathlib import Path

import torch
from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

from recrush import Sieve
from recrush.integrations.datatrove import RecrushFilter
from recrush.parallel.threads import limit_threads
from recrush.sieve.state import SieveState
from tests.support.shards import write_shards
from tests.support.tables import generate_tickets


def test_pipeline_with_two_workers_equals_score_command(run_cli, model_directory):
    write_shards("input", 4)
    records = run_cli("score", model_directory, "input").records
    expected = {record["id"]: record["energy"] for record in records if record["keep"]}
    steps = [
        JsonlReader("input"),
        RecrushFilter(model_directory, batch_size=64),
        JsonlWriter("kept"),
    ]

    LocalPipelineExecutor(steps, tasks=4, workers=2, logging_dir="logs").run()

    documents = [
        json.loads(line)
        for path in Path("kept").iterdir()
        for line in gzip.decompress(path.read_bytes()).splitlines()
    ]
    actual = {document["id"]: document["metadata"]["recrush_energy"] for document in documents}
    assert actual == expected


def test_filter_batch_reads_columns_from_metadata(tmp_path):
    table, is_positive = generate_tickets()
    table = table[["Priority", "Body"]]
    sieve = Sieve().fit(table[is_positive][:60], table[~is_positive][:60])
    sieve.save(tmp_path)
    documents = [
        Document(row.Body, "0", metadata={"Priority": row.Priority}) for row in table.itertuples()
    ]

    recrush_filter = RecrushFilter(tmp_path)
    assert recrush_filter.filter_batch(documents) == sieve.predict(table).tolist()

    document = Document(table.Body[0], "0")  # alone in its batch, and without a priority
    recrush_filter.filter(document)
    [expected] = sieve.energy([{"Priority": None, "Body": table.Body[0]}])
    assert document.metadata["recrush_energy"] == expected


def test_filter_scores_on_one_thread_and_restores_the_count(model_directory, monkeypatch):
    thread_counts = []
    compute_scores = SieveState.compute_scores

    def record_thread_count(state, items):
        thread_counts.append(torch.get_num_threads())
        return compute_scores(state, items)

    monkeypatch.setattr(SieveState, "compute_scores", record_thread_count)

    with limit_threads(2):
        assert not RecrushFilter(model_directory).filter(Document("garlic soup", "0"))
        assert torch.get_num_threads() == 2

    assert thread_counts == [1]
