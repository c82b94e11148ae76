"""Finding the positives and negatives of a command, and logging a fit on them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from recrush.cli.option_groups import ExampleOptions, FieldOptions, FileOptions, check_single_stdin

if TYPE_CHECKING:
    from recrush.data.dataset import RecordDataset
    from recrush.data.input_options import InputOptions
    from recrush.data.training_data import TrainingData
    from recrush.io.sources import FileSource
    from recrush.sieve.state import ScoringState

logger = logging.getLogger(__name__)


def get_marked_column(marked: str | None) -> str | None:
    """Return the column of `--marked COLUMN[=VALUE]`."""
    return marked.partition("=")[0] if marked else None


def build_input_options(
    fields: FieldOptions, examples: ExampleOptions, label_column: str | None = None
) -> InputOptions:
    """Combine the options that say how to extract items."""
    example_fields = tuple(examples.examples_field or ())
    return replace(fields.to_input_options(label_column), example_fields=example_fields)


def find_example_sources(
    names: Sequence[str] | None,
    input_options: InputOptions,
    examples: ExampleOptions,
    files: FileOptions,
    *,
    has_corpus: bool,
) -> list[FileSource]:
    """Resolve the names of positives or negatives. `files` applies only without a corpus."""
    if has_corpus:
        files = FileOptions()
    header = files.header if examples.examples_header is None else examples.examples_header
    files = replace(files, sheet=examples.examples_sheet or files.sheet, header=header)
    return files.find_sources(names, input_options.example_fields or input_options.named_columns)


def find_training_sources(
    names: TrainingData[Sequence[str] | None],
    input_options: InputOptions,
    examples: ExampleOptions,
    files: FileOptions,
) -> TrainingData[list[FileSource]]:
    """Resolve the names of a sieve's training inputs."""
    from recrush.data.training_data import TrainingData

    check_single_stdin(*names)
    corpus = files.find_sources(names.unlabeled, input_options.named_columns)
    positives, negatives = (
        find_example_sources(example_names, input_options, examples, files, has_corpus=bool(corpus))
        for example_names in (names.positives, names.negatives)
    )
    return TrainingData(positives=positives, negatives=negatives, unlabeled=corpus)


def log_fit(
    state: ScoringState,
    main_dataset: RecordDataset,
    *,
    positives: RecordDataset | None = None,
    negatives: RecordDataset | None = None,
) -> None:
    """Log how each dataset was read, and the summary of the fit."""
    from recrush.pipeline.summaries import log_dataset_notes

    model_fields = state.input_spec.fields
    log_dataset_notes(main_dataset, model_fields)
    for name, dataset in (("positives", positives), ("negatives", negatives)):
        if dataset is not None:
            log_dataset_notes(dataset, model_fields, dataset_name=name)
    logger.info(state.describe_training())
