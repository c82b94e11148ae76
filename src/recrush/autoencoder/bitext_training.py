"""Training steps that only bilingual kinds have: loading pairs, and calibrating their scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional

from recrush.autoencoder.codec import Codec
from recrush.autoencoder.training_data import SAMPLE_CAPACITY_SCALE, ItemSample
from recrush.autoencoder.training_set import TrainingSet
from recrush.data.dataset import RecordDataset
from recrush.data.input_options import InputOptions
from recrush.data.input_spec import InputSpec
from recrush.data.items import Pairs
from recrush.data.pairs import DEFAULT_PAIR_NAMES, PairExtractor, matches_field_name
from recrush.data.sampling import ReservoirSample
from recrush.errors import RecrushError
from recrush.io.batch import RecordBatch
from recrush.io.fields import normalize_name
from recrush.nn.collators.bilingual import flatten_pairs

MAX_CALIBRATION_PAIRS = 1000


def load_pairs(
    dataset: RecordDataset, options: InputOptions, languages: Sequence[str], seed: int
) -> ItemSample:
    """Read a uniform sample of pairs. Without `languages`, the first source's columns name them."""
    names = list(languages)
    distinct_names = {normalize_name(name) for name in names} - {""}
    if names and not len(names) == len(distinct_names) == 2:
        raise RecrushError(
            f"languages must be two distinct names, such as en and de, got {', '.join(names)}."
        )

    def create_extractor(batch: RecordBatch) -> PairExtractor:
        extractor = PairExtractor.from_batch(options, names, batch)
        if not names:
            names.extend(extractor.names)
        is_reversed = any(map(matches_field_name, extractor.names, names[::-1], strict=True))
        return extractor.swap_columns() if is_reversed else extractor

    empty = Pairs(DEFAULT_PAIR_NAMES, ([], []))
    sample = ReservoirSample(seed, empty, capacity_scale=SAMPLE_CAPACITY_SCALE)
    for _, batch_pairs in dataset.iter_batches(create_extractor):
        sample.add(batch_pairs)
    pairs = replace(sample.get_items(), names=tuple(names))
    return ItemSample(InputSpec(), pairs, np.full(len(pairs), None), sample.total_count)


def calibrate_similarity(
    codec: Codec, center: np.ndarray, pairs: TrainingSet
) -> tuple[float, float]:
    """Return the similarity threshold and the retrieval accuracy of `pairs`.

    The threshold best separates the pairs from all mismatched combinations. The accuracy is the
    fraction of texts whose nearest neighbor is their translation.
    """
    pair_count = min(len(pairs), MAX_CALIBRATION_PAIRS)
    dataset = pairs.sample_dataset(np.random.default_rng(0), pair_count)
    latents = codec.encode(flatten_pairs(dataset)) - torch.from_numpy(center)
    first, second = functional.normalize(latents).view(pair_count, 2, -1).unbind(1)
    similarities = (first @ second.T).numpy()  # (pair, pair)
    matched = similarities.diagonal()
    mismatched = np.sort(similarities[~np.eye(pair_count, dtype=bool)])

    # Each mismatched similarity is a candidate threshold. `argmin` takes the lowest of equally
    # good ones, because pairs from the training set score higher than new ones.
    false_negative_rates = np.sort(matched).searchsorted(mismatched) / pair_count
    true_negative_rates = np.arange(len(mismatched)) / len(mismatched)
    threshold = mismatched[(false_negative_rates - true_negative_rates).argmin()]
    accuracy = (matched >= similarities.max(1) - 1e-6).mean()
    return round(float(threshold), 4), float(accuracy)
