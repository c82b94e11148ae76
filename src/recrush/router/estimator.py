"""The `Router` estimator."""

from dataclasses import replace
from typing import Self

import numpy as np

from recrush.base import BaseEstimator, get_fitted_state
from recrush.calibration.probabilities import compute_class_probabilities
from recrush.calibration.thresholds import Cut, SelectionRule
from recrush.data.aliases import ColumnTypesLike, FieldLike, ItemsLike, Label, LabelsLike, TableLike
from recrush.data.input_options import InputOptions
from recrush.data.loader import LoaderConfig
from recrush.data.training_data import load_labeled_data
from recrush.diagnostics.metrics import Metrics
from recrush.router.evaluation import evaluate_router
from recrush.router.state import RouterState
from recrush.sieve.encoder_factory import EncoderFactory, EncoderLike, restore_encoder_argument
from recrush.sieve.fit_config import FitConfig
from recrush.sieve.score_table import build_score_table
from recrush.sieve.scores import Scores


class Router(BaseEstimator[RouterState], tag="router"):
    """A classifier that assigns each item a class, or None if it fits no class.

    It takes the same items as `Sieve`, and needs no training items that belong to no class.

    Args:
        encoder: The hub name or directory of a pretrained model for the texts or the images, or a
            fitted `Autoencoder` or its directory; see `Sieve`.
        seed: The random seed. The same seed, data, machine and thread count give the same model.
        device: Where PyTorch networks and encoders run: "auto", "cpu", "cuda" or "cuda:N".
        progress: Whether to show progress bars. By default they are shown only in a terminal.

    Examples:
        >>> rows = np.random.default_rng(0).normal(size=(200, 2))
        >>> rows[100:] += 8
        >>> router = Router().fit(rows, ["low"] * 100 + ["high"] * 100)
        >>> router.predict([[0.0, 0.1], [8.0, 8.1], [-90.0, 90.0]]).tolist()
        ['low', 'high', None]
    """

    def __init__(
        self,
        encoder: EncoderLike = None,
        *,
        seed: int = 0,
        device: str = "auto",
        progress: bool | None = None,
    ) -> None:
        """Store the arguments, which `fit` validates."""
        self.encoder = encoder
        self.seed = seed
        self.device = device
        self.progress = progress

    @property
    def classes_(self) -> list[Label]:
        """The sorted labels, in the order of the columns of `energy` and `probability`."""
        return get_fitted_state(self).classes

    @property
    def accuracy_(self) -> float:
        """The accuracy of the nearest class on held-out training items."""
        return get_fitted_state(self).accuracy

    @property
    def columns_(self) -> dict[str, str]:
        """The type of each column of the training table. Empty for plain texts."""
        return get_fitted_state(self).input_spec.column_types

    def fit(
        self,
        items: ItemsLike,
        labels: LabelsLike,
        negatives: ItemsLike | None = None,
        *,
        field: FieldLike = None,
        columns: ColumnTypesLike = None,
        day_first: bool | None = None,
    ) -> Self:
        """Train on labeled items. If fitting fails, an earlier model is left intact.

        Args:
            items: Items of 2 to 2,000 classes.
            labels: One label for each item, or the name of the column that contains them. An item
                whose label is missing is skipped.
            negatives: Items that belong to no class.
            field: The column to use, or several text columns to join.
            columns: Types that replace the inferred ones, by column name; see `Sieve.fit`.
            day_first: Whether 01/02/2024 is 1 February, if no other date in its column decides.

        Returns:
            This router.

        Raises:
            RecrushError: If an argument or a record is invalid, or the items are too few.
        """
        # The trainer imports SciPy, which a process that only scores should not wait for.
        from recrush.router.fitting import fit_router_state

        options = InputOptions.from_arguments(field, columns, day_first)
        config = FitConfig(seed=self.seed, device=self.device, progress=self.progress)
        encoders = EncoderFactory.from_argument(self.encoder, self.device)
        loader_config = LoaderConfig(
            seed=self.seed,
            progress=self.progress,
            image_encoder_factory=encoders.create_image_encoder,
            preset=encoders.preset_spec,
        )
        data = load_labeled_data(items, labels, negatives, options, loader_config)
        self._state = fit_router_state(data, encoders, config)
        return self

    def energy(self, items: ItemsLike, *, field: FieldLike = None) -> np.ndarray:
        """Compute the energy of each item under each class, which is low if the class fits.

        Args:
            items: Items of the type that the router was fitted on.
            field: The column to use, if it differs from the one in training.

        Returns:
            Floats of shape (item_count, class_count), in the order of `classes_`.

        Raises:
            RecrushError: If the router is not fitted, or a record is invalid.
        """
        state = get_fitted_state(self)
        batches = state.input_spec.iter_items(items, field)
        energies = [state.compute_class_energies(batch) for batch in batches]
        return np.concatenate([np.empty((0, len(state.classes))), *energies])

    def probability(self, items: ItemsLike, *, field: FieldLike = None) -> np.ndarray:
        """Estimate the probability of each class, given that the item belongs to one of them.

        Args:
            items: Items of the type that the router was fitted on.
            field: The column to use, if it differs from the one in training.

        Returns:
            Floats of shape (item_count, class_count), in the order of `classes_`.

        Raises:
            RecrushError: If the router is not fitted, or a record is invalid.
        """
        energies = self.energy(items, field=field)
        return compute_class_probabilities(energies, get_fitted_state(self).inverse_temperature)

    def predict(
        self,
        items: ItemsLike,
        recall: float | None = None,
        *,
        threshold: float | None = None,
        field: FieldLike = None,
    ) -> np.ndarray:
        """Assign each item its nearest class, if that energy is within the threshold.

        Args:
            items: Items of the type that the router was fitted on.
            recall: The expected fraction of in-distribution items that get a label; see `cut`.
            threshold: The maximum energy at which an item gets a label.
            field: The column to use, if it differs from the one in training.

        Returns:
            An object array of shape (item_count,), with None where no class fits.

        Raises:
            RecrushError: If the router is not fitted, an argument or a record is invalid, or the
                training items were too few for `recall`.
        """
        cut = self.cut(recall, threshold=threshold)
        state = get_fitted_state(self)
        batches = state.input_spec.iter_items(items, field)
        scores = Scores.concatenate([state.find_nearest_classes(batch) for batch in batches])
        assert scores.nearest is not None
        return np.where(cut.compute_keep_mask(scores.energy), scores.nearest, np.array(None))

    def score_table(
        self,
        items: ItemsLike,
        recall: float | None = None,
        share: float | None = None,
        *,
        top: int | None = None,
        fraction: float | None = None,
        threshold: float | None = None,
        field: FieldLike = None,
    ) -> TableLike:
        """Append the columns that `recrush score` writes.

        They are `energy`, `label`, `nearest`, `confidence`, `probability` and `keep`.

        Args:
            items: Items of the type that the router was fitted on. They are not modified.
            recall: The expected fraction of in-distribution items that get a label; see `cut`.
            share: The prevalence in `items` of those that belong to a class, in (0, 1). It moves
                `probability` and the default threshold.
            top: Label this many items, those with the lowest energies.
            fraction: Label this fraction of the items, those with the lowest energies.
            threshold: The maximum energy at which an item gets a label.
            field: The column to use, if it differs from the one in training.

        Returns:
            A table of the input's type for pandas (with its index), polars, Arrow or a dict of
            columns, and otherwise a list of dicts. A column whose name the input already has gets
            the prefix `recrush_`.

        Raises:
            RecrushError: As `predict` does.
        """
        rule = SelectionRule.for_router(recall, top, fraction, threshold, share)
        return build_score_table(get_fitted_state(self), items, rule, field)

    def evaluate(
        self,
        items: ItemsLike,
        labels: LabelsLike,
        *,
        positives: ItemsLike | None = None,
        negatives: ItemsLike | None = None,
        recall: float | None = None,
        share: float | None = None,
        top: int | None = None,
        fraction: float | None = None,
        threshold: float | None = None,
        field: FieldLike = None,
    ) -> Metrics:
        """Compute the metrics that `recrush eval` prints.

        Args:
            items: Labeled items.
            labels: One label for each item, or the name of the column that contains them. An item
                whose label is missing or not in `classes_` is a negative.
            positives: More items that belong to some class. They count as misclassified.
            negatives: More items that belong to no class.
            recall: The expected fraction of in-distribution items that get a label; see `cut`.
            share: The prevalence of items that have a class, which moves the default threshold.
            top: Label this many items, those with the lowest energies.
            fraction: Label this fraction of the items, those with the lowest energies.
            threshold: The maximum energy at which an item gets a label.
            field: The column to use, if it differs from the one in training.

        Returns:
            The metrics of `Sieve.evaluate`, where a positive is an item of any class; `accuracy`,
            in which a positive that gets no label is an error; and `nearest_accuracy`, which
            ignores the threshold.

        Raises:
            RecrushError: As `predict` does, or if there are no items or `labels` is invalid.
        """
        return evaluate_router(
            get_fitted_state(self),
            items,
            labels,
            positives=positives,
            negatives=negatives,
            rule=SelectionRule.for_router(recall, top, fraction, threshold, share),
            field=field,
        )

    def cut(self, recall: float | None = None, *, threshold: float | None = None) -> Cut:
        """Return the threshold that `predict` uses for the same arguments.

        Args:
            recall: The expected fraction of in-distribution items that get a label, correct or
                not. 1 labels every item that is not empty. The default is 0.95, or less if that
                would label over 15% of the negatives, or of simulated out-of-scope items.
            threshold: The maximum energy at which an item gets a label.

        Returns:
            The `threshold`, its `meaning`, and its estimated `recall`.

        Raises:
            RecrushError: If the router is not fitted, an argument is invalid, or the training
                items were too few for `recall`.
        """
        calibration = get_fitted_state(self).calibration
        cut = calibration.get_cut(SelectionRule.for_router(recall, threshold=threshold))
        return replace(cut, meaning="labels every item") if recall == 1 else cut

    def _summarize(self) -> str:
        return get_fitted_state(self).format_summary()

    def _move_to_device(self, device: str) -> None:
        get_fitted_state(self).move_to_device(device)

    def _get_saved_fields(self) -> dict[str, object]:
        return {"seed": int(self.seed), "state": get_fitted_state(self)}

    @classmethod
    def _from_saved_fields(cls, *, seed: int, state: RouterState) -> Self:
        router = cls(restore_encoder_argument(state), seed=seed)
        router._state = state
        return router
