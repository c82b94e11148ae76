"""The type tags that a model file may use. Loading instantiates no other class."""

from functools import cache
from importlib import import_module

from recrush.errors import RecrushError
from recrush.serialization.serializable import Serializable

# Modules are imported on demand, so that loading a model imports only what it contains.
MODULES_BY_TAG = {
    "codec": "recrush.autoencoder.codec",
    "autoencoder": "recrush.autoencoder.estimator",
    "latent_row_encoder": "recrush.autoencoder.latent_features",
    "latent_text_encoder": "recrush.autoencoder.latent_features",
    "autoencoder_state": "recrush.autoencoder.state",
    "autoencoder_training_summary": "recrush.autoencoder.state",
    "calibration": "recrush.calibration.calibrator",
    "out_of_scope_sample": "recrush.calibration.false_accepts",
    "mixture": "recrush.calibration.class_prior",
    "column": "recrush.data.column_types",
    "input_spec": "recrush.data.input_spec",
    "schema": "recrush.data.schema",
    "drift_detector": "recrush.diagnostics.drift",
    "column_baseline": "recrush.diagnostics.perturbations",
    "profile.category": "recrush.diagnostics.profiles",
    "profile.cluster": "recrush.diagnostics.profiles",
    "profile.numeric": "recrush.diagnostics.profiles",
    "profile.subword_text": "recrush.diagnostics.profiles",
    "profile.text": "recrush.diagnostics.profiles",
    "image_encoder": "recrush.encoders.image",
    "encoder_files": "recrush.encoders.source",
    "pretrained_sentence_encoder": "recrush.encoders.sentence",
    "wordllama_encoder": "recrush.encoders.wordllama",
    "ivf_index": "recrush.features.clustering",
    "table_encoder": "recrush.features.table.encoder",
    "category_scaler": "recrush.features.table.scalers",
    "number_scaler": "recrush.features.table.scalers",
    "vector_scaler": "recrush.features.table.scalers",
    "text_featurizer": "recrush.features.text.featurizer",
    "subword_table": "recrush.features.text.subword_table",
    "gate": "recrush.inference.networks.gate",
    "gated_autoencoder": "recrush.inference.networks.gated",
    "prototype_autoencoder": "recrush.inference.networks.prototypes",
    "subspace_autoencoder": "recrush.inference.networks.subspace",
    "row_feature_extractor": "recrush.inference.row_scorer",
    "row_scorer": "recrush.inference.row_scorer",
    "text_gate": "recrush.inference.text.network",
    "class_network": "recrush.inference.text.class_network",
    "class_text_scorer": "recrush.inference.text.class_network",
    "class_term_model": "recrush.inference.text.class_term_model",
    "class_pattern": "recrush.inference.text.class_weights",
    "text_network": "recrush.inference.text.network",
    "text_scorer": "recrush.inference.text.scorer",
    "term_model": "recrush.inference.text.term_model",
    "document": "recrush.io.documents.document",
    "autoencoder.adversarial": "recrush.nn.autoencoders.adversarial",
    "autoencoder.bilingual_recursive": "recrush.nn.autoencoders.bilingual_recursive",
    "autoencoder.bivae": "recrush.nn.autoencoders.bivae",
    "network.classifier": "recrush.nn.autoencoders.classifier",
    "autoencoder.deconv": "recrush.nn.autoencoders.deconv",
    "autoencoder.deep": "recrush.nn.autoencoders.deep",
    "autoencoder.vae": "recrush.nn.autoencoders.deep",
    "autoencoder.hybrid_vae": "recrush.nn.autoencoders.hybrid_vae",
    "autoencoder.linear": "recrush.nn.autoencoders.linear",
    "autoencoder.recurrent": "recrush.nn.autoencoders.recurrent",
    "autoencoder.vae_text": "recrush.nn.autoencoders.recurrent",
    "autoencoder.recursive": "recrush.nn.autoencoders.recursive",
    "autoencoder.contractive": "recrush.nn.autoencoders.regularized",
    "autoencoder.denoising": "recrush.nn.autoencoders.regularized",
    "autoencoder.reconstruction_contractive": "recrush.nn.autoencoders.regularized",
    "autoencoder.sparse": "recrush.nn.autoencoders.regularized",
    "autoencoder.skip_thought": "recrush.nn.autoencoders.skip_thought",
    "autoencoder.stacked": "recrush.nn.autoencoders.stacked",
    "autoencoder.tsdae": "recrush.nn.autoencoders.tsdae",
    "autoencoder.tsdae_pretrained": "recrush.nn.autoencoders.tsdae",
    "collator.bag_of_words": "recrush.nn.collators.bag_of_words",
    "collator.bilingual": "recrush.nn.collators.bilingual",
    "collator.augmented_images": "recrush.nn.collators.images",
    "collator.images": "recrush.nn.collators.images",
    "category_levels": "recrush.nn.collators.table",
    "collator.table": "recrush.nn.collators.table",
    "collator.subwords": "recrush.nn.collators.token_ids",
    "collator.words": "recrush.nn.collators.token_ids",
    "collator.trees": "recrush.nn.collators.trees",
    "collator.vectors": "recrush.nn.collators.vectors",
    "word_vectors": "recrush.nn.collators.word_vectors",
    "collator.word_windows": "recrush.nn.collators.word_windows",
    "network.convolutional": "recrush.nn.convolutional",
    "custom_scorer": "recrush.nn.custom_scorer",
    "network.layered": "recrush.nn.layered",
    "network.pointer": "recrush.nn.pointer",
    "network.recurrent": "recrush.nn.recurrent",
    "network.subword_dense": "recrush.nn.subwords.dense",
    "subword_encoder": "recrush.nn.subwords.encoder",
    "subword_lexical_model": "recrush.nn.subwords.lexical_model",
    "subword_fold_model": "recrush.nn.subwords.scorer",
    "subword_scorer": "recrush.nn.subwords.scorer",
    "subword_tfidf_encoder": "recrush.nn.subwords.tfidf",
    "reuse_subword_embedder": "recrush.nn.subwords.reuse_embedder",
    "network.two_tower": "recrush.nn.towers",
    "network.tuned_embeddings": "recrush.nn.tuned_embeddings",
    "network.user_module": "recrush.nn.user_module",
    "logistic_classifier": "recrush.paraphrase.classifier",
    "paraphrase": "recrush.paraphrase.estimator",
    "paraphrase_state": "recrush.paraphrase.state",
    "ranker": "recrush.ranker.estimator",
    "reply_scorer": "recrush.ranker.reply_scorer",
    "retrieval_memory": "recrush.ranker.retrieval",
    "ranker_state": "recrush.ranker.state",
    "tower_scorer": "recrush.ranker.tower_scorer",
    "reuse_corpus": "recrush.reuse.corpus",
    "reuse_static_embedder": "recrush.reuse.default_embedders",
    "reuse_index": "recrush.reuse.index",
    "reuse_index_state": "recrush.reuse.index_state",
    "tokenized_text": "recrush.reuse.tokenization",
    "router": "recrush.router.estimator",
    "router_counts": "recrush.router.state",
    "text_mixture": "recrush.router.state",
    "router_state": "recrush.router.state",
    "sieve": "recrush.sieve.estimator",
    "prevalence_estimate": "recrush.sieve.state",
    "sieve_counts": "recrush.sieve.state",
    "sieve_state": "recrush.sieve.state",
    "training_snapshot": "recrush.training.checkpoint",
    "training_plateau": "recrush.training.schedule",
    "training_schedule": "recrush.training.schedule",
}


@cache
def resolve_tag(tag: str) -> type[Serializable]:
    """Return the class that declares `tag`, importing its module if necessary.

    Raises:
        RecrushError: If this release has no such tag.
    """
    if tag not in MODULES_BY_TAG:
        raise RecrushError(
            f"The model contains the type {tag!r}, which this release does not know. "
            "It was saved by a newer recrush: upgrade to open it."
        )
    members = vars(import_module(MODULES_BY_TAG[tag])).values()
    return next(
        member for member in members if isinstance(member, type) and vars(member).get("_tag") == tag
    )
