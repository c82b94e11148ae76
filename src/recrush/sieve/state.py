"""The fitted state of a sieve, and the part of it that a router shares."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from recrush.calibration.calibrator import NO_ESTIMATE_REASON, Calibration
from recrush.calibration.thresholds import SelectionRule
from recrush.data.dataset import RecordDataset
from recrush.data.image_embedding import ImageEmbedder
from recrush.data.input_options import InputOptions
from recrush.data.input_spec import InputSpec
from recrush.data.item_view import ItemView
from recrush.data.items import Items, Rows
from recrush.data.sampling import ReservoirSample, SampleRole
from recrush.data.training_data import KnownItems
from recrush.diagnostics.drift import DriftCounts, DriftDetector
from recrush.diagnostics.explanations import Explanation, compute_attributions
from recrush.diagnostics.nearest_positives import PositiveIndex
from recrush.diagnostics.perturbations import ColumnBaseline, fit_baselines, requires_baseline
from recrush.errors import RecrushError
from recrush.features.protocols import RowEncoder, SentenceEncoder
from recrush.inference.row_scorer import RowScorer
from recrush.inference.scorer import LimitedScorer, Scorer
from recrush.serialization.serializable import Serializable
from recrush.sieve.scores import Scores
from recrush.utils.lazy_imports import pa
from recrush.utils.validation import validate_device

if TYPE_CHECKING:
    from recrush.nn.user_module import UserModule


@dataclass(frozen=True, eq=False)
class ScoringState(Serializable, ABC):
    """What the pipeline needs of a fitted sieve or router.

    Attributes:
        input_spec: How to extract items from records.
        calibration: Maps energies to probabilities and thresholds.
        drift_detector: None in models saved before 0.4.0.
    """

    SCORE_COLUMNS: ClassVar[tuple[str, ...]]

    input_spec: InputSpec
    calibration: Calibration
    drift_detector: DriftDetector | None

    @abstractmethod
    def compute_scores(self, items: Items) -> Scores:
        """Score items that `input_spec` extracted."""

    @abstractmethod
    def describe_training(self) -> str:
        """Return a summary of the training data and of the estimates from it."""

    @property
    @abstractmethod
    def sentence_encoder(self) -> SentenceEncoder | None:
        """The encoder of texts, unless it is the built-in one."""

    @property
    @abstractmethod
    def row_encoder(self) -> RowEncoder | None:
        """The autoencoder that encodes whole rows, if there is one."""

    @property
    def custom_encoder(self) -> RowEncoder | ImageEmbedder | SentenceEncoder | None:
        """The encoder that the `encoder` argument selects, or None if all are built in."""
        return self.row_encoder or self.input_spec.image_encoder or self.sentence_encoder

    @property
    def nullable_column_types(self) -> dict[str, pa.DataType]:
        """The Arrow type of each score column whose values can all be None."""
        return {}

    def format_summary(self) -> str:
        """Return the training summary and the default threshold."""
        cut = self.calibration.get_cut(SelectionRule())
        lines = [self.describe_training(), str(cut)]
        if out_of_scope := self.calibration.out_of_scope:
            lines.append(out_of_scope.describe_false_accepts(cut.threshold))
        return "\n".join(lines)

    def count_drift(self, items: Items) -> DriftCounts:
        """Estimate how many of `items` lie outside the training distribution, by column."""
        if self.drift_detector is None:
            return DriftCounts()
        return self.drift_detector.count_outliers(self.input_spec.select_content(items))

    def describe_drift(self, counts: DriftCounts) -> list[str]:
        """Return a warning if `counts`, the sum of `count_drift` over an input, shows drift."""
        return self.drift_detector.describe_drift(counts) if self.drift_detector else []

    def move_to_device(self, device: str) -> None:
        """Move the encoders to `device`. The scoring networks stay on the CPU."""
        validate_device(device)
        for encoder in (self.custom_encoder, self.sentence_encoder):
            if encoder is not None:
                encoder.to(device)


@runtime_checkable
class CustomNetworkScorer(Protocol):
    """The additional members of a scorer whose network the `network` argument selects."""

    @property
    def name(self) -> str:
        """The `network` string, or the class name of a user's module."""

    def get_user_module(self) -> UserModule | None:
        """Return a trained copy of the user's module, whose code is not saved, or None."""

    def attach_module(self, module: object) -> UserModule:
        """Load the saved weights into copies of `module`, and return `module`."""


