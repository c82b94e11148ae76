"""Training of an autoencoder, with early stopping on held-out items and resumable checkpoints."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from recrush.autoencoder.bitext_training import calibrate_similarity
from recrush.autoencoder.codec import Codec, EncodedDataset
from recrush.autoencoder.config import AutoencoderConfig
from recrush.autoencoder.network_plan import NetworkPlan, plan_network
from recrush.autoencoder.state import AutoencoderState, TrainingSummary
from recrush.autoencoder.training_data import ItemSample
from recrush.autoencoder.training_set import TrainingSet
from recrush.data.aliases import Label
from recrush.data.labels import encode_labels
from recrush.errors import RecrushError
from recrush.nn.autoencoders.base import AutoencoderModule
from recrush.nn.autoencoders.classifier import AutoencoderClassifier
from recrush.nn.collators.base import get_collator_input
from recrush.training.checkpoint import Checkpoint
from recrush.training.config import TrainerConfig
from recrush.training.schedule import Schedule
from recrush.training.trainer import Phase
from recrush.utils.filesystem import LocationLike

MIN_ITEM_COUNT = 3
MIN_ITEM_COUNT_FOR_HOLDOUT = 200
MAX_HOLDOUT_COUNT = 1000
MAX_VALIDATION_BATCHES = 8
# The latent mean and the held-out metrics are computed on at most this many items.
MAX_EVALUATION_COUNT = 1500
MIN_STEPS = 600
# The length of the phase that trains the classification head with the autoencoder.
CLASSIFIER_EPOCHS = 30
MIN_CLASSIFIER_STEPS = 300
MAX_CLASSIFIER_STEPS = 3000
CLASSIFIER_TIME_FRACTION = 0.3


@dataclass(frozen=True, kw_only=True)
class AutoencoderTrainerConfig(TrainerConfig):
    """The arguments of a training run, apart from the architecture.

    Attributes:
        timeout_seconds: The time limit for all phases together.
        checkpoint_directory: Where to write checkpoints. None keeps them in memory only.
        classify: Whether to train a classification head on the items' tags.
    """

    timeout_seconds: float
    checkpoint_directory: LocationLike | None
    classify: bool


@dataclass(frozen=True)
class LabeledSet:
    """The labeled part of the training items.

    Attributes:
        items: The non-empty items that have a label.
        classes: The distinct labels.
        class_indices: For every item of the dataset, its index in `classes`, or -1.
    """

    items: TrainingSet
    classes: list[Label]
    class_indices: np.ndarray


class AutoencoderTrainer:
    """One training run.

    Attributes:
        checkpoint: Holds the progress of an interrupted `fit`, for the next trainer to resume.
    """

    def __init__(
        self,
        architecture: AutoencoderConfig,
        config: AutoencoderTrainerConfig,
        sample: ItemSample,
        validation: ItemSample | float,
        previous_checkpoint: Checkpoint | None = None,
    ) -> None:
        """Encode and split the items.

        Args:
            architecture: The network to train.
            config: The arguments of the run.
            sample: The training items.
            validation: The validation items, or the fraction of `sample` to hold out.
            previous_checkpoint: Resumed if it comes from the same data and arguments.

        Raises:
            RecrushError: If there are too few usable items, or `architecture` cannot read them.
        """
        self._config = config
        self._sample = sample
        self._columns = sample.input_spec.used_columns
        fingerprints = sample.items.compute_fingerprints()
        _check_item_count(int((fingerprints != 0).sum()), "non-empty items")
        collator_input = get_collator_input(sample.items, self._columns)
        self._plan = plan_network(architecture, collator_input, self._columns)
        all_items = _create_training_set(self._plan, self._plan.dataset, sample.tags)
        if isinstance(validation, ItemSample):
            collator_input = get_collator_input(validation.items, self._columns)
            dataset = self._plan.collator.encode_items(collator_input)
            self._train_set = all_items
            self._holdout_set = _create_training_set(self._plan, dataset, validation.tags)
        else:
            self._train_set, self._holdout_set = _split_holdout(all_items, fingerprints, validation)
        self._labeled_set = _create_labeled_set(all_items, sample.tags) if config.classify else None
        self.checkpoint = Checkpoint(
            self._compute_run_key(architecture, fingerprints),
            config.checkpoint_directory,
            previous_checkpoint,
        )

    def fit(self) -> AutoencoderState:
        """Train and evaluate the network, and discard the checkpoint."""
        config = self._config
        resumed = self.checkpoint.snapshot is not None
        network: AutoencoderModule | AutoencoderClassifier
        with config.seed_rng():
            network = module = self._plan.build_module(self._train_set.indices)
            if self._labeled_set:
                class_count = len(self._labeled_set.classes)
                network = AutoencoderClassifier.from_autoencoder(module, class_count)
        phases = self._iter_phases(network, module)
        schedules = config.train_network(network, phases, checkpoint=self.checkpoint)
        self._plan.finalize_module(module)

        codec = Codec(self._columns, self._plan.collator, network)
        state = self._evaluate_codec(codec, self._summarize_run(schedules, resumed=resumed))
        if module.REQUIRES_PAIRS:
            state = self._add_similarity_threshold(state)
        self.checkpoint.discard()
        codec.to(config.device)
        return state

    def _compute_run_key(self, architecture: AutoencoderConfig, fingerprints: np.ndarray) -> str:
        """Hash the data and the arguments, which a checkpoint must match to be resumed."""
        config = self._config
        arguments = (architecture, config.seed, config.steps, config.timeout_seconds)
        arrays = [fingerprints, self._train_set.indices, self._holdout_set.indices]
        if self._labeled_set:
            arrays.append(self._labeled_set.class_indices)
        digest = hashlib.sha256(repr(arguments).encode())
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def _iter_phases(
        self, network: AutoencoderModule | AutoencoderClassifier, module: AutoencoderModule
    ) -> Iterator[Phase]:
        config = self._config
        stages = module.build_stages()
        default_steps = module.DEFAULTS.epochs * self._train_set.count_steps_per_epoch()
        step_count = config.steps or max(MIN_STEPS, default_steps)
        unsupervised_seconds = config.timeout_seconds
        if self._labeled_set:
            unsupervised_seconds *= 1 - CLASSIFIER_TIME_FRACTION
        validate = self._create_validation_function(module)
        for stage_index, stage in enumerate(stages):
            yield Phase(
                stage.name,
                max(1, round(stage.step_fraction * step_count)),
                self._train_set.iter_batches(config.seed + stage_index),
                stage.optimizers,
                validate if stage.supports_validation else None,
                stage.step_fraction * unsupervised_seconds,
            )
        if isinstance(network, AutoencoderClassifier):
            remaining_seconds = config.timeout_seconds - unsupervised_seconds
            yield self._create_classifier_phase(network, remaining_seconds)

    def _create_validation_function(self, module: AutoencoderModule) -> Callable[[], float] | None:
        """Return a function for the loss on fixed held-out batches, or None if there are none."""
        if not len(self._holdout_set):
            return None
        epoch = self._holdout_set.plan_epoch(np.random.default_rng(0))[:MAX_VALIDATION_BATCHES]
        batches = [self._holdout_set.sample_batch(indices, 0) for indices in epoch]
        batch_sizes = [len(indices) for indices in epoch]

        def compute_validation_loss() -> float:
            losses = [
                float(module.compute_validation_loss(batch.to(self._config.device)))
                for batch in batches
            ]
            return float(np.average(losses, weights=batch_sizes))

        return compute_validation_loss

    def _create_classifier_phase(
        self, network: AutoencoderClassifier, timeout_seconds: float
    ) -> Phase:
        assert self._labeled_set is not None
        config = self._config
        labeled_items = self._labeled_set.items
        class_indices = torch.from_numpy(self._labeled_set.class_indices)
        batches = (
            [unsupervised_batch, labeled_batch, class_indices[indices]]
            for unsupervised_batch, (indices, labeled_batch) in zip(
                self._train_set.iter_batches(config.seed),
                labeled_items.iter_indexed_batches(config.seed),
                strict=True,
            )
        )
        step_count = CLASSIFIER_EPOCHS * labeled_items.count_steps_per_epoch()
        step_count = min(max(step_count, MIN_CLASSIFIER_STEPS), MAX_CLASSIFIER_STEPS)
        if config.steps:
            step_count = min(step_count, config.steps)
        return Phase(
            "Training the classifier",
            step_count,
            batches,
            network.build_optimizers(),
            time_budget_seconds=timeout_seconds,
        )

    def _summarize_run(self, schedules: list[Schedule], *, resumed: bool) -> TrainingSummary:
        return TrainingSummary(
            record_count=self._sample.record_count,
            train_count=len(self._train_set),
            holdout_count=min(len(self._holdout_set), MAX_EVALUATION_COUNT),
            step_count=sum(schedule.step for schedule in schedules),
            timed_out=any(schedule.is_timed_out for schedule in schedules),
            stopped_early=any(schedule.plateau for schedule in schedules),
            resumed=resumed,
        )

    def _evaluate_codec(self, codec: Codec, summary: TrainingSummary) -> AutoencoderState:
        """Compute the latent mean and the held-out metrics."""
        rng = np.random.default_rng(self._config.seed)
        train_dataset = self._train_set.sample_dataset(rng, MAX_EVALUATION_COUNT)
        metrics = {}
        if len(self._holdout_set):
            holdout_dataset = self._holdout_set.sample_dataset(rng, MAX_EVALUATION_COUNT)
            with self._config.seed_rng():
                metrics = codec.compute_metrics(holdout_dataset)
        return AutoencoderState(
            input_spec=self._sample.input_spec,
            codec=codec,
            center=codec.encode(train_dataset).mean(0).numpy(),
            metrics=metrics,
            summary=summary,
            classes=self._labeled_set.classes if self._labeled_set else None,
        )

    def _add_similarity_threshold(self, state: AutoencoderState) -> AutoencoderState:
        """Calibrate on the held-out pairs, or on the training pairs if there are none."""
        has_holdout = len(self._holdout_set) > 0
        pairs = self._holdout_set if has_holdout else self._train_set
        threshold, accuracy = calibrate_similarity(state.codec, state.center, pairs)
        metrics = dict(state.metrics)
        if has_holdout:
            metrics["found"] = accuracy
        return replace(state, metrics=metrics, similarity_threshold=threshold)


def _create_training_set(
    plan: NetworkPlan, dataset: EncodedDataset, documents: np.ndarray
) -> TrainingSet:
    """Select the items that the network can train on. `documents` matters to skip-thought only."""
    includes_context = not plan.module_class.RECONSTRUCTS_INPUT
    is_usable = plan.collator.get_valid_mask(dataset)
    if includes_context:
        is_linked = (documents[1:] == documents[:-1]) & is_usable[1:] & is_usable[:-1]
        has_previous = np.append(False, is_linked)
        has_following = np.append(is_linked, False)
        is_usable = has_previous & has_following
        _check_item_count(int(is_usable.sum()), "sentences with a neighbor on both sides")
    else:
        _check_item_count(int(is_usable.sum()), "items that it can encode")
    batch_size = plan.module_class.DEFAULTS.batch_size
    indices = np.flatnonzero(is_usable)
    return TrainingSet(plan.collator, dataset, indices, batch_size, includes_context)


def _split_holdout(
    items: TrainingSet, fingerprints: np.ndarray, fraction: float
) -> tuple[TrainingSet, TrainingSet]:
    """Return the training set and the held-out set. Duplicates stay in the same one."""
    if len(items) < MIN_ITEM_COUNT_FOR_HOLDOUT:
        return items, items.with_indices(items.indices[:0])
    item_fingerprints = fingerprints[items.indices]
    distinct_fingerprints = np.unique(item_fingerprints)
    holdout_count = min(int(fraction * len(distinct_fingerprints)), MAX_HOLDOUT_COUNT)
    if items.includes_context:
        # Each sentence is a target of its neighbors, so hold out one block at the end.
        is_holdout = np.arange(len(items)) >= len(items) - holdout_count
    else:
        is_holdout = np.isin(item_fingerprints, distinct_fingerprints[:holdout_count])
    train_set = items.with_indices(items.indices[~is_holdout])
    return train_set, items.with_indices(items.indices[is_holdout])


def _create_labeled_set(items: TrainingSet, labels: np.ndarray) -> LabeledSet:
    classes, class_indices = encode_labels(labels)
    is_labeled = (class_indices >= 0) & items.collator.get_valid_mask(items.dataset)
    _check_item_count(int(is_labeled.sum()), "labeled items")
    return LabeledSet(items.with_indices(np.flatnonzero(is_labeled)), classes, class_indices)


def _check_item_count(count: int, description: str) -> None:
    if count < MIN_ITEM_COUNT:
        raise RecrushError(
            f"An autoencoder requires at least {MIN_ITEM_COUNT} {description}, got {count}. "
            "A few thousand are recommended."
        )
