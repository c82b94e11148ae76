"""What a user might write instead of calling recrush. Each peer takes the path of its input."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import fasttext
import numpy as np
import pandas as pd
from pyod.models.iforest import IForest
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors

from benchmarks.autoencoders.common import MULTILINGUAL_MINILM
from benchmarks.peers import FASTTEXT_SETTINGS, format_fasttext_line, train_fasttext
from benchmarks.reuse.peer import SeedAndExtendAligner

MAX_UNLABELED_COUNT = 100_000  # So that fastText trains on no more of the corpus than recrush.
READERS = {
    ".txt": lambda path: pd.DataFrame({"text": path.read_text().splitlines()}),
    ".jsonl": lambda path: pd.read_json(path, lines=True),
    ".gz": lambda path: pd.read_json(path, lines=True),
    ".json": pd.read_json,
    ".csv": pd.read_csv,
    ".parquet": pd.read_parquet,
    ".xlsx": lambda path: pd.read_excel(path, engine="calamine"),
    ".npy": np.load,
}


def read_table(path: Path) -> pd.DataFrame | np.ndarray:
    return READERS[path.suffix](path)


@cache
def load_minilm():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(MULTILINGUAL_MINILM, device="cpu")


def classify_texts(path: Path) -> object:
    return _predict_labels(fasttext.load_model("fasttext.bin"), read_table(path).text)


def find_positives(path: Path) -> object:
    unlabeled = read_table(path).text.tolist()
    positives = Path("positives.txt").read_text().splitlines()
    model = train_fasttext(positives, unlabeled[:MAX_UNLABELED_COUNT], seed=0)
    return _predict_labels(model, unlabeled)


def fit_multiclass_classifier(path: Path) -> object:
    table = read_table(path)
    class_indices, _ = table.book.factorize()
    lines = (
        f"__label__{class_index} {format_fasttext_line(text)}\n"
        for class_index, text in zip(class_indices, table.text, strict=True)
    )
    Path("lines.txt").write_text("".join(lines))
    return fasttext.train_supervised("lines.txt", **FASTTEXT_SETTINGS)


def detect_row_anomalies(path: Path) -> object:
    return IForest().fit(np.asarray(read_table(path))).decision_scores_


def detect_image_anomalies(path: Path) -> object:
    from benchmarks.transformers_loop import embed_directory

    return IForest().fit(embed_directory(path)).decision_scores_


def retrieve_answers(path: Path) -> object:
    """Return the index of the most similar of 2,000 FAQ questions, for each question."""
    questions = read_table(path).question
    vectorizer = TfidfVectorizer()
    faq_vectors = vectorizer.fit_transform(read_table(Path("faq.csv")).question)
    return (vectorizer.transform(questions) @ faq_vectors.T).argmax(1)


def fit_pca(path: Path) -> object:
    return PCA(32).fit(read_table(path))


def find_neighbors(path: Path) -> object:
    vectors = TfidfVectorizer().fit_transform(read_table(path).text)
    return NearestNeighbors(metric="cosine").fit(vectors).kneighbors(vectors[:1])


def compute_2d_embedding(path: Path) -> object:
    vectors = TfidfVectorizer(max_features=2000).fit_transform(read_table(path).text)
    return TSNE().fit_transform(PCA(32).fit_transform(vectors))


def encode_pairs(path: Path) -> object:
    return load_minilm().encode(read_table(path).iloc[:, :2].to_numpy().ravel().tolist())


def align_all_pairs(path: Path) -> object:
    texts = read_table(path).text
    aligner = SeedAndExtendAligner()
    return [
        aligner.align(suspect, source)
        for index, suspect in enumerate(texts)
        for source in texts[:index]
    ]


def _predict_labels(model, texts: Iterable[str]) -> object:
    lines = [text.lower().replace("\n", " ") + "\n" for text in texts]
    return model.f.multilinePredict(lines, 1, 0.0, "strict")