@dataclass(frozen=True)
class SieveCounts(Serializable, tag="sieve_counts"):
    """The number of records in each training input, before sampling.

    Attributes:
        used_positive_count: The distinct positives that training or calibration used.
    """

    positive_count: int
    negative_count: int
    unlabeled_count: int
    annotation_count: int
    used_positive_count: int

    def describe_inputs(self) -> str:
        """Return a sentence that lists the nonempty inputs."""
        inputs = []
        if self.positive_count:
            inputs.append(f"{self.positive_count:,} positives")
            if self.used_positive_count != self.positive_count:
                inputs[-1] += f" ({self.used_positive_count:,} distinct ones used)"
        if self.negative_count:
            inputs.append(f"{self.negative_count:,} negatives")
        if self.unlabeled_count:
            inputs.append(f"{self.unlabeled_count:,} unlabeled records")
            if not self.positive_count:
                inputs[-1] += " (assumed mostly normal)"
        if self.annotation_count:
            inputs.append(f"{self.annotation_count:,} annotations")
        return f"Fitted on {' and '.join(inputs)}."


@dataclass(frozen=True)
class PrevalenceEstimate(Serializable, tag="prevalence_estimate"):
    """The fraction of positives in the unlabeled data, with its 95% interval.

    Copies of the labeled positives count as positives.
    """

    low: float
    estimate: float
    high: float

    def to_record(self) -> dict[str, float | list[float]]:
        """Return the manifest's `prevalence` object."""
        return {"estimate": self.estimate, "interval": [self.low, self.high]}


