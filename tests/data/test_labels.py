import pandas as pd
import pytest

from recrush.data.dataset import RecordDataset
from recrush.data.label_filter import LabelFilter
from recrush.data.labels import encode_labels
from tests.support.tables import generate_orders

LABEL_VARIANTS = ["Café", "cafe\u0301.", " ＣＡＦÉ", "cafe"]


def test_label_filter_ignores_case_spacing_and_unicode_form():
    batch = RecordDataset.from_items(pd.DataFrame({"topic": LABEL_VARIANTS})).peek_batch()

    assert LabelFilter("topic", "café").compute_mask(batch).tolist() == [True, True, True, False]


def test_encode_labels_merges_variants_and_skips_missing_labels():
    classes, class_indices = encode_labels([*LABEL_VARIANTS, None])

    assert classes == ["Café", "cafe"]
    assert class_indices.tolist() == [0, 0, 0, 1, -1]


@pytest.mark.parametrize("marked", ["bad", "bad=1"])
@pytest.mark.parametrize("number_format", ["{}", "{:.2f}", "{:.18e}"])
def test_marked_option_matches_every_number_format(run_cli, marked, number_format):
    orders, _ = generate_orders(1000)
    labels = [number_format.format(int(index < 4)) for index in range(60)]
    orders[:60].assign(bad=labels).to_csv("orders.csv")

    assert run_cli("anomalies", "orders.csv", "--marked", marked).out.count(",true,") == 4
