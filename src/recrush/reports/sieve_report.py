"""Render a sieve's results on a corpus as one self-contained HTML file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from recrush.calibration.calibrator import Calibration
from recrush.calibration.thresholds import EMPTY_ENERGY, GIBBERISH_ENERGY, Cut, SelectionRule
from recrush.data.annotations import ANNOTATION_COLUMN, can_annotate
from recrush.data.column_types import ColumnType
from recrush.data.item_view import ItemView, format_value, shorten_text
from recrush.diagnostics.explanations import Attribution, Explanation
from recrush.diagnostics.report_data import SECTION_SIZE, ReportData, ReportItem
from recrush.io.images import decode_image, load_image_content
from recrush.io.writers.columns import encode_json, format_cell
from recrush.sieve.state import SieveState
from recrush.utils.html import encode_jpeg_base64, render_page

SLIDER_STEP_COUNT = 300
BIN_COUNT = 60
MIN_PLOTTED_ENERGY = 1e-6
AXIS_PADDING = 0.02  # in log10 of the energy
MAX_TITLE_LENGTH = 80
MAX_TEXT_LENGTH = 700
MAX_CELL_LENGTH = 60
MAX_CELL_COUNT = 30
MAX_ATTRIBUTION_COUNT = 4
THUMBNAIL_SIZE = 112
MAX_ANNOTATION_SIZE = 50_000  # characters of JSON
POSITIVE_OUTLIER_SECTION = "positive-outliers"


@dataclass(frozen=True)
class _TextSegment:
    """A substring, with the CSS class that shows its effect on the energy, if it has one."""

    text: str
    css_class: str | None = None


@dataclass(frozen=True)
class _Card:
    """The template's view of one item."""

    energy: float
    location: str
    thumbnails: list[str]  # JPEG in base64
    texts: list[list[_TextSegment]]
    cells: dict[str, str]
    cell_attributions: list[Attribution]
    nearest_positive: str | None
    record_json: str | None  # None if the item cannot be annotated


def render_sieve_report(
    state: SieveState,
    data: ReportData,
    cut: Cut,
    class_prior: float | None,
    source_names: Sequence[str],
) -> str:
    """Return the HTML of the report.

    Args:
        state: The fitted sieve. Without its positives, the report omits what depends on them.
        data: The results on the corpus.
        cut: The threshold of the run, at which the slider starts.
        class_prior: The prevalence for the precision estimates, or None for the fitted one.
        source_names: The names of the corpus files, for the title.
    """
    energies = np.concatenate([np.empty(0), *data.energies])
    sizes = np.concatenate([np.empty(0, int), *data.sizes])
    sections = {str(name): items for name, items in data.get_sections(cut.threshold).items()}
    sections[POSITIVE_OUTLIER_SECTION] = _select_positive_outliers(state)
    steps = _compute_slider_steps(state.calibration, energies, sizes, cut, class_prior)
    input_spec = state.input_spec
    html = render_page(
        "recrush.reports",
        "report",
        title=shorten_text(", ".join(source_names), MAX_TITLE_LENGTH),
        training_summary=state.describe_training(),
        cut=cut,
        has_unlabeled=state.calibration.has_unlabeled,
        has_precision=state.calibration.has_estimates,
        has_texts=not input_spec.reads_rows or ColumnType.TEXT in input_spec.column_types.values(),
        unplotted_count=int((energies >= GIBBERISH_ENERGY).sum()),
        sections={
            name: [_create_card(state, item) for item in items] for name, items in sections.items()
        },
        data={
            "steps": steps,
            "initialStep": [step["threshold"] for step in steps].index(cut.threshold),
            "recordCount": len(energies),
            "byteCount": int(sizes.sum()),
            "annotationColumn": ANNOTATION_COLUMN,
            "histogram": _compute_histogram(state.calibration.positive_energies, energies, cut),
        },
    )
    # This replaces lone surrogates, which UTF-8 cannot encode.
    return format_cell(html)


def _select_positive_outliers(state: SieveState) -> list[ReportItem]:
    """Return the distinct positives with the highest energies, which may be mislabeled."""
    positives = state.positive_index
    if positives is None:
        return []
    energies = state.compute_scores(positives.items).energy
    fingerprints = positives.items.compute_fingerprints()
    _, indices = np.unique(fingerprints, return_index=True)
    indices = indices[np.argsort(-energies[indices], kind="stable")]
    indices = indices[energies[indices] < EMPTY_ENERGY][:SECTION_SIZE]
    return [
        ReportItem(float(energies[index]), int(fingerprints[index]), positives.get_view(index))
        for index in indices.tolist()
    ]


