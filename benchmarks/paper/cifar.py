"""The protocol of the two image experiments, which differ only in their classes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from PIL import Image
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.nn.functional import cross_entropy

from benchmarks import harness
from benchmarks.paper import common
from recrush import Sieve
from recrush.encoders.image import ImageEncoder
from recrush.nn import crush_training
from recrush.nn.collators.images import AugmentedImageCollator
from recrush.nn.custom_scorer import compute_item_energies
from recrush.nn.layered import IMAGE_NETWORK_NOTATION, LayeredNetwork
from recrush.nn.network import Network
from recrush.nn.network_factory import NetworkFactory
from recrush.nn.network_spec import NamedNetworkSpec
from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.training import Phase, fork_seeded_rng

MARGIN = 1.0
BATCH_SIZE = crush_training.HYPERPARAMETERS.batch_size  # of positives, and of negatives
SIEVE_IMAGES_PER_CLASS = 500  # in the default sieve's training set
MONITORED_IMAGE_COUNT = 100  # per group
PLOTTED_IMAGE_COUNT = 8  # per group


class Method(Enum):
    """A network of the paper, which is trained from scratch."""

    RCN = "RCN"
    CNN = "CNN"
    CNN_REDUCED = "CNN-reduced"  # The negatives are subsampled to the number of positives.


class Rates(NamedTuple):
    """The true positive rate and the true negative rate."""

    tpr: float
    tnr: float


@dataclass(frozen=True)
class Experiment:
    """The classes of one experiment, and the paper's results on it.

    Attributes:
        monitored_groups: The classes of each group whose energy is plotted during training.
        test_splits: May include "train" if neither test class is a training class.
    """

    name: str
    files: tuple[str, ...]
    positive_classes: tuple[str, ...]
    negative_classes: tuple[str, ...]
    positive_test_class: str
    negative_test_class: str
    monitored_groups: dict[str, tuple[str, ...]]
    paper_rates: dict[Method, Rates]
    test_splits: tuple[str, ...] = ("test",)

    def load_images(
        self, data_directory: Path, classes: tuple[str, ...], *splits: str
    ) -> np.ndarray:
        """Return the grayscale images of `classes`, shape (image, height, width)."""
        parts = []
        for file_name in self.files:
            with np.load(data_directory / file_name) as arrays:
                class_indices = np.flatnonzero(np.isin(arrays["class_names"], classes))
                for split in splits:
                    mask = np.isin(arrays[f"y_{split}"], class_indices)
                    parts.append(arrays[f"x_{split}"][mask])
        return np.stack([Image.fromarray(image).convert("L") for image in np.concatenate(parts)])

    def load_test_images(self, data_directory: Path) -> list[np.ndarray]:
        """Return the positive and the negative test images."""
        return [
            self.load_images(data_directory, (class_name,), *self.test_splits)
            for class_name in (self.positive_test_class, self.negative_test_class)
        ]


@dataclass(frozen=True)
class TrainingSet:
    """The encoded training images, positives first, and the factory that encoded them."""

    factory: NetworkFactory
    dataset: Tensor
    positive_count: int

    @property
    def collator(self) -> AugmentedImageCollator:
        return self.factory.collator

    def encode_images(self, images: np.ndarray) -> Tensor:
        return self.collator.encode_items(convert_to_rgb(images))

    def build_phase(self, network: Network, step_count: int | None) -> Phase:
        return crush_training.build_crush_phase(
            network,
            self.collator,
            self.dataset,
            positive_indices=np.arange(self.positive_count),
            negative_indices=np.arange(self.positive_count, len(self.dataset)),
            step_count=step_count or self.factory.step_range.maximum,
            margin=MARGIN,
        )


def convert_to_rgb(images: np.ndarray) -> np.ndarray:
    """Convert uint8 grayscale images to three channels in [0, 1]."""
    return images[..., None].repeat(3, axis=3) / np.float32(255)


def load_training_set(
    experiment: Experiment, data_directory: Path, method: Method, seed: int
) -> TrainingSet:
    rng = np.random.default_rng(seed)
    positives = experiment.load_images(data_directory, experiment.positive_classes, "train")
    negatives = experiment.load_images(data_directory, experiment.negative_classes, "train")
    if method is Method.CNN_REDUCED:
        negatives = negatives[rng.permutation(len(negatives))[: len(positives)]]
    images = convert_to_rgb(np.concatenate([positives, negatives]))
    # The collator estimates its statistics from the first images, so they are shuffled.
    spec = NamedNetworkSpec(IMAGE_NETWORK_NOTATION)
    factory = spec.create_factory(rng.permutation(images), None, SubwordEncoder())
    return TrainingSet(factory, factory.collator.encode_items(images), len(positives))


def compute_metrics(
    method_name: str, positive_energies: np.ndarray, negative_energies: np.ndarray, threshold: float
) -> dict:
    tpr = (positive_energies < threshold).mean()
    tnr = (negative_energies >= threshold).mean()
    is_negative = np.repeat([0, 1], [len(positive_energies), len(negative_energies)])
    auroc = roc_auc_score(is_negative, np.append(positive_energies, negative_energies))
    return {"method": method_name, "TPR": tpr, "TNR": tnr, "mean": (tpr + tnr) / 2, "AUROC": auroc}


def evaluate_rcn(
    experiment: Experiment, data_directory: Path, method: Method, seed: int, step_count: int | None
) -> list[dict]:
    """Train and test the paper's network. The row of seed 0 includes the data for the plots."""
    training_set = load_training_set(experiment, data_directory, method, seed)
    collator = training_set.collator
    with fork_seeded_rng(seed, common.CPU):
        network = training_set.factory.build_network(np.arange(training_set.positive_count))
    monitored_datasets = {}
    for name, classes in experiment.monitored_groups.items():
        images = experiment.load_images(data_directory, classes, "test")
        monitored_datasets[name] = training_set.encode_images(images[:MONITORED_IMAGE_COUNT])
    curves = {}

    def compute_energies(dataset: Tensor) -> np.ndarray:
        return compute_item_energies(network, collator, dataset, np.arange(len(dataset)))

    def record_energies(step: int) -> None:
        epoch = step * BATCH_SIZE / training_set.positive_count
        curves[epoch] = {
            name: compute_energies(dataset).mean() for name, dataset in monitored_datasets.items()
        }

    is_plotted = seed == 0
    phase = training_set.build_phase(network, step_count)
    minutes = common.run_training(network, phase, seed, record_energies if is_plotted else None)
    positive_energies, negative_energies = (
        compute_energies(training_set.encode_images(images))
        for images in experiment.load_test_images(data_directory)
    )
    row = compute_metrics(method.value, positive_energies, negative_energies, MARGIN / 2)
    row["minutes"] = minutes
    if is_plotted:
        row["curves"] = curves
        row["reconstructions"] = {
            name: reconstruct_images(network, collator, dataset[:PLOTTED_IMAGE_COUNT])
            for name, dataset in monitored_datasets.items()
        }
    return [row]


