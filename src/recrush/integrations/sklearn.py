"""A classifier and an outlier detector for scikit-learn."""

from recrush.utils.requirements import require_extra

require_extra("sklearn", "recrush.integrations.sklearn")

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, OutlierMixin
from sklearn.utils import Tags, _safe_indexing, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from recrush.calibration.thresholds import EMPTY_ENERGY, GIBBERISH_ENERGY, MAX_REGULAR_ENERGY
from recrush.data.aliases import ColumnTypesLike, ItemsLike
from recrush.errors import RecrushError
from recrush.io.readers.in_memory import is_missing
from recrush.io.readers.npy import MIN_VECTOR_DIMENSION
from recrush.router.estimator import Router
from recrush.sieve.estimator import Sieve

__all__ = ["RecrushClassifier", "RecrushOutlierDetector"]

type RandomStateLike = int | np.random.RandomState | None

MIN_TRAINING_COUNT = 3
MAX_CONTAMINATION = 0.5
INLIER_LABEL = 1
OUTLIER_LABEL = -1


class _Adapter(BaseEstimator):  # type: ignore[misc]
    """The input validation that both estimators share."""

    columns: ColumnTypesLike
    random_state: RandomStateLike

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _draw_seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(1 << 31))

    def _validate_items(self, items: ItemsLike, *, reset: bool) -> ItemsLike:
        """Pass tables, texts and images through, and validate other input as a numeric array."""
        if reset:
            self._reads_objects = hasattr(items, "columns") or _contains_objects(items)
        else:
            check_is_fitted(self)
        if hasattr(items, "columns"):
            items = validate_data(self, items, reset=reset, skip_check_array=True)
        elif not _contains_objects(items, default=self._reads_objects):
            items = validate_data(
                self,
                items,
                reset=reset,
                ensure_all_finite="allow-nan",
                ensure_min_samples=MIN_TRAINING_COUNT if reset else 1,
            )
        return items

    def _get_column_types(self, items: ItemsLike) -> ColumnTypesLike:
        """Declare the columns of an array numeric: they are features, even if they resemble ids."""
        if self.columns is not None or not isinstance(items, np.ndarray):
            return self.columns
        if self._reads_objects or items.shape[1] >= MIN_VECTOR_DIMENSION:
            return None
        observed_indices = np.flatnonzero(~np.isnan(items).all(0))
        return {f"column{index + 1}": "number" for index in observed_indices}


def _contains_objects(items: Any, *, default: bool = False) -> bool:
    """Return whether `items` has texts, dicts, paths or images, or `default` if all are missing."""
    if not hasattr(items, "__len__") or hasattr(items, "toarray"):
        return False
    values = items.to_pylist() if hasattr(items, "to_pylist") else items
    first_item: Any = next((value for value in values if not is_missing(value)), None)
    if first_item is None:
        return default
    if isinstance(items, np.ndarray) and items.dtype.kind in "OUT" and items.ndim == 2:
        return default or any(isinstance(cell, str) for cell in items.flat)
    return (
        isinstance(first_item, str | dict)
        or hasattr(first_item, "getexif")  # a Pillow image
        or hasattr(first_item, "__fspath__")
        or np.ndim(first_item) > 1
    )


class RecrushClassifier(ClassifierMixin, _Adapter):  # type: ignore[misc]
    """A `Router` that always predicts the nearest class.

    Args:
        encoder: The hub name or directory of a pretrained encoder; see `Sieve`.
        columns: Types that replace the inferred ones, by column name; see `Sieve.fit`.
        random_state: A seed, a `RandomState` to draw one from, or None for NumPy's global state.

    Attributes:
        classes_: The sorted labels.
        router_: The fitted `Router`, whose labels are indices into `classes_`.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(200, 2))
        >>> RecrushClassifier().fit(X, X[:, 0] > 0).predict([[1.5, 0.0], [-1.5, 0.0]]).tolist()
        [True, False]
    """

    def __init__(
        self,
        encoder: str | None = None,
        columns: ColumnTypesLike = None,
        random_state: RandomStateLike = 0,
    ) -> None:
        """Store the arguments."""
        self.encoder = encoder
        self.columns = columns
        self.random_state = random_state

    def fit(self, X: ItemsLike, y: ArrayLike) -> Self:  # noqa: N803
        """Train on labeled items.

        Args:
            X: An array, a DataFrame, texts or images.
            y: The class of each item.

        Returns:
            This classifier.

        Raises:
            ValueError: If a parameter or the data is invalid.
        """
        labels = validate_data(self, y=y)
        items = self._validate_items(X, reset=True)
        check_consistent_length(items, labels)
        check_classification_targets(labels)
        self.classes_, class_indices = np.unique(labels, return_inverse=True)
        router = Router(self.encoder, seed=self._draw_seed(), progress=False)
        self.router_ = router.fit(items, class_indices, columns=self._get_column_types(items))
        return self

    def decision_function(self, X: ItemsLike) -> np.ndarray:  # noqa: N803
        """Compute the negative log energy of each class, which is high if the class fits.

        Args:
            X: Items of the type that the classifier was fitted on.

        Returns:
            Shape (item_count, class_count). With two classes, shape (item_count,): the difference,
            which is positive for the second class.
        """
        items = self._validate_items(X, reset=False)
        energies = self.router_.energy(items)
        # An empty item's energy is a status code, which would distort a calibrator or a stack.
        energies[energies >= EMPTY_ENERGY] = self.router_.cut().threshold
        scores = -np.log(energies)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ItemsLike) -> np.ndarray:  # noqa: N803
        """Estimate the probability of each class.

        Args:
            X: Items of the type that the classifier was fitted on.

        Returns:
            Shape (item_count, class_count), in the order of `classes_`.
        """
        items = self._validate_items(X, reset=False)
        return self.router_.probability(items)

    def predict(self, X: ItemsLike) -> np.ndarray:  # noqa: N803
        """Predict the nearest class.

        Args:
            X: Items of the type that the classifier was fitted on.

        Returns:
            Labels of shape (item_count,).
        """
        class_indices = self.predict_proba(X).argmax(1)
        return self.classes_[class_indices]


