"""The `recrush ae` group, and its commands that train, encode, decode and classify."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from recrush.cli import options
from recrush.cli.autoencoder_common import (
    AutoencoderPath,
    Language,
    Phrases,
    Steps,
    Text,
    Vectors,
    load_job,
)
from recrush.cli.option_groups import ColumnOptions, FieldOptions, FileOptions, RuntimeOptions
from recrush.cli.options import Panel, make_option
from recrush.cli.registry import register_command
from recrush.errors import RecrushError

logger = logging.getLogger(__name__)

app = typer.Typer(
    help="Autoencoders: embeddings, maps, nearest neighbors and generated items.",
    no_args_is_help=True,
)

# Written out, because importing the registry of kinds would load PyTorch for `--help`.
KIND_HELP = (
    "For vectors, tables, images and bags of words: linear, deep, stacked, sparse, denoising, "
    "contractive, reconstruction-contractive, vae. For texts: recurrent, deconv, skip-thought, "
    "vae, hybrid-vae, adversarial, tsdae, recursive. For translations: bivae, bilingual-recursive."
)
Kind = Annotated[str, make_option(Panel.TRAINING, KIND_HELP, metavar="NAME")]
Dimensions = Annotated[
    int | None, make_option(Panel.TRAINING, "The size of a latent vector.", metavar="N")
]
ClassColumn = Annotated[
    str | None,
    make_option(Panel.TRAINING, "Also train a classifier on these labels.", metavar="COLUMN"),
]
GroupColumn = Annotated[
    str | None,
    make_option(Panel.TRAINING, "For skip-thought: each record's document.", metavar="COLUMN"),
]
Languages = Annotated[
    str | None,
    make_option(Panel.TRAINING, "The two languages, if no columns name them.", metavar="EN,DE"),
]
Validation = Annotated[
    list[str] | None,
    make_option(
        Panel.TRAINING, "The items for early stopping. Default: 5% of the input.", metavar="PATH"
    ),
]
Encoder = Annotated[
    str | None,
    make_option(
        Panel.TRAINING, "For tsdae: the hub name or directory to fine-tune.", metavar="NAME"
    ),
]
Settings = Annotated[
    list[str] | None,
    make_option(
        Panel.TRAINING, "A hyperparameter of the kind. Repeatable.", "--set", metavar="NAME=VALUE"
    ),
]
Minutes = Annotated[
    float | None,
    make_option(Panel.TRAINING, "The time limit for training. Default: 9.5.", metavar="M"),
]
TEMPERATURE_HELP = "The sampling temperature for words; 0 decodes greedily."
DecodeTemperature = Annotated[
    float, make_option(Panel.OUTPUT, f"{TEMPERATURE_HELP} Default: 0.", metavar="T")
]
SampleTemperature = Annotated[
    float, make_option(Panel.OUTPUT, f"{TEMPERATURE_HELP} Default: 0.7.", metavar="T")
]
SampleCount = Annotated[
    int,
    make_option(Panel.OUTPUT, "The number of items. Default: 10.", "--count", "-n", metavar="N"),
]
PointCount = Annotated[
    int,
    make_option(
        Panel.OUTPUT,
        "The number of items, with both ends. Default: 7.",
        "--count",
        "-n",
        metavar="N",
    ),
]
Endpoints = Annotated[list[str] | None, typer.Argument(help="Files that contain the two items.")]


@register_command(app, "fit", common=("kind", "output", "dimensions"))
def fit_autoencoder(
    inputs: options.Inputs,
    output: options.ModelOutput,
    kind: Kind,
    dimensions: Dimensions = None,
    label: ClassColumn = None,
    group: GroupColumn = None,
    languages: Languages = None,
    validation: Validation = None,
    vectors: Vectors = None,
    encoder: Encoder = None,
    settings: Settings = None,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: options.Seed = 0,
    *,
    columns: ColumnOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Train an autoencoder and save it. After Ctrl-C, the same command resumes.

    recrush ae fit sentences.txt --kind vae -o model
    """
    from recrush.autoencoder.estimator import DEFAULT_MINUTES, Autoencoder, create_architecture
    from recrush.autoencoder.fit_inputs import DEFAULT_VALIDATION_FRACTION
    from recrush.base import get_fitted_state, stage_estimator
    from recrush.data.pairs import align_text_sources
    from recrush.pipeline.summaries import log_dataset_notes
    from recrush.pipeline.transaction import open_transaction

    checkpoint = f"{output.rstrip('/')}.checkpoint"
    autoencoder = Autoencoder(
        kind,
        dimensions,
        classify=bool(label),
        vectors=vectors,
        encoder=encoder,
        settings=parse_settings(settings or ()),
        steps=steps,
        minutes=DEFAULT_MINUTES if minutes is None else minutes,
        checkpoint=checkpoint,
        seed=seed,
        device=runtime.device,
        progress=runtime.progress,
    )
    architecture = create_architecture(autoencoder)
    if group and (label or not architecture.predicts_context):
        raise RecrushError("--group requires --kind skip-thought, which takes no --label.")

    language_names = [name.strip() for name in languages.split(",")] if languages else []
    input_options = columns.to_input_options(label or group)
    header_hints = input_options.named_columns or tuple(language_names)
    sources = files.find_sources(inputs, header_hints)
    validation_sources = files.find_secondary_sources(validation, inputs, header_hints)
    if architecture.is_bilingual:
        column_names = language_names if len(language_names) == 2 else []
        sources = align_text_sources(sources, column_names)
        validation_sources = align_text_sources(validation_sources, column_names)

    with open_transaction(
        inputs=[*sources, *validation_sources, vectors],
        model_output=output,
        bad_record_path=files.get_bad_record_path(output),
    ) as transaction:
        dataset = transaction.open_dataset(sources)
        validation_dataset = transaction.open_dataset(validation_sources)
        try:
            autoencoder.fit(
                dataset,
                label or None,
                groups=group or None,
                languages=language_names,
                validation=validation_dataset if validation else DEFAULT_VALIDATION_FRACTION,
                field=input_options,
            )
        except BaseException as error:
            is_interrupt = not isinstance(error, Exception)
            if is_interrupt and Path(checkpoint).exists():
                logger.info("Run the same command to resume from %s.", checkpoint)
            raise
        stage_estimator(autoencoder, output, transaction.writer)
    log_dataset_notes(dataset, get_fitted_state(autoencoder).input_spec.fields)
    logger.info("%s\nSaved the model to %s.", autoencoder, output)


