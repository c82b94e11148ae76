"""Embed a directory of images as the model card does. Arguments: DIRECTORY OUTPUT.npy."""

import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel

MODEL_NAME = "facebook/dinov2-small"
BATCH_SIZE = 16


def embed_directory(directory: Path) -> np.ndarray:
    processor = AutoImageProcessor.from_pretrained(MODEL_NAME)
    model = AutoModel.from_pretrained(MODEL_NAME)
    paths = sorted(directory.iterdir())
    embeddings = []
    for start in range(0, len(paths), BATCH_SIZE):
        images = [Image.open(path).convert("RGB") for path in paths[start : start + BATCH_SIZE]]
        with torch.inference_mode():
            embeddings.append(model(**processor(images=images, return_tensors="pt")).pooler_output)
    return torch.nn.functional.normalize(torch.cat(embeddings)).numpy()


if __name__ == "__main__":
    input_directory, output_path = sys.argv[1:]
    np.save(output_path, embed_directory(Path(input_directory)))
