"""The format 1 rules for autoencoders and paraphrase classifiers."""

from recrush.serialization.format_1.rules import Fields, TypeRule, rename_keys

_SUMMARY_KEYS = {
    "records": "record_count",
    "taught": "train_count",
    "held out": "holdout_count",
    "steps": "step_count",
    "out of time": "timed_out",
    "stopped early": "stopped_early",
}


def _convert_autoencoder(fields: Fields) -> Fields:
    """Group the fitted attributes into a state object."""
    input_spec = {
        "$type": "input_spec",
        "schema": fields.get("schema_"),
        "fields": fields["fields_"],
    }
    summary = {
        "$type": "autoencoder_training_summary",
        **rename_keys(fields["counts_"], _SUMMARY_KEYS),
    }
    state = {
        "$type": "autoencoder_state",
        "input_spec": input_spec,
        "codec": fields["codec_"],
        "center": fields["centre_"],
        "metrics": fields["measures_"],
        "summary": summary,
        "classes": fields["classes_"],
        "similarity_threshold": fields.get("cut_"),
    }
    return {"seed": fields["seed"], "arguments": fields["arguments"], "state": state}


def _convert_codec(fields: Fields) -> Fields:
    """Replace the list of one network with that network."""
    [network] = fields.pop("members")
    return fields | {"network": network}


def _convert_paraphrase(fields: Fields) -> Fields:
    """Group the fitted attributes into a state object."""
    counts = fields["counts_"]
    state = {
        "$type": "paraphrase_state",
        "tree_codec": fields["trees_"],
        "encoder": fields["encoder_"],
        "classifier": fields["judge_"],
        "fields": fields["fields_"],
        "accuracy": fields["accuracy_"],
        "record_count": counts["records"],
        "pair_count": counts["pairs"],
        "positive_count": counts["paraphrases"],
    }
    return {"seed": fields["seed"], "state": state}


TYPE_RULES = {
    "Autoencoder": TypeRule("autoencoder", convert=_convert_autoencoder),
    "Codec": TypeRule("codec", {"layout": "collator"}, _convert_codec),
    "TextCodes": TypeRule("latent_text_encoder", {"model": "autoencoder"}),
    "RowCodes": TypeRule("latent_row_encoder", {"model": "autoencoder"}),
    "Paraphrase": TypeRule("paraphrase", convert=_convert_paraphrase),
    "Judge": TypeRule(
        "logistic_classifier",
        {"centre": "mean", "deviations": "std", "spelling": "packed_indicators"},
    ),
}
