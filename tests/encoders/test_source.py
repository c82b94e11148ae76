import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants

from recrush import RecrushError, Sieve
from recrush.encoders.image import ImageEncoder
from recrush.encoders.sentence import PretrainedSentenceEncoder
from tests.support.encoders import copy_encoder, load_saved_encoder, save_encoder, update_json
from tests.support.hub import serve_hub
from tests.support.tables import generate_images

ENCODER_CLASSES = {"sentence": PretrainedSentenceEncoder, "image": ImageEncoder}
CHANGES = {
    "sentence": ("1_Pooling/config.json", {"pooling_mode": "cls"}),
    "image": ("preprocessor_config.json", {"image_mean": [0.1, 0.2, 0.3]}),
}


@pytest.fixture
def hub(working_directory):
    with serve_hub(working_directory / "cache") as hub:
        yield hub


def embed_samples(encoder):
    if isinstance(encoder, ImageEncoder):
        return encoder.embed(generate_images("disc", 2), Path())[0].vectors
    return encoder.embed([b"block my card", b"garlic soup"])


def scale_weights(path):
    weights = safetensors.numpy.load_file(path)
    safetensors.numpy.save_file({name: array * 2 for name, array in weights.items()}, path)


@pytest.mark.parametrize(
    ("kind", "file_name", "change"),
    [
        ("sentence", "1_Pooling/config.json", {"pooling_mode": "cls"}),
        ("sentence", "tokenizer_config.json", {"do_lower_case": False}),
        ("sentence", "tokenizer.json", {"normalizer": None}),
        ("sentence", "sentence_bert_config.json", {"max_seq_length": 8}),
        ("sentence", "config_sentence_transformers.json", {"prompts": {"query": "query: "}}),
        ("sentence", "modules.json", Path.unlink),
        ("sentence", "added_tokens.json", lambda path: path.write_text("{}")),
        ("sentence", "model.safetensors", scale_weights),
        ("image", "preprocessor_config.json", {"image_mean": [0.1, 0.2, 0.3]}),
        ("image", "config.json", {"layer_norm_eps": 0.5}),
        ("image", "model.safetensors", scale_weights),
    ],
)
def test_load_names_the_changed_file(working_directory, kind, file_name, change):
    path = copy_encoder(kind, "encoder") / file_name
    save_encoder(ENCODER_CLASSES[kind]("encoder"))

    change(path) if callable(change) else update_json(path, **change)

    with pytest.raises(RecrushError, match=f"{file_name} of the encoder .* have changed"):
        load_saved_encoder()


@pytest.mark.parametrize("kind", ENCODER_CLASSES)
def test_load_ignores_unrelated_files_and_names_a_missing_directory(hub, kind):
    directory = copy_encoder(kind, "encoder")
    encoder = ENCODER_CLASSES[kind]("encoder")
    save_encoder(encoder)
    (directory / "README.md").write_text("Notes")
    copy_encoder(kind, directory / "checkpoint-500")

    np.testing.assert_array_equal(embed_samples(load_saved_encoder()), embed_samples(encoder))

    shutil.rmtree(directory)
    with pytest.raises(RecrushError, match="encoder, which does not exist"):
        load_saved_encoder()
    assert hub.requested_paths == []


@pytest.mark.parametrize("kind", ENCODER_CLASSES)
def test_saved_encoder_keeps_its_commit_when_the_branch_moves(hub, kind, monkeypatch):
    create_encoder = ENCODER_CLASSES[kind]
    directory = copy_encoder(kind, "files")
    commit = hub.publish("team/tiny", directory, tag="v1")
    encoder = create_encoder("team/tiny")
    expected = embed_samples(encoder)
    save_encoder(encoder)
    file_name, change = CHANGES[kind]
    update_json(directory / file_name, **change)
    hub.publish("team/tiny", directory)
    shutil.rmtree("cache")

    assert f"team/tiny@{commit}" in Path("saved/model.json").read_text()
    assert not np.array_equal(embed_samples(create_encoder("hf://team/tiny")), expected)
    np.testing.assert_array_equal(embed_samples(load_saved_encoder()), expected)
    np.testing.assert_array_equal(embed_samples(create_encoder("team/tiny@v1")), expected)

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert load_saved_encoder().name == "team/tiny"
    update_json(next(Path("cache").glob(f"*/snapshots/{commit}")) / file_name, **change)
    with pytest.raises(RecrushError, match="have changed"):
        load_saved_encoder()


def test_name_without_owner_is_pinned_in_full(hub):
    commit = hub.publish("sentence-transformers/tiny", copy_encoder("sentence", "files"))

    encoder = PretrainedSentenceEncoder("tiny")

    assert encoder.files.pinned_name == f"sentence-transformers/tiny@{commit}"


@pytest.mark.parametrize("kind", ENCODER_CLASSES)
def test_dropped_download_or_corrupt_weights_give_one_line(hub, kind, capfd):
    directory = copy_encoder(kind, "files")
    hub.publish("team/tiny", directory)
    hub.dropped_suffix = ".safetensors"
    (directory / "model.safetensors").write_bytes(b"truncated")

    for name in ("team/tiny", "files"):
        with pytest.raises(RecrushError, match=r"\ACannot load the encoder .*\Z"):
            ENCODER_CLASSES[kind](name)

    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("encoder", ["models/typo", "./typo", "/no/typo", Path("team/tiny")])
def test_mistyped_encoder_path_never_reaches_the_hub(hub, encoder, monkeypatch):
    monkeypatch.setattr("recrush.encoders.static_table.load_default_table", lambda: None)
    Path("models").mkdir()

    with pytest.raises(RecrushError, match="a model directory"):
        Sieve(encoder).fit(["block my card", "my card was stolen", "freeze my account"])

    assert hub.requested_paths == []
