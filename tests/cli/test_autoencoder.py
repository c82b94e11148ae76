"""The `recrush ae` commands."""

import json
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import recrush
from recrush import Autoencoder
from recrush.autoencoder.config import AUTOENCODER_KINDS
from recrush.cli.autoencoder import KIND_HELP
from tests.support.autoencoders import CIPHER, TEXTS, generate_curve_points, get_fitted_autoencoder
from tests.support.bitext import TEST_PAIRS, get_fitted_bivae, write_lines
from tests.support.tables import generate_images


def write_corpus():
    """Write aligned files whose last pair is a mismatch."""
    write_lines("corpus.en", TEST_PAIRS["en"])
    write_lines("corpus.ru", [*TEST_PAIRS["ru"][:-1], TEST_PAIRS["ru"][0]])


def test_kind_help_lists_every_kind():
    assert set(AUTOENCODER_KINDS) <= set(re.findall(r"[\w-]+", KIND_HELP))


def test_text_commands_match_python_interface(run_cli):
    table = pd.DataFrame({"id": range(120), "body": TEXTS, "topic": ["a"] * 60 + ["b"] * 60})
    table.to_csv("posts.csv", index=False, sep=";")
    options = ["--kind", "vae", "--steps", 20, "--set", "hidden=16", "--set", "dropout=.1"]
    result = run_cli("ae", "fit", "posts.csv", *options, "--label", "topic", "-o", "model")
    assert "'body'" in result.err
    autoencoder = recrush.load("model")

    for name in ("codes.npy", "codes.jsonl", "codes.csv", "codes.parquet"):
        run_cli("ae", "encode", "model", "posts.csv", "-o", name)
        result = run_cli("ae", "decode", "model", name)
        assert result.out.splitlines() == autoencoder.reconstruct(TEXTS)

    run_cli("ae", "reconstruct", "model", "posts.csv", "-o", "reconstructions.jsonl")
    first_record = json.loads(Path("reconstructions.jsonl").read_text().splitlines()[0])
    assert first_record.keys() > {"id", "energy"}

    result = run_cli("ae", "sample", "model", "-n", 3)
    assert result.out.splitlines() == autoencoder.sample(3)

    result = run_cli("ae", "interpolate", "model", "--text", "loan", "--text", "soup")
    assert result.out.splitlines() == autoencoder.interpolate("loan", "soup")

    result = run_cli("ae", "neighbours", "model", "posts.csv", "--text", TEXTS[70], "--top", 3)
    [expected_indices], _ = autoencoder.neighbours(TEXTS[70:71], TEXTS, 3)
    assert [int(record["id"]) for record in result.records] == expected_indices.tolist()

    result = run_cli("ae", "predict", "model", "posts.csv")
    assert result.out.startswith("id;body;topic;label;confidence")
    assert "autoencoder" in run_cli("info", "model").out.lower()


def test_commands_reject_invalid_usage(run_cli):
    get_fitted_autoencoder("vae", "words").save("model")
    write_lines("texts.txt", TEXTS)

    run_cli("score", "model", "texts.txt", expected_error="is an autoencoder")
    run_cli(
        "ae", "sample", "model", "-o", "model/model.json", expected_error="would replace the input"
    )
    run_cli("ae", "interpolate", "model", "texts.txt", expected_error="exactly two")
    run_cli("ae", "neighbours", "model", "texts.txt", expected_error="--text or --queries")


def test_commands_reject_conflicting_paths(run_cli):
    get_fitted_autoencoder("vae", "words").save("model")
    write_lines("texts.txt", TEXTS)
    write_lines("queries.txt", TEXTS[:2])
    search_command = ["ae", "neighbours", "model", "texts.txt", "--queries", "queries.txt"]

    run_cli(*search_command, "-o", "queries.txt", expected_error="would replace the input")
    run_cli("ae", "encode", "model", "-", "-", expected_error="Only one input can be stdin")

    assert Path("queries.txt").read_text().splitlines() == TEXTS[:2]


def test_image_commands_write_grid_array_and_directory(run_cli):
    Path("images").mkdir()
    for index, image in enumerate(generate_images("disc", 20)):
        image.save(f"images/{index}.png")
    run_cli("ae", "fit", "images", "--kind", "vae", "--steps", 5, "--set", "side=12", "-o", "model")

    for name in ("samples.png", "samples.npy", "samples/"):
        run_cli("ae", "sample", "model", "-n", 4, "-o", name)
    assert np.load("samples.npy").shape == (4, 12, 12, 3)
    assert len(list(Path("samples").iterdir())) == 4
    run_cli("ae", "reconstruct", "model", "images", expected_error=".png")

    result = run_cli("ae", "neighbours", "model", "images", "--queries", "images/3.png", "--top", 1)
    assert [record["path"] for record in result.records] == ["images/3.png"]


