"""Fit a sieve: select the trainer for the item type, train, and calibrate."""

from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Self

import numpy as np

from recrush.calibration.thresholds import SelectionRule
from recrush.data.image_embedding import SCRATCH_ENCODER, ImageEmbedder
from recrush.data.input_spec import InputSpec
from recrush.data.items import Items
from recrush.data.loader import LoaderConfig
from recrush.data.training_data import LoadedTrainingData, TrainingData
from recrush.diagnostics.drift import DriftDetector
from recrush.errors import RecrushError
from recrush.inference.item_keys import compute_item_keys
from recrush.inference.scorer import Scorer
from recrush.sieve.annotations import AnnotatedData
from recrush.sieve.calibration import estimate_prevalence, fit_calibration
from recrush.sieve.encoder_factory import EncoderFactory, EncoderLike, has_text_column, sort_columns
from recrush.sieve.fit_config import FitConfig
from recrush.sieve.fit_result import MAX_UNLABELED_COUNT, FitResult
from recrush.sieve.state import SieveCounts, SieveState

if TYPE_CHECKING:
    from recrush.autoencoder.estimator import Autoencoder
    from recrush.nn.network_spec import NetworkSpec
    from recrush.nn.user_module import UserModule

type NetworkLike = str | UserModule | Autoencoder | None

MAX_MARGIN = 500


