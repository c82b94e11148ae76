"""A filter for datatrove pipelines."""

from recrush.utils.requirements import require_extra

require_extra("datatrove", "RecrushFilter")

from os import PathLike

from datatrove.data import Document
from datatrove.pipeline.filters.base_filter import BaseFilter
from datatrove.pipeline.writers.disk_base import DiskWriter

from recrush.calibration.thresholds import SelectionRule
from recrush.data.aliases import ItemsLike
from recrush.data.column_types import ColumnType
from recrush.data.input_spec import InputSpec
from recrush.data.tables import COLLISION_PREFIX
from recrush.integrations.batches import SavedModelScorer

__all__ = ["RecrushFilter"]


class RecrushFilter(BaseFilter):  # type: ignore[misc]
    """Keep the documents that a saved model keeps, and add its scores to their `metadata`.

    A model of whole rows reads its other columns from the metadata. Each worker loads the model
    once, and scores on one thread.

    Args:
        model: A saved sieve or router: a directory that every worker can read, or an `s3://` or
            `hf://` URL.
        recall: The expected recall; see `Sieve.cut`.
        precision: The estimated precision of a sieve; see `Sieve.cut`.
        threshold: The maximum energy to keep.
        share: The prevalence of positives; see `Sieve.probability` and `Sieve.cut`.
        device: Where a pretrained encoder runs: "auto", "cpu", "cuda" or "cuda:N".
        exclusion_writer: A datatrove writer for the rejected documents.
        batch_size: The number of documents to score at a time.

    Raises:
        RecrushError: If there is no model at `model`, or an argument is invalid.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> from recrush import Sieve
        >>> sieve = Sieve().fit(["block my card", "my card was stolen", "freeze my account"])
        >>> document = Document(text="", id="1")
        >>> with TemporaryDirectory() as directory:
        ...     sieve.save(directory)
        ...     RecrushFilter(directory).filter(document)
        False
        >>> document.metadata["recrush_energy"]
        2000.0
    """

    name = "recrush"

    def __init__(
        self,
        model: str | PathLike[str],
        *,
        recall: float | None = None,
        precision: float | None = None,
        threshold: float | None = None,
        share: float | None = None,
        device: str = "cpu",
        exclusion_writer: DiskWriter | None = None,
        batch_size: int = 1024,
    ) -> None:
        """Read the model's checksum, without loading the model."""
        super().__init__(exclusion_writer, batch_size)
        rule = SelectionRule(recall, threshold=threshold, class_prior=share, precision=precision)
        self._scorer = SavedModelScorer(model, rule, device=device, thread_count=1)
        self._missing_values: dict[str, None] = {}

    def filter(self, doc: Document) -> bool:
        """Score one document, and add the scores to its metadata.

        Args:
            doc: The document.

        Returns:
            Whether to keep it.
        """
        return self.filter_batch([doc])[0]

    def filter_batch(self, batch: list[Document]) -> list[bool]:
        """Score documents, and add the scores to their metadata with the prefix `recrush_`.

        Args:
            batch: The documents.

        Returns:
            Whether to keep each one.
        """
        # A short batch may lack a key that only some documents have.
        self._missing_values |= {name: None for document in batch for name in document.metadata}
        items = _convert_to_items(batch, self._scorer.load_state().input_spec, self._missing_values)
        columns = self._scorer.compute_columns(items)
        keep: list[bool] = columns.pop("keep").tolist()
        for name, values in columns.items():
            for document, value in zip(batch, values.tolist(), strict=True):
                document.metadata[COLLISION_PREFIX + name] = value
        return keep


def _convert_to_items(
    documents: list[Document], input_spec: InputSpec, missing_values: dict[str, None]
) -> ItemsLike:
    """Undo datatrove's reader, which moves one column to `text` and may move one to `id`."""
    if not input_spec.reads_rows:
        return [document.text for document in documents]
    moved_names = [
        column.name
        for column in input_spec.used_columns
        if column.type == ColumnType.TEXT and column.name not in missing_values
    ]
    return [
        {
            **missing_values,
            **dict.fromkeys(moved_names[:1], document.text),
            "id": document.id,
            **document.metadata,
        }
        for document in documents
    ]
