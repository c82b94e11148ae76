import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import recrush
from recrush import RecrushError, Sieve
from recrush.base import get_fitted_state
from tests.support.corpus import SUBJECTS, generate_requests
from tests.support.parcels import generate_parcels
from tests.support.tables import generate_images


@pytest.fixture(scope="module")
def table_sieve():
    return Sieve().fit(generate_parcels(600))


def remove_word(words, removed_word):
    return " ".join(word for word in words if word != removed_word)


def test_explain_attributes_energy_to_an_off_topic_word(fitted_sieve):
    rng = random.Random(0)
    without_attributed_word = []
    without_random_word = []
    for request in generate_requests("bank", 30, 7):
        words = request.split()
        index = rng.randrange(len(words))
        words.insert(index, rng.choice(SUBJECTS["food"].split()))
        text = " ".join(words)

        explanation = fitted_sieve.explain(text)

        assert explanation.energy == fitted_sieve.energy([text])[0]
        attribution = explanation.raising[0]
        start, end = attribution.spans[0]
        assert text[start:end] == attribution.part == words[index]
        without_attributed_word.append(remove_word(words, attribution.part))
        without_random_word.append(remove_word(words, rng.choice(words)))

    baseline_energy = fitted_sieve.energy(without_random_word).mean()
    assert fitted_sieve.energy(without_attributed_word).mean() < 0.8 * baseline_energy


def test_explain_attributes_energy_to_passages_of_a_long_text(fitted_sieve):
    requests = generate_requests("bank", 60, 3)
    prefix = " ".join(f"{request} n{index}" for index, request in enumerate(requests))

    explanation = fitted_sieve.explain(" ".join([prefix, *generate_requests("food", 60)]))

    assert len(explanation.raising) >= 3
    for attribution in explanation.raising[:3]:
        [(_, end)] = attribution.spans
        assert end > len(prefix)
        assert len(attribution.part.split()) > 1


def test_explain_reports_the_expected_value_of_an_outlying_number(table_sieve):
    rows = generate_parcels(20, 1)
    rng = np.random.default_rng(0)
    corrected_rows = []
    randomly_changed_rows = []
    for _, row in rows.assign(price=rows.price + 200).iterrows():
        attribution = table_sieve.explain(row).raising[0]

        assert attribution.column == "price"
        assert abs(float(attribution.expected) - 3 * row.weight) < 35
        corrected_rows.append(row.to_dict() | {"price": float(attribution.expected)})
        column = rng.choice(rows.columns)
        randomly_changed_rows.append(row.to_dict() | {column: rows[column][0]})

    baseline_energy = table_sieve.energy(randomly_changed_rows).mean()
    assert table_sieve.energy(corrected_rows).mean() < baseline_energy / 2


def test_explain_reports_the_expected_value_of_an_unknown_category(table_sieve):
    row = {"weight": 36, "price": 108, "way": "rocket", "floor": 3, "sent": "2024-04-02"}

    assert str(table_sieve.explain(row).raising[0]).startswith("way = rocket, expected truck")


def generate_defective_images(count, image_seed, box_seed):
    """Return images that have one green grid cell each, and the boxes of those cells."""
    corners = np.random.default_rng(box_seed).integers(4, size=(count, 2)) / 4
    boxes = [(left, top, left + 0.25, top + 0.25) for left, top in corners.tolist()]
    images = [image.resize((32, 32)) for image in generate_images("disc", count, image_seed)]
    for image, box in zip(images, boxes, strict=True):
        image.paste((0, 255, 0), tuple(round(32 * edge) for edge in box))
    return images, boxes


def test_explain_locates_the_defect_in_an_image(tmp_path):
    negatives, _ = generate_defective_images(100, image_seed=1, box_seed=0)
    sieve = Sieve(network="(8)3c2s-(8)3c2s-32f-3072f", steps=150)
    sieve.fit(generate_images("disc", 100), negatives)
    images, expected_boxes = generate_defective_images(8, image_seed=2, box_seed=1)
    path = tmp_path / "defect.png"
    images[0].save(path)

    assert [sieve.explain(image).raising[0].box for image in images] == expected_boxes
    assert sieve.explain(path).raising == sieve.explain(Image.open(path)).raising


def test_nearest_positives_exclude_the_item_itself(fitted_sieve):
    positive = generate_requests("bank", 120)[5]

    assert fitted_sieve.explain(f"{positive} ok").nearest[0] == positive
    assert positive not in fitted_sieve.explain(positive).nearest


def test_loaded_sieve_has_no_positives_until_they_are_passed(fitted_sieve, model_directory):
    expected = fitted_sieve.explain("my loan")
    loaded = recrush.load(model_directory)

    assert loaded.explain("my loan").nearest is None
    assert loaded.explain("my loan", generate_requests("bank", 120)) == expected
    assert loaded.explain("my loan") == expected


def test_explain_requires_positives_if_the_model_has_no_baselines(table_sieve, tmp_path):
    row = generate_parcels(1, 3).assign(floor=90)
    expected = table_sieve.explain(row).raising
    table_sieve.save(tmp_path)
    loaded = recrush.load(tmp_path)
    assert loaded.explain(row).raising == expected

    loaded._state = replace(get_fitted_state(loaded), baselines=None)  # as saved by 0.2.0

    with pytest.raises(RecrushError, match="examples="):
        loaded.explain(row)
    assert loaded.explain(row, generate_parcels(600)).raising == expected


def test_explain_of_a_vector_has_only_nearest_positives():
    vectors = np.random.default_rng(0).normal(size=(60, 200)).astype("f4")
    sieve = Sieve().fit([{"v": vector} for vector in vectors.tolist()])

    explanation = sieve.explain({"v": vectors[7] + 0.01})

    assert explanation.raising == []
    assert explanation.nearest[0] == "example 8"


def test_explain_reports_an_empty_item(fitted_sieve):
    assert "Rejected as empty" in str(fitted_sieve.explain(""))


def test_explain_raises_for_several_items(fitted_sieve):
    with pytest.raises(RecrushError, match="one item"):
        fitted_sieve.explain(pd.DataFrame({"text": ["a", "b"]}))


def test_explain_command_limits_selects_and_sanitizes_records(run_cli, model_directory):
    Path("corpus.txt").write_text("\n".join(["my loan \x1b[2J and the garlic soup"] * 30))
    command = ["explain", model_directory]

    output = run_cli(*command, "corpus.txt").out

    assert output.count("What raises") == 20
    assert "\x1b" not in output
    assert run_cli(*command, "corpus.txt", "--row", 25).out.startswith("corpus.txt, line 25:")
    assert "garlic" in run_cli(*command, "--text", "loan fee garlic").out.splitlines()[3]
    run_cli(*command, "corpus.txt", "--row", 99, expected_error="--row 99")
