"""The `recrush ae` commands that compare items, words and translations."""

import logging
from dataclasses import replace
from functools import partial
from typing import Annotated

import typer

from recrush.cli import options
from recrush.cli.autoencoder_common import (
    AutoencoderPath,
    Language,
    PairField,
    Phrases,
    Text,
    load_job,
)
from recrush.cli.option_groups import FieldOptions, FileOptions, RuntimeOptions
from recrush.cli.options import Panel, make_option
from recrush.cli.registry import register_command
from recrush.errors import RecrushError

logger = logging.getLogger(__name__)

app = typer.Typer()

WordFiles = Annotated[list[str] | None, typer.Argument(help="Files with one word per line.")]
Corpora = Annotated[list[str], typer.Argument(help="Two files, directories or globs.")]
QueryFiles = Annotated[
    list[str] | None,
    make_option(Panel.INPUT, "The items whose neighbors to find.", metavar="PATH"),
]
TargetLanguage = Annotated[
    str | None, make_option(Panel.INPUT, "The language to search in.", metavar="NAME")
]
ColorColumn = Annotated[
    str | None, make_option(Panel.INPUT, "The column that colors the points.", metavar="COLUMN")
]
Top = Annotated[
    int,
    make_option(
        Panel.OUTPUT, "The number of neighbors per query. Default: 5.", metavar="N", minimum=1
    ),
]
Margin = Annotated[
    float | None,
    make_option(
        Panel.SELECTION,
        "The minimum ratio of a pair's similarity to that of its neighbors. Default: 1.35.",
        metavar="M",
    ),
]
PageOutput = Annotated[
    str, make_option(Panel.OUTPUT, "The file to write.", "--output", "-o", metavar="FILE.html")
]
VectorOutput = Annotated[
    str, make_option(Panel.OUTPUT, "The file to write.", "--output", "-o", metavar="FILE")
]


