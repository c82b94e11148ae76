import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import recrush
from recrush import RecrushError, Sieve
from recrush.encoders.image import ImageEncoder
from recrush.nn import pixel_training
from tests.support.images import encode_image, write_images
from tests.support.tables import generate_images


def read_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


@pytest.fixture
def image_directories(working_directory, monkeypatch):
    hyperparameters = pixel_training.PixelHyperparameters(step_count=30)
    monkeypatch.setattr(pixel_training, "HYPERPARAMETERS", hyperparameters)
    write_images("positives", generate_images("disc", 20, 1))
    write_images("corpus/discs", generate_images("disc", 12))
    write_images("corpus/boxes", generate_images("box", 24))


@pytest.fixture(scope="module")
def model_hub():
    try:
        ImageEncoder("fast")
    except RecrushError:
        if "CI" in os.environ:
            raise
        pytest.skip("requires the model hub")


@pytest.fixture
def embedded_digests(monkeypatch):
    """The digest of each image that an encoder embeds, as opposed to reading it from a cache."""
    digests = []
    embed_batch = ImageEncoder._embed_batch

    def record_and_embed(encoder, pixels_by_digest):
        digests.extend(pixels_by_digest)
        return embed_batch(encoder, pixels_by_digest)

    monkeypatch.setattr(ImageEncoder, "_embed_batch", record_and_embed)
    return digests


def test_embed_reuses_vectors_only_through_the_cache_argument(embedded_digests):
    encoder = ImageEncoder("scratch")
    images = generate_images("disc", 3)
    cache = {}

    expected, _ = encoder.embed(images, Path(), cache)
    actual, _ = encoder.embed(images, Path(), cache)
    assert len(embedded_digests) == len(cache) == 3
    np.testing.assert_array_equal(actual.vectors, expected.vectors)

    encoder.embed(images, Path())
    assert len(embedded_digests) == 6


def test_find_embeds_each_image_once_and_rejects_unseen_class(
    model_hub, image_directories, run_cli, embedded_digests
):
    Path("corpus/discs/copy.png").write_bytes(Path("positives/0.png").read_bytes())

    records = run_cli("find", "corpus", "-p", "positives", "--top", 13, "--save", "model").records

    assert len(embedded_digests) == len(set(embedded_digests)) == 56
    assert {record["folder"] for record in records} == {"discs"}
    assert [record["path"] for record in records if record["example"]] == ["corpus/discs/copy.png"]
    sieve = recrush.load("model")
    assert sieve.encoder == "facebook/dinov2-small"
    assert sieve.predict(generate_images("disc", 10, 2)).mean() > 0.7
    assert not sieve.predict(generate_images("stripes", 10)).any()


def test_energy_is_independent_of_container(model_hub, image_directories):
    sieve = Sieve("fast").fit(Path("positives"))
    paths = [Path("corpus/discs/0.png"), Path("corpus/boxes/0.png")]
    images = [Image.open(path) for path in paths]
    table = pd.DataFrame({"size": [1, 2], "file": ["discs/0.png", "boxes\\0.png"]})
    table.to_csv("corpus/list.csv", index=False)
    containers = [
        paths,
        [str(path) for path in paths],
        [np.asarray(image) for image in images],
        [{"photo": {"bytes": path.read_bytes()}} for path in paths],
        Path("corpus/list.csv"),
        pd.DataFrame({"photo": images}),
    ]

    expected = sieve.energy(images)

    assert expected[0] < expected[1]
    for items in containers:
        np.testing.assert_allclose(sieve.energy(items), expected, rtol=0.02)
    assert sieve.energy([images[0], None])[1] == 2000
    with pytest.raises(RecrushError, match="no images"):
        sieve.energy(["a text"])


def test_scratch_encoder_needs_no_extra_and_filter_preserves_input(
    image_directories, run_cli, monkeypatch
):
    monkeypatch.setattr("recrush.utils.requirements.find_spec", lambda name: None)
    run_cli("find", "corpus", "-p", "positives", expected_error="the extra [images]")
    run_cli("fit", "-p", "positives", "-u", "corpus", "--encoder", "scratch", "-o", "model")
    input_files = read_files("corpus")
    disc_paths = sorted(str(path) for path in input_files if "discs" in path.parts)

    assert run_cli("filter", "model", "corpus", "--top", 12).out.split() == disc_paths
    assert run_cli("filter", "model", "corpus/*/*", "--top", 12).out.split() == disc_paths

    run_cli("filter", "model", "corpus", "--top", 12, "-o", "copies/", "--rejects", "rejects/")
    run_cli("filter", "model", "corpus", "--top", 12, "-o", "links/", "--link")
    for path in disc_paths:
        copy = Path(path.replace("corpus", "copies"))
        link = Path(path.replace("corpus", "links"))
        assert copy.read_bytes() == link.read_bytes() == input_files[Path(path)]
        assert link.is_symlink()
        assert not copy.is_symlink()
    assert len(read_files("rejects/boxes")) == 24

    run_cli("filter", "model", "corpus", "-o", "copies/", expected_error="already holds images")
    run_cli("filter", "model", "corpus", "-o", "corpus/kept/", expected_error="lies in the input")
    run_cli("filter", "model", "corpus", "--link", expected_error="a directory as the output")
    assert read_files("corpus") == input_files


def test_corrupt_or_oversized_image_is_a_bad_record(image_directories, run_cli, monkeypatch):
    hyperparameters = pixel_training.PixelHyperparameters(step_count=2)
    monkeypatch.setattr(pixel_training, "HYPERPARAMETERS", hyperparameters)
    [image] = generate_images("disc", 1)
    Path("corpus/cut.jpg").write_bytes(encode_image(image, "JPEG")[:-200])
    Path("corpus/empty.png").touch()
    Path("corpus/notes.txt").write_text("not an image")
    Image.new("1", (13_000, 13_000)).save("corpus/huge.png")
    command = ["find", "corpus", "-p", "positives", "--encoder", "scratch", "-o", "matches.csv"]

    run_cli(*command, expected_error="corpus/cut.jpg")
    stderr = run_cli(*command, "--skip-bad", "--top", 99).err

    lines = Path("matches.csv.bad.jsonl").read_text().splitlines()
    bad_records = [json.loads(line) for line in lines]
    bad_paths = [record["content"] for record in bad_records]
    assert bad_paths == ["corpus/cut.jpg", "corpus/empty.png", "corpus/huge.png"]
    assert "megapixels" in bad_records[2]["reason"]
    assert "Skipped 1 file" in stderr
    assert len(pd.read_csv("matches.csv")) == 36


def test_router_uses_subdirectories_as_classes(model_hub, image_directories, run_cli):
    run_cli("fit", "corpus", "--label", "folder", "--encoder", "fast", "-o", "router")

    records = run_cli("score", "router", "positives").records

    assert {record["nearest"] for record in records} == {"discs"}


def test_missing_image_paths_are_not_read_as_text(working_directory):
    paths = [f"missing/{index}.jpg" for index in range(30)]
    table = pd.DataFrame({"file": paths, "size": np.arange(30) % 7})

    with pytest.raises(RecrushError, match="do not exist: missing/0"):
        Sieve().fit(table, field="file")
    assert "image files that do not exist" in str(Sieve().fit(table))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a GPU")
def test_image_encoder_on_gpu_rejects_negatives():
    sieve = Sieve("fast", device="cuda")
    sieve.fit(generate_images("disc", 30), generate_images("box", 30))

    assert not sieve.predict(generate_images("box", 5, seed=1)).any()
