"""The format 1 rules for schemas and calibration."""

from recrush.serialization.format_1.rules import Fields, TypeRule

# Format 1 stored the reason for a column's type as an English sentence.
_COLUMN_REASONS = {
    "": None,
    "as asked": "requested",
    "it holds the answers": "label",
    "its other cells count as empty": "invalid_values",
    "hour and weekday only, as the rows are in its order": "cycle_only",
    "empty": "empty",
    "constant": "constant",
    "an id": "identifier",
    "an id: it differs in nearly every row": "unique_strings",
    "lists of uneven length": "ragged_lists",
    "day and month cannot be told apart; see --day-first": "ambiguous_dates",
    "it names images that are not there": "missing_images",
    "it only tells the examples' file from the rest": "source_leakage",
    "the examples are all from one stretch of it": "order_leakage",
    "too few of the examples have any text": "sparse_text",
    "learning from scratch takes one image alone": "single_image_only",
}
_MISSING_FROM_SOURCE_SUFFIX = " lacks it"  # follows a file name
_CALIBRATION_BASES = {"pile": "unlabeled", "negatives": "negatives", "examples": "positives"}


def _convert_column(fields: Fields) -> Fields:
    """Replace the reason's sentence with an enum value. Older releases had other sentences."""
    sentence = fields.get("reason", "")
    if sentence.endswith(_MISSING_FROM_SOURCE_SUFFIX):
        source_name = sentence.removesuffix(_MISSING_FROM_SOURCE_SUFFIX)
        return fields | {"reason": "missing_from_source", "reason_source": source_name}
    return fields | {"reason": _COLUMN_REASONS.get(sentence, "unknown")}


def _convert_calibration(fields: Fields) -> Fields:
    return fields | {"basis": _CALIBRATION_BASES[fields["basis"]]}


TYPE_RULES = {
    "Schema": TypeRule("schema", {"images": "image_encoder"}),
    "Column": TypeRule(
        "column", {"kind": "type", "width": "dimension", "why": "reason"}, _convert_column
    ),
    "Mixture": TypeRule(
        "mixture",
        {
            "gaps": "log_gaps",
            "wanted": "positive_mass",
            "unwanted": "negative_mass",
            "share": "class_prior",
            "interval": "prior_interval",
        },
    ),
    "Calibration": TypeRule(
        "calibration",
        {"examples": "positive_energies", "share": "class_prior"},
        _convert_calibration,
    ),
}
