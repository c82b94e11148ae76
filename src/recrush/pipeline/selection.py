"""Choosing the threshold, after a first pass over the input if the rule is relative."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recrush.calibration.thresholds import Cut, select_top
from recrush.data.dataset import Partition, RecordDataset
from recrush.data.items import Items
from recrush.errors import RecrushError
from recrush.io.batch import RecordBatch
from recrush.parallel.executor import Executor
from recrush.pipeline.config import FilterConfig
from recrush.sieve.score_columns import read_saved_scores
from recrush.sieve.scores import Scores
from recrush.utils.progress import show_progress


@dataclass(frozen=True)
class PartitionSelection:
    """A partition's scores from the first pass, and which of its records to keep."""

    scores: Scores
    keep_mask: NDArray[np.bool_]


@dataclass(frozen=True)
class Selection:
    """The threshold of a run and, under a relative rule, the selection in each partition."""

    cut: Cut
    partitions: Sequence[PartitionSelection] = ()


def score_batch(config: FilterConfig, batch: RecordBatch, items: Items | None) -> Scores:
    """Return the model's scores of `items`, or the scores that `batch` contains."""
    if config.scoring_state and items:
        return config.scoring_state.compute_scores(items)
    return read_saved_scores(batch)


def score_partitions(
    config: FilterConfig, dataset: RecordDataset, executor: Executor, progress: bool | None
) -> list[Scores]:
    """Run the first pass, and return the scores of each partition."""
    partitions = dataset.iter_partitions(config.create_extractor_factory())
    partition_scores = []
    with (
        dataset.change_detector.guard_pass(),
        show_progress("Scoring", None, progress) as advance,
        closing(executor.map(_score_partition, config, partitions)) as results,
    ):
        for scores in results:
            partition_scores.append(scores)
            advance(len(scores.energy))
    return partition_scores


def select_records(config: FilterConfig, partition_scores: Sequence[Scores]) -> Selection:
    """Apply `config.rule`. Only a relative rule uses `partition_scores`.

    Raises:
        RecrushError: If the rule needs a calibration and there is no model.
    """
    rule = config.rule
    if rule.is_relative:
        return _select_top_records(config, partition_scores)
    if config.is_anomaly_detection:
        return Selection(Cut(rule.threshold or 0, "keeps the higher energies"))
    if config.calibration:
        return Selection(config.calibration.get_cut(rule))
    if rule.threshold is not None:
        return Selection(Cut(rule.threshold, "is the one given"))
    raise RecrushError(
        "The default threshold, --recall and --precision require --model. "
        "Without a model, give --top, --fraction or --threshold."
    )


def _select_top_records(config: FilterConfig, partition_scores: Sequence[Scores]) -> Selection:
    energies = [scores.energy for scores in partition_scores]
    keep_mask, cut = select_top(
        np.concatenate(energies), config.rule, highest_first=config.is_anomaly_detection
    )
    if config.calibration and not config.is_anomaly_detection:
        cut = config.calibration.add_estimates(cut, config.rule.class_prior)
    partition_ends = np.cumsum([len(partition_energies) for partition_energies in energies])
    keep_masks = np.split(keep_mask, partition_ends[:-1])
    return Selection(cut, list(map(PartitionSelection, partition_scores, keep_masks, strict=True)))


def _score_partition(config: FilterConfig, partition: Partition[Items]) -> Scores:
    batch, items = partition.read()
    return score_batch(config, batch, items)
