"""Options that always occur together, and their conversion to library objects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Annotated

from recrush.cli import options
from recrush.cli.options import FLAG_METAVAR, FormatName, Panel, QuotingName, make_option
from recrush.cli.registry import OptionGroup
from recrush.errors import RecrushError

if TYPE_CHECKING:
    from recrush import Router, Sieve
    from recrush.calibration.thresholds import SelectionRule
    from recrush.data.input_options import InputOptions
    from recrush.io.read_options import ReadOptions
    from recrush.io.sources import FileSource
    from recrush.utils.filesystem import Location


def check_single_stdin(*name_lists: Sequence[str] | None) -> None:
    """Raise `RecrushError` if `-` occurs more than once in the lists of input names."""
    stdin_count = list(chain.from_iterable(names or () for names in name_lists)).count("-")
    if stdin_count > 1:
        raise RecrushError(f"Only one input can be stdin, but - was given {stdin_count} times.")


@dataclass(frozen=True)
class FieldOptions(OptionGroup):
    """How a fitted model extracts items from records."""

    field: options.Field = None
    day_first: Annotated[
        bool | None,
        make_option(
            Panel.INPUT,
            "The order of day and month in 01/02/2024, if no other date determines it.",
            "--day-first/--month-first",
        ),
    ] = None

    def to_input_options(self, label_column: str | None = None) -> InputOptions:
        """Return the library's form of these options. `label_column` is never a feature."""
        from recrush.data.input_options import InputOptions

        return InputOptions(
            fields=tuple(self.field or ()), day_first=self.day_first, label_column=label_column
        )


@dataclass(frozen=True)
class ColumnOptions(FieldOptions):
    """Which columns a fit uses, and their types."""

    column: Annotated[
        list[str] | None,
        make_option(
            Panel.INPUT,
            "A column's type: number, category, boolean, date, text, vector or image. Repeatable.",
            metavar="NAME=TYPE",
        ),
    ] = None
    drop: Annotated[
        list[str] | None,
        make_option(Panel.INPUT, "A column to ignore. Repeatable.", metavar="NAME"),
    ] = None

    def to_input_options(self, label_column: str | None = None) -> InputOptions:
        """Return the library's form of these options. `label_column` is never a feature."""
        column_types = tuple(self.parse_column_types().items())
        return replace(super().to_input_options(label_column), column_types=column_types)

    def parse_column_types(self) -> dict[str, str]:
        """Return the types that `--column` and `--drop` give, by column name."""
        column_types = {}
        for assignment in self.column or ():
            name, _, column_type = assignment.rpartition("=")
            if not name:
                raise RecrushError(
                    f"--column takes NAME=TYPE, such as --column zip=category, got {assignment!r}."
                )
            column_types[name] = column_type.strip().lower()
        return column_types | dict.fromkeys(self.drop or (), "ignore")


@dataclass(frozen=True)
class ExampleOptions(OptionGroup):
    """How to read positives and negatives whose layout differs from the corpus's."""

    examples_field: Annotated[
        list[str] | None,
        make_option(
            Panel.INPUT,
            "The field of the positives and negatives, if it differs from the corpus's.",
            metavar="NAME",
        ),
    ] = None
    examples_sheet: options.ExamplesSheet = None
    examples_header: Annotated[
        bool | None,
        make_option(
            Panel.INPUT,
            "Whether the positives and negatives have a header. Default: detected.",
            "--examples-header/--no-examples-header",
        ),
    ] = None


@dataclass(frozen=True)
class DialectOptions(OptionGroup):
    """What overrides the detection of a file's layout."""

    sheet: Annotated[
        str | None, make_option(Panel.INPUT, "The worksheet to read.", metavar="NAME")
    ] = None
    encoding: Annotated[
        str | None,
        make_option(Panel.INPUT, "The input's text encoding. Default: detected.", metavar="NAME"),
    ] = None
    header: Annotated[
        bool | None,
        make_option(
            Panel.INPUT,
            "Whether a table's first row names its columns. Default: detected.",
            "--header/--no-header",
        ),
    ] = None
    quoting: Annotated[
        QuotingName | None,
        make_option(
            Panel.INPUT,
            "minimal if quotes may enclose a CSV or TSV cell, or none. Default: detected.",
            "--quoting",
            metavar="NAME",
        ),
    ] = None

    def to_read_options(self, columns: Sequence[str] = ()) -> ReadOptions:
        """Return the library's form of these options. `columns` help to detect a header row."""
        from recrush.io.read_options import Quoting, ReadOptions

        return ReadOptions(
            sheet=self.sheet,
            encoding=self.encoding,
            columns=tuple(columns),
            header=self.header,
            quoting=Quoting(self.quoting) if self.quoting else None,
        )

    def find_sources(
        self, names: Sequence[str] | None, columns: Sequence[str] = ()
    ) -> list[FileSource]:
        """Resolve input names. `columns` are names that help to detect a header row."""
        from recrush.io.sources import find_sources

        check_single_stdin(names)
        return find_sources(names or (), self.to_read_options(columns))


