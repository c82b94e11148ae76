"""The `Sieve` estimator."""

from dataclasses import dataclass
from os import PathLike
from typing import Self

import numpy as np

from recrush.base import BaseEstimator, get_fitted_state
from recrush.calibration.thresholds import Cut, SelectionRule, check_recall_attainable
from recrush.data.aliases import (
    ColumnTypesLike,
    FieldLike,
    ItemLike,
    ItemsLike,
    LabelsLike,
    TableLike,
)
from recrush.data.annotations import Annotations
from recrush.data.input_options import InputOptions
from recrush.data.labels import resembles_labels
from recrush.data.training_data import LoadedTrainingData, load_training_data
from recrush.diagnostics.explanations import Explanation
from recrush.diagnostics.metrics import Metrics
from recrush.errors import RecrushError, unwrap_interrupts
from recrush.sieve.encoder_factory import EncoderLike, restore_encoder_argument
from recrush.sieve.evaluation import evaluate_sieve, parse_label_filter
from recrush.sieve.score_table import build_score_table, score_items
from recrush.sieve.state import CustomNetworkScorer, SieveState
from recrush.sieve.training import NetworkLike, SieveTrainer


class Sieve(BaseEstimator[SieveState], tag="sieve"):
    """A filter that keeps items like its positives, and rejects others, even of unseen classes.

    Items are texts; a pandas, polars or Arrow table, or a list of dicts; a 2-D array of rows or
    vectors; images; or a `Path` to a file, glob or directory. In a table, `field` selects the one
    text, image or vector column to use. Without it, every informative column is used.

    Args:
        encoder: The hub name or directory of a pretrained model for the texts or the images. For
            texts, "wordllama" needs no download. The default for images is DINOv2-small; "fast" and
            "scratch" are alternatives. A fitted `Autoencoder`, or its directory, encodes any items.
        network: A network to train from scratch in place of the default: "conv2d" for images,
            "conv1d" or "gru" for texts, layers in the paper's notation, an `Autoencoder` or one of
            its kinds, or a `torch.nn.Module`.
        vectors: A GloVe or word2vec text file, with the word vectors for `network`.
        steps: The number of training batches for `network`. By default it grows with the data.
        margin: The energy up to which the crush loss raises the energies of negatives.
        threshold: The maximum energy to keep, in place of the default threshold.
        seed: The random seed. The same seed, data, machine and thread count give the same model.
        device: Where PyTorch networks and encoders run: "auto", "cpu", "cuda" or "cuda:N".
        progress: Whether to show progress bars. By default they are shown only in a terminal.

    Examples:
        >>> rows = np.random.default_rng(0).normal(size=(200, 3))
        >>> sieve = Sieve().fit(rows)
        >>> sieve.predict([[0.0, 0.1, 0.0], [9.0, -9.0, 9.0]]).tolist()
        [True, False]
    """

    def __init__(
        self,
        encoder: EncoderLike = None,
        *,
        network: NetworkLike = None,
        vectors: str | PathLike[str] | None = None,
        steps: int | None = None,
        margin: float | None = None,
        threshold: float | None = None,
        seed: int = 0,
        device: str = "auto",
        progress: bool | None = None,
    ) -> None:
        """Store the arguments, which `fit` validates."""
        self.encoder = encoder
        self.network = network
        self.vectors = vectors
        self.steps = steps
        self.margin = margin
        self.threshold = threshold
        self.seed = seed
        self.device = device
        self.progress = progress

    @property
    def share_(self) -> float | None:
        """The estimated prevalence of positives in `unlabeled`, copies of `positives` included.

        None without unlabeled data, in anomaly detection, and if the positives barely separate from
        the unlabeled data.
        """
        prevalence = get_fitted_state(self).prevalence
        return prevalence.estimate if prevalence else None

    @property
    def share_interval_(self) -> tuple[float, float] | None:
        """The 95% interval of `share_`."""
        prevalence = get_fitted_state(self).prevalence
        return (prevalence.low, prevalence.high) if prevalence else None

    @property
    def columns_(self) -> dict[str, str]:
        """The type of each column of the training table. Empty for plain texts."""
        return get_fitted_state(self).input_spec.column_types

    def fit(
        self,
        positives: ItemsLike | None = None,
        negatives: ItemsLike | None = None,
        unlabeled: ItemsLike | None = None,
        *,
        field: FieldLike = None,
        columns: ColumnTypesLike = None,
        day_first: bool | None = None,
        marks: ItemsLike | None = None,
        marked_positives: str | None = None,
        marked_negatives: str | None = None,
    ) -> Self:
        """Train on positives, and on negatives and unlabeled data if there are any.

        Without positives the task is anomaly detection: `unlabeled` is assumed to be mostly normal,
        and a high energy indicates an anomaly. If fitting fails, an earlier model is left intact.

        Args:
            positives: Items of the class to keep. At least 3 must be distinct.
            negatives: Items to reject.
            unlabeled: A mix of positives and negatives, usually the corpus to filter.
            field: The column to use, or several text columns to join.
            columns: Types that replace the inferred ones, by column name: "number", "category",
                "boolean", "date", "text", "vector", "image" or "ignore".
            day_first: Whether 01/02/2024 is 1 February, if no other date in its column decides.
            marks: Annotations, such as a `Path` to those from `recrush review` or a report. They
                override other labels and train the model, but do not calibrate it.
            marked_positives: Selects rows of `unlabeled` that are positives: "COLUMN=VALUE", or
                "COLUMN" for the rows that have yes, true, 1 or x there.
            marked_negatives: Selects rows of `unlabeled` that are negatives, in the same way.

        Returns:
            This sieve.

        Raises:
            RecrushError: If an argument or a record is invalid, the positives are too few, or
                `negatives` holds class labels, which only a `Router` takes.
        """
        options = InputOptions.from_arguments(field, columns, day_first)
        data = load_sieve_data(
            self, positives, negatives, unlabeled, options, marked_positives, marked_negatives
        )
        fit_on_data(self, data, marks)
        return self

    def energy(self, items: ItemsLike, *, field: FieldLike = None) -> np.ndarray:
        """Compute the energy of each item, which is low for positives.

        Args:
            items: Items of the type that the sieve was fitted on.
            field: The column to use, if it differs from the one in training.

        Returns:
            Floats of shape (item_count,): 1000 to 1100 for gibberish, and 2000 for an empty item.

        Raises:
            RecrushError: If the sieve is not fitted, or a record is invalid.
        """
        return score_items(get_fitted_state(self), items, field).energy

    def probability(
        self, items: ItemsLike, share: float | None = None, *, field: FieldLike = None
    ) -> np.ndarray:
        """Estimate the probability that each item is a positive.

        Args:
            items: Items of the type that the sieve was fitted on.
            share: The prevalence of positives in `items`, in (0, 1). The default is the estimate
                for the unlabeled training data, or 0.5 if there was none.
            field: The column to use, if it differs from the one in training.

        Returns:
            Floats of shape (item_count,).

        Raises:
            RecrushError: If the sieve is not fitted, or `share` or a record is invalid.
        """
        rule = SelectionRule(class_prior=share)
        energies = self.energy(items, field=field)
        return get_fitted_state(self).calibration.compute_probability(energies, rule.class_prior)

    def predict(
        self,
        items: ItemsLike,
        recall: float | None = None,
        share: float | None = None,
        *,
        precision: float | None = None,
        top: int | None = None,
        fraction: float | None = None,
        threshold: float | None = None,
        field: FieldLike = None,
    ) -> np.ndarray:
        """Decide which items to keep.

        Set at most one of `recall`, `precision`, `top`, `fraction` and `threshold`.

        Args:
            items: Items of the type that the sieve was fitted on.
            recall: The expected recall; see `cut`.
            share: The prevalence of positives in `items`, which moves the default threshold.
            precision: The estimated precision; see `cut`.
            top: Keep this many items, those with the lowest energies.
            fraction: Keep this fraction of the items, those with the lowest energies.
            threshold: The maximum energy to keep.
            field: The column to use, if it differs from the one in training.

        Returns:
            Booleans of shape (item_count,).

        Raises:
            RecrushError: If the sieve is not fitted, an argument or a record is invalid, or
                `recall` or `precision` cannot be attained; see `cut`.
        """
        rule = SelectionRule(recall, top, fraction, threshold, share, precision)
        energies = self.energy(items, field=field)
        return get_fitted_state(self).calibration.compute_keep_mask(energies, rule)

    def score_table(
        self,
        items: ItemsLike,
        recall: float | None = None,
        share: float | None = None,
        *,
        precision: float | None = None,
        top: int | None = None,
        fraction: float | None = None,
        threshold: float | None = None,
        field: FieldLike = None,
    ) -> TableLike:
        """Append the columns that `recrush score` writes: `energy`, `probability` and `keep`.

        Args:
            items: Items of the type that the sieve was fitted on. They are not modified.
            recall: The expected recall; see `cut`.
            share: The prevalence of positives in `items`; see `probability` and `cut`.
            precision: The estimated precision; see `cut`.
            top: Keep this many items, those with the lowest energies.
            fraction: Keep this fraction of the items, those with the lowest energies.
            threshold: The maximum energy to keep.
            field: The column to use, if it differs from the one in training.

        Returns:
            A table of the input's type for pandas (with its index), polars, Arrow or a dict of
            columns, and otherwise a list of dicts. A column whose name the input already has gets
            the prefix `recrush_`.

        Raises:
            RecrushError: As `predict` does.
        """
        rule = SelectionRule(recall, top, fraction, threshold, share, precision)
        return build_score_table(get_fitted_state(self), items, rule, field)

    def evaluate(
        self,
        items: ItemsLike | None = None,
        labels: LabelsLike | None = None,
        *,
        positives: ItemsLike | None = None,
        negatives: ItemsLike | None = None,
        recall: float | None = None,
        share: float | None = None,
        precision: float | None = None,
        top: int | None = None,
        fraction: float | None = None,
        threshold: float | None = None,
        field: FieldLike = None,
    ) -> Metrics:
        """Compute the metrics that `recrush eval` prints.

        Args:
            items: Labeled items.
            labels: A boolean for each of `items`, or "COLUMN" or "COLUMN=VALUE" to select the
                positives, as `marked_positives` does in `fit`. All other items are negatives,
                including those whose label is missing.
            positives: Items that are all positives, besides or in place of `items`.
            negatives: Items that are all negatives, besides or in place of `items`.
            recall: The expected recall; see `cut`.
            share: The prevalence of positives, which moves the default threshold.
            precision: The estimated precision; see `cut`.
            top: Keep this many items, those with the lowest energies.
            fraction: Keep this fraction of the items, those with the lowest energies.
            threshold: The maximum energy to keep.
            field: The column to use, if it differs from the one in training.

        Returns:
            The counts `records`, `wanted` (positives) and `kept`; `precision`, `recall`, `f1` and
            `leak` (the false-positive rate) at the threshold; and `auroc`. A metric that is
            undefined for these items is None.

        Raises:
            RecrushError: As `predict` does, or if there are no items or `labels` is invalid.
        """
        return evaluate_sieve(
            get_fitted_state(self),
            items,
            labels,
            positives=positives,
            negatives=negatives,
            rule=SelectionRule(recall, top, fraction, threshold, share, precision),
            field=field,
        )

    def cut(
        self,
        recall: float | None = None,
        share: float | None = None,
        *,
        precision: float | None = None,
        threshold: float | None = None,
    ) -> Cut:
        """Return the threshold that `predict` uses for the same arguments.

        Args:
            recall: The expected recall on items like the positives, in (0, 1). It holds on average,
                and requires recall / (1 - recall) distinct positives.
            share: The prevalence of positives in the items, which moves the default threshold.
            precision: Select the highest threshold whose estimated precision is at least this, in
                (0, 1). It requires unlabeled training data, and assumes that data's prevalence
                unless `share` is given.
            threshold: The maximum energy to keep.

        Returns:
            The `threshold`, its `meaning`, and its estimated `recall` and `precision` with their
            95% intervals.

        Raises:
            RecrushError: If the sieve is not fitted, an argument is invalid, the positives were
                too few for `recall`, or `precision` cannot be estimated or no threshold reaches it.
        """
        calibration = get_fitted_state(self).calibration
        rule = SelectionRule(recall, threshold=threshold, class_prior=share, precision=precision)
        return calibration.get_cut(rule)

    def explain(
        self, item: ItemLike, examples: ItemsLike | None = None, *, field: FieldLike = None
    ) -> Explanation:
        """Attribute the energy of one item to its words, cells or image regions.

        Args:
            item: A text, a row, an image or its path, or a table with one row.
            examples: The positives, which a loaded sieve lacks because they are never saved. The
                sieve retains them for later calls.
            field: The column to use, if it differs from the one in training.

        Returns:
            The parts that raise and lower the energy, and the nearest positives.

        Raises:
            RecrushError: If the sieve is not fitted, or `item` is not exactly one valid item.
        """
        state = get_fitted_state(self)
        positives = None if examples is None else state.input_spec.read_items(examples, field)
        if positives:
            self._state = state = state.with_positives(positives)
        return state.explain(state.input_spec.read_single_item(item, field))

    def _summarize(self) -> str:
        return get_fitted_state(self).format_summary()

    def _move_to_device(self, device: str) -> None:
        get_fitted_state(self).move_to_device(device)

    def _attach_module(self, module: object) -> None:
        scorer = get_fitted_state(self).scorer
        if isinstance(scorer, CustomNetworkScorer) and scorer.get_user_module() is not None:
            self.network = scorer.attach_module(module)
        else:
            super()._attach_module(module)

    def _get_module(self) -> object:
        scorer = get_fitted_state(self).scorer
        return scorer.get_user_module() if isinstance(scorer, CustomNetworkScorer) else None

    def _get_saved_fields(self) -> dict[str, object]:
        return {"seed": int(self.seed), "state": get_fitted_state(self)}

    @classmethod
    def _from_saved_fields(cls, *, seed: int, state: SieveState) -> Self:
        sieve = cls(restore_encoder_argument(state), network=state.network_name, seed=seed)
        sieve._state = state
        return sieve


