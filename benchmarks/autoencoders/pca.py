"""The deep autoencoder against PCA, on faces, grayscale CIFAR and digits."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from benchmarks import harness
from benchmarks.autoencoders import common
from benchmarks.paper.common import save_figure
from recrush import Autoencoder

FACE_SIZE = 25  # pixels
TRAIN_COPY_COUNT = 60
EVALUATION_COPY_COUNT = 20
PLOTTED_IMAGE_COUNT = 12
TRAINING_MINUTES = 4


@dataclass(frozen=True)
class ImageTask:
    """Grayscale uint8 images. `validation` is an array, or a fraction of `train` to hold out."""

    dimensions: int
    train: np.ndarray
    test: np.ndarray
    validation: np.ndarray | float = 0.05


def augment_faces(images: np.ndarray, copy_count: int) -> np.ndarray:
    """Return copies rotated by up to 90 degrees and zoomed, as in Hinton and Salakhutdinov."""
    rng = np.random.default_rng(len(images))
    center_y, center_x = np.array(images.shape[1:]) // 2
    copies = []
    for image in images.repeat(copy_count, 0):
        radius = rng.uniform(26, 33)
        rotated = Image.fromarray(image).rotate(rng.uniform(-90, 90), Image.Resampling.BILINEAR)
        box = (center_x - radius, center_y - radius, center_x + radius, center_y + radius)
        copies.append(rotated.resize((FACE_SIZE, FACE_SIZE), box=box))
    return np.array(copies)


def load_tasks(data_directory: Path) -> dict[str, ImageTask]:
    # Each person has ten consecutive images, so no person occurs in two splits.
    faces = np.load(data_directory / "faces/orl.npz")["images"]
    cifar_shards = [np.load(data_directory / f"cifar10/gray-{number}.npz") for number in (1, 2)]
    digits = (load_digits().images * 255 / 16).astype(np.uint8)
    return {
        "faces": ImageTask(
            dimensions=30,
            train=augment_faces(faces[:280], TRAIN_COPY_COUNT),
            validation=augment_faces(faces[280:300], EVALUATION_COPY_COUNT),
            test=augment_faces(faces[300:], EVALUATION_COPY_COUNT),
        ),
        "gray CIFAR": ImageTask(
            dimensions=30,
            train=np.concatenate([shard["x_train"] for shard in cifar_shards]),
            test=cifar_shards[0]["x_test"],
        ),
        "digits": ImageTask(dimensions=6, train=digits[:1400], test=digits[1400:]),
    }


def reconstruct_with_pca(task: ImageTask) -> np.ndarray:
    pca = PCA(task.dimensions).fit(task.train.reshape(len(task.train), -1))
    latents = pca.transform(task.test.reshape(len(task.test), -1))
    return pca.inverse_transform(latents).clip(0, 255).reshape(task.test.shape)


def plot_image_rows(axes: Axes, images_by_label: dict[str, np.ndarray]) -> None:
    """Plot one row of images for each label, with a white border around each image."""
    rows = [
        np.hstack(np.pad(images, [(0, 0), (1, 1), (1, 1)], constant_values=255))
        for images in images_by_label.values()
    ]
    axes.imshow(np.vstack(rows), "gray")
    axes.set_xticks([])
    axes.set_yticks((np.arange(len(rows)) + 0.5) * len(rows[0]), list(images_by_label))


def main() -> None:
    args = common.parse_arguments(__doc__)
    tasks = load_tasks(args.data)
    figure = Figure((8, 6.6), layout="constrained")
    errors = {}
    for axes, (name, task) in zip(figure.subplots(len(tasks)), tasks.items(), strict=True):
        model = Autoencoder("deep", task.dimensions, minutes=TRAINING_MINUTES)
        fit = partial(model.fit, task.train, validation=task.validation)
        model = common.load_or_fit(args.models, name, fit)
        reconstructions = {"deep": model.reconstruct(task.test), "PCA": reconstruct_with_pca(task)}
        errors[name] = {
            method: ((images / 255 - task.test / 255) ** 2).sum((1, 2)).mean()
            for method, images in reconstructions.items()
        }
        indices = np.random.default_rng(0).permutation(len(task.test))[:PLOTTED_IMAGE_COUNT]
        image_rows = {"test image": task.test} | reconstructions
        plot_image_rows(axes, {label: images[indices] for label, images in image_rows.items()})
        axes.set_title(f"{name}, {task.dimensions} dimensions")
    title = "Squared error per test image, with pixels from 0 to 1"
    harness.print_table(title, pd.DataFrame(errors).T)
    save_figure(figure, args.pictures / "deep-and-pca.png")


if __name__ == "__main__":
    main()
