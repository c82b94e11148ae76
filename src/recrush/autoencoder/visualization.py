"""The two-dimensional embedding of latent vectors, and the HTML page that plots it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import torch
from torch import Tensor

from recrush.autoencoder.state import AutoencoderState
from recrush.data.aliases import FieldLike, ItemsLike
from recrush.data.dataset import RecordDataset
from recrush.data.input_options import InputOptions
from recrush.data.item_view import ItemView, shorten_text
from recrush.data.items import Items, TaggedItems
from recrush.data.labels import LabelReader, convert_label
from recrush.data.sampling import MAX_CORPUS_SAMPLE_SIZE, ReservoirSample
from recrush.errors import RecrushError
from recrush.features.neighbors import build_knn_indices, find_nearest_neighbors
from recrush.inference.networks.pca import compute_principal_axes
from recrush.io.writers.columns import format_cell
from recrush.nn.collators.images import ImageCollator
from recrush.nn.embedding_2d import ContrastiveEmbedding2D
from recrush.training.optimizer import OptimizerSpec
from recrush.training.trainer import Phase, train_network
from recrush.utils.html import encode_jpeg_base64, render_page

MAX_POINTS = 20_000
MAX_THUMBNAILS = 5000
MAX_LEGEND_ENTRIES = 20
MAX_LABEL_CHARACTERS = 40
MAX_TEXT_CHARACTERS = 240
EMBEDDING_NEIGHBOR_COUNT = 15
EMBEDDING_STEPS = 750
EMBEDDING_LEARNING_RATE = 1.0


@dataclass(frozen=True)
class MapInput:
    """The items to plot.

    Attributes:
        items: All items, or a sample.
        labels: One label or None per item.
        total_count: The number of items before sampling.
    """

    items: Items
    labels: list[object]
    total_count: int


def read_map_input(
    state: AutoencoderState, items: ItemsLike, labels: Iterable[object] | None, field: FieldLike
) -> MapInput:
    """Read all of `items` into memory, with one of `labels` each."""
    loaded_items = state.input_spec.read_items(items, field)
    if not loaded_items:
        raise RecrushError("There are no items to plot.")
    item_count = len(loaded_items)
    label_list: list[object] = [None] * item_count if labels is None else list(labels)
    if len(label_list) != item_count:
        raise RecrushError(f"Got {len(label_list):,} labels for {item_count:,} items.")
    return MapInput(state.input_spec.select_content(loaded_items), label_list, item_count)


def sample_map_input(
    state: AutoencoderState, dataset: RecordDataset, options: InputOptions
) -> MapInput:
    """Stream `dataset`, and keep as many items as the page shows, labeled by the label column."""
    label_reader = LabelReader(options.label_column)
    sample: ReservoirSample[TaggedItems[Items]] | None = None
    for batch, items in state.input_spec.iter_batches(dataset, options):
        labels = np.array(label_reader.read_batch(batch), object)
        tagged = TaggedItems(state.input_spec.select_content(items), labels)
        if sample is None:
            empty = tagged.take(np.arange(0))
            sample = ReservoirSample(0, empty, capacity_scale=MAX_POINTS / MAX_CORPUS_SAMPLE_SIZE)
        sample.add(tagged)
    if sample is None:
        raise RecrushError("There are no items to plot.")
    sampled = sample.get_items()
    return MapInput(sampled.items, list(sampled.tags), sample.total_count)


def compute_2d_embedding(
    state: AutoencoderState, items: Items, *, seed: int, progress: bool | None
) -> np.ndarray:
    """Return one point per item, shape (item, 2).

    Latent vectors of at most two dimensions are used as they are. Otherwise at most `MAX_POINTS`
    items are embedded, and each other item gets the point of its nearest embedded one.
    """
    latents = state.encode(items).numpy()
    dimensions = latents.shape[1]
    if dimensions <= 2:
        return np.pad(latents, [(0, 0), (0, 2 - dimensions)])
    vectors = state.normalize_latents(latents)
    landmarks = vectors[_sample_indices(len(vectors), MAX_POINTS)]
    points = _embed_vectors(landmarks, seed=seed, progress=progress)
    if len(landmarks) < len(vectors):
        _, nearest_landmarks = find_nearest_neighbors(vectors.numpy(), landmarks.numpy(), 1)
        points = points[torch.from_numpy(nearest_landmarks[:, 0])]
    return points.numpy()


def render_map(state: AutoencoderState, map_input: MapInput, points: np.ndarray) -> str:
    """Return a self-contained HTML page that plots `points`."""
    collator = state.codec.collator
    max_count = MAX_THUMBNAILS if isinstance(collator, ImageCollator) else MAX_POINTS
    indices = _sample_indices(len(map_input.items), max_count)
    items = map_input.items.take(indices)
    labels = [_format_label(map_input.labels[index]) for index in indices]
    label_counts = Counter(filter(None, labels))
    thumbnails = []
    if isinstance(collator, ImageCollator):
        images = collator.decode_batch(state.codec.prepare_dataset(items).nan_to_num())
        thumbnails = [encode_jpeg_base64(image) for image in images]
    texts = [
        ItemView(items.take(np.array([index]))).format_summary(MAX_TEXT_CHARACTERS)
        for index in range(len(items))
    ]
    page = render_page(
        "recrush.autoencoder",
        "map",
        kind=state.kind,
        shown_count=len(indices),
        total_count=map_input.total_count,
        plots_latents=state.codec.dimensions <= 2,
        data={
            "points": points[indices].astype(float).round(4).tolist(),
            "texts": texts,
            "labels": labels,
            "legend": [label for label, _ in label_counts.most_common(MAX_LEGEND_ENTRIES)],
            "thumbnails": thumbnails,
        },
    )
    return format_cell(page)


def _embed_vectors(vectors: Tensor, *, seed: int, progress: bool | None) -> Tensor:
    """Start from the two principal components, and pull each point toward its neighbors."""
    deviations, axes = map(torch.from_numpy, compute_principal_axes(vectors.numpy(), 2))
    initial_points = (vectors - vectors.mean(0)) @ axes.T / deviations[0].clamp(min=1e-6)
    network = ContrastiveEmbedding2D(initial_points)
    if len(vectors) > 4:
        neighbor_count = min(EMBEDDING_NEIGHBOR_COUNT, len(vectors) // 4)
        neighbors = torch.from_numpy(build_knn_indices(vectors.numpy(), None, neighbor_count))
        optimizer = OptimizerSpec([network.points], network.compute_loss, EMBEDDING_LEARNING_RATE)
        train_network(
            network,
            [Phase("Embedding", EMBEDDING_STEPS, repeat(neighbors), [optimizer])],
            device=torch.device("cpu"),
            seed=seed,
            progress=progress,
            use_mixed_precision=False,
        )
    return network.points.detach()


def _format_label(label: object) -> str | None:
    converted = convert_label(label)
    return None if converted is None else shorten_text(str(converted), MAX_LABEL_CHARACTERS)


def _sample_indices(count: int, max_count: int) -> np.ndarray:
    """Return a fixed random subset of `range(count)`, in ascending order."""
    return np.sort(np.random.default_rng(0).permutation(count)[:max_count])
