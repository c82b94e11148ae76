"""Reconstruction of the first 60 words of hotel reviews: deconvolutional against recurrent."""

from functools import partial

import pandas as pd
import sacrebleu

from benchmarks import harness
from benchmarks.autoencoders import common
from recrush import Autoencoder
from recrush.nn.subwords.words import join_words, split_words

WORD_COUNT = 60
DIMENSIONS = 512
TRAINING_MINUTES = 5


def compute_bleu(reconstructions: list[str], reference_words: list[list[str]]) -> float:
    # Without its brackets, the unknown token stays one word.
    hypotheses = [" ".join(split_words(text.replace("<unk>", "unk"))) for text in reconstructions]
    references = [" ".join(words) for words in reference_words]
    return sacrebleu.corpus_bleu(hypotheses, [references], tokenize="none", force=True).score


def main() -> None:
    args = common.parse_arguments(__doc__)
    reviews = common.load_texts(args.data, "reviews/hotel-reviews")
    test_words = [
        words[:WORD_COUNT]
        for words in map(split_words, reviews["test"])
        if len(words) >= WORD_COUNT
    ]
    test_texts = [join_words(words) for words in test_words]
    print(test_texts[0])
    scores = {}
    for kind in ("deconv", "recurrent"):
        settings = {"length": WORD_COUNT}
        model = Autoencoder(kind, DIMENSIONS, settings=settings, minutes=TRAINING_MINUTES)
        fit = partial(model.fit, reviews["train"], validation=reviews["valid"])
        model = common.load_or_fit(args.models, f"hotels-{kind}", fit)
        reconstructions = model.reconstruct(test_texts)
        scores[kind] = compute_bleu(reconstructions, test_words)
        print(reconstructions[0])
    harness.print_table(f"BLEU on {len(test_texts)} test reviews", pd.Series(scores), 1)


if __name__ == "__main__":
    main()