@dataclass(frozen=True)
class FileOptions(DialectOptions):
    """How to parse input files."""

    format: Annotated[
        FormatName | None,
        make_option(
            Panel.INPUT,
            f"The input's format, if its extension does not give it: {', '.join(FormatName)}.",
            "--format",
            metavar="NAME",
        ),
    ] = None
    skip_bad: Annotated[
        bool,
        make_option(
            Panel.INPUT,
            "Write unreadable records to OUTPUT.bad.jsonl and continue.",
            "--skip-bad",
            metavar=FLAG_METAVAR,
        ),
    ] = False

    def to_read_options(self, columns: Sequence[str] = ()) -> ReadOptions:
        """Return the library's form of these options. `columns` help to detect a header row."""
        format_name = self.format.value if self.format else None
        return replace(super().to_read_options(columns), format=format_name)

    def find_secondary_sources(
        self, names: Sequence[str] | None, main_names: Sequence[str], columns: Sequence[str] = ()
    ) -> list[FileSource]:
        """Resolve the names of `--validation` or `--queries`, which are parsed like the input.

        `--format` does not override a known extension that none of `main_names` has.
        """
        from recrush.io.formats import get_path_format

        check_single_stdin(names, main_names)
        overridden_formats = [None, *map(get_path_format, main_names)]
        sources = []
        for name in names or ():
            is_overridden = get_path_format(name) in overridden_formats
            files = self if is_overridden else replace(self, format=None)
            sources += files.find_sources([name], columns)
        return sources

    def get_bad_record_path(self, output: str | None) -> Location | None:
        """Return the file for the bad records of `output`, or None without `--skip-bad`."""
        from recrush.io.bad_records import get_bad_records_location

        return get_bad_records_location(output) if self.skip_bad else None


@dataclass(frozen=True)
class SelectionOptions(OptionGroup):
    """Which records to keep."""

    recall: options.Recall = None
    precision: options.Precision = None
    top: Annotated[
        int | None, make_option(Panel.SELECTION, "Keep this many records, across all inputs.")
    ] = None
    fraction: Annotated[
        float | None, make_option(Panel.SELECTION, "Keep this fraction of all inputs, such as 0.1.")
    ] = None
    threshold: options.Threshold = None
    share: options.Share = None

    def to_rule(self, *, is_router: bool = False) -> SelectionRule:
        """Return the library's form of these options."""
        from recrush.calibration.thresholds import SelectionRule

        create_rule = SelectionRule.for_router if is_router else SelectionRule
        return create_rule(
            recall=self.recall,
            top=self.top,
            fraction=self.fraction,
            threshold=self.threshold,
            class_prior=self.share,
            precision=self.precision,
        )


@dataclass(frozen=True)
class WorkerOptions(OptionGroup):
    """Parallelism and verbosity."""

    workers: options.Workers = None
    quiet: options.Quiet = False

    @property
    def worker_count(self) -> int:
        """The value of `--workers`, or else the number of available CPUs."""
        from recrush.parallel.local import count_cpus

        return self.workers or count_cpus()

    @property
    def progress(self) -> bool | None:
        """The library's `progress` argument. None shows progress bars only in a terminal."""
        return False if self.quiet else None


@dataclass(frozen=True)
class RuntimeOptions(WorkerOptions):
    """Parallelism, verbosity and the PyTorch device."""

    device: options.Device = "auto"


@dataclass(frozen=True)
class TrainingOptions(OptionGroup):
    """The hyperparameters of a sieve, and its annotations."""

    marks: Annotated[
        list[str] | None,
        make_option(
            Panel.TRAINING, "Annotations from a review or a report. Repeatable.", metavar="FILE"
        ),
    ] = None
    encoder: options.Encoder = None
    network: Annotated[
        str | None,
        make_option(
            Panel.TRAINING,
            "conv2d, conv1d, gru, layer notation, or an autoencoder kind.",
            metavar="NAME",
        ),
    ] = None
    vectors: Annotated[
        str | None,
        make_option(Panel.TRAINING, "GloVe or word2vec text file, for --network.", metavar="FILE"),
    ] = None
    steps: options.Steps = None
    margin: Annotated[
        float | None,
        make_option(Panel.TRAINING, "The energy to which training raises negatives.", metavar="M"),
    ] = None
    seed: options.Seed = 0

    def create_sieve(self, runtime: RuntimeOptions, threshold: float | None = None) -> Sieve:
        """Return an unfitted sieve."""
        from recrush import Sieve

        return Sieve(
            self.encoder,
            network=self.network,
            vectors=self.vectors,
            steps=self.steps,
            margin=self.margin,
            threshold=threshold,
            seed=self.seed,
            device=runtime.device,
            progress=runtime.progress,
        )

    def create_router(self, runtime: RuntimeOptions, threshold: float | None = None) -> Router:
        """Return an unfitted router, after checking that no option of sieves was given."""
        from recrush import Router

        sieve_options = {
            "--network": self.network,
            "--vectors": self.vectors,
            "--steps": self.steps,
            "--margin": self.margin,
            "--threshold": threshold,
            "--marks": self.marks or None,
        }
        for flag, value in sieve_options.items():
            if value is not None:
                raise RecrushError(f"A router takes no {flag}. Omit it, or omit --label.")
        return Router(
            self.encoder, seed=self.seed, device=runtime.device, progress=runtime.progress
        )