@torch.no_grad()
def reconstruct_images(
    network: LayeredNetwork, collator: AugmentedImageCollator, batch: Tensor
) -> np.ndarray:
    """Return the pixels of each image and its reconstruction, shape (image, 2, height, width)."""
    pairs = torch.cat([batch, network.reconstruct(batch)], dim=1)
    return pairs.numpy() / collator.scale + collator.mean


def evaluate_classifier(
    experiment: Experiment, data_directory: Path, method: Method, seed: int, step_count: int | None
) -> list[dict]:
    """Train and test a CNN with the RCN's layers, batch size, augmentation and optimizer.

    Its batches are sampled uniformly, without class balancing.
    """
    training_set = load_training_set(experiment, data_directory, method, seed)
    collator = training_set.collator
    image_count = len(training_set.dataset)
    with fork_seeded_rng(seed, common.CPU):
        network = LayeredNetwork(f"{IMAGE_NETWORK_NOTATION}-2f", list(collator.shape))

    def iter_batches() -> Iterator[tuple[Tensor, Tensor]]:
        while True:
            indices = torch.randint(image_count, (2 * BATCH_SIZE,))
            is_negative = indices >= training_set.positive_count
            yield collator.sample_batch(training_set.dataset, indices), is_negative.long()

    def compute_loss(batch: tuple[Tensor, Tensor], progress: float) -> Tensor:
        images, labels = batch
        return cross_entropy(network.compute_outputs(images), labels)

    crush_phase = training_set.build_phase(network, step_count)
    optimizer = replace(crush_phase.optimizers[0], loss_function=compute_loss)
    phase = replace(crush_phase, batches=iter_batches(), optimizers=[optimizer])
    minutes = common.run_training(network, phase, seed)

    with torch.no_grad():
        # The log-odds of the negative class, which serve as energies.
        logits = [
            network.compute_outputs(training_set.encode_images(images)).diff()[:, 0].numpy()
            for images in experiment.load_test_images(data_directory)
        ]
    rows = [compute_metrics(method.value, *logits, threshold=0)]
    prior_logit = np.log(image_count / training_set.positive_count - 1)
    if prior_logit != 0:
        method_name = f"{method.value}, prior-corrected threshold"
        rows.append(compute_metrics(method_name, *logits, threshold=prior_logit))
    return [row | {"minutes": minutes} for row in rows]


