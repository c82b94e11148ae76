"""The router on CLINC150 and HINT3, with no out-of-scope rows in training, and its speed."""

import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from itertools import product
from pathlib import Path

import fasttext
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks import harness, peers
from benchmarks.timing import RECRUSH_COMMAND, time_command
from recrush import Router, load
from recrush.base import get_fitted_state
from recrush.calibration.thresholds import compute_rate_interval
from recrush.data.text_cleaning import clean_text
from recrush.encoders.sentence import PretrainedSentenceEncoder

TARGET_RECALLS = (0.8, 0.95)
HOLDOUT_COUNT = 3000  # A fifth of the training split.
ROUTER_ENCODERS = {"recrush, MiniLM": harness.MINILM, "recrush": None, "recrush, no table": None}
PEER_ENCODERS = {"MiniLM + logistic": harness.MINILM, "tf-idf + logistic": None}
BOTS = ("sofmattress", "curekart")  # The defaults were chosen on the first.
PEER_MIN_PROBABILITY = 0.3
FEW_SHOT_SHAPES = ((2, 20), (5, 3), (10, 10), (30, 10))  # classes, and examples of each
CLASS_COUNTS = (150, 500, 1000)
SCORED_TEXT_COUNTS = {150: 200_000, 1000: 40_000}  # by the number of classes
TEXTS_PER_CLASS = 100
FASTTEXT_TRAIN_COUNT = 5000  # for one epoch: the speed of scoring does not depend on either
# With fewer, training initializes only part of its matrix, and can fail. Prediction uses one.
FASTTEXT_THREAD_COUNT = 10
ITEM_TYPES = ("long texts", "table", "vectors")
ITEM_SHAPES = ((5, 3), (10, 20))  # classes, and examples of each
NEGATIVE_COUNT = 50
MAX_TEST_COUNT = 500  # of the in-scope items, and of the out-of-scope ones


def load_splits(data_directory: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = pd.read_parquet(data_directory / "clinc150/clinc150.parquet")
    return table.query("split == 'train' and intent != 'oos'"), table.query("split == 'test'")


def compute_metrics(test: pd.DataFrame, classes: list[str], energies: np.ndarray) -> dict:
    """Return in-scope accuracy and out-of-scope AUROC, from `energies` of shape (row, class)."""
    is_in_scope = (test.intent != "oos").to_numpy()
    is_correct = np.array(classes)[energies.argmin(1)] == test.intent.to_numpy()
    return {
        "accuracy": is_correct[is_in_scope].mean(),
        "AUROC": roc_auc_score(~is_in_scope, energies.min(1)),
    }


def compute_decision_metrics(test: pd.DataFrame, labels: np.ndarray) -> dict:
    """Return the metrics of `labels`, in which None rejects a row."""
    is_in_scope = (test.intent != "oos").to_numpy()
    is_kept = pd.notna(labels)
    return {
        "overall accuracy": (np.where(is_kept, labels, "oos") == test.intent.to_numpy()).mean(),
        "recall": is_kept[is_in_scope].mean(),
        "FPR": is_kept[~is_in_scope].mean(),
    }


def fit_router(train: pd.DataFrame, method: str, seed: int) -> Router:
    with harness.disable_table() if method.endswith("no table") else nullcontext():
        return Router(ROUTER_ENCODERS[method], seed=seed).fit(train.text, train.intent)


def estimate_false_accepts(router: Router) -> float:
    """Return the rate that the router's summary states, or NaN if it states none."""
    sample = get_fitted_state(router).calibration.out_of_scope
    rate = sample and sample.estimate_false_accepts(router.cut().threshold)
    return np.nan if rate is None else rate


def evaluate_router(data_directory: Path, method: str, seed: int) -> list[dict]:
    train, test = load_splits(data_directory)
    start = time.process_time()
    router = fit_router(train, method, seed)
    row = {"method": method, "fit CPU s": time.process_time() - start}
    energies = router.energy(test.text)
    is_in_scope = (test.intent != "oos").to_numpy()
    nearest = np.array(router.classes_)[energies.argmin(1)]
    labels = np.where(router.cut().compute_keep_mask(energies.min(1)), nearest, None)
    row |= compute_decision_metrics(test, labels)
    row["estimated FPR"] = estimate_false_accepts(router)
    for recall in TARGET_RECALLS:
        is_kept = router.cut(recall).compute_keep_mask(energies.min(1))
        row[f"recall at {recall}"] = is_kept[is_in_scope].mean()
        row[f"FPR at {recall}"] = is_kept[~is_in_scope].mean()
    return [row | compute_metrics(test, router.classes_, energies)]


def create_vectorizer(encoder_name: str | None, train_texts: pd.Series) -> Callable:
    if encoder_name is None:
        return TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)).fit(train_texts).transform
    encoder = PretrainedSentenceEncoder(encoder_name)
    return lambda texts: np.asarray(encoder.embed([clean_text(text) for text in texts]))


