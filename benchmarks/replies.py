"""Energy as a metric of reply quality, on Dialog bAbI task 6."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from sacrebleu import sentence_bleu
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

from benchmarks import harness
from benchmarks.paper.dialog_data import list_turns, load_candidates, load_dialogues
from recrush import Ranker

TASK = 6
TURN_COUNT = 2000
REWORDED_PATH = Path(__file__).with_name("reworded.jsonl")  # Written by a language model.


def sample_wrong_reply(pool: list[str], true_reply: str, rng: np.random.Generator) -> str:
    samples = (pool[index] for index in rng.integers(len(pool), size=100))
    return next(reply for reply in samples if reply != true_reply)


def compute_similarities(
    histories: list[list], replies: list[list[str]], train_texts: list[str]
) -> dict[str, np.ndarray]:
    """Return each peer's similarity of `replies` to their history, shape (turn, reply)."""
    tfidf = TfidfVectorizer(sublinear_tf=True).fit(train_texts)
    minilm = SentenceTransformer(harness.MINILM)
    minilm.tokenizer.truncation_side = "left"
    encoders = {
        "tf-idf": lambda texts: tfidf.transform(texts).toarray(),
        "MiniLM": lambda texts: minilm.encode(texts, normalize_embeddings=True),
    }
    queries_by_context = {
        "the history": [" ".join(message.content for message in history) for history in histories],
        "the last message": [history[-1].content for history in histories],
    }
    distinct_replies, reply_indices = np.unique(replies, return_inverse=True)
    similarities = {}
    for encoder_name, encode in encoders.items():
        reply_vectors = encode(distinct_replies.tolist())[reply_indices]  # (turn, reply, dimension)
        for context, queries in queries_by_context.items():
            method = f"{encoder_name}, similarity to {context}"
            similarities[method] = np.einsum("td,trd->tr", encode(queries), reply_vectors)
    return similarities


def evaluate_wrong_replies(ranker: Ranker, data_directory: Path) -> pd.DataFrame:
    """Return each method's AUROC of the true reply against a wrong one from each pool."""
    rng = np.random.default_rng(0)
    all_turns = list_turns(load_dialogues(data_directory, TASK, "tst"))
    turns = [all_turns[index] for index in rng.permutation(len(all_turns))[:TURN_COUNT]]
    pools = {
        "any candidate": load_candidates(data_directory, TASK),
        "another turn's reply": [turn.reply for turn in all_turns],
    }
    # (turn, reply): the true reply, then one wrong reply per pool.
    replies = [
        [turn.reply, *(sample_wrong_reply(pool, turn.reply, rng) for pool in pools.values())]
        for turn in turns
    ]
    histories = [turn.history for turn in turns]
    energies = np.array(list(map(ranker.energy, histories, replies, strict=True)))
    train_dialogues = load_dialogues(data_directory, TASK, "trn")
    train_texts = [message.content for dialogue in train_dialogues for message in dialogue]
    scores_by_method = {"Ranker's energy": -energies}
    scores_by_method |= compute_similarities(histories, replies, train_texts)

    is_true_reply = np.tile([1, 0], len(turns))
    aurocs = {}
    for column, pool_name in enumerate(pools, 1):
        aurocs[pool_name] = {
            method: roc_auc_score(is_true_reply, scores[:, [0, column]].ravel())
            for method, scores in scores_by_method.items()
        }
    return pd.DataFrame(aurocs)


def evaluate_reworded_replies(ranker: Ranker) -> pd.DataFrame:
    kinds = ("reference", "reworded", "wrong")
    rows = []
    for case in map(json.loads, REWORDED_PATH.read_text().splitlines()):
        energies = ranker.energy(case["history"], [case[kind] for kind in kinds])
        row = {f"energy, {kind}": energy for kind, energy in zip(kinds, energies, strict=True)}
        for kind in ("reworded", "wrong"):
            bleu = sentence_bleu(case[kind], [case["reference"]], lowercase=True)
            row[f"BLEU, {kind}"] = bleu.score
        rows.append(row)
    return pd.DataFrame(rows)


def main() -> None:
    data_directory = harness.create_parser(__doc__).parse_args().data
    ranker = Ranker().fit(load_dialogues(data_directory, TASK, "trn"))
    table = evaluate_wrong_replies(ranker, data_directory)
    harness.print_table("AUROC of the true reply against a wrong one", table)

    table = evaluate_reworded_replies(ranker)
    harness.print_table("A correct but reworded reply, and a wrong one", table, 1)
    energy_wins = (table["energy, reworded"] < table["energy, wrong"]).sum()
    bleu_wins = (table["BLEU, reworded"] > table["BLEU, wrong"]).sum()
    print(f"\nOf {len(table)} reworded replies, energy prefers {energy_wins} and BLEU {bleu_wins}.")


if __name__ == "__main__":
    main()
