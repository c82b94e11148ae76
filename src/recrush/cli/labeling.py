"""The `review` command."""

import logging
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recrush.cli import options
from recrush.cli.examples import (
    build_input_options,
    find_training_sources,
    get_marked_column,
    log_fit,
)
from recrush.cli.option_groups import ColumnOptions, ExampleOptions, FileOptions, RuntimeOptions
from recrush.cli.options import Panel, make_option
from recrush.cli.registry import register_command
from recrush.cli.terminal import replace_unencodable_characters, write_line
from recrush.errors import RecrushError

if TYPE_CHECKING:
    from recrush.data.item_view import ItemView
    from recrush.labeling.review import Response

logger = logging.getLogger(__name__)

app = typer.Typer()

PROMPT = "Positive? [y]es [n]o [s]kip [u]ndo [q]uit: "
MAX_SUMMARY_LENGTH = 1500

AnnotationOutput = Annotated[
    Path,
    make_option(
        Panel.OUTPUT,
        "The annotation file to create or extend. Default: marks.jsonl.",
        metavar="FILE",
    ),
]


@register_command(app, "review", common=("positives", "marked", "save", "marks"))
def review_corpus(
    inputs: options.Inputs,
    *,
    positives: options.Positives = None,
    negatives: options.Negatives = None,
    marked: options.Marked = None,
    marks: AnnotationOutput = Path("marks.jsonl"),
    save: options.Save = None,
    encoder: options.Encoder = None,
    seed: options.Seed = 0,
    columns: ColumnOptions,
    examples: ExampleOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Label the most informative items of a corpus, and refit after every ten labels.

    recrush review corpus.jsonl -p examples.txt --save model
    """
    from recrush.base import get_fitted_state
    from recrush.data.training_data import TrainingData
    from recrush.labeling.annotation_file import AnnotationFile
    from recrush.labeling.review import run_review
    from recrush.pipeline.summaries import format_count
    from recrush.pipeline.transaction import open_transaction
    from recrush.sieve.estimator import Sieve, fit_on_data, load_sieve_data

    names = TrainingData(positives=positives, negatives=negatives, unlabeled=inputs)
    if not (positives or marked):
        raise RecrushError("Give positives with --positives, or select corpus rows with --marked.")
    if any("-" in (input_names or ()) for input_names in names):
        raise RecrushError("review reads its labels from stdin, so no input can be -. Give files.")
    annotation_file = AnnotationFile(marks)
    input_options = build_input_options(columns, examples, get_marked_column(marked))
    sources = find_training_sources(names, input_options, examples, files)
    replace_unencodable_characters()
    with open_transaction(
        inputs=chain(*sources),
        outputs=[marks],
        model_output=save,
        bad_record_path=files.get_bad_record_path(save),
    ) as transaction:
        datasets = sources.map(transaction.open_dataset)
        sieve = Sieve(encoder, seed=seed, device=runtime.device, progress=runtime.progress)
        data = load_sieve_data(
            sieve,
            datasets.positives,
            datasets.negatives,
            datasets.unlabeled,
            input_options,
            marked_positives=marked,
        )
        annotations = fit_on_data(sieve, data, annotation_file.open_dataset())
        log_fit(
            get_fitted_state(sieve),
            datasets.unlabeled,
            positives=datasets.positives,
            negatives=datasets.negatives,
        )
        if save:
            sieve.save(save)
        label_count = run_review(sieve, data, annotations, annotation_file, _prompt_user, save)
    logger.info("Saved %s in %s.", format_count(label_count, "label"), marks)
    if save:
        logger.info("Saved the model to %s.", save)


def _prompt_user(view: ItemView, query_number: int) -> Response:
    """Show an item, and prompt until the input is a response or its first letter."""
    from recrush.labeling.review import Response

    write_line(f"\n{query_number}. {view.format_summary(MAX_SUMMARY_LENGTH)}")
    while True:
        try:
            text = input(PROMPT).strip().lower()
        except EOFError:
            return Response.QUIT
        for response in Response:
            if text in (response.value, response.value[0]):
                return response
