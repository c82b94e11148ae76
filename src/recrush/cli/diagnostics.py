"""The commands that inspect a model's decisions: `explain`, `report` and `eval`."""

import json
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from recrush.cli import options
from recrush.cli.examples import build_input_options, find_example_sources, get_marked_column
from recrush.cli.models import load_model, load_scoring_model
from recrush.cli.option_groups import (
    ExampleOptions,
    FieldOptions,
    FileOptions,
    RuntimeOptions,
    SelectionOptions,
    check_single_stdin,
)
from recrush.cli.options import Panel, make_option
from recrush.cli.registry import register_command
from recrush.cli.terminal import replace_unencodable_characters, write_line
from recrush.errors import RecrushError

if TYPE_CHECKING:
    from recrush import Sieve
    from recrush.calibration.thresholds import SelectionRule
    from recrush.data.dataset import ExtractorFactory, RecordDataset
    from recrush.data.input_options import InputOptions
    from recrush.data.item_view import ItemView
    from recrush.data.items import Items
    from recrush.io.sources import FileSource
    from recrush.pipeline.results import FilterResult
    from recrush.pipeline.transaction import OutputTransaction
    from recrush.sieve.state import SieveState

logger = logging.getLogger(__name__)

app = typer.Typer()

MAX_EXPLAINED_RECORDS = 20
MAX_LOCATION_LENGTH = 200

Text = Annotated[list[str] | None, make_option(Panel.INPUT, "A text to explain. Repeatable.")]
Row = Annotated[
    list[int] | None,
    make_option(Panel.INPUT, "Explain only this source_row. Repeatable.", metavar="N"),
]
ReportOutput = Annotated[
    str, make_option(Panel.OUTPUT, "The file to write.", "--output", "-o", metavar="FILE.html")
]
TruePositives = Annotated[
    str | None,
    make_option(Panel.INPUT, "The column that marks every positive.", metavar="COLUMN[=VALUE]"),
]
TrueClasses = Annotated[
    str | None,
    make_option(Panel.INPUT, "For a router, the column of true classes.", metavar="COLUMN"),
]