@dataclass(frozen=True)
class SieveData:
    """Sampled training data, on which `fit_on_data` can fit with different annotations."""

    trainer: SieveTrainer
    loaded_data: LoadedTrainingData

    def check_rule(self, rule: SelectionRule) -> None:
        """Raise `RecrushError` if the positives are too few for `rule`, before a fit shows it."""
        if rule.recall is not None:
            check_recall_attainable(rule.recall, len(self.loaded_data.samples.positives))


def load_sieve_data(
    sieve: Sieve,
    positives: ItemsLike | None,
    negatives: ItemsLike | None,
    unlabeled: ItemsLike | None,
    options: InputOptions,
    marked_positives: str | None = None,
    marked_negatives: str | None = None,
) -> SieveData:
    """Validate the parameters of `sieve`, then read and sample the inputs of `Sieve.fit`."""
    if positives is None and unlabeled is None:
        raise RecrushError("Pass positives, or unlabeled data that is mostly normal.")
    if resembles_labels(negatives, positives):
        raise RecrushError(
            "The second argument of Sieve.fit is negatives=, the items to reject, but it looks "
            "like one label for each item. Use Router().fit(items, labels), or split the items "
            "by label into positives and negatives=."
        )
    trainer = SieveTrainer.from_arguments(
        encoder=sieve.encoder,
        network=sieve.network,
        vectors=sieve.vectors,
        steps=sieve.steps,
        margin=sieve.margin,
        threshold=sieve.threshold,
        seed=sieve.seed,
        device=sieve.device,
        progress=sieve.progress,
        is_anomaly_detection=positives is None and not marked_positives,
    )
    loaded_data = load_training_data(
        positives,
        negatives,
        unlabeled,
        options,
        trainer.create_loader_config(),
        positive_filter=parse_label_filter(marked_positives),
        negative_filter=parse_label_filter(marked_negatives),
    )
    return SieveData(trainer, loaded_data)


def fit_on_data(sieve: Sieve, data: SieveData, marks: ItemsLike | None) -> Annotations:
    """Fit `sieve` on `data` and the annotations in `marks`, and return those annotations."""
    loaded_data = data.loaded_data.with_annotations(marks)
    with unwrap_interrupts():
        sieve._state = data.trainer.fit(loaded_data)
    return loaded_data.annotations
