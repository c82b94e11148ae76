"""The commands that fit a sieve or a router: `find`, `anomalies` and `fit`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from recrush.cli import options
from recrush.cli.diagnostics import stage_report
from recrush.cli.examples import (
    build_input_options,
    find_example_sources,
    find_training_sources,
    get_marked_column,
    log_fit,
)
from recrush.cli.option_groups import (
    ColumnOptions,
    ExampleOptions,
    FileOptions,
    RuntimeOptions,
    SelectionOptions,
    TrainingOptions,
    check_single_stdin,
)
from recrush.cli.options import Panel, make_option
from recrush.cli.registry import OptionGroup, register_command
from recrush.errors import RecrushError

if TYPE_CHECKING:
    from recrush import Router, Sieve
    from recrush.calibration.thresholds import SelectionRule
    from recrush.data.dataset import RecordDataset
    from recrush.data.input_options import InputOptions
    from recrush.data.training_data import TrainingData
    from recrush.pipeline.config import FilterMode

logger = logging.getLogger(__name__)

app = typer.Typer()

FitInputs = Annotated[
    list[str] | None,
    typer.Argument(help="The labeled records with --label; otherwise the unlabeled corpus."),
]
Unlabeled = Annotated[
    list[str] | None,
    make_option(
        Panel.TRAINING, "An unlabeled corpus. Repeatable.", "--unlabeled", "-u", metavar="PATH"
    ),
]
Label = Annotated[
    str | None,
    make_option(Panel.TRAINING, "The column of class labels. Fits a router.", metavar="COLUMN"),
]
DefaultThreshold = Annotated[
    float | None, make_option(Panel.SELECTION, "Save this energy as the default threshold.")
]
KnownAnomalies = Annotated[
    list[str] | None,
    make_option(
        Panel.TRAINING, "Known anomalies. Repeatable.", "--negatives", "-n", metavar="PATH"
    ),
]
MarkedAnomalies = Annotated[
    str | None,
    make_option(Panel.TRAINING, "The column that marks known anomalies.", metavar="COLUMN[=VALUE]"),
]


@dataclass(frozen=True)
class RankingOutputOptions(OptionGroup):
    """What `find` writes. `anomalies` has only `--output` and `--save`."""

    output: options.Output = "-"
    rejects: options.Rejects = None
    link: options.Link = False
    save: options.Save = None
    report: options.Report = None


@dataclass(frozen=True)
class AnomalySelectionOptions(OptionGroup):
    """Which of the ranked records to write. The default is all of them."""

    top: Annotated[
        int | None,
        make_option(Panel.SELECTION, "Write only this many records, the most anomalous."),
    ] = None
    fraction: Annotated[
        float | None, make_option(Panel.SELECTION, "Write only this fraction, such as 0.01.")
    ] = None
    threshold: Annotated[
        float | None, make_option(Panel.SELECTION, "Write only the energies above this.")
    ] = None


@register_command(app, "find", common=("positives", "marked", "output", "recall", "top", "save"))
def find_records(
    inputs: options.Inputs,
    *,
    positives: options.Positives = None,
    negatives: options.Negatives = None,
    marked: options.Marked = None,
    training: TrainingOptions,
    selection: SelectionOptions,
    columns: ColumnOptions,
    examples: ExampleOptions,
    files: FileOptions,
    targets: RankingOutputOptions,
    runtime: RuntimeOptions,
) -> None:
    """Fit on positives, and write the corpus records that resemble them, best first.

    recrush find corpus.jsonl --positives examples.txt -o found.jsonl
    """
    from recrush.data.training_data import TrainingData
    from recrush.pipeline.config import FilterMode

    if not (positives or marked):
        raise RecrushError("Give positives with --positives, or select corpus rows with --marked.")
    _fit_and_rank(
        FilterMode.RETRIEVAL,
        TrainingData(positives=positives, negatives=negatives, unlabeled=inputs),
        marked=marked,
        training=training,
        rule=selection.to_rule(),
        columns=columns,
        examples=examples,
        files=files,
        targets=targets,
        runtime=runtime,
    )


@register_command(app, "anomalies", common=("output", "top", "marked", "drop"))
def rank_anomalies(
    inputs: options.Inputs,
    *,
    negatives: KnownAnomalies = None,
    marked: MarkedAnomalies = None,
    training: TrainingOptions,
    selection: AnomalySelectionOptions,
    columns: ColumnOptions,
    examples_sheet: options.ExamplesSheet = None,
    files: FileOptions,
    output: options.Output = "-",
    save: options.Save = None,
    runtime: RuntimeOptions,
) -> None:
    """Write the records of a mostly normal corpus, most anomalous first.

    recrush anomalies payments.csv --marked fraud -o ranked.csv
    """
    from recrush.calibration.thresholds import SelectionRule
    from recrush.data.training_data import TrainingData
    from recrush.pipeline.config import FilterMode

    _fit_and_rank(
        FilterMode.ANOMALY_DETECTION,
        TrainingData(positives=None, negatives=negatives, unlabeled=inputs),
        marked=marked,
        training=training,
        rule=SelectionRule(
            top=selection.top, fraction=selection.fraction, threshold=selection.threshold
        ),
        columns=columns,
        examples=ExampleOptions(examples_sheet=examples_sheet),
        files=files,
        targets=RankingOutputOptions(output=output, save=save),
        runtime=runtime,
    )


@register_command(app, "fit", common=("output", "positives", "unlabeled", "negatives", "label"))
def fit_model(
    inputs: FitInputs = None,
    *,
    output: options.ModelOutput,
    label: Label = None,
    positives: options.Positives = None,
    negatives: options.Negatives = None,
    unlabeled: Unlabeled = None,
    marked: options.Marked = None,
    training: TrainingOptions,
    threshold: DefaultThreshold = None,
    columns: ColumnOptions,
    examples: ExampleOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Fit a sieve, or with --label a router, and save it.

    recrush fit --positives examples.txt --unlabeled corpus.jsonl -o model

    recrush fit requests.csv --label intent -o router
    """
    from recrush.base import stage_estimator
    from recrush.data.training_data import TrainingData
    from recrush.pipeline.transaction import open_transaction

    input_names = [*(inputs or ()), *(unlabeled or ())]
    if not (input_names or positives):
        if label:
            raise RecrushError("A router requires labeled files: recrush fit FILE --label COLUMN.")
        raise RecrushError("Give positives with --positives, or a corpus that is mostly normal.")
    if label and marked:
        raise RecrushError("--label fits a router and --marked fits a sieve. Give one of them.")
    model: Sieve | Router
    if label:
        model = training.create_router(runtime, threshold)
        input_options = build_input_options(columns, examples, label)
        labeled_names = [*input_names, *(positives or ())]
        _fit_router(model, label, labeled_names, negatives, input_options, examples, files, output)
    else:
        model = training.create_sieve(runtime, threshold)
        input_options = build_input_options(columns, examples, get_marked_column(marked))
        names = TrainingData(positives=positives, negatives=negatives, unlabeled=input_names)
        sources = find_training_sources(names, input_options, examples, files)
        with open_transaction(
            inputs=[*chain(*sources), training.vectors, *(training.marks or ())],
            model_output=output,
            bad_record_path=files.get_bad_record_path(output),
        ) as transaction:
            datasets = sources.map(transaction.open_dataset)
            _fit_sieve(model, datasets, input_options, training.marks, marked_positives=marked)
            stage_estimator(model, output, transaction.writer)
    logger.info("%s\nSaved the model to %s.", model.cut(), output)


