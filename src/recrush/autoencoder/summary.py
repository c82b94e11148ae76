"""The description of a fitted autoencoder that `str` and the model card show."""

from recrush.autoencoder.state import AutoencoderState

METRIC_TEMPLATES = {
    "energy": "energy {:.3g}",
    "bound": "NLL bound {:.1f} nats per text",
    "kl": "KL {:.1f} nats",
    "active_units": "{} active units",
    "found": "translation retrieval accuracy {:.1%}",
}


def format_summary(state: AutoencoderState) -> str:
    """Describe the input, the architecture, the training run and the held-out metrics."""
    lines = [
        *state.input_spec.describe(),
        f"Kind: {state.kind}, with {state.codec.dimensions:,} latent dimensions.",
        _format_training_run(state),
    ]
    if state.languages:
        lines.append(f"Languages: {' and '.join(state.languages)}.")
        lines.append(f"Similarity threshold for translations: {state.similarity_threshold:g}.")
    if state.metrics:
        metrics = ", ".join(
            METRIC_TEMPLATES[name].format(value) for name, value in state.metrics.items()
        )
        lines.append(f"On {state.summary.holdout_count:,} held-out items: {metrics}.")
    if state.classes:
        lines.append(f"The classifier has {len(state.classes):,} classes.")
    return "\n".join(lines)


def _format_training_run(state: AutoencoderState) -> str:
    summary = state.summary
    if not state.codec.module.RECONSTRUCTS_INPUT:
        unit = "sentences"
    elif state.languages:
        unit = "pairs"
    else:
        unit = "items"
    clauses = [f"Fitted on {summary.train_count:,} {unit} from {summary.record_count:,} records"]
    if summary.step_count:
        clauses.append(f"in {summary.step_count:,} steps")
    if summary.resumed:
        clauses.append("resumed from a checkpoint")
    sentences = [f"{', '.join(clauses)}."]
    if summary.stopped_early:
        sentences.append("Training stopped early, because the validation loss stopped improving.")
    elif summary.timed_out:
        sentences.append("Training reached its time limit; increase minutes to train longer.")
    return " ".join(sentences)
