"""The format 1 rules for networks and collators."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recrush.serialization.format_1.networks import NetworkRule
from recrush.serialization.format_1.rules import Fields, TypeRule

_IGNORED_COLUMN_NAME = "\0"


@dataclass(frozen=True)
class _NetworkRuleWithKeys(NetworkRule):
    """A rule that also renames whole weight keys, whose names recur as components of others."""

    renamed_keys: Mapping[str, str] = field(default_factory=dict)

    def rename_weight_key(self, key: str) -> str:
        """Return the format 2 form of a weight key."""
        return self.renamed_keys.get(key) or super().rename_weight_key(key)


def _convert_vector_collator(fields: Fields) -> Fields:
    source = fields["source"]
    if isinstance(source, list):
        source = [None if name == _IGNORED_COLUMN_NAME else name for name in source]
    return fields | {"source": source}


def _convert_table_collator(fields: Fields) -> Fields:
    categories = [
        {"$type": "category_levels", "fingerprints": levels["prints"], "names": levels["names"]}
        if levels
        else None
        for levels in fields["categories"]
    ]
    return fields | {"categories": categories}


TYPE_RULES = {
    "Pixels": TypeRule("collator.augmented_images", {"side": "image_size", "centre": "mean"}),
    "Flat": TypeRule("collator.vectors", {"scale": "scaler"}, _convert_vector_collator),
    "Windows": TypeRule("collator.word_windows", {"tuned": "tuned_token_ids", "centre": "mean"}),
    "WordVectors": TypeRule("word_vectors", {"spelling": "packed_words", "table": "embeddings"}),
    "Wording": TypeRule(
        "collator.words",
        {"tokens": "tokenizer_name", "spelling": "packed_words", "n_unwritten": "input_only_count"},
    ),
    "Subwords": TypeRule("collator.subwords", {"tokenizer": "tokenizer_json"}),
    "Trees": TypeRule(
        "collator.trees",
        {"width": "dimension", "spelling": "packed_words", "given": "word_vectors"},
    ),
    "Bilingual": TypeRule(
        "collator.bilingual",
        {
            "wordings": "vocabularies",
            "hashes": "ngram_hashes",
            "leanings": "ngram_log_odds",
            "side": "language_index",
        },
    ),
    "Bags": TypeRule("collator.bag_of_words", {"spelling": "packed_words", "rarities": "idf"}),
    "Pictures": TypeRule("collator.images", {"side": "image_size", "centre": "mean"}),
    "Numbers": TypeRule(
        "collator.table", {"centre": "mean", "values": "categories"}, _convert_table_collator
    ),
}

_VECTOR_CONFIG = {"width": "input_size", "bags": "is_bag_of_words"}
_SEQUENCE_CONFIG = {
    "n_words": "vocabulary_size",
    "n_unwritten": "input_only_count",
    "around": "boundary_token_ids",
}
_BILINGUAL_CONFIG = {"n_words": "vocabulary_size", "n_runs": "ngram_count"}

_VECTOR_ATTRIBUTES = {"inward": "encoder", "outward": "decoder", "gaussian": "posterior"}
_SEQUENCE_ATTRIBUTES = _VECTOR_ATTRIBUTES | {
    "table": "embedding",
    "vectors": "weight",
    "chances": "sampling_probabilities",
    "unwritten": "input_only_weight",
    "entropy": "unigram_entropy",
    "project": "output_projection",
}
_LSTM_ATTRIBUTES = {
    "reader": "encoder",
    "writer": "decoder",
    "spread": "latent_projection",
    "code": "bottleneck",
    "critic": "discriminator",
}
_COMPOSER_ATTRIBUTES = {"inward": "encoders", "outward": "decoders", "shape": "arity_classifier"}
_BILINGUAL_KEYS = {"words": "word_embeddings", "runs": "ngram_embeddings", "bias": "output_bias"}


def _create_vector_rule(tag: str) -> NetworkRule:
    return _NetworkRuleWithKeys(
        tag, _VECTOR_CONFIG, _VECTOR_ATTRIBUTES, renamed_keys={"bias": "decoder_bias"}
    )


def _create_sequence_rule(tag: str, renamed_attributes: dict[str, str]) -> NetworkRule:
    return NetworkRule(tag, _SEQUENCE_CONFIG, _SEQUENCE_ATTRIBUTES | renamed_attributes)


NETWORK_RULES = {
    "convolutional": NetworkRule(
        "network.convolutional",
        {"side": "image_size", "n_hidden": "hidden_size"},
        {"encode": "encoder", "decode": "decoder"},
    ),
    "layered": NetworkRule("network.layered"),
    "recurrent": NetworkRule(
        "network.recurrent",
        {"width": "input_size", "n_hidden": "hidden_size"},
        {"project": "output_projection"},
    ),
    "tuned": NetworkRule(
        "network.tuned_embeddings",
        {"inner": "network_config", "n_rows": "offset_count", "width": "embedding_size"},
        {"inner": "network", "shifts": "embedding_offsets"},
        inner_prefixes=("inner.",),
    ),
    "own": NetworkRule(
        "network.user_module", {"name": "class_name", "unsigned": "has_nonnegative_output"}
    ),
    "headed": NetworkRule(
        "network.classifier",
        {"inner": "autoencoder_config", "n_classes": "class_count"},
        {"inner": "autoencoder"},
        inner_prefixes=("inner.",),
    ),
    "linear/flat": _create_vector_rule("autoencoder.linear"),
    "deep/flat": _create_vector_rule("autoencoder.deep"),
    "stacked/flat": _create_vector_rule("autoencoder.stacked"),
    "sparse/flat": _create_vector_rule("autoencoder.sparse"),
    "denoising/flat": _create_vector_rule("autoencoder.denoising"),
    "contractive/flat": _create_vector_rule("autoencoder.contractive"),
    "reconstruction-contractive/flat": _create_vector_rule(
        "autoencoder.reconstruction_contractive"
    ),
    "vae/flat": _create_vector_rule("autoencoder.vae"),
    "recurrent/words": _create_sequence_rule("autoencoder.recurrent", _LSTM_ATTRIBUTES),
    "vae/words": _create_sequence_rule("autoencoder.vae_text", _LSTM_ATTRIBUTES),
    "adversarial/words": _create_sequence_rule("autoencoder.adversarial", _LSTM_ATTRIBUTES),
    "deconv/words": _create_sequence_rule("autoencoder.deconv", {}),
    "skip-thought/words": _create_sequence_rule(
        "autoencoder.skip_thought",
        {"readers": "encoders", "writers": "decoders", "condition": "latent_projection"},
    ),
    "hybrid-vae/words": _create_sequence_rule(
        "autoencoder.hybrid_vae",
        {"outward": "upsampler", "writer": "decoder", "alone": "auxiliary_projection"},
    ),
    "tsdae/words": _create_sequence_rule(
        "autoencoder.tsdae",
        {
            "widen": "input_projection",
            "places": "position_embeddings",
            "ask": "qkv_projection",
            "answer": "output_projection",
            "recall": "latent_projection",
            "think": "feed_forward",
            "norm": "final_norm",
        },
    ),
    "tsdae/pretrained": _create_sequence_rule(
        "autoencoder.tsdae_pretrained", {"model": "transformer", "recall": "latent_projection"}
    ),
    "recursive/trees": NetworkRule(
        "autoencoder.recursive", renamed_attributes=_COMPOSER_ATTRIBUTES | {"folding": "composer"}
    ),
    "bilingual-recursive/pairs": _NetworkRuleWithKeys(
        "autoencoder.bilingual_recursive",
        _BILINGUAL_CONFIG,
        _COMPOSER_ATTRIBUTES | {"trees": "composers"},
        renamed_keys=_BILINGUAL_KEYS
        | {
            "inward": "encoder_weights",
            "outward": "decoder_weights",
            "consistency": "consistency_weights",
        },
    ),
    "bivae/pairs": _NetworkRuleWithKeys(
        "autoencoder.bivae", _BILINGUAL_CONFIG, renamed_keys=_BILINGUAL_KEYS
    ),
}