@register_command(app, "explain", common=("text", "row", "positives"))
def explain_records(
    model: options.ModelPath,
    inputs: options.OptionalInputs = None,
    *,
    text: Text = None,
    row: Row = None,
    positives: options.Positives = None,
    fields: FieldOptions,
    examples: ExampleOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Attribute an item's energy to its words, cells or image regions.

    recrush explain model corpus.csv --row 17 -p examples.csv
    """
    from recrush import Sieve
    from recrush.io.readers.in_memory import create_sources
    from recrush.pipeline.summaries import log_skips
    from recrush.pipeline.transaction import open_transaction

    if not (inputs or text):
        raise RecrushError("Give a file of records, or a text with --text.")
    check_single_stdin(inputs, positives)
    input_options = build_input_options(fields, examples)
    sieve = load_model(model, Sieve, runtime.device)
    sources = files.find_sources(inputs, input_options.named_columns or tuple(sieve.columns_))
    positive_sources = find_example_sources(
        positives, input_options, examples, files, has_corpus=bool(inputs)
    )
    state = _get_state_with_positives(sieve, positive_sources, input_options)
    replace_unencodable_characters()
    with open_transaction(
        inputs=[*sources, *positive_sources],
        model_input=model,
        bad_record_path=files.get_bad_record_path(None),
    ) as transaction:
        dataset = transaction.open_dataset([*create_sources(text or None), *sources])
        extractor_factory = state.input_spec.get_extractor_factory(input_options)
        explained_count = 0
        for heading, view in _iter_item_views(dataset, extractor_factory, row):
            if explained_count == MAX_EXPLAINED_RECORDS and not row:
                logger.info("Those are the first %d. Select others with --row.", explained_count)
                break
            write_line(f"{heading}\n{state.explain(view)}\n")
            explained_count += 1
        log_skips(dataset)
        if not explained_count:
            condition = f" with --row {', '.join(map(str, row))}" if row else ""
            raise RecrushError(f"The input has no record{condition} to explain.")


@register_command(app, "report", common=("output", "positives"))
def write_report(
    model: options.ModelPath,
    inputs: options.Inputs,
    *,
    output: ReportOutput,
    positives: options.Positives = None,
    selection: SelectionOptions,
    fields: FieldOptions,
    examples: ExampleOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Write an HTML page that shows what each threshold keeps, and on which to label items.

    recrush report model corpus.jsonl -p examples.txt -o report.html
    """
    from recrush import Sieve
    from recrush.pipeline.config import ExecutionConfig, FilterConfig, FilterMode
    from recrush.pipeline.filtering import run_filter
    from recrush.pipeline.transaction import open_transaction

    check_single_stdin(inputs, positives)
    rule = selection.to_rule()
    input_options = build_input_options(fields, examples)
    sieve = load_model(model, Sieve, runtime.device)
    sources = files.find_sources(inputs, input_options.named_columns or tuple(sieve.columns_))
    positive_sources = find_example_sources(
        positives, input_options, examples, files, has_corpus=True
    )
    state = _get_state_with_positives(sieve, positive_sources, input_options)
    config = FilterConfig(
        FilterMode.INFERENCE, state, rule, [], input_options, collect_report_data=True
    )
    with open_transaction(
        inputs=[*sources, *positive_sources],
        outputs=[output],
        model_input=model,
        bad_record_path=files.get_bad_record_path(None),
    ) as transaction:
        execution = ExecutionConfig(runtime.workers, progress=runtime.progress)
        result = run_filter(config, sources, transaction, execution)
        stage_report(output, state, result, rule, sources, transaction)


@register_command(app, "eval", common=("marked", "label", "positives", "negatives"))
def evaluate_model(
    model: options.ModelPath,
    inputs: options.OptionalInputs = None,
    *,
    marked: TruePositives = None,
    label: TrueClasses = None,
    positives: options.Positives = None,
    negatives: options.Negatives = None,
    selection: SelectionOptions,
    fields: FieldOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Evaluate a model on labeled records, and print the metrics as JSON.

    recrush eval model labeled.csv --marked topic=refund
    """
    from recrush import Router
    from recrush.pipeline.summaries import log_skips
    from recrush.pipeline.transaction import open_transaction

    check_single_stdin(inputs, positives, negatives)
    loaded = load_scoring_model(model, runtime.device)
    is_router = loaded.is_router
    selection.to_rule(is_router=is_router)  # It validates the options.
    labels, other_labels = (label, marked) if is_router else (marked, label)
    if other_labels or bool(inputs) != bool(labels) or (is_router and not labels):
        raise RecrushError(
            "Give the true labels: for a sieve, FILE --marked COLUMN[=VALUE], or --positives and "
            "--negatives; for a router, FILE --label COLUMN."
        )
    input_options = fields.to_input_options(get_marked_column(marked) or label)
    sources = files.find_sources(inputs, loaded.get_header_hints(input_options))
    positive_sources, negative_sources = (
        find_example_sources(names, input_options, ExampleOptions(), files, has_corpus=bool(inputs))
        for names in (positives, negatives)
    )
    with open_transaction(
        inputs=[*sources, *positive_sources, *negative_sources],
        model_input=model,
        bad_record_path=files.get_bad_record_path(None),
    ) as transaction:
        dataset = transaction.open_dataset(sources)
        if isinstance(loaded.estimator, Router):
            evaluate = partial(loaded.estimator.evaluate, dataset, label or "")
        else:
            evaluate = partial(
                loaded.estimator.evaluate,
                dataset if marked else None,
                marked or None,
                precision=selection.precision,
            )
        positive_dataset = transaction.open_dataset(positive_sources)
        negative_dataset = transaction.open_dataset(negative_sources)
        metrics = evaluate(
            positives=positive_dataset,
            negatives=negative_dataset,
            recall=selection.recall,
            share=selection.share,
            top=selection.top,
            fraction=selection.fraction,
            threshold=selection.threshold,
            field=input_options,
        )
        log_skips(dataset)
        log_skips(positive_dataset, dataset_name="positives")
        log_skips(negative_dataset, dataset_name="negatives")
        write_line(json.dumps(metrics, indent=2))


def stage_report(
    output: str,
    state: SieveState,
    result: FilterResult,
    rule: SelectionRule,
    sources: Sequence[FileSource],
    transaction: OutputTransaction,
) -> None:
    """Render the report of a run that collected report data, and stage it as `output`."""
    from recrush.reports.sieve_report import render_sieve_report

    source_names = [source.name for source in sources]
    page = render_sieve_report(
        state, result.report_data, result.cut, rule.class_prior, source_names
    )
    transaction.write_page(output, page)
    if output != "-":
        logger.info("Wrote the report to %s.", output)


def _get_state_with_positives(
    sieve: Sieve, sources: Sequence[FileSource], input_options: InputOptions
) -> SieveState:
    """Return the state of a loaded sieve with the positives, which its files do not contain."""
    from recrush.base import get_fitted_state
    from recrush.data.dataset import RecordDataset
    from recrush.sieve.state import load_positives

    example_options = input_options.with_example_fields()
    return load_positives(
        get_fitted_state(sieve), RecordDataset(sources), example_options, sieve.seed
    )


def _iter_item_views(
    dataset: RecordDataset,
    extractor_factory: ExtractorFactory[Items],
    row_numbers: Sequence[int] | None,
) -> Iterator[tuple[str, ItemView]]:
    """Yield a heading and a view for each of the given rows, or for every row."""
    from recrush.data.extractors import create_item_view
    from recrush.data.item_view import shorten_text
    from recrush.io.readers.in_memory import LIST_SOURCE_NAME

    for partition, batch, items in dataset.read_partitions(extractor_factory):
        if items is None or partition.extractor is None:
            continue
        for index, row_number in enumerate(batch.row_numbers):
            if row_numbers and row_number not in row_numbers:
                continue
            view = create_item_view(batch, items, partition.extractor, index)
            heading = view.format_summary()
            if batch.source_name != LIST_SOURCE_NAME:  # A --text has no location.
                heading = f"{shorten_text(f'{view.location}:', MAX_LOCATION_LENGTH)} {heading}"
            yield heading.strip(), view
