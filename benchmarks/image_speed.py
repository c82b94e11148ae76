"""Time `find` on 2,000 photos against a loop that only embeds them. Use an idle machine."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.metrics import roc_auc_score

from benchmarks import harness
from benchmarks.timing import RECRUSH_COMMAND, time_command
from recrush import Sieve
from recrush.encoders.image import ImageEncoder

POSITIVE_COUNT = 30
PHOTO_SIZE = (1024, 1024)
PEER = "transformers loop"


def compute_mean_auroc(vectors: np.ndarray, classes: np.ndarray, seed: int) -> float:
    """Return the mean AUROC of finding each class from `POSITIVE_COUNT` of its images."""
    aurocs = []
    for positive_class in np.unique(classes):
        class_indices = np.flatnonzero(classes == positive_class)
        positive_indices = np.random.default_rng(seed).permutation(class_indices)[:POSITIVE_COUNT]
        unlabeled = np.delete(vectors, positive_indices, 0)
        is_positive = np.delete(classes, positive_indices) == positive_class
        sieve = Sieve(seed=seed).fit(vectors[positive_indices], unlabeled=unlabeled)
        aurocs.append(roc_auc_score(is_positive, -sieve.energy(unlabeled)))
    return float(np.mean(aurocs))


def write_photos(images: np.ndarray, directory: Path) -> list[Path]:
    directory.mkdir()
    for index, pixels in enumerate(images):
        photo = Image.fromarray(pixels).resize(PHOTO_SIZE, Image.Resampling.BICUBIC)
        photo.save(directory / f"{index:04}.jpg", quality=90)
    return sorted(directory.iterdir())


def main() -> None:
    args = harness.create_parser(__doc__).parse_args()
    arrays = np.load(args.data / "cifar10/colour.npz")
    classes = arrays["y_test"]
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        photo_directory = Path(directory, "photos")
        peer_output = Path(directory, "vectors.npy")
        paths = write_photos(arrays["x_test"], photo_directory)
        find = [*RECRUSH_COMMAND, "find", "-q", photo_directory, "-o", Path(directory, "kept.csv")]
        for index in np.flatnonzero(classes == 1)[:POSITIVE_COUNT]:
            find += ["-p", paths[index]]
        loop = [sys.executable, "-m", "benchmarks.transformers_loop", photo_directory, peer_output]
        command_and_encoder_by_run = {
            "recrush find": (find, "default"),
            "recrush find --encoder fast": ([*find, "--encoder", "fast"], "fast"),
            PEER: (loop, None),
        }
        for run_name, (command, encoder) in command_and_encoder_by_run.items():
            timings = [time_command(command, os.cpu_count()) for _ in range(args.seeds)]
            if encoder is None:
                vectors = np.load(peer_output)
            else:
                values, _ = ImageEncoder(encoder).embed(paths, photo_directory)
                vectors = values.vectors
            rows += [
                {"run": run_name, "AUROC": compute_mean_auroc(vectors, classes, seed)} | timing
                for seed, timing in enumerate(timings)
            ]
    table = pd.DataFrame(rows).groupby("run", sort=False).mean()
    table["speedup over the loop"] = table.loc[PEER, "wall s"] / table["wall s"]
    harness.print_table(f"{len(paths):,} one-megapixel photos", table, 4)


if __name__ == "__main__":
    main()
