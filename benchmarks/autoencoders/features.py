"""The latent vectors of each text autoencoder, as features for review sentiment classification."""

from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.preprocessing import StandardScaler

from benchmarks import harness
from benchmarks.autoencoders import common
from recrush import Autoencoder

KINDS = (
    "linear",
    "deep",
    "recurrent",
    "deconv",
    "skip-thought",
    "vae",
    "hybrid-vae",
    "adversarial",
    "tsdae",
)
TRAIN_COUNT = 20_000
TEST_COUNT = 4000
LABEL_COUNTS = (200, 5000)
TRAINING_MINUTES = 1.5


def load_balanced_reviews(data_directory: Path) -> pd.DataFrame:
    """Return equally many positive and negative reviews, shuffled."""
    table = pd.read_parquet(data_directory / "amazon/amazon.parquet").query("stars != 3")
    table = table.assign(is_positive=table.stars > 3).drop_duplicates("text")
    table = table.groupby("is_positive").sample((TRAIN_COUNT + TEST_COUNT) // 2, random_state=0)
    return table.sample(frac=1, random_state=0)


def main() -> None:
    args = common.parse_arguments(__doc__)
    reviews = load_balanced_reviews(args.data)
    train = reviews[:TRAIN_COUNT]
    test = reviews[TRAIN_COUNT:]
    labeled_texts = train.text[: max(LABEL_COUNTS)]

    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(train.text)
    features = {"tf-idf": (vectorizer.transform(labeled_texts), vectorizer.transform(test.text))}
    for kind in KINDS:
        fit = partial(Autoencoder(kind, minutes=TRAINING_MINUTES).fit, train.text)
        model = common.load_or_fit(args.models, f"reviews-{kind}", fit)
        labeled_latents = model.encode(labeled_texts)
        test_latents = model.encode(test.text)
        scaler = StandardScaler().fit(labeled_latents)
        features[kind] = (scaler.transform(labeled_latents), scaler.transform(test_latents))

    rows = {}
    for name, (labeled_features, test_features) in features.items():
        rows[name] = {"dimensions": labeled_features.shape[1]}
        for label_count in LABEL_COUNTS:
            probe = LogisticRegressionCV(Cs=[1e-3, 1e-2, 0.1, 1, 10, 100], cv=3, max_iter=300)
            probe.fit(labeled_features[:label_count], train.is_positive[:label_count])
            rows[name][label_count] = probe.score(test_features, test.is_positive)
    harness.print_table("Accuracy, by the number of labels", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
