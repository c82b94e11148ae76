import numpy as np
import pandas as pd
import pytest

from recrush import Sieve
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.tables import compute_f1, generate_orders, generate_tickets


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_find_ignores_sort_keys_when_labels_come_from_the_first_rows(run_cli, step):
    tickets, is_positive = generate_tickets()
    tickets = tickets[::step]
    is_positive = is_positive[::step]
    is_marked = is_positive & (is_positive.cumsum() <= 60)
    tickets.assign(pick=np.where(is_marked, "x", "")).to_csv("tickets.csv", index=False)

    result = run_cli("find", "tickets.csv", "--marked", "pick", "-o", "matches.parquet")

    matches = pd.read_parquet("matches.parquet")
    keep_mask = np.isin(np.arange(len(tickets)), matches.source_row - 2)
    assert matches.example.sum() == 60
    assert compute_f1(keep_mask[500:], is_positive[500:]) > 0.95
    assert "cover a narrow range): Created, Closed, Status" in result.err


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "day %j", "%Y%m%d"])
def test_fit_ignores_sort_key_without_text_in_any_date_format(date_format):
    orders, is_positive = generate_orders(1000)
    orders = orders.sort_values("day")
    orders = orders.assign(day=orders.day.dt.strftime(date_format))
    is_positive = is_positive[orders.index]
    positives = orders[is_positive][:50].assign(order_id=range(50))

    sieve = Sieve().fit(positives, unlabeled=orders)

    assert sieve.columns_["day"] == sieve.columns_["order_id"] == "ignore"
    assert compute_f1(sieve.predict(orders)[500:], is_positive[500:]) > 0.9


def test_fit_ignores_column_that_identifies_the_source_of_positives():
    texts, is_positive = generate_corpus(100, 400)
    positives = [
        {"text": text, "meta": {"source": "mine"}} for text in generate_requests("bank", 50, 7)
    ]
    unlabeled = [
        {"text": text, "meta": {"source": "ab"[index % 2]}} for index, text in enumerate(texts)
    ]

    sieve = Sieve().fit(positives, unlabeled=unlabeled)

    assert sieve.columns_ == {"text": "text", "meta.source": "ignore"}
    assert compute_f1(sieve.predict(texts), np.array(is_positive)) > 0.95
