"""The commands `reuse` and `reuse index`."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from recrush.cli import options
from recrush.cli.option_groups import DialectOptions, RuntimeOptions
from recrush.cli.options import FLAG_METAVAR, Panel, make_option
from recrush.cli.registry import register_command
from recrush.cli.terminal import replace_unencodable_characters
from recrush.errors import RecrushError

if TYPE_CHECKING:
    from recrush.io.documents.document import DocumentError
    from recrush.reuse.document_source import DocumentSource

logger = logging.getLogger(__name__)
app = typer.Typer()

MAX_LOGGED_PROBLEM_COUNT = 10

_DOCUMENTS_HELP = "text, Markdown, HTML, docx or PDF files, a directory of them, or records"

Suspects = Annotated[str, typer.Argument(help=f"The documents to check: {_DOCUMENTS_HELP}.")]
Sources = Annotated[
    list[str] | None,
    typer.Argument(
        help="The possible sources: documents, or one index. Default: the other suspects.",
        show_default=False,
    ),
]
IndexedSources = Annotated[list[str], typer.Argument(help=f"The sources: {_DOCUMENTS_HELP}.")]
EachOther = Annotated[
    bool,
    make_option(
        Panel.COMPARISON,
        "Also compare the suspects with each other.",
        "--each-other",
        metavar=FLAG_METAVAR,
    ),
]
Ignore = Annotated[
    list[str] | None,
    make_option(
        Panel.COMPARISON,
        "A template that all suspects share, such as the assignment. Repeatable.",
        metavar="PATH",
    ),
]
Encoder = Annotated[
    str | None,
    make_option(
        Panel.COMPARISON,
        "A sentence encoder's hub name or directory, or a saved autoencoder.",
        metavar="NAME",
    ),
]
MinWords = Annotated[
    int | None,
    make_option(
        Panel.COMPARISON, "The minimum words in a match. Default: 20.", metavar="N", minimum=5
    ),
]
SummaryOutput = Annotated[
    str | None, make_option(Panel.OUTPUT, "Also write one row per suspect.", metavar="FILE.csv")
]
PrintableOutput = Annotated[
    str | None,
    make_option(Panel.OUTPUT, "Also write one printable HTML page per suspect.", metavar="DIR"),
]
PanOutput = Annotated[
    str | None, make_option(Panel.OUTPUT, "Also write the matches as PAN XML.", metavar="DIR")
]
IndexOutput = Annotated[
    str,
    make_option(Panel.OUTPUT, "The index to create or extend.", "--output", "-o", metavar="INDEX"),
]
Cache = Annotated[
    bool,
    make_option(
        Panel.EXECUTION, "Cache a pretrained encoder's vectors on disk.", "--cache/--no-cache"
    ),
]


@dataclass(frozen=True)
class DocumentOptions(DialectOptions):
    """How to read documents."""

    field: Annotated[
        list[str] | None,
        make_option(Panel.INPUT, "For records, the field of the text.", metavar="NAME"),
    ] = None
    id: Annotated[
        str | None,
        make_option(Panel.INPUT, "For records, the field of the id.", "--id", metavar="NAME"),
    ] = None

    def find_documents(self, names: Sequence[str]) -> DocumentSource:
        """Resolve the names of files, directories and globs."""
        from recrush.reuse.document_source import DocumentSource

        source = DocumentSource.from_names(names, self.field or (), self.id, self.to_read_options())
        source.check_no_saved_model()
        return source


@register_command(app, "reuse", common=("output", "report", "each_other", "ignore"))
def find_reused_passages(
    suspects: Suspects,
    sources: Sources = None,
    each_other: EachOther = False,
    ignore: Ignore = None,
    encoder: Encoder = None,
    min_words: MinWords = None,
    output: options.FileOutput = "-",
    report: options.Report = None,
    summary: SummaryOutput = None,
    printable: PrintableOutput = None,
    pan: PanOutput = None,
    *,
    documents: DocumentOptions,
    cache: Cache = True,
    runtime: RuntimeOptions,
) -> None:
    """Find copied, reworded and translated passages.

    recrush reuse essays/ sources/ -o matches.jsonl --report report.html
    """
    from recrush.pipeline.transaction import open_transaction
    from recrush.reuse.index import find_saved_index
    from recrush.reuse.outputs import OutputPaths
    from recrush.reuse.result import check_any_compared, stage_outputs
    from recrush.reuse.search import DEFAULT_MIN_WORDS, IncompleteComparisonWarning, find_reuse

    source_names = sources or []
    suspect_documents = documents.find_documents([suspects])
    templates = DocumentOptions(encoding=documents.encoding).find_documents(ignore or [])
    index = find_saved_index(source_names[0], runtime.device) if len(source_names) == 1 else None
    index_path = source_names[0] if index else None
    source_documents = documents.find_documents([] if index else source_names)
    input_paths = [*suspect_documents.paths, *templates.paths, *source_documents.paths]
    outputs = OutputPaths(output, summary, report, printable, pan)
    outputs.check_directories(input_paths, index_path)

    replace_unencodable_characters()
    with (
        open_transaction(
            inputs=input_paths, outputs=outputs.list_paths(), model_input=index_path
        ) as transaction,
        warnings.catch_warnings(action="ignore", category=IncompleteComparisonWarning),
    ):
        result = find_reuse(
            suspect_documents,
            index or (source_documents if source_names else None),
            each_other=each_other,
            ignore=templates,
            encoder=encoder,
            min_words=min_words or DEFAULT_MIN_WORDS,
            cache=cache,
            workers=runtime.worker_count,
            device=runtime.device,
            progress=runtime.progress,
        )
        _log_notes(suspect_documents, source_documents, templates)
        _log_problems(result.problems)
        check_any_compared(result)
        stage_outputs(result, outputs, transaction.writer)
    logger.info("%s", result)
    if outputs.list_paths():
        logger.info("Wrote %s.", ", ".join(outputs.list_paths()))


@register_command(app, "reuse index", common=("output",))
def index_sources(
    sources: IndexedSources,
    output: IndexOutput,
    encoder: Encoder = None,
    *,
    documents: DocumentOptions,
    cache: Cache = True,
    runtime: RuntimeOptions,
) -> None:
    """Create an index of sources for reuse, or add to one.

    recrush reuse index library/ -o library.index
    """
    from recrush.pipeline.transaction import open_transaction
    from recrush.reuse.index import list_index_errors, open_or_create_index
    from recrush.serialization.storage import get_model_signature

    source_documents = documents.find_documents(sources)
    earlier_signature = get_model_signature(output)
    index = open_or_create_index(output, encoder, runtime.device)
    index.set_params(cache=cache, workers=runtime.worker_count, progress=runtime.progress)
    earlier_errors = set(list_index_errors(index))
    with open_transaction(inputs=source_documents.paths, model_output=output):
        index.add(source_documents)
        if get_model_signature(output) != earlier_signature:  # Saving would drop its additions.
            raise RecrushError(f"Another process changed {output}. Run the command again.")
        index.save(output)
    _log_notes(source_documents)
    _log_problems([error for error in list_index_errors(index) if error not in earlier_errors])
    logger.info("%s\nSaved the index to %s.", index, output)


def _log_notes(*sources: DocumentSource) -> None:
    from recrush.pipeline.summaries import log_dataset_notes

    for source in sources:
        for dataset in source.datasets:
            log_dataset_notes(dataset, known_fields=["text"])


def _log_problems(problems: Sequence[DocumentError]) -> None:
    for problem in problems[:MAX_LOGGED_PROBLEM_COUNT]:
        logger.warning("%s.", problem)
    if len(problems) > MAX_LOGGED_PROBLEM_COUNT:
        logger.warning("%s more not shown.", f"{len(problems) - MAX_LOGGED_PROBLEM_COUNT:,}")
