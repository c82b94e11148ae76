"""Use annotations in a fit.

A model selected the annotated items, so they are a biased sample: they train the scorer, and are
excluded from the labeled data that calibrates it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from recrush.data.annotations import Annotations
from recrush.data.items import Items, concatenate_items
from recrush.data.training_data import TrainingData
from recrush.inference.scorer import Scorer
from recrush.sieve.fit_result import FitResult, ScoredItems, check_positive_count


@dataclass(frozen=True)
class AnnotatedData:
    """Training data with the annotations that extend and override it.

    Attributes:
        data: The samples, without the annotations.
        annotations: The annotated items.
        compute_keys: Returns the content hashes by which the trainer identifies items.
    """

    data: TrainingData[Items]
    annotations: Annotations
    compute_keys: Callable[[Items], np.ndarray]

    def select_positives(self) -> Items:
        """Return the positives that are not annotated as negative."""
        return self._exclude_items(self.data.positives, self.annotations.select_items(False))

    def select_negatives(self) -> Items:
        """Return the negatives that are not annotated as positive."""
        return self._exclude_items(self.data.negatives, self.annotations.select_items(True))

    def merge_annotations(self) -> TrainingData[Items]:
        """Return the data to train on, in which annotated items are positives or negatives."""
        if not len(self.annotations.items):
            return self.data
        positives = [self.select_positives(), self.annotations.select_items(True)]
        negatives = [self.select_negatives(), self.annotations.select_items(False)]
        return TrainingData(
            concatenate_items(positives), concatenate_items(negatives), self.data.unlabeled
        )

    def unlabel_annotations(self, result: FitResult[Scorer]) -> FitResult[Scorer]:
        """Return the energies to calibrate on, in which the annotated items are unlabeled again."""
        new_items = self._select_new_items()
        if not len(new_items):
            return result
        keys, first_indices = np.unique(self.compute_keys(new_items), return_index=True)
        positives = _exclude_keys(result.positives, keys)
        check_positive_count(len(positives.energies), "besides the annotations")

        counts = self._count_unlabeled_copies(keys)
        # A frequent row remains in the unlabeled data whether or not it is annotated.
        is_restored = (counts > 0) & ~np.isin(keys, result.unlabeled.keys)
        energies = result.scorer.compute_energies(new_items)[first_indices[is_restored]]
        positive_keys = self.compute_keys(self.annotations.items)[self.annotations.is_positive]
        restored_copy_count = int(counts[is_restored & np.isin(keys, positive_keys)].sum())
        return replace(
            result,
            positives=positives,
            negatives=_exclude_keys(result.negatives, keys),
            unlabeled=ScoredItems(
                np.append(result.unlabeled.energies, energies),
                np.append(result.unlabeled.keys, keys[is_restored]),
            ),
            unlabeled_counts=np.append(result.unlabeled_counts, counts[is_restored]),
            positive_copy_count=max(result.positive_copy_count - restored_copy_count, 0),
        )

    def _select_new_items(self) -> Items:
        """Return the annotated items that are not among the positives or negatives already."""
        items = self._exclude_items(self.annotations.items, self.select_positives())
        return self._exclude_items(items, self.select_negatives())

    def _count_unlabeled_copies(self, sorted_keys: np.ndarray) -> np.ndarray:
        unlabeled = self.data.unlabeled
        unlabeled_keys = self.compute_keys(unlabeled) if len(unlabeled) else sorted_keys[:0]
        matching_keys = unlabeled_keys[np.isin(unlabeled_keys, sorted_keys)]
        return np.bincount(sorted_keys.searchsorted(matching_keys), minlength=len(sorted_keys))

    def _exclude_items(self, items: Items, excluded_items: Items) -> Items:
        if not (len(items) and len(excluded_items)):
            return items
        is_excluded = np.isin(self.compute_keys(items), self.compute_keys(excluded_items))
        return items.take(np.flatnonzero(~is_excluded))


def _exclude_keys(items: ScoredItems, excluded_keys: np.ndarray) -> ScoredItems:
    is_retained = ~np.isin(items.keys, excluded_keys)
    return ScoredItems(items.energies[is_retained], items.keys[is_retained])
