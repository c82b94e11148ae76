"""Trace a model's graph, verify it with onnxruntime, and write it."""

import json
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from recrush.base import get_fitted_state
from recrush.calibration.thresholds import GIBBERISH_ENERGY, SelectionRule
from recrush.data.column_types import Column, ColumnType
from recrush.data.items import Items, Rows, Texts
from recrush.errors import RecrushError
from recrush.features.text.featurizer import remove_punctuation
from recrush.integrations.onnx.builder import OPSET_VERSION, prepend_graph
from recrush.integrations.onnx.graph import COLUMN_PREFIX, ScoringGraph, build_graph
from recrush.integrations.onnx.terms import TOKEN_INPUT_NAMES
from recrush.integrations.onnx.texts import TEXT_VECTOR_NAME
from recrush.integrations.onnx.tokenizer import build_tokenizer_json
from recrush.integrations.onnx.verification_inputs import generate_rows, generate_texts
from recrush.router.estimator import Router
from recrush.router.state import RouterState
from recrush.sieve.estimator import Sieve
from recrush.sieve.state import ScoringState
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import Location, LocationLike

logger = logging.getLogger(__name__)

# Of an energy. The graph rounds differently, and a format 1 model sums its embeddings in float16.
MAX_RELATIVE_ERROR = 0.01


def export_onnx(
    model: Sieve | Router,
    path: LocationLike,
    *,
    recall: float | None = None,
    precision: float | None = None,
    threshold: float | None = None,
    share: float | None = None,
) -> None:
    """Write `model` as an ONNX graph, after checking that onnxruntime reproduces its energies.

    The measured error and the inputs of the graph are logged.

    Args:
        model: A fitted router, or a fitted sieve with the default network.
        path: The output file, with the extension ".onnx".
        recall: The expected recall of the output `keep`; see `Sieve.cut`.
        precision: For a sieve, the estimated precision of `keep`; see `Sieve.cut`.
        threshold: The maximum energy to keep.
        share: The prevalence of positives, which moves `probability` and the default threshold.

    Raises:
        RecrushError: If the extra `onnx` is missing, `path` has another extension, `model` cannot
            be exported, `Sieve.cut` rejects the threshold options, or an energy of the graph
            differs from the model's by more than 1%.
    """
    location = Location.parse(path)
    if location.suffix.lower() != ".onnx":
        raise RecrushError(f"The output path must end in .onnx, got {location}.")
    if not isinstance(model, Sieve | Router):
        raise RecrushError(
            "Only a router, or a sieve with the default network, can be exported, "
            f"got {type(model).__name__}."
        )
    create_rule = SelectionRule.for_router if isinstance(model, Router) else SelectionRule
    rule = create_rule(recall, threshold=threshold, class_prior=share, precision=precision)
    state: ScoringState = get_fitted_state(model)
    logger.info(state.calibration.get_cut(rule))
    state = replace(state, calibration=state.calibration.with_default_rule(rule))
    graph = build_graph(state).eval()
    metadata = _build_metadata(graph, state)
    rng = np.random.default_rng(0)
    texts = generate_texts(graph, rng)
    items: Items = texts
    inputs = _encode_texts(graph, texts, metadata)
    if state.input_spec.reads_rows:
        items = generate_rows(graph, state.input_spec.used_columns, texts, rng)
        inputs |= {
            COLUMN_PREFIX + column.name: _encode_column(graph, column, items)
            for column in graph.columns
        }
    content = _trace_graph(graph, inputs, metadata)

    session = _create_session(content)
    [energies] = session.run(["energy"], inputs)
    error = _compute_max_relative_error(energies, state.compute_scores(items).energy)
    if not error <= MAX_RELATIVE_ERROR:  # also true for NaN
        raise RecrushError(
            f"The energies of the graph differ from the model's by up to {error:.1%}, above the "
            f"limit of {MAX_RELATIVE_ERROR:.0%}. No file was written."
        )
    with AtomicWriter() as writer:
        writer.stage_file(location).write_bytes(content)
    logger.info(
        "Wrote %s. On %d synthetic items, its energies are within %.2f%% of the model's. Inputs:",
        location,
        len(items),
        100 * error,
    )
    for spec in session.get_inputs():
        logger.info("  %s: %s %s", spec.name, spec.type, spec.shape)


