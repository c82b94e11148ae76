"""An autoencoder as the network of a sieve."""

from dataclasses import dataclass, replace
from os import PathLike

import numpy as np
from torch import nn

from recrush.autoencoder.config import AUTOENCODER_KINDS, AutoencoderConfig, filter_kinds
from recrush.autoencoder.estimator import Autoencoder, create_architecture
from recrush.autoencoder.network_plan import plan_network
from recrush.data.column_types import Column
from recrush.data.image_embedding import SCRATCH_IMAGE_SIZE
from recrush.data.items import Rows, Texts
from recrush.data.schema import Schema
from recrush.errors import RecrushError
from recrush.nn.network_factory import IMAGE_STEPS, WORD_STEPS, NetworkFactory, StepRange
from recrush.nn.network_spec import (
    NamedNetworkSpec,
    NetworkSpec,
    UserModuleSpec,
    check_no_text_or_image,
)
from recrush.nn.subwords.encoder import SubwordEncoder


def create_network_spec(network: object, vectors: str | PathLike[str] | None) -> NetworkSpec:
    """Validate the `network` argument of a sieve, and return the spec for its type."""
    if isinstance(network, Autoencoder):
        config = create_architecture(network)
        return AutoencoderSpec(replace(config, vectors=vectors or network.vectors))
    if isinstance(network, nn.Module):
        return UserModuleSpec(network, vectors)
    if not isinstance(network, str):
        raise RecrushError(
            f"network must be a name, an Autoencoder or a torch.nn.Module, got {network!r}."
        )
    kind = network.strip().lower()
    if kind in AUTOENCODER_KINDS:
        return AutoencoderSpec(AutoencoderConfig(kind, vectors=vectors))
    return NamedNetworkSpec(network, vectors)


@dataclass(frozen=True)
class AutoencoderSpec(NetworkSpec):
    """An autoencoder kind with its settings. It is trained from scratch."""

    ACCEPTS_ENCODER = False

    config: AutoencoderConfig

    def __post_init__(self) -> None:
        """Raise `RecrushError` unless the kind reconstructs single items."""
        kinds = filter_kinds(lambda module: module.RECONSTRUCTS_INPUT and not module.REQUIRES_PAIRS)
        if self.name not in kinds:
            reason = "does not reconstruct its input"
            if self.config.is_bilingual:
                reason = "trains on pairs"
            raise RecrushError(f"network={self.name!r} {reason}. Use one of: {', '.join(kinds)}.")

    @property
    def name(self) -> str:
        """The autoencoder kind."""
        return self.config.kind

    def get_image_size(self) -> int:
        """Return the setting `side`, or its default."""
        return int(self.config.settings.get("side", SCRATCH_IMAGE_SIZE))

    def _create_image_factory(self, images: np.ndarray) -> NetworkFactory:
        return self._plan_factory(images, [], IMAGE_STEPS)

    def _create_text_factory(self, texts: Texts, text_encoder: SubwordEncoder) -> NetworkFactory:
        return self._plan_factory(texts, [], WORD_STEPS)

    def _create_row_factory(self, rows: Rows, schema: Schema) -> NetworkFactory:
        check_no_text_or_image(schema.used_columns, "An autoencoder")
        return self._plan_factory(rows, schema.used_columns, IMAGE_STEPS)

    def _plan_factory(
        self, inputs: Texts | Rows | np.ndarray, columns: list[Column], step_range: StepRange
    ) -> NetworkFactory:
        plan = plan_network(self.config, inputs, columns)
        return NetworkFactory(plan.collator, plan.build_module, step_range)
