"""The public interface of `Autoencoder`."""

from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import recrush
from recrush import Autoencoder, RecrushError
from recrush.base import get_fitted_state
from tests.support.autoencoders import (
    NEW_TEXTS,
    TEXTS,
    create_small_autoencoder,
    generate_curve_points,
    get_fitted_autoencoder,
)
from tests.support.corpus import SUBJECTS, generate_corpus, generate_requests
from tests.support.tables import generate_orders

POINTS = generate_curve_points(50)


def test_reconstruct_restores_table_rows():
    table, _ = generate_orders(300)
    autoencoder = Autoencoder("linear", 7).fit(table)

    actual = pd.DataFrame(autoencoder.reconstruct(table))

    assert list(actual) == ["day", "amount", "weight", "region", "gift"]
    assert autoencoder.columns_["region"] == "category"
    assert (actual.region == table.region).all()
    assert (actual.gift == table.gift).all()
    np.testing.assert_allclose(actual.amount, table.amount, atol=0.01)
    assert isinstance(actual.day[0], datetime)
    assert (actual.day - table.day).abs().max().seconds < 60
    assert actual.weight[table.weight.isna()].between(19, 21).all()


def test_fit_ignores_summary_row(working_directory):
    table, _ = generate_orders(60)
    path = Path("orders.csv")
    table.to_csv(path, index=False)
    path_with_total = Path("total.csv")
    path_with_total.write_text(path.read_text() + "Total,,9999,999,,,\n")

    expected = Autoencoder("linear").fit(path).encode(path)
    actual = Autoencoder("linear").fit(path_with_total).encode(path)

    np.testing.assert_array_equal(actual, expected)


def test_fit_keeps_identifier_and_constant_columns_of_array():
    array = np.column_stack([np.arange(50), np.full(50, 7), POINTS[:, :2]])

    actual = Autoencoder("linear", 3).fit(array).reconstruct(array)

    np.testing.assert_allclose(actual, array, atol=1e-3)


@pytest.mark.parametrize("shape", [(8, 8), (8, 8, 3)])
def test_reconstruct_preserves_size_and_channels_of_small_images(shape):
    images = np.random.default_rng(0).integers(256, size=(10, *shape), dtype=np.uint8)

    actual = Autoencoder("linear", 9).fit(images).reconstruct(images)

    assert np.array_equal(actual, images)


def test_reconstruct_bag_of_words_returns_words_of_same_topic():
    autoencoder = Autoencoder("deep", 2, steps=100).fit(TEXTS)

    bank_text, unknown_text = autoencoder.reconstruct(["my loan and mortgage payment", "zzz"])

    words = set(bank_text.split())
    assert unknown_text == ""
    assert words & set(SUBJECTS["bank"].split())
    assert not words & set(SUBJECTS["food"].split())


def test_long_text_is_processed_chunk_by_chunk():
    autoencoder = get_fitted_autoencoder("deconv", "words")
    chunk_length = get_fitted_state(autoencoder).codec.collator.length
    first_chunk = "loan " * chunk_length
    second_chunk = "soup " * chunk_length
    texts = [first_chunk, second_chunk, first_chunk + second_chunk]

    latents = autoencoder.encode(texts)
    *chunk_reconstructions, full_reconstruction = autoencoder.reconstruct(texts)

    np.testing.assert_allclose(latents[:2].mean(0), latents[2], atol=1e-5)
    assert full_reconstruction == " ".join(chunk_reconstructions).strip()


def test_empty_text_gets_mean_latent_and_nan_energy():
    autoencoder = get_fitted_autoencoder("deconv", "words")

    assert (autoencoder.encode(["loan", ""])[1] == autoencoder.centre_).all()
    assert np.isnan(autoencoder.energy([""])[0])
    assert autoencoder.reconstruct(["loan", None])[1] == ""
    assert autoencoder.encode([]).shape == (0, 8)


def test_measure_returns_mean_energy_and_vae_metrics():
    autoencoder = get_fitted_autoencoder("vae", "words")

    metrics = autoencoder.measure(NEW_TEXTS)

    assert metrics.keys() == {"energy", "bound", "kl", "active_units"}
    assert metrics["energy"] == pytest.approx(autoencoder.energy(NEW_TEXTS).mean(), rel=1e-4)


def test_sample_depends_only_on_seed():
    autoencoder = get_fitted_autoencoder("vae", "flat")

    samples = autoencoder.sample(3)

    assert samples.shape == (3, 12)
    assert np.array_equal(autoencoder.sample(3), samples)
    assert not np.array_equal(autoencoder.sample(3, seed=1), samples)


def test_interpolate_includes_both_endpoints():
    autoencoder = get_fitted_autoencoder("linear", "flat")

    path = autoencoder.interpolate(POINTS[0], POINTS[1], 5)

    assert len(path) == 5
    np.testing.assert_allclose(path[[0, -1]], autoencoder.reconstruct(POINTS[:2]), atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "settings"), [("stacked", {"hidden": 64}), ("deconv", {"hidden": 32, "length": 23})]
)
def test_classifier_learns_from_partial_labels(kind, settings, tmp_path):
    labels = [
        label if index % 3 == 0 else None for label in ("Bank", "food") for index in range(60)
    ]
    template = Autoencoder(kind, 16, classify=True, settings=settings, steps=120)
    template.fit(TEXTS, labels).save(tmp_path)
    autoencoder = recrush.load(tmp_path)
    texts = [*generate_requests("bank", 20, 5), *generate_requests("food", 20, 5), ""]

    predictions = autoencoder.predict(texts)
    probabilities = autoencoder.predict_proba(texts)

    assert (predictions[:40] == ["Bank"] * 20 + ["food"] * 20).mean() > 0.8
    assert predictions[40] is None
    assert autoencoder.classes_ == ["Bank", "food"]
    np.testing.assert_allclose(probabilities[:40].sum(1), 1, atol=1e-5)