def _fit_router(
    router: Router,
    label_column: str,
    labeled_names: Sequence[str],
    negative_names: Sequence[str] | None,
    input_options: InputOptions,
    examples: ExampleOptions,
    files: FileOptions,
    output: str,
) -> None:
    """Fit `router`, and save it to `output`."""
    from recrush.base import get_fitted_state, stage_estimator
    from recrush.pipeline.transaction import open_transaction

    check_single_stdin(labeled_names, negative_names)
    labeled_sources = files.find_sources(labeled_names, input_options.named_columns)
    negative_sources = find_example_sources(
        negative_names, input_options, examples, files, has_corpus=True
    )
    with open_transaction(
        inputs=[*labeled_sources, *negative_sources],
        model_output=output,
        bad_record_path=files.get_bad_record_path(output),
    ) as transaction:
        labeled = transaction.open_dataset(labeled_sources)
        negatives = transaction.open_dataset(negative_sources)
        router.fit(labeled, label_column, negatives, field=input_options)
        log_fit(get_fitted_state(router), labeled, negatives=negatives)
        stage_estimator(router, output, transaction.writer)


def _fit_sieve(
    sieve: Sieve,
    datasets: TrainingData[RecordDataset],
    input_options: InputOptions,
    annotation_names: Sequence[str] | None,
    *,
    marked_positives: str | None = None,
    marked_negatives: str | None = None,
    rule: SelectionRule | None = None,
) -> None:
    """Run the two steps of `Sieve.fit`, and between them check that `rule` can be applied."""
    from recrush.base import get_fitted_state
    from recrush.labeling.annotation_file import open_annotations
    from recrush.sieve.estimator import fit_on_data, load_sieve_data

    annotations = open_annotations(annotation_names or ())
    data = load_sieve_data(
        sieve,
        datasets.positives if datasets.positives.sources else None,
        datasets.negatives,
        datasets.unlabeled,
        input_options,
        marked_positives,
        marked_negatives,
    )
    if rule is not None:
        data.check_rule(rule)
    fit_on_data(sieve, data, annotations)
    state = get_fitted_state(sieve)
    log_fit(state, datasets.unlabeled, positives=datasets.positives, negatives=datasets.negatives)


