"""The `recrush paraphrase` commands."""

import logging
from typing import Annotated

import typer

from recrush.cli import options
from recrush.cli.autoencoder_common import PairField, Steps, Vectors
from recrush.cli.models import load_model
from recrush.cli.option_groups import FieldOptions, FileOptions, RuntimeOptions
from recrush.cli.options import Panel, make_option
from recrush.cli.registry import register_command

logger = logging.getLogger(__name__)

app = typer.Typer(help="Classify whether two sentences mean the same.", no_args_is_help=True)

ParaphraseModelPath = Annotated[
    str, typer.Argument(help="A model directory from paraphrase fit, or an hf:// URL.")
]
LabelColumn = Annotated[
    str | None,
    make_option(Panel.TRAINING, "The binary label: is the pair a paraphrase?", metavar="COLUMN"),
]
Encoder = Annotated[
    str | None,
    make_option(
        Panel.TRAINING,
        "A sentence encoder's hub name or directory, or a model from ae fit.",
        metavar="NAME",
    ),
]


@register_command(app, "fit", common=("output", "label"))
def fit_paraphrase(
    inputs: options.Inputs,
    output: options.ModelOutput,
    label: LabelColumn = None,
    encoder: Encoder = None,
    vectors: Vectors = None,
    steps: Steps = None,
    seed: options.Seed = 0,
    field: PairField = None,
    *,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Train on labeled sentence pairs, and save the model.

    recrush paraphrase fit pairs.csv --label same -o model
    """
    from recrush.base import stage_estimator
    from recrush.paraphrase.estimator import Paraphrase
    from recrush.paraphrase.training_data import LABEL_COLUMN_NAMES
    from recrush.pipeline.summaries import log_dataset_notes
    from recrush.pipeline.transaction import open_transaction

    input_options = FieldOptions(field).to_input_options(label)
    sources = files.find_sources(inputs, (*input_options.named_columns, *LABEL_COLUMN_NAMES))
    model = Paraphrase(
        encoder,
        vectors=vectors,
        steps=steps,
        seed=seed,
        device=runtime.device,
        progress=runtime.progress,
    )
    with open_transaction(
        inputs=[*sources, vectors],
        model_output=output,
        bad_record_path=files.get_bad_record_path(output),
    ) as transaction:
        dataset = transaction.open_dataset(sources)
        model.fit(dataset, label, field=input_options)
        stage_estimator(model, output, transaction.writer)
    log_dataset_notes(dataset)
    logger.info("%s\nSaved the model to %s.", model, output)


@register_command(app, "score", common=("output",))
def score_pairs(
    model: ParaphraseModelPath,
    inputs: options.Inputs,
    output: options.Output = "-",
    field: PairField = None,
    *,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Write every pair with the probability that it is a paraphrase.

    recrush paraphrase score model pairs.csv -o scored.csv
    """
    from recrush.base import get_fitted_state
    from recrush.data.pairs import align_text_sources
    from recrush.paraphrase.estimator import Paraphrase
    from recrush.pipeline.column_writer import append_columns

    state = get_fitted_state(load_model(model, Paraphrase, runtime.device))
    input_options = FieldOptions(field).to_input_options()
    sources = files.find_sources(inputs, input_options.named_columns or state.fields)
    append_columns(
        align_text_sources(sources),
        state.get_extractor_factory(input_options),
        lambda partition, pairs: state.compute_score_columns(pairs),
        output=output,
        model_input=model,
        bad_record_path=files.get_bad_record_path(output),
        progress=runtime.progress,
    )
