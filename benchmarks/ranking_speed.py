"""Time to select one reply, against exhaustive scoring and against a MiniLM query."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sentence_transformers import SentenceTransformer

from benchmarks import harness
from benchmarks.exhaustive_ranking import compute_exhaustive_energies
from benchmarks.paper.dialog_data import list_turns, load_candidates, load_dialogues
from recrush import Ranker

TASKS = (1, 2, 6)
TURN_COUNT = 300
EXHAUSTIVE_TURN_COUNT = 10


def time_task(data_directory: Path, task: int, minilm: SentenceTransformer) -> dict[str, float]:
    """Return each method's milliseconds per turn."""
    candidates = load_candidates(data_directory, task)
    start = time.perf_counter()
    ranker = Ranker().fit(load_dialogues(data_directory, task, "trn"))
    print(f"Task {task} took {time.perf_counter() - start:.0f} s to read and fit.")
    turns = list_turns(load_dialogues(data_directory, task, "tst"))
    turn_indices = np.random.default_rng(0).permutation(len(turns))[:TURN_COUNT]
    histories = [turns[index].history for index in turn_indices]
    # Tensors throughout, since NumPy's threads would contend with PyTorch's.
    embeddings = minilm.encode(candidates, normalize_embeddings=True, convert_to_tensor=True)

    def select_with_minilm(history: list) -> int:
        query = " ".join(message.content for message in history)
        return int((embeddings @ minilm.encode(query, convert_to_tensor=True)).argmax())

    def select_exhaustively(history: list) -> str:
        return candidates[compute_exhaustive_energies(ranker, history, candidates).argmin()]

    selectors = {
        "Ranker": lambda history: ranker.reply(history, candidates),
        "MiniLM, history": select_with_minilm,
        "MiniLM, last message": lambda history: select_with_minilm(history[-1:]),
        "exhaustive": select_exhaustively,
    }
    milliseconds = {}
    replies = {}
    for method, select_reply in selectors.items():
        turn_count = EXHAUSTIVE_TURN_COUNT if method == "exhaustive" else TURN_COUNT
        select_reply(histories[0])  # Warm-up.
        start = time.perf_counter()
        replies[method] = [select_reply(history) for history in histories[:turn_count]]
        milliseconds[method] = 1000 * (time.perf_counter() - start) / turn_count
    assert replies["exhaustive"] == replies["Ranker"][:EXHAUSTIVE_TURN_COUNT]
    return milliseconds


def main() -> None:
    data_directory = harness.create_parser(__doc__).parse_args().data
    minilm = SentenceTransformer(harness.MINILM)
    minilm.tokenizer.truncation_side = "left"
    table = pd.DataFrame(
        {f"task {task}": time_task(data_directory, task, minilm) for task in TASKS}
    )
    harness.print_table(f"Milliseconds per turn, on {torch.get_num_threads()} threads", table, 2)


if __name__ == "__main__":
    main()
