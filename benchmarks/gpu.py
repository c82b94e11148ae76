"""Wall time and quality of each kind of job that uses PyTorch, on the CPU and on a GPU."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

from benchmarks import harness
from benchmarks.autoencoders.common import PTB_SETTINGS
from benchmarks.paper.dialog_data import list_turns, load_candidates, load_dialogues
from recrush import Autoencoder, Ranker, Router, Sieve
from recrush.base import get_fitted_state
from recrush.features.neighbors import find_nearest_neighbors

AUTOENCODER_STEPS = 300
TEST_PAIR_COUNT = 1000
# The first run on the GPU also loads libraries and kernels.
DEVICE_BY_RUN = {"GPU, first": "cuda", "GPU": "cuda", "CPU": "cpu"}


def load_requests(data_directory: Path) -> list[pd.DataFrame]:
    """Return CLINC150's in-scope training and test rows, shuffled."""
    table = pd.read_parquet(data_directory / "clinc150/clinc150.parquet").query("intent != 'oos'")
    return [table[table.split == name].sample(frac=1, random_state=0) for name in ("train", "test")]


def evaluate_text_sieve(data_directory: Path, device: str, **parameters) -> float:
    train, corpus = load_requests(data_directory)
    positives = train.text[train.domain == "banking"][:200]
    sieve = Sieve(device=device, **parameters).fit(positives, unlabeled=corpus.text)
    return roc_auc_score(corpus.domain != "banking", sieve.energy(corpus.text))


def evaluate_router(data_directory: Path, device: str, **parameters) -> float:
    train, test = load_requests(data_directory)
    router = Router(device=device, **parameters).fit(train.text, train.intent)
    predictions = np.array(router.classes_)[router.energy(test.text).argmin(1)]
    return np.mean(predictions == test.intent)


def evaluate_image_sieve(data_directory: Path, device: str) -> float:
    arrays = np.load(data_directory / "cifar10/colour.npz")
    positives = list(arrays["x_train"][arrays["y_train"] == 1][:100])
    unlabeled = list(arrays["x_test"])
    sieve = Sieve(device=device).fit(positives, unlabeled=unlabeled)
    return roc_auc_score(arrays["y_test"] != 1, sieve.energy(unlabeled))


def evaluate_ranker(data_directory: Path, device: str, **parameters) -> float:
    ranker = Ranker(device=device, **parameters).fit(load_dialogues(data_directory, 1, "trn"))
    candidates = load_candidates(data_directory, 1)
    turns = list_turns(load_dialogues(data_directory, 1, "tst"))[:300]
    return np.mean([ranker.reply(turn.history, candidates) == turn.reply for turn in turns])


def evaluate_autoencoder(data_directory: Path, device: str, kind: str, **parameters) -> float:
    texts = pd.read_parquet(data_directory / "ptb/ptb.parquet").groupby("split").text
    model = Autoencoder(kind, steps=AUTOENCODER_STEPS, device=device, **parameters)
    model.fit(texts.get_group("train"))
    return model.measure(texts.get_group("test"))["energy"]


def evaluate_translation_retrieval(data_directory: Path, device: str) -> float:
    pairs = pd.read_parquet(data_directory / "parallel/multi30k.parquet")[["en", "de"]]
    model = Autoencoder("bivae", steps=AUTOENCODER_STEPS, device=device)
    state = get_fitted_state(model.fit(pairs[TEST_PAIR_COUNT:]))
    english, german = (
        state.normalize_latents(model.encode(pairs[language][:TEST_PAIR_COUNT], language=language))
        for language in pairs
    )
    _, neighbor_indices = find_nearest_neighbors(english.numpy(), german.numpy(), 1)
    return np.mean(neighbor_indices[:, 0] == np.arange(TEST_PAIR_COUNT))


JOBS: dict[str, Callable[[Path, str], float]] = {
    "find with MiniLM, AUROC": partial(evaluate_text_sieve, encoder=harness.MINILM),
    "router with MiniLM, accuracy": partial(evaluate_router, encoder=harness.MINILM),
    "find images, AUROC": evaluate_image_sieve,
    "find with conv1d, AUROC": partial(evaluate_text_sieve, network="conv1d", steps=100),
    "ranker, accuracy": evaluate_ranker,
    "towers, accuracy": partial(evaluate_ranker, towers=True),
    "deep, energy": partial(evaluate_autoencoder, kind="deep"),
    "vae, energy": partial(evaluate_autoencoder, kind="vae", settings=PTB_SETTINGS),
    "recursive, energy": partial(evaluate_autoencoder, kind="recursive"),
    "bivae, accuracy": evaluate_translation_retrieval,
}


def time_job(job: Callable[[Path, str], float], data_directory: Path) -> dict[str, float]:
    row = {}
    for run_name, device in DEVICE_BY_RUN.items():
        start = time.perf_counter()
        metric = job(data_directory, device)
        row[f"{run_name} s"] = time.perf_counter() - start
        row[run_name] = float(metric)
    return row


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--only", default="", help="substrings of job names, separated by |")
    parser.add_argument("--threads", type=int, default=4)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    rows = {}
    for name, job in JOBS.items():
        if any(substring in name for substring in args.only.split("|")):
            rows[name] = time_job(job, args.data)
            print(name, {key: round(value, 5) for key, value in rows[name].items()}, flush=True)
    harness.print_table("Wall seconds and metrics", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
