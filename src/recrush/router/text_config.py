"""The hyperparameters of a router's text network."""

from dataclasses import dataclass

from recrush.features.text.featurizer import TextFeaturizer


@dataclass(frozen=True)
class SourceConfig:
    """The hyperparameters that depend on the source of the embeddings.

    Attributes:
        rank: The principal axes of a class's autoencoder.
        shrinkage: See `SubspaceAutoencoder.fit`.
        embedding_logit_scale: Logits per unit of the embedding's log error.
        small_class_logit_scale: Is added to that for very small classes, whose terms say little.
            Half of it remains at a mean class size of `half_decay_class_size`.
        term_logit_scale: Logits per unit of the terms' log error.
        semantic_input_scale: The factor of the embedding in the gate's input.
        topic_input_scale: A further factor of its topic dimensions.
    """

    rank: int = 16
    shrinkage: float = 0.05
    embedding_logit_scale: float = 3.5
    small_class_logit_scale: float = 5.0
    term_logit_scale: float = 8.0
    semantic_input_scale: float = 1.0
    topic_input_scale: float = 0.5


@dataclass(frozen=True)
class TextHyperparameters:
    """The hyperparameters of a router's text network."""

    # The steps and their size are bounded, so the training time is linear in the class count.
    epoch_count: int = 10
    min_step_count: int = 60
    max_step_count: int = 150
    min_batch_size: int = 128
    max_batch_size: int = 1024
    learning_rate: float = 0.2
    # AdamW's epsilon times the batch size. It shrinks the steps of weights with little gradient.
    batch_epsilon: float = 0.2
    weight_decay: float = 0.03
    term_error_weight: float = 0.75  # in the gate's loss, relative to its weight in an energy
    term_dropout: float = 0.3
    embedding_noise: float = 1.4  # the norm, where the semantic embedding has 1
    half_decay_class_size: int = 10
    table_source: SourceConfig = SourceConfig()
    # Embeddings from the corpus alone ignore unknown words, so their error rejects nothing.
    corpus_source: SourceConfig = SourceConfig(
        rank=1,
        embedding_logit_scale=0.0,
        small_class_logit_scale=0.0,
        semantic_input_scale=0.3,
        topic_input_scale=0.0,
    )
    sentence_encoder_source: SourceConfig = SourceConfig(
        rank=32,
        shrinkage=0.02,
        embedding_logit_scale=10.0,
        small_class_logit_scale=0.0,
        term_logit_scale=5.0,
    )
    # Above this many term weights, the terms of the fewest texts get none.
    min_weight_budget: int = 1 << 20
    weight_budget_per_class: int = 4096

    def select_source(self, featurizer: TextFeaturizer) -> SourceConfig:
        """Return the values for the embeddings of `featurizer`."""
        if featurizer.sentence_encoder:
            return self.sentence_encoder_source
        return self.table_source if featurizer.subword_table else self.corpus_source


HYPERPARAMETERS = TextHyperparameters()
