"""Classification from few labels, after each kind's pretraining and from random weights."""

from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from benchmarks import harness
from benchmarks.autoencoders import common
from recrush import Autoencoder
from recrush.base import get_fitted_state
from recrush.data.items import Texts
from recrush.nn.autoencoders.classifier import AutoencoderClassifier
from recrush.training import Phase, fork_seeded_rng, train_network

KINDS = ("deep", "stacked", "sparse", "denoising", "contractive", "reconstruction-contractive")
LABELS_PER_CLASS = 10
PRETRAINING_STEP_COUNT = 1000
SUPERVISED_STEP_COUNT = 300
DIGITS_TRAIN_COUNT = 1400
CPU = torch.device("cpu")


@dataclass(frozen=True)
class ClassificationTask:
    train_items: list
    train_labels: np.ndarray
    test_items: list
    test_labels: np.ndarray


def load_tasks(data_directory: Path) -> dict[str, ClassificationTask]:
    digits = load_digits()
    newsgroups = common.load_splits(data_directory, "newsgroups/20newsgroups")
    return {
        "digits": ClassificationTask(
            train_items=list(digits.data[:DIGITS_TRAIN_COUNT]),
            train_labels=digits.target[:DIGITS_TRAIN_COUNT],
            test_items=list(digits.data[DIGITS_TRAIN_COUNT:]),
            test_labels=digits.target[DIGITS_TRAIN_COUNT:],
        ),
        "newsgroups": ClassificationTask(
            train_items=newsgroups["train"].text.tolist(),
            train_labels=pd.factorize(newsgroups["train"].label, sort=True)[0],
            test_items=newsgroups["test"].text.tolist(),
            test_labels=pd.factorize(newsgroups["test"].label, sort=True)[0],
        ),
    }


def collate_items(model: Autoencoder, items: list) -> Tensor:
    """Return `items` as one batch of the network's input."""
    state = get_fitted_state(model)
    is_text = isinstance(items[0], str)
    dataset = state.prepare_dataset(Texts(items) if is_text else state.input_spec.read_items(items))
    return state.codec.collator.sample_batch(dataset, torch.arange(len(items)))


def train_from_random_weights(
    model: Autoencoder, inputs: Tensor, labels: np.ndarray
) -> AutoencoderClassifier:
    """Train a new network with the architecture and optimizer of `model`, on labeled items only."""
    with fork_seeded_rng(model.seed, CPU):
        network = AutoencoderClassifier(**get_fitted_state(model).codec.network.config)

    def compute_loss(batch: list[Tensor], progress: float) -> Tensor:
        return network.compute_classification_loss(*batch)

    optimizers = network.autoencoder.build_optimizers(compute_loss, *network.head.parameters())
    batches = repeat([inputs, torch.tensor(labels)])
    phase = Phase("Training", SUPERVISED_STEP_COUNT, batches, optimizers)
    train_network(network, [phase], device=CPU, seed=model.seed)
    return network


def evaluate_task(task: ClassificationTask, seed: int) -> list[dict]:
    labels = pd.Series(task.train_labels)
    labeled_indices = labels.groupby(labels).sample(LABELS_PER_CLASS, random_state=seed).index
    partial_labels = labels.astype(object).where(labels.index.isin(labeled_indices))
    labeled_items = [task.train_items[index] for index in labeled_indices]
    known_labels = task.train_labels[labeled_indices]
    predictions = {}
    for kind in KINDS:
        model = Autoencoder(kind, classify=True, steps=PRETRAINING_STEP_COUNT, seed=seed)
        model.fit(task.train_items, partial_labels)
        labeled_inputs = collate_items(model, labeled_items)
        test_inputs = collate_items(model, task.test_items)
        baseline = train_from_random_weights(model, labeled_inputs, known_labels)
        baseline_logits = baseline.head(baseline.autoencoder.encode(test_inputs))
        predictions[kind, "pretrained"] = model.predict(task.test_items)
        predictions[kind, "random"] = baseline_logits.argmax(1).numpy()
    # The linear model takes the inputs of the last kind.
    linear_model = LogisticRegression(max_iter=1000).fit(labeled_inputs, known_labels)
    predictions["logistic regression", "random"] = linear_model.predict(test_inputs)
    return [
        {"kind": kind, "weights": weights, "accuracy": (predicted == task.test_labels).mean()}
        for (kind, weights), predicted in predictions.items()
    ]


def main() -> None:
    args = common.parse_arguments(__doc__)
    rows = []
    for name, task in load_tasks(args.data).items():
        for seed in range(args.seeds):
            rows += [row | {"data": name} for row in evaluate_task(task, seed)]
    table = pd.DataFrame(rows).pivot_table("accuracy", "kind", ["data", "weights"], sort=False)
    harness.print_table("Accuracy", table)


if __name__ == "__main__":
    main()
