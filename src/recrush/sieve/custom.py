"""Fit a scorer around a custom network, as the paper does.

The network learns to reconstruct the positives and to crush all other items.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from recrush.data.items import Items, concatenate_items
from recrush.data.schema import Schema
from recrush.data.training_data import TrainingData
from recrush.errors import RecrushError
from recrush.inference.folds import assign_folds, select_fold_seed
from recrush.inference.item_keys import compute_item_keys
from recrush.inference.roles import Role, build_roles
from recrush.inference.scorer import Scorer
from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.sieve.deduplication import deduplicate
from recrush.sieve.fit_result import FitResult

if TYPE_CHECKING:
    from recrush.nn.network_spec import NetworkSpec
    from recrush.sieve.fit_config import FitConfig

MIN_POSITIVE_COUNT = 15
# Both limits apply to the positives and to the negatives separately.
HOLDOUT_FRACTION = 0.2
MAX_HOLDOUT_COUNT = 300


@dataclass(frozen=True)
class _Split:
    """Which items each fold model trains on.

    Attributes:
        fold_seed: The seed that assigns items to fold models.
        train_masks: For each fold model, shape (item_count,).
        is_out_of_fold: Whether the fold model that scores an item did not train on it.
    """

    fold_seed: int
    train_masks: list[np.ndarray]
    is_out_of_fold: np.ndarray


def fit_custom_scorer(
    data: TrainingData[Items],
    schema: Schema | None,
    network_spec: NetworkSpec,
    text_encoder: SubwordEncoder,
    config: FitConfig,
) -> FitResult[Scorer]:
    """Train the network of `network_spec`. The items are texts if `schema` is None."""
    from recrush.nn.collators.base import get_collator_input
    from recrush.nn.crush_training import train_fold_model
    from recrush.nn.custom_scorer import CustomScorer

    columns = schema.used_columns if schema else []
    items = concatenate_items(list(data))
    distinct = deduplicate(
        compute_item_keys(items, columns),
        build_roles(len(data.positives), len(data.negatives), len(data.unlabeled)),
        is_anomaly_detection=config.is_anomaly_detection,
    )
    is_positive = distinct.roles == Role.POSITIVE
    _check_positive_count(int(is_positive.sum()), "that are not empty")

    inputs = get_collator_input(items.take(distinct.indices), columns)
    factory = network_spec.create_factory(inputs, schema, text_encoder)
    dataset = factory.collator.encode_items(inputs)
    is_valid = factory.collator.get_valid_mask(dataset)
    _check_positive_count(int(is_positive[is_valid].sum()), "with words that have vectors")

    split = _split_items(distinct.keys, distinct.roles, is_valid, config)
    fold_models = [
        train_fold_model(
            factory,
            dataset,
            positive_indices=np.flatnonzero(train_mask & is_positive),
            negative_indices=np.flatnonzero(train_mask & ~is_positive),
            margin=config.margin,
            config=config.create_torch_config(),
        )
        for train_mask in split.train_masks
    ]
    scorer = CustomScorer(
        network_spec.name, columns, factory.collator, split.fold_seed, fold_models
    )
    # The scorer skips the key 0, so no time is spent on items that cannot calibrate.
    energies = scorer.score_dataset(dataset, np.where(split.is_out_of_fold, distinct.keys, 0))
    return FitResult.from_roles(
        scorer,
        distinct.roles[split.is_out_of_fold],
        energies[split.is_out_of_fold],
        distinct.keys[split.is_out_of_fold],
        unlabeled_counts=distinct.unlabeled_counts,
        positive_copy_count=distinct.positive_copy_count,
        used_positive_count=int(is_positive.sum()),
    )


def _split_items(
    keys: np.ndarray, roles: np.ndarray, is_valid: np.ndarray, config: FitConfig
) -> _Split:
    """Hold out labeled items for calibration, and cross-fit the corpus in two folds.

    The corpus is scored after fitting, so each half needs a model trained on the other half.
    """
    is_holdout = np.zeros(len(keys), bool)
    if config.is_anomaly_detection:
        is_cross_fitted = roles == Role.POSITIVE
    else:
        is_cross_fitted = roles == Role.UNLABELED
        for role in (Role.POSITIVE, Role.NEGATIVE):
            role_keys = np.unique(keys[(roles == role) & is_valid])
            holdout_count = min(int(HOLDOUT_FRACTION * len(role_keys) + 0.5), MAX_HOLDOUT_COUNT)
            is_holdout |= np.isin(keys, role_keys[:holdout_count])

    fold_count = 2 if is_cross_fitted.any() else 1
    rng = np.random.default_rng(config.seed)
    fold_seed = select_fold_seed([keys[is_cross_fitted]], rng, fold_count)
    folds = assign_folds(keys, fold_seed, fold_count)
    train_masks = [
        is_valid & ~is_holdout & ~(is_cross_fitted & (folds == fold)) for fold in range(fold_count)
    ]
    return _Split(fold_seed, train_masks, is_holdout | is_cross_fitted | ~is_valid)


def _check_positive_count(count: int, qualifier: str) -> None:
    if count < MIN_POSITIVE_COUNT:
        raise RecrushError(
            f"A custom network requires at least {MIN_POSITIVE_COUNT} distinct positives "
            f"{qualifier}, got {count}. It trains from scratch, and works well with a few thousand."
        )
