"""The interface of autoencoders that expose a latent vector."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from torch import Tensor

from recrush.nn.collators.token_ids import TokenizerName
from recrush.nn.network import Network, NetworkBatch
from recrush.training.optimizer import OptimizerSpec

# Maps a batch and the training progress, in [0, 1], to a scalar loss.
type LossFunction = Callable[[NetworkBatch, float], Tensor]


@dataclass(frozen=True, kw_only=True)
class DefaultHyperparameters:
    """The hyperparameters of an autoencoder kind, unless the user overrides them."""

    dimensions: int
    epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.01
    max_gradient_norm: float | None = None
    betas: tuple[float, float] = (0.9, 0.999)
    tokenizer_name: TokenizerName = "words"
    length: int = 64  # maximum number of tokens per chunk


class PhraseSpans(NamedTuple):
    """The latent vectors of phrases, and the token range of each phrase in the batch."""

    latents: Tensor  # (phrase, dimensions)
    batch_indices: np.ndarray  # (phrase,)
    starts: np.ndarray  # (phrase,)
    ends: np.ndarray  # (phrase,), exclusive


class TrainingStage(NamedTuple):
    """One stage of a training schedule."""

    name: str
    optimizers: list[OptimizerSpec]
    step_fraction: float = 1.0  # of the steps of all stages
    # `compute_validation_loss` is meaningful only for a stage that trains the full network.
    supports_validation: bool = True


class AutoencoderModule(Network):
    """An autoencoder with its loss and its training stages.

    The positional parameters of a subclass's constructor are derived from the data. Its
    keyword-only parameters are the public `settings` keys, so renaming one breaks users.

    Attributes:
        DEFAULTS: Default hyperparameters.
        RECONSTRUCTS_INPUT: Whether the decoder's target is the encoder's input.
        SUPPORTS_SAMPLING: Whether the latent vectors follow a standard normal distribution.
        REQUIRES_PAIRS: Whether it trains on pairs of translations.
        SUPPORTS_VOCABULARY_EXPANSION: Whether it encodes words outside the training vocabulary
            through their pretrained vectors.
        margin_factor: Margin of the crush loss, as a multiple of `baseline_energy`.
    """

    DEFAULTS: ClassVar[DefaultHyperparameters]
    RECONSTRUCTS_INPUT: ClassVar[bool] = True
    SUPPORTS_SAMPLING: ClassVar[bool] = False
    REQUIRES_PAIRS: ClassVar[bool] = False
    SUPPORTS_VOCABULARY_EXPANSION: ClassVar[bool] = False
    margin_factor: float = 1.5

    @property
    def dimensions(self) -> int:
        """The size of a latent vector."""
        return self.config["dimensions"]

    def initialize_from_batch(self, batch: Tensor) -> None:
        """Initialize data-dependent weights from a large sample of the training items."""

    @abstractmethod
    def encode(self, batch: NetworkBatch) -> Tensor:
        """Return the latent vectors without sampling noise, shape (batch, dimensions)."""

    @abstractmethod
    def decode(self, latents: Tensor, temperature: float = 0.0) -> Tensor:
        """Return the decoded batch. Tokens are sampled if `temperature` > 0, and else greedy."""

    @abstractmethod
    def compute_loss(self, batch: NetworkBatch, progress: float = 1.0) -> Tensor:
        """Return the training loss, summed within an item and averaged over the batch.

        Args:
            batch: A batch from the collator.
            progress: Fraction of training completed, for annealed terms.
        """

    @abstractmethod
    def count_loss_terms(self, batch: NetworkBatch) -> float:
        """Return the mean number of error terms that `compute_loss` sums per item."""

    def compute_validation_loss(self, batch: NetworkBatch) -> Tensor:
        """Return the loss that early stopping monitors."""
        return self.compute_loss(batch)

    def compute_metrics(self, batch: NetworkBatch) -> dict[str, Tensor]:
        """Return the per-item metrics other than the energy, each of shape (batch,)."""
        return {}

    def build_optimizers(
        self, loss_function: LossFunction, *extra_parameters: Tensor
    ) -> list[OptimizerSpec]:
        """Return the optimizers that minimize a loss over this module and `extra_parameters`."""
        return [self.build_optimizer(loss_function, [*self.parameters(), *extra_parameters])]

    def build_optimizer(
        self, loss_function: LossFunction, parameters: Sequence[Tensor]
    ) -> OptimizerSpec:
        """Return an optimizer with the default hyperparameters for the trainable `parameters`."""
        return OptimizerSpec(
            [parameter for parameter in parameters if parameter.requires_grad],
            loss_function,
            self.DEFAULTS.learning_rate,
            self.DEFAULTS.weight_decay,
            self.DEFAULTS.betas,
            self.DEFAULTS.max_gradient_norm,
        )

    def build_stages(self) -> list[TrainingStage]:
        """Return the training stages, in order."""
        return [TrainingStage("Training", self.build_optimizers(self.compute_loss))]


class TreeAutoencoderModule(AutoencoderModule):
    """An autoencoder that also has a latent vector for each phrase of a text."""

    @abstractmethod
    def encode_phrases(self, batch: NetworkBatch) -> list[PhraseSpans]:
        """Return the latent vector and the span of every internal tree node."""
