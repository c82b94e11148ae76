"""Command-line options, training and plot output for the paper's experiments."""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import torch
from joblib import Memory
from matplotlib.figure import Figure
from torch import nn

from benchmarks import harness
from recrush.training import Phase, train_network

CPU = torch.device("cpu")
CALLBACK_COUNT = 30  # per training run


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = harness.create_parser(description)
    parser.add_argument(
        "--pictures", type=Path, default=Path("docs/pictures"), help="output directory for plots"
    )
    parser.add_argument("--cache", type=Path, help="directory that caches each finished run")
    parser.add_argument("--steps", type=int, help="override the number of training steps")
    return parser


def cache_results(function: Callable, cache_directory: Path | None) -> Callable:
    """Memoize `function` on disk, unless `cache_directory` is None."""
    return Memory(cache_directory, verbose=0).cache(function)


def run_training(
    network: nn.Module, phase: Phase, seed: int, callback: Callable[[int], None] | None = None
) -> float:
    """Train `network`, and return the CPU time in minutes.

    `callback` receives the step at regular intervals, with `network` in evaluation mode.
    """
    callback_interval = max(phase.step_count // CALLBACK_COUNT, 1)

    def iter_batches() -> Iterator[object]:
        for step, batch in enumerate(phase.batches):
            if callback and step % callback_interval == 0:
                network.eval()
                callback(step)
                network.train()
            yield batch

    start_time = time.process_time()
    train_network(network, [replace(phase, batches=iter_batches())], device=CPU, seed=seed + 1)
    if callback:
        callback(phase.step_count)
    return (time.process_time() - start_time) / 60


def save_figure(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110, bbox_inches="tight")
    print(f"Wrote {path}")