def _build_metadata(graph: ScoringGraph, state: ScoringState) -> dict[str, str]:
    """Return the metadata of the graph. Every value is JSON."""
    metadata = {"threshold": json.dumps(graph.threshold)}
    if graph.categories:
        names = {column: list(known.values()) for column, known in graph.categories.items()}
        metadata["categories"] = json.dumps(names)
    if isinstance(state, RouterState):
        metadata["classes"] = json.dumps(state.classes)
    if graph.text_encoder:
        metadata["tokenizer"] = build_tokenizer_json(graph.text_encoder)
    return metadata


def _encode_texts(
    graph: ScoringGraph, texts: Texts, metadata: dict[str, str]
) -> dict[str, np.ndarray]:
    """Return the text inputs of the graph, tokenized as a user would: from the metadata."""
    from tokenizers import Tokenizer

    if not graph.text_encoder:
        return {}
    encodings = Tokenizer.from_str(metadata["tokenizer"]).encode_batch(texts.texts)
    inputs = {
        "input_ids": np.array([encoding.ids for encoding in encodings], np.int64),
        "attention_mask": np.array([encoding.attention_mask for encoding in encodings], np.int64),
    }
    if sentence_encoder := graph.text_encoder.sentence_encoder:
        cleaned_texts = remove_punctuation(texts.cleaned, graph.text_encoder.ignored_punctuation)
        inputs[TEXT_VECTOR_NAME] = sentence_encoder.embed(cleaned_texts)
    return inputs


def _encode_column(graph: ScoringGraph, column: Column, rows: Rows) -> np.ndarray:
    values = rows.columns[column.name]
    if column.type != ColumnType.CATEGORY:
        [array] = values.arrays.values()
        return array
    indices = {
        fingerprint: index for index, fingerprint in enumerate(graph.categories[column.name])
    }
    fingerprints = values.compute_fingerprints().tolist()
    return np.array([indices.get(fingerprint, -1) for fingerprint in fingerprints])


def _create_session(content: bytes) -> Any:
    # Otherwise, importing onnxruntime sends usage data to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])


def _compute_module_inputs(
    graph: ScoringGraph, inputs: dict[str, np.ndarray]
) -> dict[str, torch.Tensor]:
    """Return `inputs`, with the outputs of any `graph.term_graph` in place of the tokens."""
    if term_graph := graph.term_graph:
        inputs = dict(inputs)
        tokens = {name: inputs.pop(name) for name in TOKEN_INPUT_NAMES}
        features = _create_session(term_graph.SerializeToString()).run(None, tokens)
        inputs |= zip((output.name for output in term_graph.graph.output), features, strict=True)
    return {name: torch.from_numpy(values) for name, values in inputs.items()}


def _trace_graph(
    graph: ScoringGraph, inputs: dict[str, np.ndarray], metadata: dict[str, str]
) -> bytes:
    """Return the serialized ONNX model, with a dynamic batch size and text length."""
    batch = torch.export.Dim("batch")
    length = torch.export.Dim("length")
    tensors = _compute_module_inputs(graph, inputs)
    shapes = {
        name: {0: batch, 1: length} if name in TOKEN_INPUT_NAMES else {0: batch} for name in tensors
    }
    with _silence_exporter(), torch.no_grad():
        program = torch.onnx.export(
            graph,
            kwargs={"inputs": tensors},
            input_names=list(tensors),
            opset_version=OPSET_VERSION,
            output_names=graph.output_names,
            dynamic_shapes={"inputs": shapes},
            verbose=False,
        )
    if program is None:
        raise RuntimeError("torch.onnx.export returned no program.")
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, which contain local paths
    program.model.metadata_props.update(metadata)
    model = program.model_proto
    if graph.term_graph:
        prepend_graph(model, graph.term_graph)
    return model.SerializeToString()


@contextmanager
def _silence_exporter() -> Iterator[None]:
    """Suppress the exporter's warnings, such as the one about a missing torchvision."""
    exporter_logger = logging.getLogger("torch.onnx")
    level = exporter_logger.level
    exporter_logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        exporter_logger.setLevel(level)


def _compute_max_relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    # The energy is discontinuous where the gibberish score crosses 0, so those items are skipped.
    is_borderline = np.abs(np.maximum(actual, expected) - GIBBERISH_ENERGY) < MAX_RELATIVE_ERROR
    errors = np.abs(actual - expected) / (expected + 1e-3)
    return float(np.max(errors, where=~is_borderline, initial=0))