class RecrushOutlierDetector(OutlierMixin, _Adapter):  # type: ignore[misc]
    """A `Sieve` for mostly normal data. Outliers have low scores and the label -1.

    Args:
        contamination: The fraction of the training items to label as outliers, in (0, 0.5].
        encoder: The hub name or directory of a pretrained encoder; see `Sieve`.
        columns: Types that replace the inferred ones, by column name; see `Sieve.fit`.
        random_state: A seed, a `RandomState` to draw one from, or None for NumPy's global state.

    Attributes:
        sieve_: The fitted `Sieve`.
        training_scores_: `score_samples` of the training items.
        offset_: The score below which an item is an outlier.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> RecrushOutlierDetector().fit(X).predict([[0.0, 0.1, 0.0], [9.0, -9.0, 9.0]]).tolist()
        [1, -1]
    """

    def __init__(
        self,
        contamination: float = 0.05,
        encoder: str | None = None,
        columns: ColumnTypesLike = None,
        random_state: RandomStateLike = 0,
    ) -> None:
        """Store the arguments."""
        self.contamination = contamination
        self.encoder = encoder
        self.columns = columns
        self.random_state = random_state

    def fit(self, X: ItemsLike, y: ArrayLike | None = None) -> Self:  # noqa: N803
        """Train on mostly normal items.

        Args:
            X: An array, a DataFrame, texts or images.
            y: -1 for a known outlier. Any other value means unlabeled.

        Returns:
            This detector.

        Raises:
            ValueError: If a parameter or the data is invalid.
        """
        contamination = self.contamination
        if not (isinstance(contamination, float) and 0 < contamination <= MAX_CONTAMINATION):
            raise RecrushError(
                f"contamination must be in (0, {MAX_CONTAMINATION}], got {contamination!r}."
            )
        items = self._validate_items(X, reset=True)
        outliers = _select_known_outliers(items, y)
        sieve = Sieve(self.encoder, seed=self._draw_seed(), progress=False)
        self.sieve_ = sieve.fit(
            negatives=outliers, unlabeled=items, columns=self._get_column_types(items)
        )
        energies = self.sieve_.energy(items)
        regular_energies = energies[energies < GIBBERISH_ENERGY]
        self._median_energy, self._max_energy = np.quantile(regular_energies, [0.5, 1]).tolist()
        self.training_scores_ = self._convert_to_scores(energies)
        self.offset_ = float(np.quantile(self.training_scores_, contamination))
        return self

    def fit_predict(self, X: ItemsLike, y: ArrayLike | None = None) -> np.ndarray:  # noqa: N803
        """Train on items, and label the same items.

        Args:
            X: An array, a DataFrame, texts or images.
            y: -1 for a known outlier. Any other value means unlabeled.

        Returns:
            -1 for an outlier and 1 for an inlier, shape (item_count,).
        """
        self.fit(X, y)
        return np.where(self.training_scores_ < self.offset_, OUTLIER_LABEL, INLIER_LABEL)

    def score_samples(self, X: ItemsLike) -> np.ndarray:  # noqa: N803
        """Compute scores that are low for outliers.

        Args:
            X: Items of the type that the detector was fitted on.

        Returns:
            The negated energies, shape (item_count,). An empty item gets the median score of the
            training items, and gibberish a score just below their lowest.
        """
        items = self._validate_items(X, reset=False)
        return self._convert_to_scores(self.sieve_.energy(items))

    def decision_function(self, X: ItemsLike) -> np.ndarray:  # noqa: N803
        """Compute scores that are negative for outliers.

        Args:
            X: Items of the type that the detector was fitted on.

        Returns:
            `score_samples` minus `offset_`, shape (item_count,).
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ItemsLike) -> np.ndarray:  # noqa: N803
        """Label items as outliers or inliers.

        Args:
            X: Items of the type that the detector was fitted on.

        Returns:
            -1 for an outlier and 1 for an inlier, shape (item_count,).
        """
        return np.where(self.decision_function(X) < 0, OUTLIER_LABEL, INLIER_LABEL)

    def _convert_to_scores(self, energies: np.ndarray) -> np.ndarray:
        """Negate `energies`. Their status codes would flatten any scaler or calibrator."""
        return -np.select(
            [energies >= EMPTY_ENERGY, energies >= GIBBERISH_ENERGY],
            [self._median_energy, self._max_energy * energies / MAX_REGULAR_ENERGY],
            energies,
        )


def _select_known_outliers(items: ItemsLike, labels: ArrayLike | None) -> ItemsLike | None:
    if labels is None:
        return None
    indices = np.flatnonzero(np.asarray(labels) == OUTLIER_LABEL)
    if not len(indices):
        return None
    check_consistent_length(items, labels)
    outliers: ItemsLike = _safe_indexing(items, indices)
    return outliers
