from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from torch.nn import functional

from recrush import RecrushError
from recrush.diagnostics.perturbations import occlude_regions
from recrush.encoders.image import ImageEncoder
from recrush.encoders.source import EncoderSource
from tests.support.encoders import load_saved_encoder, save_encoder, update_json

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = SIZES | {"intermediate_size": 16, "image_size": 32, "patch_size": 8}
TEXT = SIZES | {"intermediate_size": 16, "vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1}
SQUARE = {"size": {"height": 32, "width": 32}}
CROP = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
SWIN = {"image_size": 32, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "window_size": 2}
IMAGES = [
    np.asarray(Image.fromarray(blocks).resize(size))
    for blocks, size in zip(
        np.random.default_rng(0).integers(256, size=(3, 4, 4, 3), dtype=np.uint8),
        [(32, 32), (90, 50), (40, 70)],
        strict=True,
    )
]


def get_pooler_output(model, inputs):
    return model(**inputs).pooler_output


def get_image_features(model, inputs):
    return model.get_image_features(**inputs).pooler_output


def get_class_token(model, inputs):
    model.config.mask_ratio = 0.0
    return model.base_model(**inputs).last_hidden_state[:, 0]


# By model class: its configuration, its processor and that one's arguments, and its embedding.
CASES = {
    "SwinModel": (SWIN, "ViT", SQUARE, get_pooler_output),
    "SiglipModel": (
        {"vision_config": VISION, "text_config": TEXT},
        "Siglip",
        SQUARE,
        get_image_features,
    ),
    "SiglipVisionModel": (VISION, "Siglip", SQUARE, get_pooler_output),
    "Siglip2Model": (
        {"vision_config": SIZES | {"patch_size": 8, "num_patches": 16}, "text_config": TEXT},
        "Siglip2",
        {"patch_size": 8, "max_num_patches": 16},
        get_image_features,
    ),
    "CLIPModel": ({"vision_config": VISION, "text_config": TEXT}, "CLIP", CROP, get_image_features),
    "ViTMAEModel": (VISION, "ViT", SQUARE, get_class_token),
    "ViTForImageClassification": (VISION, "ViT", SQUARE | {"do_normalize": False}, get_class_token),
    "BeitModel": (VISION, "Beit", CROP | SQUARE, get_pooler_output),
    "IJepaModel": (
        VISION,
        "ViT",
        SQUARE,
        lambda model, inputs: model(**inputs).last_hidden_state.mean(1),
    ),
    "ResNetModel": (
        {"embedding_size": 8, "hidden_sizes": [8], "depths": [1]},
        "ConvNext",
        {"size": {"shortest_edge": 32}},
        get_pooler_output,
    ),
}


@pytest.fixture(autouse=True)
def use_float32(working_directory, monkeypatch):
    monkeypatch.setattr("recrush.encoders.image_backbones.has_fast_bfloat16", lambda device: False)


def create_model(class_name):
    """Save a random model in `encoder/`, and return its own embeddings of `IMAGES`."""
    config, processor_name, processor_arguments, compute_embeddings = CASES[class_name]
    model_class = getattr(transformers, class_name)
    torch.manual_seed(0)
    model = model_class(model_class.config_class(**config)).eval()
    processor = getattr(transformers, f"{processor_name}ImageProcessorPil")(**processor_arguments)
    model.save_pretrained("encoder")
    processor.save_pretrained("encoder")
    with torch.no_grad():
        embeddings = compute_embeddings(model, processor(IMAGES, return_tensors="pt"))
    return functional.normalize(embeddings.flatten(1)).numpy()


def embed_images(encoder, images=IMAGES):
    values, errors = encoder.embed(images, Path())
    assert errors == {}
    return values.vectors


@pytest.mark.parametrize("class_name", CASES)
def test_embeddings_are_those_of_the_models_own_processor_and_pooling(class_name):
    expected = create_model(class_name)

    encoder = ImageEncoder("encoder")
    save_encoder(encoder)

    np.testing.assert_allclose(embed_images(encoder), expected, atol=1e-3)
    np.testing.assert_array_equal(embed_images(load_saved_encoder()), embed_images(encoder))


def test_format_1_encoder_keeps_the_first_token_of_a_square():
    create_model("SwinModel")
    model = transformers.AutoModel.from_pretrained("encoder")
    pixels = torch.from_numpy(IMAGES[0] / 127.5 - 1).float().permute(2, 0, 1)[None]
    expected = functional.normalize(model(pixels).last_hidden_state[:, 0]).detach()

    save_encoder(ImageEncoder(replace(EncoderSource.from_name("encoder"), is_format_1=True)))

    np.testing.assert_allclose(embed_images(load_saved_encoder())[:1], expected, atol=1e-3)


def test_processor_without_a_fixed_shape_is_replaced_by_squares():
    expected = create_model("CLIPModel")
    update_json(Path("encoder/preprocessor_config.json"), do_center_crop=False)

    np.testing.assert_allclose(embed_images(ImageEncoder("encoder"))[0], expected[0], atol=1e-3)


def test_large_or_thin_image_is_reduced_and_occluded_in_its_own_proportions():
    create_model("CLIPModel")
    encoder = ImageEncoder("encoder")

    assert encoder.decode(Image.new("RGB", (2000, 1000))).shape == (448, 896, 3)
    assert encoder.decode(Image.new("RGB", (50_000, 1))).shape == (1, 8, 3)
    wide_image = np.asarray(Image.fromarray(IMAGES[0]).resize((160, 40)))
    _, occluded = occlude_regions(wide_image, encoder)
    [original] = embed_images(encoder, [wide_image])
    is_changed = np.abs(occluded.vectors - original).max(1).reshape(4, 4) > 0
    assert is_changed.tolist() == [[False, True, True, False]] * 4  # The crop omits both sides.


def test_checkpoint_that_lacks_weights_is_rejected():
    create_model("ViTMAEModel")
    update_json(Path("encoder/config.json"), num_hidden_layers=2)

    with pytest.raises(RecrushError, match="its checkpoint lacks the weights"):
        ImageEncoder("encoder")