def _compute_slider_steps(
    calibration: Calibration,
    energies: np.ndarray,
    sizes: np.ndarray,
    cut: Cut,
    class_prior: float | None,
) -> list[dict[str, object]]:
    """Return the slider's thresholds, with exact counts.

    Half are quantiles of the corpus. Half are quantiles of the positives, where precision and
    recall change fastest.
    """
    order = np.argsort(energies)[: int((energies < EMPTY_ENERGY).sum())]
    sorted_energies = energies[order]
    cumulative_sizes = np.append(0, sizes[order].cumsum())
    quantile_levels = np.linspace(0, 1, SLIDER_STEP_COUNT // 2)
    thresholds = [np.array([cut.threshold])]
    for group_energies in (sorted_energies, calibration.positive_energies):
        valid_energies = group_energies[group_energies < GIBBERISH_ENERGY]
        if len(valid_energies):
            thresholds.append(np.quantile(valid_energies, quantile_levels, method="nearest"))

    steps: list[dict[str, object]] = []
    for threshold in np.unique(np.concatenate(thresholds)).tolist():
        kept_count = int(np.searchsorted(sorted_energies, threshold, "right"))
        estimates = calibration.get_cut(SelectionRule(threshold=threshold, class_prior=class_prior))
        steps.append(
            {
                "threshold": threshold,
                "keptCount": kept_count,
                "byteCount": int(cumulative_sizes[kept_count]),
                "recall": estimates.recall,
                "precision": estimates.precision,
                "recallInterval": estimates.recall_interval,
                "precisionInterval": estimates.precision_interval,
            }
        )
    return steps


def _compute_histogram(
    positive_energies: np.ndarray, corpus_energies: np.ndarray, cut: Cut
) -> dict[str, object]:
    """Bin the log10 energies of the positives and of the corpus, on a range that includes `cut`."""
    positive_logs = _compute_log_energies(positive_energies)
    corpus_logs = _compute_log_energies(corpus_energies)
    threshold_log = np.log10([np.clip(cut.threshold, MIN_PLOTTED_ENERGY, GIBBERISH_ENERGY)])
    all_logs = np.concatenate([positive_logs, corpus_logs, threshold_log])
    low = float(all_logs.min()) - AXIS_PADDING
    high = float(all_logs.max()) + AXIS_PADDING
    positive_counts, _ = np.histogram(positive_logs, BIN_COUNT, (low, high))
    corpus_counts, _ = np.histogram(corpus_logs, BIN_COUNT, (low, high))
    return {
        "low": low,
        "high": high,
        "positives": positive_counts.tolist(),
        "corpus": corpus_counts.tolist(),
    }


def _compute_log_energies(energies: np.ndarray) -> np.ndarray:
    return np.log10(energies[energies < GIBBERISH_ENERGY].clip(min=MIN_PLOTTED_ENERGY))


def _create_card(state: SieveState, item: ReportItem) -> _Card:
    images = item.view.get_images()
    # A pretrained encoder would take seconds to embed the occluded copies of each image.
    explanation = None if images else state.explain(item.view)
    column_types = state.input_spec.column_types
    texts = []
    cells = {}
    for name, value in item.view.get_values().items():
        column_type = column_types.get(name, ColumnType.TEXT)
        if column_type == ColumnType.TEXT:
            texts.append(_highlight_text(str(value or ""), name, explanation))
        elif column_type != ColumnType.IMAGE and not isinstance(value, list):
            cells[name] = value
    raising = explanation.raising if explanation else []
    cell_attributions = [attribution for attribution in raising if attribution.expected is not None]
    thumbnails = [_encode_thumbnail(image) for image in images.values()]
    return _Card(
        energy=item.energy,
        location=item.view.location,
        thumbnails=[thumbnail for thumbnail in thumbnails if thumbnail is not None],
        texts=texts,
        cells={
            name: shorten_text(format_value(value), MAX_CELL_LENGTH)
            for name, value in list(cells.items())[:MAX_CELL_COUNT]
        },
        cell_attributions=cell_attributions[:MAX_ATTRIBUTION_COUNT],
        nearest_positive=explanation.nearest[0] if explanation and explanation.nearest else None,
        record_json=_encode_record(item.view),
    )


def _encode_record(view: ItemView) -> str | None:
    record_json = encode_json(view.get_values()).decode()
    return record_json if can_annotate(view) and len(record_json) <= MAX_ANNOTATION_SIZE else None


def _highlight_text(text: str, column: str, explanation: Explanation | None) -> list[_TextSegment]:
    """Split the start of `text` into segments that raise the energy, lower it, or do neither."""
    highlights = []
    if explanation is not None:
        highlights += _select_highlights(explanation.raising, column, "raises")
        highlights += _select_highlights(explanation.lowering, column, "lowers")
    displayed_text = text[:MAX_TEXT_LENGTH]
    segments = []
    position = 0
    for start, end, css_class in sorted(highlights):
        segments.append(_TextSegment(displayed_text[position:start]))
        segments.append(_TextSegment(displayed_text[start:end], css_class))
        position = end
    ellipsis = " ..." if len(text) > MAX_TEXT_LENGTH else ""
    segments.append(_TextSegment(displayed_text[position:] + ellipsis))
    return [segment for segment in segments if segment.text]


def _select_highlights(
    attributions: list[Attribution], column: str, css_class: str
) -> list[tuple[int, int, str]]:
    """Return the start, end and `css_class` of each span of the strongest attributions."""
    in_column = [
        attribution for attribution in attributions if attribution.column in (None, column)
    ]
    return [
        (start, end, css_class)
        for attribution in in_column[:MAX_ATTRIBUTION_COUNT]
        for start, end in attribution.spans
    ]


def _encode_thumbnail(image: object) -> str | None:
    try:
        return encode_jpeg_base64(decode_image(load_image_content(image, Path()), THUMBNAIL_SIZE))
    except OSError, ValueError:
        # The file was removed or changed after it was scored.
        return None
