"""The arguments and options that several command groups share."""

from enum import StrEnum
from typing import Annotated

import typer
from typer.models import OptionInfo

INPUTS_HELP = "Files, directories, globs or s3:// URLs; - is stdin."
FLAG_METAVAR = " "  # Keeps the type column of --help empty for a flag.
MAX_SEED = 2**32


class Panel(StrEnum):
    """The title of a section of `--help`."""

    TRAINING = "Training"
    SELECTION = "Selection"
    INPUT = "Input"
    OUTPUT = "Output"
    COMPARISON = "Comparison"
    EXECUTION = "Execution"


class FormatName(StrEnum):
    """A value of `--format`."""

    TXT = "txt"
    JSONL = "jsonl"
    JSON = "json"
    CSV = "csv"
    TSV = "tsv"
    PARQUET = "parquet"
    XLSX = "xlsx"
    NPY = "npy"
    TMX = "tmx"
    RIS = "ris"


class QuotingName(StrEnum):
    """A value of `--quoting`."""

    MINIMAL = "minimal"
    NONE = "none"


def make_option(
    panel: Panel,
    help_text: str,
    *flags: str,
    metavar: str | None = None,
    minimum: int | None = None,
    maximum: int | None = None,
) -> OptionInfo:
    """Return the `Annotated` metadata of an option. Without `flags`, its parameter names it."""
    option: OptionInfo = typer.Option(
        *flags,
        help=help_text,
        rich_help_panel=panel.value,
        show_default=False,
        metavar=metavar,
        min=minimum,
        max=maximum,
        case_sensitive=False,
    )
    return option


Inputs = Annotated[list[str], typer.Argument(help=INPUTS_HELP)]
OptionalInputs = Annotated[list[str] | None, typer.Argument(help=INPUTS_HELP)]
ModelPath = Annotated[
    str, typer.Argument(help="A model directory from fit or find --save, or an hf:// URL.")
]

Positives = Annotated[
    list[str] | None,
    make_option(
        Panel.TRAINING, "Positive examples. Repeatable.", "--positives", "-p", metavar="PATH"
    ),
]
Negatives = Annotated[
    list[str] | None,
    make_option(
        Panel.TRAINING, "Negative examples. Repeatable.", "--negatives", "-n", metavar="PATH"
    ),
]
Marked = Annotated[
    str | None,
    make_option(
        Panel.TRAINING, "The corpus column that marks the positives.", metavar="COLUMN[=VALUE]"
    ),
]
Encoder = Annotated[
    str | None,
    make_option(
        Panel.TRAINING,
        "An encoder's hub name or directory; or wordllama for texts, fast or scratch for images.",
        metavar="NAME",
    ),
]
Steps = Annotated[
    int | None,
    make_option(
        Panel.TRAINING,
        "The number of training steps of a ranker or --network.",
        metavar="N",
        minimum=1,
    ),
]
Seed = Annotated[
    int,
    make_option(
        Panel.TRAINING, "The random seed. Default: 0.", metavar="N", minimum=0, maximum=MAX_SEED
    ),
]

Recall = Annotated[float | None, make_option(Panel.SELECTION, "The target recall, such as 0.95.")]
Precision = Annotated[
    float | None, make_option(Panel.SELECTION, "The target precision of a sieve, such as 0.9.")
]
Threshold = Annotated[float | None, make_option(Panel.SELECTION, "The highest energy to keep.")]
Share = Annotated[
    float | None,
    make_option(Panel.SELECTION, "The expected prevalence of positives, such as 0.5."),
]

Field = Annotated[
    list[str] | None,
    make_option(
        Panel.INPUT,
        "Use only this text, image or vector column. Repeatable for texts.",
        metavar="NAME",
    ),
]
ExamplesSheet = Annotated[
    str | None,
    make_option(Panel.INPUT, "The worksheet of the positives and negatives.", metavar="NAME"),
]

Output = Annotated[
    str,
    make_option(
        Panel.OUTPUT,
        "A file, whose extension selects the format, or DIR/. Default: stdout.",
        "--output",
        "-o",
        metavar="PATH",
    ),
]
FileOutput = Annotated[
    str,
    make_option(
        Panel.OUTPUT,
        "A file, whose extension selects the format. Default: stdout.",
        "--output",
        "-o",
        metavar="PATH",
    ),
]
ModelOutput = Annotated[
    str,
    make_option(
        Panel.OUTPUT, "The directory to save the model to.", "--output", "-o", metavar="MODEL"
    ),
]
Rejects = Annotated[
    str | None, make_option(Panel.OUTPUT, "The output for the rejected records.", metavar="PATH")
]
Link = Annotated[
    bool,
    make_option(
        Panel.OUTPUT,
        "Link images into DIR/ instead of copying them.",
        "--link",
        metavar=FLAG_METAVAR,
    ),
]
Save = Annotated[
    str | None, make_option(Panel.OUTPUT, "Also save the model to this directory.", metavar="MODEL")
]
Report = Annotated[
    str | None, make_option(Panel.OUTPUT, "Also write an HTML report.", metavar="FILE.html")
]

Workers = Annotated[
    int | None,
    make_option(
        Panel.EXECUTION, "The number of CPUs to use. Default: all.", metavar="N", minimum=1
    ),
]
Device = Annotated[
    str,
    make_option(
        Panel.EXECUTION, "The device for training and encoding: auto, cpu or cuda.", metavar="NAME"
    ),
]
Quiet = Annotated[
    bool,
    make_option(
        Panel.EXECUTION, "Print no progress and no summary.", "--quiet", "-q", metavar=FLAG_METAVAR
    ),
]
