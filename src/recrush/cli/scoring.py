"""The commands that apply a threshold to files: `score`, `filter` and `cut`."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from recrush.cli import options
from recrush.cli.models import load_scoring_model
from recrush.cli.option_groups import (
    FieldOptions,
    FileOptions,
    RuntimeOptions,
    SelectionOptions,
    WorkerOptions,
)
from recrush.cli.options import Panel, make_option
from recrush.cli.registry import register_command
from recrush.pipeline.early_start import start_workers_early

if TYPE_CHECKING:
    from recrush.io.sources import FileSource
    from recrush.pipeline.config import ExecutionConfig, FilterConfig
    from recrush.pipeline.manifest import ModelReference

app = typer.Typer()

Ray = Annotated[
    str | None,
    make_option(
        Panel.EXECUTION, "Run on this Ray cluster: HOST:PORT, auto or local.", metavar="ADDRESS"
    ),
]
ScoringModel = Annotated[
    str | None,
    make_option(
        Panel.SELECTION,
        "The model that scored the input, for any rule but --top, --fraction and --threshold.",
        "--model",
        metavar="MODEL",
    ),
]


@register_command(app, "score", common=("output", "recall"))
def score_records(
    model: options.ModelPath,
    inputs: options.Inputs,
    *,
    output: options.Output = "-",
    selection: SelectionOptions,
    fields: FieldOptions,
    files: FileOptions,
    runtime: RuntimeOptions,
    ray: Ray = None,
) -> None:
    """Write every record, in order, with its energy, probability and keep flag.

    recrush score model corpus.csv -o scored.csv
    """
    with _start_local_workers(inputs, ray):
        from recrush.pipeline.column_writer import plan_scored_output
        from recrush.pipeline.config import (
            ExecutionConfig,
            FilterConfig,
            FilterMode,
            OutputSpec,
            RecordSubset,
        )

        input_options = fields.to_input_options()
        loaded = load_scoring_model(model, _get_driver_device(runtime, ray))
        rule = selection.to_rule(is_router=loaded.is_router)
        sources = files.find_sources(inputs, loaded.get_header_hints(input_options))
        plan = plan_scored_output(output, sources)
        outputs = [OutputSpec(plan, RecordSubset.ALL, loaded.state.SCORE_COLUMNS)]
        config = FilterConfig(FilterMode.INFERENCE, loaded.state, rule, outputs, input_options)
        execution = ExecutionConfig(runtime.workers, ray, runtime.device, runtime.progress)
        _run_in_transaction(config, sources, execution, loaded.reference, files, output)


@register_command(app, "filter", common=("output", "recall", "top", "rejects"))
def filter_records(
    model: options.ModelPath,
    inputs: options.Inputs,
    *,
    selection: SelectionOptions,
    fields: FieldOptions,
    files: FileOptions,
    output: options.Output = "-",
    rejects: options.Rejects = None,
    link: options.Link = False,
    runtime: RuntimeOptions,
    ray: Ray = None,
) -> None:
    """Write the kept records, unchanged and in order.

    recrush filter model 'shards/*.jsonl.gz' -o kept/
    """
    with _start_local_workers(inputs, ray):
        from recrush.pipeline.config import ExecutionConfig, FilterConfig, FilterMode, plan_outputs

        input_options = fields.to_input_options()
        loaded = load_scoring_model(model, _get_driver_device(runtime, ray))
        rule = selection.to_rule(is_router=loaded.is_router)
        sources = files.find_sources(inputs, loaded.get_header_hints(input_options))
        outputs = plan_outputs(sources, output, rejects, link=link)
        config = FilterConfig(FilterMode.INFERENCE, loaded.state, rule, outputs, input_options)
        execution = ExecutionConfig(runtime.workers, ray, runtime.device, runtime.progress)
        _run_in_transaction(config, sources, execution, loaded.reference, files, output)


@register_command(app, "cut", common=("output", "top", "threshold", "model"))
def reselect_records(
    inputs: options.Inputs,
    *,
    model: ScoringModel = None,
    selection: SelectionOptions,
    field: options.Field = None,
    files: FileOptions,
    output: options.Output = "-",
    rejects: options.Rejects = None,
    runtime: WorkerOptions,
) -> None:
    """Apply another threshold to the output of score or find, without rescoring.

    recrush cut scored.csv --top 100 -o best.csv
    """
    from recrush.pipeline.config import ExecutionConfig, FilterConfig, FilterMode, plan_outputs

    input_options = FieldOptions(field).to_input_options()
    loaded = load_scoring_model(model, "cpu") if model else None
    rule = selection.to_rule(is_router=loaded is not None and loaded.is_router)
    header_hints = loaded.get_header_hints(input_options) if loaded else input_options.named_columns
    sources = files.find_sources(inputs, header_hints)
    updated_columns: tuple[str, ...] = ("label", "keep")
    if loaded and rule.class_prior:
        updated_columns += ("probability",)
    outputs = plan_outputs(sources, output, rejects, columns=updated_columns)
    state = loaded.state if loaded else None
    config = FilterConfig(FilterMode.SAVED_SCORES, state, rule, outputs, input_options)
    execution = ExecutionConfig(runtime.workers, progress=runtime.progress)
    model_reference = loaded.reference if loaded else None
    _run_in_transaction(config, sources, execution, model_reference, files, output)


def _start_local_workers(
    inputs: Sequence[str], ray_address: str | None
) -> AbstractContextManager[None]:
    return nullcontext() if ray_address else start_workers_early(inputs)


def _get_driver_device(runtime: RuntimeOptions, ray_address: str | None) -> str:
    """Return this process's device. Ray workers move the model to their own."""
    return "cpu" if ray_address else runtime.device


def _run_in_transaction(
    config: FilterConfig,
    sources: Sequence[FileSource],
    execution: ExecutionConfig,
    model_reference: ModelReference | None,
    files: FileOptions,
    output: str,
) -> None:
    from recrush.pipeline.config import list_output_locations
    from recrush.pipeline.filtering import run_filter
    from recrush.pipeline.transaction import open_transaction

    with open_transaction(
        inputs=sources,
        outputs=list_output_locations(config.outputs),
        model_input=model_reference.path if model_reference else None,
        bad_record_path=files.get_bad_record_path(output),
    ) as transaction:
        run_filter(config, sources, transaction, execution, model_reference)
