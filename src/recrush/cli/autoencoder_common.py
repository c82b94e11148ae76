"""The options, and the handling of inputs and outputs, that the `ae` commands share."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from recrush.cli.models import load_model
from recrush.cli.option_groups import FieldOptions, FileOptions, RuntimeOptions
from recrush.cli.options import FLAG_METAVAR, Panel, make_option
from recrush.cli.terminal import replace_unencodable_characters

if TYPE_CHECKING:
    from recrush.autoencoder.estimator import Autoencoder
    from recrush.autoencoder.records import Columns
    from recrush.autoencoder.state import AutoencoderState
    from recrush.data.dataset import ExtractorFactory, RecordDataset
    from recrush.data.input_options import InputOptions
    from recrush.io.sources import FileSource
    from recrush.pipeline.transaction import OutputTransaction

logger = logging.getLogger(__name__)

AutoencoderPath = Annotated[
    str, typer.Argument(help="A model directory from ae fit, or an hf:// URL.")
]
Steps = Annotated[
    int | None,
    make_option(Panel.TRAINING, "The number of training batches.", metavar="N", minimum=1),
]
Vectors = Annotated[
    str | None,
    make_option(Panel.TRAINING, "Word vectors, as GloVe or word2vec text.", metavar="FILE"),
]
Language = Annotated[
    str | None,
    make_option(Panel.INPUT, "One of the languages of a bilingual model.", metavar="NAME"),
]
Text = Annotated[
    list[str] | None, make_option(Panel.INPUT, "A text, instead of a file. Repeatable.")
]
PairField = Annotated[
    list[str] | None,
    make_option(Panel.INPUT, "A text column of the pairs. Give it twice.", metavar="NAME"),
]
Phrases = Annotated[
    bool,
    make_option(
        Panel.OUTPUT,
        "Use the phrases in the texts. Requires a recursive kind.",
        "--phrases",
        metavar=FLAG_METAVAR,
    ),
]


@dataclass(frozen=True)
class AutoencoderJob:
    """A loaded autoencoder and the inputs of one command.

    Attributes:
        autoencoder: The model, set to the language of `--language`.
        options: How to extract items from records.
        sources: The command's positional inputs.
        header_hints: Column names that help to detect a file's header row.
        model_path: Where the model was loaded from. No output may replace its files.
        files: The options for parsing files.
        progress: Whether to show progress bars.
    """

    autoencoder: Autoencoder
    options: InputOptions
    sources: list[FileSource]
    header_hints: tuple[str, ...]
    model_path: str
    files: FileOptions
    progress: bool | None

    @property
    def state(self) -> AutoencoderState:
        """The fitted state of `autoencoder`."""
        from recrush.base import get_fitted_state

        return get_fitted_state(self.autoencoder)

    def append_columns[T](
        self,
        extractor_factory: ExtractorFactory[T],
        compute_columns: Callable[[AutoencoderState, T | None], Columns],
        output: str,
    ) -> None:
        """Write every input record to `output`, with the columns that `compute_columns` returns."""
        from recrush.pipeline.column_writer import append_columns

        append_columns(
            self.sources,
            extractor_factory,
            lambda partition, items: compute_columns(self.state, items),
            output=output,
            model_input=self.model_path,
            bad_record_path=self.files.get_bad_record_path(output),
            progress=self.progress,
        )

    @contextmanager
    def open_output(
        self, output: str, other_sources: Sequence[FileSource] = ()
    ) -> Iterator[tuple[OutputTransaction, RecordDataset]]:
        """Yield a transaction for `output` and the dataset of the inputs; then log a summary."""
        from recrush.pipeline.summaries import log_dataset_notes
        from recrush.pipeline.transaction import STANDARD_STREAM, open_transaction

        replace_unencodable_characters()
        with open_transaction(
            inputs=[*self.sources, *other_sources],
            outputs=[output],
            model_input=self.model_path,
            bad_record_path=self.files.get_bad_record_path(output),
        ) as transaction:
            dataset = transaction.open_dataset(self.sources)
            yield transaction, dataset
        log_dataset_notes(dataset)
        if output != STANDARD_STREAM:
            logger.info("Wrote %s.", output)


def load_job(
    model: str,
    inputs: Sequence[str] | None = None,
    *,
    runtime: RuntimeOptions,
    fields: FieldOptions | None = None,
    files: FileOptions | None = None,
    language: str | None = None,
    label_column: str | None = None,
) -> AutoencoderJob:
    """Load the autoencoder at `model`, and resolve the input names."""
    from recrush.autoencoder.estimator import Autoencoder

    files = files or FileOptions()
    options = (fields or FieldOptions()).to_input_options(label_column)
    autoencoder = load_model(model, Autoencoder, runtime.device).in_language(language)
    header_hints = options.named_columns or (*autoencoder.columns_, *autoencoder.languages_)
    sources = files.find_sources(inputs, header_hints)
    return AutoencoderJob(
        autoencoder, options, sources, header_hints, model, files, runtime.progress
    )
