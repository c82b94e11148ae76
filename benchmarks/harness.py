"""Shared by the benchmarks: argument parsing, a process pool and result tables."""

import argparse
import multiprocessing
import os
import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from huggingface_hub import snapshot_download
from model2vec_rs import StaticModel
from threadpoolctl import threadpool_limits

from recrush.data.text_cleaning import clean_text
from recrush.encoders import static_table
from recrush.nn.subwords.encoder import SubwordEncoder
from recrush.utils.hub import clamp_hub_timeouts

MINILM = "sentence-transformers/all-MiniLM-L6-v2"

clamp_hub_timeouts()  # For the peers that load a pretrained model themselves.


def create_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="directory that contains the datasets")
    parser.add_argument("--seeds", type=int, default=3, help="number of seeds to average over")
    return parser


def compute_token_vectors(texts: list[str]) -> np.ndarray:
    """Return the mean wordllama embedding of each text, at unit length."""
    return SubwordEncoder().encode([clean_text(text) for text in texts]).vectors.numpy()


def compute_potion_vectors(texts: list[str]) -> np.ndarray:
    """Return the full vectors of the table that recrush uses, so that peers get its features."""
    return _load_potion().encode(texts, max_length=None)


def disable_table() -> AbstractContextManager:
    """Return a context in which a fit has no pretrained table, as when there is no network."""
    return patch.object(static_table, "load_default_table", lambda: None)


def run_cases(run_case: Callable[..., list[dict]], cases: Iterable[tuple]) -> pd.DataFrame:
    """Collect the rows of `run_case(*case)`, with one single-threaded process per CPU."""
    context = multiprocessing.get_context("spawn")
    with context.Pool(os.cpu_count(), _initialize_worker) as pool:
        rows_by_case = pool.starmap(run_case, cases, chunksize=1)
    return pd.DataFrame([row for rows in rows_by_case for row in rows])


def call_function(function: Callable[..., list[dict]], *arguments) -> list[dict]:
    """Serve as `run_case` for cases whose first element is the function to call."""
    return function(*arguments)


def print_table(title: str, table: pd.DataFrame | pd.Series, digits: int = 3) -> None:
    print(f"\n{title}\n{table.round(digits).to_string()}", flush=True)


def pivot_by_suite(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return `metric` by method and suite, plus the suites' mean on each half and on all tasks."""
    by_suite = results.pivot_table(metric, "method", "suite", sort=False)
    by_half_and_suite = results.pivot_table(metric, "method", ["half", "suite"], sort=False)
    by_half = by_half_and_suite.T.groupby("half").mean().T
    return by_suite.join(by_half).assign(all=by_suite.mean(axis=1))


@cache
def _load_potion() -> StaticModel:
    name, revision = static_table.DEFAULT_TABLE_NAME, static_table.DEFAULT_TABLE_REVISION
    return StaticModel.from_pretrained(snapshot_download(name, revision=revision))


def _initialize_worker() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)
    warnings.filterwarnings("ignore", ".* both positives and negatives")
