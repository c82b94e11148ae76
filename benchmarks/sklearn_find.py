"""The peer of `recrush find`. Usage: `python -m benchmarks.sklearn_find POSITIVES CORPUS OUT`."""

import json
import sys
from pathlib import Path

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression


def main(positives_path: str, corpus_path: str, output_path: str) -> None:
    positives, corpus = (
        Path(path).read_bytes().splitlines() for path in (positives_path, corpus_path)
    )
    texts = [json.loads(line)["text"] for line in positives + corpus]
    features = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    labels = [1] * len(positives) + [0] * len(corpus)
    classifier = LogisticRegression(class_weight="balanced").fit(features, labels)
    is_kept = classifier.predict(features[len(positives) :])
    kept_lines = [line + b"\n" for line, keep in zip(corpus, is_kept, strict=True) if keep]
    Path(output_path).write_bytes(b"".join(kept_lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
