"""Score batches of columns, for Ray Data's `map_batches` and Hugging Face `Dataset.map`."""

from functools import lru_cache
from os import PathLike

import numpy as np

from recrush.base import get_fitted_state, load_estimator
from recrush.calibration.thresholds import SelectionRule
from recrush.data.aliases import FieldLike, ItemsLike, TableLike
from recrush.data.tables import append_columns
from recrush.errors import RecrushError
from recrush.parallel.threads import limit_threads
from recrush.serialization import storage
from recrush.sieve.score_table import compute_score_columns, score_items
from recrush.sieve.state import ScoringState
from recrush.utils.filesystem import Location
from recrush.utils.hub import is_hub_url

__all__ = ["BatchScorer"]

MODEL_CACHE_SIZE = 4


class BatchScorer:
    """A picklable function that appends the columns of `recrush score` to a batch.

    It contains only the model's name and checksum, so it is cheap to send to workers, and each
    process loads the model once.

    Args:
        model: A saved sieve or router: a directory that every worker can read, or an `s3://` or
            `hf://` URL.
        field: The column to use, if it differs from the one in training.
        recall: The expected recall; see `Sieve.cut`.
        precision: The estimated precision of a sieve; see `Sieve.cut`.
        threshold: The maximum energy to keep.
        share: The prevalence of positives; see `Sieve.probability` and `Sieve.cut`.
        device: Where a pretrained encoder runs: "auto", "cpu", "cuda" or "cuda:N".
        threads: The number of PyTorch threads while scoring. By default it is left unchanged.

    Raises:
        RecrushError: If there is no model at `model`, or an argument is invalid.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> from recrush import Sieve
        >>> sieve = Sieve().fit({"size": np.random.default_rng(0).normal(size=200)})
        >>> with TemporaryDirectory() as directory:
        ...     sieve.save(directory)
        ...     batch = BatchScorer(directory)({"size": [0.1, 50.0]})
        >>> batch["keep"].tolist()
        [True, False]
    """

    def __init__(
        self,
        model: str | PathLike[str],
        *,
        field: FieldLike = None,
        recall: float | None = None,
        precision: float | None = None,
        threshold: float | None = None,
        share: float | None = None,
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        """Read the model's checksum, without loading the model."""
        self._scorer = SavedModelScorer(
            model,
            SelectionRule(recall, threshold=threshold, class_prior=share, precision=precision),
            field=field,
            device=device,
            thread_count=threads,
        )

    def __call__(self, batch: TableLike) -> TableLike:
        """Score a batch, as `Sieve.score_table` and `Router.score_table` do.

        Args:
            batch: A mapping of columns, or a pandas, polars or Arrow table.

        Returns:
            A table of the same type with the score columns appended; a dict for any mapping.

        Raises:
            RecrushError: If the saved model has changed, or a record is invalid.
        """
        nullable_types = self._scorer.load_state().nullable_column_types
        score_columns = self._scorer.compute_columns(batch)
        return append_columns(batch, score_columns, nullable_types=nullable_types)


class SavedModelScorer:
    """Computes score columns with a saved model, which each process loads on first use."""

    def __init__(
        self,
        model: str | PathLike[str],
        rule: SelectionRule,
        *,
        field: FieldLike = None,
        device: str,
        thread_count: int | None,
    ) -> None:
        """Record the model's name and checksum."""
        if not isinstance(model, str | PathLike):
            raise RecrushError(
                f"model must be the directory or name of a saved model, got a "
                f"{type(model).__name__}. Save it first, so that each worker can load it."
            )
        directory = storage.locate_model(model)
        # A worker may have another working directory or hub cache, and a branch may move.
        self._location: Location | str = directory.to_absolute()
        if is_hub_url(model):
            self._location = f"{str(model).partition('@')[0]}@{directory.name}"
        self._checksum = storage.read_index(directory).checksum
        self._rule = rule
        self._field = field
        self._device = device
        self._thread_count = thread_count

    def load_state(self) -> ScoringState:
        """Return the fitted state, from this process's cache if possible."""
        return _load_state(self._location, self._checksum, self._device)

    def compute_columns(self, items: ItemsLike) -> dict[str, np.ndarray]:
        """Return the score columns of `items`."""
        state = self.load_state()
        with limit_threads(self._thread_count):
            return compute_score_columns(state, score_items(state, items, self._field), self._rule)


@lru_cache(MODEL_CACHE_SIZE)
def _load_state(name: Location | str, checksum: str, device: str) -> ScoringState:
    directory = storage.locate_model(name)
    if storage.read_index(directory).checksum != checksum:
        raise RecrushError(f"The model at {name} has changed since this scorer was created.")
    estimator = load_estimator(directory, device=device)
    state = get_fitted_state(estimator)
    if not isinstance(state, ScoringState):
        raise RecrushError(
            f"model must be a sieve or router, but {name} is a {type(estimator).__name__}."
        )
    return state
