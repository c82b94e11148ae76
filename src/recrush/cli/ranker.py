"""The commands of `recrush rank`."""

import logging
import sys
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

import typer

from recrush.cli import options, terminal
from recrush.cli.models import load_model
from recrush.cli.option_groups import (
    DialectOptions,
    FileOptions,
    RuntimeOptions,
    WorkerOptions,
    check_single_stdin,
)
from recrush.cli.options import Panel, make_option
from recrush.cli.registry import OptionGroup, register_command

if TYPE_CHECKING:
    from recrush.data.dataset import Partition
    from recrush.data.dialogues import DialogueFormat, DialogueSegment
    from recrush.io.sources import FileSource

logger = logging.getLogger(__name__)
app = typer.Typer(help="Fit on conversations; choose and score replies.", no_args_is_help=True)

CHAT_GREETING = "Type a message. An empty line lets it continue, /new restarts, and /quit ends."

RankerPath = Annotated[
    str, typer.Argument(help="A directory that rank fit wrote, or an hf:// URL.")
]
Candidates = Annotated[
    list[str] | None,
    make_option(
        Panel.INPUT, "The replies to choose from. Repeatable.", "--candidates", "-c", metavar="PATH"
    ),
]
QuestionColumn = Annotated[
    str | None, make_option(Panel.INPUT, "A table's column of questions.", metavar="COLUMN")
]
AnswerColumn = Annotated[
    str | None, make_option(Panel.INPUT, "A table's column of answers.", metavar="COLUMN")
]
TopCount = Annotated[
    int | None,
    make_option(Panel.OUTPUT, "Give this many of the best replies.", minimum=1, metavar="N"),
]
Towers = Annotated[
    bool, make_option(Panel.TRAINING, "Rank single answers by two towers.", "--towers", metavar=" ")
]
TowerEncoder = Annotated[
    str | None,
    make_option(Panel.TRAINING, "An ae model that initializes the two towers.", metavar="MODEL"),
]


@dataclass(frozen=True)
class DialogueOptions(OptionGroup):
    """The options that name a table's columns of questions and answers."""

    question: QuestionColumn = None
    answer: AnswerColumn = None

    def to_dialogue_format(self, *, requires_answers: bool = True) -> DialogueFormat:
        """Return the detector of the input's layout."""
        from recrush.data.dialogues import DialogueFormat

        return DialogueFormat(self.question, self.answer, requires_answers)


@register_command(app, "fit", common=("output", "candidates", "towers"))
def fit_ranker(
    inputs: options.Inputs,
    output: options.ModelOutput,
    candidates: Candidates = None,
    towers: Towers = False,
    encoder: TowerEncoder = None,
    steps: options.Steps = None,
    seed: options.Seed = 0,
    *,
    dialogues: DialogueOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
) -> None:
    """Fit on conversations, or on questions and answers, and save the ranker.

    recrush rank fit chats.jsonl -o ranker
    """
    from recrush import Ranker
    from recrush.base import stage_estimator
    from recrush.pipeline.summaries import log_dataset_notes
    from recrush.pipeline.transaction import open_transaction

    check_single_stdin(inputs, candidates or [])
    dialogue_format = dialogues.to_dialogue_format()
    sources = files.find_sources(inputs, columns=dialogue_format.header_hints)
    candidate_sources = _find_candidate_sources(candidates, dialogue_format)
    ranker = Ranker(
        towers=encoder or towers,
        steps=steps,
        seed=seed,
        device=runtime.device,
        progress=runtime.progress,
    )
    with open_transaction(
        inputs=[*sources, *candidate_sources],
        model_output=output,
        bad_record_path=files.get_bad_record_path(output),
    ) as transaction:
        dataset = transaction.open_dataset(sources)
        texts = _read_candidates(candidate_sources, dialogue_format)
        ranker.fit(dataset, texts, question=dialogues.question, answer=dialogues.answer)
        stage_estimator(ranker, output, transaction.writer)
    log_dataset_notes(dataset)
    logger.info("%s\nSaved the model to %s.", ranker, output)


