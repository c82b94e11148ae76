import numpy as np

from recrush.inference.folds import NO_FOLD, assign_folds, compute_train_mask, select_fold_seed


def test_select_fold_seed_balances_a_small_group():
    rng = np.random.default_rng(0)
    keys = rng.integers(1 << 63, size=10).astype(np.uint64)

    fold_seed = select_fold_seed([keys, keys[:0]], rng, 3)

    assert sorted(np.bincount(assign_folds(keys, fold_seed, 3))) == [3, 3, 4]


def test_train_mask_excludes_each_item_from_its_own_fold_only():
    train_mask = compute_train_mask(np.array([0, 1, NO_FOLD]), 2)

    assert train_mask.tolist() == [[False, True], [True, False], [True, True]]