def evaluate_default_sieve(
    experiment: Experiment, data_directory: Path, seed_count: int
) -> list[dict]:
    """Fit sieves on the embeddings that a sieve would compute, so that the seeds share them."""
    encoder = ImageEncoder()

    def embed_images(images: np.ndarray) -> np.ndarray:
        values, _ = encoder.embed(list(images), Path())
        return values.vectors.astype(np.float32)

    def embed_training_images(classes: tuple[str, ...]) -> np.ndarray:
        parts = [
            experiment.load_images(data_directory, (name,), "train")[:SIEVE_IMAGES_PER_CLASS]
            for name in classes
        ]
        return embed_images(np.concatenate(parts))

    positives = embed_training_images(experiment.positive_classes)
    negatives = embed_training_images(experiment.negative_classes)
    test_sets = [embed_images(images) for images in experiment.load_test_images(data_directory)]
    rows = []
    for seed in range(seed_count):
        sieve = Sieve(seed=seed).fit(positives, negatives)
        energies = [sieve.energy(embeddings) for embeddings in test_sets]
        rows.append(compute_metrics("recrush's defaults", *energies, sieve.cut().threshold))
    return rows


def plot_energy_curves(curves: dict[float, dict[str, float]]) -> Figure:
    """Plot the mean energy of each monitored group against the epoch."""
    figure = Figure((6.5, 3.6))
    axes = pd.DataFrame(curves).T.plot(ax=figure.subplots(), xlabel="epoch", ylabel="mean energy")
    for energy, label in ((MARGIN, "m"), (MARGIN / 2, "m/2")):
        axes.axhline(energy, color="gray", linestyle=":")
        axes.annotate(label, (1.01, energy), xycoords=axes.get_yaxis_transform(), va="center")
    axes.legend(loc="upper left", bbox_to_anchor=(1.08, 1), frameon=False)
    axes.set_ylim(bottom=0)
    return figure


def plot_reconstructions(reconstructions: dict[str, np.ndarray]) -> Figure:
    """Plot the images of each monitored group above their reconstructions."""
    row_count = math.ceil(len(reconstructions) / 2)
    figure = Figure((9, 2.45 * row_count / 1.6))
    for index, (name, pairs) in enumerate(reconstructions.items(), 1):
        axes = figure.add_subplot(row_count, 2, index)
        axes.imshow(np.hstack([np.vstack(pair) for pair in pairs]), cmap="gray", vmin=0, vmax=1)
        axes.set_title(name, fontsize=10)
        axes.axis("off")
    figure.subplots_adjust(wspace=0.04)
    return figure


def run_experiment(experiment: Experiment, description: str | None) -> None:
    """Parse the command line, print the results and write the two plots."""
    args = common.create_parser(description).parse_args()
    cases = []
    for method in reversed(experiment.paper_rates):
        evaluate = evaluate_rcn if method is Method.RCN else evaluate_classifier
        cases += [
            (
                common.cache_results(evaluate, args.cache),
                experiment,
                args.data,
                method,
                seed,
                args.steps,
            )
            for seed in range(args.seeds)
        ]
    cached_sieve = common.cache_results(evaluate_default_sieve, args.cache)
    cases.append((cached_sieve, experiment, args.data, args.seeds))
    results = harness.run_cases(harness.call_function, cases)
    curves = results.pop("curves").dropna().iloc[0]
    reconstructions = results.pop("reconstructions").dropna().iloc[0]

    table = results.groupby("method", sort=False).mean()
    table["std of mean"] = results.groupby("method")["mean"].std()
    paper_rates = {method.value: rates for method, rates in experiment.paper_rates.items()}
    paper_table = pd.DataFrame(paper_rates, ["paper's TPR", "paper's TNR"]).T
    paper_table["paper's mean"] = paper_table.mean(axis=1)
    harness.print_table(experiment.name, table.join(paper_table))
    figures = {
        "energies": plot_energy_curves(curves),
        "images": plot_reconstructions(reconstructions),
    }
    for suffix, figure in figures.items():
        common.save_figure(figure, args.pictures / f"{experiment.name}-{suffix}.png")
