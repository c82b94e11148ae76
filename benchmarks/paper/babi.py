"""Dialog bAbI: select each reply from all candidates."""

import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from benchmarks import harness
from benchmarks.paper import common
from benchmarks.paper.dialog_data import DSTC2_TASK, list_turns, load_candidates, load_dialogues
from benchmarks.paper.plain_gru import GruReplyModel
from recrush import Ranker
from recrush.data.messages import Message

TASKS = (6, 5, 4, 3, 2, 1)
PAPER_TASKS = (1, 2)  # The paper reports 100% accuracy on these, per reply and per dialogue.
GRU_HIDDEN_SIZE = 256
GRU_STEP_COUNT = 9000


def compute_accuracies(
    predict_reply: Callable[[list[Message]], str], data_directory: Path, task: int, split: str
) -> dict:
    """Return the percentages of correct replies and of dialogues without an error."""
    turns = list_turns(load_dialogues(data_directory, task, split))
    is_correct = pd.Series([predict_reply(turn.history) == turn.reply for turn in turns])
    is_dialogue_correct = is_correct.groupby([turn.dialogue_index for turn in turns]).all()
    return {
        "task": task,
        "test": split,
        "replies": 100 * is_correct.mean(),
        "dialogues": 100 * is_dialogue_correct.mean(),
    }


def evaluate_ranker(
    data_directory: Path, task: int, seed: int, step_count: int | None
) -> list[dict]:
    start_time = time.process_time()
    ranker = Ranker(seed=seed, steps=step_count).fit(
        load_dialogues(data_directory, task, "trn"), load_candidates(data_directory, task)
    )
    row = {"method": "Ranker", "minutes": (time.process_time() - start_time) / 60}
    splits = ["tst"] if task == DSTC2_TASK else ["tst", "tst-OOV"]
    return [row | compute_accuracies(ranker.reply, data_directory, task, split) for split in splits]


def evaluate_gru(data_directory: Path, task: int, hidden_size: int, step_count: int) -> list[dict]:
    model = GruReplyModel(load_candidates(data_directory, task), hidden_size, seed=0)
    minutes = model.fit(list_turns(load_dialogues(data_directory, task, "trn")), step_count)
    row = {"method": f"the paper's GRU, {hidden_size} units", "minutes": minutes}
    return [row | compute_accuracies(model.predict_reply, data_directory, task, "tst")]


def main() -> None:
    parser = common.create_parser(__doc__)
    parser.add_argument(
        "--units", type=int, default=GRU_HIDDEN_SIZE, help="GRU hidden size; the paper uses 1,024"
    )
    args = parser.parse_args()
    cached_gru = common.cache_results(evaluate_gru, args.cache)
    cached_ranker = common.cache_results(evaluate_ranker, args.cache)
    cases = [
        (cached_gru, args.data, task, args.units, args.steps or GRU_STEP_COUNT)
        for task in PAPER_TASKS
    ]
    for task in TASKS:
        seed_count = args.seeds if task in PAPER_TASKS else 1
        cases += [(cached_ranker, args.data, task, seed, args.steps) for seed in range(seed_count)]
    results = harness.run_cases(harness.call_function, cases)

    paper_row = {"test": "tst", "method": "as the paper reports", "replies": 100, "dialogues": 100}
    paper_results = pd.DataFrame([paper_row | {"task": task} for task in PAPER_TASKS])
    table = pd.concat([results, paper_results]).groupby(["task", "test", "method"]).mean()
    harness.print_table("Accuracy, in percent", table, 2)


if __name__ == "__main__":
    main()
