"""Command-line options, data loading and model caching for the autoencoder benchmarks."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from threadpoolctl import threadpool_limits

import recrush
from benchmarks import harness
from recrush import Autoencoder

MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
BILINGUAL_VARIANTS = {  # name: (kind, settings)
    "bivae": ("bivae", {}),
    "bivae, no contrast": ("bivae", {"contrast": 0}),
    "bivae, no reconstruction": ("bivae", {"rebuilding": 0}),
    "bivae, no divergence": ("bivae", {"divergence": 0}),
    "bilingual-recursive": ("bilingual-recursive", {}),
    "bilingual-recursive, joint": ("bilingual-recursive", {"joint": True}),
}
PTB_SETTINGS = {"tokens": "spaces"}  # preserves the Penn Treebank's 10,000-word vocabulary


def parse_arguments(description: str | None) -> argparse.Namespace:
    """Parse the command line, and apply its thread limit."""
    parser = harness.create_parser(description)
    parser.add_argument(
        "--pictures", type=Path, default=Path("docs/pictures"), help="output directory for plots"
    )
    parser.add_argument("--models", type=Path, help="directory that caches the fitted models")
    parser.add_argument("--threads", type=int, default=1)
    parser.set_defaults(seeds=2)
    args = parser.parse_args()
    threadpool_limits(args.threads)
    torch.set_num_threads(args.threads)
    return args


def load_splits(data_directory: Path, name: str) -> dict[str, pd.DataFrame]:
    """Return the rows of each split of a data set, without blank texts."""
    table = pd.read_parquet(data_directory / f"{name}.parquet")
    table = table[table.text.str.strip() != ""]
    return dict(list(table.groupby("split")))


def load_texts(data_directory: Path, name: str) -> dict[str, list[str]]:
    splits = load_splits(data_directory, name)
    return {split: table.text.tolist() for split, table in splits.items()}


def load_or_fit(
    cache_directory: Path | None, name: str, fit: Callable[[], Autoencoder]
) -> Autoencoder:
    """Load the model `name` from `cache_directory`, or else call `fit` and cache its result."""
    if cache_directory and (cache_directory / name).exists():
        return recrush.load(cache_directory / name)
    start_time = time.perf_counter()
    model = fit()
    print(f"\n{name}, after {time.perf_counter() - start_time:.0f} s:\n{model}", flush=True)
    if cache_directory:
        model.save(cache_directory / name)
    return model


def fit_bilingual_autoencoder(args: argparse.Namespace, language: str, variant: str) -> Autoencoder:
    """Fit one of `BILINGUAL_VARIANTS` on English and `language`."""
    pairs = pd.read_parquet(args.data / f"parallel/en-{language}.parquet").query("split == 'train'")
    kind, settings = BILINGUAL_VARIANTS[variant]
    fit = partial(Autoencoder(kind, settings=settings).fit, pairs[["en", language]])
    return load_or_fit(args.models, f"{language} {variant}", fit)


def fit_on_ptb(args: argparse.Namespace, name: str, model: Autoencoder) -> Autoencoder:
    ptb = load_texts(args.data, "ptb/ptb")
    return load_or_fit(args.models, name, partial(model.fit, ptb["train"], validation=ptb["valid"]))


def fit_ptb_vae(args: argparse.Namespace) -> Autoencoder:
    return fit_on_ptb(args, "ptb-vae", Autoencoder("vae", settings=PTB_SETTINGS))


def compute_mean_token_count(texts: list[str]) -> float:
    """Return the mean length of pretokenized `texts`, including the end token."""
    return sum(len(text.split()) + 1 for text in texts) / len(texts)
