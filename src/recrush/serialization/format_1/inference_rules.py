"""The format 1 rules for features, encoders and default scorers."""

from recrush.serialization.format_1.networks import NetworkRule
from recrush.serialization.format_1.rules import Fields, TypeRule

_SCRIPTS = {
    "Latin": "latin",
    "Greek": "greek",
    "Cyrillic": "cyrillic",
    "Armenian": "armenian",
    "Hebrew": "hebrew",
    "Arabic": "arabic",
    "Indic or Thai": "indic_thai",
    "Georgian, Ethiopic or Khmer": "georgian_ethiopic_khmer",
    "Chinese or Japanese": "chinese_japanese",
    "Korean": "korean",
}


def _convert_scripts(fields: Fields) -> Fields:
    return fields | {"scripts": [_SCRIPTS[name] for name in fields["scripts"]]}


def migrate_gated_network(config: Fields, weights: Fields) -> Fields:
    """Return the format 2 object for a network of the kind "gated".

    Format 2 derives the sizes from the weights, so most of `config` is dropped.
    """
    column_autoencoder = None
    if config["weights"]:
        column_autoencoder = {
            "$type": "prototype_autoencoder",
            "distance_weights": config["weights"],
            "prototypes": weights["columns.rows"],
            "median_distance": weights["columns.usual"],
            "centers": weights["columns.centres"],
            "residual_projections": weights["columns.surprises"],
        }
    embedding_autoencoder = None
    if config["width"]:
        embedding_autoencoder = {
            "$type": "subspace_autoencoder",
            "centers": weights["vectors.centres"],
            "axes": weights["vectors.axes"],
            "variance": weights["vectors.variance"],
        }
    layers = ["gate.hidden.0", "gate.out"] if config["n_hidden"] else ["gate.out"]
    return {
        "$type": "gated_autoencoder",
        "column_autoencoder": column_autoencoder,
        "embedding_autoencoder": embedding_autoencoder,
        "has_text": bool(config["text"]),
        "gate": {
            "$type": "gate",
            "number_count": config["n_numbers"],
            "weights": [weights[f"{layer}.weight"] for layer in layers],
            "biases": [weights[f"{layer}.bias"] for layer in layers],
        },
    }


TYPE_RULES = {
    "Scorer": TypeRule(
        "subword_scorer",
        {
            "salt": "fold_seed",
            "lexicon": "lexical_model",
            "members": "fold_models",
            "piece_bytes": "chunk_bytes",
        },
        _convert_scripts,
    ),
    "Member": TypeRule("subword_fold_model", {"centre": "center"}),
    "RowScorer": TypeRule(
        "row_scorer",
        {
            "encoder": "feature_extractor",
            "salt": "fold_seed",
            "taught": "holdout_keys",
            "members": "fold_models",
        },
    ),
    "RowEncoder": TypeRule(
        "row_feature_extractor",
        {"table": "table_encoder", "text": "text_scorer", "no_text": "missing_text_log_energy"},
        lambda fields: fields | {"shares_text_fold": False},
    ),
    "TableEncoder": TypeRule(
        "table_encoder",
        {
            "columns": "numeric_columns",
            "limits": "upper_bounds",
            "varied": "is_varying",
            "gappy": "has_missing",
            "numbers": "number_scaler",
            "categories": "category_scalers",
            "vectors": "vector_scalers",
            "codes": "row_encoder",
        },
    ),
    "NumberScale": TypeRule(
        "number_scaler",
        {
            "knots": "quantiles",
            "ranks": "normal_scores",
            "spreads": "scales",
            "usual": "mean_magnitudes",
        },
    ),
    "CategoryScale": TypeRule(
        "category_scaler", {"prints": "fingerprints", "shares": "frequencies"}
    ),
    "VectorScale": TypeRule("vector_scaler", {"names": "column_names", "centre": "center"}),
    "ImageEncoder": TypeRule("image_encoder", {"side": "image_size"}),
    "TermEncoder": TypeRule(
        "subword_tfidf_encoder",
        {"encoder": "text_encoder", "slots": "bucket_ids", "shares": "document_frequencies"},
    ),
    "TextEncoder": TypeRule(
        "subword_encoder",
        {
            "pretrained": "sentence_encoder",
            "ignored": "ignored_punctuation",
            "table_checksum": "tokenizer_checksum",
        },
    ),
    "Pretrained": TypeRule("pretrained_sentence_encoder"),
    "Lexicon": TypeRule("subword_lexical_model", {"slots": "bucket_ids", "offsets": "intercepts"}),
    "VectorIndex": TypeRule("ivf_index", {"middles": "centroids", "cells": "cluster_ids"}),
}

NETWORK_RULES = {
    "dense": NetworkRule(
        "network.subword_dense",
        renamed_config={"noise": "noise_stds", "n_hidden": "hidden_size"},
        renamed_attributes={"encode": "encoder", "decode": "decoder"},
    ),
}
