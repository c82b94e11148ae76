"""Explain an energy by scoring copies of the item that each have one part changed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from recrush.calibration.thresholds import EMPTY_ENERGY, GIBBERISH_ENERGY
from recrush.data.column_types import ColumnType
from recrush.data.column_values import ColumnValues, ValueKind
from recrush.data.input_spec import InputSpec
from recrush.data.item_view import ItemView, shorten_text
from recrush.data.items import Items, Rows, Texts
from recrush.diagnostics.perturbations import (
    Box,
    ColumnBaseline,
    Perturbation,
    Span,
    build_perturbed_rows,
    occlude_regions,
    remove_words,
    substitute_baseline,
)

MIN_RELATIVE_CHANGE = 0.03  # of the energy or the threshold, whichever is higher
MAX_DISPLAYED_ENTRIES = 5
MAX_PART_LENGTH = 70
MAX_EXPECTED_LENGTH = 40


@dataclass(frozen=True)
class Attribution:
    """A part of an item, and the item's energy with that part changed.

    Attributes:
        part: The word, passage, cell or image region.
        energy: The energy without the part, or with `expected` in its place.
        column: The column that contains the part. None for a plain text.
        expected: For a cell, the typical value that gives the row its lowest energy.
        spans: For a text, the start and end of each occurrence, in characters.
        box: For an image, the left, top, right and bottom edges, from 0 to 1.

    Examples:
        >>> print(Attribution("price = 400", 0.22, "price", expected="105"))
        price = 400, expected 105 (then 0.22)
    """

    part: str
    energy: float
    column: str | None = None
    expected: str | None = None
    spans: tuple[Span, ...] = ()
    box: Box | None = None

    def __str__(self) -> str:
        """Return the part and the changed energy on one line."""
        part = shorten_text(self.part, MAX_PART_LENGTH)
        if self.expected is None:
            return f"{part} (without it {self.energy:.3g})"
        expected = shorten_text(self.expected, MAX_EXPECTED_LENGTH)
        return f"{part}, expected {expected} (then {self.energy:.3g})"


@dataclass(frozen=True, repr=False)
class Explanation:
    """The result of `Sieve.explain`.

    Attributes:
        energy: The item's energy.
        probability: The probability that it is a positive.
        keep: Whether the default threshold keeps it.
        raising: The parts that raise the energy, strongest first.
        lowering: The parts that lower the energy, strongest first.
        nearest: The nearest positives. None for a loaded sieve that was not given them.

    Examples:
        >>> Explanation(4.17, 0.0, False, [Attribution("garlic", 0.3)], [], None)
        Rejected: energy 4.17, probability 0.00.
        What raises the energy:
          garlic (without it 0.3)
    """

    energy: float
    probability: float
    keep: bool
    raising: list[Attribution]
    lowering: list[Attribution]
    nearest: list[str] | None

    def __repr__(self) -> str:
        """Return the decision and the strongest attributions, for a terminal or a notebook."""
        status = "Kept" if self.keep else "Rejected"
        if self.energy >= EMPTY_ENERGY:
            status += " as empty"
        elif self.energy >= GIBBERISH_ENERGY:
            status += " as gibberish or another script"
        lines = [
            f"{status}: energy {self.energy:.3g}, probability {self.probability:.2f}.",
            *_format_section("What raises the energy", self.raising),
            *_format_section("What lowers the energy", self.lowering),
            *_format_section("Nearest positives", self.nearest or []),
        ]
        return "\n".join(lines)


def _format_section(title: str, entries: Sequence[object]) -> list[str]:
    if not entries:
        return []
    return [f"{title}:", *(f"  {entry}" for entry in entries[:MAX_DISPLAYED_ENTRIES])]


@dataclass(frozen=True)
class _PerturbedItems:
    """The original item, followed by one copy for each of `perturbations`."""

    items: Items
    perturbations: list[Perturbation]
    column_names: Sequence[str | None]  # of each perturbation


def compute_attributions(
    view: ItemView,
    input_spec: InputSpec,
    baselines: list[ColumnBaseline | None],
    compute_energies: Callable[[Items], np.ndarray],
    threshold: float,
) -> tuple[list[Attribution], list[Attribution]]:
    """Return the parts of an item that raise its energy, and those that lower it.

    Args:
        view: The item.
        input_spec: The model's columns and image encoder.
        baselines: One entry for each used column.
        compute_energies: Scores the item and its perturbed copies in one batch.
        threshold: The default threshold, which sets the scale of a relevant change.
    """
    if isinstance(view.item, Texts):
        perturbed = _perturb_text(view.item)
    else:
        perturbed = _perturb_row(view.item, view.get_images(), input_spec, baselines)
    original_energy, *energies = compute_energies(perturbed.items).tolist()

    # A cell has several replacements, of which the one with the lowest energy is reported.
    attributions: dict[object, Attribution] = {}
    for index in np.argsort(energies, kind="stable").tolist():
        change = perturbed.perturbations[index]
        column_name = perturbed.column_names[index]
        attribution = Attribution(
            change.part, energies[index], column_name, change.expected, change.spans, change.box
        )
        attributions.setdefault((column_name, change.spans, change.box), attribution)

    min_change = MIN_RELATIVE_CHANGE * max(original_energy, threshold)
    has_passages = any(" " in change.part for change in perturbed.perturbations)
    if isinstance(view.item, Texts) and has_passages:
        # Each passage of a long text changes its energy little, so the largest changes count.
        max_change = max((abs(energy - original_energy) for energy in energies), default=0)
        min_change = min(min_change, max_change / 2)
    raising = [
        attribution
        for attribution in attributions.values()
        if attribution.energy < original_energy - min_change
    ]
    lowering = [
        attribution
        for attribution in reversed(attributions.values())
        if attribution.energy > original_energy + min_change and attribution.expected is None
    ]
    return raising, lowering


def _perturb_text(item: Texts) -> _PerturbedItems:
    [text] = item.texts
    perturbations, texts = remove_words(text)
    return _PerturbedItems(Texts([text, *texts]), perturbations, [None] * len(perturbations))


def _perturb_row(
    row: Rows,
    images: dict[str, object],
    input_spec: InputSpec,
    baselines: list[ColumnBaseline | None],
) -> _PerturbedItems:
    all_perturbations = []
    column_names = []
    replacements = {}
    for column, baseline in zip(input_spec.used_columns, baselines, strict=True):
        cell = row.columns[column.name]
        image = images.get(column.name)
        if column.type == ColumnType.TEXT:
            perturbations, texts = remove_words(cell.to_strings()[0])
            values = ColumnValues.from_array(ValueKind.STRINGS, np.array(texts, object))
        elif image is not None and input_spec.image_encoder is not None:
            perturbations, values = occlude_regions(image, input_spec.image_encoder)
        elif baseline is not None:
            perturbations, values = substitute_baseline(column.name, cell, baseline)
        else:
            continue
        all_perturbations += perturbations
        column_names += [column.name] * len(perturbations)
        replacements[column.name] = values
    return _PerturbedItems(build_perturbed_rows(row, replacements), all_perturbations, column_names)
