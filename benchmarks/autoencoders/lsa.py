"""The deep autoencoder against LSA: precision of a test document's 10 nearest neighbors."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.sparse import spmatrix
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize

from benchmarks import harness
from benchmarks.autoencoders import common
from benchmarks.paper.common import save_figure
from recrush import Autoencoder

COLORMAPS = {"r8": "tab10", "20newsgroups": "tab20"}  # by data set
DIMENSIONS = (10, 2)  # The last is plotted.
NEIGHBOR_COUNT = 10
VOCABULARY_SIZE = 2000


def compute_neighbor_precision(latents: np.ndarray, labels: np.ndarray) -> float:
    """Return the fraction of nearest neighbors, by cosine, that have their query's label."""
    unit_vectors = normalize(latents.astype(float))
    similarities = unit_vectors @ unit_vectors.T
    np.fill_diagonal(similarities, -2)  # below any cosine, to exclude the query
    neighbor_indices = np.argpartition(-similarities, NEIGHBOR_COUNT)[:, :NEIGHBOR_COUNT]
    return float((labels[neighbor_indices] == labels[:, None]).mean())


def build_term_matrices(
    train_texts: pd.Series, test_texts: pd.Series
) -> dict[str, tuple[spmatrix, spmatrix]]:
    """Return the training and the test matrix of each LSA variant."""
    options = {"max_features": VOCABULARY_SIZE, "stop_words": "english"}
    counts = CountVectorizer(**options).fit(train_texts)
    tfidf = TfidfVectorizer(sublinear_tf=True, **options).fit(train_texts)
    return {
        "LSA": (counts.transform(train_texts).log1p(), counts.transform(test_texts).log1p()),
        "LSA of tf-idf": (tfidf.transform(train_texts), tfidf.transform(test_texts)),
    }


def main() -> None:
    args = common.parse_arguments(__doc__)
    figure = Figure((9, 8), layout="constrained")
    rows = []
    for axes_row, name in zip(figure.subplots(2, 2), COLORMAPS, strict=True):
        splits = common.load_splits(args.data, f"newsgroups/{name}")
        train = splits["train"].sample(frac=1, random_state=0)
        test = splits["test"].sample(frac=1, random_state=0)
        labels = np.array(test.label, object)
        term_matrices = build_term_matrices(train.text, test.text)
        for dimensions in DIMENSIONS:
            runs = []
            for method, (train_matrix, test_matrix) in term_matrices.items():
                svd = TruncatedSVD(dimensions, random_state=0).fit(train_matrix)
                runs.append((method, svd.transform(test_matrix)))
            for seed in reversed(range(args.seeds)):  # The last run, seed 0, is plotted.
                model = Autoencoder("deep", dimensions, seed=seed).fit(train.text)
                runs.append(("deep", model.encode(test.text)))
            for method, latents in runs:
                rows.append((name, dimensions, method, compute_neighbor_precision(latents, labels)))

        plotted_latents = dict(runs)
        class_indices, _ = pd.factorize(labels)
        for axes, method in zip(axes_row, ("deep", "LSA"), strict=True):
            x, y = plotted_latents[method].T
            axes.scatter(x, y, s=3, c=class_indices, cmap=COLORMAPS[name], lw=0)
            axes.set(title=f"{name}, {method}", xticks=[], yticks=[])
    table = pd.DataFrame(rows, columns=["data", "dimensions", "method", "precision"])
    table = table.groupby(["data", "dimensions", "method"]).precision.agg(["mean", "min", "max"])
    harness.print_table(f"Precision at {NEIGHBOR_COUNT}", table)
    save_figure(figure, args.pictures / "deep-and-lsa.png")


if __name__ == "__main__":
    main()