@dataclass(frozen=True, eq=False)
class SieveState(ScoringState, tag="sieve_state"):
    """Everything that `Sieve.fit` computes.

    Attributes:
        scorer: Computes energies.
        counts: The sizes of the training inputs.
        prevalence: None without unlabeled data, in anomaly detection, and if the calibration
            supports no estimate.
        baselines: For explanations, one entry for each used column. None for texts, and in models
            saved before 0.3.0.
        positives: For explanations and reports. Never saved, as they may be private.
        known_items: The labeled records, for a pass over the unlabeled data. Never saved.
    """

    SCORE_COLUMNS = ("energy", "probability", "keep")

    scorer: Scorer
    counts: SieveCounts
    prevalence: PrevalenceEstimate | None
    baselines: list[ColumnBaseline | None] | None = None
    positives: Items | None = field(default=None, repr=False)
    known_items: KnownItems | None = field(default=None, repr=False)

    @property
    def sentence_encoder(self) -> SentenceEncoder | None:
        """The encoder of texts, unless it is the built-in one."""
        return self.scorer.sentence_encoder

    @property
    def row_encoder(self) -> RowEncoder | None:
        """The autoencoder that encodes whole rows, if there is one."""
        return self.scorer.row_encoder

    @property
    def network_name(self) -> str | None:
        """The name of the custom network, or None for the default one."""
        return self.scorer.name if isinstance(self.scorer, CustomNetworkScorer) else None

    @cached_property
    def positive_index(self) -> PositiveIndex | None:
        """The nearest-neighbor index of `positives`."""
        return PositiveIndex(self.positives, self.embed) if self.positives else None

    def compute_scores(self, items: Items) -> Scores:
        """Score items that `input_spec` extracted."""
        return Scores(self._compute_energies(items))

    def embed(self, items: Items) -> np.ndarray:
        """Return vectors that are close for similar items, shape (item_count, dimension)."""
        return self.scorer.embed(self.input_spec.select_content(items))

    def with_positives(self, positives: Items) -> Self:
        """Return a copy that has `positives` for explanations, and baselines if it had none."""
        baselines = self.baselines
        if baselines is None and self.input_spec.schema and isinstance(positives, Rows):
            baselines = fit_baselines(self.input_spec.used_columns, positives)
        return replace(self, positives=positives, baselines=baselines)

    def explain(self, view: ItemView) -> Explanation:
        """Attribute the energy of one item to its parts, and find its nearest positives."""
        baselines = self._get_baselines()
        energies = self._compute_energies(view.item)
        cut = self.calibration.get_cut(SelectionRule())
        nearest = None
        if self.positive_index is not None:
            neighbors = self.positive_index.find_nearest(view.item)
            nearest = [neighbor.format_summary() for neighbor in neighbors]
        # One fold model scores all perturbations, or the variance between folds would dominate.
        compute_energies = partial(self._compute_energies, use_first_fold=True)
        raising, lowering = compute_attributions(
            view, self.input_spec, baselines, compute_energies, cut.threshold
        )
        return Explanation(
            energy=float(energies[0]),
            probability=float(self.calibration.compute_probability(energies)[0]),
            keep=bool(cut.compute_keep_mask(energies)[0]),
            raising=raising,
            lowering=lowering,
            nearest=nearest,
        )

    def describe_training(self) -> str:
        """Return a summary of the training data. Its last line is the prevalence, if estimated."""
        lines = [*self.input_spec.describe()]
        if isinstance(self.scorer, RowScorer) and self.scorer.ineffective_columns:
            names = ", ".join(self.scorer.ineffective_columns)
            lines.append(f"  no effect (no out-of-fold gain over the text): {names}")
        lines.append(self.counts.describe_inputs())
        scorer = self.scorer
        text_scorer = (
            scorer.feature_extractor.text_scorer if isinstance(scorer, RowScorer) else scorer
        )
        if isinstance(text_scorer, LimitedScorer):
            lines += text_scorer.describe_limitations()
        if self.network_name is not None:
            lines.append(f"Network: {self.network_name}.")
        if self.prevalence is not None:
            lines.append(
                f"Estimated prevalence: {self.prevalence.estimate:.1%} "
                f"(95% interval {self.prevalence.low:.1%} to {self.prevalence.high:.1%})."
            )
            min_prior, _ = self.calibration.prior_interval
            if min_prior == 0:
                lines[-1] += " The unlabeled data may contain no new positives."
        elif self.calibration.has_unlabeled and not self.calibration.has_estimates:
            lines.append(
                f"Prevalence and precision cannot be estimated: {NO_ESTIMATE_REASON}. Either "
                "nearly all of those are positives, or the sieve cannot tell which are. Add "
                "positives, or set recall or share."
            )
        return "\n".join(lines)

    def _compute_energies(self, items: Items, *, use_first_fold: bool = False) -> np.ndarray:
        content = self.input_spec.select_content(items)
        return self.scorer.compute_energies(content, use_first_fold=use_first_fold)

    def _get_baselines(self) -> list[ColumnBaseline | None]:
        if self.baselines is not None:
            return self.baselines
        columns = self.input_spec.used_columns
        if any(map(requires_baseline, columns)):
            raise RecrushError(
                "This model was saved by 0.2.0, and has no baseline values for its columns. "
                "Pass its positives with -p or examples=."
            )
        return [None] * len(columns)

    def _get_saved_fields(self) -> dict[str, object]:
        return {
            "input_spec": self.input_spec,
            "calibration": self.calibration,
            "drift_detector": self.drift_detector,
            "scorer": self.scorer,
            "counts": self.counts,
            "prevalence": self.prevalence,
            "baselines": self.baselines,
        }

    @classmethod
    def _from_saved_fields(
        cls,
        *,
        input_spec: InputSpec,
        calibration: Calibration,
        drift_detector: DriftDetector | None,
        scorer: Scorer,
        counts: SieveCounts,
        prevalence: PrevalenceEstimate | None,
        baselines: list[ColumnBaseline | None] | None,
    ) -> Self:
        return cls(input_spec, calibration, drift_detector, scorer, counts, prevalence, baselines)


def load_positives(
    state: SieveState, dataset: RecordDataset, options: InputOptions, seed: int
) -> SieveState:
    """Return `state` with a bounded sample of `dataset` as its positives, unless that is empty."""
    sample: ReservoirSample[Items] | None = None
    for items in state.input_spec.iter_items(dataset, options):
        if sample is None:
            sample = ReservoirSample(seed, items.take(np.arange(0)), SampleRole.EXAMPLES)
        sample.add(items)
    return state if sample is None else state.with_positives(sample.get_items())
