from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import recrush
from recrush import RecrushError, Sieve
from tests.support.corpus import generate_corpus
from tests.support.tables import compute_f1, generate_orders, generate_tickets

UNLABELED, UNLABELED_IS_POSITIVE = generate_orders(1000)
TEST_ORDERS, TEST_IS_POSITIVE = generate_orders(600, seed=1)
LABELED, LABELED_IS_POSITIVE = generate_orders(400, seed=2)
POSITIVES = LABELED[LABELED_IS_POSITIVE]


@pytest.fixture(scope="module")
def order_sieve():
    return Sieve().fit(POSITIVES, unlabeled=UNLABELED)


def test_fit_on_rows_finds_positives_and_estimates_prevalence(order_sieve):
    assert compute_f1(order_sieve.predict(UNLABELED), UNLABELED_IS_POSITIVE) > 0.92
    assert compute_f1(order_sieve.predict(TEST_ORDERS), TEST_IS_POSITIVE) > 0.92
    assert order_sieve.share_ == pytest.approx(UNLABELED_IS_POSITIVE.mean(), abs=0.03)


def test_fit_on_rows_reports_column_types(order_sieve):
    assert order_sieve.columns_ == {
        "order_id": "ignore",
        "day": "date",
        "amount": "number",
        "weight": "number",
        "region": "category",
        "gift": "boolean",
        "currency": "ignore",
    }
    assert "Using the whole row" in str(order_sieve)
    assert "ignored (identifier): order_id" in str(order_sieve)


def test_energy_is_independent_of_container_and_file_format(order_sieve, working_directory):
    table = pd.concat([UNLABELED[:40], TEST_ORDERS[:40]])
    table.to_parquet("orders.parquet")
    table.to_excel("orders.xlsx", index=False, startrow=2)
    table.to_json("orders.jsonl", orient="records", lines=True, date_format="iso")
    german_table = table.rename(columns=str.upper)
    german_table["GIFT"] = table.gift.map({True: "ja", False: "nein"})
    german_table.to_csv("orders.csv", sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="n/a")
    inputs = [
        pl.from_pandas(table),
        pa.table(table),
        table.to_dict("records"),
        table.to_numpy(),
        table.iloc[:, ::-1].assign(order_id=7, currency="USD", extra=1.5),
        table.astype({"region": "category", "amount": "float32", "gift": "Int8"}),
        *map(Path, ["orders.parquet", "orders.xlsx", "orders.jsonl", "orders.csv"]),
    ]
    order_sieve.save("model")

    loaded = recrush.load("model")

    expected = order_sieve.energy(table)
    for items in inputs:
        np.testing.assert_array_equal(loaded.energy(items), expected)
    np.testing.assert_allclose(loaded.energy(table[3:4]), expected[3:4], atol=2e-6)


def test_fit_is_independent_of_row_and_column_order(order_sieve):
    reversed_sieve = Sieve().fit(POSITIVES.iloc[::-1], unlabeled=UNLABELED.iloc[::-1, ::-1])

    expected = order_sieve.energy(TEST_ORDERS)
    np.testing.assert_array_equal(reversed_sieve.energy(TEST_ORDERS), expected)


@pytest.mark.parametrize(
    "change", [{"region": "Mars"}, {"amount": None}, {"amount": np.inf}, {"weight": 1e30}]
)
def test_unseen_value_raises_energy(order_sieve, change):
    positives = TEST_ORDERS[TEST_IS_POSITIVE]

    baseline = np.median(order_sieve.energy(positives))

    assert 1.5 * baseline < np.median(order_sieve.energy(positives.assign(**change))) < 1000


def test_predict_rejects_extreme_numbers_but_accepts_later_dates(order_sieve):
    positives = TEST_ORDERS[TEST_IS_POSITIVE]

    assert not order_sieve.predict(positives.assign(weight=900)).any()
    assert order_sieve.predict(positives.assign(day=pd.Timestamp(2031, 1, 1))).mean() > 0.8


def test_empty_row_has_energy_2000(order_sieve):
    assert order_sieve.energy([dict.fromkeys(UNLABELED.columns)]) == 2000