def evaluate_peer(data_directory: Path, method: str) -> list[dict]:
    train, test = load_splits(data_directory)
    start = time.process_time()
    vectorize = create_vectorizer(PEER_ENCODERS[method], train.text)
    classifier = LogisticRegression(alpha=0.01, max_iter=300).fit(
        vectorize(train.text), train.intent
    )
    row = {"method": method, "fit CPU s": time.process_time() - start}
    energies = -classifier.predict_proba(vectorize(test.text))
    return [row | compute_metrics(test, classifier.classes_, energies)]


def measure_holdout_recall(data_directory: Path, seed: int) -> list[dict]:
    """Measure recall on random training rows, which resemble the others more than test rows do."""
    rows, _ = load_splits(data_directory)
    rows = rows.sample(frac=1, random_state=seed)
    holdout, train = rows[:HOLDOUT_COUNT], rows[HOLDOUT_COUNT:]
    router = Router(seed=seed).fit(train.text, train.intent)
    energies = router.energy(holdout.text).min(1)
    return [
        {recall: router.cut(recall).compute_keep_mask(energies).mean() for recall in TARGET_RECALLS}
    ]


def evaluate_bot(data_directory: Path, bot: str, seed: int) -> list[dict]:
    table = pd.read_parquet(data_directory / "field/hint3.parquet").query("bot == @bot")
    table = table.assign(intent=table.label.replace("NO_NODES_DETECTED", "oos"))
    train, test = table.query("split == 'train'"), table.query("split == 'test'")
    rows = []
    for method in ("recrush", "recrush, no table"):
        router = fit_router(train, method, seed)
        row = compute_decision_metrics(test, router.predict(test.text))
        row |= compute_metrics(test, router.classes_, router.energy(test.text))
        rows.append({"method": method, **row, "estimated FPR": estimate_false_accepts(router)})
    vectorize = create_vectorizer(None, train.text)
    for c in (10, 100):
        classifier = LogisticRegression(alpha=1 / c, max_iter=300).fit(
            vectorize(train.text), train.intent
        )
        probabilities = classifier.predict_proba(vectorize(test.text))
        nearest = classifier.classes_[probabilities.argmax(1)]
        labels = np.where(probabilities.max(1) >= PEER_MIN_PROBABILITY, nearest, None)
        row = compute_decision_metrics(test, labels)
        row |= compute_metrics(test, classifier.classes_, -probabilities)
        rows.append({"method": f"tf-idf + logistic, C={c}", **row})
    return [{"bot": bot, **row} for row in rows]