def _fit_and_rank(
    mode: FilterMode,
    names: TrainingData[Sequence[str] | None],
    *,
    marked: str | None,
    training: TrainingOptions,
    rule: SelectionRule,
    columns: ColumnOptions,
    examples: ExampleOptions,
    files: FileOptions,
    targets: RankingOutputOptions,
    runtime: RuntimeOptions,
) -> None:
    """Call `Sieve.fit`, then `run_filter` on the same corpus."""
    from recrush.base import get_fitted_state, stage_estimator
    from recrush.pipeline import config
    from recrush.pipeline.filtering import run_filter
    from recrush.pipeline.manifest import ModelReference
    from recrush.pipeline.transaction import STANDARD_STREAM, open_transaction
    from recrush.sieve.evaluation import parse_label_filter

    if targets.report == STANDARD_STREAM:
        raise RecrushError("--report must be a file, got -.")
    is_anomaly_detection = mode is config.FilterMode.ANOMALY_DETECTION
    label_filter = parse_label_filter(marked)
    input_options = build_input_options(columns, examples, get_marked_column(marked))
    sources = find_training_sources(names, input_options, examples, files)
    added_columns = config.ANOMALY_COLUMNS if is_anomaly_detection else config.FIND_COLUMNS
    outputs = config.plan_outputs(
        sources.unlabeled, targets.output, targets.rejects, columns=added_columns, link=targets.link
    )
    with open_transaction(
        inputs=[*chain(*sources), training.vectors, *(training.marks or ())],
        outputs=[*config.list_output_locations(outputs), targets.report],
        model_output=targets.save,
        bad_record_path=files.get_bad_record_path(targets.output),
    ) as transaction:
        corpus = transaction.buffer_pipes(sources.unlabeled)
        datasets = sources.map(transaction.open_dataset)
        first_pass = transaction.open_first_pass(corpus)
        sieve = training.create_sieve(runtime)
        _fit_sieve(
            sieve,
            replace(datasets, unlabeled=first_pass),
            input_options,
            training.marks,
            marked_positives=None if is_anomaly_detection else marked,
            marked_negatives=marked if is_anomaly_detection else None,
            rule=rule,
        )
        model_reference = None
        if targets.save:
            checksum = stage_estimator(sieve, targets.save, transaction.writer)
            model_reference = ModelReference(targets.save, checksum)

        state = get_fitted_state(sieve)
        filter_config = config.FilterConfig(
            mode,
            state,
            rule,
            outputs,
            input_options,
            label_filter,
            collect_report_data=bool(targets.report),
        )
        execution = config.ExecutionConfig(runtime.workers, progress=runtime.progress)
        result = run_filter(
            filter_config,
            corpus,
            transaction,
            execution,
            model_reference,
            first_pass.change_detector,
        )
        if targets.report:
            stage_report(targets.report, state, result, rule, corpus, transaction)