@register_command(app, "reply", common=("output", "candidates", "top"))
def write_replies(
    model: RankerPath,
    inputs: options.Inputs,
    output: options.Output = "-",
    candidates: Candidates = None,
    top: TopCount = None,
    *,
    dialogues: DialogueOptions,
    files: FileOptions,
    runtime: WorkerOptions,
) -> None:
    """Write every record, in order, with the best reply and its energy.

    recrush rank reply ranker questions.csv -o answered.csv
    """
    from recrush import Ranker
    from recrush.pipeline.column_writer import append_columns
    from recrush.ranker.columns import ReplySelector

    check_single_stdin(inputs, candidates or [])
    dialogue_format = dialogues.to_dialogue_format(requires_answers=False)
    sources = files.find_sources(inputs, columns=dialogue_format.header_hints)
    candidate_sources = _find_candidate_sources(candidates, dialogue_format)
    ranker = load_model(model, Ranker, "cpu")
    selector = ReplySelector(ranker, _read_candidates(candidate_sources, dialogue_format), top or 1)
    append_columns(
        sources,
        dialogue_format.create_extractor,
        lambda _, segments: selector.compute_columns(segments or []),
        output=output,
        model_input=model,
        other_inputs=candidate_sources,
        bad_record_path=files.get_bad_record_path(output),
        progress=runtime.progress,
    )
    if selector.recorded_count:
        logger.info("%s", selector.describe_accuracy())


@register_command(app, "score", common=("output",))
def score_replies(
    model: RankerPath,
    inputs: options.Inputs,
    output: options.Output = "-",
    *,
    dialogues: DialogueOptions,
    files: FileOptions,
    runtime: WorkerOptions,
) -> None:
    """Write every record, in order, with the energy of its own replies. Lower is better.

    recrush rank score ranker chats.jsonl -o scored.jsonl
    """
    from recrush import Ranker
    from recrush.data.dialogues import DialogueExtractor
    from recrush.pipeline.column_writer import append_columns
    from recrush.ranker.columns import compute_energy_columns

    dialogue_format = dialogues.to_dialogue_format()
    sources = files.find_sources(inputs, columns=dialogue_format.header_hints)
    ranker = load_model(model, Ranker, "cpu")

    def compute_columns(
        partition: Partition[list[DialogueSegment]], segments: list[DialogueSegment] | None
    ) -> dict[str, list[object]]:
        extractor = partition.extractor
        is_full = isinstance(extractor, DialogueExtractor) and extractor.has_full_conversations
        return compute_energy_columns(ranker, segments or [], has_full_conversations=is_full)

    append_columns(
        sources,
        dialogue_format.create_extractor,
        compute_columns,
        output=output,
        model_input=model,
        bad_record_path=files.get_bad_record_path(output),
        progress=runtime.progress,
    )


@register_command(app, "chat", common=("candidates", "top"))
def run_chat(
    model: RankerPath,
    candidates: Candidates = None,
    top: TopCount = None,
    answer: AnswerColumn = None,
    *,
    files: DialectOptions,
    runtime: WorkerOptions,
) -> None:
    """Chat with a ranker in the terminal.

    recrush rank chat ranker
    """
    from recrush import Ranker
    from recrush.data.dialogues import DialogueFormat

    dialogue_format = DialogueFormat(answer=answer)
    candidate_sources = files.find_sources(candidates, dialogue_format.header_hints)
    ranker = load_model(model, Ranker, "cpu")
    texts = _read_candidates(candidate_sources, dialogue_format)
    prompt = "> " if sys.stdin.isatty() else ""
    if prompt:
        logger.info(CHAT_GREETING)
        with suppress(ImportError):  # Where it exists, readline lets `input` edit lines.
            import_module("readline")
    terminal.replace_unencodable_characters()
    history: list[dict[str, str]] = []
    with suppress(EOFError):
        while (line := input(prompt).strip()) != "/quit":
            if line == "/new":
                history = []
                continue
            history.append({"role": "user", "content": line})
            ranking = ranker.top(history, texts, top or 1)
            best_reply, _ = ranking[0]
            history.append({"role": "assistant", "content": best_reply})
            for text, energy in ranking:
                prefix = f"{energy:6.2f}  " if top else ""
                terminal.write_line(prefix + text)


def _find_candidate_sources(
    names: list[str] | None, dialogue_format: DialogueFormat
) -> list[FileSource]:
    """Resolve `--candidates` beside another input, which the options for files describe."""
    return DialectOptions().find_sources(names, dialogue_format.header_hints)


def _read_candidates(
    sources: list[FileSource], dialogue_format: DialogueFormat
) -> list[str] | None:
    from recrush.data.dataset import RecordDataset
    from recrush.ranker.inputs import read_candidates

    return read_candidates(RecordDataset(sources), dialogue_format) if sources else None
