"""The hybrid VAE and the adversarial autoencoder on the Penn Treebank: KL and sample quality."""

import math
from collections import Counter

import pandas as pd

from benchmarks import harness
from benchmarks.autoencoders import common
from recrush import Autoencoder

SAMPLE_COUNT = 10_000
TRAINING_MINUTES = 4
NGRAM_ORDER = 3
DISCOUNT = 0.8
VOCABULARY_SIZE = 10_000
BOUNDARY_TOKEN = ""

type Ngram = tuple[str, ...]


class KneserNeyModel:
    """An interpolated Kneser-Ney language model."""

    def __init__(self, texts: list[str]) -> None:
        self.counts = Counter(extract_ngrams(texts))
        # The count of a lower-order n-gram is the number of distinct words that precede it.
        for order in range(NGRAM_ORDER, 1, -1):
            self.counts.update([ngram[1:] for ngram in self.counts if len(ngram) == order])
        self.context_counts = Counter()
        self.successor_counts = Counter()  # distinct words after each context
        for ngram, count in self.counts.items():
            self.context_counts[ngram[:-1]] += count
            self.successor_counts[ngram[:-1]] += 1

    def compute_probability(self, ngram: Ngram) -> float:
        """Return the probability of the last word of `ngram`, given the others."""
        context = ngram[:-1]
        backoff = self.compute_probability(ngram[1:]) if context else 1 / VOCABULARY_SIZE
        context_count = self.context_counts[context]
        if not context_count:
            return backoff
        discounted_count = max(self.counts[ngram] - DISCOUNT, 0)
        backoff_mass = DISCOUNT * self.successor_counts[context]
        return (discounted_count + backoff_mass * backoff) / context_count

    def compute_perplexity(self, texts: list[str]) -> float:
        ngrams = extract_ngrams(texts)
        log_likelihood = sum(math.log(self.compute_probability(ngram)) for ngram in ngrams)
        return math.exp(-log_likelihood / len(ngrams))


def extract_ngrams(texts: list[str]) -> list[Ngram]:
    ngrams = []
    for text in texts:
        words = (*[BOUNDARY_TOKEN] * (NGRAM_ORDER - 1), *text.lower().split(), BOUNDARY_TOKEN)
        starts = range(len(words) - NGRAM_ORDER + 1)
        ngrams += [words[start : start + NGRAM_ORDER] for start in starts]
    return ngrams


def main() -> None:
    args = common.parse_arguments(__doc__)
    ptb = common.load_texts(args.data, "ptb/ptb")
    models = {}
    for name, kind, settings in (
        ("hybrid-vae", "hybrid-vae", {}),
        ("hybrid-vae, no auxiliary loss", "hybrid-vae", {"auxiliary": 0}),
        ("adversarial", "adversarial", common.PTB_SETTINGS),
        ("adversarial, variational", "adversarial", common.PTB_SETTINGS | {"variational": True}),
    ):
        model = Autoencoder(kind, settings=settings, minutes=TRAINING_MINUTES)
        models[name] = common.fit_on_ptb(args, f"ptb-{name}", model)
    models["vae"] = common.fit_ptb_vae(args)

    # Forward: a model of real text scores the samples. Reverse: the other way around.
    reference_model = KneserNeyModel(ptb["train"])
    real_samples = pd.Series(ptb["train"]).sample(SAMPLE_COUNT, random_state=0).tolist()
    rows = {
        "real": {
            "forward": reference_model.compute_perplexity(ptb["test"]),
            "reverse": KneserNeyModel(real_samples).compute_perplexity(ptb["test"]),
        }
    }
    for name, model in models.items():
        samples = model.sample(SAMPLE_COUNT)
        print(f"\n{name}:", *samples[:3], sep="\n")
        rows[name] = {
            "forward": reference_model.compute_perplexity(samples),
            "reverse": KneserNeyModel(samples).compute_perplexity(ptb["test"]),
            **model.measure(ptb["test"]),
        }
    title = "Perplexities of the samples, and metrics on the test set"
    harness.print_table(title, pd.DataFrame(rows).T, 1)


if __name__ == "__main__":
    main()
