"""The review loop: query a round of labels, refit, and repeat."""

import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from recrush.base import get_fitted_state
from recrush.data.annotations import Annotations, can_annotate
from recrush.data.item_view import ItemView
from recrush.errors import RecrushError
from recrush.labeling.annotation_file import AnnotationFile
from recrush.labeling.query_strategy import LABELS_PER_ROUND, select_queries
from recrush.sieve.estimator import Sieve, SieveData, fit_on_data

logger = logging.getLogger(__name__)

# More than a round's labels, since the user may skip items.
MAX_QUERIES_PER_ROUND = 5 * LABELS_PER_ROUND


class Response(StrEnum):
    """A user's response to a query. The annotation file stores the values of the first two."""

    YES = "yes"
    NO = "no"
    SKIP = "skip"
    UNDO = "undo"
    QUIT = "quit"


# Takes an item and the query's number, from 1.
type QueryFunction = Callable[[ItemView, int], Response]


def run_review(
    sieve: Sieve,
    data: SieveData,
    annotations: Annotations,
    annotation_file: AnnotationFile,
    query_user: QueryFunction,
    model_output: str | None = None,
) -> int:
    """Query labels and refit `sieve` after each round, until the user quits or no item is left.

    Each label is on disk before the next query.

    Args:
        sieve: A sieve that was fitted on `data` and `annotations`.
        data: The training data.
        annotations: The labels from earlier reviews, whose items are not queried again.
        annotation_file: Receives the labels.
        query_user: Shows an item and returns the response.
        model_output: A directory to which the sieve is saved after each refit.

    Returns:
        The number of new labels.

    Raises:
        RecrushError: If an item cannot be stored in an annotation file.
    """
    samples = data.loaded_data.samples
    labeled_items = [samples.positives, samples.negatives, annotations.items]
    labeled_fingerprints = [items.compute_fingerprints() for items in labeled_items]
    review = _Review(annotation_file, query_user)
    while not review.is_finished:
        queried_fingerprints = [query.view.item.compute_fingerprints() for query in review.history]
        known_fingerprints = np.concatenate(labeled_fingerprints + queried_fingerprints)
        indices = select_queries(sieve, samples.unlabeled, known_fingerprints)
        views = deque(
            ItemView(samples.unlabeled.take(np.array([index])))
            for index in indices[:MAX_QUERIES_PER_ROUND]
        )
        if review.run_round(views):
            fit_on_data(sieve, data, annotation_file.open_dataset())
            if model_output:
                sieve.save(model_output)
            logger.info(get_fitted_state(sieve).describe_training().splitlines()[-1])
    return sum(query.response is not Response.SKIP for query in review.history)


@dataclass(frozen=True)
class _Query:
    view: ItemView
    response: Response


@dataclass
class _Review:
    annotation_file: AnnotationFile
    query_user: QueryFunction
    history: list[_Query] = field(default_factory=list)
    is_finished: bool = False

    def run_round(self, pending_views: deque[ItemView]) -> int:
        """Query items until a round's labels are written, and return how many were written."""
        self.is_finished = not pending_views
        write_count = 0
        while pending_views and write_count < LABELS_PER_ROUND:
            if not can_annotate(pending_views[0]):
                raise RecrushError("Only texts, rows and image files can be reviewed.")
            response = self.query_user(pending_views[0], len(self.history) + 1)
            if response is Response.QUIT:
                self.is_finished = True
                break
            if response is not Response.UNDO:
                query = _Query(pending_views.popleft(), response)
                self.history.append(query)
                label = response.value
            elif self.history:
                query = self.history.pop()
                pending_views.appendleft(query.view)
                label = None
            else:
                continue
            if query.response is not Response.SKIP:
                self.annotation_file.append_label(query.view, label)
                write_count += 1
        return write_count
