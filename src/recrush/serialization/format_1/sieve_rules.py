"""The format 1 rules for sieves, routers and diagnostics."""

from recrush.serialization.format_1.rules import Fields, TypeRule

# The name under which format 1 routers pass their tf-idf vectors to their table encoders.
_TFIDF_COLUMN = "\0terms"


def _convert_shared_state(fields: Fields) -> Fields:
    """Return the fields of `ScoringState`. Early releases saved no schema or drift detector."""
    return {
        "input_spec": {
            "$type": "input_spec",
            "schema": fields.get("schema_"),
            "fields": fields["fields_"],
        },
        "calibration": fields["calibration_"],
        "drift_detector": fields.get("seen_"),
    }


def _convert_prevalence(fields: Fields) -> Fields | None:
    if fields["share_"] is None:
        return None
    low, high = fields["share_interval_"]
    return {"$type": "prevalence_estimate", "low": low, "estimate": fields["share_"], "high": high}


def _convert_sieve(fields: Fields) -> Fields:
    counts = fields["counts_"]
    state = {
        "$type": "sieve_state",
        **_convert_shared_state(fields),
        "scorer": fields["scorer_"],
        "counts": {
            "$type": "sieve_counts",
            "positive_count": counts["positives"],
            "negative_count": counts["negatives"],
            "unlabeled_count": counts["unlabeled"],
            "annotation_count": counts.get("marks", 0),
            "used_positive_count": counts["distinct positives used"],
        },
        "prevalence": _convert_prevalence(fields),
        "baselines": fields.get("usual_"),
    }
    return {"seed": fields["seed"], "state": state}


def _convert_router(fields: Fields) -> Fields:
    counts = fields["counts_"]
    state = {
        "$type": "router_state",
        **_convert_shared_state(fields),
        "classes": fields["classes_"],
        "columns": fields["read_"],
        "tfidf_encoder": fields["terms_"],
        "tfidf_column": None if fields["terms_"] is None else _TFIDF_COLUMN,
        "table_encoder": fields["table_"],
        "network": fields["network_"],
        "inverse_temperature": fields["sharpness_"],
        "accuracy": fields["accuracy_"],
        "counts": {
            "$type": "router_counts",
            "labeled_count": counts["items"],
            "negative_count": counts["negatives"],
            "unlabeled_count": counts["unlabelled"],
        },
    }
    return {"seed": fields["seed"], "state": state}


TYPE_RULES = {
    "Sieve": TypeRule("sieve", convert=_convert_sieve),
    "Router": TypeRule("router", convert=_convert_router),
    "ChosenScorer": TypeRule(
        "custom_scorer", {"layout": "collator", "salt": "fold_seed", "members": "fold_models"}
    ),
    "Usual": TypeRule("column_baseline", {"way": "kind", "words": "strings"}),
    "Seen": TypeRule("drift_detector", {"sketches": "profiles"}),
    "Span": TypeRule("profile.numeric", {"gappy": "has_missing"}),
    "Values": TypeRule("profile.category", {"prints": "fingerprints"}),
    "Clumps": TypeRule("profile.cluster", {"middles": "centroids", "reach": "radius"}),
    "Prose": TypeRule("profile.subword_text", {"subjects": "topics"}),
}
