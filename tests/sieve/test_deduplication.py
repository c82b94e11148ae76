import numpy as np
import pytest

from recrush.data.sampling import MIN_COMMON_ROW_COUNT
from recrush.inference.roles import Role, build_roles
from recrush.sieve.deduplication import deduplicate


def deduplicate_keys(positives, negatives, unlabeled, is_anomaly_detection=False, **options):
    keys = np.array([*positives, *negatives, *unlabeled], np.uint64)
    roles = build_roles(len(positives), len(negatives), len(unlabeled))
    return deduplicate(keys, roles, is_anomaly_detection=is_anomaly_detection, **options)


def test_deduplicate_prefers_labeled_items_and_drops_empty_ones():
    result = deduplicate_keys([1, 1, 0], [2], [1, 1, 2, 3, 3, 0])

    assert result.keys.tolist() == [1, 2, 3]
    assert result.roles.tolist() == [Role.POSITIVE, Role.NEGATIVE, Role.UNLABELED]
    assert result.unlabeled_counts.tolist() == [2]
    assert result.positive_copy_count == 2


def test_deduplicate_drops_conflicting_labels_with_a_warning():
    with pytest.warns(UserWarning, match="1 items are both positives and negatives"):
        result = deduplicate_keys([1, 2, 0], [2, 0], [2])

    assert result.keys.tolist() == [1]


def test_deduplicate_prefers_known_anomalies_to_presumed_normal_items():
    result = deduplicate_keys([1, 2], [2], [], is_anomaly_detection=True)

    assert result.roles.tolist() == [Role.POSITIVE, Role.NEGATIVE]


@pytest.mark.parametrize(
    ("keep_frequent", "expected_count"), [(True, MIN_COMMON_ROW_COUNT), (False, 1)]
)
def test_deduplicate_keeps_copies_of_frequent_items_on_request(keep_frequent, expected_count):
    result = deduplicate_keys([1], [], [2] * MIN_COMMON_ROW_COUNT, keep_frequent=keep_frequent)

    assert (result.keys == 2).sum() == expected_count
    assert result.unlabeled_counts.sum() == MIN_COMMON_ROW_COUNT
