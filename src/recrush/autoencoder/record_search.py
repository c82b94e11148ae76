"""Nearest-neighbor search over a corpus that is streamed, and so need not fit in memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from recrush.autoencoder.phrases import deduplicate_phrases, extract_phrases, normalize_phrase
from recrush.autoencoder.records import convert_to_output_numbers
from recrush.autoencoder.state import AutoencoderState
from recrush.data.dataset import RecordDataset
from recrush.data.input_options import InputOptions
from recrush.data.item_view import ItemView
from recrush.data.items import Items
from recrush.data.tables import choose_column_names
from recrush.errors import RecrushError
from recrush.features.neighbors import find_nearest_neighbors
from recrush.io.batch import RecordBatch, Row

# The limit on the number of queries times the number of neighbors per query.
MAX_TOTAL_NEIGHBORS = 1_000_000


@dataclass(frozen=True)
class Queries:
    """Encoded queries.

    Attributes:
        state: The autoencoder, set to the language of the queries.
        batches: The items, in the batches in which they were read.
        names: A short description of each query, for the output.
        vectors: Unit vectors, shape (query, dimensions).
        k: The number of neighbors to find per query.
    """

    state: AutoencoderState
    batches: list[Items]
    names: list[str]
    vectors: Tensor
    k: int

    @classmethod
    def from_dataset(
        cls, state: AutoencoderState, dataset: RecordDataset, options: InputOptions, k: int
    ) -> Self:
        """Read and encode all of `dataset`."""
        batches = list(state.input_spec.iter_batches(dataset, options))
        query_count = sum(len(batch) for batch, _ in batches)
        if not query_count:
            raise RecrushError("There are no queries. Pass --text or --queries.")
        if query_count * k > MAX_TOTAL_NEIGHBORS:
            raise RecrushError(
                f"--top {k} with {query_count:,} queries is over the limit of "
                f"{MAX_TOTAL_NEIGHBORS:,} neighbors."
            )
        item_batches = [state.input_spec.select_content(items) for _, items in batches]
        names = [
            name
            for (batch, _), items in zip(batches, item_batches, strict=True)
            for name in _describe_items(batch, items)
        ]
        latents = torch.cat([state.encode(items) for items in item_batches])
        return cls(state, item_batches, names, state.normalize_latents(latents.numpy()), k)


class Candidate(NamedTuple):
    """A corpus record, or one phrase in it."""

    record: Row
    source_name: str
    row_number: int
    phrase: str | None = None

    def to_record(self, query_name: str, similarity: object) -> Row:
        """Return the corpus record with the search columns, renamed where they collide."""
        added: Row = {"query": query_name, "similarity": similarity}
        if self.phrase is not None:
            added["phrase"] = self.phrase
        added |= {"source_file": self.source_name, "source_row": self.row_number}
        names = choose_column_names(added, self.record)
        return self.record | {names[name]: value for name, value in added.items()}


@dataclass(frozen=True)
class BatchMatches:
    """The best candidates of each query within one batch; both arrays have shape (query, match)."""

    similarities: Tensor
    candidates: np.ndarray


def search_records(
    queries: Queries, state: AutoencoderState, corpus: RecordDataset, options: InputOptions
) -> list[Row]:
    """Return the nearest records of each query. `state` is set to the language of `corpus`."""

    def iter_matches() -> Iterator[BatchMatches]:
        for batch, items in state.input_spec.iter_batches(corpus, options):
            vectors = state.normalize_latents(state.encode(items).numpy())
            yield _match_candidates(queries, vectors, _create_candidates(batch), queries.k)

    return _merge_matches(queries, iter_matches())


def search_phrases(
    queries: Queries, state: AutoencoderState, corpus: RecordDataset, options: InputOptions
) -> list[Row]:
    """Return the nearest distinct phrases of each query, other than the query itself."""
    query_phrases = [
        normalize_phrase(queries.state.codec, text)
        for items in queries.batches
        for text in queries.state.select_texts(items).texts
    ]

    def iter_matches() -> Iterator[BatchMatches]:
        seen_texts: set[str] = set()
        for batch, items in state.input_spec.iter_batches(corpus, options):
            phrases = extract_phrases(state.codec, state.select_texts(items))
            phrases = deduplicate_phrases(phrases, seen_texts)
            if not phrases.texts:
                continue
            records = _create_candidates(batch)
            candidates = [
                records[index]._replace(phrase=text)
                for text, index in zip(phrases.texts, phrases.places, strict=True)
            ]
            vectors = state.normalize_latents(phrases.codes)
            # One match may be the query itself.
            matches = _match_candidates(queries, vectors, candidates, queries.k + 1)
            is_query = [
                [candidate.phrase == query_phrase for candidate in row]
                for query_phrase, row in zip(query_phrases, matches.candidates, strict=True)
            ]
            matches.similarities[torch.tensor(is_query)] = -torch.inf
            yield matches

    return _merge_matches(queries, iter_matches())


def _match_candidates(
    queries: Queries, vectors: Tensor, candidates: Sequence[Candidate], count: int
) -> BatchMatches:
    similarities, indices = find_nearest_neighbors(queries.vectors.numpy(), vectors.numpy(), count)
    candidate_array = np.fromiter(candidates, object, len(candidates))
    return BatchMatches(torch.from_numpy(similarities), candidate_array[indices])


def _merge_matches(queries: Queries, batch_matches: Iterable[BatchMatches]) -> list[Row]:
    """Keep a running top k per query, and convert it to output records."""
    query_count = len(queries.names)
    similarities = torch.empty(query_count, 0)
    candidates = np.empty((query_count, 0), object)
    for matches in batch_matches:
        merged = torch.cat([similarities, matches.similarities], 1)
        merged, order = merged.sort(dim=1, descending=True, stable=True)
        similarities = merged[:, : queries.k]
        candidates = np.hstack([candidates, matches.candidates])
        candidates = np.take_along_axis(candidates, order[:, : queries.k].numpy(), 1)
    return [
        candidate.to_record(name, similarity)
        for name, row_candidates, row_similarities in zip(
            queries.names, candidates, similarities, strict=True
        )
        for candidate, similarity in zip(
            row_candidates, convert_to_output_numbers(row_similarities), strict=True
        )
        if similarity != -np.inf
    ]


def _create_candidates(batch: RecordBatch) -> list[Candidate]:
    """Return the records of `batch` without their array values, which the output omits."""
    candidates = []
    for row, row_number in zip(batch.to_rows(), batch.row_numbers, strict=True):
        record = {name: value for name, value in row.items() if not isinstance(value, np.ndarray)}
        candidates.append(Candidate(record, batch.source_name, row_number))
    return candidates


def _describe_items(batch: RecordBatch, items: Items) -> Iterator[str]:
    for index, row_number in enumerate(batch.row_numbers):
        location = f"{batch.source_name}, {row_number}"
        yield ItemView(items.take(np.array([index])), location).format_summary()
