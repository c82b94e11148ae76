"""The commands that read only a saved model: `info` and `export`."""

from typing import TYPE_CHECKING, Annotated

import typer

from recrush.cli import options
from recrush.cli.registry import register_command
from recrush.cli.terminal import write_line

if TYPE_CHECKING:
    from recrush.calibration.calibrator import Calibration
    from recrush.sieve.state import ScoringState

app = typer.Typer()

LISTED_RECALLS = (0.5, 0.8, 0.9, 0.95, 0.99)

AnyModelPath = Annotated[
    str, typer.Argument(help="A model directory of any type, or an hf:// URL.")
]
OnnxOutput = Annotated[
    str, typer.Option("--output", "-o", help="The file to write.", metavar="FILE.onnx")
]
Onnx = Annotated[bool, typer.Option("--onnx", help="Export to ONNX, the only format.")]


@register_command(app, "info")
def describe_model(model: AnyModelPath) -> None:
    """Describe a model's training data and its thresholds."""
    from recrush.base import get_fitted_state, load_estimator
    from recrush.serialization import storage
    from recrush.sieve.state import ScoringState

    directory = storage.locate_model(model)
    estimator = load_estimator(directory)
    state = get_fitted_state(estimator)
    format_version = storage.read_index(directory).format_version
    write_line(f"{type(estimator).__name__}, in model format {format_version}.")
    if not isinstance(state, ScoringState):
        write_line(estimator)
        return
    lines = [*_describe_inputs(state), str(estimator), "", *_tabulate_thresholds(state.calibration)]
    write_line("\n".join(lines))


@register_command(app, "export", common=("output", "recall"))
def export_model(
    model: options.ModelPath,
    *,
    output: OnnxOutput,
    onnx: Onnx = True,
    recall: options.Recall = None,
    precision: options.Precision = None,
    threshold: options.Threshold = None,
    share: options.Share = None,
    quiet: options.Quiet = False,
) -> None:
    """Export a sieve or a router as a graph that runs without PyTorch.

    recrush export model --onnx -o model.onnx
    """
    from recrush.base import load_estimator
    from recrush.integrations.onnx import export_onnx

    export_onnx(
        load_estimator(model, device="cpu"),
        output,
        recall=recall,
        precision=precision,
        threshold=threshold,
        share=share,
    )


def _describe_inputs(state: ScoringState) -> list[str]:
    from recrush.router.state import RouterState

    lines = ["Input: rows." if state.input_spec.reads_rows else "Input: text."]
    encoder_name = _get_encoder_name(state)
    if encoder_name:
        lines.append(f"Encoder: {encoder_name}.")
    if isinstance(state, RouterState):
        lines.append(f"Classes: {', '.join(map(str, state.classes))}.")
    return lines


def _get_encoder_name(state: ScoringState) -> str | None:
    from recrush.sieve.state import SieveState

    has_network = isinstance(state, SieveState) and state.network_name
    encoder = state.sentence_encoder if has_network else state.custom_encoder
    if encoder is None:
        return None if has_network or state.input_spec.reads_rows else "the built-in token table"
    files = getattr(encoder, "files", None)  # Only pretrained encoders have them.
    return str((files and files.pinned_name) or encoder.name)


def _tabulate_thresholds(calibration: Calibration) -> list[str]:
    from recrush.calibration.thresholds import (
        SelectionRule,
        compute_min_positive_count,
        format_estimate,
    )

    lines = ["--recall  threshold   estimated precision"]
    for recall in LISTED_RECALLS:
        required_count = compute_min_positive_count(recall)
        if len(calibration.positive_energies) < required_count:
            lines.append(f"{recall:<8}  requires {required_count} positives")
            continue
        cut = calibration.get_cut(SelectionRule(recall))
        precision = "unknown"
        if cut.precision is not None:
            precision = format_estimate(cut.precision, cut.precision_interval)
        lines.append(f"{recall:<8}  {cut.threshold:<10.10g}  {precision}")
    return lines