@pytest.mark.parametrize(
    ("items", "field", "message"),
    [
        (TEST_ORDERS.drop(columns="weight"), None, "lacks the column 'weight'"),
        (TEST_ORDERS.assign(amount="many"), None, "number in the column 'amount'"),
        (TEST_ORDERS.assign(day="01/02/2024"), None, "'day' has ambiguous dates"),
        (np.zeros((2, 3)), None, "rows of 3 values"),
        (["a text"], None, "lacks the columns"),
        (TEST_ORDERS, "region", "whole rows"),
    ],
)
def test_energy_raises_when_input_does_not_match_schema(order_sieve, items, field, message):
    with pytest.raises(RecrushError, match=message):
        order_sieve.energy(items, field=field)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"positives": POSITIVES, "columns": {"size": "number"}}, "no column 'size'"),
        ({"positives": POSITIVES, "columns": {"gift": "float"}}, "Choose from"),
        ({"positives": POSITIVES, "columns": {"region": "date"}}, "date in the column 'region'"),
        ({"positives": POSITIVES[:0], "unlabeled": UNLABELED}, "at least 3"),
        ({"positives": UNLABELED[["order_id"]]}, "identifier"),
        ({}, "positives"),
    ],
)
def test_fit_raises_for_invalid_arguments(arguments, message):
    with pytest.raises(RecrushError, match=message):
        Sieve().fit(**arguments)


def test_fit_raises_when_encoder_has_no_input():
    with pytest.raises(RecrushError, match=r"encoder.*'fast'"):
        Sieve("fast").fit(POSITIVES)


def test_fit_combines_text_and_columns_unless_field_is_set():
    tickets, is_banking = generate_tickets()
    is_positive = is_banking & (tickets.Priority == "high").to_numpy()
    positives = tickets[is_positive].sample(60, random_state=0)

    row_sieve = Sieve().fit(positives, unlabeled=tickets)
    text_sieve = Sieve().fit(positives, unlabeled=tickets, field="body")

    assert compute_f1(row_sieve.predict(tickets), is_positive) > 0.9
    assert text_sieve.predict(tickets)[is_banking & ~is_positive].mean() > 0.5
    assert "other columns are ignored" in str(text_sieve)


@pytest.mark.parametrize("copy_count", [1, 20])
def test_expected_recall_holds_for_rows(copy_count):
    rng = np.random.default_rng(0)
    keep_masks = []
    for seed in range(12):
        positives = rng.normal(size=(49, 6)).repeat(copy_count, 0)
        sieve = Sieve(seed=seed).fit(positives)
        keep_masks.append(sieve.predict(rng.normal(size=(500, 6)), recall=0.8))

    assert 0.77 < np.mean(keep_masks) < 0.87


@pytest.mark.parametrize("positive_count", [3, 4, 9])
def test_fit_on_few_rows_ranks_positives_first(positive_count):
    negatives = UNLABELED[~UNLABELED_IS_POSITIVE][:1]

    energies = Sieve().fit(POSITIVES[:positive_count], negatives, UNLABELED[:5]).energy(TEST_ORDERS)

    assert np.median(energies[TEST_IS_POSITIVE]) < np.median(energies[~TEST_IS_POSITIVE])


def generate_citations(count, seed=0):
    """Return a table whose authors and year are noise, and which of its texts are about banks."""
    texts, is_positive = generate_corpus(count // 5, count - count // 5, seed)
    rng = np.random.default_rng(seed)
    surnames = ["".join(rng.choice(list("aeiklmnorst"), 6)).title() for _ in range(200)]
    authors = ["; ".join(f"{name}, A." for name in rng.choice(surnames, 4)) for _ in texts]
    table = pd.DataFrame(
        {"abstract": texts, "authors": authors, "year": rng.integers(1970, 2025, len(texts))}
    )
    return table, np.array(is_positive)


def test_uninformative_columns_beside_a_text_have_no_effect(working_directory):
    table, is_positive = generate_citations(300)
    new_table, is_new_positive = generate_citations(100, seed=1)

    row_sieve = Sieve().fit(table[is_positive], table[~is_positive])
    row_sieve.save("model")
    changed_table = new_table.assign(authors="Doe, J.; Roe, R.", year=1900)

    assert "no effect (no out-of-fold gain over the text): authors, year" in str(row_sieve)
    energies = recrush.load("model").energy(changed_table)
    np.testing.assert_array_equal(energies, row_sieve.energy(new_table))
    assert energies[is_new_positive].max() < energies[~is_new_positive].min()


def test_informative_list_column_is_joined_to_the_text():
    table, _ = generate_citations(300)
    is_positive = np.arange(len(table)) % 5 == 0
    table.loc[is_positive, "authors"] += "; Merdivan, E.; Loghmani, M."

    sieve = Sieve().fit(table[is_positive][:20], unlabeled=table)

    assert is_positive[sieve.energy(table).argsort()[: is_positive.sum()]].mean() > 0.9