def test_grid_search_tunes_autoencoder_in_pipeline():
    texts, labels = generate_corpus(40, 40)
    pipeline = make_pipeline(Autoencoder("linear"), LogisticRegression())

    search = GridSearchCV(pipeline, {"autoencoder__dimensions": [1, 6]}, cv=2).fit(texts, labels)

    assert search.score(*generate_corpus(20, 20, seed=4)) > 0.9


def test_transformer_methods_match_encode_and_decode():
    autoencoder = Autoencoder("linear", 3)

    latents = autoencoder.fit_transform(POINTS)

    assert np.array_equal(latents, autoencoder.encode(POINTS))
    assert np.array_equal(latents, autoencoder.transform(POINTS))
    assert np.array_equal(autoencoder.inverse_transform(latents), autoencoder.decode(latents))
    assert autoencoder.get_feature_names_out().tolist() == ["code0", "code1", "code2"]


def test_set_params_does_not_change_fitted_model(tmp_path):
    autoencoder = Autoencoder("linear", 3).fit(POINTS)
    expected_summary = str(autoencoder)
    expected_latents = autoencoder.encode(POINTS)

    autoencoder.set_params(kind="skip-thought", dimensions=5).save(tmp_path)

    assert autoencoder.get_params()["kind"] == "skip-thought"
    for model in (autoencoder, recrush.load(tmp_path)):
        assert str(model) == expected_summary
        assert np.array_equal(model.encode(POINTS), expected_latents)
        with pytest.raises(RecrushError, match="kind='linear' does not support sampling"):
            model.sample(1)


def test_failed_refit_keeps_previous_model():
    autoencoder = Autoencoder("linear", 3).fit(POINTS)
    expected = autoencoder.encode(POINTS)

    with pytest.raises(RecrushError, match="at least 3"):
        autoencoder.fit(TEXTS[:2])

    assert np.array_equal(autoencoder.encode(POINTS), expected)


def test_fitted_attributes_are_absent_until_they_apply():
    assert not hasattr(Autoencoder(), "centre_")
    assert not hasattr(get_fitted_autoencoder("linear", "flat"), "cut_")


@pytest.mark.parametrize(
    ("autoencoder", "items", "arguments", "message"),
    [
        (Autoencoder("gan"), TEXTS, {}, "Choose from: linear, deep"),
        (Autoencoder("deconv"), POINTS, {}, "requires texts. For these items, choose from"),
        (Autoencoder("deep"), ["a", "", " "], {}, "at least 3 non-empty items"),
        (Autoencoder("deep", 0), TEXTS, {}, "dimensions must be an integer"),
        (Autoencoder("vae", settings={"nois": 1}), TEXTS, {}, "no setting 'nois'. Choose from"),
        (Autoencoder("tsdae", settings={"noise": 1}), TEXTS, {}, "from 0 to 0.99"),
        (Autoencoder("tsdae", 8192, settings={"layers": 48}), TEXTS, {}, "over the limit"),
        (Autoencoder("vae", encoder="x"), TEXTS, {}, "requires kind='tsdae'"),
        (Autoencoder(classify=True), TEXTS, {}, "requires labels"),
        (Autoencoder(classify=True), TEXTS, {"labels": [0, 1]}, "more items than labels"),
        (Autoencoder(settings={"side": 5}), TEXTS, {}, "these items, kind='deep' has no setting"),
        (Autoencoder(minutes=0), TEXTS, {}, "minutes must be"),
        (Autoencoder(), TEXTS, {"groups": range(120)}, "requires kind='skip-thought'"),
        (Autoencoder(), TEXTS, {"languages": ("en", "de")}, "requires a bilingual kind"),
        (Autoencoder(), TEXTS, {"validation": 0.9}, "fraction from 0 to 0.5"),
    ],
)
def test_fit_rejects_invalid_arguments(autoencoder, items, arguments, message):
    with pytest.raises(RecrushError, match=message):
        autoencoder.fit(items, **arguments)


@pytest.mark.parametrize(
    ("representation", "method_name", "argument", "message"),
    [
        ("words", "decode", [[1, 2]], "rows of 8 finite numbers"),
        ("words", "predict", NEW_TEXTS, "no classifier"),
        ("flat", "encode", np.ones((2, 5)), "12"),
    ],
)
def test_fitted_methods_reject_invalid_arguments(representation, method_name, argument, message):
    autoencoder = get_fitted_autoencoder("vae", representation)

    with pytest.raises(RecrushError, match=message):
        getattr(autoencoder, method_name)(argument)


def test_encode_raises_before_fit():
    with pytest.raises(RecrushError, match="Call fit first"):
        create_small_autoencoder("deep", "flat").encode(TEXTS)
