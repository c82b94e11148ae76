from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recrush import RecrushError
from recrush.data import sampling
from recrush.data.dataset import RecordDataset
from recrush.data.input_options import InputOptions
from recrush.data.items import Texts
from recrush.data.label_filter import LabelFilter
from recrush.data.loader import LoaderConfig
from recrush.data.training_data import load_labeled_data, load_training_data
from recrush.io.sources import ReadOptions, find_sources

CONFIG = LoaderConfig(seed=0, progress=False, image_encoder_factory=pytest.fail)
PYTHON_OPTIONS = InputOptions.from_arguments(None)
RECORDS = [
    {"text": "block my card", "status": "accept"},
    {"text": "who won the cup", "status": "reject"},
    {"text": "open an account", "status": ""},
]


def compute_sorted_fingerprints(*texts):
    return sorted(Texts(list(texts)).compute_fingerprints().tolist())


def test_label_filters_copy_unlabeled_records_to_the_examples():
    data = load_training_data(
        ["close my account"],
        None,
        RECORDS,
        PYTHON_OPTIONS,
        CONFIG,
        positive_filter=LabelFilter("status", "accept"),
        negative_filter=LabelFilter("status", "reject"),
    )

    assert data.samples.positives.texts == ["block my card", "close my account"]
    assert data.samples.negatives.texts == ["who won the cup"]
    assert list(data.record_counts) == [2, 1, 3]


def test_label_filters_on_different_columns_are_rejected():
    with pytest.raises(RecrushError, match="same column"):
        load_training_data(
            None,
            None,
            RECORDS,
            PYTHON_OPTIONS,
            CONFIG,
            positive_filter=LabelFilter("status", "accept"),
            negative_filter=LabelFilter("text", "reject"),
        )


def test_example_fields_apply_only_to_the_examples():
    options = InputOptions(fields=("status",), example_fields=("title",))

    data = load_training_data([{"title": "a", "status": "b"}], None, RECORDS, options, CONFIG)

    assert data.samples.positives.texts == ["a"]
    assert data.samples.unlabeled.texts == ["accept", "reject", ""]
    assert data.spec.fields == ["status"]


def test_dataset_passes_bad_records_to_its_handler(working_directory):
    Path("corpus.jsonl").write_text('{"text": "one two"}\n{broken\n{"text": "three four"}\n')
    bad_records = []
    dataset = RecordDataset(find_sources(["corpus.jsonl"], ReadOptions()), bad_records.append)

    data = load_training_data(None, None, dataset, PYTHON_OPTIONS, CONFIG)

    assert data.samples.unlabeled.texts == ["one two", "three four"]
    assert [bad_record.position for bad_record in bad_records] == ["line 2"]


def test_annotations_override_examples_in_known_items():
    data = load_training_data(["apple", "pear"], ["stone"], None, PYTHON_OPTIONS, CONFIG)
    marks = [{"text": "pear", "recrush_mark": "no"}, {"text": "plum", "recrush_mark": "yes"}]

    known = data.with_annotations(marks).get_known_items()

    assert known.positive_fingerprints.tolist() == compute_sorted_fingerprints("apple", "plum")
    assert known.negative_fingerprints.tolist() == compute_sorted_fingerprints("pear", "stone")


def test_find_does_not_flag_rows_that_only_equal_an_example(run_cli):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.choice(["p", "q"], 400), "b": rng.choice(["r", "s"], 400)})
    table.assign(pick=(table.a == "p") & (table.index < 60)).to_csv("table.csv", index=False)

    run_cli("find", "table.csv", "--marked", "pick", "-o", "matches.csv")

    matches = pd.read_csv("matches.csv")
    assert matches.example.tolist() == matches.pick.tolist()
    assert matches.a.tolist() == ["p"] * (table.a == "p").sum()


def test_load_labeled_data_groups_items_by_class():
    records = [*RECORDS, {"text": "freeze my card", "status": "Accept"}]

    data = load_labeled_data(records, "status", ["sing a song"], PYTHON_OPTIONS, CONFIG)

    assert data.classes == ["accept", "reject"]
    assert data.items.texts == ["block my card", "freeze my card", "who won the cup"]
    assert data.class_indices.tolist() == [0, 0, 1]
    assert (data.labeled_count, data.negative_count, data.unlabeled_count) == (3, 1, 1)


@pytest.mark.parametrize(
    "options", [InputOptions(), PYTHON_OPTIONS], ids=["command line", "python"]
)
def test_router_negatives_are_sampled_like_those_of_a_sieve(monkeypatch, options):
    monkeypatch.setattr(sampling, "MAX_EXAMPLE_SAMPLE_SIZE", 10)
    negatives = [f"negative {index}" for index in range(50)]

    data = load_labeled_data(["one", "two"], ["a", "b"], negatives, options, CONFIG)

    assert (len(data.negatives), data.negative_count) == (10, 50)