def test_reconstruct_writes_array_as_csv(run_cli):
    points = generate_curve_points(40)
    np.save("points.npy", points)

    run_cli("ae", "fit", "points.npy", "--kind", "linear", "--dimensions", 12, "-o", "model")
    run_cli("ae", "reconstruct", "model", "points.npy", "-o", "reconstructions.csv")

    np.testing.assert_allclose(pd.read_csv("reconstructions.csv"), points, atol=1e-4)


def test_fit_infers_languages_from_file_names(run_cli):
    write_corpus()

    result = run_cli(
        "ae", "fit", "corpus.en", "corpus.ru", "--kind", "bivae", "--steps", 2, "-o", "model"
    )

    assert "Languages: en and ru" in result.err
    assert recrush.load("model").languages_ == ["en", "ru"]


def test_bilingual_commands_find_translations(run_cli):
    write_corpus()
    get_fitted_bivae().save("model")

    scored = run_cli("ae", "pairs", "model", "corpus.ru", "corpus.en").records
    assert [record["en"] for record in scored] == TEST_PAIRS["en"]
    assert scored[0]["keep"]
    assert not scored[-1]["keep"]

    result = run_cli("ae", "mine", "model", "corpus.en", "corpus.ru")
    mined = result.records
    assert f"Found {len(mined)} pairs among 60 and 60 texts" in result.err
    assert len(mined) > 50
    assert all(record["first_row"] == record["second_row"] for record in mined)

    query = TEST_PAIRS["en"][4]
    result = run_cli("ae", "neighbours", "model", "corpus.ru", "--text", query, "--top", 1)
    assert [record["source_row"] for record in result.records] == [5]

    words = run_cli("ae", "words", "model", "--text", "loan", "--language", "en").records
    assert words[0]["word"] == CIPHER["loan"]

    run_cli("ae", "export", "model", "-o", "ru.vec", "--language", "ru")
    assert CIPHER["loan"] in Path("ru.vec").read_text()


def test_bilingual_commands_reject_invalid_usage(run_cli):
    write_corpus()
    get_fitted_bivae().save("model")
    pairs_command = ["ae", "pairs", "model", "corpus.en", "corpus.ru"]

    run_cli("ae", "export", "model", "-o", "ru.vec", expected_error="--language")
    run_cli(*pairs_command, "-o", "corpus.ru", expected_error="corpus.ru")
    run_cli(*pairs_command, "-o", "scored.tmx", expected_error="Unknown format")


def test_map_writes_to_stdout(run_cli):
    get_fitted_autoencoder("vae", "words").save("model")
    write_lines("texts.txt", TEXTS[:10])

    result = run_cli("ae", "map", "model", "texts.txt", "-o", "-")

    assert result.out.lower().startswith("<!doctype html>")
    assert not Path("-").exists()


def test_file_options_apply_to_queries_and_validation(run_cli):
    inputs = {"corpus.dat": TEXTS, "validation.dat": TEXTS[:9], "other.dat": ["prêt à soup"]}
    for name, texts in inputs.items():
        pd.DataFrame({"id": 1, "text": texts}).to_csv(name, index=False, encoding="cp850")
    write_lines("queries.txt", ["soup, bread", "loan, cash"])
    options = ["--format", "csv", "--encoding", "cp850"]
    search_command = ["ae", "neighbours", "model", "corpus.dat", "--top", 1, *options]
    fit_command = ["ae", "fit", "corpus.dat", "--kind", "linear", "-o", "model", *options]

    with mock.patch.object(Autoencoder, "fit", autospec=True, side_effect=Autoencoder.fit) as fit:
        run_cli(*fit_command, "--validation", "validation.dat")
    result = run_cli(*search_command, "--queries", "other.dat", "--queries", "queries.txt")

    [validation_source] = fit.call_args.kwargs["validation"].sources
    assert (validation_source.options.format, validation_source.options.encoding) == (
        "csv",
        "cp850",
    )
    queries = [record["query"] for record in result.records]
    assert queries == ["prêt à soup", "soup, bread", "loan, cash"]
