"""Latency of scoring one text with a loaded model on one thread, against fastText and MiniLM."""

import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import torch
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

from benchmarks import harness, peers
from benchmarks.tasks import load_review_split
from recrush import Sieve
from recrush.integrations.onnx import export_onnx

TEXT_COUNT = 1000
WARMUP_COUNT = 20


def create_onnx_predictor(sieve: Sieve) -> Callable[[str], object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.onnx")
        export_onnx(sieve, path)
        session = onnxruntime.InferenceSession(path, options)
    tokenizer = Tokenizer.from_str(session.get_modelmeta().custom_metadata_map["tokenizer"])

    def predict(text: str) -> object:
        token_ids = np.array([tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": token_ids, "attention_mask": np.ones_like(token_ids)}
        return session.run(["keep"], inputs)

    return predict


def measure_latency(predict: Callable[[str], object], texts: Iterable[str]) -> dict[str, float]:
    milliseconds = []
    for text in texts:
        start = time.perf_counter()
        predict(text)
        milliseconds.append(1000 * (time.perf_counter() - start))
    milliseconds = milliseconds[WARMUP_COUNT:]
    return {"median": np.median(milliseconds), "p99": np.quantile(milliseconds, 0.99)}


def main() -> None:
    data_directory = harness.create_parser(__doc__).parse_args().data
    torch.set_num_threads(1)
    split = load_review_split(data_directory, prevalence=0.05, seed=0)
    sieve = Sieve().fit(split.positives, unlabeled=split.unlabeled)
    fasttext = peers.train_fasttext(split.positives, split.unlabeled, seed=0)
    minilm = SentenceTransformer(harness.MINILM, device="cpu")
    predictors = {
        "Sieve.predict": lambda text: sieve.predict([text]),
        "ONNX export": create_onnx_predictor(sieve),
        "fastText": lambda text: fasttext.f.predict(text.lower() + "\n", 1, 0.0, "strict"),
        "MiniLM": lambda text: minilm.encode([text], show_progress_bar=False),
    }
    for dataset in ("clinc150/clinc150", "reviews/hotel-reviews"):
        texts = pd.read_parquet(data_directory / f"{dataset}.parquet").text
        texts = texts.sample(TEXT_COUNT + WARMUP_COUNT, random_state=0)
        rows = {method: measure_latency(predict, texts) for method, predict in predictors.items()}
        table = pd.DataFrame(rows).T
        table["speedup over MiniLM"] = table.loc["MiniLM", "median"] / table["median"]
        harness.print_table(f"Milliseconds per text of {dataset}", table)


if __name__ == "__main__":
    main()