def evaluate_few_shot(data_directory: Path, shape: tuple[int, int], seed: int) -> list[dict]:
    """Compare the estimated false accepts with the true ones, on a few random intents."""
    class_count, example_count = shape
    train, test = load_splits(data_directory)
    intents = np.random.default_rng(seed).choice(train.intent.unique(), class_count, replace=False)
    train = train[train.intent.isin(intents)].groupby("intent")
    train = train.sample(example_count, random_state=seed)
    test = test[test.intent.isin([*intents, "oos"])]
    rows = []
    for method in ("recrush", "recrush, no table"):
        router = fit_router(train, method, seed)
        row = compute_decision_metrics(test, router.predict(test.text))
        row["estimated FPR"] = estimate_false_accepts(router)
        rows.append({"method": method, "shape": shape, **row})
    return rows


def load_items(data_directory: Path, item_type: str, rng: np.random.Generator) -> pd.DataFrame:
    """Return shuffled items of 20 or more classes, which are in the column `intent`."""
    if item_type == "long texts":
        path = data_directory / "newsgroups/20newsgroups.parquet"
        table = pd.read_parquet(path).query("split == 'train' and text.str.len() > 0")
        table = table.rename(columns={"label": "intent"})
    else:
        table, _ = load_splits(data_directory)
    table = table[["text", "intent"]].sample(frac=1, random_state=rng)
    if item_type == "table":
        table["amount"] = rng.normal(size=len(table))
        table["channel"] = rng.choice(["chat", "email", "phone"], len(table))
    return table


def evaluate_item_type(
    data_directory: Path, item_type: str, shape: tuple[int, int], seed: int
) -> list[dict]:
    """Measure false accepts on the classes that a fit never saw, with and without negatives."""
    class_count, example_count = shape
    rng = np.random.default_rng(seed)
    table = load_items(data_directory, item_type, rng)
    is_known = table.intent.isin(rng.choice(table.intent.unique(), class_count, replace=False))
    train = table[is_known].groupby("intent").head(example_count)
    in_scope = table[is_known].drop(train.index)[:MAX_TEST_COUNT]
    negatives, out_of_scope = table[~is_known][:NEGATIVE_COUNT], table[~is_known][-MAX_TEST_COUNT:]

    def select_items(rows: pd.DataFrame) -> np.ndarray | pd.DataFrame:
        if item_type == "vectors":
            return np.asarray(harness.compute_potion_vectors(rows.text.tolist()))
        return rows.drop(columns="intent")

    rows = []
    for negative_items in (None, select_items(negatives)):
        router = Router(seed=seed).fit(select_items(train), train.intent.tolist(), negative_items)
        rate = pd.notna(router.predict(select_items(out_of_scope))).mean()
        estimate = estimate_false_accepts(router)
        row = {"items": item_type, "shape": shape, "negatives": negative_items is not None}
        row["recall"] = pd.notna(router.predict(select_items(in_scope))).mean()
        row |= {"FPR": rate, "estimated FPR": estimate}
        if negative_items is not None:
            low, high = compute_rate_interval(estimate, NEGATIVE_COUNT)
            row["interval coverage"] = float(low <= rate <= high)
        rows.append(row)
    return rows


def generate_intent_pairs(rows: pd.DataFrame, class_count: int, row_count: int) -> pd.DataFrame:
    """Return texts that each join two requests, and whose class is the pair of their intents."""
    texts_by_intent = [texts.to_numpy() for _, texts in rows.groupby("intent").text]
    pairs = np.column_stack(np.triu_indices(len(texts_by_intent), 1))
    rng = np.random.default_rng(0)
    pairs = rng.permutation(pairs)[:class_count]
    labels = np.arange(row_count) % class_count
    texts = np.array(texts_by_intent)
    text_indices = rng.integers(texts.shape[1], size=(row_count, 2))
    joined = [" ".join(pair) for pair in texts[pairs[labels], text_indices]]
    return pd.DataFrame({"text": joined, "intent": labels})


