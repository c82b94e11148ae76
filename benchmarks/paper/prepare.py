"""Convert the publishers' CIFAR and Amazon downloads to the files that the experiments read."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

IMAGE_SIZE = 32
CIFAR10_SHARD_COUNT = 2
CIFAR100_CLASSES = [
    *("bottle", "bowl", "can", "cup", "plate"),  # food containers
    *("orchid", "poppy", "rose", "sunflower", "tulip"),  # flowers
    *("keyboard", "chair"),  # unrelated
]
MAX_REVIEWS_PER_FILE = 400_000
MAX_REVIEW_LENGTH = 600  # characters


def read_cifar_records(paths: list[Path], label_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the images, shape (image, height, width, 3), and their finest labels.

    A record has `label_count` label bytes, the finest last, then a red, a green and a blue plane.
    """
    content = np.concatenate([np.fromfile(path, np.uint8) for path in paths])
    records = content.reshape(-1, label_count + 3 * IMAGE_SIZE**2)
    planes = records[:, label_count:].reshape(-1, 3, IMAGE_SIZE, IMAGE_SIZE)
    return planes.transpose(0, 2, 3, 1), records[:, label_count - 1]


def convert_cifar10(input_directory: Path, output_directory: Path) -> None:
    class_names = (input_directory / "batches.meta.txt").read_text().split()
    arrays = {}
    for split, pattern in (("train", "data_batch_*.bin"), ("test", "test_batch.bin")):
        images, labels = read_cifar_records(sorted(input_directory.glob(pattern)), label_count=1)
        arrays[f"x_{split}"] = np.stack([Image.fromarray(image).convert("L") for image in images])
        arrays[f"y_{split}"] = labels
    for index in range(CIFAR10_SHARD_COUNT):
        shard = {name: array[index::CIFAR10_SHARD_COUNT] for name, array in arrays.items()}
        path = output_directory / f"gray-{index + 1}.npz"
        np.savez_compressed(path, class_names=class_names, **shard)


def convert_cifar100(input_directory: Path, output_directory: Path) -> None:
    class_names = (input_directory / "fine_label_names.txt").read_text().split()
    label_map = np.array(
        [CIFAR100_CLASSES.index(name) if name in CIFAR100_CLASSES else -1 for name in class_names]
    )
    arrays = {}
    for split in ("train", "test"):
        images, fine_labels = read_cifar_records([input_directory / f"{split}.bin"], label_count=2)
        labels = label_map[fine_labels]
        arrays[f"x_{split}"] = images[labels >= 0]
        arrays[f"y_{split}"] = labels[labels >= 0]
    path = output_directory / "cifar100-12.npz"
    np.savez_compressed(path, class_names=CIFAR100_CLASSES, **arrays)


def convert_amazon(input_directory: Path, output_directory: Path) -> None:
    parts = []
    for path in sorted(input_directory.glob("*.json*")):
        reviews = pd.read_json(path, lines=True, nrows=MAX_REVIEWS_PER_FILE)
        parts.append(reviews.assign(category=path.name.split(".")[0]))
    table = pd.concat(parts)
    table = table.rename(columns={"reviewText": "text", "overall": "stars", "rating": "stars"})
    table = table.assign(text=table.text.str[:MAX_REVIEW_LENGTH], source="mcauley")
    table = table[table.text.str.len() > 0].drop_duplicates("text").sample(frac=1, random_state=0)
    table = table[["text", "stars", "source", "category"]]
    table.to_parquet(output_directory / "amazon.parquet", index=False)


CONVERTERS = {"cifar10": convert_cifar10, "cifar100": convert_cifar100, "amazon": convert_amazon}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=CONVERTERS)
    parser.add_argument("download", type=Path, help="directory of the extracted download")
    parser.add_argument("data", type=Path, help="directory of the data sets")
    args = parser.parse_args()
    output_directory = args.data / args.name
    output_directory.mkdir(parents=True, exist_ok=True)
    CONVERTERS[args.name](args.download, output_directory)


if __name__ == "__main__":
    main()
