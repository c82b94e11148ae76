"""An outlier detector for PyOD."""

from recrush.utils.requirements import require_extra

require_extra("pyod", "RCN")

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pyod.models.base import BaseDetector
from sklearn.utils.validation import check_is_fitted

from recrush.data.aliases import ColumnTypesLike, ItemsLike
from recrush.integrations.sklearn import RandomStateLike, RecrushOutlierDetector

__all__ = ["RCN"]


class RCN(BaseDetector):  # type: ignore[misc]
    """A Reconstruct & Crush Network. Outliers have high scores and the label 1.

    Args:
        contamination: The fraction of the training items to label as outliers, in (0, 0.5].
        encoder: The hub name or directory of a pretrained encoder; see `Sieve`.
        columns: Types that replace the inferred ones, by column name; see `Sieve.fit`.
        random_state: A seed, a `RandomState` to draw one from, or None for NumPy's global state.

    Attributes:
        decision_scores_: The energies of the training items.
        threshold_: The energy above which an item is an outlier.
        detector_: The fitted `RecrushOutlierDetector`.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> RCN().fit(X).predict([[0.0, 0.1, 0.0], [9.0, -9.0, 9.0]]).tolist()
        [0, 1]
    """

    def __init__(
        self,
        contamination: float = 0.1,
        encoder: str | None = None,
        columns: ColumnTypesLike = None,
        random_state: RandomStateLike = 0,
    ) -> None:
        """Store the arguments."""
        super().__init__(contamination)
        self.encoder = encoder
        self.columns = columns
        self.random_state = random_state

    def fit(self, X: ItemsLike, y: ArrayLike | None = None) -> Self:  # noqa: N803
        """Train on mostly normal items.

        Args:
            X: An array, a DataFrame, texts or images.
            y: 1 for a known outlier. Any other value means unlabeled.

        Returns:
            This detector.

        Raises:
            ValueError: If a parameter or the data is invalid.
        """
        sklearn_labels = None if y is None else np.where(np.asarray(y) == 1, -1, 1)
        self.detector_ = RecrushOutlierDetector(**self.get_params()).fit(X, sklearn_labels)
        self.decision_scores_ = -self.detector_.training_scores_
        self._classes = 2
        self._process_decision_scores()
        return self

    def decision_function(self, X: ItemsLike) -> np.ndarray:  # noqa: N803
        """Compute the outlier scores.

        Args:
            X: Items of the type that the detector was fitted on.

        Returns:
            The energies, shape (item_count,). An empty item gets the median energy of the training
            items, and gibberish one just above their highest.
        """
        check_is_fitted(self, "detector_")
        return -self.detector_.score_samples(X)