@register_command(app, "encode", common=("output",))
def encode_records(
    model: AutoencoderPath,
    inputs: options.Inputs,
    output: options.FileOutput = "-",
    language: Language = None,
    phrases: Phrases = False,
    *,
    fields: FieldOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Write every record with its latent vector, or only the vectors to a .npy file.

    recrush ae encode model sentences.txt -o codes.npy
    """
    from recrush.autoencoder import records
    from recrush.autoencoder.state import Capability
    from recrush.io import formats

    job = load_job(model, inputs, language=language, fields=fields, files=files, runtime=runtime)
    if phrases:
        job.state.require_capability(Capability.PHRASES)
        with job.open_output(output) as (transaction, dataset):
            phrase_records = records.iter_phrase_records(job.state, dataset, job.options)
            records.write_results(phrase_records, output, transaction.writer)
    elif formats.get_path_format(Path(output).name) is formats.NPY:
        with job.open_output(output) as (transaction, dataset):
            latents = job.autoencoder.encode(dataset, field=job.options)
            records.write_results(latents, output, transaction.writer)
    else:
        extractor_factory = job.state.input_spec.get_extractor_factory(job.options)
        job.append_columns(extractor_factory, records.compute_latent_columns, output)


@register_command(app, "decode", common=("output",))
def decode_latents(
    model: AutoencoderPath,
    inputs: options.Inputs,
    output: options.FileOutput = "-",
    language: Language = None,
    temperature: DecodeTemperature = 0.0,
    seed: options.Seed = 0,
    field: options.Field = None,
    *,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Write one item for each latent vector that encode wrote.

    recrush ae decode model codes.npy
    """
    from recrush.autoencoder.records import read_latents, write_results

    fields = FieldOptions(field)
    job = load_job(model, inputs, language=language, fields=fields, files=files, runtime=runtime)
    with job.open_output(output) as (transaction, dataset):
        latents = read_latents(job.state, dataset, job.options)
        items = job.autoencoder.decode(latents, temperature, seed=seed)
        write_results(items, output, transaction.writer)


@register_command(app, "reconstruct", common=("output",))
def reconstruct_records(
    model: AutoencoderPath,
    inputs: options.Inputs,
    output: options.FileOutput = "-",
    language: Language = None,
    *,
    fields: FieldOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Write the reconstruction of each item.

    recrush ae reconstruct model sentences.txt
    """
    from recrush.autoencoder.records import compute_reconstruction_columns, write_results
    from recrush.autoencoder.state import Capability
    from recrush.io import formats

    job = load_job(model, inputs, language=language, fields=fields, files=files, runtime=runtime)
    job.state.require_capability(Capability.RECONSTRUCTION)
    input_spec = job.state.input_spec
    # A text is appended to its record, unless the output has no columns.
    if input_spec.reads_rows or formats.get_path_format(Path(output).name) is formats.TXT:
        with job.open_output(output) as (transaction, dataset):
            items = job.autoencoder.reconstruct(dataset, field=job.options)
            write_results(items, output, transaction.writer)
    else:
        extractor_factory = input_spec.get_extractor_factory(job.options)
        job.append_columns(extractor_factory, compute_reconstruction_columns, output)


@register_command(app, "sample", common=("output", "count"))
def sample_items(
    model: AutoencoderPath,
    output: options.FileOutput = "-",
    count: SampleCount = 10,
    temperature: SampleTemperature = 0.7,
    seed: options.Seed = 0,
    *,
    runtime: RuntimeOptions,
) -> None:
    """Generate new items.

    recrush ae sample model --count 20
    """
    from recrush.autoencoder.records import write_results

    job = load_job(model, runtime=runtime)
    with job.open_output(output) as (transaction, _):
        items = job.autoencoder.sample(count, temperature, seed=seed)
        write_results(items, output, transaction.writer)


@register_command(app, "interpolate", common=("text", "output", "count"))
def interpolate_items(
    model: AutoencoderPath,
    inputs: Endpoints = None,
    text: Text = None,
    output: options.FileOutput = "-",
    language: Language = None,
    count: PointCount = 7,
    *,
    fields: FieldOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Decode evenly spaced points between the latent vectors of two items.

    recrush ae interpolate model --text "it rained" --text "prices rose"
    """
    from recrush.autoencoder.operations import interpolate_latents
    from recrush.autoencoder.records import encode_endpoints, write_results
    from recrush.io.readers.in_memory import create_sources

    job = load_job(model, inputs, language=language, fields=fields, files=files, runtime=runtime)
    with job.open_output(output) as (transaction, _):
        dataset = transaction.open_dataset([*create_sources(text or None), *job.sources])
        endpoints = encode_endpoints(job.state, dataset, job.options)
        items = interpolate_latents(job.state, endpoints, count, job.autoencoder.seed)
        write_results(items, output, transaction.writer)


@register_command(app, "predict", common=("output",))
def predict_labels(
    model: AutoencoderPath,
    inputs: options.Inputs,
    output: options.FileOutput = "-",
    *,
    fields: FieldOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Write every record with the classifier's label and confidence.

    recrush ae predict model reviews.csv -o labeled.csv
    """
    from recrush.autoencoder.records import compute_prediction_columns

    job = load_job(model, inputs, fields=fields, files=files, runtime=runtime)
    job.state.require_classes()
    extractor_factory = job.state.input_spec.get_extractor_factory(job.options)
    job.append_columns(extractor_factory, compute_prediction_columns, output)


def parse_settings(assignments: Sequence[str]) -> dict[str, bool | int | float | str]:
    """Parse the values of `--set`. A value that is not valid JSON is a string."""
    settings = {}
    for assignment in assignments:
        name, separator, value = assignment.partition("=")
        if not separator:
            raise RecrushError(
                f"--set takes NAME=VALUE, such as --set noise=0.5, got {assignment!r}."
            )
        name = name.strip().lower().replace("-", "_")
        value = value.strip().lower()
        try:
            # JSON requires a digit before the decimal point.
            settings[name] = json.loads(f"0{value}" if value.startswith(".") else value)
        except ValueError:
            settings[name] = value
    return settings