def measure_speed(data_directory: Path, class_count: int) -> list[dict]:
    """Measure CPU time to fit, and to score through Python and through a command."""
    train_rows, test_rows = load_splits(data_directory)
    train = generate_intent_pairs(train_rows, class_count, class_count * TEXTS_PER_CLASS)
    Router().fit(train.text[:600], train.intent[:600] % 2)  # Loads the modules and the kernels.
    start = time.process_time()
    router = Router().fit(train.text, train.intent)
    row = {"classes": class_count, "fit CPU s": time.process_time() - start}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        router.save(directory / "model")
        row["model MB"] = sum(path.stat().st_size for path in directory.glob("model/*")) / 1e6
        if text_count := SCORED_TEXT_COUNTS.get(class_count):
            test_rows = test_rows.query("intent != 'oos'")
            test = generate_intent_pairs(test_rows, class_count, text_count)
            row |= time_scoring(train, test, directory)
    return [row]


def time_scoring(train: pd.DataFrame, test: pd.DataFrame, directory: Path) -> dict:
    """Return the CPU seconds that the router in `directory` and fastText take for `test`."""
    input_path = directory / "input.jsonl"
    output_path = directory / "output.jsonl"
    test[["text"]].to_json(input_path, orient="records", lines=True)
    texts = test.text.tolist()
    router = load(directory / "model")
    start = time.process_time()
    labels = router.predict(texts, recall=1)
    row = {"predict": time.process_time() - start, "accuracy": (labels == test.intent).mean()}
    command = [*RECRUSH_COMMAND, "score", directory / "model", input_path, "-o", output_path]
    row["recrush score"] = time_command(command, 1)["CPU s"]

    sample = train[:FASTTEXT_TRAIN_COUNT]
    lines = "__label__" + sample.intent.astype(str) + " " + sample.text
    (directory / "train.txt").write_text("\n".join(lines))
    settings = peers.FASTTEXT_SETTINGS | {
        "epoch": 1,
        "bucket": 200_000,
        "thread": FASTTEXT_THREAD_COUNT,
    }
    model = fasttext.train_supervised(str(directory / "train.txt"), **settings)
    start = time.process_time()
    model.f.multilinePredict([text + "\n" for text in texts], 1, 0.0, "strict")
    row["fastText predict"] = time.process_time() - start
    model.save_model(str(directory / "fasttext.bin"))
    arguments = [directory / "fasttext.bin", input_path, output_path]
    command = [sys.executable, "-m", "benchmarks.fasttext_filter", *arguments]
    return row | {"fastText script": time_command(command, 1)["CPU s"]}


def print_quality(data_directory: Path, seeds: range) -> None:
    cases = list(product([evaluate_router], [data_directory], ROUTER_ENCODERS, seeds))
    cases += product(
        [evaluate_peer], [data_directory], PEER_ENCODERS
    )  # The peers are deterministic.
    results = harness.run_cases(harness.call_function, cases)
    harness.print_table("CLINC150", results.groupby("method", sort=False).mean(), 4)
    recalls = harness.run_cases(measure_holdout_recall, product([data_directory], seeds))
    harness.print_table("Recall on a random fifth of the training split, by target", recalls.mean())
    bots = harness.run_cases(evaluate_bot, product([data_directory], BOTS, seeds))
    harness.print_table("HINT3", bots.groupby(["bot", "method"], sort=False).mean())
    few_shot = harness.run_cases(
        evaluate_few_shot, product([data_directory], FEW_SHOT_SHAPES, seeds)
    )
    harness.print_table("Few examples", few_shot.groupby(["method", "shape"]).mean())
    cases = product([data_directory], ITEM_TYPES, ITEM_SHAPES, seeds)
    results = harness.run_cases(evaluate_item_type, cases)
    harness.print_table("Other items", results.groupby(["items", "shape", "negatives"]).mean())


def main() -> None:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--speed-only", action="store_true", help="measure only the timings")
    args = parser.parse_args()
    if not args.speed_only:
        print_quality(args.data, range(args.seeds))
    speed = harness.run_cases(measure_speed, product([args.data], CLASS_COUNTS))
    harness.print_table(f"Speed, against {fasttext.__file__}", speed.set_index("classes").T, 2)


if __name__ == "__main__":
    main()