@dataclass(frozen=True)
class SieveTrainer:
    """The validated constructor arguments of a sieve, and the steps that use them.

    Attributes:
        config: The settings of the scorer's trainer.
        encoders: Creates the encoders.
        network_spec: The custom network, or None for the default one.
        threshold: Replaces the default threshold.
    """

    config: FitConfig
    encoders: EncoderFactory
    network_spec: NetworkSpec | None
    threshold: float | None

    @classmethod
    def from_arguments(
        cls,
        *,
        encoder: EncoderLike,
        network: NetworkLike,
        vectors: str | PathLike[str] | None,
        steps: int | None,
        margin: float | None,
        threshold: float | None,
        seed: int,
        device: str,
        progress: bool | None,
        is_anomaly_detection: bool,
    ) -> Self:
        """Validate the arguments of `Sieve`, so that errors precede any reading."""
        network_spec = _create_network_spec(network, vectors, steps)
        SelectionRule(threshold=threshold)  # The constructor validates it.
        if margin is not None and not 0 < margin < MAX_MARGIN:
            raise RecrushError(f"margin must be in (0, {MAX_MARGIN}), got {margin}.")
        config = FitConfig(
            seed=seed,
            device=device,
            progress=progress,
            steps=steps,
            is_anomaly_detection=is_anomaly_detection,
            margin=margin,
        )
        encoders = EncoderFactory.from_argument(encoder, device)
        if network_spec is not None and encoder not in (None, SCRATCH_ENCODER):
            _check_encoder_compatible(network_spec, encoders)
        config = replace(config, row_encoder=encoders.latent_row_encoder)
        return cls(config, encoders, network_spec, threshold)

    def create_loader_config(self) -> LoaderConfig:
        """Return the settings for reading the training data."""
        return LoaderConfig(
            seed=self.config.seed,
            progress=self.config.progress,
            image_encoder_factory=self._create_image_encoder,
            preset=self.encoders.preset_spec,
        )

    def fit(self, data: LoadedTrainingData) -> SieveState:
        """Train a scorer on `data`, and calibrate it."""
        input_spec = data.spec
        self.encoders.check_applicable(input_spec)
        samples = self._assign_roles(data.samples)
        key_columns = input_spec.used_columns
        if self.network_spec is None:
            key_columns = sort_columns(key_columns)
        annotated_data = AnnotatedData(
            samples, data.annotations, partial(compute_item_keys, columns=key_columns)
        )
        result = self._fit_scorer(annotated_data.merge_annotations(), input_spec)
        result = annotated_data.unlabel_annotations(result)

        calibration = fit_calibration(result, is_anomaly_detection=self.config.is_anomaly_detection)
        if self.threshold is not None:
            calibration = replace(calibration, threshold=float(self.threshold))
        state = SieveState(
            input_spec=input_spec,
            calibration=calibration,
            drift_detector=DriftDetector.fit(list(samples), input_spec, self.config.seed),
            scorer=result.scorer,
            counts=SieveCounts(
                positive_count=data.record_counts.positives,
                negative_count=data.record_counts.negatives,
                unlabeled_count=data.record_counts.unlabeled,
                annotation_count=len(data.annotations.items),
                used_positive_count=result.used_positive_count or len(result.positives.energies),
            ),
            prevalence=estimate_prevalence(calibration, result, len(samples.unlabeled)),
            known_items=data.get_known_items(),
        )
        return state.with_positives(annotated_data.select_positives())

    def _assign_roles(self, samples: TrainingData[Items]) -> TrainingData[Items]:
        """In anomaly detection, use a sample of the unlabeled items as the positives."""
        if not self.config.is_anomaly_detection:
            return samples
        order = np.random.default_rng(self.config.seed).permutation(len(samples.unlabeled))
        return TrainingData(
            positives=samples.unlabeled.take(order[:MAX_UNLABELED_COUNT]),
            negatives=samples.negatives,
            unlabeled=samples.negatives.take(np.arange(0)),
        )

    def _create_image_encoder(self) -> ImageEmbedder:
        if self.network_spec is None:
            return self.encoders.create_image_encoder()
        if self.encoders.argument not in (None, SCRATCH_ENCODER):
            raise RecrushError(
                f"network={self.network_spec.name!r} takes pixels, not embeddings from "
                f"encoder={self.encoders.argument!r}. Omit encoder or network."
            )
        from recrush.encoders.image import ImageEncoder

        return ImageEncoder(SCRATCH_ENCODER, image_size=self.network_spec.get_image_size())

    def _fit_scorer(self, data: TrainingData[Items], input_spec: InputSpec) -> FitResult[Scorer]:
        # The trainers import SciPy, which a process that only scores should not wait for.
        from recrush.sieve.rows.fitting import fit_row_scorer

        if self.network_spec is not None:
            from recrush.sieve.custom import fit_custom_scorer

            schema = input_spec.schema if input_spec.reads_rows else None
            encoder = self.encoders.create_subword_encoder(input_spec)
            return fit_custom_scorer(data, schema, self.network_spec, encoder, self.config)
        if not input_spec.reads_rows:
            from recrush.sieve.text.fitting import fit_text_scorer

            return fit_text_scorer(
                data, self.encoders.create_text_encoders(input_spec), self.config
            )
        columns = sort_columns(input_spec.used_columns)
        text_encoders = None
        if has_text_column(columns):
            text_encoders = self.encoders.create_text_encoders(input_spec)
        image_encoder = input_spec.image_encoder
        from_pixels = (
            image_encoder is not None
            and image_encoder.name == SCRATCH_ENCODER
            and self.config.row_encoder is None
        )
        return fit_row_scorer(data, columns, text_encoders, self.config, from_pixels=from_pixels)


def _create_network_spec(
    network: NetworkLike, vectors: str | PathLike[str] | None, steps: int | None
) -> NetworkSpec | None:
    if network is not None:
        from recrush.autoencoder.network_spec import create_network_spec

        return create_network_spec(network, vectors)
    if vectors or steps:
        name = "vectors" if vectors else "steps"
        raise RecrushError(f"{name} applies only to a custom network. Set network, such as conv1d.")
    return None


def _check_encoder_compatible(network_spec: NetworkSpec, encoders: EncoderFactory) -> None:
    if encoders.latent_row_encoder is not None or not network_spec.ACCEPTS_ENCODER:
        raise RecrushError(
            f"network={network_spec.name!r} takes the raw items, not latent vectors from "
            f"encoder={encoders.argument!r}. Omit encoder or network."
        )
