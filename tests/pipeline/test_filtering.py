import logging
from pathlib import Path

from recrush.base import get_fitted_state
from recrush.calibration.thresholds import SelectionRule
from recrush.data.input_options import InputOptions
from recrush.io.sources import ReadOptions, find_sources
from recrush.pipeline.config import ExecutionConfig, FilterConfig, FilterMode, plan_outputs
from recrush.pipeline.filtering import run_filter
from recrush.pipeline.results import RecordCounts
from recrush.pipeline.transaction import open_transaction
from tests.support.corpus_files import TEXTS, select_lines, write_corpus_files


def test_run_filter_works_without_the_cli(working_directory, fitted_sieve, caplog, capfd):
    write_corpus_files()
    sources = find_sources(["corpus.jsonl"], ReadOptions())
    config = FilterConfig(
        FilterMode.INFERENCE,
        get_fitted_state(fitted_sieve),
        SelectionRule(top=7),
        plan_outputs(sources, "kept.jsonl"),
        InputOptions(),
    )

    with caplog.at_level(logging.INFO, "recrush"), open_transaction() as transaction:
        result = run_filter(config, sources, transaction, ExecutionConfig(worker_count=1))

    assert Path("kept.jsonl").read_text() == select_lines(fitted_sieve.predict(TEXTS, top=7))
    assert result.total_counts == RecordCounts(read=400, kept=7, rejected=393)
    assert "Kept 7 of 400 records." in caplog.messages
    assert capfd.readouterr() == ("", "")
