import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import ray
from datasets import Dataset, Features
from PIL import Image
from ray.data.block import BlockAccessor

from recrush import RecrushError, Router, Sieve
from recrush.integrations.batches import BatchScorer
from recrush.nn import pixel_training
from recrush.router import training as router_training
from tests.support.corpus import generate_corpus, generate_requests
from tests.support.tables import generate_orders

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")

TEXTS, LABELS = generate_corpus(20, 30, seed=9)


@pytest.mark.parametrize("create_table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_batch_scorer_returns_the_input_type(fitted_sieve, model_directory, create_table):
    batch = create_table({"text": TEXTS, "keep": ["original"] * len(TEXTS)})

    scored = BatchScorer(model_directory, recall=0.9)(batch)

    assert type(scored) is type(batch)
    assert list(np.asarray(scored["keep"])) == ["original"] * len(TEXTS)
    np.testing.assert_array_equal(scored["energy"], fitted_sieve.energy(TEXTS))
    np.testing.assert_array_equal(scored["recrush_keep"], fitted_sieve.predict(TEXTS, 0.9))


def test_batch_scorer_reads_rows_from_numpy_columns(tmp_path):
    table, _ = generate_orders(200)
    sieve = Sieve().fit(unlabeled=table)
    sieve.save(tmp_path)

    scored = BatchScorer(tmp_path)({name: table[name].to_numpy() for name in table})

    np.testing.assert_array_equal(scored["energy"], sieve.energy(table))


def test_batch_scorer_appends_the_labels_of_a_router(tmp_path):
    router = Router().fit(TEXTS, LABELS)
    router.save(tmp_path)

    scored = BatchScorer(tmp_path)({"text": TEXTS})

    assert list(scored["label"]) == list(router.predict(TEXTS))


def test_batch_scorer_works_in_dataset_map(fitted_sieve, model_directory):
    dataset = Dataset.from_dict({"text": TEXTS})

    scored = dataset.map(BatchScorer(model_directory), batched=True, batch_size=7)

    kept = scored.filter(lambda keep: keep, input_columns="keep")
    assert list(kept["text"]) == np.array(TEXTS)[fitted_sieve.predict(TEXTS)].tolist()


def test_pickled_batch_scorer_is_small_and_detects_a_replaced_model(fitted_sieve, tmp_path):
    fitted_sieve.save(tmp_path)
    pickled = pickle.dumps(BatchScorer(tmp_path))

    Sieve().fit(generate_requests("food", 20)).save(tmp_path)

    assert len(pickled) < 1000
    assert pickled != pickle.dumps(BatchScorer(tmp_path))
    with pytest.raises(RecrushError, match="has changed"):
        pickle.loads(pickled)({"text": TEXTS})


def test_batch_scorer_raises_for_an_unsaved_model(fitted_sieve):
    with pytest.raises(RecrushError, match="got a Sieve"):
        BatchScorer(fitted_sieve)


def generate_events(count):
    """Return rows of many Arrow types, at office hours in a zone that is far from UTC."""
    rng = np.random.default_rng(0)
    days = pd.to_timedelta(rng.integers(300, size=count), "D")
    hours = pd.to_timedelta(rng.integers(36, 48, count) * 15, "min")
    times = pd.Series(pd.Timestamp("2024-01-01") + days + hours).dt.tz_localize("America/Denver")
    is_missing = np.arange(count) % 7 == 0
    return pa.table(
        {
            "time": pa.array(times, mask=is_missing),
            "day": pa.array(times.dt.date),
            "duration": pa.array(hours, pa.duration("ns")),
            "store": pa.array(rng.integers(3, size=count), mask=is_missing),
            "is_member": pa.array(rng.random(count) < 0.5, mask=is_missing),
            "channel": pa.array(rng.choice(["web", "shop"], count)).dictionary_encode(),
            "price": pa.array(rng.integers(400, size=count) / 4).cast(pa.decimal128(9, 2)),
            "address": [{"floor": floor} for floor in rng.integers(9, size=count).tolist()],
        }
    )


@pytest.fixture(scope="module")
def event_model(tmp_path_factory):
    """Return the events, the directory of a sieve, and its energies."""
    events = generate_events(150)
    sieve = Sieve().fit(events)
    assert "ignore" not in sieve.columns_.values()
    directory = tmp_path_factory.mktemp("events")
    sieve.save(directory)
    return events, directory, sieve.energy(events)


@pytest.mark.parametrize("time_zone", ["America/Denver", "UTC"])
@pytest.mark.parametrize("batch_format", ["numpy", "pandas", "pyarrow"])
def test_energies_are_equal_in_every_batch_format_of_ray(event_model, batch_format, time_zone):
    events, directory, expected = event_model
    events = events.set_column(0, "time", events["time"].cast(pa.timestamp("us", time_zone)))
    batches = [
        BlockAccessor.for_block(block).to_batch_format(batch_format)
        for block in (events[:1], events[1:])
    ]

    energies = [BatchScorer(directory)(batch)["energy"] for batch in batches]

    np.testing.assert_array_equal(np.concatenate(energies), expected)


@pytest.mark.parametrize("batch_format", [None, "numpy", "pandas", "polars", "arrow"])
def test_energies_are_equal_in_every_batch_format_of_datasets(event_model, batch_format):
    events, directory, expected = event_model
    events = events.set_column(5, "channel", events["channel"].cast(pa.string()))
    if batch_format == "numpy":  # datasets would turn durations into integers without a unit.
        hours = events["duration"].to_numpy() / np.timedelta64(1, "h")
        events = events.set_column(2, "duration", pa.array(hours))
    dataset = Dataset(events).with_format(batch_format)
    scorer = BatchScorer(directory)

    # datasets cannot write its own NumPy form of a nullable Boolean column.
    scored = dataset.map(
        lambda batch: {"energy": np.asarray(scorer(batch)["energy"])}, batched=True, batch_size=100
    )

    np.testing.assert_array_equal(scored.with_format("arrow")[:]["energy"], expected)


def test_timestamps_without_a_zone_are_wall_clock_times(event_model):
    events, directory, expected = event_model
    frame = events.to_pandas()

    scored = BatchScorer(directory)(frame.assign(time=frame["time"].dt.tz_localize(None)))

    np.testing.assert_array_equal(scored["energy"], expected)


@pytest.fixture(scope="module", params=[["a", "b"], [3, 7], [False, True]], ids=str)
def router_case(request, tmp_path_factory):
    """Return a router's directory, rows whose first five get no label, and their labels."""
    sizes = np.random.default_rng(0).normal(size=40) + np.arange(40) % 2 * 10
    with pytest.MonkeyPatch.context() as patch:
        hyperparameters = replace(router_training.HYPERPARAMETERS, min_step_count=40)
        patch.setattr(router_training, "HYPERPARAMETERS", hyperparameters)
        router = Router().fit({"size": sizes}, request.param * 20)
    directory = tmp_path_factory.mktemp("router")
    router.save(directory)
    table = pa.table({"size": [*[None] * 5, 0.0, 10.0, None]})
    return directory, table, pa.array([*[None] * 5, *request.param, None])


@pytest.mark.parametrize("batch_format", [None, "numpy", "pandas", "polars", "arrow"])
def test_dataset_map_accepts_a_first_batch_without_labels(router_case, batch_format):
    directory, table, expected = router_case
    dataset = Dataset(table).with_format(batch_format)
    features = None
    if batch_format == "numpy" and expected.type != pa.string():  # NumPy has no nullable integers.
        features = Features.from_arrow_schema(BatchScorer(directory)(table).schema)

    scored = dataset.map(BatchScorer(directory), batched=True, batch_size=5, features=features)

    scored_table = scored.with_format("arrow")[:]
    assert scored_table["label"].to_pylist() == expected.to_pylist()
    assert scored_table["nearest"].to_pylist() == expected.to_pylist()


@pytest.mark.parametrize("batch_format", ["numpy", "pandas", "pyarrow"])
def test_ray_blocks_have_one_label_type(router_case, batch_format, monkeypatch):
    directory, table, expected = router_case
    context = SimpleNamespace(worker=SimpleNamespace(mode=ray.WORKER_MODE))
    blocks = []
    for block in (table[:5], table[5:]):
        batch = BlockAccessor.for_block(block).to_batch_format(batch_format)
        with monkeypatch.context() as patch:
            patch.setattr(ray, "is_initialized", lambda: True)
            patch.setattr(ray, "get_runtime_context", lambda: context)
            scored = BatchScorer(directory)(batch)
        blocks.append(BlockAccessor.for_block(BlockAccessor.batch_to_block(scored)).to_arrow())

    assert pa.concat_tables(blocks)["label"].to_pylist() == expected.to_pylist()


def test_dict_of_columns_gets_none_for_a_missing_label(router_case):
    directory, table, _ = router_case

    assert BatchScorer(directory)(table[:5].to_pydict())["label"].tolist() == [None] * 5


def test_dict_of_columns_may_contain_images(tmp_path, monkeypatch):
    hyperparameters = pixel_training.PixelHyperparameters(step_count=2)
    monkeypatch.setattr(pixel_training, "HYPERPARAMETERS", hyperparameters)
    pixels = np.random.default_rng(0).integers(256, size=(6, 8, 8, 3), dtype=np.uint8)
    sieve = Sieve("scratch").fit(pixels)
    sieve.save(tmp_path)

    for column in (pixels, list(map(Image.fromarray, pixels))):
        scored = BatchScorer(tmp_path)({"id": np.arange(6), "image": column})

        np.testing.assert_array_equal(scored["energy"], sieve.energy(pixels))
