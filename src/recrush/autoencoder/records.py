"""An autoencoder's results as output columns and records, computed from streamed datasets."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from recrush.autoencoder.bitext import compute_similarities, mine_translations
from recrush.autoencoder.codec import DecodedItems
from recrush.autoencoder.operations import select_labels
from recrush.autoencoder.phrases import extract_phrases
from recrush.autoencoder.state import LATENT_COLUMN_NAME, AutoencoderState
from recrush.autoencoder.word_search import find_nearest_words
from recrush.data.column_types import Column, ColumnType
from recrush.data.dataset import ItemExtractor, RecordDataset
from recrush.data.input_options import InputOptions
from recrush.data.items import Items, Pairs, Rows, Texts
from recrush.data.schema import Schema, find_column
from recrush.data.tables import COLLISION_PREFIX
from recrush.errors import RecrushError
from recrush.io import formats
from recrush.io.batch import RecordBatch, Row
from recrush.io.images import write_images
from recrush.io.outputs import write_items
from recrush.utils.atomic import AtomicWriter
from recrush.utils.filesystem import Location, is_directory_name

logger = logging.getLogger(__name__)

# Enough for float32, whose conversion to float would otherwise add spurious digits.
OUTPUT_DECIMALS = 7
WORD_SIMILARITY_DECIMALS = 6

# The values to append to a batch of records, by column name.
type Columns = dict[str, list[object]]


@dataclass(frozen=True)
class LocatedTexts:
    """Texts, with the file name and the row number of each."""

    texts: Texts
    source_names: list[str]
    row_numbers: list[int]


def convert_to_output_numbers(values: ArrayLike) -> list[object]:
    """Round an array of floats and convert it to nested lists, with None for NaN."""
    rounded = np.asarray(values).astype(float).round(OUTPUT_DECIMALS)
    return np.where(np.isnan(rounded), np.array(None), rounded).tolist()


def compute_latent_columns(state: AutoencoderState, items: Items | None) -> Columns:
    """Return the column "code". `items` is None for a batch without records."""
    return {LATENT_COLUMN_NAME: convert_to_output_numbers(state.encode(items)) if items else []}


def compute_reconstruction_columns(state: AutoencoderState, items: Items | None) -> Columns:
    """Return the columns "reconstruction" and "energy"."""
    if not items:
        return {"reconstruction": [], "energy": []}
    dataset = state.prepare_dataset(items)
    return {
        "reconstruction": list(state.codec.reconstruct(dataset)),
        "energy": convert_to_output_numbers(state.codec.compute_energy(dataset)),
    }


def compute_prediction_columns(state: AutoencoderState, items: Items | None) -> Columns:
    """Return the columns "label" and "confidence"."""
    if not items:
        return {"label": [], "confidence": []}
    probabilities = state.codec.predict_probabilities(state.prepare_dataset(items))
    return {
        "label": select_labels(state, probabilities.numpy()).tolist(),
        "confidence": convert_to_output_numbers(probabilities.amax(1)),
    }


def compute_similarity_columns(state: AutoencoderState, pairs: Pairs | None) -> Columns:
    """Return the columns "similarity" and "keep"."""
    similarities = compute_similarities(state, pairs) if pairs else np.empty(0)
    return {
        "similarity": convert_to_output_numbers(similarities),
        "keep": (similarities >= state.get_similarity_threshold()).tolist(),
    }


def iter_phrase_records(
    state: AutoencoderState, dataset: RecordDataset, options: InputOptions
) -> Iterator[Row]:
    """Yield one record per phrase in `dataset`, with its source and its latent vector."""
    for batch, items in state.input_spec.iter_batches(dataset, options):
        phrases = extract_phrases(state.codec, state.select_texts(items))
        for text, index, latent in zip(phrases.texts, phrases.places, phrases.codes, strict=True):
            yield {
                "phrase": text,
                "source_file": batch.source_name,
                "source_row": batch.row_numbers[index],
                LATENT_COLUMN_NAME: convert_to_output_numbers(latent),
            }


def read_latents(
    state: AutoencoderState, dataset: RecordDataset, options: InputOptions
) -> np.ndarray:
    """Read latent vectors from an array, or from the column that `compute_latent_columns` adds."""

    def create_extractor(batch: RecordBatch) -> ItemExtractor[Rows]:
        # The column has a prefix if the encoded records already had one named "code".
        prefixed_name = find_column(COLLISION_PREFIX + LATENT_COLUMN_NAME, batch.get_column_names())
        name = prefixed_name or LATENT_COLUMN_NAME
        schema = Schema([Column(name, ColumnType.VECTOR, state.codec.dimensions)])
        return schema.create_extractor(options, batch)

    latents = [
        values.vectors
        for _, rows in dataset.iter_batches(create_extractor)
        for values in rows.columns.values()
    ]
    if not latents:
        raise RecrushError("The input contains no latent vectors to decode.")
    return np.concatenate(latents)


def encode_endpoints(
    state: AutoencoderState, dataset: RecordDataset, options: InputOptions
) -> list[np.ndarray]:
    """Return the latent vectors of the two items in `dataset`, for interpolation."""
    latents: list[np.ndarray] = []
    for items in state.input_spec.iter_items(dataset, options):
        latents.extend(state.encode(items).numpy())
        if len(latents) > 2:
            break
    if len(latents) != 2:
        raise RecrushError("Interpolation requires exactly two items, from files or --text.")
    return latents


def find_word_records(
    state: AutoencoderState, words: Sequence[str], k: int, target_language: str | None
) -> list[Row]:
    """Return one record per query word and neighbor."""
    if not words:
        raise RecrushError("There are no query words. Pass files of words, or --text.")
    rankings = find_nearest_words(
        state, words, k, source_language=None, target_language=target_language
    )
    return [
        {"query": query, "word": word, "similarity": round(similarity, WORD_SIMILARITY_DECIMALS)}
        for query, ranking in zip(words, rankings, strict=True)
        for word, similarity in ranking
    ]


def mine_records(
    state: AutoencoderState,
    first_dataset: RecordDataset,
    second_dataset: RecordDataset,
    options: InputOptions,
    min_margin: float,
) -> list[Row]:
    """Mine translations from two datasets, and report where each text came from."""
    first = _read_located_texts(state, first_dataset, options)
    second = _read_located_texts(state, second_dataset, options)
    mined = mine_translations(state, first.texts, second.texts, min_margin)
    counts = (f"{len(values):,}" for values in (mined.first, first.texts, second.texts))
    logger.info("Found %s pairs among %s and %s texts.", *counts)
    return [
        {
            "first": first.texts.texts[first_index],
            "second": second.texts.texts[second_index],
            "similarity": similarity,
            "margin": margin,
            "first_file": first.source_names[first_index],
            "first_row": first.row_numbers[first_index],
            "second_file": second.source_names[second_index],
            "second_row": second.row_numbers[second_index],
        }
        for first_index, second_index, similarity, margin in zip(
            mined.first,
            mined.second,
            convert_to_output_numbers(mined.similarities),
            convert_to_output_numbers(mined.margins),
            strict=True,
        )
    ]


def write_results(
    results: DecodedItems | Iterable[Row], output: str, atomic_writer: AtomicWriter
) -> None:
    """Write items or records to the file `output`. Images may also go to a grid or a directory."""
    is_array_file = formats.get_path_format(Location.parse(output).name) is formats.NPY
    if isinstance(results, np.ndarray) and results.ndim > 2 and not is_array_file:
        write_images(results, output, atomic_writer)
    elif is_directory_name(output):
        raise RecrushError(f"--output must be a file for these items, got the directory {output}.")
    else:
        write_items(results, output, atomic_writer)


def _read_located_texts(
    state: AutoencoderState, dataset: RecordDataset, options: InputOptions
) -> LocatedTexts:
    parts = []
    source_names: list[str] = []
    row_numbers: list[int] = []
    for batch, items in state.input_spec.iter_batches(dataset, options):
        parts.append(state.select_texts(items))
        source_names += [batch.source_name] * len(batch)
        row_numbers += batch.row_numbers
    return LocatedTexts(Texts.concatenate(parts), source_names, row_numbers)