@register_command(app, "neighbours", common=("text", "queries", "top", "output"))
def find_neighbors(
    model: AutoencoderPath,
    inputs: options.Inputs,
    text: Text = None,
    queries: QueryFiles = None,
    top: Top = 5,
    output: options.FileOutput = "-",
    language: Language = None,
    into: TargetLanguage = None,
    phrases: Phrases = False,
    *,
    fields: FieldOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Write the nearest records of each query.

    recrush ae neighbours model sentences.txt --text "prices rose"
    """
    from recrush.autoencoder.record_search import Queries, search_phrases, search_records
    from recrush.autoencoder.records import write_results
    from recrush.autoencoder.state import Capability
    from recrush.io.readers.in_memory import create_sources
    from recrush.pipeline.summaries import log_skips

    job = load_job(model, inputs, fields=fields, files=files, runtime=runtime)
    query_state = job.state.with_language(language)
    corpus_state = job.state.with_language(into)
    if phrases:
        job.state.require_capability(Capability.PHRASES)
    search = search_phrases if phrases else search_records
    query_sources = files.find_secondary_sources(queries, inputs, job.header_hints)
    with job.open_output(output, query_sources) as (transaction, corpus):
        query_dataset = transaction.open_dataset([*create_sources(text or None), *query_sources])
        encoded_queries = Queries.from_dataset(query_state, query_dataset, job.options, top)
        log_skips(query_dataset, dataset_name="queries")
        records = search(encoded_queries, corpus_state, corpus, job.options)
        write_results(records, output, transaction.writer)


@register_command(app, "map", common=("output", "label"))
def write_map(
    model: AutoencoderPath,
    inputs: options.Inputs,
    output: PageOutput,
    label: ColorColumn = None,
    *,
    fields: FieldOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Write an HTML scatter plot in which similar items are close.

    recrush ae map model posts.csv --label topic -o map.html
    """
    from recrush.autoencoder.visualization import compute_2d_embedding, render_map, sample_map_input

    job = load_job(model, inputs, label_column=label, fields=fields, files=files, runtime=runtime)
    with job.open_output(output) as (transaction, dataset):
        map_input = sample_map_input(job.state, dataset, job.options)
        points = compute_2d_embedding(
            job.state, map_input.items, seed=job.autoencoder.seed, progress=runtime.progress
        )
        page = render_map(job.state, map_input, points)
        transaction.write_page(output, page)


@register_command(app, "words", common=("text", "language", "top", "output"))
def find_words(
    model: AutoencoderPath,
    inputs: WordFiles = None,
    text: Text = None,
    language: Language = None,
    into: TargetLanguage = None,
    top: Top = 5,
    output: options.FileOutput = "-",
    field: options.Field = None,
    *,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Write the nearest words of each word; for a bilingual model, its translations.

    recrush ae words model --text dog --language en
    """
    from recrush.autoencoder.records import find_word_records, write_results

    fields = FieldOptions(field)
    job = load_job(model, inputs, language=language, fields=fields, files=files, runtime=runtime)
    with job.open_output(output) as (transaction, dataset):
        words = [*(text or ()), *job.state.read_texts(dataset, job.options).texts]
        write_results(find_word_records(job.state, words, top, into), output, transaction.writer)


@register_command(app, "export", common=("output", "language"))
def export_word_vectors(
    model: AutoencoderPath,
    output: VectorOutput,
    language: Language = None,
    quiet: options.Quiet = False,
) -> None:
    """Write the model's word vectors in word2vec's text format.

    recrush ae export model --language de -o de.vec
    """
    from recrush.nn.collators.word_vectors import write_word_vectors
    from recrush.pipeline.transaction import STANDARD_STREAM, open_transaction

    job = load_job(model, language=language, runtime=RuntimeOptions(quiet=quiet))
    if output == STANDARD_STREAM:
        raise RecrushError("--output must be a file; word vectors are not written to stdout.")
    with open_transaction(outputs=[output], model_input=model) as transaction:
        words, vectors = job.autoencoder.word_vectors()
        write_word_vectors(words, vectors, transaction.writer.stage_file(output))
    logger.info("Wrote the vectors of %s words to %s.", f"{len(words):,}", output)


@register_command(app, "pairs", common=("output",))
def score_translations(
    model: AutoencoderPath,
    inputs: options.Inputs,
    output: options.Output = "-",
    field: PairField = None,
    *,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Write every pair with its similarity, and whether to keep it as a translation.

    recrush ae pairs model corpus.en corpus.de -o scored.tsv
    """
    from recrush.autoencoder.bitext import create_pair_extractor
    from recrush.autoencoder.records import compute_similarity_columns
    from recrush.autoencoder.state import Capability
    from recrush.data.pairs import align_text_sources

    job = load_job(model, inputs, fields=FieldOptions(field), files=files, runtime=runtime)
    job.state.require_capability(Capability.BILINGUAL_OPERATIONS)
    job = replace(job, sources=align_text_sources(job.sources))
    extractor_factory = partial(create_pair_extractor, job.state, job.options)
    job.append_columns(extractor_factory, compute_similarity_columns, output)


@register_command(app, "mine", common=("output", "margin"))
def mine_translations(
    model: AutoencoderPath,
    inputs: Corpora,
    output: options.FileOutput = "-",
    margin: Margin = None,
    field: options.Field = None,
    *,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Write the translations that two corpora contain, highest margin first.

    recrush ae mine model english.txt german.txt -o pairs.tsv
    """
    from recrush.autoencoder.bitext import DEFAULT_MARGIN
    from recrush.autoencoder.records import mine_records, write_results
    from recrush.autoencoder.state import Capability
    from recrush.pipeline.summaries import log_skips

    job = load_job(model, inputs, fields=FieldOptions(field), files=files, runtime=runtime)
    job.state.require_capability(Capability.BILINGUAL_OPERATIONS)
    if len(inputs) != 2 or "-" in inputs:
        raise RecrushError(
            "ae mine takes two corpora, one per language, as files, directories or globs; "
            f"got {' '.join(inputs)}."
        )
    with job.open_output(output) as (transaction, _):
        first, second = (
            transaction.open_dataset(files.find_sources([name], job.options.named_columns))
            for name in inputs
        )
        min_margin = DEFAULT_MARGIN if margin is None else margin
        records = mine_records(job.state, first, second, job.options, min_margin)
        log_skips(first, dataset_name="first corpus")
        log_skips(second, dataset_name="second corpus")
        write_results(records, output, transaction.writer)
